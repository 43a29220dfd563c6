#include "io/staged.h"

#include "base/memory.h"
#include "io/disk/checksum.h"
#include "io/disk/files.h"
#include "io/hdf5/layout.h"
#include "model/pattern.h"
#include "store/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static drs_status create_file(drs_snapshot *snapshot, const drs_snapshot_setting *setting, drs_error *err)
{
    const drs_snapshot_spec *spec = &snapshot->spec;
    const drs_output *output = spec->kind == DRS_SNAPSHOT_OUTPUT ? &setting->problem->outputs[spec->output] : NULL;
    if (spec->kind != DRS_SNAPSHOT_PICTURE)
        return drs_layout_create(
            snapshot->temporary.path, snapshot->path, setting->problem,
            &(drs_layout_spec){spec->view, spec->step, output, setting->history, spec->is_confined},
            &snapshot->chunking, &snapshot->places, err);
    const int fd = open(snapshot->temporary.path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 ||
        !drs_file_close(fd, drs_file_reserve(fd, drs_view_values(snapshot->spec.view) * snapshot->element_bytes)))
        return drs_file_fail(snapshot->path, err);
    return DRS_OK;
}

static drs_status share_file(const drs_comm *comm, drs_snapshot *snapshot, drs_error *err)
{
    char temporary[PATH_MAX] = "";
    if (snapshot->owns_file)
        snprintf(temporary, sizeof temporary, "%s", snapshot->temporary.path);
    drs_comm_broadcast(comm, temporary, sizeof temporary, 0);
    drs_comm_broadcast(comm, snapshot->places.offsets, (size_t)snapshot->places.count * sizeof(int64_t), 0);
    if (!snapshot->owns_file)
        snapshot->temporary.path = drs_format("%s", temporary);
    if (access(temporary, W_OK) != 0)
        return DRS_FAIL(err, DRS_FAILED, "rank %d cannot write %s: %m; all ranks must share that folder",
                        drs_comm_rank(comm), snapshot->path);
    return DRS_OK;
}

drs_status drs_snapshot_create(const drs_snapshot_setting *setting, drs_claim *claim, const drs_snapshot_spec *spec,
                               drs_snapshot **out, drs_error *err)
{
    const drs_comm *comm = setting->comm;
    const drs_problem *problem = setting->problem;
    drs_snapshot *snapshot = drs_allocate(1, sizeof *snapshot);
    snapshot->spec = *spec;
    snapshot->problem = problem;
    snapshot->places = drs_layout_places_create(problem, spec->view, spec->is_confined);
    snapshot->checksums = drs_allocate(spec->view->program.result_count, sizeof *snapshot->checksums);
    snapshot->path = spec->kind == DRS_SNAPSHOT_CHECKPOINT ? drs_format("%s", spec->pattern)
                                                           : drs_pattern_expand(spec->pattern, spec->step);
    snapshot->element_bytes = (int64_t)drs_element_bytes(problem->grid.real);
    const drs_output *output = spec->kind == DRS_SNAPSHOT_OUTPUT ? &problem->outputs[spec->output] : NULL;
    /* The columns' cuts do not divide the work of writing these. */
    snapshot->chunking = spec->kind == DRS_SNAPSHOT_PICTURE || (output && (output->spectrum || output->reduced))
                             ? drs_chunking_whole(spec->view->region.count)
                             : drs_chunking_choose(problem, setting->plan, &spec->view->region);
    snapshot->queue = setting->queue;
    snapshot->owns_file = drs_comm_rank(comm) == 0;
    snapshot->temporary.is_shared = drs_comm_size(comm) > 1;

    drs_status status =
        snapshot->owns_file ? drs_claim_beside(claim, snapshot->path, &snapshot->own_claim, err) : DRS_OK;
    if (snapshot->owns_file && status == DRS_OK) {
        snapshot->temporary.path = drs_claim_temporary(snapshot->own_claim ? snapshot->own_claim : claim);
        status = create_file(snapshot, setting, err);
        drs_write_queue_forget(&snapshot->temporary);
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
    drs_write_queue_flush(snapshot->queue, &snapshot->temporary);
    if (snapshot->owns_file && snapshot->temporary.path)
        unlink(snapshot->temporary.path);
    drs_claim_release(snapshot->own_claim);
    free(snapshot->temporary.path);
    free(snapshot->path);
    drs_layout_places_release(&snapshot->places);
    free(snapshot->checksums);
    free(snapshot);
}

/* The padding beside a box is written with it, which joins the box's rows and chunks into one write. */
static drs_box with_padding(const drs_chunking *chunking, const drs_box *points)
{
    drs_box padded = *points;
    for (int axis = 0; axis < 2; axis++)
        if (points->high[axis] == chunking->size[axis])
            padded.high[axis] = drs_round_up(points->high[axis], chunking->chunk[axis]);
    return padded;
}

static int64_t place_in(const drs_box *box, int64_t i, int64_t j, int64_t k)
{
    return ((k - box->low[2]) * drs_box_extent(box, 1) + j - box->low[1]) * drs_box_extent(box, 0) + i - box->low[0];
}

/* Queues `part`, which lies in one chunk, from the values of `points`. Returns its share of a checkpoint's checksum. */
static uint64_t write_part(drs_snapshot *snapshot, int result, const drs_box *part, const drs_box *points,
                           const char *values)
{
    const int64_t *size = snapshot->chunking.size, *chunk = snapshot->chunking.chunk, bytes = snapshot->element_bytes;
    const int64_t start = snapshot->places.offsets[snapshot->places.firsts[result]] +
                          drs_chunking_place(&snapshot->chunking, part->low) * bytes;
    const int64_t i = part->low[0], width = drs_box_extent(part, 0), real_width = drs_min(width, size[0] - i);
    uint64_t checksum = 0;
    for (int64_t k = part->low[2]; k < part->high[2]; k++)
        for (int64_t j = part->low[1]; j < part->high[1]; j++) {
            const int64_t offset = start + ((k - part->low[2]) * chunk[1] + j - part->low[1]) * chunk[0] * bytes;
            const int64_t count = j < size[1] ? real_width : 0;
            if (count > 0) {
                const char *row = values + place_in(points, i, j, k) * bytes;
                if (snapshot->spec.kind == DRS_SNAPSHOT_CHECKPOINT)
                    checksum += drs_checksum(row, (size_t)bytes, (k * size[1] + j) * size[0] + i, count);
                drs_write_queue_put(snapshot->queue, offset, row, count * bytes);
            }
            if (count < width)
                drs_write_queue_put(snapshot->queue, offset + count * bytes, NULL, (width - count) * bytes);
        }
    return checksum;
}

/* Queues what `points` has of one box of a region, which lies at `offset`. */
static void write_in_box(drs_snapshot *snapshot, int result, const drs_box *box, int64_t offset, const drs_box *points,
                         const char *values)
{
    const int64_t *size = snapshot->spec.view->region.count, bytes = snapshot->element_bytes;
    const drs_box part = drs_box_intersect(box, points);
    const int64_t i = part.low[0], width = drs_box_extent(&part, 0);
    uint64_t checksum = 0;
    for (int64_t k = part.low[2]; k < part.high[2] && drs_box_cells(&part) > 0; k++)
        for (int64_t j = part.low[1]; j < part.high[1]; j++) {
            const char *row = values + place_in(points, i, j, k) * bytes;
            if (snapshot->spec.kind == DRS_SNAPSHOT_CHECKPOINT)
                checksum += drs_checksum(row, (size_t)bytes, (k * size[1] + j) * size[0] + i, width);
            drs_write_queue_put(snapshot->queue, offset + place_in(box, i, j, k) * bytes, row, width * bytes);
        }
    snapshot->checksums[result] += checksum;
    snapshot->points_written += drs_box_cells(&part);
}

static void write_confined(drs_snapshot *snapshot, int result, const drs_field *field, const drs_box *points,
                           const void *values)
{
    drs_box boxes[DRS_MOST_CONFINED_BOXES];
    const int count = drs_confined_boxes(&snapshot->problem->grid, field, &snapshot->spec.view->region, boxes);
    for (int n = 0; n < count; n++)
        write_in_box(snapshot, result, &boxes[n], snapshot->places.offsets[snapshot->places.firsts[result] + n], points,
                     values);
}

static void write_whole(drs_snapshot *snapshot, int result, const drs_box *points, const void *values)
{
    const drs_box padded = with_padding(&snapshot->chunking, points);
    for (drs_pieces parts = drs_chunking_walk(&snapshot->chunking, &padded); drs_pieces_next(&parts);) {
        const drs_box part = drs_box_intersect(&parts.piece, &padded);
        snapshot->checksums[result] += write_part(snapshot, result, &part, points, values);
    }
    snapshot->points_written += drs_box_cells(points);
}

static drs_status report_failure(const drs_snapshot *snapshot, drs_error *err)
{
    const int failure = errno = snapshot->temporary.failure;
    return failure ? drs_file_fail(snapshot->path, err) : DRS_OK;
}

drs_status drs_snapshot_write(drs_snapshot *snapshot, int result, const drs_box *points, const void *values,
                              drs_error *err)
{
    if (drs_box_cells(points) == 0)
        return DRS_OK;
    const drs_field *field =
        snapshot->spec.is_confined ? drs_confined_field(snapshot->problem, snapshot->spec.view, result) : NULL;
    drs_write_queue_acquire(snapshot->queue, &snapshot->temporary);
    if (field)
        write_confined(snapshot, result, field, points, values);
    else
        write_whole(snapshot, result, points, values);
    drs_write_queue_release(snapshot->queue);
    return report_failure(snapshot, err);
}

drs_status drs_snapshot_sync(drs_snapshot *snapshot, drs_error *err)
{
    drs_write_queue_flush(snapshot->queue, &snapshot->temporary);
    if (!snapshot->temporary.failure && snapshot->points_written > 0 && !drs_file_sync(snapshot->temporary.path))
        snapshot->temporary.failure = errno;
    return report_failure(snapshot, err);
}
