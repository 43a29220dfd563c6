#include "base/tally.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    BIN_BITS = 32,
    FRACTION_BITS = 52,
    LEAST_EXPONENT = -1074,
    /* The last word of a sum has a count of this width for each kind of value that is not finite. */
    COUNT_BITS = 21
};

enum {
    NANS,
    POSITIVE_INFINITIES,
    NEGATIVE_INFINITIES
};

/* Some of a tally's bins. The top one takes all that is carried. */
typedef struct {
    int first, count;
} bin_range;

/* Those of floats stand for 2^-178 to 2^142. */
static const bin_range all_bins = {0, DRS_TALLY_BINS}, float_bins = {28, 11};

static const uint64_t sign_bit = UINT64_C(1) << 63;
static const int64_t bin_base = INT64_C(1) << BIN_BITS;
static const int64_t bin_limit = INT64_C(1) << 62;

static uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double value_of_key(uint64_t key)
{
    const uint64_t bits = key & sign_bit ? key & ~sign_bit : ~key;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint64_t greater(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Leaves every bin but the top one in [0, 2^32), so the top one has the sign of the sum. */
static void carry(int64_t *bins, bin_range range)
{
    for (int bin = 0; bin < range.count - 1; bin++) {
        const int64_t digit = bins[bin] & (bin_base - 1);
        bins[bin + 1] += (bins[bin] - digit) / bin_base;
        bins[bin] = digit;
    }
}

static void add_finite(int64_t *bins, bin_range range, uint64_t bits)
{
    const int exponent = (int)((bits & ~sign_bit) >> FRACTION_BITS);
    const uint64_t implicit_one = UINT64_C(1) << FRACTION_BITS;
    const uint64_t mantissa = (bits & (implicit_one - 1)) | (exponent ? implicit_one : 0);
    const int position = exponent ? exponent - 1 : 0;

    unsigned __int128 shifted = (unsigned __int128)mantissa << (position % BIN_BITS);
    bool is_full = false;
    for (int bin = position / BIN_BITS - range.first; shifted; bin++, shifted >>= BIN_BITS) {
        const int64_t digit = (uint32_t)shifted;
        if (digit == 0) /* as are those below the range */
            continue;
        bins[bin] += bits & sign_bit ? -digit : digit;
        is_full |= llabs(bins[bin]) >= bin_limit;
    }
    if (is_full)
        carry(bins, range);
}

void drs_tally_add(drs_tally *tally, double value)
{
    if (isnan(value)) {
        tally->nans = 1;
        return;
    }
    const uint64_t bits = bits_of(value);
    const uint64_t key = bits & sign_bit ? ~bits : bits | sign_bit;
    tally->highest = greater(tally->highest, key);
    tally->lowest = greater(tally->lowest, ~key);
    if (isfinite(value))
        add_finite(tally->bins, all_bins, bits);
    else if (value > 0)
        tally->positive_infinities = 1;
    else
        tally->negative_infinities = 1;
}

void drs_tally_merge(drs_tally *tally, const drs_tally *other)
{
    carry(tally->bins, all_bins); /* two bins near the limit would overflow */
    for (int bin = 0; bin < DRS_TALLY_BINS; bin++)
        tally->bins[bin] += other->bins[bin];
    carry(tally->bins, all_bins);
    tally->nans |= other->nans;
    tally->positive_infinities |= other->positive_infinities;
    tally->negative_infinities |= other->negative_infinities;
    tally->highest = greater(tally->highest, other->highest);
    tally->lowest = greater(tally->lowest, other->lowest);
}

/* Rounds carried bins with a sum of zero or more. The three leading digits hold over 64 bits, so the digits below them
 * can only break a tie, which one sticky bit does as well. A denormal sum fits in two digits and is exact. */
static double round_magnitude(const int64_t *bins, bin_range range)
{
    int top = range.count - 1;
    while (top > 2 && bins[top] == 0)
        top--;
    unsigned __int128 leading = 0;
    for (int bin = top; bin >= top - 2; bin--)
        leading = leading << BIN_BITS | (uint64_t)bins[bin];
    for (int bin = 0; bin < top - 2; bin++)
        leading |= bins[bin] != 0;
    return ldexp((double)leading, BIN_BITS * (range.first + top - 2) + LEAST_EXPONENT);
}

static double round_sum(const int64_t *uncarried, bin_range range)
{
    int64_t bins[DRS_TALLY_BINS];
    memcpy(bins, uncarried, (size_t)range.count * sizeof *bins);
    carry(bins, range);
    if (bins[range.count - 1] >= 0)
        return round_magnitude(bins, range);
    for (int bin = 0; bin < range.count; bin++)
        bins[bin] = -bins[bin];
    carry(bins, range);
    return -round_magnitude(bins, range);
}

/* For a sum with some value that is not finite. */
static double not_finite(bool has_nan, bool has_positive, bool has_negative)
{
    return has_nan || (has_positive && has_negative) ? NAN : has_positive ? INFINITY : -INFINITY;
}

double drs_tally_sum(const drs_tally *tally)
{
    if (tally->nans || tally->positive_infinities || tally->negative_infinities)
        return not_finite(tally->nans, tally->positive_infinities, tally->negative_infinities);
    return round_sum(tally->bins, all_bins);
}

double drs_tally_min(const drs_tally *tally)
{
    return tally->nans ? NAN : value_of_key(~tally->lowest);
}

double drs_tally_max(const drs_tally *tally)
{
    return tally->nans ? NAN : value_of_key(tally->highest);
}

static bin_range bins_of(drs_element real)
{
    return real == DRS_FLOAT32 ? float_bins : all_bins;
}

int64_t drs_totals_words(drs_element real)
{
    return bins_of(real).count + 1;
}

static int64_t *words_of(drs_totals sums, int64_t number)
{
    return sums.words + number * drs_totals_words(sums.real);
}

static int64_t one_of(int kind)
{
    return INT64_C(1) << kind * COUNT_BITS;
}

static bool has_any(int64_t counts, int kind)
{
    return counts / one_of(kind) % (1 << COUNT_BITS) != 0;
}

void drs_totals_add(drs_totals sums, int64_t number, double value)
{
    const bin_range range = bins_of(sums.real);
    int64_t *words = words_of(sums, number);
    if (isfinite(value))
        add_finite(words, range, bits_of(value));
    else
        words[range.count] |= one_of(isnan(value) ? NANS : value > 0 ? POSITIVE_INFINITIES : NEGATIVE_INFINITIES);
}

void drs_totals_merge(drs_totals sums, int64_t number, const drs_tally *tally)
{
    const bin_range range = bins_of(sums.real);
    const int64_t *bins = tally->bins + range.first;
    int64_t *words = words_of(sums, number);
    bool is_full = false;
    for (int bin = 0; bin < range.count; bin++) {
        words[bin] += bins[bin];
        is_full |= llabs(words[bin]) >= bin_limit;
    }
    /* Carrying spreads a negative sum over all higher bins. Modulo 2^64, only the next one adds to the top. */
    if (range.first + range.count < DRS_TALLY_BINS)
        words[range.count - 1] += (int64_t)((uint64_t)bins[range.count] << BIN_BITS);
    if (is_full)
        carry(words, range);
    words[range.count] |= (tally->nans ? one_of(NANS) : 0) |
                          (tally->positive_infinities ? one_of(POSITIVE_INFINITIES) : 0) |
                          (tally->negative_infinities ? one_of(NEGATIVE_INFINITIES) : 0);
}

void drs_totals_carry(drs_totals sums, int64_t count)
{
    for (int64_t number = 0; number < count; number++)
        carry(words_of(sums, number), bins_of(sums.real));
}

double drs_totals_round(drs_totals sums, int64_t number)
{
    const bin_range range = bins_of(sums.real);
    const int64_t *words = words_of(sums, number), counts = words[range.count];
    if (counts != 0)
        return not_finite(has_any(counts, NANS), has_any(counts, POSITIVE_INFINITIES),
                          has_any(counts, NEGATIVE_INFINITIES));
    return round_sum(words, range);
}
