/* Differentiates formulas in reverse. The adjoint of a shift is the opposite shift, so what would be scattered to a
 * cell's neighbours is gathered from them, and adjoints are formulas like any other.
 *
 * An adjoint has a value outside the grid too: that with respect to the outside cell there. So a seed must be 0
 * wherever its formula is not evaluated. */
#ifndef DRS_STENCIL_REVERSE_H
#define DRS_STENCIL_REVERSE_H

#include "stencil/formula.h"

/* factor * formula. Weights stay apart, so that all taps of a stencil shift one formula. A zeroed struct is 0. */
typedef struct {
    double factor;
    int formula;
    int low[DRS_AXES], high[DRS_AXES]; /* the least and the greatest offset at which its node was read */
} drs_adjoint;

int drs_adjoint_formula(drs_formulas *formulas, const drs_adjoint *adjoint);

/* Where the adjoint of a tap, a reduction or a misfit is summed, or NULL if it counts as given. */
typedef drs_adjoint *drs_adjoint_target(void *context, const drs_node *leaf);

/* Adds seed * d root / d leaf to each leaf's target, for any number of roots. What they share is reversed once, with
 * the sum of their adjoints. `where`, `min`, `max` and `abs` follow the branch taken. */
typedef struct drs_reversal drs_reversal;

drs_reversal *drs_reversal_begin(drs_formulas *formulas, drs_adjoint_target *target, void *context);
void drs_reversal_seed(drs_reversal *self, int root, int seed);
/* Gives the target of that formula all that the roots so far owe it. */
void drs_reversal_settle(drs_reversal *self, int leaf);
/* Settles all leaves and releases it. Returns false if some operation on the way has no rule here. */
bool drs_reversal_end(drs_reversal *self);
/* All of that, for one root. */
bool drs_formula_reverse(drs_formulas *formulas, int root, int seed, drs_adjoint_target *target, void *context);

/* Whether its slope is 0 between its jumps. */
bool drs_node_is_stepwise(const drs_node *node);
/* Whether it is finite if its arguments are, short of an overflow. */
bool drs_node_keeps_finite(const drs_formulas *formulas, const drs_node *node);
/* A slope that may not be finite is guarded, as where(a == 0, 0, a * slope). Gives that product, or DRS_NO_NODE. */
int drs_guarded_product(const drs_formulas *formulas, int formula);

#endif
