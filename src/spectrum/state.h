/* What the files of this folder share. */
#ifndef DRS_SPECTRUM_STATE_H
#define DRS_SPECTRUM_STATE_H

#include "device/fft.h"
#include "exchange/exchange.h"
#include "kernel/spectrum.h"
#include "spectrum/transform.h"

/* One column's. */
typedef struct drs_share {
    drs_column *column;
    const drs_spectra_plan *plan;
    /* Its peers are all columns that have cells, itself included, layer after layer along z. */
    drs_exchange *exchange;
    int number, peers, members; /* its own among those, and how many a layer has */
    struct drs_share **direct;  /* by peer: one of this rank to which it can copy, or NULL */

    drs_area areas[DRS_SPECTRA_USES];
    int64_t relays; /* so far, whose slots are taken in order */
    /* To a store on disk. On the column's own channels, a late message would hold up the blocks that it deals. */
    drs_channel *mail_checksums, *mail_writes;
    drs_spectrum_kernels kernels;
    drs_fft *of_rings, *of_packed, *of_lines; /* the first two for planes, as far as they are needed */
} drs_share;

struct drs_transform {
    const drs_comm *comm;
    drs_share *shares;
    drs_exchange *exchanges; /* by share */
    int count;
    bool is_connected;
};

/* Slots go round. */
static inline drs_slice drs_share_slice(drs_share *share, drs_spectra_use use, int64_t slot, int64_t offset,
                                        int64_t bytes)
{
    const drs_spectra_buffer *buffer = &share->plan->buffers[use];
    assert(offset + bytes <= buffer->slot_bytes);
    return (drs_slice){&share->areas[use], slot % buffer->slots * buffer->slot_bytes + offset, bytes};
}

static inline int64_t drs_share_real_bytes(const drs_share *share)
{
    return (int64_t)drs_element_bytes(share->column->problem->grid.real);
}

/* Of one plane of a block. */
static inline int64_t drs_share_row_bytes(const drs_share *share)
{
    return share->plan->block_lines * 2 * drs_share_real_bytes(share);
}

/* Some planes of one of the column's own blocks. */
drs_slice drs_share_store(drs_share *share, int64_t block, drs_planes planes);
/* The lines that a block of any peer has, which may be none. */
int64_t drs_share_block_lines(const drs_share *share, int peer, int64_t block);
/* The values that were kept of the column's own cells. */
drs_plane_ring drs_share_values(drs_share *share);

/* Between any two tiers. */
void drs_share_move(drs_share *share, drs_slice to, drs_slice from);
void drs_share_add_fft(drs_share *share, drs_fft *fft, drs_slice to, drs_slice from, int64_t skipped_bytes,
                       int64_t count);

/* The two halves of a transform. */
void drs_play_rounds(drs_transform *transform, int field);
void drs_play_blocks(drs_transform *transform, const drs_transform_request *request);

#endif
