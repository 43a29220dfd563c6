#include "run/start/profiles.h"

#include "base/memory.h"
#include "model/lower/rewrite.h"
#include "model/storage.h"
#include "reference/reference.h"
#include "stencil/builder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    EVERY_AXIS = (1 << DRS_AXES) - 1,
    /* Every rank and device holds all tables. Past this many entries, each must be far smaller than a rank's cells. */
    FEW_ENTRIES = 1 << 22,
    LEAST_SAVING = 8,
    MOST_WORKSPACE_BYTES = 512 << 20
};

static const int64_t most_table_bytes = (int64_t)4 << 30;

typedef struct {
    drs_problem *problem;
    int ranks;
    drs_field_reader reader;
    drs_arena arena;
    drs_program program;         /* every stored coefficient, and what it is made of */
    int *axes;                   /* by array: a bit for each axis along which it varies */
    int (*outside)[DRS_AXES][2]; /* by field: how far the step and the views read past its faces */
    int *profiles;               /* by field */
    int64_t entries;
} survey;

static void note_outside_reads(survey *self)
{
    int count = 0;
    drs_program **readers = drs_problem_readers(self->problem, &count);
    for (int i = 0; i < count; i++)
        for (const drs_array *array = readers[i]->arrays; array < readers[i]->arrays + readers[i]->array_count; array++)
            for (int face = 0; face < 2 * DRS_AXES && array->field != DRS_NO_FIELD; face++) {
                int *most = &self->outside[array->field][face / 2][face % 2];
                *most = (int)drs_max(*most, array->outside[face / 2][face % 2]);
            }
}

/* The program of the coefficients, followed by those that come from files and that it does not read. */
static void list_coefficients(survey *self)
{
    const drs_problem *problem = self->problem;
    const drs_program *made = &problem->initial_coefficients;
    drs_program *program = &self->program;
    program->arrays = drs_arena_allocate(&self->arena, made->array_count + problem->field_count, sizeof(drs_array));
    bool *is_listed = drs_arena_allocate(&self->arena, problem->field_count, sizeof *is_listed);
    for (int a = 0; a < made->array_count; a++) {
        program->arrays[program->array_count++] = made->arrays[a];
        if (made->arrays[a].field != DRS_NO_FIELD)
            is_listed[made->arrays[a].field] = true;
    }
    for (int field = 0; field < problem->field_count; field++)
        if (problem->fields[field].input && !is_listed[field])
            program->arrays[program->array_count++] = (drs_array){.field = field, .value = DRS_NO_NODE};
}

/* `tapped` has the axes of the arrays that the node may read, or is NULL on a face. */
static int axes_of_leaf(const drs_problem *problem, const drs_node *node, const int *tapped)
{
    int axes = 0;
    switch (node->op) {
    case DRS_OP_TAP:
        return tapped ? tapped[node->slot] : EVERY_AXIS;
    case DRS_OP_INDEX:
    case DRS_OP_POSITION:
        return 1 << node->slot;
    case DRS_OP_PROFILE:
        for (int axis = 0; axis < DRS_AXES; axis++)
            axes |= (problem->profiles[node->slot].stride[axis] != 0) << axis;
        return axes;
    case DRS_OP_RANDOM:
        return EVERY_AXIS;
    default: /* what changes in time cannot be a profile either */
        return node->op == DRS_OP_CONSTANT || node->arguments[0] != DRS_NO_NODE ? 0 : EVERY_AXIS;
    }
}

static int axes_of_value(const drs_problem *problem, int value, const int *tapped)
{
    int axes = 0, count = 0;
    int *nodes = value == DRS_NO_NODE ? NULL : drs_graph_collect(&problem->graph, value, &count);
    for (int n = 0; n < count; n++)
        axes |= axes_of_leaf(problem, &problem->graph.nodes[nodes[n]], tapped);
    free(nodes);
    return axes;
}

/* The axes along which a face's rule makes a field vary. */
static int axes_of_face(const drs_problem *problem, const drs_face *face, int axis)
{
    switch (face->rule) {
    case DRS_RULE_EVEN:
    case DRS_RULE_FIXED:
        return 0;
    case DRS_RULE_ODD:
        return 1 << axis;
    case DRS_RULE_NEUMANN:
    case DRS_RULE_CONSTANT:
    case DRS_RULE_ROBIN:
    case DRS_RULE_DIRICHLET: {
        const drs_node *value = &problem->graph.nodes[face->value];
        const bool is_level = face->rule == DRS_RULE_NEUMANN && value->op == DRS_OP_CONSTANT && value->real == 0;
        return is_level ? 0 : 1 << axis | axes_of_value(problem, face->value, NULL);
    }
    default:
        return EVERY_AXIS;
    }
}

static int axes_of_array(const survey *self, const drs_array *array)
{
    const drs_problem *problem = self->problem;
    int axes = axes_of_value(problem, array->value, self->axes);
    if (array->field == DRS_NO_FIELD)
        return axes;
    const drs_field *field = &problem->fields[array->field];
    if (field->input && field->input->given) /* a reset may replace it */
        return EVERY_AXIS;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const bool file_varies = field->input && !field->input->repeats[axis] && problem->grid.size[axis] > 1;
        axes |= (file_varies || field->region[axis].count > 0) << axis;
        for (int side = 0; side < 2; side++)
            if (array->outside[axis][side] > 0 || (!field->updated && self->outside[array->field][axis][side] > 0))
                axes |= axes_of_face(problem, &field->faces[axis][side], axis);
    }
    return axes;
}

/* The grid's cells along these axes, and one along the others, with a rim. */
static drs_box cells_along(const drs_grid *grid, int axes, const int rim[DRS_AXES][2])
{
    drs_box cells = {.high = {1, 1, 1}};
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (axes >> axis & 1) {
            cells.low[axis] = -rim[axis][0];
            cells.high[axis] = grid->size[axis] + rim[axis][1];
        }
    return cells;
}

static bool has_room(const survey *self, int64_t entries)
{
    const drs_problem *problem = self->problem;
    const int64_t budgets[] = {problem->machine.device_memory_bytes, problem->machine.host_memory_bytes};
    int64_t most_bytes = most_table_bytes;
    for (int i = 0; i < 2; i++)
        most_bytes = budgets[i] > 0 ? drs_min(most_bytes, budgets[i] / 2) : most_bytes;
    const int64_t *size = problem->grid.size;
    const double rank_cells = (double)size[0] * (double)size[1] * (double)size[2] / self->ranks;
    return self->entries + entries <= FEW_ENTRIES ||
           (LEAST_SAVING * (double)entries <= rank_cells &&
            self->entries + entries <= most_bytes / (int64_t)drs_element_bytes(problem->grid.real));
}

static bool is_coefficient_along(const survey *self, int axes, int array)
{
    const int field = self->program.arrays[array].field;
    return self->axes[array] == axes && field != DRS_NO_FIELD && !self->problem->fields[field].updated &&
           self->problem->fields[field].stored;
}

/* Then its table is its file, and the interpreter is not needed. */
static bool is_only_read(const survey *self, int array)
{
    static const int nowhere[DRS_AXES][2];
    const drs_array *own = &self->program.arrays[array];
    return own->value == DRS_NO_NODE && memcmp(self->outside[own->field], nowhere, sizeof nowhere) == 0;
}

/* The other coefficients that vary along just these axes, while there is room for them. */
static drs_program choose_results(survey *self, int axes)
{
    drs_program program = self->program;
    program.results = drs_arena_allocate(&self->arena, program.array_count, sizeof(int));
    for (int a = 0; a < program.array_count; a++) {
        const int field = program.arrays[a].field;
        if (!is_coefficient_along(self, axes, a) || is_only_read(self, a))
            continue;
        const drs_box cells = cells_along(&self->problem->grid, axes, self->outside[field]);
        if (has_room(self, drs_box_cells(&cells))) {
            self->entries += drs_box_cells(&cells);
            program.results[program.result_count++] = a;
        }
    }
    return program;
}

/* A problem that only makes this program's values, on a grid whose other axes have one cell and wrap. */
static drs_problem flattened(survey *self, int axes, const drs_program *program)
{
    const drs_problem *problem = self->problem;
    drs_problem flat = {.grid = problem->grid,
                        .fields = drs_arena_allocate(&self->arena, problem->field_count, sizeof(drs_field)),
                        .field_count = problem->field_count,
                        .graph = problem->graph,
                        .tables = problem->tables,
                        .profiles = problem->profiles,
                        .uniform_count = problem->uniform_count,
                        .initial = *program,
                        .host = problem->host};
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (!(axes >> axis & 1)) {
            flat.grid.size[axis] = 1;
            flat.grid.periodic[axis] = true;
        }
    for (drs_array *array = program->arrays; array < program->arrays + program->array_count; array++) {
        if (array->field == DRS_NO_FIELD)
            continue;
        flat.fields[array->field] = problem->fields[array->field];
        for (int face = 0; face < 2 * DRS_AXES; face++) {
            const int axis = face / 2, rim = self->outside[array->field][axis][face % 2];
            if (axes >> axis & 1 && !problem->fields[array->field].updated)
                array->margin[axis] = (int)drs_max(array->margin[axis], rim);
            if (array->outside[axis][face % 2] == 0 && rim == 0) /* its value may read what this problem lacks */
                flat.fields[array->field].faces[axis][face % 2].rule = DRS_RULE_NONE;
        }
    }
    return flat;
}

/* `cells` begin at 0. They are read far from the faces, for the stability check, which starts from the cells read. */
static drs_status read_input(const survey *self, int field, const drs_box *cells, void *values, drs_error *err)
{
    drs_box middle;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        middle.low[axis] = (self->problem->grid.size[axis] - cells->high[axis]) / 2;
        middle.high[axis] = middle.low[axis] + cells->high[axis];
    }
    return self->reader.read_input(self->reader.context, field, &middle, values, err);
}

static drs_status read_inputs(const survey *self, const drs_problem *flat, drs_reference *reference, drs_error *err)
{
    const drs_box cells = {.high = {flat->grid.size[0], flat->grid.size[1], flat->grid.size[2]}};
    void *values = drs_allocate((size_t)drs_box_cells(&cells), sizeof(double));
    drs_status status = DRS_OK;
    for (int field = 0; field < flat->field_count && status == DRS_OK; field++)
        if (flat->fields[field].input) {
            status = read_input(self, field, &cells, values, err);
            drs_reference_set(reference, field, &cells, values);
        }
    free(values);
    return status;
}

/* Cells of an array of the program that has just run, as reals. Release with free(). */
static void *read_array(const drs_problem *flat, const drs_reference *reference, int array, const drs_box *cells)
{
    drs_view view = {.program = flat->initial, .region.stride = {1, 1, 1}};
    view.program.results = &array;
    view.program.result_count = 1;
    void *reals = drs_allocate((size_t)drs_box_cells(cells), drs_element_bytes(flat->grid.real));
    drs_reference_read(reference, &view, cells, reals);
    return reals;
}

/* `neumann 0` adds +0, so past such a face a -0 does not repeat along the axis. */
static bool loses_sign_of_zero(const drs_problem *flat, const drs_reference *reference, int axes, int number)
{
    const drs_array *array = &flat->initial.arrays[number];
    if (array->field == DRS_NO_FIELD)
        return false;
    const drs_field *field = &flat->fields[array->field];
    bool adds_zero = false;
    int rim[DRS_AXES][2];
    for (int face = 0; face < 2 * DRS_AXES; face++) {
        const int axis = face / 2, side = face % 2;
        adds_zero |= !(axes >> axis & 1) && field->faces[axis][side].rule == DRS_RULE_NEUMANN;
        rim[axis][side] = array->margin[axis];
    }
    if (!adds_zero)
        return false;
    const drs_box cells = cells_along(&flat->grid, axes, rim);
    void *values = read_array(flat, reference, number, &cells);
    bool has_negative_zero = false;
    for (int64_t n = drs_box_cells(&cells) - 1; n >= 0; n--) {
        const double value = drs_element_at(flat->grid.real, values, n);
        has_negative_zero |= value == 0 && signbit(value);
    }
    free(values);
    return has_negative_zero;
}

/* Takes the reals over. A coefficient that is not finite stays whole, and is reported when the fields are loaded. */
static void keep_table(survey *self, int field, const drs_box *cells, void *reals)
{
    bool is_finite = true;
    for (int64_t n = drs_box_cells(cells) - 1; n >= 0; n--)
        is_finite &= isfinite(drs_element_at(self->problem->grid.real, reals, n)) != 0;
    if (is_finite)
        self->profiles[field] = drs_problem_add_profile(self->problem, cells, reals);
    else
        free(reals);
}

static void keep_result(survey *self, const drs_problem *flat, const drs_reference *reference, int axes, int array)
{
    const int field = flat->initial.arrays[array].field;
    const drs_box cells = cells_along(&flat->grid, axes, self->outside[field]);
    keep_table(self, field, &cells, read_array(flat, reference, array, &cells));
}

static drs_status read_table(survey *self, int field, const drs_box *cells, drs_error *err)
{
    const drs_element real = self->problem->grid.real, element = self->problem->fields[field].element;
    const int64_t count = drs_box_cells(cells);
    void *values = drs_allocate((size_t)count, drs_element_bytes(element));
    const drs_status status = read_input(self, field, cells, values, err);
    void *reals = element == real ? values : drs_allocate((size_t)count, drs_element_bytes(real));
    for (int64_t n = 0; n < count && reals != values; n++)
        drs_real_set(real, reals, n, drs_field_value(&self->problem->fields[field], values, n));
    if (reals != values)
        free(values);
    keep_table(self, field, cells, reals);
    return status;
}

static drs_status read_tables(survey *self, int axes, drs_error *err)
{
    drs_status status = DRS_OK;
    for (int a = 0; a < self->program.array_count && status == DRS_OK; a++) {
        if (!is_coefficient_along(self, axes, a) || !is_only_read(self, a))
            continue;
        const int field = self->program.arrays[a].field;
        const drs_box cells = cells_along(&self->problem->grid, axes, self->outside[field]);
        if (has_room(self, drs_box_cells(&cells))) {
            self->entries += drs_box_cells(&cells);
            status = read_table(self, field, &cells, err);
        }
    }
    return status;
}

static void keep_results(survey *self, const drs_problem *flat, const drs_reference *reference, int axes)
{
    const drs_program *program = &flat->initial;
    int *found = drs_allocate(program->array_count, sizeof *found);
    for (int a = 0; a < program->array_count; a++)
        found[a] = loses_sign_of_zero(flat, reference, axes, a)
                       ? EVERY_AXIS
                       : axes | axes_of_value(self->problem, program->arrays[a].value, found);
    for (int r = 0; r < program->result_count; r++)
        if (found[program->results[r]] == axes)
            keep_result(self, flat, reference, axes, program->results[r]);
    free(found);
}

static drs_status tabulate(survey *self, int axes, drs_error *err)
{
    drs_program program = choose_results(self, axes);
    if (program.result_count == 0 || !drs_problem_prune(self->problem, &program))
        return DRS_OK;
    const drs_problem flat = flattened(self, axes, &program);
    if (drs_reference_bytes(&flat) > MOST_WORKSPACE_BYTES)
        return DRS_OK;
    drs_reference *reference = NULL;
    drs_status status = drs_reference_create(&flat, &reference, err);
    if (status == DRS_OK)
        status = read_inputs(self, &flat, reference, err);
    if (status == DRS_OK) {
        drs_reference_observe(reference, &(drs_view){.program = program}, 0);
        keep_results(self, &flat, reference, axes);
    }
    drs_reference_destroy(reference);
    return status;
}

static int count_axes(int axes)
{
    return (axes & 1) + (axes >> 1 & 1) + (axes >> 2);
}

drs_status drs_run_make_profiles(const drs_comm *comm, drs_problem *problem, drs_origin *origin, drs_error *err)
{
    survey self = {.problem = problem, .ranks = drs_comm_size(comm), .reader = drs_origin_loader(origin)};
    self.outside = drs_arena_allocate(&self.arena, problem->field_count, sizeof *self.outside);
    self.profiles = drs_arena_allocate(&self.arena, problem->field_count, sizeof *self.profiles);
    for (int field = 0; field < problem->field_count; field++)
        self.profiles[field] = DRS_NO_PROFILE;
    note_outside_reads(&self);
    list_coefficients(&self);
    self.axes = drs_arena_allocate(&self.arena, self.program.array_count, sizeof *self.axes);
    for (int a = 0; a < self.program.array_count; a++)
        self.axes[a] = axes_of_array(&self, &self.program.arrays[a]);

    drs_status status = DRS_OK;
    for (int count = 0; count < problem->grid.dimensions; count++) /* the smallest tables first */
        for (int axes = 0; axes < EVERY_AXIS && status == DRS_OK; axes++)
            if (count_axes(axes) == count) {
                status = read_tables(&self, axes, err);
                status = status == DRS_OK ? tabulate(&self, axes, err) : status;
            }
    if (status == DRS_OK && self.entries > 0)
        origin->problem = drs_problem_use_profiles(problem, self.profiles);
    drs_arena_release(&self.arena);
    return drs_comm_agree(comm, status, err);
}
