/* For the programs in tests/gpu, which run both on a GPU and on the shim. */
#ifndef DRS_TESTS_GPU_H
#define DRS_TESTS_GPU_H

#include "device/device.h"
#include "support/testing.h"

enum {
    SKIP_STATUS = 77
};

/* Without a GPU the program is skipped, unless it was meant to find the shim's. */
static inline void exit_unless_there_is_a_gpu(void)
{
    if (drs_gpu_count(&err) > 0)
        return;
    puts(err.message);
    exit(getenv("DRSOLVE_SHIM_GPUS") ? EXIT_FAILURE : SKIP_STATUS);
}

#endif
