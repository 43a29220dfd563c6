/* A range of bytes on SSD, striped over one nameless file in each folder. It is private to the user, reserved when it
 * is created, and gone when the process ends in any way.
 *
 * Transfers run on threads of their own, however rarely they are polled. They start in the order they were begun but
 * finish in any order: do not begin one that overlaps an unfinished write, or a write that overlaps an unfinished read.
 * All calls come from one thread. */
#ifndef DRS_STORE_SCRATCH_H
#define DRS_STORE_SCRATCH_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct drs_scratch drs_scratch;
typedef struct drs_transfer drs_transfer;

/* In aligned scratch, addresses, offsets and lengths of transfers are multiples of this. */
enum {
    DRS_SCRATCH_ALIGNMENT = 4096
};

typedef struct {
    int64_t free_bytes;
    uint64_t file_system; /* the same for folders of one node that share their free space */
    bool in_memory;       /* tmpfs, whose files use RAM */
} drs_folder_traits;

/* Creates nothing. A folder that does not exist yet is described by its nearest parent that does. */
drs_status drs_folder_describe(const char *folder, drs_folder_traits *out, drs_error *err);

/* Missing folders are made. Each gets an equal share, to within 4 MiB. Too little space gives DRS_BAD_INPUT, with the
 * bytes needed and free. Bytes that were never written read as 0. Unless it is aligned, it goes through the page cache.
 */
drs_status drs_scratch_create(const char *const *folders, int folder_count, int64_t bytes, bool is_aligned,
                              drs_scratch **out, drs_error *err);
/* Waits for requests in flight, drops the rest, and releases every transfer. Call it before freeing their buffers. */
void drs_scratch_destroy(drs_scratch *scratch);

/* NULL, or a sentence for the user when io_uring or O_DIRECT was refused and plain I/O is used in its place. */
const char *drs_scratch_notice(const drs_scratch *scratch);

typedef struct {
    int64_t read_bytes, written_bytes;
    double busy_s; /* with any request in flight */
} drs_scratch_totals;

drs_scratch_totals drs_scratch_total(drs_scratch *scratch);

/* Any length, 0 included. The buffer belongs to the transfer until it is done. */
drs_transfer *drs_scratch_read(drs_scratch *scratch, int64_t offset, void *to, int64_t bytes);
drs_transfer *drs_scratch_write(drs_scratch *scratch, int64_t offset, const void *from, int64_t bytes);

/* When a transfer's first request started and its last one finished, by drs_clock_s. */
typedef struct {
    double begin_s, end_s;
} drs_transfer_times;

/* Once the transfer is done, well or badly, these release it, set it to NULL and fill `times`, unless that is NULL.
 * A NULL transfer is done. After one has failed, all later ones fail too. */
drs_status drs_transfer_test(drs_transfer **transfer, drs_transfer_times *times, drs_error *err);
drs_status drs_transfer_wait(drs_transfer **transfer, drs_transfer_times *times, drs_error *err);

#endif
