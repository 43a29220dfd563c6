/* The probes' samples during one leg, and the receivers' values that follow from them. */
#ifndef DRS_RUN_SAMPLES_H
#define DRS_RUN_SAMPLES_H

#include "io/results.h"

/* A zeroed struct holds nothing. */
typedef struct {
    const drs_problem *problem;
    int64_t first_row, row_count; /* a row for each multiple of probe_every */
    uint64_t *table;              /* reals, a row after another; zero bits for the probes of other ranks */
    size_t words, capacity;
} drs_sample_table;

/* The most steps whose samples fit in that many bytes; at least one row's worth. */
int64_t drs_samples_step_limit(const drs_problem *problem, int64_t bytes);

/* Empties the table, and makes room for the steps from first to last inclusive. */
void drs_samples_begin(drs_sample_table *samples, const drs_problem *problem, int64_t first_step, int64_t last_step);
/* With the arguments of take_samples in sweep/sweep.h. */
void drs_samples_put(drs_sample_table *samples, const int64_t *probes, int64_t probe_count, int64_t first_row,
                     int64_t row_count, const void *rows);
/* Collective. Interpolates the receivers and records them. */
drs_status drs_samples_commit(drs_sample_table *samples, const drs_comm *comm, drs_results *results, drs_error *err);
void drs_samples_release(drs_sample_table *samples);

#endif
