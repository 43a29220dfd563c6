/* A GPU's kernel of the `split` strategy. Its threads share nothing, and each goes along z through its block's planes.
 */
#include "generated.h"

/* Whether the kernel may have anything to write at that index. */
template <int AXIS, int COUNT = 1, int A = DRS_READS> DRS_INLINE bool writes_at(const drs_launch *launch, int index)
{
    if constexpr (!DRS_SKIPS || A == DRS_READS + DRS_WRITES)
        return !DRS_SKIPS;
    else if constexpr (A > DRS_READS && TWIN<A> == TWIN<A - (A > 0)>)
        return writes_at<AXIS, COUNT, A + 1>(launch, index);
    else
        return drs_is_written<A, AXIS, COUNT>(launch, index) | writes_at<AXIS, COUNT, A + 1>(launch, index);
}

template <int INNER> DRS_INLINE void go_up(Thread<0> &t, Held<0> &held, int stop, int end)
{
    Delays none;
#pragma unroll 1
    for (; t.z < stop; t.z += DRS_LAYERS)
        if (writes_at<2>(&t.p.launch, t.z))
            drs_advance(t.above<INNER>(0), held, none, end - t.z);
}

extern "C" __global__ void __launch_bounds__(DRS_THREADS, DRS_BLOCKS_PER_PROCESSOR)
    drs_program(const __grid_constant__ drs_parameters p)
{
    const drs_launch *launch = &p.launch;
    const drs_cells own = drs_block_cells(launch, (int)blockIdx.x);
    const int lanes = launch->tile[0] / DRS_WIDTH, row = DRS_THREAD / lanes, layer = row / launch->tile[1];
    drs_word words[DRS_SUMS][DRS_SUM_WORDS];
    drs_tallies tallies;
    drs_tallies_begin(&tallies, words);
    Thread<0> t = {p,
                   tallies,
                   own.low[0] + DRS_THREAD % lanes * DRS_WIDTH,
                   own.low[1] + row % launch->tile[1],
                   own.low[2] + (DRS_LAYERS > 1 ? layer : 0),
                   0,
                   true};
    follow_earlier_kernels();
    const bool has_cells =
        layer < DRS_LAYERS && t.x + DRS_WIDTH > launch->domain.low[0] && t.x < own.high[0] && t.y < own.high[1];
    if (has_cells && writes_at<0, DRS_WIDTH>(launch, t.x) && writes_at<1>(launch, t.y)) {
        if (DRS_IS_LIGHT)
            t.offset = kept_in_register(drs_offset_of<0>(launch, t.x, t.y));
        Held<0> held;
        drs_begin(t, held);
        const int end = own.high[2];
        const drs_planes inner = inner_planes(t.y, 1, 0, 0, end);
#pragma unroll 1
        for (int stop = inner.low;; stop = end) {
            go_up<0>(t, held, stop, end);
            if (!DRS_INNER_AXES || t.z >= end)
                break;
            if constexpr (DRS_INNER_AXES != 0)
                go_up<DRS_INNER_AXES>(t, held, inner.high, end);
        }
    }
    drs_tallies_merge(&tallies, t.cell());
}
