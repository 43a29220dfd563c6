/* Where a field's cells lie in a column's memory.
 *
 * Along each axis the field's kept cells lie side by side, so a box of the grid maps to a box of kept indices. With
 * (x, y, z) the kept indices of a cell, and (x0, y0) those of the low corner of the column's `stored` box, it is
 * element wrap(z + shift, planes) * plane_cells + (y - y0) * pitch + (x - x0) of the field's ring, in the field's own
 * layout. Storage holds no cells outside a face: kernels derive those from the rules. Across a periodic seam or a cut
 * it holds copies, at unwrapped coordinates. Cells that are not kept are 0. */
#ifndef DRS_KERNEL_LAYOUT_H
#define DRS_KERNEL_LAYOUT_H

#include "model/problem.h"

/* x0, the pitch, plane_cells and the ends of kept ranges along x are multiples of this, so that vectors of cells are
 * aligned. Only a range that ends with the grid may end elsewhere, or one of a field that is not drs_is_aligned. */
enum {
    DRS_ROW_ALIGNMENT = 8
};

/* Compiled into the kernels: columns with the same layout share cached images. */
typedef struct {
    int64_t pitch, plane_cells;
    int64_t page_cells; /* that planes are padded to; 0 counts as 1 */
    bool wraps[2];      /* the column spans this periodic axis and holds no copies: kernels read around the seam */
    bool rings_differ;  /* those that drs_rings_in_step marks do not all have one length and shift after all */
} drs_layout;

typedef struct {
    void *data; /* NULL if the field is not needed */
    int64_t planes, shift;
} drs_field_ring;

static inline bool drs_keeps_every_cell(const drs_field *field)
{
    return field->kept[0].count + field->kept[1].count + field->kept[2].count == 0;
}

bool drs_keeps_the_same(const drs_field *one, const drs_field *other);

/* Whether vectors of the field's cells can be loaded. If not, its rows have no padding either. */
bool drs_is_aligned(const drs_grid *grid, const drs_field *field);

/* The number of kept cells from cell 0 up to this one, which is left out. Negative below cell 0 of a periodic axis. */
int64_t drs_kept_index(const drs_grid *grid, const drs_field *field, int axis, int64_t index);
drs_box drs_kept_box(const drs_grid *grid, const drs_field *field, const drs_box *cells);

/* A bound on the kept cells among any `extent` consecutive ones. */
int64_t drs_kept_most(const drs_grid *grid, const drs_field *field, int axis, int64_t extent);

/* Of the grid's cells. */
double drs_kept_share(const drs_grid *grid, const drs_field *field);

/* For each cell of the grid. */
static inline double drs_kept_bytes(const drs_grid *grid, const drs_field *field)
{
    return (double)drs_element_bytes(field->element) * drs_kept_share(grid, field);
}

/* Of a field, in columns where a field that keeps every cell has the layout `whole`. */
drs_layout drs_field_layout(const drs_grid *grid, const drs_field *field, const drs_layout *whole);

#endif
