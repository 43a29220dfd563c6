#include "io/cases/sums.h"

#include "base/host.h"
#include "base/units.h"
#include "model/axes.h"

#include <stdlib.h>

static int64_t real_bytes(const drs_sums *sums)
{
    return (int64_t)drs_element_bytes(sums->problem->grid.real);
}

static int64_t own_bytes(const drs_sums *sums)
{
    return sums->problem->cases->sum_count * sums->own_cells * real_bytes(sums);
}

static void cut(drs_sums *sums)
{
    const int64_t *size = sums->problem->grid.size;
    const drs_box grid = {.high = {size[0], size[1], size[2]}};
    int64_t first = 0;
    for (drs_pieces pieces = drs_pieces_begin(&grid, sums->most_cells, NULL); drs_pieces_next(&pieces);) {
        const int64_t count = drs_box_cells(&pieces.piece);
        sums->pieces = drs_grow(sums->pieces, (size_t)sums->piece_count, sizeof *sums->pieces);
        sums->pieces[sums->piece_count] = (drs_sum_piece){pieces.piece, count, first, sums->own_cells};
        if (sums->piece_count++ % drs_comm_size(sums->comm) == drs_comm_rank(sums->comm))
            sums->own_cells += count;
        first += count;
    }
}

drs_status drs_sums_create(const drs_comm *comm, const drs_problem *problem, int64_t most_cells, drs_sums *sums,
                           drs_error *err)
{
    const int64_t share = drs_divide_up(drs_grid_cells(&problem->grid), drs_comm_size(comm));
    *sums = (drs_sums){.comm = comm, .problem = problem, .most_cells = drs_min(most_cells, share)};
    const int64_t wanted = problem->cases->sum_count * share * real_bytes(sums);
    if (wanted == 0)
        return DRS_OK;
    if (wanted <= drs_host_available_bytes() / drs_comm_node_size(comm)) {
        cut(sums);
        sums->values = malloc((size_t)own_bytes(sums) + 1);
    }
    drs_status status = DRS_OK;
    if (!sums->values)
        status = DRS_FAIL(err, DRS_BAD_INPUT,
                          "the sums over the cases need %s of host memory on each rank, which is more than is free: "
                          "use more nodes",
                          drs_bytes_phrase(wanted).text);
    status = drs_comm_agree(comm, status, err);
    if (status == DRS_OK) /* which also takes the memory, so that plans do not count on it */
        drs_sums_clear(sums);
    return status;
}

void drs_sums_release(drs_sums *sums)
{
    free(sums->pieces);
    free(sums->values);
    *sums = (drs_sums){0};
}

void drs_sums_clear(drs_sums *sums)
{
    if (sums->values)
        memset(sums->values, 0, (size_t)own_bytes(sums));
}

void *drs_sums_values(const drs_sums *sums, int sum, int64_t piece)
{
    return sums->values + (sum * sums->own_cells + sums->pieces[piece].place) * real_bytes(sums);
}

void drs_sums_add(drs_sums *sums, int sum, int64_t piece, const void *values)
{
    const drs_element real = sums->problem->grid.real;
    void *total = drs_sums_values(sums, sum, piece);
    for (int64_t i = 0; i < sums->pieces[piece].count; i++)
        drs_real_set(real, total, i, drs_element_at(real, total, i) + drs_element_at(real, values, i));
}

void drs_sums_fetch(const drs_sums *sums, int sum, const drs_box *cells, void *values)
{
    const int64_t *size = sums->problem->grid.size, bytes = real_bytes(sums);
    for (int64_t piece = drs_comm_rank(sums->comm); piece < sums->piece_count; piece += drs_comm_size(sums->comm)) {
        const drs_box part = drs_box_intersect(cells, &sums->pieces[piece].cells);
        for (int64_t k = part.low[2]; k < part.high[2] && drs_box_cells(&part) > 0; k++)
            for (int64_t j = part.low[1]; j < part.high[1]; j++) {
                const int64_t row = (k - cells->low[2]) * drs_box_extent(cells, 1) + j - cells->low[1];
                const int64_t to = row * drs_box_extent(cells, 0) + part.low[0] - cells->low[0];
                const int64_t from = (k * size[1] + j) * size[0] + part.low[0] - sums->pieces[piece].first;
                memcpy((char *)values + to * bytes, (char *)drs_sums_values(sums, sum, piece) + from * bytes,
                       (size_t)(drs_box_extent(&part, 0) * bytes));
            }
    }
}

static void pick_points(const drs_sums *sums, int sum, int64_t piece, const drs_lattice *region, const drs_box *points,
                        char *picked)
{
    const int64_t *size = sums->problem->grid.size, bytes = real_bytes(sums);
    const char *values = drs_sums_values(sums, sum, piece);
    for (int64_t k = points->low[2]; k < points->high[2]; k++)
        for (int64_t j = points->low[1]; j < points->high[1]; j++) {
            const int64_t row =
                (region->first[2] + k * region->stride[2]) * size[1] + region->first[1] + j * region->stride[1];
            const int64_t start = row * size[0] + region->first[0] - sums->pieces[piece].first;
            for (int64_t i = points->low[0]; i < points->high[0]; i++, picked += bytes)
                memcpy(picked, values + (start + i * region->stride[0]) * bytes, (size_t)bytes);
        }
}

static drs_status fill(const drs_sums *sums, const drs_output *output, drs_snapshot *snapshot, drs_error *err)
{
    const drs_view *view = &output->view;
    char *picked = drs_allocate((size_t)sums->most_cells, (size_t)real_bytes(sums));
    drs_status status = DRS_OK;
    for (int result = 0; result < view->program.result_count; result++) {
        const int sum = drs_output_sum(sums->problem->cases, output, result);
        for (int64_t piece = drs_comm_rank(sums->comm); piece < sums->piece_count && status == DRS_OK;
             piece += drs_comm_size(sums->comm)) {
            const drs_box points = drs_lattice_within(&view->region, &sums->pieces[piece].cells);
            pick_points(sums, sum, piece, &view->region, &points, picked);
            status = drs_snapshot_write(snapshot, result, &points, picked, err);
        }
    }
    free(picked);
    return status;
}

static drs_status write_output(const drs_sums *sums, drs_results *results, int output, drs_error *err)
{
    drs_snapshot *snapshot = NULL;
    drs_status status = drs_results_begin_output(results, output, 0, &snapshot, err);
    if (status != DRS_OK)
        return status;
    drs_snapshot_sums written = {0};
    status = fill(sums, &sums->problem->cases->outputs[output], snapshot, err);
    if (status == DRS_OK)
        status = drs_results_sync(snapshot, &written, err);
    status = drs_comm_agree(sums->comm, status, err);
    drs_comm_reduce_int64(sums->comm, DRS_COMM_SUM, &written.points, 1);
    if (status == DRS_OK && drs_comm_rank(sums->comm) == 0)
        status = drs_results_publish(results, snapshot, &written, err);
    drs_results_abandon(results, snapshot);
    return drs_comm_agree(sums->comm, status, err);
}

drs_status drs_sums_write_outputs(const drs_sums *sums, drs_results *results, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int output = 0; output < sums->problem->cases->output_count && status == DRS_OK; output++)
        status = write_output(sums, results, output, err);
    return status == DRS_OK ? drs_results_flush(results, err) : status;
}
