#include "io/staged.h"

#include "base/memory.h"
#include "io/checksum.h"
#include "io/files.h"
#include "io/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CACHED_BYTES = 32 << 20 /* a rank writes this much of a snapshot while the disk takes the lot before */
};

static int64_t point_count(const drs_snapshot *snapshot)
{
    const int64_t *count = snapshot->spec.view->region.count;
    return count[0] * count[1] * count[2];
}

static drs_status create_file(drs_snapshot *snapshot, const drs_problem *problem, drs_error *err)
{
    if (snapshot->spec.kind != DRS_SNAPSHOT_PICTURE)
        return drs_layout_create(snapshot->temporary, snapshot->path, problem, snapshot->spec.view, snapshot->spec.step,
                                 snapshot->offsets, err);
    const int fd = open(snapshot->temporary, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 || !drs_file_close(fd, drs_file_reserve(fd, point_count(snapshot) * snapshot->element_bytes)))
        return drs_file_fail(snapshot->path, err);
    return DRS_OK;
}

static drs_status share_file(const drs_comm *comm, drs_snapshot *snapshot, drs_error *err)
{
    char temporary[PATH_MAX] = "";
    if (snapshot->owns_file)
        snprintf(temporary, sizeof temporary, "%s", snapshot->temporary);
    drs_comm_broadcast(comm, temporary, sizeof temporary, 0);
    drs_comm_broadcast(comm, snapshot->offsets, sizeof snapshot->offsets, 0);
    if (!snapshot->owns_file)
        snapshot->temporary = drs_format("%s", temporary);
    if (access(temporary, W_OK) != 0)
        return DRS_FAIL(err, DRS_FAILED, "rank %d cannot write %s: %m; all ranks must share that folder",
                        drs_comm_rank(comm), snapshot->path);
    return DRS_OK;
}

drs_status drs_snapshot_create(const drs_comm *comm, const drs_problem *problem, drs_claim *claim,
                               const drs_snapshot_spec *spec, drs_snapshot **out, drs_error *err)
{
    drs_snapshot *snapshot = drs_allocate(1, sizeof *snapshot);
    snapshot->spec = *spec;
    snapshot->path = spec->kind == DRS_SNAPSHOT_CHECKPOINT ? drs_format("%s", spec->pattern)
                                                           : drs_pattern_expand(spec->pattern, spec->step);
    snapshot->element_bytes = (int64_t)drs_element_bytes(problem->grid.real);
    snapshot->owns_file = drs_comm_rank(comm) == 0;

    drs_status status = DRS_OK;
    if (snapshot->owns_file) {
        snapshot->temporary = drs_claim_temporary(claim);
        status = create_file(snapshot, problem, err);
    }
    status = drs_comm_agree(comm, status, err);
    if (status == DRS_OK)
        status = drs_comm_agree(comm, share_file(comm, snapshot, err), err);
    if (status != DRS_OK) {
        drs_snapshot_destroy(snapshot);
        snapshot = NULL;
    }
    *out = snapshot;
    return status;
}

void drs_snapshot_destroy(drs_snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (snapshot->owns_file)
        unlink(snapshot->temporary);
    free(snapshot->temporary);
    free(snapshot->path);
    free(snapshot);
}

/* Waits for the pages that are on their way to the disk, drops them, and sends off the rest. Left alone, the page cache
 * would fill the job's memory limit, and the disk would idle until the final fsync. */
static bool limit_cache(drs_snapshot *snapshot, int fd, int64_t bytes)
{
    if (atomic_fetch_add(&snapshot->cached_bytes, bytes) + bytes < CACHED_BYTES)
        return true;
    snapshot->cached_bytes = 0;
    /* The kernel reports a failed write-back once, so the fsync would not see it again. */
    if (sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE) != 0 && errno != ENOSYS && errno != EPERM)
        return false;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return true;
}

/* Writes points that are neighbours in the file. */
static bool write_run(drs_snapshot *snapshot, int fd, int result, int64_t first, int64_t count, const char *values)
{
    if (snapshot->spec.kind == DRS_SNAPSHOT_CHECKPOINT)
        snapshot->checksums[result] += drs_checksum(values, (size_t)snapshot->element_bytes, first, count);
    const int64_t bytes = count * snapshot->element_bytes;
    const int64_t offset = snapshot->offsets[result] + first * snapshot->element_bytes;
    for (int64_t done = 0; done < bytes; done += CACHED_BYTES) {
        const int64_t part = drs_min(CACHED_BYTES, bytes - done);
        if (!drs_file_write(fd, values + done, part, offset + done) || !limit_cache(snapshot, fd, part))
            return false;
    }
    return true;
}

static bool write_box(drs_snapshot *snapshot, int fd, int result, const drs_box *points, const char *values)
{
    const int64_t *count = snapshot->spec.view->region.count;
    const int64_t width = drs_box_extent(points, 0), height = drs_box_extent(points, 1),
                  depth = drs_box_extent(points, 2);
    int64_t rows_per_run = 1;
    if (width == count[0])
        rows_per_run = height == count[1] ? height * depth : height;
    for (int64_t row = 0; row < height * depth; row += rows_per_run) {
        const int64_t j = points->low[1] + row % height, k = points->low[2] + row / height;
        if (!write_run(snapshot, fd, result, (k * count[1] + j) * count[0] + points->low[0], rows_per_run * width,
                       values + row * width * snapshot->element_bytes))
            return false;
    }
    return true;
}

drs_status drs_snapshot_write(drs_snapshot *snapshot, int result, const drs_box *points, const void *values,
                              drs_error *err)
{
    if (drs_box_cells(points) == 0)
        return DRS_OK;
    const int fd = open(snapshot->temporary, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || !drs_file_close(fd, write_box(snapshot, fd, result, points, values))) {
        snapshot->failure = errno;
        return drs_file_fail(snapshot->path, err);
    }
    snapshot->points_written += drs_box_cells(points);
    return DRS_OK;
}

static drs_status sync_own_writes(const drs_snapshot *snapshot, drs_error *err)
{
    errno = snapshot->failure;
    if (snapshot->failure)
        return drs_file_fail(snapshot->path, err);
    if (snapshot->points_written > 0 && !drs_file_sync(snapshot->temporary))
        return drs_file_fail(snapshot->path, err);
    return DRS_OK;
}

drs_status drs_snapshot_finish(const drs_comm *comm, drs_snapshot *snapshot, uint64_t checksums[DRS_MAX_RESULTS],
                               drs_error *err)
{
    const drs_status status = drs_comm_agree(comm, sync_own_writes(snapshot, err), err);
    if (status != DRS_OK)
        return status;

    const int results = snapshot->spec.view->program.result_count;
    for (int result = 0; result < results; result++)
        checksums[result] = snapshot->checksums[result];
    drs_comm_reduce_uint64(comm, DRS_COMM_SUM, checksums, (size_t)results);
    int64_t written = snapshot->points_written;
    drs_comm_reduce_int64(comm, DRS_COMM_SUM, &written, 1);
    if (written != results * point_count(snapshot))
        return DRS_FAIL(err, DRS_FAILED, "internal error: %s got %" PRId64 " of its %" PRId64 " values", snapshot->path,
                        written, results * point_count(snapshot));
    return DRS_OK;
}
