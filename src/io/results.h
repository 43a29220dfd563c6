/* Every file that a run leaves: outputs with their XDMF series, pictures, checkpoints, traces and the monitor table.
 *
 * A file appears under its name only when it is complete and on disk. Rank 0 keeps the traces and monitor rows, and
 * checkpoints carry them, so a resumed run leaves the same files as an unbroken one. Collective calls succeed on every
 * rank or on none. The process should ignore SIGXFSZ, so that `ulimit -f` is an error like any other. */
#ifndef DRS_IO_RESULTS_H
#define DRS_IO_RESULTS_H

#include "io/claim.h"
#include "io/restart.h"
#include "io/snapshot.h"
#include "plan/plan.h"

typedef struct drs_results drs_results;

/* Collective. Makes the folders, claims the file names against other jobs, clears what killed runs left, and takes
 * over the traces and monitor rows up to the step of `restart`, which may be NULL and may be closed afterwards.
 * It also takes over `checkpoint_claim`, if rank 0 has made that already; else pass NULL.
 * `warning` is empty, or on rank 0 says which earlier records could not be continued. */
drs_status drs_results_open(const drs_comm *comm, const drs_problem *problem, const drs_plan *plan,
                            const drs_restart *restart, drs_claim *checkpoint_claim, drs_results **out,
                            drs_error *warning, drs_error *err);

/* Not collective. Also discards the snapshots that are still open; no write to them may be running. */
void drs_results_close(drs_results *results);

/* Collective. For a run that does not continue from its own checkpoints: renames them to NAME.old, so that they are not
 * resumed if it is killed early, and removes those at its first checkpoint. The file `spared`, or NULL, stays. */
drs_status drs_results_retire_checkpoints(drs_results *results, const char *spared, drs_error *err);

/* Collective. Reserve the disk space of problem->outputs[output], or of a checkpoint, whose view is problem->state. */
drs_status drs_results_begin_output(drs_results *results, int output, int64_t step, drs_snapshot **out, drs_error *err);
drs_status drs_results_begin_checkpoint(drs_results *results, int64_t step, drs_snapshot **out, drs_error *err);

/* Not collective, but every rank calls it in the end. Ends the snapshot, and leaves no file unless it was published.
 * Accepts NULL. */
void drs_results_abandon(drs_results *results, drs_snapshot *snapshot);

/* Of the values that were written to a snapshot. Those of several ranks add up. */
typedef struct {
    int64_t points;
    uint64_t checksums[DRS_MAX_RESULTS];
} drs_snapshot_sums;

/* On any thread, after this rank's last write. Puts its values on disk. */
drs_status drs_results_sync(drs_snapshot *snapshot, drs_snapshot_sums *sums, drs_error *err);

/* The next four may run on one other thread, beside the calls that begin and abandon snapshots. */

/* On rank 0, once all ranks have synced, with their sums added. Gives the file its name, unless a point is missing.
 * Publish in the order of the steps, and a checkpoint after the outputs up to its step. */
drs_status drs_results_publish(drs_results *results, const drs_snapshot *snapshot, const drs_snapshot_sums *sums,
                               drs_error *err);
/* The next checkpoint to be published holds the samples and monitor rows so far, and none that come later. */
void drs_results_end_history(drs_results *results, bool stop_met);
/* On rank 0. Steps must rise; one that is already recorded is ignored. `samples` has a real of the run's precision per
 * point of problem->receivers[receivers], and `values` a number per monitor. */
drs_status drs_results_add_samples(drs_results *results, int receivers, int64_t step, const void *samples,
                                   drs_error *err);
drs_status drs_results_add_monitors(drs_results *results, int64_t step, const double *values, drs_error *err);

/* Keeps that thread out of HDF5. Returns false if it is inside and `waits` is not set. */
bool drs_results_lock(drs_results *results, bool waits);
void drs_results_unlock(drs_results *results);

/* Collective. Brings the trace files, XDMF series and monitor table up to date. Call it when the run ends, for whatever
 * reason, and add no samples afterwards. Before that they follow by themselves, as often as a small share of the time
 * allows. */
drs_status drs_results_flush(drs_results *results, drs_error *err);

#endif
