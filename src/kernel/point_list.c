#include "kernel/point_list.h"

#include "base/box.h"
#include "base/host.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "store/buffer.h"

#include <stdlib.h>

enum {
    STAGED_POINTS = 32 * DRS_PIECE_POINTS,
    MOST_MARKS = 1 << 23 /* enough for every 16 x 1 x 32 cells of 2^32 */
};

drs_status drs_copy_to_device(drs_device *device, void *to, const void *from, int64_t bytes, drs_error *err)
{
    drs_queue *queue = NULL;
    drs_status status = drs_queue_create(device, false, &queue, err);
    if (status == DRS_OK)
        status = drs_queue_copy(queue, to, from, bytes, err);
    if (status == DRS_OK)
        status = drs_queue_drain(queue, err);
    drs_queue_destroy(queue);
    return status;
}

drs_status drs_upload(drs_device *device, const void *data, size_t bytes, const void **out, drs_error *err)
{
    void *copy = NULL;
    const drs_status status = drs_device_allocate_private(device, (int64_t)bytes, &copy, err);
    *out = copy;
    return status == DRS_OK ? drs_copy_to_device(device, copy, data, (int64_t)bytes, err) : status;
}

typedef struct {
    const drs_list_pieces *pieces;
    const drs_point_list *list;
    int *counts; /* by plane */
    unsigned *marks;
    drs_point *staging;
    size_t first; /* the piece at its start */
} writer;

/* Other pieces may have points in the same planes, and the same marks. */
static void note_points(const writer *self, const drs_point *point, const drs_point *end)
{
    while (point < end) {
        const drs_point *first = point;
        const unsigned bit = 1U << (first->z & 31);
        for (; point < end && point->z == first->z; point++) {
            unsigned *word = &self->marks[DRS_MARK_WORD(self->list, point->x, point->y, point->z)];
            if (!(__atomic_load_n(word, __ATOMIC_RELAXED) & bit))
                __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
        }
        __atomic_fetch_add(&self->counts[first->z - self->list->first_plane], (int)(point - first), __ATOMIC_RELAXED);
    }
}

static drs_status stage_piece(void *context, size_t number, drs_error *err)
{
    (void)err;
    const writer *self = context;
    const int64_t *firsts = self->pieces->firsts + self->first;
    drs_point *points = self->staging + (firsts[number] - firsts[0]);
    self->pieces->fill(self->pieces->context, self->first + number, points);
    note_points(self, points, points + (firsts[number + 1] - firsts[number]));
    return DRS_OK;
}

static drs_status send_pieces(writer *self, drs_device *device, int64_t room, drs_error *err)
{
    const int64_t *firsts = self->pieces->firsts;
    drs_status status = DRS_OK;
    for (size_t end = 0; end < self->pieces->count && status == DRS_OK; self->first = end) {
        while (end < self->pieces->count && firsts[end + 1] - firsts[self->first] <= room)
            end++;
        status = drs_work_in_parallel(stage_piece, self, end - self->first, err);
        if (status == DRS_OK)
            status = drs_copy_to_device(device, (drs_point *)self->list->points + firsts[self->first], self->staging,
                                        (firsts[end] - firsts[self->first]) * (int64_t)sizeof(drs_point), err);
    }
    return status;
}

static drs_status write_points(writer *self, drs_device *device, drs_error *err)
{
    int64_t room = drs_min(self->list->count, STAGED_POINTS);
    for (size_t piece = 0; piece < self->pieces->count; piece++)
        room = drs_max(room, self->pieces->firsts[piece + 1] - self->pieces->firsts[piece]);
    drs_buffer staging = {0};
    drs_status status = drs_buffer_create(room * (int64_t)sizeof(drs_point), DRS_ANY_NODE, NULL, &staging, err);
    self->staging = staging.data;
    /* Pinning pays if the memory is used again, and copies work without it. */
    if (status == DRS_OK && room < self->list->count)
        (void)drs_device_pin(device, staging.data, staging.bytes, &(drs_error){""});
    if (status == DRS_OK)
        status = send_pieces(self, device, room, err);
    drs_device_unpin(device, staging.data);
    drs_buffer_destroy(&staging);
    return status;
}

drs_status drs_list_write(drs_device *device, const drs_list_pieces *pieces, drs_point_list *list, int **starts,
                          drs_error *err)
{
    size_t marks = 1024;
    while (marks < 2 * (size_t)list->count && marks < MOST_MARKS)
        marks *= 2;
    list->last_mark = (unsigned)(marks - 1);
    *starts = drs_allocate((size_t)list->planes + 1, sizeof **starts);
    writer self = {
        .pieces = pieces, .list = list, .counts = *starts + 1, .marks = drs_allocate(marks, sizeof(unsigned))};
    drs_status status =
        drs_device_allocate_private(device, list->count * (int64_t)sizeof(drs_point), (void **)&list->points, err);
    if (status == DRS_OK)
        status = write_points(&self, device, err);
    for (int plane = 0; plane < list->planes; plane++)
        (*starts)[plane + 1] += (*starts)[plane];
    if (status == DRS_OK)
        status =
            drs_upload(device, *starts, ((size_t)list->planes + 1) * sizeof(int), (const void **)&list->starts, err);
    if (status == DRS_OK)
        status = drs_upload(device, self.marks, marks * sizeof(unsigned), (const void **)&list->marks, err);
    free(self.marks);
    return status;
}

void drs_list_release(drs_point_list *list, drs_device *device)
{
    drs_device_free(device, (void *)list->points);
    drs_device_free(device, (void *)list->starts);
    drs_device_free(device, (void *)list->marks);
}
