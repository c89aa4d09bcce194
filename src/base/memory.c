#include "base/memory.h"

#include <ctfkit/common.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Block sizes double from a small minimum, because each of thousands of traces has an arena. */
constexpr size_t MIN_BLOCK_SIZE = 1 << 10;
constexpr size_t MAX_DEFAULT_BLOCK_SIZE = 1 << 20;
constexpr size_t ALIGNMENT = 8;

struct ctk_arena_block {
    struct ctk_arena_block *previous;
    size_t size;
    alignas(ALIGNMENT) char bytes[];
};

static void *allocate_uninitialized(struct ctk_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return nullptr;
    size = (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
    if (size > arena->free_size || !arena->blocks) {
        size_t default_size = arena->blocks ? arena->blocks->size * 2 : MIN_BLOCK_SIZE;
        size_t block_size = CTK_MAX(size, CTK_MIN(default_size, MAX_DEFAULT_BLOCK_SIZE));
        struct ctk_arena_block *block = malloc(sizeof *block + block_size + CTK_BUFFER_PADDING);
        if (!block)
            return nullptr;
        block->previous = arena->blocks;
        block->size = block_size;
        arena->blocks = block;
        arena->next = block->bytes;
        arena->free_size = block_size;
    }
    void *result = arena->next;
    arena->next += size;
    arena->free_size -= size;
    return result;
}

void *ctk_arena_allocate(struct ctk_arena *arena, size_t count, size_t size)
{
    size_t total_size;
    if (ckd_mul(&total_size, count, size))
        return nullptr;
    void *result = allocate_uninitialized(arena, total_size);
    return result ? memset(result, 0, total_size) : nullptr;
}

void *ctk_arena_copy(struct ctk_arena *arena, const void *bytes, size_t size)
{
    char *copy = allocate_uninitialized(arena, size + 1);
    if (!copy)
        return nullptr;
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = 0;
    return copy;
}

char *ctk_arena_vformat(struct ctk_arena *arena, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    size_t size = (size_t)vsnprintf(nullptr, 0, format, copy) + 1;
    va_end(copy);
    char *text = allocate_uninitialized(arena, size);
    if (text)
        vsnprintf(text, size, format, arguments);
    return text;
}

char *ctk_arena_format(struct ctk_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = ctk_arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

static void free_blocks(struct ctk_arena_block *block)
{
    while (block) {
        struct ctk_arena_block *previous = block->previous;
        free(block);
        block = previous;
    }
}

void ctk_arena_reset(struct ctk_arena *arena)
{
    if (!arena->blocks)
        return;
    free_blocks(arena->blocks->previous);
    arena->blocks->previous = nullptr;
    arena->next = arena->blocks->bytes;
    arena->free_size = arena->blocks->size;
}

void ctk_arena_free(struct ctk_arena *arena)
{
    free_blocks(arena->blocks);
    *arena = (struct ctk_arena){};
}

bool ctk_grow_array(struct ctk_arena *arena, void *items, size_t *capacity, size_t min_capacity,
                    size_t item_size)
{
    size_t new_capacity = CTK_MAX(min_capacity, *capacity * 2), bytes;
    if (ckd_mul(&bytes, new_capacity, item_size))
        bytes = SIZE_MAX / 2 + 1;
    void *old_items;
    memcpy(&old_items, items, sizeof old_items);
    void *new_items = arena ? allocate_uninitialized(arena, bytes) : realloc(old_items, bytes);
    if (!new_items)
        return false;
    if (arena && old_items)
        memcpy(new_items, old_items, *capacity * item_size);
    memcpy(items, &new_items, sizeof new_items);
    *capacity = new_capacity;
    return true;
}

void ctk_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}

void ctk_copy_options(void *defaults, size_t defaults_size, const void *options)
{
    if (options)
        memcpy(defaults, options, CTK_MIN(defaults_size, *(const size_t *)options));
}
