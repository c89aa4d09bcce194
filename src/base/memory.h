/* Arenas, for objects that are freed together, and growable arrays. Allocation failures are
 * returned; base/jump_allocator.h has the variants for parsers and compilers. */
#ifndef CTK_BASE_MEMORY_H
#define CTK_BASE_MEMORY_H

#include "base/compiler.h"

#include <stdarg.h>
#include <stddef.h>

/* A zeroed arena is empty. CTK_BUFFER_PADDING bytes after any allocation are readable. */
struct ctk_arena {
    struct ctk_arena_block *blocks;
    char *next;
    size_t free_size;
};

/* Returns `count` zeroed elements of `size` bytes, aligned to 8 bytes, or null if memory runs
 * out. */
[[nodiscard]] void *ctk_arena_allocate(struct ctk_arena *arena, size_t count, size_t size);
/* Returns a copy of `size` bytes followed by a null byte, or null if memory runs out. */
[[nodiscard]] void *ctk_arena_copy(struct ctk_arena *arena, const void *bytes, size_t size);
/* Both return the formatted string, or null if memory runs out. */
[[nodiscard]] char *ctk_arena_format(struct ctk_arena *arena, const char *format, ...)
    CTK_PRINTF(2);
[[nodiscard, gnu::format(printf, 2, 0)]] char *
ctk_arena_vformat(struct ctk_arena *arena, const char *format, va_list arguments);
/* Invalidates every allocation, and keeps the newest block for reuse. */
void ctk_arena_reset(struct ctk_arena *arena);
/* Frees every block, and leaves the arena empty. */
void ctk_arena_free(struct ctk_arena *arena);

#define CTK_NEW(arena, type, count) ((type *)ctk_arena_allocate(arena, count, sizeof(type)))

/* A growable array. A zeroed one is empty. */
#define CTK_VECTOR(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Grows the array whose pointer is at `items` to at least `min_capacity` items of `item_size`
 * bytes. It allocates from `arena`, or from the heap if `arena` is null. Returns false, with the
 * array unchanged, if memory runs out. */
[[nodiscard]] bool ctk_grow_array(struct ctk_arena *arena, void *items, size_t *capacity,
                                  size_t min_capacity, size_t item_size);

/* Evaluates to false if memory runs out. */
#define CTK_RESERVE(arena, vector, min_capacity)                                                   \
    ((min_capacity) <= (vector).capacity ||                                                        \
     ctk_grow_array(arena, &(vector).items, &(vector).capacity, min_capacity,                      \
                    sizeof *(vector).items))

/* Appends an item. Evaluates to false if memory runs out. */
#define CTK_TRY_PUSH(arena, vector, ...)                                                           \
    (CTK_RESERVE(arena, vector, (vector).count + 1) &&                                             \
     ((vector).items[(vector).count] = (__VA_ARGS__), (vector).count++, true))

/* Like qsort, but `items` may be null if `count` is 0. */
void ctk_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

#define CTK_SORT(vector, compare)                                                                  \
    ctk_sort((void *)(vector).items, (vector).count, sizeof *(vector).items, compare)

/* Copies the public options struct `options`, whose first member is its size, over `defaults`.
 * Members that an older caller lacks keep their defaults. Does nothing if `options` is null. */
void ctk_copy_options(void *defaults, size_t defaults_size, const void *options);

#endif
