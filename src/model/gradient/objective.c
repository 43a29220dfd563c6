/* The slopes of the monitor J by the fields of the last step and by the receivers' samples. */
#include "model/gradient/derivation.h"
#include "model/gradient/faces.h"
#include "model/gradient/taps.h"
#include "model/sections/monitors.h"

typedef struct {
    drs_adjoint *by_reduction, *by_receivers;
} weights;

static drs_adjoint *target_of(void *context, const drs_node *leaf)
{
    const weights *sums = context;
    return &((int)leaf->op == DRS_OP_REDUCTION ? sums->by_reduction : sums->by_receivers)[leaf->slot];
}

static int last_value(drs_derivation *self, drs_adjoint_slope slope)
{
    self->run.slopes[self->run.slope_count] = slope;
    return drs_formula_add(self->formulas, drs_node_leaf((drs_op)DRS_OP_LAST, self->run.slope_count++));
}

/* The slope of the objective by a reduction or a misfit, as backward lines can read it. */
static int weight_of(drs_derivation *self, const drs_adjoint *adjoint)
{
    const int slope = drs_adjoint_formula(self->formulas, adjoint);
    return self->formulas->facts[slope].reads == 0 ? slope : last_value(self, (drs_adjoint_slope){slope, false});
}

/* The condition, in the one cell that gives a min() or a max() its value. */
static int in_cell_of(drs_derivation *self, int slot, int condition)
{
    drs_formulas *formulas = self->formulas;
    const drs_grid *grid = &self->loader->problem->grid;
    const int extreme = drs_formula_add(formulas, drs_node_leaf((drs_op)DRS_OP_REDUCTION, slot));
    int rest = last_value(self, (drs_adjoint_slope){extreme, true});
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis), size = drs_formula_whole(formulas, grid->size[axis]);
        const int index = drs_formula_add(formulas, drs_node_leaf(DRS_OP_INDEX, axis));
        const int wanted = drs_formula_binary(formulas, DRS_OP_MODULO, rest, size);
        condition = drs_formula_binary(formulas, DRS_OP_AND, condition,
                                       drs_formula_binary(formulas, DRS_OP_EQUAL, index, wanted));
        rest = drs_formula_unary(formulas, DRS_OP_FLOOR, drs_formula_binary(formulas, DRS_OP_DIVIDE, rest, size));
    }
    return condition;
}

static void reverse_reduction(drs_derivation *self, int slot, drs_adjoint adjoint)
{
    drs_loader *loader = self->loader;
    drs_formulas *formulas = self->formulas;
    const drs_reduction kind = slot % DRS_REDUCE_KINDS;
    const int argument = drs_spelt_out_view(loader, loader->reduced[slot / DRS_REDUCE_KINDS]);
    if (!drs_reads_any(formulas, argument, self->is_active, self->own_count))
        return;
    adjoint.factor /= kind == DRS_REDUCE_MEAN ? (double)drs_grid_cells(&loader->problem->grid) : 1;
    const int last = drs_formula_whole(formulas, loader->problem->steps);
    const int is_last = drs_formula_binary(formulas, DRS_OP_EQUAL, self->forward->in_lines.step, last);
    const int counts = kind == DRS_REDUCE_MIN || kind == DRS_REDUCE_MAX ? in_cell_of(self, slot, is_last) : is_last;
    const int seed = drs_formula_add(formulas, drs_node_of(DRS_OP_SELECT, counts, weight_of(self, &adjoint), 0));
    drs_reversal_seed(self->reversal, argument, drs_confined(loader, DRS_NO_FIELD, NULL, seed));
}

void drs_refuse_held_rows(drs_loader *loader, int formula, drs_span where)
{
    if (drs_monitor_has_op(loader, formula, DRS_OP_PREVIOUS) || drs_monitor_has_op(loader, formula, DRS_OP_HELD))
        drs_cannot_differentiate(
            loader, where,
            "an objective that reads an earlier row of the monitors. A field can add up the steps, "
            "as in total' = total + u^2");
}

void drs_reverse_objective(drs_derivation *self, int objective)
{
    drs_loader *loader = self->loader;
    const drs_span where = loader->monitors[objective].text;
    const int reductions = DRS_REDUCE_KINDS * loader->reduced_count, receivers = loader->problem->receivers_count;
    weights sums = {drs_arena_allocate(loader->arena, (size_t)reductions, sizeof(drs_adjoint)),
                    drs_arena_allocate(loader->arena, (size_t)receivers, sizeof(drs_adjoint))};
    self->run.slopes =
        drs_arena_allocate(loader->arena, 2 * (size_t)reductions + (size_t)receivers, sizeof *self->run.slopes);
    drs_refuse_held_rows(loader, loader->monitor_formulas[objective], where);
    if (!drs_formula_reverse(self->formulas, loader->monitor_formulas[objective], drs_formula_whole(self->formulas, 1),
                             target_of, &sums))
        drs_cannot_differentiate(loader, where, "an operation of this expression");
    for (int slot = 0; slot < reductions; slot++)
        if (sums.by_reduction[slot].factor != 0)
            reverse_reduction(self, slot, sums.by_reduction[slot]);
    for (int number = 0; number < receivers; number++)
        if (sums.by_receivers[number].factor != 0)
            drs_reverse_receivers(self, number, weight_of(self, &sums.by_receivers[number]));
}
