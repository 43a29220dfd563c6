/* Threads that carry out reads and writes: one that drives io_uring or, where that is forbidden, several that block. */
#ifndef DRS_STORE_ENGINE_H
#define DRS_STORE_ENGINE_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

typedef struct drs_disk_engine drs_disk_engine;

typedef struct {
    int descriptor;
    bool writes;
    int64_t offset;
    struct iovec memory;
    void *owner;
} drs_disk_request;

/* Called from the engine's threads, several at once. */
typedef struct {
    void *context;
    /* Returns false if there is no request. With `wait` that means there will be no more, and the thread ends. */
    bool (*take)(void *context, bool wait, drs_disk_request *out);
    /* `reason` is 0 if all of the request's bytes were moved, else an errno value. */
    void (*finish)(void *context, const drs_disk_request *request, int reason);
} drs_disk_source;

drs_status drs_disk_engine_start(const drs_disk_source *source, int disks, drs_disk_engine **out, drs_error *err);
/* Waits for the threads to end. */
void drs_disk_engine_stop(drs_disk_engine *engine);

/* 0 if io_uring is in use, else the errno value with which it was refused. */
int drs_disk_engine_ring_refusal(const drs_disk_engine *engine);

#endif
