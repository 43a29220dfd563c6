/* The inside of a snapshot: a temporary file with one array per result, at offsets that every rank knows. */
#ifndef DRS_IO_STAGED_H
#define DRS_IO_STAGED_H

#include "comm/comm.h"
#include "io/disk/claim.h"
#include "io/disk/write_queue.h"
#include "io/hdf5/layout.h"
#include "io/snapshot.h"

#include <stdatomic.h>

typedef enum {
    DRS_SNAPSHOT_OUTPUT,
    DRS_SNAPSHOT_PICTURE, /* the temporary file holds the bare values */
    DRS_SNAPSHOT_CHECKPOINT
} drs_snapshot_kind;

typedef struct {
    drs_snapshot_kind kind;
    const drs_view *view;
    const char *pattern;
    int64_t step;
    int output;
    bool is_confined; /* it holds only the boxes of model/lower/confined.h */
} drs_snapshot_spec;

struct drs_snapshot {
    drs_snapshot_spec spec;
    char *path;
    drs_queued_file temporary;
    drs_write_queue *queue;
    bool owns_file;
    drs_claim *own_claim; /* see drs_claim_beside */
    int64_t element_bytes;
    drs_chunking chunking;
    const drs_problem *problem;
    drs_layout_places places;

    /* Of this rank's writes. */
    _Atomic uint64_t *checksums;
    _Atomic int64_t points_written;

    drs_snapshot *next; /* among those that are open */
};

/* What all snapshots of a run share. It outlives them. */
typedef struct {
    const drs_comm *comm;
    const drs_problem *problem;
    const drs_plan *plan;
    drs_write_queue *queue;
    char *history; /* on rank 0 */
} drs_snapshot_setting;

/* Collective. `claim` is needed on rank 0 only. */
drs_status drs_snapshot_create(const drs_snapshot_setting *setting, drs_claim *claim, const drs_snapshot_spec *spec,
                               drs_snapshot **out, drs_error *err);

/* Puts this rank's values on disk, after its last write. Makes no MPI or HDF5 call, and may run on any thread. */
drs_status drs_snapshot_sync(drs_snapshot *snapshot, drs_error *err);

/* Removes the temporary file, unless it has been renamed. */
void drs_snapshot_destroy(drs_snapshot *snapshot);

#endif
