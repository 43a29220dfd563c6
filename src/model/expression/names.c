#include "model/expression/names.h"

#include "model/expression/expression.h"
#include "model/read/values.h"

#include <math.h>

enum {
    LONGEST_NAME = 64
};

static const struct {
    const char *name, *meaning;
} variables[] = {
    {"x", "the position along x"},
    {"y", "the position along y"},
    {"z", "the position along z"},
    {"i", "the cell index along x"},
    {"j", "the cell index along y"},
    {"k", "the cell index along z"},
    {"nx", "the number of cells along x, set by 'size' in [grid]"},
    {"ny", "the number of cells along y, set by 'size' in [grid]"},
    {"nz", "the number of cells along z, set by 'size' in [grid]"},
    {"dx", "the spacing along x, set by 'spacing' in [grid]"},
    {"dy", "the spacing along y, set by 'spacing' in [grid]"},
    {"dz", "the spacing along z, set by 'spacing' in [grid]"},
    {"dt", "the time step, set in [time]"},
    {"pi", "the number 3.14159..."},
    {"step", "the number of steps finished"},
    {"t", "the time"},
};

const char *drs_variable_meaning(drs_span name)
{
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        if (drs_span_is(name, variables[i].name))
            return variables[i].meaning;
    return NULL;
}

void drs_guess_variable(drs_guess *guess)
{
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        drs_guess_consider(guess, drs_span_of(variables[i].name));
}

drs_name *drs_name_find(const drs_loader *loader, drs_span name)
{
    const int number = drs_map_get(&loader->name_numbers, name.at, name.length);
    return number == DRS_MAP_ABSENT ? NULL : &loader->names[number];
}

drs_name *drs_name_add(drs_loader *loader, drs_name_kind kind, drs_span name, drs_span body)
{
    drs_map_insert(&loader->name_numbers, name.at, name.length, loader->name_count);
    loader->names = drs_grow(loader->names, loader->name_count, sizeof(drs_name));
    loader->names[loader->name_count] = (drs_name){.kind = kind, .name = name, .body = body, .value = DRS_NO_NODE};
    return &loader->names[loader->name_count++];
}

bool drs_name_check(drs_loader *loader, drs_span name)
{
    const char *meaning = drs_variable_meaning(name);
    if (!drs_is_name(name) || name.length > LONGEST_NAME)
        drs_mistake(&loader->messages, name,
                    "'%.*s' is not a name: use up to %d of the letters a to z, digits and _, with no digit first",
                    DRS_SPAN(name), LONGEST_NAME);
    else if (meaning)
        drs_mistake(&loader->messages, name, "'%.*s' is a built-in name: it means %s. Choose another name",
                    DRS_SPAN(name), meaning);
    return !loader->messages.failed;
}

drs_name *drs_name_declare(drs_loader *loader, drs_name_kind kind, drs_span name, drs_span body)
{
    drs_messages *messages = &loader->messages;
    if (!drs_name_check(loader, name))
        return NULL;
    const drs_name *known = drs_name_find(loader, name);
    if (drs_is_reserved_function(name))
        drs_mistake(messages, name, "'%.*s' is a built-in function. Choose another name", DRS_SPAN(name));
    else if (known && known->kind == DRS_NAME_FIELD && kind == DRS_NAME_HELPER)
        drs_mistake(messages, name, "'%.*s' is a field; write %.*s' = ... to give it its next value", DRS_SPAN(name),
                    DRS_SPAN(name));
    else if (known)
        drs_mistake(messages, name, "'%.*s' is already defined at %s", DRS_SPAN(name),
                    drs_place(messages, known->name));
    return messages->failed ? NULL : drs_name_add(loader, kind, name, body);
}

int drs_field_named(drs_loader *loader, drs_span name)
{
    const drs_name *known = drs_name_find(loader, name);
    if (known && known->kind == DRS_NAME_FIELD)
        return known->value;
    drs_guess guess = {.word = name};
    for (int field = 0; field < loader->problem->field_count; field++)
        drs_guess_consider(&guess, loader->fields[field].section->name);
    drs_mistake(&loader->messages, name, "'%.*s' is not a field: there is no [field %.*s]%s", DRS_SPAN(name),
                DRS_SPAN(name), drs_guess_hint(&loader->messages, &guess));
    return -1;
}

/* arguments = name {"," name} ")" */
static void read_arguments(drs_loader *loader, drs_lexer *lexer, drs_name *function)
{
    drs_span *arguments = drs_arena_allocate(loader->arena, DRS_MAX_ARGUMENTS, sizeof *arguments);
    function->arguments = arguments;
    if (drs_lexer_accept(lexer, ")"))
        return;
    do {
        const drs_span argument = drs_lexer_expect_name(lexer);
        for (int i = 0; i < function->argument_count; i++)
            if (drs_span_equals(arguments[i], argument))
                drs_mistake(&loader->messages, argument, "the argument '%.*s' is repeated", DRS_SPAN(argument));
        if (function->argument_count == DRS_MAX_ARGUMENTS)
            drs_mistake(&loader->messages, argument, "more than the limit of %d arguments", DRS_MAX_ARGUMENTS);
        else
            arguments[function->argument_count++] = argument;
    } while (drs_lexer_accept(lexer, ","));
    drs_lexer_expect(lexer, ")");
}

/* key = name ["(" arguments] */
void drs_declare_entry(drs_loader *loader, const drs_entry *entry, bool is_equation)
{
    drs_lexer lexer = drs_lexer_start(&loader->messages, entry->key);
    const drs_span name = drs_lexer_expect_name(&lexer);
    if (drs_lexer_accept(&lexer, "(")) {
        drs_name *function = drs_name_declare(loader, DRS_NAME_FUNCTION, name, entry->value);
        if (function) {
            function->is_added = entry->is_added;
            read_arguments(loader, &lexer, function);
        }
    } else {
        const bool is_table = entry->value.length > 0 && entry->value.at[0] == '[';
        const drs_name_kind plain = is_equation ? DRS_NAME_HELPER : DRS_NAME_PARAMETER;
        drs_name *declared = drs_name_declare(loader, is_table ? DRS_NAME_TABLE : plain, name, entry->value);
        if (declared)
            declared->is_added = entry->is_added;
    }
    drs_lexer_expect_end(&lexer, "'='");
}

/* line = name "'" */
void drs_declare_equation(drs_loader *loader, const drs_entry *entry, drs_stage_draft *stage)
{
    drs_lexer lexer = drs_lexer_start(&loader->messages, entry->key);
    const drs_span name = drs_lexer_expect_name(&lexer);
    if (!drs_lexer_accept(&lexer, "'")) {
        drs_declare_entry(loader, entry, true);
        return;
    }
    const int field = drs_field_named(loader, name);
    if (field >= 0 && stage->field_lines[field] >= 0)
        drs_mistake(&loader->messages, name, "the line for %.*s' is repeated", DRS_SPAN(name));
    drs_lexer_expect_end(&lexer, "'='");
    if (loader->messages.failed)
        return;
    loader->problem->fields[field].updated = true;
    drs_stage_add_line(stage, field, entry->value);
}

void drs_declare_parameters(drs_loader *loader)
{
    const drs_section *parameters = drs_document_section(&loader->document, DRS_SECTION_PARAMETERS);
    for (int i = 0; i < parameters->entry_count; i++)
        drs_declare_entry(loader, &parameters->entries[i], false);
}

bool drs_name_open(drs_loader *loader, drs_name *name, drs_span use)
{
    if (name->is_open)
        drs_mistake(&loader->messages, use, "'%.*s' is defined in terms of itself", DRS_SPAN(name->name));
    name->is_open = name->is_used = true;
    return !loader->messages.failed;
}

static int read_table(drs_loader *loader, drs_span body)
{
    if (!drs_span_ends_with(body, "]"))
        drs_mistake(&loader->messages, (drs_span){drs_span_end(body), 0}, "a table must end with ']'");
    const drs_list list = drs_read_list(loader, body);
    if (list.count == 0)
        drs_mistake(&loader->messages, body, "a table needs at least one entry");
    double *entries = drs_arena_allocate(loader->arena, list.count, sizeof *entries);
    for (int i = 0; i < list.count; i++) {
        entries[i] = drs_read_real(loader, list.items[i]);
        if (isinf(drs_rounded(drs_is_single(loader), entries[i])))
            drs_mistake(&loader->messages, list.items[i], "this entry is too large for single precision");
    }

    drs_lookups *lookups = &loader->problem->host->lookups;
    lookups->tables = drs_grow(lookups->tables, lookups->table_count, sizeof(drs_table));
    lookups->tables[lookups->table_count] = (drs_table){entries, list.count};
    return lookups->table_count++;
}

static int read_parameter(drs_loader *loader, const drs_name *name)
{
    if (name->is_size)
        return drs_formula_whole(&loader->formulas, drs_read_whole(loader, name->body, 1, DRS_MAX_SIZE));
    drs_scope scope = {.kind = DRS_SCOPE_CONSTANT, .is_dt = drs_span_is(name->name, "dt")};
    const int formula = drs_parse_body(loader, &scope, name, NULL);
    if (!loader->formulas.facts[formula].reads && isnan(drs_formula_value(&loader->formulas, formula).real))
        drs_mistake(&loader->messages, name->body, "this is not a number (NaN)");
    return formula;
}

int drs_name_value(drs_loader *loader, drs_name *name, drs_span use)
{
    if (name->value == DRS_NO_NODE && drs_name_open(loader, name, use)) {
        name->value = name->kind == DRS_NAME_TABLE ? read_table(loader, name->body) : read_parameter(loader, name);
        name->is_open = false;
    }
    return loader->messages.failed ? 0 : name->value;
}

/* The run would go on with the value that this was meant to replace. A file may have spare names of its own, though. */
static void blame_unused(drs_loader *loader, const drs_name *name)
{
    drs_guess guess = {.word = name->name};
    const bool is_override = drs_origin_of(&loader->messages, name->name) == DRS_FROM_OVERRIDE;
    for (int i = 0; i < loader->name_count; i++)
        if (loader->names[i].is_used && &loader->names[i] != name &&
            (is_override || (!loader->names[i].is_added && loader->names[i].kind != DRS_NAME_FIELD)))
            drs_guess_consider(&guess, loader->names[i].name);
    if (guess.best.at || is_override)
        drs_mistake(&loader->messages, name->name, "nothing uses '%.*s'%s", DRS_SPAN(name->name),
                    drs_guess_hint(&loader->messages, &guess));
    else
        drs_warn(&loader->messages, name->name, "nothing uses '%.*s'", DRS_SPAN(name->name));
}

void drs_check_unused(drs_loader *loader)
{
    drs_scope scope = {.kind = DRS_SCOPE_UNUSED};
    int arguments[DRS_MAX_ARGUMENTS];
    for (int i = 0; i < DRS_MAX_ARGUMENTS; i++)
        arguments[i] = drs_formula_whole(&loader->formulas, 2);
    for (int i = 0; i < loader->name_count && !loader->messages.failed; i++) {
        drs_name *name = &loader->names[i];
        const bool is_idle = name->is_added && !name->is_used;
        if (name->kind == DRS_NAME_PARAMETER || name->kind == DRS_NAME_TABLE) {
            drs_name_value(loader, name, name->name);
        } else if (name->kind != DRS_NAME_FIELD && !name->is_used && drs_name_open(loader, name, name->name)) {
            drs_parse_body(loader, &scope, name, arguments);
            name->is_open = false;
        }
        if (is_idle)
            blame_unused(loader, name);
    }
}
