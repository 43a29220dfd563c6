/* Finite differences of any even order, from the closed forms of their weights. */
#include "stencil/formula.h"

/* The weight of the pair m cells either way in the centred first derivative over `pairs` pairs:
 * (-1)^(m+1) pairs!^2 / (m (pairs - m)! (pairs + m)!). */
static double centred_weight(int m, int pairs)
{
    double numerator = m % 2 ? 1 : -1;
    double denominator = m;
    for (int n = 1; n <= m; n++) {
        numerator *= pairs - m + n;
        denominator *= pairs + n;
    }
    return numerator / denominator;
}

/* The same for the pair m - 1/2 cells either way, by Lagrange interpolation in the square of the distance. */
static double staggered_weight(int m, int pairs)
{
    const double own = 2 * m - 1;
    double numerator = 1;
    double denominator = own;
    for (int n = 1; n <= pairs; n++) {
        const double other = 2 * n - 1;
        if (n != m) {
            numerator *= other * other;
            denominator *= other * other - own * own;
        }
    }
    return numerator / denominator;
}

static int along(drs_formulas *formulas, int formula, int axis, int cells)
{
    int offset[DRS_AXES] = {0};
    offset[axis] = cells;
    return drs_formula_shift(formulas, formula, offset);
}

static int scaled(drs_formulas *formulas, double factor, int formula)
{
    if (factor == 1)
        return formula;
    return drs_formula_binary(formulas, DRS_OP_MULTIPLY, drs_formula_number(formulas, factor), formula);
}

/* The weighted share of pair m. */
static int pair_term(drs_formulas *formulas, int formula, drs_difference kind, int axis, int m, int pairs)
{
    const int above = along(formulas, formula, axis, kind == DRS_BACKWARD ? m - 1 : m);
    const int below = along(formulas, formula, axis, kind == DRS_FORWARD ? 1 - m : -m);
    if (kind == DRS_CENTRED_SECOND) {
        const int both = drs_formula_binary(formulas, DRS_OP_ADD, above, below);
        const int curvature = drs_formula_binary(formulas, DRS_OP_SUBTRACT, both, scaled(formulas, 2, formula));
        return scaled(formulas, 2 * centred_weight(m, pairs) / m, curvature);
    }
    const double weight = kind == DRS_CENTRED_FIRST ? centred_weight(m, pairs) : staggered_weight(m, pairs);
    return scaled(formulas, weight, drs_formula_binary(formulas, DRS_OP_SUBTRACT, above, below));
}

int drs_formula_derivative(drs_formulas *formulas, int formula, drs_difference kind, int axis, int order,
                           double spacing)
{
    if (!(formulas->facts[formula].reads & DRS_VARIES_IN_SPACE))
        return drs_formula_whole(formulas, 0);
    const int real = drs_formula_to_real(formulas, formula);
    const int pairs = order / 2;
    int sum = pair_term(formulas, real, kind, axis, pairs, pairs);
    for (int m = pairs - 1; m >= 1; m--)
        sum = drs_formula_binary(formulas, DRS_OP_ADD, sum, pair_term(formulas, real, kind, axis, m, pairs));
    return scaled(formulas, 1 / (kind == DRS_CENTRED_SECOND ? spacing * spacing : spacing), sum);
}
