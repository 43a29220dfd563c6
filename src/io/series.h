/* The .xmf file that presents an output's HDF5 files to ParaView or VisIt as a time series. For one rank. */
#ifndef DRS_IO_SERIES_H
#define DRS_IO_SERIES_H

#include "io/claim.h"
#include "model/problem.h"

typedef struct drs_series drs_series;

/* `claim` is the output's, and outlives the series. */
drs_series *drs_series_create(const drs_problem *problem, int output, drs_claim *claim);
void drs_series_destroy(drs_series *series);

/* Lists the files that an unbroken run would have written by `step`, as far as they exist. */
void drs_series_resume(drs_series *series, int64_t step, bool is_last_step);

/* The file may lag by a small share of the series, so that rewriting it does not take quadratic time. */
drs_status drs_series_add(drs_series *series, int64_t step, drs_error *err);
drs_status drs_series_flush(drs_series *series, drs_error *err);

#endif
