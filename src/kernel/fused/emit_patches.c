#include "kernel/fused/emit.h"

#include <stdlib.h>

/* The names in the generated struct Pipeline, for array A, its node N and surroundings S:
 *     input_A   loads it        fresh_A      its patch of this trip       held_A      its patches before
 *     around_S  neighbours      fresh_A_N    a node that is held          held_A_N    its values before */

static bool has_fixed(const drs_pipeline *pipeline, const drs_pipe_array *array)
{
    return pipeline->codes[array->code].fixed_input != DRS_NO_ARRAY;
}

static bool has_faces(const drs_pipeline *pipeline, const drs_pipe_array *array)
{
    return array->field != DRS_NO_FIELD && (has_fixed(pipeline, array) || drs_pipeline_has_outside(pipeline, array));
}

static bool fills_planes(const drs_timetable *timetable, int array)
{
    return timetable->arrays[array].ages &&
           (drs_timetable_filled_planes(timetable, array, 0) || drs_timetable_filled_planes(timetable, array, 1));
}

static drs_box all_space(void)
{
    return (drs_box){{-DRS_FAR, -DRS_FAR, -DRS_FAR}, {DRS_FAR, DRS_FAR, DRS_FAR}};
}

/* Where no array needs face work: cells along x and y, and values of the front along z. */
static drs_box plain_cells(const drs_timetable *timetable)
{
    const drs_pipeline *pipeline = timetable->pipeline;
    drs_box plain = all_space();
    for (int a = 0; a < pipeline->count; a++) {
        const drs_pipe_array *array = &pipeline->arrays[a];
        for (int axis = 0; axis < DRS_AXES && has_faces(pipeline, array); axis++) {
            if (pipeline->problem->grid.periodic[axis])
                continue;
            const int lag = axis == 2 ? timetable->arrays[a].lag : 0;
            const int below = drs_pipeline_outside(pipeline, array, axis, 0);
            if (below || array->computed.low[axis] > 0)
                plain.low[axis] =
                    drs_max(plain.low[axis], lag + drs_max(array->computed.low[axis], axis == 2 ? below + 1 : 0));
            if (drs_pipeline_outside(pipeline, array, axis, 1) ||
                array->computed.high[axis] < pipeline->problem->grid.size[axis])
                plain.high[axis] = drs_min(plain.high[axis], lag + array->computed.high[axis]);
        }
    }
    return plain;
}

/* The results that the registers get right: those that depend on no face which they cannot handle. */
static drs_box sound_cells(const drs_flow *flow)
{
    const drs_pipeline *pipeline = flow->pipeline;
    const drs_grid *grid = &pipeline->problem->grid;
    drs_box sound = all_space();
    for (const drs_pipe_array *array = pipeline->arrays; array < pipeline->arrays + pipeline->count; array++)
        for (int axis = 0; axis < DRS_AXES; axis++) {
            if (grid->periodic[axis] || !(flow->composed || (axis == 2 && !flow->timetable->fills_z_faces)))
                continue;
            const bool fixed = flow->composed && has_fixed(pipeline, array);
            if (fixed || drs_pipeline_outside(pipeline, array, axis, 0))
                sound.low[axis] =
                    drs_max(sound.low[axis], (fixed ? array->computed.low[axis] : 0) + array->margin[axis]);
            if (fixed || drs_pipeline_outside(pipeline, array, axis, 1))
                sound.high[axis] = drs_min(sound.high[axis], (fixed ? array->computed.high[axis] : grid->size[axis]) -
                                                                 array->margin[axis]);
        }
    return sound;
}

void drs_emit_patch_constants(FILE *out, const drs_design *design)
{
    const drs_timetable *timetable = design->flow->timetable;
    const drs_pipeline *pipeline = timetable->pipeline;
    const drs_kernel_choice *choice = &design->choice;
    const drs_patch_memory *memory = &design->patch_memory;
    bool fills = false;
    for (int a = 0; a < pipeline->count; a++)
        fills |= fills_planes(timetable, a);
    drs_emit_array_table(out, "drs_patch_arrays", pipeline);
    fprintf(out, "#define DRS_LANES %d\n", choice->width / choice->thread_width);
    fprintf(out, "#define DRS_WIDTH %d\n#define DRS_ROWS %d\n", choice->thread_width, choice->rows);
    fprintf(out, "#define DRS_RIM_WIDTH %d\n#define DRS_RIM_HEIGHT %d\n", design->size.rim[0], design->size.rim[1]);
    fprintf(out, "#define DRS_RIM_ROWS %d\n#define DRS_RIM_PADDING %d\n", memory->rim_rows, memory->rim_padding);
    fprintf(out, "#define DRS_PREFETCHES %d\n#define DRS_PREFETCHED_INPUTS %d\n", choice->prefetches,
            memory->prefetched_inputs);
    fprintf(out, "#define DRS_FIRST_FRONT (%d)\n#define DRS_LAST_LAG (%d)\n", timetable->first_front,
            timetable->last_lag);
    fprintf(out, "#define DRS_FILLS_PLANES %d\n#define DRS_IS_COMPOSED %d\n", fills, design->flow->composed != NULL);
    fprintf(out, "#define DRS_SKIPS_EARLY_PLANES %d\n", choice->skips_early_planes);
    const drs_box plain = plain_cells(timetable), sound = sound_cells(design->flow);
    fputs("#define DRS_PLAIN_CELLS ", out);
    drs_emit_cells(out, &plain);
    fputs("\n#define DRS_PATCH_CELLS ", out);
    drs_emit_cells(out, &sound);
    fputc('\n', out);
}

static void write_patch(FILE *out, int array, int age)
{
    if (age == 0)
        fprintf(out, "fresh_%d", array);
    else
        fprintf(out, "held_%d.age[%d]", array, age - 1);
}

typedef struct {
    const drs_timetable *timetable;
    int array, time;
} moment;

static void write_tap(FILE *out, const drs_node *tap, const void *context)
{
    const moment *now = context;
    const drs_pipeline *pipeline = now->timetable->pipeline;
    const int read = drs_pipeline_link(pipeline, &pipeline->arrays[now->array], tap->slot);
    const int age = drs_timetable_age(now->timetable, now->array, tap, now->time);
    if (tap->offset[0] || tap->offset[1]) {
        fprintf(out, "around_%d.at(j + %d, i + %d)", drs_timetable_find(now->timetable, read, age), tap->offset[1],
                tap->offset[0]);
    } else {
        write_patch(out, read, age);
        fputs(".at[j][i]", out);
    }
}

static void write_earlier(FILE *out, int node, const void *context)
{
    const moment *now = context;
    fprintf(out, "held_%d_%d.age[%d].at[j][i]", now->array, node,
            now->time - now->timetable->arrays[now->array].times[node] - 1);
}

static const char *type_of(const drs_node *node)
{
    return node->is_whole ? "drs_whole" : "drs_real";
}

static void emit_fresh_patches(FILE *out, const drs_timetable *timetable, int a)
{
    const drs_subgraph *formula = &timetable->pipeline->codes[timetable->pipeline->arrays[a].code].formula;
    fprintf(out, "        Patch<drs_real> fresh_%d = {};\n", a);
    for (int n = 0; n < formula->count; n++)
        if (timetable->arrays[a].holds[n])
            fprintf(out, "        Patch<%s> fresh_%d_%d = {};\n", type_of(&formula->nodes[n]), a, n);
}

static void emit_code(FILE *out, const drs_timetable *timetable, int a)
{
    const drs_pipe_array *array = &timetable->pipeline->arrays[a];
    const drs_subgraph *formula = &timetable->pipeline->codes[array->code].formula;
    const drs_timed_array *timed = &timetable->arrays[a];
    bool *marked = drs_allocate((size_t)formula->count, sizeof *marked);
    fputs("        DRS_EACH_IN_PATCH (j, i) {\n", out);
    for (moment now = {timetable, a, timed->lag}; now.time >= drs_timetable_start(timetable, a); now.time--) {
        if (!drs_timetable_nodes_at(timetable, a, now.time, marked))
            continue;
        fprintf(out, "            {\n                [[maybe_unused]] const drs_cell cell = t.cell(j, i, %d, %d);\n",
                now.time, array->level);
        drs_emit_formula(out, timetable->pipeline->problem, formula,
                         &(drs_emit_scope){write_tap, write_earlier, &now, marked, 16, NULL});
        for (int n = 0; n < formula->count; n++)
            if (marked[n] && timed->holds[n])
                fprintf(out, "                fresh_%d_%d.at[j][i] = v%d;\n", a, n, n);
        if (now.time == timed->lag)
            fprintf(out, "                fresh_%d.at[j][i] = v%d;\n", a, formula->count - 1);
        fputs("            }\n", out);
    }
    fputs("        }\n", out);
    free(marked);
}

static void emit_faces(FILE *out, const drs_timetable *timetable, int a, int first_mirror)
{
    const drs_pipeline *pipeline = timetable->pipeline;
    const drs_pipe_array *array = &pipeline->arrays[a];
    fprintf(out, "        if (WORK != WITHOUT_FACES) {\n            using Rules = Faces<%d, %d, %d>;\n", a,
            timetable->arrays[a].lag, first_mirror);
    if (has_fixed(pipeline, array)) {
        const drs_node kept = {.op = DRS_OP_TAP, .slot = pipeline->codes[array->code].fixed_input};
        fprintf(out, "            Rules::keep_fixed(t, fresh_%d, ", a);
        write_patch(out, drs_pipeline_link(pipeline, array, kept.slot),
                    drs_timetable_age(timetable, a, &kept, timetable->arrays[a].lag));
        fputs(");\n", out);
    }
    fprintf(out, "            Rules::fill_plane(t, fresh_%d);\n", a);
    if (fills_planes(timetable, a))
        fprintf(out, "            if (WORK == WITH_ENDS)\n                Rules::fill_z(t, fresh_%d, held_%d);\n", a,
                a);
    fputs("        }\n", out);
}

static void emit_surroundings(FILE *out, const drs_design *design, int array)
{
    const drs_timetable *timetable = design->flow->timetable;
    for (int s = 0, first_rim = 0; s < timetable->surroundings_count; s++) {
        const drs_surroundings *around = &timetable->surroundings[s];
        const int rim_rows = drs_surroundings_rim_rows(around, design->choice.rows);
        if (around->array == array) {
            fprintf(out, "        const Surroundings<%d, %d, %d, %d, %d, %d> around_%d(rims, ", around->beside[0][0],
                    around->beside[0][1], around->beside[1][0], around->beside[1][1], around->corners, first_rim, s);
            write_patch(out, array, around->age);
            fputs(");\n", out);
        }
        if (around->array == array && rim_rows) {
            fprintf(out, "        around_%d.publish(next_rims, ", s);
            write_patch(out, array, around->age - 1);
            fputs(");\n", out);
        }
        first_rim += rim_rows;
    }
}

static void emit_advance(FILE *out, const drs_design *design)
{
    const drs_timetable *timetable = design->flow->timetable;
    const drs_pipeline *pipeline = timetable->pipeline;
    fputs("\n    template <Work WORK>\n    __device__ __forceinline__ void advance(const Thread &t, const Vector "
          "*rims, Vector *next_rims)\n    {\n",
          out);
    for (int a = 0, first_mirror = 0; a < pipeline->count; a++) {
        const drs_pipe_array *array = &pipeline->arrays[a];
        if (array->is_input) {
            fprintf(out, "        Patch<drs_real> fresh_%d = input_%d.take(t);\n", a, a);
            fprintf(out,
                    "        Thread::share_slot();\n        input_%d.fetch(t, t.front + DRS_PREFETCHES);\n        {\n",
                    a);
        } else {
            emit_fresh_patches(out, timetable, a);
            fprintf(out, "        if (is_due<WORK>(t, %d)) {\n", drs_timetable_start(timetable, a) - array->margin[2]);
            emit_code(out, timetable, a);
        }
        if (has_faces(pipeline, array))
            emit_faces(out, timetable, a, first_mirror);
        fputs("        }\n", out);
        first_mirror += drs_array_mirror_rows(pipeline, array);
        emit_surroundings(out, design, a);
        if (array->is_result)
            fprintf(out, "        output.store(t, %d, %d, fresh_%d);\n", array->field, timetable->arrays[a].lag, a);
    }
    fputs("        copy_async_commit();\n        if (t.p.launch.not_finite) {\n", out);
    for (const int *a = pipeline->results; a < pipeline->results + pipeline->result_count; a++)
        fprintf(out, "            output.check(t, %d, %d, fresh_%d);\n", pipeline->arrays[*a].field,
                timetable->arrays[*a].lag, *a);
    fputs("        }\n", out);
    for (int a = 0; a < pipeline->count; a++) {
        if (timetable->arrays[a].ages)
            fprintf(out, "        held_%d.push(fresh_%d);\n", a, a);
        for (int n = 0; n < pipeline->codes[pipeline->arrays[a].code].formula.count; n++)
            if (timetable->arrays[a].holds[n])
                fprintf(out, "        held_%d_%d.push(fresh_%d_%d);\n", a, n, a, n);
    }
    fputs("    }\n", out);
}

static void emit_members(FILE *out, const drs_timetable *timetable)
{
    const drs_pipeline *pipeline = timetable->pipeline;
    fputs("    const Output output;\n", out);
    for (int a = 0, place = 0; a < pipeline->count; a++) {
        const drs_pipe_array *array = &pipeline->arrays[a];
        const drs_timed_array *timed = &timetable->arrays[a];
        const drs_subgraph *formula = &pipeline->codes[array->code].formula;
        if (drs_array_is_narrow(pipeline, array))
            fprintf(out, "    const NarrowInput<%d, %d, %s> input_%d;\n", a, timed->lag,
                    drs_element_type_name(pipeline->problem->fields[array->field].element), a);
        else if (array->is_input)
            fprintf(out, "    const PrefetchedInput<%d, %d, %d> input_%d;\n", a, timed->lag, place++, a);
        if (timed->ages)
            fprintf(out, "    History<drs_real, %d> held_%d = {};\n", timed->ages, a);
        for (int n = 0; n < formula->count; n++)
            if (timed->holds[n])
                fprintf(out, "    History<%s, %d> held_%d_%d = {};\n", type_of(&formula->nodes[n]), timed->holds[n], a,
                        n);
    }
}

void drs_emit_patch_pipeline(FILE *out, const drs_design *design)
{
    const drs_pipeline *pipeline = design->flow->timetable->pipeline;
    fputs("/* Generated by drsolve. */\nstruct Pipeline {\n", out);
    emit_members(out, design->flow->timetable);
    fputs("\n    __device__ __forceinline__ explicit Pipeline(const Thread &t) : output(t)", out);
    for (int a = 0; a < pipeline->count; a++)
        if (pipeline->arrays[a].is_input)
            fprintf(out, ", input_%d(t)", a);
    fputs(" {}\n\n    __device__ __forceinline__ void fetch(const Thread &t, int front) const\n    {\n", out);
    for (int a = 0; a < pipeline->count; a++)
        if (pipeline->arrays[a].is_input)
            fprintf(out, "        input_%d.fetch(t, front);\n", a);
    fputs("        copy_async_commit();\n    }\n", out);
    emit_advance(out, design);
    fputs("};\n", out);
}
