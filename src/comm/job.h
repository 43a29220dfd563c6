/* The last resort of a program whose run was abandoned. It is for the command, and no part of the library. */
#ifndef DRS_COMM_JOB_H
#define DRS_COMM_JOB_H

/* Ends the other processes of an open job, if there are any, and then this one too. */
void drs_job_abort(int exit_status);

#endif
