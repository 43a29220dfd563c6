/* Writes a drs_point_list to a device a piece at a time, so that the host never holds all of it. */
#ifndef DRS_KERNEL_POINT_LIST_H
#define DRS_KERNEL_POINT_LIST_H

#include "device/device.h"
#include "kernel/templates/parameters.h"

typedef struct {
    drs_device *device;
    drs_point_list *list;
    int64_t sent;
    int *starts;
    unsigned *marks;
    drs_status status; /* the first failure sticks */
    drs_error *err;
} drs_list_writer;

/* `list` has its count, which is not 0, and its planes. */
drs_list_writer drs_list_begin(drs_device *device, drs_point_list *list, drs_error *err);
/* In the list's order. */
void drs_list_append(drs_list_writer *writer, const drs_point *points, int64_t count);
/* `starts` gets the host's copy of the list's, to free(). */
drs_status drs_list_end(drs_list_writer *writer, int **starts);

/* Leaves the traces alone. */
void drs_list_release(drs_point_list *list, drs_device *device);

/* These return once the bytes are on the device. The second allocates their room. */
drs_status drs_copy_to_device(drs_device *device, void *to, const void *from, int64_t bytes, drs_error *err);
drs_status drs_upload(drs_device *device, const void *data, size_t bytes, const void **out, drs_error *err);

#endif
