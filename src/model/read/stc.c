/* Translates a DRStencil stencil file into a run file. The format is a sequence of words: `L n` (3D only; the slowest
 * axis), `M n`, `N n` (the fastest), `iterations n`, then `stencil` and rows of offsets, slowest first, and a weight.
 */
#include "model/loader.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    KEY_L,
    KEY_M,
    KEY_N,
    KEY_ITERATIONS,
    KEY_STENCIL,
    TAPS_PER_BRACKET = 64 /* keeps a long stencil within the limit on operations in a row */
};

static const char *const keys[] = {"L", "M", "N", "iterations", "stencil", NULL};

typedef struct {
    drs_messages *messages;
    drs_span rest;
    double values[KEY_STENCIL];
    bool is_given[KEY_STENCIL];
} stc_reader;

/* Empty at the end. */
static drs_span next_word(stc_reader *self)
{
    self->rest = drs_span_trim(self->rest);
    drs_span word = {self->rest.at, 0};
    while (word.length < self->rest.length && !drs_is_blank(word.at[word.length]))
        word.length++;
    self->rest = drs_span_between(drs_span_end(word), drs_span_end(self->rest));
    return word;
}

static bool is_number(drs_span word, double *value)
{
    char *end = NULL;
    *value = strtod(word.at, &end);
    return word.length > 0 && end == drs_span_end(word) && isfinite(*value);
}

static double read_whole(stc_reader *self, const char *what, double least, double most)
{
    const drs_span word = next_word(self);
    double value = 0;
    if (!is_number(word, &value) || value != floor(value) || value < least || value > most)
        drs_mistake(self->messages, word, "expected %s, a whole number from %.0f to %.0f", what, least, most);
    return value;
}

static void skip_unknown_key(stc_reader *self, drs_span word)
{
    double value = 0;
    if (is_number(word, &value)) {
        drs_mistake(self->messages, word, "expected a key, or the word 'stencil' before the rows of offsets");
        return;
    }
    stc_reader ahead = *self;
    if (is_number(next_word(&ahead), &value))
        *self = ahead;
    if (self->messages->warning_count > 16)
        drs_mistake(self->messages, word, "too many unknown keys for a stencil file");
    drs_warn(self->messages, word, "the unknown key '%.*s' is ignored%s", DRS_SPAN(word),
             drs_choice_hint(self->messages, word, keys));
}

static void read_keys(stc_reader *self)
{
    while (!self->messages->failed) {
        const drs_span word = next_word(self);
        int key = 0;
        while (keys[key] && !drs_span_is_word(word, keys[key]))
            key++;
        if (key == KEY_STENCIL)
            break;
        if (word.length == 0) {
            drs_mistake(self->messages, word, "the word 'stencil' and the rows of offsets are missing");
        } else if (!keys[key]) {
            skip_unknown_key(self, word);
        } else {
            if (self->is_given[key])
                drs_mistake(self->messages, word, "the key '%s' is repeated", keys[key]);
            self->is_given[key] = true;
            self->values[key] = key == KEY_ITERATIONS
                                    ? read_whole(self, "the number of steps", 0, (double)drs_max_steps)
                                    : read_whole(self, "a size", 1, DRS_MAX_SIZE);
        }
    }
    for (int key = KEY_M; key <= KEY_N; key++)
        if (!self->is_given[key])
            drs_mistake(self->messages, (drs_span){0}, "the size '%s' is missing", keys[key]);
}

static void print_tap(stc_reader *self, int dimensions, FILE *out)
{
    double offset[DRS_AXES] = {0};
    for (int axis = dimensions - 1; axis >= 0; axis--)
        offset[axis] =
            read_whole(self, dimensions == 3 ? "one of three offsets" : "one of two offsets (there is no 'L')",
                       -DRS_MAX_REACH, DRS_MAX_REACH);
    const drs_span word = next_word(self);
    double weight = 0;
    if (!is_number(word, &weight))
        drs_mistake(self->messages, word, "expected a coefficient after the %d offsets%s", dimensions,
                    drs_comma_hint(word));
    fprintf(out, "%.17g * u[%.0f", weight, offset[0]);
    for (int axis = 1; axis < dimensions; axis++)
        fprintf(out, ", %.0f", offset[axis]);
    fputc(']', out);
}

static void print_run_file(stc_reader *self, FILE *out)
{
    fprintf(out, "[grid]\nsize = %.0f %.0f", self->values[KEY_N], self->values[KEY_M]);
    if (self->is_given[KEY_L])
        fprintf(out, " %.0f", self->values[KEY_L]);
    /* A stencil file has no time step to correct, and its weights are often arbitrary. */
    fputs("\n\n[time]\nallow_unstable = yes", out);
    if (self->is_given[KEY_ITERATIONS])
        fprintf(out, "\nsteps = %.0f", self->values[KEY_ITERATIONS]);
    fputs("\n\n[field u]\ninitial = random(1)\nboundary = fixed\n\n[equations]\nu' = (", out);
    print_tap(self, 2 + self->is_given[KEY_L], out);
    for (int taps = 1; drs_span_trim(self->rest).length > 0 && !self->messages->failed; taps++) {
        fputs(taps % TAPS_PER_BRACKET ? "\n    + " : ")\n    + (", out);
        print_tap(self, 2 + self->is_given[KEY_L], out);
    }
    fputs(")\n", out);
}

const char *drs_translate_stc(drs_messages *messages, const char *path, const char *text)
{
    stc_reader self = {.messages = messages,
                       .rest = drs_span_of(drs_messages_add_text(messages, path, text, DRS_FROM_ELSEWHERE))};
    read_keys(&self);
    drs_text translation;
    print_run_file(&self, drs_text_open(&translation));
    const char *run_file = drs_arena_adopt(messages->arena, drs_text_close(&translation));
    return messages->failed ? NULL : run_file;
}
