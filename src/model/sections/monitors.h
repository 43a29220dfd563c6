/* [monitor] and the conditions of stages while they are loaded. A monitor is read when it is first needed, so those
 * that steer the fields are known before the others. */
#ifndef DRS_MODEL_SECTIONS_MONITORS_H
#define DRS_MODEL_SECTIONS_MONITORS_H

#include "model/expression/expression.h"

void drs_declare_monitors(drs_loader *loader);
/* Reads those that any expression has taken from the held row so far. */
void drs_read_held_monitors(drs_loader *loader);
/* Reads those that the equations, faces, sources and dt have named. */
void drs_load_steering_monitors(drs_loader *loader);
void drs_load_monitors(drs_loader *loader);

/* Its number, or -1. */
int drs_monitor_named(const drs_loader *loader, drs_span name);
/* That reduction of a formula over the grid. */
int drs_reduction_formula(drs_loader *loader, int argument, drs_reduction kind, drs_span where);
/* Whether the formula has that operation, also within its reductions. */
bool drs_monitor_has_op(const drs_loader *loader, int formula, int op);
/* Worked out from the fields as a scope of the kind DRS_SCOPE_MONITOR sees them. */
int drs_monitor_formula(drs_loader *loader, const drs_scope *scope, int number);
/* Its value in the row that is held, if the scope allows that. */
int drs_monitor_held(drs_loader *loader, const drs_scope *scope, int number, drs_span use);
int drs_monitor_previous(drs_loader *loader, const drs_scope *scope, drs_span call, drs_span name);
/* A dt that follows the monitors. */
int drs_following_dt(drs_loader *loader, const drs_scope *scope, drs_span use);

/* The formula of a stage's `until`, and its lowering. */
int drs_read_condition(drs_loader *loader, drs_span text, const drs_instant *instant);
void drs_lower_condition(drs_loader *loader, const drs_stage_draft *stage, drs_condition *condition);

#endif
