#include "base/tally.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    BIN_BITS = 32,
    FRACTION_BITS = 52,
    LEAST_EXPONENT = -1074,
    TOP_BIN = DRS_TALLY_BINS - 1
};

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
static void carry(int64_t bins[DRS_TALLY_BINS])
{
    for (int bin = 0; bin < TOP_BIN; bin++) {
        const int64_t digit = bins[bin] & (bin_base - 1);
        bins[bin + 1] += (bins[bin] - digit) / bin_base;
        bins[bin] = digit;
    }
}

static void add_finite(int64_t bins[DRS_TALLY_BINS], uint64_t bits)
{
    const int exponent = (int)((bits & ~sign_bit) >> FRACTION_BITS);
    const uint64_t implicit_one = UINT64_C(1) << FRACTION_BITS;
    const uint64_t mantissa = (bits & (implicit_one - 1)) | (exponent ? implicit_one : 0);
    const int position = exponent ? exponent - 1 : 0;

    unsigned __int128 shifted = (unsigned __int128)mantissa << (position % BIN_BITS);
    bool is_full = false;
    for (int bin = position / BIN_BITS; shifted; bin++, shifted >>= BIN_BITS) {
        const int64_t digit = (uint32_t)shifted;
        bins[bin] += bits & sign_bit ? -digit : digit;
        is_full |= llabs(bins[bin]) >= bin_limit;
    }
    if (is_full)
        carry(bins);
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
        add_finite(tally->bins, bits);
    else if (value > 0)
        tally->positive_infinities = 1;
    else
        tally->negative_infinities = 1;
}

void drs_tally_merge(drs_tally *tally, const drs_tally *other)
{
    carry(tally->bins); /* two bins near the limit would overflow */
    for (int bin = 0; bin < DRS_TALLY_BINS; bin++)
        tally->bins[bin] += other->bins[bin];
    carry(tally->bins);
    tally->nans |= other->nans;
    tally->positive_infinities |= other->positive_infinities;
    tally->negative_infinities |= other->negative_infinities;
    tally->highest = greater(tally->highest, other->highest);
    tally->lowest = greater(tally->lowest, other->lowest);
}

/* Rounds carried bins with a sum of zero or more. The three leading digits hold over 64 bits, so the digits below them
 * can only break a tie, which one sticky bit does as well. A denormal sum fits in two digits and is exact. */
static double round_magnitude(const int64_t bins[DRS_TALLY_BINS])
{
    int top = TOP_BIN;
    while (top > 2 && bins[top] == 0)
        top--;
    unsigned __int128 leading = 0;
    for (int bin = top; bin >= top - 2; bin--)
        leading = leading << BIN_BITS | (uint64_t)bins[bin];
    for (int bin = 0; bin < top - 2; bin++)
        leading |= bins[bin] != 0;
    return ldexp((double)leading, BIN_BITS * (top - 2) + LEAST_EXPONENT);
}

double drs_tally_sum(const drs_tally *tally)
{
    if (tally->nans || (tally->positive_infinities && tally->negative_infinities))
        return NAN;
    if (tally->positive_infinities || tally->negative_infinities)
        return tally->positive_infinities ? INFINITY : -INFINITY;

    int64_t bins[DRS_TALLY_BINS];
    memcpy(bins, tally->bins, sizeof bins);
    carry(bins);
    if (bins[TOP_BIN] >= 0)
        return round_magnitude(bins);
    for (int bin = 0; bin < DRS_TALLY_BINS; bin++)
        bins[bin] = -bins[bin];
    carry(bins);
    return -round_magnitude(bins);
}

double drs_tally_min(const drs_tally *tally)
{
    return tally->nans ? NAN : value_of_key(~tally->lowest);
}

double drs_tally_max(const drs_tally *tally)
{
    return tally->nans ? NAN : value_of_key(tally->highest);
}
