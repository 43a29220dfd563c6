#include "model/points/sampled_helper.h"

#include <stdlib.h>

typedef struct {
    drs_loader *loader;
    const drs_section *section;
    drs_probe_set *set;
    drs_sampled_helper *helper;
    drs_map numbers; /* (array, cell) to its place among the array's cells */
} sampling;

static const drs_node *node_of(const sampling *self, int node)
{
    return &self->loader->problem->host->target.nodes.graph.nodes[node];
}

static int need_cell(sampling *self, int array, const int64_t cell[DRS_AXES], const int offset[DRS_AXES])
{
    const drs_grid *grid = &self->loader->problem->grid;
    drs_sampled_array *own = &self->helper->arrays[array];
    int64_t key[1 + DRS_AXES] = {array};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        const int64_t index = cell[axis] + offset[axis];
        key[1 + axis] = grid->periodic[axis] ? drs_wrap(index, grid->size[axis]) : index;
    }
    const int number = drs_map_insert(&self->numbers, key, sizeof key, own->count);
    if (number == own->count) {
        own->cells = drs_grow(own->cells, (size_t)own->count, sizeof *own->cells);
        memcpy(own->cells[own->count++], key + 1, sizeof *own->cells);
    }
    return number;
}

/* Each input is read as far past the footprint as it is past the grid in an output. */
static void check_inputs(const sampling *self, const drs_positions *points, int point, const drs_footprint *footprint)
{
    const drs_program *program = &self->helper->program;
    for (const drs_array *array = program->arrays; array < program->arrays + program->array_count; array++)
        for (int axis = 0; axis < DRS_AXES && array->field != DRS_NO_FIELD; axis++) {
            const drs_line_weights *line = &footprint->axes[axis];
            drs_check_reach(self->loader, points, point, array->field, axis, line->first - array->outside[axis][0],
                            line->first + line->count + array->outside[axis][1]);
        }
}

static drs_receiver place_point(sampling *self, const drs_positions *points, int point)
{
    const drs_footprint footprint = drs_footprint_of(self->loader, points, point);
    int64_t *numbers;
    double *weights;
    const drs_receiver receiver =
        drs_listed_receiver(self->loader, drs_footprint_count(&footprint), &numbers, &weights);
    check_inputs(self, points, point, &footprint);
    for (int i = 0; i < drs_footprint_count(&footprint); i++) {
        const drs_share share = drs_footprint_share(&footprint, &self->loader->problem->grid, i);
        numbers[i] = need_cell(self, self->helper->program.results[0], share.cell, (int[DRS_AXES]){0});
        weights[i] = share.weight;
    }
    return receiver;
}

/* `reads` count within each array until all the arrays have their cells. */
static void follow_taps(sampling *self, int array)
{
    drs_loader *loader = self->loader;
    drs_sampled_array *own = &self->helper->arrays[array];
    int count = 0;
    own->taps = drs_arena_adopt(loader->arena, drs_graph_collect(&loader->problem->host->target.nodes.graph,
                                                                 self->helper->program.arrays[array].value, &count));
    for (int n = 0; n < count; n++)
        if (node_of(self, own->taps[n])->op == DRS_OP_TAP)
            own->taps[own->tap_count++] = own->taps[n];
    const int64_t reads = (int64_t)own->count * own->tap_count;
    self->set->share_count += reads;
    if (!drs_check_shares(loader, self->section, self->set->share_count, reads * DRS_PROBE_BYTES))
        return;
    int *read = own->reads = drs_arena_allocate(loader->arena, (size_t)reads, sizeof *own->reads);
    for (int cell = 0; cell < own->count; cell++)
        for (const int *tap = own->taps; tap < own->taps + own->tap_count; tap++)
            *read++ = need_cell(self, node_of(self, *tap)->slot, own->cells[cell], node_of(self, *tap)->offset);
}

static void probe_input(sampling *self, int array)
{
    drs_loader *loader = self->loader;
    drs_sampled_array *own = &self->helper->arrays[array];
    own->inputs = drs_arena_allocate(loader->arena, (size_t)own->count, sizeof *own->inputs);
    for (int cell = 0; cell < own->count; cell++) {
        drs_footprint footprint;
        for (int axis = 0; axis < DRS_AXES; axis++)
            footprint.axes[axis] = drs_line_weights_at((double)own->cells[cell][axis], false);
        own->inputs[cell] =
            drs_probe_footprint(loader, self->helper->program.arrays[array].field, &footprint, self->set);
    }
}

const drs_sampled_helper *drs_sample_helper(drs_loader *loader, const drs_section *section, const drs_program *program,
                                            const drs_positions *points, drs_probe_set *set, drs_receiver *receivers)
{
    drs_sampled_helper *helper = drs_arena_allocate(loader->arena, 1, sizeof *helper);
    helper->program = *program;
    helper->arrays = drs_arena_allocate(loader->arena, (size_t)program->array_count, sizeof *helper->arrays);
    sampling self = {.loader = loader, .section = section, .set = set, .helper = helper};
    for (int point = 0; point < points->count; point++)
        receivers[point] = place_point(&self, points, point);
    /* The result is the last array, and so its values come first. */
    for (int a = program->array_count - 1; a >= 0; a--) {
        drs_sampled_array *own = &helper->arrays[a];
        drs_arena_adopt(loader->arena, own->cells);
        own->first = helper->value_count;
        helper->value_count += own->count;
        if (!loader->messages.failed)
            (program->arrays[a].value == DRS_NO_NODE ? probe_input : follow_taps)(&self, a);
    }
    for (drs_sampled_array *own = helper->arrays; own < helper->arrays + program->array_count; own++)
        for (int64_t n = 0; own->reads && n < (int64_t)own->count * own->tap_count; n++)
            own->reads[n] += (int)helper->arrays[node_of(&self, own->taps[n % own->tap_count])->slot].first;
    drs_map_release(&self.numbers);
    return helper;
}
