/* Host memory for fields and staging: page-aligned, zeroed, backed by huge pages where the system allows, and already
 * touched, so that it can be pinned quickly and used for direct I/O. */
#ifndef DRS_STORE_BUFFER_H
#define DRS_STORE_BUFFER_H

#include "base/error.h"

#include <stdint.h>

/* What one rank holds in buffers. A zeroed struct has counted nothing. */
typedef struct {
    int64_t bytes, peak_bytes;
} drs_host_usage;

/* A zeroed struct is an empty buffer. */
typedef struct {
    void *data;
    int64_t bytes; /* rounded up to whole pages */
    drs_host_usage *usage;
} drs_buffer;

/* `usage` is NULL or outlives the buffer. `numa_node` is a preference, or DRS_ANY_NODE (-1). 0 bytes give one page. */
drs_status drs_buffer_create(int64_t bytes, int numa_node, drs_host_usage *usage, drs_buffer *out, drs_error *err);
void drs_buffer_destroy(drs_buffer *buffer);

#endif
