#include "model/gradient/gradient.h"

#include "model/expression/names.h"
#include "model/gradient/writer.h"
#include "model/read/values.h"
#include "model/sections/cases.h"
#include "model/sections/monitors.h"

/* Whether the file of this section is written once for all cases. */
static bool is_summed(const drs_loader *loader, const drs_section *section)
{
    return loader->caller.rows && !drs_names_a_column(loader->caller.rows, drs_section_value(section, "file"));
}

static void check_run(drs_loader *loader)
{
    const drs_document *document = &loader->document;
    for (const drs_section *section = document->sections; section < document->sections + document->section_count;
         section++) {
        if (section->kind == DRS_SECTION_BACKWARD)
            drs_mistake(&loader->messages, section->header, "[gradient] writes [backward] itself: give one of the two");
        if (section->kind == DRS_SECTION_STAGE && drs_section_value(section, "until").at)
            drs_cannot_differentiate(loader, drs_section_value(section, "until"), "a stage with 'until'");
        if (section->kind == DRS_SECTION_OUTPUT && drs_span_is(section->name, DRS_GRADIENT_NAME))
            drs_mistake(&loader->messages, section->header, "[gradient] needs this name: choose another here");
    }
    for (int m = 0; m < loader->monitor_count; m++)
        if (loader->monitors[m].steers)
            drs_cannot_differentiate(loader, loader->monitors[m].first_read, "equations or a dt that read a monitor");
}

static int read_objective(drs_loader *loader, const drs_section *section)
{
    const drs_span of = drs_section_require(&loader->messages, section, "of");
    const int objective = drs_monitor_named(loader, of);
    if (objective < 0)
        drs_mistake(&loader->messages, of, "'of' takes the name of a monitor, and '%.*s' is none", DRS_SPAN(of));
    return objective;
}

static const bool *read_wanted(drs_loader *loader, const drs_section *section)
{
    bool *is_wanted = drs_arena_allocate(loader->arena, (size_t)loader->problem->field_count, sizeof *is_wanted);
    const drs_span text = drs_section_require(&loader->messages, section, "fields");
    const drs_list fields = drs_read_list(loader, text);
    if (fields.count == 0)
        drs_mistake(&loader->messages, text, "name at least one field");
    for (int i = 0; i < fields.count; i++) {
        const int field = drs_field_named(loader, fields.items[i]);
        if (field >= 0)
            is_wanted[field] = true;
    }
    return is_wanted;
}

const char *drs_gradient_derive(drs_loader *forward, drs_arena *arena)
{
    const drs_section *section = drs_document_section(&forward->document, DRS_SECTION_GRADIENT);
    check_run(forward);
    const int objective = read_objective(forward, section);
    const drs_gradient_request request = {section, read_wanted(forward, section), is_summed(forward, section)};
    if (forward->messages.failed)
        return NULL;
    const drs_adjoint_run run = drs_adjoint_derive(forward, objective, request.is_wanted);
    const bool is_sound = !forward->messages.failed && !forward->formulas.builder.exhausted;
    const char *text = is_sound ? drs_adjoint_write(forward, &request, run, arena) : NULL;
    if (forward->formulas.builder.exhausted)
        drs_cannot_differentiate(forward, section->header, "expressions of this size");
    return forward->messages.failed ? NULL : text;
}

void drs_gradient_replace(drs_loader *loader, const char *sections)
{
    drs_document *document = &loader->document;
    const int own_entries = drs_document_section(document, DRS_SECTION_MONITOR)->entry_count;
    drs_document_read(document, "derived from [gradient]", sections, DRS_FROM_ELSEWHERE, NULL, NULL);
    loader->problem->host->slope_count = drs_document_section(document, DRS_SECTION_MONITOR)->entry_count - own_entries;
    const drs_section *section = drs_document_section(document, DRS_SECTION_GRADIENT);
    loader->objective = drs_section_value(section, "of");
    drs_document_remove(document, section);
}

void drs_gradient_adopt_output(drs_loader *loader, const drs_section *section, drs_output *output)
{
    if (!loader->objective.at || !drs_span_is(section->name, DRS_GRADIENT_NAME))
        return;
    const char **names = drs_arena_allocate(loader->arena, (size_t)output->view.program.result_count, sizeof *names);
    for (int r = 0; r < output->view.program.result_count; r++)
        names[r] = output->view.names[r] + strlen(DRS_GRADIENT_NAME) + 1;
    output->own_names = output->view.names;
    output->view.names = names;
    output->shows_objective = true;
}
