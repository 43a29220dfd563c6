#include "kernel/emit.h"

#include "kernel/launch.h"

#include <inttypes.h>

const char *drs_element_type_name(drs_element element)
{
    static const char *const names[] = {
        [DRS_UINT8] = "unsigned char", [DRS_INT8] = "signed char", [DRS_UINT16] = "unsigned short",
        [DRS_INT16] = "short",         [DRS_INT32] = "int",        [DRS_FLOAT32] = "float",
        [DRS_FLOAT64] = "double"};
    return names[element];
}

void drs_emit_cells(FILE *out, const drs_box *cells)
{
    fprintf(out, "{{%" PRId64 ", %" PRId64 ", %" PRId64 "}, {%" PRId64 ", %" PRId64 ", %" PRId64 "}}", cells->low[0],
            cells->low[1], cells->low[2], cells->high[0], cells->high[1], cells->high[2]);
}

void drs_emit_array_table(FILE *out, const char *name, const drs_pipeline *pipeline)
{
    fprintf(out, "\nDRS_TABLE drs_array_info %s[] = {\n", name);
    for (const drs_pipe_array *array = pipeline->arrays; array < pipeline->arrays + pipeline->count; array++) {
        fprintf(out, "    {%d, %d, %d, %d, %d, %d, %d, %d, {%d, %d, %d}, ", array->stage, array->level, array->field,
                array->later, array->is_input, array->is_result, pipeline->stages[array->stage].source_count > 0,
                array->has_probes, array->margin[0], array->margin[1], array->margin[2]);
        drs_emit_cells(out, &array->needed);
        fputs(", ", out);
        drs_emit_cells(out, &array->computed);
        fputs("},\n", out);
    }
    fputs("};\n", out);
}

static void emit_grid(FILE *out, const drs_pipeline *pipeline, const drs_layout *layout)
{
    const drs_grid *grid = &pipeline->problem->grid;
    fprintf(out, "#define DRS_DOUBLE %d\n", grid->real == DRS_FLOAT64);
    for (int axis = 0; axis < DRS_AXES; axis++)
        fprintf(out, "#define DRS_SIZE_%d %" PRId64 "\n#define DRS_REACH_%d %d\n", axis, grid->size[axis], axis,
                pipeline->reach[axis]);
    fprintf(out, "#define DRS_PERIODIC %d\n", grid->periodic[0] + 2 * grid->periodic[1] + 4 * grid->periodic[2]);
    fprintf(out, "#define DRS_FAR %d\n", DRS_FAR);
    fprintf(out, "#define DRS_PITCH %" PRId64 "LL\n", layout->pitch);
    fprintf(out, "#define DRS_PLANE_CELLS %" PRId64 "LL\n", layout->plane_cells);
    fprintf(out, "#define DRS_UNIFORMS %d\n", pipeline->problem->uniform_count);
    fprintf(out, "#define DRS_UNIFORM_SLOTS %d\n", drs_uniform_slots(pipeline->problem, pipeline->levels));
}

static void emit_shape(FILE *out, const drs_design *design, const drs_device_traits *device, const drs_layout *layout)
{
    const int64_t rows = design->size.own[1] + 2 * design->size.rim[1];
    const bool is_small = drs_max(layout->plane_cells + rows * layout->pitch, design->ring_cells) < INT32_MAX;
    fprintf(out, "#define DRS_OWN_WIDTH %d\n#define DRS_OWN_HEIGHT %d\n", design->size.own[0], design->size.own[1]);
    fprintf(out, "#define DRS_THREADS %d\n", design->choice.threads);
    fprintf(out, "#define DRS_BLOCKS_PER_PROCESSOR %d\n", design->choice.blocks_per_processor);
    fprintf(out, "#define DRS_NEEDS_TILES %d\n", design->needs_tiles);
    fprintf(out, "typedef %s drs_offset;\n", device->is_gpu && is_small ? "int" : "long long");
}

static void emit_tables(FILE *out, const drs_problem *problem)
{
    for (int t = 0; t < problem->table_count; t++) {
        fprintf(out, "\nDRS_TABLE drs_real drs_table_%d[] = {", t);
        for (int e = 0; e < problem->tables[t].count; e++)
            fprintf(out, "%s%a,", e % 4 ? " " : "\n    ", problem->tables[t].entries[e]);
        fputs("\n};\n", out);
    }
    fputs("\nDRS_TABLE int drs_element_bytes[] = {", out);
    for (int f = 0; f < problem->field_count; f++)
        fprintf(out, "%zu, ", drs_element_bytes(problem->fields[f].element));
    fputs("};\nDRS_TABLE int drs_rules[][3][2] = {\n", out);
    for (int f = 0; f < problem->field_count; f++) {
        fputs("    {", out);
        for (int axis = 0; axis < DRS_AXES; axis++)
            fprintf(out, "{%d, %d}, ", problem->fields[f].faces[axis][0].rule, problem->fields[f].faces[axis][1].rule);
        fputs("},\n", out);
    }
    fputs("};\n", out);
}

static void emit_face_values(FILE *out, const drs_problem *problem)
{
    drs_arena arena = {0};
    fputs("\nDRS_INLINE drs_real drs_face_value(int field, int axis, int side, drs_cell cell)\n{\n", out);
    for (int f = 0; f < problem->field_count; f++)
        for (int face = 0; face < 2 * DRS_AXES; face++) {
            const int value = problem->fields[f].faces[face / 2][face % 2].value;
            if (value == DRS_NO_NODE)
                continue;
            const drs_subgraph formula = drs_subgraph_extract(&problem->graph, value, &arena);
            fprintf(out, "    if (field == %d && axis == %d && side == %d) {\n", f, face / 2, face % 2);
            drs_emit_formula(out, problem, &formula, &(drs_emit_scope){.indent = 8});
            fprintf(out, "        return v%d;\n    }\n", formula.count - 1);
        }
    fputs("    return 0;\n}\n", out);
    drs_arena_release(&arena);
}

void drs_emit_program(FILE *out, const drs_design *design, const drs_device_traits *device, const drs_layout *layout)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    fputs("/* Generated by drsolve. */\n", out);
    emit_grid(out, pipeline, layout);
    emit_shape(out, design, device, layout);
    fputs("\n#include \"arrays.h\"\n", out);
    emit_tables(out, pipeline->problem);
    emit_face_values(out, pipeline->problem);
    if (design->flow->timetable)
        drs_emit_patch_constants(out, design);
    if (design->needs_tiles)
        drs_emit_tile_tables(out, design);
}
