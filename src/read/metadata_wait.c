#include "read/metadata_wait.h"

#include "base/io.h"

enum {
    METADATA_TIMEOUT_MS = 2000,
    MAX_PACKETS_PER_ID = 16, /* an id that recurs more often in one stream is not corruption */
};

static uint64_t get_unknown_id(const struct ctk_cursor *cursor)
{
    return cursor->framer.decoder.error.value;
}

/* Whether at least one packet after the cursor's decodes, and no more than as many do not. The scan
 * continues where the previous call for the same packet stopped. */
static bool are_later_packets_decodable(struct ctk_live *live, struct ctk_queue *queue,
                                        const struct ctk_cursor *cursor)
{
    struct ctk_metadata_wait *wait = &queue->metadata_wait;
    struct ctk_packet_iterator *packets = &live->packet_iterator;
    if (wait->blocked_packet != cursor->packet_count) {
        wait->blocked_packet = cursor->packet_count;
        wait->offset = cursor->packet_iterator.offset;
        wait->range_index = wait->decodable_count = wait->undecodable_count = 0;
    }
    /* Index 0 is the range that the cursor has entered. */
    struct ctk_packet_range current = {cursor->packet_iterator.file,
                                       .end = cursor->packet_iterator.stop_offset};
    for (; cursor->next_range_index + wait->range_index <= queue->ranges.count;
         wait->range_index++) {
        const struct ctk_packet_range *range =
            wait->range_index
                ? &queue->ranges.items[cursor->next_range_index + wait->range_index - 1]
                : &current;
        ctk_packet_iterator_clear_cache(packets);
        ctk_packet_iterator_start(packets, range->file, CTK_MAX(range->begin, wait->offset),
                                  range->end);
        while (ctk_packet_iterator_next(packets, nullptr)) {
            struct ctk_packet_range packet =
                ctk_make_packet_range(packets, packets->bounds.offset, packets->bounds.size);
            struct ctk_packet_check check = ctk_check_packet_events(&packet);
            wait->undecodable_count += check.has_unknown_id;
            wait->decodable_count +=
                !check.has_unknown_id && (check.event_count || check.is_opaque);
            if (wait->decodable_count && wait->decodable_count >= wait->undecodable_count)
                return true;
        }
        wait->offset = 0;
    }
    return false;
}

static bool is_recurring_id(const ctk_deferred_packets *deferred, const struct ctk_queue *queue,
                            uint64_t id)
{
    size_t count = 0;
    for (size_t i = 0; i < deferred->count; i++)
        count += deferred->items[i].origin == queue && deferred->items[i].id == id;
    return count >= MAX_PACKETS_PER_ID;
}

static bool defer_packet(struct ctk_live *live, struct ctk_queue *queue, struct ctk_cursor *cursor,
                         ctk_deferred_packets *deferred)
{
    const struct ctk_packet_bounds *bounds = &cursor->packet_iterator.bounds;
    struct ctk_deferred_packet packet = {
        queue,
        .range = ctk_make_packet_range(&cursor->packet_iterator, bounds->offset, bounds->size),
        .id = get_unknown_id(cursor),
        .position = cursor->position,
        .state = cursor->state,
    };
    packet.state.anomalies = (struct ctk_anomalies){};
    ctk_add_diagnostic(
        &live->source->diagnostics,
        (ctk_notice){CTK_NOTICE_WARNING, .path = packet.range.file->path, .offset = bounds->offset},
        "no event class has id %" PRIu64 " yet; continuing with the next packet, and "
        "reading the rest of this one if the metadata declares that id",
        packet.id);
    cursor->in_packet = false;
    queue->has_new_data = true;
    return CTK_TRY_PUSH(&live->source->arena, *deferred, packet);
}

/* Decodes the header of the cursor's packet again with the newer schema of its file. */
static void apply_new_schema(struct ctk_queue *queue, struct ctk_cursor *cursor)
{
    struct ctk_packet_iterator *packets = &cursor->packet_iterator;
    ctk_packet_iterator_clear_cache(packets);
    cursor->in_packet = ctk_packet_iterator_probe(packets, packets->file, packets->bounds.offset);
    queue->metadata_wait = (struct ctk_metadata_wait){
        .is_reported = queue->metadata_wait.is_reported,
    };
    queue->has_new_data = true;
}

bool ctk_update_metadata_wait(struct ctk_live *live, struct ctk_queue *queue,
                              struct ctk_cursor *cursor, ctk_deferred_packets *deferred)
{
    struct ctk_metadata_wait *wait = &queue->metadata_wait;
    const struct ctk_file *file = cursor->packet_iterator.file;
    bool has_new_schema =
        cursor->in_packet && file->schema != cursor->packet_iterator.prefix.stream_class->schema;
    if (has_new_schema)
        apply_new_schema(queue, cursor);
    wait->is_blocked = !has_new_schema && cursor->in_packet && cursor->is_waiting &&
                       cursor->framer.decoder.error.kind == CTK_DECODE_UNKNOWN_EVENT_CLASS;
    /* One timeout covers all packets that are queued when it starts. */
    if (wait->is_blocked && cursor->packet_count > wait->packet_count) {
        wait->packet_count = queue->packet_count;
        wait->deadline_ms = ctk_get_monotonic_ms() + METADATA_TIMEOUT_MS;
    }
    bool has_timed_out = (wait->is_blocked || cursor->packet_count < wait->packet_count) &&
                         ctk_get_monotonic_ms() >= wait->deadline_ms;
    cursor->awaits_metadata =
        queue->channel->can_metadata_grow && !ctk_live_has_ended(live) &&
        (!has_timed_out || (!file->memory_buffer && ctk_expects_more_metadata(file->schema)));
    queue->has_new_data |= wait->is_blocked && !cursor->awaits_metadata;
    if (!wait->is_blocked || !has_timed_out || !cursor->awaits_metadata)
        return true;
    if (ctk_packet_has_size(cursor) && !cursor->packet_iterator.bounds.is_decoded &&
        !is_recurring_id(deferred, queue, get_unknown_id(cursor)) &&
        are_later_packets_decodable(live, queue, cursor))
        return defer_packet(live, queue, cursor, deferred);
    if (!wait->is_reported)
        ctk_add_diagnostic(
            &live->source->diagnostics,
            (ctk_notice){CTK_NOTICE_WARNING, .path = file->path, .offset = CTK_NO_OFFSET},
            "an event's class isn't in the metadata yet; this stream waits for it");
    wait->is_reported = true;
    return true;
}

static bool is_id_declared(const struct ctk_deferred_packet *packet)
{
    const struct ctk_stream_class *stream_class =
        ctk_find_stream_class(packet->range.file->schema, packet->range.stream_class->id);
    return stream_class && ctk_find_event_class(stream_class, packet->id);
}

bool ctk_queue_deferred_packets(struct ctk_live *live, const ctk_deferred_packets *deferred)
{
    for (size_t i = 0; i < deferred->count; i++) {
        struct ctk_deferred_packet *packet = &deferred->items[i];
        if (packet->queue || !is_id_declared(packet))
            continue;
        struct ctk_queue *queue = ctk_add_queue(live, &packet->range);
        if (!queue)
            return false;
        queue->channel = ctk_get_channel(packet->range.file);
        queue->is_deferred = queue->has_new_data = true;
        queue->packet_count = 1;
        packet->queue = queue;
    }
    return true;
}

void ctk_resume_deferred_packet(ctk_deferred_packets *deferred, const struct ctk_queue *queue,
                                struct ctk_cursor *cursor)
{
    struct ctk_deferred_packet *packet = deferred->items;
    while (packet->queue != queue)
        packet++;
    ctk_packet_iterator_start(&cursor->packet_iterator, packet->range.file, packet->range.begin,
                              packet->range.end);
    cursor->in_packet = ctk_packet_iterator_next(&cursor->packet_iterator, nullptr);
    cursor->position = packet->position;
    cursor->progress_offset = packet->range.end;
    cursor->state = packet->state;
    cursor->packet_count = 1;
    *packet = deferred->items[--deferred->count];
}

void ctk_report_deferred_packets(const ctk_deferred_packets *deferred,
                                 struct ctk_diagnostics *diagnostics, size_t event_index)
{
    for (size_t i = 0; i < deferred->count; i++) {
        const struct ctk_deferred_packet *packet = &deferred->items[i];
        uint64_t offset = packet->range.begin + packet->position / 8;
        uint64_t size = packet->range.end - offset;
        ctk_add_diagnostic(diagnostics,
                           (ctk_notice){CTK_CORRUPTION, packet->range.file->path, offset,
                                        .count = size, .index = event_index},
                           "no event class has id %" PRIu64 "; skipped %s to the next packet",
                           packet->id, ctk_format_quantity(size, "byte").text);
    }
}
