#include "kernel/tiling.h"

#include "kernel/kernels.h"

#include <math.h>

drs_tile_size drs_tile_size_for(const drs_kernel_choice *choice, const int reach[DRS_AXES])
{
    if (!drs_choice_uses_registers(choice))
        return (drs_tile_size){.own = {choice->width, choice->height},
                               .rim = {reach[0], reach[1]},
                               .alignment = DRS_ROW_ALIGNMENT,
                               .warm_up = reach[2] + 1};
    const int rim_width = (int)drs_round_up(reach[0], choice->thread_width);
    return (drs_tile_size){.own = {choice->width - 2 * rim_width, choice->height - 2 * reach[1]},
                           .rim = {rim_width, reach[1]},
                           .alignment = choice->thread_width,
                           .warm_up = 2 * reach[2] + 2};
}

drs_tiling drs_tiling_for(const drs_kernel_choice *choice, const drs_device_traits *device, const drs_tile_size *size,
                          const drs_box *box)
{
    drs_tiling best = {.origin = drs_round_down(box->low[0], size->alignment), .plane_times = INFINITY};
    best.tiles[0] = drs_divide_up(box->high[0] - best.origin, size->own[0]);
    best.tiles[1] = drs_divide_up(drs_box_extent(box, 1), size->own[1]);
    const int64_t tiles = best.tiles[0] * best.tiles[1], planes = drs_box_extent(box, 2);
    const int64_t at_once = (int64_t)device->processors * choice->blocks_per_processor;
    /* Each further wave of blocks costs one more warm-up, so only the fullest cuts for a few waves are worth trying. */
    const int64_t fewest = drs_divide_up(planes, choice->chunk);
    for (int64_t chunks = fewest, tries = 0; chunks <= planes && tries < 8; tries++) {
        const int64_t waves = drs_divide_up(tiles * chunks, at_once);
        chunks = drs_min(waves * at_once / tiles, planes);
        const int64_t chunk = drs_divide_up(planes, chunks);
        /* The slowest block of the last wave ends a little after the rest. */
        const double plane_times = ((double)waves + 0.15) * (double)(chunk + size->warm_up);
        if (plane_times < best.plane_times) {
            best.chunk = chunk;
            best.blocks = tiles * drs_divide_up(planes, chunk);
            best.plane_times = plane_times;
        }
        chunks++;
    }
    return best;
}
