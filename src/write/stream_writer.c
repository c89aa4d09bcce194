/* Events are encoded into the open packet's buffer, after a provisional prefix (the packet header
 * and context). An event that does not fit is rolled back and retried in a new packet. Closing a
 * packet encodes the prefix again, with the final sizes, end time and loss counts.
 *
 * A stream whose packet context has no size consists of one unbounded packet. That is written in
 * parts, and its prefix is rewritten when the stream is finished. */
#include "write/stream_writer.h"

#include "encode/header.h"
#include "schema/coding.h"

#include <stdlib.h>

#define SIZE_ROLES (CTK_ROLE(CONTENT_LENGTH) | CTK_ROLE(TOTAL_LENGTH))
#define TIME_ROLES (CTK_ROLE(TIMESTAMP) | CTK_ROLE(END_TIMESTAMP))
#define INDEX_ROLES (SIZE_ROLES | TIME_ROLES)

static unsigned get_packet_roles(const struct ctk_stream_writer *stream)
{
    return ctk_get_scope_roles(stream->stream_class->packet_context);
}

/* Returns the maximum value that all fields with one of `roles` within `field` can hold. */
static uint64_t get_max_value(const struct ctk_field *field, unsigned roles)
{
    if (!field || !(ctk_get_scope_roles(field) & roles))
        return UINT64_MAX;
    uint64_t max_value = field->roles & roles ? ctk_make_mask(ctk_field_bits(field)) : UINT64_MAX;
    for (size_t i = 0; i < ctk_get_child_count(field); i++) {
        uint64_t child_max = get_max_value(&field->children[i], roles);
        max_value = CTK_MIN(max_value, child_max);
    }
    return max_value;
}

/* Fails unless the packet context has the fields that the codec needs. The sizes and the checksum
 * are patched after encoding, so they must be whole bytes. No event may share a byte with the
 * prefix, which is not encoded. */
static ctk_status require_coding_fields(const struct ctk_stream_writer *stream, ctk_error *error)
{
    const unsigned patched_roles = SIZE_ROLES | CTK_ROLE(CHECKSUM);
    const struct ctk_field *context = stream->stream_class->packet_context;
    unsigned missing_roles = ctk_get_coding_roles(stream->file.coding) | CTK_ROLE(TOTAL_LENGTH);
    for (size_t i = 0; context && i < ctk_get_child_count(context); i++) {
        const struct ctk_field *field = &context->children[i];
        const struct ctk_field_class *number = field->field_class;
        bool is_whole_bytes = number->alignment >= 8 && number->length && number->length % 8 == 0;
        if (field->subtree_roles & patched_roles && !(field->roles && is_whole_bytes))
            return ctk_fail(error, CTK_ERR_ARGUMENT, "to code packets, `%s` must be whole bytes",
                            ctk_field_name(field));
        missing_roles &= ~(unsigned)field->roles;
    }
    const struct ctk_coding_field *entry = ctk_coding_fields;
    while (entry->name && !(missing_roles >> entry->role & 1))
        entry++;
    return missing_roles
               ? ctk_fail(error, CTK_ERR_ARGUMENT, "to code packets so, their context needs `%s`",
                          entry->name ? entry->name : "packet_size")
               : CTK_OK;
}

/* Whether the size of `field` is the sum of fixed lengths that need no padding from `*offset` on.
 * Adds that size to `*offset`, in bits. Trace Compass miscounts floats (by one bit) and the
 * sized strings of CTF 2, so floats and all strings are excluded. */
static bool add_packed_size(const struct ctk_field *field, uint64_t *offset)
{
    if (!field)
        return true;
    const struct ctk_field_class *field_class = field->field_class;
    if (!field_class->is_fixed || field_class->kind == CTK_FLOAT ||
        field_class->kind == CTK_STRING || *offset % field_class->alignment)
        return false;
    if (field_class->kind != CTK_STRUCTURE && field_class->kind != CTK_ARRAY) {
        *offset += field_class->minimum_bits;
        return true;
    }
    uint64_t start = *offset;
    for (size_t i = 0; i < ctk_get_child_count(field); i++)
        if (!add_packed_size(&field->children[i], offset))
            return false;
    if (field_class->kind == CTK_STRUCTURE)
        return true;
    uint64_t element_bits = *offset - start;
    *offset = start + element_bits * field_class->length;
    return element_bits % field->children->field_class->alignment == 0;
}

/* With an index, Trace Compass takes the offsets of a packet's context and events from the sums of
 * their field lengths, and maps as many bytes for the context as that has bits. Returns the size in
 * bytes that the last packet needs for this mapping, or 0 if the stream must have no index. */
static uint64_t get_min_indexed_packet_size(const struct ctk_stream_writer *stream)
{
    const ctk_coding *coding = stream->file.coding;
    if ((get_packet_roles(stream) & INDEX_ROLES) != INDEX_ROLES ||
        stream->max_packet_cycles != UINT64_MAX)
        return 0;
    /* Trace Compass cannot read these packets with or without an index. */
    if (coding && (coding->compression || coding->key))
        return 1;
    const struct ctk_field *header = stream->stream_class->schema->packet_header;
    uint64_t header_bits = 0;
    if (!header || !add_packed_size(header, &header_bits) || header_bits % 8)
        return 0;
    uint64_t end_bits = header_bits;
    if (!add_packed_size(stream->stream_class->packet_context, &end_bits) || end_bits % 8)
        return 0;
    return header_bits / 8 + (end_bits - header_bits);
}

ctk_status ctk_stream_create(struct ctk_stream_writer *stream, const char *directory,
                             const char *name, size_t packet_size, ctk_error *error)
{
    const struct ctk_field *context = stream->stream_class->packet_context;
    stream->max_packet_bits =
        get_max_value(context, SIZE_ROLES | CTK_ROLE(DECODED_LENGTH)) & ~UINT64_C(7);
    stream->target_packet_bits = CTK_MIN(8 * (uint64_t)packet_size, stream->max_packet_bits);
    stream->max_packet_cycles = get_max_value(context, TIME_ROLES);
    if (stream->file.coding && require_coding_fields(stream, error) != CTK_OK)
        return error->status;
    stream->file.min_last_packet_size = get_min_indexed_packet_size(stream);
    return ctk_packet_file_create(&stream->file, directory, name, error);
}

static bool encode_prefix(struct ctk_stream_writer *stream, struct ctk_encoder *encoder,
                          uint64_t end, uint64_t content_bits, uint64_t total_bits,
                          ctk_error *error)
{
    const struct ctk_stream_class *stream_class = stream->stream_class;
    const struct ctk_schema *schema = stream_class->schema;
    const ctk_coding *coding = stream->file.coding ? stream->file.coding : &(ctk_coding){};
    struct ctk_roles roles = {
        .values = {
            [CTK_ROLE_MAGIC_NUMBER] = CTK_PACKET_MAGIC,
            [CTK_ROLE_STREAM_CLASS_ID] = stream_class->id,
            [CTK_ROLE_STREAM_ID] = stream->id,
            [CTK_ROLE_TIMESTAMP] = stream->begin_cycles,
            [CTK_ROLE_END_TIMESTAMP] = end,
            [CTK_ROLE_DISCARDED_EVENTS] = stream->discarded_event_count,
            [CTK_ROLE_CONTENT_LENGTH] = stream->file.coding ? 0 : content_bits,
            [CTK_ROLE_TOTAL_LENGTH] = stream->file.coding ? 0 : total_bits,
            [CTK_ROLE_DECODED_LENGTH] = content_bits,
            [CTK_ROLE_COMPRESSION_SCHEME] = coding->compression,
            [CTK_ROLE_ENCRYPTION_SCHEME] = coding->key ? CTK_AES : 0,
            [CTK_ROLE_CHECKSUM_SCHEME] = coding->checksum,
            [CTK_ROLE_SEQUENCE_NUMBER] = stream->sequence_number,
        }};
    memcpy(roles.uuid, schema->uuid, CTK_UUID_SIZE);
    ctk_encoder_rewind(encoder, (struct ctk_encoder_state){});
    ctk_encoder_set_data(encoder, stream->context.data, stream->context.count, error);
    encoder->roles = &roles;
    encoder->selector = nullptr;
    bool is_encoded = ctk_encode_scope(encoder, CTK_PACKET_HEADER, schema->packet_header,
                                       &schema->packet_header_program) &&
                      ctk_encode_scope(encoder, CTK_PACKET_CONTEXT, stream_class->packet_context,
                                       &stream_class->layout->packet_context);
    encoder->roles = nullptr;
    return is_encoded && ctk_encoder_check_data_consumed(encoder);
}

static bool has_pending_loss(const struct ctk_stream_writer *stream)
{
    return stream->pending_discarded_events || stream->pending_lost_packets;
}

ctk_status ctk_stream_begin_packet(struct ctk_stream_writer *stream, uint64_t cycles,
                                   ctk_error *error)
{
    if (ctk_packet_file_get_status(&stream->file, error) != CTK_OK)
        return error->status;
    bool has_begin = get_packet_roles(stream) & CTK_ROLE(TIMESTAMP);
    if (has_begin && cycles - stream->clock_cycles >
                         get_max_value(stream->stream_class->packet_context, CTK_ROLE(TIMESTAMP)))
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "a packet's timestamp can't reach from cycle %" PRIu64 " to %" PRIu64,
                        stream->clock_cycles, cycles);
    stream->begin_cycles = has_begin ? cycles : stream->clock_cycles;
    if (!encode_prefix(stream, &stream->encoder, 0, 0, 0, error))
        return error->status;
    stream->clock_cycles = stream->max_cycles = stream->begin_cycles;
    stream->prefix_bits = stream->encoder.position;
    /* The time range of discarded events ends with the packet that counts them. If those are from
     * deferred packets alone, ending it at its first event keeps the range as short as possible. */
    bool ends_early = stream->deferred_discarded_events && !stream->pending_discarded_events;
    stream->limit_bits = ends_early ? 0 : stream->target_packet_bits;
    stream->has_open_packet = true;
    return CTK_OK;
}

/* Writes the complete bytes of an unbounded packet, or all bytes if `is_last`. They are then
 * dropped from the buffer in multiples of ALIGNMENT, which keeps the prefix in place and the
 * alignment of later fields unchanged. */
static ctk_status write_unbounded_part(struct ctk_stream_writer *stream, bool is_last,
                                       ctk_error *error)
{
    constexpr size_t ALIGNMENT = 4096;
    struct ctk_encoder *encoder = &stream->encoder;
    size_t end = (size_t)(encoder->position + (is_last ? 7 : 0)) / 8,
           written_size = (size_t)stream->written_bytes;
    stream->has_open_packet = false;
    if (ctk_packet_file_write_bytes(&stream->file, encoder->bytes + written_size,
                                    end - written_size, error) != CTK_OK)
        return error->status;
    size_t prefix_size = (size_t)(stream->prefix_bits + 7) / 8,
           dropped_size = end > prefix_size ? (end - prefix_size) / ALIGNMENT * ALIGNMENT : 0;
    struct ctk_encoder_state state = ctk_encoder_save_state(encoder);
    state.position -= 8 * (uint64_t)dropped_size;
    ctk_encoder_rewind(encoder, state);
    stream->written_bytes = end - dropped_size;
    stream->has_open_packet = !is_last;
    return CTK_OK;
}

/* Encodes the final prefix over the provisional one in `encoder`, and passes the packet to the
 * file. For an empty packet, `encoder` may be `prefix_encoder`. */
static ctk_status emit_packet(struct ctk_stream_writer *stream, struct ctk_encoder *encoder,
                              uint64_t end, uint64_t content_bits, uint64_t total_bits,
                              ctk_error *error)
{
    struct ctk_encoder *prefix = &stream->prefix_encoder;
    struct ctk_index_entry entry = {
        .total_bits = total_bits,
        .content_bits = content_bits,
        .begin = stream->begin_cycles,
        .end = end,
        .discarded = stream->discarded_event_count,
        .stream_class_id = stream->stream_class->id,
        .stream_id = stream->id,
        .sequence = stream->sequence_number,
    };
    unsigned required_roles =
        stream->stream_class->schema->version == 1 ? CTK_ROLE(CONTENT_LENGTH) : SIZE_ROLES;
    if (content_bits % 8 && required_roles & ~get_packet_roles(stream) && !stream->file.coding)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "%s: a packet ends within a byte, which needs %s to say", stream->file.path,
                        get_packet_roles(stream) & CTK_ROLE(CONTENT_LENGTH) ? "a total size"
                                                                            : "a content size");
    encoder->error = error;
    if (!encode_prefix(stream, prefix, end, content_bits, total_bits, error))
        return error->status;
    size_t whole_byte_count = (size_t)prefix->position / 8;
    if (!ctk_encoder_advance(encoder, total_bits))
        return error->status;
    /* The prefix may share its last byte with the first event. Its provisional bits in that byte
     * are zero or final, so OR merges them. */
    memmove(encoder->bytes, prefix->bytes, whole_byte_count);
    encoder->bytes[whole_byte_count] |= prefix->bytes[whole_byte_count];
    stream->sequence_number++;
    stream->has_packets = true;
    stream->has_open_packet = false;
    if (!stream->file.coding)
        return ctk_packet_file_write_packet(&stream->file, encoder->bytes, entry, error);
    const ctk_value *context = &prefix->decoder.scopes[CTK_PACKET_CONTEXT];
    struct ctk_patched_fields fields = {
        .content_size = ctk_find_byte_field(context, CTK_ROLE_CONTENT_LENGTH),
        .packet_size = ctk_find_byte_field(context, CTK_ROLE_TOTAL_LENGTH),
        .checksum = ctk_find_byte_field(context, CTK_ROLE_CHECKSUM),
    };
    return ctk_packet_file_submit_packet(&stream->file, encoder->bytes,
                                         (size_t)(stream->prefix_bits + 7) / 8, &fields, entry,
                                         error);
}

static ctk_status emit_empty_packet(struct ctk_stream_writer *stream, uint64_t end,
                                    ctk_error *error)
{
    return emit_packet(stream, &stream->prefix_encoder, end, stream->prefix_bits,
                       ctk_align_up(stream->prefix_bits, 8), error);
}

static void clear_deferred_packets(struct ctk_stream_writer *stream)
{
    stream->deferred_packets.count = 0;
    stream->deferred_discarded_events = stream->deferred_lost_packets = 0;
}

/* No packet may be open. All deferred packets get the current context. */
static ctk_status write_deferred_packets(struct ctk_stream_writer *stream, ctk_error *error)
{
    size_t count = stream->deferred_packets.count;
    clear_deferred_packets(stream);
    if (count && !encode_prefix(stream, &stream->prefix_encoder, 0, 0, 0, error))
        return error->status;
    for (size_t i = 0; i < count; i++) {
        const struct ctk_empty_packet *packet = &stream->deferred_packets.items[i];
        stream->prefix_bits = stream->prefix_encoder.position;
        stream->begin_cycles = packet->begin;
        stream->discarded_event_count += packet->discarded_events;
        stream->sequence_number += packet->lost_packets;
        if (emit_empty_packet(stream, packet->end, error) != CTK_OK)
            return error->status;
    }
    return CTK_OK;
}

static ctk_status defer_packet(struct ctk_stream_writer *stream, uint64_t end, ctk_error *error)
{
    size_t count = stream->deferred_packets.count;
    struct ctk_empty_packet *last = count ? &stream->deferred_packets.items[count - 1] : nullptr;
    struct ctk_empty_packet packet = {
        .begin = stream->begin_cycles,
        .end = end,
        .discarded_events = stream->pending_discarded_events,
        .lost_packets = stream->pending_lost_packets,
    };
    if (count && !last->discarded_events && !has_pending_loss(stream))
        last->end = end;
    else if (!CTK_TRY_PUSH(nullptr, stream->deferred_packets, packet))
        return ctk_fail_memory(error);
    stream->deferred_discarded_events += packet.discarded_events;
    stream->deferred_lost_packets += packet.lost_packets;
    stream->pending_discarded_events = stream->pending_lost_packets = 0;
    stream->has_open_packet = false;
    /* With a further loss, larger sums could exceed what one step of a counter can record. */
    return (stream->deferred_discarded_events | stream->deferred_lost_packets) > INT64_MAX / 2
               ? write_deferred_packets(stream, error)
               : CTK_OK;
}

static ctk_status close_packet(struct ctk_stream_writer *stream, uint64_t end, bool is_full,
                               ctk_error *error)
{
    unsigned roles = get_packet_roles(stream);
    if (!(roles & SIZE_ROLES))
        return write_unbounded_part(stream, false, error);
    /* A reader computes a loss from the counters of the previous packet, so there must be one. */
    if (has_pending_loss(stream) && !stream->has_packets &&
        emit_empty_packet(stream, stream->begin_cycles, error) != CTK_OK)
        return error->status;
    end = CTK_MAX(end, stream->max_cycles);
    if (stream->has_packets && stream->encoder.position == stream->prefix_bits)
        return defer_packet(stream, end, error);
    stream->discarded_event_count +=
        stream->pending_discarded_events + stream->deferred_discarded_events;
    stream->sequence_number += stream->pending_lost_packets + stream->deferred_lost_packets;
    stream->pending_discarded_events = stream->pending_lost_packets = 0;
    clear_deferred_packets(stream);
    /* A full packet is padded, because a reader can binary-search packets of equal size. */
    uint64_t content_bits = stream->encoder.position, total_bits = ctk_align_up(content_bits, 8);
    if (is_full && (roles & SIZE_ROLES) == SIZE_ROLES)
        total_bits = CTK_MAX(stream->target_packet_bits, total_bits);
    if (stream->limit_bits || end == stream->max_cycles)
        return emit_packet(stream, &stream->encoder, end, content_bits, total_bits, error);
    /* The packet ends at its only event, and an empty packet covers the remaining time. */
    if (emit_packet(stream, &stream->encoder, stream->max_cycles, content_bits, total_bits,
                    error) != CTK_OK)
        return error->status;
    stream->begin_cycles = stream->max_cycles;
    return defer_packet(stream, end, error);
}

ctk_status ctk_stream_end_packet(struct ctk_stream_writer *stream, uint64_t cycles,
                                 ctk_error *error)
{
    return stream->has_open_packet ? close_packet(stream, cycles, false, error) : CTK_OK;
}

/* Branches on the size would be mispredicted, so a short body is copied at a fixed size, and the
 * excess bytes are then zeroed. */
CTK_INLINE void copy_body(uint8_t *out, ctk_bytes body)
{
    if (CTK_UNLIKELY(body.size > CTK_BUFFER_PADDING)) {
        memcpy(out, body.data, body.size);
        return;
    }
    memcpy(out, body.data, CTK_BUFFER_PADDING);
    memset(out + body.size, 0, CTK_BUFFER_PADDING);
}

enum append_result : uint8_t { APPENDED, PACKET_FULL, TIMESTAMP_OVERFLOW, INVALID_EVENT };

/* Appends an event to the open packet, from `body` or, if that is null, from `data`. Any other
 * result than APPENDED leaves the packet unchanged and sets `error`. */
CTK_INLINE enum append_result try_append(struct ctk_stream_writer *stream,
                                         const ctk_event_class *event_class, uint64_t cycles,
                                         const ctk_datum *data, size_t count, const ctk_bytes *body,
                                         ctk_error *error)
{
    struct ctk_encoder *encoder = &stream->encoder;
    struct ctk_encoder_state start = ctk_encoder_save_state(encoder);
    encoder->error = error;
    if (!body)
        ctk_encoder_set_data(encoder, data, count, error);
    enum ctk_header_result header =
        ctk_encode_header(encoder, event_class, stream->clock_cycles, cycles);
    uint64_t body_start = ctk_align_up(encoder->position, 8);
    bool is_encoded =
        header == CTK_HEADER_ENCODED &&
        (body ? ctk_encoder_advance(encoder, body_start + 8 * (uint64_t)body->size)
              : ctk_encode_body(encoder, event_class) && ctk_encoder_check_data_consumed(encoder));
    if (body && is_encoded)
        copy_body(encoder->bytes + body_start / 8, *body);
    bool is_first = start.position == stream->prefix_bits,
         has_sizes = get_packet_roles(stream) & SIZE_ROLES;
    uint64_t max_cycles = CTK_MAX(stream->max_cycles, cycles);
    bool fits = !has_sizes ||
                (is_first ? encoder->position <= stream->max_packet_bits
                          : encoder->position <= stream->limit_bits &&
                                max_cycles - stream->begin_cycles <= stream->max_packet_cycles);
    if (CTK_LIKELY(is_encoded && fits && encoder->position > start.position)) {
        stream->clock_cycles = cycles;
        stream->max_cycles = max_cycles;
        return APPENDED;
    }
    bool is_empty = encoder->position == start.position;
    ctk_encoder_rewind(encoder, start);
    if (header == CTK_HEADER_TIMESTAMP_OVERFLOW)
        ctk_fail(error, CTK_ERR_ARGUMENT,
                 "the event header's timestamp can't reach from cycle %" PRIu64 " to %" PRIu64,
                 stream->clock_cycles, cycles);
    else if (is_encoded && is_empty)
        ctk_fail(error, CTK_ERR_ARGUMENT, "the event takes no bits");
    else if (is_encoded)
        ctk_fail(error, CTK_ERR_ARGUMENT,
                 "the event is larger than the maximum packet size (%" PRIu64 " bits)",
                 stream->max_packet_bits);
    if (has_sizes && header == CTK_HEADER_TIMESTAMP_OVERFLOW &&
        get_packet_roles(stream) & TIME_ROLES)
        return TIMESTAMP_OVERFLOW;
    return has_sizes && is_encoded && !is_empty && !is_first ? PACKET_FULL : INVALID_EVENT;
}

static ctk_status close_packet_for_retry(struct ctk_stream_writer *stream,
                                         enum append_result reason, uint64_t cycles,
                                         ctk_error *error)
{
    /* A packet without a begin timestamp begins at the end time of the previous one. */
    if (reason == TIMESTAMP_OVERFLOW && !(get_packet_roles(stream) & CTK_ROLE(TIMESTAMP)))
        stream->clock_cycles = CTK_MAX(stream->clock_cycles, cycles);
    bool is_full = stream->encoder.position > stream->target_packet_bits / 8 * 7;
    return close_packet(stream, stream->clock_cycles, is_full, error);
}

CTK_INLINE ctk_status append_event(struct ctk_stream_writer *stream,
                                   const ctk_event_class *event_class, uint64_t cycles,
                                   const ctk_datum *data, size_t count, const ctk_bytes *body,
                                   ctk_error *error)
{
    if (CTK_UNLIKELY(!event_class || event_class->stream_class != stream->stream_class))
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "the event class isn't one of this stream's class");
    cycles = stream->has_timestamps ? cycles : 0;
    for (bool is_new = !stream->has_open_packet;; is_new = true) {
        uint64_t clock = stream->clock_cycles;
        if (is_new && ctk_stream_begin_packet(stream, cycles, error) != CTK_OK)
            return error->status;
        enum append_result result =
            try_append(stream, event_class, cycles, data, count, body, error);
        if (CTK_LIKELY(result == APPENDED))
            break;
        /* A packet that was opened for a rejected event must not keep that event's time. */
        if (is_new) {
            stream->has_open_packet = false;
            stream->clock_cycles = clock;
        }
        if (result == INVALID_EVENT || is_new ||
            close_packet_for_retry(stream, result, cycles, error) != CTK_OK)
            return error->status;
    }
    bool is_buffer_full = stream->encoder.position > stream->target_packet_bits;
    return CTK_UNLIKELY(is_buffer_full) && !(get_packet_roles(stream) & SIZE_ROLES)
               ? write_unbounded_part(stream, false, error)
               : CTK_OK;
}

ctk_status ctk_stream_append(ctk_stream_writer *stream, const ctk_event_class *event_class,
                             uint64_t cycles, const ctk_datum *data, size_t count, ctk_error *error)
{
    return append_event(stream, event_class, cycles, data, count, nullptr, error);
}

ctk_status ctk_stream_append_bytes(struct ctk_stream_writer *stream,
                                   const ctk_event_class *event_class, uint64_t cycles,
                                   ctk_bytes body, ctk_error *error)
{
    return append_event(stream, event_class, cycles, nullptr, 0, &body, error);
}

ctk_status ctk_stream_flush(ctk_stream_writer *stream, ctk_error *error)
{
    if (ctk_packet_file_get_status(&stream->file, error) != CTK_OK)
        return error->status;
    if (has_pending_loss(stream) && !stream->has_open_packet &&
        ctk_stream_begin_packet(stream, stream->clock_cycles, error) != CTK_OK)
        return error->status;
    return ctk_stream_end_packet(stream, stream->clock_cycles, error) == CTK_OK &&
                   write_deferred_packets(stream, error) == CTK_OK
               ? ctk_packet_file_flush(&stream->file, error)
               : error->status;
}

ctk_status ctk_stream_set_context(ctk_stream_writer *stream, const ctk_datum *data, size_t count,
                                  ctk_error *error)
{
    if (ctk_stream_end_packet(stream, stream->clock_cycles, error) != CTK_OK)
        return error->status;
    if (stream->has_open_packet)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "packets without a size can have only one context");
    struct ctk_stream_context previous = stream->context, context = {.count = count};
    ctk_datum *copy = ctk_arena_copy(&context.arena, data, count * sizeof *data);
    bool is_copied = copy != nullptr;
    for (size_t i = 0; is_copied && i < count; i++) {
        if (ctk_has_bytes(&data[i]))
            copy[i].bytes = ctk_arena_copy(&context.arena, data[i].bytes, (size_t)data[i].bits);
        is_copied = !ctk_has_bytes(&data[i]) || copy[i].bytes;
    }
    context.data = copy;
    stream->context = context;
    bool is_valid = is_copied ? encode_prefix(stream, &stream->prefix_encoder, 0, 0, 0, error)
                              : !ctk_fail_memory(error);
    stream->context = is_valid ? context : previous;
    ctk_arena_free(is_valid ? &previous.arena : &context.arena);
    return is_valid ? CTK_OK : error->status;
}

static ctk_status record_loss(struct ctk_stream_writer *stream, enum ctk_role role,
                              uint64_t *pending_count, uint64_t count, ctk_error *error)
{
    if (!(get_packet_roles(stream) >> role & 1) || !(get_packet_roles(stream) & SIZE_ROLES))
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "the packet context needs a size and a %s to record a loss",
                        ctk_role_names[role]);
    if (ctk_stream_end_packet(stream, stream->clock_cycles, error) != CTK_OK)
        return error->status;
    /* A reader interprets a step of over half the range of a counter of 32 or more bits as a
     * restart. */
    uint64_t max_value = get_max_value(stream->stream_class->packet_context, 1U << role);
    uint64_t max_count =
        (max_value >> (max_value >= UINT32_MAX)) - (role == CTK_ROLE_SEQUENCE_NUMBER);
    if (CTK_MAX(count, 1) > max_count - *pending_count)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "the %s can show a loss of up to %" PRIu64 " between packets",
                        ctk_role_names[role], max_count);
    *pending_count += CTK_MAX(count, 1);
    return CTK_OK;
}

ctk_status ctk_stream_discard_events(ctk_stream_writer *stream, uint64_t count, ctk_error *error)
{
    return record_loss(stream, CTK_ROLE_DISCARDED_EVENTS, &stream->pending_discarded_events, count,
                       error);
}

ctk_status ctk_stream_discard_packets(ctk_stream_writer *stream, uint64_t count, ctk_error *error)
{
    return record_loss(stream, CTK_ROLE_SEQUENCE_NUMBER, &stream->pending_lost_packets, count,
                       error);
}

static uint64_t get_min_event_bits(const struct ctk_stream_class *stream_class)
{
    uint64_t min_bits = UINT64_MAX;
    for (size_t i = 0; i < stream_class->schema->event_classes.count; i++) {
        const struct ctk_event_class *event_class = stream_class->schema->event_classes.items[i];
        uint64_t bits = 0;
        for (ctk_scope scope = CTK_EVENT_HEADER; scope <= CTK_PAYLOAD; scope++) {
            const struct ctk_field *root = ctk_event_class_scope(event_class, scope);
            bits += root ? root->field_class->minimum_bits : 0;
        }
        min_bits = event_class->stream_class == stream_class ? CTK_MIN(min_bits, bits) : min_bits;
    }
    return min_bits;
}

/* Writes the rest of an unbounded packet, and rewrites its prefix with the end time. */
static ctk_status end_unbounded_packet(struct ctk_stream_writer *stream, ctk_error *error)
{
    uint64_t padding = -stream->encoder.position % 8;
    if (padding && padding >= get_min_event_bits(stream->stream_class))
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "%s: the rest of the last byte would read as an event; the packet context "
                        "needs a content size",
                        stream->file.path);
    const struct ctk_encoder *prefix = &stream->prefix_encoder;
    if (write_unbounded_part(stream, true, error) != CTK_OK ||
        !encode_prefix(stream, &stream->prefix_encoder, stream->max_cycles, 0, 0, error))
        return error->status;
    return ctk_packet_file_overwrite_start(&stream->file, prefix->bytes,
                                           (size_t)prefix->position / 8, error);
}

ctk_status ctk_stream_finish(struct ctk_stream_writer *stream, ctk_error *error)
{
    ctk_status status = ctk_stream_flush(stream, error);
    if (status == CTK_OK && stream->has_open_packet)
        status = end_unbounded_packet(stream, error);
    stream->has_open_packet = false;
    stream->pending_discarded_events = stream->pending_lost_packets = 0;
    clear_deferred_packets(stream);
    free(stream->deferred_packets.items);
    stream->deferred_packets = (typeof(stream->deferred_packets)){};
    ctk_encoder_free(&stream->encoder);
    ctk_encoder_free(&stream->prefix_encoder);
    ctk_arena_free(&stream->context.arena);
    return status;
}
