/* Runs the time step on one tile, for any number of steps, with every rule, source and probe.
 *
 * The tile slides along z. Each array keeps its last few planes in a ring, outside cells included, and runs ahead of
 * the results by its margin. Planes below the low z face depend on planes above it, so plane -p is made right after
 * plane p. */
#ifndef DRS_TEMPLATES_TILE_H
#define DRS_TEMPLATES_TILE_H

#include "faces.h"
#include "tile_rows.h"

DRS_INLINE drs_cells grid_cells(void)
{
    const drs_cells cells = {
        {DRS_PERIODIC & 1 ? -DRS_FAR : 0, DRS_PERIODIC & 2 ? -DRS_FAR : 0, DRS_PERIODIC & 4 ? -DRS_FAR : 0},
        {DRS_PERIODIC & 1 ? DRS_FAR : DRS_SIZE_0, DRS_PERIODIC & 2 ? DRS_FAR : DRS_SIZE_1,
         DRS_PERIODIC & 4 ? DRS_FAR : DRS_SIZE_2}};
    return cells;
}

DRS_INLINE bool has_plane(drs_cells cells, int z)
{
    return z >= cells.low[2] && z < cells.high[2];
}

/* Each outside cell comes straight from an inside one, by the x rule and then the y rule, so none waits for another. */
DRS_INLINE void fill_outside_cells(const drs_tile *tile, int array, drs_plane plane, drs_area area, drs_area inside,
                                   int z)
{
    const int field = drs_arrays[array].field, later = drs_arrays[array].later;
    const int x0 = tile->own.low[0], y0 = tile->own.low[1];
    for (int which = 0; which < 4; which++) {
        const drs_area cells = strip(area, inside, which);
        DRS_EACH_CELL (cells, x, y) {
            const int side_x = x >= inside.x1, side_y = y >= inside.y1;
            const int out_x = side_x || x < inside.x0 ? drs_outside_by(0, side_x, x0 + x) : 0;
            const int out_y = side_y || y < inside.y0 ? drs_outside_by(1, side_y, y0 + y) : 0;
            const int from_x = out_x ? drs_mirror_index(field, 0, side_x, out_x) - x0 : x;
            const int from_y = out_y ? drs_mirror_index(field, 1, side_y, out_y) - y0 : y;
            drs_real value = DRS_AT(drs_real, plane, from_x, from_y);
            if (out_x)
                value = drs_apply_rule(field, 0, side_x, out_x, value, cell_of(tile, x, from_y, z, later));
            if (out_y)
                value = drs_apply_rule(field, 1, side_y, out_y, value, cell_of(tile, x, y, z, later));
            DRS_AT(drs_real, plane, x, y) = value;
        }
    }
}

DRS_INLINE void fill_outside_plane(const drs_tile *tile, int array, drs_area area, int z)
{
    const int field = drs_arrays[array].field, side = z > 0, n = drs_outside_by(2, side, z);
    const drs_plane to = plane_of(tile, array, z), from = plane_of(tile, array, drs_mirror_index(field, 2, side, n));
    DRS_EACH_CELL (area, x, y)
        DRS_AT(drs_real, to, x, y) = drs_apply_rule(field, 2, side, n, DRS_AT(drs_real, from, x, y),
                                                    cell_of(tile, x, y, z, drs_arrays[array].later));
}

DRS_INLINE void keep_fixed_cells(const drs_tile *tile, int array, drs_plane plane, drs_area inside, drs_area computed,
                                 int z)
{
    const int input = drs_links[drs_arrays[array].level][drs_kept_code[drs_arrays[array].code]];
    const drs_plane before = plane_of(tile, input, z);
    for (int which = 0; which < 4; which++)
        copy_area(plane, before, strip(inside, computed, which));
}

DRS_INLINE void make_plane(const drs_tile *tile, int array, int z)
{
    const drs_array_info info = drs_arrays[array];
    const drs_area area = clip(tile, own_area(tile, info.margin[0], info.margin[1]), info.needed);
    if (DRS_HAS_OUTSIDE && info.field >= 0 && !has_plane(grid_cells(), z)) {
        fill_outside_plane(tile, array, area, z);
        return;
    }
    const drs_plane plane = plane_of(tile, array, z);
    drs_area computed = clip(tile, area, info.computed);
    if (!has_plane(info.computed, z))
        computed.y1 = computed.y0;
    if (!is_empty(computed))
        evaluate(tile, array, plane, computed, z);
    if (info.field < 0)
        return;
    const drs_area inside = clip(tile, area, grid_cells());
    if (DRS_HAS_FIXED && drs_kept_code[info.code] >= 0 && is_smaller(computed, inside))
        keep_fixed_cells(tile, array, plane, inside, computed, z);
    if (DRS_HAS_OUTSIDE && is_smaller(inside, area)) {
        DRS_BARRIER(); /* other threads have stored the inside cells */
        fill_outside_cells(tile, array, plane, area, inside, z);
    }
}

DRS_INLINE void record_probes(const drs_tile *tile, int array, int z)
{
    const drs_launch *launch = &tile->p->launch;
    const drs_whole step = launch->step + drs_arrays[array].later;
    if (step % DRS_PROBE_EVERY != 0)
        return;
    const drs_plane plane = plane_of(tile, array, z);
    const drs_point_range range =
        drs_points_in_rows(&launch->probes, drs_arrays[array].field, tile->own.low[1], tile->own.high[1], z);
    for (int n = range.first + DRS_THREAD; n < range.end; n += DRS_THREAD_COUNT) {
        const drs_point *probe = launch->probes.points + n;
        const int x = probe->x - tile->own.low[0], y = probe->y - tile->own.low[1];
        const drs_whole row = step / DRS_PROBE_EVERY - launch->first_row;
        if (covers(own_area(tile, 0, 0), x, y))
            ((drs_real *)launch->samples)[row * launch->row_length + n] = DRS_AT(drs_real, plane, x, y);
    }
}

DRS_INLINE void store_field(const drs_tile *tile, int array, int z)
{
    const drs_launch *launch = &tile->p->launch;
    const int field = drs_arrays[array].field;
    const drs_plane plane = plane_of(tile, array, z);
    const drs_area own = own_area(tile, 0, 0);
    if (drs_rings[array].planes)
        copy_area(stored_plane(tile, DRS_TO(tile->p), field, z), plane, own);
    if (!launch->not_finite)
        return;
    int unsound = 0;
    DRS_EACH_CELL (own, x, y)
        unsound |= !drs_is_finite(DRS_AT(drs_real, plane, x, y));
    if (unsound)
        *launch->not_finite = 1 + field;
}

/* A thread has few loads under way, so the second cache is asked for an input's plane a trip early. */
DRS_INLINE void announce_next_plane(const drs_tile *tile, int array, int front)
{
#if DRS_GPU && DRS_ANNOUNCES_PLANES
    const drs_array_info info = drs_arrays[array];
    if (!info.is_input || front + 1 >= tile->own.high[2])
        return;
    const drs_plane plane = stored_plane(tile, DRS_FROM(tile->p), info.field, front + info.margin[2] + 1);
    const drs_area own = own_area(tile, 0, 0);
    const int sector_bytes = 32, bytes = drs_element_bytes[info.field];
    const int last = (own.x1 * bytes - 1) / sector_bytes, shift = 32 - __clz(last);
    for (int n = DRS_THREAD; n < own.y1 << shift; n += DRS_THREADS)
        prefetch_l2((char *)plane.corner + (n >> shift) * plane.pitch * bytes +
                    drs_least(n & ((1 << shift) - 1), last) * sector_bytes);
#endif
}

DRS_INLINE void advance_array(const drs_tile *tile, int array, int front)
{
    announce_next_plane(tile, array, front);
    const drs_array_info info = drs_arrays[array];
    const int z = front + info.margin[2], first = drs_most(tile->own.low[2] - info.margin[2], info.needed.low[2]);
    const bool has_low_face = !(DRS_PERIODIC & 4), reaches_below = has_low_face && info.needed.low[2] < 0;
    if ((info.is_input && drs_rings[array].planes == 0) || (has_low_face && z < 0))
        return;
    for (int plane = z, turns = reaches_below && z > 0 ? 2 : 1; turns > 0; turns--, plane = -z) {
        if (plane < first || plane >= info.needed.high[2])
            continue;
        make_plane(tile, array, plane);
        if (DRS_RING_CELLS > 0 || tile->p->launch.not_finite)
            DRS_BARRIER(); /* the plane is read next, and the rings that it was made from are written next */
    }
    if (!has_plane(tile->own, z) || !(info.is_result || info.has_probes))
        return;
    if (DRS_HAS_PROBES && info.has_probes)
        record_probes(tile, array, z);
    if (info.is_result)
        store_field(tile, array, z);
    if (drs_rings[array].planes)
        DRS_BARRIER(); /* the next plane may take this one's place in the ring */
}

DRS_INLINE void drs_run_tile(const drs_parameters *p, drs_real *rings, drs_cells own)
{
    const drs_tile tile = {p, rings, own};
    for (int front = own.low[2] - 2 * DRS_REACH_2; front < own.high[2]; front++) {
#if DRS_GPU
#pragma unroll(DRS_UNROLLS_ARRAYS ? DRS_ARRAYS : 1) /* turns the tables into constants */
#endif
        for (int array = 0; array < DRS_ARRAYS; array++)
            advance_array(&tile, array, front);
    }
}

#if DRS_GPU

/* Runs a tile with its rings in global memory. A slot's holder is always running, so waiting for one is safe. */
DRS_INLINE void drs_run_tile_in_workspace(const drs_parameters *p, drs_cells own)
{
    if (DRS_RING_CELLS == 0) {
        drs_run_tile(p, nullptr, own);
        return;
    }
    __shared__ int taken;
    if (DRS_THREAD == 0) {
        int slot = (int)(blockIdx.x % p->launch.slot_count);
        while (atomicCAS(p->launch.slot_taken + slot, 0, 1))
            slot = slot + 1 == p->launch.slot_count ? 0 : slot + 1;
        taken = slot;
    }
    __syncthreads(); /* all need the slot */
    const int slot = taken;
    drs_run_tile(p, (drs_real *)p->launch.workspace + slot * DRS_RING_CELLS, own);
    __threadfence(); /* no store of ours may land after the next holder's */
    __syncthreads();
    if (DRS_THREAD == 0)
        atomicExch(p->launch.slot_taken + slot, 0);
}

#endif
#endif
