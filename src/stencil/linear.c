#include "stencil/linear.h"

#include "base/element.h"
#include "base/memory.h"
#include "stencil/lower.h"
#include "stencil/weights.h"

#include <stdlib.h>
#include <string.h>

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
    drs_weights_init(&weights, graph, program, is_unknown, NULL);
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

static int chain_of(drs_builder *nodes, const drs_linear_stencil *stencil, bool is_single, drs_array *input)
{
    drs_weighted_tap *taps = drs_allocate((size_t)stencil->count, sizeof *taps);
    drs_tap_sum sum = {.taps = taps};
    double total = 0;
    for (int i = 0; i < stencil->count; i++) {
        drs_weighted_tap tap = stencil->taps[i];
        total += tap.weight;
        tap.weight = drs_rounded(is_single, tap.weight);
        sum.residual += stencil->taps[i].weight - tap.weight;
        if (tap.weight == 0)
            continue;
        taps[sum.count++] = tap;
        for (int axis = 0; axis < DRS_AXES; axis++) {
            int *outside = &input->outside[axis][tap.offset[axis] > 0];
            *outside = (int)drs_max(*outside, abs(tap.offset[axis]));
            input->margin[axis] = (int)drs_max(input->margin[axis], *outside);
        }
    }
    /* Weights that keep the mean must still do so when they are rounded. */
    sum.residual = fabs(total - 1) < 1e-12 ? drs_rounded(is_single, sum.residual) : 0;
    const int value = sum.count ? drs_sum_by_plane(nodes, &sum, INFINITY) : drs_builder_constant(nodes, 0);
    free(taps);
    return value;
}

void drs_linear_program_create(const drs_linear_stencil *stencil, int field, bool is_single, drs_linear_program *out)
{
    drs_builder nodes = {0};
    drs_array *arrays = drs_allocate(2, sizeof *arrays);
    arrays[0] = (drs_array){.field = field, .value = DRS_NO_NODE};
    arrays[1] = (drs_array){.field = field, .value = chain_of(&nodes, stencil, is_single, &arrays[0])};
    out->program = (drs_program){arrays, 2, drs_allocate(1, sizeof(int)), 1, {0}};
    out->program.results[0] = 1;
    memcpy(out->program.reach, arrays[0].margin, sizeof out->program.reach);
    out->graph = nodes.graph;
    nodes.graph = (drs_graph){0};
    drs_builder_release(&nodes);
}

void drs_linear_program_destroy(drs_linear_program *linear)
{
    free(linear->graph.nodes);
    linear->graph = (drs_graph){0};
    drs_program_release(&linear->program);
}
