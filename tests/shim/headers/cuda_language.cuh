/* The part of CUDA C++ that the kernels use, in plain C++. Like NVRTC it offers no standard headers. */
#pragma once

extern "C" {
#include "shim_runtime.h"
}

#define __global__ __attribute__((visibility("default")))
#define __device__
#define __host__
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

#define SHIM_VECTORS(name, type)                                                                                       \
    struct alignas(2 * sizeof(type)) name##2                                                                           \
    {                                                                                                                  \
        type x, y;                                                                                                     \
    };                                                                                                                 \
    struct alignas(16) name##4                                                                                         \
    {                                                                                                                  \
        type x, y, z, w;                                                                                               \
    };                                                                                                                 \
    inline name##2 make_##name##2(type x, type y)                                                                      \
    {                                                                                                                  \
        return {x, y};                                                                                                 \
    }                                                                                                                  \
    inline name##4 make_##name##4(type x, type y, type z, type w)                                                      \
    {                                                                                                                  \
        return {x, y, z, w};                                                                                           \
    }
SHIM_VECTORS(int, int)
SHIM_VECTORS(uint, unsigned)
SHIM_VECTORS(float, float)
SHIM_VECTORS(double, double)

#define __syncthreads() ((void)shim_meet_block(0, __LINE__))
#define __syncthreads_count(predicate) shim_meet_block(!!(predicate), __LINE__)
#define __syncthreads_or(predicate) (__syncthreads_count(predicate) != 0)
#define __syncthreads_and(predicate) (__syncthreads_count(!(predicate)) == 0)
#define __threadfence() ((void)0)
#define __threadfence_block() ((void)0)
#define __threadfence_system() ((void)0)
#define __nanosleep(ns) ((void)0)
#define __trap() __builtin_trap()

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
#define __all_sync(mask, predicate) (__ballot_sync(mask, !(predicate)) == 0)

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
SHIM_SHUFFLE(__shfl_xor_sync, int(threadIdx.x % width) ^ n)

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
SHIM_ATOMIC(atomicOr, old | value)
SHIM_ATOMIC(atomicAnd, old &value)
SHIM_ATOMIC(atomicExch, value)

template <class T> T atomicCAS(T *place, typename shim_same<T>::type expected, typename shim_same<T>::type value)
{
    return *place == expected ? atomicExch(place, value) : *place;
}

#define __ldg(pointer) (*(pointer))
#define __ldcg(pointer) (*(pointer))
#define __ldcs(pointer) (*(pointer))
#define __stcg(pointer, value) ((void)(*(pointer) = (value)))
#define __stcs(pointer, value) ((void)(*(pointer) = (value)))

#define __double_as_longlong(value) __builtin_bit_cast(long long, double(value))
#define __longlong_as_double(bits) __builtin_bit_cast(double, (long long)(bits))
#define __float_as_int(value) __builtin_bit_cast(int, float(value))
#define __int_as_float(bits) __builtin_bit_cast(float, int(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, float(value))
#define __uint_as_float(bits) __builtin_bit_cast(float, unsigned(bits))
#define __umulhi(a, b) unsigned((unsigned long long)unsigned(a) * unsigned(b) >> 32)
#define __popc __builtin_popcount
#define __ffs __builtin_ffs
#define isnan __builtin_isnan
#define isinf __builtin_isinf
#define isfinite __builtin_isfinite
#define signbit __builtin_signbit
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
SHIM_BINARY(atan2)
SHIM_BINARY(pow)
SHIM_BINARY(fmod)
SHIM_BINARY(fmin)
SHIM_BINARY(fmax)
SHIM_BINARY(copysign)
SHIM_MATH(fma, SHIM_THREE, (a, b, c))
