/* Applies --set SECTION.KEY=VALUE and --set SECTION.NAME.KEY=VALUE to a document. */
#include "model/document.h"

#include <string.h>

/* Setting a key removes the keys that say the same thing in another way. */
static const struct {
    const char *key;
    const char *displaced[6];
} rivals[] = {
    {"steps", {"end"}},
    {"end", {"steps"}},
    {"initial", {"file", "type", "shape", "axes", "offset"}},
    {"file", {"initial"}},
    {"at", {"points", "from", "to", "count"}},
    {"points", {"at", "from", "to", "count"}},
    {"from", {"at", "points"}},
    {"to", {"at", "points"}},
    {"count", {"at", "points"}},
};

static void remove_key(drs_section *section, const char *key)
{
    int kept = 0;
    for (int i = 0; i < section->entry_count; i++)
        if (!drs_span_is_word(section->entries[i].key, key) || !drs_section_has_key(section->kind, drs_span_of(key)))
            section->entries[kept++] = section->entries[i];
    section->entry_count = kept;
}

static void displace_rivals(drs_section *section, drs_span key)
{
    for (size_t i = 0; i < sizeof rivals / sizeof *rivals; i++)
        for (int r = 0; drs_span_is_word(key, rivals[i].key) && rivals[i].displaced[r]; r++)
            remove_key(section, rivals[i].displaced[r]);
}

void drs_document_override(drs_document *document, const char *assignment)
{
    const char *text = drs_messages_add_text(document->messages, "--set", assignment, false);
    const char *equals = strchr(text, '=');
    const char *dot = equals ? memchr(text, '.', equals - text) : NULL;
    if (!dot) {
        drs_mistake(document->messages, drs_span_of(text), "expected SECTION.KEY=VALUE, such as time.steps=10");
        return;
    }
    const drs_span kind = drs_span_trim(drs_span_between(text, dot));
    drs_span key = drs_span_trim(drs_span_between(dot + 1, equals));
    drs_span name = {key.at, 0};
    /* Only a field's keys have dots of their own. */
    const char *name_end =
        drs_span_is_word(kind, "field") ? memchr(key.at, '.', key.length) : memrchr(key.at, '.', key.length);
    if (name_end) {
        name = drs_span_between(key.at, name_end);
        key = drs_span_between(name_end + 1, drs_span_end(key));
    }
    drs_section *section = drs_document_open(document, drs_span_between(text, key.at - 1), kind, name);
    if (!section)
        return;
    const drs_entry entry = {.key = key, .value = drs_span_trim(drs_span_of(equals + 1))};
    drs_document_set(document, section, entry, true);
    displace_rivals(section, key);
}
