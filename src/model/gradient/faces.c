#include "model/gradient/faces.h"

#include "model/gradient/taps.h"
#include "model/lower/spelt_faces.h"
#include "model/points/footprint.h"
#include "model/sections/boundaries.h"

static int compare_index(drs_formulas *formulas, int axis, drs_op op, int64_t value, bool index_is_first)
{
    const int index = drs_formula_add(formulas, drs_node_leaf(DRS_OP_INDEX, axis));
    const int number = drs_formula_whole(formulas, value);
    return drs_formula_binary(formulas, op, index_is_first ? index : number, index_is_first ? number : index);
}

/* Either may be DRS_NO_NODE. */
static int joined(drs_formulas *formulas, drs_op op, int a, int b)
{
    return a == DRS_NO_NODE ? b : b == DRS_NO_NODE ? a : drs_formula_binary(formulas, op, a, b);
}

static int is_within(drs_formulas *formulas, int axis, drs_range range)
{
    const int above = compare_index(formulas, axis, DRS_OP_LESS_EQUAL, range.low, false);
    return joined(formulas, DRS_OP_AND, above, compare_index(formulas, axis, DRS_OP_LESS, range.high, true));
}

int drs_confined(drs_loader *loader, int field, const drs_adjoint *reads, int formula)
{
    const drs_grid *grid = &loader->problem->grid;
    drs_formulas *formulas = &loader->formulas;
    int inside = DRS_NO_NODE;
    for (int user_axis = 0; user_axis < grid->dimensions; user_axis++) {
        const int axis = drs_axis_of(grid, user_axis);
        const drs_ranges region = field == DRS_NO_FIELD ? (drs_ranges){0} : loader->problem->fields[field].region[axis];
        const bool stays_inside = reads && reads->low[axis] == 0 && reads->high[axis] == 0;
        int along = region.count > 0 || grid->periodic[axis] || stays_inside
                        ? DRS_NO_NODE
                        : is_within(formulas, axis, (drs_range){0, grid->size[axis]});
        for (int r = 0; r < region.count; r++)
            along = joined(formulas, DRS_OP_OR, along, is_within(formulas, axis, region.items[r]));
        inside = joined(formulas, DRS_OP_AND, inside, along);
    }
    return inside == DRS_NO_NODE || formula == 0
               ? formula
               : drs_formula_add(formulas, drs_node_of(DRS_OP_SELECT, inside, formula, 0));
}

bool drs_is_written_everywhere(const drs_field *field)
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (field->region[axis].count + field->faces[axis][0].fixed_layers + field->faces[axis][1].fixed_layers > 0)
            return false;
    return true;
}

int drs_is_in_fixed_layer(drs_loader *loader, int field)
{
    drs_formulas *formulas = &loader->formulas;
    int holds = DRS_NO_NODE;
    for (int face = 0; face < 2 * DRS_AXES; face++) {
        const int axis = face / 2, layers = loader->problem->fields[field].faces[axis][face % 2].fixed_layers;
        const int64_t edge = face % 2 ? loader->problem->grid.size[axis] - 1 - layers : layers;
        if (layers > 0)
            holds = joined(formulas, DRS_OP_OR, holds, compare_index(formulas, axis, DRS_OP_LESS, edge, face % 2 == 0));
    }
    return holds == DRS_NO_NODE ? 0 : holds;
}

static bool face_changes(drs_loader *loader, drs_face_place place)
{
    const drs_face *face =
        &loader->problem->fields[place.field].faces[drs_axis_of(&loader->problem->grid, place.user_axis)][place.side];
    if (face->rule == DRS_RULE_NONE)
        return false;
    const int value = drs_read_face(loader, place, NULL).value;
    return drs_reads_time(&loader->formulas, value);
}

bool drs_faces_change(drs_loader *loader, int field)
{
    for (int number = 0; number < 2 * loader->problem->grid.dimensions; number++)
        if (face_changes(loader, (drs_face_place){field, number / 2, number % 2}))
            return true;
    return false;
}

/* A `later` field has the faces of its own step, where a new value has those of the next. */
static void spell_out_later_faces(drs_loader *loader)
{
    drs_problem *problem = loader->problem;
    bool *is_shifted = drs_arena_allocate(loader->arena, 2 * (size_t)problem->field_count, sizeof *is_shifted);
    for (const drs_stage_draft *stage = loader->stages; stage < loader->stages + loader->stage_count; stage++) {
        for (int line = 0; line < stage->line_count; line++)
            drs_mark_taps(&loader->formulas, stage->lines[line].formula, true, is_shifted);
        for (int source = 0; source < problem->source_count; source++)
            drs_mark_taps(&loader->formulas, stage->addends[source].formula, true, is_shifted);
    }
    for (int field = 0; field < problem->field_count; field++)
        for (int number = 0; number < 2 * problem->grid.dimensions && is_shifted[drs_field_slot(field, true)]; number++)
            problem->fields[field].faces[drs_axis_of(&problem->grid, number / 2)][number % 2].is_spelt_out |=
                face_changes(loader, (drs_face_place){field, number / 2, number % 2});
}

static int spelt_out(drs_loader *loader, int formula, drs_face_time time)
{
    const drs_line line = {.field = DRS_NO_FIELD, .formula = formula};
    return drs_spell_out_faces(loader, (drs_request){.lines = &line, .line_count = 1}, time).lines->formula;
}

int drs_spelt_out_view(drs_loader *loader, int formula)
{
    return spelt_out(loader, formula, (drs_face_time){0});
}

void drs_spell_out_run(drs_loader *loader)
{
    spell_out_later_faces(loader);
    for (drs_stage_draft *stage = loader->stages; stage < loader->stages + loader->stage_count; stage++) {
        const drs_request own = {.lines = stage->lines,
                                 .line_count = stage->line_count,
                                 .addends = stage->addends,
                                 .addend_count = loader->problem->source_count};
        const drs_face_time time = {.instant = stage->number > 0 ? &stage->on_faces : NULL};
        memmove(stage->lines, drs_spell_out_faces(loader, own, time).lines,
                (size_t)stage->line_count * sizeof(drs_line));
    }
    for (drs_field_draft *field = loader->fields; field < loader->fields + loader->problem->field_count; field++)
        if (loader->formulas.facts[field->initial].reads & DRS_READS_FIELD)
            field->initial = spelt_out(loader, field->initial, (drs_face_time){.is_initial = true});
}

/* Drops the terms of an adjoint that are 0 outside one face. What is left of a stencil reaches no further than it did.
 */
typedef struct {
    drs_loader *loader;
    int axis;
    int64_t cell; /* along that axis, from which the adjoint is read */
    drs_map done; /* by formula and offset */
} pruner;

static bool never_holds(const pruner *self, int condition, int64_t index)
{
    const drs_formulas *formulas = &self->loader->formulas;
    const drs_node *node = drs_formula_node(formulas, condition);
    if (node->op == DRS_OP_AND || node->op == DRS_OP_OR)
        return never_holds(self, node->arguments[0], index) + never_holds(self, node->arguments[1], index) >
               (node->op == DRS_OP_OR);
    if (node->op != DRS_OP_LESS && node->op != DRS_OP_LESS_EQUAL)
        return false;
    int64_t sides[2];
    for (int a = 0; a < 2; a++) {
        const drs_node *side = drs_formula_node(formulas, node->arguments[a]);
        const bool is_index = side->op == DRS_OP_INDEX && side->slot == self->axis;
        if (!is_index && !(side->op == DRS_OP_CONSTANT && side->is_whole))
            return false;
        sides[a] = is_index ? index : side->whole;
    }
    return sides[0] >= sides[1] + (node->op == DRS_OP_LESS_EQUAL);
}

static int prune(pruner *self, int formula, const int offset[DRS_AXES]);

/* The shift moves down through sums, so that no part of a stencil is read at two offsets and becomes a helper array. */
static int prune_node(pruner *self, int formula, const int offset[DRS_AXES])
{
    drs_formulas *formulas = &self->loader->formulas;
    const drs_node node = *drs_formula_node(formulas, formula);
    const int *in = node.arguments, whole = drs_formula_shift(formulas, formula, offset);
    const int64_t index = self->cell + offset[self->axis];
    if (index >= 0 && index < self->loader->problem->grid.size[self->axis])
        return whole;
    switch ((int)node.op) {
    case DRS_OP_CONSTANT:
        return node.real == 0 && node.whole == 0 ? 0 : whole;
    case DRS_OP_TAP:
        return drs_slot_field(node.slot) >= self->loader->problem->field_count ? 0 : whole;
    case DRS_OP_TO_REAL:
        return prune(self, in[0], offset);
    case DRS_OP_SHIFT:
        return prune(self, in[0],
                     (int[]){offset[0] + node.offset[0], offset[1] + node.offset[1], offset[2] + node.offset[2]});
    case DRS_OP_SELECT: {
        const int a = never_holds(self, in[0], index) ? 0 : prune(self, in[1], offset), b = prune(self, in[2], offset);
        const int condition = drs_formula_shift(formulas, in[0], offset);
        return a == 0 && b == 0 ? 0 : drs_formula_add(formulas, drs_node_of(node.op, condition, a, b));
    }
    case DRS_OP_ADD:
    case DRS_OP_SUBTRACT: {
        const int a = prune(self, in[0], offset), b = prune(self, in[1], offset);
        return b == 0 ? a : a == 0 && node.op == DRS_OP_ADD ? b : drs_formula_binary(formulas, node.op, a, b);
    }
    case DRS_OP_MULTIPLY: {
        const int a = prune(self, in[0], offset), b = prune(self, in[1], offset);
        const bool scales = formulas->facts[in[0]].reads == 0;
        return a == 0 || b == 0 ? 0 : scales ? drs_formula_binary(formulas, node.op, a, b) : whole;
    }
    default:
        return whole;
    }
}

/* The formula at that offset. */
static int prune(pruner *self, int formula, const int offset[DRS_AXES])
{
    const int key[] = {formula, offset[0], offset[1], offset[2]};
    const int known = drs_map_get(&self->done, key, sizeof key);
    return known != DRS_MAP_ABSENT ? known
                                   : drs_map_insert(&self->done, key, sizeof key, prune_node(self, formula, offset));
}

/* `sum`, and what one face adds to it from up to `reach` cells outside. */
static int fold_face(drs_loader *loader, const drs_face *face, int axis, int side, int reach, int adjoint, int sum)
{
    drs_formulas *formulas = &loader->formulas;
    for (int n = 1; n <= reach && face->rule != DRS_RULE_NONE && !face->is_spelt_out; n++) {
        const int depth = (int)drs_rule_depth(face->rule, n);
        int offset[DRS_AXES] = {0};
        offset[axis] = side ? n + depth : -n - depth;
        const int64_t cell = side ? loader->problem->grid.size[axis] - 1 - depth : depth;
        const int is_read = compare_index(formulas, axis, DRS_OP_EQUAL, cell, true);
        pruner terms = {.loader = loader, .axis = axis, .cell = cell};
        const int left = prune(&terms, adjoint, offset);
        drs_map_release(&terms.done);
        const drs_adjoint outside = {.factor = left == 0 ? 0 : drs_rule_factor(face, n), .formula = left};
        const drs_node term = drs_node_of(DRS_OP_SELECT, is_read, drs_adjoint_formula(formulas, &outside), 0);
        if (outside.factor != 0)
            sum = drs_formula_binary(formulas, DRS_OP_ADD, sum, drs_formula_add(formulas, term));
    }
    return sum;
}

int drs_fold_faces(drs_loader *loader, int field, const drs_adjoint *adjoint)
{
    int sum = drs_adjoint_formula(&loader->formulas, adjoint);
    for (int axis = DRS_AXES - 1; axis >= 0 && sum != 0; axis--) {
        const drs_face *faces = loader->problem->fields[field].faces[axis];
        const int unfolded = sum;
        sum = fold_face(loader, &faces[0], axis, 0, -adjoint->low[axis], unfolded, sum);
        sum = fold_face(loader, &faces[1], axis, 1, adjoint->high[axis], unfolded, sum);
    }
    return sum;
}
