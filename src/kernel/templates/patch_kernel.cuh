/* The kernel of the `registers` and `partition` strategies. A block slides its tile along z with every step's planes in
 * registers. What that cannot do, it leaves to the general code of tile.h: planes near sources and probes, planes near
 * some z faces, and with a composed stencil, all cells near a face. */
#include "generated.h"

#include "patch_faces.cuh"

#include "generated_patches.cuh" /* struct Pipeline */

#if DRS_NEEDS_TILES
#include "tile.h"
#endif

/* Two planes per trip, so that the rims' addresses are constants and held planes change roles without moves. */
template <Work WORK> DRS_INLINE void slide(Thread &t, Pipeline &pipeline, int end)
{
    while (t.front < end)
        DRS_EACH (phase, 2) {
            copy_async_wait<DRS_PREFETCHES - 1>();
            Thread::share_slot();
            pipeline.advance<WORK>(t, Thread::rims(phase), Thread::rims(phase ^ 1));
            t.front++;
            t.slot = t.slot == DRS_PREFETCHES - 1 ? 0 : t.slot + 1;
            if (DRS_THREADS > DRS_LANES)
                __syncthreads(); /* the rims just written are read next, and those just read are written next */
        }
}

DRS_INLINE void run_in_registers(const drs_parameters &p, drs_cells own)
{
    Thread t(p, own);
    Pipeline pipeline(t);
    t.front = own.low[2] + DRS_FIRST_FRONT;
    for (t.slot = 0; t.slot < DRS_PREFETCHES; t.slot++)
        pipeline.fetch(t, t.front + t.slot);
    t.slot = 0;
    constexpr drs_cells PLAIN = DRS_PLAIN_CELLS; /* no face work here; along z these are values of the front */
    const int end = own.high[2] + DRS_LAST_LAG;
    constexpr bool HAS_SIDES =
        PLAIN.low[0] > -DRS_FAR || PLAIN.high[0] < DRS_FAR || PLAIN.low[1] > -DRS_FAR || PLAIN.high[1] < DRS_FAR;
    constexpr bool HAS_ENDS = PLAIN.low[2] > -DRS_FAR || PLAIN.high[2] < DRS_FAR;
    const bool near_side = HAS_SIDES && (t.tile_x < PLAIN.low[0] || t.tile_x + TILE_WIDTH > PLAIN.high[0] ||
                                         t.tile_y < PLAIN.low[1] || t.tile_y + TILE_HEIGHT > PLAIN.high[1]);
    while (t.front < end) {
        const bool near_low = HAS_ENDS && t.front < PLAIN.low[2], near_high = HAS_ENDS && t.front >= PLAIN.high[2] - 1;
        const int stop = near_high || !HAS_ENDS ? end : drs_least(end, near_low ? PLAIN.low[2] : PLAIN.high[2] - 1);
        const int warm = own.low[2] + DRS_LAST_LAG - 1; /* the trip of the first result may be the second of two */
        const bool is_early = DRS_SKIPS_EARLY_PLANES && t.front < warm;
        if (is_early || (DRS_FILLS_PLANES && (near_low || near_high)))
            slide<WITH_ENDS>(t, pipeline, is_early ? warm : stop);
        else if (near_side || (!DRS_FILLS_PLANES && (near_low || near_high)))
            slide<WITH_FACES>(t, pipeline, stop);
        else
            slide<WITHOUT_FACES>(t, pipeline, stop);
    }
}

#if DRS_NEEDS_TILES

DRS_OUTLINE void run_in_general(const drs_parameters *p, drs_cells own)
{
    if (own.low[0] < own.high[0] && own.low[1] < own.high[1] && own.low[2] < own.high[2])
        drs_run_tile_in_workspace(p, own);
}

/* Whether plane z has a point among those cells. It skips from row to row, so points elsewhere cost nothing. */
DRS_INLINE bool has_point(const drs_point_list &list, drs_cells cells, int z)
{
    const int end = drs_points_before(&list, z + 1);
    for (int n = drs_points_before(&list, z); n < end;) {
        const drs_point &point = list.points[n];
        const int y = drs_most(point.y + (point.x >= cells.high[0]), cells.low[1]);
        const bool is_past = y >= cells.high[1];
        if (!is_past && y == point.y && point.x >= cells.low[0])
            return true;
        n = drs_points_search(&list, n + 1, end, point.field + is_past, cells.low[0], is_past ? cells.low[1] : y);
    }
    return false;
}

/* Widens planes[0] <= z < planes[1] to the block's planes that depend on a point of the list. */
DRS_INLINE void cover_points(const drs_point_list &list, drs_cells own, int reach_x, int reach_y, int reach_z,
                             int *planes)
{
    const drs_cells near = {{own.low[0] - reach_x, own.low[1] - reach_y, own.low[2] - reach_z},
                            {own.high[0] + reach_x, own.high[1] + reach_y, own.high[2] + reach_z}};
    for (int z = near.low[2] + DRS_THREAD; z < near.high[2]; z += DRS_THREADS)
        if (has_point(list, near, z)) {
            atomicMin(planes, z - reach_z);
            atomicMax(planes + 1, z + reach_z + 1);
        }
}

DRS_INLINE drs_cells planes_of(drs_cells cells, int low, int high)
{
    cells.low[2] = low;
    cells.high[2] = high;
    return cells;
}

DRS_INLINE int clamp(int value, int low, int high)
{
    return drs_least(drs_most(value, low), high);
}

/* Overwrites what a composed stencil has left next to the x and y faces. */
DRS_INLINE void mend_sides(const drs_parameters &p, drs_cells own, drs_cells sound)
{
    __syncthreads(); /* the wrong values are stored first */
    DRS_EACH (axis, 2) {
        drs_cells low = own, high = own;
        own.low[axis] = low.high[axis] = clamp(sound.low[axis], low.low[axis], low.high[axis]);
        own.high[axis] = high.low[axis] = clamp(sound.high[axis], own.low[axis], high.high[axis]);
        run_in_general(&p, low);
        run_in_general(&p, high);
    }
}

DRS_INLINE void run_block(const drs_parameters &p, drs_cells own)
{
    constexpr drs_cells SOUND = DRS_PATCH_CELLS; /* what the registers get right */
    const int low = clamp(SOUND.low[2], own.low[2], own.high[2]), high = clamp(SOUND.high[2], low, own.high[2]);
    int gap_low = high, gap_high = high;
    if (DRS_HAS_DEPOSITS || DRS_HAS_PROBES) {
        __shared__ int planes[2];
        if (DRS_THREAD == 0)
            planes[0] = high, planes[1] = low;
        __syncthreads(); /* set before anyone widens it */
        cover_points(p.launch.deposits, own, DRS_REACH_0, DRS_REACH_1, DRS_REACH_2, planes);
        if (DRS_HAS_PROBES)
            cover_points(p.launch.probes, own, 0, 0, 0, planes);
        __syncthreads(); /* all have widened it */
        gap_low = clamp(planes[0], low, high);
        gap_high = clamp(planes[1], gap_low, high);
    }
    run_in_general(&p, planes_of(own, own.low[2], low));
    run_in_general(&p, planes_of(own, gap_low, gap_high));
    run_in_general(&p, planes_of(own, high, own.high[2]));
#pragma unroll 1
    for (int part = 0; part < 2; part++) {
        const drs_cells cells = part ? planes_of(own, gap_high, high) : planes_of(own, low, gap_low);
        if (cells.low[2] == cells.high[2])
            continue;
        run_in_registers(p, cells);
        if (DRS_IS_COMPOSED)
            mend_sides(p, cells, SOUND);
    }
}

#endif

extern "C" __global__ void __launch_bounds__(DRS_THREADS, DRS_BLOCKS_PER_PROCESSOR)
    drs_program(const __grid_constant__ drs_parameters p)
{
    const drs_cells own = drs_own_cells(&p.launch, (int)blockIdx.x);
    follow_earlier_kernels();
#if DRS_NEEDS_TILES
    run_block(p, own);
#else
    run_in_registers(p, own);
#endif
}
