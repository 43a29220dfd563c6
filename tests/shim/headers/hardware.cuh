/* Takes the place of src/kernel/templates/hardware.cuh. */
#pragma once

#include "../../../src/base/half.h"

inline char *dynamic_shared()
{
    return shim_dynamic_shared();
}

template <bool WHOLE_LINES = false> inline void copy_async_16(void *shared, const void *global, bool wanted = true)
{
    if (wanted)
        shim_copy_async(shared, global);
}

template <class Real> inline void store_16(Real *global, const Real *values, bool wanted)
{
    struct alignas(16) Bytes {
        Real at[16 / sizeof(Real)];
    };
    for (unsigned i = 0; wanted && i < 16 / sizeof(Real); i++)
        ((Bytes *)global)->at[i] = values[i];
}

template <class Value> inline Value kept_in_register(Value value)
{
    return value;
}

inline void follow_earlier_kernels()
{
}

template <class Element> inline Element *as_it_stands(Element *pointer)
{
    return pointer;
}

inline void copy_async_commit()
{
    shim_copy_commit();
}

template <int PENDING> inline void copy_async_wait()
{
    shim_copy_wait(PENDING);
}

inline void prefetch_l2(const void *)
{
}

template <class Real> inline Real pick(bool first, Real a, Real b)
{
    return first ? a : b;
}

template <int BYTES> struct Bits {
    unsigned words[(BYTES + 3) / 4];
};

template <int BYTES> struct alignas(BYTES) AlignedBytes {
    unsigned char at[BYTES];
};

template <int BYTES, bool ONCE> inline Bits<BYTES> load_bits(const void *global, bool wanted)
{
    Bits<BYTES> bits = {};
    if (wanted)
        memcpy(bits.words, ((const AlignedBytes<BYTES> *)global)->at, BYTES);
    return bits;
}

template <int BYTES> inline void store_bits(void *global, Bits<BYTES> bits, bool wanted)
{
    if (wanted)
        memcpy(((AlignedBytes<BYTES> *)global)->at, bits.words, BYTES);
}

inline unsigned two_halves_of(double low, double high)
{
    return drs_half_of(low) | (unsigned)drs_half_of(high) << 16;
}

template <bool HIGH> inline float value_of_half_in(unsigned word)
{
    return drs_half_value((unsigned short)(HIGH ? word >> 16 : word));
}

inline float rough_reciprocal(float value)
{
    return 1 / (__builtin_fabsf(value) < 0x1p-126F ? __builtin_copysignf(0, value) : value);
}
