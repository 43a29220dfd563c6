/* Checksums of what a run records, which do not depend on how it is written: on blanks, brackets, the order of a sum's
 * two terms, or the names of parameters and helpers. Checkpoints store them, so they are part of their format. */
#ifndef DRS_MODEL_MEANING_H
#define DRS_MODEL_MEANING_H

#include "model/problem.h"

typedef struct {
    uint64_t monitors; /* the columns of the table */
    uint64_t stop;     /* 0 without stop_when */
    uint64_t records;  /* all that a finished run leaves */
} drs_meanings;

drs_meanings drs_problem_meanings(const drs_problem *problem);

/* What the files of a series must share under one name, and do not show otherwise. 0 for a field as it is. */
uint64_t drs_result_meaning(const drs_output *output, int result);

/* The problem of a `text` that a checkpoint holds, with its overrides. NULL if it cannot be loaded from here. */
drs_problem *drs_problem_parse_saved(const char *path, const char *text);

#endif
