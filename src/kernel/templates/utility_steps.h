/* What one thread does in the utility kernels. It takes items first, first + step, and so on. */
#ifndef DRS_TEMPLATES_UTILITY_STEPS_H
#define DRS_TEMPLATES_UTILITY_STEPS_H

#include "dialect.h"

DRS_INLINE long long row_count(const drs_move *move)
{
    return move->extent[1] * move->extent[2];
}

DRS_INLINE drs_real *row_of(const drs_move *move, const drs_move_side *side, long long row)
{
    const int z = (int)(row / move->extent[1]), y = (int)(row - (long long)z * move->extent[1]);
    const int plane = side->first_plane + z * side->z_step;
    return (drs_real *)side->corner + (plane >= side->planes ? plane - side->planes : plane) * side->plane_cells +
           y * side->pitch;
}

DRS_INLINE void move_row(const drs_move *move, long long row, int first, int step)
{
    drs_real *__restrict__ to = row_of(move, &move->to, row);
    const drs_real *__restrict__ from = row_of(move, &move->from, row);
    const long long from_step = move->from.x_step;
    for (int x = first; x < move->extent[0]; x += step)
        to[x] = from[x * from_step];
}

/* With no tolerance, the bits must agree, but one NaN is as good as another. */
DRS_INLINE void compare_row(const drs_compare_launch *launch, long long row, int first, int step)
{
    const drs_real *left = row_of(&launch->pair, &launch->pair.to, row);
    const drs_real *right = row_of(&launch->pair, &launch->pair.from, row);
    for (int x = first; x < launch->pair.extent[0]; x += step) {
        const double a = left[x], b = right[x];
        const bool close = fabs(a - b) < launch->tolerance * (1 + fabs(a));
        if (drs_bits_of(a) != drs_bits_of(b) && !close && (a == a || b == b))
            *launch->differs = 1;
    }
}

DRS_INLINE void sample_points(const drs_sample_launch *launch, long long first, long long step)
{
    for (long long n = first; n < launch->count; n += step) {
        const drs_point probe = launch->points[n];
        const drs_real *field = (const drs_real *)launch->from.fields[probe.field];
        ((drs_real *)launch->samples)[n] =
            field[drs_ring_index(&launch->from, probe.z) * launch->plane_cells +
                  (probe.y - launch->stored_low[1]) * launch->pitch + (probe.x - launch->stored_low[0])];
    }
}

DRS_INLINE void merge_word(drs_word *words, int which, drs_word value)
{
    if (value == 0)
        return;
#if DRS_GPU
    if (which >= DRS_SUM_HIGHEST)
        atomicMax(words + which, value);
    else
        atomicAdd(words + which, value);
#else
    words[which] = which < DRS_SUM_HIGHEST ? words[which] + value : words[which] > value ? words[which] : value;
#endif
}

/* Neighbouring values mostly fall into the same three bins, so those are kept in registers until one does not. */
DRS_INLINE void tally_values(const drs_real *values, long long first, long long end, long long step, drs_word *words)
{
    const drs_word sign_bit = 1ULL << 63, hidden_bit = 1ULL << 52;
    drs_word low = 0, middle = 0, high = 0, highest = 0, lowest = 0;
    int bin = 0;
    for (long long n = first; n < end; n += step) {
        const drs_word bits = drs_bits_of(values[n]), fraction = bits & (hidden_bit - 1);
        const int exponent = (int)(bits >> 52 & 2047);
        if (exponent == 2047 && fraction) {
            merge_word(words, DRS_SUM_NANS, 1);
            continue;
        }
        const drs_word key = bits & sign_bit ? ~bits : bits | sign_bit, sign = bits & sign_bit ? ~0ULL : 1;
        highest = key > highest ? key : highest;
        lowest = ~key > lowest ? ~key : lowest;
        if (exponent == 2047)
            merge_word(words, bits & sign_bit ? DRS_SUM_NEGATIVE : DRS_SUM_POSITIVE, 1);
        if (exponent == 2047 || !(bits << 1))
            continue;
        const drs_word mantissa = exponent ? fraction | hidden_bit : fraction;
        const int place = drs_most(exponent, 1) - 1, shift = place & 31;
        if (place >> 5 != bin) {
            merge_word(words, bin, low);
            merge_word(words, bin + 1, middle);
            merge_word(words, bin + 2, high);
            low = middle = high = 0;
            bin = place >> 5;
        }
        low += sign * (mantissa << shift & 0xFFFFFFFFULL);
        middle += sign * (mantissa << shift >> 32);
        high += sign * (mantissa >> 32 >> (32 - shift));
    }
    merge_word(words, bin, low);
    merge_word(words, bin + 1, middle);
    merge_word(words, bin + 2, high);
    merge_word(words, DRS_SUM_HIGHEST, highest);
    merge_word(words, DRS_SUM_LOWEST, lowest);
}

#endif
