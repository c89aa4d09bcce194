/* Recovery from a decode error. ctk_recover_from_error takes the first case that applies:
 *
 * 1. The input is live, and the event may only lack bytes or metadata that are yet to arrive. The
 *    cursor waits.
 * 2. Only padding follows, or the file ends within a packet that declares more. The packet ends.
 * 3. The stream has no packet sizes, and the event is not one of zero bits. The cursor searches
 * byte by byte for the next true event, by timestamps (resync.c) or, without those, by a model of
 * the earlier events (alignment_check.c).
 * 4. Otherwise the rest of the packet is skipped.
 *
 * Corrupt bytes often decode as a few events before one fails. In cases 3 and 4 the last events are
 * therefore discarded if their times or values are implausible. Each skipped byte is counted in
 * exactly one diagnostic, which starts at the first discarded event. */
#include "stream/recovery.h"

#include <stdio.h>

enum {
    LONG_EVENT_SIZE = 4 << 10, /* a longer incomplete event may have a corrupt length */
    /* Once this many bytes have arrived after a decode error without a true event, the older half
     * is skipped. */
    MAX_LIVE_SEARCH_SIZE = 32 << 10,
    /* Fewer events than this are a coincidence, if the bytes that do not decode after them are
     * this many times their size. */
    MIN_FRAMED_EVENT_COUNT = 4,
    MIN_UNDECODABLE_SIZE_RATIO = 8,
};

void ctk_discard_events(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                        size_t index)
{
    const ctk_event *events = framed->chunk->events.items;
    if (index == framed->chunk->events.count)
        return;
    cursor->position = cursor->framer.decoder.packet_bit_offset + events[index].private_start;
    cursor->state.clock = index > framed->first ? events[index - 1].cycles : framed->clock;
    framed->chunk->events.count = index;
}

/* Returns a diagnostic for the bytes from the cursor's position to the file offset `end`. */
static ctk_notice make_corruption_diagnostic(const struct ctk_cursor *cursor, uint64_t end)
{
    const struct ctk_packet_bounds *bounds = &cursor->packet_iterator.bounds;
    uint64_t offset = bounds->offset + (bounds->is_decoded ? 0 : cursor->position / 8);
    return (ctk_notice){CTK_CORRUPTION, cursor->packet_iterator.file->path, offset,
                        .count = end - offset};
}

void ctk_skip_to_next_packet(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                             const char *cause)
{
    uint64_t end = cursor->packet_iterator.bounds.offset + cursor->packet_iterator.bounds.size;
    ctk_notice diagnostic = make_corruption_diagnostic(cursor, end);
    ctk_add_diagnostic(&framed->chunk->diagnostics, diagnostic, "%s; skipped %s to the %s", cause,
                       ctk_format_quantity(diagnostic.count, "byte").text,
                       end < cursor->packet_iterator.file->size
                           ? "next packet"
                           : ctk_describe_file_end(cursor->packet_iterator.file));
    cursor->in_packet = false;
}

void ctk_defer_suspect_events(struct ctk_cursor *cursor, const struct ctk_framed_range *framed)
{
    size_t count = framed->chunk->events.count - framed->first;
    if (count <= CTK_SUSPECT_EVENT_COUNT)
        return;
    count -= CTK_SUSPECT_EVENT_COUNT;
    cursor->typical_step =
        ctk_get_max_recent_step(framed->chunk->events.items + framed->first, count);
    ctk_discard_events(cursor, framed, framed->first + count);
}

void ctk_wait_for_bytes(struct ctk_cursor *cursor, const struct ctk_framed_range *framed)
{
    const ctk_event *events = framed->chunk->events.items;
    size_t count = framed->chunk->events.count, kept_count = count;
    while (kept_count > framed->first && count - kept_count < CTK_SUSPECT_EVENT_COUNT &&
           framed->offset + (ctk_get_event_end(&events[kept_count - 1]) + 7) / 8 >
               cursor->packet_iterator.file->stable_size)
        kept_count--;
    uint64_t step = ctk_get_max_recent_step(events + framed->first, kept_count - framed->first);
    if (kept_count > framed->first && cursor->state.has_event)
        step = CTK_MAX(step, events[framed->first].cycles - framed->clock);
    /* Live events may arrive one at a time, so the typical step is a maximum that decays. */
    cursor->typical_step =
        CTK_MAX(step, cursor->typical_step - (step ? cursor->typical_step / 32 : 0));
    ctk_discard_events(cursor, framed, kept_count);
    cursor->is_waiting = true;
}

void ctk_skip_to_event(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                       const char *cause, uint64_t end)
{
    ctk_notice diagnostic = make_corruption_diagnostic(cursor, end);
    ctk_add_diagnostic(&framed->chunk->diagnostics, diagnostic,
                       "%s; skipped %s to byte %" PRIu64 ", where events frame cleanly again",
                       cause, ctk_format_quantity(diagnostic.count, "byte").text, end);
    cursor->position = 8 * (end - cursor->packet_iterator.bounds.offset);
}

void ctk_start_scanner(struct ctk_scanner *scanner, const struct ctk_cursor *cursor,
                       const struct ctk_framed_range *framed)
{
    size_t count = framed->chunk->events.count - framed->first;
    size_t event_size = count ? (size_t)cursor->framer.position / 8 / count : 0;
    *scanner =
        (struct ctk_scanner){cursor->packet_iterator.file, cursor->packet_iterator.bounds.offset,
                             CTK_MAX(cursor->bytes_per_event, event_size)};
    ctk_scanner_init(scanner, &cursor->framer);
}

void ctk_finish_scanner(struct ctk_scanner *scanner, const struct ctk_framed_range *framed)
{
    framed->chunk->out_of_memory |= scanner->out_of_memory;
    ctk_scanner_free(scanner);
}

/* Records the id that the metadata lacks, and returns whether it has occurred before in a header
 * that was otherwise plausible. Corruption seldom gives the same id twice. */
static bool record_unknown_id(struct ctk_cursor *cursor, const struct ctk_framed_range *framed)
{
    uint64_t id = cursor->framer.decoder.error.value;
    bool is_at_event_start = ctk_packet_has_size(cursor) || cursor->has_delivered_event ||
                             framed->chunk->events.count > framed->first;
    if (!is_at_event_start || !ctk_is_error_time_plausible(cursor))
        return false;
    for (size_t i = 0; i < CTK_MIN(cursor->unknown_id_count, CTK_COUNT(cursor->unknown_ids)); i++)
        if (cursor->unknown_ids[i] == id)
            return true;
    cursor->unknown_ids[cursor->unknown_id_count++ % CTK_COUNT(cursor->unknown_ids)] = id;
    return false;
}

/* Describes the framer's decode error, given that the bytes from there to `end` are skipped. */
static struct ctk_error_description describe_error(struct ctk_cursor *cursor,
                                                   const struct ctk_framed_range *framed,
                                                   const char *boundary, uint64_t end)
{
    const struct ctk_decoder *decoder = &cursor->framer.decoder;
    const struct ctk_file *file = cursor->packet_iterator.file;
    struct ctk_error_description cause =
        ctk_describe_decode_error(decoder, CTK_EVENT_HEADER, boundary);
    uint64_t offset = framed->offset + cursor->framer.position / 8;
    /* An unterminated string is text too, but then the decode error is more informative. */
    if (!cursor->packet_iterator.bounds.is_decoded && offset < end &&
        !ctk_is_overrun_error(&decoder->error)) {
        struct ctk_text_description text = ctk_describe_console_text(file, offset, end);
        if (*text.text) {
            snprintf(cause.text, sizeof cause.text, "%s", text.text);
            return cause;
        }
    }
    const char *hint = "";
    if (decoder->error.kind == CTK_DECODE_UNKNOWN_EVENT_CLASS && file->schema->is_incomplete)
        hint = " (the metadata is cut short)";
    else if (decoder->error.kind == CTK_DECODE_UNKNOWN_EVENT_CLASS &&
             file->schema->has_ambiguous_classes)
        hint = " (or different classes have it)";
    else if (decoder->error.kind == CTK_DECODE_UNKNOWN_EVENT_CLASS &&
             record_unknown_id(cursor, framed))
        hint = " (the metadata may be older than the firmware, since the id recurs)";
    strncat(cause.text, hint, sizeof cause.text - strlen(cause.text) - 1);
    return cause;
}

/* Whether the events so far, after which nothing decodes, are too few to be more than a
 * coincidence. */
static bool is_coincidence(const struct ctk_cursor *cursor, const struct ctk_framed_range *framed)
{
    uint64_t framed_size = framed->offset + cursor->framer.position / 8;
    return !cursor->has_delivered_event &&
           framed->chunk->events.count - framed->first < MIN_FRAMED_EVENT_COUNT &&
           framed_size <= cursor->packet_iterator.file->padding_start / MIN_UNDECODABLE_SIZE_RATIO;
}

/* For live input: waits for more bytes to search, and skips the oldest if there are too many. */
static void wait_for_resumption(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                                const char *boundary)
{
    uint64_t size = cursor->packet_iterator.file->size;
    cursor->is_waiting = make_corruption_diagnostic(cursor, size).count < MAX_LIVE_SEARCH_SIZE;
    if (cursor->is_waiting)
        return;
    uint64_t end = size - MAX_LIVE_SEARCH_SIZE / 2;
    ctk_notice diagnostic = make_corruption_diagnostic(cursor, end);
    ctk_add_diagnostic(&framed->chunk->diagnostics, diagnostic,
                       "%s; skipped %s in which no events frame",
                       describe_error(cursor, framed, boundary, end).text,
                       ctk_format_quantity(diagnostic.count, "byte").text);
    cursor->position = 8 * (end - cursor->packet_iterator.bounds.offset);
}

/* Handles case 3. */
static void resume_in_stream(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                             const char *boundary)
{
    const struct ctk_file *file = cursor->packet_iterator.file;
    const struct ctk_decode_error *decode_error = &cursor->framer.decoder.error;
    struct ctk_resumption resumption = cursor->framer.stream_class->layout->timestamp_bits
                                           ? ctk_resume_by_time(cursor, framed)
                                           : ctk_resume_by_model(cursor, framed);
    bool is_found = resumption.offset != CTK_NO_OFFSET;
    /* An event that runs into the end of the file, with none after it, was simply truncated. */
    bool is_truncated = !is_found && ctk_is_overrun_error(decode_error) &&
                        (!file->is_growing || decode_error->value / 8 <= CTK_MAX_EVENT_SIZE);
    if (!is_found && file->is_growing) {
        cursor->is_waiting = is_truncated;
        if (!is_truncated) {
            ctk_discard_events(cursor, framed, resumption.trusted_end);
            wait_for_resumption(cursor, framed, boundary);
        }
        return;
    }
    struct ctk_error_description cause =
        describe_error(cursor, framed, boundary, CTK_MIN(resumption.offset, file->size));
    if (!is_found && !is_truncated && is_coincidence(cursor, framed)) {
        char message[sizeof CTK_NO_VALID_PACKET_MESSAGE + sizeof cause.text];
        snprintf(message, sizeof message, CTK_NO_VALID_PACKET_MESSAGE "%s", cause.text);
        ctk_discard_events(cursor, framed, framed->first);
        ctk_skip_to_next_packet(cursor, framed, message);
        return;
    }
    if (!is_truncated)
        ctk_discard_events(cursor, framed, resumption.trusted_end);
    if (is_found)
        ctk_skip_to_event(cursor, framed, cause.text, resumption.offset);
    else
        ctk_skip_to_next_packet(cursor, framed, cause.text);
}

/* Whether the event that failed to decode may only lack bytes or metadata that are yet to
 * arrive. */
static bool can_wait_for_input(struct ctk_cursor *cursor)
{
    const struct ctk_framer *framer = &cursor->framer;
    const struct ctk_file *file = cursor->packet_iterator.file;
    if (!ctk_packet_has_size(cursor) && ctk_can_wait_in_padding(file) &&
        make_corruption_diagnostic(cursor, file->size).offset >= file->padding_start)
        return true;
    if (framer->decoder.error.kind == CTK_DECODE_UNKNOWN_EVENT_CLASS)
        return cursor->awaits_metadata;
    uint64_t size = make_corruption_diagnostic(cursor, file->size).count;
    return file->is_growing && !ctk_packet_has_size(cursor) &&
           ctk_is_overrun_error(&framer->decoder.error) &&
           framer->decoder.error.value / 8 <= CTK_MAX_EVENT_SIZE &&
           (size < LONG_EVENT_SIZE || file->stable_size < file->size ||
            !framer->stream_class->layout->timestamp_bits);
}

void ctk_recover_from_error(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                            const char *boundary)
{
    const struct ctk_decoder *decoder = &cursor->framer.decoder;
    bool has_size = ctk_packet_has_size(cursor);
    if (can_wait_for_input(cursor)) {
        ctk_wait_for_bytes(cursor, framed);
        return;
    }
    if (!has_size && !cursor->packet_iterator.file->is_growing &&
        ctk_is_remainder_padding(cursor, framed)) {
        cursor->in_packet = false;
        return;
    }
    const struct ctk_packet_prefix *prefix = &cursor->packet_iterator.prefix;
    if ((cursor->packet_iterator.bounds.is_truncated && ctk_is_overrun_error(&decoder->error)) ||
        ctk_is_byte_padding(prefix, prefix->content_bits - cursor->position)) {
        ctk_report_packet_size_mismatch(&cursor->packet_iterator, cursor->position / 8,
                                        &framed->chunk->diagnostics);
        cursor->in_packet = false;
        return;
    }

    if (!has_size && decoder->error.kind != CTK_DECODE_EMPTY_EVENT) {
        resume_in_stream(cursor, framed, boundary);
        return;
    }
    const struct ctk_packet_bounds *bounds = &cursor->packet_iterator.bounds;
    struct ctk_error_description cause =
        describe_error(cursor, framed, boundary, bounds->offset + bounds->content_bits / 8);
    /* Discard the last events if their times are outside the packet's, since they are probably
     * false. */
    const ctk_event *events = framed->chunk->events.items;
    size_t count = framed->chunk->events.count;
    while (count > framed->first &&
           !ctk_is_within_packet_times(&cursor->state, events[count - 1].cycles))
        count--;
    /* If many events are outside the packet's times, those times are wrong instead. */
    if (framed->chunk->events.count - count > CTK_SUSPECT_EVENT_COUNT ||
        (count == framed->first && !ctk_is_within_packet_times(&cursor->state, framed->clock)))
        count = framed->chunk->events.count;
    bool is_in_padding =
        !cursor->packet_iterator.bounds.is_decoded &&
        framed->offset + cursor->framer.position / 8 >= cursor->packet_iterator.file->padding_start;
    ctk_discard_events(cursor, framed,
                       is_in_padding ? ctk_exclude_torn_event(framed, count) : count);
    ctk_skip_to_next_packet(cursor, framed, cause.text);
}
