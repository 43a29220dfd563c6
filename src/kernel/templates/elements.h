/* The types in which cells are stored, by their numbers in base/element.h. */
#ifndef DRS_TEMPLATES_ELEMENTS_H
#define DRS_TEMPLATES_ELEMENTS_H

#include "dialect.h"
#if !DRS_GPU /* else hardware.cuh has its functions */
#include "half.h"
#endif

enum {
    DRS_REAL_ELEMENT = DRS_DOUBLE ? 6 : 5,
    DRS_HALF_ELEMENT = 7
};

/* Those that a cast converts. */
#define DRS_EACH_PLAIN_ELEMENT(CASE)                                                                                   \
    CASE(0, unsigned char)                                                                                             \
    CASE(1, signed char) CASE(2, unsigned short) CASE(3, short) CASE(4, int) CASE(5, float) CASE(6, double)

#if !DRS_GPU

/* Compilers do not find x86's conversions by themselves. */
#if defined __F16C__ && !defined __clang__ && !DRS_DOUBLE
#define DRS_CONVERTS_EIGHT
typedef short drs_eight_halves __attribute__((vector_size(16), aligned(2), may_alias));
typedef float drs_eight_reals __attribute__((vector_size(32), aligned(4), may_alias));
#endif

DRS_INLINE void drs_from_halves(drs_real *restrict to, const unsigned short *restrict from, drs_real scale, int count)
{
    int i = 0;
#ifdef DRS_CONVERTS_EIGHT
    for (; i + 8 <= count; i += 8)
        *(drs_eight_reals *)(to + i) = __builtin_ia32_vcvtph2ps256(*(const drs_eight_halves *)(from + i)) * scale;
#endif
    for (; i < count; i++)
        to[i] = (drs_real)drs_half_value(from[i]) * scale;
}

DRS_INLINE void drs_to_halves(unsigned short *restrict to, const drs_real *restrict from, drs_real scale, int count)
{
    int i = 0;
#ifdef DRS_CONVERTS_EIGHT
    for (; i + 8 <= count; i += 8)
        *(drs_eight_halves *)(to + i) =
            __builtin_ia32_vcvtps2ph256(*(const drs_eight_reals *)(from + i) * (1 / scale), 0);
#endif
    for (; i < count; i++)
        to[i] = drs_half_of(from[i] * (1 / scale));
}

/* The value of the nearest half, without leaving the run's precision. */
DRS_INLINE drs_real drs_rounded_to_half(drs_real value, drs_real scale)
{
    const drs_real magnitude = DRS_MATH(fabs)(value) * (1 / scale), least = (drs_real)0x1p-14;
    union {
        drs_real value;
        __typeof__(__builtin_choose_expr(DRS_DOUBLE, 0ULL, 0U)) bits;
    } binade = {magnitude > least ? magnitude : least};
    binade.bits &= DRS_DOUBLE ? 0x7FFULL << 52 : 0xFFU << 23;
    const drs_real large = binade.value * (drs_real)(DRS_DOUBLE ? 0x1p42 : 0x1p13); /* its last place is the half's */
    return DRS_MATH(copysign)((magnitude >= 65520 ? INFINITY : magnitude + large - large) * scale, value);
}

#endif
#endif
