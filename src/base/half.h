/* IEEE binary16, as its bits. CPU kernels compile this file too, so it includes nothing, and has no branch that would
 * keep a loop from being vectorised. */
#ifndef DRS_BASE_HALF_H
#define DRS_BASE_HALF_H

static inline __attribute__((always_inline)) float drs_half_value(unsigned short half)
{
    union {
        float value;
        unsigned bits;
    } result = {(float)(half & 0x3FF) * 0x1p-24F};
    const unsigned exponent = half & 0x7C00U, bias = exponent == 0x7C00U ? 224U << 23 : 112U << 23;
    result.bits = (exponent ? ((half & 0x7FFFU) << 13) + bias : result.bits) | (half & 0x8000U) << 16;
    return result.value;
}

/* To nearest, and ties to even. From 65,520 on that is infinity. */
static inline __attribute__((always_inline)) unsigned short drs_half_of(double value)
{
    const double magnitude = __builtin_fabs(value), bounded = magnitude < 0x1p16 ? magnitude : 0x1p16;
    union {
        double value;
        unsigned long long bits;
    } given = {value}, binade = {bounded > 0x1p-14 ? bounded : 0x1p-14}, sum;
    binade.bits &= 0x7FFULL << 52;
    sum.value = bounded + binade.value * 0x1p42; /* whose last place is that of the half */
    const unsigned long long bits = (binade.bits >> 42) - ((1023 - 14) << 10) + (sum.bits & 0xFFF);
    return (unsigned short)((value != value ? 0x7E00 : bits) | (given.bits >> 48 & 0x8000));
}

#endif
