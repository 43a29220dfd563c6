/* A stable sort by whole keys, in time proportional to the number of items. */
#ifndef DRS_BASE_SORT_H
#define DRS_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    int64_t value;
} drs_keyed;

/* `spare` has room for as many. Returns whichever of the two holds them in order. */
drs_keyed *drs_sort_keyed(drs_keyed *items, drs_keyed *spare, size_t count);

#endif
