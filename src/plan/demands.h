/* What a problem asks of any plan, summed up once. */
#ifndef DRS_PLAN_DEMANDS_H
#define DRS_PLAN_DEMANDS_H

#include "model/lower/operations.h"
#include "plan/decompose/columns.h"
#include "plan/decompose/depths.h"

/* Fields whose buffers are alike. Plans are sized by kind, so thousands of fields take no longer than a few. */
typedef struct {
    const drs_field *field; /* the first of them */
    int count;
    int64_t cell_bytes;
    bool is_copied;         /* by all operations that write it: see drs_field_flow */
    bool is_read_initially; /* by the initial values of other fields */
} drs_field_kind;

typedef struct {
    int kind, number; /* and which of its kind it is */
} drs_field_role;

/* What one operation does with a field. */
typedef struct {
    bool is_named, is_written;
    /* In a launch of one step: the field whose ring it takes instead of being written, else DRS_NO_FIELD; and for a
     * field that is written, the one whose old values are then needed no more. */
    int copied, dropped;
} drs_field_flow;

typedef struct {
    const drs_problem *problem;
    drs_operations operations;
    drs_field_flow *flows;      /* by operation and field */
    drs_reads *reads;           /* by operation */
    double iterations_per_step; /* the mean */
    double *written_shares;     /* by field: of the iterations, those that write it */
    double written_bytes;       /* per cell of the grid, by the mean iteration */
    /* For each cell of a face, what that many steps read beyond it: the mean of the two faces. With stages,
     * only for one iteration. */
    double read_bytes[DRS_STEPS_PER_CHECK + 1][DRS_AXES];
    bool reads_corners; /* in one iteration: see drs_depth */
    int64_t cells;
    int64_t real_bytes;
    drs_field_kind *kinds;
    int kind_count;
    drs_field_role *roles;                         /* by field */
    int updated;                                   /* the number of such fields */
    double updated_bytes, coefficient_bytes;       /* that they keep, per cell of the grid */
    int64_t narrowest_bytes;                       /* of any stored field's cell */
    int64_t reach[DRS_AXES], view_reach[DRS_AXES]; /* the farthest of any operation, and of any view */
    int most_results;                              /* of any view */
    int most_tallies;                              /* of any that is reduced, at one point */
    int64_t most_reduced_values;                   /* of any such output */
    int64_t passing_points;   /* values of the largest output that is written before the last step */
    int64_t recurring_points; /* values of all such outputs, and of such a checkpoint */
    double observed_share;    /* a bound on the share of iterations that are observed or end a stage */
    int64_t observe_steps;    /* the shortest interval between observations, in iterations */
    int64_t halt_steps;       /* the longest run without a checkpoint, a test or a row that is held */
    int64_t halt_iterations;
} drs_demands;

static inline const drs_field_flow *drs_demands_flows(const drs_demands *demands, int operation)
{
    return demands->flows + (size_t)operation * (size_t)demands->problem->field_count;
}

/* For `steps` more steps. The grid's number of cells must fit. */
drs_demands drs_demands_of(const drs_problem *problem, int64_t steps);
/* The same with these operations, which it takes over. */
drs_demands drs_demands_with(const drs_problem *problem, drs_operations operations, int64_t steps);
void drs_demands_release(drs_demands *demands);

/* A plan in the making. */
typedef struct {
    const drs_demands *demands;
    drs_extents extents;
    bool lean;             /* every staging buffer is as small as it can be */
    bool has_deep_staging; /* for the disk, with more of a small budget */
    drs_plan plan;
} drs_sketch;

static inline int drs_sketch_sides(const drs_sketch *sketch, int axis)
{
    return drs_plan_sides(&sketch->demands->problem->grid, &sketch->plan, axis);
}

/* For each cell of a face across that axis and for each step, if exchanges come after that many. */
double drs_sketch_face_cell_bytes(const drs_sketch *sketch, int axis, int64_t steps);

/* Whether that is notably more than with `fewer_steps`: an exchange that lasts longer may take more fields. */
bool drs_sketch_sends_more(const drs_sketch *sketch, int axis, int64_t steps, int64_t fewer_steps);

/* Whether an exchange that lasts for that many steps takes any corners of halos. */
bool drs_sketch_sends_corners(const drs_sketch *sketch, int64_t steps);

/* Fills in, by field, how deep an exchange is that lasts for that many steps. For several iterations of stages, a
 * bound. */
void drs_sketch_depths(const drs_sketch *sketch, int64_t steps, drs_depth *depths);

/* Whether halos across x and y, or margins along z, come from other columns. */
bool drs_sketch_trades_halos(const drs_sketch *sketch);
bool drs_sketch_trades_margins(const drs_sketch *sketch);

#endif
