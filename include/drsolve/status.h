/* How a drsolve call ended. The values are also the exit statuses of the command. */
#ifndef DRSOLVE_STATUS_H
#define DRSOLVE_STATUS_H

typedef enum {
    DRS_OK = 0,
    DRS_FAILED = 1,     /* disk, GPU or MPI failure while running */
    DRS_BAD_INPUT = 2,  /* a mistake in the input, or a job that cannot fit */
    DRS_NOT_FINITE = 3, /* a field became NaN, infinite or unstable, or dt unusable */
    DRS_NEVER_MET = 4,  /* stop_when or a stage's until did not hold in time */
    DRS_STOPPED = 75    /* stopped early with a checkpoint: run it again */
} drs_status;

/* What failed, for people. It may have several lines and does not end in a newline. */
typedef struct {
    char message[4096];
} drs_error;

#endif
