/* The CSV table of the monitors. For one rank. It takes its name at the first row, and then grows by whole rows, so
 * that it can be watched. A checkpoint holds the same text. */
#ifndef DRS_IO_MONITOR_TABLE_H
#define DRS_IO_MONITOR_TABLE_H

#include "io/claim.h"
#include "io/h5.h"
#include "model/problem.h"

typedef struct drs_monitor_table drs_monitor_table;

/* `claim` is that of the table's file, or of the checkpoint if it has none, and outlives the table. */
drs_status drs_monitor_table_create(const drs_problem *problem, drs_claim *claim, drs_monitor_table **out,
                                    drs_error *err);
void drs_monitor_table_destroy(drs_monitor_table *table);

/* Takes over the rows up to `step` from the restart file, or else from the table's own file. Sets `continued` if
 * either has these columns. A row that is only there because an earlier run ended at it is dropped. */
drs_status drs_monitor_table_resume(drs_monitor_table *table, drs_h5 *restart, int64_t step, bool is_last_step,
                                    bool *continued, drs_error *err);

drs_status drs_monitor_table_add(drs_monitor_table *table, int64_t step, const double *values, drs_error *err);
drs_status drs_monitor_table_flush(drs_monitor_table *table, drs_error *err);

/* Saving adds that many bytes to a checkpoint: the rows up to the latest end of the history. */
void drs_monitor_table_end_history(drs_monitor_table *table);
int64_t drs_monitor_table_bytes(const drs_monitor_table *table);
void drs_monitor_table_save(const drs_monitor_table *table, drs_h5 *checkpoint);

#endif
