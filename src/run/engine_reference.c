#include "run/engine.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"
#include "model/axes.h"
#include "model/storage.h"
#include "reference/reference.h"
#include "run/reference_spectra.h"

#include <inttypes.h>
#include <stdlib.h>

/* A first guess, which the run corrects as it goes. */
static const double seconds_per_node = 1e-9;

typedef struct {
    const drs_comm *comm;
    const drs_problem *problem;
    drs_reference *reference; /* NULL except on rank 0 */
    void *plane;              /* room for a plane of any field, or of one view */
    int64_t *probes;          /* 0, 1, 2, ... */
    void *samples;
    int64_t step; /* the last that was taken */
    drs_sweep_figures figures;
} interpreter;

static int most_results(const drs_problem *problem)
{
    int64_t most = drs_max(problem->state.program.result_count, 1);
    for (int output = 0; output < problem->output_count; output++)
        most = drs_max(most, problem->outputs[output].view.program.result_count);
    return (int)most;
}

static double bytes_needed(const drs_problem *problem)
{
    const double plane_cells = (double)(problem->grid.size[0] * problem->grid.size[1]);
    return drs_reference_bytes(problem) + plane_cells * most_results(problem) * sizeof(double);
}

/* The real operations in a program, near enough. */
static int count_nodes(const drs_problem *problem, const drs_program *program)
{
    bool *is_used = drs_allocate((size_t)problem->graph.count, sizeof *is_used);
    for (int array = 0; array < program->array_count; array++)
        if (program->arrays[array].value != DRS_NO_NODE)
            is_used[program->arrays[array].value] = true;
    int count = 2 * program->array_count + 1;
    for (int node = problem->graph.count - 1; node >= 0; node--) {
        count += is_used[node];
        for (int i = 0; is_used[node] && i < DRS_NODE_ARGUMENTS; i++)
            if (problem->graph.nodes[node].arguments[i] != DRS_NO_NODE)
                is_used[problem->graph.nodes[node].arguments[i]] = true;
    }
    free(is_used);
    return count;
}

static double nodes_per_step(const drs_problem *problem)
{
    double nodes = count_nodes(problem, &problem->step);
    for (int s = 0; s < problem->stage_count; s++) {
        const drs_stage *stage = &problem->stages[s];
        nodes += count_nodes(problem, &stage->program) * (double)stage->iterations / (double)stage->every;
    }
    return nodes;
}

static double seconds(const drs_plan *plan, int64_t steps)
{
    return plan->stepping_s * (double)steps / (double)plan->steps;
}

static int64_t next_steps(const drs_plan *plan, int64_t remaining)
{
    (void)plan;
    return remaining;
}

drs_status drs_reference_plan(const drs_comm *comm, const drs_problem *problem, int64_t steps, drs_plan *out,
                              drs_error *err)
{
    int64_t available = drs_host_available_bytes();
    drs_comm_broadcast(comm, &available, sizeof available, 0);
    const double bytes = bytes_needed(problem);
    if (bytes > (double)available)
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "the reference interpreter keeps the whole grid in one rank's memory, and needs %.3g GB where "
                        "%.3g GB are free",
                        bytes / 1e9, (double)available / 1e9);

    const double cell_steps = (double)drs_grid_cells(&problem->grid) * (double)drs_max(steps, 1);
    *out = (drs_plan){
        .kernel.depth = 1,
        .tier = DRS_TIER_HOST,
        .ranks = {1, 1, 1},
        .host_bytes = (int64_t)bytes,
        .steps = drs_max(steps, 1),
        .stepping_s = cell_steps * nodes_per_step(problem) * seconds_per_node,
    };
    return DRS_OK;
}

static void destroy(void *state)
{
    interpreter *self = state;
    if (!self)
        return;
    drs_reference_destroy(self->reference);
    free(self->plane);
    free(self->probes);
    free(self->samples);
    free(self);
}

static drs_status create(const drs_sweep_setup *setup, void **state, drs_error *err)
{
    const drs_problem *problem = setup->problem;
    interpreter *self = drs_allocate(1, sizeof *self);
    self->comm = setup->comm;
    self->problem = problem;
    self->figures.peak_host_bytes = (int64_t)bytes_needed(problem);

    drs_status status = DRS_OK;
    if (drs_comm_rank(setup->comm) == 0)
        status = drs_reference_create(problem, &self->reference, err);
    if (self->reference) {
        const int64_t plane_cells = problem->grid.size[0] * problem->grid.size[1];
        self->plane = calloc((size_t)(plane_cells * most_results(problem)), sizeof(double));
        if (!self->plane)
            status = DRS_FAIL(err, DRS_FAILED, "the reference interpreter has no memory for a plane of the grid");
        self->samples = drs_allocate((size_t)problem->probe_count, sizeof(double));
        self->probes = drs_allocate((size_t)problem->probe_count, sizeof *self->probes);
        for (int64_t probe = 0; probe < problem->probe_count; probe++)
            self->probes[probe] = probe;
    }
    status = drs_comm_agree(setup->comm, status, err);
    if (status != DRS_OK) {
        destroy(self);
        self = NULL;
    }
    *state = self;
    return status;
}

static drs_status check_finite(const interpreter *self, const drs_program *program, int64_t step, drs_error *err)
{
    int64_t cell[DRS_AXES];
    const int field = drs_reference_find_not_finite(self->reference, program, cell);
    if (field == DRS_NO_FIELD)
        return DRS_OK;
    const bool is_initial = program == &self->problem->initial || program == &self->problem->initial_coefficients;
    return drs_fail_not_finite(self->problem, field, cell, step, is_initial ? 0 : step + 1, err);
}

static drs_status read_field(const interpreter *self, drs_box_reader *reader, void *context, int field, drs_error *err)
{
    const int64_t *size = self->problem->grid.size;
    for (int64_t z = 0; z < size[2]; z++) {
        const drs_box plane = {{0, 0, z}, {size[0], size[1], z + 1}};
        const drs_status status = reader(context, field, &plane, self->plane, err);
        if (status != DRS_OK)
            return status;
        drs_reference_set(self->reference, field, &plane, self->plane);
    }
    return DRS_OK;
}

static drs_status load_fields(const interpreter *self, const drs_field_reader *loader, drs_error *err)
{
    const drs_problem *problem = self->problem;
    drs_status status = DRS_OK;
    for (int field = 0; status == DRS_OK && field < problem->field_count; field++)
        if (problem->fields[field].input)
            status = read_field(self, loader->read_input, loader->context, field, err);
    if (status != DRS_OK)
        return status;

    const drs_program *initial = loader->read_state ? &problem->initial_coefficients : &problem->initial;
    drs_reference_initialise(self->reference, initial);
    status = check_finite(self, initial, 0, err);
    for (int field = 0; status == DRS_OK && loader->read_state && field < problem->field_count; field++)
        if (problem->fields[field].updated)
            status = read_field(self, loader->read_state, loader->context, field, err);
    return status;
}

static drs_status load(void *state, const drs_field_reader *loader, drs_error *err)
{
    interpreter *self = state;
    self->figures.stepping_s = self->figures.output_s = self->figures.spectra_s = 0;
    return drs_comm_agree(self->comm, self->reference ? load_fields(self, loader, err) : DRS_OK, err);
}

static drs_status store(void *state, int field, const drs_box *cells, const void *values, drs_error *err)
{
    (void)err;
    const interpreter *self = state;
    if (self->reference)
        drs_reference_set(self->reference, field, cells, values);
    return DRS_OK;
}

static drs_status fetch(void *state, int field, const drs_box *cells, void *values, drs_error *err)
{
    (void)err;
    const interpreter *self = state;
    int64_t next = 0;
    for (int64_t z = cells->low[2]; self->reference && z < cells->high[2]; z++)
        for (int64_t y = cells->low[1]; y < cells->high[1]; y++)
            for (int64_t x = cells->low[0]; x < cells->high[0]; x++)
                drs_field_set(&self->problem->fields[field], values, next++,
                              drs_reference_get(self->reference, field, (int64_t[]){x, y, z}));
    return DRS_OK;
}

static drs_status observe(const interpreter *self, const drs_advance *request, const drs_observation *observation,
                          drs_error *err)
{
    const drs_view *view = observation->view;
    drs_reference_observe(self->reference, view, observation->step);
    if (observation->tallies) { /* as the oracle, it leaves an output's sums to take_piece */
        drs_reference_tally(self->reference, view, observation->tallies);
        return DRS_OK;
    }
    drs_status status = DRS_OK;
    const int64_t *count = view->region.count;
    for (int64_t z = 0; status == DRS_OK && z < count[2]; z++) {
        const drs_box points = {{0, 0, z}, {count[0], count[1], z + 1}};
        drs_reference_read(self->reference, view, &points, self->plane);
        status = request->take_piece(request->context, observation, &points, self->plane, err);
    }
    return status;
}

static drs_status sample(const interpreter *self, const drs_advance *request, int64_t step, drs_error *err)
{
    const drs_problem *problem = self->problem;
    if (problem->probe_count == 0 || step % problem->probe_every != 0 || !request->take_samples)
        return DRS_OK;
    for (int64_t i = 0; i < problem->probe_count; i++) {
        const drs_probe *probe = &problem->probes[i];
        const double value =
            problem->fields[probe->field].stored ? drs_reference_get(self->reference, probe->field, probe->cell) : 0;
        drs_real_set(problem->grid.real, self->samples, i, value);
    }
    return request->take_samples(request->context, self->probes, problem->probe_count, step / problem->probe_every, 1,
                                 self->samples, err);
}

/* What a stage leaves must be finite, even if a later one replaces it. */
static drs_status run_stages(const interpreter *self, const drs_advance *request, int64_t step, drs_error *err)
{
    const drs_problem *problem = self->problem;
    if (problem->stage_count == 0) {
        drs_reference_step(self->reference, step);
        return check_finite(self, &problem->step, step, err);
    }
    drs_status status = DRS_OK;
    int64_t first = step == request->first_step ? request->iterations_before : 0;
    int64_t end = step == request->first_step + request->steps ? request->iterations_after : INT64_MAX;
    for (int s = 0; s < problem->stage_count && status == DRS_OK; s++) {
        if (!drs_stage_runs_in(&problem->stages[s], step))
            continue;
        const drs_stage_outcome outcome = drs_reference_run_stage(self->reference, s, step, drs_max(first, 0), end);
        first -= problem->stages[s].iterations;
        end -= problem->stages[s].iterations;
        status = check_finite(self, outcome.program, step, err);
        if (status == DRS_OK && problem->stages[s].until.text && request->stage_records)
            drs_stage_record_add(&request->stage_records[s], outcome.iterations, outcome.holds);
    }
    return status;
}

/* Takes the step that ends at `step`. */
static drs_status take_step(interpreter *self, const drs_advance *request, int64_t step, drs_error *err)
{
    const double begin_s = drs_clock_s();
    drs_status status = run_stages(self, request, step - 1, err);
    self->figures.stepping_s += drs_clock_s() - begin_s;
    self->step = step;
    if (status == DRS_OK && request->progress)
        status = request->progress(request->context, (double)(step - request->first_step), err);
    return status;
}

static drs_status take_steps(interpreter *self, const drs_advance *request, drs_error *err)
{
    drs_status status = DRS_OK;
    int64_t next = 0;
    for (int64_t step = request->first_step; status == DRS_OK && step <= request->first_step + request->steps; step++) {
        if (step > request->first_step)
            status = take_step(self, request, step, err);
        const double begin_s = drs_clock_s();
        if (status == DRS_OK && (step > request->first_step || request->sample_first_step))
            status = sample(self, request, step, err);
        while (status == DRS_OK && next < request->observation_count && request->observations[next].step == step)
            status = observe(self, request, &request->observations[next++], err);
        self->figures.output_s += drs_clock_s() - begin_s;
    }
    return status == DRS_OK && request->iterations_after > 0
               ? take_step(self, request, request->first_step + request->steps + 1, err)
               : status;
}

static drs_status advance(void *state, const drs_advance *request, drs_error *err)
{
    interpreter *self = state;
    const drs_status status =
        drs_comm_agree(self->comm, self->reference ? take_steps(self, request, err) : DRS_OK, err);
    if (request->stage_records && drs_problem_has_conditions(self->problem))
        drs_comm_broadcast(self->comm, request->stage_records,
                           (size_t)self->problem->stage_count * sizeof *request->stage_records, 0);
    if (status == DRS_NOT_FINITE && request->soundness) {
        drs_comm_broadcast(self->comm, &self->step, sizeof self->step, 0);
        *request->soundness = (drs_soundness){self->step - 1, self->step};
    }
    return status;
}

static drs_status transform(void *state, const drs_spectrum_request *request, drs_error *err)
{
    interpreter *self = state;
    const double begin_s = drs_clock_s();
    const drs_status status =
        self->reference ? drs_reference_transform(self->reference, &self->problem->grid, request, err) : DRS_OK;
    const double seconds = drs_clock_s() - begin_s;
    self->figures.spectra_s += seconds;
    self->figures.output_s += seconds;
    return drs_comm_agree(self->comm, status, err);
}

static void statistics(const void *state, drs_sweep_figures *out)
{
    const interpreter *self = state;
    *out = self->figures;
    out->device_busy_s = out->stepping_s;
    drs_comm_broadcast(self->comm, out, sizeof *out, 0);
}

const drs_engine_table drs_reference_engine = {
    .create = create,
    .destroy = destroy,
    .load = load,
    .store = store,
    .fetch = fetch,
    .advance = advance,
    .transform = transform,
    .statistics = statistics,
    .next_steps = next_steps,
    .seconds = seconds,
};
