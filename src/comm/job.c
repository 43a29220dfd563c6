#include "comm/job.h"

#include <mpi.h>

void drs_job_abort(int exit_status)
{
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != 1)
        MPI_Abort(MPI_COMM_WORLD, exit_status);
}
