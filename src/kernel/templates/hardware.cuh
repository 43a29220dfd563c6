/* All inline PTX, each piece behind a check of the architecture. */
#pragma once

static __device__ __forceinline__ char *dynamic_shared()
{
    extern __shared__ __align__(128) char block_memory[];
    return block_memory;
}

/* A kernel may start while the one before it ends (drs_launch_shape), and must call this before it touches memory. That
 * one never lets it start sooner, since blocks that wait then crowd onto the processors that are free first. */
static __device__ __forceinline__ void follow_earlier_kernels()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* Predicated here, since a branch around it would split the block of code that the compiler schedules. Asking for whole
 * lines brings in the neighbour's rim early: 5% faster with one input, slower with several, which crowd L2. */
template <bool WHOLE_LINES>
static __device__ __forceinline__ void copy_async_16(void *shared, const void *global, bool wanted)
{
#if __CUDA_ARCH__ >= 800
    const unsigned address = (unsigned)__cvta_generic_to_shared(shared);
    if (WHOLE_LINES)
        asm volatile(
            "{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.cg.shared.global.L2::128B [%0], [%1], 16; }" ::"r"(
                address),
            "l"(global), "r"((int)wanted)
            : "memory");
    else
        asm volatile(
            "{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(address),
            "l"(global), "r"((int)wanted)
            : "memory");
#else
    if (wanted)
        *(int4 *)shared = __ldg((const int4 *)global);
#endif
}

static __device__ __forceinline__ void store_16(float *global, const float *values, bool wanted)
{
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0; @p st.global.v4.f32 [%0], {%1, %2, %3, %4}; }" ::"l"(global),
                 "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "r"((int)wanted));
}

static __device__ __forceinline__ void store_16(double *global, const double *values, bool wanted)
{
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0; @p st.global.v2.f64 [%0], {%1, %2}; }" ::"l"(global),
                 "d"(values[0]), "d"(values[1]), "r"((int)wanted));
}

/* A select that stays one. As a branch it would cost registers, for the copies where the two paths meet. */
static __device__ __forceinline__ float pick(bool first, float a, float b)
{
    asm("{ .reg .pred p; setp.ne.b32 p, %2, 0; selp.f32 %0, %1, %0, p; }" : "+f"(b) : "f"(a), "r"((int)first));
    return b;
}

static __device__ __forceinline__ double pick(bool first, double a, double b)
{
    asm("{ .reg .pred p; setp.ne.b32 p, %2, 0; selp.f64 %0, %1, %0, p; }" : "+d"(b) : "d"(a), "r"((int)first));
    return b;
}

/* The compiler computes a cheap value again in every trip of a loop, but not one that has been through a shuffle. */
template <class Value> static __device__ __forceinline__ Value kept_in_register(Value value)
{
    return __shfl_sync(__activemask(), value, threadIdx.x % 32);
}

/* The compiler does not regroup a sum across this. It would work out the addresses of an array's taps one by one. */
template <class Element> static __device__ __forceinline__ Element *as_it_stands(Element *pointer)
{
    asm("" : "+l"(pointer));
    return pointer;
}

static __device__ __forceinline__ void copy_async_commit()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Returns when at most PENDING of this thread's committed groups of copies are unfinished. */
template <int PENDING> static __device__ __forceinline__ void copy_async_wait()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

static __device__ __forceinline__ void prefetch_l2(const void *global)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

template <int BYTES> struct Bits {
    unsigned words[(BYTES + 3) / 4];
};

#define DRS_IF_WANTED(operand, instruction) "{ .reg .pred p; setp.ne.b32 p, %" #operand ", 0; @p " instruction "; }"

#define DRS_LOAD_BITS(kind, ...)                                                                                       \
    if constexpr (BYTES == 16)                                                                                         \
        asm __VA_ARGS__(DRS_IF_WANTED(5, "ld.global" kind ".v4.b32 {%0, %1, %2, %3}, [%4]")                            \
                        : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])                                               \
                        : "l"(global), "r"((int)wanted));                                                              \
    else if constexpr (BYTES == 8 && DRS_DOUBLE) /* two words would have to be moved to where a double may lie */      \
        asm __VA_ARGS__(DRS_IF_WANTED(2, "ld.global" kind ".b64 %0, [%1]")                                             \
                        : "+l"(pair)                                                                                   \
                        : "l"(global), "r"((int)wanted));                                                              \
    else if constexpr (BYTES == 8)                                                                                     \
        asm __VA_ARGS__(DRS_IF_WANTED(3, "ld.global" kind ".v2.b32 {%0, %1}, [%2]")                                    \
                        : "+r"(w[0]), "+r"(w[1])                                                                       \
                        : "l"(global), "r"((int)wanted));                                                              \
    else                                                                                                               \
        asm __VA_ARGS__(DRS_IF_WANTED(2, "ld.global" kind ".u%3 %0, [%1]")                                             \
                        : "+r"(w[0])                                                                                   \
                        : "l"(global), "r"((int)wanted), "n"(8 * BYTES))

/* Zeros unless it is wanted. What is read ONCE leaves the caches first, and is read before any store that follows. */
template <int BYTES, bool ONCE> static __device__ __forceinline__ Bits<BYTES> load_bits(const void *global, bool wanted)
{
    Bits<BYTES> bits = {};
    unsigned *w = bits.words;
    unsigned long long pair = 0;
    if constexpr (ONCE) {
        DRS_LOAD_BITS(".cs", volatile);
    } else {
        DRS_LOAD_BITS(".nc", );
    }
    if constexpr (BYTES == 8 && DRS_DOUBLE)
        return {(unsigned)pair, (unsigned)(pair >> 32)};
    return bits;
}

/* These too leave first, which keeps the rows that other blocks will read. */
template <int BYTES> static __device__ __forceinline__ void store_bits(void *global, Bits<BYTES> bits, bool wanted)
{
    const unsigned *w = bits.words;
    if constexpr (BYTES == 16)
        asm volatile(DRS_IF_WANTED(5, "st.global.cs.v4.b32 [%0], {%1, %2, %3, %4}")::"l"(global), "r"(w[0]), "r"(w[1]),
                     "r"(w[2]), "r"(w[3]), "r"((int)wanted));
    else if constexpr (BYTES == 8)
        asm volatile(DRS_IF_WANTED(3, "st.global.cs.v2.b32 [%0], {%1, %2}")::"l"(global), "r"(w[0]), "r"(w[1]),
                     "r"((int)wanted));
    else
        asm volatile(DRS_IF_WANTED(2, "st.global.cs.u%3 [%0], %1")::"l"(global), "r"(w[0]), "r"((int)wanted),
                     "n"(8 * BYTES));
}

/* As in base/half.h. */
static __device__ __forceinline__ float drs_half_value(unsigned short half)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

static __device__ __forceinline__ unsigned short drs_half_of(float value)
{
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

static __device__ __forceinline__ unsigned short drs_half_of(double value)
{
    unsigned short half;
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half) : "d"(value));
    return half;
}

template <class Real> static __device__ __forceinline__ unsigned two_halves_of(Real low, Real high)
{
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(Real) == 4) {
        unsigned both;
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
        return both;
    }
#endif
    return drs_half_of(low) | (unsigned)drs_half_of(high) << 16;
}

/* Taken apart here, the word's half becomes an operand of the conversion, and costs no instruction. */
template <bool HIGH> static __device__ __forceinline__ float value_of_half_in(unsigned word)
{
    float value;
    if constexpr (HIGH)
        asm("{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, high; }" : "=f"(value) : "r"(word));
    else
        asm("{ .reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, low; }" : "=f"(value) : "r"(word));
    return value;
}

static __device__ __forceinline__ float rough_reciprocal(float value)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}
