/* The CUDA device, with kernels from the run-time compiler. */
#include "support/gpu.h"
#include "support/testing.h"

#include "kernel/compile/compile.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    THREADS = 96,
    BLOCKS = 5,
    COUNT = THREADS * BLOCKS,
    BYTES = 4096,
    LARGE_SHARED_BYTES = 60 << 10
};

typedef struct {
    int *to;
    const int *from;
} parameters;

/* Reverses each block's values through shared memory, and adds the next lane's result. */
static const drs_source_file sources[] = {
    {"mirror.cu", "#include \"parameters.h\"\n"
                  "extern \"C\" __global__ void __launch_bounds__(96) mirror(const __grid_constant__ parameters p)\n"
                  "{\n"
                  "    __shared__ int held[96];\n"
                  "    const int first = blockIdx.x * blockDim.x;\n"
                  "    held[threadIdx.x] = p.from[first + threadIdx.x];\n"
                  "    __syncthreads();\n"
                  "    const int own = held[95 - threadIdx.x];\n"
                  "    p.to[first + threadIdx.x] = own + 1000 * __shfl_down_sync(~0U, own, 1);\n"
                  "}\n"},
    {"parameters.h", "struct parameters { int *to; const int *from; };\n"},
};

typedef struct {
    drs_device *device;
    drs_queue *queue;
    drs_module *module;
    drs_function *mirror;
} gpu;

static gpu open_gpu(int number)
{
    gpu opened;
    drs_image image;
    assert_ok(drs_device_open_gpu(number, &opened.device, &err));
    assert_ok(drs_queue_create(opened.device, number % 2, &opened.queue, &err));
    assert_ok(drs_compile(drs_device_describe(opened.device), sources, 2, &image, &err));
    assert_ok(drs_module_load(opened.device, image.data, image.bytes, &opened.module, &err));
    assert_ok(drs_module_function(opened.module, "mirror", &opened.mirror, &err));
    free(image.data);
    return opened;
}

static void close_gpu(const gpu *opened)
{
    drs_module_unload(opened->module);
    drs_queue_destroy(opened->queue);
    drs_device_close(opened->device);
}

static void assert_mirrored(const int *values)
{
    for (int i = 0; i < COUNT; i++) {
        const int own = i / THREADS * THREADS + THREADS - 1 - i % THREADS;
        assert_int_equal(values[i], own + 1000 * (i % 32 == 31 ? own : own - 1));
    }
}

/* The first uploads and the second computes, from device memory straight into pinned memory. */
static void relay(int first_number, int second_number)
{
    const gpu first = open_gpu(first_number), second = open_gpu(second_number);
    int *host = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < COUNT; i++)
        host[i] = i;
    assert_ok(drs_device_pin(first.device, host, BYTES, &err));
    assert_ok(drs_device_pin(second.device, host, BYTES, &err));
    void *uploaded = NULL, *input = NULL;
    drs_event *ready = NULL;
    assert_ok(drs_device_allocate(first.device, BYTES, &uploaded, &err));
    assert_ok(drs_event_create(first.device, &ready, &err));
    assert_ok(drs_queue_copy(first.queue, uploaded, host, BYTES, &err));
    assert_ok(drs_queue_record(first.queue, ready, &err));
    assert_ok(drs_queue_wait(second.queue, ready, &err));
    if (!drs_device_reach_peer(second.device, first.device)) {
        assert_ok(drs_device_allocate(second.device, BYTES, &input, &err));
        assert_ok(drs_queue_copy(second.queue, input, uploaded, BYTES, &err));
    }
    const parameters launched = {host, input ? input : uploaded};
    assert_ok(drs_queue_launch(second.queue, second.mirror,
                               &(drs_launch_shape){BLOCKS, THREADS, LARGE_SHARED_BYTES, false}, &launched,
                               sizeof launched, &err));
    assert_ok(drs_queue_drain(second.queue, &err));
    assert_mirrored(host);
    drs_event_destroy(ready);
    close_gpu(&first);
    close_gpu(&second);
    munmap(host, BYTES);
}

TEST(one_thread_drives_any_two_gpus_or_one_twice)
{
    for (int second = 0; second < drs_gpu_count(&err); second++)
        relay(0, second);
}

TEST(traits_are_those_of_a_gpu)
{
    const gpu opened = open_gpu(0);
    const drs_device_traits *traits = drs_device_describe(opened.device);
    assert_true(traits->is_gpu && traits->architecture >= 70 && traits->driver_version >= 12000);
    assert_true(traits->processors > 0 && traits->clock_hz > 1e8 && traits->double_slowdown >= 2);
    assert_true(traits->memory_bytes_per_s > 1e10 && traits->memory_bytes_per_s < 1e14);
    assert_true(traits->free_bytes > 0 && traits->free_bytes <= traits->memory_bytes);
    assert_true(traits->shared_bytes >= LARGE_SHARED_BYTES && traits->cache_bytes > 0);
    assert_contains(traits->pci_address, ":");
    close_gpu(&opened);
}

TEST(timed_events_enclose_work)
{
    const gpu opened = open_gpu(0);
    drs_event *start = NULL, *end = NULL;
    void *memory = NULL;
    double seconds = 0;
    assert_ok(drs_device_allocate(opened.device, 1 << 20, &memory, &err));
    assert_ok(drs_event_create(opened.device, &start, &err));
    assert_ok(drs_event_create(opened.device, &end, &err));
    assert_ok(drs_queue_record(opened.queue, start, &err));
    assert_ok(drs_queue_clear(opened.queue, memory, 1 << 20, &err));
    assert_ok(drs_queue_record(opened.queue, end, &err));
    assert_ok(drs_queue_drain(opened.queue, &err));
    assert_ok(drs_event_seconds(start, end, &seconds, &err));
    assert_true(seconds > 0);
    drs_event_destroy(start);
    drs_event_destroy(end);
    close_gpu(&opened);
}

TEST(refusals_name_their_cause)
{
    const gpu opened = open_gpu(0);
    const drs_device_traits *traits = drs_device_describe(opened.device);
    drs_device *missing = NULL;
    drs_function *function = NULL;
    void *memory = NULL;
    const parameters unused = {0};
    assert_fails(drs_device_open_gpu(99, &missing, &err), DRS_BAD_INPUT, "no GPU 99");
    assert_fails(drs_device_allocate(opened.device, 2 * traits->memory_bytes, &memory, &err), DRS_FAILED,
                 "out of memory");
    assert_fails(drs_module_function(opened.module, "absent", &function, &err), DRS_FAILED, "absent");
    assert_fails(drs_queue_launch(opened.queue, opened.mirror,
                                  &(drs_launch_shape){1, THREADS, traits->shared_bytes, false}, &unused, sizeof unused,
                                  &err),
                 DRS_FAILED, "shared memory");
    assert_fails(drs_queue_launch(opened.queue, opened.mirror, &(drs_launch_shape){INT64_C(1) << 32, THREADS, 0, false},
                                  &unused, sizeof unused, &err),
                 DRS_FAILED, "4294967296 blocks");
    close_gpu(&opened);
}

/* The other process of the next test. Returns 0 if it saw the letters, through each of two imports. */
static int read_imported(void)
{
    drs_memory_handle handle;
    if (read(STDIN_FILENO, &handle, sizeof handle) != sizeof handle)
        return 1;
    const gpu opened = open_gpu(0);
    char *first = drs_device_import(opened.device, &handle), *second = drs_device_import(opened.device, &handle);
    char seen[5] = "";
    assert_true(first && second);
    assert_ok(drs_queue_copy(opened.queue, seen, first, 2, &err));
    drs_device_unimport(opened.device, first);
    assert_ok(drs_queue_copy(opened.queue, seen + 2, second + 2, 2, &err));
    drs_device_unimport(opened.device, second);
    close_gpu(&opened);
    return strcmp(seen, "abcd") != 0;
}

TEST(another_process_reads_exported_memory)
{
    const gpu opened = open_gpu(0);
    drs_memory_handle handle;
    char *memory = NULL;
    assert_ok(drs_device_allocate(opened.device, 1000, (void **)&memory, &err));
    assert_ok(drs_queue_copy(opened.queue, memory, "ab", 2, &err));
    assert_true(drs_device_export(opened.device, memory, &handle));
    assert_null(drs_device_import(opened.device, &handle)); /* not in the same process, and it does no harm */
    assert_ok(drs_queue_copy(opened.queue, memory + 2, "cd", 2, &err));
    assert_ok(drs_queue_drain(opened.queue, &err));
    FILE *reader = popen("exec /proc/$PPID/exe import", "w");
    assert_int_equal(fwrite(&handle, sizeof handle, 1, reader), 1);
    assert_int_equal(pclose(reader), 0);
    close_gpu(&opened);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "import") == 0)
        return read_imported();
    exit_unless_there_is_a_gpu();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_drives_any_two_gpus_or_one_twice),
        cmocka_unit_test(traits_are_those_of_a_gpu),
        cmocka_unit_test(timed_events_enclose_work),
        cmocka_unit_test(another_process_reads_exported_memory),
        cmocka_unit_test(refusals_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
