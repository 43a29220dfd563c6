#include "run/loop/samples.h"

#include "base/host.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "io/picture/picture.h"
#include "model/points/residuals.h"
#include "reference/evaluator.h"
#include "run/inspect.h"
#include "store/buffer.h"

#include <assert.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum {
    WEIGHTS_WORTH_A_THREAD = 1 << 18,
    PROBES_WORTH_A_THREAD = 1 << 20,
    RECORDER_BYTES = 96 << 20 /* for samples and a picture, out of the 200 MB that a rank may take beyond host_memory */
};

/* The samples of one segment: reals, a row for each multiple of probe_every. Fresh memory costs several times as much
 * as copying the samples into it, so sheets are used again. */
typedef struct sheet {
    int64_t first_row, row_count;
    drs_buffer memory;  /* zero bits but for this rank's samples */
    bool is_joined;     /* it has those of all ranks by now */
    drs_mark *recorded; /* NULL until the recorder has it */
    STAILQ_ENTRY(sheet) link;
} sheet;

struct drs_sample_table {
    const drs_comm *comm;
    const drs_problem *problem;
    drs_results *results;
    drs_lane *recorder;
    int64_t real_bytes;
    drs_evaluator *evaluator;     /* the recorder's, or NULL if no receiver reads a face's value or a helper */
    drs_evaluator *own_evaluator; /* likewise, of the calling thread, for residuals */

    sheet *current;
    STAILQ_HEAD(, sheet) handed_over;
    drs_host_usage usage; /* of all sheets */
};

static int64_t row_bytes(const drs_problem *problem)
{
    return problem->probe_count * (int64_t)drs_element_bytes(problem->grid.real);
}

int64_t drs_samples_most_bytes(const drs_problem *problem)
{
    int64_t picture_bytes = 0;
    for (int output = 0; output < problem->output_count; output++)
        if (problem->outputs[output].is_picture)
            picture_bytes = drs_max(picture_bytes, drs_picture_bytes(problem, &problem->outputs[output]));
    return RECORDER_BYTES - picture_bytes;
}

int64_t drs_samples_step_limit(const drs_problem *problem, int64_t bytes)
{
    int64_t steps = INT64_MAX;
    if (problem->probe_count == 0 ||
        __builtin_mul_overflow(drs_max(bytes / row_bytes(problem), 1), problem->probe_every, &steps))
        return INT64_MAX;
    return steps;
}

static bool needs_evaluator(const drs_problem *problem)
{
    for (int group = 0; group < problem->receivers_count; group++)
        for (int64_t n = 0; n < problem->receivers[group].point_count; n++)
            if (problem->receivers[group].helper || problem->receivers[group].points[n].face_term_count > 0)
                return true;
    return false;
}

drs_sample_table *drs_samples_create(const drs_comm *comm, const drs_problem *problem, drs_results *results,
                                     drs_lane *recorder)
{
    drs_sample_table *table = drs_allocate(1, sizeof *table);
    *table = (drs_sample_table){
        .comm = comm,
        .problem = problem,
        .results = results,
        .recorder = recorder,
        .real_bytes = (int64_t)drs_element_bytes(problem->grid.real),
        .evaluator = needs_evaluator(problem) ? drs_evaluator_create(problem) : NULL,
        .own_evaluator = needs_evaluator(problem) && problem->needs_past ? drs_evaluator_create(problem) : NULL};
    STAILQ_INIT(&table->handed_over);
    return table;
}

static void drop_current(drs_sample_table *table)
{
    if (!table->current)
        return;
    drs_mark_release(table->current->recorded);
    drs_buffer_destroy(&table->current->memory);
    free(table->current);
    table->current = NULL;
}

static void take_back_oldest(drs_sample_table *table)
{
    drop_current(table);
    table->current = STAILQ_FIRST(&table->handed_over);
    STAILQ_REMOVE_HEAD(&table->handed_over, link);
}

void drs_samples_destroy(drs_sample_table *table)
{
    if (!table)
        return;
    while (!STAILQ_EMPTY(&table->handed_over))
        take_back_oldest(table);
    drop_current(table);
    drs_evaluator_destroy(table->evaluator);
    drs_evaluator_destroy(table->own_evaluator);
    free(table);
}

static bool has_room(const drs_sample_table *table, int64_t bytes)
{
    return table->current && table->current->memory.bytes >= bytes;
}

/* Takes sheets back from the recorder until one is large enough, but waits only if there is no memory for a new one. */
static void reuse_sheet(drs_sample_table *table, int64_t bytes, int64_t new_bytes)
{
    while (!STAILQ_EMPTY(&table->handed_over) && !has_room(table, bytes)) {
        drop_current(table);
        drs_mark *recorded = STAILQ_FIRST(&table->handed_over)->recorded;
        drs_error ignored; /* the backlog reports it */
        bool is_free = false;
        (void)drs_mark_test(recorded, &is_free, &ignored);
        if (!is_free && table->usage.bytes + new_bytes <= drs_samples_most_bytes(table->problem))
            return;
        (void)drs_mark_wait(recorded, &ignored);
        take_back_oldest(table);
    }
}

drs_status drs_samples_begin(drs_sample_table *table, int64_t first_step, int64_t last_step, drs_error *err)
{
    const drs_problem *problem = table->problem;
    if (problem->probe_count == 0)
        return DRS_OK;
    const int64_t first_row = drs_divide_up(first_step, problem->probe_every);
    const int64_t rows = last_step / problem->probe_every + 1 - first_row, bytes = rows * row_bytes(problem);
    /* Segments differ in length, and a new sheet should do for any resident one. */
    const int64_t new_bytes =
        drs_max(bytes, drs_min(DRS_STEPS_PER_CHECK * row_bytes(problem), DRS_RESIDENT_SAMPLE_BYTES));
    drs_status status = DRS_OK;
    reuse_sheet(table, bytes, new_bytes);
    if (!has_room(table, bytes)) {
        drop_current(table);
        table->current = drs_allocate(1, sizeof(sheet));
        status = drs_buffer_create(new_bytes, DRS_ANY_NODE, &table->usage, &table->current->memory, err);
    }
    table->current->first_row = first_row;
    table->current->row_count = rows;
    table->current->is_joined = false;
    return drs_comm_agree(table->comm, status, err);
}

static char *row_at(const drs_problem *problem, const sheet *samples, int64_t row)
{
    assert(row >= samples->first_row && row < samples->first_row + samples->row_count);
    return (char *)samples->memory.data + (row - samples->first_row) * row_bytes(problem);
}

typedef struct {
    const drs_sample_table *table;
    const int64_t *probes;
    int64_t probe_count, first_row, row_count;
    const char *rows;
} delivery;

/* The numbers ascend, so those of a piece follow each other if its ends say so. */
static drs_status put_piece(void *context, size_t piece, drs_error *err)
{
    (void)err;
    const delivery *self = context;
    const int64_t *probes = self->probes, real_bytes = self->table->real_bytes;
    const int64_t begin = (int64_t)piece * PROBES_WORTH_A_THREAD,
                  last = drs_min(begin + PROBES_WORTH_A_THREAD, self->probe_count) - 1;
    for (int64_t first = begin, end = begin; first <= last; first = end) {
        const int64_t place = probes[first];
        end = probes[last] == place + last - first ? last + 1 : end;
        while (end <= last && probes[end] == place + end - first)
            end++;
        for (int64_t row = 0; row < self->row_count; row++)
            memcpy(row_at(self->table->problem, self->table->current, self->first_row + row) + place * real_bytes,
                   self->rows + (row * self->probe_count + first) * real_bytes, (size_t)((end - first) * real_bytes));
    }
    return DRS_OK;
}

void drs_samples_put(drs_sample_table *table, const int64_t *probes, int64_t probe_count, int64_t first_row,
                     int64_t row_count, const void *rows)
{
    drs_error ignored; /* pieces neither fail nor allocate */
    (void)drs_work_in_parallel(put_piece, &(delivery){table, probes, probe_count, first_row, row_count, rows},
                               (size_t)drs_divide_up(probe_count, PROBES_WORTH_A_THREAD), &ignored);
}

typedef struct {
    const drs_sample_table *table;
    const sheet *samples;
    drs_soundness soundness;
} record_job;

/* `selected` is the node that the evaluator has for this step. */
static double face_value(const drs_sample_table *table, int field, const drs_face_term *term, int64_t step,
                         int *selected)
{
    const int node = table->problem->fields[field].faces[term->axis][term->side].value;
    if (node != *selected)
        drs_evaluator_select(table->evaluator, node, NULL, step);
    *selected = node;
    double value = 0;
    drs_evaluator_row(table->evaluator, term->cell, 1, &value);
    return value;
}

static double add_face_terms(const drs_sample_table *table, int field, const drs_receiver *point, int64_t step,
                             double sum, int *selected)
{
    for (int i = 0; i < point->face_term_count; i++)
        sum += point->face_terms[i].weight * face_value(table, field, &point->face_terms[i], step, selected);
    return sum;
}

static void read_input(const drs_sample_table *table, int field, const drs_sampled_array *array, int64_t step,
                       const void *row, double *values)
{
    const drs_problem *problem = table->problem;
    const int profile = problem->fields[field].profile;
    int selected = DRS_NO_NODE;
    for (const drs_receiver *input = array->inputs; input < array->inputs + array->count; input++) {
        const int64_t probe = input->probes[0];
        const double weight = input->weights[0][0] * input->weights[1][0] * input->weights[2][0];
        const double inside = profile ? drs_profile_at(&problem->profiles[profile - 1], problem->probes[probe].cell)
                                      : drs_element_at(problem->grid.real, row, probe);
        *values++ = drs_rounded(problem->grid.real == DRS_FLOAT32,
                                add_face_terms(table, field, input, step, weight * inside, &selected));
    }
}

/* Release the values with free(). */
static double *evaluate_helper(const drs_sample_table *table, const drs_sampled_helper *helper, int64_t step,
                               const void *row)
{
    double *values = drs_allocate((size_t)(helper->value_count + table->problem->graph.count), sizeof *values);
    double *taps = values + helper->value_count;
    for (int a = 0; a < helper->program.array_count; a++) {
        const drs_sampled_array *array = &helper->arrays[a];
        if (array->inputs) {
            read_input(table, helper->program.arrays[a].field, array, step, row, values + array->first);
            continue;
        }
        drs_evaluator_select(table->evaluator, helper->program.arrays[a].value, NULL, step);
        const int *read = array->reads;
        for (int cell = 0; cell < array->count; cell++) {
            for (int tap = 0; tap < array->tap_count; tap++)
                taps[array->taps[tap]] = values[*read++];
            values[array->first + cell] = drs_evaluator_cell(table->evaluator, array->cells[cell], taps);
        }
    }
    return values;
}

/* One sample of some receivers. */
typedef struct {
    const drs_sample_table *table;
    const drs_receivers *receivers;
    int64_t step, block_points;
    const void *row;
    const double *derived; /* the helper's values, or NULL */
    void *values;
    atomic_bool is_finite;
} sampling;

static double add_terms(const drs_receiver *point, drs_element real, const void *values)
{
    const double *const *weights = point->weights;
    const int64_t *probe = point->probes;
    double sum = 0;
    for (int k = 0; k < point->counts[2]; k++)
        for (int j = 0; j < point->counts[1]; j++, probe++)
            for (int i = 0; i < point->counts[0]; i++)
                sum +=
                    weights[0][i] * weights[1][j] * weights[2][k] *
                    (real == DRS_FLOAT32 ? ((const float *)values)[*probe + i] : ((const double *)values)[*probe + i]);
    return sum;
}

static drs_status interpolate_block(void *context, size_t block, drs_error *err)
{
    (void)err;
    sampling *self = context;
    const drs_element real = self->table->problem->grid.real;
    const int64_t first = (int64_t)block * self->block_points;
    int selected = DRS_NO_NODE;
    for (int64_t n = first; n < drs_min(first + self->block_points, self->receivers->point_count); n++) {
        const drs_receiver *point = &self->receivers->points[n];
        double sum = self->derived ? add_terms(point, DRS_FLOAT64, self->derived) : add_terms(point, real, self->row);
        sum = add_face_terms(self->table, self->receivers->field, point, self->step, sum, &selected);
        drs_real_set(real, self->values, n, sum);
        if (!isfinite(sum))
            self->is_finite = false;
    }
    return DRS_OK;
}

/* Fills `values` with reals, and returns whether all are finite. */
static bool interpolate(const drs_sample_table *table, const drs_receivers *receivers, int64_t step, const void *row,
                        void *values)
{
    if (table->evaluator)
        drs_evaluator_recall_step(table->evaluator, step);
    double *derived = receivers->helper ? evaluate_helper(table, receivers->helper, step, row) : NULL;
    /* Threads cannot share the evaluator. */
    const int *counts = receivers->points[0].counts;
    const int64_t block =
        table->evaluator ? receivers->point_count : WEIGHTS_WORTH_A_THREAD / (counts[0] * counts[1] * counts[2]);
    sampling self = {table, receivers, step, block, row, derived, values, true};
    drs_error ignored; /* blocks neither fail nor allocate */
    if (block >= receivers->point_count)
        (void)interpolate_block(&self, 0, &ignored);
    else
        (void)drs_work_in_parallel(interpolate_block, &self, (size_t)drs_divide_up(receivers->point_count, block),
                                   &ignored);
    free(derived);
    return self.is_finite;
}

static drs_status record_receivers(const record_job *job, int number, drs_error *err)
{
    const drs_problem *problem = job->table->problem;
    const drs_receivers *receivers = &problem->receivers[number];
    const sheet *samples = job->samples;
    void *values = drs_allocate((size_t)receivers->point_count, (size_t)job->table->real_bytes);
    drs_status status = DRS_OK;
    for (int64_t row = samples->first_row; status == DRS_OK && row < samples->first_row + samples->row_count; row++) {
        const int64_t step = row * problem->probe_every;
        if (step % receivers->every != 0)
            continue;
        const bool is_finite = interpolate(job->table, receivers, step, row_at(problem, samples, row), values);
        if (!drs_is_sound(job->soundness, step, is_finite))
            break;
        status = drs_results_add_samples(job->table->results, number, step, values, err);
    }
    free(values);
    return status;
}

static drs_status record_sheet(void *argument, drs_error *err)
{
    const record_job *job = argument;
    const drs_sample_table *table = job->table;
    drs_status status = DRS_OK;
    if (drs_comm_rank(table->comm) == 0)
        for (int number = 0; status == DRS_OK && number < table->problem->receivers_count; number++)
            if (!drs_receivers_go_backward(table->problem, &table->problem->receivers[number]))
                status = record_receivers(job, number, err);
    if (drs_comm_size(table->comm) > 1)
        memset(job->samples->memory.data, 0, (size_t)(job->samples->row_count * row_bytes(table->problem)));
    return status;
}

static void join(const drs_sample_table *table, sheet *samples)
{
    if (!samples->is_joined)
        drs_inspect_join_words(table->comm, samples->memory.data,
                               drs_divide_up(samples->row_count * row_bytes(table->problem), sizeof(uint64_t)));
    samples->is_joined = true;
}

void drs_samples_compare(drs_sample_table *table)
{
    const drs_problem *problem = table->problem;
    drs_sample_table own = *table; /* the recorder may be using its evaluator */
    own.evaluator = table->own_evaluator;
    sheet *samples = table->current;
    for (int number = 0; number < problem->receivers_count && samples && samples->row_count > 0; number++) {
        const drs_receivers *receivers = &problem->receivers[number];
        if (!receivers->observed)
            continue;
        join(table, samples);
        void *values = drs_allocate((size_t)receivers->point_count, (size_t)table->real_bytes);
        for (int64_t row = samples->first_row; row < samples->first_row + samples->row_count; row++) {
            const int64_t step = row * problem->probe_every;
            if (step % receivers->every != 0)
                continue;
            interpolate(&own, receivers, step, row_at(problem, samples, row), values);
            drs_observed_compare(problem, receivers, step, values);
        }
        free(values);
    }
}

void drs_samples_hand_out(drs_sample_table *table, int64_t step, void *const *values)
{
    const drs_problem *problem = table->problem;
    drs_sample_table own = *table;
    own.evaluator = table->own_evaluator;
    char *row = row_at(problem, table->current, step / problem->probe_every);
    join(table, table->current);
    for (int number = 0; number < problem->receivers_count; number++)
        if (values[number])
            interpolate(&own, &problem->receivers[number], step, row, values[number]);
    memset(row, 0, (size_t)row_bytes(problem));
}

void drs_samples_commit(drs_sample_table *table, drs_soundness soundness)
{
    sheet *samples = table->current;
    if (!samples || samples->row_count == 0)
        return;
    join(table, samples);
    record_job *job = drs_allocate(1, sizeof *job);
    *job = (record_job){table, samples, soundness};
    drs_lane_push(table->recorder, record_sheet, job);
    drs_mark_release(samples->recorded);
    samples->recorded = drs_lane_mark(table->recorder);
    STAILQ_INSERT_TAIL(&table->handed_over, samples, link);
    table->current = NULL;
}
