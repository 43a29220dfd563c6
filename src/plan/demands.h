/* What a problem asks of any plan, summed up once. */
#ifndef DRS_PLAN_DEMANDS_H
#define DRS_PLAN_DEMANDS_H

#include "plan/columns.h"

typedef struct {
    const drs_problem *problem;
    int64_t cells;
    int64_t real_bytes;
    int updated, copied, coefficients;        /* numbers of stored fields */
    int64_t updated_bytes, coefficient_bytes; /* per cell */
    int64_t input_bytes, initial_bytes;       /* per cell, that the initial values read and write */
    int64_t narrowest_bytes;                  /* of any stored field's cell */
    int64_t reach[DRS_AXES], view_reach[DRS_AXES];
    int most_results;         /* of any view */
    int64_t passing_points;   /* values of the largest output that is written before the last step */
    int64_t recurring_points; /* values of all such outputs, and of such a checkpoint */
    double observed_share;    /* a bound on the share of steps that are observed */
    int64_t observe_steps;    /* the shortest interval between observations */
    int64_t halt_steps;       /* the longest run without a checkpoint or a test of stop_when */
} drs_demands;

/* For `steps` more steps. The grid's number of cells must fit. */
drs_demands drs_demands_of(const drs_problem *problem, int64_t steps);

/* A plan in the making. */
typedef struct {
    const drs_demands *demands;
    drs_extents extents;
    bool lean;          /* every staging buffer is as small as it can be */
    bool stages_deeply; /* for the disk, with more of a small budget */
    drs_plan plan;
} drs_sketch;

/* Whether halos across x and y, or margins along z, come from other columns. */
bool drs_sketch_trades_halos(const drs_sketch *sketch);
bool drs_sketch_trades_margins(const drs_sketch *sketch);

#endif
