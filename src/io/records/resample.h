/* Resamples traces at the multiples of an interval, through the filter of base/low_pass.h. */
#ifndef DRS_IO_RECORDS_RESAMPLE_H
#define DRS_IO_RECORDS_RESAMPLE_H

#include "base/element.h"

#include <stdbool.h>

/* Rows of reals in a plain file, one for each step. */
typedef struct {
    int fd;
    int64_t offset, points, count;
    drs_element real;
    const int64_t *steps;
    const double *times;
} drs_trace_rows;

/* The multiples of the interval from the first row to half a step past the last, each with its nearest step. They are
 * to lie right after the given rows. Release `steps` and `times` with free(). */
drs_trace_rows drs_resample_plan(const drs_trace_rows *from, double interval);

/* Writes those rows. Sets errno on failure. */
bool drs_resample(const drs_trace_rows *from, const drs_trace_rows *to, double interval);

#endif
