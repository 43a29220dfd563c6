/* The shim must notice each kind of mistake, or tests that pass on it would mean little. */
#include "support/testing.h"

#include "base/host_files.h"
#include "kernel/compile/compile.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 64,
    BYTES = sizeof(int[THREADS][4])
};

/* Thread t should leave 1 in out[t]. A fault is planted by its number. */
static const drs_source_file source = {"faults.cu",
                                       "#include \"hardware.cuh\"\n"
                                       "struct parameters { int *out; long long fault; };\n"
                                       "extern \"C\" __global__ void run(const __grid_constant__ parameters p)\n"
                                       "{\n"
                                       "    __shared__ int one;\n"
                                       "    const int t = threadIdx.x;\n"
                                       "    int *shared = (int *)dynamic_shared();\n"
                                       "    if (p.fault != 1 && t == 0) one = 1;\n"
                                       "    if (p.fault != 2) __syncthreads();\n"
                                       "    p.out[4 * t] = one;\n"
                                       "    copy_async_16(shared + 4 * t, p.out + 4 * t);\n"
                                       "    copy_async_commit();\n"
                                       "    p.fault == 3 ? copy_async_wait<1>() : copy_async_wait<0>();\n"
                                       "    if (p.fault != 4) __syncwarp();\n"
                                       "    const int result = shared[4 * (t ^ 1)];\n"
                                       "    if (p.fault == 5 && t < 32) __syncthreads();\n"
                                       "    if (p.fault != 5 || t >= 32) __syncthreads();\n"
                                       "    p.out[t + (p.fault == 6 ? 256 : 0)] = result;\n"
                                       "    if (p.fault == 7) shared[256] = 0;\n"
                                       "    if (p.fault == 8) shared[-1] = 0;\n"
                                       "    if (p.fault == 9) ((int4 *)(p.out + 1))->x = 1;\n"
                                       "}\n"};

enum {
    UNPINNED_POINTER = 10,
    HOST_READS_DEVICE
};

/* In a child process, since the shim ends it. */
static void run_with_fault(long long fault)
{
    drs_device *device = NULL;
    drs_queue *queue = NULL;
    drs_module *module = NULL;
    drs_function *function = NULL;
    drs_image image;
    void *memory = NULL;
    int out[THREADS], right = 0;
    signal(SIGSEGV, SIG_DFL);
    assert_ok(drs_device_open_gpu(0, &device, &err));
    assert_ok(drs_queue_create(device, false, &queue, &err));
    assert_ok(drs_compile(drs_device_describe(device), &source, 1, &image, &err));
    assert_ok(drs_module_load(device, image.data, image.bytes, &module, &err));
    assert_ok(drs_module_function(module, "run", &function, &err));
    assert_ok(drs_device_allocate(device, BYTES, &memory, &err));
    const struct {
        int *out;
        long long fault;
    } parameters = {fault == UNPINNED_POINTER ? out : memory, fault};
    assert_ok(drs_queue_launch(queue, function, &(drs_launch_shape){1, THREADS, BYTES, false}, &parameters,
                               sizeof parameters, &err));
    assert_ok(drs_queue_copy(queue, out, memory, sizeof out, &err));
    for (int t = 0; t < THREADS; t++)
        right += (fault == HOST_READS_DEVICE ? (int *)memory : out)[t] == 1;
    fputs(right == THREADS ? "all is well" : "wrong numbers", stderr);
}

static char *outcome_of(long long fault)
{
    int ends[2], status = 0;
    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        dup2(ends[1], STDERR_FILENO);
        run_with_fault(fault);
        _exit(0);
    }
    close(ends[1]);
    char *printed = drs_read_descriptor(ends[0], NULL);
    close(ends[0]);
    waitpid(child, &status, 0);
    char *outcome = drs_format("%s%s", printed, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    free(printed);
    return outcome;
}

TEST(each_fault_shows)
{
    const char *const expected[] = {
        "all is well",
        "wrong numbers", /* shared memory is never set */
        "wrong numbers", /* no barrier */
        "wrong numbers", /* a copy is not awaited */
        "wrong numbers", /* lanes do not meet */
        "while another thread waits",
        "illegal access",
        "byte 1024 of 1024 of dynamic shared memory",
        "byte -4 of 1024 of dynamic shared memory",
        "misaligned",
        [UNPINNED_POINTER] = "not pinned",
        [HOST_READS_DEVICE] = "Segmentation fault",
    };
    for (size_t fault = 0; fault < sizeof expected / sizeof *expected; fault++) {
        char *outcome = outcome_of((long long)fault);
        print_message("%zu: %s\n", fault, outcome);
        assert_contains(outcome, expected[fault]);
        free(outcome);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_fault_shows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
