/* The deposits in a column's cells, in the order of the kernels. */
#ifndef DRS_KERNEL_DEPOSIT_LIST_H
#define DRS_KERNEL_DEPOSIT_LIST_H

#include "kernel/point_list.h"
#include "model/problem.h"

/* They repeat across periodic seams wherever the box has a copy. Also uploads the traces that they read. */
drs_status drs_deposit_list_create(const drs_problem *problem, const drs_box *stored, drs_device *device,
                                   drs_point_list *out, drs_error *err);

#endif
