/* The Fourier transform of a whole field, over all columns and through any tier.
 *
 * A line is the numbers of one kx and ky, along z. Lines are cut into blocks, and each column has some blocks in its
 * store. In each round, a column takes a chunk of whole planes:
 *
 *     gather      from the columns of its layer, if the grid is cut across x or y
 *     transform   along x and y
 *     deal        to the stores: a message for each block
 *
 * Then it takes each of its blocks, transforms it along z, and adds it to the shells or hands it over. All of that is
 * tasks, and no round waits for another but to use its buffers again. So copies, messages and transforms overlap, and
 * a column may be several rounds ahead of a slow peer. A lone column whose store is on its device takes one round, from
 * the field straight into the store. */
#ifndef DRS_SPECTRUM_TRANSFORM_H
#define DRS_SPECTRUM_TRANSFORM_H

#include "column/column.h"

typedef struct drs_transform drs_transform;

/* `columns` are all of the rank's, and outlive it. Sets *out even if it fails. */
drs_status drs_transform_create(const drs_comm *comm, drs_column *columns, int count, drs_transform **out,
                                drs_error *err);
/* Collective, and so are the calls that follow it. */
void drs_transform_connect(drs_transform *transform, const drs_machine *machine);
/* Once the scheduler is gone. */
void drs_transform_destroy(drs_transform *transform);

/* Values other than a field as it is stored must first be kept: a column's own cells, packed, each plane once.
 * This cuts `planes` to those that can go together, and gives the device memory for them. */
drs_slice drs_transform_begin_values(drs_transform *transform, const drs_column *column, drs_planes *planes);
/* After the task that fills that memory. */
void drs_transform_end_values(drs_transform *transform, const drs_column *column, drs_planes planes, drs_slice values);

/* `points` are those of the spectrum's file, and `values` reals. Called on a worker thread. */
typedef drs_status drs_transform_sink(void *context, const drs_box *points, const void *values, drs_error *err);

typedef struct {
    const drs_spectrum *spectrum;
    int field;                /* DRS_NO_FIELD for the values that were kept */
    double *sums;             /* to which this rank's share of each shell is added, undivided */
    drs_channel *channel;     /* the calling thread for shells, else a worker */
    drs_transform_sink *sink; /* for a spectrum without shells */
    void *context;
} drs_transform_request;

/* Adds all tasks. The request must outlive them. */
void drs_transform_play(drs_transform *transform, const drs_transform_request *request);

#endif
