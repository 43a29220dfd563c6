#include "model/sections/cases.h"

#include "base/units.h"
#include "model/csv/csv.h"
#include "model/expression/names.h"
#include "model/read/values.h"
#include "model/sections/paths.h"

#include <stdlib.h>

enum {
    MAX_CASES = 1 << 20,
    MAX_RANKS_PER_CASE = 1 << 20
};

static const drs_case_rows *read_rows(drs_loader *loader, const char *path, drs_span where)
{
    const drs_named_csv table = drs_csv_read_named(&loader->messages, path, where);
    if (table.csv.row_count > MAX_CASES)
        drs_mistake(&loader->messages, table.csv.rows[MAX_CASES], "more than the limit of %d cases", MAX_CASES);
    const char **names = drs_arena_allocate(loader->arena, table.column_count, sizeof *names);
    int *starts = drs_arena_allocate(loader->arena, table.column_count, sizeof *starts);
    for (int column = 0; column < table.column_count && drs_name_check(loader, table.names[column]); column++) {
        names[column] = drs_span_copy(loader->arena, table.names[column]);
        starts[column] = (int)(table.names[column].at - table.head.at);
        for (int other = 0; other < column; other++)
            if (strcmp(names[other], names[column]) == 0)
                drs_mistake(&loader->messages, table.names[column], "the column '%s' is repeated", names[column]);
    }
    if (loader->messages.failed)
        return NULL;
    drs_case_rows *rows = drs_arena_allocate(loader->arena, 1, sizeof *rows);
    *rows = (drs_case_rows){path,
                            drs_span_copy(loader->arena, table.head),
                            names,
                            starts,
                            table.csv.values,
                            table.column_count,
                            table.csv.row_count};
    return rows;
}

static void set_parameters(drs_loader *loader, const drs_case_rows *rows, int row, drs_span where)
{
    drs_messages *messages = &loader->messages;
    drs_document *document = &loader->document;
    const char *head = drs_messages_add_text(messages, rows->path, rows->head, DRS_FROM_ELSEWHERE);
    drs_section *section = drs_document_open_kind(document, where, DRS_SECTION_PARAMETERS, (drs_span){where.at, 0});
    document->layer++;
    for (int column = 0; section && column < rows->column_count; column++) {
        const drs_span name = {head + rows->name_starts[column], (int)strlen(rows->names[column])};
        for (const drs_entry *entry = section->entries; entry < section->entries + section->entry_count; entry++)
            if (drs_span_equals(entry->key, name) && drs_origin_of(messages, entry->key) == DRS_FROM_OVERRIDE)
                drs_mistake(messages, entry->key, "each case takes '%s' from its row of %s", rows->names[column],
                            rows->path);
        const char *number = drs_arena_adopt(
            loader->arena, drs_format("%.17g", rows->values[(size_t)row * rows->column_count + column]));
        const drs_span value = drs_span_of(drs_messages_add_text(messages, rows->path, number, DRS_FROM_CASE));
        drs_document_set(document, section, (drs_entry){name, value, document->layer, true});
    }
}

void drs_choose_case(drs_loader *loader)
{
    const drs_section *section = drs_document_section(&loader->document, DRS_SECTION_CASES);
    if (!section->header.at)
        return;
    const drs_span file = drs_section_require(&loader->messages, section, "file");
    const char *path = drs_input_path(loader, drs_read_path(loader, file), file);
    drs_caller *caller = &loader->caller;
    if (!caller->rows && !loader->messages.failed)
        caller->rows = loader->problem->host->caller.rows = read_rows(loader, path, file);
    if (caller->rows)
        set_parameters(loader, caller->rows, caller->row, section->header);
}

bool drs_names_a_column(const drs_case_rows *rows, drs_span file)
{
    for (int column = 0; column < rows->column_count; column++) {
        char *mark = drs_format("{%s}", rows->names[column]);
        const bool is_there = file.at && memmem(file.at, file.length, mark, strlen(mark));
        free(mark);
        if (is_there)
            return true;
    }
    return false;
}

static void find_sums(drs_loader *loader, drs_cases *cases)
{
    const drs_problem *problem = loader->problem;
    const char **names = drs_arena_allocate(loader->arena, problem->field_count, sizeof *names);
    for (int number = 0; number < problem->field_count; number++) {
        const drs_field *field = &problem->fields[number];
        const drs_span key = drs_section_value(loader->fields[number].section, "cases");
        if (drs_read_keyword(loader, key, (const char *const[]){"separate", "sum", NULL}, 0) == 0)
            continue;
        const drs_span initial = drs_section_value(loader->fields[number].section, "initial");
        if (field->input || (initial.at && !drs_span_is(initial, "0")))
            drs_mistake(&loader->messages, key, "a summed field starts each case at 0, so '%s' takes no first values",
                        field->name);
        else if (!field->updated)
            drs_mistake(&loader->messages, key, "there is nothing to sum, since no line gives %s'", field->name);
        names[cases->sum_count++] = field->name;
    }
    cases->sums = names;
}

int drs_cases_find_sum(const drs_cases *cases, const char *name)
{
    for (int sum = 0; sum < cases->sum_count; sum++)
        if (strcmp(name, cases->sums[sum]) == 0)
            return sum;
    return -1;
}

int drs_output_sum(const drs_cases *cases, const drs_output *output, int result)
{
    return drs_cases_find_sum(cases, (output->own_names ? output->own_names : output->view.names)[result]);
}

static bool shows_only_sums(const drs_cases *cases, const drs_output *output)
{
    for (int result = 0; result < output->view.program.result_count; result++)
        if (drs_output_sum(cases, output, result) < 0)
            return false;
    return true;
}

static void share_file(drs_loader *loader, drs_span file)
{
    for (int i = 0; i < loader->file_count; i++)
        loader->files[i].is_of_all_cases |= file.at && loader->files[i].where.at == file.at;
}

static void refuse_name(drs_loader *loader, drs_span file, const char *exception)
{
    drs_mistake(&loader->messages, file, "every case would write this file: put a column in its name, as in {%s}%s",
                loader->caller.rows->names[0], exception);
}

static void part_outputs(drs_loader *loader, drs_cases *cases)
{
    drs_problem *problem = loader->problem;
    const drs_output *output = problem->outputs;
    drs_output *own = drs_arena_allocate(loader->arena, problem->output_count, sizeof *own);
    drs_output *shared = drs_arena_allocate(loader->arena, problem->output_count, sizeof *shared);
    problem->outputs = own;
    cases->outputs = shared;
    problem->output_count = 0;
    for (int i = 0; i < loader->document.section_count; i++) {
        const drs_section *section = &loader->document.sections[i];
        if (!drs_section_is_output(section->kind))
            continue;
        const drs_span file = drs_section_value(section, "file");
        if (drs_names_a_column(cases->rows, file)) {
            own[problem->output_count++] = *output++;
            continue;
        }
        if (output->spectrum)
            refuse_name(loader, file, "");
        else if (!shows_only_sums(cases, output))
            refuse_name(loader, file, ", or let 'fields' name only fields with cases = sum");
        else if (output->reduced)
            drs_mistake(&loader->messages, section->header, "an output of the cases' sums cannot have 'sum' or 'mean'");
        else if (output->every > 0 || drs_output_keeps_every_write(output))
            drs_mistake(&loader->messages, section->header,
                        "sums are written once, after the last case, so leave out 'every', 'interval' and {step}");
        share_file(loader, file);
        cases->sums_gradient |= output->shows_objective;
        shared[cases->output_count++] = *output++;
    }
}

static void part_records(drs_loader *loader, drs_cases *cases)
{
    const drs_document *document = &loader->document;
    for (const drs_section *section = document->sections; section < document->sections + document->section_count;
         section++) {
        const drs_span file = drs_section_value(section, "file");
        if (section->kind == DRS_SECTION_RECEIVERS && !drs_names_a_column(cases->rows, file))
            refuse_name(loader, file.at ? file : section->header, "");
    }

    const drs_span table = drs_section_value(drs_document_section(document, DRS_SECTION_MONITOR), "file");
    if (!table.at || drs_names_a_column(cases->rows, table))
        return;
    share_file(loader, table);
    cases->table_file = loader->problem->monitors.file;
    loader->problem->monitors.file = NULL;
    for (int column = 0; column < cases->rows->column_count; column++)
        if (strcmp(cases->rows->names[column], "time") == 0)
            drs_mistake(&loader->messages, table, "this table has a column 'time' of its own: rename that of %s",
                        cases->rows->path);
}

static void part_checkpoint(drs_loader *loader, drs_cases *cases)
{
    drs_problem *problem = loader->problem;
    const drs_span file = drs_section_value(drs_document_section(&loader->document, DRS_SECTION_CHECKPOINT), "file");
    if (drs_names_a_column(cases->rows, file))
        drs_mistake(&loader->messages, file, "one checkpoint serves all cases, so its name cannot hold a column");
    share_file(loader, file);
    cases->checkpoint = problem->checkpoint;
    cases->walltime_s = problem->machine.walltime_s;
    problem->checkpoint = (drs_checkpoint_spec){0};
    problem->machine.walltime_s = 0;
}

void drs_load_cases(drs_loader *loader)
{
    drs_cases *cases = drs_arena_allocate(loader->arena, 1, sizeof *cases);
    *cases = (drs_cases){.rows = loader->caller.rows, .row = loader->caller.row};
    find_sums(loader, cases);
    const drs_span ranks =
        drs_section_value(drs_document_section(&loader->document, DRS_SECTION_MACHINE), "ranks_per_case");
    if (ranks.at && !drs_span_is_word(ranks, "auto"))
        cases->ranks_per_case = (int)drs_read_whole(loader, ranks, 1, MAX_RANKS_PER_CASE);
    if (cases->ranks_per_case > 0 && !cases->rows)
        drs_mistake(&loader->messages, ranks, "ranks_per_case needs a [cases] section");
    if (!cases->rows)
        return;
    part_outputs(loader, cases);
    part_records(loader, cases);
    part_checkpoint(loader, cases);
    loader->problem->cases = cases;
}

char *drs_case_describe(const drs_case_rows *rows, int row)
{
    drs_text text;
    FILE *out = drs_text_open(&text);
    for (int column = 0; column < rows->column_count; column++) {
        fprintf(out, "%s%s = ", column ? ", " : "", rows->names[column]);
        drs_write_shortest(out, rows->values[(size_t)row * rows->column_count + column]);
    }
    return drs_text_close(&text);
}

static bool are_same_names(const char *const *names, int count, const char *const *others, int other_count)
{
    for (int i = 0; i < count && count == other_count; i++)
        if (strcmp(names[i], others[i]) != 0)
            return false;
    return count == other_count;
}

/* What the case has changed that all must share, or NULL. */
static const char *find_change(const drs_problem *first, const drs_problem *problem)
{
    const drs_cases *a = first->cases, *b = problem->cases;
    if (memcmp(first->grid.size, problem->grid.size, sizeof first->grid.size) != 0)
        return "the grid's size";
    if (!are_same_names(a->sums, a->sum_count, b->sums, b->sum_count))
        return "which fields are summed";
    if (a->table_file &&
        !are_same_names(first->monitors.names, first->monitors.count, problem->monitors.names, problem->monitors.count))
        return "which monitors there are";
    bool has_same_outputs = a->output_count == b->output_count;
    for (int i = 0; i < a->output_count && has_same_outputs; i++)
        has_same_outputs = strcmp(a->outputs[i].file, b->outputs[i].file) == 0 &&
                           memcmp(&a->outputs[i].view.region, &b->outputs[i].view.region, sizeof(drs_lattice)) == 0;
    if (!has_same_outputs)
        return "an output of the sums";
    return a->ranks_per_case == b->ranks_per_case ? NULL : "ranks_per_case";
}

drs_status drs_case_check(const drs_problem *first, const drs_problem *problem, drs_map *files, drs_error *err)
{
    const char *change = find_change(first, problem);
    if (change)
        return DRS_FAIL(err, DRS_BAD_INPUT, "its columns change %s, which all cases must share", change);
    const int row = problem->cases->row;
    for (const drs_file_use *use = problem->host->files; use < problem->host->files + problem->host->file_count;
         use++) {
        const int known = drs_map_insert(files, use->path, strlen(use->path), 2 * row + use->is_written);
        const int other_row = known / 2;
        const bool other_writes = known % 2;
        if (use->is_of_all_cases && other_row > 0)
            return DRS_FAIL(err, DRS_BAD_INPUT, "its columns change the name of %s, which all cases must share",
                            use->path);
        if (!use->is_of_all_cases && other_row != row && (other_writes || use->is_written))
            return DRS_FAIL(err, DRS_BAD_INPUT, "it would %s %s, which case %d %s", use->is_written ? "write" : "read",
                            use->path, other_row + 1, other_writes ? "writes" : "reads");
    }
    return DRS_OK;
}
