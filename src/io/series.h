/* The files of one output, old and new, and the .xmf that lists them unless they are pictures or spectra. For one rank.
 *
 * Once a run has begun, every snapshot under the output's name is of that run's history, and each name in them has
 * one meaning. */
#ifndef DRS_IO_SERIES_H
#define DRS_IO_SERIES_H

#include "io/checkpoint/history.h"
#include "io/disk/claim.h"
#include "io/disk/replace.h"
#include "model/problem.h"

typedef struct drs_series drs_series;

/* `claim` is the output's, and outlives the series. */
drs_series *drs_series_create(const drs_problem *problem, const drs_output *output, drs_claim *claim);
void drs_series_destroy(drs_series *series);

/* Looks at the files that are there, and changes none. Lists those that the run continues, each as it describes
 * itself, and plans to retire those of other histories. */
drs_status drs_series_survey(drs_series *series, const drs_continuation *from, drs_moves *moves, drs_error *err);

/* The .xmf may lag by a small share of the series, so that rewriting it does not take quadratic time. */
drs_status drs_series_add(drs_series *series, int64_t step, drs_error *err);
drs_status drs_series_flush(drs_series *series, drs_error *err);

/* Sets aside the retired snapshots that were not replaced, and says so in a line of `warning`. */
drs_status drs_series_keep_retired(const drs_series *series, int64_t step, drs_error *warning, drs_error *err);

#endif
