/* The adjoints of sources and receivers are sources. Most add to an adjoint field. One whose slope belongs to another
 * cell or to a new value adds to a field of zeros instead, which the lines then read like any adjoint. */
#include "model/expression/expression.h"
#include "model/gradient/derivation.h"
#include "model/gradient/faces.h"
#include "model/gradient/taps.h"

#include <stdlib.h>

static void add_source(drs_adjoint_stage *stage, drs_adjoint_source source)
{
    stage->sources = drs_grow(stage->sources, (size_t)stage->source_count, sizeof source);
    stage->sources[stage->source_count++] = source;
}

/* The source is the adjoint of `read`, at its cells. */
static void send_back(drs_derivation *self, int read, drs_adjoint_source source)
{
    const drs_node node = *drs_formula_node(self->formulas, read);
    if (!drs_reads_any(self->formulas, read, self->is_active, self->own_count))
        return;
    const bool is_plain = node.op == DRS_OP_TAP && !drs_slot_is_computed(node.slot);
    source.field = is_plain ? drs_adjoint_of(self->loader, drs_slot_field(node.slot)) : self->run.field_count++;
    add_source(self->stage, source);
    if (is_plain)
        return;
    drs_adjoint_add_line(self->loader, self->stage, source.field, 0);
    drs_reversal_seed(self->reversal, read, drs_tap_formula(self->formulas, source.field, true));
}

typedef struct {
    int first_field;
    drs_adjoint *sums;
} reads_apart;

static drs_adjoint *target_of(void *context, const drs_node *leaf)
{
    const reads_apart *apart = context;
    return &apart->sums[drs_slot_field(leaf->slot) - apart->first_field];
}

void drs_reverse_source(drs_derivation *self, int source, int seed)
{
    drs_formulas *formulas = self->formulas;
    const drs_span where = drs_section_value(self->loader->source_drafts[source].section, "value");
    const int first_field = 4 * DRS_MAX_FIELDS; /* past all derived ones */
    int *reads, count;
    const int value =
        drs_with_reads_apart(formulas, self->forward->addends[source].formula, first_field, &reads, &count);
    reads_apart apart = {first_field, drs_allocate((size_t)count, sizeof(drs_adjoint))};
    if (!drs_formula_reverse(formulas, value, seed, target_of, &apart))
        drs_cannot_differentiate(self->loader, where, "an operation of this expression");
    for (int r = 0; r < count && !self->loader->messages.failed; r++) {
        if (apart.sums[r].factor == 0 || !drs_reads_any(formulas, reads[r], self->is_active, self->own_count))
            continue;
        int slope = drs_adjoint_formula(formulas, &apart.sums[r]);
        for (int other = 0; other < count; other++)
            slope = drs_replaced(formulas, slope, drs_tap_formula(formulas, first_field + other, false), reads[other]);
        send_back(self, reads[r], (drs_adjoint_source){.source = source, .receivers = -1, .value = slope});
    }
    free(apart.sums);
    free(reads);
}

enum {
    PARTS = 27 /* below the grid, in it or above it, along each axis */
};

typedef struct {
    bool exists;
    int depth[DRS_AXES]; /* how far out its cells lie, downwards if negative */
} part;

static void find_parts(const drs_grid *grid, const drs_sampled_array *sampled, part parts[PARTS])
{
    for (int n = 0; n < sampled->count; n++) {
        int depth[DRS_AXES], number = 0;
        for (int axis = 0; axis < DRS_AXES; axis++) {
            const int64_t cell = sampled->cells[n][axis];
            depth[axis] = (int)(drs_min(cell, 0) + drs_max(cell + 1 - grid->size[axis], 0));
            number = 3 * number + (depth[axis] < 0) + 2 * (depth[axis] > 0);
        }
        parts[number].exists = true;
        for (int axis = 0; axis < DRS_AXES; axis++)
            if (abs(depth[axis]) > abs(parts[number].depth[axis]))
                parts[number].depth[axis] = depth[axis];
    }
}

/* A helper's value outside a face is that of the shifted helper in a cell inside, where a source can add to it. */
void drs_reverse_receivers(drs_derivation *self, int receivers, int weight)
{
    drs_loader *loader = self->loader;
    const drs_receivers *group = &loader->problem->receivers[receivers];
    const int read = drs_parse_expression(loader, drs_span_of(group->quantity), &(drs_scope){.kind = DRS_SCOPE_VIEW});
    drs_refuse_held_rows(loader, read, (drs_span){0});
    drs_adjoint_source source = {.source = -1, .receivers = receivers, .value = weight};
    if (!group->helper) {
        send_back(self, read, source);
        return;
    }
    part parts[PARTS] = {0};
    find_parts(&loader->problem->grid, &group->helper->arrays[group->helper->program.results[0]], parts);
    for (const part *own = parts; own < parts + PARTS; own++) {
        memcpy(source.outside, own->depth, sizeof source.outside);
        if (own->exists)
            send_back(self, drs_spelt_out_view(loader, drs_formula_shift(self->formulas, read, own->depth)), source);
    }
}
