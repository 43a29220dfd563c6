#include "base/memory.h"

#include "base/guard.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void *or_escape(void *block)
{
    if (!block)
        drs_guard_escape("out of memory");
    return block;
}

void *drs_allocate(size_t count, size_t size)
{
    count = count ? count : 1;
    size = size ? size : 1;
    void *block = calloc(count, size);
    if (block)
        return block;
    drs_guard_spend_reserve();
    return or_escape(calloc(count, size));
}

void *drs_try_resize(void *items, size_t count, size_t size)
{
    void *block = reallocarray(items, count, size);
    if (block)
        return block;
    drs_guard_spend_reserve();
    return reallocarray(items, count, size);
}

void *drs_grow(void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so the array is full exactly when count is one, or zero. */
    if (items && (count & (count - 1)))
        return items;
    return or_escape(drs_try_resize(items, count ? 2 * count : 1, size));
}

void *drs_prefer_huge_pages(void *block, size_t bytes)
{
    const size_t huge = 2 << 20, skipped = -(uintptr_t)block % huge;
    if (block && bytes >= skipped + huge)
        (void)madvise((char *)block + skipped, (bytes - skipped) / huge * huge, MADV_HUGEPAGE);
    return block;
}

char *drs_format_list(const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    const size_t bytes = (size_t)vsnprintf(NULL, 0, format, copy) + 1;
    va_end(copy);
    char *text = drs_allocate(bytes, 1);
    vsnprintf(text, bytes, format, arguments);
    return text;
}

char *drs_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = drs_format_list(format, arguments);
    va_end(arguments);
    return text;
}

/* Not open_memstream, which loses text without a sign when it cannot grow. On the heap, since a stream that an escape
 * leaves open is flushed at exit. */
struct drs_text_store {
    char *text;
    size_t length;
    bool is_cut_short;
};

static ssize_t append(void *cookie, const char *data, size_t bytes)
{
    struct drs_text_store *store = cookie;
    char *longer = drs_try_resize(store->text, store->length + bytes + 1, 1);
    store->is_cut_short |= !longer; /* an escape from here would leave the stream locked */
    if (!longer)
        return 0;
    store->text = longer;
    *(char *)mempcpy(longer + store->length, data, bytes) = '\0';
    store->length += bytes;
    return (ssize_t)bytes;
}

FILE *drs_text_open(drs_text *text)
{
    const cookie_io_functions_t functions = {.write = append};
    text->store = drs_allocate(1, sizeof *text->store);
    text->store->text = drs_allocate(1, 1);
    text->stream = fopencookie(text->store, "w", functions);
    if (text->stream)
        return text->stream;
    drs_guard_spend_reserve();
    return text->stream = or_escape(fopencookie(text->store, "w", functions));
}

char *drs_text_close(drs_text *text)
{
    fclose(text->stream);
    const struct drs_text_store store = *text->store;
    free(text->store);
    return or_escape(store.is_cut_short ? NULL : store.text);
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
