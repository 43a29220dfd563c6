/* An output, picture or checkpoint while it is being filled. io/results.h begins and ends it.
 * An open snapshot holds no descriptor and no field data of its own, so there may be thousands. */
#ifndef DRS_IO_SNAPSHOT_H
#define DRS_IO_SNAPSHOT_H

#include "base/box.h"
#include "base/error.h"

typedef struct drs_snapshot drs_snapshot;

/* Stores one result of the view for a box of lattice numbers (see drs_lattice_within), from values of the grid's real
 * type, packed with x fastest. Over all ranks, each point is written exactly once, in any order; those outside a
 * confined field's region (model/lower/confined.h) may be left out.
 * The values are copied and reach the disk later, so a failure may show only at a later call or at the commit.
 * Makes no MPI or HDF5 call, and may run on any threads at once. */
drs_status drs_snapshot_write(drs_snapshot *snapshot, int result, const drs_box *points, const void *values,
                              drs_error *err);

#endif
