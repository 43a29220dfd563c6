/* The kernel of the `cache` strategy. */
#include "generated.h"

#include "tile.h"

#if DRS_GPU

extern "C" __global__ void __launch_bounds__(DRS_THREADS, DRS_BLOCKS_PER_PROCESSOR)
    drs_program(const __grid_constant__ drs_parameters p)
{
    follow_earlier_kernels();
    drs_run_tile_in_workspace(&p, drs_own_cells(&p.launch, (int)blockIdx.x));
}

#else

void drs_program(const drs_parameters *p, int threads)
{
    const int team = drs_least(threads, p->launch.blocks);
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (team > 1)
    for (int block = 0; block < p->launch.blocks; block++) {
        drs_real *rings = (drs_real *)p->launch.workspace + omp_get_thread_num() * DRS_RING_CELLS;
        drs_run_tile(p, rings, drs_own_cells(&p->launch, block));
    }
}

#endif
