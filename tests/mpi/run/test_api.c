/* A program that embeds drsolve through the public header alone, and owns MPI. */
#include "drsolve/drsolve.h"
#include "support/testing.h"

#include <math.h>
#include <mpi.h>
#include <unistd.h>

/* After n steps, u is i + 10 j + n. */
static const char ramp[] = "[grid]\nsize = 6 9\nprecision = single\n"
                           "[time]\nsteps = 10\n"
                           "[field u]\ninitial = i + 10 * j\n"
                           "[equations]\nu' = u + 1\n"
                           "[monitor]\ntop = max(u)\n"
                           "[machine]\nbackend = cpu\nfused_steps = 1\n";

static drs_run *load(const char *override)
{
    drs_run *run = NULL;
    assert_ok(drs_run_create(&run, &err));
    if (override)
        assert_ok(drs_run_option(run, DRS_OPTION_SET, override, &err));
    assert_ok(drs_run_load(run, "ramp.ini", ramp, &err));
    return run;
}

static void assert_ramp(drs_run *run, int steps)
{
    double values[7][3], top = 0;
    assert_int_equal(drs_run_step(run), steps);
    assert_ok(drs_run_read(run, "u", (int64_t[]){2, 1, 0}, (int64_t[]){5, 8, 0}, values[0], &err));
    for (int j = 1; j < 8; j++)
        for (int i = 2; i < 5; i++)
            assert_true(values[j - 1][i - 2] == i + 10 * j + steps);
    assert_ok(drs_run_monitor(run, "top", &top, &err));
    assert_true(top == 85 + steps);
}

TEST(advances_in_parts_and_shows_its_fields)
{
    drs_run *run = load(NULL);
    assert_ok(drs_run_advance(run, 0, &err));
    assert_ramp(run, 0);
    assert_ok(drs_run_advance(run, 4, &err));
    assert_ramp(run, 4);
    assert_false(drs_run_is_over(run));
    assert_ok(drs_run_advance(run, DRS_ALL_STEPS, &err));
    assert_true(drs_run_is_over(run));
    assert_ok(drs_run_advance(run, 1, &err));
    assert_ramp(run, 10);
    drs_run_destroy(run);
}

TEST(goes_on_from_written_cells)
{
    const char *const machines[] = {"machine.backend=reference", "machine.backend=cpu"};
    const int64_t low[] = {1, 2, 0}, high[] = {3, 3, 0}, wider_low[] = {0, 2, 0}, wider_high[] = {4, 3, 0};
    for (int i = 0; i < 2; i++) {
        double values[4], top = 0;
        drs_run *run = load(machines[i]);
        assert_ok(drs_run_advance(run, 2, &err));
        assert_ramp(run, 2);
        assert_fails(drs_run_write(run, "u", low, high, (double[]){0, NAN}, &err), DRS_BAD_INPUT, "NaN");
        assert_ok(drs_run_write(run, "u", low, high, (double[]){-5, 500}, &err));
        assert_ok(drs_run_monitor(run, "top", &top, &err));
        assert_true(top == 500);
        assert_ok(drs_run_advance(run, DRS_ALL_STEPS, &err));
        assert_ok(drs_run_read(run, "u", wider_low, wider_high, values, &err));
        assert_memory_equal(values, ((double[]){30, 3, 508, 33}), sizeof values);
        drs_run_destroy(run);
    }
}

static drs_request pause_on_rank_1(void *run, const drs_progress *progress)
{
    assert_int_equal(progress->last_step, 10);
    return drs_run_rank(run) == 1 && progress->step == 4 ? DRS_PAUSE : DRS_GO_ON;
}

static void count_message(void *count, drs_message_kind kind, const char *text)
{
    *(int *)count += kind == DRS_MESSAGE_NOTE && *text;
}

TEST(resumes_from_its_checkpoints)
{
    drs_run *run = load("checkpoint.file=ramp.h5");
    assert_ok(drs_run_advance(run, 3, &err));
    assert_ok(drs_run_checkpoint(run, &err));
    assert_ok(drs_run_advance(run, 1, &err));
    drs_run_destroy(run);

    int messages = 0;
    run = load("checkpoint.file=ramp.h5");
    drs_run_listen(run, count_message, &messages);
    assert_ok(drs_run_advance(run, 0, &err));
    assert_ramp(run, 3);
    assert_int_equal(messages > 0, drs_run_rank(run) == 0);
    drs_run_watch(run, pause_on_rank_1, run);
    assert_fails(drs_run_advance(run, 1, &err), DRS_STOPPED, "at step 4 of 10");
    assert_fails(drs_run_advance(run, 1, &err), DRS_STOPPED, "at step 4 of 10");
    assert_ramp(run, 4);
    drs_run_destroy(run);
}

TEST(refuses_misuse_and_goes_on)
{
    const int64_t low[] = {0, 0, 0}, high[] = {1, 1, 1}, beyond[] = {1, 10, 1};
    double value = 0;
    drs_run *run = load(NULL);
    assert_int_equal(drs_run_option(run, DRS_OPTION_FRESH, NULL, &err), DRS_BAD_INPUT);
    assert_int_equal(drs_run_load(run, "ramp.ini", ramp, &err), DRS_BAD_INPUT);
    assert_int_equal(drs_run_read(run, "u", low, high, &value, &err), DRS_BAD_INPUT);
    assert_int_equal(drs_run_advance(run, -1, &err), DRS_BAD_INPUT);
    assert_ok(drs_run_advance(run, 1, &err));
    assert_int_equal(drs_run_read(run, "v", low, high, &value, &err), DRS_BAD_INPUT);
    assert_int_equal(drs_run_read(run, "u", low, beyond, &value, &err), DRS_BAD_INPUT);
    assert_int_equal(drs_run_monitor(run, "bottom", &value, &err), DRS_BAD_INPUT);
    assert_int_equal(drs_run_checkpoint(run, &err), DRS_BAD_INPUT);
    assert_int_equal(drs_run_plan(run, NULL, &err), DRS_BAD_INPUT);
    assert_ramp(run, 1);
    drs_run_destroy(run);
}

int main(void)
{
    int level = 0, rank = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char folder[] = "api-XXXXXX";
    if (rank == 0 && !mkdtemp(folder))
        MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (chdir(folder) != 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* else the other ranks would wait for one that failed */

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(advances_in_parts_and_shows_its_fields),
        cmocka_unit_test(goes_on_from_written_cells),
        cmocka_unit_test(resumes_from_its_checkpoints),
        cmocka_unit_test(refuses_misuse_and_goes_on),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (rank == 0)
        failures += remove("ramp.h5") || remove("ramp.h5.1") || chdir("..") || remove(folder);
    MPI_Finalize();
    return failures;
}
