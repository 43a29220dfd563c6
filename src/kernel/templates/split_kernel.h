/* A CPU's kernel of the `split` strategy. In each plane of a band it takes one piece after another, and each in batches
 * of as many rows as its buffers hold. */
#include "generated.h"

#include "split_pieces.h"

DRS_OUTLINE bool are_finite(const drs_real *values, int count)
{
    int is_unsound = 0;
    for (int i = 0; i < count; i++)
        is_unsound |= !drs_is_finite(values[i]);
    return !is_unsound;
}

/* Each returns false if a result may not be finite, and the launch wants to know. */
#define DEFINE_LOOP(name, is_needed, is_regular, has_deposits)                                                         \
    DRS_OUTLINE bool name(const drs_parameters *p, const piece *own, char **restrict pointers, int y, int z, int rows) \
    {                                                                                                                  \
        const drs_parameters copy = *p; /* that no result can alias */                                                 \
        drs_real sums[DRS_LANES] = {0};                                                                                \
        const int x = own->x, count = own->whole;                                                                      \
        for (int r = 0; (is_needed) && r < rows; r++) {                                                                \
            drs_evaluate(pointers, sums, drs_cell_at(&copy, x, y + r, z, 0), count, is_regular, has_deposits);         \
            for (int n = 0; n < POINTERS; n++)                                                                         \
                pointers[n] += own->steps[n];                                                                          \
        }                                                                                                              \
        return !copy.launch.not_finite || are_finite(sums, DRS_LANES);                                                 \
    }
DEFINE_LOOP(evaluate, true, false, false)
DEFINE_LOOP(evaluate_regular, HAS_REGULAR_LOOP, true, false)
DEFINE_LOOP(evaluate_with_deposits, DRS_HAS_DEPOSITS, false, true)

static bool has_deposits_in_row(const drs_point_list *list, drs_cell cell)
{
    cell.at[0] = -DRS_FAR;
    const drs_point *end = list->points + drs_points_before(list, cell.at[2] + 1);
    for (const drs_point *point = list->points + drs_points_before(list, cell.at[2]); point < end;) {
        const int field = point->field;
        point = drs_find_point(list, field, cell);
        if (point < end && point->field == field && point->y == cell.at[1])
            return true;
        point = drs_find_point(list, field + 1, drs_cell_at(cell.p, -DRS_FAR, -DRS_FAR, cell.at[2], 0));
    }
    return false;
}

DRS_OUTLINE void deliver(worker *self, int a, const drs_real *values, drs_cell cell, int count)
{
    const drs_launch *launch = &self->p->launch;
    const int skipped = drs_most(launch->box.low[0] - cell.at[0], 0);
    const int end = drs_least(count, launch->box.high[0] - cell.at[0]);
    if (skipped >= end || !drs_has_cell(launch->box, cell, skipped))
        return;
    if (launch->not_finite && drs_accesses[a].is_field && !are_finite(values + skipped, end - skipped))
        *launch->not_finite = 1 + drs_number_of(self->p, a);
    for (int i = skipped; i < end && drs_is_sink(a); i++)
        if (DRS_IS_REDUCTION)
            drs_sum_add(self->tallies.sums + (DRS_KEEPS & 1 ? cell.at[0] + i - self->tile_low : 0) * DRS_WRITES +
                            (a - DRS_READS),
                        values[i]);
        else
            drs_put_in_view(launch, drs_number_of(self->p, a),
                            drs_cell_at(self->p, cell.at[0] + i, cell.at[1], cell.at[2], 0), values[i]);
}

DRS_OUTLINE void gather_batch(worker *self, const piece *own, const band *whole, int y, int z, int rows)
{
    for (const int *n = own->buffered; n < own->buffered + own->gathers; n++) {
        const drs_row_load *load = &drs_loads[*n];
        row first = self->rows[*n];
        first.y.index += y - whole->y;
        first.z.index += z - whole->z;
        if (first.start)
            first.start += (y - whole->y) * row_bytes(load->access) + (z - whole->z) * plane_bytes(load->access);
        gather(self->p, load->access, &first, y + load->dy, z + load->dz,
               (patch){buffer_of(self, *n), own->pitch, own->x + load->dx, own->whole + load->count - 1, rows});
    }
}

/* `pointers` have passed the batch. */
DRS_OUTLINE void finish_batch(worker *self, const piece *own, const band *whole, char *const *pointers, int y, int z,
                              int rows, bool is_sound)
{
    const drs_launch *launch = &self->p->launch;
    const int x = own->x + own->skipped;
    for (int s = 0; s < own->scatters; s++) {
        const int n = own->buffered[own->gathers + s], a = row_load(n).access;
        scatter(launch, a, self->rows[n].start + (y - whole->y) * row_bytes(a) + (z - whole->z) * plane_bytes(a),
                (patch){buffer_of(self, n) + own->skipped, own->pitch, x, own->count, rows});
    }
    for (int n = DRS_LOADS; n < ROWS && (DRS_IS_VIEW || DRS_IS_REDUCTION || !is_sound); n++)
        for (int r = 0; r < rows && pointers[n] != (char *)self->unwanted; r++)
            deliver(self, row_load(n).access, (drs_real *)(pointers[n] - (rows - r) * own->steps[n]) + own->skipped,
                    drs_cell_at(self->p, x, y + r, z, 0), own->count);
}

static bool writes_at(const drs_launch *launch, int axis, int index)
{
    bool writes = !DRS_SKIPS;
    for (int a = DRS_READS; a < DRS_READS + DRS_WRITES && !writes; a++)
        writes = drs_is_written(a, axis, 1, launch, index);
    return writes;
}

/* Returns the rows that it has done. A tile's last row looks ahead to its first in the next plane. */
DRS_OUTLINE int run_batch(worker *self, const piece *own, const band *whole, const drs_cells *tile, int y, int z)
{
    const drs_point_list *deposits = &self->p->launch.deposits;
    const int end = whole->y + whole->rows, turn = tile->high[1] - !is_narrow(own);
    const bool turns = y == turn;
    int rows = drs_least(own->batch, (turns ? end : drs_least(end, turn)) - y);
    int plain_rows = DRS_HAS_DEPOSITS && drs_points_before(deposits, z) < drs_points_before(deposits, z + 1) ? 0 : rows;
    while (plain_rows < rows && !has_deposits_in_row(deposits, drs_cell_at(self->p, 0, y + plain_rows, z, 0)))
        plain_rows++;
    rows = drs_most(plain_rows, 1);

    char *pointers[POINTERS] __attribute__((aligned(64)));
    for (int n = 0; n < POINTERS; n++)
        pointers[n] = own->pointers[n] + (y - whole->y) * own->row_steps[n] + (z - whole->z) * own->plane_steps[n];
    for (int n = ROWS; n < POINTERS && turns; n++)
        pointers[n] += own->plane_steps[n] - (tile->high[1] - tile->low[1]) * own->row_steps[n];
    gather_batch(self, own, whole, y, z, rows);
    const bool is_sound = (DRS_HAS_DEPOSITS && !plain_rows ? evaluate_with_deposits
                           : own->is_regular               ? evaluate_regular
                                                           : evaluate)(self->p, own, pointers, y, z, rows);
    finish_batch(self, own, whole, pointers, y, z, rows, is_sound);
    return rows;
}

static void run_band(worker *self, const band *whole, const drs_cells *tile)
{
    const drs_launch *launch = &self->p->launch;
    for (piece *own = self->pieces; own < self->end; own++)
        aim_piece(self, own);
    for (int z = whole->z; z < whole->z + whole->planes; z++)
        for (const piece *own = self->pieces; own < self->end; own++)
            for (int y = whole->y; y < whole->y + whole->rows && !own->is_idle;)
                y += DRS_IS_VIEW && !(writes_at(launch, 1, y) && writes_at(launch, 2, z))
                         ? 1
                         : run_batch(self, own, whole, tile, y, z);
}

/* Of the pieces as they are cut. */
static void run_planes(worker *self, const drs_cells *tile)
{
    const drs_launch *launch = &self->p->launch;
    band own;
    for (int z = tile->low[2]; z < tile->high[2]; z += own.planes) {
        own.planes = 1;
        for (int y = tile->low[1]; y < tile->high[1] && writes_at(launch, 2, z); y += own.rows) {
            own.rows = 1;
            if (!writes_at(launch, 1, y))
                continue;
            own = open_band(self, (band){y, z, tile->high[1] - y, y == tile->low[1] ? tile->high[2] - z : 1});
            run_band(self, &own, tile);
        }
    }
}

/* In a sum along axes, a block's cells add to one point, or to one for each x. */
static void run_block(worker *self, drs_cells own)
{
    const drs_launch *launch = &self->p->launch;
    drs_word words[DRS_SUMS][DRS_SUM_WORDS];
    drs_tallies_begin(&self->tallies, words);
    self->tile_low = own.low[0];
    for (int x = drs_most(own.low[0], launch->domain.low[0]); x < own.high[0];) {
        x = cut_into_pieces(self, x, own.high[0]);
        run_planes(self, &own);
    }
    if (DRS_IS_REDUCTION) {
#pragma omp critical
        drs_tallies_merge(&self->tallies, drs_cell_at(self->p, own.low[0], own.low[1], own.low[2], 0));
    }
}

void drs_program(const drs_parameters *p, int threads)
{
#pragma omp parallel num_threads(threads) if (drs_least(threads, p->launch.blocks) > 1)
    {
        worker self = {.p = p,
                       .buffers = (drs_real *)p->launch.workspace +
                                  omp_get_thread_num() * (drs_offset)ROWS * DRS_SEGMENT_PITCH};
        find_leaders(&self);
#pragma omp for schedule(dynamic) nowait
        for (int block = 0; block < p->launch.blocks; block++)
            run_block(&self, drs_block_cells(&p->launch, block));
    }
}
