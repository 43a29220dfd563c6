#include "comm/comm.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/memory.h"

#include <assert.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PIECE_BYTES = 1 << 30, /* MPI counts are ints */
    GATHER_TAG = DRS_COMM_TAGS
};

struct drs_comm {
    MPI_Comm world;
    bool owns_mpi;
    int rank, size, node_size, node_leader;
};

struct drs_message {
    int count;
    MPI_Request pieces[];
};

/* The ranks cannot agree on a failure of MPI itself, and those that wait would do so for ever. */
static void on_mpi_failure(MPI_Comm *world, int *code, ...)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0, rank = 0;
    MPI_Error_string(*code, text, &length);
    MPI_Comm_rank(*world, &rank);
    fflush(stdout);
    fprintf(stderr, "drsolve: rank %d: %s\n", rank, text);
    MPI_Abort(*world, DRS_FAILED);
}

/* Without a launcher, Open MPI would start a daemon, which fails if there is no ssh; share one session folder with all
 * such processes, which remove it under each other; and probe networks that it has no use for. */
static void configure_lone_process(void)
{
    if (getenv("PMIX_RANK") || getenv("PMI_RANK") || getenv("OMPI_COMM_WORLD_SIZE"))
        return;
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "self", 0);
}

static drs_status initialise_mpi(bool *did, drs_error *err)
{
    int started = 0, finished = 0, level = MPI_THREAD_SINGLE;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    if (finished)
        return DRS_FAIL(err, DRS_FAILED, "MPI has been finalised and cannot start again");
    *did = !started;
    if (started)
        return DRS_OK;
    configure_lone_process();
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level) != MPI_SUCCESS)
        return DRS_FAIL(err, DRS_FAILED, "MPI could not start");
    if (level < MPI_THREAD_FUNNELED) {
        MPI_Finalize();
        return DRS_FAIL(err, DRS_FAILED, "this MPI library does not allow threads (MPI_THREAD_FUNNELED)");
    }
    return DRS_OK;
}

static void find_node(drs_comm *comm)
{
    MPI_Comm node;
    MPI_Comm_split_type(comm->world, MPI_COMM_TYPE_SHARED, comm->rank, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &comm->node_size);
    comm->node_leader = comm->rank;
    MPI_Bcast(&comm->node_leader, 1, MPI_INT, 0, node);
    MPI_Comm_free(&node);
}

static drs_comm *duplicate(MPI_Comm parent, bool owns_mpi)
{
    drs_comm *comm = drs_allocate(1, sizeof *comm);
    comm->owns_mpi = owns_mpi;
    MPI_Comm_dup(parent, &comm->world);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_mpi_failure, &handler);
    MPI_Comm_set_errhandler(comm->world, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_rank(comm->world, &comm->rank);
    MPI_Comm_size(comm->world, &comm->size);
    find_node(comm);
    return comm;
}

drs_status drs_comm_start(drs_comm **out, drs_error *err)
{
    bool owns_mpi = false;
    const drs_status status = initialise_mpi(&owns_mpi, err);
    *out = status == DRS_OK ? duplicate(MPI_COMM_WORLD, owns_mpi) : NULL;
    return status;
}

drs_status drs_comm_start_on(int64_t fortran_handle, drs_comm **out, drs_error *err)
{
    int started = 0, finished = 0, joins_two_groups = 0;
    *out = NULL;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    if (!started || finished)
        return DRS_FAIL(err, DRS_BAD_INPUT,
                        "a communicator was given, but MPI is not initialised, or has been finalised");
    MPI_Comm parent = MPI_Comm_f2c((MPI_Fint)fortran_handle);
    if (!parent || parent == MPI_COMM_NULL)
        return DRS_FAIL(err, DRS_BAD_INPUT, "the communicator is MPI_COMM_NULL, or not valid");
    MPI_Comm_test_inter(parent, &joins_two_groups);
    if (joins_two_groups)
        return DRS_FAIL(err, DRS_BAD_INPUT, "an intercommunicator cannot be used");
    *out = duplicate(parent, false);
    return DRS_OK;
}

void drs_comm_stop(drs_comm *comm)
{
    if (!comm)
        return;
    /* mpirun kills the other ranks once one exits with a failure, so none may leave while another is still writing. */
    drs_comm_barrier(comm);
    MPI_Comm_free(&comm->world);
    if (comm->owns_mpi)
        MPI_Finalize();
    free(comm);
}

int drs_comm_rank(const drs_comm *comm)
{
    return comm->rank;
}

int drs_comm_size(const drs_comm *comm)
{
    return comm->size;
}

int drs_comm_node_size(const drs_comm *comm)
{
    return comm->node_size;
}

int drs_comm_node_leader(const drs_comm *comm)
{
    return comm->node_leader;
}

static int narrow(size_t count)
{
    assert(count <= INT_MAX);
    return (int)count;
}

/* Even an empty message has one piece. */
static int count_pieces(size_t bytes)
{
    return bytes ? narrow((bytes - 1) / PIECE_BYTES + 1) : 1;
}

static int piece_bytes(size_t bytes, int piece)
{
    const size_t left = bytes - (size_t)piece * PIECE_BYTES;
    return left < PIECE_BYTES ? (int)left : PIECE_BYTES;
}

static void *piece_start(const void *data, int piece)
{
    return piece ? (char *)data + (size_t)piece * PIECE_BYTES : (void *)data;
}

static drs_message *create_message(int pieces)
{
    drs_message *message = drs_allocate(1, sizeof *message + (size_t)pieces * sizeof(MPI_Request));
    message->count = pieces;
    return message;
}

drs_message *drs_comm_send(const drs_comm *comm, int to, int tag, const void *data, size_t bytes)
{
    drs_message *message = create_message(count_pieces(bytes));
    for (int i = 0; i < message->count; i++)
        MPI_Isend(piece_start(data, i), piece_bytes(bytes, i), MPI_BYTE, to, tag, comm->world, &message->pieces[i]);
    return message;
}

drs_message *drs_comm_receive(const drs_comm *comm, int from, int tag, void *data, size_t bytes)
{
    drs_message *message = create_message(count_pieces(bytes));
    for (int i = 0; i < message->count; i++)
        MPI_Irecv(piece_start(data, i), piece_bytes(bytes, i), MPI_BYTE, from, tag, comm->world, &message->pieces[i]);
    return message;
}

bool drs_message_test(drs_message **message)
{
    int done = 1;
    if (*message)
        MPI_Testall((*message)->count, (*message)->pieces, &done, MPI_STATUSES_IGNORE);
    if (done) {
        free(*message);
        *message = NULL;
    }
    return done;
}

/* MPI's own waits spin. */
void drs_message_wait(drs_message **message)
{
    /* A large message moves one fragment per test, so a single test between pauses would throttle it. */
    const int tests_per_pause = 16;
    const double start_s = drs_clock_s();
    for (int64_t tests = 1; !drs_message_test(message); tests++)
        if (tests % tests_per_pause == 0)
            drs_host_pause(drs_clock_s() - start_s);
}

void drs_comm_barrier(const drs_comm *comm)
{
    drs_message *message = create_message(1);
    MPI_Ibarrier(comm->world, message->pieces);
    drs_message_wait(&message);
}

void drs_comm_broadcast(const drs_comm *comm, void *data, size_t bytes, int root)
{
    drs_message *message = create_message(count_pieces(bytes));
    for (int i = 0; i < message->count; i++)
        MPI_Ibcast(piece_start(data, i), piece_bytes(bytes, i), MPI_BYTE, root, comm->world, &message->pieces[i]);
    drs_message_wait(&message);
}

void drs_comm_allgather(const drs_comm *comm, const void *mine, size_t bytes, void *all)
{
    drs_message *message = create_message(1);
    MPI_Iallgather(mine, narrow(bytes), MPI_BYTE, all, narrow(bytes), MPI_BYTE, comm->world, message->pieces);
    drs_message_wait(&message);
}

static void *receive_joined(const drs_comm *comm, const size_t *sizes)
{
    size_t total = 0;
    for (int rank = 0; rank < comm->size; rank++)
        total += sizes[rank];
    char *joined = drs_allocate(total, 1), *next = joined;
    for (int rank = 0; rank < comm->size; rank++) {
        drs_message *message = drs_comm_receive(comm, rank, GATHER_TAG, next, sizes[rank]);
        drs_message_wait(&message);
        next += sizes[rank];
    }
    return joined;
}

/* Not MPI_Gatherv, whose displacements are ints. */
void *drs_comm_gather(const drs_comm *comm, const void *mine, size_t bytes, size_t *sizes)
{
    size_t *all_sizes = drs_allocate((size_t)comm->size, sizeof *all_sizes);
    drs_comm_allgather(comm, &bytes, sizeof bytes, all_sizes);
    drs_message *message = drs_comm_send(comm, 0, GATHER_TAG, mine, bytes);
    void *joined = comm->rank == 0 ? receive_joined(comm, all_sizes) : NULL;
    drs_message_wait(&message);
    if (sizes)
        memcpy(sizes, all_sizes, (size_t)comm->size * sizeof *sizes);
    free(all_sizes);
    return joined;
}

static drs_message *begin_reduction(const drs_comm *comm, drs_comm_operation operation, MPI_Datatype type, void *values,
                                    size_t count)
{
    const MPI_Op operations[] = {[DRS_COMM_MIN] = MPI_MIN, [DRS_COMM_MAX] = MPI_MAX, [DRS_COMM_SUM] = MPI_SUM};
    drs_message *message = create_message(1);
    MPI_Iallreduce(MPI_IN_PLACE, values, narrow(count), type, operations[operation], comm->world, message->pieces);
    return message;
}

drs_message *drs_comm_begin_max(const drs_comm *comm, int64_t *values, size_t count)
{
    return begin_reduction(comm, DRS_COMM_MAX, MPI_INT64_T, values, count);
}

static void reduce(const drs_comm *comm, drs_comm_operation operation, MPI_Datatype type, void *values, size_t count)
{
    drs_message *message = begin_reduction(comm, operation, type, values, count);
    drs_message_wait(&message);
}

void drs_comm_reduce_int64(const drs_comm *comm, drs_comm_operation operation, int64_t *values, size_t count)
{
    reduce(comm, operation, MPI_INT64_T, values, count);
}

void drs_comm_reduce_uint64(const drs_comm *comm, drs_comm_operation operation, uint64_t *values, size_t count)
{
    reduce(comm, operation, MPI_UINT64_T, values, count);
}

void drs_comm_reduce_double(const drs_comm *comm, drs_comm_operation operation, double *values, size_t count)
{
    reduce(comm, operation, MPI_DOUBLE, values, count);
}

drs_status drs_comm_agree(const drs_comm *comm, drs_status status, drs_error *err)
{
    int64_t first = status == DRS_OK ? comm->size : comm->rank;
    drs_comm_reduce_int64(comm, DRS_COMM_MIN, &first, 1);
    if (first == comm->size)
        return DRS_OK;
    drs_comm_broadcast(comm, &status, sizeof status, (int)first);
    drs_comm_broadcast(comm, err, sizeof *err, (int)first);
    return status;
}
