/* Padding: the 0x00 or 0xFF bytes of memory or flash that no event was written to. Options and
 * messages call it "fill". Padding may decode as events, which must not be delivered.
 *
 * Within a packet that has a size, an event counts as padding if all its bytes are, and its time is
 * outside the packet's. At the end of a file, events count as padding if they lie in the trailing
 * run of one value, and either their time is false or the run is long. */
#include "stream/recovery.h"

/* Returns how many bytes at the end of an event are 0x00, or are 0xFF, and stores its size. */
static size_t measure_event_padding(const ctk_event *event, size_t *size)
{
    size_t first = (event->private_start + 7) / 8, end = ctk_get_event_end(event) / 8;
    *size = end - CTK_MIN(first, end);
    return ctk_count_trailing_padding(event->packet->data + first, *size);
}

size_t ctk_exclude_torn_event(const struct ctk_framed_range *framed, size_t end)
{
    if (end == framed->first)
        return end;
    const ctk_event *last = &framed->chunk->events.items[end - 1];
    size_t size, padding_size = measure_event_padding(last, &size);
    /* Complete events often end in a few zeros. */
    bool is_zero = !last->packet->data[ctk_get_event_end(last) / 8 - (padding_size > 0)];
    return end - (padding_size > (is_zero ? sizeof(uint64_t) : 0));
}

static void skip_unwritten_events(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                                  size_t index)
{
    ctk_discard_events(cursor, framed, ctk_exclude_torn_event(framed, index));
    ctk_skip_to_next_packet(cursor, framed, "the packet's events turn into fill");
}

/* Returns the index of the first event that is all padding and lies outside its packet's times, or
 * the number of events. */
static size_t find_unwritten_event(const struct ctk_cursor *cursor,
                                   const struct ctk_framed_range *framed)
{
    const ctk_event *events = framed->chunk->events.items;
    const struct ctk_stream_state *state = &cursor->state;
    uint64_t begin = state->has_begin ? state->begin : 0;
    uint64_t duration = (state->has_end ? state->end : UINT64_MAX) - begin;
    size_t index = framed->first, count = framed->chunk->events.count, size;
    while (index < count && (CTK_LIKELY(events[index].cycles - begin <= duration) ||
                             measure_event_padding(&events[index], &size) < size || !size))
        index++;
    return index;
}

static void report_padding(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                           ctk_notice diagnostic, uint64_t size, const char *explanation)
{
    if (!cursor->has_reported_padding)
        ctk_add_diagnostic(&framed->chunk->diagnostics, diagnostic,
                           "the last %s all have one value, %s",
                           ctk_format_quantity(size, "byte").text, explanation);
    cursor->has_reported_padding = true;
}

/* Handles the events from index `first` on, which lie in the file's trailing padding. Returns
 * whether it removed them. */
static bool trim_trailing_padding(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                                  size_t first)
{
    const struct ctk_file *file = cursor->packet_iterator.file;
    const struct ctk_packet_bounds *bounds = &cursor->packet_iterator.bounds;
    const ctk_event *events = framed->chunk->events.items;
    uint64_t offset = ctk_get_event_offset(framed, first);
    uint64_t size = bounds->offset + bounds->content_bits / 8 - offset;
    bool has_size = ctk_packet_has_size(cursor), is_long = size >= CTK_MIN_PADDING_SIZE;
    bool follows_events =
        cursor->packet_count > 1 ||
        file->padding_start > bounds->offset + cursor->packet_iterator.prefix.bits / 8;
    /* Padding has a constant timestamp, to which the first of its events has to jump. */
    uint64_t previous_cycles = first > framed->first ? events[first - 1].cycles : framed->clock;
    uint64_t step = events[first].cycles - previous_cycles;
    bool has_false_time = cursor->framer.stream_class->layout->timestamp_bits && step &&
                          (is_long || cursor->framer.stream_class->layout->timestamp_bits > 8);
    /* Without timestamps, a packet's content size is the better evidence. */
    bool is_padding = cursor->trims_padding
                          ? is_long || !has_size
                          : follows_events && (has_false_time || (is_long && !has_size));
    ctk_notice warning = {CTK_NOTICE_WARNING, .path = file->path, .offset = offset};
    if (!is_padding) {
        if (is_long && !file->is_growing)
            report_padding(cursor, framed, warning, size,
                           "but decode as events; if they are fill, give --trim-fill");
        return false;
    }
    if (has_size && !cursor->trims_padding) {
        skip_unwritten_events(cursor, framed, first);
        return true;
    }
    uint64_t position = cursor->position;
    ctk_discard_events(cursor, framed, first);
    cursor->in_packet = file->is_growing && !has_size;
    cursor->is_waiting = cursor->in_packet && ctk_can_wait_in_padding(file);
    if (cursor->in_packet && !cursor->is_waiting)
        cursor->position = position;
    warning.violation = true;
    if (!cursor->trims_padding && !cursor->is_waiting)
        report_padding(cursor, framed, warning, size,
                       "and are skipped as fill; to read them as events, give --keep-fill");
    return true;
}

bool ctk_trim_padding(struct ctk_cursor *cursor, const struct ctk_framed_range *framed)
{
    size_t count = framed->chunk->events.count;
    size_t unwritten_index =
        ctk_packet_has_size(cursor) ? find_unwritten_event(cursor, framed) : count;
    if (unwritten_index < count) {
        skip_unwritten_events(cursor, framed, unwritten_index);
        return true;
    }
    size_t first = count;
    while (first > framed->first &&
           ctk_get_event_offset(framed, first - 1) >= cursor->packet_iterator.file->padding_start)
        first--;
    return first < count && !cursor->packet_iterator.bounds.is_decoded && !cursor->keeps_padding &&
           trim_trailing_padding(cursor, framed, first);
}

bool ctk_is_remainder_padding(struct ctk_cursor *cursor, const struct ctk_framed_range *framed)
{
    const struct ctk_file *file = cursor->packet_iterator.file;
    const struct ctk_packet_bounds *bounds = &cursor->packet_iterator.bounds;
    uint64_t offset = bounds->offset + (cursor->position + 7) / 8;
    if (bounds->content_bits - cursor->position < 8)
        return true;
    /* A truncated event may start with a few zeros, so only a longer run counts as padding. */
    bool may_be_truncated = ctk_is_overrun_error(&cursor->framer.decoder.error) &&
                            !ctk_has_long_padding(file) && !cursor->trims_padding;
    if (offset < file->padding_start || may_be_truncated)
        return false;
    ctk_add_diagnostic(&framed->chunk->diagnostics,
                       (ctk_notice){CTK_QUIET_VIOLATION, file->path, offset},
                       "the file ends with %s of fill, which is not an event",
                       ctk_format_quantity(file->size - offset, "byte").text);
    return true;
}
