#include "model/meaning.h"

#include "model/expression/names.h"
#include "model/sections/monitors.h"

#include <stdlib.h>
#include <xxhash.h>

static uint64_t add_number(uint64_t hash, uint64_t number)
{
    return XXH3_64bits_withSeed(&number, sizeof number, hash);
}

static uint64_t add_text(uint64_t hash, const char *text)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text), hash) : hash;
}

/* Its place in a list that only grows at its end, since the numbers of graph.h may change between releases. */
static uint64_t op_meaning(int op)
{
    static const int ops[] = {DRS_OP_CONSTANT, DRS_OP_TAP,       DRS_OP_INDEX,      DRS_OP_POSITION, DRS_OP_STEP,
                              DRS_OP_RANDOM,   DRS_OP_TABLE,     DRS_OP_TO_REAL,    DRS_OP_TO_WHOLE, DRS_OP_NEGATE,
                              DRS_OP_ADD,      DRS_OP_SUBTRACT,  DRS_OP_MULTIPLY,   DRS_OP_MODULO,   DRS_OP_ABS,
                              DRS_OP_MIN,      DRS_OP_MAX,       DRS_OP_DIVIDE,     DRS_OP_FMA,      DRS_OP_SQRT,
                              DRS_OP_FLOOR,    DRS_OP_EXP,       DRS_OP_LOG,        DRS_OP_SIN,      DRS_OP_COS,
                              DRS_OP_TAN,      DRS_OP_ATAN,      DRS_OP_TANH,       DRS_OP_ERF,      DRS_OP_ATAN2,
                              DRS_OP_POW,      DRS_OP_LESS,      DRS_OP_LESS_EQUAL, DRS_OP_EQUAL,    DRS_OP_NOT_EQUAL,
                              DRS_OP_AND,      DRS_OP_OR,        DRS_OP_SELECT,     DRS_OP_SHIFT,    DRS_OP_SIGNAL,
                              DRS_OP_TIME,     DRS_OP_REDUCTION, DRS_OP_ROUND,      DRS_OP_SINH,     DRS_OP_COSH,
                              DRS_OP_ASIN,     DRS_OP_ACOS,      DRS_OP_ERFC,       DRS_OP_LOG10,    DRS_OP_TRACE,
                              DRS_OP_HELD,     DRS_OP_PREVIOUS,  DRS_OP_DT,         DRS_OP_MISFIT,   DRS_OP_LAST};
    for (size_t place = 0; place < sizeof ops / sizeof *ops; place++)
        if (ops[place] == op)
            return place;
    return ~(uint64_t)op;
}

/* Of what the node's slot stands for. */
static uint64_t slot_meaning(const drs_loader *loader, const drs_node *node, const uint64_t *meanings)
{
    switch ((int)node->op) {
    case DRS_OP_TAP:
        return add_text(0, loader->problem->fields[drs_slot_field(node->slot)].name);
    case DRS_OP_TABLE: {
        const drs_table *table = &loader->problem->host->lookups.tables[node->slot];
        return XXH3_64bits(table->entries, (size_t)table->count * sizeof *table->entries);
    }
    case DRS_OP_REDUCTION:
        return add_number(meanings[loader->reduced[node->slot / DRS_REDUCE_KINDS]], node->slot % DRS_REDUCE_KINDS);
    case DRS_OP_HELD:
    case DRS_OP_PREVIOUS:
    case DRS_OP_LAST: {
        const drs_span name = loader->monitors[node->slot % loader->monitor_count].name;
        return XXH3_64bits(name.at, (size_t)name.length) + (uint64_t)(node->slot / loader->monitor_count);
    }
    default:
        return (uint64_t)node->slot;
    }
}

static uint64_t node_meaning(const drs_loader *loader, const drs_node *node, const uint64_t *meanings)
{
    uint64_t in[DRS_NODE_ARGUMENTS] = {0};
    for (int a = 0; a < DRS_NODE_ARGUMENTS && node->arguments[a] != DRS_NO_NODE; a++)
        in[a] = meanings[node->arguments[a]];
    if ((int)node->op == DRS_OP_TIME) /* time goes on under another dt */
        in[1] = 0;
    const bool commutes = node->op == DRS_OP_ADD || node->op == DRS_OP_MULTIPLY || node->op == DRS_OP_EQUAL ||
                          node->op == DRS_OP_NOT_EQUAL || node->op == DRS_OP_AND || node->op == DRS_OP_OR;
    const bool swaps = commutes && in[0] > in[1];
    uint64_t hash = add_number(add_number(add_number(op_meaning(node->op), in[swaps]), in[!swaps]), in[2]);
    hash = add_number(hash, slot_meaning(loader, node, meanings));
    hash = XXH3_64bits_withSeed(node->offset, sizeof node->offset, hash);
    return add_number(XXH3_64bits_withSeed(&node->real, sizeof node->real, hash), (uint64_t)node->whole);
}

/* `row` is added to the meaning of each monitor that is read from the held row. */
static uint64_t *meanings_under(const drs_loader *loader, uint64_t row)
{
    const drs_graph *graph = &loader->formulas.builder.graph;
    uint64_t *meanings = drs_allocate((size_t)graph->count, sizeof *meanings);
    for (int n = 0; n < graph->count; n++)
        meanings[n] =
            node_meaning(loader, &graph->nodes[n], meanings) + ((int)graph->nodes[n].op == DRS_OP_HELD ? row : 0);
    return meanings;
}

uint64_t *drs_all_meanings(const drs_loader *loader)
{
    return meanings_under(loader, 0);
}

/* Of all the monitors that are held so far, since they may read each other in a circle. */
static uint64_t held_row_meaning(drs_loader *loader)
{
    drs_read_held_monitors(loader);
    if (loader->messages.failed)
        return 0;
    uint64_t *meanings = drs_all_meanings(loader), hash = (uint64_t)loader->problem->monitors.every;
    for (int m = 0; m < loader->monitor_count; m++)
        if (loader->monitors[m].first_read.at)
            hash += meanings[loader->monitor_formulas[m]];
    free(meanings);
    return hash;
}

uint64_t drs_shown_meanings(drs_loader *loader, const int *formulas, const char *const *names, int count,
                            uint64_t *each)
{
    const uint64_t row = loader->messages.failed ? 0 : held_row_meaning(loader);
    if (loader->messages.failed)
        return 0;
    uint64_t *meanings = meanings_under(loader, row), hash = 0;
    for (int i = 0; i < count; i++) {
        hash = add_number(add_text(hash, names ? names[i] : NULL), meanings[formulas[i]]);
        if (each && names && drs_name_find(loader, drs_span_of(names[i]))->kind != DRS_NAME_FIELD)
            each[i] = meanings[formulas[i]];
    }
    free(meanings);
    return hash;
}

uint64_t drs_formulas_meaning(const drs_loader *loader, const int *formulas, const char *const *names, int count)
{
    if (loader->messages.failed)
        return 0;
    uint64_t *meanings = drs_all_meanings(loader), hash = 0;
    for (int i = 0; i < count; i++)
        hash = add_number(add_text(hash, names ? names[i] : NULL), meanings[formulas[i]]);
    free(meanings);
    return hash;
}

uint64_t drs_result_meaning(const drs_output *output, int result)
{
    uint64_t hash = output->helper_meanings ? output->helper_meanings[result] : 0;
    const drs_lattice *region = &output->view.region;
    for (int axis = 0; axis < DRS_AXES; axis++)
        if (output->is_picture || (output->reduced && !output->view.keeps[axis])) {
            const int64_t cells[] = {axis, region->first[axis], region->count[axis], region->stride[axis]};
            hash = XXH3_64bits_withSeed(cells, sizeof cells, hash);
        }
    if (output->spectrum)
        hash = add_number(hash, (uint64_t)output->spectrum->shells);
    if (output->reduced)
        hash = XXH3_64bits_withSeed(&output->divisor, sizeof output->divisor, hash);
    return output->is_picture ? add_text(hash, output->view.names[result]) : hash;
}

static uint64_t output_meaning(const drs_output *output)
{
    uint64_t hash = add_text(output->meaning, output->file);
    hash = XXH3_64bits_withSeed(&output->view.region, sizeof output->view.region, hash);
    return XXH3_64bits_withSeed(output->range, sizeof output->range, hash);
}

static uint64_t receivers_meaning(const drs_receivers *receivers)
{
    uint64_t hash = add_text(add_text(0, receivers->file), receivers->sampling[0] ? receivers->sampling : NULL);
    for (const drs_receiver *point = receivers->points; point < receivers->points + receivers->point_count; point++)
        hash = XXH3_64bits_withSeed(point->position, sizeof point->position, hash);
    return add_text(hash, receivers->quantity);
}

drs_meanings drs_problem_meanings(const drs_problem *problem)
{
    const drs_monitors *monitors = &problem->monitors;
    uint64_t records = add_text(add_number(monitors->meaning, monitors->stop_meaning), monitors->file);
    for (int i = 0; i < problem->output_count; i++)
        records += output_meaning(&problem->outputs[i]);
    for (int i = 0; i < problem->receivers_count; i++)
        records += receivers_meaning(&problem->receivers[i]);
    return (drs_meanings){monitors->meaning, monitors->stop_meaning, records};
}

drs_problem *drs_problem_parse_saved(const char *path, const char *text)
{
    static const char mark[] = "; --set ";
    char *lines = drs_format("%s", text), *rest = lines;
    const char **overrides = NULL;
    int count = 0;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, mark, strlen(mark)) == 0) {
            overrides = drs_grow(overrides, (size_t)count, sizeof *overrides);
            overrides[count++] = line + strlen(mark);
        } else if (line[0]) {
            count = 0; /* those were the user's own comments */
        }
    }
    drs_problem *problem = NULL;
    drs_error ignored;
    (void)drs_problem_parse(path, text, overrides, count, &problem, &ignored);
    free(overrides);
    free(lines);
    return problem;
}
