#include "model/lower/spelt_faces.h"

#include "model/points/footprint.h"
#include "model/sections/boundaries.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int at[DRS_AXES];
} offset;

typedef struct {
    drs_loader *loader;
    drs_formulas *formulas;
    const drs_request *request;
    drs_face_time time;
    bool *is_affected; /* by formula: it reads a field that has such a face */
    drs_map done;      /* by a step's kind and arguments */
} speller;

enum {
    FORMULA,
    ON_FACE
};

/* A face as one tap meets it. */
typedef struct {
    drs_face_place place;
    drs_face_formulas own;
    bool is_later;
} met_face;

static int binary(const speller *self, drs_op op, int a, int b)
{
    return drs_formula_binary(self->formulas, op, a, b);
}

static int whole(const speller *self, int64_t value)
{
    return drs_formula_whole(self->formulas, value);
}

static offset moved(offset from, const drs_node *shift)
{
    for (int axis = 0; axis < DRS_AXES; axis++)
        from.at[axis] += shift->offset[axis];
    return from;
}

static bool is_too_large(const speller *self)
{
    self->formulas->builder.exhausted |= self->done.count > (size_t)4 * DRS_MAX_NODES;
    return self->formulas->builder.exhausted;
}

static int leaf_on_face(const speller *self, const met_face *face, int formula, offset by)
{
    const drs_node node = *drs_formula_node(self->formulas, formula);
    const drs_face_position *position = &face->own.position;
    if (node.op == DRS_OP_POSITION && node.slot == position->axis)
        return drs_formula_number(self->formulas, position->position + by.at[node.slot] * position->spacing);
    if (node.op == DRS_OP_STEP)
        return self->time.is_initial ? whole(self, 0)
               : face->is_later      ? binary(self, DRS_OP_ADD, formula, whole(self, 1))
                                     : formula;
    if (node.op == DRS_OP_TAP && self->time.is_initial &&
        !self->loader->problem->fields[drs_slot_field(node.slot)].input)
        formula =
            drs_formula_add(self->formulas, drs_node_leaf(DRS_OP_TAP, drs_field_slot(drs_slot_field(node.slot), true)));
    return drs_formula_shift(self->formulas, formula, by.at);
}

/* A formula of the face as the outermost cell evaluates it, with the position and the time that the face has. */
static int on_face(speller *self, const met_face *face, int formula, offset by)
{
    const int key[] = {ON_FACE,          formula,       by.at[0], by.at[1], by.at[2], face->place.user_axis,
                       face->place.side, face->is_later};
    const int known = drs_map_get(&self->done, key, sizeof key);
    if (known != DRS_MAP_ABSENT || is_too_large(self))
        return (int)drs_max(known, 0);
    drs_node node = *drs_formula_node(self->formulas, formula);
    if (node.arguments[0] == DRS_NO_NODE)
        return leaf_on_face(self, face, formula, by);
    if ((int)node.op == DRS_OP_SHIFT)
        return on_face(self, face, node.arguments[0], moved(by, &node));
    for (int a = 0; a < DRS_NODE_ARGUMENTS && node.arguments[a] != DRS_NO_NODE; a++)
        node.arguments[a] = on_face(self, face, node.arguments[a], by);
    if (node.op == DRS_OP_RANDOM) {
        memcpy(node.offset, moved(by, &node).at, sizeof node.offset);
        node.slot = face->is_later && !self->time.is_initial ? DRS_DRAW_OF_NEXT_STEP : DRS_DRAW_OF_STEP;
    }
    return drs_map_insert(&self->done, key, sizeof key, drs_formula_add(self->formulas, node));
}

/* As in stencil/program.h. */
static int apply_rule(const speller *self, drs_rule rule, int n, int inside, int value, int rate)
{
    switch (rule) {
    case DRS_RULE_CONSTANT:
        return value;
    case DRS_RULE_DIRICHLET:
        return binary(self, DRS_OP_SUBTRACT, value, inside);
    case DRS_RULE_NEUMANN:
        return binary(self, DRS_OP_ADD, inside, binary(self, DRS_OP_MULTIPLY, whole(self, 2 * n - 1), value));
    case DRS_RULE_ODD:
        return drs_formula_unary(self->formulas, DRS_OP_NEGATE, inside);
    case DRS_RULE_ROBIN: {
        const int s = binary(self, DRS_OP_MULTIPLY, whole(self, 2 * n - 1), rate);
        const int share =
            binary(self, DRS_OP_DIVIDE, binary(self, DRS_OP_ADD, s, s), binary(self, DRS_OP_ADD, whole(self, 1), s));
        return binary(self, DRS_OP_ADD, inside,
                      binary(self, DRS_OP_MULTIPLY, share, binary(self, DRS_OP_SUBTRACT, value, inside)));
    }
    default:
        return inside;
    }
}

static int field_of(const speller *self, int slot)
{
    const int number = drs_slot_field(slot), count = self->loader->problem->field_count;
    return number < count ? number : self->request->lines[number - count].field;
}

/* Whether the offset heads for such a face along one of the axes up to this one. */
static bool may_meet(const speller *self, int field, offset by, int last_user_axis)
{
    const drs_problem *problem = self->loader->problem;
    for (int user_axis = 0; user_axis <= last_user_axis; user_axis++) {
        const int axis = drs_axis_of(&problem->grid, user_axis);
        if (by.at[axis] != 0 && problem->fields[field].faces[axis][by.at[axis] > 0].is_spelt_out)
            return true;
    }
    return false;
}

/* The rule of the last axis is applied last, so a rule is spelt out too if one of an earlier axis is. */
static int read_tap(speller *self, int tap, offset by, int user_axis)
{
    const drs_problem *problem = self->loader->problem;
    const int slot = drs_formula_node(self->formulas, tap)->slot, field = field_of(self, slot);
    if (!may_meet(self, field, by, user_axis) || is_too_large(self))
        return drs_formula_shift(self->formulas, tap, by.at);
    const int axis = drs_axis_of(&problem->grid, user_axis), distance = abs(by.at[axis]), side = by.at[axis] > 0;
    const drs_rule rule = problem->fields[field].faces[axis][side].rule;
    int result = read_tap(self, tap, by, user_axis - 1);
    if (distance == 0 || rule == DRS_RULE_NONE || distance > DRS_MAX_REACH)
        return result;

    met_face face = {.place = {field, user_axis, side}, .is_later = drs_slot_is_computed(slot)};
    face.own = drs_read_face(self->loader, face.place, self->time.instant);
    const int value = on_face(self, &face, face.own.value, (offset){0});
    const int rate = on_face(self, &face, face.own.rate, (offset){0});
    const int index = drs_formula_add(self->formulas, drs_node_leaf(DRS_OP_INDEX, axis)), outwards = side ? 1 : -1;
    for (int n = 1; n <= distance && !is_too_large(self); n++) {
        offset outermost = by, mirror = by;
        outermost.at[axis] = outwards * (distance - n);
        mirror.at[axis] = outermost.at[axis] - outwards * (int)drs_rule_depth(rule, n);
        const int outside = apply_rule(self, rule, n, read_tap(self, tap, mirror, user_axis - 1),
                                       drs_formula_shift(self->formulas, value, outermost.at),
                                       drs_formula_shift(self->formulas, rate, outermost.at));
        const int reader = whole(self, side * (problem->grid.size[axis] - 1) - outermost.at[axis]);
        result = drs_formula_add(
            self->formulas, drs_node_of(DRS_OP_SELECT, binary(self, DRS_OP_EQUAL, index, reader), outside, result));
    }
    return result;
}

/* Shifts move down to the taps, so nothing that holds a choice is evaluated outside the grid. */
static int spell_out(speller *self, int formula, offset by)
{
    if (!self->is_affected[formula])
        return drs_formula_shift(self->formulas, formula, by.at);
    const int key[] = {FORMULA, formula, by.at[0], by.at[1], by.at[2]};
    const int known = drs_map_get(&self->done, key, sizeof key);
    if (known != DRS_MAP_ABSENT || is_too_large(self))
        return (int)drs_max(known, 0);
    drs_node node = *drs_formula_node(self->formulas, formula);
    if ((int)node.op == DRS_OP_SHIFT)
        return spell_out(self, node.arguments[0], moved(by, &node));
    if (node.op == DRS_OP_TAP)
        return drs_map_insert(&self->done, key, sizeof key,
                              read_tap(self, formula, by, self->loader->problem->grid.dimensions - 1));
    for (int a = 0; a < DRS_NODE_ARGUMENTS && node.arguments[a] != DRS_NO_NODE; a++)
        node.arguments[a] = spell_out(self, node.arguments[a], by);
    if (node.op == DRS_OP_RANDOM)
        memcpy(node.offset, moved(by, &node).at, sizeof node.offset);
    return drs_map_insert(&self->done, key, sizeof key, drs_formula_add(self->formulas, node));
}

static bool has_such_face(const drs_field *field)
{
    for (int face = 0; face < 2 * DRS_AXES; face++)
        if (field->faces[face / 2][face % 2].is_spelt_out)
            return true;
    return false;
}

static void find_affected(speller *self)
{
    const drs_problem *problem = self->loader->problem;
    const drs_graph *graph = &self->formulas->builder.graph;
    self->is_affected = drs_allocate(graph->count, sizeof(bool));
    for (int formula = 0; formula < graph->count; formula++) {
        const drs_node *node = &graph->nodes[formula];
        const bool is_tap =
            node->op == DRS_OP_TAP && drs_slot_field(node->slot) < problem->field_count + self->request->line_count;
        const int field = is_tap ? field_of(self, node->slot) : DRS_NO_FIELD;
        self->is_affected[formula] = field != DRS_NO_FIELD && has_such_face(&problem->fields[field]);
        for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
            self->is_affected[formula] |= self->is_affected[node->arguments[a]];
    }
}

drs_request drs_spell_out_faces(drs_loader *loader, drs_request request, drs_face_time time)
{
    bool is_needed = false;
    for (int field = 0; field < loader->problem->field_count; field++)
        is_needed |= has_such_face(&loader->problem->fields[field]);
    if (!is_needed)
        return request;
    speller self = {.loader = loader, .formulas = &loader->formulas, .request = &request, .time = time};
    find_affected(&self);
    drs_line *lines = drs_arena_allocate(loader->arena, request.line_count, sizeof *lines);
    for (int i = 0; i < request.line_count; i++) {
        lines[i] = request.lines[i];
        lines[i].formula = spell_out(&self, lines[i].formula, (offset){0});
    }
    for (int i = 0; i < request.addend_count; i++)
        request.addends[i].formula = spell_out(&self, request.addends[i].formula, (offset){0});
    free(self.is_affected);
    drs_map_release(&self.done);
    request.lines = lines;
    return request;
}
