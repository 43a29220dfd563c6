#include "model/expand/expand.h"

#include "model/expand/substitute.h"
#include "model/expression/names.h"
#include "model/read/lexer.h"
#include "model/read/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    drs_loader *loader;
    drs_indices indices;
    drs_document *out;
    int64_t bytes;
    int *layers; /* of the entry behind each of the loader's names */
    int layer_count;
} expander;

static bool has_braces(drs_span text)
{
    return memchr(text.at, '{', text.length);
}

static bool defines_names(drs_section_kind kind)
{
    return kind == DRS_SECTION_PARAMETERS || kind == DRS_SECTION_EQUATIONS || kind == DRS_SECTION_STAGE ||
           kind == DRS_SECTION_BACKWARD;
}

/* Lets braces read this parameter, table, helper or function from now on. */
static void declare(expander *self, drs_section_kind kind, const drs_entry *entry)
{
    drs_loader *loader = self->loader;
    if (drs_span_ends_with(entry->key, "'") || drs_section_has_key(kind, entry->key) || loader->messages.failed)
        return;
    drs_name *known = drs_name_find(loader, drs_key_name(entry->key));
    const ptrdiff_t number = known ? known - loader->names : loader->name_count;
    if (!known)
        drs_declare_entry(loader, entry, kind != DRS_SECTION_PARAMETERS);
    for (; self->layer_count < loader->name_count; self->layer_count++) {
        self->layers = drs_grow(self->layers, self->layer_count, sizeof *self->layers);
        self->layers[self->layer_count] = self->layer_count == number ? entry->layer : INT32_MAX;
    }
    if (known && known->is_used && entry->layer > self->layers[number])
        drs_mistake(&loader->messages, entry->key,
                    "an index or braces have already read '%.*s' as it is at %s, so replace it under that very key",
                    DRS_SPAN(known->name), drs_place(&loader->messages, known->name));
    if (known && entry->layer >= self->layers[number]) {
        known->body = entry->value;
        self->layers[number] = entry->layer;
    }
}

/* The index that a stage's `for` names, or DRS_NO_INDEX. */
static int index_of_stage(const expander *self, const drs_section *section)
{
    const drs_span name = section->kind == DRS_SECTION_STAGE ? drs_section_value(section, "for") : (drs_span){0};
    return name.at ? drs_index_named(&self->indices, 0, name) : DRS_NO_INDEX;
}

static void load_indices(expander *self, const drs_section *indices)
{
    const drs_document *document = &self->loader->document;
    const drs_span size = drs_section_value(drs_document_section(document, DRS_SECTION_GRID), "size");
    if (size.at && has_braces(size))
        drs_mistake(&self->loader->messages, size, "the size decides which axes there are, so it cannot use indices");
    drs_declare_grid(self->loader);
    for (const drs_section *section = document->sections; section < document->sections + document->section_count;
         section++)
        for (int i = 0; i < section->entry_count && defines_names(section->kind); i++)
            if (!has_braces(section->entries[i].key))
                declare(self, section->kind, &section->entries[i]);
    if (!self->loader->messages.failed)
        drs_indices_load(&self->indices, indices);
    for (int i = 0; i < document->section_count; i++) {
        const int index = index_of_stage(self, &document->sections[i]);
        self->indices.of_stages |= index == DRS_NO_INDEX ? 0 : 1U << index;
    }
}

static drs_span finish(expander *self, drs_draft_text *draft, drs_span typed)
{
    const bool is_same = !draft->pieces[0].note && drs_span_equals((drs_span){draft->text, draft->length}, typed);
    const drs_span text = is_same ? typed : drs_draft_text_finish(draft, &self->loader->messages);
    drs_draft_text_release(draft);
    self->bytes += text.length;
    if (self->bytes > DRS_MAX_FILE_BYTES)
        drs_mistake(&self->loader->messages, typed, "the expanded file is larger than the limit of %d MiB",
                    DRS_MAX_FILE_BYTES >> 20);
    return text;
}

/* The copies of a title, a key or an item. */
static drs_copies copies_of(expander *self, const drs_binding *outer, drs_span text, drs_bare_rule rule)
{
    drs_index_list free_indices = {0};
    drs_find_free_indices(&self->indices, outer, text, rule, &free_indices);
    return drs_copies_begin(&self->indices, outer, &free_indices, text);
}

/* The next copy of a title or a key. That of s{a,b} with a > b is left out. */
static bool next_name(expander *self, drs_copies *copies, drs_span *name)
{
    while (drs_copies_next(copies)) {
        drs_draft_text draft = {0};
        const uint32_t mirrored =
            drs_substitute(&self->indices, &copies->binding, copies->where, DRS_BARE_IS_TEXT, &draft);
        if (!(mirrored & copies->list.mask)) {
            *name = finish(self, &draft, copies->where);
            return !self->loader->messages.failed;
        }
        drs_draft_text_release(&draft);
    }
    return false;
}

static void check_name(expander *self, drs_span key, bool is_defined)
{
    const drs_span name = drs_key_name(key);
    const int index = is_defined ? drs_index_named(&self->indices, 0, name) : DRS_NO_INDEX;
    if (has_braces(key))
        drs_mistake(&self->loader->messages, key, "braces must close, and read an index of [indices]");
    else if (index != DRS_NO_INDEX)
        drs_mistake(&self->loader->messages, name, "'%.*s' is already an index, defined at %s", DRS_SPAN(name),
                    drs_place(&self->loader->messages, self->indices.items[index].name));
}

static void expand_list(expander *self, const drs_binding *binding, drs_span text, drs_draft_text *draft)
{
    const bool has_brackets = text.at[0] == '[' && drs_span_ends_with(text, "]");
    const drs_list list = drs_read_list(self->loader, text);
    draft->note = binding->note;
    drs_draft_text_copy(draft, (drs_span){text.at, has_brackets});
    const char *gap = "";
    for (int i = 0; i < list.count; i++)
        for (drs_copies copies = copies_of(self, binding, list.items[i], DRS_BARE_IS_INDEX);
             drs_copies_next(&copies);) {
            const int length = draft->length, piece_count = draft->piece_count;
            drs_draft_text_put(draft, list.items[i], gap);
            if (drs_substitute(&self->indices, &copies.binding, list.items[i], DRS_BARE_IS_INDEX, draft) &
                copies.list.mask) {
                draft->length = length;
                draft->piece_count = piece_count;
            } else {
                gap = ", ";
            }
        }
    draft->note = binding->note;
    drs_draft_text_copy(draft, (drs_span){drs_span_end(text) - has_brackets, has_brackets});
}

static drs_span expand_value(expander *self, const drs_binding *binding, drs_section_kind kind, drs_span key,
                             drs_span text)
{
    drs_value_kind value_kind = drs_key_value_kind(kind, key);
    if (defines_names(kind) && text.length > 0 && text.at[0] == '[')
        value_kind = DRS_VALUE_LIST;
    const bool is_path = value_kind == DRS_VALUE_INPUT_PATH || value_kind == DRS_VALUE_OTHER_PATH;
    const drs_bare_rule rule = is_path                         ? DRS_BARE_IS_TEXT
                               : value_kind == DRS_VALUE_OTHER ? DRS_BARE_IF_BOUND
                                                               : DRS_BARE_IS_INDEX;
    drs_index_list free_indices = {0};
    if (value_kind == DRS_VALUE_LIST)
        drs_find_free_indices(&self->indices, binding, text, rule, &free_indices);
    drs_draft_text draft = {0};
    if (free_indices.count > 0)
        expand_list(self, binding, text, &draft);
    else
        drs_substitute(&self->indices, binding, text, rule, &draft);
    return finish(self, &draft, text);
}

/* The indices that are also the names of a function's arguments. */
static uint32_t hidden_by(const expander *self, drs_span key)
{
    uint32_t hidden = 0;
    for (const char *at = drs_span_end(drs_key_name(key)); at < drs_span_end(key); at++) {
        const char *start = at;
        while (at < drs_span_end(key) && drs_is_name_character(*at))
            at++;
        const int index = drs_index_named(&self->indices, 0, drs_span_between(start, at));
        hidden |= index == DRS_NO_INDEX ? 0 : 1U << index;
    }
    return hidden;
}

/* Spells out the values of a stage's index, since the expanded file has no [indices]. */
static void expand_for(expander *self, const drs_binding *outer, const drs_section *typed, drs_entry entry,
                       drs_section *section)
{
    const int number = index_of_stage(self, typed);
    const drs_index *index = &self->indices.items[number];
    drs_index_list in_keys = {0};
    for (int e = 0; e < typed->entry_count; e++)
        drs_find_free_indices(&self->indices, outer, typed->entries[e].key, DRS_BARE_IS_TEXT, &in_keys);
    if (index->is_axis || (in_keys.mask | outer->bound) >> number & 1)
        drs_mistake(&self->loader->messages, entry.value, DRS_ONE_KERNEL_MISTAKE, DRS_SPAN(index->name),
                    DRS_SPAN(index->name));
    char *text = drs_format("%.*s in %" PRId64 ":%" PRId64 ":%" PRId64, DRS_SPAN(index->name), index->first,
                            index->first + index->count * index->stride, index->stride);
    drs_draft_text draft = {0};
    drs_draft_text_put(&draft, entry.value, text);
    free(text);
    entry.value = finish(self, &draft, entry.value);
    drs_document_set(self->out, section, entry);
}

static void expand_entry(expander *self, const drs_binding *outer, const drs_entry *typed, drs_section *section)
{
    drs_entry entry = *typed;
    entry.is_added &= !has_braces(typed->key); /* some copies may well be spare */
    for (drs_copies copies = copies_of(self, outer, typed->key, DRS_BARE_IS_TEXT);
         next_name(self, &copies, &entry.key);) {
        check_name(self, entry.key, !drs_section_has_key(section->kind, entry.key));
        drs_binding binding = copies.binding;
        binding.hidden = hidden_by(self, entry.key);
        entry.value = expand_value(self, &binding, section->kind, entry.key, typed->value);
        drs_document_set(self->out, section, entry);
        if (defines_names(section->kind) && self->indices.count > 0)
            declare(self, section->kind, &entry);
    }
}

static void expand_section(expander *self, const drs_section *typed)
{
    drs_span title = typed->name;
    const bool is_field = typed->kind == DRS_SECTION_FIELD;
    const drs_list titles = is_field ? drs_read_list(self->loader, title) : (drs_list){&title, 1};
    if (titles.count == 0)
        drs_name_check(self->loader, title);
    for (int i = 0; i < titles.count; i++) {
        drs_span name;
        for (drs_copies copies = copies_of(self, &(drs_binding){0}, titles.items[i], DRS_BARE_IS_TEXT);
             next_name(self, &copies, &name);) {
            if (is_field)
                check_name(self, name, true);
            drs_section *section = drs_document_open_kind(self->out, typed->header, typed->kind, name);
            for (int e = 0; section && e < typed->entry_count; e++)
                if (drs_span_is_word(typed->entries[e].key, "for") && index_of_stage(self, typed) != DRS_NO_INDEX)
                    expand_for(self, &copies.binding, typed, typed->entries[e], section);
                else
                    expand_entry(self, &copies.binding, &typed->entries[e], section);
        }
    }
}

/* What only braces or an index read is not misspelt. */
static void keep_used_names(const expander *self, drs_section *section)
{
    for (int i = 0; i < section->entry_count; i++) {
        const drs_name *name = drs_name_find(self->loader, drs_key_name(section->entries[i].key));
        section->entries[i].is_added &= !name || !name->is_used;
    }
}

/* Whether it is a file's rule for an axis that a higher layer has made periodic. */
static bool is_outdated_rule(expander *self, const drs_entry *entry, const drs_entry *periodic)
{
    const int length = (int)strlen("boundary.");
    if (entry->layer >= periodic->layer || entry->key.length <= length ||
        !drs_span_is_word((drs_span){entry->key.at, length}, "boundary."))
        return false;
    bool wraps = false;
    for (int i = 0; i < periodic->value.length; i++)
        wraps |= strncasecmp(&periodic->value.at[i], &entry->key.at[length], 1) == 0;
    return wraps && drs_origin_of(&self->loader->messages, entry->key) != DRS_FROM_OVERRIDE;
}

static void drop_outdated_rules(expander *self)
{
    const drs_section *grid = drs_document_section(self->out, DRS_SECTION_GRID);
    const drs_entry *periodic = NULL;
    for (int i = 0; i < grid->entry_count; i++)
        periodic = drs_span_is_word(grid->entries[i].key, "periodic") ? &grid->entries[i] : periodic;
    for (int s = 0; periodic && s < self->out->section_count; s++) {
        drs_section *section = &self->out->sections[s];
        if (section->kind != DRS_SECTION_FIELD)
            continue;
        int kept = 0;
        for (int i = 0; i < section->entry_count; i++)
            if (!is_outdated_rule(self, &section->entries[i], periodic))
                section->entries[kept++] = section->entries[i];
        section->entry_count = kept;
    }
}

void drs_expand(drs_loader *loader, drs_document *out)
{
    const drs_document *document = &loader->document;
    expander self = {.loader = loader, .indices.loader = loader, .out = out};
    const drs_section *indices = drs_document_section(document, DRS_SECTION_INDICES);
    if (indices->entry_count > 0)
        load_indices(&self, indices);
    /* Parameters come before the equations, and both before what may read their copies in braces. */
    for (int turn = 0; turn < 3; turn++)
        for (int i = 0; i < document->section_count && !loader->messages.failed; i++) {
            const drs_section_kind kind = document->sections[i].kind;
            const int own_turn = kind == DRS_SECTION_PARAMETERS ? 0 : defines_names(kind) ? 1 : 2;
            if (turn == own_turn && kind != DRS_SECTION_INDICES)
                expand_section(&self, &document->sections[i]);
        }
    for (int i = 0; i < out->section_count; i++)
        if (defines_names(out->sections[i].kind))
            keep_used_names(&self, &out->sections[i]);
    drop_outdated_rules(&self);
    free(self.layers);
}
