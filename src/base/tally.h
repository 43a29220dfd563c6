/* The exact sum, minimum and maximum of many doubles. The results do not depend on the order of the values or on how
 * they were grouped, and so not on the decomposition. A zeroed struct is an empty tally. Kernels fill the same layout.
 */
#ifndef DRS_BASE_TALLY_H
#define DRS_BASE_TALLY_H

#include "base/element.h"

enum {
    DRS_TALLY_BINS = 68
};

typedef struct {
    /* The finite values add up to the sum of bins[b] * 2^(32 b - 1074). A value moves a bin by less than 2^32, so a
     * kernel may add 2^30 values to an empty tally without carrying. */
    int64_t bins[DRS_TALLY_BINS];
    uint64_t nans, positive_infinities, negative_infinities; /* nonzero if any was seen */
    /* The greatest key(v) and the greatest ~key(v) over all values but NaN, where key(v) is ~bits for a value with the
     * sign bit set and bits | 2^63 otherwise. */
    uint64_t highest, lowest;
} drs_tally;

void drs_tally_add(drs_tally *tally, double value);
void drs_tally_merge(drs_tally *tally, const drs_tally *other);

/* Each is NaN if any value was. The sum is rounded once, to nearest. */
double drs_tally_sum(const drs_tally *tally);
double drs_tally_min(const drs_tally *tally);
double drs_tally_max(const drs_tally *tally);

/* Many exact sums of reals of one type. Each is a tally without the extremes, and without the bins that such reals
 * never reach. Zeroed words are empty sums. After drs_totals_carry, the words of up to 2^20 sets may be added one by
 * one. */
typedef struct {
    drs_element real;
    int64_t *words;
} drs_totals;

/* Of one sum. */
int64_t drs_totals_words(drs_element real);
void drs_totals_add(drs_totals sums, int64_t number, double value);
void drs_totals_merge(drs_totals sums, int64_t number, const drs_tally *tally);
void drs_totals_carry(drs_totals sums, int64_t count);
/* As drs_tally_sum. */
double drs_totals_round(drs_totals sums, int64_t number);

#endif
