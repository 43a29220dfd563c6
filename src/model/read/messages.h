/* The texts that a problem is read from, and messages that point into them.
 *
 * Only the first mistake is kept. Readers go on with harmless values after it, and check `failed` before they rely on
 * what they have read. */
#ifndef DRS_MODEL_READ_MESSAGES_H
#define DRS_MODEL_READ_MESSAGES_H

#include "model/read/span.h"

#include <stdint.h>

/* A stretch of a text that was made from others. */
typedef struct {
    int start;
    bool is_copy; /* of its source, character by character; else it stands for it */
    drs_span source;
    const char *note; /* the values of indices, or NULL */
} drs_text_piece;

typedef enum {
    DRS_FROM_ELSEWHERE, /* a file of data, or lines that the program has written */
    DRS_FROM_RUN_FILE,
    DRS_FROM_INCLUDE, /* a file of the user's */
    DRS_FROM_LIBRARY,
    DRS_FROM_OVERRIDE,
    DRS_FROM_CASE /* a value in a row of [cases] */
} drs_origin;

/* Either typed, or made of pieces by model/read/draft_text.h. */
typedef struct {
    const char *name;
    const char *original;
    drs_span working; /* a copy of the same length, which spans point into */
    drs_origin origin;
    const drs_text_piece *pieces;
    int piece_count;
} drs_input_text;

typedef struct {
    drs_arena *arena;
    drs_error *err;
    bool failed;
    const char *path; /* blamed when a span lies in no text */
    drs_input_text *texts;
    int text_count;
    const char **warnings;
    int warning_count;
} drs_messages;

/* Returns the working copy. `name` and `text` must outlive the messages. */
char *drs_messages_add_text(drs_messages *messages, const char *name, const char *text, drs_origin origin);

const char *drs_without_byte_order_mark(const char *text);

/* The file's text without a byte-order mark, in the arena, or NULL after a mistake that is blamed on `where`. */
const char *drs_read_text_file(drs_messages *messages, const char *path, size_t most_bytes, drs_span where);

/* Before a step that allocates about this much unchecked. Returns whether all is well so far. */
bool drs_check_room(drs_messages *messages, drs_span where, int64_t bytes, const char *what);

void drs_mistake(drs_messages *messages, drs_span where, const char *format, ...) DRS_PRINTF(3);
/* Adds a line to the mistake just recorded. */
void drs_mistake_note(drs_messages *messages, drs_span where, const char *note);
void drs_warn(drs_messages *messages, drs_span where, const char *format, ...) DRS_PRINTF(3);
/* Such as "run.ini:12", in the arena. */
const char *drs_place(drs_messages *messages, drs_span where);
drs_origin drs_origin_of(const drs_messages *messages, drs_span where);
bool drs_are_in_one_text(const drs_messages *messages, drs_span one, drs_span other);

/* Such a name is for the use of the file that defines it. No hint offers it, and no including file may replace it. */
static inline bool drs_is_internal(drs_span name)
{
    return name.length > 0 && name.at[0] == '_';
}

/* Finds the candidate that a mistyped word most likely meant. Set `word` and zero the rest. */
typedef struct {
    drs_span word, best;
    int distance;
} drs_guess;

void drs_guess_consider(drs_guess *guess, drs_span candidate);
/* "; did you mean 'best'?", or "" if nothing came close. */
const char *drs_guess_hint(drs_messages *messages, const drs_guess *guess);
/* The same for a NULL-terminated list of words, which are all named if none is close. */
const char *drs_choice_hint(drs_messages *messages, drs_span word, const char *const *choices);

/* A remark on decimal commas if the span has a comma between digits, else "". */
const char *drs_comma_hint(drs_span span);

#endif
