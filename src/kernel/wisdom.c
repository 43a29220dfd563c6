#include "kernel/wisdom.h"

#include "kernel/cache.h"
#include "kernel/candidates.h"
#include "kernel/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The source of a plain step stands for the equations and the grid. The templates are part of the key, since a choice
 * that suits one release's may not even fit another's. */
static char *describe(const drs_problem *problem, const drs_device_traits *device)
{
    const drs_machine_spec *machine = &problem->machine;
    const drs_kernel_choice plain = drs_plain_choice(problem, device);
    drs_flow flow;
    drs_error unused; /* only a composed flow can fail */
    drs_flow_create(problem, &problem->step, 1, &plain, &flow, &unused);
    drs_design design = drs_design_create(&flow, device, &plain);
    char *header = drs_source_header(&design, device, &(drs_layout){0}), *compiler = drs_compile_signature(device);

    drs_text text;
    FILE *out = drs_text_open(&text);
    fprintf(out, "%s\n%s\n%s %d\n%d %" PRId64 " %d %d\n", header, compiler, device->name, device->processors,
            machine->strategy, machine->fused_steps, machine->may_round_differently, problem->probe_count > 0);
    for (int t = 0; t < drs_template_count; t++)
        fputs(drs_templates[t].text, out);
    free(header);
    free(compiler);
    drs_design_release(&design);
    drs_flow_release(&flow);
    return drs_text_close(&text);
}

bool drs_wisdom_recall(const drs_problem *problem, const drs_device_traits *device, drs_kernel_choice *out)
{
    char *description = describe(problem, device);
    size_t bytes = 0;
    void *value = drs_cache_read((const char *const[]){"choice", description, NULL}, &bytes);
    const bool found = value && bytes == sizeof *out;
    if (found)
        memcpy(out, value, sizeof *out);
    free(value);
    free(description);
    return found;
}

bool drs_wisdom_remember(const drs_problem *problem, const drs_device_traits *device, const drs_kernel_choice *choice)
{
    char *description = describe(problem, device);
    const bool stored = drs_cache_write((const char *const[]){"choice", description, NULL}, choice, sizeof *choice);
    free(description);
    return stored;
}
