/* The saved state that a run continues from: a verified checkpoint, or an output of the whole grid. */
#ifndef DRS_IO_RESTART_H
#define DRS_IO_RESTART_H

#include "comm/comm.h"
#include "io/input.h"

typedef struct drs_restart drs_restart;

/* Collective. Opens the newest sound checkpoint of the problem, and changes nothing on disk. Gives NULL if there is no
 * checkpoint file, or no [checkpoint] section. `warning` names the damaged ones that were passed over, or is empty.
 * It is an error if all are damaged, or if the checkpoint belongs to another problem or a later format. */
drs_status drs_restart_find(const drs_comm *comm, const drs_problem *problem, drs_restart **out, drs_error *warning,
                            drs_error *err);

/* Collective. Opens any checkpoint or output that holds every updated field on the whole grid. */
drs_status drs_restart_open(const drs_comm *comm, const drs_problem *problem, const char *path, drs_restart **out,
                            drs_error *err);

void drs_restart_close(drs_restart *restart);

const char *drs_restart_path(const drs_restart *restart);
int64_t drs_restart_step(const drs_restart *restart); /* may lie past the problem's last step */
double drs_restart_time(const drs_restart *restart);  /* by the dt of the run that wrote it */

/* Whether stop_when ended the run there. Never so after drs_restart_open(), or once the condition has changed. */
bool drs_restart_stop_met(const drs_restart *restart);

/* The values of an updated field, for drs_input_read(). The restart owns the input. Coefficients are not saved. */
drs_input *drs_restart_field(const drs_restart *restart, int field);

#endif
