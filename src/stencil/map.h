/* A hash table from strings of bytes to numbers. A zeroed struct is an empty map. */
#ifndef DRS_STENCIL_MAP_H
#define DRS_STENCIL_MAP_H

#include <stddef.h>

enum {
    DRS_MAP_ABSENT = -1
};

typedef struct {
    struct drs_map_entry *entries;
    size_t count, capacity;
} drs_map;

int drs_map_get(const drs_map *map, const void *key, size_t key_bytes);
/* Copies the key. Returns the value that the key had already, or else `value`, which it now has. */
int drs_map_insert(drs_map *map, const void *key, size_t key_bytes, int value);
void drs_map_release(drs_map *map);

#endif
