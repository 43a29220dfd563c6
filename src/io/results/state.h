/* The inside of io/results.h. */
#ifndef DRS_IO_RESULTS_STATE_H
#define DRS_IO_RESULTS_STATE_H

#include "io/records/monitor_table.h"
#include "io/records/traces.h"
#include "io/results.h"
#include "io/series.h"
#include "io/staged.h"

#include <pthread.h>

typedef struct {
    drs_claim *claim;
    drs_series *series;
} drs_output_files;

typedef struct {
    drs_claim *claim;
    drs_traces *traces;
} drs_receiver_files;

/* Claims, series, traces and the table exist on rank 0 only. */
struct drs_results {
    const drs_comm *comm;
    const drs_problem *problem;
    bool is_writer;
    drs_snapshot_setting setting;
    drs_snapshot *open_snapshots;
    pthread_mutex_t hdf5_lock; /* the library is seldom built for threads */

    drs_output_files *outputs;
    drs_receiver_files *receivers;
    drs_claim *table_claim, *checkpoint_claim;
    drs_monitor_table *table;
    drs_moves moves; /* until the run begins */
    int64_t first_step;
    bool is_fresh, keeps_rows;

    char *definition;
    drs_journal *journal;       /* NULL until the records are long */
    drs_checkpoint_cause cause; /* of the next checkpoint */
    bool newest_is_damaged, has_checkpoint, may_have_old_journals;
};

/* All of these are for rank 0. */

/* Sets the run's history, plans what becomes of the files in its way, and takes over the records of a restart. */
drs_status drs_results_survey(drs_results *results, const drs_restart *restart, drs_error *err);

drs_status drs_results_flush_series(drs_results *results, drs_error *err);
drs_status drs_results_flush_traces(drs_results *results, drs_traces *traces, drs_error *err);

/* `checksums` are those of its fields, over all ranks. */
drs_status drs_results_publish_checkpoint(drs_results *results, const drs_snapshot *snapshot, const uint64_t *checksums,
                                          drs_error *err);

#endif
