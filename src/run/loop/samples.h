/* The probes' samples, a segment at a time, and the receivers' values that follow from them. The calling thread only
 * copies the samples; the recorder interpolates and records them while the next segment steps. */
#ifndef DRS_RUN_LOOP_SAMPLES_H
#define DRS_RUN_LOOP_SAMPLES_H

#include "run/loop/backlog.h"
#include "sweep/sweep.h"

enum {
    DRS_RESIDENT_SAMPLE_BYTES = 12 << 20 /* of one resident segment, which is cheap to end */
};

typedef struct drs_sample_table drs_sample_table;

/* Then run/backward/traces.h records them. */
static inline bool drs_receivers_go_backward(const drs_problem *problem, const drs_receivers *receivers)
{
    return receivers->field != DRS_NO_FIELD && problem->fields[receivers->field].is_backward;
}

drs_sample_table *drs_samples_create(const drs_comm *comm, const drs_problem *problem, drs_results *results,
                                     drs_lane *recorder);
/* Once the recorder is done with it. */
void drs_samples_destroy(drs_sample_table *table);

/* Of all segments that are not yet recorded, or of one streamed segment. */
int64_t drs_samples_most_bytes(const drs_problem *problem);
/* The most steps whose samples fit in that many bytes; at least one row's worth. */
int64_t drs_samples_step_limit(const drs_problem *problem, int64_t bytes);

/* Collective. Makes room for the steps from first to last inclusive, and waits for the recorder if there is none. */
drs_status drs_samples_begin(drs_sample_table *table, int64_t first_step, int64_t last_step, drs_error *err);
/* With the arguments of take_samples in sweep/sweep.h. */
void drs_samples_put(drs_sample_table *table, const int64_t *probes, int64_t probe_count, int64_t first_row,
                     int64_t row_count, const void *rows);
/* Collective. Gives every rank the residuals of the receivers that have `observed`, and their misfits. */
void drs_samples_compare(drs_sample_table *table);
/* Collective. In place of the next, for a segment of one step: fills in the values of the receivers that have room for
 * them. */
void drs_samples_hand_out(drs_sample_table *table, int64_t step, void *const *values);
/* Collective. Hands the sound rows to the recorder. */
void drs_samples_commit(drs_sample_table *table, drs_soundness soundness);

#endif
