/* Output programs. A format compiles each event class, at its first event, to a flat list of
 * operations. An operation copies a literal and then writes one field, so formatting an event needs
 * no name lookup and no traversal of field classes.
 *
 * An interpreter writes through a raw pointer, `out`. It reserves the program's `reserve_size`
 * once, which covers all literals and fixed-size values, and again after each variable-size value.
 */
#ifndef CTK_OUTPUT_PROGRAM_H
#define CTK_OUTPUT_PROGRAM_H

#include "base/jump_allocator.h"
#include "decode/value.h"

#include <pthread.h>
#include <stdatomic.h>

struct ctk_literal {
    const char *text; /* followed by CTK_BUFFER_PADDING readable bytes */
    size_t size;
};

struct ctk_operation {
    struct ctk_literal literal;
    struct ctk_field_offset field_offset; /* a copy of `field->offset`, to save a load */
    unsigned opcode;                      /* defined by the format; 0 ends the program */
    const struct ctk_field *field;
    const struct ctk_program *programs; /* nested: one for each option, or one for the element */
};

struct ctk_program {
    const struct ctk_operation *operations;
    size_t reserve_size; /* the literals, and CTK_OPERATION_RESERVE for each operation */
};

/* The number of bytes that an operation may write after its literal without reserving them. */
constexpr size_t CTK_OPERATION_RESERVE = 96;

/* Copies fixed-size blocks, so it may overwrite up to 32 bytes after the result. */
CTK_INLINE char *ctk_put_literal(char *out, struct ctk_literal literal)
{
    constexpr size_t block_size = 32;
    memcpy(out, literal.text, block_size);
    for (size_t offset = block_size; CTK_UNLIKELY(offset < literal.size); offset += block_size)
        memcpy(out + offset, literal.text + offset, block_size);
    return out + literal.size;
}

/* Copies a string literal without its null byte, and returns the end of the copy. */
#define CTK_PUT(out, constant)                                                                     \
    ((char *)memcpy(out, constant, sizeof(constant) - 1) + sizeof(constant) - 1)

/* A program under construction. Set `cache` and zero the rest. */
struct ctk_assembler {
    struct ctk_program_cache *cache;
    CTK_VECTOR(char) literal; /* the pending literal of the next operation */
    CTK_VECTOR(struct ctk_operation) operations;
    size_t reserve_size;
};

/* The programs of all event classes, shared by all threads. */
struct ctk_program_cache {
    void (*compile)(struct ctk_assembler *assembler, const ctk_event *event);
    _Atomic(const struct ctk_program *) *programs; /* by event class index; null until compiled */
    size_t count, capacity;
    pthread_mutex_t lock;
    /* The remaining members are protected by `lock`. */
    struct ctk_arena arena;                                 /* holds the programs */
    struct ctk_arena scratch;                               /* is reset before each compilation */
    struct ctk_jump_allocator allocator, scratch_allocator; /* usable only within `compile` */
    jmp_buf error_jump;
};

/* `cache->compile` must be set, and the other members zeroed. Returns false if memory runs out; the
 * cache must be freed in either case. */
[[nodiscard]] bool ctk_program_cache_init(struct ctk_program_cache *cache, size_t class_count);
/* Extends the cache to `class_count` classes. No other thread may be using it. Returns false if
 * memory runs out. */
[[nodiscard]] bool ctk_program_cache_grow(struct ctk_program_cache *cache, size_t class_count);
void ctk_program_cache_free(struct ctk_program_cache *cache);
/* The slow path of ctk_get_program. */
const struct ctk_program *ctk_compile_program(struct ctk_program_cache *cache,
                                              const ctk_event *event);

/* Returns the program for the class of `event`, compiling it if necessary, or null if memory runs
 * out. Thread-safe. */
CTK_INLINE const struct ctk_program *ctk_get_program(struct ctk_program_cache *cache,
                                                     const ctk_event *event)
{
    const struct ctk_program *program =
        atomic_load_explicit(&cache->programs[event->event_class->index], memory_order_acquire);
    return CTK_LIKELY(program) ? program : ctk_compile_program(cache, event);
}

/* The following functions are for use within `compile`. They jump if memory runs out. */

/* Appends `text` to the pending literal. */
void ctk_emit_text(struct ctk_assembler *assembler, const char *text);
/* As ctk_emit_text, but escapes control characters and invalid UTF-8. */
void ctk_emit_printable(struct ctk_assembler *assembler, const char *text);
/* Appends an operation with the pending literal. `field` and `programs` may be null. */
void ctk_emit_operation(struct ctk_assembler *assembler, unsigned opcode,
                        const struct ctk_field *field, const struct ctk_program *programs);
/* Appends the final operation, and returns the program, which the cache owns. */
const struct ctk_program *ctk_finish_program(struct ctk_assembler *assembler);

/* Returns an array with a program for each child of `field`, compiled by `compile_child`. */
const struct ctk_program *
ctk_compile_children(struct ctk_assembler *assembler, const struct ctk_field *field,
                     void (*compile_child)(struct ctk_assembler *, const struct ctk_field *));

#endif
