#include "run/backward/resume.h"

#include "model/points/residuals.h"
#include "model/storage.h"
#include "run/access/cells.h"
#include "run/backward/copies.h"
#include "run/backward/ticks.h"
#include "run/messenger.h"
#include "run/start/setup.h"

#include <inttypes.h>
#include <stdlib.h>

struct drs_resume {
    drs_arena arena;
    drs_problem problem;
    drs_restart *restart;
    drs_results *results;
    int64_t first_ticks, saved_ticks;
};

/* Unlike forward fields, backward ones depend on the length of the run and on what its receivers record. */
static const char *define(const drs_problem *problem, drs_arena *arena)
{
    drs_text text;
    FILE *out = drs_text_open(&text);
    fprintf(out, "%stime.steps = %" PRId64 "\nbackward.last_step = %" PRId64 "\n", problem->definition, problem->steps,
            problem->backward.last_step);
    for (const drs_receivers *group = problem->receivers; group < problem->receivers + problem->receivers_count;
         group++)
        if (group->observed)
            fprintf(out, "receivers.%s = %s%s\n", group->name, group->quantity, group->sampling);
    if (problem->backward.reads_monitors)
        fprintf(out, "monitors = checksum %016" PRIx64 "\n", problem->monitors.meaning);
    fprintf(out, "observed = checksum %016" PRIx64 "\n", drs_observed_checksum(problem));
    return drs_arena_adopt(arena, drs_text_close(&text));
}

static void keep_backward_fields(drs_problem *problem, drs_arena *arena)
{
    const drs_view all = problem->state;
    const size_t count = (size_t)problem->field_count;
    drs_program *program = &problem->state.program;
    const char **names = drs_arena_allocate(arena, count, sizeof *names);
    problem->fields =
        memcpy(drs_arena_allocate(arena, count, sizeof(drs_field)), problem->fields, count * sizeof(drs_field));
    problem->state.names = names;
    *program = (drs_program){.arrays = drs_arena_allocate(arena, count, sizeof(drs_array)),
                             .results = drs_arena_allocate(arena, count, sizeof(int))};
    for (int r = 0; r < all.program.result_count; r++) {
        const drs_array *array = &all.program.arrays[all.program.results[r]];
        problem->fields[array->field].updated = problem->fields[array->field].is_backward;
        if (!problem->fields[array->field].updated)
            continue;
        names[program->result_count] = all.names[r];
        program->results[program->result_count++] = program->array_count;
        program->arrays[program->array_count++] = *array;
    }
}

static void make_problem(struct drs_resume *self, const drs_problem *whole)
{
    drs_problem *problem = &self->problem;
    *problem = *whole;
    problem->definition = define(whole, &self->arena);
    problem->checkpoint = whole->backward.checkpoint;
    problem->steps = drs_tick_of(whole, whole->steps) + 2; /* so that none counts as the end of the run */
    problem->output_count = problem->receivers_count = 0;
    problem->monitors = (drs_monitors){0};
    keep_backward_fields(problem, &self->arena);
}

static drs_status find(drs_run *run, drs_error *err)
{
    struct drs_resume *self = run->resume;
    const bool is_requeued = run->options.fresh && !run->was_reset && drs_setup_is_requeued(run->comm);
    if (run->options.fresh && !is_requeued)
        return DRS_OK;
    drs_error warning = {""};
    const drs_status status = drs_restart_find(run->comm, &self->problem, &self->restart, &warning, err);
    if (status != DRS_OK)
        return is_requeued ? DRS_OK : status;
    drs_pass_on(&run->messenger, &warning);
    if (!self->restart)
        return DRS_OK;
    run->options.fresh = false;
    self->first_ticks = self->saved_ticks = drs_restart_state(self->restart)->step;
    const drs_problem *whole = run->problem;
    const int64_t reached = drs_tick_of(whole, whole->steps) + 1 - self->first_ticks;
    drs_say(&run->messenger, DRS_MESSAGE_NOTE,
            "Resuming from backward step %" PRId64 " in %s, after taking the forward steps again",
            drs_tick_step(whole, reached), drs_restart_path(self->restart));
    return DRS_OK;
}

drs_status drs_resume_open(drs_run *run, drs_error *err)
{
    if (!run->problem->backward.checkpoint.file)
        return DRS_OK;
    struct drs_resume *self = run->resume = drs_allocate(1, sizeof *self);
    make_problem(self, run->problem);
    drs_claim *claim = NULL;
    const bool is_root = drs_comm_rank(run->comm) == 0;
    drs_status status = drs_comm_agree(
        run->comm, is_root ? drs_claim_acquire(self->problem.checkpoint.file, &claim, err) : DRS_OK, err);
    if (status == DRS_OK)
        status = find(run, err);
    if (status != DRS_OK) {
        drs_claim_release(claim);
        return status;
    }
    const drs_results_setup setup = {.comm = run->comm,
                                     .problem = &self->problem,
                                     .plan = &run->plan,
                                     .restart = self->restart,
                                     .is_fresh = run->options.fresh,
                                     .checkpoint_claim = claim};
    return drs_results_open(&setup, &self->results, err);
}

static drs_status load_field(const drs_run *run, int field, drs_error *err)
{
    const drs_box owned = drs_cells_owned(run);
    const drs_element real = run->problem->grid.real;
    const int64_t pieces = drs_divide_up(drs_copy_bytes(run), DRS_COPY_PIECE_BYTES);
    const int64_t planes = drs_divide_up(drs_box_extent(&owned, 2), pieces);
    void *values =
        malloc((size_t)(drs_box_extent(&owned, 0) * drs_box_extent(&owned, 1) * planes + 1) * drs_element_bytes(real));
    drs_status status = values ? DRS_OK : DRS_FAIL(err, DRS_FAILED, "there is no memory to read the checkpoint");
    for (int64_t piece = 0; piece < pieces; piece++) {
        drs_box cells = owned;
        cells.low[2] = drs_min(owned.low[2] + piece * planes, owned.high[2]);
        cells.high[2] = drs_min(cells.low[2] + planes, owned.high[2]);
        const drs_destination to = drs_destination_packed(values, real, &cells);
        if (status == DRS_OK && drs_box_cells(&cells) > 0)
            status = drs_input_read(drs_restart_field(run->resume->restart, field), &cells, &to, err);
        status = drs_comm_agree(run->comm, status, err);
        if (status == DRS_OK) {
            drs_field_narrow(&run->problem->grid, &run->problem->fields[field], values, drs_box_cells(&cells));
            status = run->engine.table->store(run->engine.state, field, &cells, values, err);
        }
    }
    free(values);
    return status;
}

drs_status drs_resume_load(drs_run *run, drs_error *err)
{
    struct drs_resume *self = run->resume;
    if (!self)
        return DRS_OK;
    drs_status status = DRS_OK;
    for (int field = 0; field < self->problem.field_count && self->restart && status == DRS_OK; field++)
        if (self->problem.fields[field].updated)
            status = load_field(run, field, err);
    drs_restart_close(self->restart);
    self->restart = NULL;
    drs_error warning = {""};
    if (status == DRS_OK)
        status = drs_results_begin(self->results, &warning, err);
    drs_pass_on(&run->messenger, &warning);
    return status;
}

static drs_status take_piece(void *context, const drs_observation *observation, const drs_box *points,
                             const void *values, drs_error *err)
{
    const drs_run *run = context;
    const size_t bytes = (size_t)drs_box_cells(points) * drs_element_bytes(run->problem->grid.real);
    drs_status status = DRS_OK;
    for (int result = 0; status == DRS_OK && result < observation->view->program.result_count; result++)
        status = drs_snapshot_write(observation->sink, result, points, (const char *)values + result * bytes, err);
    return status;
}

static drs_status publish(const drs_run *run, drs_snapshot *snapshot, drs_error *err)
{
    const struct drs_resume *self = run->resume;
    const size_t count = (size_t)self->problem.state.program.result_count;
    drs_snapshot_sums sums = {.checksums = drs_allocate(count, sizeof(uint64_t))};
    drs_status status = drs_comm_agree(run->comm, drs_results_sync(snapshot, &sums, err), err);
    drs_comm_reduce_int64(run->comm, DRS_COMM_SUM, &sums.points, 1);
    drs_comm_reduce_uint64(run->comm, DRS_COMM_SUM, sums.checksums, count);
    drs_results_mark(self->results, DRS_CHECKPOINT_ON_THE_WAY);
    if (status == DRS_OK && drs_comm_rank(run->comm) == 0)
        status = drs_results_publish(self->results, snapshot, &sums, err);
    free(sums.checksums);
    return drs_comm_agree(run->comm, status, err);
}

drs_status drs_resume_save(drs_run *run, int64_t ticks, drs_error *err)
{
    struct drs_resume *self = run->resume;
    if (!self || ticks == self->saved_ticks)
        return DRS_OK;
    drs_snapshot *snapshot = NULL;
    drs_status status = drs_results_begin_checkpoint(self->results, ticks, &snapshot, err);
    const drs_advance advance = {
        .first_step = run->step,
        .observations = &(drs_observation){.step = run->step, .view = &self->problem.state, .sink = snapshot},
        .observation_count = 1,
        .context = run,
        .take_piece = take_piece};
    if (status == DRS_OK)
        status = run->engine.table->advance(run->engine.state, &advance, err);
    if (status == DRS_OK)
        status = publish(run, snapshot, err);
    drs_results_abandon(self->results, snapshot);
    self->saved_ticks = status == DRS_OK ? ticks : self->saved_ticks;
    return status;
}

int64_t drs_resume_first_ticks(const drs_run *run)
{
    return run->resume ? run->resume->first_ticks : 0;
}

int64_t drs_resume_saved_ticks(const drs_run *run)
{
    return run->resume ? run->resume->saved_ticks : 0;
}

void drs_resume_release(drs_run *run)
{
    struct drs_resume *self = run->resume;
    if (!self)
        return;
    drs_restart_close(self->restart);
    if (self->results)
        drs_results_close(self->results);
    drs_arena_release(&self->arena);
    free(self);
    run->resume = NULL;
}
