/* The slopes of the monitor J by the fields of the last step and by the receivers' samples. */
#include "model/gradient/derivation.h"
#include "model/gradient/faces.h"
#include "model/gradient/taps.h"

typedef struct {
    drs_adjoint *by_reduction, *by_receivers;
} weights;

static drs_adjoint *target_of(void *context, const drs_node *leaf)
{
    const weights *sums = context;
    return &((int)leaf->op == DRS_OP_REDUCTION ? sums->by_reduction : sums->by_receivers)[leaf->slot];
}

/* The slope of the objective by a reduction or a misfit, as backward lines can read it. */
static int weight_of(drs_derivation *self, const drs_adjoint *adjoint)
{
    const int slope = drs_adjoint_formula(self->formulas, adjoint);
    if (self->formulas->facts[slope].reads == 0)
        return slope;
    self->run.slopes[self->run.slope_count] = slope;
    return drs_formula_add(self->formulas, drs_node_leaf((drs_op)DRS_OP_LAST, self->run.slope_count++));
}

static void reverse_reduction(drs_derivation *self, int slot, drs_adjoint adjoint, drs_span where)
{
    drs_loader *loader = self->loader;
    drs_formulas *formulas = self->formulas;
    const drs_reduction kind = slot % DRS_REDUCE_KINDS;
    const int argument = drs_spelt_out_view(loader, loader->reduced[slot / DRS_REDUCE_KINDS]);
    if (!drs_reads_any(formulas, argument, self->is_active, self->own_count))
        return;
    if (kind != DRS_REDUCE_SUM && kind != DRS_REDUCE_MEAN)
        drs_cannot_differentiate(loader, where,
                                 "min() or max() over the grid. A norm such as sum(u^8)^(1/8) comes near");
    adjoint.factor /= kind == DRS_REDUCE_MEAN ? (double)drs_grid_cells(&loader->problem->grid) : 1;
    const int last = drs_formula_whole(formulas, loader->problem->steps);
    const int is_last = drs_formula_binary(formulas, DRS_OP_EQUAL, self->forward->in_lines.step, last);
    const int seed = drs_formula_add(formulas, drs_node_of(DRS_OP_SELECT, is_last, weight_of(self, &adjoint), 0));
    drs_reversal_seed(self->reversal, argument, drs_confined(loader, DRS_NO_FIELD, NULL, seed));
}

void drs_reverse_objective(drs_derivation *self, int objective)
{
    drs_loader *loader = self->loader;
    const drs_span where = loader->monitors[objective].text;
    const int reductions = DRS_REDUCE_KINDS * loader->reduced_count, receivers = loader->problem->receivers_count;
    weights sums = {drs_arena_allocate(loader->arena, (size_t)reductions, sizeof(drs_adjoint)),
                    drs_arena_allocate(loader->arena, (size_t)receivers, sizeof(drs_adjoint))};
    self->run.slopes = drs_arena_allocate(loader->arena, (size_t)reductions + (size_t)receivers, sizeof(int));
    if (!drs_formula_reverse(self->formulas, loader->monitor_formulas[objective], drs_formula_whole(self->formulas, 1),
                             target_of, &sums))
        drs_cannot_differentiate(loader, where, "an operation of this expression");
    for (int slot = 0; slot < reductions; slot++)
        if (sums.by_reduction[slot].factor != 0)
            reverse_reduction(self, slot, sums.by_reduction[slot], where);
    for (int number = 0; number < receivers; number++)
        if (sums.by_receivers[number].factor != 0)
            drs_reverse_receivers(self, number, weight_of(self, &sums.by_receivers[number]));
}
