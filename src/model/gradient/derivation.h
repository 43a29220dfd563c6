/* What the files that derive an adjoint share. */
#ifndef DRS_MODEL_GRADIENT_DERIVATION_H
#define DRS_MODEL_GRADIENT_DERIVATION_H

#include "model/gradient/adjoint.h"
#include "stencil/reverse.h"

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
} drs_derivation;

/* adjoint.c. Adds seed * d formula / d tap to the sums of the active fields' taps. */
void drs_derivation_reverse(drs_derivation *self, int formula, int seed, drs_span where);

/* points.c */
void drs_reverse_source(drs_derivation *self, int source, int seed);
void drs_reverse_receivers(drs_derivation *self, int receivers, int weight);

/* objective.c */
void drs_reverse_objective(drs_derivation *self, int objective);

/* lean.c. Rewrites a run without stages so that its kernels move fewer bytes. */
void drs_make_lean(drs_derivation *self);

/* divisors.c. Spares the lines that reverse [equations] divisions and guards. */
void drs_trust_divisors(const drs_derivation *self);

#endif
