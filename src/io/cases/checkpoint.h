/* The checkpoint of [cases]: how many have finished, which those were, their sums and their monitor rows. It holds
 * nothing of a case that is under way. */
#ifndef DRS_IO_CASES_CHECKPOINT_H
#define DRS_IO_CASES_CHECKPOINT_H

#include "io/cases/sums.h"
#include "io/cases/table.h"

typedef struct {
    char *definition; /* as in io/checkpoint/definition.h: the first case's, and what all share */
    uint64_t *stamps; /* for each case, a checksum of all that decides its results */
    int finished;     /* the first so many */
    bool *waits;      /* for each later case, whether it is kept as in io/cases/waiting.h */
    drs_sums sums;
    double objective;      /* the sum of the gradient's monitor, if the gradient is summed */
    drs_case_table *table; /* on rank 0, or NULL */
    drs_claim *claim;      /* of the checkpoint, on rank 0 */
    bool newest_is_damaged;
} drs_case_progress;

/* Collective. Goes on from the newest sound checkpoint, if there is one, and changes nothing on disk. `warning` names
 * the damaged ones. It is an error if all are, or if a finished case is not what it was. Nothing is finished after
 * that. */
drs_status drs_case_checkpoint_find(drs_case_progress *progress, drs_error *warning, drs_error *err);

/* Collective. */
drs_status drs_case_checkpoint_write(drs_case_progress *progress, drs_error *err);

#endif
