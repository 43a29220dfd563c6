#include "io/records/resample.h"

#include "base/box.h"
#include "base/low_pass.h"
#include "base/memory.h"
#include "io/disk/files.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROWS = 32, /* made at once, which share the reading of their rows */
    MOST_WEIGHTS = 1 << 20,
    COLUMNS = 4096
};

static int64_t row_bytes(const drs_trace_rows *rows)
{
    return rows->points * (int64_t)drs_element_bytes(rows->real);
}

drs_trace_rows drs_resample_plan(const drs_trace_rows *from, double interval)
{
    const double *times = from->times;
    const int64_t last = from->count - 1;
    const double end = times[last] + (last > 0 ? (times[last] - times[last - 1]) / 2 : 0);
    const double first = ceil(times[0] / interval * (1 - 1e-12));
    drs_trace_rows to = *from;
    to.offset += from->count * row_bytes(from);
    to.count = (int64_t)(floor(end / interval * (1 + 1e-12)) - first) + 1;
    int64_t *steps = drs_allocate((size_t)to.count, sizeof *steps);
    double *multiples = drs_allocate((size_t)to.count, sizeof *multiples);
    for (int64_t n = 0; n < to.count; n++) {
        multiples[n] = (first + (double)n) * interval;
        const int64_t row = drs_low_pass_row_before(&(drs_low_pass){times, from->count, interval}, multiples[n]);
        steps[n] = from->steps[row + (row < last && multiples[n] > (times[row] + times[row + 1]) / 2)];
    }
    to.steps = steps;
    to.times = multiples;
    return to;
}

/* Rows that are made at once, from `span` rows that begin at `first`. */
typedef struct {
    int64_t count, first, span;
    double *weights; /* `span` for each */
} batch;

static batch next_batch(const drs_trace_rows *from, const double *times, int64_t left, double interval)
{
    const drs_low_pass filter = {from->times, from->count, interval};
    batch rows = {.first = from->count};
    for (int64_t end = 0; rows.count < drs_min(left, MOST_ROWS) && rows.count * rows.span < MOST_WEIGHTS;
         rows.count++) {
        const drs_row_span reach = drs_low_pass_reach(&filter, times[rows.count]);
        rows.first = drs_min(rows.first, reach.low);
        end = drs_max(end, reach.high);
        rows.span = end - rows.first;
    }
    rows.weights = drs_allocate((size_t)(rows.count * rows.span), sizeof(double));
    for (int64_t n = 0; n < rows.count; n++)
        drs_low_pass_weigh(&filter, times[n], (drs_row_span){rows.first, rows.first + rows.span},
                           &rows.weights[n * rows.span]);
    return rows;
}

typedef struct {
    double reals[COLUMNS], values[COLUMNS], sums[MOST_ROWS][COLUMNS];
} workspace;

static bool filter_columns(const drs_trace_rows *from, const batch *rows, int64_t column, int64_t to_offset,
                           workspace *work)
{
    const int64_t width = drs_min(from->points - column, COLUMNS), real_bytes = (int64_t)drs_element_bytes(from->real);
    for (int64_t n = 0; n < rows->count; n++)
        memset(work->sums[n], 0, (size_t)width * sizeof(double));
    for (int64_t row = 0; row < rows->span; row++) {
        const int64_t offset = from->offset + (rows->first + row) * row_bytes(from) + column * real_bytes;
        if (!drs_file_read(from->fd, work->reals, width * real_bytes, offset))
            return false;
        for (int64_t i = 0; i < width; i++)
            work->values[i] = drs_element_at(from->real, work->reals, i);
        for (int64_t n = 0; n < rows->count; n++) {
            const double weight = rows->weights[n * rows->span + row];
            for (int64_t i = 0; weight != 0 && i < width; i++)
                work->sums[n][i] += weight * work->values[i];
        }
    }
    for (int64_t n = 0; n < rows->count; n++) {
        for (int64_t i = 0; i < width; i++)
            drs_real_set(from->real, work->reals, i, work->sums[n][i]);
        const int64_t offset = to_offset + n * row_bytes(from) + column * real_bytes;
        if (!drs_file_write(from->fd, work->reals, width * real_bytes, offset))
            return false;
    }
    return true;
}

bool drs_resample(const drs_trace_rows *from, const drs_trace_rows *to, double interval)
{
    workspace *work = drs_allocate(1, sizeof *work);
    bool succeeded = true;
    for (int64_t done = 0; done < to->count && succeeded;) {
        const batch rows = next_batch(from, &to->times[done], to->count - done, interval);
        for (int64_t column = 0; column < from->points && succeeded; column += COLUMNS)
            succeeded = filter_columns(from, &rows, column, to->offset + done * row_bytes(to), work);
        done += rows.count;
        free(rows.weights);
    }
    free(work);
    return succeeded;
}
