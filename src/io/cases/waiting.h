/* A case that has finished, and waits for those before it to be added to the sums. A file beside the checkpoint keeps
 * all that it will add, so that a kill does not lose it. */
#ifndef DRS_IO_CASES_WAITING_H
#define DRS_IO_CASES_WAITING_H

#include "io/cases/checkpoint.h"

typedef struct {
    int row;
    double objective;
    char *lines; /* of the table */
} drs_waiting_case;

/* Collective over the case's ranks, each with a packed box of its own, which may be empty. */
typedef drs_status drs_summand_reader(void *context, int sum, const drs_box *cells, void *values, drs_error *err);

/* Collective over `group`, which has run the case. */
drs_status drs_waiting_write(const drs_case_progress *progress, const drs_comm *group, const drs_waiting_case *kept,
                             drs_summand_reader *read, void *context, drs_error *err);

/* Collective. Marks the unfinished rows that have a whole file, of the case as it is now. Returns how many. */
int drs_waiting_find(drs_case_progress *progress);
/* Collective. Adds its fields to the sums, and gives the rest. Only rank 0 gets lines, to free(). After a failure the
 * sums are spoilt. */
drs_status drs_waiting_add(drs_case_progress *progress, int row, drs_waiting_case *kept, drs_error *err);
/* On rank 0. Removes the files of those rows in that range that do not wait. */
void drs_waiting_remove(const drs_case_progress *progress, int first, int end);

#endif
