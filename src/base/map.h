/* A hash table from byte strings to non-null pointers. */
#ifndef CTK_BASE_MAP_H
#define CTK_BASE_MAP_H

#include "base/memory.h"

#include <stdint.h>

struct ctk_map_entry {
    const void *key; /* null in an empty entry, as is `value` */
    const void *value;
    uint32_t key_size, hash;
};

/* A zeroed map is empty. Keys are not copied, so each must outlive its entry. The order of
 * `entries` differs from run to run: no output may depend on it. */
struct ctk_map {
    struct ctk_map_entry *entries;
    size_t count, capacity; /* `capacity` is 0 or a power of two */
};

/* The hash for hash tables. It is seeded at random once per process, so that a trace cannot be
 * prepared with colliding keys. */
uint32_t ctk_hash_key(const void *key, size_t key_size);
/* An unseeded hash, the same in every run and on every host, for comparing or ordering contents. */
uint32_t ctk_compute_fingerprint(const void *bytes, size_t size);

/* Prefetches the first entry that a lookup of `key` probes. */
void ctk_map_prefetch(const struct ctk_map *map, const void *key, size_t key_size);

/* Returns the value of `key`, or null if it is absent. */
void *ctk_map_find(const struct ctk_map *map, const void *key, size_t key_size);
void *ctk_map_find_string(const struct ctk_map *map, const char *key);

/* Inserts `value` unless `key` is present. If `existing` is not null, it receives the value that
 * `key` already had, or null. The entries are allocated from `arena`, or from the heap if `arena`
 * is null in every call. Returns false, with the map unchanged, if memory runs out. */
[[nodiscard]] bool ctk_map_insert(struct ctk_map *map, struct ctk_arena *arena, const void *key,
                                  size_t key_size, const void *value, void **existing);
[[nodiscard]] bool ctk_map_insert_string(struct ctk_map *map, struct ctk_arena *arena,
                                         const char *key, const void *value, void **existing);

/* Removes `key` and returns its value, or null if it is absent. Other entries may move. */
void *ctk_map_remove(struct ctk_map *map, const void *key, size_t key_size);

/* Frees the entries of a map that allocates from the heap, and leaves it empty. */
void ctk_map_free(struct ctk_map *map);

/* Returns the index of `name` in the null-terminated array `names`, or -1. */
int ctk_find_name_index(const char *const *names, const char *name);

#endif
