/* Adds the deposits in the launch's box to the results of a step: see kernel/deposits.h. */
#include "generated.h"

DRS_INLINE drs_point_range deposits_of(const drs_launch *launch)
{
    const drs_point_range range = {drs_points_before(&launch->deposits, launch->box.low[2]),
                                   drs_points_before(&launch->deposits, launch->box.high[2])};
    return range;
}

DRS_INLINE bool is_in_box(const drs_launch *launch, const drs_point *point)
{
    return point->x >= launch->box.low[0] && point->x < launch->box.high[0] && point->y >= launch->box.low[1] &&
           point->y < launch->box.high[1];
}

/* Whether it is on the cell of the one before. */
DRS_INLINE bool follows(const drs_launch *launch, int number, drs_point_range range)
{
    const drs_point *point = launch->deposits.points + number;
    return number > range.first && number < range.end && drs_points_share_cell(point - 1, point);
}

DRS_INLINE drs_real term_of(const drs_parameters *p, const drs_point *point)
{
    return (drs_real)point->weight * drs_source_value(point, drs_cell_at(p, point->x, point->y, point->z, 0));
}

DRS_INLINE drs_real *result_of(const drs_parameters *p, const drs_point *point)
{
    return &DRS_OWN_CELL(drs_real, drs_cell_at(p, point->x, point->y, point->z, 0), drs_result_ring[point->source]);
}

/* Adds the rest of a cell's deposits, from that number on, to its sum so far, and stores it. */
DRS_INLINE void finish_cell(const drs_parameters *p, const drs_point *head, drs_real sum, int number,
                            drs_point_range range)
{
    for (; follows(&p->launch, number, range); number++)
        sum = sum + term_of(p, p->launch.deposits.points + number);
    *result_of(p, head) = sum;
    if (p->launch.not_finite && !drs_is_finite(sum))
        *p->launch.not_finite = 1 + head->field;
}

#if DRS_GPU

/* Each thread works out one term. The one with a cell's first deposit then adds them up, in order. */
extern "C" __global__ void __launch_bounds__(DRS_THREADS) drs_program(const __grid_constant__ drs_parameters p)
{
    __shared__ drs_real terms[DRS_THREADS];
    __shared__ bool is_further[DRS_THREADS];
    follow_earlier_kernels();
    const drs_point_range range = deposits_of(&p.launch);
    const int stride = (int)gridDim.x * DRS_THREADS;
    for (int first = range.first + (int)blockIdx.x * DRS_THREADS; first < range.end; first += stride) {
        const int own = drs_least(first + DRS_THREAD, range.end - 1);
        const drs_point point = p.launch.deposits.points[own];
        const bool counts = own == first + DRS_THREAD && is_in_box(&p.launch, &point);
        const bool is_head = counts && !follows(&p.launch, own, range);
        drs_real sum = is_head ? *result_of(&p, &point) : 0;
        terms[DRS_THREAD] = counts ? term_of(&p, &point) : 0;
        is_further[DRS_THREAD] = counts && !is_head;
        __syncthreads(); /* all terms are there */
        if (is_head) {
            int next = DRS_THREAD;
            do
                sum = sum + terms[next++];
            while (next < DRS_THREADS && is_further[next]);
            finish_cell(&p, &point, sum, next < DRS_THREADS ? range.end : first + next, range);
        }
        __syncthreads(); /* the next terms take their places */
    }
}

#else

enum {
    DEPOSITS_WORTH_A_TEAM = 1 << 12
};

void drs_program(const drs_parameters *p, int threads)
{
    const drs_point_range range = deposits_of(&p->launch);
#pragma omp parallel for num_threads(threads) if (range.end - range.first > DEPOSITS_WORTH_A_TEAM)
    for (int n = range.first; n < range.end; n++) {
        const drs_point *head = p->launch.deposits.points + n;
        if (is_in_box(&p->launch, head) && !follows(&p->launch, n, range))
            finish_cell(p, head, *result_of(p, head) + term_of(p, head), n + 1, range);
    }
}

#endif
