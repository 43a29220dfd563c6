/* Kernels that depend on the precision alone: copies of boxes, comparisons, samples and handing over tallies. */
#include "generated.h"

#include "utility_steps.h"

#if DRS_GPU

DRS_INLINE long long thread_number()
{
    return (long long)blockIdx.x * blockDim.x + threadIdx.x;
}

DRS_INLINE long long thread_total()
{
    return (long long)gridDim.x * blockDim.x;
}

/* A narrow row gets few threads, so that a warp still has whole rows to do. */
template <class Work> DRS_INLINE void share_rows(const drs_move *move, Work work)
{
    const int shift = drs_least(32 - __clz((int)move->extent[0] - 1), 7), team = 1 << shift;
    for (long long row = thread_number() >> shift; row < row_count(move); row += thread_total() >> shift)
        work(row, DRS_THREAD & (team - 1), team);
}

extern "C" __global__ void drs_move_boxes(const __grid_constant__ drs_move_launch launch)
{
    for (int n = 0; n < launch.count; n++)
        share_rows(&launch.moves[n],
                   [&](long long row, int first, int step) { move_row(&launch.moves[n], row, first, step); });
}

extern "C" __global__ void drs_compare(const __grid_constant__ drs_compare_launch launch)
{
    share_rows(&launch.pair, [&](long long row, int first, int step) { compare_row(&launch, row, first, step); });
}

extern "C" __global__ void drs_sample(const __grid_constant__ drs_sample_launch launch)
{
    sample_points(&launch, thread_number(), thread_total());
}

extern "C" __global__ void drs_drain(const __grid_constant__ drs_drain_launch launch)
{
    drain_words(&launch, thread_number(), thread_total());
}

#else

enum {
    CELLS_WORTH_A_TEAM = 1 << 16
};

void drs_move_boxes(const drs_move_launch *launch, int threads)
{
    for (const drs_move *move = launch->moves; move < launch->moves + launch->count; move++) {
#pragma omp parallel for num_threads(threads) if (row_count(move) * move->extent[0] > CELLS_WORTH_A_TEAM)
        for (long long row = 0; row < row_count(move); row++)
            move_row(move, row, 0, 1);
    }
}

void drs_compare(const drs_compare_launch *launch, int threads)
{
#pragma omp parallel for num_threads(threads)
    for (long long row = 0; row < row_count(&launch->pair); row++)
        compare_row(launch, row, 0, 1);
}

void drs_drain(const drs_drain_launch *launch, int threads)
{
    (void)threads;
    drain_words(launch, 0, 1);
}

void drs_sample(const drs_sample_launch *launch, int threads)
{
    (void)threads;
    sample_points(launch, 0, 1);
}

#endif
