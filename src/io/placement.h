/* Opens an input's file, and works out how it lies on the grid. */
#ifndef DRS_IO_PLACEMENT_H
#define DRS_IO_PLACEMENT_H

#include "io/array_file.h"
#include "model/problem.h"

typedef struct {
    drs_array_file *file;
    int file_axis[DRS_AXES];  /* of each grid axis */
    int64_t offset[DRS_AXES]; /* the grid cell of the file's first value */
} drs_placement;

/* On failure `file` may still need closing. Messages do not name the file. */
drs_status drs_placement_open(const drs_input_spec *spec, const drs_grid *grid, drs_placement *out, drs_error *err);

#endif
