/* Lets one template compile as CUDA C++, where a block's threads share the work, and as C, where one thread does it
 * all. Expects DRS_DOUBLE to be defined as 0 or 1. */
#ifndef DRS_TEMPLATES_DIALECT_H
#define DRS_TEMPLATES_DIALECT_H

#include "parameters.h"

#if DRS_DOUBLE
typedef double drs_real;
#define DRS_MATH(name) name
#else
typedef float drs_real;
#define DRS_MATH(name) name##f
#endif
typedef long long drs_whole;
typedef unsigned long long drs_word;

#ifdef __cplusplus

#include "hardware.cuh"

#define DRS_GPU 1
#define DRS_INLINE static __device__ __forceinline__
#define DRS_OUTLINE static __device__ __noinline__
#define DRS_TABLE static __device__ constexpr
#define DRS_UNROLL _Pragma("unroll")
#define DRS_UNROLL_ON_GPU DRS_UNROLL
#define DRS_THREAD ((int)threadIdx.x)
#define DRS_THREAD_COUNT ((int)blockDim.x)
#define DRS_BARRIER() __syncthreads()
#ifndef DRS_READ_ONLY
#define DRS_READ_ONLY(pointer) __ldg(pointer)
#endif
#define DRS_MAYBE_UNUSED [[maybe_unused]]

DRS_INLINE drs_word drs_bits_of(double value)
{
    return (drs_word)__double_as_longlong(value);
}

DRS_INLINE double drs_from_bits(drs_word bits)
{
    return __longlong_as_double((long long)bits);
}

#else

#include <math.h>
#include <omp.h>
#include <stdbool.h>
#include <string.h>

#define DRS_GPU 0
#define DRS_INLINE static inline __attribute__((always_inline))
#define DRS_OUTLINE static __attribute__((noinline, unused))
#define DRS_TABLE static const __attribute__((unused))
#define DRS_UNROLL _Pragma("GCC unroll 1024")
#define DRS_UNROLL_ON_GPU
#define DRS_ROLLED _Pragma("GCC unroll 1")
#define DRS_THREAD 0
#define DRS_THREAD_COUNT 1
#define DRS_BARRIER() ((void)0)
#define DRS_READ_ONLY(pointer) (*(pointer))
#define DRS_MAYBE_UNUSED __attribute__((unused))

enum {
    DRS_LANES = (__BIGGEST_ALIGNMENT__ > 16 ? __BIGGEST_ALIGNMENT__ : 16) / sizeof(drs_real) /* of a vector */
};

DRS_INLINE drs_word drs_bits_of(double value)
{
    drs_word bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

DRS_INLINE double drs_from_bits(drs_word bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif

DRS_INLINE int drs_least(int a, int b)
{
    return a < b ? a : b;
}

DRS_INLINE int drs_most(int a, int b)
{
    return a > b ? a : b;
}

DRS_INLINE int drs_wrapped(int value, int divisor)
{
    const int rest = value % divisor;
    return rest < 0 ? rest + divisor : rest;
}

DRS_INLINE int drs_ring_index(const drs_stored *ring, int z)
{
    const int index = z + ring->shift;
    return index >= ring->planes ? index - ring->planes : index;
}

/* The number of the first point in plane z or above. */
DRS_INLINE int drs_points_before(const drs_point_list *list, int z)
{
    return list->planes ? list->starts[drs_most(0, drs_least(z - list->first_plane, list->planes))] : 0;
}

/* The number of the first point from `low` on, among those of one plane up to `high`, that is not before that cell. */
DRS_INLINE int drs_points_search(const drs_point_list *list, int low, int high, int field, int x, int y)
{
    while (low < high) {
        const int middle = low + (high - low) / 2;
        const drs_point *point = list->points + middle;
        const bool is_before = point->field != field ? point->field < field
                               : point->y != y       ? point->y < y
                                                     : point->x < x;
        low = is_before ? middle + 1 : low;
        high = is_before ? high : middle;
    }
    return low;
}

typedef struct {
    int first, end;
} drs_point_range;

/* The points of a field in rows low <= y < high of plane z. */
DRS_INLINE drs_point_range drs_points_in_rows(const drs_point_list *list, int field, int low, int high, int z)
{
    const int end = drs_points_before(list, z + 1), leftmost = -0x7fffffff;
    const int first = drs_points_search(list, drs_points_before(list, z), end, field, leftmost, low);
    const drs_point_range range = {first, drs_points_search(list, first, end, field, leftmost, high)};
    return range;
}

DRS_INLINE bool drs_points_share_cell(const drs_point *a, const drs_point *b)
{
    return a->x == b->x && a->y == b->y && a->z == b->z && a->field == b->field;
}

DRS_INLINE bool drs_is_finite(drs_real value)
{
    return value - value == 0;
}

#endif
