/* One rank stands still in a transform, until the other two have exchanged all that their mailboxes allow. */
#include "support/testing.h"

#include "base/clock.h"
#include "sweep/sweep.h"

#include <mpi.h>
#include <unistd.h>

enum {
    SLOW = 2
};

static const double give_up_s = 20; /* only a failing test waits for that */

static drs_comm *ranks;
static drs_device *device;
/* Of messages between the other two, still to be begun. Sends are synchronous, so each of them needs its receive. */
static int64_t bytes_to_send, bytes_to_receive;
static bool is_armed, was_released;

static void stand_still(void)
{
    MPI_Request notes[SLOW];
    for (int rank = 0; rank < SLOW; rank++)
        PMPI_Irecv(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, &notes[rank]);
    int have_come = 0;
    for (const double since_s = drs_clock_s(); !have_come && drs_clock_s() < since_s + give_up_s; usleep(1000))
        MPI_Testall(SLOW, notes, &have_come, (MPI_Status[SLOW]){0});
    was_released = have_come;
    is_armed = false;
}

static void note_message(int peer, int64_t *bytes_left, int bytes)
{
    if (is_armed && drs_comm_rank(ranks) == SLOW)
        stand_still();
    *bytes_left -= peer == SLOW ? 0 : bytes;
    if (is_armed && bytes_to_send <= 0 && bytes_to_receive <= 0) {
        is_armed = false;
        was_released = MPI_Send(NULL, 0, MPI_BYTE, SLOW, 0, MPI_COMM_WORLD) == MPI_SUCCESS;
    }
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    note_message(dest, &bytes_to_send, count);
    return PMPI_Issend(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Request *request)
{
    note_message(source, &bytes_to_receive, count);
    return PMPI_Irecv(buf, count, datatype, source, tag, comm, request);
}

static drs_plan plan_for(const drs_problem *problem, int64_t device_bytes, int64_t host_bytes)
{
    const drs_machine machine = {.ranks = 3,
                                 .nodes = 3,
                                 .devices_per_rank = 1,
                                 .device = *drs_device_describe(device),
                                 .device_sharers = 1,
                                 .device_bytes = device_bytes,
                                 .host_bytes = host_bytes,
                                 .scratch_bytes = 1 << 30,
                                 .links = drs_typical_links(drs_device_describe(device))};
    drs_plan plan;
    assert_ok(drs_plan_make(problem, &machine, 1, &plan, &err));
    return plan;
}

static void transform_with_slow_peer(drs_tier tier, int64_t device_bytes, int64_t host_bytes)
{
    static const char text[] = "[grid]\nsize = 64 32 600\n[time]\nsteps = 1\n[field u]\ninitial = 2 * (k % 2)\n"
                               "[equations]\nu' = u\n[spectrum]\nfile = s.h5\n[machine]\nranks = 1 1 3\nscratch = .\n";
    drs_problem *problem;
    assert_ok(drs_problem_parse("run.ini", text, NULL, 0, &problem, &err));
    const drs_plan plan = plan_for(problem, device_bytes, host_bytes);
    const drs_spectra_plan *spectra = &plan.spectra;
    const int64_t rounds = spectra->buffers[DRS_SPECTRA_OUT_MAIL].slots;
    assert_int_equal(spectra->tier, tier);
    assert_in_range(rounds, 4, 200 / spectra->chunk_planes - 1);
    drs_sweep *sweep;
    assert_ok(drs_sweep_create(&(drs_sweep_setup){.comm = ranks, .problem = problem, .plan = &plan, .devices = &device},
                               &sweep, &err));
    assert_ok(drs_sweep_load(sweep, &(drs_field_reader){0}, &err));

    bytes_to_send = bytes_to_receive =
        rounds * spectra->chunk_planes * spectra->blocks * spectra->block_lines * 2 * (int64_t)sizeof(double);
    is_armed = true;
    const int64_t shells = problem->outputs->spectrum->shells;
    double *sums = drs_allocate((size_t)shells, sizeof *sums);
    assert_ok(drs_sweep_transform(sweep, &(drs_spectrum_request){.output = problem->outputs, .sums = sums}, &err));
    assert_true(was_released);
    drs_comm_reduce_double(ranks, DRS_COMM_SUM, sums, (size_t)shells);
    const double cells = 64 * 32 * 600;
    assert_float_equal(sums[0] / cells / cells, 1, 1e-6);
    assert_float_equal(sums[300] / cells / cells, 1, 1e-6);
    free(sums);
    drs_sweep_destroy(sweep);
    drs_problem_destroy(problem);
}

TEST(a_slow_peer_delays_only_its_own_chunks)
{
    transform_with_slow_peer(DRS_TIER_DEVICE, 1 << 30, 1 << 30);
    transform_with_slow_peer(DRS_TIER_HOST, 6 << 20, 1 << 30);
    transform_with_slow_peer(DRS_TIER_DISK, 6 << 20, 3 << 20);
}

int main(void)
{
    (void)setenv("CMOCKA_TEST_ABORT", "1", 1); /* else the other ranks would wait for one that has failed */
    assert_ok(drs_comm_start(&ranks, &err));
    assert_ok(drs_device_open_cpu(1, &device, &err));
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_slow_peer_delays_only_its_own_chunks)};
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    drs_device_close(device);
    drs_comm_stop(ranks);
    return failed;
}
