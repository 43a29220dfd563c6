/* Applies --set SECTION.KEY=VALUE and --set SECTION.NAME.KEY=VALUE to a document. */
#include "model/read/document.h"

#include <string.h>

void drs_document_override(drs_document *document, const char *assignment)
{
    const char *text = drs_messages_add_text(document->messages, "--set", assignment, DRS_FROM_OVERRIDE);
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
    drs_document_set(document, section,
                     (drs_entry){key, drs_span_trim(drs_span_of(equals + 1)), ++document->layer, true});
}
