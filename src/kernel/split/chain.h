/* The kernels of a cut, for several steps, as stations of one launch. A thread keeps its place in a tile, whose rims
 * are as wide as the stations need. Each value between two stations stays on the chip for only as many planes as it is
 * read: in the thread's registers if no other reads it, else in a ring in shared memory. */
#ifndef DRS_KERNEL_SPLIT_CHAIN_H
#define DRS_KERNEL_SPLIT_CHAIN_H

#include "kernel/split/station.h"

/* A value in registers. */
typedef struct {
    int planes, cell_bytes;
} drs_delay;

typedef struct {
    drs_station *stations;
    int count, levels, width;
    int rim[DRS_AXES][2]; /* the greatest margins; along x, whole vectors */
    int overreach[2];     /* how far a read of shared memory may lie from the thread's own cells, along x and y */
    int shared_bytes;     /* of all rings together, for each cell of the tile */
    drs_delay *delays;
    int delay_count;
    bool ends_with_barrier;
    bool is_possible; /* vectors are aligned, and no mirror lies further on than its reader can wait for */
} drs_chain;

/* With more than one level, the cut must write copied fields too. */
drs_chain drs_chain_create(const drs_cut *cut, int levels, int width, bool prefetches);
void drs_chain_release(drs_chain *chain);

/* Cells before and after the rings, for the reads of the outermost threads. */
static inline int drs_chain_padding(const drs_chain *chain, int tile_width)
{
    return (int)drs_round_up(chain->overreach[1] * (int64_t)tile_width + chain->overreach[0], DRS_MOST_WIDTH);
}

#endif
