/* The shifted QR algorithm, on a balanced matrix in Hessenberg form. */
#include "stencil/spectrum.h"

#include "base/memory.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    MAX_SWEEPS = 100 /* for one eigenvalue */
};

typedef struct {
    double complex *cells;
    int stride;
    int size; /* of the leading block, whose eigenvalues are still to be found */
} square;

/* Takes (a, b) to (length, 0). */
typedef struct {
    double complex a, b;
} rotation;

static double complex *at(const square *m, int row, int column)
{
    return &m->cells[row * m->stride + column];
}

static double magnitude(double complex z)
{
    return fabs(creal(z)) + fabs(cimag(z));
}

/* Fields in different units, such as stress and velocity, would otherwise drown each other in rounding errors. */
static void balance(const square *m)
{
    bool changed = true;
    for (int pass = 0; changed && pass < MAX_SWEEPS; pass++) {
        changed = false;
        for (int i = 0; i < m->size; i++) {
            double row = 0;
            double column = 0;
            for (int j = 0; j < m->size; j++) {
                row += j == i ? 0 : magnitude(*at(m, i, j));
                column += j == i ? 0 : magnitude(*at(m, j, i));
            }
            /* With an empty row or column the diagonal entry is an eigenvalue, and the other side has no effect. */
            const bool is_isolated = row == 0 || column == 0;
            const double factor = is_isolated ? 0 : sqrt(row / column);
            if (row + column == 0 || (factor > 0.5 && factor < 2))
                continue;
            changed = true;
            for (int j = 0; j < m->size; j++) {
                *at(m, i, j) *= j == i ? 1 : is_isolated ? 0 : 1 / factor;
                *at(m, j, i) *= j == i ? 1 : factor;
            }
        }
    }
}

/* Zeroes the entry at (row + 1, column) by mixing that row with the one above. */
static rotation rotate_rows(const square *m, int row, int column)
{
    const double complex a = *at(m, row, column);
    const double complex b = *at(m, row + 1, column);
    if (b == 0)
        return (rotation){1, 0};
    const double length = hypot(cabs(a), cabs(b));
    const rotation turn = {a / length, b / length};
    for (int j = column; j < m->size; j++) {
        const double complex upper = *at(m, row, j);
        const double complex lower = *at(m, row + 1, j);
        *at(m, row, j) = conj(turn.a) * upper + conj(turn.b) * lower;
        *at(m, row + 1, j) = turn.a * lower - turn.b * upper;
    }
    *at(m, row + 1, column) = 0;
    return turn;
}

/* Completes a rotation of rows to a similarity. */
static void rotate_columns(const square *m, int column, rotation turn)
{
    for (int i = 0; i < m->size; i++) {
        const double complex left = *at(m, i, column);
        const double complex right = *at(m, i, column + 1);
        *at(m, i, column) = left * turn.a + right * turn.b;
        *at(m, i, column + 1) = right * conj(turn.a) - left * conj(turn.b);
    }
}

/* The eigenvalue of the last 2 by 2 block that is nearer to its corner. */
static double complex wilkinson_shift(const square *m)
{
    const int last = m->size - 1;
    const double complex half = (*at(m, last - 1, last - 1) - *at(m, last, last)) / 2;
    const double complex root = csqrt(half * half + *at(m, last - 1, last) * *at(m, last, last - 1));
    return *at(m, last, last) + (magnitude(half + root) < magnitude(half - root) ? half + root : half - root);
}

static void sweep(const square *m, double complex shift, rotation *turns)
{
    for (int i = 0; i < m->size; i++)
        *at(m, i, i) -= shift;
    for (int i = 0; i + 1 < m->size; i++)
        turns[i] = rotate_rows(m, i, i);
    for (int i = 0; i + 1 < m->size; i++)
        rotate_columns(m, i, turns[i]);
    for (int i = 0; i < m->size; i++)
        *at(m, i, i) += shift;
}

double drs_spectral_radius(double complex *matrix, int n)
{
    square m = {matrix, n, n};
    balance(&m);
    double norm = 0;
    for (int i = 0; i < n * n; i++)
        norm += magnitude(matrix[i]);
    for (int column = 0; column + 2 < n; column++)
        for (int row = n - 2; row > column; row--)
            rotate_columns(&m, row, rotate_rows(&m, row, column));

    rotation *turns = drs_allocate(n, sizeof *turns);
    double radius = isfinite(norm) ? 0 : NAN;
    for (int sweeps = 0; m.size > 0 && !isnan(radius);) {
        const int last = m.size - 1;
        const double coupling = last > 0 ? magnitude(*at(&m, last, last - 1)) : 0;
        if (coupling <= DBL_EPSILON * norm) {
            radius = fmax(radius, cabs(*at(&m, last, last)));
            m.size--;
            sweeps = 0;
        } else if (++sweeps > MAX_SWEEPS) {
            radius = NAN;
        } else {
            /* An odd shift now and then breaks the cycles that permutations fall into. */
            sweep(&m, wilkinson_shift(&m) + (sweeps % 10 ? 0 : coupling * (0.6 + 0.3 * I)), turns);
        }
    }
    free(turns);
    return radius;
}
