#include "kernel/deposits.h"

#include "kernel/code/emit.h"
#include "kernel/compile/source.h"
#include "model/storage.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    THREADS = 256,
    BLOCKS_PER_PROCESSOR = 64
};

/* The kernel has a ring for each array of the step: an input's old values, or a line's new ones. */

static bool is_plain(const drs_field *field)
{
    return drs_keeps_every_cell(field) && !drs_is_half(field);
}

static bool is_plain_coefficient(const drs_problem *problem, const drs_node *tap)
{
    const drs_array *array = &problem->step.arrays[tap->slot];
    return array->value == DRS_NO_NODE && !tap->offset[0] && !tap->offset[1] && !tap->offset[2] &&
           !problem->fields[array->field].updated && is_plain(&problem->fields[array->field]);
}

static bool can_come_last(const drs_problem *problem, const drs_array_code *codes)
{
    for (int a = 0; a < problem->step.array_count; a++) {
        const drs_array_code *code = &codes[a];
        for (const drs_tap *tap = code->taps; tap < code->taps + code->tap_count; tap++)
            if (codes[tap->array].source_count > 0)
                return false;
        if (code->source_count > 0 && !is_plain(&problem->fields[problem->step.arrays[a].field]))
            return false;
        for (const drs_source_code *source = code->sources; source < code->sources + code->source_count; source++)
            for (int n = 0; n < source->formula.count; n++)
                if (source->formula.nodes[n].op == DRS_OP_TAP &&
                    !is_plain_coefficient(problem, &source->formula.nodes[n]))
                    return false;
    }
    return true;
}

static void write_tap(FILE *out, const drs_node *tap, const void *context)
{
    const drs_problem *problem = context;
    const drs_element element = problem->fields[problem->step.arrays[tap->slot].field].element;
    fprintf(out, "DRS_OWN_CELL(const %s, cell, %d)", drs_element_type_name(element), tap->slot);
}

static void emit(FILE *out, const drs_kernel_recipe *recipe, const drs_array_code *codes)
{
    const drs_problem *problem = recipe->problem;
    int *rings = drs_allocate((size_t)problem->source_count, sizeof *rings);
    drs_emit_grid(out, problem, 1, problem->step.array_count);
    fprintf(out, "#define DRS_PITCH %" PRId64 "LL\n", recipe->layout.pitch);
    fprintf(out, "#define DRS_PLANE_CELLS %" PRId64 "LL\n", recipe->layout.plane_cells);
    fprintf(out, "#define DRS_THREADS %d\n", THREADS);
    fputs("\n#include \"own_cell.h\"\n\n", out);
    fputs("DRS_INLINE drs_real drs_source_value(const drs_point *point, drs_cell cell)\n{\n", out);
    for (int a = 0; a < problem->step.array_count; a++)
        for (int s = 0; s < codes[a].source_count; s++) {
            const drs_source_code *source = &codes[a].sources[s];
            rings[source->number] = a;
            fprintf(out, "    if (point->source == %d) {\n", source->number);
            drs_emit_formula(out, problem, &source->formula,
                             &(drs_emit_scope){.write_tap = write_tap, .context = problem, .indent = 8});
            fprintf(out, "        return v%d;\n    }\n", source->formula.count - 1);
        }
    fputs("    return 0;\n}\n\nDRS_TABLE int drs_result_ring[] = {", out);
    for (int s = 0; s < problem->source_count; s++)
        fprintf(out, "%d, ", rings[s]);
    fputs("};\n", out);
    free(rings);
}

drs_status drs_deposits_compile(drs_compiled *compiled, const char *emit_folder, drs_error *err)
{
    const drs_kernel_recipe *recipe = &compiled->recipe;
    const drs_problem *problem = recipe->problem;
    if (recipe->role != DRS_ROLE_STEP || recipe->steps != 1 || problem->deposit_count <= DRS_FEW_DEPOSITS ||
        drs_parameter_bytes(problem, 1, problem->step.array_count) > DRS_MOST_PARAMETER_BYTES)
        return DRS_OK;
    drs_arena *arena = &compiled->arena;
    const drs_array_code *codes =
        drs_code_of(problem, &problem->graph, &problem->step, problem->sources, DRS_ROLE_STEP, arena);
    if (!can_come_last(problem, codes))
        return DRS_OK;
    drs_text text;
    emit(drs_text_open(&text), recipe, codes);
    const drs_source_file generated = {"generated.h", drs_arena_adopt(arena, drs_text_close(&text))};
    const char *folder = emit_folder ? drs_arena_adopt(arena, drs_format("%s/deposits", emit_folder)) : NULL;
    compiled->deposits.ring_count = problem->step.array_count;
    return drs_source_compile("deposits_kernel.h", &generated, 1, &compiled->traits, folder, &compiled->deposits.image,
                              err);
}

drs_status drs_deposits_launch(drs_compiled *compiled, drs_queue *queue, const drs_launch_place *place,
                               const drs_launch *launch, drs_error *err)
{
    const drs_point_list *list = &launch->deposits;
    if (list->count == 0 || place->box.high[2] <= list->first_plane ||
        place->box.low[2] >= list->first_plane + list->planes)
        return DRS_OK;
    const drs_problem *problem = compiled->recipe.problem;
    for (int a = 0; a < problem->step.array_count; a++) {
        const drs_array *array = &problem->step.arrays[a];
        const drs_field_ring *rings = array->value == DRS_NO_NODE ? place->from : place->to;
        if (array->field != DRS_NO_FIELD)
            compiled->rings[a] = drs_ring_from(&rings[array->field], place->box.low[2]);
    }
    const int64_t most = (int64_t)compiled->traits.processors * BLOCKS_PER_PROCESSOR;
    const drs_launch_shape shape = {drs_min(drs_divide_up(list->count, THREADS), most), THREADS, 0, true};
    *compiled->parameters = *launch;
    return drs_queue_launch(queue, compiled->deposits.function, &shape, compiled->parameters,
                            drs_parameter_bytes(problem, 1, compiled->deposits.ring_count), err);
}
