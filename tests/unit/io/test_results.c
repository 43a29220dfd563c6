#include "io/results.h"

#include "io/disk/files.h"
#include "io/staged.h"
#include "support/resource_limits.h"
#include "support/testing.h"

#include <unistd.h>

enum {
    NX = 7,
    NY = 5,
    NZ = 4,
    CELLS = NX * NY * NZ
};

static const char RUN_FILE[] = "[grid]\nsize = 7 5 4\n[time]\nsteps = 1000\n[field u]\n[equations]\nu' = u + 1\n"
                               "[output]\nfile = u_{step}.h5\nevery = 1\n[checkpoint]\nfile = saved.h5\nkeep = 3\n";
static const drs_box WHOLE = {{0, 0, 0}, {NX, NY, NZ}};

typedef struct {
    drs_comm *comm;
    drs_problem *problem;
    drs_plan plan;
    drs_results *results;
    void *folder;
    drs_error warning;
} fixture;

/* HDF5 1.10 leaks each header that fails its checksum. */
const char *__lsan_default_suppressions(void)
{
    return "leak:H5FL_";
}

/* That name shows only in whole stacks. */
const char *__asan_default_options(void)
{
    return "fast_unwind_on_malloc=0";
}

static double value_at(int64_t step, int64_t i, int64_t j, int64_t k)
{
    return (double)(((step * NZ + k) * NY + j) * NX + i);
}

static drs_status write_box(drs_snapshot *snapshot, int64_t step, drs_box box)
{
    double values[CELLS], *next = values;
    for (int64_t k = box.low[2]; k < box.high[2]; k++)
        for (int64_t j = box.low[1]; j < box.high[1]; j++)
            for (int64_t i = box.low[0]; i < box.high[0]; i++)
                *next++ = value_at(step, i, j, k);
    return drs_snapshot_write(snapshot, 0, &box, values, &err);
}

static drs_status commit(fixture *f, drs_snapshot *snapshot)
{
    drs_snapshot_sums sums = {.checksums = (uint64_t[16]){0}};
    drs_status status = drs_results_sync(snapshot, &sums, &err);
    if (status == DRS_OK)
        status = drs_results_publish(f->results, snapshot, &sums, &err);
    drs_results_abandon(f->results, snapshot);
    return status;
}

/* Backwards, in whole planes, whole rows and parts of rows. */
static void save(fixture *f, int64_t step)
{
    const drs_box pieces[] = {
        {{0, 0, 2}, {NX, NY, NZ}}, {{0, 3, 0}, {NX, NY, 2}}, {{2, 0, 0}, {NX, 3, 2}}, {{0, 0, 0}, {2, 3, 2}}};
    drs_snapshot *snapshot = NULL;
    assert_ok(drs_results_begin_checkpoint(f->results, step, &snapshot, &err));
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++)
        assert_ok(write_box(snapshot, step, pieces[i]));
    assert_ok(commit(f, snapshot));
}

static void assert_holds(const drs_restart *restart, int64_t step)
{
    assert_int_equal(drs_restart_state(restart)->step, step);
    double values[NZ][NY + 1][NX + 3];
    const drs_destination to = {values, DRS_FLOAT64, NX + 3, (int64_t)(NX + 3) * (NY + 1)};
    assert_ok(drs_input_read(drs_restart_field(restart, 0), &WHOLE, &to, &err));
    for (int k = 0; k < NZ; k++)
        for (int j = 0; j < NY; j++)
            for (int i = 0; i < NX; i++)
                assert_true(values[k][j][i] == value_at(step, i, j, k));
}

static void assert_file_holds(fixture *f, const char *path, int64_t step)
{
    drs_restart *restart = NULL;
    assert_ok(drs_restart_open(f->comm, f->problem, path, &restart, &err));
    assert_holds(restart, step);
    drs_restart_close(restart);
}

static drs_status open_results(fixture *f, const drs_restart *restart)
{
    const drs_results_setup setup = {.comm = f->comm, .problem = f->problem, .plan = &f->plan, .restart = restart};
    const drs_status status = drs_results_open(&setup, &f->results, &err);
    return status == DRS_OK ? drs_results_begin(f->results, &(drs_error){0}, &err) : status;
}

static void assert_resumes_at(fixture *f, int64_t step)
{
    drs_restart *restart = NULL;
    assert_ok(drs_restart_find(f->comm, f->problem, &restart, &f->warning, &err));
    assert_holds(restart, step);
    drs_results_close(f->results);
    assert_ok(open_results(f, restart));
    drs_restart_close(restart);
}

TEST(open_snapshots_need_no_descriptors)
{
    fixture *f = *state;
    enum {
        COUNT = 150
    };
    drs_snapshot *snapshots[COUNT];
    const rlim_t before = set_limit(RLIMIT_NOFILE, 64);
    for (int step = 0; step < COUNT; step++)
        assert_ok(drs_results_begin_output(f->results, 0, step, &snapshots[step], &err));
    for (int step = 0; step < COUNT; step++)
        assert_ok(write_box(snapshots[step], step, WHOLE));
    assert_false(drs_file_exists("u_00000149.h5"));
    assert_ok(commit(f, snapshots[COUNT - 1]));
    set_limit(RLIMIT_NOFILE, before);
    assert_file_holds(f, "u_00000149.h5", COUNT - 1);

    drs_results_close(f->results);
    f->results = NULL;
    assert_false(drs_file_exists("u_00000000.h5") || drs_file_exists(".u_{step}.h5.partial"));
}

TEST(snapshot_with_a_gap_is_not_committed)
{
    fixture *f = *state;
    save(f, 1);
    drs_snapshot *snapshot = NULL;
    assert_ok(drs_results_begin_checkpoint(f->results, 2, &snapshot, &err));
    assert_ok(write_box(snapshot, 2, (drs_box){{0, 0, 1}, {NX, NY, NZ}}));
    assert_int_equal(commit(f, snapshot), DRS_FAILED);
    assert_resumes_at(f, 1);
}

TEST(failure_at_any_stage_keeps_the_last_checkpoint)
{
    fixture *f = *state;
    save(f, 1);
    for (int failing_stage = 0; failing_stage < 3; failing_stage++) {
        const rlim_t before = set_limit(RLIMIT_FSIZE, failing_stage == 0 ? 500 : 1 << 20);
        drs_snapshot *snapshot = NULL;
        drs_status status = drs_results_begin_checkpoint(f->results, 2, &snapshot, &err);
        if (status == DRS_OK) {
            /* No room for the values, or room for nothing after them. */
            set_limit(RLIMIT_FSIZE,
                      failing_stage == 1 ? 500 : (rlim_t)snapshot->places.offsets[0] + CELLS * sizeof(double));
            write_box(snapshot, 2, WHOLE);
            status = commit(f, snapshot);
        }
        set_limit(RLIMIT_FSIZE, before);
        assert_int_equal(status, DRS_FAILED);
        assert_string_equal(err.message, "cannot write saved.h5: File too large (see `ulimit -f`)");
        assert_resumes_at(f, 1);
    }
}

TEST(rotation_keeps_the_newest_and_survives_gaps)
{
    fixture *f = *state;
    for (int step = 1; step <= 4; step++)
        save(f, step);
    assert_file_holds(f, "saved.h5", 4);
    assert_file_holds(f, "saved.h5.1", 3);
    assert_file_holds(f, "saved.h5.2", 2);
    assert_false(drs_file_exists("saved.h5.3"));

    assert_int_equal(unlink("saved.h5") | unlink("saved.h5.1"), 0);
    assert_resumes_at(f, 2);
}

TEST(damaged_checkpoint_does_not_displace_a_sound_one)
{
    fixture *f = *state;
    save(f, 1);
    save(f, 2);
    assert_int_equal(truncate("saved.h5", 1000), 0);
    assert_resumes_at(f, 1);
    assert_contains(f->warning.message, "saved.h5 is damaged");
    save(f, 3);
    assert_file_holds(f, "saved.h5.1", 1);
    save(f, 4);
    assert_file_holds(f, "saved.h5.1", 3);
}

static void flip_bit(const char *path, long offset)
{
    FILE *stream = fopen(path, "r+b");
    assert_int_equal(fseek(stream, offset, SEEK_SET), 0);
    const int byte = fgetc(stream);
    assert_int_equal(fseek(stream, offset, SEEK_SET), 0);
    fputc(byte ^ 4, stream);
    assert_int_equal(fclose(stream), 0);
}

TEST(flipped_bit_is_found_or_does_no_harm)
{
    fixture *f = *state;
    save(f, 7);
    int found = 0;
    for (long offset = 0; offset < 6000; offset += 23) {
        flip_bit("saved.h5", offset);
        drs_restart *restart = NULL;
        if (drs_restart_find(f->comm, f->problem, &restart, &f->warning, &err) == DRS_OK)
            assert_holds(restart, 7);
        else
            found += strstr(err.message, "is damaged") != NULL;
        drs_restart_close(restart);
        flip_bit("saved.h5", offset);
    }
    assert_true(found > CELLS * 8 / 23);
}

static int set_up(void **state)
{
    fixture *f = *state;
    assert_int_equal(make_folder(&f->folder), 0);
    assert_true(f->folder && chdir(f->folder) == 0);
    assert_ok(drs_problem_parse("run.ini", RUN_FILE, NULL, 0, &f->problem, &err));
    return open_results(f, NULL);
}

static int tear_down(void **state)
{
    fixture *f = *state;
    drs_results_close(f->results);
    drs_problem_destroy(f->problem);
    return chdir("..") | remove_folder(&f->folder);
}

int main(void)
{
    fixture f = {0};
    if (drs_comm_start(&f.comm, &err) != DRS_OK)
        return 1;
#define WITH_RESULTS(name) cmocka_unit_test_prestate_setup_teardown(name, set_up, tear_down, &f)
    const struct CMUnitTest tests[] = {
        WITH_RESULTS(open_snapshots_need_no_descriptors),
        WITH_RESULTS(snapshot_with_a_gap_is_not_committed),
        WITH_RESULTS(failure_at_any_stage_keeps_the_last_checkpoint),
        WITH_RESULTS(rotation_keeps_the_newest_and_survives_gaps),
        WITH_RESULTS(damaged_checkpoint_does_not_displace_a_sound_one),
        WITH_RESULTS(flipped_bit_is_found_or_does_no_harm),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    drs_comm_stop(f.comm);
    return failures;
}
