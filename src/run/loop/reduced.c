#include "run/loop/reduced.h"

#include "run/inspect.h"

#include <stdlib.h>

static drs_box all_points(const drs_view *view)
{
    const int64_t *count = view->region.count;
    return (drs_box){.high = {count[0], count[1], count[2]}};
}

static int64_t sum_count(const drs_view *view, const drs_box *points)
{
    const drs_box kept = drs_view_kept_points(view, points);
    return drs_box_cells(&kept) * view->program.result_count;
}

drs_status drs_reduced_begin(const drs_run *run, const drs_output *output, const drs_box *kept,
                             drs_observation *observation, drs_error *err)
{
    const drs_view *view = &output->view;
    const drs_element real = run->problem->grid.real;
    const drs_box points = kept ? drs_view_points_at(view, all_points(view), kept) : all_points(view);
    int64_t *words = calloc((size_t)(sum_count(view, &points) * drs_totals_words(real)), sizeof *words);
    observation->piece = drs_allocate(1, sizeof *observation->piece);
    *observation->piece = (drs_reduced_piece){points, {real, words}};
    const drs_status status =
        words ? DRS_OK : DRS_FAIL(err, DRS_FAILED, "there is no memory for the sums of %s", output->file);
    return drs_comm_agree(run->comm, status, err);
}

bool drs_reduced_finish(const drs_run *run, const drs_output *output, const drs_observation *observation)
{
    const drs_reduced_piece *piece = observation->piece;
    const drs_element real = piece->sums.real;
    if (drs_comm_size(run->comm) > 1) {
        const int64_t count = sum_count(&output->view, &piece->points);
        drs_totals_carry(piece->sums, count);
        drs_comm_reduce_int64(run->comm, DRS_COMM_SUM, piece->sums.words, (size_t)(count * drs_totals_words(real)));
    }
    const drs_box kept = drs_view_kept_points(&output->view, &piece->points);
    void *values = drs_allocate((size_t)drs_box_cells(&kept), drs_element_bytes(real));
    bool are_finite = true;
    for (int result = 0; result < output->view.program.result_count; result++) {
        drs_reduced_values(piece, output, result, values);
        are_finite &= drs_inspect_are_finite(real, values, drs_box_cells(&kept));
        drs_error ignored;
        if (drs_comm_rank(run->comm) == 0)
            drs_snapshot_write(observation->sink, result, &kept, values, &ignored);
    }
    free(values);
    return are_finite;
}

void drs_reduced_release(drs_observation *observation)
{
    if (observation->piece)
        free(observation->piece->sums.words);
    free(observation->piece);
    observation->piece = NULL;
}

static drs_status add_values(void *context, const drs_observation *observation, const drs_box *points,
                             const void *values, drs_error *err)
{
    (void)context, (void)err;
    drs_reduced_add(observation->piece, observation->view, points, values);
    return DRS_OK;
}

drs_status drs_reduced_write(drs_run *run, const drs_output *output, drs_snapshot *snapshot,
                             drs_progress_report *progress, drs_error *err)
{
    drs_observation observation = {.step = run->step, .view = &output->view, .sink = snapshot};
    const drs_advance advance = {.first_step = run->step,
                                 .observations = &observation,
                                 .observation_count = 1,
                                 .context = run,
                                 .take_piece = add_values,
                                 .progress = progress};
    const drs_box file = all_points(output->reduced);
    drs_pieces pieces = drs_pieces_begin(&file, drs_reduced_most_points(run->problem, output), NULL);
    drs_status status = DRS_OK;
    while (status == DRS_OK && drs_pieces_next(&pieces)) {
        status = drs_reduced_begin(run, output, &pieces.piece, &observation, err);
        if (status == DRS_OK)
            status = run->engine.table->advance(run->engine.state, &advance, err);
        if (status == DRS_OK)
            (void)drs_reduced_finish(run, output, &observation); /* the fields are known to be finite */
        drs_reduced_release(&observation);
    }
    return status;
}
