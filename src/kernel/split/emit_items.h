/* The arithmetic of a station, between its loads and its stores. */
#ifndef DRS_KERNEL_SPLIT_EMIT_ITEMS_H
#define DRS_KERNEL_SPLIT_EMIT_ITEMS_H

#include "kernel/split/writer.h"

void drs_emit_items(const drs_writer *self);

/* On a CPU, before them: what is the same for all the cells of a row. A compiler that has to find that out for itself
 * often gives up on vectors. */
void drs_emit_row_values(const drs_writer *self);

#endif
