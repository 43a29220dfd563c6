/* The deposits and probes of one column, sorted by plane and placed on its device. */
#ifndef DRS_KERNEL_POINTS_H
#define DRS_KERNEL_POINTS_H

#include "kernel/kernels.h"
#include "kernel/templates/parameters.h"

typedef struct {
    drs_point_list deposits, probes; /* in device memory */
    int *probe_starts;               /* the host's copy of probes.starts */
    int64_t *probe_numbers;          /* in the problem, in the order of a row of samples */
    int64_t probe_count;
    const drs_probe_place *probe_places; /* in device memory, in that order too */
    int *probed_fields, probed_count;
} drs_points;

/* Deposits repeat across periodic seams wherever the column stores a copy; probes are those that it owns. */
drs_status drs_points_create(const drs_problem *problem, const drs_kernel_column *column, drs_device *device,
                             drs_points *out, drs_error *err);
void drs_points_release(drs_points *points, drs_device *device);

/* The number of the first probe in plane z or above. */
int drs_points_probes_before(const drs_points *points, int64_t z);

#endif
