/* Evaluates one array on one plane of a tile: the hot loop of the `cache` strategy. */
#ifndef DRS_TEMPLATES_TILE_ROWS_H
#define DRS_TEMPLATES_TILE_ROWS_H

#include "tile_planes.h"

/* `code` is a constant at every call, so that each formula gets loops of its own. */
DRS_INLINE void open_windows(const drs_tile *tile, int array, int code, int z, drs_plane *planes)
{
    DRS_UNROLL
    for (int w = 0; w < drs_first_window[code + 1] - drs_first_window[code]; w++) {
        const drs_window window = drs_windows[drs_first_window[code] + w];
        planes[w] = window.code < 0 ? stored_plane(tile, DRS_FROM(tile->p), drs_arrays[array].field, z)
                                    : plane_of(tile, drs_links[drs_arrays[array].level][window.code], z + window.dz);
    }
}

#if DRS_GPU

/* A thread takes ROWS cells of a column before it stores any, so that their loads overlap and repeat less. */
template <int ROWS>
DRS_INLINE void evaluate_rows(const drs_tile *tile, int code, const drs_plane *planes, drs_plane out, drs_area area,
                              int z, int level)
{
    const int shift = 32 - __clz(area.x1 - area.x0 - 1), groups = (area.y1 - area.y0 + ROWS - 1) / ROWS;
    for (int n = DRS_THREAD; n < groups << shift; n += DRS_THREADS) {
        const int x = area.x0 + (n & ((1 << shift) - 1)), first = area.y0 + (n >> shift) * ROWS;
        const int y = drs_least(first, area.y1 - ROWS);
        if (x >= area.x1)
            continue;
        drs_real values[ROWS];
        DRS_UNROLL
        for (int j = 0; j < ROWS; j++)
            values[j] = drs_code_value(code, planes, x, y + j, cell_of(tile, x, y + j, z, level));
        DRS_UNROLL
        for (int j = 0; j < ROWS; j++)
            if (y + j >= first)
                DRS_AT(drs_real, out, x, y + j) = values[j];
    }
}

DRS_INLINE void evaluate_area(const drs_tile *tile, int code, const drs_plane *planes, drs_plane out, drs_area area,
                              int z, int level)
{
    if (DRS_BATCH_ROWS > 1 && area.y1 - area.y0 >= DRS_BATCH_ROWS)
        evaluate_rows<DRS_BATCH_ROWS>(tile, code, planes, out, area, z, level);
    else
        evaluate_rows<1>(tile, code, planes, out, area, z, level);
}

#else

/* The plane with its corner moved to (x, y). Hiding where that came from makes the compiler keep one pointer for all
 * the plane's taps, and not one for each. */
DRS_INLINE drs_plane moved_to(drs_plane plane, drs_offset pitch, int bytes, drs_offset x, drs_offset y)
{
    drs_plane moved = {(char *)plane.corner + (y * pitch + x) * bytes, pitch};
    __asm__("" : "+r"(moved.corner));
    return moved;
}

/* A store through this type cannot change the parameters, so a loop keeps them in registers. */
typedef struct {
    drs_real value;
} drs_result;

/* `level` is the constant 0 or 1, and stands for its pitches: only the first may read fields where they are stored. */
DRS_INLINE void evaluate_run(int code, int level, const drs_plane *planes, drs_plane out, drs_cell cell,
                             drs_offset first, drs_offset y, drs_offset count)
{
    drs_plane run[DRS_MOST_WINDOWS];
    DRS_UNROLL
    for (int w = 0; w < drs_first_window[code + 1] - drs_first_window[code]; w++) {
        const drs_window window = drs_windows[drs_first_window[code] + w];
        const bool is_stored = window.code < 0 || drs_is_stored[level][window.code];
        run[w] = moved_to(planes[w], is_stored ? DRS_PITCH : DRS_RING_PITCH, window.bytes, first, y);
    }
    drs_result *to = moved_to(out, out.pitch, sizeof(drs_real), first, y).corner;
    const int first_index = cell.at[0] + (int)first;
    cell.at[1] += (int)y;
#pragma GCC ivdep /* a formula never reads the plane that it writes */
    for (drs_offset x = 0; x < (count & -DRS_LANES); x++) {
        cell.at[0] = first_index + (int)x;
        to[x].value = drs_code_value(code, run, x, 0, cell);
    }
}

/* A row is done in three runs of whole vectors: an aligned one, and one at each end that overlaps it. That leaves no
 * remainder to do cell by cell. */
DRS_INLINE void evaluate_rows(int code, int level, const drs_plane *planes, drs_plane out, drs_area area,
                              drs_cell corner)
{
    const int low = (area.x0 + DRS_LANES - 1) & -DRS_LANES, high = area.x1 & -DRS_LANES;
    for (int y = area.y0; y < area.y1; y++)
        for (int next = area.x0; next < area.x1;) {
            const int first = next < high ? next : area.x1 - DRS_LANES,
                      count = next == low && low < high ? high - low : DRS_LANES;
            evaluate_run(code, level, planes, out, corner, first, y, count);
            next = next < low ? low : first + count;
        }
}

DRS_INLINE void evaluate_area(const drs_tile *tile, int code, const drs_plane *planes, drs_plane out, drs_area area,
                              int z, int level)
{
    if (area.x1 - area.x0 < DRS_LANES) {
        DRS_EACH_CELL (area, x, y)
            DRS_AT(drs_real, out, x, y) = drs_code_value(code, planes, x, y, cell_of(tile, x, y, z, level));
    } else if (level > 0 && drs_pitches_vary[code]) {
        evaluate_rows(code, 1, planes, out, area, cell_of(tile, 0, 0, z, level));
    } else {
        evaluate_rows(code, 0, planes, out, area, cell_of(tile, 0, 0, z, level));
    }
}

#endif

/* The thread that gets a cell's first deposit adds them all, in order. */
DRS_INLINE void add_deposits(const drs_tile *tile, int array, int code, const drs_plane *planes, drs_plane out,
                             drs_area area, int z)
{
    const drs_point_list *list = &tile->p->launch.deposits;
    const drs_point_range range =
        drs_points_in_rows(list, drs_arrays[array].field, tile->own.low[1] + area.y0, tile->own.low[1] + area.y1, z);
    if (range.first == range.end)
        return;
    DRS_BARRIER(); /* another thread has stored the cell's plain value */
    for (int n = range.first + DRS_THREAD; n < range.end; n += DRS_THREAD_COUNT) {
        const drs_point *head = list->points + n, *end = list->points + range.end;
        const int x = head->x - tile->own.low[0], y = head->y - tile->own.low[1];
        if (!covers(area, x, y) || (n > range.first && drs_points_share_cell(head - 1, head)))
            continue;
        const drs_cell cell = cell_of(tile, x, y, z, drs_arrays[array].level);
        drs_real sum = DRS_AT(drs_real, out, x, y);
        for (const drs_point *point = head; point < end && drs_points_share_cell(point, head); point++)
            sum = sum + (drs_real)point->weight * drs_source_value(code, point, planes, x, y, cell);
        DRS_AT(drs_real, out, x, y) = sum;
    }
}

DRS_INLINE void evaluate_code(const drs_tile *tile, int array, int code, drs_plane out, drs_area area, int z)
{
    drs_plane planes[DRS_MOST_WINDOWS];
    open_windows(tile, array, code, z, planes);
    evaluate_area(tile, code, planes, out, area, z, drs_arrays[array].level);
    if (DRS_HAS_DEPOSITS && drs_arrays[array].has_deposits)
        add_deposits(tile, array, code, planes, out, area, z);
}

DRS_INLINE void evaluate(const drs_tile *tile, int array, drs_plane out, drs_area area, int z)
{
    switch (drs_arrays[array].code) {
#define DRS_CASE(code)                                                                                                 \
    case code:                                                                                                         \
        evaluate_code(tile, array, code, out, area, z);                                                                \
        break;
        DRS_EACH_CODE(DRS_CASE)
#undef DRS_CASE
    default:
        break;
    }
}

#endif
