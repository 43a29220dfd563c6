/* A GPU's kernel of the `split` strategy. Its threads share nothing, and each goes along z through its block's planes.
 */
#include "generated.h"

/* Whether the kernel may have anything to write at that index. */
template <int AXIS, int COUNT = 1, int A = DRS_READS> DRS_INLINE bool writes_at(const drs_launch *launch, int index)
{
    if constexpr (!DRS_SKIPS || A == DRS_READS + DRS_WRITES)
        return !DRS_SKIPS;
    else
        return drs_is_written<A, AXIS, COUNT>(launch, index) | writes_at<AXIS, COUNT, A + 1>(launch, index);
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
    Thread t = {p,
                tallies,
                own.low[0] + DRS_THREAD % lanes * DRS_WIDTH,
                own.low[1] + row % launch->tile[1],
                own.low[2] + (DRS_LAYERS > 1 ? layer : 0),
                0,
                true};
    const bool has_cells =
        layer < DRS_LAYERS && t.x + DRS_WIDTH > launch->domain.low[0] && t.x < own.high[0] && t.y < own.high[1];
    if (has_cells && writes_at<0, DRS_WIDTH>(launch, t.x) && writes_at<1>(launch, t.y)) {
        if (DRS_IS_LIGHT)
            t.offset = kept_in_register(drs_offset_of<0>(launch, t.x, t.y));
        Held<0> held;
        Delays none;
        drs_begin(t, held);
#pragma unroll 1
        for (; t.z < own.high[2]; t.z += DRS_LAYERS)
            if (writes_at<2>(launch, t.z))
                drs_advance(t, held, none, own.high[2] - t.z);
    }
    drs_tallies_merge(&tallies, t.cell());
}
