/* What one thread does in the utility kernels. It takes items first, first + step, and so on. */
#ifndef DRS_TEMPLATES_UTILITY_STEPS_H
#define DRS_TEMPLATES_UTILITY_STEPS_H

#include "elements.h"

DRS_INLINE long long row_count(const drs_move *move)
{
    return move->extent[1] * move->extent[2];
}

/* The number of its first cell, from the corner. */
DRS_INLINE long long row_start(const drs_move *move, const drs_move_side *side, long long row)
{
    const int z = (int)(row / move->extent[1]), y = (int)(row - (long long)z * move->extent[1]);
    const int plane = side->first_plane + z * side->z_step;
    return (plane >= side->planes ? plane - side->planes : plane) * side->plane_cells + y * side->pitch;
}

#ifdef __SANITIZE_THREAD__ /* a halo may be read while it gets the same bits again (sweep/launch.c) */
#define DIFFER(to, from) (memcmp(to, from, sizeof *(to)) != 0)
#else
#define DIFFER(to, from) true
#endif

#define MOVE_ROW(type)                                                                                                 \
    {                                                                                                                  \
        type *__restrict__ to = (type *)move->to.corner + row_start(move, &move->to, row);                             \
        const type *__restrict__ from = (const type *)move->from.corner + row_start(move, &move->from, row);           \
        for (int x = first; x < move->extent[0]; x += step)                                                            \
            if (DIFFER(to + x, from + x * from_step))                                                                  \
                to[x] = from[x * from_step];                                                                           \
    }

DRS_INLINE void move_row(const drs_move *move, long long row, int first, int step)
{
    const long long from_step = move->from.x_step;
    if (move->element == DRS_HALF_ELEMENT)
        MOVE_ROW(unsigned short)
    else
        MOVE_ROW(drs_real)
}

DRS_INLINE drs_real stored_value(const void *cells, int element, long long index)
{
#define RETURN(number, type)                                                                                           \
    if (element == number)                                                                                             \
        return (drs_real)((const type *)cells)[index];
    DRS_EACH_PLAIN_ELEMENT(RETURN)
    return drs_half_value(((const unsigned short *)cells)[index]);
}

/* With no tolerance, the bits must agree, but one NaN is as good as another. */
DRS_INLINE void compare_row(const drs_compare_launch *launch, long long row, int first, int step)
{
    const drs_move *pair = &launch->pair;
    const long long left = row_start(pair, &pair->to, row), right = row_start(pair, &pair->from, row);
    for (int x = first; x < pair->extent[0]; x += step) {
        const double a = stored_value(pair->to.corner, (int)pair->element, left + x),
                     b = stored_value(pair->from.corner, (int)pair->element, right + x);
        const bool close = fabs(a - b) < launch->tolerance * (1 + fabs(a));
        if (drs_bits_of(a) != drs_bits_of(b) && !close && (a == a || b == b))
            *launch->differs = 1;
    }
}

/* Moves words, and leaves zeros behind. */
DRS_INLINE void drain_words(const drs_drain_launch *launch, long long first, long long step)
{
    for (long long n = first; n < launch->count; n += step) {
        launch->to[n] = launch->from[n];
        launch->from[n] = 0;
    }
}

DRS_INLINE void sample_points(const drs_sample_launch *launch, long long first, long long step)
{
    for (long long n = first; n < launch->count; n += step) {
        const drs_probe_place probe = launch->probes[n];
        if (probe.field != launch->field)
            continue;
        const long long index = drs_ring_index(&launch->ring, probe.plane) * launch->plane_cells + probe.offset;
        const drs_real scale = launch->element == DRS_HALF_ELEMENT ? (drs_real)launch->scale : 1;
        const drs_real value = probe.offset < 0 ? 0 : stored_value(launch->ring.data, launch->element, index) * scale;
        for (int row = 0; row < launch->rows; row++)
            ((drs_real *)launch->samples)[row * launch->row_length + n] = value;
    }
}

#endif
