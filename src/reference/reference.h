/* The plain interpreter: one step at a time, on whole arrays, on one thread. It shares nothing with the scheduler or
 * the kernel templates, and is the oracle for both. */
#ifndef DRS_REFERENCE_REFERENCE_H
#define DRS_REFERENCE_REFERENCE_H

#include "model/problem.h"

typedef struct drs_reference drs_reference;

/* What drs_reference_create allocates. A double, because it may pass any integer type. */
double drs_reference_bytes(const drs_problem *problem);

/* The problem must outlive it. */
drs_status drs_reference_create(const drs_problem *problem, drs_reference **out, drs_error *err);
void drs_reference_destroy(drs_reference *reference);

/* Sets a box of a field that is stored or has an input, from packed values of the field's element type. */
void drs_reference_set(drs_reference *reference, int field, const drs_box *cells, const void *values);
double drs_reference_get(const drs_reference *reference, int field, const int64_t cell[DRS_AXES]);

/* Runs problem->initial or problem->initial_coefficients, whose inputs must have been set. */
void drs_reference_initialise(drs_reference *reference, const drs_program *program);

/* `step` is the number of steps finished before this one. */
void drs_reference_step(drs_reference *reference, int64_t step);

typedef struct {
    const drs_program *program; /* that has run */
    int64_t iterations;
    bool holds; /* the stage's condition */
} drs_stage_outcome;

/* Part of that: one of the problem's stages, from iteration `first` up to `end`. It gives up at a test if a field is
 * not finite. */
drs_stage_outcome drs_reference_run_stage(drs_reference *reference, int number, int64_t step, int64_t first,
                                          int64_t end);

/* Returns the first result of the program whose field holds a NaN or an infinity, and its cell, or DRS_NO_FIELD. */
int drs_reference_find_not_finite(const drs_reference *reference, const drs_program *program, int64_t cell[DRS_AXES]);

/* Evaluates a view. The results can be read until the next program runs. */
void drs_reference_observe(drs_reference *reference, const drs_view *view, int64_t step);

/* `points` is a box of the region's point numbers. `values` gets reals, packed, one result after another. */
void drs_reference_read(const drs_reference *reference, const drs_view *view, const drs_box *points, void *values);

/* Adds each result, on the whole grid, to its tally. */
void drs_reference_tally(const drs_reference *reference, const drs_view *view, drs_tally *tallies);

#endif
