#include "output/program.h"

#include "text/unicode.h"

#include <stdlib.h>

bool ctk_program_cache_init(struct ctk_program_cache *cache, size_t class_count)
{
    pthread_mutex_init(&cache->lock, nullptr);
    cache->allocator = (struct ctk_jump_allocator){&cache->arena, &cache->error_jump};
    cache->scratch_allocator = (struct ctk_jump_allocator){&cache->scratch, &cache->error_jump};
    return ctk_program_cache_grow(cache, class_count);
}

bool ctk_program_cache_grow(struct ctk_program_cache *cache, size_t class_count)
{
    if (class_count > cache->capacity &&
        !ctk_grow_array(nullptr, (void *)&cache->programs, &cache->capacity, class_count,
                        sizeof *cache->programs))
        return false;
    for (; cache->count < class_count; cache->count++)
        atomic_init(&cache->programs[cache->count], nullptr);
    return true;
}

void ctk_program_cache_free(struct ctk_program_cache *cache)
{
    pthread_mutex_destroy(&cache->lock);
    ctk_arena_free(&cache->arena);
    ctk_arena_free(&cache->scratch);
    free((void *)cache->programs);
}

static const struct ctk_program *compile_event_class(struct ctk_program_cache *cache,
                                                     const ctk_event *event)
{
    if (setjmp(cache->error_jump))
        return nullptr;
    struct ctk_assembler assembler = {.cache = cache};
    ctk_arena_reset(&cache->scratch);
    cache->compile(&assembler, event);
    return ctk_finish_program(&assembler);
}

const struct ctk_program *ctk_compile_program(struct ctk_program_cache *cache,
                                              const ctk_event *event)
{
    _Atomic(const struct ctk_program *) *entry = &cache->programs[event->event_class->index];
    pthread_mutex_lock(&cache->lock);
    if (!*entry)
        *entry = compile_event_class(cache, event);
    pthread_mutex_unlock(&cache->lock);
    return *entry;
}

void ctk_emit_text(struct ctk_assembler *assembler, const char *text)
{
    size_t size = strlen(text), offset = assembler->literal.count;
    if (!size)
        return;
    CTK_MUST_RESERVE(&assembler->cache->scratch_allocator, assembler->literal, offset + size);
    memcpy(assembler->literal.items + offset, text, size);
    assembler->literal.count += size;
}

void ctk_emit_printable(struct ctk_assembler *assembler, const char *text)
{
    const char *printable = ctk_arena_copy_printable(&assembler->cache->scratch, text);
    if (!printable)
        ctk_jump_out_of_memory(&assembler->cache->scratch_allocator);
    ctk_emit_text(assembler, printable);
}

void ctk_emit_operation(struct ctk_assembler *assembler, unsigned opcode,
                        const struct ctk_field *field, const struct ctk_program *programs)
{
    struct ctk_program_cache *cache = assembler->cache;
    size_t size = assembler->literal.count;
    struct ctk_operation operation = {
        .literal = {ctk_must_copy(&cache->allocator, assembler->literal.items, size), size},
        .field_offset = field ? field->offset : (struct ctk_field_offset){},
        .opcode = opcode,
        .field = field,
        .programs = programs,
    };
    CTK_MUST_PUSH(&cache->scratch_allocator, assembler->operations, operation);
    assembler->reserve_size += size + CTK_OPERATION_RESERVE;
    assembler->literal.count = 0;
}

static void store_program(struct ctk_assembler *assembler, struct ctk_program *program)
{
    ctk_emit_operation(assembler, 0, nullptr, nullptr);
    size_t size = assembler->operations.count * sizeof *assembler->operations.items;
    program->operations =
        ctk_must_copy(&assembler->cache->allocator, assembler->operations.items, size);
    program->reserve_size = assembler->reserve_size;
}

const struct ctk_program *ctk_finish_program(struct ctk_assembler *assembler)
{
    struct ctk_program *program = CTK_MUST_NEW(&assembler->cache->allocator, struct ctk_program, 1);
    store_program(assembler, program);
    return program;
}

const struct ctk_program *
ctk_compile_children(struct ctk_assembler *assembler, const struct ctk_field *field,
                     void (*compile_child)(struct ctk_assembler *, const struct ctk_field *))
{
    size_t child_count = ctk_get_child_count(field);
    struct ctk_program *programs =
        CTK_MUST_NEW(&assembler->cache->allocator, struct ctk_program, child_count);
    for (size_t i = 0; i < child_count; i++) {
        struct ctk_assembler child = {.cache = assembler->cache};
        compile_child(&child, &field->children[i]);
        store_program(&child, &programs[i]);
    }
    return programs;
}
