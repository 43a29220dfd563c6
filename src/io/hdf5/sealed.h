/* HDF5 arrays that carry their own checksum, as the attribute `checksum`. Failures stick to the file (see
 * io/hdf5/h5.h). */
#ifndef DRS_IO_HDF5_SEALED_H
#define DRS_IO_HDF5_SEALED_H

#include "io/hdf5/h5.h"

/* For an array that was written by other means. */
void drs_sealed_set_checksum(drs_h5 *file, const char *array, uint64_t checksum);

/* Fails the file unless that is the array's recorded checksum. */
void drs_sealed_expect(drs_h5 *file, const char *array, uint64_t checksum);

void drs_sealed_put(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, const void *values);

/* The same from a plain file, a block at a time. */
void drs_sealed_put_file(drs_h5 *file, const char *array, hid_t type, drs_h5_shape shape, int fd, int64_t offset);

/* Copies the first `rows` rows of an array to a plain file, and returns their checksum. */
uint64_t drs_sealed_get_file(drs_h5 *file, const char *array, hid_t type, int64_t rows, int fd, int64_t offset);

/* Text is an array of bytes. The result is never NULL; release it with free(). */
void drs_sealed_put_text(drs_h5 *file, const char *array, const char *text);
char *drs_sealed_get_text(drs_h5 *file, const char *array);

/* Checks every array whose path does not start with `skipped`, but for the regions, which their fields vouch for. */
void drs_sealed_verify(drs_h5 *file, const char *skipped);

#endif
