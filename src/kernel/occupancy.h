/* How many blocks and registers fit on a GPU's processor. */
#ifndef DRS_KERNEL_OCCUPANCY_H
#define DRS_KERNEL_OCCUPANCY_H

#include "device/device.h"

enum {
    DRS_WARP = 32,
    DRS_SCHEDULERS = 4,
    DRS_MOST_REGISTERS = 255,
    DRS_SHARED_RESERVE_BYTES = 1024 /* that the driver and static variables take of each block */
};

/* That a thread may use, with that many threads and blocks. */
int drs_register_limit(int threads, int blocks);

int drs_blocks_that_fit(const drs_device_traits *device, int threads, int registers, int64_t shared_bytes);

/* Seconds that a kernel takes besides its cells. */
static inline double drs_launch_overhead_s(const drs_device_traits *device)
{
    return device->is_gpu ? 5e-6 : 2e-5;
}

/* Of that, what a launch saves by starting early, if it follows another at once. */
static inline double drs_launch_overlap_s(const drs_device_traits *device)
{
    return drs_starts_launches_early(device) ? 3e-6 : 0;
}

#endif
