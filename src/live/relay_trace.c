/* For each stream, an index request announces the next packet, which is then fetched in blocks into
 * the stream's channel. Metadata is fetched when a reply flags it, and is polled while packets wait
 * for it. Functions that return bool return false on failure, after filling in
 * `viewer->relay.error` unless they have an `error` parameter. */
#include "live/relay_trace.h"

#include "base/io.h"

#include <stdlib.h>

enum {
    MIN_POLL_INTERVAL_MS = 5,
    MAX_WAITING_POLL_INTERVAL_MS = 100, /* while packets wait for metadata */
    MAX_POLL_INTERVAL_MS = 60000,
    METADATA_TIMEOUT_MS = 10000, /* after a hang-up; the relay never closes empty metadata */
    MAX_RETRY_COUNT = 2,         /* of packet requests, in one poll */
};

struct ctk_relay_data_stream {
    uint64_t id, class_id;
    struct ctk_channel *channel;
    uint64_t packet_offset, packet_size; /* in the relay's file; the size is 0 between packets */
    uint64_t received_size;              /* of that packet; buffered, but not yet committed */
    bool has_hung_up;
};

bool ctk_add_relay_stream(struct ctk_relay_viewer *viewer, struct ctk_relay_trace *trace,
                          const struct ctk_relay_stream *announced)
{
    struct ctk_arena *arena = &viewer->live->source->arena;
    trace->is_active = true;
    if (announced->is_metadata) {
        trace->metadata_id = announced->id;
        trace->relative_path = ctk_arena_format(arena, "%s", announced->path);
        return trace->relative_path || !ctk_fail_memory(viewer->relay.error);
    }
    const char *slash = strrchr(announced->name, '/'), *name = slash ? slash + 1 : announced->name;
    const char *path =
        ctk_arena_format(arena, "%s/%s/%s", viewer->relay.url, announced->path, name);
    struct ctk_relay_data_stream *stream = CTK_NEW(arena, struct ctk_relay_data_stream, 1);
    struct ctk_channel *channel =
        path && stream ? ctk_add_channel(viewer->live, path, name, -1) : nullptr;
    if (!channel || !CTK_TRY_PUSH(arena, trace->streams, stream))
        return !ctk_fail_memory(viewer->relay.error);
    stream->id = announced->id;
    stream->channel = channel;
    channel->can_metadata_grow = true;
    if (trace->has_schema)
        ctk_assign_channel(viewer->live, channel, trace->index);
    return true;
}

void ctk_free_relay_metadata(struct ctk_relay_trace *trace)
{
    free(trace->metadata.items);
    trace->metadata = (typeof(trace->metadata)){};
    trace->is_metadata_freed = true;
}

/* LTTng can send a channel's first packet before the channel's `stream` block. */
static void check_stream_class(const struct ctk_relay_data_stream *stream)
{
    const struct ctk_schema *schema = stream->channel->file.schema;
    const struct ctk_stream_class *stream_class =
        schema ? ctk_find_stream_class(schema, stream->class_id) : nullptr;
    stream->channel->lacks_stream_class =
        !stream_class || (!stream_class->packet_context && ctk_expects_more_metadata(schema));
}

static bool parse_metadata(struct ctk_relay_viewer *viewer, struct ctk_relay_trace *trace,
                           ctk_error *error)
{
    struct ctk_source *source = viewer->live->source;
    const char *path =
        ctk_arena_format(&source->arena, "%s/%s", viewer->relay.url, trace->relative_path);
    struct ctk_trace added = {
        .path = path,
        .metadata_path = path ? ctk_arena_format(&source->arena, "%s/metadata", path) : nullptr,
        .relative_path = trace->relative_path,
        .offset_ns = viewer->offset_ns,
    };
    if (!added.metadata_path)
        return !ctk_fail_memory(error);
    struct ctk_metadata_buffer text;
    if (ctk_copy_metadata(added.metadata_path, trace->metadata.items, trace->metadata.count, &text,
                          &source->diagnostics, error) != CTK_OK ||
        !ctk_add_live_trace(viewer->live, added, &text, trace->has_schema, &trace->index, error))
        return false;
    trace->has_schema = true;
    trace->has_unparsed_metadata = false;
    for (size_t i = 0; i < trace->streams.count; i++) {
        const struct ctk_relay_data_stream *stream = trace->streams.items[i];
        ctk_assign_channel(viewer->live, stream->channel, trace->index);
        if (stream->channel->lacks_stream_class)
            check_stream_class(stream);
    }
    return true;
}

static bool fetch_metadata(struct ctk_relay_viewer *viewer, struct ctk_relay_trace *trace)
{
    constexpr size_t PREFIX_SIZE = 256;
    if (!trace->relative_path || trace->is_metadata_freed)
        return true;
    size_t old_size = trace->metadata.count;
    struct ctk_relay_reply reply;
    do {
        size_t size = trace->metadata.count;
        if (!ctk_relay_request_metadata(&viewer->relay, trace->metadata_id,
                                        CTK_MAX_METADATA_SIZE - size, &reply))
            return false;
        if (!CTK_RESERVE(nullptr, trace->metadata, size + reply.count + 1))
            return !ctk_fail_memory(viewer->relay.error);
        if (!ctk_relay_receive(&viewer->relay, trace->metadata.items + size, reply.count))
            return false;
        trace->is_metadata_closed = reply.status == CTK_RELAY_FAILED;
        trace->metadata.count += trace->is_metadata_closed ? 0 : reply.count;
    } while (reply.status == CTK_RELAY_READY && reply.count);
    char *bytes = trace->metadata.items;
    size_t added_size = trace->metadata.count - old_size;
    /* After a rotation or `lttng clear`, the relay sends the metadata again from its start. */
    if (old_size && added_size >= PREFIX_SIZE && memcmp(bytes, bytes + old_size, PREFIX_SIZE) == 0)
        memmove(bytes, bytes + old_size, trace->metadata.count = added_size);
    trace->has_unparsed_metadata |= added_size > 0;
    /* Metadata arrives in fragments, so a parse error is reported only if no more can come. */
    ctk_error error;
    return !added_size || parse_metadata(viewer, trace, &error) || error.status != CTK_ERR_MEMORY ||
           !ctk_fail_memory(viewer->relay.error);
}

static bool handle_flags(struct ctk_relay_viewer *viewer, struct ctk_relay_trace *trace,
                         uint32_t flags)
{
    /* Every poll starts with a request for new streams. */
    viewer->has_new_data |= (flags & CTK_RELAY_NEW_STREAMS) != 0;
    return (trace->has_schema && !(flags & CTK_RELAY_NEW_METADATA)) ||
           fetch_metadata(viewer, trace);
}

static void apply_beacon(struct ctk_channel *channel, const struct ctk_relay_index *index)
{
    const struct ctk_file *file = &channel->file;
    const struct ctk_stream_class *stream_class =
        file->schema ? ctk_find_stream_class(file->schema, index->stream_class_id) : nullptr;
    if (stream_class && stream_class->clock && !channel->lacks_stream_class)
        channel->inactive_until =
            ctk_cycles_to_time(stream_class->clock, index->end_cycles, file->timing.offset_ns);
}

static void report_loss(const struct ctk_relay_viewer *viewer, const struct ctk_channel *channel,
                        uint64_t size, const char *cause)
{
    ctk_add_diagnostic(&viewer->live->source->diagnostics,
                       (ctk_notice){CTK_NOTICE_DAMAGE, .path = channel->file.path,
                                    .offset = CTK_NO_OFFSET, .count = size},
                       "skipped %s of packet data: %s", ctk_format_quantity(size, "byte").text,
                       cause);
}

static void mark_hung_up(struct ctk_relay_trace *trace, struct ctk_relay_data_stream *stream)
{
    stream->has_hung_up = true;
    trace->hang_up_ms = ctk_get_monotonic_ms();
    trace->next_poll_ms = trace->poll_interval_ms = 0;
}

/* Sets `stream->packet_size` if the relay has another packet. */
static bool fetch_index(struct ctk_relay_viewer *viewer, struct ctk_relay_trace *trace,
                        struct ctk_relay_data_stream *stream)
{
    struct ctk_relay_index index;
    if (!ctk_relay_request_index(&viewer->relay, stream->id, &index) ||
        !handle_flags(viewer, trace, index.flags))
        return false;
    switch (index.status) {
    case CTK_RELAY_READY:
        stream->packet_offset = index.offset;
        stream->packet_size = index.size;
        stream->class_id = index.stream_class_id;
        check_stream_class(stream);
        break;
    case CTK_RELAY_INACTIVE:
        apply_beacon(stream->channel, &index);
        break;
    case CTK_RELAY_FAILED:
        ctk_add_diagnostic(&viewer->live->source->diagnostics,
                           (ctk_notice){CTK_NOTICE_DAMAGE, .path = stream->channel->file.path,
                                        .offset = CTK_NO_OFFSET},
                           "skipped the rest of this stream: the relay failed to read its index");
        [[fallthrough]];
    case CTK_RELAY_ENDED:
        mark_hung_up(trace, stream);
        break;
    case CTK_RELAY_RETRY:
        break;
    }
    return true;
}

/* A packet is committed only when it is complete, so a failed one leaves no bytes behind. */
static bool fetch_packet_block(struct ctk_relay_viewer *viewer, struct ctk_relay_trace *trace,
                               struct ctk_relay_data_stream *stream, unsigned *retry_count)
{
    struct ctk_channel *channel = stream->channel;
    size_t received_size = (size_t)stream->received_size;
    size_t max_size = (size_t)CTK_MIN(stream->packet_size - received_size, CTK_LIVE_READ_SIZE);
    struct ctk_relay_reply reply;
    if (!ctk_relay_request_packet(&viewer->relay, stream->id, stream->packet_offset + received_size,
                                  max_size, &reply))
        return false;
    uint8_t *bytes = ctk_channel_reserve(channel, reply.count + 1);
    if (!bytes)
        return !ctk_fail_memory(viewer->relay.error);
    if (!ctk_relay_receive(&viewer->relay, bytes, reply.count))
        return false;
    channel->buffer.bytes.count += reply.count;
    stream->received_size += reply.count;
    viewer->has_new_data |= reply.count > 0;
    *retry_count += reply.status != CTK_RELAY_READY || !reply.count;
    bool is_lost = reply.status == CTK_RELAY_FAILED || reply.status == CTK_RELAY_ENDED;
    if (is_lost) {
        channel->buffer.bytes.count -= received_size;
        report_loss(viewer, channel, stream->packet_size,
                    reply.status == CTK_RELAY_FAILED ? "the relay failed to read the packet"
                                                     : "the relay's file ends within the packet");
    } else if (stream->received_size == stream->packet_size) {
        channel->received_size += stream->packet_size;
    }
    if (is_lost || stream->received_size == stream->packet_size)
        stream->packet_size = stream->received_size = 0;
    if (reply.status == CTK_RELAY_ENDED)
        mark_hung_up(trace, stream);
    return handle_flags(viewer, trace, reply.flags);
}

static bool is_buffer_full(const struct ctk_channel *channel)
{
    return channel->received_size >= channel->retained_offset + CTK_LIVE_READ_SIZE;
}

/* Fetches until the relay has no more packets for now, or the channel's buffer is full. */
static bool fetch_packets(struct ctk_relay_viewer *viewer, struct ctk_relay_trace *trace,
                          struct ctk_relay_data_stream *stream)
{
    for (unsigned retry_count = 0; retry_count < MAX_RETRY_COUNT && !stream->has_hung_up;) {
        if (!stream->packet_size && !is_buffer_full(stream->channel) &&
            !fetch_index(viewer, trace, stream))
            return false;
        if (!stream->packet_size)
            break;
        if (!fetch_packet_block(viewer, trace, stream, &retry_count))
            return false;
    }
    return true;
}

/* The relay keeps a trace's metadata file open until it has answered requests for the closed
 * stream with "no new metadata": once in LTTng 2.16, twice in 2.13. The next request then fails. */
static bool poll_metadata(struct ctk_relay_viewer *viewer, struct ctk_relay_trace *trace,
                          bool has_open_stream, bool is_last_poll)
{
    bool is_awaited = false;
    for (size_t i = 0; i < trace->streams.count; i++) {
        const struct ctk_channel *channel = trace->streams.items[i]->channel;
        is_awaited |= channel->lacks_stream_class ||
                      (channel->queue && channel->queue->metadata_wait.is_blocked);
    }
    if (has_open_stream && !is_awaited) {
        trace->next_poll_ms = trace->poll_interval_ms = 0;
        return true;
    }
    if (ctk_get_monotonic_ms() < trace->next_poll_ms && !is_last_poll)
        return true;
    trace->poll_interval_ms =
        CTK_MIN(CTK_MAX(2 * trace->poll_interval_ms, MIN_POLL_INTERVAL_MS),
                is_awaited ? MAX_WAITING_POLL_INTERVAL_MS : MAX_POLL_INTERVAL_MS);
    trace->next_poll_ms = ctk_get_monotonic_ms() + trace->poll_interval_ms;
    return fetch_metadata(viewer, trace);
}

/* Reports and discards the packets for which no metadata has arrived. */
static bool drop_undescribed_packets(struct ctk_relay_viewer *viewer, struct ctk_relay_trace *trace,
                                     const struct ctk_relay_data_stream *stream)
{
    struct ctk_channel *channel = stream->channel;
    uint64_t size = channel->received_size - channel->routed_size;
    ctk_error error;
    if (!trace->has_unparsed_metadata || parse_metadata(viewer, trace, &error))
        ctk_fail(&error, CTK_ERR_METADATA, "the relay sent no metadata for stream class %" PRIu64,
                 stream->class_id);
    if (error.status == CTK_ERR_MEMORY)
        return !ctk_fail_memory(viewer->relay.error);
    if (size)
        report_loss(viewer, channel, size, error.message);
    channel->routed_size = channel->received_size;
    channel->lacks_stream_class = !stream->has_hung_up;
    return true;
}

bool ctk_poll_relay_trace(struct ctk_relay_viewer *viewer, struct ctk_relay_trace *trace,
                          bool has_session_ended)
{
    bool is_stopping = viewer->live->is_stopping, has_open_stream = false;
    for (size_t i = 0; i < trace->streams.count; i++) {
        if (!fetch_packets(viewer, trace, trace->streams.items[i]))
            return false;
        has_open_stream |= !trace->streams.items[i]->has_hung_up;
    }
    if (!poll_metadata(viewer, trace, has_open_stream, has_session_ended || is_stopping))
        return false;

    bool is_metadata_final = trace->is_metadata_closed || has_session_ended || is_stopping;
    bool has_timed_out =
        !has_open_stream && ctk_get_monotonic_ms() >= trace->hang_up_ms + METADATA_TIMEOUT_MS;
    trace->is_active = !is_metadata_final;
    for (size_t i = 0; i < trace->streams.count; i++) {
        const struct ctk_relay_data_stream *stream = trace->streams.items[i];
        struct ctk_channel *channel = stream->channel;
        if (channel->lacks_stream_class && (is_metadata_final || has_timed_out) &&
            (stream->has_hung_up || is_stopping || is_buffer_full(channel)) &&
            !drop_undescribed_packets(viewer, trace, stream))
            return false;
        channel->has_ended = stream->has_hung_up && !channel->lacks_stream_class;
        trace->is_active |= !channel->has_ended;
    }
    if (!trace->is_active && trace->streams.count)
        ctk_free_relay_metadata(trace);
    return true;
}
