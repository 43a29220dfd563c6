/* What is said and written about a run. */
#ifndef DRS_RUN_REPORT_H
#define DRS_RUN_REPORT_H

#include "run/state.h"

/* The problem, and the backend, strategy and tier that were chosen for it. */
void drs_report_start(const drs_run *run);

/* The rate, and what the devices waited for. */
void drs_report_summary(const drs_run *run, const drs_sweep_figures *figures);

/* Collective. Writes the JSON report, if one was asked for. */
drs_status drs_report_write(const drs_run *run, const drs_sweep_figures *figures, drs_status outcome, drs_error *err);

#endif
