/* The adjoint of a run, as formulas.
 *
 * With u(n + 1) = F(u(n)), backward step n takes the adjoint field of each u from dJ/du(n + 1) to dJ/du(n), for n from
 * the last step down to 0. That of a coefficient sums dJ/dm. Stages, their iterations and their lines are reversed last
 * to first. A new value that lines read is kept by a `later` field, from the backward iteration before.
 *
 * Derived fields are numbered after the run's own: first an adjoint for each of those, and then any others. */
#ifndef DRS_MODEL_GRADIENT_ADJOINT_H
#define DRS_MODEL_GRADIENT_ADJOINT_H

#include "model/sections/stages.h"

static inline int drs_adjoint_of(const drs_loader *loader, int field)
{
    return loader->problem->field_count + field;
}

typedef struct {
    int field, formula;
} drs_adjoint_line;

/* Added to a derived field, at the cells of a forward source or of receivers. */
typedef struct {
    int field;
    int source, receivers; /* one of them is -1 */
    int value;             /* for receivers, the factor of their residuals */
    int outside[DRS_AXES]; /* for those of a helper, as that key of a source */
} drs_adjoint_source;

/* What reverses a stage. That of [equations] also adds the slopes of the objective. */
typedef struct {
    drs_adjoint_line *lines;
    drs_adjoint_source *sources;
    int line_count, source_count;
} drs_adjoint_stage;

typedef struct {
    int formula;  /* of a monitor */
    bool is_cell; /* it is a min() or a max(), and stands for its cell_of() */
} drs_adjoint_slope;

typedef struct {
    drs_adjoint_stage *stages; /* as the loader's */
    int field_count;           /* own and derived */
    bool *changes;             /* by own field: it or its faces do, in time */
    /* By own field: dJ/d(its initial value), from the fields of step 0 and the adjoints that this step leaves. 0 if J
     * does not depend on it. */
    int *gradients;
    /* The slopes of J by its reductions and misfits that are not constant, which DRS_OP_LAST reads by their numbers
     * here. */
    drs_adjoint_slope *slopes;
    int slope_count;
} drs_adjoint_run;

/* Of the monitor `objective`, for the fields that are marked. It lives in the loader's arena. */
drs_adjoint_run drs_adjoint_derive(drs_loader *loader, int objective, const bool *is_wanted);

void drs_adjoint_add_line(drs_loader *loader, drs_adjoint_stage *stage, int field, int formula);
/* The field's line, or NULL. */
drs_adjoint_line *drs_adjoint_line_of(const drs_adjoint_stage *stage, int field);
bool drs_adjoint_has_source(const drs_adjoint_stage *stage, int field);

/* Records that mistake. */
void drs_cannot_differentiate(drs_loader *loader, drs_span where, const char *what);

#endif
