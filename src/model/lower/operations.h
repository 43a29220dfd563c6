/* A step as a list of operations, which is all that engines know of stages. Each operation is a problem of its own,
 * whose "steps" are the stage's iterations, so kernels fuse those as they fuse steps. Without stages the list has the
 * problem itself. */
#ifndef DRS_MODEL_LOWER_OPERATIONS_H
#define DRS_MODEL_LOWER_OPERATIONS_H

#include "base/memory.h"
#include "model/problem.h"

typedef struct {
    const drs_problem *problem; /* its updated fields are those that the operation writes */
    const drs_stage *stage;
} drs_operation;

typedef struct {
    drs_operation *items;
    int count;
    bool has_stages;
    int legs; /* their number, if those stages are the plan's own (plan/decompose/legs.h); else 0 */
    drs_arena arena;
} drs_operations;

drs_problem *drs_problem_of_stage(const drs_problem *whole, const drs_stage *stage, drs_arena *arena);

/* The problem must outlive the list, and not change. */
drs_operations drs_operations_of(const drs_problem *problem);
void drs_operations_release(drs_operations *operations);

/* A place between two iterations. Between steps only `step` is nonzero. A stage with a condition is not left by its
 * last iteration, but by drs_operations_leave. */
typedef struct {
    int64_t step; /* steps finished */
    int operation;
    int64_t iteration;
} drs_moment;

static inline bool drs_moment_is_between_steps(drs_moment moment)
{
    return moment.operation == 0 && moment.iteration == 0;
}

static inline bool drs_moment_is(drs_moment a, drs_moment b)
{
    return a.step == b.step && a.operation == b.operation && a.iteration == b.iteration;
}

/* After that many iterations of the step, which has more, and no conditions unless that is 0. */
drs_moment drs_operations_moment(const drs_operations *operations, int64_t step, int64_t iterations);

/* Iterations of one operation that follow each other, with nothing in between. */
typedef struct {
    int operation;
    int64_t first; /* as the operation's problem counts its steps */
    int64_t count;
} drs_iterations;

/* As many as there are from that moment on, up to the later step `stop` or a test. */
drs_iterations drs_operations_next(const drs_operations *operations, drs_moment moment, int64_t stop);
/* The moment after `count` of those. */
drs_moment drs_operations_advance(const drs_operations *operations, drs_moment moment, int64_t count);
/* The moment after the stage that is under way. */
drs_moment drs_operations_leave(const drs_operations *operations, drs_moment moment);
/* How far the iterations are known in advance: to the next test of a condition, else to the step `stop`. */
drs_moment drs_operations_foresee(const drs_operations *operations, drs_moment moment, int64_t stop);
/* The iterations of all operations from one moment to a later one. */
int64_t drs_operations_count(const drs_operations *operations, drs_moment from, drs_moment to);
/* The mean number in a step, of one operation and of all, if no condition holds. */
double drs_operation_frequency(const drs_operation *operation);
double drs_operations_frequency(const drs_operations *operations);

#endif
