/* The figures of a run, as JSON. */
#ifndef DRS_RUN_REPORT_H
#define DRS_RUN_REPORT_H

#include "run/state.h"

/* Collective. Writes the JSON report, if one was asked for. */
drs_status drs_report_write(const drs_run *run, const drs_sweep_figures *figures, drs_status outcome, drs_error *err);

#endif
