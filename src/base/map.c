/* Open addressing with linear probing. The load factor is at most 3/4, so every probe sequence ends
 * at an empty entry. Removal shifts later entries back, so there are no tombstones: no empty entry
 * lies between the entry of a key and its home index, `hash & (capacity - 1)`. */
#include "base/map.h"

#include "base/bits.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

constexpr size_t MIN_CAPACITY = 8;

static uint64_t hash_seed;

/* The priority makes this run before the constructors of a statically linked application. */
[[gnu::constructor(101)]] static void initialize_hash_seed(void)
{
    /* getrandom fails early in boot and in some sandboxes. */
    if (getrandom(&hash_seed, sizeof hash_seed, GRND_NONBLOCK) != sizeof hash_seed)
        hash_seed = (uintptr_t)&hash_seed ^ (uint64_t)time(nullptr) << 32;
}

/* Ids and pointers are the most frequent keys, and a constant size selects XXH3's path statically.
 */
CTK_INLINE uint32_t hash_key(const void *key, size_t key_size)
{
    return key_size == sizeof(uint64_t)
               ? (uint32_t)XXH3_64bits_withSeed(key, sizeof(uint64_t), hash_seed)
               : ctk_hash_key(key, key_size);
}

uint32_t ctk_hash_key(const void *key, size_t key_size)
{
    return (uint32_t)XXH3_64bits_withSeed(key, key_size, hash_seed);
}

/* The shift makes the low bits of the result depend on the high bits of the product. */
static uint64_t mix_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* Reads 8 bytes at a time. The last word may overlap the previous one. */
uint32_t ctk_compute_fingerprint(const void *bytes, size_t size)
{
    const unsigned char *data = bytes;
    uint64_t hash = size, last_word = 0;
    for (size_t i = 0; i + 8 < size; i += 8)
        hash = mix_word(hash, ctk_load_le64(data + i));
    if (size >= 8)
        last_word = ctk_load_le64(data + size - 8);
    for (size_t i = 0; size < 8 && i < size; i++)
        last_word = (last_word | data[i]) << 8;
    return (uint32_t)mix_word(mix_word(hash, last_word), 0);
}

/* Returns the entry of `key`, or else the empty entry at which it would be inserted. */
static struct ctk_map_entry *find_entry(const struct ctk_map *map, const void *key, size_t key_size,
                                        uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct ctk_map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->key_size == key_size &&
                            memcmp(entry->key, key, key_size) == 0))
            return entry;
    }
}

void ctk_map_prefetch(const struct ctk_map *map, const void *key, size_t key_size)
{
    if (map->count)
        __builtin_prefetch(&map->entries[hash_key(key, key_size) & (map->capacity - 1)]);
}

void *ctk_map_find(const struct ctk_map *map, const void *key, size_t key_size)
{
    return map->count ? (void *)find_entry(map, key, key_size, hash_key(key, key_size))->value
                      : nullptr;
}

void *ctk_map_find_string(const struct ctk_map *map, const char *key)
{
    return ctk_map_find(map, key, strlen(key));
}

static bool grow_map(struct ctk_map *map, struct ctk_arena *arena)
{
    size_t capacity = CTK_MAX(map->capacity * 2, MIN_CAPACITY);
    struct ctk_map_entry *entries =
        arena ? CTK_NEW(arena, struct ctk_map_entry, capacity) : calloc(capacity, sizeof *entries);
    if (!entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (!map->entries[i].key)
            continue;
        size_t index = map->entries[i].hash & (capacity - 1);
        while (entries[index].key)
            index = (index + 1) & (capacity - 1);
        entries[index] = map->entries[i];
    }
    if (!arena)
        free(map->entries);
    map->entries = entries;
    map->capacity = capacity;
    return true;
}

bool ctk_map_insert(struct ctk_map *map, struct ctk_arena *arena, const void *key, size_t key_size,
                    const void *value, void **existing)
{
    if (map->count * 4 >= map->capacity * 3 && !grow_map(map, arena))
        return false;
    uint32_t hash = hash_key(key, key_size);
    struct ctk_map_entry *entry = find_entry(map, key, key_size, hash);
    if (existing)
        *existing = (void *)entry->value;
    if (!entry->key) {
        *entry = (struct ctk_map_entry){key, value, (uint32_t)key_size, hash};
        map->count++;
    }
    return true;
}

bool ctk_map_insert_string(struct ctk_map *map, struct ctk_arena *arena, const char *key,
                           const void *value, void **existing)
{
    return ctk_map_insert(map, arena, key, strlen(key), value, existing);
}

void *ctk_map_remove(struct ctk_map *map, const void *key, size_t key_size)
{
    if (!map->count)
        return nullptr;
    struct ctk_map_entry *entry = find_entry(map, key, key_size, hash_key(key, key_size));
    if (!entry->key)
        return nullptr;
    void *value = (void *)entry->value;
    size_t mask = map->capacity - 1, gap = (size_t)(entry - map->entries);
    for (size_t i = (gap + 1) & mask; map->entries[i].key; i = (i + 1) & mask) {
        /* An entry may move back as far as its home index. */
        if (((i - map->entries[i].hash) & mask) >= ((i - gap) & mask)) {
            map->entries[gap] = map->entries[i];
            gap = i;
        }
    }
    map->entries[gap] = (struct ctk_map_entry){};
    map->count--;
    return value;
}

void ctk_map_free(struct ctk_map *map)
{
    free(map->entries);
    *map = (struct ctk_map){};
}

int ctk_find_name_index(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (*names[i] == *name && strcmp(names[i], name) == 0)
            return i;
    return -1;
}
