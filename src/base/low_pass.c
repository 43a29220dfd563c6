#include "base/low_pass.h"

#include "base/box.h"

#include <math.h>

enum {
    REACH = 20 /* intervals */
};

int64_t drs_low_pass_row_before(const drs_low_pass *rows, double time)
{
    int64_t low = 0, high = rows->count;
    while (high - low > 1) {
        const int64_t middle = low + (high - low) / 2;
        *(rows->times[middle] <= time ? &low : &high) = middle;
    }
    return low;
}

/* Also of the rows of the mirror images. */
static double time_of(const drs_low_pass *rows, int64_t row)
{
    const int64_t last = rows->count - 1, phase = drs_wrap(row, 2 * last);
    const double spans = (double)(row - phase) / (double)last;
    return spans * (rows->times[last] - rows->times[0]) +
           (phase <= last ? rows->times[phase] : 2 * rows->times[last] - rows->times[2 * last - phase]);
}

/* One new row. */
typedef struct {
    double time;
    double unit;   /* the interval, or the step if that is longer */
    double cutoff; /* as a share of the Nyquist frequency of that */
} filter;

static filter filter_at(const drs_low_pass *from, double time)
{
    const int64_t row = drs_low_pass_row_before(from, time);
    const double step = from->count > 1 ? time_of(from, row + 1) - from->times[row] : 0;
    /* Nothing can alias if no step is left out. */
    return from->interval > step * (1 + 1e-6) ? (filter){time, from->interval, 0.9} : (filter){time, step, 1};
}

/* A sinc under an exponential of a semicircle, which is nearly Kaiser's window and far cheaper. */
static double response(const filter *self, double time)
{
    const double units = (time - self->time) / self->unit, phase = M_PI * self->cutoff * units;
    const double window = exp(5.9 * (sqrt(fmax(1 - units * units / (REACH * REACH), 0)) - 1));
    return phase == 0 ? 1 : window * sin(phase) / phase;
}

/* A row of a mirror image is twice the end row minus the row that it mirrors. `weights` starts at row `first`. */
static void add_weight(int64_t last, int64_t row, double weight, int64_t first, double *weights)
{
    while (row < 0 || row > last) {
        const int64_t end = row < 0 ? 0 : last;
        weights[end - first] += 2 * weight;
        weight = -weight;
        row = 2 * end - row;
    }
    weights[row - first] += weight;
}

drs_row_span drs_low_pass_reach(const drs_low_pass *from, double time)
{
    /* One more unit covers the mirror images of a row that lies past the last. */
    const double reach = (REACH + 1) * filter_at(from, time).unit;
    return (drs_row_span){drs_low_pass_row_before(from, time - reach), drs_low_pass_row_before(from, time + reach) + 1};
}

void drs_low_pass_weigh(const drs_low_pass *from, double time, drs_row_span rows, double *weights)
{
    if (from->count == 1) {
        weights[0] = 1;
        return;
    }
    const filter own = filter_at(from, time);
    double sum = 0;
    for (int direction = -1; direction <= 1; direction += 2)
        for (int64_t row = drs_low_pass_row_before(from, time) + (direction > 0);
             fabs(time_of(from, row) - time) < REACH * own.unit; row += direction) {
            /* Steps differ in length where a run went on with another dt. */
            const double weight =
                response(&own, time_of(from, row)) * (time_of(from, row + 1) - time_of(from, row - 1));
            add_weight(from->count - 1, row, weight, rows.low, weights);
            sum += weight;
        }
    for (int64_t n = 0; n < rows.high - rows.low; n++)
        weights[n] /= sum;
}
