/* The interpreter's arrays. They hold doubles in either precision; in single, each is the value of a float. */
#ifndef DRS_REFERENCE_BLOCK_H
#define DRS_REFERENCE_BLOCK_H

#include "base/box.h"

#include <assert.h>

typedef struct {
    double *cells; /* packed, axis 0 fastest */
    drs_box box;
} drs_block;

static inline double *drs_block_at(const drs_block *block, int64_t x, int64_t y, int64_t z)
{
    const int64_t *low = block->box.low, *high = block->box.high;
    assert(x >= low[0] && x < high[0] && y >= low[1] && y < high[1] && z >= low[2] && z < high[2]);
    return block->cells + ((z - low[2]) * (high[1] - low[1]) + (y - low[1])) * (high[0] - low[0]) + (x - low[0]);
}

#endif
