/* Finds the cells of the arrays that a kernel of the `split` strategy reads and writes. `a` numbers drs_accesses. */
#ifndef DRS_TEMPLATES_SPLIT_CELLS_H
#define DRS_TEMPLATES_SPLIT_CELLS_H

#include "faces.h"
#include "sums.h"

/* On a GPU the first group of parameters are a template's, and the parser drops all that cannot apply to them. The
 * optimiser would get there too, in several times as long. */
#define DRS_LIST(...) __VA_ARGS__
#if DRS_GPU
#define DRS_GENERIC(type, name, known, ...) template <DRS_LIST known> DRS_INLINE type name(__VA_ARGS__)
#define DRS_CALL(name, known, ...) name<DRS_LIST known>(__VA_ARGS__)
#define DRS_KNOWN constexpr
#define DRS_IF_KNOWN(condition) if constexpr (condition)
#else
#define DRS_GENERIC(type, name, known, ...) DRS_INLINE type name(DRS_LIST known, __VA_ARGS__)
#define DRS_CALL(name, known, ...) name(DRS_LIST known, __VA_ARGS__)
#define DRS_KNOWN const
#define DRS_IF_KNOWN(condition) if (condition)
#endif

DRS_INLINE bool drs_count_range(int low, int high, int index, int *below, int *all)
{
    *below += drs_least(drs_most(index, low), high) - low;
    *all += high - low;
    return (unsigned)(index - low) < (unsigned)(high - low);
}

/* Adds up the cells of some of drs_kept_ranges, and those below the index. Returns whether one holds it. A GPU's
 * compiler would take minutes to unroll a loop here for each access of a large kernel. */
DRS_GENERIC(bool, drs_count_kept, (int first, int end), int index, int *below, int *all)
{
    bool is_inside = false;
#if DRS_GPU
    if constexpr (first < end) {
        constexpr int low = drs_kept_ranges[first][0], high = drs_kept_ranges[first][1];
        is_inside = drs_count_range(low, high, index, below, all);
        is_inside |= drs_count_kept<first + 1, end>(index, below, all);
    }
#else
    for (int r = first; r < end; r++)
        is_inside |= drs_count_range(drs_kept_ranges[r][0], drs_kept_ranges[r][1], index, below, all);
#endif
    return is_inside;
}

/* The kept index of a cell (kernel/layout.h). Clears *is_kept if it has none of its own. */
DRS_GENERIC(int, drs_kept, (int a, int axis), int index, bool *is_kept)
{
    DRS_KNOWN int first = drs_accesses[a].first_range[axis], end = drs_accesses[a].first_range[axis + 1];
    DRS_IF_KNOWN (first < end) {
        int wrapped = index, below = 0, all = 0;
        DRS_IF_KNOWN (DRS_PERIODIC >> axis & 1)
            wrapped = drs_wrapped(index, drs_size(axis));
        const bool is_inside = DRS_CALL(drs_count_kept, (first, end), wrapped, &below, &all);
        *is_kept &= is_inside;
        DRS_IF_KNOWN (DRS_PERIODIC >> axis & 1)
            below += (index - wrapped) / drs_size(axis) * all;
        index = below;
    }
    return index;
}

DRS_GENERIC(int, drs_kept_below, (int a, int axis), int index)
{
    bool is_kept = true;
    return DRS_CALL(drs_kept, (a, axis), index, &is_kept);
}

/* Whether the cell at that offset from some thread's first can lie past one end of the array's cells. */
DRS_FOLDED bool drs_may_pass(int a, int axis, int side, int offset)
{
    if (DRS_PERIODIC >> axis & 1)
        return false;
    const int whole = axis == 0 ? -DRS_WIDTH : -1;
    return !DRS_GPU || (side ? ((drs_stations[drs_accesses[a].station].cells.high[axis] - 1) & whole) + offset >=
                                   drs_accesses[a].cells.high[axis]
                             : (drs_stations[drs_accesses[a].station].cells.low[axis] & whole) + offset <
                                   drs_accesses[a].cells.low[axis]);
}

/* Where a read along one axis goes. */
typedef struct {
    int index, kept;
    int outside[2]; /* by how many cells it passes each face, if that is positive */
    bool exists;    /* else nothing may be loaded, and the value is 0 or of no use */
} drs_spot;

DRS_GENERIC(void, drs_meet_face, (int a, int axis, int side, int offset, int count), int at, drs_spot *spot)
{
    DRS_KNOWN int rule = drs_rules[a][axis][side];
    DRS_IF_KNOWN (count == 1 && rule != DRS_NO_RULE && drs_may_pass(a, axis, side, offset)) {
        spot->outside[side] = drs_outside_by(axis, side, at + offset);
        DRS_IF_KNOWN (rule != DRS_CONSTANT)
            if (spot->outside[side] > 0)
                spot->index = drs_mirror_index(a, axis, side, spot->outside[side]);
    }
}

/* A thread may also work for cells that nothing needs, and those can reach further than the program does. */
DRS_FOLDED bool drs_may_overreach(int a, int axis, int offset, int count)
{
    const bool is_own_vector = axis > 0 || DRS_WIDTH == 1 || (offset == 0 && count == DRS_WIDTH);
    const int low = drs_stations[drs_accesses[a].station].margin[axis][0],
              high = drs_stations[drs_accesses[a].station].margin[axis][1];
    const int reach = (low > high ? low : high) + (offset < 0 ? -offset : offset);
    return drs_accesses[a].is_in_memory && (!DRS_GPU || !is_own_vector || reach > drs_accesses[a].margin[axis]);
}

/* Of `count` cells that are aligned to that, if several. Only a single cell is taken to its mirror. */
DRS_GENERIC(drs_spot, drs_locate, (int a, int axis, int offset, int count, bool is_inner), const drs_launch *launch,
            int at)
{
    drs_spot spot = {at + offset, 0, {0, 0}, true};
    DRS_KNOWN int low = drs_accesses[a].cells.low[axis], high = drs_accesses[a].cells.high[axis],
                  margin = drs_accesses[a].margin[axis];
    DRS_IF_KNOWN (DRS_WRAPS >> axis & 1 && drs_accesses[a].is_in_memory) {
        DRS_KNOWN int size = axis == 0 ? DRS_SIZE_0 : DRS_SIZE_1;
        DRS_IF_KNOWN (!DRS_GPU || offset < -size || offset > size)
            spot.index = drs_wrapped(spot.index, size);
        else if (offset < 0 ? spot.index < 0 : offset > 0 && spot.index >= size)
            spot.index += offset < 0 ? size : -size;
    } else {
        DRS_IF_KNOWN (!is_inner) {
            DRS_CALL(drs_meet_face, (a, axis, 0, offset, count), at, &spot);
            DRS_CALL(drs_meet_face, (a, axis, 1, offset, count), at, &spot);
            DRS_IF_KNOWN (drs_may_pass(a, axis, 0, offset))
                spot.exists &= spot.index + count > low;
            DRS_IF_KNOWN (drs_may_pass(a, axis, 1, offset))
                spot.exists &= spot.index < high;
        }
        DRS_IF_KNOWN (drs_may_overreach(a, axis, offset, count))
            spot.exists &=
                (spot.index + count > launch->box.low[axis] - margin) & (spot.index < launch->box.high[axis] + margin);
    }
    spot.kept = DRS_CALL(drs_kept, (a, axis), spot.index, &spot.exists);
    return spot;
}

/* Takes the value at a spot's mirror, and gives that at `at`, to which it moves the cell. */
DRS_GENERIC(drs_real, drs_pass_faces, (int a, int axis, int offset), drs_spot spot, int at, drs_real value,
            drs_cell *cell)
{
    cell->at[axis] = at;
    DRS_IF_KNOWN (drs_may_pass(a, axis, 0, offset))
        if (spot.outside[0] > 0)
            value = drs_apply_rule(a, axis, 0, spot.outside[0], value, *cell);
    DRS_IF_KNOWN (drs_may_pass(a, axis, 1, offset))
        if (spot.outside[1] > 0)
            value = drs_apply_rule(a, axis, 1, spot.outside[1], value, *cell);
    return value;
}

DRS_GENERIC(char *, drs_plane_start, (int a), const drs_parameters *p, drs_spot z)
{
    DRS_KNOWN long long plane_bytes = drs_accesses[a].plane_cells * drs_accesses[a].bytes;
    char *data = (char *)p->rings[2 * a].data;
    int index = drs_ring_index(p->rings + 2 * a, z.kept);
    DRS_IF_KNOWN (drs_accesses[a].has_rim) {
        DRS_KNOWN int margin = drs_accesses[a].margin[2];
        const int low = p->launch.box.low[2], high = p->launch.box.high[2];
        if (z.index < low || z.index >= high) {
            data = (char *)p->rings[2 * a + 1].data;
            index = margin + z.index - (z.index < low ? low : high);
        }
    }
    return data + index * plane_bytes;
}

/* Of the cell with these kept indices, within its plane. */
DRS_GENERIC(drs_offset, drs_offset_of, (int a), const drs_launch *launch, int x, int y)
{
    DRS_KNOWN drs_offset pitch = drs_accesses[a].pitch;
    return (y - DRS_CALL(drs_kept_below, (a, 1), launch->stored_low[1])) * pitch +
           (x - DRS_CALL(drs_kept_below, (a, 0), launch->stored_low[0]));
}

/* Along the axes whose bits are set. */
DRS_INLINE bool drs_has_cell_along(int axes, drs_cells cells, drs_cell cell, int dx)
{
    bool has = true;
    DRS_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const int index = cell.at[axis] + (axis == 0 ? dx : 0);
        if (axes >> axis & 1)
            has &= (index >= cells.low[axis]) & (index < cells.high[axis]);
    }
    return has;
}

DRS_INLINE bool drs_has_cell(drs_cells cells, drs_cell cell, int dx)
{
    return drs_has_cell_along(7, cells, cell, dx);
}

/* On a CPU it is one comparison for each cell. GCC takes 40 instructions to make a vector's mask of a truth value. */
#if DRS_GPU
#define DRS_IS_FIXED(free, cell, dx) !drs_has_cell_along(~INNER, free, cell, dx)
#else
#define DRS_IS_FIXED(free, cell, dx) (drs_free_cells(free, cell) <= (unsigned)(cell).at[0] - (unsigned)(free).low[0])
DRS_INLINE unsigned drs_free_cells(drs_cells free, drs_cell cell)
{
    cell.at[0] = free.low[0];
    return ((unsigned)free.high[0] - (unsigned)free.low[0]) & -(unsigned)drs_has_cell(free, cell, 0);
}
#endif

/* A view keeps the cells on its lattice, packed, one result after another. */
DRS_INLINE bool drs_is_on_lattice(const drs_launch *launch, int axis, int index)
{
    return (index - launch->box.low[axis]) % launch->stride[axis] == 0;
}

DRS_INLINE void drs_put_in_view(const drs_launch *launch, int sink, drs_cell cell, drs_real value)
{
    long long place = 0;
    DRS_UNROLL
    for (int axis = 2; axis >= 0; axis--) {
        const int stride = launch->stride[axis], low = launch->box.low[axis];
        if (!drs_is_on_lattice(launch, axis, cell.at[axis]))
            return;
        place = place * ((launch->box.high[axis] - low - 1) / stride + 1) + (cell.at[axis] - low) / stride;
    }
    ((drs_real *)launch->values)[sink * launch->view_cells + place] = value;
}

/* Of its field or sink. It is no part of the source, so that kernels which differ only in it are compiled once. */
DRS_INLINE int drs_number_of(const drs_parameters *p, int a)
{
    return p->rings[2 * a + 1].shift;
}

DRS_FOLDED bool drs_is_sink(int a)
{
    return (DRS_IS_VIEW || DRS_IS_REDUCTION) && drs_accesses[a].is_sink;
}

/* Whether the kernel writes anything of access `a` at that index. */
DRS_GENERIC(bool, drs_is_written, (int a, int axis, int count), const drs_launch *launch, int index)
{
    return DRS_IS_VIEW && drs_is_sink(a) ? drs_is_on_lattice(launch, axis, index)
                                         : DRS_CALL(drs_locate, (a, axis, 0, count, false), launch, index).exists;
}

/* Spares nearly all threads the search. */
DRS_INLINE bool drs_may_have_points(const drs_point_list *list, drs_cell cell)
{
    return list->planes &&
           DRS_READ_ONLY(list->marks + DRS_MARK_WORD(list, cell.at[0], cell.at[1], cell.at[2])) >> (cell.at[2] & 31) &
               1;
}

/* The first point of the cell's plane that is not before it, or the end of those. */
DRS_INLINE const drs_point *drs_find_point(const drs_point_list *list, int field, drs_cell cell)
{
    const int low = drs_points_before(list, cell.at[2]), high = drs_points_before(list, cell.at[2] + 1);
    return list->points + drs_points_search(list, low, high, field, cell.at[0], cell.at[1]);
}

DRS_INLINE bool drs_is_point_of(const drs_point_list *list, const drs_point *point, int field, drs_cell cell)
{
    return point < list->points + drs_points_before(list, cell.at[2] + 1) && point->field == field &&
           point->y == cell.at[1] && point->x < cell.at[0] + DRS_WIDTH;
}

/* Those on the thread's cells, in order. */
#define DRS_EACH_DEPOSIT(point, field)                                                                                 \
    if (has_deposits)                                                                                                  \
        for (const drs_point *point = drs_find_point(&cell.p->launch.deposits, field, cell);                           \
             drs_is_point_of(&cell.p->launch.deposits, point, field, cell); point++)

/* The cells that a block takes. Along x its first may lie before those of the kernel. */
DRS_INLINE drs_cells drs_block_cells(const drs_launch *launch, int block)
{
    const int column = block % launch->tiles[0], rest = block / launch->tiles[0];
    const int x = launch->tiles_origin + column * launch->tile[0];
    const int y = launch->domain.low[1] + rest % launch->tiles[1] * launch->tile[1];
    const int z = launch->domain.low[2] + rest / launch->tiles[1] * launch->chunk;
    const drs_cells cells = {{x, y, z},
                             {drs_least(x + launch->tile[0], launch->domain.high[0]),
                              drs_least(y + launch->tile[1], launch->domain.high[1]),
                              drs_least(z + launch->chunk, launch->domain.high[2])}};
    return cells;
}

/* A thread's tallies: one for each write of a reduction, and where a CPU keeps x, for each cell of a tile's row. */
enum {
    DRS_POINTS = DRS_KEEPS & 1 && !DRS_GPU ? DRS_KEPT_ROW_CELLS : 1,
    DRS_SUMS = DRS_IS_REDUCTION ? DRS_WRITES * DRS_POINTS : 1
};

typedef struct {
    drs_sum sums[DRS_SUMS];
} drs_tallies;

DRS_INLINE void drs_tallies_begin(drs_tallies *tallies, drs_word (*words)[DRS_SUM_WORDS])
{
    DRS_UNROLL_ON_GPU
    for (int s = 0; s < (DRS_IS_REDUCTION ? DRS_SUMS : 0); s++) {
        const drs_sum empty = {{0, 0, 0}, 0, words[s], 0, 0, 0};
        tallies->sums[s] = empty;
        for (int n = 0; drs_is_sink(DRS_READS + s % DRS_WRITES) && n < DRS_SUM_WORDS; n++)
            words[s][n] = 0;
    }
}

/* The tallies of the point to which a cell adds. One outside the box adds nothing, so any point will do for it. */
DRS_INLINE drs_word *drs_tallies_of(drs_cell cell, int dx)
{
    const drs_launch *launch = &cell.p->launch;
    long long point = 0;
    DRS_UNROLL
    for (int axis = 2; axis >= 0; axis--) {
        const int extent = launch->box.high[axis] - launch->box.low[axis];
        const int index = cell.at[axis] + (axis == 0 ? dx : 0) - launch->box.low[axis];
        if (DRS_KEEPS >> axis & 1)
            point = point * extent + drs_most(drs_least(index, extent - 1), 0);
    }
    return (drs_word *)launch->values + point * launch->view_cells * DRS_SUM_WORDS;
}

/* `first` is the first of the cells that were added. */
DRS_INLINE void drs_tallies_merge(drs_tallies *tallies, drs_cell first)
{
    DRS_UNROLL_ON_GPU
    for (int s = 0; s < (DRS_IS_REDUCTION ? DRS_SUMS : 0); s++) {
        const int a = DRS_READS + s % DRS_WRITES;
        if (drs_is_sink(a))
            drs_sum_merge(tallies->sums + s,
                          drs_tallies_of(first, s / DRS_WRITES) + drs_number_of(first.p, a) * DRS_SUM_WORDS);
    }
}

#endif
