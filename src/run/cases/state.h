/* What a run with [cases] holds, shared by the files of this folder.
 *
 * The ranks form equal groups. A batch is one case for each group, and each case is a run of its own on that group's
 * ranks. It borrows the devices, options and callbacks of the run that holds them all. */
#ifndef DRS_RUN_CASES_STATE_H
#define DRS_RUN_CASES_STATE_H

#include "io/cases/checkpoint.h"
#include "run/state.h"

typedef struct drs_batches {
    drs_comm *group;
    int group_count, group_number;
    drs_case_progress progress;
    int saved; /* the cases in the checkpoint */
    int unrun; /* those that had neither finished nor were waiting when this batch began */

    drs_problem of_sums; /* the first case's, with the outputs of the sums as its only results */
    drs_plan uncut;
    drs_results *results; /* of that problem */

    drs_map said;    /* the warnings so far, which most cases repeat */
    char *summaries; /* of the latest batch, on rank 0 */
    drs_request request;
    bool has_described;

    /* Since the run was created, and the same on all ranks. */
    double now_s, limit_s, saved_at_s;
    double all_s, longest_s; /* of this job's batches */
    int count;               /* of those */
} drs_batches;

#endif
