/* The operations of stencil/graph.h that are not one C operator. Expects the generated constants. */
#ifndef DRS_TEMPLATES_ARITHMETIC_H
#define DRS_TEMPLATES_ARITHMETIC_H

#include "functions.h"

/* As kernel/arguments.c fills it. */
typedef struct {
    drs_launch launch;
    double origin[3], spacing[3];
    drs_real reals[DRS_REAL_SLOTS];
    union {
        double wide;
        drs_whole whole;
    } words[DRS_WORD_SLOTS];
    double uniforms[DRS_UNIFORM_SLOTS]; /* of each step of the launch, and of the step after */
    drs_stored rings[DRS_RINGS];
} drs_parameters;

/* Where and when a node is evaluated. */
typedef struct {
    int at[3];
    drs_whole step;
    const double *uniforms;
    const drs_parameters *p;
} drs_cell;

#define DRS_TABLE_AT(type, cell, start) ((const type *)((const char *)(cell).p->launch.tables + (start)))

/* `later` counts steps from the start of the launch. */
DRS_INLINE drs_cell drs_cell_at(const drs_parameters *p, int x, int y, int z, int later)
{
    const drs_cell cell = {{x, y, z}, p->launch.step + later, p->uniforms + later * DRS_UNIFORMS, p};
    return cell;
}

DRS_INLINE int drs_size(int axis)
{
    return axis == 0 ? DRS_SIZE_0 : axis == 1 ? DRS_SIZE_1 : DRS_SIZE_2;
}

DRS_INLINE int drs_index(drs_cell cell, int axis, int offset)
{
    const int index = cell.at[axis] + offset;
    return DRS_PERIODIC >> axis & 1 ? drs_wrapped(index, drs_size(axis)) : index;
}

DRS_INLINE double drs_position(drs_cell cell, int axis, int offset)
{
    return cell.p->origin[axis] + drs_index(cell, axis, offset) * cell.p->spacing[axis];
}

/* Into a profile of the cells low <= i < high. A tile's rim may lie anywhere, so the index is clamped. */
DRS_INLINE int drs_profile_index(drs_cell cell, int axis, int offset, int low, int high)
{
    const int index = drs_index(cell, axis, offset);
    return (DRS_PERIODIC >> axis & 1 ? index : drs_least(drs_most(index, low), high - 1)) - low;
}

DRS_INLINE drs_real drs_random(drs_cell cell, int dx, int dy, int dz, drs_whole seed, unsigned stream)
{
    unsigned c0 = (unsigned)drs_index(cell, 0, dx), c1 = (unsigned)drs_index(cell, 1, dy);
    unsigned c2 = (unsigned)drs_index(cell, 2, dz), c3 = (unsigned)cell.step;
    unsigned k0 = (unsigned)seed, k1 = (unsigned)(seed >> 32) + (unsigned)(cell.step >> 32) + (stream << 31);
    DRS_UNROLL
    for (int round = 0; round < 10; round++) {
        const drs_word first = 0xD2511F53ULL * c0, second = 0xCD9E8D57ULL * c2;
        c0 = (unsigned)(second >> 32) ^ c1 ^ k0;
        c2 = (unsigned)(first >> 32) ^ c3 ^ k1;
        c1 = (unsigned)second;
        c3 = (unsigned)first;
        k0 += 0x9E3779B9U;
        k1 += 0xBB67AE85U;
    }
#if DRS_DOUBLE
    return (double)(drs_whole)(((drs_word)c0 << 32 | c1) >> 11) * 0x1p-53;
#else
    return (float)(int)(c0 >> 8) * 0x1p-24F;
#endif
}

DRS_INLINE drs_real drs_trace_sample(drs_cell cell, const drs_point *point, drs_real number)
{
    return DRS_READ_ONLY((const drs_real *)cell.p->launch.deposits.traces + (point->trace + (int)number));
}

#if DRS_GPU

/* The compiler's own steps of a division, without its branch, so that several overlap and share their work on one
 * divisor. They round rightly unless something under- or overflows on the way, and then they set *is_doubtful. */
DRS_INLINE float drs_quick_reciprocal(float b, bool *is_doubtful)
{
    const float rough = rough_reciprocal(b), reciprocal = pick(b == 0, rough, fmaf(rough, fmaf(-b, rough, 1), rough));
    *is_doubtful |= reciprocal != reciprocal;
    return reciprocal;
}

/* An operand of 0, as in all solid cells and before a wave arrives, raises no doubt: the first product is then right.
 */
DRS_INLINE float drs_quick_quotient(float a, float b, float reciprocal, bool *is_doubtful)
{
    const float first = a * reciprocal, quotient = fmaf(reciprocal, fmaf(-b, first, a), first);
    const bool is_trivial = (a == 0) | (b == 0), is_sound = (fabsf(a) >= 0x1p-100F) & (fabsf(quotient) >= 0x1p-100F);
    *is_doubtful |= !(is_trivial | is_sound);
    return pick(is_trivial, first, quotient);
}

DRS_OUTLINE float drs_slow_quotient(float a, float b)
{
    return a / b;
}

#endif

DRS_INLINE float drs_divide(float a, float b)
{
#if DRS_GPU
    bool is_doubtful = false;
    const float quotient = drs_quick_quotient(a, b, drs_quick_reciprocal(b, &is_doubtful), &is_doubtful);
    return is_doubtful ? drs_slow_quotient(a, b) : quotient;
#else
    return a / b;
#endif
}

#if DRS_GPU

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names */
#define DRS_SELECT(condition, a, b) condition ? a : b
#define DRS_LEAST(a, b) a < b || a != a ? a : b
#define DRS_MOST(a, b) a > b || a != a ? a : b
#define DRS_POWER_OF_TWO(literal, argument) literal
/* NOLINTEND(bugprone-macro-parentheses) */

#else

/* By bits, since GCC makes a branch of `?:`, moves loads into its arms, and then cannot vectorise the loop. */
#define DRS_DEFINE_SELECT(name, type, bits_type)                                                                       \
    DRS_INLINE type name(bool condition, type a, type b)                                                               \
    {                                                                                                                  \
        union {                                                                                                        \
            type value;                                                                                                \
            bits_type bits;                                                                                            \
        } first = {a}, second = {b};                                                                                   \
        second.bits ^= (first.bits ^ second.bits) & -(bits_type)condition;                                             \
        return second.value;                                                                                           \
    }
DRS_DEFINE_SELECT(drs_select_float, float, int)
DRS_DEFINE_SELECT(drs_select_double, double, drs_whole)
DRS_DEFINE_SELECT(drs_select_int, int, int)
DRS_DEFINE_SELECT(drs_select_whole, drs_whole, drs_whole)

#define DRS_SELECT(condition, a, b)                                                                                    \
    _Generic((a) + (b), float                                                                                          \
             : drs_select_float, double                                                                                \
             : drs_select_double, int                                                                                  \
             : drs_select_int, default                                                                                 \
             : drs_select_whole)(condition, a, b)
#define DRS_LEAST(a, b) DRS_SELECT(((a) < (b)) | ((a) != (a)), a, b)
#define DRS_MOST(a, b) DRS_SELECT(((a) > (b)) | ((a) != (a)), a, b)

/* GCC turns a mask that it knows to be 1 into a truth value, which it cannot vectorise either. */
#define DRS_POWER_OF_TWO(literal, argument) (argument)

#endif

/* A look-up in a short table. */
DRS_INLINE drs_real drs_pick(const drs_real *entries, int count, drs_real label)
{
    const drs_real rounded_up = label + (drs_real)0.5;
    drs_real value = entries[0];
    DRS_UNROLL
    for (int n = 1; n < count; n++) {
        const drs_real entry = entries[n];
        value = rounded_up >= (drs_real)n ? entry : value;
    }
    return value;
}

DRS_INLINE drs_real drs_look_up(const drs_real *entries, int count, drs_real label)
{
    const drs_real rounded_up = label + (drs_real)0.5, positive = rounded_up > 0 ? rounded_up : 0;
    return DRS_READ_ONLY(entries +
                         drs_least((int)(positive < (drs_real)count ? positive : (drs_real)count), count - 1));
}

DRS_INLINE double drs_look_up_wide(const double *entries, int count, double label)
{
    const double rounded_up = label + 0.5, positive = rounded_up > 0 ? rounded_up : 0;
    return DRS_READ_ONLY(entries + (int)(positive < count - 1 ? positive : count - 1));
}

DRS_INLINE drs_whole drs_to_whole(drs_real value)
{
    return DRS_MATH(fabs)(value) < (drs_real)0x1p62 ? (drs_whole)DRS_MATH(floor)(value) : 0;
}

DRS_INLINE drs_whole drs_to_whole_wide(double value)
{
    return fabs(value) < 0x1p62 ? (drs_whole)floor(value) : 0;
}

DRS_INLINE drs_real drs_real_modulo(drs_real a, drs_real b)
{
    const drs_real rest = DRS_MATH(fmod)(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

DRS_INLINE double drs_real_modulo_wide(double a, double b)
{
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

DRS_INLINE drs_whole drs_whole_modulo(drs_whole a, drs_whole b)
{
    const drs_whole rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#endif
