#include "kernel/point_list.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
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

drs_list_writer drs_list_begin(drs_device *device, drs_point_list *list, drs_error *err)
{
    size_t marks = 1024;
    while (marks < 2 * (size_t)list->count && marks < MOST_MARKS)
        marks *= 2;
    list->last_mark = (unsigned)(marks - 1);
    return (drs_list_writer){.device = device,
                             .list = list,
                             .starts = drs_allocate((size_t)list->planes + 1, sizeof(int)),
                             .marks = drs_allocate(marks, sizeof(unsigned)),
                             .status = drs_device_allocate_private(device, list->count * (int64_t)sizeof(drs_point),
                                                                   (void **)&list->points, err),
                             .err = err};
}

void drs_list_append(drs_list_writer *writer, const drs_point *points, int64_t count)
{
    const drs_point_list list = *writer->list;
    for (const drs_point *point = points, *end = points + count; point < end;) {
        const drs_point *first = point;
        const unsigned word = DRS_MARK_WORD(&list, first->x, first->y, first->z);
        while (point < end && point->x >> 4 == first->x >> 4 && point->y == first->y && point->z == first->z)
            point++;
        writer->marks[word] |= 1U << (first->z & 31);
        writer->starts[first->z - list.first_plane + 1] += (int)(point - first);
    }
    if (writer->status == DRS_OK && count > 0)
        writer->status = drs_copy_to_device(writer->device, (drs_point *)list.points + writer->sent, points,
                                            count * (int64_t)sizeof *points, writer->err);
    writer->sent += count;
}

drs_status drs_list_end(drs_list_writer *writer, int **starts)
{
    drs_point_list *list = writer->list;
    for (int plane = 0; plane < list->planes; plane++)
        writer->starts[plane + 1] += writer->starts[plane];
    drs_status status = writer->status;
    if (status == DRS_OK)
        status = drs_upload(writer->device, writer->starts, ((size_t)list->planes + 1) * sizeof(int),
                            (const void **)&list->starts, writer->err);
    if (status == DRS_OK)
        status = drs_upload(writer->device, writer->marks, ((size_t)list->last_mark + 1) * sizeof(unsigned),
                            (const void **)&list->marks, writer->err);
    *starts = writer->starts;
    free(writer->marks);
    return status;
}

void drs_list_release(drs_point_list *list, drs_device *device)
{
    drs_device_free(device, (void *)list->points);
    drs_device_free(device, (void *)list->starts);
    drs_device_free(device, (void *)list->marks);
}
