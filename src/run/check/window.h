/* A small box of the grid that the interpreter steps by itself, with the real coefficients and faces. */
#ifndef DRS_RUN_CHECK_WINDOW_H
#define DRS_RUN_CHECK_WINDOW_H

#include "reference/reference.h"

typedef struct {
    drs_box box;
    double work; /* of a step, in nodes evaluated at a cell */
} drs_window_place;

typedef struct {
    const int64_t *middle; /* unless a face is nearer */
    int64_t least_inside;  /* cells along each axis, between the layers that are held */
    int64_t most_cells;
    double most_work;
} drs_window_bounds;

/* The largest within the last two bounds, or else the least. */
drs_window_place drs_window_choose(const drs_problem *problem, drs_window_bounds bounds);

/* What the updated fields do where a window cuts the grid. Either takes energy out of a disturbance and puts none in,
 * so growth in the window is growth of the run. */
typedef enum {
    DRS_CUT_ZERO, /* they are 0 outside */
    DRS_CUT_HELD  /* the layers that would read outside keep their values */
} drs_cut;

typedef struct {
    drs_problem problem; /* whose grid is the window */
    drs_reference *reference;
    drs_box cells; /* of that grid */
    drs_arena arena;
} drs_window;

/* `problem` is from drs_problem_reload. Its fields are left for the caller to set. Close it even if this fails. */
bool drs_window_open(drs_window *window, const drs_problem *problem, const drs_box *box, drs_cut cut);
void drs_window_close(drs_window *window);

/* Packed. */
void drs_window_get(const drs_window *window, int field, double *values);

#endif
