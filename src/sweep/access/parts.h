/* A view's results in groups that share a region, so that each group is observed in its region alone. */
#ifndef DRS_SWEEP_ACCESS_PARTS_H
#define DRS_SWEEP_ACCESS_PARTS_H

#include "model/lower/confined.h"

typedef struct {
    drs_view view;  /* with the whole's arrays and points, and some of its results */
    int *results;   /* their numbers in the whole */
    drs_box *boxes; /* of points */
    int box_count;
} drs_view_part;

typedef struct {
    const drs_view *whole;
    drs_view_part *items;
    int count;
    drs_view *singles; /* each result by itself, on all points, as spectra take them */
} drs_view_parts;

/* Kernels are known by their program's address, so parts are made once. A zeroed struct is empty. */
typedef struct {
    drs_view_parts *known;
    size_t count;
    drs_arena arena;
} drs_part_cache;

drs_view_parts drs_parts_of(drs_part_cache *cache, const drs_problem *problem, const drs_view *view);
void drs_parts_release(drs_part_cache *cache);

#endif
