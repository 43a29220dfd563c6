#include "base/memory.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static void *or_exit(void *block)
{
    if (!block) {
        fputs("drsolve: out of memory\n", stderr);
        _Exit(DRS_FAILED);
    }
    return block;
}

void *drs_allocate(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *drs_grow(void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so the array is full exactly when count is one, or zero. */
    if (items && (count & (count - 1)))
        return items;
    return or_exit(reallocarray(items, count ? 2 * count : 1, size));
}

char *drs_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_exit(length < 0 ? NULL : text);
}

FILE *drs_text_open(drs_text *text)
{
    text->stream = or_exit(open_memstream(&text->text, &text->length));
    return text->stream;
}

char *drs_text_close(drs_text *text)
{
    const bool complete = !ferror(text->stream);
    return or_exit(fclose(text->stream) == 0 && complete ? text->text : NULL);
}

void *drs_arena_adopt(drs_arena *arena, void *block)
{
    arena->blocks = drs_grow(arena->blocks, arena->count, sizeof(void *));
    arena->blocks[arena->count++] = block;
    return block;
}

void *drs_arena_allocate(drs_arena *arena, size_t count, size_t size)
{
    return drs_arena_adopt(arena, drs_allocate(count, size));
}

void drs_arena_release(drs_arena *arena)
{
    for (size_t i = 0; i < arena->count; i++)
        free(arena->blocks[i]);
    free(arena->blocks);
    *arena = (drs_arena){0};
}
