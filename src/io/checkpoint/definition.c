#include "io/checkpoint/definition.h"

#include "base/memory.h"
#include "io/input.h"
#include "stencil/map.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char SEPARATOR[] = " = ";

enum {
    SHOWN_KEYS = 8,
    SHOWN_CHARACTERS = 100
};

static drs_status checksum_input(const drs_comm *comm, const drs_grid *grid, const drs_field *field, uint64_t *checksum,
                                 drs_error *err)
{
    drs_input *input = NULL;
    *checksum = 0;
    const drs_box cells = drs_input_distinct_cells(grid, field);
    drs_status status = drs_input_open(field->input, grid, &input, err);
    if (status == DRS_OK)
        status = drs_input_checksum(input, &cells, grid->real, drs_comm_rank(comm), drs_comm_size(comm), checksum, err);
    drs_input_close(input);
    drs_comm_reduce_uint64(comm, DRS_COMM_SUM, checksum, 1);
    return drs_comm_agree(comm, status, err);
}

drs_status drs_definition_create(const drs_comm *comm, const drs_problem *problem, char **out, drs_error *err)
{
    drs_text text;
    FILE *stream = drs_text_open(&text);
    fputs(problem->definition, stream);
    drs_status status = DRS_OK;
    for (int i = 0; i < problem->field_count && status == DRS_OK; i++) {
        const drs_field *field = &problem->fields[i];
        if (!field->input)
            continue;
        uint64_t checksum = 0;
        status = checksum_input(comm, &problem->grid, field, &checksum, err);
        fprintf(stream, "field.%s.file%svalues with checksum %016" PRIx64 "\n", field->name, SEPARATOR, checksum);
    }
    *out = drs_text_close(&text);
    if (status != DRS_OK) {
        free(*out);
        *out = NULL;
    }
    return status;
}

typedef struct {
    const char *key, *value;
    int key_length, value_length;
} entry;

static bool next_entry(const char **text, entry *found)
{
    const char *start = *text, *end = strchrnul(start, '\n');
    const char *separator = memmem(start, (size_t)(end - start), SEPARATOR, strlen(SEPARATOR));
    const char *value = separator ? separator + strlen(SEPARATOR) : end;
    *found = (entry){start, value, (int)((separator ? separator : end) - start), (int)(end - value)};
    *text = *end ? end + 1 : end;
    return *start;
}

/* From each key to where its line starts. */
static drs_map index_of(const char *text)
{
    drs_map starts = {0};
    entry found;
    for (const char *rest = text; next_entry(&rest, &found);)
        drs_map_insert(&starts, found.key, (size_t)found.key_length, (int)(found.key - text));
    return starts;
}

static bool find_entry(const char *text, const drs_map *starts, const entry *wanted, entry *found)
{
    const int start = drs_map_get(starts, wanted->key, (size_t)wanted->key_length);
    return start != DRS_MAP_ABSENT && next_entry(&(const char *){text + start}, found);
}

typedef struct {
    FILE *stream;
    int count;
} report;

static void add_change(report *changes, const entry *key, entry before, entry after)
{
    if (++changes->count <= SHOWN_KEYS)
        fprintf(changes->stream, "\n  %.*s was %.*s, and is now %.*s", key->key_length, key->key,
                (int)drs_min(before.value_length, SHOWN_CHARACTERS), before.value,
                (int)drs_min(after.value_length, SHOWN_CHARACTERS), after.value);
}

char *drs_definition_compare(const char *saved, const char *current)
{
    const entry absent = {.value = "not used", .value_length = sizeof "not used" - 1};
    drs_text text;
    report changes = {.stream = drs_text_open(&text)};
    drs_map in_saved = index_of(saved), in_current = index_of(current);
    entry before, after;
    for (const char *rest = saved; next_entry(&rest, &before);) {
        if (!find_entry(current, &in_current, &before, &after))
            add_change(&changes, &before, before, absent);
        else if (before.value_length != after.value_length ||
                 memcmp(before.value, after.value, (size_t)after.value_length) != 0)
            add_change(&changes, &before, before, after);
    }
    for (const char *rest = current; next_entry(&rest, &after);)
        if (!find_entry(saved, &in_saved, &after, &before))
            add_change(&changes, &after, absent, after);
    drs_map_release(&in_saved);
    drs_map_release(&in_current);
    if (changes.count > SHOWN_KEYS)
        fprintf(changes.stream, "\n  and %d more", changes.count - SHOWN_KEYS);
    return drs_text_close(&text);
}
