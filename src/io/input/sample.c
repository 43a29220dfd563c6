#include "io/input/sample.h"

#include "base/half.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files and checksums assume a little-endian machine");

static const drs_sample ELEMENT_SAMPLES[] = {
    [DRS_UINT8] = {'u', 1, false},   [DRS_INT8] = {'i', 1, false},  [DRS_UINT16] = {'u', 2, false},
    [DRS_INT16] = {'i', 2, false},   [DRS_INT32] = {'i', 4, false}, [DRS_FLOAT32] = {'f', 4, false},
    [DRS_FLOAT64] = {'f', 8, false},
};

bool drs_sample_is_supported(drs_sample sample)
{
    const bool is_integer = sample.kind == 'u' || sample.kind == 'i';
    const bool is_wide = sample.bytes == 2 || sample.bytes == 4 || sample.bytes == 8;
    return is_integer ? is_wide || sample.bytes == 1 : is_wide && sample.kind == 'f';
}

drs_sample drs_sample_from_element(drs_element element)
{
    return ELEMENT_SAMPLES[element];
}

drs_element drs_sample_element(drs_sample sample)
{
    for (drs_element element = DRS_UINT8; element < DRS_FLOAT64; element++)
        if (ELEMENT_SAMPLES[element].kind == sample.kind && ELEMENT_SAMPLES[element].bytes == sample.bytes)
            return element;
    return DRS_FLOAT64;
}

static void swap_bytes(unsigned char *bytes, int64_t count, int width)
{
    for (unsigned char *sample = bytes; sample < bytes + count * width; sample += width)
        for (int low = 0, high = width - 1; low < high; low++, high--) {
            const unsigned char byte = sample[low];
            sample[low] = sample[high];
            sample[high] = byte;
        }
}

void drs_sample_decode(drs_sample sample, void *values, int64_t count)
{
    unsigned char *bytes = values;
    if (sample.is_swapped)
        swap_bytes(bytes, count, sample.bytes);
    if (drs_sample_element(sample) != DRS_FLOAT64 || (sample.kind == 'f' && sample.bytes == 8))
        return;
    /* Backwards, so that a wide value never lands on a sample that is still to be read. */
    for (int64_t i = count - 1; i >= 0; i--) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + i * sample.bytes, (size_t)sample.bytes);
        double value = sample.kind == 'i' ? (double)(int64_t)bits : (double)bits;
        if (sample.kind == 'f')
            value = drs_half_value((uint16_t)bits);
        memcpy(bytes + i * (int64_t)sizeof value, &value, sizeof value);
    }
}
