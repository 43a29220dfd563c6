#include "base/host_files.h"
#include "plan/cluster.h"
#include "support/testing.h"

static const int64_t gb = 1000000000;

static drs_status read_cluster(const char *folder, const char *text, drs_machine *machine)
{
    char *path = drs_format("%s/cluster.ini", folder);
    assert_true(drs_write_file(path, text, strlen(text)));
    const drs_problem problem = {.machine.host_memory_bytes = 10 * gb};
    const drs_status status = drs_cluster_read(path, &problem, machine, &err);
    free(path);
    return status;
}

static void a_cluster_is_shared_out_among_its_ranks(void **state)
{
    drs_machine machine;
    assert_ok(read_cluster(
        *state,
        "\xEF\xBB\xBF[Cluster]\r\nnodes = 3 # so far\r\n  GPUs_per_node = 4\r\n\tranks_per_node = 2\r\n"
        "gpu = a100\r\nhost_memory = 1TiB\r\nnetwork = 200 Gbit/s\r\nlatency = 2us\r\nscratch_space = 4 TB",
        &machine));
    assert_true(machine.ranks == 6 && machine.nodes == 3 && machine.devices_per_rank == 2);
    assert_true(machine.device.architecture == 80 && machine.host_bytes == 10 * gb &&
                machine.scratch_bytes == 2000 * gb);
    assert_true(machine.links.network_bytes_per_s == 12.5e9 && machine.links.network_latency_s == 2e-6);
}

static void bits_are_told_from_bytes(void **state)
{
    const struct {
        const char *rate;
        double bytes_per_s;
    } cases[] = {{"100 Gb/s", 12.5e9}, {"100 GB/s", 100e9},  {"100 gb/s", 100e9},
                 {"100Gbps", 12.5e9},  {"100 gbps", 12.5e9}, {"100 GBps", 100e9},
                 {"800 Mb/s", 100e6},  {"1 GiB/s", 0x1p30},  {"100\u00A0Gbit/s", 12.5e9}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *text =
            drs_format("[cluster]\nnodes = 1\nhost_memory = 9G\nscratch_space = 0\nnetwork = %s", cases[i].rate);
        drs_machine machine;
        assert_ok(read_cluster(*state, text, &machine));
        assert_true(machine.links.network_bytes_per_s == cases[i].bytes_per_s);
        free(text);
    }
}

static void mistakes_in_a_cluster_are_explained(void **state)
{
    const char *const cases[][2] = {
        {"[cluster]\nnodes = 1.5", "cluster.ini:2: nodes takes"},
        {"[cluster]\nhost_memory = 512", "such as '512 GB'"},
        {"[cluster]\ndisk = 2,9 GB/s", "decimal"},
        {"[cluster]\nnode = 1", "unknown key 'node'"},
        {"[cluster]\nnodes = 1\nnodes = 2", ":3: nodes is given twice"},
        {"[cluster]\ngpu = %s", "not '%s'"},
        {"nodes = 1", "[cluster] section"},
        {"[cluster]\nnodes", "expected 'key = value'"},
        {"[cluster]\nnodes = 1", "host_memory"},
        {"[cluster]\nnodes = 1\nhost_memory = 9G\ngpus_per_node = 4\nranks_per_node = 3", "must divide"}};
    drs_machine machine;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(read_cluster(*state, cases[i][0], &machine), DRS_BAD_INPUT, cases[i][1]);
    assert_fails(drs_cluster_read("/dev/zero", NULL, &machine, &err), DRS_BAD_INPUT, "/dev/zero");
}

int main(void)
{
    const struct CMUnitTest tests[] = {test_in_folder(a_cluster_is_shared_out_among_its_ranks),
                                       test_in_folder(bits_are_told_from_bytes),
                                       test_in_folder(mistakes_in_a_cluster_are_explained)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
