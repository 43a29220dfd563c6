/* The weights that resample a trace at some interval, through a low-pass filter without delay.
 *
 * It keeps frequencies up to 0.8 of the new Nyquist frequency, and removes those above it, both to about 0.1%. It
 * reaches 20 intervals each way; past an end of the trace it reads its mirror image through the end point. */
#ifndef DRS_BASE_LOW_PASS_H
#define DRS_BASE_LOW_PASS_H

#include <stdint.h>

typedef struct {
    const double *times; /* of the trace's rows */
    int64_t count;
    double interval;
} drs_low_pass;

typedef struct {
    int64_t low, high;
} drs_row_span;

/* The last row at or before the time, or the first. */
int64_t drs_low_pass_row_before(const drs_low_pass *rows, double time);
/* Rows that hold all which the sample at that time reads. */
drs_row_span drs_low_pass_reach(const drs_low_pass *from, double time);
/* Fills the zeroed weights of `rows`, which hold at least those. */
void drs_low_pass_weigh(const drs_low_pass *from, double time, drs_row_span rows, double *weights);

#endif
