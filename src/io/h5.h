/* A thin layer over serial HDF5, in which objects go by their path.
 *
 * The first failure sticks: it is recorded in `err`, later calls do nothing, and drs_h5_close() returns it. */
#ifndef DRS_IO_H5_H
#define DRS_IO_H5_H

#include "base/element.h"
#include "base/error.h"

#include <hdf5.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    DRS_FORMAT_VERSION = 1
};

typedef struct {
    hid_t id;
    const char *name, *verb; /* for messages */
    drs_status status;
    drs_error *err;
} drs_h5;

/* The shape of an array, slowest axis first. A row is what one index of the first axis selects. */
typedef struct {
    int rank;
    hsize_t size[3];
} drs_h5_shape;

/* HDF5 1.10 crashes as it shuts down if a file has failed to close. If it starts after MPI, that is in MPI_Finalize;
 * call this first and it is in exit(), which a program can leave out. */
void drs_h5_start(void);

drs_h5 drs_h5_open(const char *path, drs_error *err);

/* Opens or creates a file to add up to `arrays` arrays of `bytes` in all. That room is reserved first, because HDF5
 * does not survive a failed write. Messages call the file `name`. */
drs_h5 drs_h5_extend(const char *path, const char *name, int arrays, int64_t bytes, drs_error *err);

drs_status drs_h5_close(drs_h5 *file);

/* Returns whether all is still well, given the result of an HDF5 call that was the last one made. */
bool drs_h5_check(drs_h5 *file, int64_t result);

hid_t drs_h5_type(drs_element element);

bool drs_h5_has(drs_h5 *file, const char *object);
bool drs_h5_has_attribute(drs_h5 *file, const char *object, const char *name);

/* An attribute of one value is a scalar. */
void drs_h5_set(drs_h5 *file, const char *object, const char *name, hid_t type, int count, const void *values);
void drs_h5_get(drs_h5 *file, const char *object, const char *name, hid_t type, int count, void *values);

void drs_h5_create_group(drs_h5 *file, const char *group);

/* Returns the offset in the file of its elements, which are contiguous and not yet written. */
int64_t drs_h5_create_array(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape);

/* The same in chunks that follow each other as io/chunks.h describes. Such an array needs HDF5 1.10 to be read. */
int64_t drs_h5_create_chunked(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, drs_h5_shape chunk);

/* `element_bytes` may be NULL. */
drs_h5_shape drs_h5_get_shape(drs_h5 *file, const char *array, size_t *element_bytes);

void drs_h5_write_rows(drs_h5 *file, const char *array, hid_t type, int64_t first, int64_t rows, const void *values);
void drs_h5_read_rows(drs_h5 *file, const char *array, hid_t type, int64_t first, int64_t rows, void *values);

#endif
