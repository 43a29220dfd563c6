/* The run of one case, on this rank's group. Calls are collective over that group. */
#ifndef DRS_RUN_CASES_CASE_H
#define DRS_RUN_CASES_CASE_H

#include "run/cases/state.h"

typedef struct {
    drs_run *all;
    int row;
    drs_run *run; /* NULL if the group has no case in this batch */
    double took_s;
    bool shows_notes;
    drs_text messages; /* those that have to reach rank 0: a digit for the kind, the text and a zero byte each */
    size_t message_bytes;
} drs_case;

/* Loads it and makes its plan. A row past the last gives an idle group. Close it even if this fails. */
drs_status drs_case_open(drs_run *all, int row, drs_case *self, drs_error *err);
/* Only loads it. */
drs_status drs_case_load(drs_run *all, int row, drs_case *self, drs_error *err);
/* Gives DRS_STOPPED if a watcher's request cut it short. */
drs_status drs_case_run(drs_case *self, drs_error *err);
/* Collective over all groups. Also says what the others' cases had to say. */
void drs_case_close(drs_case *self);

/* Of a case that has finished: a line for the listener, and its lines of the table. Release both with free(). */
char *drs_case_summary(const drs_case *self);
drs_status drs_case_lines(drs_case *self, char **out, drs_error *err);

/* A drs_summand_reader for such a case. */
drs_status drs_case_read_summand(void *context, int sum, const drs_box *cells, void *values, drs_error *err);

/* Puts the case before the message. */
void drs_case_blame(const drs_case_rows *rows, int row, drs_error *err);

#endif
