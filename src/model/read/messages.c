#include "model/read/messages.h"

#include "base/box.h"
#include "base/host_files.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHOWN_EACH_WAY = 70, /* bytes of a long line, around the caret */
    LONGEST_GUESS = 64
};

char *drs_messages_add_text(drs_messages *messages, const char *name, const char *text, drs_origin origin)
{
    char *working = drs_span_copy(messages->arena, drs_span_of(text));
    messages->texts = drs_grow(messages->texts, messages->text_count, sizeof(drs_input_text));
    messages->texts[messages->text_count++] =
        (drs_input_text){.name = name, .original = text, .working = drs_span_of(working), .origin = origin};
    return working;
}

const char *drs_without_byte_order_mark(const char *text)
{
    return strncmp(text, "\uFEFF", 3) == 0 ? text + 3 : text;
}

const char *drs_read_text_file(drs_messages *messages, const char *path, size_t most_bytes, drs_span where)
{
    size_t bytes = 0;
    char *text = drs_read_file_up_to(path, most_bytes, &bytes);
    const int reason = errno;
    drs_arena_adopt(messages->arena, text);
    if (!text && reason == EFBIG)
        drs_mistake(messages, where, "%s is larger than the limit of %zu MiB", path, most_bytes >> 20);
    else if (!text)
        drs_mistake(messages, where, "cannot read %s: %s", path, strerror(reason));
    else if (strlen(text) != bytes)
        drs_mistake(messages, where, "%s is not plain text; if it is UTF-16 or a spreadsheet, save it as UTF-8", path);
    else
        return drs_without_byte_order_mark(text);
    return NULL;
}

bool drs_check_room(drs_messages *messages, drs_span where, int64_t bytes, const char *what)
{
    void *volatile block = malloc((size_t)bytes + 1); /* volatile, or the compiler takes success for granted */
    if (!block)
        drs_mistake(messages, where, "there is no memory for %s, which may take %s", what,
                    drs_bytes_phrase(bytes).text);
    free(block);
    return !messages->failed;
}

static const drs_input_text *text_of(const drs_messages *messages, drs_span where)
{
    for (int i = 0; i < messages->text_count; i++) {
        const drs_span working = messages->texts[i].working;
        if ((uintptr_t)where.at - (uintptr_t)working.at <= (uintptr_t)working.length)
            return &messages->texts[i];
    }
    return NULL;
}

static const drs_text_piece *piece_at(const drs_input_text *text, ptrdiff_t offset)
{
    const drs_text_piece *piece = text->pieces;
    while (piece + 1 < text->pieces + text->piece_count && piece[1].start <= offset)
        piece++;
    return piece;
}

/* Follows a span back to what was typed. Sets *note, if it lies in a copy for some values of indices. */
static const drs_input_text *typed_text_of(const drs_messages *messages, drs_span *where, const char **note)
{
    const drs_input_text *text = text_of(messages, *where);
    for (; text && text->pieces; text = text_of(messages, *where)) {
        const ptrdiff_t start = where->at - text->working.at, end = start + where->length;
        const drs_text_piece *first = piece_at(text, start), *last = piece_at(text, drs_max(start, end - 1));
        const char *from = first->source.at + (first->is_copy ? start - first->start : 0);
        const char *to = last->source.at + (last->is_copy ? end - last->start : last->source.length);
        *where = drs_span_between(from, to > from ? to : from);
        *note = *note ? *note : first->note;
    }
    return text;
}

/* The number of the line of the original text that holds `at`. */
static int find_line(const drs_input_text *text, const char *at, drs_span *line)
{
    drs_span rest = {text->original, text->working.length};
    *line = rest;
    int number = 1;
    while (drs_next_line(&rest, line) && rest.at <= at && rest.length > 0)
        number++;
    return number;
}

const char *drs_place(drs_messages *messages, drs_span where)
{
    const drs_input_text *text = typed_text_of(messages, &where, &(const char *){NULL});
    if (!text || text->origin == DRS_FROM_OVERRIDE || text->origin == DRS_FROM_CASE)
        return text ? text->name : messages->path;
    drs_span line;
    const int number = find_line(text, text->original + (where.at - text->working.at), &line);
    return drs_arena_adopt(messages->arena, drs_format("%s:%d", text->name, number));
}

/* Such as "run.ini:12: for q = 7". */
static const char *place_and_copy(drs_messages *messages, drs_span where)
{
    const char *note = NULL;
    typed_text_of(messages, &where, &note);
    const char *place = drs_place(messages, where);
    return note ? drs_arena_adopt(messages->arena, drs_format("%s: for %s", place, note)) : place;
}

static bool continues_character(char c)
{
    return ((unsigned char)c & 0xC0) == 0x80;
}

/* The line that holds the span with a caret below it, each after a newline, or "". */
static const char *excerpt(drs_messages *messages, drs_span where)
{
    const drs_input_text *text = typed_text_of(messages, &where, &(const char *){NULL});
    if (!text)
        return "";
    const char *at = text->original + (where.at - text->working.at);
    drs_span line;
    find_line(text, at, &line);
    const char *from = at - drs_min(at - line.at, SHOWN_EACH_WAY);
    const char *to = at + drs_min(drs_span_end(line) - at, SHOWN_EACH_WAY);
    while (from < at && continues_character(*from))
        from++;
    while (to > at && continues_character(*to))
        to--;

    char shown[2 * SHOWN_EACH_WAY + 1] = {0};
    char marks[2 * SHOWN_EACH_WAY + 2] = {0};
    int column = 0;
    for (const char *c = from; c < to; c++) {
        shown[c - from] = iscntrl((unsigned char)*c) ? ' ' : *c;
        if (!continues_character(*c) && c != at && c < at + where.length)
            marks[column++] = c < at ? ' ' : '~';
        else if (c == at)
            marks[column++] = '^';
    }
    if (at >= to)
        marks[column] = '^';
    return drs_arena_adopt(messages->arena, drs_format("\n    %s\n    %s", shown, marks));
}

drs_origin drs_origin_of(const drs_messages *messages, drs_span where)
{
    const drs_input_text *text = typed_text_of(messages, &where, &(const char *){NULL});
    return text ? text->origin : DRS_FROM_ELSEWHERE;
}

bool drs_are_in_one_text(const drs_messages *messages, drs_span one, drs_span other)
{
    const char *note = NULL;
    return typed_text_of(messages, &one, &note) == typed_text_of(messages, &other, &note);
}

void drs_mistake(drs_messages *messages, drs_span where, const char *format, ...)
{
    if (messages->failed)
        return;
    messages->failed = true;
    char cause[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (messages->text_count == 0)
        drs_error_set(messages->err, "%s", cause);
    else
        drs_error_set(messages->err, "%s: %s%s", place_and_copy(messages, where), cause, excerpt(messages, where));
}

void drs_mistake_note(drs_messages *messages, drs_span where, const char *note)
{
    drs_error_set(messages->err, "%s\n%s: %s%s", messages->err->message, place_and_copy(messages, where), note,
                  excerpt(messages, where));
}

void drs_warn(drs_messages *messages, drs_span where, const char *format, ...)
{
    char cause[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    messages->warnings = drs_grow(messages->warnings, messages->warning_count, sizeof(char *));
    messages->warnings[messages->warning_count++] =
        drs_arena_adopt(messages->arena, drs_format("%s: %s", place_and_copy(messages, where), cause));
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring letter case. */
static int edit_distance(drs_span a, drs_span b)
{
    int cost[LONGEST_GUESS + 1][LONGEST_GUESS + 1] = {0};
    for (int i = 0; i <= a.length; i++) {
        for (int j = 0; j <= b.length; j++) {
            int64_t least = i + j;
            if (i > 0 && j > 0)
                least = drs_min(drs_min(cost[i - 1][j], cost[i][j - 1]) + 1,
                                cost[i - 1][j - 1] + !same_letter(a.at[i - 1], b.at[j - 1]));
            if (i > 1 && j > 1 && same_letter(a.at[i - 1], b.at[j - 2]) && same_letter(a.at[i - 2], b.at[j - 1]))
                least = drs_min(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (int)least;
        }
    }
    return cost[a.length][b.length];
}

void drs_guess_consider(drs_guess *guess, drs_span candidate)
{
    if (guess->word.length > LONGEST_GUESS || candidate.length > LONGEST_GUESS)
        return;
    if (drs_is_internal(candidate) && !drs_is_internal(guess->word))
        return;
    const int distance = edit_distance(guess->word, candidate);
    const bool is_close = 3 * (int64_t)distance <= drs_max(guess->word.length, candidate.length) + 1;
    if (is_close && (!guess->best.at || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}

const char *drs_guess_hint(drs_messages *messages, const drs_guess *guess)
{
    if (!guess->best.at)
        return "";
    return drs_arena_adopt(messages->arena, drs_format("; did you mean '%.*s'?", DRS_SPAN(guess->best)));
}

const char *drs_choice_hint(drs_messages *messages, drs_span word, const char *const *choices)
{
    drs_guess guess = {.word = word};
    const char *all = "; the choices are";
    for (int i = 0; choices[i]; i++) {
        drs_guess_consider(&guess, drs_span_of(choices[i]));
        all = drs_arena_adopt(messages->arena, drs_format("%s%s %s", all, i ? "," : "", choices[i]));
    }
    return guess.best.at ? drs_guess_hint(messages, &guess) : all;
}

const char *drs_comma_hint(drs_span span)
{
    for (int i = 1; i + 1 < span.length; i++)
        if (span.at[i] == ',' && drs_is_digit(span.at[i - 1]) && drs_is_digit(span.at[i + 1]))
            return " (if this is a decimal comma, write a point; commas only separate values)";
    return "";
}
