/* The transcendental functions. A CPU takes those of SLEEF that give the same bits at any width and on any processor,
 * as the interpreter does. So it makes no difference which cells the compiler puts into a vector. */
#ifndef DRS_TEMPLATES_FUNCTIONS_H
#define DRS_TEMPLATES_FUNCTIONS_H

#include "dialect.h"

#if DRS_GPU

#define DRS_FUNCTION(name) name

#else

#define DRS_FUNCTION(name) drs_##name

#define DRS_SLEEF(name, lanes, accuracy, form) "Sleef_cinz_" name #lanes "_" #accuracy #form

/* GCC calls a vector form by the name that x86's vector ABI derives from the scalar one's. */
#if defined __x86_64__ && !defined __clang__
#define DRS_HAS_VECTOR_FORMS __attribute__((simd("notinbranch")))
#define DRS_VECTOR_FORM(abi, lanes, form, name, accuracy, arguments)                                                   \
    __asm__(".set _ZGV" #abi "N" #lanes #arguments                                                                     \
            "_" DRS_SLEEF(name, 1, accuracy, purec) ", " DRS_SLEEF(name, lanes, accuracy, form));
#else
#define DRS_HAS_VECTOR_FORMS
#define DRS_VECTOR_FORM(...)
#endif

#define DRS_DECLARE(type, function, name, accuracy, arguments, narrow, middle, wide, ...)                              \
    DRS_HAS_VECTOR_FORMS __attribute__((const, nothrow))                                                               \
    type function(__VA_ARGS__) __asm__(DRS_SLEEF(name, 1, accuracy, purec));                                           \
    DRS_VECTOR_FORM(b, narrow, sse2, name, accuracy, arguments)                                                        \
    DRS_VECTOR_FORM(c, middle, avx, name, accuracy, arguments)                                                         \
    DRS_VECTOR_FORM(d, middle, avx, name, accuracy, arguments)                                                         \
    DRS_VECTOR_FORM(e, wide, avx512fnofma, name, accuracy, arguments)

#define DRS_OF_ONE(name, accuracy)                                                                                     \
    DRS_DECLARE(float, drs_##name##f, #name "f", accuracy, v, 4, 8, 16, float)                                         \
    DRS_DECLARE(double, drs_##name, #name "d", accuracy, v, 2, 4, 8, double)
#define DRS_OF_TWO(name, accuracy)                                                                                     \
    DRS_DECLARE(float, drs_##name##f, #name "f", accuracy, vv, 4, 8, 16, float, float)                                 \
    DRS_DECLARE(double, drs_##name, #name "d", accuracy, vv, 2, 4, 8, double, double)

/* SLEEF's overflow where exp does, which is too soon. That far out, |f(a)| = 2 f(a / 2)^2. */
#define DRS_HALVING(type, name, suffix, far)                                                                           \
    DRS_INLINE type drs_##name##suffix(type a)                                                                         \
    {                                                                                                                  \
        const bool is_far = fabs##suffix(a) > far;                                                                     \
        const type value = drs_near_##name##suffix(a * (is_far ? 0.5f : 1.0f));                                        \
        return value * (is_far ? 2 * fabs##suffix(value) : 1);                                                         \
    }
#define DRS_HYPERBOLIC(name)                                                                                           \
    DRS_DECLARE(float, drs_near_##name##f, #name "f", u10, v, 4, 8, 16, float)                                         \
    DRS_DECLARE(double, drs_near_##name, #name "d", u10, v, 2, 4, 8, double)                                           \
    DRS_HALVING(float, name, f, 88)                                                                                    \
    DRS_HALVING(double, name, , 709)

DRS_OF_ONE(exp, u10)
DRS_OF_ONE(log, u10)
DRS_OF_ONE(sin, u10)
DRS_OF_ONE(cos, u10)
DRS_OF_ONE(tan, u10)
DRS_OF_ONE(atan, u10)
DRS_OF_ONE(tanh, u10)
DRS_OF_ONE(erf, u10)
DRS_HYPERBOLIC(sinh)
DRS_HYPERBOLIC(cosh)
DRS_OF_ONE(asin, u10)
DRS_OF_ONE(acos, u10)
DRS_OF_ONE(erfc, u15)
DRS_OF_ONE(log10, u10)
DRS_OF_TWO(atan2, u10)
DRS_OF_TWO(pow, u10)

#endif
#endif
