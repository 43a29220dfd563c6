/* The kernel of the `shared` strategy. A block slides its tile along z, and in each trip every station makes one plane,
 * ahead of the results by its upper margin. See kernel/split/chain.h. */
#include "generated.h"

template <int A, int INNER> DRS_INLINE void copy_to_ring(const Thread<INNER> &t, bool wanted)
{
    Load<drs_real, DRS_WIDTH, false, A, 0, 0, 0>::copy(t, &in_shared<16, A>(t, {t.x}, {t.y}, {t.z}), wanted);
}

/* What a thread does at station S, and at those after it. */
template <int S> struct Station {
    static constexpr drs_station_info INFO = drs_stations[S];
    static constexpr int LOW_X = INFO.margin[0][0], HIGH_X = INFO.margin[0][1], LOW_Y = INFO.margin[1][0],
                         HIGH_Y = INFO.margin[1][1], LOW_Z = INFO.margin[2][0], AHEAD = INFO.margin[2][1];
    /* It copies access S into its ring. The last plane of its margin is the one under way, and is never read. */
    static constexpr bool COPIES = S < DRS_COPIES;
    /* The copies into rings are one group, and those of each later station another. Each has a trip to arrive. */
    static constexpr bool BEGINS_GROUP = DRS_COPIES_INPUTS && (S == 0 || !COPIES);
    static constexpr bool ENDS_GROUP = DRS_COPIES_INPUTS && S + 1 >= DRS_COPIES;
    static constexpr int GROUPS = (DRS_COPIES > 0) + DRS_STATIONS - DRS_COPIES;
    Station<S + 1> next;
    Held<S> held;
    int low, high; /* its planes; none if the thread's cells are not needed */

    /* x and y are not wrapped. */
    __device__ __forceinline__ void begin(Thread<0> t, drs_cells own, int x, int y)
    {
        constexpr drs_cells CELLS = INFO.cells;
        const bool is_needed = t.place < DRS_TILE_CELLS && x + DRS_WIDTH > drs_most(own.low[0] - LOW_X, CELLS.low[0]) &&
                               x < drs_least(own.high[0] + HIGH_X, CELLS.high[0]) &&
                               y >= drs_most(own.low[1] - LOW_Y, CELLS.low[1]) &&
                               y < drs_least(own.high[1] + HIGH_Y, CELLS.high[1]);
        t.z = low = drs_most(own.low[2] - LOW_Z, CELLS.low[2]);
        high = is_needed ? drs_least(own.high[2] + AHEAD - COPIES, CELLS.high[2]) : low;
        if constexpr (!COPIES)
            if (is_needed)
                drs_begin(t, held);
        if (ENDS_GROUP)
            copy_async_commit();
        if constexpr (S + 1 < DRS_STATIONS)
            next.begin(t, own, x, y);
    }

    template <int INNER>
    __device__ __forceinline__ void advance(Thread<INNER> t, Delays &delays, drs_cells own, int front)
    {
        if (BEGINS_GROUP)
            copy_async_wait<GROUPS - 1>();
        if (INFO.waits)
            __syncthreads(); /* earlier stations have written their planes */
        const int z = front + AHEAD;
        const bool owns = t.owns && z >= own.low[2] && z < own.high[2];
        if constexpr (COPIES)
            copy_to_ring<S>(t.template above<INNER>(z - t.z), (z >= low) & (z < high));
        else if (z >= low && z < high)
            drs_advance(Thread<INNER>{t.p, t.tallies, t.x, t.y, z, t.place, owns}, held, delays, high - z);
        if (ENDS_GROUP)
            copy_async_commit();
        if constexpr (S + 1 < DRS_STATIONS)
            next.advance(t, delays, own, front);
    }
};

template <> struct Station<DRS_STATIONS> {
};

template <int INNER>
DRS_INLINE void slide(Thread<INNER> t, Station<0> &stations, Delays &delays, drs_cells own, int &front, int stop)
{
#pragma unroll 1
    for (; front < stop; front++) {
        stations.advance(t, delays, own, front);
        drs_age<INNER>(delays);
        if (DRS_ENDS_WITH_BARRIER)
            __syncthreads(); /* the planes just read are written next */
    }
}

/* The last rows of tiles lie at a face and take longest, so they start first. */
DRS_INLINE int block_number(const drs_launch &launch)
{
    const int tiles = launch.tiles[0] * launch.tiles[1], block = (int)blockIdx.x;
    const int early = DRS_INNER_AXES & 2 && launch.tiles[1] > 2 ? 2 * launch.tiles[0] : 0;
    return block - early + (block % tiles < early ? tiles : 0);
}

extern "C" __global__ void __launch_bounds__(DRS_THREADS, DRS_BLOCKS_PER_PROCESSOR)
    drs_program(const __grid_constant__ drs_parameters p)
{
    drs_cells own = drs_block_cells(&p.launch, block_number(p.launch));
    const int place = DRS_THREAD * DRS_WIDTH;
    const int x = own.low[0] - DRS_RIM_X + place % DRS_TILE_WIDTH, y = own.low[1] - DRS_RIM_Y + place / DRS_TILE_WIDTH;
    own.low[0] = drs_most(own.low[0], p.launch.box.low[0]);
    drs_tallies none;
    const Thread<0> t = {p,
                         none,
                         DRS_WRAPS & 1 ? drs_wrapped(x, DRS_SIZE_0) : x,
                         DRS_WRAPS & 2 ? drs_wrapped(y, DRS_SIZE_1) : y,
                         0,
                         place,
                         x + DRS_WIDTH > own.low[0] && x < own.high[0] && y >= own.low[1] && y < own.high[1]};
    Station<0> stations = {};
    Delays delays = {};
    follow_earlier_kernels();
    stations.begin(t, own, x, y);
    const int end = own.high[2];
    const drs_planes inner =
        inner_planes(own.low[1] - DRS_RIM_Y, DRS_TILE_CELLS / DRS_TILE_WIDTH, DRS_WARM_UP, DRS_AHEAD, end);
#pragma unroll 1
    for (int front = own.low[2] - DRS_WARM_UP, stop = inner.low;; stop = end) {
        slide(t, stations, delays, own, front, stop);
        if (!DRS_INNER_AXES || front >= end)
            break;
        if constexpr (DRS_INNER_AXES != 0)
            slide(t.above<DRS_INNER_AXES>(0), stations, delays, own, front, inner.high);
    }
}
