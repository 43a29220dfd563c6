/* Turns signals into requests to the run. */
#ifndef DRS_CLI_SIGNALS_H
#define DRS_CLI_SIGNALS_H

#include "drsolve/drsolve.h"

/* Call it first: until then, a batch system's warning would end the process. */
void drs_signals_install(void);

/* For work that has nothing to save: lets SIGINT and SIGTERM end the process again. */
void drs_signals_allow_death(void);

drs_request drs_signals_request(void);

#endif
