/* How deep beyond a column's own cells each field is read, face by face.
 *
 * Launches write whole boxes, so some of what they compute in a halo comes from cells that were never sent. Nothing
 * that is kept or checked depends on those. */
#ifndef DRS_PLAN_DECOMPOSE_DEPTHS_H
#define DRS_PLAN_DECOMPOSE_DEPTHS_H

#include "model/problem.h"

typedef struct {
    int cells[DRS_AXES][2]; /* past the low face and the high one */
    int corners;            /* 1 if also past a face across x and one across y at once */
} drs_depth;

/* The same on both sides, with corners. */
drs_depth drs_depth_of(const int64_t cells[DRS_AXES]);
bool drs_depth_is_none(const drs_depth *depth);
bool drs_depth_covers(const drs_depth *depth, const drs_depth *other);
/* Makes it at least `least` on every face. */
void drs_depth_include(drs_depth *depth, const drs_depth *least);

/* All taps of one array by another. Where they all lie one way, the other side of `offsets` is negative. */
typedef struct {
    int reader, array;
    drs_depth offsets;
} drs_read;

/* Which arrays of a problem's step read which, and how far each way. */
typedef struct {
    const drs_program *step;
    drs_read *items; /* the last reader's come first */
    int count;
    drs_depth *arrays; /* room to work in */
} drs_reads;

drs_reads drs_reads_of(const drs_problem *problem);
void drs_reads_release(drs_reads *reads);

/* Turns the depths to which the fields are needed after a step into those before it. This leaves out the cells that a
 * boundary rule mirrors, which are a column's own if it is wider than the step's reach. */
void drs_reads_step_back(const drs_reads *reads, drs_depth *fields);

#endif
