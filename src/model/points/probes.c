#include "model/points/probes.h"

#include "base/sort.h"

#include <stdlib.h>

enum {
    RUN_CELLS = 64
};

/* Cells in a row along x. Until all are known, a cell goes by RUN_CELLS times its run's number, plus its place in it.
 */
typedef struct drs_probe_run {
    uint64_t key;     /* of its first cell, which sorts as probes do */
    uint64_t is_read; /* a bit for each cell */
} run;

typedef struct drs_probe_list {
    int64_t *probes;
    int count;
} probe_list;

static uint64_t runs_in_row(const drs_problem *problem)
{
    return (uint64_t)drs_divide_up(problem->grid.size[0], RUN_CELLS);
}

static int *locate(const drs_probe_set *set, uint64_t key)
{
    for (uint64_t place = key * UINT64_C(0x9E3779B97F4A7C15) >> 32;; place++) {
        int *entry = &set->table[place & (set->table_room - 1)];
        if (*entry == 0 || set->runs[*entry - 1].key == key)
            return entry;
    }
}

static void enlarge(drs_probe_set *set)
{
    free(set->table);
    set->table = NULL; /* in case the next call escapes */
    set->table_room = set->table_room ? 2 * set->table_room : 64;
    set->table = drs_allocate(set->table_room, sizeof *set->table);
    for (int n = 0; n < set->run_count; n++)
        *locate(set, set->runs[n].key) = n + 1;
}

/* Adds `count` cells along x, at most a run's worth. Returns what the first goes by. */
static int64_t add_cells(const drs_problem *problem, drs_probe_set *set, int field, const int64_t cell[DRS_AXES],
                         int count)
{
    const uint64_t row = (uint64_t)((cell[2] * problem->field_count + field) * problem->grid.size[1] + cell[1]);
    const uint64_t key = row * runs_in_row(problem) + (uint64_t)cell[0] / RUN_CELLS;
    if (2 * (size_t)set->run_count >= set->table_room)
        enlarge(set);
    int *entry = locate(set, key);
    if (*entry == 0) {
        set->runs = drs_grow(set->runs, (size_t)set->run_count, sizeof *set->runs);
        set->runs[set->run_count] = (run){key, 0};
        *entry = ++set->run_count;
    }
    const int number = *entry - 1, place = (int)(cell[0] % RUN_CELLS), inside = RUN_CELLS - place;
    set->runs[number].is_read |= ((UINT64_C(1) << count) - 1) << place;
    if (count > inside)
        (void)add_cells(problem, set, field, (int64_t[]){cell[0] + inside, cell[1], cell[2]}, count - inside);
    return (int64_t)number * RUN_CELLS + place;
}

static drs_probe *list_run(const drs_problem *problem, run own, drs_probe *out)
{
    const int64_t x = (int64_t)(own.key % runs_in_row(problem)) * RUN_CELLS;
    const int64_t row = (int64_t)(own.key / runs_in_row(problem)), layer = row / problem->grid.size[1];
    const drs_probe first = {(int)(layer % problem->field_count),
                             {x, row % problem->grid.size[1], layer / problem->field_count}};
    for (uint64_t bits = own.is_read; bits; bits &= bits - 1) {
        *out = first;
        out++->cell[0] += __builtin_ctzll(bits);
    }
    return out;
}

/* Returns the number of each run's first, to free(). */
static int64_t *list_probes(drs_loader *loader, const drs_probe_set *set)
{
    drs_problem *problem = loader->problem;
    const size_t count = (size_t)set->run_count;
    drs_keyed *items = drs_allocate(2 * count, sizeof *items);
    for (size_t n = 0; n < count; n++) {
        items[n] = (drs_keyed){set->runs[n].key, (int64_t)n};
        problem->probe_count += __builtin_popcountll(set->runs[n].is_read);
    }
    const drs_keyed *sorted = drs_sort_keyed(items, items + count, count);
    drs_probe *next = drs_arena_allocate(loader->arena, (size_t)problem->probe_count, sizeof *next);
    problem->probes = drs_prefer_huge_pages(next, (size_t)problem->probe_count * sizeof *next);
    int64_t *firsts = drs_allocate(count, sizeof *firsts);
    for (size_t n = 0; n < count; n++) {
        firsts[sorted[n].value] = next - problem->probes;
        next = list_run(problem, set->runs[sorted[n].value], next);
    }
    free(items);
    return firsts;
}

void drs_probe_set_finish(drs_loader *loader, drs_probe_set *set)
{
    int64_t *firsts = list_probes(loader, set);
    for (const probe_list *list = set->lists; list < set->lists + set->list_count; list++)
        for (int64_t *probe = list->probes; probe < list->probes + list->count; probe++) {
            const uint64_t before = (UINT64_C(1) << *probe % RUN_CELLS) - 1;
            *probe = firsts[*probe / RUN_CELLS] + __builtin_popcountll(set->runs[*probe / RUN_CELLS].is_read & before);
        }
    free(firsts);
    free(set->lists);
    free(set->table);
    free(set->runs);
}

static void keep_list(drs_probe_set *set, int64_t *probes, int count)
{
    set->lists = drs_grow(set->lists, set->list_count, sizeof *set->lists);
    set->lists[set->list_count++] = (probe_list){probes, count};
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

drs_receiver drs_listed_receiver(drs_loader *loader, int count, int64_t **probes, double **weights)
{
    static const double one = 1;
    *probes = drs_arena_allocate(loader->arena, (size_t)count, sizeof **probes + sizeof **weights);
    *weights = (double *)(*probes + count);
    return (drs_receiver){.counts = {1, 1, count}, .weights = {&one, &one, *weights}, .probes = *probes};
}

/* The cells of a row follow each other only if none lies past an end of x. */
static bool lies_within_x(const drs_grid *grid, const drs_line_weights *line)
{
    const int64_t first = grid->periodic[0] ? drs_wrap(line->first, grid->size[0]) : line->first;
    return first >= 0 && first + line->count <= grid->size[0];
}

static drs_receiver probe_by_axis(drs_loader *loader, int field, const drs_line_weights lines[DRS_AXES],
                                  drs_probe_set *set)
{
    const drs_problem *problem = loader->problem;
    const int rows = lines[1].count * lines[2].count, shares = lines[0].count + lines[1].count + lines[2].count;
    int64_t *probes = drs_arena_allocate(loader->arena, 1, rows * sizeof *probes + shares * sizeof(double));
    double *weights = (double *)(probes + rows);
    drs_receiver receiver = {.probes = probes};
    int64_t cells[DRS_AXES][DRS_SINC_CELLS] = {0};
    for (int axis = 0; axis < DRS_AXES; axis++) {
        receiver.counts[axis] = lines[axis].count;
        receiver.weights[axis] = weights;
        for (int n = 0; n < lines[axis].count; n++) {
            const drs_axis_share share =
                drs_fold_share(&problem->grid, &problem->fields[field], axis, &lines[axis], n, true);
            cells[axis][n] = share.cell;
            *weights++ = share.weight;
        }
    }
    keep_list(set, probes, rows);
    for (int k = 0; k < lines[2].count; k++)
        for (int j = 0; j < lines[1].count; j++)
            *probes++ =
                add_cells(problem, set, field, (int64_t[]){cells[0][0], cells[1][j], cells[2][k]}, lines[0].count);
    return receiver;
}

static drs_receiver probe_by_cell(drs_loader *loader, int field, const drs_footprint *footprint, drs_probe_set *set)
{
    const drs_grid *grid = &loader->problem->grid;
    const drs_field *own = &loader->problem->fields[field];
    int64_t *probes;
    double *weights;
    drs_receiver receiver = drs_listed_receiver(loader, drs_footprint_count(footprint), &probes, &weights);
    keep_list(set, probes, receiver.counts[2]);
    drs_face_term *kept = NULL;
    for (int i = 0; i < receiver.counts[2]; i++) {
        drs_face_term terms[DRS_AXES];
        int count = 0;
        const drs_share share = drs_fold_receiver(grid, own, drs_footprint_share(footprint, grid, i), terms, &count);
        probes[i] = add_cells(loader->problem, set, field, share.cell, 1);
        weights[i] = share.weight;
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

drs_receiver drs_probe_footprint(drs_loader *loader, int field, const drs_footprint *footprint, drs_probe_set *set)
{
    const drs_field *own = &loader->problem->fields[field];
    loader->problem->probes_coefficients |= !own->updated;
    return lies_within_x(&loader->problem->grid, &footprint->axes[0]) && folds_by_axis(loader, own, footprint)
               ? probe_by_axis(loader, field, footprint->axes, set)
               : probe_by_cell(loader, field, footprint, set);
}
