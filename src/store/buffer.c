#include "store/buffer.h"

#include "base/host.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TOUCH_BYTES = 32 << 20, /* taken by a thread at a time */
    MAX_TOUCHERS = 64
};

typedef struct {
    const drs_buffer *buffer;
    _Atomic int64_t next;
} touch_job;

static void *touch_pages(void *argument)
{
    touch_job *job = argument;
    const int64_t page = sysconf(_SC_PAGESIZE), bytes = job->buffer->bytes;
    volatile char *data = job->buffer->data;
    for (int64_t start; (start = atomic_fetch_add(&job->next, TOUCH_BYTES)) < bytes;)
        for (int64_t at = start; at < start + TOUCH_BYTES && at < bytes; at += page)
            data[at] = 0;
    return NULL;
}

/* Pinning pages that all cores have touched ran at 37 GB/s on an H100 host, against 2.7 for the driver's allocator. */
static void touch_in_parallel(const drs_buffer *buffer)
{
    touch_job job = {.buffer = buffer};
    pthread_t helpers[MAX_TOUCHERS];
    const int64_t shares = buffer->bytes / TOUCH_BYTES;
    const int cores = shares > 1 ? drs_host_count_cores().usable : 1;
    int count = 0;
    while (count + 1 < cores && count + 1 < shares && count < MAX_TOUCHERS &&
           pthread_create(&helpers[count], NULL, touch_pages, &job) == 0)
        count++;
    touch_pages(&job);
    while (count > 0)
        pthread_join(helpers[--count], NULL);
}

/* Only a preference: a buffer may be larger than its node, and containers may forbid the call. */
static void prefer_node(const drs_buffer *buffer, int node)
{
    uint64_t nodes[16] = {0};
    if (node < 0 || node >= (int)(8 * sizeof nodes))
        return;
    nodes[node / 64] = UINT64_C(1) << node % 64;
    syscall(SYS_mbind, buffer->data, buffer->bytes, MPOL_PREFERRED, nodes, 8 * sizeof nodes + 1, 0);
}

drs_status drs_buffer_create(int64_t bytes, int numa_node, drs_host_usage *usage, drs_buffer *out, drs_error *err)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t mapped = bytes ? (((size_t)bytes - 1) / page + 1) * page : page;
    *out = (drs_buffer){0};
    void *data = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return DRS_FAIL(err, DRS_FAILED, "cannot get %" PRId64 " bytes of host memory: %s; lower [machine] host_memory",
                        bytes, strerror(errno));
    *out = (drs_buffer){.data = data, .bytes = (int64_t)mapped, .usage = usage};
    madvise(data, mapped, MADV_HUGEPAGE);
    prefer_node(out, numa_node);
    touch_in_parallel(out);
    if (usage) {
        usage->bytes += out->bytes;
        if (usage->peak_bytes < usage->bytes)
            usage->peak_bytes = usage->bytes;
    }
    return DRS_OK;
}

void drs_buffer_destroy(drs_buffer *buffer)
{
    if (!buffer || !buffer->data)
        return;
    munmap(buffer->data, (size_t)buffer->bytes);
    if (buffer->usage)
        buffer->usage->bytes -= buffer->bytes;
    *buffer = (drs_buffer){0};
}
