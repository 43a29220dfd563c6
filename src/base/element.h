/* The types in which a field's cells are stored. */
#ifndef DRS_BASE_ELEMENT_H
#define DRS_BASE_ELEMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    DRS_UINT8,
    DRS_INT8,
    DRS_UINT16,
    DRS_INT16,
    DRS_INT32,
    DRS_FLOAT32,
    DRS_FLOAT64,
    DRS_FLOAT16 /* of fields alone, and with a scale: see model/storage.h */
} drs_element;

static inline size_t drs_element_bytes(drs_element element)
{
    static const size_t bytes[] = {1, 1, 2, 2, 4, 4, 8, 2};
    return bytes[element];
}

static inline double drs_element_at(drs_element element, const void *values, int64_t index)
{
    switch (element) {
    case DRS_UINT8:
        return ((const uint8_t *)values)[index];
    case DRS_INT8:
        return ((const int8_t *)values)[index];
    case DRS_UINT16:
        return ((const uint16_t *)values)[index];
    case DRS_INT16:
        return ((const int16_t *)values)[index];
    case DRS_INT32:
        return ((const int32_t *)values)[index];
    case DRS_FLOAT32:
        return ((const float *)values)[index];
    default:
        return ((const double *)values)[index];
    }
}

/* A sum, product, quotient or root of floats, computed in double and rounded again, equals that computed in single. */
static inline double drs_rounded(bool is_single, double value)
{
    return is_single ? (double)(float)value : value;
}

/* `real` is DRS_FLOAT32 or DRS_FLOAT64. */
static inline void drs_real_set(drs_element real, void *values, int64_t index, double value)
{
    if (real == DRS_FLOAT32)
        ((float *)values)[index] = (float)value;
    else
        ((double *)values)[index] = value;
}

/* The value must be one that the element holds, or that a real rounds. */
static inline void drs_element_set(drs_element element, void *values, int64_t index, double value)
{
    switch (element) {
    case DRS_UINT8:
    case DRS_INT8:
        ((uint8_t *)values)[index] = (uint8_t)(int32_t)value;
        break;
    case DRS_UINT16:
    case DRS_INT16:
        ((uint16_t *)values)[index] = (uint16_t)(int32_t)value;
        break;
    case DRS_INT32:
        ((int32_t *)values)[index] = (int32_t)value;
        break;
    default:
        drs_real_set(element, values, index, value);
    }
}

#endif
