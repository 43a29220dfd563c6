/* What ranks do about a slow network. */
#include "support/testing.h"

#include "exchange/stretch.h"
#include "sweep/sweep.h"

#include <mpi.h>
#include <unistd.h>

static drs_comm *ranks;
static drs_device *device;
static useconds_t send_delay_us;

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm, MPI_Request *request)
{
    usleep(send_delay_us);
    return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

static int factor_after(drs_stretch *stretch, int calls, double waited_share)
{
    for (int call = 0; call < calls; call++)
        drs_stretch_adapt(stretch, ranks, waited_share);
    return stretch->factor;
}

TEST(exchanges_grow_seldom_at_once_and_return_slowly)
{
    drs_stretch stretch = {.factor = 1, .most = 4};
    assert_int_equal(factor_after(&stretch, 40, 0), 1);
    assert_int_equal(factor_after(&stretch, 1, 0.06), 2);
    assert_int_equal(factor_after(&stretch, 40, 0.03), 2);
    assert_int_equal(factor_after(&stretch, 3, 0.5), 4);
    assert_int_equal(factor_after(&stretch, 15, 0), 4);
    assert_int_equal(factor_after(&stretch, 1, 0), 2);
    assert_int_equal(factor_after(&stretch, 16, 0), 1);
}

TEST(waiting_for_one_slow_rank_is_not_blamed_on_the_network)
{
    drs_stretch stretch = {.factor = 1, .most = 4};
    assert_int_equal(factor_after(&stretch, 3, drs_comm_rank(ranks) == 1 ? 0.02 : 0.5), 1);
}

static int64_t exchange_steps_after(drs_sweep *sweep, int64_t first_step, int64_t steps)
{
    assert_ok(drs_sweep_advance(sweep, &(drs_advance){.first_step = first_step, .steps = steps}, &err));
    drs_sweep_figures figures;
    drs_sweep_statistics(sweep, &figures);
    return figures.exchange_steps;
}

static drs_sweep *load_sweep(const char *more, drs_problem **problem, drs_plan *plan)
{
    char *text = drs_format("[grid]\nsize = 32 8 3000\nprecision = single\n[time]\nsteps = 24\n"
                            "[field u]\ninitial = k\nboundary = fixed\n[machine]\nranks = 1 1 3\nfused_steps = 1\n"
                            "[equations]\nu' = u + 0.1 * laplace(u)%s\n",
                            more);
    assert_ok(drs_problem_parse("run.ini", text, NULL, 0, problem, &err));
    free(text);
    const drs_machine machine = {.ranks = 3,
                                 .nodes = 3,
                                 .devices_per_rank = 1,
                                 .device = *drs_device_describe(device),
                                 .kernel_speed = 0.01,
                                 .device_sharers = 1,
                                 .device_bytes = 1 << 30,
                                 .host_bytes = 1 << 30,
                                 .links = drs_typical_links(drs_device_describe(device))};
    assert_ok(drs_plan_make(*problem, &machine, 1000, plan, &err));
    drs_sweep *sweep;
    assert_ok(drs_sweep_create(&(drs_sweep_setup){.comm = ranks, .problem = *problem, .plan = plan, .devices = &device},
                               &sweep, &err));
    assert_ok(drs_sweep_load(sweep, &(drs_field_reader){0}, &err));
    return sweep;
}

static int64_t bytes_after_step(drs_sweep *sweep, int64_t step)
{
    assert_ok(drs_sweep_advance(sweep, &(drs_advance){.first_step = step, .steps = 1}, &err));
    drs_sweep_figures figures;
    drs_sweep_statistics(sweep, &figures);
    return figures.bytes.network;
}

TEST(margins_leave_before_a_reduction_that_the_next_step_reads)
{
    drs_problem *problem;
    drs_plan plan;
    drs_sweep *sweep = load_sweep(" - 1e-9 * top\n[monitor]\ntop = max(u)\nevery = 1", &problem, &plan);
    const int64_t exchange = 4 * plan.layout.plane_cells * (int64_t)sizeof(float);
    assert_int_equal(bytes_after_step(sweep, 21), 2 * exchange);
    assert_int_equal(bytes_after_step(sweep, 22), 3 * exchange);
    assert_ok(drs_sweep_store(sweep, 0, &(drs_box){.high = {1, 1, 1}}, &(float){1}, &err));
    assert_int_equal(bytes_after_step(sweep, 22), 5 * exchange);
    assert_int_equal(bytes_after_step(sweep, 23), 5 * exchange); /* the last */
    drs_sweep_destroy(sweep);
    drs_problem_destroy(problem);
}

TEST(a_sweep_exchanges_more_seldom_once_messages_are_late)
{
    drs_problem *problem;
    drs_plan plan;
    drs_sweep *sweep = load_sweep("", &problem, &plan);
    assert_int_equal(plan.most_stretch, 4);
    assert_int_equal(exchange_steps_after(sweep, 0, 0), plan.exchange_steps);

    send_delay_us = 10000;
    int64_t step = 0;
    while (step < 1000 && exchange_steps_after(sweep, step, 2 * plan.exchange_steps) < 4 * plan.exchange_steps)
        step += 2 * plan.exchange_steps;
    send_delay_us = 0;
    assert_in_range(step, 1, 999);
    drs_sweep_destroy(sweep);
    drs_problem_destroy(problem);
}

int main(void)
{
    (void)setenv("CMOCKA_TEST_ABORT", "1", 1); /* else the other ranks would wait for one that has failed */
    assert_ok(drs_comm_start(&ranks, &err));
    assert_ok(drs_device_open_cpu(1, &device, &err));
    const struct CMUnitTest tests[] = {cmocka_unit_test(exchanges_grow_seldom_at_once_and_return_slowly),
                                       cmocka_unit_test(waiting_for_one_slow_rank_is_not_blamed_on_the_network),
                                       cmocka_unit_test(margins_leave_before_a_reduction_that_the_next_step_reads),
                                       cmocka_unit_test(a_sweep_exchanges_more_seldom_once_messages_are_late)};
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    drs_device_close(device);
    drs_comm_stop(ranks);
    return failed;
}
