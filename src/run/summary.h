/* What a run says when it starts and when it ends. */
#ifndef DRS_RUN_SUMMARY_H
#define DRS_RUN_SUMMARY_H

#include "run/state.h"

/* The problem, and the backend, strategy and tier that were chosen for it. */
void drs_summary_start(const drs_run *run);

/* The rate, and what the devices waited for. */
void drs_summary_end(const drs_run *run, const drs_sweep_figures *figures);

#endif
