/* Values kept under the XDG cache folder, which many ranks and jobs may share. Failures count as misses. Thread-safe.
 */
#ifndef DRS_KERNEL_CACHE_H
#define DRS_KERNEL_CACHE_H

#include <stdbool.h>
#include <stddef.h>

/* The key is the NULL-terminated list of strings. Returns a block to free(), or NULL if absent or damaged. */
void *drs_cache_read(const char *const *key, size_t *bytes);

/* Returns whether the value was stored. */
bool drs_cache_write(const char *const *key, const void *value, size_t bytes);

#endif
