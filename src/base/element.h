/* The types in which a field's cells are stored. */
#ifndef DRS_BASE_ELEMENT_H
#define DRS_BASE_ELEMENT_H

#include <stddef.h>

typedef enum {
    DRS_UINT8,
    DRS_INT8,
    DRS_UINT16,
    DRS_INT16,
    DRS_INT32,
    DRS_FLOAT32,
    DRS_FLOAT64
} drs_element;

static inline size_t drs_element_bytes(drs_element element)
{
    static const size_t bytes[] = {1, 1, 2, 2, 4, 4, 8};
    return bytes[element];
}

#endif
