/* A thread's share of an exact sum, minimum and maximum: the words of base/tally.h. */
#ifndef DRS_TEMPLATES_SUMS_H
#define DRS_TEMPLATES_SUMS_H

#include "dialect.h"

/* The bits of a real, changed so that they sort as it does. */
#if DRS_DOUBLE
typedef drs_word drs_key;
#else
typedef unsigned drs_key;
#endif

typedef union {
    drs_real real;
    drs_key key;
} drs_real_bits;

#define DRS_KEY_SIGN ((drs_key)1 << (8 * sizeof(drs_key) - 1))

DRS_INLINE drs_key key_of(drs_real value)
{
    const drs_real_bits bits = {value};
    return bits.key & DRS_KEY_SIGN ? ~bits.key : bits.key | DRS_KEY_SIGN;
}

/* The key of the same value as a double. */
DRS_INLINE drs_word widened(drs_key key)
{
    drs_real_bits bits;
    bits.key = key & DRS_KEY_SIGN ? key ^ DRS_KEY_SIGN : ~key;
    const drs_word wide = drs_bits_of(bits.real);
    return wide >> 63 ? ~wide : wide | 1ULL << 63;
}

/* Neighbouring values mostly fall into the same three bins, so those stay in registers until one does not. */
typedef struct {
    drs_word parts[3];
    int bin;
    drs_word *words; /* the thread's own, and zero at first */
    double easy;     /* values that could be added without rounding, as most floats can */
    drs_key highest, lowest;
} drs_sum;

DRS_INLINE void drs_sum_flush(drs_sum *sum)
{
    DRS_UNROLL
    for (int part = 0; part < 3; part++) {
        sum->words[sum->bin + part] += sum->parts[part];
        sum->parts[part] = 0;
    }
}

DRS_INLINE void add_to_bins(drs_sum *sum, double value)
{
    const drs_word sign_bit = 1ULL << 63, hidden_bit = 1ULL << 52;
    const drs_word bits = drs_bits_of(value), fraction = bits & (hidden_bit - 1);
    const int exponent = (int)(bits >> 52 & 2047);
    const bool negative = (bits & sign_bit) != 0;
    if (exponent == 2047)
        sum->words[fraction ? DRS_SUM_NANS : negative ? DRS_SUM_NEGATIVE : DRS_SUM_POSITIVE] = 1;
    if (exponent == 2047 || value == 0)
        return;
    const int place = drs_most(exponent, 1) - 1, shift = place & 31;
    if (place >> 5 != sum->bin) {
        drs_sum_flush(sum);
        sum->bin = place >> 5;
    }
    const drs_word magnitude = exponent ? fraction | hidden_bit : fraction;
    const drs_word mantissa = negative ? 0 - magnitude : magnitude;
    sum->parts[0] += mantissa << shift & 0xFFFFFFFFULL;
    sum->parts[1] += mantissa << shift >> 32;
    sum->parts[2] += (drs_word)((drs_whole)mantissa >> 32 >> (32 - shift));
}

/* A NaN spoils the extremes, but then they are NaN anyway. */
DRS_INLINE void drs_sum_add(drs_sum *sum, drs_real value)
{
    if (!DRS_KEEPS) { /* sums along axes have no use for them */
        const drs_key key = key_of(value);
        sum->highest = key > sum->highest ? key : sum->highest;
        sum->lowest = (drs_key)~key > sum->lowest ? ~key : sum->lowest;
    }
    /* Taking the larger part from a rounded sum is exact, so both differences fit only if nothing was rounded. */
    const double total = sum->easy + value;
    if (DRS_DOUBLE) {
        add_to_bins(sum, value);
    } else if ((total - sum->easy == value) & (total - value == sum->easy)) {
        sum->easy = total;
    } else { /* its lowest bits would refuse the next values too */
        add_to_bins(sum, sum->easy);
        sum->easy = value;
    }
}

#if DRS_GPU
/* Adds all of the values, or none if that would round. A sum is exact if rounding up and rounding down agree on it. */
template <int COUNT> DRS_INLINE bool drs_sum_add_easily(drs_sum *sum, const drs_real (&values)[COUNT])
{
    double up = sum->easy, down = sum->easy;
    DRS_UNROLL
    for (int i = 0; i < COUNT; i++) {
        up = __dadd_ru(up, values[i]);
        down = __dadd_rd(down, values[i]);
    }
    sum->easy = up == down ? up : sum->easy;
    return up == down;
}
#endif

/* On a GPU every thread of the warp calls this together, for one tally unless x is kept. */
DRS_INLINE void merge_word(drs_word *total, drs_word word, bool takes_greatest)
{
#if DRS_GPU
    if (!__any_sync(~0U, word != 0))
        return;
    if (DRS_KEEPS & 1) {
        atomicAdd(total, word);
        return;
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        const drs_word other = __shfl_down_sync(~0U, word, distance);
        word = !takes_greatest ? word + other : word > other ? word : other;
    }
    if (DRS_THREAD % 32 == 0 && takes_greatest)
        atomicMax(total, word);
    else if (DRS_THREAD % 32 == 0)
        atomicAdd(total, word);
#else
    *total = !takes_greatest ? *total + word : *total > word ? *total : word;
#endif
}

/* Carries first, so that no thread moves a bin of the tally by 2^32 or more. */
DRS_INLINE void drs_sum_merge(drs_sum *sum, drs_word *tally)
{
    add_to_bins(sum, sum->easy);
    drs_sum_flush(sum);
    if (sum->highest || sum->lowest) {
        sum->words[DRS_SUM_HIGHEST] = widened(sum->highest);
        sum->words[DRS_SUM_LOWEST] = ~widened(~sum->lowest);
    }
    drs_whole carry = 0;
#if DRS_GPU
#pragma unroll 4
#endif
    for (int which = 0; which < DRS_SUM_WORDS; which++) {
        drs_whole word = (drs_whole)sum->words[which];
        if (which < DRS_SUM_BINS)
            word += carry;
        if (which < DRS_SUM_BINS - 1) {
            carry = (word - (int)word) >> 32;
            word = (int)word;
        }
        merge_word(tally + which, (drs_word)word, which >= DRS_SUM_HIGHEST);
    }
}

#endif
