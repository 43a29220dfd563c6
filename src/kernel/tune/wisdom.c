#include "kernel/tune/wisdom.h"

#include "kernel/code/emit.h"
#include "kernel/compile/cache.h"
#include "kernel/compile/source.h"
#include "kernel/layout.h"
#include "kernel/tune/trials.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What the speed of a shape depends on. */
static void describe_step(FILE *out, const drs_problem *problem)
{
    drs_arena arena = {0};
    const drs_array_code *codes =
        drs_code_of(problem, &problem->graph, &problem->step, problem->sources, DRS_ROLE_STEP, &arena);
    int *fields = drs_arena_allocate(&arena, (size_t)problem->step.array_count, sizeof *fields);
    for (int a = 0; a < problem->step.array_count; a++) {
        fields[a] = problem->step.arrays[a].field;
        fprintf(out, "%d %d %d\n", fields[a], codes[a].source_count, codes[a].fixed_input);
        for (const drs_node *node = codes[a].formula.nodes; node < codes[a].formula.nodes + codes[a].formula.count;
             node++)
            fprintf(out, "%d %d %d %d %d %d %d %d %d\n", node->op, node->is_wide, node->arguments[0],
                    node->arguments[1], node->arguments[2], node->slot, node->offset[0], node->offset[1],
                    node->offset[2]);
    }
    for (const drs_field *field = problem->fields; field < problem->fields + problem->field_count; field++) {
        const drs_box kept =
            drs_kept_box(&problem->grid, field,
                         &(drs_box){.high = {problem->grid.size[0], problem->grid.size[1], problem->grid.size[2]}});
        fprintf(out, "%d %d %" PRId64 "\n", field->element, drs_keeps_every_cell(field), drs_box_cells(&kept));
    }
    drs_emit_grid(out, problem, 1, 0);
    drs_emit_faces(out, problem, fields, problem->step.array_count);
    drs_arena_release(&arena);
}

/* The templates are part of the key, since a choice that suits one release's may not even fit another's. */
static char *describe(const drs_problem *problem, const drs_device_traits *device)
{
    const drs_machine_spec *machine = &problem->machine;
    char *compiler = drs_compile_signature(device);
    drs_text text;
    FILE *out = drs_text_open(&text);
    describe_step(out, problem);
    fprintf(out, "%s\n%s %d\n%d %" PRId64 " %d %d\n", compiler, device->name, device->processors, machine->strategy,
            machine->fused_steps, machine->may_round_differently, problem->probe_count > 0);
    for (int t = 0; t < drs_template_count; t++)
        fputs(drs_templates[t].text, out);
    free(compiler);
    return drs_text_close(&text);
}

static bool same_shape(const drs_kernel_choice *a, const drs_kernel_choice *b)
{
    return drs_same_family(a, b) && a->width == b->width && a->height == b->height && a->threads == b->threads &&
           a->blocks_per_processor == b->blocks_per_processor && a->thread_width == b->thread_width &&
           a->rows == b->rows && a->prefetches == b->prefetches && a->skips_early_planes == b->skips_early_planes;
}

/* Only what was measured is taken from the cache. The rest, such as whether a step may overwrite its input, follows
 * from more than the key holds, so it is the candidate's. */
bool drs_wisdom_recall(const drs_problem *problem, const drs_device_traits *device, const drs_candidates *list,
                       drs_kernel_choice *out)
{
    char *description = describe(problem, device);
    size_t bytes = 0;
    void *value = drs_cache_read((const char *const[]){"choice", description, NULL}, &bytes);
    drs_kernel_choice tuned = {0};
    if (value && bytes == sizeof tuned)
        memcpy(&tuned, value, sizeof tuned);
    free(value);
    free(description);
    for (const drs_kernel_choice *choice = list->choices; choice < list->choices + list->count; choice++)
        if (same_shape(choice, &tuned)) {
            *out = *choice;
            out->chunk = tuned.chunk;
            out->unit_s = tuned.unit_s;
            out->cells_per_s = tuned.cells_per_s;
            out->tuned = true;
            return true;
        }
    return false;
}

bool drs_wisdom_remember(const drs_problem *problem, const drs_device_traits *device, const drs_kernel_choice *choice)
{
    char *description = describe(problem, device);
    const bool stored = drs_cache_write((const char *const[]){"choice", description, NULL}, choice, sizeof *choice);
    free(description);
    return stored;
}
