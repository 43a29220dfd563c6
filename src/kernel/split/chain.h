/* The kernels of a cut, for several steps, as stations of one launch. A thread keeps its place in a tile, whose rims
 * are as wide as the stations need. Each value between two stations stays on the chip for only as many planes as it is
 * read: in the thread's registers if no other reads it, else in a ring in shared memory.
 *
 * Prefetched loads wait in registers, and those share a few counters, so one station also waits for the loads of
 * another. A chain may instead copy all its inputs asynchronously. One that is read at several places of a plane then
 * gets a ring, which a station of its own fills a trip ahead. Any other load lands in a place of the thread's own. */
#ifndef DRS_KERNEL_SPLIT_CHAIN_H
#define DRS_KERNEL_SPLIT_CHAIN_H

#include "kernel/split/station.h"

typedef struct {
    drs_station *stations; /* those that copy come first */
    int count, copies, levels, width;
    int rim[DRS_AXES][2]; /* the greatest margins; along x, whole vectors */
    int overreach[2];     /* how far a read of shared memory may lie from the thread's own cells, along x and y */
    int shared_bytes;     /* of all rings together, for each cell of the tile */
    bool ends_with_barrier;
    bool is_possible; /* vectors are aligned, any copies can be made, and no mirror lies too far on to wait for */
} drs_chain;

/* With more than one level, the cut must write copied fields too. */
drs_chain drs_chain_create(const drs_cut *cut, int levels, const drs_kernel_choice *choice);
void drs_chain_release(drs_chain *chain);

/* For the choice's tile. */
int64_t drs_chain_shared_bytes(const drs_chain *chain, const drs_kernel_choice *choice);

static inline int drs_chain_real_bytes(const drs_chain *chain)
{
    return (int)drs_element_bytes(chain->stations->body.cut->uncut->problem->grid.real);
}

/* Cells before and after the rings, for the reads of the outermost threads. */
static inline int drs_chain_padding(const drs_chain *chain, int tile_width)
{
    return (int)drs_round_up(chain->overreach[1] * (int64_t)tile_width + chain->overreach[0], DRS_MOST_WIDTH);
}

#endif
