#include "run/samples.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static int64_t row_bytes(const drs_problem *problem)
{
    return problem->probe_count * (int64_t)drs_element_bytes(problem->grid.real);
}

int64_t drs_samples_step_limit(const drs_problem *problem, int64_t bytes)
{
    int64_t steps = INT64_MAX;
    if (problem->probe_count == 0 ||
        __builtin_mul_overflow(drs_max(bytes / row_bytes(problem), 1), problem->probe_every, &steps))
        return INT64_MAX;
    return steps;
}

void drs_samples_begin(drs_sample_table *samples, const drs_problem *problem, int64_t first_step, int64_t last_step)
{
    samples->problem = problem;
    if (problem->probe_count == 0)
        return;
    samples->first_row = drs_divide_up(first_step, problem->probe_every);
    samples->row_count = last_step / problem->probe_every + 1 - samples->first_row;
    samples->words = (size_t)drs_divide_up(samples->row_count * row_bytes(problem), sizeof(uint64_t));
    if (samples->words > samples->capacity) {
        free(samples->table);
        samples->table = drs_allocate(samples->words, sizeof(uint64_t));
        samples->capacity = samples->words;
    } else if (samples->words > 0) {
        memset(samples->table, 0, samples->words * sizeof(uint64_t));
    }
}

static void *row_at(const drs_sample_table *samples, int64_t row)
{
    assert(row >= samples->first_row && row < samples->first_row + samples->row_count);
    return (char *)samples->table + (row - samples->first_row) * row_bytes(samples->problem);
}

void drs_samples_put(drs_sample_table *samples, const int64_t *probes, int64_t probe_count, int64_t first_row,
                     int64_t row_count, const void *rows)
{
    for (int64_t row = 0; row < row_count; row++) {
        void *to = row_at(samples, first_row + row);
        if (samples->problem->grid.real == DRS_FLOAT32)
            for (int64_t i = 0; i < probe_count; i++)
                ((float *)to)[probes[i]] = ((const float *)rows)[row * probe_count + i];
        else
            for (int64_t i = 0; i < probe_count; i++)
                ((double *)to)[probes[i]] = ((const double *)rows)[row * probe_count + i];
    }
}

static double interpolate(const drs_receiver *point, const void *row, bool is_single)
{
    double sum = 0;
    for (int i = 0; i < point->count; i++)
        sum += point->weights[i] *
               (is_single ? ((const float *)row)[point->probes[i]] : ((const double *)row)[point->probes[i]]);
    return is_single ? (double)(float)sum : sum;
}

static drs_status record_receivers(const drs_sample_table *samples, int number, drs_results *results, drs_error *err)
{
    const drs_problem *problem = samples->problem;
    const drs_receivers *receivers = &problem->receivers[number];
    double *values = drs_allocate((size_t)receivers->point_count, sizeof *values);
    drs_status status = DRS_OK;
    for (int64_t row = samples->first_row; status == DRS_OK && row < samples->first_row + samples->row_count; row++) {
        const int64_t step = row * problem->probe_every;
        if (step % receivers->every != 0)
            continue;
        const void *probes = row_at(samples, row);
        for (int64_t point = 0; point < receivers->point_count; point++)
            values[point] = interpolate(&receivers->points[point], probes, problem->grid.real == DRS_FLOAT32);
        status = drs_results_add_samples(results, number, step, values, err);
    }
    free(values);
    return status;
}

drs_status drs_samples_commit(drs_sample_table *samples, const drs_comm *comm, drs_results *results, drs_error *err)
{
    if (samples->row_count == 0)
        return DRS_OK;
    /* Each sample is on one rank and its bits are zero on the others, so adding the words joins them unchanged. */
    drs_comm_reduce_uint64(comm, DRS_COMM_SUM, samples->table, samples->words);
    drs_status status = DRS_OK;
    if (drs_comm_rank(comm) == 0)
        for (int number = 0; status == DRS_OK && number < samples->problem->receivers_count; number++)
            status = record_receivers(samples, number, results, err);
    return drs_comm_agree(comm, status, err);
}

void drs_samples_release(drs_sample_table *samples)
{
    free(samples->table);
    *samples = (drs_sample_table){0};
}
