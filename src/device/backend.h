/* What a kind of device provides. device.c keeps the accounts and calls this table; `handle` is the backend's own. */
#ifndef DRS_DEVICE_BACKEND_H
#define DRS_DEVICE_BACKEND_H

#include "device/device.h"

#include <sys/queue.h>

typedef struct {
    void (*close)(drs_device *device);
    drs_status (*allocate)(drs_device *device, size_t bytes, void **out, drs_error *err);
    void (*free)(drs_device *device, void *memory, size_t bytes);
    /* NULL where all memory is in reach already. */
    drs_status (*pin)(drs_device *device, void *memory, size_t bytes, drs_error *err);
    void (*unpin)(drs_device *device, void *memory, size_t bytes);
    bool (*reach_peer)(drs_device *device, drs_device *peer);
    /* NULL where processes cannot share memory. */
    bool (*export_memory)(drs_device *device, void *memory, drs_memory_handle *out);
    void *(*import_memory)(drs_device *device, const drs_memory_handle *handle);
    void (*unimport_memory)(drs_device *device, void *memory);

    drs_status (*create_queue)(drs_queue *queue, bool urgent, drs_error *err);
    void (*destroy_queue)(drs_queue *queue);
    drs_status (*copy)(drs_queue *queue, void *to, const void *from, size_t bytes, drs_error *err);
    drs_status (*clear)(drs_queue *queue, void *memory, size_t bytes, drs_error *err);
    drs_status (*drain)(drs_queue *queue, drs_error *err);
    drs_status (*record)(drs_queue *queue, drs_event *event, drs_error *err);
    drs_status (*wait)(drs_queue *queue, drs_event *event, drs_error *err);
    drs_status (*launch)(drs_queue *queue, drs_function *function, const drs_launch_shape *shape,
                         const void *parameters, size_t bytes, drs_error *err);

    drs_status (*create_event)(drs_event *event, drs_error *err); /* may be NULL */
    void (*destroy_event)(drs_event *event);
    drs_status (*test_event)(drs_event *event, bool *done, drs_error *err);
    drs_status (*seconds)(drs_event *start, drs_event *end, double *seconds, drs_error *err);

    drs_status (*load)(drs_module *module, const void *image, size_t bytes, drs_error *err);
    void (*unload)(drs_module *module);
    drs_status (*find_function)(drs_module *module, drs_function *function, drs_error *err);
} drs_device_backend;

typedef LIST_HEAD(drs_range_list, drs_range) drs_range_list;

struct drs_device {
    const drs_device_backend *backend;
    void *handle;
    drs_device_traits traits;
    int64_t budget_bytes, used_bytes, peak_bytes;
    drs_range_list allocations, pins;
    LIST_HEAD(, drs_queue) queues;
};

struct drs_queue {
    drs_device *device;
    void *handle;
    LIST_ENTRY(drs_queue) link;
};

struct drs_event {
    drs_device *device;
    void *handle;
};

struct drs_function {
    char *name;
    void *handle;
    int shared_bytes; /* the most that it has been allowed so far */
    drs_function *next;
};

struct drs_module {
    drs_device *device;
    void *handle;
    drs_function *functions;
};

/* A device with no budget and empty traits. */
drs_device *drs_device_create(const drs_device_backend *backend, void *handle);

#endif
