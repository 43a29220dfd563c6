#include "kernel/tiling.h"

#include "kernel/occupancy.h"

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
                           .warm_up = 2 * reach[2] + 2 - choice->skips_early_planes * (reach[2] + 2) / 2};
}

/* The slowest block of the last wave ends a little after the rest. */
static const double straggle = 0.15;
/* Short blocks must also fill in behind slow tiles. On an H100, a last chunk of a 20th of the others lost 2 to 3%. */
static const double least_last_chunk = 0.18;

enum {
    TRIES = 8
};

typedef struct {
    int64_t tiles, planes, at_once, longest_chunk, warm_up;
} workload;

static void keep_faster(drs_tiling *best, const workload *work, int64_t chunk, double plane_times)
{
    if (plane_times >= best->plane_times)
        return;
    best->chunk = chunk;
    best->blocks = work->tiles * drs_divide_up(work->planes, chunk);
    best->plane_times = plane_times;
}

/* Each further wave of blocks costs one more warm-up, so only the fullest cuts for a few waves are worth trying. */
static void try_equal_chunks(drs_tiling *best, const workload *work)
{
    const int64_t fewest = drs_divide_up(work->planes, work->longest_chunk);
    for (int64_t chunks = fewest, tries = 0; chunks <= work->planes && tries < TRIES; chunks++, tries++) {
        const int64_t waves = drs_divide_up(work->tiles * chunks, work->at_once);
        chunks = drs_min(waves * work->at_once / work->tiles, work->planes);
        const int64_t chunk = drs_divide_up(work->planes, chunks);
        keep_faster(best, work, chunk, ((double)waves + straggle) * (double)(chunk + work->warm_up));
    }
}

/* The blocks of the last chunk start last. If it is short, several of them in a row fill each place that the last wave
 * of long blocks leaves empty. */
static void try_short_last_chunk(drs_tiling *best, const workload *work)
{
    const int64_t fewest = drs_max(work->planes / work->longest_chunk, 1);
    for (int64_t longs = fewest; longs < fewest + 2; longs++) {
        const int64_t waves = drs_divide_up(work->tiles * longs, work->at_once);
        const int64_t empty = waves * work->at_once - work->tiles * longs;
        if (empty == 0)
            continue;
        const int64_t in_a_row = drs_divide_up(work->tiles, empty);
        const int64_t chunk =
            drs_divide_up(in_a_row * (work->planes + work->warm_up) - work->warm_up, 1 + in_a_row * longs);
        const int64_t most = (int64_t)ceil((double)work->planes / ((double)longs + least_last_chunk));
        if (chunk <= work->longest_chunk && longs * chunk < work->planes)
            keep_faster(best, work, drs_min(chunk, most), ((double)waves + straggle) * (double)(chunk + work->warm_up));
    }
}

drs_tiling drs_tiling_for(const drs_kernel_choice *choice, const drs_device_traits *device, const drs_tile_size *size,
                          const drs_box *box)
{
    drs_tiling best = {.origin = drs_round_down(box->low[0], size->alignment), .plane_times = INFINITY};
    best.tiles[0] = drs_divide_up(box->high[0] - best.origin, size->own[0]);
    best.tiles[1] = drs_divide_up(drs_box_extent(box, 1), size->own[1]);
    const workload work = {.tiles = best.tiles[0] * best.tiles[1],
                           .planes = drs_box_extent(box, 2),
                           .at_once = (int64_t)device->processors * choice->blocks_per_processor,
                           .longest_chunk = choice->chunk,
                           .warm_up = size->warm_up};
    try_equal_chunks(&best, &work);
    /* The blocks of a flat grid start in another order. */
    if (device->is_gpu && drs_box_extent(box, 1) > 1)
        try_short_last_chunk(&best, &work);
    return best;
}

double drs_tiled_launch_s(const drs_kernel_choice *choice, const drs_device_traits *device, const drs_tile_size *size,
                          const int64_t extent[DRS_AXES], int steps)
{
    const drs_box box = {.high = {extent[0], extent[1], extent[2]}};
    /* A launch of fewer steps moves as many bytes, and that is most of its time. */
    const double share = 0.7 + 0.3 * steps / choice->depth;
    return drs_launch_overhead_s(device) +
           drs_tiling_for(choice, device, size, &box).plane_times * choice->unit_s * share;
}

void drs_tiling_describe(const drs_tiling *tiling, drs_launch *launch)
{
    launch->tiles_origin = (int)tiling->origin;
    launch->tiles[0] = (int)tiling->tiles[0];
    launch->tiles[1] = (int)tiling->tiles[1];
    launch->chunk = (int)tiling->chunk;
    launch->blocks = (int)tiling->blocks;
}
