#include "model/points/footprint.h"

#include <math.h>

/* Hicks, Geophysics 67 (2002): the best window of this width for waves of four cells or more. */
static const double kaiser_b = 6.31;

/* The modified Bessel function I0, from its series, for arguments up to kaiser_b. */
static double bessel_i0(double x)
{
    double sum = 1, term = 1;
    for (int k = 1; k < 24; k++) {
        term *= x * x / (4.0 * k * k);
        sum += term;
    }
    return sum;
}

int drs_line_count_at(double cells, bool is_sinc)
{
    return cells == floor(cells) ? 1 : is_sinc ? DRS_SINC_CELLS : 2;
}

drs_line_weights drs_line_weights_at(double cells, bool is_sinc)
{
    const int64_t below = (int64_t)floor(cells);
    const double share = cells - floor(cells);
    if (share == 0)
        return (drs_line_weights){below, 1, {1}};
    if (!is_sinc)
        return (drs_line_weights){below, 2, {1 - share, share}};
    const int half = DRS_SINC_CELLS / 2;
    const double peak = bessel_i0(kaiser_b);
    drs_line_weights line = {.first = below + 1 - half, .count = DRS_SINC_CELLS};
    for (int i = 0; i < DRS_SINC_CELLS; i++) {
        const double distance = i + 1 - half - share;
        const double window = bessel_i0(kaiser_b * sqrt(1 - distance * distance / (half * half))) / peak;
        line.weights[i] = window * sin(M_PI * distance) / (M_PI * distance);
    }
    return line;
}

drs_share drs_footprint_share(const drs_footprint *footprint, const drs_grid *grid, int number)
{
    drs_share share = {.weight = 1};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const drs_line_weights *line = &footprint->axes[axis];
        const int64_t index = line->first + number % line->count;
        share.cell[axis] = grid->periodic[axis] ? drs_wrap(index, grid->size[axis]) : index;
        share.weight *= line->weights[number % line->count];
        number /= line->count;
    }
    return share;
}

int64_t drs_rule_depth(drs_rule rule, int64_t n)
{
    return rule == DRS_RULE_EVEN || rule == DRS_RULE_ODD         ? n
           : rule == DRS_RULE_CONSTANT || rule == DRS_RULE_FIXED ? 0
                                                                 : n - 1;
}

/* The multiple of the face's value that the rule takes. */
static double value_factor(const drs_face *face, int64_t n)
{
    const double span = (double)(2 * n - 1), s = span * face->rate;
    return face->rule == DRS_RULE_ROBIN ? 2 * s / (1 + s) : face->rule == DRS_RULE_NEUMANN ? span : 1;
}

double drs_rule_factor(const drs_face *face, int64_t n)
{
    const drs_rule rule = face->rule;
    if (rule == DRS_RULE_ROBIN)
        return 1 - value_factor(face, n);
    return rule == DRS_RULE_DIRICHLET || rule == DRS_RULE_ODD ? -1 : rule != DRS_RULE_CONSTANT;
}

/* How many cells it lies outside that face: 0 on the outermost cell, and negative further in. */
static int64_t cells_outside(const drs_grid *grid, int64_t cell, int axis, int side)
{
    return side ? cell - (grid->size[axis] - 1) : -cell;
}

static int64_t cell_at_depth(const drs_grid *grid, int axis, int side, int64_t depth)
{
    return side ? grid->size[axis] - 1 - depth : depth;
}

drs_axis_share drs_fold_share(const drs_grid *grid, const drs_field *field, int axis, const drs_line_weights *line,
                              int number, bool is_read)
{
    const drs_face *faces = field->faces[axis];
    drs_axis_share share = {line->first + number, line->weights[number]};
    if (grid->periodic[axis])
        share.cell = drs_wrap(share.cell, grid->size[axis]);
    for (int side = 0; side < 2; side++) {
        const int64_t n = cells_outside(grid, share.cell, axis, side);
        if (n > 0) {
            share.weight *= faces[side].rule == DRS_RULE_FIXED && !is_read ? 0 : drs_rule_factor(&faces[side], n);
            share.cell = cell_at_depth(grid, axis, side, drs_rule_depth(faces[side].rule, n));
        }
    }
    /* On a mirror's own cell, a source's image lands where the source does. */
    for (int side = 0; side < 2 && !is_read; side++) {
        const drs_rule rule = faces[side].rule;
        const bool is_mirror = (rule == DRS_RULE_EVEN || rule == DRS_RULE_ODD) && grid->size[axis] > 1;
        if (is_mirror && cells_outside(grid, share.cell, axis, side) == 0)
            share.weight *= 1 + drs_rule_factor(&faces[side], 0);
    }
    return share;
}

drs_share drs_fold_receiver(const drs_grid *grid, const drs_field *field, drs_share share, drs_face_term *terms,
                            int *term_count)
{
    /* The rule of the last axis is applied last, so it is the first to be undone. */
    for (int face = 2 * DRS_AXES - 1; face >= 0; face--) {
        const int axis = face / 2, side = face % 2;
        const drs_face *own = &field->faces[axis][side];
        const int64_t n = cells_outside(grid, share.cell[axis], axis, side);
        if (n <= 0)
            continue;
        if (own->value != DRS_NO_NODE) {
            drs_face_term *term = &terms[(*term_count)++];
            *term = (drs_face_term){.axis = axis, .side = side, .weight = share.weight};
            term->weight *= value_factor(own, n);
            memcpy(term->cell, share.cell, sizeof term->cell);
            term->cell[axis] = cell_at_depth(grid, axis, side, 0);
        }
        share.weight *= drs_rule_factor(own, n);
        share.cell[axis] = cell_at_depth(grid, axis, side, drs_rule_depth(own->rule, n));
    }
    return share;
}
