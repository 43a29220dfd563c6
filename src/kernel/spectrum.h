/* The kernels of templates/spectrum_kernels.h on one device. Calls only queue work. */
#ifndef DRS_KERNEL_SPECTRUM_H
#define DRS_KERNEL_SPECTRUM_H

#include "base/element.h"
#include "device/device.h"
#include "kernel/templates/spectrum_parameters.h"

/* A zeroed struct is empty. */
typedef struct {
    drs_module *module;
    drs_function *deal, *shells;
    int processors;
} drs_spectrum_kernels;

drs_status drs_spectrum_kernels_load(drs_element real, drs_device *device, drs_spectrum_kernels *out, drs_error *err);
void drs_spectrum_kernels_release(drs_spectrum_kernels *kernels);

drs_status drs_spectrum_deal(const drs_spectrum_kernels *kernels, drs_queue *queue, const drs_deal_launch *launch,
                             drs_error *err);
/* It sets `copies` itself. */
drs_status drs_spectrum_add_shells(const drs_spectrum_kernels *kernels, drs_queue *queue, drs_shells_launch launch,
                                   drs_error *err);

/* The rows of sums that the device needs. */
static inline int64_t drs_shell_rows(const drs_device_traits *device)
{
    return device->is_gpu ? 1 : device->processors;
}

#endif
