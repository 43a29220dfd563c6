/* What holds the fields and steps them: the sweep, or the reference interpreter. Each call behaves as its namesake in
 * sweep/sweep.h and plan/plan.h. */
#ifndef DRS_RUN_ENGINE_H
#define DRS_RUN_ENGINE_H

#include "sweep/sweep.h"

typedef struct {
    drs_status (*create)(const drs_sweep_setup *setup, void **state, drs_error *err);
    void (*destroy)(void *state);
    drs_status (*load)(void *state, const drs_field_reader *loader, drs_error *err);
    drs_status (*store)(void *state, int field, const drs_box *cells, const void *values, drs_error *err);
    drs_status (*fetch)(void *state, int field, const drs_box *cells, void *values, drs_error *err);
    drs_status (*advance)(void *state, const drs_advance *advance, drs_error *err);
    drs_status (*transform)(void *state, const drs_spectrum_request *request, drs_error *err);
    void (*statistics)(const void *state, drs_sweep_figures *out);
    drs_status (*write_trace)(void *state, const char *path, drs_error *err); /* NULL if it keeps none */
    int64_t (*next_steps)(const drs_plan *plan, int64_t remaining);
    double (*seconds)(const drs_plan *plan, int64_t steps);
} drs_engine_table;

typedef struct {
    const drs_engine_table *table;
    void *state; /* NULL until created */
} drs_engine;

extern const drs_engine_table drs_sweep_engine;
/* Rank 0 computes, and the others only take part in the collective calls. */
extern const drs_engine_table drs_reference_engine;

/* Collective. The interpreter's plan, or DRS_BAD_INPUT if the grid does not fit in rank 0's memory. */
drs_status drs_reference_plan(const drs_comm *comm, const drs_problem *problem, int64_t steps, drs_plan *out,
                              drs_error *err);

#endif
