/* Remembers tuned choices, keyed by equations, grid, the [machine] keys that limit the search, device and compiler. */
#ifndef DRS_KERNEL_WISDOM_H
#define DRS_KERNEL_WISDOM_H

#include "kernel/choice.h"

/* The candidate that has the remembered shape, with its measured chunk and speed. Returns whether there is one. */
bool drs_wisdom_recall(const drs_problem *problem, const drs_device_traits *device, const drs_candidates *list,
                       drs_kernel_choice *out);

/* Returns whether the cache took it. */
bool drs_wisdom_remember(const drs_problem *problem, const drs_device_traits *device, const drs_kernel_choice *choice);

#endif
