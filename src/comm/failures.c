/* How the other ranks learn of one rank's failure: by agreement or, when that is not possible, from its farewell. */
#include "base/clock.h"
#include "base/guard.h"
#include "base/host.h"
#include "comm/world.h"

#include <string.h>

static const double longest_farewell_s = 1;

drs_status drs_comm_agree(const drs_comm *comm, drs_status status, drs_error *err)
{
    drs_guard_follow_workers();
    /* A shortage comes first, since it may be the cause of the others. */
    int64_t first = drs_guard_has_spent_reserve() ? comm->rank - comm->size
                    : status == DRS_OK            ? comm->size
                                                  : comm->rank;
    drs_comm_reduce_int64(comm, DRS_COMM_MIN, &first, 1);
    if (first == comm->size)
        return DRS_OK;
    if (first < 0) {
        comm->news->short_rank = (int)first + comm->size;
        return drs_comm_shortage(comm, err);
    }
    drs_comm_broadcast(comm, &status, sizeof status, (int)first);
    drs_comm_broadcast(comm, err, sizeof *err, (int)first);
    return status;
}

drs_status drs_comm_shortage(const drs_comm *comm, drs_error *err)
{
    const int rank = comm->news->short_rank;
    return rank < 0 ? DRS_OK : DRS_FAIL(err, DRS_FAILED, "rank %d: out of memory", rank);
}

void drs_mpi_check(int result)
{
    if (result == MPI_SUCCESS)
        return;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(result, text, &length);
    drs_guard_escape("MPI failed: %s", text);
}

static bool has_mpi_to_itself(void)
{
    int level = MPI_THREAD_MULTIPLE;
    return drs_comm_is_open() && MPI_Query_thread(&level) == MPI_SUCCESS && level < MPI_THREAD_MULTIPLE;
}

drs_world_handler drs_comm_replace_world_handler(void)
{
    MPI_Errhandler handler;
    if (!has_mpi_to_itself() || MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler) != MPI_SUCCESS)
        return (drs_world_handler){0};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    return (drs_world_handler){true, MPI_Errhandler_c2f(handler)};
}

void drs_comm_restore_world_handler(drs_world_handler before)
{
    if (!has_mpi_to_itself())
        return;
    MPI_Errhandler handler =
        before.was_replaced ? MPI_Errhandler_f2c((MPI_Fint)before.fortran_handle) : MPI_ERRORS_ARE_FATAL;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    if (before.was_replaced)
        MPI_Errhandler_free(&handler);
}

void drs_comm_heed_farewell(const drs_comm *comm)
{
    int has_come = 0;
    MPI_Status envelope;
    drs_mpi_check(MPI_Iprobe(MPI_ANY_SOURCE, DRS_FAREWELL_TAG, comm->world, &has_come, &envelope));
    if (!has_come)
        return;
    char *words = comm->news->farewell.message;
    drs_mpi_check(MPI_Recv(words, sizeof(drs_error), MPI_CHAR, envelope.MPI_SOURCE, DRS_FAREWELL_TAG, comm->world,
                           MPI_STATUS_IGNORE));
    drs_guard_escape("%s", words);
}

/* MPI may be past helping, so its failures are ignored. */
static void send_farewell(const drs_comm *comm, int to, double since_s)
{
    const char *words = comm->news->farewell.message;
    MPI_Request request;
    if (MPI_Isend(words, (int)strlen(words) + 1, MPI_CHAR, to, DRS_FAREWELL_TAG, comm->world, &request) != MPI_SUCCESS)
        return;
    int done = 0;
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done &&
           drs_clock_s() < since_s + longest_farewell_s)
        drs_host_pause(drs_clock_s() - since_s);
}

void drs_comm_abandon(const drs_comm *comm, drs_error *cause)
{
    drs_error *farewell = &comm->news->farewell;
    if (!farewell->message[0]) {
        drs_error_set(farewell, "rank %d: %s", comm->rank, cause->message);
        const double since_s = drs_clock_s();
        for (int rank = 0; rank < comm->size; rank++)
            if (rank != comm->rank)
                send_farewell(comm, rank, since_s);
    }
    *cause = *farewell;
}
