/* Fixed layers and outside cells of array A, a field, for planes held in registers. Only blocks near a face run this.
 */
#pragma once

#include "faces.h"
#include "patch_memory.cuh"

/* Each has a loop of its own. The last needs the most registers, and only a few trips need it. */
enum Work {
    WITHOUT_FACES,
    WITH_FACES,
    WITH_ENDS /* also fills outside planes, and may skip what no result needs */
};

/* Whether to evaluate an array that is needed from that many trips after the front reaches the block's planes. */
template <Work WORK> DRS_INLINE bool is_due(const Thread &t, int trips)
{
    return !DRS_SKIPS_EARLY_PLANES || WORK != WITH_ENDS || t.front >= t.own.low[2] + trips;
}

/* The array's rows next to the y faces go through shared memory, from row FIRST_MIRROR on. */
template <int A, int LAG, int FIRST_MIRROR> struct Faces {
    static constexpr drs_array_info ARRAY = drs_patch_arrays[A];
    static constexpr int FIELD = ARRAY.field, LATER = ARRAY.later;

    template <int AXIS, int SIDE> struct Face {
        static constexpr int SIZE = AXIS == 0 ? DRS_SIZE_0 : AXIS == 1 ? DRS_SIZE_1 : DRS_SIZE_2;
        static constexpr bool EXISTS = !(DRS_PERIODIC >> AXIS & 1);
        static constexpr int RULE = drs_rules[FIELD][AXIS][SIDE];
        static constexpr int OUTSIDE = !EXISTS ? 0 : SIDE ? ARRAY.needed.high[AXIS] - SIZE : -ARRAY.needed.low[AXIS];
        static constexpr int FIXED = !EXISTS ? 0 : SIDE ? SIZE - ARRAY.computed.high[AXIS] : ARRAY.computed.low[AXIS];
        static constexpr int MIRROR_ROWS = OUTSIDE > 0 ? drs_mirror_depth(RULE, OUTSIDE) + 1 : 0;

        /* The index `depth` cells inside the face. */
        static __device__ __forceinline__ constexpr int index(int depth)
        {
            return SIDE ? SIZE - 1 - depth : depth;
        }

        /* The first depth from `from` on that falls on cell i of a patch's row, as patches start at multiples of the
         * width. */
        static __device__ __forceinline__ constexpr int depth_at(int i, int from)
        {
            return from + ((SIDE ? index(from) - i : i - index(from)) & (DRS_WIDTH - 1));
        }

        static __device__ __forceinline__ bool is_fixed(int index)
        {
            return FIXED > 0 && drs_outside_by(AXIS, SIDE, index) > -FIXED;
        }
    };

    static __device__ __forceinline__ void keep_fixed(const Thread &t, Patch<drs_real> &patch,
                                                      const Patch<drs_real> &before)
    {
        using West = Face<0, 0>;
        using East = Face<0, 1>;
        DRS_EACH (i, DRS_WIDTH) {
            const bool fixed = (West::depth_at(i, 0) < West::FIXED && West::is_fixed(t.x + i)) ||
                               (East::depth_at(i, 0) < East::FIXED && East::is_fixed(t.x + i));
            DRS_EACH (j, DRS_ROWS)
                patch.at[j][i] = fixed ? before.at[j][i] : patch.at[j][i];
        }
        const bool plane = Face<2, 0>::is_fixed(t.front - LAG) || Face<2, 1>::is_fixed(t.front - LAG);
        if (plane || Face<1, 0>::is_fixed(t.y) || Face<1, 1>::is_fixed(t.y + DRS_ROWS - 1)) {
            DRS_EACH_IN_PATCH (j, i)
                if (plane || Face<1, 0>::is_fixed(t.y + j) || Face<1, 1>::is_fixed(t.y + j))
                    patch.at[j][i] = before.at[j][i];
        }
    }

    template <int SIDE> static __device__ __forceinline__ void fill_x(const Thread &t, Patch<drs_real> &patch)
    {
        using F = Face<0, SIDE>;
        if (F::OUTSIDE <= 0 || drs_outside_by(0, SIDE, t.tile_x + SIDE * (TILE_WIDTH - 1)) <= 0)
            return;
        if (F::RULE == DRS_CONSTANT)
            __syncwarp(); /* keeps this a branch, and not selects that every tile runs */
        DRS_EACH (i, DRS_WIDTH) {
            const int farthest = -F::depth_at(i, -F::OUTSIDE), n = drs_outside_by(0, SIDE, t.x + i);
            if (farthest <= 0)
                continue;
            const int element = F::index(drs_mirror_depth(F::RULE, farthest)) & (DRS_WIDTH - 1);
            const int lane =
                DRS_THREAD - Thread::lane() + (F::index(drs_mirror_depth(F::RULE, n)) - t.tile_x) / DRS_WIDTH;
            DRS_EACH (j, DRS_ROWS) {
                const drs_real inside = F::RULE == DRS_CONSTANT ? 0 : __shfl_sync(~0U, patch.at[j][element], lane & 31);
                if (n > 0)
                    patch.at[j][i] = drs_apply_rule(FIELD, 0, SIDE, n, inside, t.cell(j, i, LAG, LATER));
            }
        }
    }

    template <int SIDE> static __device__ __forceinline__ void fill_y(const Thread &t, Patch<drs_real> &patch)
    {
        using F = Face<1, SIDE>;
        constexpr int FIRST = FIRST_MIRROR + SIDE * Face<1, 0>::MIRROR_ROWS;
        if (F::OUTSIDE <= 0 || drs_outside_by(1, SIDE, t.tile_y + SIDE * (TILE_HEIGHT - 1)) <= 0)
            return;
        /* Either only the threads with such a row go through its code, or all do. Both give the same values; each rule
         * takes the form that ptxas 13.0 fits into the registers of the 7-point kernel, which is worth a tenth. */
        constexpr bool BRANCHES = F::RULE == DRS_EVEN || F::RULE == DRS_ODD;
        drs_real row[DRS_WIDTH] = {};
        if (F::RULE != DRS_CONSTANT) {
            DRS_EACH (depth, F::MIRROR_ROWS) {
                const int at = F::index(depth) - t.y;
                if (depth < drs_mirror_depth(F::RULE, 1) || (BRANCHES && (at < 0 || at >= DRS_ROWS)))
                    continue;
                DRS_EACH_IN_PATCH (j, i)
                    row[i] = j == 0 || j == at ? patch.at[j][i] : row[i];
                DRS_EACH (j, BRANCHES ? 1 : DRS_ROWS)
                    if (BRANCHES || j == at)
                        write_row(Thread::mirror_row(FIRST + depth), DRS_LANES, BRANCHES ? row : patch.at[j]);
            }
            __syncthreads(); /* the outside rows may belong to other threads */
        } else {
            __syncwarp(); /* as in fill_x */
        }
        DRS_EACH (beyond, F::OUTSIDE) {
            const int n = beyond + 1, at = F::index(-n) - t.y;
            if (BRANCHES && (at < 0 || at >= DRS_ROWS))
                continue;
            if (F::RULE != DRS_CONSTANT)
                read_row(row, Thread::mirror_row(FIRST + drs_mirror_depth(F::RULE, n)), DRS_LANES);
            DRS_EACH (i, DRS_WIDTH) {
                const drs_real value = drs_apply_rule(FIELD, 1, SIDE, n, row[i], t.cell(at, i, LAG, LATER));
                DRS_EACH (j, DRS_ROWS)
                    patch.at[j][i] = !BRANCHES ? pick(j == at, value, patch.at[j][i])
                                     : j == at ? value
                                               : patch.at[j][i];
            }
        }
    }

    static __device__ __forceinline__ void fill_plane(const Thread &t, Patch<drs_real> &patch)
    {
        fill_x<0>(t, patch);
        fill_x<1>(t, patch);
        fill_y<0>(t, patch);
        fill_y<1>(t, patch);
    }

    /* Below the low face, a plane is put into the history when its mirror arrives. Above the high face, it takes the
     * place of the fresh one. */
    template <int AGES>
    static __device__ __forceinline__ void fill_z(const Thread &t, Patch<drs_real> &fresh,
                                                  History<drs_real, AGES> &held)
    {
        using Low = Face<2, 0>;
        using High = Face<2, 1>;
        const int z = t.front - LAG;
        DRS_EACH (below, Low::OUTSIDE) {
            const int n = below + 1, age = drs_mirror_depth(Low::RULE, n) + n;
            if (age > AGES)
                continue;
            DRS_EACH_IN_PATCH (j, i) {
                const drs_real outside = drs_apply_rule(FIELD, 2, 0, n, fresh.at[j][i], t.cell(j, i, LAG, LATER));
                held.age[age - 1].at[j][i] = pick(z == age - n, outside, held.age[age - 1].at[j][i]);
            }
        }
        DRS_EACH (above, High::OUTSIDE) {
            const int n = above + 1, age = drs_mirror_depth(High::RULE, n) + n;
            DRS_EACH_IN_PATCH (j, i) {
                const drs_real outside =
                    drs_apply_rule(FIELD, 2, 1, n, held.age[age - 1].at[j][i], t.cell(j, i, LAG, LATER));
                fresh.at[j][i] = pick(z == High::index(-n), outside, fresh.at[j][i]);
            }
        }
    }
};
