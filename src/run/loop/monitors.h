/* The monitors of the run's step, and the rows of them that its expressions read (model/feedback.h). */
#ifndef DRS_RUN_LOOP_MONITORS_H
#define DRS_RUN_LOOP_MONITORS_H

#include "run/state.h"

/* Makes these tallies, of all ranks, the run's monitors, and holds their row if it is due. */
void drs_monitors_note(drs_run *run, int64_t step, const drs_tally *tallies);

/* Collective. Fills run->monitors from the fields of that engine, which are at that step, and holds the row likewise.
 */
drs_status drs_monitors_take(drs_run *run, const drs_engine *engine, int64_t step, drs_error *err);

/* Collective. Does so if the run's step lacks its row: at the start, and after a write to the fields. */
drs_status drs_monitors_settle(drs_run *run, drs_error *err);

/* Collective. At the last step, finds the cells that cell_of() asks for. */
drs_status drs_monitors_locate(drs_run *run, drs_error *err);

#endif
