#include "model/points/probes.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    RUN_CELLS = 12 /* so that an entry fills a cache line */
};

/* Cells in a row along x. A drs_map would take several cache misses for each of millions of these. */
typedef struct drs_probe_run {
    int key[1 + DRS_AXES];  /* 1 + the field, or 0 in a free entry; then where it lies */
    int numbers[RUN_CELLS]; /* 1 + each cell's probe, or 0 */
} run;

static run *locate(const drs_probe_set *set, const int key[1 + DRS_AXES])
{
    for (size_t place = XXH3_64bits(key, sizeof set->runs->key);; place++) {
        run *entry = &set->runs[place & (set->run_room - 1)];
        if (entry->key[0] == 0 || memcmp(entry->key, key, sizeof entry->key) == 0)
            return entry;
    }
}

static void enlarge(drs_probe_set *set)
{
    const drs_probe_set old = *set;
    set->run_room = old.run_room ? 2 * old.run_room : 64;
    set->runs = drs_allocate(set->run_room, sizeof(run));
    for (size_t n = 0; n < old.run_room; n++)
        if (old.runs[n].key[0])
            *locate(set, old.runs[n].key) = old.runs[n];
    free(old.runs);
}

static int *run_at(drs_probe_set *set, int field, const int64_t cell[DRS_AXES])
{
    const int key[] = {1 + field, (int)(cell[0] / RUN_CELLS), (int)cell[1], (int)cell[2]};
    const run *last = set->last_run;
    if (last && last->key[0] == key[0] && last->key[1] == key[1] && last->key[2] == key[2] && last->key[3] == key[3])
        return set->last_run->numbers;
    if (3 * set->run_count >= 2 * set->run_room)
        enlarge(set);
    set->last_run = locate(set, key);
    set->run_count += set->last_run->key[0] == 0;
    memcpy(set->last_run->key, key, sizeof key);
    return set->last_run->numbers;
}

static int64_t probe_at(drs_probe_set *set, int field, const int64_t cell[DRS_AXES])
{
    int *number = &run_at(set, field, cell)[cell[0] % RUN_CELLS];
    if (*number == 0) {
        set->probes = drs_grow(set->probes, (size_t)set->count, sizeof(drs_probe));
        set->probes[set->count++] = (drs_probe){field, {cell[0], cell[1], cell[2]}};
        *number = set->count;
    }
    return *number - 1;
}

void drs_probe_set_finish(drs_loader *loader, drs_probe_set *set)
{
    loader->problem->probes = drs_arena_adopt(loader->arena, set->probes);
    loader->problem->probe_count = set->count;
    free(set->runs);
}

static bool passes_face(const drs_grid *grid, const drs_footprint *footprint, int axis, int side)
{
    const drs_line_weights *line = &footprint->axes[axis];
    return !grid->periodic[axis] && (side ? line->first + line->count > grid->size[axis] : line->first < 0);
}

static bool is_zero_value(const drs_loader *loader, const drs_face *face)
{
    const drs_node *node = &loader->problem->host->target.nodes.graph.nodes[face->value];
    return node->op == DRS_OP_CONSTANT && node->real == 0;
}

/* Whether each face that it passes only takes a cell inside or its negative, or 0. */
static bool folds_by_axis(const drs_loader *loader, const drs_field *field, const drs_footprint *footprint)
{
    for (int number = 0; number < 2 * DRS_AXES; number++) {
        const drs_face *face = &field->faces[number / 2][number % 2];
        if (passes_face(&loader->problem->grid, footprint, number / 2, number % 2) &&
            (face->rule == DRS_RULE_ROBIN || (face->value != DRS_NO_NODE && !is_zero_value(loader, face))))
            return false;
    }
    return true;
}

static void probe_by_axis(const drs_problem *problem, int field, const drs_line_weights lines[DRS_AXES],
                          drs_probe_set *set, drs_list_space *space)
{
    drs_axis_share shares[DRS_AXES][DRS_SINC_CELLS];
    for (int axis = 0; axis < DRS_AXES; axis++)
        for (int n = 0; n < lines[axis].count; n++)
            shares[axis][n] = drs_fold_share(&problem->grid, &problem->fields[field], axis, &lines[axis], n, true);
    for (const drs_axis_share *z = shares[2]; z < shares[2] + lines[2].count; z++)
        for (const drs_axis_share *y = shares[1]; y < shares[1] + lines[1].count; y++)
            for (const drs_axis_share *x = shares[0]; x < shares[0] + lines[0].count; x++) {
                *space->probes++ = probe_at(set, field, (int64_t[]){x->cell, y->cell, z->cell});
                *space->weights++ = x->weight * y->weight * z->weight;
            }
}

drs_list_space drs_list_space_for(drs_loader *loader, int64_t shares)
{
    return (drs_list_space){drs_arena_allocate(loader->arena, shares, sizeof(int64_t)),
                            drs_arena_allocate(loader->arena, shares, sizeof(double))};
}

drs_receiver drs_probe_footprint(drs_loader *loader, int field, const drs_footprint *footprint, drs_probe_set *set,
                                 drs_list_space *space)
{
    const drs_grid *grid = &loader->problem->grid;
    const drs_field *own = &loader->problem->fields[field];
    drs_receiver receiver = {
        .probes = space->probes, .weights = space->weights, .count = drs_footprint_count(footprint)};
    loader->problem->probes_coefficients |= !own->updated;
    if (folds_by_axis(loader, own, footprint)) {
        probe_by_axis(loader->problem, field, footprint->axes, set, space);
        return receiver;
    }
    drs_face_term *kept = NULL;
    for (int i = 0; i < receiver.count; i++) {
        drs_face_term terms[DRS_AXES];
        int count = 0;
        const drs_share share = drs_fold_receiver(grid, own, drs_footprint_share(footprint, grid, i), terms, &count);
        *space->probes++ = probe_at(set, field, share.cell);
        *space->weights++ = share.weight;
        for (int n = 0; n < count; n++) {
            if (terms[n].weight == 0 || is_zero_value(loader, &own->faces[terms[n].axis][terms[n].side]))
                continue;
            kept = drs_grow(kept, receiver.face_term_count, sizeof *kept);
            kept[receiver.face_term_count++] = terms[n];
        }
    }
    receiver.face_terms = kept ? drs_arena_adopt(loader->arena, kept) : NULL;
    return receiver;
}
