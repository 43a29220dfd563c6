/* Cuts transfers into requests of at most one stripe. Stripe s is stripe s / file_count of file s % file_count. */
#include "store/scratch.h"

#include "base/clock.h"
#include "base/memory.h"
#include "store/engine.h"
#include "store/scratch_file.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum {
    STRIPE_BYTES = 4 << 20
};

struct drs_transfer {
    drs_scratch *scratch;
    TAILQ_ENTRY(drs_transfer) link;
    bool writes;
    char *memory;
    int64_t offset, bytes;
    int64_t started_bytes;
    int in_flight; /* requests */
    drs_transfer_times times;
};

struct drs_scratch {
    int64_t bytes;
    bool is_aligned;
    int file_count;
    drs_scratch_file *files;
    drs_disk_engine *engine;
    char *notice;

    pthread_mutex_t lock; /* guards all below, and the transfers */
    pthread_cond_t begun, finished;
    TAILQ_HEAD(, drs_transfer) transfers; /* unreleased, oldest first */
    drs_transfer *waiting;                /* the oldest with bytes that are not yet started */
    bool closing;
    bool has_failed;
    drs_error failure;
    int in_flight;
    double busy_since_s;
    drs_scratch_totals totals;
};

static drs_disk_request start_request(drs_scratch *scratch)
{
    drs_transfer *transfer = scratch->waiting;
    const int64_t offset = transfer->offset + transfer->started_bytes, left = transfer->bytes - transfer->started_bytes;
    const int64_t stripe = offset / STRIPE_BYTES, within = offset % STRIPE_BYTES;
    const int64_t bytes = left < STRIPE_BYTES - within ? left : STRIPE_BYTES - within;
    const drs_disk_request request = {.descriptor = scratch->files[stripe % scratch->file_count].descriptor,
                                      .writes = transfer->writes,
                                      .offset = stripe / scratch->file_count * STRIPE_BYTES + within,
                                      .memory = {transfer->memory + transfer->started_bytes, (size_t)bytes},
                                      .owner = transfer};
    const double now_s = drs_clock_s();
    if (transfer->started_bytes == 0)
        transfer->times.begin_s = now_s;
    if (scratch->in_flight++ == 0)
        scratch->busy_since_s = now_s;
    transfer->in_flight++;
    transfer->started_bytes += bytes;
    if (transfer->started_bytes == transfer->bytes)
        scratch->waiting = TAILQ_NEXT(transfer, link);
    return request;
}

static bool take_request(void *context, bool wait, drs_disk_request *out)
{
    drs_scratch *scratch = context;
    pthread_mutex_lock(&scratch->lock);
    while (wait && !scratch->waiting && !scratch->closing)
        pthread_cond_wait(&scratch->begun, &scratch->lock);
    const bool found = scratch->waiting && !scratch->closing;
    if (found)
        *out = start_request(scratch);
    pthread_mutex_unlock(&scratch->lock);
    return found;
}

static void record_failure(drs_scratch *scratch, const drs_disk_request *request, int reason)
{
    const drs_scratch_file *file = scratch->files;
    while (file->descriptor != request->descriptor)
        file++;
    scratch->has_failed = true;
    drs_error_set(&scratch->failure, "cannot %s scratch in '%s': %s", request->writes ? "write" : "read", file->folder,
                  strerror(reason));
    scratch->waiting = NULL;
}

static bool is_done(const drs_transfer *transfer)
{
    return transfer->in_flight == 0 && (transfer->started_bytes == transfer->bytes || transfer->scratch->has_failed);
}

static void finish_request(void *context, const drs_disk_request *request, int reason)
{
    drs_scratch *scratch = context;
    drs_transfer *transfer = request->owner;
    pthread_mutex_lock(&scratch->lock);
    if (reason && !scratch->has_failed)
        record_failure(scratch, request, reason);
    transfer->times.end_s = drs_clock_s();
    transfer->in_flight--;
    if (--scratch->in_flight == 0)
        scratch->totals.busy_s += transfer->times.end_s - scratch->busy_since_s;
    if (is_done(transfer) && !scratch->has_failed)
        *(transfer->writes ? &scratch->totals.written_bytes : &scratch->totals.read_bytes) += transfer->bytes;
    pthread_cond_signal(&scratch->finished);
    pthread_mutex_unlock(&scratch->lock);
}

static int64_t share_of_file(const drs_scratch *scratch, int file)
{
    const int64_t row_bytes = (int64_t)scratch->file_count * STRIPE_BYTES;
    const int64_t in_last_row = scratch->bytes % row_bytes - (int64_t)file * STRIPE_BYTES;
    const int64_t tail = in_last_row < 0 ? 0 : in_last_row < STRIPE_BYTES ? in_last_row : STRIPE_BYTES;
    return scratch->bytes / row_bytes * STRIPE_BYTES + tail;
}

static char *compose_notice(const drs_scratch *scratch)
{
    const int refusal = drs_disk_engine_ring_refusal(scratch->engine);
    const char *buffered = NULL;
    for (int i = 0; i < scratch->file_count && scratch->is_aligned && !buffered; i++)
        buffered = scratch->files[i].direct ? NULL : scratch->files[i].folder;
    if (refusal && buffered)
        return drs_format("io_uring is not available (%s) and '%s' refuses O_DIRECT, so scratch uses plain I/O",
                          strerror(refusal), buffered);
    if (refusal)
        return drs_format("io_uring is not available (%s), so scratch uses plain I/O on threads", strerror(refusal));
    return buffered ? drs_format("'%s' refuses O_DIRECT, so scratch goes through the page cache", buffered) : NULL;
}

drs_status drs_scratch_create(const char *const *folders, int folder_count, int64_t bytes, bool is_aligned,
                              drs_scratch **out, drs_error *err)
{
    assert(folder_count > 0 && bytes >= 0);
    drs_scratch *scratch = drs_allocate(1, sizeof *scratch);
    scratch->bytes = bytes;
    scratch->is_aligned = is_aligned;
    scratch->file_count = folder_count;
    scratch->files = drs_allocate((size_t)folder_count, sizeof *scratch->files);
    pthread_mutex_init(&scratch->lock, NULL);
    pthread_cond_init(&scratch->begun, NULL);
    pthread_cond_init(&scratch->finished, NULL);
    TAILQ_INIT(&scratch->transfers);

    drs_status status = DRS_OK;
    for (int i = 0; i < folder_count && status == DRS_OK; i++)
        status = drs_scratch_file_open(folders[i], share_of_file(scratch, i), is_aligned, &scratch->files[i], err);
    const drs_disk_source source = {.context = scratch, .take = take_request, .finish = finish_request};
    if (status == DRS_OK)
        status = drs_disk_engine_start(&source, folder_count, &scratch->engine, err);
    if (status == DRS_OK) {
        scratch->notice = compose_notice(scratch);
    } else {
        drs_scratch_destroy(scratch);
        scratch = NULL;
    }
    *out = scratch;
    return status;
}

void drs_scratch_destroy(drs_scratch *scratch)
{
    if (!scratch)
        return;
    pthread_mutex_lock(&scratch->lock);
    scratch->closing = true;
    pthread_cond_broadcast(&scratch->begun);
    pthread_mutex_unlock(&scratch->lock);
    drs_disk_engine_stop(scratch->engine);

    for (drs_transfer *transfer = TAILQ_FIRST(&scratch->transfers), *next; transfer; transfer = next) {
        next = TAILQ_NEXT(transfer, link);
        free(transfer);
    }
    for (int i = 0; i < scratch->file_count; i++)
        drs_scratch_file_close(&scratch->files[i]);
    pthread_cond_destroy(&scratch->finished);
    pthread_cond_destroy(&scratch->begun);
    pthread_mutex_destroy(&scratch->lock);
    free(scratch->notice);
    free(scratch->files);
    free(scratch);
}

const char *drs_scratch_notice(const drs_scratch *scratch)
{
    return scratch->notice;
}

drs_scratch_totals drs_scratch_total(drs_scratch *scratch)
{
    pthread_mutex_lock(&scratch->lock);
    drs_scratch_totals totals = scratch->totals;
    if (scratch->in_flight > 0)
        totals.busy_s += drs_clock_s() - scratch->busy_since_s;
    pthread_mutex_unlock(&scratch->lock);
    return totals;
}

static drs_transfer *begin(drs_scratch *scratch, bool writes, int64_t offset, void *memory, int64_t bytes)
{
    assert(!scratch->is_aligned ||
           ((uintptr_t)memory | (uint64_t)offset | (uint64_t)bytes) % DRS_SCRATCH_ALIGNMENT == 0);
    assert(offset >= 0 && bytes >= 0 && bytes <= scratch->bytes - offset);
    const double now_s = drs_clock_s();
    drs_transfer *transfer = drs_allocate(1, sizeof *transfer);
    *transfer = (drs_transfer){.scratch = scratch,
                               .writes = writes,
                               .memory = memory,
                               .offset = offset,
                               .bytes = bytes,
                               .times = {now_s, now_s}};
    pthread_mutex_lock(&scratch->lock);
    if (bytes == 0) { /* already done, so it goes before those that wait */
        TAILQ_INSERT_HEAD(&scratch->transfers, transfer, link);
    } else {
        TAILQ_INSERT_TAIL(&scratch->transfers, transfer, link);
        if (!scratch->waiting && !scratch->has_failed)
            scratch->waiting = transfer;
        pthread_cond_broadcast(&scratch->begun);
    }
    pthread_mutex_unlock(&scratch->lock);
    return transfer;
}

drs_transfer *drs_scratch_read(drs_scratch *scratch, int64_t offset, void *to, int64_t bytes)
{
    return begin(scratch, false, offset, to, bytes);
}

drs_transfer *drs_scratch_write(drs_scratch *scratch, int64_t offset, const void *from, int64_t bytes)
{
    return begin(scratch, true, offset, (void *)from, bytes);
}

static drs_status release_if_done(drs_transfer **transfer, bool wait, drs_transfer_times *times, drs_error *err)
{
    if (!*transfer)
        return DRS_OK;
    drs_scratch *scratch = (*transfer)->scratch;
    drs_status status = DRS_OK;
    pthread_mutex_lock(&scratch->lock);
    while (wait && !is_done(*transfer))
        pthread_cond_wait(&scratch->finished, &scratch->lock);
    if (is_done(*transfer)) {
        if (scratch->has_failed)
            status = DRS_FAIL(err, DRS_FAILED, "%s", scratch->failure.message);
        if (times)
            *times = (*transfer)->times;
        TAILQ_REMOVE(&scratch->transfers, *transfer, link);
        free(*transfer);
        *transfer = NULL;
    }
    pthread_mutex_unlock(&scratch->lock);
    return status;
}

drs_status drs_transfer_test(drs_transfer **transfer, drs_transfer_times *times, drs_error *err)
{
    return release_if_done(transfer, false, times, err);
}

drs_status drs_transfer_wait(drs_transfer **transfer, drs_transfer_times *times, drs_error *err)
{
    return release_if_done(transfer, true, times, err);
}
