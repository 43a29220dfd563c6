/* A thin layer over serial HDF5, in which objects go by their path.
 *
 * The first failure sticks: it is recorded in `err`, later calls do nothing, and drs_h5_close() returns it. */
#ifndef DRS_IO_HDF5_H5_H
#define DRS_IO_HDF5_H5_H

#include "base/element.h"
#include "base/error.h"
#include "io/hdf5/h5_driver.h"

#include <hdf5.h>
#include <stdbool.h>
#include <stdint.h>

#define DRS_FIELDS_GROUP "/fields"
#define DRS_REGIONS_GROUP "/regions" /* the values behind the fields that have a region */

enum {
    DRS_FORMAT_VERSION = 2
};

typedef struct {
    hid_t id;
    const char *name, *verb; /* for messages */
    drs_status status;
    drs_error *err;
    drs_h5_driver *driver; /* of a file that is being written */
} drs_h5;

/* The shape of an array, slowest axis first. A row is what one index of the first axis selects. */
typedef struct {
    int rank;
    hsize_t size[3];
} drs_h5_shape;

bool drs_h5_shapes_equal(drs_h5_shape a, drs_h5_shape b);

/* If HDF5 starts after MPI, it shuts down in MPI_Finalize. Call this first, and it lasts until exit(). */
void drs_h5_start(void);

/* Keeps HDF5 from printing its failures until the block ends. Every function here does so by itself. */
#define DRS_H5_QUIETLY                                                                                                 \
    const drs_h5_printer h5_printer __attribute__((cleanup(drs_h5_restore), unused)) = drs_h5_silence()
typedef struct {
    bool was_replaced;
    H5E_auto2_t print;
    void *context;
} drs_h5_printer;
drs_h5_printer drs_h5_silence(void);
void drs_h5_restore(const drs_h5_printer *printer);

drs_h5 drs_h5_open(const char *path, drs_error *err);

/* Opens or creates a file to add up to `arrays` arrays of `bytes` in all. That room is reserved first.
 * Messages call the file `name`. */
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

/* The same in chunks that follow each other as io/hdf5/chunks.h describes. Such an array needs HDF5 1.10 to be read. */
int64_t drs_h5_create_chunked(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, drs_h5_shape chunk);

/* An array whose values are the first `bytes` of a plain file. That is named from the folder of this one. */
void drs_h5_create_external(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, const char *storage,
                            int64_t bytes);

/* Another array of the same file, and where it lies in a larger one. */
typedef struct {
    const char *array;
    drs_h5_shape corner, shape;
} drs_h5_patch;

/* An array that shows these, and zeros elsewhere. It needs HDF5 1.10 to be read. */
void drs_h5_create_virtual(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, const drs_h5_patch *patches,
                           int count);
/* Gives up to `most` of its patches, without their names, and returns their number: 0 for any other kind of array. */
int drs_h5_get_patches(drs_h5 *file, const char *array, drs_h5_patch *patches, int most);

/* `element_bytes` may be NULL. */
drs_h5_shape drs_h5_get_shape(drs_h5 *file, const char *array, size_t *element_bytes);

/* Of the elements of a contiguous array. */
int64_t drs_h5_get_offset(drs_h5 *file, const char *array);

void drs_h5_write_rows(drs_h5 *file, const char *array, hid_t type, int64_t first, int64_t rows, const void *values);
void drs_h5_read_rows(drs_h5 *file, const char *array, hid_t type, int64_t first, int64_t rows, void *values);

#endif
