/* How far beside a tile each value of a chain is needed. A station runs as far out as any of its values is, and makes
 * junk of the others there. On a staggered grid those are needed on opposite sides, so the margins of a step add up to
 * less than those of its stations would. */
#ifndef DRS_KERNEL_SPLIT_MARGINS_H
#define DRS_KERNEL_SPLIT_MARGINS_H

#include "kernel/split/body.h"

typedef struct {
    int at[2][2]; /* [axis][side] */
} drs_margins;

/* By load: where it is needed, if each item is needed as in `by_array`. Release with free(). */
drs_margins *drs_margins_of_loads(const drs_body *body, const drs_margins *by_array);

#endif
