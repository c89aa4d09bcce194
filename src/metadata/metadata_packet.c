/* Reads a metadata file, and removes what surrounds its text: packet headers, a byte order mark and
 * trailing padding. Packets are unpacked in place. */
#include "base/bits.h"
#include "metadata/metadata.h"
#include "storage/storage.h"
#include "text/unicode.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Byte offsets and sizes in the packet header of CTF 1.8, section 7.1. The long header of
 * CTF2-PMETA-1.0 adds a header size field. */
enum {
    UUID_OFFSET = 4,
    CHECKSUM_OFFSET = 20,
    CONTENT_SIZE_OFFSET = 24,
    PACKET_SIZE_OFFSET = 28,
    SCHEMES_OFFSET = 32,
    MAJOR_OFFSET = 35,
    MINOR_OFFSET = 36,
    SHORT_HEADER_SIZE = 37,
    HEADER_SIZE_OFFSET = 40,
    LONG_HEADER_SIZE = 44,
};

struct unpacker {
    const char *path;
    struct ctk_diagnostics *diagnostics;
    ctk_error *error;
    bool is_big_endian;
    uint8_t uuid[CTK_UUID_SIZE];
    bool has_reported_violation;
};

static uint32_t load_uint32(const struct unpacker *unpacker, const char *bytes)
{
    return (uint32_t)ctk_load_bytes(bytes, 4, unpacker->is_big_endian);
}

/* Reports only the first violation, because a defect in one header usually repeats in all. */
static void report_violation(struct unpacker *unpacker, ctk_notice_kind kind, size_t offset,
                             const char *message)
{
    if (!unpacker->has_reported_violation)
        ctk_add_diagnostic(unpacker->diagnostics, (ctk_notice){kind, true, unpacker->path, offset},
                           "%s", message);
    unpacker->has_reported_violation = true;
}

static ctk_status fail_at(const struct unpacker *unpacker, ctk_status status, size_t offset,
                          const char *message)
{
    return ctk_fail(unpacker->error, status, "%s: byte %zu: %s", unpacker->path, offset, message);
}

static ctk_status validate_sizes(const struct unpacker *unpacker, size_t offset,
                                 uint32_t content_bits, uint32_t total_bits, size_t header_size)
{
    char reason[96];
    if (content_bits % 8 || total_bits % 8)
        snprintf(reason, sizeof reason, "or packet_size (%" PRIu32 " bits) is not a multiple of 8",
                 total_bits);
    else if (content_bits > total_bits)
        snprintf(reason, sizeof reason, "exceeds packet_size (%" PRIu32 " bits)", total_bits);
    else if (content_bits / 8 < header_size)
        snprintf(reason, sizeof reason, "is less than the header size (%zu bits)", header_size * 8);
    else if (header_size < SHORT_HEADER_SIZE)
        return ctk_fail(unpacker->error, CTK_ERR_METADATA,
                        "%s: byte %zu: invalid metadata packet: the header size (%zu bits) is less "
                        "than %d bits",
                        unpacker->path, offset, header_size * 8, SHORT_HEADER_SIZE * 8);
    else
        return CTK_OK;
    return ctk_fail(unpacker->error, CTK_ERR_METADATA,
                    "%s: byte %zu: invalid metadata packet: content_size (%" PRIu32 " bits) %s",
                    unpacker->path, offset, content_bits, reason);
}

static ctk_status validate_header(struct unpacker *unpacker, const char *packet, size_t offset,
                                  size_t header_size)
{
    uint32_t content_bits = load_uint32(unpacker, packet + CONTENT_SIZE_OFFSET);
    uint32_t total_bits = load_uint32(unpacker, packet + PACKET_SIZE_OFFSET);
    if (load_uint32(unpacker, packet) != CTK_METADATA_MAGIC)
        return fail_at(unpacker, CTK_ERR_METADATA, offset,
                       "the metadata packet has no magic number");
    ctk_status status = validate_sizes(unpacker, offset, content_bits, total_bits, header_size);
    if (status != CTK_OK)
        return status;
    if (ctk_load_bytes(packet + SCHEMES_OFFSET, 3, false))
        return fail_at(unpacker, CTK_ERR_UNSUPPORTED, offset,
                       "compressed, encrypted or checksummed metadata is not supported");
    unsigned version = (unsigned)ctk_load_bytes(packet + MAJOR_OFFSET, 2, true);
    if (version != 0x0108 && version != 0x0200)
        report_violation(unpacker, CTK_NOTICE_WARNING, offset,
                         "the metadata packet's version is neither 1.8 nor 2.0");
    if (load_uint32(unpacker, packet + CHECKSUM_OFFSET))
        report_violation(unpacker, CTK_NOTICE_REMARK, offset,
                         "the metadata packet has a checksum but no checksum scheme");
    if (memcmp(packet + UUID_OFFSET, unpacker->uuid, CTK_UUID_SIZE) != 0)
        report_violation(unpacker, CTK_NOTICE_WARNING, offset,
                         "the metadata packets differ in their UUID");
    return CTK_OK;
}

static ctk_status unpack_packets(struct unpacker *unpacker, struct ctk_metadata_buffer *text)
{
    size_t size = 0, offset = 0;
    memcpy(unpacker->uuid, text->data + UUID_OFFSET, CTK_UUID_SIZE);
    while (offset + SHORT_HEADER_SIZE <= text->size && text->data[offset]) {
        const char *packet = text->data + offset;
        size_t header_size =
            packet[MAJOR_OFFSET] == 2 && !packet[SHORT_HEADER_SIZE] &&
                    load_uint32(unpacker, packet + CONTENT_SIZE_OFFSET) >= LONG_HEADER_SIZE * 8
                ? load_uint32(unpacker, packet + HEADER_SIZE_OFFSET) / 8
                : SHORT_HEADER_SIZE;
        ctk_status status = validate_header(unpacker, packet, offset, header_size);
        if (status != CTK_OK)
            return status;
        size_t content_size =
            CTK_MIN(load_uint32(unpacker, packet + CONTENT_SIZE_OFFSET) / 8, text->size - offset);
        offset += load_uint32(unpacker, packet + PACKET_SIZE_OFFSET) / 8;
        if (content_size > header_size) {
            memmove(text->data + size, packet + header_size, content_size - header_size);
            size += content_size - header_size;
        }
    }
    if (offset != text->size)
        report_violation(unpacker, CTK_NOTICE_WARNING, CTK_MIN(offset, text->size),
                         "the file doesn't end with a whole metadata packet");
    text->size = size;
    text->is_packetized = true;
    return CTK_OK;
}

static ctk_status convert_utf16(struct unpacker *unpacker, struct ctk_metadata_buffer *text,
                                bool is_big_endian)
{
    char *utf8 = calloc(2 * text->size + CTK_BUFFER_PADDING, 1);
    if (!utf8)
        return ctk_fail_memory(unpacker->error);
    char *end = ctk_convert_to_utf8(utf8, (ctk_bytes){text->data + 2, text->size - 2},
                                    is_big_endian ? CTK_UTF16_BE : CTK_UTF16_LE);
    free(text->data);
    *text = (struct ctk_metadata_buffer){utf8, (size_t)(end - utf8)};
    report_violation(unpacker, CTK_NOTICE_REMARK, 0, "the metadata is UTF-16, and should be UTF-8");
    return CTK_OK;
}

static ctk_status extract_text(struct unpacker *unpacker, struct ctk_metadata_buffer *text)
{
    ctk_status status = CTK_OK;
    uint64_t byte_order_mark = ctk_load_bytes(text->data, 2, true);
    unpacker->is_big_endian = ctk_load_bytes(text->data, 4, true) == CTK_METADATA_MAGIC;
    if (load_uint32(unpacker, text->data) == CTK_METADATA_MAGIC) {
        status = unpack_packets(unpacker, text);
    } else if (ctk_get_magic_byte_order(text->data)) {
        size_t offset = 0;
        const char *warning = ctk_legacy_unpack_metadata(text, &offset);
        if (warning)
            report_violation(unpacker, CTK_NOTICE_WARNING, offset, warning);
    } else if (byte_order_mark == 0xfeff || byte_order_mark == 0xfffe) {
        status = convert_utf16(unpacker, text, byte_order_mark == 0xfeff);
    } else if (memcmp(text->data, "\xef\xbb\xbf", 3) == 0) {
        text->size -= 3;
        memmove(text->data, text->data + 3, text->size);
        report_violation(unpacker, CTK_NOTICE_REMARK, 0,
                         "the metadata starts with a byte order mark");
    }
    /* Trailing 0x00 and 0xff bytes come from a C string's terminator, a preallocated file or erased
     * flash. */
    while (text->size && (!text->data[text->size - 1] || text->data[text->size - 1] == '\xff'))
        text->size--;
    text->data[text->size] = 0;
    return status;
}

static ctk_status finish_reading(struct unpacker unpacker, struct ctk_metadata_buffer *text,
                                 ctk_status status)
{
    if (status == CTK_OK)
        status = extract_text(&unpacker, text);
    if (status != CTK_OK) {
        free(text->data);
        text->data = nullptr;
    }
    return status;
}

ctk_status ctk_read_metadata(const char *path, struct ctk_metadata_buffer *text,
                             struct ctk_diagnostics *diagnostics, ctk_error *error)
{
    *text = (struct ctk_metadata_buffer){};
    ctk_status status =
        ctk_storage_read_file(path, CTK_MAX_METADATA_SIZE, &text->data, &text->size, error);
    return finish_reading((struct unpacker){path, diagnostics, error}, text, status);
}

ctk_status ctk_copy_metadata(const char *path, const void *bytes, size_t size,
                             struct ctk_metadata_buffer *text, struct ctk_diagnostics *diagnostics,
                             ctk_error *error)
{
    *text = (struct ctk_metadata_buffer){calloc(size + 1 + CTK_BUFFER_PADDING, 1), size};
    if (!text->data)
        return ctk_fail_memory(error);
    memcpy(text->data, bytes, size);
    return finish_reading((struct unpacker){path, diagnostics, error}, text, CTK_OK);
}
