/* The kernels of templates/utility_kernels.h on one device. Calls only queue work. */
#ifndef DRS_KERNEL_UTILITIES_H
#define DRS_KERNEL_UTILITIES_H

#include "kernel/kernels.h"
#include "kernel/templates/parameters.h"

typedef struct {
    drs_module *module;
    drs_function *move, *compare, *sample, *drain;
    int processors;
} drs_utilities;

drs_status drs_utilities_load(drs_element real, drs_device *device, const char *emit_folder, drs_utilities *out,
                              drs_error *err);
void drs_utilities_release(drs_utilities *utilities);

drs_status drs_utilities_move(const drs_utilities *utilities, drs_queue *queue, const drs_move *moves, int count,
                              drs_error *err);
drs_status drs_utilities_compare(const drs_utilities *utilities, drs_queue *queue, const drs_compare_launch *launch,
                                 drs_error *err);
drs_status drs_utilities_sample(const drs_utilities *utilities, drs_queue *queue, const drs_sample_launch *launch,
                                drs_error *err);
drs_status drs_utilities_drain(const drs_utilities *utilities, drs_queue *queue, const drs_drain_launch *launch,
                               drs_error *err);

drs_move drs_move_of_strips(const drs_strip_copy *copy);

#endif
