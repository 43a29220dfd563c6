/* What the files that derive an adjoint share. */
#ifndef DRS_MODEL_GRADIENT_DERIVATION_H
#define DRS_MODEL_GRADIENT_DERIVATION_H

#include "model/gradient/adjoint.h"
#include "stencil/reverse.h"

/* The adjoint of a field's value: as a formula that is 0 wherever the field has no cell, and as a shorter one. */
typedef struct {
    int everywhere, in_own_cells;
} drs_total;

typedef struct {
    drs_loader *loader;
    drs_formulas *formulas;
    int own_count;   /* of fields */
    bool *is_active; /* by field: it depends on one that is wanted */
    drs_adjoint_run run;

    /* The stage that is being reversed, and by slot the sums of its taps' adjoints. */
    const drs_stage_draft *forward;
    drs_adjoint_stage *stage;
    drs_adjoint *by_slot;
    drs_reversal *reversal; /* which adds to those of the active fields */
    drs_total *seeds;       /* by field, of its line */
} drs_derivation;

/* points.c */
void drs_reverse_source(drs_derivation *self, int source, int seed);
void drs_reverse_receivers(drs_derivation *self, int receivers, int weight);

/* objective.c */
/* For a part of the objective: its slopes by the rows that the run holds would need reductions on the way back. */
void drs_refuse_held_rows(drs_loader *loader, int formula, drs_span where);
void drs_reverse_objective(drs_derivation *self, int objective);

/* These rewrite the lines so that their kernels do less. The first is for any stage, the last for [equations], and the
 * others for a run without stages. */
void drs_read_seeds_as_primes(const drs_derivation *self); /* primes.c */
void drs_make_lean(drs_derivation *self);                  /* lean.c */
void drs_add_slopes_early(const drs_derivation *self);     /* early.c */
void drs_trust_divisors(const drs_derivation *self);       /* divisors.c */

#endif
