/* The allocator of parsers and compilers. No operation returns null: if memory runs out, it calls
 * longjmp(*target, CTK_ERR_MEMORY). The code between the setjmp and the allocation must therefore
 * own nothing but arenas. All other code uses base/memory.h and checks each result. */
#ifndef CTK_BASE_JUMP_ALLOCATOR_H
#define CTK_BASE_JUMP_ALLOCATOR_H

#include "base/map.h"

#include <setjmp.h>
#include <string.h>

/* Owns neither member. */
struct ctk_jump_allocator {
    struct ctk_arena *arena;
    jmp_buf *target;
};

[[noreturn]] void ctk_jump_out_of_memory(const struct ctk_jump_allocator *allocator);

/* Returns `count` zeroed elements of `size` bytes. */
[[gnu::returns_nonnull]] static inline void *
ctk_must_allocate(const struct ctk_jump_allocator *allocator, size_t count, size_t size)
{
    void *elements = ctk_arena_allocate(allocator->arena, count, size);
    if (!elements)
        ctk_jump_out_of_memory(allocator);
    return elements;
}

/* Returns a copy of `size` bytes, followed by a null byte. */
[[gnu::returns_nonnull]] static inline void *
ctk_must_copy(const struct ctk_jump_allocator *allocator, const void *bytes, size_t size)
{
    void *copy = ctk_arena_copy(allocator->arena, bytes, size);
    if (!copy)
        ctk_jump_out_of_memory(allocator);
    return copy;
}

static inline char *ctk_must_copy_string(const struct ctk_jump_allocator *allocator,
                                         const char *string)
{
    return ctk_must_copy(allocator, string, strlen(string));
}

[[gnu::returns_nonnull]] char *ctk_must_format(const struct ctk_jump_allocator *allocator,
                                               const char *format, ...) CTK_PRINTF(2);

#define CTK_MUST_NEW(allocator, type, count)                                                       \
    ((type *)ctk_must_allocate(allocator, count, sizeof(type)))

#define CTK_MUST_RESERVE(allocator, vector, min_capacity)                                          \
    (CTK_RESERVE((allocator)->arena, vector, min_capacity) ? (void)0                               \
                                                           : ctk_jump_out_of_memory(allocator))

#define CTK_MUST_PUSH(allocator, vector, ...)                                                      \
    (CTK_TRY_PUSH((allocator)->arena, vector, __VA_ARGS__) ? (void)0                               \
                                                           : ctk_jump_out_of_memory(allocator))

/* Inserts `value` and returns null. If `key` is present, returns its value and changes nothing. */
static inline void *ctk_map_must_insert(struct ctk_map *map,
                                        const struct ctk_jump_allocator *allocator, const void *key,
                                        size_t key_size, const void *value)
{
    void *existing;
    if (!ctk_map_insert(map, allocator->arena, key, key_size, value, &existing))
        ctk_jump_out_of_memory(allocator);
    return existing;
}

static inline void *ctk_map_must_insert_string(struct ctk_map *map,
                                               const struct ctk_jump_allocator *allocator,
                                               const char *key, const void *value)
{
    return ctk_map_must_insert(map, allocator, key, strlen(key), value);
}

#endif
