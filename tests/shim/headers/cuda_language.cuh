/* The part of CUDA C++ that the kernels use, in plain C++. Like NVRTC it offers no standard headers. */
#pragma once

extern "C" {
#include "shim_runtime.h"
}

#define __global__ __attribute__((visibility("default")))
#define __device__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
/* Blocks run one at a time. These are a module's only uninitialised statics, so they make up its .bss section. */
#define __shared__ static

extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];
extern "C" __global__ char *const shim_static_shared[2] = {__bss_start, _end};

typedef decltype(sizeof 0) size_t;
constexpr int warpSize = 32;

struct alignas(16) int4 {
    int x, y, z, w;
};

#define __syncthreads() shim_meet_block(__LINE__)
#define __threadfence() ((void)0)

inline void __syncwarp(unsigned mask = ~0U, int line = __builtin_LINE())
{
    shim_meet_warp(mask, 0, line);
}

inline unsigned __ballot_sync(unsigned mask, int predicate, int line = __builtin_LINE())
{
    const unsigned long long *votes = shim_meet_warp(mask, predicate != 0, line);
    unsigned ballot = 0;
    for (int lane = 0; lane < warpSize; lane++)
        ballot |= unsigned(votes[lane]) << lane;
    return ballot;
}

#define __any_sync(mask, predicate) (__ballot_sync(mask, predicate) != 0)

/* A source outside the thread's own segment of `width` lanes gives it its own value. */
template <class T> T shim_shuffle(unsigned mask, T value, int source, int width, int line)
{
    union {
        unsigned long long bits;
        T value;
    } both = {0};
    both.value = value;
    const unsigned long long *lanes = shim_meet_warp(mask, both.bits, line);
    if (source >= 0 && source < width)
        both.bits = lanes[(threadIdx.x % warpSize & -width) + source];
    return both.value;
}

#define SHIM_SHUFFLE(name, source)                                                                                     \
    template <class T> T name(unsigned mask, T value, int n, int width = warpSize, int line = __builtin_LINE())        \
    {                                                                                                                  \
        return shim_shuffle(mask, value, source, width, line);                                                         \
    }
SHIM_SHUFFLE(__shfl_sync, n &(width - 1))
SHIM_SHUFFLE(__shfl_up_sync, int(threadIdx.x % width) - n % warpSize)
SHIM_SHUFFLE(__shfl_down_sync, int(threadIdx.x % width) + n % warpSize)

template <class T> struct shim_same {
    typedef T type;
};

/* Threads only change where they meet, so plain arithmetic is atomic. */
#define SHIM_ATOMIC(name, result)                                                                                      \
    template <class T> T name(T *place, typename shim_same<T>::type value)                                             \
    {                                                                                                                  \
        const T old = *place;                                                                                          \
        *place = result;                                                                                               \
        return old;                                                                                                    \
    }
SHIM_ATOMIC(atomicAdd, old + value)
SHIM_ATOMIC(atomicMin, value < old ? value : old)
SHIM_ATOMIC(atomicMax, value > old ? value : old)
SHIM_ATOMIC(atomicExch, value)

template <class T> T atomicCAS(T *place, typename shim_same<T>::type expected, typename shim_same<T>::type value)
{
    return *place == expected ? atomicExch(place, value) : *place;
}

#define __ldg(pointer) (*(pointer))

#define __double_as_longlong(value) __builtin_bit_cast(long long, double(value))
#define __longlong_as_double(bits) __builtin_bit_cast(double, (long long)(bits))
#define isfinite __builtin_isfinite
#define memcpy __builtin_memcpy

inline int __clz(int value)
{
    return value ? __builtin_clz(unsigned(value)) : 32;
}

template <class A, class B> auto min(A a, B b)
{
    return b < a ? b : a;
}

template <class A, class B> auto max(A a, B b)
{
    return a < b ? b : a;
}

/* The double and float functions of libm, and CUDA's overload of the first for floats. */
#define SHIM_MATH(name, parameters, arguments)                                                                         \
    extern "C" double name parameters(double) noexcept;                                                                \
    extern "C" float name##f parameters(float) noexcept;                                                               \
    inline float name parameters(float)                                                                                \
    {                                                                                                                  \
        return name##f arguments;                                                                                      \
    }
#define SHIM_ONE(type) (type a)
#define SHIM_TWO(type) (type a, type b)
#define SHIM_THREE(type) (type a, type b, type c)
#define SHIM_UNARY(name) SHIM_MATH(name, SHIM_ONE, (a))
#define SHIM_BINARY(name) SHIM_MATH(name, SHIM_TWO, (a, b))
SHIM_UNARY(sqrt)
SHIM_UNARY(fabs)
SHIM_UNARY(floor)
SHIM_UNARY(ceil)
SHIM_UNARY(trunc)
SHIM_UNARY(rint)
SHIM_UNARY(nearbyint)
SHIM_UNARY(round)
SHIM_UNARY(exp)
SHIM_UNARY(log)
SHIM_UNARY(sin)
SHIM_UNARY(cos)
SHIM_UNARY(tan)
SHIM_UNARY(atan)
SHIM_UNARY(tanh)
SHIM_UNARY(erf)
SHIM_UNARY(sinh)
SHIM_UNARY(cosh)
SHIM_UNARY(asin)
SHIM_UNARY(acos)
SHIM_UNARY(erfc)
SHIM_UNARY(log10)
SHIM_BINARY(atan2)
SHIM_BINARY(pow)
SHIM_BINARY(fmod)
SHIM_BINARY(fmin)
SHIM_BINARY(fmax)
SHIM_BINARY(copysign)
SHIM_MATH(fma, SHIM_THREE, (a, b, c))

/* From the error of the nearest sum. */
inline double __dadd_ru(double a, double b)
{
    const double sum = a + b, of_b = sum - a;
    return (a - (sum - of_b)) + (b - of_b) > 0 ? __builtin_nextafter(sum, __builtin_inf()) : sum;
}

inline double __dadd_rd(double a, double b)
{
    return -__dadd_ru(-a, -b);
}
