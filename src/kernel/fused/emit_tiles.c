#include "kernel/fused/emit.h"

#include <inttypes.h>
#include <stdlib.h>

/* Past this many nodes, evaluating several rows at once only makes a GPU spill. */
enum {
    MOST_NODES_TO_BATCH = 160,
    BATCH_ROWS = 4,
    MOST_ARRAYS_TO_UNROLL = 24
};

/* The planes that an array's code reads: one window for each distinct array and z offset among its taps. */
typedef struct {
    const drs_design *design;
    const drs_pipe_array *array; /* the first that it computes, or NULL if it has no loops */
    drs_tap *windows;
    int count;
} code_windows;

static int find_window(const code_windows *code, int read, int dz)
{
    int w = 0;
    while (w < code->count && (code->windows[w].array != read || code->windows[w].offset[2] != dz))
        w++;
    return w;
}

static code_windows list_windows(const drs_design *design, int number)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    const drs_array_code *code = &pipeline->codes[number];
    code_windows list = {design, NULL, drs_allocate((size_t)code->tap_count + 1, sizeof(drs_tap)), 0};
    for (int a = pipeline->count - 1; a >= 0; a--)
        if (pipeline->arrays[a].code == number && (!pipeline->arrays[a].is_input || design->rings[a].planes))
            list.array = &pipeline->arrays[a];
    if (list.array && list.array->is_input)
        list.windows[list.count++].array = DRS_NO_ARRAY;
    for (int t = 0; list.array && t < code->tap_count; t++)
        if (find_window(&list, code->taps[t].array, code->taps[t].offset[2]) == list.count)
            list.windows[list.count++] = code->taps[t];
    return list;
}

/* A ring holds reals, and storage the field's own type. */
static drs_element window_element(const code_windows *code, int w)
{
    const drs_pipeline *pipeline = code->design->flow->pipeline;
    const drs_problem *problem = pipeline->problem;
    if (code->windows[w].array == DRS_NO_ARRAY)
        return problem->fields[code->array->field].element;
    const int read = drs_pipeline_link(pipeline, code->array, code->windows[w].array);
    return code->design->rings[read].planes ? problem->grid.real
                                            : problem->fields[pipeline->arrays[read].field].element;
}

static void write_tap(FILE *out, const drs_node *tap, const void *context)
{
    const int w = find_window(context, tap->slot, tap->offset[2]);
    fprintf(out, "DRS_AT(%s, planes[%d], x + %d, y + %d)", drs_element_type_name(window_element(context, w)), w,
            tap->offset[0], tap->offset[1]);
}

static void emit_return(FILE *out, const code_windows *code, const drs_subgraph *formula)
{
    const drs_emit_scope scope = {.write_tap = write_tap, .context = code, .indent = 8};
    drs_emit_formula(out, code->design->flow->pipeline->problem, formula, &scope);
    fprintf(out, "        return v%d;\n    }\n", formula->count - 1);
}

static void emit_values(FILE *out, const drs_pipeline *pipeline, const code_windows *codes)
{
    const char *const where = "const drs_plane *planes, drs_offset x, drs_offset y, drs_cell cell";
    fprintf(out, "\nDRS_INLINE drs_real drs_code_value(int code, %s)\n{\n", where);
    for (int s = 0; s < pipeline->code_count; s++) {
        if (!codes[s].array)
            continue;
        fprintf(out, "    if (code == %d) {\n", s);
        if (codes[s].array->is_input)
            fprintf(out, "        return DRS_AT(%s, planes[0], x, y);\n    }\n",
                    drs_element_type_name(window_element(&codes[s], 0)));
        else
            emit_return(out, &codes[s], &pipeline->codes[s].formula);
    }
    fprintf(out, "    return 0;\n}\n\nDRS_INLINE drs_real drs_source_value(int code, const drs_point *point, %s)\n{\n",
            where);
    for (int s = 0; s < pipeline->code_count; s++)
        for (int n = 0; codes[s].array && n < pipeline->codes[s].source_count; n++) {
            fprintf(out, "    if (code == %d && point->source == %d) {\n", s, pipeline->codes[s].sources[n].number);
            emit_return(out, &codes[s], &pipeline->codes[s].sources[n].formula);
        }
    fputs("    return 0;\n}\n", out);
}

static void emit_windows(FILE *out, const drs_pipeline *pipeline, const code_windows *codes)
{
    int most = 1;
    fputs("DRS_TABLE drs_window drs_windows[] = {", out);
    for (int s = 0; s < pipeline->code_count; s++) {
        most = (int)drs_max(most, codes[s].count);
        for (int w = 0; w < codes[s].count; w++)
            fprintf(out, "{%d, %d, %zu}, ", codes[s].windows[w].array, codes[s].windows[w].offset[2],
                    drs_element_bytes(window_element(&codes[s], w)));
    }
    fputs("{0, 0, 0}};\nDRS_TABLE int drs_first_window[] = {0", out);
    for (int s = 0, total = 0; s < pipeline->code_count; s++)
        fprintf(out, ", %d", total += codes[s].count);
    fprintf(out, "};\n#define DRS_MOST_WINDOWS %d\n#define DRS_EACH_CODE(CASE)", most);
    for (int s = 0; s < pipeline->code_count; s++)
        if (codes[s].array)
            fprintf(out, " CASE(%d)", s);
    fputc('\n', out);
}

static void emit_list(FILE *out, const int *values, int count)
{
    fputc('{', out);
    for (int n = 0; n < count; n++)
        fprintf(out, n ? ", %d" : "%d", values[n]);
    fputc('}', out);
}

static void emit_links(FILE *out, const drs_design *design)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    fputs("DRS_TABLE drs_ring drs_rings[] = {\n", out);
    for (const drs_tile_ring *ring = design->rings; ring < design->rings + pipeline->count; ring++)
        fprintf(out, "    {%d, %d, %" PRId64 ", %" PRId64 "},\n", ring->planes, ring->pitch, ring->plane_cells,
                ring->corner);
    fprintf(out, "};\nDRS_TABLE int drs_links[][%d] = {", pipeline->code_count);
    for (int level = 0; level < pipeline->levels; level++) {
        emit_list(out, &pipeline->links[(ptrdiff_t)level * pipeline->code_count], pipeline->code_count);
        fputs(", ", out);
    }
    fputs("};\nDRS_TABLE int drs_kept_code[] = {", out);
    for (int s = 0; s < pipeline->code_count; s++)
        fprintf(out, "%d, ", pipeline->codes[s].fixed_input);
    fprintf(out, "};\n#define DRS_ARRAYS %d\n", pipeline->count);
    fprintf(out, "#define DRS_RING_CELLS %" PRId64 "LL\n", design->ring_cells);
}

static bool is_stored(const drs_design *design, int level, int code)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    for (; level < pipeline->levels; level++) {
        const int array = pipeline->links[level * pipeline->code_count + code];
        if (array != DRS_NO_ARRAY)
            return !design->rings[array].planes;
    }
    return false;
}

/* For the CPU, whose rings all have one pitch: what is read from storage instead, at the first level and at the rest.
 */
static void emit_pitches(FILE *out, const drs_design *design, const code_windows *codes)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    int pitch = 0;
    for (int a = 0; a < pipeline->count; a++)
        pitch = (int)drs_max(pitch, design->rings[a].pitch);
    fprintf(out, "#define DRS_RING_PITCH %d\nDRS_TABLE bool drs_is_stored[][%d] = {", pitch, pipeline->code_count);
    for (int level = 0; level < 2; level++)
        for (int s = 0; s < pipeline->code_count; s++)
            fprintf(out, "%s%d%s", s ? "" : "{", is_stored(design, level, s),
                    s + 1 < pipeline->code_count ? ", " : "}, ");
    fputs("};\nDRS_TABLE bool drs_pitches_vary[] = {", out);
    for (int s = 0; s < pipeline->code_count; s++) {
        bool varies = false;
        for (const drs_tap *window = codes[s].windows; window < codes[s].windows + codes[s].count; window++)
            varies |= window->array >= 0 && is_stored(design, 0, window->array) != is_stored(design, 1, window->array);
        fprintf(out, "%d, ", varies && pipeline->levels > 1);
    }
    fputs("};\n", out);
}

static void emit_features(FILE *out, const drs_design *design)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    bool deposits = false, probes = false, outside = false, fixed = false;
    int most_nodes = 0;
    for (const drs_pipe_array *array = pipeline->arrays; array < pipeline->arrays + pipeline->count; array++) {
        const drs_array_code *code = &pipeline->codes[array->code];
        deposits |= code->source_count > 0;
        probes |= array->has_probes;
        outside |= drs_pipeline_has_outside(pipeline, array);
        fixed |= code->fixed_input != DRS_NO_ARRAY;
        most_nodes = (int)drs_max(most_nodes, code->formula.count);
    }
    fprintf(out, "#define DRS_HAS_DEPOSITS %d\n#define DRS_HAS_PROBES %d\n", deposits, probes);
    fprintf(out, "#define DRS_HAS_OUTSIDE %d\n#define DRS_HAS_FIXED %d\n", outside, fixed);
    fprintf(out, "#define DRS_PROBE_EVERY %" PRId64 "LL\n", probes ? pipeline->problem->probe_every : 1);
    const bool batches = most_nodes <= MOST_NODES_TO_BATCH;
    fprintf(out, "#define DRS_BATCH_ROWS %d\n", batches && design->size.own[1] > 1 ? BATCH_ROWS : 1);
    fprintf(out, "#define DRS_ANNOUNCES_PLANES %d\n",
            drs_flow_leans_on_l2(design->flow, design->choice.depth) && design->size.own[1] > 1);
    fprintf(out, "#define DRS_UNROLLS_ARRAYS %d\n",
            !design->flow->timetable && pipeline->count <= MOST_ARRAYS_TO_UNROLL);
}

void drs_emit_tile_tables(FILE *out, const drs_design *design)
{
    const drs_pipeline *pipeline = design->flow->pipeline;
    code_windows *codes = drs_allocate((size_t)pipeline->code_count, sizeof *codes);
    for (int s = 0; s < pipeline->code_count; s++)
        codes[s] = list_windows(design, s);
    drs_emit_array_table(out, "drs_arrays", pipeline);
    emit_links(out, design);
    emit_windows(out, pipeline, codes);
    emit_pitches(out, design, codes);
    emit_features(out, design);
    emit_values(out, pipeline, codes);
    for (int s = 0; s < pipeline->code_count; s++)
        free(codes[s].windows);
    free(codes);
}
