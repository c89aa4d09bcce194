/* A growable output buffer. The caller holds the write position `out` in a local variable, reserves
 * capacity, and then writes without further checks. */
#ifndef CTK_BASE_BUFFER_H
#define CTK_BASE_BUFFER_H

#include "base/compiler.h"

#include <stddef.h>

/* Consumes the content of a buffer in the middle of a long value, to bound its size. */
struct ctk_drain {
    bool (*consume)(struct ctk_drain *drain, const char *data, size_t size); /* false: failure */
};

/* A zeroed buffer is empty. The owner frees `data`. */
struct ctk_buffer {
    char *data, *limit;      /* CTK_BUFFER_PADDING bytes after `limit` are writable */
    char *drain_limit;       /* `limit`, or less if the buffer is large enough to drain */
    struct ctk_drain *drain; /* may be null */
    bool has_drained;        /* invalidates earlier offsets; the owner resets it */
};

/* The slow path of ctk_buffer_reserve. */
char *ctk_buffer_grow(struct ctk_buffer *buffer, const char *out, size_t size);

CTK_INLINE bool ctk_buffer_has_capacity(const struct ctk_buffer *buffer, const char *out,
                                        size_t size)
{
    return CTK_LIKELY(size < (size_t)(buffer->limit - out));
}

/* Reserves `size` bytes at `out`, and returns the new address of that position. Returns null, with
 * `buffer` unchanged, if memory runs out. */
CTK_INLINE char *ctk_buffer_reserve(struct ctk_buffer *buffer, char *out, size_t size)
{
    return ctk_buffer_has_capacity(buffer, out, size) ? out : ctk_buffer_grow(buffer, out, size);
}

/* As ctk_buffer_reserve, but if `buffer` has a drain and several MiB of content, first passes the
 * content to the drain and restarts at `data`. Also returns null if the drain fails. */
char *ctk_buffer_drain(struct ctk_buffer *buffer, char *out, size_t size);

/* ctk_buffer_drain with an inline fast path, for loops. `size` must be small. */
CTK_INLINE char *ctk_buffer_reserve_or_drain(struct ctk_buffer *buffer, char *out, ptrdiff_t size)
{
    return CTK_LIKELY(size < buffer->drain_limit - out)
               ? out
               : ctk_buffer_drain(buffer, out, (size_t)size);
}

#endif
