/* The kernel shapes that can run a problem on a device, ranked by the model. */
#ifndef DRS_KERNEL_CANDIDATES_H
#define DRS_KERNEL_CANDIDATES_H

#include "kernel/choice.h"

typedef struct {
    drs_kernel_choice *choices; /* fastest first; release with free() */
    size_t count;
} drs_candidates;

/* Obeys [machine] as drs_kernel_choose does. Succeeds with at least one. */
drs_status drs_candidates_list(const drs_problem *problem, const drs_device_traits *device, int64_t max_depth,
                               drs_candidates *out, drs_error *err);

/* A shape that runs any program, for initial values and views. */
drs_kernel_choice drs_plain_choice(const drs_problem *problem, const drs_device_traits *device);

#endif
