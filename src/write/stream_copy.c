/* Events keep their times. Packets keep theirs too, but are adjusted to contain their events and
 * not to overlap, which other readers require. The cursor's diagnostics about losses and corruption
 * accumulate as pending counts, which the next output packet records. Each segment of the input
 * goes to a stream file of its own. */
#include "write/stream_copy.h"

#include "source/segment_file.h"
#include "write/output_clock.h"

#include <limits.h>
#include <stdio.h>

/* Ends the open packet at its declared end, clamped between its last event and `next_begin`. */
static ctk_status end_packet(struct ctk_stream_copy *copy, uint64_t next_begin, ctk_error *error)
{
    struct ctk_stream_writer *stream = copy->stream;
    uint64_t end = CTK_MAX(stream->clock_cycles, CTK_MIN(copy->end_cycles, next_begin));
    if (ctk_stream_end_packet(stream, end, error) != CTK_OK)
        return error->status;
    stream->clock_cycles = end;
    return CTK_OK;
}

static ctk_status record_losses(struct ctk_stream_copy *copy, ctk_error *error)
{
    const ctk_convert_options *options = copy->options;
    uint64_t lost_count = options->ignore_discarded_packets ? 0 : copy->pending_lost_packets;
    /* The number of events lost to corruption is unknown, and is recorded as one. */
    uint64_t discarded_count =
        (options->ignore_discarded_events ? 0 : copy->pending_discarded_events) +
        (copy->has_pending_corruption && !lost_count);
    copy->pending_discarded_events = copy->pending_lost_packets = 0;
    copy->has_pending_corruption = false;
    if (discarded_count &&
        ctk_stream_discard_events(copy->stream, CTK_MIN(discarded_count, INT64_MAX / 2), error) !=
            CTK_OK)
        return error->status;
    return lost_count
               ? ctk_stream_discard_packets(copy->stream, CTK_MIN(lost_count, INT64_MAX / 2), error)
               : CTK_OK;
}

/* Every packet of the pre-1.7 format has a header, whose declaring class is the schema. */
static bool is_legacy_packet(const struct ctk_packet *packet)
{
    const struct ctk_field *header = packet->scopes[CTK_PACKET_HEADER].field;
    return header && ((const struct ctk_schema *)header->declaring_class)->is_legacy;
}

/* Finishes the stream, and continues in a new one for the segment of `packet`. */
static ctk_status start_segment_file(struct ctk_stream_copy *copy, const struct ctk_packet *packet,
                                     ctk_error *error)
{
    struct ctk_stream_writer *previous = copy->stream;
    if ((previous->has_open_packet &&
         end_packet(copy, packet->key == copy->packet_key ? 0 : UINT64_MAX, error) != CTK_OK) ||
        ctk_stream_finish(previous, error) != CTK_OK)
        return error->status;
    uint32_t segment = CTK_MIN(packet->segment, CTK_MAX_FILE_SEGMENT);
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%.230s" CTK_SEGMENT_FILE_INFIX "%" PRIu32, copy->name, segment);
    uint64_t id = copy->id ^ (uint64_t)segment << CTK_SEGMENT_ID_SHIFT;
    struct ctk_stream_writer *stream =
        ctk_writer_add_stream_with_id(copy->writer, name, previous->stream_class->id, &id, error);
    if (!stream)
        return error->status;
    stream->file.is_buffered = previous->file.is_buffered;
    stream->sequence_number = packet->restart_count == copy->restart_count;
    copy->stream = stream;
    copy->segment = segment;
    copy->restart_count = packet->restart_count;
    copy->packet_key = copy->end_cycles = 0;
    return CTK_OK;
}

static bool needs_segment_file(const struct ctk_stream_copy *copy, const struct ctk_cursor *cursor,
                               const struct ctk_packet *packet)
{
    return !cursor->has_segment && CTK_MIN(packet->segment, CTK_MAX_FILE_SEGMENT) > copy->segment;
}

/* Converts cycles of the packet's clock to those of the output's. */
static uint64_t convert_cycles(const struct ctk_stream_copy *copy, const struct ctk_packet *packet,
                               uint64_t cycles)
{
    return copy->has_same_cycles ? cycles
                                 : ctk_time_to_cycles(copy->stream->stream_class->clock,
                                                      ctk_cycles_to_time(packet->info.clock, cycles,
                                                                         copy->offset_ns));
}

/* Sets the stream's context to that of `packet`. If the selection excludes all of the packet's
 * events, its context must not appear either: the previous context remains, or default values
 * replace it. */
static ctk_status set_context(struct ctk_stream_copy *copy, const struct ctk_cursor *cursor,
                              const struct ctk_packet *packet, bool has_events, ctk_error *error)
{
    struct ctk_stream_writer *stream = copy->stream;
    bool is_selected = has_events || !cursor->has_selection;
    if (!is_selected && copy->packet_key)
        return CTK_OK;
    ctk_datum_list_clear(&copy->data);
    if (is_selected)
        ctk_flatten_value(&copy->data, &packet->scopes[CTK_PACKET_CONTEXT],
                          stream->stream_class->packet_context);
    else
        ctk_flatten_default_value(&copy->data, stream->stream_class->packet_context);
    return copy->data.out_of_memory ? ctk_fail_memory(error)
                                    : ctk_stream_set_context(stream, copy->data.list.items,
                                                             copy->data.list.count, error);
}

/* `first` is the packet's first selected event, or null. */
static ctk_status begin_packet(struct ctk_stream_copy *copy, const struct ctk_cursor *cursor,
                               const struct ctk_packet *packet, const ctk_event *first_event,
                               ctk_error *error)
{
    if (needs_segment_file(copy, cursor, packet) &&
        start_segment_file(copy, packet, error) != CTK_OK)
        return error->status;
    struct ctk_stream_writer *stream = copy->stream;
    const struct ctk_packet_info *info = &packet->info;
    const struct ctk_clock_class *clock = stream->stream_class->clock;
    copy->has_same_cycles =
        !info->clock || ctk_are_cycles_equivalent(info->clock, copy->offset_ns, clock);
    if (!copy->has_same_cycles && first_event &&
        first_event->timestamp < ctk_cycles_to_time(clock, 0, 0))
        return ctk_fail(error, CTK_ERR_UNSUPPORTED,
                        "%s: its clock offset has changed to before that of the recorded trace",
                        packet->path);
    bool is_resumed = packet->key == copy->packet_key;
    uint64_t begin =
        CTK_MAX(stream->clock_cycles, is_resumed ? 0 : convert_cycles(copy, packet, info->begin));
    uint64_t first_cycles = first_event ? convert_cycles(copy, packet, first_event->cycles) : 0;
    begin = !stream->has_timestamps                                     ? 0
            : first_event && (first_cycles < begin || !info->has_begin) ? first_cycles
                                                                        : begin;
    if (end_packet(copy, is_resumed ? 0 : begin, error) != CTK_OK)
        return error->status;
    ctk_status status = set_context(copy, cursor, packet, first_event, error);
    /* The default context may be invalid. The losses then wait for a packet with events. */
    if (status == CTK_ERR_ARGUMENT && !first_event && cursor->has_selection)
        return CTK_OK;
    stream->clock_cycles = stream->has_packets ? stream->clock_cycles : begin;
    copy->packet_key = packet->key;
    bool has_end =
        info->has_end && ctk_cycles_to_time(info->clock, info->end, copy->offset_ns) < CTK_TIME_MAX;
    copy->end_cycles = has_end ? convert_cycles(copy, packet, info->end) : 0;
    /* In the pre-1.7 format, losses precede a packet. Only an empty packet can end their time range
     * there. */
    bool needs_empty_packet = copy->pending_discarded_events &&
                              !copy->options->ignore_discarded_events && is_legacy_packet(packet);
    if (status != CTK_OK || record_losses(copy, error) != CTK_OK)
        return error->status;
    if (needs_empty_packet && (ctk_stream_begin_packet(stream, begin, error) != CTK_OK ||
                               ctk_stream_end_packet(stream, begin, error) != CTK_OK))
        return error->status;
    return ctk_stream_begin_packet(stream, begin, error);
}

CTK_INLINE ctk_status copy_event(struct ctk_stream_copy *copy, const ctk_event *event,
                                 ctk_error *error)
{
    const struct ctk_event_class *source = event->event_class;
    const struct ctk_class_copy *class_copy = &copy->classes[source->index];
    uint32_t start = event->packet->slots[event->private_frame], end = ctk_get_event_end(event);
    uint64_t cycles = CTK_LIKELY(copy->has_same_cycles)
                          ? event->cycles
                          : ctk_time_to_cycles(copy->stream->stream_class->clock, event->timestamp);
    if (class_copy->has_same_layout && (start | end) % 8 == 0) {
        ctk_clear_string_padding(class_copy, event);
        return ctk_stream_append_bytes(
            copy->stream, class_copy->target, cycles,
            (ctk_bytes){(const char *)event->packet->data + start / 8, (end - start) / 8}, error);
    }
    struct ctk_datum_list *data = &copy->data;
    ctk_datum_list_clear(data);
    const struct ctk_field *const sources[] = {source->stream_class->common_context,
                                               source->specific_context, source->payload};
    const struct ctk_field *const targets[] = {class_copy->target->stream_class->common_context,
                                               class_copy->target->specific_context,
                                               class_copy->target->payload};
    for (size_t i = 0; i < CTK_COUNT(sources); i++) {
        ctk_value value = ctk_read_event_field(event, sources[i]);
        ctk_flatten_value(data, &value, targets[i]);
    }
    return data->out_of_memory ? ctk_fail_memory(error)
                               : ctk_stream_append(copy->stream, class_copy->target, cycles,
                                                   data->list.items, data->list.count, error);
}

static bool is_packet_selected(const struct ctk_cursor *cursor, const struct ctk_packet *packet)
{
    const struct ctk_packet_info *info = &packet->info;
    const struct ctk_clock_class *clock = info->clock;
    if (cursor->has_segment && packet->segment != cursor->segment)
        return false;
    return !clock ||
           (ctk_cycles_to_time(clock, info->begin, cursor->timing.offset_ns) <= cursor->range.end &&
            ctk_cycles_to_time(clock, CTK_MAX(info->begin, info->end), cursor->timing.offset_ns) >=
                cursor->range.begin);
}

ctk_status ctk_copy_chunk(struct ctk_stream_copy *copy, const struct ctk_chunk *chunk,
                          const struct ctk_cursor *cursor, ctk_error *error)
{
    const ctk_event *event = chunk->events.items, *end = event + chunk->events.count;
    size_t diagnostic_index = 0;
    copy->is_mid_packet = chunk->ends_mid_packet;
    for (size_t i = 0; i <= chunk->packets.count; i++) {
        const struct ctk_packet *packet =
            i < chunk->packets.count ? chunk->packets.items[i] : nullptr;
        for (; diagnostic_index <
               (packet ? packet->diagnostics_before : chunk->diagnostics.list.count);
             diagnostic_index++) {
            const ctk_notice *diagnostic = &chunk->diagnostics.list.items[diagnostic_index];
            copy->has_pending_corruption |=
                diagnostic->kind == CTK_NOTICE_DAMAGE && diagnostic->count;
            copy->pending_discarded_events +=
                diagnostic->kind == CTK_NOTICE_DISCARDED_EVENTS ? CTK_MAX(diagnostic->count, 1) : 0;
            copy->pending_lost_packets +=
                diagnostic->kind == CTK_NOTICE_LOST_PACKETS ? diagnostic->count : 0;
        }
        bool has_events = packet && event < end && event->packet == packet;
        bool is_new = packet && (packet->key != copy->packet_key ||
                                 (has_events && needs_segment_file(copy, cursor, packet)));
        bool has_loss = copy->has_pending_corruption || copy->pending_discarded_events ||
                        copy->pending_lost_packets;
        /* An empty packet is copied because it bounds the time range of a loss. */
        if ((has_events ? is_new || has_loss
                        : is_new && (has_loss || (packet->info.is_empty &&
                                                  is_packet_selected(cursor, packet)))) &&
            begin_packet(copy, cursor, packet, has_events ? event : nullptr, error) != CTK_OK)
            return error->status;
        for (; has_events && event < end && event->packet == packet; event++)
            if (copy_event(copy, event, error) != CTK_OK)
                return error->status;
        /* Trailing losses need a packet to be recorded in, and that needs a context. */
        if (packet && !copy->packet_key && chunk->is_last && i + 1 == chunk->packets.count &&
            diagnostic_index < chunk->diagnostics.list.count &&
            begin_packet(copy, cursor, packet, nullptr, error) != CTK_OK)
            return error->status;
    }
    return CTK_OK;
}

ctk_status ctk_flush_stream_copy(struct ctk_stream_copy *copy, ctk_error *error)
{
    uint64_t next_begin = copy->is_mid_packet ? 0 : UINT64_MAX;
    if (copy->stream->has_open_packet && end_packet(copy, next_begin, error) != CTK_OK)
        return error->status;
    return ctk_packet_file_flush(&copy->stream->file, error);
}

ctk_status ctk_finish_stream_copy(struct ctk_stream_copy *copy, ctk_status status, ctk_error *error)
{
    ctk_datum_list_free(&copy->data);
    copy->is_mid_packet = false;
    if (status == CTK_OK)
        status = ctk_flush_stream_copy(copy, error);
    if (status == CTK_OK && copy->packet_key)
        status = record_losses(copy, error);
    return status == CTK_OK ? ctk_stream_finish(copy->stream, error) : status;
}
