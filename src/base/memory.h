/* Bookkeeping memory. These calls never return a failure, which base/guard.h deals with instead. Its reserve is small,
 * so whatever grows with the grid comes from calloc or store/buffer.h, and is checked.
 *
 * They may jump out of the function that calls them, so do not call them while holding a lock. */
#ifndef DRS_BASE_MEMORY_H
#define DRS_BASE_MEMORY_H

#include "base/error.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

/* Zeroed and never NULL. Release with free(). */
void *drs_allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* Makes room for item `count` of an array that has only ever been grown by this call, starting from NULL. */
void *drs_grow(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* Like reallocarray, for what grows with the input: NULL if even the reserve does not suffice. */
void *drs_try_resize(void *items, size_t count, size_t size);

/* For a block, or NULL, that is about to be filled: large ones then take far fewer page faults. Returns it. */
void *drs_prefer_huge_pages(void *block, size_t bytes);

/* A new string. Release with free(). */
char *drs_format(const char *format, ...) DRS_PRINTF(1) __attribute__((returns_nonnull));
char *drs_format_list(const char *format, va_list arguments) __attribute__((returns_nonnull));

/* Builds a string through a stream. */
typedef struct {
    FILE *stream;
    struct drs_text_store *store;
} drs_text;

FILE *drs_text_open(drs_text *text) __attribute__((returns_nonnull));
/* Release the string with free(). */
char *drs_text_close(drs_text *text) __attribute__((returns_nonnull));

/* Owns blocks that are all released together. A zeroed struct is an empty arena. */
typedef struct {
    void **blocks;
    size_t count;
} drs_arena;

/* Takes over a block from malloc, or NULL, and returns it. */
void *drs_arena_adopt(drs_arena *arena, void *block);
void *drs_arena_allocate(drs_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void drs_arena_release(drs_arena *arena);

#endif
