#include "comm/job.h"

#include <mpi.h>

bool drs_job_is_open(void)
{
    int started = 0, finished = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    return started && !finished;
}

void drs_job_abort(int exit_status)
{
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 1)
        MPI_Abort(MPI_COMM_WORLD, exit_status);
}
