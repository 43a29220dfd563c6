#include "kernel/split/axes.h"

#include "kernel/occupancy.h"

enum {
    /* Merging a thread's share of a tally takes as long as adding some tens of cells. */
    GPU_THREAD_CELLS = 1024,
    CPU_BLOCK_CELLS = 1 << 20,
    BLOCKS_PER_PROCESSOR = 8
};

void drs_axes_choose(const bool keeps[DRS_AXES], drs_kernel_choice *choice)
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        choice->keeps |= keeps[axis] << axis;
    choice->thread_width = keeps[0] ? 1 : choice->thread_width;
    choice->holds_columns &= !keeps[2];
}

drs_tiling drs_axes_tiling(const drs_compiled *compiled, int width, const drs_box *box, int tile[2])
{
    const drs_kernel_choice *choice = &compiled->recipe.choice;
    const bool is_gpu = compiled->traits.is_gpu;
    /* What a block takes at once, as templates/axes_kernel.cuh and split_kernel.h have it. */
    const int rows = is_gpu && compiled->recipe.problem->grid.size[1] > 1 ? choice->threads / DRS_WARP : 1;
    const int cpu_row = choice->keeps & 1 ? DRS_KEPT_ROW_CELLS : choice->width;
    int64_t size[DRS_AXES] = {is_gpu ? choice->threads / rows * width : cpu_row, rows, 1}, counts[DRS_AXES];

    drs_tiling tiling = {.origin = drs_round_down(box->low[0], DRS_ROW_ALIGNMENT)};
    for (int axis = 0; axis < DRS_AXES; axis++)
        counts[axis] = drs_divide_up(box->high[axis] - (axis ? box->low[axis] : tiling.origin), size[axis]);
    const int64_t most = is_gpu ? GPU_THREAD_CELLS / width : CPU_BLOCK_CELLS / size[0];
    const int64_t busy = counts[0] * counts[1] * counts[2] / compiled->traits.processors / BLOCKS_PER_PROCESSOR;
    int64_t repeats = drs_max(drs_min(most, busy), 1);
    for (int axis = DRS_AXES - 1; axis >= 0; axis--) {
        if (choice->keeps >> axis & 1 || counts[axis] <= 0)
            continue;
        const int64_t blocks = drs_divide_up(counts[axis], repeats), each = drs_divide_up(counts[axis], blocks);
        size[axis] *= each;
        counts[axis] = drs_divide_up(counts[axis], each);
        repeats /= each;
    }
    for (int axis = 0; axis < 2; axis++) {
        tile[axis] = (int)size[axis];
        tiling.tiles[axis] = counts[axis];
    }
    tiling.chunk = size[2];
    tiling.blocks = counts[0] * counts[1] * counts[2];
    return tiling;
}
