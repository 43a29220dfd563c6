/* A way to take the columns through one sweep. traverse.c plays it, a slab at a time.
 *
 * A slab is cut along z into parts, whose bounds may lean with the lag of the levels:
 *
 *     level 2    |   \       \       \       |
 *     level 1    | 0  \   1   \   2   \  3   |
 *     level 0    |     \       \       \     |      the way of the sweep ->
 *
 * Each part in order is taken through one phase: at most the levels up to the next exchange. So one part's halos travel
 * while the others are advanced. Slabs and bounds count along the way of the sweep: see drs_column_along. */
#ifndef DRS_SWEEP_TRAVERSE_TRAVERSAL_H
#define DRS_SWEEP_TRAVERSE_TRAVERSAL_H

#include "sweep/state.h"

typedef struct {
    int64_t base;
    int lean; /* -1 or 0 times the lag */
} drs_bound;

typedef struct {
    drs_bound low, high;
} drs_part;

#define DRS_ENDLESS ((int64_t)1 << 40)

/* `slab` is the planes that level 0 gains, before they are clipped. Functions marked "or NULL" may be missing. */
struct drs_traversal {
    /* The whole column is one slab, and its home is where the launches work. */
    bool is_resident;
    /* Nothing may overwrite the home until it has been checked for NaN, since a later search would not find its planes.
     */
    bool searches_at_once;

    drs_part (*part)(const drs_sweep *sweep, const drs_column *column, drs_planes slab, int number);
    /* How many of a resident column's own planes the first part has at a level, at least. NULL if streamed. */
    int64_t (*first_part_planes)(const drs_sweep *sweep, const drs_level *level);
    /* Whether a phase that began with level `first` may take in `next`. Or NULL. */
    bool (*phase_goes_on)(const drs_sweep *sweep, int first, int next);

    /* The one that begins there. Or NULL, if all are as thick as the plan says. */
    drs_planes (*slab)(const drs_sweep *sweep, const drs_column *column, int64_t low);
    /* Fills these planes of the grid at level 0 from the home. Or NULL. */
    void (*bring_in)(const drs_sweep *sweep, drs_column *column, drs_planes slab, drs_planes planes);
    /* After a level's first part is made, and after its last is made and exchanged. Or NULL. */
    void (*begin_level)(const drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab);
    void (*end_level)(const drs_sweep *sweep, drs_column *column, const drs_level *level, drs_planes slab);
    /* Before these planes of the grid are put back. Or NULL. */
    void (*make_room)(const drs_sweep *sweep, drs_column *column, drs_planes slab, drs_planes planes);
    /* Leaves the rings ready for the next slab, or for the next sweep if the column is through. */
    void (*end_slab)(const drs_sweep *sweep, drs_column *column, drs_planes slab, bool is_through);
};

extern const drs_traversal drs_resident_traversal, drs_sliding_traversal, drs_streamed_traversal, drs_parked_traversal;

/* Whether a streamed sweep leaves the field in its home, or does not write it there. In a run with [backward] each
 * direction needs only some of the fields. */
bool drs_streamed_skips(const drs_sweep *sweep, int field, bool is_homeward);

/* Equal parts of a slab that follow the levels. */
drs_part drs_streamed_part(const drs_sweep *sweep, const drs_column *column, drs_planes slab, int number);

#endif
