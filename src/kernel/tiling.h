/* Cuts the box of a launch into blocks. */
#ifndef DRS_KERNEL_TILING_H
#define DRS_KERNEL_TILING_H

#include "kernel/choice.h"
#include "kernel/templates/parameters.h"

/* The cells that a tile writes, and what it spends around them. */
typedef struct {
    int own[2], rim[2];
    int alignment; /* of a tile's first own cell along axis 0 */
    int warm_up;   /* planes' worth of work before a block's first result */
} drs_tile_size;

typedef struct {
    int64_t origin; /* along axis 0 */
    int64_t tiles[2], chunk, blocks;
    double plane_times; /* how long the launch takes, in planes of one block */
} drs_tiling;

/* The size of the fewest tiles of at most `most` cells that share an axis equally, rounded up to a multiple. */
static inline int drs_even_share(int64_t cells, int64_t most, int64_t multiple)
{
    return (int)drs_round_up(drs_divide_up(cells, drs_divide_up(cells, most)), multiple);
}

/* For a launch that reads `reach` beyond its box. An `own` extent below 1 means that the rims leave nothing. */
drs_tile_size drs_tile_size_for(const drs_kernel_choice *choice, const int reach[DRS_AXES]);

drs_tiling drs_tiling_for(const drs_kernel_choice *choice, const drs_device_traits *device, const drs_tile_size *size,
                          const drs_box *box);

/* As drs_kernel_launch_s, for a choice whose unit is a block's plane. */
double drs_tiled_launch_s(const drs_kernel_choice *choice, const drs_device_traits *device, const drs_tile_size *size,
                          const int64_t extent[DRS_AXES], int steps);

/* Tells a kernel. */
void drs_tiling_describe(const drs_tiling *tiling, drs_launch *launch);

#endif
