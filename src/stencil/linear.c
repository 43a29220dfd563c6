#include "stencil/linear.h"

#include "base/memory.h"
#include "stencil/lower.h"
#include "stencil/weights.h"

#include <stdlib.h>

enum {
    MAX_TAPS = 32768
};

/* A stencil that is being summed. */
typedef struct {
    drs_linear_stencil stencil;
    drs_map numbers; /* offset to tap */
} tap_sum;

/* Adds the stencil, shifted and weighted by `by`. */
static void add_shifted(tap_sum *sum, const drs_linear_stencil *stencil, drs_weighted_tap by)
{
    drs_linear_stencil *out = &sum->stencil;
    for (int i = 0; i < stencil->count && out->count <= MAX_TAPS; i++) {
        drs_weighted_tap tap = {0};
        for (int axis = 0; axis < DRS_AXES; axis++)
            tap.offset[axis] = stencil->taps[i].offset[axis] + by.offset[axis];
        const int number = drs_map_insert(&sum->numbers, tap.offset, sizeof tap.offset, out->count);
        if (number == out->count) {
            out->taps = drs_grow(out->taps, out->count, sizeof tap);
            out->taps[out->count++] = tap;
        }
        out->taps[number].weight += by.weight * stencil->taps[i].weight;
    }
}

static int compare_taps(const void *left, const void *right)
{
    const int *a = ((const drs_weighted_tap *)left)->offset;
    const int *b = ((const drs_weighted_tap *)right)->offset;
    return a[2] != b[2] ? a[2] - b[2] : a[1] != b[1] ? a[1] - b[1] : a[0] - b[0];
}

/* Replaces *out, which may be one of the stencils that were added. False if there are too many taps. */
static bool finish_sum(tap_sum *sum, drs_linear_stencil *out)
{
    drs_map_release(&sum->numbers);
    drs_linear_release(out);
    *out = sum->stencil;
    if (out->count > 0)
        qsort(out->taps, out->count, sizeof *out->taps, compare_taps);
    return out->count <= MAX_TAPS;
}

static drs_linear_stencil identity(void)
{
    const drs_linear_stencil stencil = {drs_allocate(1, sizeof(drs_weighted_tap)), 1};
    stencil.taps[0].weight = 1;
    return stencil;
}

static bool reads_only_taps(const drs_weights *weights)
{
    for (int array = 0; array < weights->program->array_count; array++) {
        for (int i = 0; i < weights->arrays[array].node_count; i++) {
            const int n = weights->arrays[array].nodes[i];
            if (!weights->depends[n] && weights->graph->nodes[n].op != DRS_OP_CONSTANT)
                return false;
        }
    }
    return true;
}

/* Writes each array in terms of the input. */
static bool expand_arrays(const drs_weights *weights, drs_linear_stencil *out)
{
    const drs_program *program = weights->program;
    drs_linear_stencil *stencils = drs_allocate(program->array_count, sizeof *stencils);
    stencils[0] = identity();
    bool fits = true;
    for (int i = 1; i < program->array_count && fits; i++) {
        const drs_array_weights *array = &weights->arrays[i];
        tap_sum sum = {0};
        for (int t = 0; t < array->tap_count; t++) {
            const drs_node *tap = &weights->graph->nodes[array->taps[t]];
            add_shifted(&sum, &stencils[tap->slot],
                        (drs_weighted_tap){{tap->offset[0], tap->offset[1], tap->offset[2]}, array->weights[t]});
        }
        fits = finish_sum(&sum, &stencils[i]) && array->value == 0;
    }
    for (int i = 0; i < program->array_count; i++) {
        if (fits && i == program->results[0])
            *out = stencils[i];
        else
            drs_linear_release(&stencils[i]);
    }
    free(stencils);
    return fits;
}

bool drs_linear_from_program(const drs_graph *graph, const drs_program *program, drs_linear_stencil *out)
{
    *out = (drs_linear_stencil){0};
    if (program->result_count != 1 || program->array_count < 2)
        return false;
    const int field = program->arrays[program->results[0]].field;
    if (field == DRS_NO_FIELD || program->arrays[0].field != field || program->arrays[0].value != DRS_NO_NODE ||
        program->arrays[1].value == DRS_NO_NODE)
        return false;

    bool *is_unknown = drs_allocate(field + 1, sizeof *is_unknown);
    is_unknown[field] = true;
    drs_weights weights;
    drs_weights_init(&weights, graph, program, is_unknown);
    bool is_linear = weights.is_linear && reads_only_taps(&weights);
    if (is_linear) {
        drs_weights_evaluate(&weights, &(drs_frozen_cell){0});
        is_linear = expand_arrays(&weights, out);
    }
    drs_weights_release(&weights);
    free(is_unknown);
    return is_linear;
}

bool drs_linear_compose(const drs_linear_stencil *stencil, int times, drs_linear_stencil *out)
{
    *out = identity();
    for (int done = 0; done < times; done++) {
        tap_sum sum = {0};
        for (int i = 0; i < stencil->count; i++)
            add_shifted(&sum, out, stencil->taps[i]);
        if (!finish_sum(&sum, out)) {
            drs_linear_release(out);
            return false;
        }
    }
    return true;
}

void drs_linear_release(drs_linear_stencil *stencil)
{
    free(stencil->taps);
    *stencil = (drs_linear_stencil){0};
}

/* By halves, which keeps the formula shallow. */
static int sum_formula(drs_formulas *formulas, int input, const drs_weighted_tap *taps, int count)
{
    if (count == 0)
        return drs_formula_whole(formulas, 0);
    if (count == 1)
        return drs_formula_binary(formulas, DRS_OP_MULTIPLY, drs_formula_number(formulas, taps->weight),
                                  drs_formula_shift(formulas, input, taps->offset));
    const int first_half = sum_formula(formulas, input, taps, count / 2);
    return drs_formula_binary(formulas, DRS_OP_ADD, first_half,
                              sum_formula(formulas, input, taps + count / 2, count - count / 2));
}

void drs_linear_program_create(const drs_linear_stencil *stencil, int field, bool is_single, drs_linear_program *out)
{
    drs_formulas formulas;
    drs_formulas_init(&formulas, NULL, 0);
    const int input = drs_formula_add(&formulas, drs_node_leaf(DRS_OP_TAP, drs_field_slot(field, false)));
    const drs_line line = {field, sum_formula(&formulas, input, stencil->taps, stencil->count), .is_result = true};
    drs_target target = {.is_single = is_single};
    out->program =
        drs_lower(&target, &formulas, &(drs_request){.lines = &line, .line_count = 1, .field_count = field + 1});
    out->graph = target.nodes.graph;
    target.nodes.graph = (drs_graph){0};
    drs_target_release(&target);
    drs_formulas_release(&formulas);
}

void drs_linear_program_destroy(drs_linear_program *linear)
{
    free(linear->graph.nodes);
    linear->graph = (drs_graph){0};
    drs_program_release(&linear->program);
}
