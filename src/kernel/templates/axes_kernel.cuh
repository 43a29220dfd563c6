/* A GPU's kernel for sums along some axes. A block's warps lie along x, and each of its threads keeps to one of the
 * points that are left, for as many cells as make its share of a tally worth merging. */

/* The compiler moves a plain load out of a loop, but not __ldg. */
#define DRS_READ_ONLY(pointer) (*(pointer))

#include "generated.h"

enum {
    ROWS = DRS_SIZE_1 > 1 ? DRS_THREADS / 32 : 1,
    LANES = DRS_THREADS / ROWS
};

extern "C" __global__ void __launch_bounds__(DRS_THREADS, DRS_BLOCKS_PER_PROCESSOR)
    drs_program(const __grid_constant__ drs_parameters p)
{
    follow_earlier_kernels();
    const drs_cells own = drs_block_cells(&p.launch, (int)blockIdx.x);
    const drs_cell first =
        drs_cell_at(&p, own.low[0] + DRS_THREAD % LANES * DRS_WIDTH, own.low[1] + DRS_THREAD / LANES, own.low[2], 0);
    drs_word words[DRS_SUMS][DRS_SUM_WORDS];
    drs_tallies tallies;
    drs_tallies_begin(&tallies, words);
    /* In this order, what is read of tables without y stays in registers. */
#pragma unroll 1
    for (int x = first.at[0]; x < own.high[0]; x += LANES * DRS_WIDTH)
#pragma unroll 1
        for (int y = first.at[1]; y < own.high[1] && x + DRS_WIDTH > p.launch.domain.low[0]; y += ROWS) {
            Thread<0> t = {p, tallies, x, y, own.low[2], 0, true};
            Held<0> held;
            Delays none;
            drs_begin(t, held);
#pragma unroll 1
            do
                drs_advance(t, held, none, t.z + 1 < own.high[2]);
            while (!(DRS_KEEPS & 4) && ++t.z < own.high[2]);
        }
    drs_tallies_merge(&tallies, first);
}
