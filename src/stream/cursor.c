/* Filling a chunk.
 *
 * ctk_cursor_fill loads one window of the stream's bytes, and then repeats these steps until the
 * window, the event capacity or the stream is exhausted:
 *
 * 1. Enter the next packet, if the cursor is between packets. That reports losses and restarts.
 * 2. Frame the events of the packet that lie wholly in the window. If not even one does, enlarge
 *    the window, up to CTK_MAX_EVENT_SIZE.
 * 3. Remove false events, and skip corrupt bytes (recovery.h).
 * 4. Assign times to the remaining events (stream_state.h).
 * 5. Remove the events that are not selected (event_filter.h).
 *
 * Selection comes last, so it changes neither the times nor the segments of the other events.
 * Between fills, `position` is the start of the next event, and `state.clock` is the clock before
 * it. */
#include "stream/cursor.h"

#include "source/content.h"
#include "stream/event_filter.h"
#include "stream/event_model.h"
#include "stream/recovery.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MIN_MEAN_EVENT_SIZE = 16, /* bytes; it bounds the event capacity of a window */
    MIN_EVENT_CAPACITY = 4 * CTK_SUSPECT_EVENT_COUNT,
    MIN_WINDOW_SIZE = 256,
    MAX_DIAGNOSTICS_PER_CHUNK = 256,
    MAX_PROBE_SIZE = 1 << 10, /* after a smaller fill, the stream may be unused for long */
};

/* The state of one call of ctk_cursor_fill. */
struct fill_context {
    struct ctk_cursor *cursor;
    struct ctk_chunk *chunk;
    size_t size, event_limit;
    size_t indexed_diagnostic_count;
    size_t framed_count; /* events, selected or not */
    uint64_t framed_bits;
};

static bool is_diagnostic_selected(const struct ctk_cursor *cursor, const ctk_notice *diagnostic)
{
    if (cursor->has_segment && cursor->state.segment != cursor->segment)
        return false;
    if (diagnostic->kind == CTK_NOTICE_DAMAGE)
        return !cursor->is_outside_range;
    return (diagnostic->end == CTK_NO_TIME || diagnostic->end >= cursor->range.begin) &&
           diagnostic->begin <= cursor->range.end;
}

/* Sets the index of each new diagnostic to the current event count, and drops those that are
 * outside the selection. */
static void index_diagnostics(struct fill_context *fill)
{
    struct ctk_diagnostics *diagnostics = &fill->chunk->diagnostics;
    size_t count = diagnostics->list.count;
    diagnostics->list.count = fill->indexed_diagnostic_count;
    for (size_t i = fill->indexed_diagnostic_count; i < count; i++) {
        ctk_notice diagnostic = diagnostics->list.items[i];
        diagnostic.index = fill->chunk->events.count;
        if (is_diagnostic_selected(fill->cursor, &diagnostic))
            diagnostics->list.items[diagnostics->list.count++] = diagnostic;
    }
    fill->indexed_diagnostic_count = diagnostics->list.count;
}

/* Returns the time at which the current packet ends, if that is reliable; otherwise `fallback`. */
static int64_t get_regular_end_time(const struct ctk_cursor *cursor, int64_t fallback)
{
    const struct ctk_stream_state *state = &cursor->state;
    return cursor->seek.index && state->is_regular && state->has_end
               ? ctk_get_stream_time(state, state->end)
               : fallback;
}

static void add_progress(struct ctk_cursor *cursor, struct ctk_chunk *chunk, uint64_t offset)
{
    chunk->progress += offset - CTK_MIN(offset, cursor->progress_offset);
    cursor->progress_offset = offset;
}

static bool enter_range(struct ctk_cursor *cursor)
{
    struct ctk_seek_point stop = cursor->stop;
    if (cursor->next_range_index > stop.range_index ||
        cursor->next_range_index == cursor->stream->range_count)
        return false;
    const struct ctk_packet_range *range = &cursor->stream->ranges[cursor->next_range_index];
    if (cursor->stream->size_before)
        cursor->entered_size = cursor->stream->size_before[cursor->next_range_index];
    cursor->stream_offset_bias = cursor->entered_size - range->begin;
    cursor->entered_size += range->end - range->begin;
    cursor->progress_offset = CTK_MAX(range->begin, cursor->next_offset);
    ctk_packet_iterator_start(&cursor->packet_iterator, range->file, cursor->progress_offset,
                              cursor->next_range_index == stop.range_index ? stop.offset
                                                                           : range->end);
    cursor->next_range_index++;
    cursor->next_offset = 0;
    return true;
}

/* Returns false at the end of the stream. A packet whose content cannot be decrypted or
 * decompressed is reported and not entered, so `in_packet` stays false. */
static bool enter_packet(struct fill_context *fill)
{
    struct ctk_cursor *cursor = fill->cursor;
    struct ctk_packet_iterator *packets = &cursor->packet_iterator;
    struct ctk_diagnostics *diagnostics = &fill->chunk->diagnostics;
    size_t diagnostic_count = diagnostics->list.count;
    struct ctk_time_range times = {get_regular_end_time(cursor, INT64_MIN), INT64_MAX};
    cursor->is_outside_range = times.begin > cursor->range.end;
    while (!ctk_packet_iterator_next(packets, diagnostics)) {
        add_progress(cursor, fill->chunk, packets->stop_offset);
        if (!enter_range(cursor) && !ctk_cursor_skip_blocks(cursor))
            return false;
    }
    if (CTK_UNLIKELY(ctk_needs_packet_decoding(packets)) &&
        !ctk_load_decoded_content(packets, diagnostics)) {
        cursor->undecodable_packet_count++;
        return true;
    }
    uint64_t skipped_size = cursor->undecodable_packet_count * packets->bounds.size;
    cursor->undecodable_packet_count = 0;
    for (size_t i = diagnostic_count; i < diagnostics->list.count; i++)
        skipped_size += diagnostics->list.items[i].count;
    struct ctk_stream_state *state = &cursor->state;
    uint32_t segment = state->segment;
    ctk_enter_packet(state, packets, skipped_size, diagnostics);
    struct ctk_chunk *chunk = fill->chunk;
    if (state->segment != segment)
        chunk->out_of_memory |= !CTK_TRY_PUSH(nullptr, chunk->discontinuities,
                                              ctk_get_discontinuity(state, chunk->events.count));
    if (cursor->seek.index) {
        times.end = get_regular_end_time(cursor, INT64_MAX);
        cursor->is_outside_range =
            state->is_regular && !ctk_do_ranges_overlap(times, cursor->range);
    }
    cursor->in_packet = true;
    cursor->position = packets->prefix.bits;
    cursor->packet_count++;
    return true;
}

static void load_window(struct fill_context *fill, uint64_t offset, size_t size)
{
    const struct ctk_packet_iterator *packets = &fill->cursor->packet_iterator;
    const struct ctk_packet_bounds *bounds = &packets->bounds;
    const struct ctk_file *file = ctk_get_content_file(packets);
    /* Small packets are read many at a time, and large ones without their padding. */
    uint64_t end =
        bounds->size < size / 2 ? file->size : bounds->offset + (bounds->content_bits + 7) / 8;
    ctk_window_load(&fill->chunk->window, file, offset, (size_t)CTK_MIN(size, end - offset));
    fill->chunk->out_of_memory |= fill->chunk->window.error == ENOMEM;
}

static struct ctk_packet *add_packet(struct fill_context *fill)
{
    struct ctk_cursor *cursor = fill->cursor;
    struct ctk_chunk *chunk = fill->chunk;
    struct ctk_packet *packet = CTK_NEW(&chunk->arena, struct ctk_packet, 1);
    if (!packet ||
        !ctk_copy_packet_prefix(&cursor->packet_iterator.prefix, &chunk->arena, packet->scopes) ||
        !CTK_TRY_PUSH(nullptr, chunk->packets, packet))
        return nullptr;
    packet->path = cursor->packet_iterator.file->path;
    packet->stream_index = cursor->stream_index;
    packet->key = cursor->packet_iterator.bounds.offset + cursor->stream_offset_bias + 1;
    packet->data_bit_offset = cursor->position & ~UINT64_C(7);
    packet->diagnostics_before = chunk->diagnostics.list.count;
    const struct ctk_stream_state *state = &cursor->state;
    packet->segment = state->segment;
    packet->restart_count = state->restart_count;
    uint64_t content_bits = cursor->packet_iterator.bounds.content_bits;
    packet->info =
        (struct ctk_packet_info){.clock = state->stream_class->clock,
                                 .begin = state->begin,
                                 .end = state->end,
                                 .content_bits = content_bits,
                                 .has_begin = state->has_begin,
                                 .has_end = state->has_end,
                                 .is_empty = cursor->packet_iterator.prefix.bits >= content_bits};
    return packet;
}

static size_t frame_events(struct fill_context *fill, struct ctk_packet *packet, uint64_t offset)
{
    struct ctk_cursor *cursor = fill->cursor;
    struct ctk_chunk *chunk = fill->chunk;
    struct ctk_framer *framer = &cursor->framer;
    struct ctk_decoder *decoder = &framer->decoder;
    uint64_t available_size = ctk_window_get_available_size(
        &chunk->window, ctk_get_content_file(&cursor->packet_iterator), offset);
    decoder->data = packet->data = ctk_window_get_bytes(&chunk->window, offset);
    decoder->packet_bit_offset = cursor->position & ~UINT64_C(7);
    decoder->limit =
        CTK_MIN(cursor->packet_iterator.bounds.content_bits - decoder->packet_bit_offset,
                8 * available_size);
    memcpy(decoder->scopes, packet->scopes, sizeof packet->scopes);
    framer->slots = &chunk->slots;
    framer->stream_class = cursor->packet_iterator.prefix.stream_class;
    framer->packet = packet;
    framer->clock_mask = cursor->state.timing.timestamp_mask;
    framer->position = cursor->position % 8;
    framer->clock = cursor->state.clock;
    return ctk_frame_events(framer, chunk->events.items + chunk->events.count,
                            fill->event_limit - fill->framed_count);
}

/* Whether framing stopped only because the window ends before the packet does. */
static bool is_window_exhausted(const struct ctk_cursor *cursor)
{
    const struct ctk_decoder *decoder = &cursor->framer.decoder;
    uint64_t content_bits =
        cursor->packet_iterator.bounds.content_bits - decoder->packet_bit_offset;
    if (decoder->error.kind == CTK_DECODE_OK)
        return cursor->framer.position == decoder->limit && decoder->limit < content_bits;
    return ctk_is_overrun_error(&decoder->error) && decoder->error.value <= content_bits;
}

/* Frames the part of the packet that is in the window, and enlarges the window if it holds no
 * complete event. Returns null if the next window can continue. Otherwise it returns a description
 * of the limit that applies, for the message about an event that exceeds it. */
static const char *frame_window(struct fill_context *fill, struct ctk_packet *packet,
                                uint64_t offset)
{
    struct ctk_cursor *cursor = fill->cursor;
    struct ctk_chunk *chunk = fill->chunk;
    const struct ctk_decode_error *decode_error = &cursor->framer.decoder.error;
    for (size_t size = fill->size;;) {
        size_t count = frame_events(fill, packet, offset);
        chunk->events.count += count;
        if (!is_window_exhausted(cursor))
            return ctk_packet_has_size(cursor) ? "the end of the packet" : "the end of the file";
        if (count || fill->framed_count || offset != chunk->window.offset)
            return nullptr;
        if (chunk->window.error)
            return strerror(chunk->window.error);
        if (chunk->window.bytes.count < size && size > fill->size)
            return "the end of the file, which has shrunk";
        if (size == CTK_MAX_EVENT_SIZE || decode_error->value / 8 > CTK_MAX_EVENT_SIZE)
            return "the limit on the size of an event";
        size =
            (size_t)CTK_MIN(CTK_MAX(4 * size, decode_error->value / 8 + size), CTK_MAX_EVENT_SIZE);
        chunk->slots.count = 0;
        load_window(fill, offset, size);
    }
}

static void leave_packet(struct ctk_cursor *cursor, struct ctk_chunk *chunk)
{
    ctk_report_packet_size_mismatch(&cursor->packet_iterator, cursor->position / 8,
                                    &chunk->diagnostics);
    cursor->in_packet = false;
}

/* Does steps 2 to 5 for the current packet. Returns false if the chunk is complete. */
static bool read_from_packet(struct fill_context *fill)
{
    struct ctk_cursor *cursor = fill->cursor;
    struct ctk_chunk *chunk = fill->chunk;
    const struct ctk_packet_bounds *bounds = &cursor->packet_iterator.bounds;
    const struct ctk_framer *framer = &cursor->framer;
    bool may_grow = !ctk_packet_has_size(cursor) && cursor->packet_iterator.file->is_growing;
    cursor->is_waiting = may_grow && cursor->position >= bounds->content_bits;
    if (cursor->is_waiting)
        return false;
    if (cursor->position >= bounds->content_bits) {
        if (cursor->position == cursor->packet_iterator.prefix.bits)
            chunk->out_of_memory |= !add_packet(fill);
        leave_packet(cursor, chunk);
        return !chunk->out_of_memory && chunk->packets.count < fill->event_limit;
    }
    struct ctk_framed_range framed = {.chunk = chunk,
                                      .first = chunk->events.count,
                                      .offset = bounds->offset + cursor->position / 8,
                                      .clock = cursor->state.clock};
    if (!chunk->window.file)
        load_window(fill, framed.offset, fill->size);
    else if (!ctk_window_get_available_size(
                 &chunk->window, ctk_get_content_file(&cursor->packet_iterator), framed.offset))
        return false;
    struct ctk_packet *packet = chunk->out_of_memory ? nullptr : add_packet(fill);
    const char *boundary = packet ? frame_window(fill, packet, framed.offset) : nullptr;
    chunk->out_of_memory |= !packet || framer->decoder.error.kind == CTK_DECODE_OUT_OF_MEMORY;
    if (chunk->out_of_memory)
        return false;

    packet->slots = chunk->slots.items;
    fill->framed_count += chunk->events.count - framed.first;
    fill->framed_bits += framer->position;
    cursor->position = framer->decoder.packet_bit_offset + framer->position;
    cursor->state.clock = framer->clock;
    bool has_error =
        boundary && (framer->decoder.error.kind != CTK_DECODE_OK || is_window_exhausted(cursor));
    bool has_more = !has_error && cursor->position < bounds->content_bits;
    if ((!ctk_packet_has_size(cursor) && ctk_check_alignment(cursor, &framed)) ||
        ctk_trim_padding(cursor, &framed))
        has_more = false;
    else if (has_error)
        ctk_recover_from_error(cursor, &framed, boundary);
    else if (has_more && !ctk_packet_has_size(cursor))
        ctk_defer_suspect_events(cursor, &framed);
    else if (may_grow)
        ctk_wait_for_bytes(cursor, &framed);

    cursor->has_delivered_event |= chunk->events.count > framed.first;
    size_t first_discontinuity = chunk->discontinuities.count;
    struct ctk_framed_events timed_events = {.events = chunk->events.items,
                                             .first = framed.first,
                                             .end = chunk->events.count,
                                             .framer = &cursor->framer,
                                             .initial_clock = framed.clock,
                                             .packet_iterator = &cursor->packet_iterator,
                                             .data_offset = framed.offset};
    chunk->out_of_memory |=
        !ctk_assign_timestamps(&cursor->state, &timed_events, &chunk->discontinuities) ||
        !ctk_filter_events(cursor, chunk, framed.first, first_discontinuity);
    add_progress(cursor, chunk, bounds->offset + (bounds->is_decoded ? 0 : cursor->position / 8));
    /* The offsets of decoded content count from its own packet, so the next packet needs a new
     * window. */
    if (!has_more && bounds->is_decoded && cursor->in_packet && !cursor->is_waiting)
        leave_packet(cursor, chunk);
    return !has_more && !cursor->is_waiting && !bounds->is_decoded && !chunk->out_of_memory;
}

/* Updates the current packet for what has changed since the previous fill: a live file may have
 * grown, and decoded content may have been freed. */
static void refresh_packet(struct ctk_cursor *cursor, struct ctk_diagnostics *diagnostics)
{
    struct ctk_packet_iterator *packets = &cursor->packet_iterator;
    const struct ctk_file *file = packets->file;
    if (cursor->in_packet && packets->bounds.is_decoded &&
        !packets->content->memory_buffer.bytes.count)
        cursor->in_packet = ctk_load_decoded_content(packets, diagnostics);
    if (cursor->in_packet && !ctk_packet_has_size(cursor)) {
        packets->bounds.size = file->size - packets->bounds.offset;
        packets->bounds.content_bits = 8 * packets->bounds.size;
    }
    cursor->is_waiting = false;
}

void ctk_cursor_fill(struct ctk_cursor *cursor, struct ctk_chunk *chunk, size_t size)
{
    /* The event array is most of a chunk's memory, so it has only a third more capacity than
     * expected. */
    size_t event_size = CTK_MAX(cursor->bytes_per_event * 3 / 4, MIN_MEAN_EVENT_SIZE);
    struct fill_context fill = {.cursor = cursor,
                                .chunk = chunk,
                                .size = size,
                                .event_limit = CTK_MAX(size / event_size, MIN_EVENT_CAPACITY)};
    if (cursor->bytes_per_event && cursor->bytes_per_event < MIN_MEAN_EVENT_SIZE)
        fill.size = CTK_MAX(cursor->bytes_per_event * fill.event_limit, MIN_WINDOW_SIZE);
    ctk_chunk_reset(chunk);
    chunk->out_of_memory = !CTK_RESERVE(nullptr, chunk->events, fill.event_limit);
    refresh_packet(cursor, &chunk->diagnostics);
    cursor->packet_iterator.borrowed_window = &chunk->window;
    for (bool can_continue = !chunk->out_of_memory; can_continue;) {
        chunk->is_last = cursor->is_finished || (!cursor->in_packet && !enter_packet(&fill));
        index_diagnostics(&fill);
        can_continue = !chunk->is_last && (!cursor->in_packet || read_from_packet(&fill));
        index_diagnostics(&fill);
        can_continue &= fill.framed_count < fill.event_limit &&
                        fill.indexed_diagnostic_count < MAX_DIAGNOSTICS_PER_CHUNK;
    }
    cursor->packet_iterator.borrowed_window = nullptr;
    chunk->is_last |= cursor->is_waiting;
    chunk->ends_mid_packet = cursor->in_packet;
    if (size < MAX_PROBE_SIZE || !cursor->in_packet)
        ctk_free_decoded_content(&cursor->packet_iterator);
    if (fill.framed_count)
        cursor->bytes_per_event = (size_t)(fill.framed_bits / 8 / fill.framed_count + 1);
    for (size_t i = 0; i < chunk->packets.count; i++)
        chunk->packets.items[i]->slots = chunk->slots.items;
    chunk->out_of_memory |=
        cursor->packet_iterator.out_of_memory || chunk->diagnostics.out_of_memory;
}

void ctk_cursor_add_anomalies(const struct ctk_cursor *cursor, struct ctk_anomalies *sum)
{
    /* A caller that selects a segment knows that there are others. */
    enum ctk_anomaly_kind kind = cursor->has_segment ? CTK_SEGMENT_ANOMALY_KIND_COUNT : 0;
    for (; kind < CTK_ANOMALY_KIND_COUNT; kind++)
        ctk_count_anomaly(sum, kind, &cursor->state.anomalies.counters[kind]);
}

void ctk_cursor_free(struct ctk_cursor *cursor)
{
    ctk_packet_iterator_free(&cursor->packet_iterator);
    free(cursor->framer.header_slots.items);
    ctk_destroy_event_model(cursor->alignment.model);
    cursor->alignment.model = nullptr;
    memset(&cursor->packet_iterator, 0, sizeof cursor->packet_iterator);
    memset(&cursor->framer, 0, sizeof cursor->framer);
}
