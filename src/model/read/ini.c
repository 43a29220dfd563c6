/* Reads the lines of a run file into a document.
 *
 * inih splits the lines that hold a key. It cuts long lines short, takes any indented line for a continuation and hides
 * empty sections, so its reader keeps comments, headers and continuations to itself, and values are taken from the text
 * rather than from inih's buffer. */
#include "model/read/document.h"

#include <ini.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    drs_document *document;
    drs_span rest;
    drs_span key_line;    /* with inih, until its handler takes it */
    drs_section *section; /* or NULL before the first header */
    bool may_continue;    /* `entry`, or before the first header `included` */
    drs_entry entry;      /* above, which is set once its value has ended; absent without a key */
    drs_span included;    /* the value of `include`, or absent */
    void (*include)(void *context, drs_span names);
    void *context;
    bool is_outermost;
    int layer; /* 0 until the included files have been read */
} line_reader;

/* Where a quotation that starts at `at` ends, or `at`. A prime follows a name, so it starts none. */
static char *skip_quotation(char *at, drs_span line)
{
    const bool opens = (*at == '"' || *at == '\'') && at > line.at && (drs_is_blank(at[-1]) || strchr("=,", at[-1]));
    char *close = opens ? memchr(at + 1, *at, drs_span_end(line) - at - 1) : NULL;
    return close ? close : at;
}

static void blank_comments(char *text)
{
    drs_span rest = drs_span_of(text);
    for (drs_span line; drs_next_line(&rest, &line);) {
        for (char *at = text + (line.at - text); at < drs_span_end(line); at++) {
            if ((*at == ';' || *at == '#') && (at == line.at || drs_is_blank(at[-1])))
                memset(at, ' ', drs_span_end(line) - at);
            if (strncmp(at, "\u00A0", 2) == 0) /* a no-break space, as text pasted from a web page has */
                memset(at, ' ', 2);
            at = skip_quotation(at, line);
        }
    }
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && drs_is_blank(*at))
        at++;
    return at;
}

/* name =, name' = or name(a, b) = */
static bool begins_like_key(drs_span line)
{
    const char *end = drs_span_end(line);
    const char *at = line.at;
    for (int depth = 0; at < end && (depth > 0 || drs_is_name_character(*at) || *at == '.' || *at == '{'); at++)
        depth += (*at == '{') - (*at == '}');
    if (at == line.at)
        return false;
    at = skip_blanks(at, end);
    const char *close = at < end && *at == '(' ? memchr(at, ')', end - at) : NULL;
    if (close || (at < end && *at == '\''))
        at = skip_blanks((close ? close : at) + 1, end);
    return at < end && at[0] == '=' && at[1] != '=';
}

/* Unlike a table or an offset that was carried over to a new line. */
static bool begins_like_section(drs_span line)
{
    const char *first = skip_blanks(line.at + 1, drs_span_end(line));
    const bool has_title =
        drs_span_end(line) - first > 5 && drs_span_is_word((drs_span){first, 5}, "field") && drs_is_blank(first[5]);
    int depth = 0;
    for (const char *at = first; at < drs_span_end(line) && !has_title; at++) {
        depth += (*at == '{') - (*at == '}');
        if (*at == ',' && depth == 0)
            return false;
    }
    return line.at[0] == '[' && drs_is_name((drs_span){first, 1});
}

static void begin_layer(line_reader *reader)
{
    if (reader->layer > 0)
        return;
    if (reader->included.at && !reader->document->messages->failed)
        reader->include(reader->context, reader->included);
    reader->layer = ++reader->document->layer;
}

static void read_header(line_reader *reader, drs_span line)
{
    drs_messages *messages = reader->document->messages;
    const char *close = memchr(line.at, ']', line.length);
    if (!close) {
        drs_mistake(messages, (drs_span){drs_span_end(line), 0}, "a ']' is missing after the section's name");
        return;
    }
    const drs_span after = drs_span_trim(drs_span_between(close + 1, drs_span_end(line)));
    if (after.length > 0 && !strchr(";#", after.at[0]))
        drs_mistake(messages, after, "text after a section's header; keys go on lines of their own");
    const drs_span inside = drs_span_trim(drs_span_between(line.at + 1, close));
    drs_span kind = {inside.at, 0};
    while (kind.length < inside.length && !drs_is_blank(inside.at[kind.length]))
        kind.length++;
    const drs_span name = drs_span_trim(drs_span_between(drs_span_end(kind), drs_span_end(inside)));
    begin_layer(reader);
    reader->section = drs_document_open(reader->document, drs_span_between(line.at, close + 1), kind, name);
    reader->may_continue = false;
}

static void end_entry(line_reader *reader)
{
    if (reader->entry.key.at)
        drs_document_set(reader->document, reader->section, reader->entry);
    reader->entry.key.at = NULL;
}

static char *next_key_line(char *buffer, int buffer_bytes, void *context)
{
    line_reader *reader = context;
    drs_messages *messages = reader->document->messages;
    if (reader->key_line.at)
        drs_mistake(messages, reader->key_line,
                    "expected 'key = value' or '[section]'; a line that continues a value must be indented");
    for (drs_span whole; !messages->failed && drs_next_line(&reader->rest, &whole);) {
        const drs_span line = drs_span_trim(whole);
        if (line.length == 0)
            continue;
        if (line.at > whole.at && reader->may_continue && !begins_like_key(line) && !begins_like_section(line)) {
            drs_span *value = reader->section ? &reader->entry.value : &reader->included;
            *value = drs_span_trim(drs_span_between(value->at, drs_span_end(line)));
        } else if (line.at[0] == '[') {
            end_entry(reader);
            read_header(reader, line);
        } else {
            end_entry(reader);
            reader->key_line = line;
            /* inih asks for the rest of a line that fills its buffer without a newline. */
            const int room = buffer_bytes - 2;
            snprintf(buffer, buffer_bytes, "%.*s\n", line.length < room ? line.length : room, line.at);
            return buffer;
        }
    }
    return NULL;
}

static int take_key(void *context, const char *section, const char *name, const char *value)
{
    (void)section;
    (void)value;
    line_reader *reader = context;
    const drs_span line = reader->key_line;
    const drs_span key = {line.at, (int)strlen(name)};
    const char *separator = skip_blanks(drs_span_end(key), drs_span_end(line));
    if (*separator != '=' && *separator != ':')
        return 0; /* inih has skipped a stray byte-order mark */
    const drs_span text = drs_span_trim(drs_span_between(separator + 1, drs_span_end(line)));
    drs_messages *messages = reader->document->messages;
    if (reader->section)
        reader->entry = (drs_entry){key, text, reader->layer, reader->is_outermost && reader->included.at};
    else if (!drs_span_is_word(key, "include"))
        drs_mistake(messages, key, "this key comes before any [section]");
    else if (reader->included.at)
        drs_mistake(messages, key, "the key 'include' is repeated; name all the files in one, with blanks between");
    else
        reader->included = text;
    reader->key_line.at = NULL;
    reader->may_continue = true;
    return 1;
}

void drs_document_read(drs_document *document, const char *name, const char *text, drs_origin origin,
                       void (*include)(void *context, drs_span names), void *context)
{
    char *working = drs_messages_add_text(document->messages, name, text, origin);
    blank_comments(working);
    line_reader reader = {.document = document,
                          .rest = drs_span_of(working),
                          .include = include,
                          .context = context,
                          .is_outermost = origin == DRS_FROM_RUN_FILE};
    /* The reader reports each line that the handler has not taken. */
    ini_parse_stream(next_key_line, &reader, take_key, &reader);
    end_entry(&reader);
    begin_layer(&reader);
}
