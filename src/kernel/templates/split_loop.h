/* The loop of a CPU's kernel of the `split` strategy, for the generated drs_evaluate. That takes `count` cells from
 * `cell` on, which are whole vectors. Its `pointers` lead to a row of reals for each load and each write, and then for
 * each access to the cells that the next row is the first to touch. It adds all results to `sums`, a vector
 * that stays finite only if they are. That costs far less than to read them again. */
#ifndef DRS_TEMPLATES_SPLIT_LOOP_H
#define DRS_TEMPLATES_SPLIT_LOOP_H

#include "split_cells.h"

/* Of a load from the first of its access, if both lie in storage. */
DRS_INLINE drs_offset drs_distance(int load)
{
    const drs_row_load *own = &drs_loads[load], *first = &drs_loads[own->first];
    const drs_access *access = &drs_accesses[own->access];
    return own->dx - first->dx + (own->dy - first->dy) * access->pitch + (own->dz - first->dz) * access->plane_cells;
}

/* Where that holds for all, the loop `is_regular`, and needs only one pointer for each access. */
#define DRS_LOADED(load, dx)                                                                                           \
    ((const drs_real *)                                                                                                \
         pointers[is_regular ? drs_loads[load].first : (load)])[x + (dx) + (is_regular ? drs_distance(load) : 0)]
#define DRS_STORE(write, value) sum += ((drs_real *)pointers[DRS_LOADS + (write)])[x] = value

/* A system has more streams than the processor would follow by itself. */
DRS_INLINE void drs_look_ahead(char *const *pointers, drs_offset x)
{
    DRS_UNROLL
    for (int a = 0; a < DRS_READS + DRS_WRITES; a++)
        if (!drs_is_sink(a))
            __builtin_prefetch(pointers[DRS_LOADS + DRS_WRITES + a] + x * drs_accesses[a].bytes);
}

/* A result may take the place of an input only at its own cell, so lanes do not depend on each other. */
/* clang-format off */
#define DRS_EACH_CELL_OF_ROW                                                                                           \
    for (int first = cell.at[0], vector = 0; vector < count; vector += DRS_LANES)                                      \
        if (drs_look_ahead(pointers, vector), true)                                                       \
            _Pragma("GCC ivdep") _Pragma("GCC unroll 1")                                                               \
            for (int lane = 0; lane < DRS_LANES; lane++)
/* clang-format on */

#define DRS_ENTER_CELL                                                                                                 \
    const drs_offset x = (drs_offset)vector + lane;                                                                    \
    drs_real sum = -0.0F;                                                                                              \
    cell.at[0] = first + vector + lane
#define DRS_LEAVE_CELL sums[lane] += sum

#endif
