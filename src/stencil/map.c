#include "stencil/map.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct drs_map_entry {
    void *key; /* NULL in a free entry */
    size_t key_bytes;
    int value;
};

/* The entry that holds the key, or the free one where it belongs. */
static struct drs_map_entry *locate(const drs_map *map, const void *key, size_t key_bytes)
{
    for (size_t probe = XXH3_64bits(key, key_bytes);; probe++) {
        struct drs_map_entry *entry = &map->entries[probe & (map->capacity - 1)];
        if (!entry->key || (entry->key_bytes == key_bytes && memcmp(entry->key, key, key_bytes) == 0))
            return entry;
    }
}

static void enlarge(drs_map *map)
{
    const drs_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 64;
    map->entries = drs_allocate(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].key)
            *locate(map, old.entries[i].key, old.entries[i].key_bytes) = old.entries[i];
    free(old.entries);
}

int drs_map_get(const drs_map *map, const void *key, size_t key_bytes)
{
    const struct drs_map_entry *entry = map->count ? locate(map, key, key_bytes) : NULL;
    return entry && entry->key ? entry->value : DRS_MAP_ABSENT;
}

int drs_map_insert(drs_map *map, const void *key, size_t key_bytes, int value)
{
    if (2 * map->count >= map->capacity)
        enlarge(map);
    struct drs_map_entry *entry = locate(map, key, key_bytes);
    if (!entry->key) {
        *entry = (struct drs_map_entry){memcpy(drs_allocate(key_bytes, 1), key, key_bytes), key_bytes, value};
        map->count++;
    }
    return entry->value;
}

void drs_map_release(drs_map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->entries[i].key);
    free(map->entries);
    *map = (drs_map){0};
}
