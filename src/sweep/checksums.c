#include "sweep/checksums.h"

#include <inttypes.h>
#include <xxhash.h>
#ifdef DRS_XXHASH_DISPATCHES
#include <xxh_x86dispatch.h> /* picks the widest vectors that the processor has */
#endif

typedef struct {
    drs_slice on_disk, in_memory, checksums;
    bool verifies;
} checksum_task;

static drs_status hash_planes(void *argument, drs_error *err)
{
    const checksum_task *task = argument;
    const int64_t plane_bytes = task->on_disk.area->plane_bytes;
    uint32_t *checksum = (uint32_t *)drs_slice_data(task->checksums);
    for (int64_t at = 0; at < task->on_disk.bytes; at += plane_bytes, checksum++) {
        const uint32_t hash = (uint32_t)XXH3_64bits(drs_slice_data(task->in_memory) + at, (size_t)plane_bytes);
        if (!task->verifies)
            *checksum = hash;
        else if (*checksum != hash)
            return DRS_FAIL(err, DRS_FAILED,
                            "the scratch space is corrupt: the %" PRId64 " bytes at offset %" PRId64
                            " are not those that were written. Check the disks of machine.scratch",
                            plane_bytes, task->on_disk.area->disk_offset + task->on_disk.offset + at);
    }
    return DRS_OK;
}

static drs_status run_checksums(const void *payload, drs_queue *queue, drs_error *err)
{
    checksum_task task = *(const checksum_task *)payload;
    if (!queue)
        return hash_planes(&task, err);
    drs_queue_call(queue, hash_planes, &task, sizeof task);
    return DRS_OK;
}

static void add_task(drs_scheduler *scheduler, drs_task_lane *lane, drs_slice on_disk, drs_slice in_memory,
                     bool verifies)
{
    static const drs_job job = {"checksums", run_checksums, false};
    const int64_t plane_bytes = on_disk.area->plane_bytes, each = sizeof(uint32_t);
    const drs_slice checksums = {on_disk.area->checksums, on_disk.offset / plane_bytes * each,
                                 on_disk.bytes / plane_bytes * each};
    *(checksum_task *)drs_scheduler_add(scheduler, lane, &job, sizeof(checksum_task), 0) =
        (checksum_task){on_disk, in_memory, checksums, verifies};
    drs_scheduler_touch(scheduler, checksums, verifies ? DRS_READ : DRS_WRITE);
    drs_scheduler_touch(scheduler, in_memory, verifies ? DRS_WRITE : DRS_READ);
}

void drs_checksums_seal(drs_scheduler *scheduler, drs_task_lane *lane, drs_slice on_disk, drs_slice in_memory)
{
    add_task(scheduler, lane, on_disk, in_memory, false);
}

void drs_checksums_verify(drs_scheduler *scheduler, drs_task_lane *lane, drs_slice on_disk, drs_slice in_memory)
{
    add_task(scheduler, lane, on_disk, in_memory, true);
}
