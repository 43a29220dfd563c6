#include "store/engine.h"

#include "base/host.h"
#include "store/scratch.h"

#include <errno.h>
#include <liburing.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With 4 MiB requests, 8 at once came within 15% of an SSD's speed and 32 reached it. */
enum {
    THREADS_PER_DISK = 8,
    SLOTS_PER_DISK = 32,
    MAX_DISKS = 8, /* more of them share the threads and slots */
    MAX_SLOTS = SLOTS_PER_DISK * MAX_DISKS
};

struct drs_disk_engine {
    drs_disk_source source;
    int thread_count;
    pthread_t threads[THREADS_PER_DISK * MAX_DISKS];

    int ring_refusal;
    struct io_uring ring;
    int slot_count, idle_count;
    drs_disk_request slots[MAX_SLOTS], *idle[MAX_SLOTS];
};

/* Takes the result of one attempt, in bytes or as -errno. Returns whether the rest must be tried again. */
static bool advance(const drs_disk_engine *engine, drs_disk_request *request, int64_t result)
{
    if (result == -EINTR || result == -EAGAIN)
        return true;
    /* Direct I/O can only resume at an aligned place, so a ragged tail is moved again. */
    const bool is_whole = result == (int64_t)request->memory.iov_len;
    const int64_t moved = result > 0 ? result - (is_whole ? 0 : result % DRS_SCRATCH_ALIGNMENT) : 0;
    request->offset += moved;
    request->memory.iov_base = (char *)request->memory.iov_base + moved;
    request->memory.iov_len -= (size_t)moved;
    if (moved > 0 && request->memory.iov_len > 0)
        return true;
    const int reason = result < 0 ? (int)-result : moved == 0 ? EIO : 0;
    engine->source.finish(engine->source.context, request, reason);
    return false;
}

static int64_t attempt(const drs_disk_request *request)
{
    const ssize_t moved = request->writes ? pwritev(request->descriptor, &request->memory, 1, request->offset)
                                          : preadv(request->descriptor, &request->memory, 1, request->offset);
    return moved < 0 ? -errno : moved;
}

static void *serve_blocking(void *argument)
{
    const drs_disk_engine *engine = argument;
    for (drs_disk_request request; engine->source.take(engine->source.context, true, &request);)
        while (advance(engine, &request, attempt(&request))) {
        }
    return NULL;
}

/* The ring has an entry for every slot. The vectored operations are the ones that every kernel with io_uring has. */
static void enqueue(drs_disk_engine *engine, drs_disk_request *request)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&engine->ring);
    if (request->writes)
        io_uring_prep_writev(entry, request->descriptor, &request->memory, 1, (uint64_t)request->offset);
    else
        io_uring_prep_readv(entry, request->descriptor, &request->memory, 1, (uint64_t)request->offset);
    io_uring_sqe_set_data(entry, request);
}

/* Returns whether any request is in flight. */
static bool fill_slots(drs_disk_engine *engine)
{
    while (engine->idle_count > 0) {
        drs_disk_request *request = engine->idle[engine->idle_count - 1];
        if (!engine->source.take(engine->source.context, engine->idle_count == engine->slot_count, request))
            break;
        engine->idle_count--;
        enqueue(engine, request);
    }
    return engine->idle_count < engine->slot_count;
}

static void *serve_ring(void *argument)
{
    drs_disk_engine *engine = argument;
    while (fill_slots(engine)) {
        /* A ring that has worked once fails only for a signal or a passing lack of memory, and keeps its entries. */
        if (io_uring_submit_and_wait(&engine->ring, 1) < 0)
            drs_host_pause(1);
        for (struct io_uring_cqe *done; io_uring_peek_cqe(&engine->ring, &done) == 0;) {
            drs_disk_request *request = io_uring_cqe_get_data(done);
            const int result = done->res;
            io_uring_cqe_seen(&engine->ring, done);
            if (advance(engine, request, result))
                enqueue(engine, request);
            else
                engine->idle[engine->idle_count++] = request;
        }
    }
    return NULL;
}

/* Returns an errno value. A sandbox may allow setting a ring up and forbid entering it, so both are tried. */
static int open_ring(drs_disk_engine *engine, int slots)
{
    int result = io_uring_queue_init((unsigned)slots, &engine->ring, 0);
    if (result < 0)
        return -result;
    struct io_uring_cqe *done = NULL;
    io_uring_prep_nop(io_uring_get_sqe(&engine->ring));
    result = io_uring_submit(&engine->ring);
    if (result >= 0)
        result = io_uring_wait_cqe(&engine->ring, &done);
    if (result < 0) {
        io_uring_queue_exit(&engine->ring);
        return -result;
    }
    io_uring_cqe_seen(&engine->ring, done);
    engine->slot_count = engine->idle_count = slots;
    for (int i = 0; i < slots; i++)
        engine->idle[i] = &engine->slots[i];
    return 0;
}

drs_status drs_disk_engine_start(const drs_disk_source *source, int disks, drs_disk_engine **out, drs_error *err)
{
    drs_disk_engine *engine = *out = calloc(1, sizeof *engine); /* not drs_allocate, since callers may hold a lock */
    if (!engine)
        return DRS_FAIL(err, DRS_FAILED, "out of memory");
    disks = disks < MAX_DISKS ? disks : MAX_DISKS;
    engine->source = *source;
    engine->ring_refusal = open_ring(engine, SLOTS_PER_DISK * disks);

    const int wanted = engine->ring_refusal ? THREADS_PER_DISK * disks : 1;
    int reason = 0;
    while (engine->thread_count < wanted && reason == 0) {
        reason = pthread_create(&engine->threads[engine->thread_count], NULL,
                                engine->ring_refusal ? serve_blocking : serve_ring, engine);
        engine->thread_count += reason == 0;
    }
    if (engine->thread_count == 0) {
        drs_disk_engine_stop(engine);
        *out = NULL;
        return DRS_FAIL(err, DRS_FAILED, "cannot start a thread for the disk: %s", strerror(reason));
    }
    return DRS_OK;
}

void drs_disk_engine_stop(drs_disk_engine *engine)
{
    if (!engine)
        return;
    for (int i = 0; i < engine->thread_count; i++)
        pthread_join(engine->threads[i], NULL);
    if (!engine->ring_refusal)
        io_uring_queue_exit(&engine->ring);
    free(engine);
}

int drs_disk_engine_ring_refusal(const drs_disk_engine *engine)
{
    return engine->ring_refusal;
}
