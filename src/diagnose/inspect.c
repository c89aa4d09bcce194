/* Inspection decodes a file sequentially, one event at a time, without the reader's reordering, so
 * packet and event numbers are positions in the file. It prints a line for each packet, or the
 * fields of the one packet, event or byte that is the target. */
#include "base/io.h"
#include "diagnose/dump.h"
#include "read/reader.h"
#include "source/content.h"

#include <ctfkit/inspect.h>
#include <errno.h>
#include <stdlib.h>

constexpr size_t WINDOW_SIZE = 64 << 10;

struct inspection {
    ctk_inspect_options options;
    FILE *out;
    struct ctk_packet_iterator packet_iterator;
    struct ctk_framer framer;
    struct ctk_window window;
    ctk_slot_vector slots;
    struct ctk_arena arena; /* the current packet's header and context */
    struct ctk_diagnostics diagnostics;
    /* Reads the file as the reader does, to find where events continue after a decode error. */
    struct ctk_packet_cursor recovery;
    struct ctk_chunk recovery_chunk;
    uint64_t packet_number, event_number;
    uint64_t padding_event_count; /* events that lie in the file's trailing 0x00 or 0xFF bytes */
    bool is_found;                /* the target has been printed */
    bool has_corruption, out_of_memory;
};

/* Whether the target is of kind `target`, with a number from `first` up to but excluding `end`. */
static bool is_target_in_range(const struct inspection *inspection, ctk_inspect_target target,
                               uint64_t first, uint64_t end)
{
    const ctk_inspect_options *options = &inspection->options;
    return options->target == target && first <= options->number && options->number < end;
}

static void print_corruption(struct inspection *inspection, uint64_t offset, const char *cause)
{
    char printable[1024];
    ctk_printable(printable, sizeof printable, cause);
    fprintf(inspection->out, "damage at byte %" PRIu64 ": %s\n", offset, printable);
    inspection->has_corruption = true;
}

static void dump_packet_prefix(struct inspection *inspection, uint64_t offset)
{
    ctk_packet_iterator_probe(&inspection->packet_iterator, inspection->packet_iterator.file,
                              offset);
    ctk_dump_scopes(inspection->out, &inspection->packet_iterator.decoder, CTK_PACKET_HEADER,
                    CTK_PACKET_CONTEXT, offset, 0);
    inspection->is_found = true;
}

/* Prints and clears the pending diagnostics: all, or only those that cover the target byte. */
static void print_diagnostics(struct inspection *inspection, bool prints_all)
{
    for (size_t i = 0; i < inspection->diagnostics.list.count; i++) {
        const ctk_notice *diagnostic = &inspection->diagnostics.list.items[i];
        const struct ctk_file *file = inspection->packet_iterator.file;
        bool is_padding =
            diagnostic->kind == CTK_NOTICE_REMARK && diagnostic->offset >= file->padding_start;
        bool has_target_byte =
            is_target_in_range(inspection, CTK_INSPECT_BYTE, diagnostic->offset,
                               is_padding ? file->size : diagnostic->offset + diagnostic->count);
        if (diagnostic->kind == CTK_NOTICE_DAMAGE && (prints_all || has_target_byte))
            print_corruption(inspection, diagnostic->offset, diagnostic->message);
        else if (prints_all || has_target_byte)
            fprintf(inspection->out, "at byte %" PRIu64 ": %s\n", diagnostic->offset,
                    diagnostic->message);
        if (has_target_byte && !inspection->is_found && !is_padding)
            dump_packet_prefix(inspection, diagnostic->offset);
        inspection->is_found |= has_target_byte;
    }
    inspection->out_of_memory |= inspection->diagnostics.out_of_memory;
    ctk_diagnostics_clear(&inspection->diagnostics);
}

/* Frames the event at bit `position` of the packet, and returns the bit after it, or
 * CTK_DECODE_FAILED. If the event overruns the window, it is retried with a window of twice the
 * size. */
static uint64_t frame_event_at(struct inspection *inspection, uint64_t position, ctk_event *event)
{
    const struct ctk_packet_iterator *packet_iterator = &inspection->packet_iterator;
    struct ctk_decoder *decoder = &inspection->framer.decoder;
    struct ctk_window *window = &inspection->window;
    const struct ctk_file *file = ctk_get_content_file(packet_iterator);
    uint64_t offset = packet_iterator->bounds.offset + position / 8;
    for (size_t size = WINDOW_SIZE,
                available_size = ctk_window_get_available_size(window, file, offset);
         ; size *= 2) {
        bool is_reloaded = !available_size;
        if (is_reloaded)
            ctk_window_load(window, file, offset, size);
        inspection->out_of_memory |= window->error == ENOMEM;
        if (inspection->out_of_memory)
            return CTK_DECODE_FAILED;
        available_size = ctk_window_get_available_size(window, file, offset);
        decoder->data = ctk_window_get_bytes(window, offset);
        decoder->packet_bit_offset = position & ~UINT64_C(7);
        uint64_t remaining_bits = packet_iterator->bounds.content_bits - decoder->packet_bit_offset;
        decoder->limit = CTK_MIN(remaining_bits, 8 * (uint64_t)available_size);
        inspection->framer.position = position % 8;
        inspection->slots.count = 0;
        uint64_t end = ctk_frame_one_event(&inspection->framer, event);
        if (end != CTK_DECODE_FAILED)
            return decoder->packet_bit_offset + end;
        inspection->out_of_memory |= decoder->error.kind == CTK_DECODE_OUT_OF_MEMORY;
        if (!ctk_is_overrun_error(&decoder->error) || decoder->error.value > remaining_bits ||
            (is_reloaded && (available_size < size || size >= CTK_MAX_EVENT_SIZE)))
            return CTK_DECODE_FAILED;
        available_size = 0;
    }
}

static void dump_event(struct inspection *inspection, const ctk_event *event, uint64_t offset)
{
    char name[256];
    ctk_printable(name, sizeof name,
                  event->event_class ? ctk_event_class_name(event->event_class) : "?");
    fprintf(inspection->out, "\nevent %" PRIu64 " at byte %" PRIu64 "%s: %s\n",
            inspection->event_number, offset,
            inspection->packet_iterator.bounds.is_decoded ? ", were its packet decoded in place"
                                                          : "",
            name);
    ctk_dump_scopes(inspection->out, &inspection->framer.decoder, CTK_EVENT_HEADER, CTK_PAYLOAD,
                    offset, inspection->framer.position);
    inspection->is_found = true;
}

/* Returns the bit of the packet at which events resume after a decode error at byte `offset` of the
 * file. In a packet with a declared size, that is the end of the packet. */
static uint64_t find_resume_position(struct inspection *inspection, uint64_t offset)
{
    const struct ctk_packet_iterator *packet_iterator = &inspection->packet_iterator;
    if (packet_iterator->prefix.total_bits != UINT64_MAX)
        return CTK_MAX(8 * packet_iterator->bounds.size, packet_iterator->bounds.content_bits);
    struct ctk_chunk *chunk = &inspection->recovery_chunk;
    if (inspection->recovery.range.file != packet_iterator->file) {
        ctk_chunk_reset(chunk);
        ctk_start_packet_cursor(&inspection->recovery, packet_iterator);
    }
    for (;; ctk_cursor_fill(&inspection->recovery.cursor, chunk, WINDOW_SIZE)) {
        for (size_t i = 0; i < chunk->diagnostics.list.count; i++) {
            const ctk_notice *diagnostic = &chunk->diagnostics.list.items[i];
            if (diagnostic->kind == CTK_NOTICE_DAMAGE &&
                diagnostic->offset + diagnostic->count > offset)
                return 8 *
                       (diagnostic->offset + diagnostic->count - packet_iterator->bounds.offset);
        }
        inspection->out_of_memory |= chunk->out_of_memory;
        if (chunk->is_last || chunk->out_of_memory)
            return packet_iterator->bounds.content_bits;
    }
}

static bool is_in_trailing_padding(const struct inspection *inspection, uint64_t offset)
{
    const struct ctk_file *file = inspection->packet_iterator.file;
    return !inspection->packet_iterator.bounds.is_decoded && offset >= file->padding_start &&
           ctk_has_long_padding(file);
}

/* Returns the name of the boundary that an event overruns, for a message. */
static const char *get_boundary_name(const struct ctk_packet_iterator *packet_iterator)
{
    const struct ctk_packet_bounds *bounds = &packet_iterator->bounds;
    bool is_last = bounds->offset + bounds->size == packet_iterator->file->size;
    return is_last && (bounds->is_truncated || packet_iterator->prefix.total_bits == UINT64_MAX)
               ? "the end of the file"
               : "the end of the packet";
}

static void inspect_events(struct inspection *inspection, bool prints_all_events)
{
    const struct ctk_packet_bounds *bounds = &inspection->packet_iterator.bounds;
    bool has_size = inspection->packet_iterator.prefix.total_bits != UINT64_MAX;
    uint64_t position = inspection->packet_iterator.prefix.bits;
    while (position < bounds->content_bits && (prints_all_events || !inspection->is_found)) {
        ctk_event event;
        uint64_t offset = bounds->offset + position / 8;
        uint64_t end = frame_event_at(inspection, position, &event);
        bool has_failed = end == CTK_DECODE_FAILED;
        uint64_t remaining_bits = bounds->content_bits - position;
        if (inspection->out_of_memory ||
            (has_failed &&
             (has_size ? ctk_is_byte_padding(&inspection->packet_iterator.prefix, remaining_bits)
                       : remaining_bits < 8)))
            return;
        if (has_failed && !has_size && offset >= inspection->packet_iterator.file->padding_start &&
            (is_in_trailing_padding(inspection, offset) ||
             !ctk_is_overrun_error(&inspection->framer.decoder.error))) {
            ctk_add_diagnostic(&inspection->diagnostics,
                               (ctk_notice){CTK_NOTICE_REMARK, .offset = offset},
                               "the file ends with %s of fill, which is not an event",
                               ctk_format_quantity(remaining_bits / 8, "byte").text);
            return;
        }
        end = has_failed ? find_resume_position(inspection, offset) : end;
        uint64_t number = inspection->event_number;
        bool is_printed =
            prints_all_events ||
            (!bounds->is_decoded && is_target_in_range(inspection, CTK_INSPECT_BYTE, offset,
                                                       bounds->offset + (end + 7) / 8)) ||
            (is_target_in_range(inspection, CTK_INSPECT_EVENT, number, number + 1) && !has_failed);
        if (is_printed)
            dump_event(inspection, &event, offset);
        if (has_failed && (is_printed || inspection->options.target == CTK_INSPECT_PACKETS))
            print_corruption(
                inspection, offset,
                ctk_describe_decode_error(&inspection->framer.decoder, CTK_EVENT_HEADER,
                                          get_boundary_name(&inspection->packet_iterator))
                    .text);
        inspection->event_number += !has_failed;
        inspection->padding_event_count +=
            !has_failed && !has_size && is_in_trailing_padding(inspection, offset);
        inspection->framer.clock = has_failed ? inspection->framer.clock : event.cycles;
        position = end;
    }
}

static void print_packet_line(const struct inspection *inspection)
{
    static const struct {
        enum ctk_role role;
        const char *name;
    } printed_roles[] = {{CTK_ROLE_STREAM_CLASS_ID, "stream class"},
                         {CTK_ROLE_STREAM_ID, "stream"},
                         {CTK_ROLE_SEQUENCE_NUMBER, "sequence"},
                         {CTK_ROLE_TIMESTAMP, "begin"},
                         {CTK_ROLE_END_TIMESTAMP, "end"},
                         {CTK_ROLE_DISCARDED_EVENTS, "discarded"}};
    const struct ctk_packet_iterator *packet_iterator = &inspection->packet_iterator;
    fprintf(inspection->out,
            "packet %" PRIu64 " at byte %" PRIu64 ": %s, %" PRIu64 " bits of content",
            inspection->packet_number, packet_iterator->bounds.offset,
            ctk_format_quantity(packet_iterator->bounds.size, "byte").text,
            packet_iterator->bounds.content_bits);
    if (packet_iterator->bounds.is_truncated)
        fprintf(inspection->out, " (%" PRIu64 " declared)", packet_iterator->prefix.content_bits);
    for (size_t i = 0; i < CTK_COUNT(printed_roles); i++)
        if (ctk_packet_prefix_has_role(&packet_iterator->prefix, printed_roles[i].role))
            fprintf(inspection->out, ", %s %" PRIu64, printed_roles[i].name,
                    packet_iterator->prefix.roles.values[printed_roles[i].role]);
    fprintf(inspection->out, ", from event %" PRIu64 "\n", inspection->event_number);
}

static void inspect_packet(struct inspection *inspection)
{
    const struct ctk_packet_iterator *packet_iterator = &inspection->packet_iterator;
    uint64_t offset = packet_iterator->bounds.offset, end = offset + packet_iterator->bounds.size;
    uint64_t number = inspection->packet_number;
    bool lists_packets = inspection->options.target == CTK_INSPECT_PACKETS;
    bool prints_all_events = is_target_in_range(inspection, CTK_INSPECT_PACKET, number, number + 1);
    bool has_target_byte = is_target_in_range(inspection, CTK_INSPECT_BYTE, offset, end);
    if (lists_packets || prints_all_events || has_target_byte)
        print_packet_line(inspection);
    if (prints_all_events || is_target_in_range(inspection, CTK_INSPECT_BYTE, offset,
                                                offset + packet_iterator->prefix.bits / 8))
        dump_packet_prefix(inspection, offset);

    ctk_arena_reset(&inspection->arena);
    inspection->framer.stream_class = packet_iterator->prefix.stream_class;
    inspection->out_of_memory |= !ctk_copy_packet_prefix(
        &packet_iterator->prefix, &inspection->arena, inspection->framer.decoder.scopes);
    bool needs_decoding = ctk_needs_packet_decoding(packet_iterator);
    inspection->window.file = needs_decoding ? nullptr : inspection->window.file;
    bool has_content = !needs_decoding || ctk_load_decoded_content(&inspection->packet_iterator,
                                                                   &inspection->diagnostics);
    if (has_content)
        inspect_events(inspection, prints_all_events);
    bool has_padding_diagnostic = inspection->diagnostics.list.count && !needs_decoding;
    if (has_target_byte && !inspection->is_found && !has_padding_diagnostic)
        fprintf(inspection->out, "byte %" PRIu64 " is %s\n", inspection->options.number,
                needs_decoding ? "in the coded payload" : "padding after the content");
    inspection->is_found |= has_target_byte;
    if (has_content)
        ctk_report_packet_size_mismatch(packet_iterator, packet_iterator->bounds.size,
                                        &inspection->diagnostics);
    print_diagnostics(inspection, lists_packets || prints_all_events);
}

static void inspect_file(struct inspection *inspection, const struct ctk_file *file)
{
    bool lists_packets = inspection->options.target == CTK_INSPECT_PACKETS;
    char path[1024];
    ctk_printable(path, sizeof path, file->path);
    fprintf(inspection->out, "%s: %s\n", path, ctk_format_quantity(file->size, "byte").text);
    inspection->event_number = inspection->packet_number = inspection->padding_event_count = 0;
    ctk_packet_iterator_start(&inspection->packet_iterator, file, 0, file->size);
    while (!inspection->is_found && !inspection->out_of_memory && !ferror(inspection->out)) {
        bool has_packet =
            ctk_packet_iterator_next(&inspection->packet_iterator, &inspection->diagnostics);
        print_diagnostics(inspection, lists_packets);
        if (!has_packet || inspection->is_found)
            break;
        inspect_packet(inspection);
        inspection->packet_number++;
    }
    if (lists_packets && inspection->padding_event_count)
        fprintf(inspection->out, "a closing run of fill decodes as the last %s\n",
                ctk_format_quantity(inspection->padding_event_count, "event").text);
    if (lists_packets)
        fprintf(inspection->out, "%s, %s\n",
                ctk_format_quantity(inspection->packet_number, "packet").text,
                ctk_format_quantity(inspection->event_number, "event").text);
}

static bool has_stream(const struct ctk_source *source, const struct ctk_file *file)
{
    for (size_t i = 0; i < source->streams.count; i++)
        for (size_t j = 0; j < source->streams.items[i].range_count; j++)
            if (source->streams.items[i].ranges[j].file == file)
                return true;
    return false;
}

/* A file that the reader skips as not a data stream is inspected only if `path` names it. */
static bool is_file_selected(const struct ctk_source *source, const struct ctk_file *file,
                             const char *path)
{
    if (!file->schema || path)
        return file->schema && ctk_is_same_file(file->path, path);
    return file->size > 0 && (!file->may_be_non_stream || has_stream(source, file));
}

/* Prints the reader's diagnostics about entire files and directories, such as a skipped trace. */
static void print_input_diagnostics(struct inspection *inspection,
                                    const struct ctk_diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->list.count; i++) {
        const ctk_notice *diagnostic = &diagnostics->list.items[i];
        if (diagnostic->offset != CTK_NO_OFFSET || diagnostic->line ||
            diagnostic->kind == CTK_NOTICE_REMARK)
            continue;
        char path[1024];
        ctk_printable(path, sizeof path, diagnostic->path);
        fprintf(inspection->out, "%s: %s\n", path, diagnostic->message);
        inspection->has_corruption |= diagnostic->kind == CTK_NOTICE_DAMAGE;
    }
}

static ctk_status inspect_files(struct inspection *inspection, const struct ctk_source *source,
                                ctk_error *error)
{
    static const char *const target_names[] = {[CTK_INSPECT_PACKET] = "packet",
                                               [CTK_INSPECT_EVENT] = "event",
                                               [CTK_INSPECT_BYTE] = "byte"};
    const ctk_inspect_options *options = &inspection->options;
    const struct ctk_file *files = source->files.items, *first_selected = nullptr;
    size_t count = 0;
    for (size_t i = source->files.count; i--;) {
        bool is_selected = is_file_selected(source, &files[i], options->file);
        first_selected = is_selected ? &files[i] : first_selected;
        count += is_selected;
    }
    if (!options->file)
        print_input_diagnostics(inspection, &source->diagnostics);
    if (!first_selected)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "%s: no data stream file found",
                        options->file ? options->file : source->traces.items->path);
    if (count > 1 && options->target != CTK_INSPECT_PACKETS)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "there are %zu data stream files; name one, such as %s", count,
                        first_selected->path);
    for (size_t i = 0; i < source->files.count; i++)
        if (is_file_selected(source, &files[i], options->file))
            inspect_file(inspection, &files[i]);
    if (inspection->out_of_memory || inspection->packet_iterator.out_of_memory)
        return ctk_fail_memory(error);
    if (inspection->is_found || options->target == CTK_INSPECT_PACKETS)
        return CTK_OK;
    if (options->target == CTK_INSPECT_BYTE && options->number >= first_selected->size)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "%s: byte %" PRIu64 " is past its %s",
                        first_selected->path, options->number,
                        ctk_format_quantity(first_selected->size, "byte").text);
    return ctk_fail(error, CTK_ERR_ARGUMENT,
                    "%s: %s %" PRIu64 " is past its %s and %s; --at 0 shows how it starts",
                    first_selected->path, target_names[options->target], options->number,
                    ctk_format_quantity(inspection->packet_number, "packet").text,
                    ctk_format_quantity(inspection->event_number, "event").text);
}

ctk_status ctk_inspect(ctk_reader *reader, const ctk_inspect_options *options, FILE *out,
                       bool *is_damaged, ctk_error *error)
{
    const struct ctk_trace_set *trace_set = ctk_get_trace_set(reader);
    if (ctk_require_files(trace_set, "inspecting", error) != CTK_OK)
        return error->status;
    struct inspection inspection = {.out = out,
                                    .framer.clock_mask = trace_set->source.timing.timestamp_mask};
    inspection.framer.slots = &inspection.slots;
    ctk_copy_options(&inspection.options, sizeof inspection.options, options);
    ctk_status status = inspect_files(&inspection, &trace_set->source, error);
    *is_damaged = inspection.has_corruption;
    ctk_packet_iterator_free(&inspection.packet_iterator);
    ctk_arena_free(&inspection.arena);
    ctk_diagnostics_free(&inspection.diagnostics);
    free(inspection.framer.header_slots.items);
    free(inspection.window.bytes.items);
    free(inspection.slots.items);
    ctk_cursor_free(&inspection.recovery.cursor);
    ctk_chunk_free(&inspection.recovery_chunk);
    return status;
}
