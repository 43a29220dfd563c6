/* A run file as sections of keys, with the overrides applied and the built-in keys checked. */
#ifndef DRS_MODEL_READ_DOCUMENT_H
#define DRS_MODEL_READ_DOCUMENT_H

#include "model/read/messages.h"
#include "stencil/map.h"

enum {
    DRS_MAX_FILE_BYTES = 4 << 20
};

typedef enum {
    DRS_SECTION_GRID,
    DRS_SECTION_TIME,
    DRS_SECTION_PARAMETERS,
    DRS_SECTION_INDICES,
    DRS_SECTION_REQUIRE,
    DRS_SECTION_FIELD,
    DRS_SECTION_EQUATIONS,
    DRS_SECTION_STAGE,
    DRS_SECTION_BACKWARD,
    DRS_SECTION_SOURCE,
    DRS_SECTION_RECEIVERS,
    DRS_SECTION_MONITOR,
    DRS_SECTION_GRADIENT,
    DRS_SECTION_OUTPUT,
    DRS_SECTION_SPECTRUM,
    DRS_SECTION_CASES,
    DRS_SECTION_CHECKPOINT,
    DRS_SECTION_MACHINE,
    DRS_SECTION_KINDS
} drs_section_kind;

/* Each such section makes one of the problem's outputs. */
static inline bool drs_section_is_output(drs_section_kind kind)
{
    return kind == DRS_SECTION_OUTPUT || kind == DRS_SECTION_SPECTRUM;
}

/* A value may run over several lines. Its comments have become blanks. */
typedef struct {
    drs_span key, value;
    int layer;     /* each included file, the run file and each override is one, and replaces the keys of lower ones */
    bool is_added; /* by an override or by a file with includes, where no lower layer has such a key */
} drs_entry;

typedef struct {
    drs_section_kind kind;
    drs_span header, name; /* the name may be empty */
    drs_entry *entries;
    int entry_count;
} drs_section;

typedef struct {
    drs_messages *messages;
    drs_section *sections;
    int section_count;
    int entry_count;
    int layer; /* the highest so far */
    drs_map section_numbers, entry_numbers;
} drs_document;

/* Adds the file as a layer, after passing the value of its `include`, if any, to the function. `name` and `text` must
 * outlive the document. */
void drs_document_read(drs_document *document, const char *name, const char *text, drs_origin origin,
                       void (*include)(void *context, drs_span names), void *context);
void drs_document_override(drs_document *document, const char *assignment);
void drs_document_release(drs_document *document);
/* As a run file, with the sections sorted by kind. Release with free(). */
char *drs_document_text(const drs_document *document);
/* As one line. */
void drs_entry_print(FILE *out, const drs_entry *entry);
/* No section may be opened and no key set after this. */
void drs_document_remove(drs_document *document, const drs_section *section);

/* The section that a header or an override names, made if it is new. NULL after a mistake. */
drs_section *drs_document_open(drs_document *document, drs_span header, drs_span kind, drs_span name);
drs_section *drs_document_open_kind(drs_document *document, drs_span header, drs_section_kind kind, drs_span name);
/* Adds a key. Of two that are the same, or that say the same thing in different ways, that of the higher layer stays.
 * Two of the same in one layer are a mistake, and so is replacing what an included file keeps to itself. */
void drs_document_set(drs_document *document, drs_section *section, drs_entry entry);

/* The first section of a kind, or an empty one. */
const drs_section *drs_document_section(const drs_document *document, drs_section_kind kind);
/* Its name, or without one its kind. */
drs_span drs_section_title(const drs_section *section);
int drs_document_count(const drs_document *document, drs_section_kind kind);

bool drs_section_has_key(drs_section_kind kind, drs_span key); /* a built-in one */
const char *const *drs_section_keys(drs_section_kind kind);
const char *drs_section_kind_name(drs_section_kind kind);

/* A key without the arguments that a function has. */
drs_span drs_key_name(drs_span key);

typedef enum {
    DRS_VALUE_EXPRESSION,
    DRS_VALUE_LIST,
    DRS_VALUE_INPUT_PATH,
    DRS_VALUE_OTHER_PATH,
    DRS_VALUE_OTHER
} drs_value_kind;

drs_value_kind drs_key_value_kind(drs_section_kind kind, drs_span key);

/* The value of a built-in key, or an absent span. */
drs_span drs_section_value(const drs_section *section, const char *key);
/* The same, but absence is a mistake. */
drs_span drs_section_require(drs_messages *messages, const drs_section *section, const char *key);

#endif
