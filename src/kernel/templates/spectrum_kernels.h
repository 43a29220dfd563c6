/* What a spectrum needs besides its transforms. */
#include "generated.h"

#include "dialect.h"
#include "spectrum_parameters.h"

typedef struct __attribute__((aligned(2 * sizeof(drs_real)))) {
    drs_real real, imaginary;
} drs_complex;

/* Part of a row: one plane of one block. */
DRS_INLINE void deal_row(const drs_deal_launch *launch, long long row, long long first, long long end, int step)
{
    const long long first_line = row / launch->planes * launch->block_lines;
    const drs_complex *from = (const drs_complex *)launch->from + row % launch->planes * launch->lines + first_line;
    const drs_complex zero = {0, 0};
    for (long long i = first; i < end; i += step)
        ((drs_complex *)launch->to)[row * launch->block_lines + i] = first_line + i < launch->lines ? from[i] : zero;
}

DRS_INLINE double power_of(drs_complex number)
{
    return (double)number.real * number.real + (double)number.imaginary * number.imaginary;
}

DRS_INLINE void add_to_shell(double *sum, double power)
{
#if DRS_GPU
    atomicAdd(sum, power);
#else
    *sum += power;
#endif
}

DRS_INLINE long long stretches_of(const drs_shells_launch *launch)
{
    return launch->size[2] / 2 / DRS_SHELL_PLANES + 1;
}

/* Shell n is at sums[n * spread]. Neighbours along z often share a shell, and are added to it together. */
DRS_INLINE void add_stretch(const drs_shells_launch *launch, long long line, int stretch, double *sums, int spread)
{
    enum {
        AT_ONCE = 4
    };
    const int nx = (int)launch->size[0], ny = (int)launch->size[1], nz = (int)launch->size[2];
    const int i = (int)((launch->first_line + line) % (nx / 2 + 1)),
              j = (int)((launch->first_line + line) / (nx / 2 + 1));
    const double kx = i * launch->scale[0], ky = drs_least(j, ny - j) * launch->scale[1], across = kx * kx + ky * ky;
    const double weight = i == 0 || 2 * i == nx ? 1 : 2; /* it also stands for its conjugate */
    const drs_complex *numbers = (const drs_complex *)launch->block + line, zero = {0, 0};
    const int end = drs_least((stretch + 1) * DRS_SHELL_PLANES, nz / 2 + 1);
    int shell = 0;
    double sum = 0;
    for (int first = stretch * DRS_SHELL_PLANES; first < end; first += AT_ONCE) {
        drs_complex pairs[AT_ONCE][2];
        DRS_UNROLL
        for (int n = 0; n < AT_ONCE; n++) {
            const int k = first + n;
            pairs[n][0] = k < end ? numbers[k * launch->pitch] : zero;
            pairs[n][1] = k < end && k > 0 && 2 * k < nz ? numbers[(nz - k) * launch->pitch] : zero;
        }
        DRS_UNROLL
        for (int n = 0; n < AT_ONCE; n++) {
            const double kz = drs_least(first + n, end - 1) * launch->scale[2];
            const int next = drs_least((int)(sqrt(across + kz * kz) + 0.5), (int)launch->shells - 1);
            if (next != shell && sum != 0) {
                add_to_shell(sums + shell * spread, weight * sum);
                sum = 0;
            }
            shell = next;
            sum += power_of(pairs[n][0]) + power_of(pairs[n][1]);
        }
    }
    add_to_shell(sums + shell * spread, weight * sum);
}

#if DRS_GPU

extern "C" __global__ void drs_deal(const __grid_constant__ drs_deal_launch launch)
{
    const long long tile = 8 * DRS_THREAD_COUNT, tiles = (launch.block_lines + tile - 1) / tile;
    for (long long item = blockIdx.x; item < tiles * launch.planes * launch.blocks; item += gridDim.x) {
        const long long first = item % tiles * tile;
        deal_row(&launch, item / tiles, first + DRS_THREAD,
                 first + tile < launch.block_lines ? first + tile : launch.block_lines, DRS_THREAD_COUNT);
    }
}

/* Neighbouring threads often meet in one shell, so they have different copies of it. */
extern "C" __global__ void __launch_bounds__(DRS_SHELL_THREADS)
    drs_shells(const __grid_constant__ drs_shells_launch launch)
{
    const int copies = (int)launch.copies, shells = (int)launch.shells;
    double *shared = (double *)dynamic_shared();
    for (int n = DRS_THREAD; n < copies * shells; n += DRS_SHELL_THREADS)
        shared[n] = 0;
    DRS_BARRIER();
    const long long tiles = (launch.lines + DRS_SHELL_THREADS - 1) / DRS_SHELL_THREADS;
    for (long long item = blockIdx.x; item < tiles * stretches_of(&launch); item += gridDim.x) {
        const long long line = item % tiles * DRS_SHELL_THREADS + DRS_THREAD;
        if (line < launch.lines && copies > 0)
            add_stretch(&launch, line, (int)(item / tiles), shared + (DRS_THREAD & (copies - 1)), copies);
        else if (line < launch.lines)
            add_stretch(&launch, line, (int)(item / tiles), launch.sums, 1);
    }
    DRS_BARRIER();
    for (int shell = DRS_THREAD; shell < shells && copies > 0; shell += DRS_SHELL_THREADS) {
        double sum = 0;
        for (int copy = 0; copy < copies; copy++)
            sum += shared[shell * copies + copy];
        if (sum != 0)
            add_to_shell(launch.sums + shell, sum);
    }
}

#else

void drs_deal(const drs_deal_launch *launch, int threads)
{
#pragma omp parallel for num_threads(threads)
    for (long long row = 0; row < launch->planes * launch->blocks; row++)
        deal_row(launch, row, 0, launch->block_lines, 1);
}

void drs_shells(const drs_shells_launch *launch, int threads)
{
#pragma omp parallel for num_threads(threads) schedule(static)
    for (long long item = 0; item < launch->lines * stretches_of(launch); item++)
        add_stretch(launch, item % launch->lines, (int)(item / launch->lines),
                    launch->sums + omp_get_thread_num() * launch->shells, 1);
}

#endif
