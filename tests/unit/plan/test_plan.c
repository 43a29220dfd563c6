#include "plan/decompose/columns.h"
#include "support/testing.h"

static const int64_t gb = 1000000000;

static const char heat[] = "[field u]\nboundary = dirichlet 0\n[equations]\nu' = u + 0.1 * laplace(u)\n";

static drs_problem *load(const char *size, const char *more)
{
    char *text = drs_format("[time]\nsteps = 1\n[grid]\nprecision = single\nsize = %s\n%s\n%s", size, more, heat);
    drs_problem *problem;
    assert_ok(drs_problem_parse("run.ini", text, NULL, 0, &problem, &err));
    free(text);
    return problem;
}

/* A CPU as fast as a GPU, so that no kernel is compiled to choose one. */
static drs_machine machine_of(int ranks, int64_t device_bytes, int64_t host_bytes)
{
    const drs_device_traits device = {
        .processors = 128, .clock_hz = 2e9, .double_slowdown = 2, .cache_bytes = 1 << 20, .memory_bytes_per_s = 3e12};
    return (drs_machine){.ranks = ranks,
                         .nodes = ranks,
                         .devices_per_rank = 1,
                         .device = device,
                         .kernel_speed = 1,
                         .device_sharers = 1,
                         .device_bytes = device_bytes,
                         .host_bytes = host_bytes,
                         .scratch_bytes = 1000 * gb,
                         .most_device_bytes = device_bytes,
                         .most_host_bytes = host_bytes,
                         .links = {35e9, 2.9e9, 12.5e9, 1e-5, 0}};
}

static drs_plan plan_for(const char *size, const char *more, drs_machine machine, int64_t steps)
{
    drs_problem *problem = load(size, more);
    drs_plan plan;
    assert_ok(drs_plan_make(problem, &machine, steps, &plan, &err));
    assert_true(plan.device_bytes <= machine.device_bytes && plan.host_bytes <= machine.host_bytes);
    assert_true(plan.scratch_bytes <= machine.scratch_bytes && plan.stepping_s > 0);
    drs_problem_destroy(problem);
    return plan;
}

TEST(fields_live_in_the_fastest_tier_that_holds_them)
{
    assert_int_equal(plan_for("1024 1024 1024", "", machine_of(1, 9 * gb, gb), 100).tier, DRS_TIER_DEVICE);
    assert_int_equal(plan_for("1024 1024 1024", "", machine_of(1, 4 * gb, 44 * gb / 10), 100).tier, DRS_TIER_HOST);
    assert_int_equal(plan_for("1024 1024 1024", "", machine_of(1, 4 * gb, 4 * gb), 100).tier, DRS_TIER_DISK);
}

TEST(fields_that_leave_no_room_for_margins_may_go_to_disk)
{
    drs_machine cramped = machine_of(1, 16 * gb, 34750 * gb / 1000), roomy = machine_of(1, 16 * gb, 45 * gb);
    const drs_plan in_memory = plan_for("2048 2048 2048", "periodic = z", cramped, 2000);
    assert_int_equal(in_memory.tier, DRS_TIER_HOST);
    cramped.may_prefer_disk = roomy.may_prefer_disk = true;
    const drs_plan on_disk = plan_for("2048 2048 2048", "periodic = z", cramped, 2000);
    assert_true(on_disk.tier == DRS_TIER_DISK && on_disk.stepping_s < in_memory.stepping_s);
    assert_int_equal(plan_for("2048 2048 2048", "periodic = z", roomy, 2000).tier, DRS_TIER_HOST);
    assert_int_equal(plan_for("2048 2048 2048", "", cramped, 2000).tier, DRS_TIER_HOST);
}

TEST(rounds_use_the_memory_of_host_and_device_together)
{
    const int64_t plane_bytes = (int64_t)4 << 20;
    drs_machine machine = machine_of(1, 12 * gb, 24 * gb);
    machine.links.disk_bytes_per_s = 1e8;
    const drs_plan plan = plan_for("1024 1024 12288", "", machine, 1000000);
    assert_true(plan.parks_carries);
    assert_in_range(plan.round_steps, 24 * gb / (2 * plane_bytes), 36 * gb / (2 * plane_bytes));
    assert_int_equal(plan.scratch_bytes, 12288 * plane_bytes);
}

TEST(halos_and_padding_take_no_scratch)
{
    const struct {
        const char *size, *more;
        int ranks;
        double cells;
    } cases[] = {
        {"200 200 100000", "periodic = x y z", 1, 4e9},
        {"3 700 1000000", "", 1, 2.1e9},
        {"100 1000000", "periodic = x", 1, 1e8},
        {"1024 1000000", "periodic = x\n[field c]\ninitial = random(1)\n[output]\nfile = c.h5\nfields = c", 1, 2.048e9},
        {"256 256 100000", "[machine]\nranks = 2 2 1", 4, 6.5536e9}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const drs_plan plan = plan_for(cases[i].size, cases[i].more, machine_of(cases[i].ranks, gb / 10, gb / 5), 1000);
        assert_int_equal(plan.tier, DRS_TIER_DISK);
        assert_in_range(plan.scratch_bytes * cases[i].ranks, 4 * cases[i].cells, 1.05 * 4 * cases[i].cells);
    }
}

TEST(margins_take_no_scratch)
{
    const drs_plan ring = plan_for("1024 1024 12288", "periodic = z", machine_of(1, 12 * gb, 24 * gb), 100000);
    assert_true(ring.scratch_bytes == (int64_t)12288 << 22 && ring.round_steps > 1000);
    const drs_plan cut = plan_for("1024 1024 12288", "[machine]\nranks = 1 1 4", machine_of(4, 3 * gb, 6 * gb), 100000);
    assert_true(cut.scratch_bytes == (int64_t)3072 << 22 && cut.round_steps > 250);
}

TEST(sweeps_are_of_near_equal_length)
{
    const drs_plan plan = plan_for("512 512 8192", "[machine]\npass_steps = 100", machine_of(1, 4 * gb, 24 * gb), 1000);
    for (int64_t total = plan.sweep_steps + 1; total < 5 * plan.sweep_steps; total += 7) {
        const int64_t sweeps = drs_divide_up(total, plan.sweep_steps);
        int64_t taken = 0;
        for (int64_t left = total, steps; left > 0; left -= steps, taken++) {
            steps = drs_plan_sweep_steps(&plan, left);
            assert_true(llabs(steps - total / sweeps) <= (int64_t)2 * plan.kernel.depth);
        }
        assert_int_equal(taken, sweeps);
    }
}

TEST(keys_cap_the_depths)
{
    const drs_machine machine = machine_of(1, gb, 2 * gb);
    drs_plan plan = plan_for("512 512 8192", "[machine]\npass_steps = 1\nround_steps = 1", machine, 50);
    assert_true(plan.kernel.depth == 1 && plan.pass_steps == 1 && plan.round_steps == 1);
    assert_int_equal(plan.traffic.disk_written, 50 * (8192 - plan.sizes.retained_planes) << 20);
    plan = plan_for("512 512 8192", "[machine]\nfused_steps = 2\npass_steps = 20\nround_steps = 200", machine, 1000);
    assert_true(plan.kernel.depth <= 2 && plan.pass_steps <= 20);
    assert_in_range(plan.round_steps, 21, 200);
}

TEST(ranks_cut_where_the_faces_are_smallest)
{
    drs_machine machine = machine_of(4, 80 * gb, 80 * gb);
    machine.links.network_bytes_per_s = 1e8;
    assert_int_equal(plan_for("8192 256 256", "", machine, 100).ranks[0], 4);
    assert_int_equal(plan_for("256 8192 256", "", machine, 100).ranks[1], 4);
    assert_int_equal(plan_for("256 256 8192", "", machine, 100).ranks[2], 4);
}

TEST(a_longer_delay_makes_exchanges_rarer)
{
    drs_machine machine = machine_of(2, 80 * gb, 80 * gb);
    const drs_plan quick = plan_for("512 512 512", "[machine]\nranks = 1 2 1", machine, 1000);
    machine.links.network_latency_s = 0.02;
    assert_true(plan_for("512 512 512", "[machine]\nranks = 1 2 1", machine, 1000).exchange_steps >=
                4 * quick.exchange_steps);
}

TEST(columns_tile_the_grid_for_any_number_of_ranks)
{
    drs_problem *problem = load("259 3 5", "periodic = x z");
    for (int ranks = 1; ranks <= 17; ranks += ranks < 4 ? 1 : 13) {
        drs_machine machine = machine_of(ranks, gb, gb);
        machine.devices_per_rank = 2;
        drs_plan plan;
        assert_ok(drs_plan_make(problem, &machine, 10, &plan, &err));
        int64_t cells = 0;
        for (int column = 0; column < 2 * ranks; column++) {
            const drs_site site = drs_plan_site_of(problem, &plan, column / 2, column % 2);
            assert_true(site.seat == column / 2 && site.device == column % 2);
            assert_int_equal(drs_wrap(site.stored.low[0], DRS_ROW_ALIGNMENT), 0);
            assert_true(drs_box_extent(&site.stored, 0) <= plan.layout.pitch);
            assert_true(drs_box_extent(&site.stored, 1) * plan.layout.pitch <= plan.layout.plane_cells);
            cells += drs_box_cells(&site.owned);
        }
        assert_int_equal(cells, 259 * 3 * 5);
    }
    drs_problem_destroy(problem);
}

/* The budget that the message asks for is enough, and a byte less is not. */
static void check_refusal(drs_machine *machine, int64_t *budget, const char *key)
{
    drs_problem *problem = load("4096 4096 64", "");
    drs_plan plan;
    *budget = 1000000;
    assert_fails(drs_plan_make(problem, machine, 10, &plan, &err), DRS_BAD_INPUT, key);
    *budget = strtoll(strstr(err.message, "at least ") + strlen("at least "), NULL, 10) - 1;
    assert_fails(drs_plan_make(problem, machine, 10, &plan, &err), DRS_BAD_INPUT, "run on 2 ranks");
    *budget += 1;
    assert_ok(drs_plan_make(problem, machine, 10, &plan, &err));
    drs_problem_destroy(problem);
}

TEST(a_refusal_names_the_least_that_would_do)
{
    drs_machine machine = machine_of(1, gb, gb);
    check_refusal(&machine, &machine.device_bytes, "machine.device_memory");
    assert_true(machine.device_bytes < (int64_t)7 << 26); /* planes */
    check_refusal(&machine, &machine.host_bytes, "machine.host_memory");
    check_refusal(&machine, &machine.scratch_bytes, "machine.scratch");
    machine.host_bytes = 8 * gb;
    machine.device_bytes = gb;
    drs_problem *ring = load("4096 4096 200", "periodic = z");
    drs_plan plan;
    assert_fails(drs_plan_make(ring, &machine, 10, &plan, &err), DRS_BAD_INPUT, "at least 13421772800 bytes");
    drs_problem_destroy(ring);
}

/* The job needs 0.4 GB on a device, 0.2 GB on the host, and 4.3 GB more there or on scratch. */
TEST(a_refusal_names_no_key_that_cannot_help)
{
    const struct {
        int64_t device_mb, host_mb, free_host_mb;
        bool is_described;
        const char *keys, *advice;
    } cases[] = {
        {100, 1000, 1000, false, "", "; give the job more memory, run"},
        {100, 1000, 1000, true, "", "; give the cluster more gpu_memory, run"},
        {1000, 10, 1000, false, "[machine]\nhost_memory = 10 MB", "; raise machine.host_memory, run"},
        {1000, 100, 100, false, "[machine]\nhost_memory = 9 GB", "; give the job more memory, run"},
        {1000, 10, 100, false, "[machine]\nhost_memory = 10 MB", "more memory and raise machine.host_memory, run"},
        {1000, 1000, 9000, false, "", "; give machine.scratch more room, raise machine.host_memory, run"},
        {1000, 1000, 2000, false, "", "; give machine.scratch more room, run"},
        {1000, 1000, 2000, true, "", "; give the cluster more scratch_space, run"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        drs_machine machine = machine_of(1, cases[i].device_mb * gb / 1000, cases[i].host_mb * gb / 1000);
        machine.most_host_bytes = cases[i].free_host_mb * gb / 1000;
        machine.is_described = cases[i].is_described;
        machine.scratch_bytes = gb;
        drs_problem *problem = load("4096 4096 64", cases[i].keys);
        drs_plan plan;
        assert_fails(drs_plan_make(problem, &machine, 10, &plan, &err), DRS_BAD_INPUT, cases[i].advice);
        drs_problem_destroy(problem);
    }
}

TEST(no_key_takes_the_last_of_the_memory)
{
    drs_machine machine = {.device.is_gpu = true};
    const drs_machine_spec greedy = {.device_memory_bytes = 100 * gb, .host_memory_bytes = 100 * gb};
    drs_machine_set_budgets(&machine, &(drs_problem){.machine = greedy}, 80e9, 8e9);
    assert_true(machine.device_bytes == 79700 * gb / 1000 && machine.device_bytes == machine.most_device_bytes);
    assert_true(machine.host_bytes == 7850 * gb / 1000 && machine.host_bytes == machine.most_host_bytes);
    drs_machine_set_budgets(&machine, &(drs_problem){.machine.host_memory_bytes = 7800 * gb / 1000}, 80e9, 8e9);
    assert_true(machine.device_bytes == 77 * gb && machine.host_bytes == 7800 * gb / 1000);
    machine = (drs_machine){.devices_per_rank = 2};
    drs_machine_set_budgets(&machine, &(drs_problem){.machine = greedy}, 0, 8e9);
    assert_int_equal(2 * machine.device_bytes + machine.host_bytes, 7850 * gb / 1000);
}

TEST(absurd_requests_are_refused)
{
    const drs_machine machine = machine_of(2, gb, gb);
    const char *const cases[][3] = {{"60000 60000 60000", "", "does not fit"},
                                    {"10000000 10000000 2", "", "does not fit"},
                                    {"8 8 8", "[machine]\nranks = 1 1 3", "machine.ranks"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        drs_problem *problem = load(cases[i][0], cases[i][1]);
        drs_plan plan;
        assert_fails(drs_plan_make(problem, &machine, 10, &plan, &err), DRS_BAD_INPUT, cases[i][2]);
        drs_problem_destroy(problem);
    }
}

TEST(the_bottleneck_is_named)
{
    drs_machine slow_network = machine_of(2, 80 * gb, gb), slow_pcie = machine_of(1, gb, 24 * gb),
                slow_disk = machine_of(1, gb, gb);
    slow_network.links.network_bytes_per_s = slow_disk.links.disk_bytes_per_s = slow_pcie.links.pcie_bytes_per_s = 1e7;
    const struct {
        const char *more;
        drs_machine machine;
        const char *named;
    } cases[] = {{"", machine_of(1, 80 * gb, gb), "bottleneck:    the kernels"},
                 {"", slow_network, "bottleneck:    the network"},
                 {"", slow_pcie, "(PCIe)"},
                 {"", slow_disk, "bottleneck:    the disk"},
                 {"[checkpoint]\nfile = c.h5\nevery = 10", machine_of(1, 80 * gb, gb), "raise checkpoint.every"},
                 {"[checkpoint]\nfile = c.h5\nevery = 1 s", machine_of(1, 80 * gb, gb), "raise checkpoint.every"},
                 {"[output]\nfile = u{step}.h5\nevery = 10", machine_of(1, 80 * gb, gb),
                  "outputs, whose 850 GB take about 4 min 53 s"},
                 {"[output]\nfile = u{step}.h5\nevery = 10\nregion = : : 0", machine_of(1, 80 * gb, gb), "the kernels"},
                 {"[monitor]\ns = sum(u)\nevery = 2\nstop_when = s < 1", machine_of(1, 8 * gb, 24 * gb),
                  "raise monitor.stop_every"},
                 {"[monitor]\ns = sum(u)\nstop_every = 1\nstop_when = s < 1", machine_of(1, 80 * gb, gb),
                  "raise monitor.stop_every"},
                 {"[monitor]\ns = sum(u)\nevery = 1", machine_of(1, 80 * gb, gb), "raise monitor.every"},
                 {"[monitor]\ns = sum(u)\nevery = 100\nstop_when = s < 1", machine_of(1, 80 * gb, gb), "the kernels"},
                 {"[output]\nfile = u.h5\nevery = 10", machine_of(1, 80 * gb, gb), "raise output.every"},
                 {"[checkpoint]\nfile = c.h5\nevery = 100\n[monitor]\ns = sum(u)\nstop_every = 50\nstop_when = s < 1",
                  machine_of(1, 80 * gb, gb),
                  "bottleneck:    frequent checkpoints, which halt the run every 100 steps"},
                 {"[checkpoint]\nfile = c.h5\nevery = 10\n[monitor]\ns = sum(u)\nstop_every = 10\nstop_when = s < 1",
                  machine_of(1, 8 * gb, 24 * gb), "checkpoint.every\n               and frequent tests of stop_when"},
                 {"[checkpoint]\nfile = c.h5\nevery = 1 h", machine_of(1, 80 * gb, gb), "the kernels"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        drs_problem *problem = load("1024 1024 2048", cases[i].more);
        drs_plan plan;
        assert_ok(drs_plan_make(problem, &cases[i].machine, 1000, &plan, &err));
        char *text = drs_plan_describe(problem, &plan);
        assert_contains(text, cases[i].named);
        free(text);
        drs_problem_destroy(problem);
    }
}

/* On one core of an AMD EPYC, each reduced expression in single precision takes 2 to 4 ns a cell. */
TEST(a_cpu_is_charged_for_each_reduction_of_its_monitors)
{
    drs_machine core = machine_of(1, 8 * gb, 8 * gb);
    core.device.processors = 1;
    core.device.clock_hz = 2.5e9;
    core.device.memory_bytes_per_s = 15e9;
    const double one_s = plan_for("256 256 256", "[monitor]\nevery = 5\ns = sum(u)", core, 1000).stepping_s;
    const double two_s = plan_for("256 256 256", "[monitor]\nevery = 5\ns = sum(u) + max(-u)", core, 1000).stepping_s;
    const double cell_s = (two_s - one_s) / 200 / (256 * 256 * 256);
    assert_true(cell_s > 2e-9 && cell_s < 4e-9);
}

TEST(a_flat_grid_is_told_to_stand_on_end)
{
    const drs_machine machine = machine_of(1, 2 * gb, 4 * gb);
    for (int is_flat = 0; is_flat < 2; is_flat++) {
        drs_problem *problem = load(is_flat ? "8192 8192 64" : "64 8192 8192", "");
        drs_plan plan;
        assert_ok(drs_plan_make(problem, &machine, 1000, &plan, &err));
        char *text = drs_plan_describe(problem, &plan);
        assert_int_equal(strstr(text, "longest axis the last") != NULL, is_flat);
        free(text);
        drs_problem_destroy(problem);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(fields_live_in_the_fastest_tier_that_holds_them),
                                       cmocka_unit_test(fields_that_leave_no_room_for_margins_may_go_to_disk),
                                       cmocka_unit_test(rounds_use_the_memory_of_host_and_device_together),
                                       cmocka_unit_test(halos_and_padding_take_no_scratch),
                                       cmocka_unit_test(margins_take_no_scratch),
                                       cmocka_unit_test(sweeps_are_of_near_equal_length),
                                       cmocka_unit_test(keys_cap_the_depths),
                                       cmocka_unit_test(ranks_cut_where_the_faces_are_smallest),
                                       cmocka_unit_test(a_longer_delay_makes_exchanges_rarer),
                                       cmocka_unit_test(columns_tile_the_grid_for_any_number_of_ranks),
                                       cmocka_unit_test(a_refusal_names_the_least_that_would_do),
                                       cmocka_unit_test(a_refusal_names_no_key_that_cannot_help),
                                       cmocka_unit_test(no_key_takes_the_last_of_the_memory),
                                       cmocka_unit_test(absurd_requests_are_refused),
                                       cmocka_unit_test(the_bottleneck_is_named),
                                       cmocka_unit_test(a_cpu_is_charged_for_each_reduction_of_its_monitors),
                                       cmocka_unit_test(a_flat_grid_is_told_to_stand_on_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
