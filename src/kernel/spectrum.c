#include "kernel/spectrum.h"

#include "base/box.h"
#include "kernel/compile/source.h"

#include <stdlib.h>

enum {
    BLOCKS_PER_PROCESSOR = 16,
    MOST_COPIES = 8,
    SHARED_BYTES = 32 << 10 /* so that a processor holds enough blocks to keep the memory busy */
};

drs_status drs_spectrum_kernels_load(drs_element real, drs_device *device, drs_spectrum_kernels *out, drs_error *err)
{
    *out = (drs_spectrum_kernels){.processors = drs_device_describe(device)->processors};
    drs_status status = drs_source_load_plain("spectrum_kernels.h", real, device, NULL, &out->module, err);
    if (status == DRS_OK)
        status = drs_module_function(out->module, "drs_deal", &out->deal, err);
    return status == DRS_OK ? drs_module_function(out->module, "drs_shells", &out->shells, err) : status;
}

void drs_spectrum_kernels_release(drs_spectrum_kernels *kernels)
{
    drs_module_unload(kernels->module);
    *kernels = (drs_spectrum_kernels){0};
}

static drs_launch_shape shape_for(const drs_spectrum_kernels *kernels, int64_t lines, int64_t rows)
{
    const int64_t blocks = drs_divide_up(lines, DRS_SHELL_THREADS) * rows;
    return (drs_launch_shape){drs_min(blocks, (int64_t)kernels->processors * BLOCKS_PER_PROCESSOR), DRS_SHELL_THREADS,
                              0, false};
}

drs_status drs_spectrum_deal(const drs_spectrum_kernels *kernels, drs_queue *queue, const drs_deal_launch *launch,
                             drs_error *err)
{
    const drs_launch_shape shape = shape_for(kernels, launch->block_lines, launch->planes * launch->blocks);
    return drs_queue_launch(queue, kernels->deal, &shape, launch, sizeof *launch, err);
}

drs_status drs_spectrum_add_shells(const drs_spectrum_kernels *kernels, drs_queue *queue, drs_shells_launch launch,
                                   drs_error *err)
{
    const int64_t bytes = launch.shells * (int64_t)sizeof(double);
    for (launch.copies = MOST_COPIES; launch.copies * bytes > SHARED_BYTES;)
        launch.copies /= 2;
    drs_launch_shape shape = shape_for(kernels, launch.lines, launch.size[2] / 2 / DRS_SHELL_PLANES + 1);
    shape.shared_bytes = (int)(launch.copies * bytes);
    return drs_queue_launch(queue, kernels->shells, &shape, &launch, sizeof launch, err);
}
