/* The arithmetic of a station, between its loads and its stores. */
#ifndef DRS_KERNEL_SPLIT_EMIT_ITEMS_H
#define DRS_KERNEL_SPLIT_EMIT_ITEMS_H

#include "kernel/split/writer.h"

void drs_emit_items(const drs_writer *self);

#endif
