/* The HDF5 layout that outputs and checkpoints share. */
#ifndef DRS_IO_LAYOUT_H
#define DRS_IO_LAYOUT_H

#include "io/chunks.h"
#include "io/h5.h"

#define DRS_FIELDS_GROUP "/fields"

/* Creates the file with all but the values of the view's results, and gives the offset of each. */
drs_status drs_layout_create(const char *path, const char *name, const drs_problem *problem, const drs_view *view,
                             int64_t step, const drs_chunking *chunking, int64_t *offsets, drs_error *err);

/* Slowest axis first. */
drs_h5_shape drs_layout_shape(const drs_grid *grid, const int64_t count[DRS_AXES]);

#endif
