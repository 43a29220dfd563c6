/* Writes a drs_point_list to a device a piece at a time, so that the host never holds all of it. */
#ifndef DRS_KERNEL_POINT_LIST_H
#define DRS_KERNEL_POINT_LIST_H

#include "device/device.h"
#include "kernel/templates/parameters.h"

/* Piece n has the points from firsts[n] to before firsts[n + 1]. */
typedef struct {
    const int64_t *firsts;
    size_t count;
    /* Gives one piece's, in the list's order. Several threads call it at once. */
    void (*fill)(const void *context, size_t piece, drs_point *out);
    const void *context;
} drs_list_pieces;

enum {
    DRS_PIECE_POINTS = 1 << 16 /* about what a piece should have, to stay in a core's cache */
};

/* `list` has its count, which is not 0, and its planes. `starts` gets the host's copy of the list's, to free(). */
drs_status drs_list_write(drs_device *device, const drs_list_pieces *pieces, drs_point_list *list, int **starts,
                          drs_error *err);

/* Leaves the traces alone. */
void drs_list_release(drs_point_list *list, drs_device *device);

/* These return once the bytes are on the device. The second allocates their room. */
drs_status drs_copy_to_device(drs_device *device, void *to, const void *from, int64_t bytes, drs_error *err);
drs_status drs_upload(drs_device *device, const void *data, size_t bytes, const void **out, drs_error *err);

#endif
