/* Spreads work over the cores of the process. */
#ifndef DRS_BASE_PARALLEL_H
#define DRS_BASE_PARALLEL_H

#include "base/error.h"

#include <stddef.h>

typedef drs_status drs_numbered_work(void *context, size_t number, drs_error *err);

/* Starts each number below `count` in order, until one fails. */
drs_status drs_work_in_parallel(drs_numbered_work *work, void *context, size_t count, drs_error *err);

#endif
