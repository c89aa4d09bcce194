/* Encoding compresses the payload, encrypts it, and then computes its checksum. Decoding reverses
 * that order. Encryption authenticates the prefix with its final sizes and a zero checksum. */
#include "base/error.h"
#include "codec/codec.h"

#include <stdlib.h>

ctk_status ctk_check_coding(const ctk_coding *coding, ctk_error *error)
{
    int max_level = coding->compression == CTK_ZSTD ? 19 : 9;
    if (coding->compression > CTK_ZSTD || coding->checksum > CTK_CRC32)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "unknown compression (%d) or checksum (%d)",
                        (int)coding->compression, (int)coding->checksum);
    return coding->level < 0 || coding->level > max_level
               ? ctk_fail(error, CTK_ERR_ARGUMENT,
                          "the level of compression is from 1 to %d, not %d", max_level,
                          coding->level)
               : CTK_OK;
}

static ctk_bytes get_bytes_from(const ctk_byte_vector *packet, size_t offset)
{
    return (ctk_bytes){(const char *)packet->items + offset, packet->count - offset};
}

static bool append_bytes(ctk_byte_vector *out, const void *bytes, size_t size)
{
    if (!CTK_RESERVE(nullptr, *out, out->count + size + 1) || !out->items)
        return false;
    memcpy(out->items + out->count, bytes, size);
    out->count += size;
    return true;
}

static void patch_field(uint8_t *packet, struct ctk_byte_field field, uint64_t value)
{
    for (size_t i = 0; i < field.size; i++, value >>= 8)
        packet[field.offset + (field.is_big_endian ? field.size - 1 - i : i)] = (uint8_t)value;
}

ctk_status ctk_encode_packet(const ctk_coding *coding, const struct ctk_patched_fields *fields,
                             const ctk_byte_vector *plain, size_t prefix_size,
                             ctk_byte_vector *stored, ctk_error *error)
{
    static const uint8_t zeros[CTK_TAG_SIZE];
    ctk_bytes payload = get_bytes_from(plain, prefix_size);
    stored->count = 0;
    if (!append_bytes(stored, plain->items, prefix_size) ||
        !append_bytes(stored, zeros, coding->key ? CTK_NONCE_SIZE : 0) ||
        !(coding->compression
              ? ctk_compress_payload(coding->compression, coding->level, payload, stored)
              : append_bytes(stored, payload.data, payload.size)) ||
        !append_bytes(stored, zeros, coding->key ? CTK_TAG_SIZE : 0))
        return ctk_fail_memory(error);
    uint8_t *packet = stored->items;
    uint64_t bits = 8 * (uint64_t)stored->count;
    if (bits > ctk_make_mask(8 * (unsigned)fields->packet_size.size) ||
        (fields->content_size.size &&
         bits > ctk_make_mask(8 * (unsigned)fields->content_size.size)))
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "the encoded packet (%" PRIu64
                        " bits) overflows its packet_size or content_size field",
                        bits);
    patch_field(packet, fields->packet_size, bits);
    patch_field(packet, fields->content_size, bits);
    if (coding->key && !ctk_encrypt_payload(coding->key, packet, prefix_size, packet + prefix_size,
                                            stored->count - prefix_size))
        return ctk_fail_system(error, "making a nonce");
    if (coding->checksum)
        patch_field(packet, fields->checksum,
                    ctk_compute_checksum(coding->checksum, get_bytes_from(stored, prefix_size),
                                         8 * (unsigned)fields->checksum.size));
    return CTK_OK;
}

static const char *decrypt_packet(const struct ctk_packet_prefix *prefix, const ctk_key *key,
                                  ctk_byte_vector *packet)
{
    size_t start = prefix->bytes.count, size = packet->count - start;
    ctk_value context = {prefix->stream_class->packet_context, packet->items,
                         prefix->slots[CTK_PACKET_CONTEXT].items, 0};
    struct ctk_byte_field checksum = ctk_find_byte_field(&context, CTK_ROLE_CHECKSUM);
    memset(packet->items + checksum.offset, 0, checksum.size);
    uint8_t *payload = packet->items + start;
    if (!ctk_decrypt_payload(key, packet->items, start, payload, size))
        return ctk_authentication_failure_message;
    packet->count -= CTK_NONCE_SIZE + CTK_TAG_SIZE;
    memmove(payload, payload + CTK_NONCE_SIZE, packet->count - start);
    return nullptr;
}

static const char *decompress_packet(const struct ctk_packet_prefix *prefix, bool is_truncated,
                                     ctk_byte_vector *packet)
{
    static const char *const messages[] = {
        [CTK_DECOMPRESSION_INCOMPLETE] = "the packet's compressed data end too early",
        [CTK_DECOMPRESSION_CORRUPT] = "the packet's compressed data are corrupt",
        [CTK_DECOMPRESSION_TOO_LARGE] =
            "the packet decompresses to more than it says, or than the limit",
        [CTK_DECOMPRESSION_OUT_OF_MEMORY] = ctk_out_of_memory_message,
    };
    const uint64_t *values = prefix->roles.values;
    size_t start = prefix->bytes.count;
    uint64_t size =
        values[CTK_ROLE_DECODED_LENGTH] / 8 + (values[CTK_ROLE_DECODED_LENGTH] % 8 != 0);
    size -= CTK_MIN(size, start);
    if (size > CTK_MAX_DECODED_SIZE)
        return messages[CTK_DECOMPRESSION_TOO_LARGE];
    ctk_byte_vector plain = {};
    enum ctk_decompression_result result =
        append_bytes(&plain, packet->items, start)
            ? ctk_decompress_payload((ctk_compression)values[CTK_ROLE_COMPRESSION_SCHEME],
                                     get_bytes_from(packet, start), (size_t)size, &plain)
            : CTK_DECOMPRESSION_OUT_OF_MEMORY;
    free(packet->items);
    *packet = plain;
    return is_truncated && result == CTK_DECOMPRESSION_INCOMPLETE ? nullptr : messages[result];
}

const char *ctk_decode_packet(const struct ctk_packet_prefix *prefix, const ctk_key *key,
                              bool is_truncated, ctk_byte_vector *packet, uint64_t *content_bits)
{
    const struct ctk_roles *roles = &prefix->roles;
    uint64_t checksum = roles->values[CTK_ROLE_CHECKSUM_SCHEME],
             encryption = roles->values[CTK_ROLE_ENCRYPTION_SCHEME],
             compression = roles->values[CTK_ROLE_COMPRESSION_SCHEME];
    if (checksum > CTK_CRC32 || encryption > CTK_AES || compression > CTK_ZSTD)
        return "the packet has an unknown scheme of compression, encryption or checksum";
    if (is_truncated && (checksum || encryption))
        return "the packet is cut, so it can't be verified";
    if (checksum && (!ctk_packet_prefix_has_role(prefix, CTK_ROLE_CHECKSUM) ||
                     roles->values[CTK_ROLE_CHECKSUM] !=
                         ctk_compute_checksum((ctk_checksum)checksum,
                                              get_bytes_from(packet, prefix->bytes.count),
                                              roles->lengths[CTK_ROLE_CHECKSUM])))
        return "the packet fails its checksum";
    const char *message = !encryption ? nullptr
                          : key       ? decrypt_packet(prefix, key, packet)
                                      : "the packet is encrypted; give --key-file";
    if (!message && compression)
        message = decompress_packet(prefix, is_truncated, packet);
    uint64_t packet_bits = 8 * (uint64_t)packet->count;
    *content_bits = is_truncated ? packet_bits
                    : ctk_packet_prefix_has_role(prefix, CTK_ROLE_DECODED_LENGTH)
                        ? roles->values[CTK_ROLE_DECODED_LENGTH]
                    : compression || encryption ? packet_bits
                                                : CTK_MIN(prefix->content_bits, packet_bits);
    return message || (packet_bits - *content_bits < 8 && *content_bits >= prefix->bits)
               ? message
               : "the decoded packet isn't of the size that it says";
}
