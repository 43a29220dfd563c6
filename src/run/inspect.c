#include "run/inspect.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_JOINED_CELLS = 1 << 24 /* in one reduction, for which MPI takes as much memory again */
};

int drs_inspect_find(const char *const *names, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

int drs_inspect_field(const drs_problem *problem, int result)
{
    const drs_program *state = &problem->state.program;
    return state->arrays[state->results[result]].field;
}

drs_status drs_inspect_refuse(drs_error *err)
{
    return DRS_FAIL(err, DRS_BAD_INPUT,
                    "the run holds no fields: it has not been started, has failed, or had nothing to do");
}

drs_status drs_inspect_conclude(drs_run *run, drs_status status, const drs_error *err)
{
    if (status == DRS_OK)
        return status;
    run->holds_fields = false;
    return drs_run_close(run, status, err);
}

void drs_inspect_join_tallies(const drs_comm *comm, drs_tally *tallies, int64_t count)
{
    if (count == 0 || drs_comm_size(comm) == 1)
        return;
    uint64_t(*extremes)[2] = drs_allocate((size_t)count, sizeof *extremes);
    for (int64_t i = 0; i < count; i++) {
        drs_tally_merge(&tallies[i], &(drs_tally){0}); /* carries, so that the bins of all ranks can be added */
        extremes[i][0] = tallies[i].highest;
        extremes[i][1] = tallies[i].lowest;
    }
    drs_comm_reduce_uint64(comm, DRS_COMM_SUM, (uint64_t *)tallies, (size_t)count * sizeof *tallies / sizeof(uint64_t));
    drs_comm_reduce_uint64(comm, DRS_COMM_MAX, extremes[0], 2 * (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        tallies[i].highest = extremes[i][0];
        tallies[i].lowest = extremes[i][1];
    }
    free(extremes);
}

drs_status drs_inspect_monitors(drs_run *run, drs_error *err)
{
    const drs_view *view = &run->problem->monitors.view;
    drs_tally *tallies = drs_allocate((size_t)view->program.result_count, sizeof *tallies);
    const drs_observation observation = {.step = run->step, .view = view, .tallies = tallies};
    const drs_advance advance = {.first_step = run->step, .observations = &observation, .observation_count = 1};
    const drs_status status = run->engine.table->advance(run->engine.state, &advance, err);
    if (status == DRS_OK) {
        drs_inspect_join_tallies(run->comm, tallies, view->program.result_count);
        drs_problem_monitor(run->problem, run->step, tallies, run->monitors);
        run->monitored_step = run->step;
    }
    free(tallies);
    return status;
}

typedef struct {
    bool is_single;
    int result;
    const drs_box *cells;
    double *values;
} box_sink;

static int64_t index_in(const drs_box *box, int64_t x, int64_t y, int64_t z)
{
    return ((z - box->low[2]) * drs_box_extent(box, 1) + y - box->low[1]) * drs_box_extent(box, 0) + x - box->low[0];
}

static drs_status take_piece(void *context, const drs_observation *observation, const drs_box *points,
                             const void *values, drs_error *err)
{
    (void)observation;
    (void)err;
    const box_sink *sink = context;
    const drs_box both = drs_box_intersect(points, sink->cells);
    for (int64_t z = both.low[2]; z < both.high[2]; z++)
        for (int64_t y = both.low[1]; y < both.high[1]; y++) {
            const int64_t from = sink->result * drs_box_cells(points) + index_in(points, both.low[0], y, z);
            double *to = sink->values + index_in(sink->cells, both.low[0], y, z);
            for (int64_t x = 0; x < both.high[0] - both.low[0]; x++)
                to[x] = sink->is_single ? ((const float *)values)[from + x] : ((const double *)values)[from + x];
        }
    return DRS_OK;
}

drs_status drs_inspect_box(const drs_run *run, const drs_engine *engine, int result, const drs_box *cells,
                           double *values, drs_error *err)
{
    const size_t count = (size_t)drs_box_cells(cells);
    memset(values, 0, count * sizeof *values);
    box_sink sink = {run->problem->grid.real == DRS_FLOAT32, result, cells, values};
    const drs_observation observation = {.step = run->step, .view = &run->problem->state};
    const drs_advance advance = {.first_step = run->step,
                                 .observations = &observation,
                                 .observation_count = 1,
                                 .context = &sink,
                                 .take_piece = take_piece};
    const drs_status status = engine->table->advance(engine->state, &advance, err);
    /* Each cell is on one rank and its bits are zero on the others, so adding the words joins them unchanged. */
    for (int64_t done = 0; status == DRS_OK && done < (int64_t)count; done += MOST_JOINED_CELLS)
        drs_comm_reduce_uint64(run->comm, DRS_COMM_SUM, (uint64_t *)values + done,
                               (size_t)drs_min((int64_t)count - done, MOST_JOINED_CELLS));
    return status;
}
