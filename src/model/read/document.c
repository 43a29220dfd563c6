#include "model/read/document.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SECTIONS = 16384,
    MAX_KEYS = 131072,
    MAX_BUILT_IN_KEYS = 256 /* of one section, where those with braces may differ without end */
};

static const char *const kind_names[] = {
    "grid",      "time",    "parameters", "indices", "require",  "field", "equations",  "stage",   "backward", "source",
    "receivers", "monitor", "gradient",   "output",  "spectrum", "cases", "checkpoint", "machine", NULL};

static const char *const built_in_keys[DRS_SECTION_KINDS][32] = {
    [DRS_SECTION_GRID] = {"size", "spacing", "origin", "periodic", "precision"},
    [DRS_SECTION_TIME] = {"steps", "end", "dt", "allow_unstable"},
    [DRS_SECTION_FIELD] = {"initial",        "file",
                           "type",           "shape",
                           "axes",           "offset",
                           "missing",        "skip",
                           "byte_order",     "stagger",
                           "boundary",       "boundary.x",
                           "boundary.y",     "boundary.z",
                           "boundary.x_low", "boundary.x_high",
                           "boundary.y_low", "boundary.y_high",
                           "boundary.z_low", "boundary.z_high",
                           "region.x",       "region.y",
                           "region.z",       "cases",
                           "storage",        "scale"},
    [DRS_SECTION_STAGE] = {"for", "repeat", "until", "test_every", "every", "time"},
    [DRS_SECTION_BACKWARD] = {"last_step"},
    [DRS_SECTION_SOURCE] = {"field", "stage", "value", "at", "points", "from", "to", "count", "interpolation", "signal",
                            "like", "outside"},
    [DRS_SECTION_RECEIVERS] = {"field", "at", "points", "from", "to", "count", "interpolation", "every", "interval",
                               "file", "observed"},
    [DRS_SECTION_MONITOR] = {"every", "file", "stop_when", "stop_every"},
    [DRS_SECTION_GRADIENT] = {"of", "fields", "file"},
    [DRS_SECTION_OUTPUT] = {"file", "every", "interval", "fields", "region", "range", "sum", "mean"},
    [DRS_SECTION_SPECTRUM] = {"file", "every", "interval", "fields", "shells"},
    [DRS_SECTION_CASES] = {"file"},
    [DRS_SECTION_CHECKPOINT] = {"file", "every", "keep"},
    [DRS_SECTION_MACHINE] = {"backend", "devices", "device_memory", "host_memory", "scratch", "ranks", "threads",
                             "fused_steps", "pass_steps", "round_steps", "strategy", "reproducible", "walltime",
                             "ranks_per_case", "history_size"},
};

const char *const *drs_section_keys(drs_section_kind kind)
{
    return built_in_keys[kind];
}

const char *drs_section_kind_name(drs_section_kind kind)
{
    return kind_names[kind];
}

bool drs_section_has_key(drs_section_kind kind, drs_span key)
{
    for (int i = 0; built_in_keys[kind][i]; i++)
        if (drs_span_is_word(key, built_in_keys[kind][i]))
            return true;
    return false;
}

static bool takes_any_key(drs_section_kind kind)
{
    return kind == DRS_SECTION_PARAMETERS || kind == DRS_SECTION_INDICES || kind == DRS_SECTION_REQUIRE ||
           kind == DRS_SECTION_EQUATIONS || kind == DRS_SECTION_STAGE || kind == DRS_SECTION_BACKWARD ||
           kind == DRS_SECTION_MONITOR;
}

static bool takes_a_name(drs_section_kind kind)
{
    return kind == DRS_SECTION_FIELD || kind == DRS_SECTION_SOURCE || kind == DRS_SECTION_RECEIVERS ||
           kind == DRS_SECTION_STAGE || kind == DRS_SECTION_BACKWARD || drs_section_is_output(kind);
}

static bool is_one_of(drs_span key, const char *const *words)
{
    while (*words && !drs_span_is_word(key, *words))
        words++;
    return *words;
}

drs_value_kind drs_key_value_kind(drs_section_kind kind, drs_span key)
{
    static const char *const expressions[] = {"initial", "value", "dt", "stop_when", "until", "time", NULL};
    static const char *const lists[] = {"fields", "spacing", "origin", "periodic", "at",   "from",
                                        "to",     "region",  "offset", "shape",    "axes", "stagger",
                                        "ranks",  "devices", "sum",    "mean",     NULL};
    if (takes_any_key(kind) && !drs_section_has_key(kind, key))
        return DRS_VALUE_EXPRESSION;
    if (is_one_of(key, expressions) || (key.length >= 8 && drs_span_is_word((drs_span){key.at, 8}, "boundary")))
        return DRS_VALUE_EXPRESSION;
    if (drs_span_is_word(key, "points") || drs_span_is_word(key, "signal") || drs_span_is_word(key, "observed"))
        return DRS_VALUE_INPUT_PATH;
    if (drs_span_is_word(key, "file"))
        return kind == DRS_SECTION_FIELD || kind == DRS_SECTION_CASES ? DRS_VALUE_INPUT_PATH : DRS_VALUE_OTHER_PATH;
    return drs_span_is_word(key, "scratch") ? DRS_VALUE_OTHER_PATH
           : is_one_of(key, lists)          ? DRS_VALUE_LIST
                                            : DRS_VALUE_OTHER;
}

/* The number that a map has for a name within a group, or else `number`, which it now has. */
static int number_of(drs_map *numbers, int group, drs_span name, int number)
{
    char *key = drs_format("%d %.*s", group, name.length, name.at);
    number = drs_map_insert(numbers, key, strlen(key), number);
    free(key);
    return number;
}

static bool is_included(const drs_messages *messages, drs_span where)
{
    const drs_origin origin = drs_origin_of(messages, where);
    return origin == DRS_FROM_INCLUDE || origin == DRS_FROM_LIBRARY;
}

/* Only files replace a name by chance: --set does it on purpose. */
static void check_not_internal(drs_messages *messages, drs_span known, drs_span name)
{
    if (drs_is_internal(name) && is_included(messages, known) && !drs_are_in_one_text(messages, known, name) &&
        (is_included(messages, name) || drs_origin_of(messages, name) == DRS_FROM_RUN_FILE))
        drs_mistake(messages, name, "'%.*s' is already defined at %s, for that file's own use. Choose another name",
                    DRS_SPAN(name), drs_place(messages, known));
}

drs_section *drs_document_open_kind(drs_document *document, drs_span header, drs_section_kind kind, drs_span name)
{
    const int number = number_of(&document->section_numbers, (int)kind, name, document->section_count);
    if (number == MAX_SECTIONS)
        drs_mistake(document->messages, header, "more than the limit of %d sections", MAX_SECTIONS);
    else if (number < document->section_count)
        check_not_internal(document->messages, document->sections[number].name, name);
    if (document->messages->failed)
        return NULL;
    if (number == document->section_count) {
        document->sections = drs_grow(document->sections, document->section_count, sizeof(drs_section));
        document->sections[document->section_count++] = (drs_section){.kind = kind, .header = header, .name = name};
    }
    return &document->sections[number];
}

drs_section *drs_document_open(drs_document *document, drs_span header, drs_span kind_name, drs_span name)
{
    drs_messages *messages = document->messages;
    drs_section_kind kind = 0;
    while (kind < DRS_SECTION_KINDS && !drs_span_is_word(kind_name, kind_names[kind]))
        kind++;
    if (kind == DRS_SECTION_KINDS)
        drs_mistake(messages, kind_name, "unknown section '%.*s'%s", DRS_SPAN(kind_name),
                    drs_choice_hint(messages, kind_name, kind_names));
    else if (name.length > 0 && !takes_a_name(kind))
        drs_mistake(messages, name, "[%s] takes no name", kind_names[kind]);
    else if (name.length == 0 && kind == DRS_SECTION_FIELD)
        drs_mistake(messages, header, "a field needs a name, as in [field u] or field.u.initial");
    return messages->failed ? NULL : drs_document_open_kind(document, header, kind, name);
}

drs_span drs_key_name(drs_span key)
{
    int depth = 0, length = 0;
    for (; length < key.length && (key.at[length] != '(' || depth > 0); length++)
        depth += (key.at[length] == '{') - (key.at[length] == '}');
    return drs_span_trim((drs_span){key.at, length});
}

/* Where the key is among the section's, or their count. A function is known by its name, whatever its arguments are. */
static int find_entry(drs_document *document, const drs_section *section, drs_span key)
{
    if (takes_any_key(section->kind) && !drs_section_has_key(section->kind, key))
        return number_of(&document->entry_numbers, (int)(section - document->sections), drs_key_name(key),
                         section->entry_count);
    const bool is_built_in = drs_section_has_key(section->kind, key);
    for (int i = 0; i < section->entry_count; i++) {
        const drs_span other = section->entries[i].key;
        if (other.length == key.length && (is_built_in ? strncasecmp : strncmp)(other.at, key.at, key.length) == 0)
            return i;
    }
    return section->entry_count;
}

/* Whether `key` says in another way what `other` does. */
static bool displaces(drs_span key, drs_span other)
{
    static const struct {
        const char *key;
        const char *displaced[12];
    } rivals[] = {
        {"steps", {"end"}},
        {"end", {"steps"}},
        {"initial", {"file", "type", "shape", "axes", "offset", "missing", "skip", "byte_order"}},
        {"file", {"initial"}},
        {"every", {"interval"}},
        {"interval", {"every"}},
        {"at", {"points", "from", "to", "count"}},
        {"points", {"at", "from", "to", "count"}},
        {"from", {"at", "points"}},
        {"to", {"at", "points"}},
        {"count", {"at", "points"}},
    };
    for (size_t i = 0; i < sizeof rivals / sizeof *rivals; i++)
        if (drs_span_is_word(key, rivals[i].key))
            return is_one_of(other, rivals[i].displaced);
    return false;
}

static void remove_displaced(drs_section *section, const drs_entry *entry)
{
    int kept = 0;
    for (int i = 0; i < section->entry_count; i++)
        if (section->entries[i].layer >= entry->layer || !displaces(entry->key, section->entries[i].key))
            section->entries[kept++] = section->entries[i];
    section->entry_count = kept;
}

static bool is_displaced(const drs_section *section, const drs_entry *entry)
{
    for (int i = 0; i < section->entry_count; i++)
        if (section->entries[i].layer > entry->layer && displaces(section->entries[i].key, entry->key))
            return true;
    return false;
}

static void check_key(drs_document *document, const drs_section *section, drs_span key)
{
    drs_messages *messages = document->messages;
    const bool is_free = takes_any_key(section->kind);
    if (key.length == 0)
        drs_mistake(messages, key, "a key is missing before '='");
    else if (!is_free && drs_span_is_word(key, "include"))
        drs_mistake(messages, key, "'include' must stand before the first section");
    else if (!is_free && !drs_section_has_key(section->kind, key) && !memchr(key.at, '{', key.length))
        drs_mistake(messages, key, "unknown key '%.*s' in [%s]%s", DRS_SPAN(key), kind_names[section->kind],
                    drs_choice_hint(messages, key, built_in_keys[section->kind]));
    else if (++document->entry_count > MAX_KEYS)
        drs_mistake(messages, key, "more than the limit of %d keys", MAX_KEYS);
    else if (!is_free && section->entry_count == MAX_BUILT_IN_KEYS)
        drs_mistake(messages, key, "more than the limit of %d keys in this section", MAX_BUILT_IN_KEYS);
}

static void check_replacement(drs_messages *messages, drs_section_kind kind, const drs_entry *lower,
                              const drs_entry *higher)
{
    if (kind == DRS_SECTION_INDICES && drs_span_equals(lower->value, higher->value))
        return;
    check_not_internal(messages, lower->key, drs_key_name(higher->key));
    if (kind == DRS_SECTION_INDICES && drs_origin_of(messages, lower->key) == DRS_FROM_LIBRARY)
        drs_mistake(messages, higher->key,
                    "the index '%.*s' is already defined at %s, and the equations there need it as it is. Choose "
                    "another name",
                    DRS_SPAN(higher->key), drs_place(messages, lower->key));
}

void drs_document_set(drs_document *document, drs_section *section, drs_entry entry)
{
    check_key(document, section, entry.key);
    if (document->messages->failed)
        return;
    if (!takes_any_key(section->kind)) {
        remove_displaced(section, &entry);
        if (is_displaced(section, &entry))
            return;
    }
    const int number = find_entry(document, section, entry.key);
    if (number == section->entry_count) {
        section->entries = drs_grow(section->entries, section->entry_count, sizeof entry);
        section->entries[section->entry_count++] = entry;
        return;
    }
    drs_entry *known = &section->entries[number];
    if (known->layer == entry.layer)
        drs_mistake(document->messages, entry.key, "the key '%.*s' is repeated; it was set at %s", DRS_SPAN(entry.key),
                    drs_place(document->messages, known->key));
    else
        check_replacement(document->messages, section->kind, known->layer < entry.layer ? known : &entry,
                          known->layer < entry.layer ? &entry : known);
    const bool is_added = known->is_added && entry.is_added;
    if (known->layer < entry.layer)
        *known = entry;
    known->is_added = is_added;
}

void drs_document_remove(drs_document *document, const drs_section *section)
{
    drs_section *gone = &document->sections[section - document->sections];
    free(gone->entries);
    memmove(gone, gone + 1, (size_t)(document->sections + --document->section_count - gone) * sizeof *gone);
}

void drs_document_release(drs_document *document)
{
    for (int i = 0; i < document->section_count; i++)
        free(document->sections[i].entries);
    free(document->sections);
    drs_map_release(&document->section_numbers);
    drs_map_release(&document->entry_numbers);
}

const drs_section *drs_document_section(const drs_document *document, drs_section_kind kind)
{
    for (int i = 0; i < document->section_count; i++)
        if (document->sections[i].kind == kind)
            return &document->sections[i];
    drs_section *empty = drs_arena_allocate(document->messages->arena, 1, sizeof *empty);
    empty->kind = kind;
    return empty;
}

drs_span drs_section_title(const drs_section *section)
{
    return section->name.length > 0 ? section->name : drs_span_of(kind_names[section->kind]);
}

int drs_document_count(const drs_document *document, drs_section_kind kind)
{
    int count = 0;
    for (int i = 0; i < document->section_count; i++)
        count += document->sections[i].kind == kind;
    return count;
}

drs_span drs_section_value(const drs_section *section, const char *key)
{
    for (int i = 0; i < section->entry_count; i++)
        if (drs_span_is_word(section->entries[i].key, key))
            return section->entries[i].value;
    return (drs_span){0};
}

drs_span drs_section_require(drs_messages *messages, const drs_section *section, const char *key)
{
    const drs_span value = drs_section_value(section, key);
    if (!value.at)
        drs_mistake(messages, section->header, "[%s%s%s] needs the key '%s'", kind_names[section->kind],
                    section->name.length ? " " : "", drs_span_copy(messages->arena, section->name), key);
    return value.at ? value : drs_span_of("");
}
