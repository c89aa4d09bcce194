#include "base/buffer.h"

#include <stdint.h>
#include <stdlib.h>

static constexpr size_t INITIAL_CAPACITY = 4 << 10;
static constexpr size_t DRAIN_THRESHOLD = 8 << 20;
/* A larger buffer grows by a quarter instead of doubling. */
static constexpr size_t MAX_DOUBLED_SIZE = 32 << 20;

char *ctk_buffer_grow(struct ctk_buffer *buffer, const char *out, size_t size)
{
    size_t used_size = (size_t)(out - buffer->data);
    if (size > SIZE_MAX / 4 || used_size > SIZE_MAX / 4)
        return nullptr;
    size_t headroom = used_size <= MAX_DOUBLED_SIZE ? used_size : used_size / 4;
    size_t capacity = CTK_MAX(used_size + headroom + size + 1, INITIAL_CAPACITY);
    char *data = realloc(buffer->data, capacity + CTK_BUFFER_PADDING);
    if (!data)
        return nullptr;
    buffer->data = data;
    buffer->limit = data + capacity;
    buffer->drain_limit = data + CTK_MIN(capacity, DRAIN_THRESHOLD);
    return data + used_size;
}

char *ctk_buffer_drain(struct ctk_buffer *buffer, char *out, size_t size)
{
    size_t used_size = (size_t)(out - buffer->data);
    if (buffer->drain && used_size >= DRAIN_THRESHOLD) {
        if (!buffer->drain->consume(buffer->drain, buffer->data, used_size))
            return nullptr;
        buffer->has_drained = true;
        out = buffer->data;
    }
    return ctk_buffer_reserve(buffer, out, size);
}
