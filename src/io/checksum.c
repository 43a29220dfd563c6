#include "io/checksum.h"

#include <string.h>

static const uint64_t GOLDEN = 0x9e3779b97f4a7c15; /* 2^64 / phi, which is odd */

/* Each step can be undone, so a change to any one element always changes the sum. */
static inline uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * GOLDEN;
    value = (value ^ value >> 29) * GOLDEN;
    return value ^ value >> 32;
}

static inline uint64_t sum_elements(const char *elements, size_t element_bytes, int64_t first, int64_t count)
{
    uint64_t sum = 0, key = (uint64_t)first * GOLDEN;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, elements + (size_t)i * element_bytes, element_bytes);
        key += GOLDEN;
        sum += mix(bits ^ key);
    }
    return sum;
}

uint64_t drs_checksum(const void *elements, size_t element_bytes, int64_t first, int64_t count)
{
    /* Constant sizes turn the memcpy into one load. */
    if (element_bytes == 8)
        return sum_elements(elements, 8, first, count);
    if (element_bytes == 4)
        return sum_elements(elements, 4, first, count);
    return sum_elements(elements, 1, first, count);
}
