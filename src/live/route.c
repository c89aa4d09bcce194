/* Routing decides which bytes of a channel are ready, and appends them to the queue of their
 * stream.
 *
 * Normally it steps from packet to packet by their sizes, and stops at an incomplete packet. After
 * corruption it resynchronizes with the packet iterator, and queues the corrupt bytes with the next
 * packet, so that the cursor reports them as it would in a file. Above CTK_LIVE_READ_SIZE unrouted
 * bytes, a resynchronization is repeated only when their number has doubled, which keeps the cost
 * linear.
 *
 * A packet without a size extends to the end of its channel. It is queued once, as a range of one
 * byte, and the readable size of the file then grows with the input. */
#include "base/io.h"
#include "live/live.h"

/* Bytes that a sender writes together arrive within this time. */
static constexpr int64_t STABILITY_INTERVAL_MS = 15;
/* How long to wait for a packet with the metadata's UUID after one with another UUID. */
static constexpr int64_t UUID_TIMEOUT_MS = 500;
/* This many trailing bytes are not skipped, because they may be the start of a packet. */
static constexpr uint64_t MAX_PREFIX_SIZE = 256;
/* Up to this many invalid bytes are reported only when the next packet arrives. */
static constexpr uint64_t MAX_UNREPORTED_SIZE = 4 << 10;

/* Cursors share the file, and must not see a packet before it is ready. */
static void set_readable_size(struct ctk_channel *channel, uint64_t size)
{
    channel->file.size = channel->file.padding_start = size;
}

struct ctk_queue *ctk_add_queue(struct ctk_live *live, const struct ctk_packet_range *range)
{
    struct ctk_arena *arena = &live->source->arena;
    struct ctk_queue *queue = CTK_NEW(arena, struct ctk_queue, 1);
    if (!queue || !CTK_RESERVE(arena, live->queues, live->queues.count + 1) ||
        !ctk_add_stream(live->source, range, 1))
        return nullptr;
    return live->queues.items[live->queues.count++] = queue;
}

/* A stream can continue in another channel only if that is a file and its packets have a stream id.
 * Returns null if memory runs out. */
static struct ctk_queue *find_or_add_queue(struct ctk_live *live, struct ctk_channel *channel,
                                           const struct ctk_packet_range *range)
{
    struct ctk_arena *arena = &live->source->arena;
    uint64_t key[] = {range->file->group, range->stream_class->id,
                      range->has_stream_id && !range->file->memory_buffer ? 0
                                                                          : (uintptr_t)range->file,
                      range->stream_id};
    struct ctk_queue *queue = ctk_map_find(&live->queues_by_stream, key, sizeof key);
    if (queue)
        return queue;
    const void *key_copy = ctk_arena_copy(arena, key, sizeof key);
    queue = key_copy ? ctk_add_queue(live, range) : nullptr;
    if (!queue)
        return nullptr;
    queue->channel = channel; /* the reader needs one even if the insertion fails */
    return ctk_map_insert(&live->queues_by_stream, arena, key_copy, sizeof key, queue, nullptr)
               ? queue
               : nullptr;
}

/* Queues the unrouted bytes before `end`: the packet that `range` describes, and any corrupt bytes
 * before it. Returns false if memory runs out. */
static bool enqueue_packet(struct ctk_live *live, struct ctk_channel *channel,
                           struct ctk_packet_range range, uint64_t end)
{
    range.begin = channel->routed_size;
    range.end = end;
    struct ctk_queue *queue = find_or_add_queue(live, channel, &range);
    if (!queue)
        return false;
    struct ctk_packet_range *ranges = queue->ranges.items;
    size_t count = queue->ranges.count;
    /* A cursor caches the end of its range, so only a range that it cannot see yet is extended. */
    if (queue->stream.range_count < count && ranges[count - 1].file == range.file &&
        ranges[count - 1].end == range.begin)
        ranges[count - 1].end = end;
    else if (!CTK_TRY_PUSH(&live->source->arena, queue->ranges, range))
        return false;
    channel->routed_size = end;
    channel->queue = queue;
    queue->channel = channel;
    queue->packet_count++;
    queue->has_new_data = true;
    channel->searched_size = 0;
    return true;
}

static bool is_prefix_incomplete(const struct ctk_packet_iterator *iterator)
{
    return ctk_is_overrun_error(&iterator->decoder.error);
}

enum stop_reason : uint8_t {
    STOP_NO_DATA,           /* the remaining bytes, if any, need more input or more time */
    STOP_INCOMPLETE_PACKET, /* a valid header declares more bytes than have arrived */
    STOP_CORRUPTION,
    STOP_OUT_OF_MEMORY,
};

/* Routes consecutive packets by their declared sizes. */
static enum stop_reason route_complete_packets(struct ctk_live *live, struct ctk_channel *channel)
{
    struct ctk_packet_iterator *iterator = &live->packet_iterator;
    const struct ctk_file *file = &channel->file;
    bool is_stable = !channel->is_lossy || file->stable_size == channel->received_size;
    bool is_valid = ctk_packet_iterator_probe(iterator, file, channel->routed_size);
    while (is_valid) {
        uint64_t size = iterator->prefix.total_bits / 8, end = channel->routed_size + size;
        struct ctk_packet_range range = ctk_make_packet_range(iterator, channel->routed_size, size);
        channel->is_unbounded = iterator->prefix.total_bits == UINT64_MAX;
        if (channel->is_unbounded)
            return enqueue_packet(live, channel, range, channel->routed_size + 1)
                       ? STOP_NO_DATA
                       : STOP_OUT_OF_MEMORY;
        if (size > channel->received_size - channel->routed_size)
            return file->memory_buffer && size > CTK_MAX_EVENT_SIZE ? STOP_CORRUPTION
                                                                    : STOP_INCOMPLETE_PACKET;
        bool may_be_padded = !channel->routed_size && ctk_may_be_padded_to_end(&iterator->prefix);
        is_valid = ctk_packet_iterator_probe(iterator, file, end);
        /* Until the next packet is complete, it may be the padding of the file's only packet. */
        if (may_be_padded && is_valid &&
            iterator->prefix.total_bits / 8 > channel->received_size - end)
            return STOP_NO_DATA;
        if (ctk_should_await_packet(live, channel, &range, is_valid))
            return STOP_NO_DATA;
        bool is_last =
            end == channel->received_size || (!is_valid && is_prefix_incomplete(iterator));
        /* If bytes were lost, this packet's declared end lies within the next packet. It is
         * therefore queued only if a valid header follows, or if the input has paused. */
        if (!is_valid && !(is_last && is_stable))
            return is_last ? STOP_NO_DATA : STOP_CORRUPTION;
        if (!enqueue_packet(live, channel, range, end))
            return STOP_OUT_OF_MEMORY;
    }
    return channel->routed_size == channel->received_size ||
                   (is_prefix_incomplete(iterator) &&
                    channel->received_size - channel->routed_size < CTK_LIVE_READ_SIZE)
               ? STOP_NO_DATA
               : STOP_CORRUPTION;
}

/* Routes the packets that the iterator finds among corrupt bytes. Stores the offset of the first
 * incomplete packet in `*stop_offset`, or `received_size` if there is none. Returns false if memory
 * runs out. */
static bool route_past_corruption(struct ctk_live *live, struct ctk_channel *channel,
                                  uint64_t *stop_offset)
{
    struct ctk_packet_iterator *iterator = &live->packet_iterator;
    const struct ctk_packet_bounds *bounds = &iterator->bounds;
    ctk_packet_iterator_start(iterator, &channel->file, channel->routed_size,
                              channel->received_size);
    while (!channel->is_unbounded && ctk_packet_iterator_next(iterator, nullptr)) {
        uint64_t size = iterator->prefix.total_bits / 8, end = bounds->offset + bounds->size;
        channel->is_unbounded = iterator->prefix.total_bits == UINT64_MAX;
        bool is_incomplete = channel->file.is_growing && end == channel->received_size &&
                             size > bounds->size &&
                             (!channel->file.memory_buffer || size <= CTK_MAX_EVENT_SIZE);
        struct ctk_packet_range range =
            ctk_make_packet_range(iterator, bounds->offset, bounds->size);
        if (!channel->is_unbounded &&
            (is_incomplete ||
             ctk_should_await_packet(live, channel, &range, iterator->next_prefix_offset != 0))) {
            *stop_offset = bounds->offset;
            return true;
        }
        if (!enqueue_packet(live, channel, range, channel->is_unbounded ? bounds->offset + 1 : end))
            return false;
    }
    *stop_offset = channel->received_size;
    return true;
}

/* Reports and skips the bytes before `end`. No packet follows them, so they belong to no stream. */
static void skip_invalid_bytes(struct ctk_live *live, struct ctk_channel *channel, uint64_t end)
{
    if (end <= channel->routed_size)
        return;
    set_readable_size(channel, end);
    ctk_file_classify_content(&channel->file);
    ctk_packet_iterator_start(&live->packet_iterator, &channel->file, channel->routed_size, end);
    while (ctk_packet_iterator_next(&live->packet_iterator, &live->source->diagnostics))
        ;
    channel->routed_size = end;
    channel->searched_size = 0;
}

/* Whether a channel without packets so far has one that is valid apart from its UUID. The
 * iterator's prefix then describes it. */
static bool has_mismatched_packet(struct ctk_live *live, struct ctk_channel *channel)
{
    struct ctk_file *file = &channel->file;
    if (channel->queue || file->has_uuid_mismatch || channel->uuid_state != CTK_UUID_ACCEPTED ||
        !(ctk_get_scope_roles(file->schema->packet_header) & CTK_ROLE(METADATA_UUID)))
        return false;
    file->has_uuid_mismatch = true;
    ctk_packet_iterator_start(&live->packet_iterator, file, channel->routed_size,
                              channel->received_size);
    bool is_found = ctk_packet_iterator_next(&live->packet_iterator, nullptr);
    file->has_uuid_mismatch = false;
    ctk_packet_iterator_clear_cache(&live->packet_iterator);
    return is_found;
}

/* Accepts or rejects the UUID that has_mismatched_packet has found. The first bytes from a serial
 * line may be left from an earlier run, so a memory buffer first waits for UUID_TIMEOUT_MS. */
static void handle_uuid_mismatch(struct ctk_live *live, struct ctk_channel *channel, bool is_final)
{
    channel->uuid_mismatch_ms =
        channel->uuid_mismatch_ms ? channel->uuid_mismatch_ms : ctk_get_monotonic_ms();
    int64_t deadline_ms = channel->uuid_mismatch_ms + UUID_TIMEOUT_MS;
    if (!is_final && channel->file.memory_buffer && ctk_get_monotonic_ms() < deadline_ms &&
        channel->received_size - channel->routed_size <= CTK_LIVE_READ_SIZE) {
        live->next_routing_ms = CTK_MIN(live->next_routing_ms, deadline_ms);
    } else if (live->source->ignores_uuid) {
        channel->file.has_uuid_mismatch = true;
        ctk_warn_uuid_mismatch(live->source, &channel->file);
    } else {
        channel->uuid_state = CTK_UUID_REJECTED;
        memcpy(channel->rejected_uuid, live->packet_iterator.prefix.roles.uuid, CTK_UUID_SIZE);
    }
}

ctk_status ctk_report_uuid_mismatches(struct ctk_live *live, ctk_error *error)
{
    for (size_t i = 0; i < live->channels.count; i++) {
        struct ctk_channel *channel = live->channels.items[i];
        if (channel->uuid_state != CTK_UUID_REJECTED)
            continue;
        channel->uuid_state = CTK_UUID_REPORTED;
        if (!live->queues.count)
            return ctk_fail_uuid_mismatch(&channel->file, channel->rejected_uuid, error);
        ctk_error mismatch;
        ctk_fail_uuid_mismatch(&channel->file, channel->rejected_uuid, &mismatch);
        ctk_add_diagnostic(&live->source->diagnostics,
                           (ctk_notice){CTK_CORRUPTION, channel->file.path, CTK_NO_OFFSET},
                           "skipped: %s",
                           ctk_skip_path_prefix(mismatch.message, channel->file.path));
    }
    return CTK_OK;
}

/* Routes the packets after corrupt bytes, and skips the bytes that no packet follows. Returns false
 * if memory runs out. */
static bool resynchronize_channel(struct ctk_live *live, struct ctk_channel *channel, bool is_final,
                                  uint64_t *readable_size)
{
    uint64_t previous_routed_size = channel->routed_size, stop_offset;
    if (!route_past_corruption(live, channel, &stop_offset))
        return false;
    /* The cursor needs the same bytes as the iterator had to find the same packets. */
    if (channel->routed_size > previous_routed_size)
        *readable_size = channel->received_size;
    bool has_packet = stop_offset < channel->received_size;
    bool has_mismatch = !has_packet && has_mismatched_packet(live, channel);
    if (has_mismatch)
        handle_uuid_mismatch(live, channel, is_final);
    /* The invalid bytes of a growing file are kept, because a packet may yet overwrite them. */
    if (!channel->is_unbounded && !has_packet && !has_mismatch &&
        (is_final || (channel->file.memory_buffer &&
                      channel->received_size - channel->routed_size > MAX_UNREPORTED_SIZE)))
        skip_invalid_bytes(live, channel,
                           stop_offset - (is_final ? 0 : CTK_MIN(stop_offset, MAX_PREFIX_SIZE)));
    channel->searched_size = has_mismatch ? 0 : channel->received_size - channel->routed_size;
    return true;
}

/* Returns false if memory runs out. */
static bool route_packets(struct ctk_live *live, struct ctk_channel *channel)
{
    struct ctk_file *file = &channel->file;
    uint64_t readable_size = file->size;
    set_readable_size(channel, channel->received_size);
    ctk_packet_iterator_clear_cache(&live->packet_iterator);
    enum stop_reason reason = route_complete_packets(live, channel);
    bool has_memory = reason != STOP_OUT_OF_MEMORY;
    uint64_t unrouted_size = channel->received_size - channel->routed_size;
    bool is_final = !file->is_growing || live->is_stopping;
    /* A corrupt size can make a packet seem incomplete. Only a later magic number reveals that. */
    bool is_suspect = reason == STOP_CORRUPTION ||
                      (reason == STOP_INCOMPLETE_PACKET &&
                       ctk_get_scope_roles(file->schema->packet_header) & CTK_ROLE(MAGIC_NUMBER));
    bool is_due = is_final || unrouted_size >= 2 * channel->searched_size ||
                  (unrouted_size > channel->searched_size && unrouted_size <= CTK_LIVE_READ_SIZE);
    if (has_memory && !channel->is_unbounded && unrouted_size &&
        (!file->is_growing || (is_suspect && is_due)))
        has_memory = resynchronize_channel(live, channel, is_final, &readable_size);
    /* An awaited packet can become ready without new bytes, so it must be searched for again. */
    if (channel->awaits_packet)
        channel->searched_size = 0;
    set_readable_size(channel, CTK_MAX(readable_size, channel->routed_size));
    return has_memory;
}

/* Bytes of a lossy channel become stable between one and two intervals after their arrival. */
static void update_stable_size(struct ctk_live *live, struct ctk_channel *channel)
{
    struct ctk_file *file = &channel->file;
    int64_t now_ms = ctk_get_monotonic_ms();
    if (now_ms >= channel->sampled_ms + STABILITY_INTERVAL_MS) {
        file->stable_size = channel->sampled_size;
        channel->sampled_size = channel->received_size;
        channel->sampled_ms = now_ms;
    }
    if (!channel->is_lossy || channel->has_ended || live->is_stopping)
        file->stable_size = channel->sampled_size = channel->received_size;
    if (file->stable_size < channel->received_size)
        live->next_routing_ms =
            CTK_MIN(live->next_routing_ms, channel->sampled_ms + STABILITY_INTERVAL_MS);
}

bool ctk_route_channel(struct ctk_live *live, struct ctk_channel *channel)
{
    struct ctk_file *file = &channel->file, previous = *file;
    if (!file->schema || channel->lacks_stream_class)
        return true;
    file->is_growing = !channel->has_ended;
    channel->awaits_packet = false;
    update_stable_size(live, channel);
    if (!channel->is_unbounded && channel->routed_size < channel->received_size &&
        !route_packets(live, channel))
        return false;
    /* Packets that were invalid are valid once their UUID has been accepted. */
    if (file->has_uuid_mismatch != previous.has_uuid_mismatch && !route_packets(live, channel))
        return false;
    if (!channel->is_unbounded)
        return true;
    channel->routed_size = channel->received_size;
    set_readable_size(channel, channel->received_size);
    ctk_file_update_padding(file, previous.size, previous.padding_start);
    channel->queue->has_new_data |= file->size != previous.size ||
                                    file->stable_size != previous.stable_size ||
                                    file->is_growing != previous.is_growing;
    return true;
}
