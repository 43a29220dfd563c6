/* A thread's patch of a plane, held in registers, and how it sees its neighbours.
 *
 * A block is DRS_LANES threads wide, each with DRS_ROWS rows of DRS_WIDTH cells. Neighbours in x come by shuffle.
 * Neighbours in y come through shared memory, from rows published one plane earlier, so a single barrier per plane
 * serves every step of the launch. Threads at the tile's rim read junk, which never reaches a cell that is stored. */
#pragma once

#include "arrays.h"

constexpr int VECTOR = 16 / sizeof(drs_real), VECTORS = DRS_WIDTH / VECTOR;
constexpr int TILE_WIDTH = DRS_LANES * DRS_WIDTH, TILE_HEIGHT = DRS_THREADS / DRS_LANES * DRS_ROWS;

struct alignas(16) Vector {
    drs_real at[VECTOR];
};

template <class Value> struct Patch {
    Value at[DRS_ROWS][DRS_WIDTH];
};

#define DRS_EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)
#define DRS_EACH_IN_PATCH(j, i)                                                                                        \
    DRS_EACH (j, DRS_ROWS)                                                                                             \
        DRS_EACH (i, DRS_WIDTH)

/* The patches of the planes before; age[0] is the latest. */
template <class Value, int AGES> struct History {
    Patch<Value> age[AGES];

    __device__ __forceinline__ void push(const Patch<Value> &fresh)
    {
        DRS_EACH (n, AGES - 1)
            age[AGES - 1 - n] = age[AGES - 2 - n];
        age[0] = fresh;
    }
};

/* Vector v of the row lies at vectors[v * step]. */
DRS_INLINE void read_row(drs_real *row, const Vector *vectors, int step)
{
    DRS_EACH (v, VECTORS) {
        const Vector vector = vectors[v * step];
        DRS_EACH (i, VECTOR)
            row[v * VECTOR + i] = vector.at[i];
    }
}

DRS_INLINE void write_row(Vector *vectors, int step, const drs_real *row)
{
    DRS_EACH (v, VECTORS) {
        Vector vector;
        DRS_EACH (i, VECTOR)
            vector.at[i] = row[v * VECTOR + i];
        vectors[v * step] = vector;
    }
}

DRS_INLINE constexpr int floor_div(int value, int divisor)
{
    return (value >= 0 ? value : value - divisor + 1) / divisor;
}

/* A patch with the cells around it. The rows that it publishes start at row FIRST_RIM of the block's rims. */
template <int WEST, int EAST, int SOUTH, int NORTH, bool CORNERS, int FIRST_RIM> struct Surroundings {
    drs_real cells[SOUTH + DRS_ROWS + NORTH][WEST + DRS_WIDTH + EAST];

    static constexpr int SKIPPED = SOUTH + NORTH < DRS_ROWS ? DRS_ROWS - SOUTH - NORTH : 0;

    static __device__ __forceinline__ constexpr int rim_of(int row)
    {
        return (FIRST_RIM + (row < NORTH ? row : row - SKIPPED)) * VECTORS * DRS_THREADS;
    }

    /* `rims` points at this thread's first vector. */
    static __device__ __forceinline__ void publish(Vector *rims, const Patch<drs_real> &patch)
    {
        DRS_EACH (j, DRS_ROWS)
            if (j < NORTH || j >= DRS_ROWS - SOUTH)
                write_row(rims + rim_of(j), DRS_THREADS, patch.at[j]);
    }

    __device__ __forceinline__ Surroundings(const Vector *rims, const Patch<drs_real> &patch)
    {
        DRS_EACH (n, SOUTH + DRS_ROWS + NORTH) {
            const int j = n - SOUTH, band = floor_div(j, DRS_ROWS), row = j - band * DRS_ROWS;
            drs_real *own = cells[n] + WEST;
            if (band == 0) {
                DRS_EACH (i, DRS_WIDTH)
                    own[i] = patch.at[row][i];
            } else {
                read_row(own, rims + rim_of(row) + band * DRS_LANES, DRS_THREADS);
            }
            if (band == 0 || CORNERS) {
                DRS_EACH (i, WEST)
                    own[-1 - i] = __shfl_up_sync(~0U, own[DRS_WIDTH - 1 - i % DRS_WIDTH], 1 + i / DRS_WIDTH);
                DRS_EACH (i, EAST)
                    own[DRS_WIDTH + i] = __shfl_down_sync(~0U, own[i % DRS_WIDTH], 1 + i / DRS_WIDTH);
            }
        }
    }

    __device__ __forceinline__ drs_real at(int j, int i) const
    {
        return cells[SOUTH + j][WEST + i];
    }
};
