#include "decode/packet_prefix.h"

#include <stdio.h>
#include <stdlib.h>

static enum ctk_prefix_status decode_packet_header(struct ctk_packet_prefix *prefix,
                                                   struct ctk_decoder *decoder,
                                                   const struct ctk_schema *schema)
{
    const struct ctk_roles *roles = &prefix->roles;
    prefix->bits =
        ctk_decode_scope(decoder, CTK_PACKET_HEADER, schema->packet_header,
                         &schema->packet_header_program, &prefix->slots[CTK_PACKET_HEADER], 0);
    if (prefix->bits == CTK_DECODE_FAILED)
        return CTK_PREFIX_DECODE_ERROR;
    ctk_read_roles(&decoder->scopes[CTK_PACKET_HEADER], &prefix->roles, nullptr, 0);
    if (ctk_packet_prefix_has_role(prefix, CTK_ROLE_MAGIC_NUMBER) &&
        roles->values[CTK_ROLE_MAGIC_NUMBER] != CTK_PACKET_MAGIC)
        return CTK_PREFIX_INVALID_MAGIC;

    uint64_t id = roles->values[CTK_ROLE_STREAM_CLASS_ID];
    /* If the header has no id, the only stream class applies whatever its id. */
    bool is_id_implicit = schema->stream_classes.count == 1 &&
                          !ctk_packet_prefix_has_role(prefix, CTK_ROLE_STREAM_CLASS_ID);
    prefix->stream_class =
        is_id_implicit ? schema->stream_classes.items[0] : ctk_find_stream_class(schema, id);
    if (prefix->stream_class)
        return CTK_PREFIX_VALID;
    ctk_set_decode_error(decoder, CTK_DECODE_UNKNOWN_STREAM_CLASS, nullptr, nullptr, id);
    return CTK_PREFIX_DECODE_ERROR;
}

/* Reports TSDL's `stream_packet_count`, cut to its significant bits, as the sequence number. */
static void read_packet_count(struct ctk_packet_prefix *prefix, const ctk_value *context)
{
    const struct ctk_stream_class *stream_class = prefix->stream_class;
    ctk_value count = ctk_read_descendant(context, stream_class->packet_count);
    unsigned length = ctk_field_bits(count.field);
    if (stream_class->packet_count_bits) {
        ctk_value bits = ctk_read_descendant(context, stream_class->packet_count_bits);
        uint64_t significant_bits = ctk_read_unsigned(&bits);
        length =
            significant_bits && significant_bits < length ? (unsigned)significant_bits : length;
    }
    prefix->roles.present |= CTK_ROLE(SEQUENCE_NUMBER);
    prefix->roles.values[CTK_ROLE_SEQUENCE_NUMBER] =
        ctk_read_unsigned(&count) & ctk_make_mask(length);
    prefix->roles.lengths[CTK_ROLE_SEQUENCE_NUMBER] = (uint8_t)length;
}

/* Legacy TSDL declares sizes in bytes. On overflow, returns a size that validate_sizes rejects. */
static uint64_t get_size_in_bits(const struct ctk_packet_prefix *prefix, enum ctk_role role)
{
    uint64_t size = prefix->roles.values[role];
    if (!prefix->stream_class->schema->is_legacy)
        return size;
    return size > UINT64_MAX / 8 ? UINT64_MAX - 1 : 8 * size;
}

static enum ctk_prefix_status validate_sizes(struct ctk_packet_prefix *prefix)
{
    bool has_content = ctk_packet_prefix_has_role(prefix, CTK_ROLE_CONTENT_LENGTH);
    bool has_total = ctk_packet_prefix_has_role(prefix, CTK_ROLE_TOTAL_LENGTH);
    prefix->content_bits = prefix->total_bits = UINT64_MAX;
    if (!has_content && !has_total)
        return CTK_PREFIX_VALID;
    uint64_t content_bits =
        get_size_in_bits(prefix, has_content ? CTK_ROLE_CONTENT_LENGTH : CTK_ROLE_TOTAL_LENGTH);
    /* CTF 2 doesn't pad a packet that has no total length (section 6.1). */
    uint64_t total_bits = has_total ? get_size_in_bits(prefix, CTK_ROLE_TOTAL_LENGTH)
                          : prefix->stream_class->schema->version == 1
                              ? ctk_align_up(content_bits, 8)
                              : content_bits;
    prefix->content_bits = content_bits;
    prefix->total_bits = total_bits;
    return total_bits % 8 || content_bits > total_bits || content_bits < prefix->bits
               ? CTK_PREFIX_INVALID_SIZES
               : CTK_PREFIX_VALID;
}

enum ctk_prefix_status ctk_decode_packet_prefix(struct ctk_packet_prefix *prefix,
                                                struct ctk_decoder *decoder,
                                                const struct ctk_schema *schema,
                                                const uint8_t *bytes, size_t size)
{
    decoder->data = bytes;
    decoder->limit = 8 * (uint64_t)CTK_MIN(size, CTK_MAX_EVENT_SIZE);
    decoder->packet_bit_offset = decoder->empty_value_count = 0;
    decoder->error.kind = CTK_DECODE_OK;
    memset(decoder->scopes, 0, sizeof decoder->scopes);
    prefix->roles = (struct ctk_roles){};
    prefix->stream_class = nullptr;
    enum ctk_prefix_status status = decode_packet_header(prefix, decoder, schema);
    if (status != CTK_PREFIX_VALID)
        return status;

    const struct ctk_stream_class *stream_class = prefix->stream_class;
    prefix->bits = ctk_decode_scope(decoder, CTK_PACKET_CONTEXT, stream_class->packet_context,
                                    &stream_class->layout->packet_context,
                                    &prefix->slots[CTK_PACKET_CONTEXT], prefix->bits);
    if (prefix->bits == CTK_DECODE_FAILED)
        return CTK_PREFIX_DECODE_ERROR;
    ctk_read_roles(&decoder->scopes[CTK_PACKET_CONTEXT], &prefix->roles, nullptr, 0);
    if (stream_class->packet_count)
        read_packet_count(prefix, &decoder->scopes[CTK_PACKET_CONTEXT]);

    prefix->bytes.count = (size_t)(prefix->bits + 7) / 8;
    if (!CTK_RESERVE(nullptr, prefix->bytes, prefix->bytes.count + 1)) {
        ctk_set_decode_error(decoder, CTK_DECODE_OUT_OF_MEMORY, nullptr, nullptr, 0);
        return CTK_PREFIX_DECODE_ERROR;
    }
    memcpy(prefix->bytes.items, bytes, prefix->bytes.count);
    status = validate_sizes(prefix);
    bool has_uuid_mismatch = ctk_packet_prefix_has_role(prefix, CTK_ROLE_METADATA_UUID) &&
                             schema->has_uuid &&
                             memcmp(prefix->roles.uuid, schema->uuid, CTK_UUID_SIZE) != 0;
    return status == CTK_PREFIX_VALID && has_uuid_mismatch ? CTK_PREFIX_UUID_MISMATCH : status;
}

struct ctk_error_description ctk_describe_prefix_status(const struct ctk_packet_prefix *prefix,
                                                        const struct ctk_decoder *decoder,
                                                        enum ctk_prefix_status status)
{
    struct ctk_error_description description;
    uint32_t magic = (uint32_t)prefix->roles.values[CTK_ROLE_MAGIC_NUMBER];
    char uuid[CTK_UUID_TEXT_SIZE];
    ctk_format_uuid(uuid, prefix->roles.uuid);
    if (status == CTK_PREFIX_INVALID_MAGIC && __builtin_bswap32(magic) == CTK_PACKET_MAGIC)
        snprintf(description.text, sizeof description.text,
                 "the magic number has the opposite byte order to what the metadata says");
    else if (status == CTK_PREFIX_INVALID_MAGIC)
        snprintf(description.text, sizeof description.text,
                 "the magic number is 0x%08" PRIx32 ", not 0x%x", magic, CTK_PACKET_MAGIC);
    else if (status == CTK_PREFIX_UUID_MISMATCH)
        snprintf(description.text, sizeof description.text,
                 "the packet's UUID, %s, is not the metadata's", uuid);
    else if (status == CTK_PREFIX_INVALID_SIZES)
        snprintf(description.text, sizeof description.text,
                 "impossible packet sizes, in bits: header and context %" PRIu64
                 ", content %" PRIu64 ", total %" PRIu64,
                 prefix->bits, prefix->content_bits, prefix->total_bits);
    else
        description = ctk_describe_decode_error(decoder, CTK_PACKET_HEADER, "the end of the file");
    return description;
}

bool ctk_copy_packet_prefix(const struct ctk_packet_prefix *prefix, struct ctk_arena *arena,
                            ctk_value scopes[CTK_PACKET_CONTEXT + 1])
{
    const struct ctk_stream_class *stream_class = prefix->stream_class;
    const struct ctk_field *roots[] = {stream_class->schema->packet_header,
                                       stream_class->packet_context};
    const uint8_t *bytes = ctk_arena_copy(arena, prefix->bytes.items, prefix->bytes.count);
    for (size_t i = 0; i < CTK_COUNT(roots); i++) {
        const ctk_slot_vector *slots = &prefix->slots[i];
        const uint32_t *slot_table =
            ctk_arena_copy(arena, slots->items, slots->count * sizeof *slot_table);
        if (!bytes || !slot_table)
            return false;
        scopes[i] = (ctk_value){roots[i], bytes, slot_table, 0};
    }
    return true;
}

void ctk_packet_prefix_free(struct ctk_packet_prefix *prefix)
{
    free(prefix->bytes.items);
    for (size_t i = 0; i < CTK_COUNT(prefix->slots); i++)
        free(prefix->slots[i].items);
}
