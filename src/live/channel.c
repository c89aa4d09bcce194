/* Channels, which retain their bytes until every cursor has read them. */
#include "live/live.h"
#include "storage/storage.h"

#include <stdlib.h>

/* An empty memory buffer is freed if its capacity exceeds this, as after a large packet. */
static constexpr size_t MAX_IDLE_CAPACITY = 32 << 20;

struct ctk_channel *ctk_add_channel(struct ctk_live *live, const char *path, const char *name,
                                    int descriptor)
{
    struct ctk_arena *arena = &live->source->arena;
    struct ctk_channel *channel = CTK_NEW(arena, struct ctk_channel, 1);
    if (!channel)
        return nullptr;
    channel->file = (struct ctk_file){.path = ctk_arena_copy(arena, path, strlen(path)),
                                      .name = ctk_arena_copy(arena, name, strlen(name)),
                                      .descriptor = descriptor,
                                      .memory_buffer = descriptor < 0 ? &channel->buffer : nullptr,
                                      .is_growing = true};
    channel->inactive_until = CTK_NO_TIME;
    return channel->file.path && channel->file.name && CTK_TRY_PUSH(arena, live->channels, channel)
               ? channel
               : nullptr;
}

void ctk_assign_channel(const struct ctk_live *live, struct ctk_channel *channel,
                        size_t trace_index)
{
    const struct ctk_schema *previous_schema = channel->file.schema;
    channel->file.trace_index = trace_index;
    ctk_inherit_trace_settings(live->source, &channel->file);
    if (channel->file.schema == previous_schema)
        return;
    channel->searched_size = 0;
    if (channel->queue)
        channel->queue->has_new_data = true;
}

struct ctk_channel *ctk_add_channel_with_metadata(struct ctk_live *live, const char *input,
                                                  const char *metadata, ctk_error *error)
{
    struct ctk_source *source = live->source;
    const char *path = strcmp(input, "-") == 0 ? "standard input" : input;
    struct ctk_trace trace = {.path = path,
                              .metadata_path =
                                  ctk_arena_copy(&source->arena, metadata, strlen(metadata)),
                              .relative_path = "",
                              .offset_ns = live->offset_ns};
    if (!trace.metadata_path) {
        ctk_fail_memory(error);
        return nullptr;
    }
    struct ctk_metadata_buffer text;
    size_t index;
    if (ctk_read_metadata(trace.metadata_path, &text, &source->diagnostics, error) != CTK_OK ||
        !ctk_add_live_trace(live, trace, &text, false, &index, error))
        return nullptr;
    struct ctk_channel *channel = ctk_add_channel(live, path, "stream", -1);
    if (channel)
        ctk_assign_channel(live, channel, index);
    else
        ctk_fail_memory(error);
    return channel;
}

uint8_t *ctk_channel_reserve(struct ctk_channel *channel, size_t size)
{
    struct ctk_memory_buffer *buffer = &channel->buffer;
    if (!CTK_RESERVE(nullptr, buffer->bytes, buffer->bytes.count + size))
        return nullptr;
    return buffer->bytes.items + buffer->bytes.count;
}

void ctk_channel_commit(struct ctk_channel *channel, size_t size)
{
    channel->buffer.bytes.count += size;
    channel->received_size += size;
}

void ctk_close_channel(struct ctk_channel *channel)
{
    ctk_storage_close(&channel->file.descriptor);
    free(channel->buffer.bytes.items);
    channel->buffer = (struct ctk_memory_buffer){};
}

void ctk_retain_bytes(const struct ctk_file *file, uint64_t offset)
{
    struct ctk_channel *channel = ctk_get_channel(file);
    if (channel)
        channel->retained_offset = CTK_MIN(channel->retained_offset, offset);
}

uint64_t ctk_live_release_buffers(struct ctk_live *live)
{
    uint64_t retained_size = 0;
    size_t open_count = 0;
    for (size_t i = 0; i < live->channels.count; i++) {
        struct ctk_channel *channel = live->channels.items[i];
        struct ctk_memory_buffer *buffer = &channel->buffer;
        if (channel->has_ended && channel->retained_offset >= channel->received_size) {
            ctk_close_channel(channel);
            continue;
        }
        live->channels.items[open_count++] = channel;
        size_t released_size =
            channel->file.memory_buffer ? (size_t)(channel->retained_offset - buffer->offset) : 0;
        retained_size += buffer->bytes.count - released_size;
        /* Compacting only when half of the bytes are released keeps the cost per byte constant. */
        if (!released_size || released_size < buffer->bytes.count / 2)
            continue;
        buffer->offset += released_size;
        buffer->bytes.count -= released_size;
        memmove(buffer->bytes.items, buffer->bytes.items + released_size, buffer->bytes.count);
        if (!buffer->bytes.count && buffer->bytes.capacity > MAX_IDLE_CAPACITY) {
            free(buffer->bytes.items);
            *buffer = (struct ctk_memory_buffer){.offset = buffer->offset};
        }
    }
    live->channels.count = open_count;
    return retained_size;
}
