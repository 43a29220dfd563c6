#include "model/lower/rewrite.h"

#include "model/loader.h"

#include <stdlib.h>
#include <string.h>

/* What a tap of each array of a program becomes. */
typedef struct {
    drs_op op; /* DRS_OP_TAP or DRS_OP_PROFILE */
    int slot;
    const drs_profile *uniform; /* that profile, if it has one value: a kernel then takes it as an argument */
} redirection;

static void *copy_of(drs_problem *problem, const void *items, size_t count, size_t size)
{
    void *copy = drs_arena_allocate(&problem->host->arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

static void redirect(void *context, drs_node *node)
{
    const redirection *to = context;
    if (node->op != DRS_OP_TAP)
        return;
    const redirection *own = &to[node->slot];
    node->op = own->op;
    node->slot = own->slot;
    if (own->uniform) {
        *node = drs_node_leaf(DRS_OP_CONSTANT, 0);
        node->real = drs_profile_at(own->uniform, own->uniform->cells.low);
    }
}

static int redirected(drs_problem *problem, int value, redirection *to)
{
    drs_builder *nodes = &problem->host->target.nodes;
    if (value != DRS_NO_NODE)
        value = drs_builder_copy(nodes, &nodes->graph, value, redirect, to);
    problem->graph = nodes->graph;
    return value;
}

/* Keeps the arrays whose taps stay taps. A result that is a profile now becomes a helper array. */
static drs_program rebuilt(drs_problem *problem, const drs_program *old, redirection *to)
{
    drs_arena *arena = &problem->host->arena;
    drs_program program = {.arrays = drs_arena_allocate(arena, old->array_count + old->result_count, sizeof(drs_array)),
                           .results = drs_arena_allocate(arena, old->result_count, sizeof(int)),
                           .result_count = old->result_count};
    for (int a = 0; a < old->array_count; a++) {
        if (to[a].op != DRS_OP_TAP)
            continue;
        to[a].slot = program.array_count++;
        drs_array *array = &program.arrays[to[a].slot];
        *array = old->arrays[a];
        array->value = redirected(problem, array->value, to);
        for (int axis = 0; axis < DRS_AXES; axis++)
            program.reach[axis] = (int)drs_max(program.reach[axis], array->margin[axis]);
    }
    for (int r = 0; r < old->result_count; r++) {
        const redirection result = to[old->results[r]];
        program.results[r] = result.op == DRS_OP_TAP ? result.slot : program.array_count;
        if (result.op == DRS_OP_PROFILE) {
            const int value = drs_builder_add(&problem->host->target.nodes, drs_node_leaf(result.op, result.slot));
            program.arrays[program.array_count++] = (drs_array){.field = DRS_NO_FIELD, .value = value};
        }
    }
    problem->graph = problem->host->target.nodes.graph;
    return program;
}

/* Keeps what an array reads, as far as it reads it. */
static void pass_need_on(const drs_graph *graph, drs_array *arrays, int reader, redirection *to)
{
    int count = 0;
    int *nodes = drs_graph_collect(graph, arrays[reader].value, &count);
    for (int n = 0; n < count; n++) {
        const drs_node *tap = &graph->nodes[nodes[n]];
        if (tap->op != DRS_OP_TAP)
            continue;
        to[tap->slot].op = DRS_OP_TAP;
        int *margin = arrays[tap->slot].margin;
        for (int axis = 0; axis < DRS_AXES; axis++)
            margin[axis] = (int)drs_max(margin[axis], arrays[reader].margin[axis] + abs(tap->offset[axis]));
    }
    free(nodes);
}

bool drs_problem_prune(drs_problem *problem, drs_program *program)
{
    drs_array *arrays = copy_of(problem, program->arrays, program->array_count, sizeof *arrays);
    redirection *to = drs_allocate(program->array_count, sizeof *to);
    for (int a = 0; a < program->array_count; a++) {
        to[a].op = DRS_OP_PROFILE;
        memset(arrays[a].margin, 0, sizeof arrays[a].margin);
    }
    for (int r = 0; r < program->result_count; r++)
        to[program->results[r]].op = DRS_OP_TAP;
    for (int a = program->array_count - 1; a >= 0; a--) {
        if (to[a].op == DRS_OP_TAP && arrays[a].value != DRS_NO_NODE)
            pass_need_on(&problem->graph, arrays, a, to);
        for (int face = 0; face < 2 * DRS_AXES; face++) {
            int *outside = &arrays[a].outside[face / 2][face % 2];
            *outside = (int)drs_min(*outside, arrays[a].margin[face / 2]);
        }
    }
    program->arrays = arrays;
    *program = rebuilt(problem, program, to);
    free(to);
    return !problem->host->target.nodes.exhausted;
}

int drs_problem_add_profile(drs_problem *problem, const drs_box *cells, void *values)
{
    drs_host_values *host = problem->host;
    const int slot = drs_profiles_add(&host->target.profiles, cells, values, host->target.is_single);
    problem->profiles = host->lookups.profiles = host->target.profiles.items;
    problem->profile_count = host->target.profiles.count;
    return slot;
}

drs_program **drs_problem_readers(drs_problem *problem, int *count)
{
    drs_program **programs = drs_arena_allocate(
        &problem->host->arena, 3 + 2 * problem->stage_count + problem->output_count + problem->shown_count,
        sizeof(drs_program *));
    drs_output *outputs = (drs_output *)problem->outputs;
    *count = 0;
    programs[(*count)++] = &problem->step;
    for (int s = 0; s < problem->stage_count; s++) {
        programs[(*count)++] = &problem->stages[s].program;
        programs[(*count)++] = &problem->stages[s].until.view.program;
    }
    programs[(*count)++] = &problem->state.program;
    programs[(*count)++] = &problem->monitors.view.program;
    for (int i = 0; i < problem->output_count; i++)
        programs[(*count)++] = &outputs[i].view.program;
    for (int i = 0; i < problem->shown_count; i++)
        programs[(*count)++] = &problem->shown[i].view.program;
    return programs;
}

static const drs_source *redirected_sources(drs_problem *problem, const drs_source *old, redirection *to)
{
    drs_source *sources = copy_of(problem, old, problem->source_count, sizeof *sources);
    for (int i = 0; i < problem->source_count; i++)
        sources[i].value = redirected(problem, sources[i].value, to);
    return sources;
}

static void read_profiles(drs_problem *problem, drs_program *program, const int *profiles)
{
    redirection *to = drs_allocate(program->array_count, sizeof *to);
    bool changes = false;
    for (int a = 0; a < program->array_count; a++) {
        const int field = program->arrays[a].field;
        const int profile = field == DRS_NO_FIELD ? DRS_NO_PROFILE : profiles[field];
        to[a] = (redirection){.op = profile == DRS_NO_PROFILE ? DRS_OP_TAP : DRS_OP_PROFILE, .slot = profile};
        if (profile != DRS_NO_PROFILE && drs_box_cells(&problem->profiles[profile].cells) == 1)
            to[a].uniform = &problem->profiles[profile];
        changes |= profile != DRS_NO_PROFILE;
    }
    if (changes)
        *program = rebuilt(problem, program, to);
    if (changes && program == &problem->step)
        problem->sources = redirected_sources(problem, problem->sources, to);
    for (int s = 0; s < problem->stage_count; s++)
        if (changes && program == &problem->stages[s].program)
            problem->stages[s].sources = redirected_sources(problem, problem->stages[s].sources, to);
    free(to);
}

static void drop_results(drs_problem *problem, drs_program *program)
{
    int *results = drs_arena_allocate(&problem->host->arena, program->result_count, sizeof *results);
    int count = 0;
    for (int r = 0; r < program->result_count; r++)
        if (problem->fields[program->arrays[program->results[r]].field].stored)
            results[count++] = program->results[r];
    program->results = results;
    program->result_count = count;
    drs_problem_prune(problem, program);
}

drs_problem *drs_problem_use_profiles(drs_problem *problem, const int *profiles)
{
    drs_problem *before = copy_of(problem, problem, 1, sizeof *problem);
    problem->fields = copy_of(problem, before->fields, before->field_count, sizeof(drs_field));
    problem->shown = copy_of(problem, before->shown, before->shown_count, sizeof(drs_shown));
    problem->stages = copy_of(problem, before->stages, before->stage_count, sizeof(drs_stage));
    problem->outputs = copy_of(problem, before->outputs, before->output_count, sizeof(drs_output));
    for (int field = 0; field < problem->field_count; field++) {
        problem->fields[field].stored &= profiles[field] == DRS_NO_PROFILE;
        problem->fields[field].profile = 1 + profiles[field];
    }
    int count = 0;
    drs_program **readers = drs_problem_readers(problem, &count);
    for (int i = 0; i < count; i++)
        read_profiles(problem, readers[i], profiles);
    drop_results(problem, &problem->initial);
    drop_results(problem, &problem->initial_coefficients);

    drs_arguments *arguments = drs_arena_allocate(&problem->host->arena, 1, sizeof *arguments);
    drs_arguments_collect(&problem->graph, problem->tables, problem->table_count, arguments);
    before->arguments = problem->arguments = arguments;
    before->graph = problem->graph; /* which has only grown */
    if (problem->host->target.nodes.exhausted)
        *problem = *before;
    return before;
}
