/* How a CPU's kernel of the `split` strategy reaches the rows of its arrays. `a` numbers drs_accesses. */
#ifndef DRS_TEMPLATES_SPLIT_ROWS_H
#define DRS_TEMPLATES_SPLIT_ROWS_H

#include "split_cells.h"

/* `elements` has a bit for each that occurs, so that no others are compiled. */
#define IS_ELEMENT(elements, number)                                                                                   \
    ((elements) >> (number)&1 && ((elements) == 1 << (number) || access->element == (number)))

static void read_cells(drs_real *restrict to, const void *restrict from, const drs_access *restrict access, int count)
{
#define READ(number, type)                                                                                             \
    for (int i = 0; IS_ELEMENT(DRS_READ_ELEMENTS, number) && i < count; i++)                                           \
        to[i] = (drs_real)((const type *)from)[i];
    DRS_EACH_PLAIN_ELEMENT(READ)
    if (IS_ELEMENT(DRS_READ_ELEMENTS, DRS_HALF_ELEMENT))
        drs_from_halves(to, from, access->scale, count);
}

static void write_cells(void *restrict to, const drs_real *restrict from, const drs_access *restrict access, int count)
{
#define WRITE(number, type)                                                                                            \
    for (int i = 0; IS_ELEMENT(DRS_WRITTEN_ELEMENTS, number) && i < count; i++)                                        \
        ((type *)to)[i] = (type)from[i];
    DRS_EACH_PLAIN_ELEMENT(WRITE)
    if (IS_ELEMENT(DRS_WRITTEN_ELEMENTS, DRS_HALF_ELEMENT))
        drs_to_halves(to, from, access->scale, count);
}

DRS_INLINE bool has_ranges(int a, int axis)
{
    return drs_accesses[a].first_range[axis] < drs_accesses[a].first_range[axis + 1];
}

DRS_INLINE bool is_zero_face(int a, int axis, int side)
{
    return DRS_PERIODIC >> axis & 1 || a >= DRS_READS || drs_accesses[a].zero_faces >> (2 * axis + side) & 1;
}

/* Whether a face's rule gives that cell, and may give it another value than 0. */
DRS_INLINE bool is_ruled(int a, int axis, int index)
{
    return index < 0 ? !is_zero_face(a, axis, 0) : index >= drs_size(axis) && !is_zero_face(a, axis, 1);
}

/* Cells along one axis that lie side by side in storage, or are all missing from it. */
typedef struct {
    int count;
    bool is_stored;
    int kept; /* the index of the first */
} stretch;

/* The longest from that cell on. Along z it takes no heed of the ring's end. */
static stretch stretch_at(const drs_launch *launch, int a, int axis, int index)
{
    const drs_access *access = &drs_accesses[a];
    const bool wraps = DRS_WRAPS >> axis & 1;
    const int low = drs_most(launch->box.low[axis] - access->margin[axis], access->cells.low[axis]);
    const int high = drs_least(launch->box.high[axis] + access->margin[axis], access->cells.high[axis]);
    const int wrapped = DRS_PERIODIC >> axis & 1 ? drs_wrapped(index, drs_size(axis)) : index;
    stretch own = {DRS_FAR, wraps || (index >= low && index < high), wraps ? wrapped : index};
    if (!wraps && index < high)
        own.count = (index < low ? low : high) - index;
    if (wrapped < drs_size(axis) && (wraps || !(DRS_PERIODIC >> axis & 1) || has_ranges(a, axis)))
        own.count = drs_least(own.count, (wrapped < 0 ? 0 : drs_size(axis)) - wrapped);
    for (int bound = 2 * access->first_range[axis]; bound < 2 * access->first_range[axis + 1]; bound++)
        if (drs_kept_ranges[bound / 2][bound % 2] > wrapped)
            own.count = drs_least(own.count, drs_kept_ranges[bound / 2][bound % 2] - wrapped);
    own.kept = drs_kept(a, axis, own.kept, &own.is_stored);
    return own;
}

typedef struct {
    char *start; /* of kept index 0 along x; NULL if the row is not stored */
    drs_spot y, z;
    bool is_altered; /* by the rule of a y or z face */
    bool is_zero;    /* beyond the x faces too */
} row;

DRS_INLINE bool is_outside(drs_spot spot)
{
    return spot.outside[0] > 0 || spot.outside[1] > 0;
}

/* Whether a face's rule makes more of the row than a copy of its mirror. */
DRS_INLINE bool is_altered(int a, int axis, drs_spot spot)
{
    const int rule = drs_rules[a][axis][spot.outside[1] > 0];
    return is_outside(spot) && rule != DRS_EVEN && rule != DRS_FIXED;
}

DRS_INLINE bool is_zeroed(int a, int axis, drs_spot spot)
{
    return is_outside(spot) && is_zero_face(a, axis, spot.outside[1] > 0);
}

DRS_INLINE void open_row(const drs_parameters *p, int a, int y, int z, row *own)
{
    own->y = drs_locate(a, 1, 0, 1, false, &p->launch, y);
    own->z = drs_locate(a, 2, 0, 1, false, &p->launch, z);
    own->is_altered = is_altered(a, 1, own->y) || is_altered(a, 2, own->z);
    own->is_zero = is_zeroed(a, 2, own->z) || (is_zeroed(a, 1, own->y) && !is_altered(a, 2, own->z));
    own->start = 0;
    if (own->y.exists && own->z.exists)
        own->start =
            drs_plane_start(a, p, own->z) + drs_offset_of(a, &p->launch, 0, own->y.kept) * drs_accesses[a].bytes;
}

/* How many rows or planes from these on follow each other in storage, or are all missing from it. */
DRS_INLINE int rows_alike(const drs_launch *launch, int a, int axis, int index)
{
    return is_ruled(a, axis, index) ? 1 : stretch_at(launch, a, axis, index).count;
}

static int planes_alike(const drs_parameters *p, int a, int z, const row *own)
{
    const int low = p->launch.box.low[2], high = p->launch.box.high[2];
    int count = rows_alike(&p->launch, a, 2, z);
    if (drs_accesses[a].has_rim && z < high)
        count = drs_least(count, (z < low ? low : high) - z);
    if (own->start && !(drs_accesses[a].has_rim && (z < low || z >= high)))
        count = drs_least(count, p->rings[2 * a].planes - drs_ring_index(p->rings + 2 * a, own->z.kept));
    return count;
}

DRS_INLINE drs_offset row_bytes(int a)
{
    return drs_accesses[a].pitch * drs_accesses[a].bytes;
}

DRS_INLINE drs_offset plane_bytes(int a)
{
    return drs_accesses[a].plane_cells * drs_accesses[a].bytes;
}

/* The same cells of some rows that are alike, as reals in a buffer. */
typedef struct {
    drs_real *cells;
    int pitch;
    int x, count, rows;
} patch;

/* Cells that are not stored are 0. */
DRS_OUTLINE void read_patch(const drs_launch *launch, int a, const char *start, patch to)
{
    for (int done = 0, cells; done < to.count; done += cells) {
        const stretch own = stretch_at(launch, a, 0, to.x + done);
        const bool is_stored = start && own.is_stored;
        cells = drs_least(own.count, to.count - done);
        for (int r = 0; r < to.rows; r++)
            if (is_stored)
                read_cells(to.cells + r * to.pitch + done,
                           start + r * row_bytes(a) + (drs_offset)own.kept * drs_accesses[a].bytes, &drs_accesses[a],
                           cells);
            else
                memset(to.cells + r * to.pitch + done, 0, (size_t)cells * sizeof *to.cells);
    }
}

DRS_OUTLINE void scatter(const drs_launch *launch, int a, char *start, patch from)
{
    for (int done = 0, cells; done < from.count; done += cells) {
        const stretch own = stretch_at(launch, a, 0, from.x + done);
        cells = drs_least(own.count, from.count - done);
        for (int r = 0; r < from.rows && own.is_stored; r++)
            write_cells(start + r * row_bytes(a) + (drs_offset)own.kept * drs_accesses[a].bytes,
                        from.cells + r * from.pitch + done, &drs_accesses[a], cells);
    }
}

/* Fills the cells beyond one x face. Most have their mirror in the buffer already. */
DRS_INLINE void fill_side(const drs_parameters *p, int a, const row *first, int side, patch to)
{
    const int low = side ? drs_most(to.x, DRS_SIZE_0) : to.x;
    const int high = drs_least(to.x + to.count, side ? DRS_SIZE_0 + DRS_REACH_0 : 0);
    for (int x = low; x < high && !is_zero_face(a, 0, side); x++) {
        const int n = drs_outside_by(0, side, x), from = drs_mirror_index(a, 0, side, n);
        drs_real *cells = to.cells + (x - to.x), *mirrors = to.cells + (from - to.x);
        if (from < drs_most(to.x, 0) || from >= drs_least(to.x + to.count, DRS_SIZE_0)) {
            mirrors = cells;
            if (drs_rules[a][0][side] != DRS_CONSTANT)
                read_patch(&p->launch, a, first->start, (patch){cells, to.pitch, from, 1, to.rows});
        }
        drs_cell cell = drs_cell_at(p, x, first->y.index, first->z.index, drs_accesses[a].later);
        DRS_ROLLED
        for (int r = 0; r < to.rows; r++, cell.at[1]++)
            cells[r * to.pitch] = drs_apply_rule(a, 0, side, n, mirrors[r * to.pitch], cell);
    }
}

/* Turns the row of a mirror into that beyond a y or z face. The commonest rules get loops that can be vectorised. */
DRS_OUTLINE void pass_face(int a, int axis, drs_spot spot, drs_cell cell, int count, drs_real *buffer)
{
    const int side = spot.outside[1] > 0;
    if (!is_altered(a, axis, spot))
        return;
    if (is_zero_face(a, axis, side))
        memset(buffer, 0, (size_t)count * sizeof *buffer);
    else if (drs_rules[a][axis][side] == DRS_ODD)
        for (int i = 0; i < count; i++)
            buffer[i] = -buffer[i];
    else
        for (int i = 0; i < count; i++, cell.at[0]++)
            buffer[i] = drs_apply_rule(a, axis, side, spot.outside[side], buffer[i], cell);
}

/* Fills a buffer with the values of the rows from (y, z) on, of which that is the first. */
static void gather(const drs_parameters *p, int a, const row *first, int y, int z, patch to)
{
    read_patch(&p->launch, a, first->start, to);
    DRS_ROLLED
    for (int side = 0; side < 2; side++)
        fill_side(p, a, first, side, to);
    for (int r = 0; r < to.rows && first->is_altered; r++) {
        drs_real *cells = to.cells + r * to.pitch;
        pass_face(a, 1, first->y, drs_cell_at(p, to.x, y + r, first->z.index, drs_accesses[a].later), to.count, cells);
        pass_face(a, 2, first->z, drs_cell_at(p, to.x, y + r, z, drs_accesses[a].later), to.count, cells);
    }
}

#endif
