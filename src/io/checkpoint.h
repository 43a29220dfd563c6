/* What the writer and the reader of checkpoints share, beyond the layout of an output. */
#ifndef DRS_IO_CHECKPOINT_H
#define DRS_IO_CHECKPOINT_H

#include "io/h5.h"
#include "io/restart.h"

#define DRS_RUN_FILE_ARRAY "/run_file"
#define DRS_DEFINITION_ARRAY "/definition"
#define DRS_STOPPED_BY_ARRAY "/stopped_by" /* the condition, if stop_when ended the run */

/* The newest has age 0. Release with free(). */
char *drs_checkpoint_path(const drs_checkpoint_spec *spec, int age);

/* The age of the newest checkpoint file that is at least `age` old, or -1. */
int drs_checkpoint_next(const drs_checkpoint_spec *spec, int age);

/* Adds .old to the name of each checkpoint but the file `spared`, which may be NULL; and removes such files. */
drs_status drs_checkpoint_retire(const drs_checkpoint_spec *spec, const char *spared, drs_error *err);
void drs_checkpoint_remove_retired(const drs_checkpoint_spec *spec);

/* Makes each checkpoint one older, and drops the oldest. The newest is never missing meanwhile, or only while it is the
 * second newest. It keeps its name too, for a rename to replace. */
drs_status drs_checkpoint_rotate(const drs_checkpoint_spec *spec, drs_error *err);

/* The open file, on rank 0, with failures going to `err`. The restart closes it. */
drs_h5 drs_restart_file(const drs_restart *restart, drs_error *err);

/* The problem's definition (io/definition.h), if it had to be worked out, and else NULL. */
const char *drs_restart_definition(const drs_restart *restart);

/* Whether the newest checkpoint was passed over. */
bool drs_restart_is_fallback(const drs_restart *restart);

#endif
