#include "plan/decompose/legs.h"

#include "plan/decompose/depths.h"

#include <limits.h>
#include <stdlib.h>

/* What an array reads, itself or through helpers. A line is named by the array of its result. */
typedef struct {
    int last_new, last_shifted; /* the last line whose new value it reads: at all, and at an offset; or -1 */
    int first_old;              /* the first line whose field's old value it reads; or INT_MAX */
} lineage;

static bool is_line(const drs_array *array)
{
    return array->field != DRS_NO_FIELD && array->value != DRS_NO_NODE;
}

static int farthest(const drs_read *read, int axis)
{
    return (int)drs_max(read->offsets.cells[axis][0], read->offsets.cells[axis][1]);
}

/* By array. Release with free(). */
static lineage *trace_lineages(const drs_problem *problem, const drs_reads *reads)
{
    const drs_program *step = &problem->step;
    int *lines = drs_allocate((size_t)problem->field_count, sizeof *lines);
    for (int r = 0; r < step->result_count; r++)
        lines[step->arrays[step->results[r]].field] = step->results[r];
    lineage *all = drs_allocate((size_t)step->array_count, sizeof *all);
    for (int a = 0; a < step->array_count; a++) {
        const int field = step->arrays[a].field;
        const bool is_old = step->arrays[a].value == DRS_NO_NODE && problem->fields[field].updated;
        all[a] = (lineage){-1, -1, is_old ? lines[field] : INT_MAX};
    }
    for (int i = reads->count - 1; i >= 0; i--) {
        const drs_read *read = &reads->items[i];
        const lineage met =
            is_line(&step->arrays[read->array]) ? (lineage){read->array, -1, INT_MAX} : all[read->array];
        const bool is_shifted = farthest(read, 0) + farthest(read, 1) + farthest(read, 2) > 0;
        lineage *own = &all[read->reader];
        own->last_new = (int)drs_max(own->last_new, met.last_new);
        own->last_shifted = (int)drs_max(own->last_shifted, is_shifted ? met.last_new : met.last_shifted);
        own->first_old = (int)drs_min(own->first_old, met.first_old);
    }
    free(lines);
    return all;
}

/* Fills in the first array of each leg and the end of the last, and returns the number of legs. One may begin only
 * where no line from there on reads an old value that an earlier line replaces. */
static int find_starts(const drs_problem *problem, const drs_reads *reads, int starts[DRS_MAX_OPERATIONS + 1])
{
    const drs_program *step = &problem->step;
    lineage *all = trace_lineages(problem, reads);
    bool *may_begin = drs_allocate((size_t)step->array_count, sizeof *may_begin);
    for (int a = step->array_count - 1, first_old = INT_MAX; a >= 0; a--)
        if (is_line(&step->arrays[a])) {
            first_old = (int)drs_min(first_old, all[a].first_old);
            may_begin[a] = first_old >= a;
        }
    int count = 1;
    starts[0] = 0;
    for (int a = 0, latest = 0; a < step->array_count && count < DRS_MAX_OPERATIONS; a++) {
        latest = may_begin[a] ? a : latest;
        if (is_line(&step->arrays[a]) && all[a].last_shifted >= starts[count - 1] && all[a].last_shifted < latest)
            starts[count++] = latest;
    }
    starts[count] = step->array_count;
    free(may_begin);
    free(all);
    return count;
}

/* One leg, while it is cut out of the step. */
typedef struct {
    const drs_problem *whole;
    int first, end;    /* its lines are among these arrays */
    drs_array *arrays; /* the step's, as far as it reads them. The lines of earlier legs are inputs */
    bool *is_needed;
    int *slots; /* by array of the step, its place in the leg's program */
} leg;

static void find_needs(leg *self, const drs_reads *reads)
{
    const drs_program *step = &self->whole->step;
    for (int a = 0; a < step->array_count; a++) {
        drs_array *array = &self->arrays[a];
        *array = step->arrays[a];
        memset(array->margin, 0, sizeof array->margin);
        if (is_line(array) && a < self->first)
            array->value = DRS_NO_NODE;
        self->is_needed[a] = is_line(array) && a < self->end;
    }
    for (const drs_read *read = reads->items; read < reads->items + reads->count; read++) {
        const drs_array *reader = &self->arrays[read->reader];
        if (!self->is_needed[read->reader] || reader->value == DRS_NO_NODE)
            continue;
        self->is_needed[read->array] = true;
        int *margin = self->arrays[read->array].margin;
        for (int axis = 0; axis < DRS_AXES; axis++)
            margin[axis] = (int)drs_max(margin[axis], reader->margin[axis] + farthest(read, axis));
    }
}

static void add_array(leg *self, int number, drs_program *program)
{
    drs_array *array = &program->arrays[self->slots[number] = program->array_count++];
    *array = self->arrays[number];
    for (int axis = 0; axis < DRS_AXES; axis++) {
        program->reach[axis] = (int)drs_max(program->reach[axis], array->margin[axis]);
        for (int side = 0; side < 2; side++)
            array->outside[axis][side] = (int)drs_min(array->outside[axis][side], array->margin[axis]);
    }
    if (is_line(array))
        program->results[program->result_count++] = self->slots[number];
}

static drs_program program_of(leg *self, drs_arena *arena)
{
    const drs_program *step = &self->whole->step;
    drs_program program = {.arrays = drs_arena_allocate(arena, (size_t)step->array_count, sizeof(drs_array)),
                           .results = drs_arena_allocate(arena, (size_t)step->result_count, sizeof(int))};
    for (int computed = 0; computed < 2; computed++)
        for (int a = 0; a < step->array_count; a++)
            if (self->is_needed[a] && (self->arrays[a].value != DRS_NO_NODE) == computed)
                add_array(self, a, &program);
    return program;
}

static const drs_source *sources_of(const drs_problem *whole, const drs_program *program, drs_arena *arena)
{
    drs_source *sources = drs_arena_allocate(arena, (size_t)whole->source_count, sizeof *sources);
    for (int s = 0; s < whole->source_count; s++) {
        sources[s] = (drs_source){DRS_NO_FIELD, DRS_NO_NODE};
        for (int r = 0; r < program->result_count; r++)
            if (program->arrays[program->results[r]].field == whole->sources[s].field)
                sources[s] = whole->sources[s];
    }
    return sources;
}

/* Nodes keep their numbers. The taps of other programs lose their meaning, but a leg runs none of those. */
static drs_graph graph_of(const leg *self, drs_arena *arena)
{
    const drs_graph *whole = &self->whole->graph;
    drs_node *nodes = drs_arena_allocate(arena, (size_t)whole->count, sizeof *nodes);
    for (int n = 0; n < whole->count; n++) {
        nodes[n] = whole->nodes[n];
        if (nodes[n].op == DRS_OP_TAP && nodes[n].slot < self->whole->step.array_count)
            nodes[n].slot = self->slots[nodes[n].slot];
    }
    return (drs_graph){nodes, whole->count};
}

static const char *title_of(const drs_problem *whole, const drs_program *program, drs_arena *arena)
{
    const char *first = whole->fields[program->arrays[program->results[0]].field].name;
    const char *last = whole->fields[program->arrays[program->results[program->result_count - 1]].field].name;
    return drs_arena_adopt(arena, program->result_count == 1 ? drs_format("the leg of %s'", first)
                                                             : drs_format("the leg from %s' to %s'", first, last));
}

static drs_operation cut_out(leg *self, const drs_reads *reads, int number, drs_arena *arena)
{
    const drs_problem *whole = self->whole;
    find_needs(self, reads);
    drs_stage *stage = drs_arena_allocate(arena, 1, sizeof *stage);
    *stage = (drs_stage){.name = drs_arena_adopt(arena, drs_format("leg_%d", number + 1)),
                         .iterations = 1,
                         .every = 1,
                         .stride = 1,
                         .reversed = -1,
                         .program = program_of(self, arena)};
    stage->title = title_of(whole, &stage->program, arena);
    stage->sources = sources_of(whole, &stage->program, arena);
    drs_problem *part = drs_problem_of_stage(whole, stage, arena);
    part->graph = graph_of(self, arena);
    for (int a = 0; a < self->first; a++)
        for (int face = 0; face < 2 * DRS_AXES && is_line(&whole->step.arrays[a]); face++)
            part->fields[whole->step.arrays[a].field].faces[face / 2][face % 2].is_of_next_step = true;
    return (drs_operation){part, stage};
}

static drs_operations cut_out_all(const drs_problem *problem, const drs_reads *reads, const int *starts, int count)
{
    const size_t arrays = (size_t)problem->step.array_count;
    drs_operations list = {.count = count, .has_stages = true, .legs = count};
    list.items = drs_arena_allocate(&list.arena, (size_t)count, sizeof *list.items);
    for (int o = 0; o < count; o++) {
        leg self = {.whole = problem,
                    .first = starts[o],
                    .end = starts[o + 1],
                    .arrays = drs_allocate(arrays, sizeof *self.arrays),
                    .is_needed = drs_allocate(arrays, sizeof *self.is_needed),
                    .slots = drs_allocate(arrays, sizeof *self.slots)};
        list.items[o] = cut_out(&self, reads, o, &list.arena);
        free(self.arrays);
        free(self.is_needed);
        free(self.slots);
    }
    return list;
}

drs_operations drs_legs_of(const drs_problem *problem)
{
    if (problem->stage_count > 0)
        return drs_operations_of(problem);
    drs_reads reads = drs_reads_of(problem);
    int starts[DRS_MAX_OPERATIONS + 1];
    const int count = find_starts(problem, &reads, starts);
    const drs_operations list = count > 1 ? cut_out_all(problem, &reads, starts, count) : drs_operations_of(problem);
    drs_reads_release(&reads);
    return list;
}
