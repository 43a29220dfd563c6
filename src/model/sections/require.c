/* What an included file asks of the one that includes it. */
#include "model/expression/expression.h"

#include <stdlib.h>

void drs_check_requirements(drs_loader *loader)
{
    const drs_section *section = drs_document_section(&loader->document, DRS_SECTION_REQUIRE);
    for (const drs_entry *entry = section->entries; entry < section->entries + section->entry_count; entry++)
        if (drs_parse_constant(loader, entry->value).real == 0)
            drs_mistake(&loader->messages, entry->value, "the requirement '%.*s' is not met", DRS_SPAN(entry->key));
}

static bool is_added(drs_loader *loader, drs_span header)
{
    const drs_origin origin = drs_origin_of(&loader->messages, header);
    return origin == DRS_FROM_OVERRIDE || (loader->has_includes && origin == DRS_FROM_RUN_FILE);
}

static bool is_wanted_as_it_is(drs_loader *loader, const char *name)
{
    const drs_span size = drs_section_value(drs_document_section(&loader->document, DRS_SECTION_GRID), "size");
    char *shape = drs_format("shape(%s)", name);
    bool is_wanted = size.at && strcmp(drs_canonical_text(loader->arena, size), shape) == 0;
    for (int i = 0; i < loader->caller.shown_count; i++)
        is_wanted |= strcmp(loader->caller.shown[i], name) == 0;
    free(shape);
    return is_wanted;
}

/* The run would go on with the medium that such a field was meant to replace. */
void drs_check_added_fields(drs_loader *loader)
{
    const drs_problem *problem = loader->problem;
    const drs_graph *graph = &loader->formulas.builder.graph;
    bool *is_read = drs_allocate((size_t)problem->field_count, sizeof *is_read);
    for (const drs_node *node = graph->nodes; node < graph->nodes + graph->count; node++)
        if (node->op == DRS_OP_TAP && drs_slot_field(node->slot) < problem->field_count)
            is_read[drs_slot_field(node->slot)] = true;
    for (int field = 0; field < problem->field_count && !loader->messages.failed; field++) {
        const drs_section *section = loader->fields[field].section;
        if (is_read[field] || !is_added(loader, section->header) ||
            is_wanted_as_it_is(loader, problem->fields[field].name))
            continue;
        drs_guess guess = {.word = section->name};
        for (int other = 0; other < problem->field_count; other++)
            if (is_read[other])
                drs_guess_consider(&guess, loader->fields[other].section->name);
        drs_mistake(&loader->messages, section->name, "nothing reads the field '%.*s', so it would have no effect%s",
                    DRS_SPAN(section->name), drs_guess_hint(&loader->messages, &guess));
    }
    free(is_read);
}
