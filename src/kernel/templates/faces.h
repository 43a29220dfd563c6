/* The boundary rules. Expects the generated drs_rules and drs_face_value. */
#ifndef DRS_TEMPLATES_FACES_H
#define DRS_TEMPLATES_FACES_H

#include "arithmetic.h"

/* The order of drs_rule. */
enum {
    DRS_NO_RULE,
    DRS_CONSTANT,
    DRS_DIRICHLET,
    DRS_NEUMANN,
    DRS_EVEN,
    DRS_ODD,
    DRS_FIXED
};

#if DRS_GPU
#define DRS_FOLDED DRS_INLINE constexpr
#else
#define DRS_FOLDED DRS_INLINE
#endif

/* How far inside the face the cell lies that decides the one `n` cells outside; 0 is the outermost. */
DRS_FOLDED int drs_mirror_depth(int rule, int n)
{
    return rule == DRS_DIRICHLET || rule == DRS_NEUMANN ? n - 1 : rule == DRS_EVEN || rule == DRS_ODD ? n : 0;
}

/* How many cells outside that face an index lies; 0 or less if it is inside. */
DRS_INLINE int drs_outside_by(int axis, int side, int index)
{
    return side ? index - (drs_size(axis) - 1) : -index;
}

DRS_INLINE int drs_mirror_index(int field, int axis, int side, int n)
{
    const int depth = drs_mirror_depth(drs_rules[field][axis][side], n);
    return side ? drs_size(axis) - 1 - depth : depth;
}

/* The value of `cell`, which lies `n` cells outside, from the value at its mirror index. */
DRS_INLINE drs_real drs_apply_rule(int field, int axis, int side, int n, drs_real inside, drs_cell cell)
{
    cell.at[axis] = side ? drs_size(axis) - 1 : 0;
    switch (drs_rules[field][axis][side]) {
    case DRS_CONSTANT:
        return drs_face_value(field, axis, side, cell);
    case DRS_DIRICHLET:
        return drs_face_value(field, axis, side, cell) - inside;
    case DRS_NEUMANN:
        return inside + (drs_real)(2 * n - 1) * drs_face_value(field, axis, side, cell);
    case DRS_ODD:
        return -inside;
    default:
        return inside;
    }
}

#endif
