/* Unpacks legacy metadata, which the pre-1.7 proposal stores as null-terminated strings in event
 * packets. */
#include "base/bits.h"
#include "metadata/metadata.h"

constexpr size_t MAGIC_SIZE = 4;
constexpr size_t HEADER_SIZE = MAGIC_SIZE + CTK_UUID_SIZE + 4;

/* In bytes from the start of the packet. */
struct packet_bounds {
    size_t text_offset, content_size, total_size;
};

enum ctk_byte_order ctk_get_magic_byte_order(const void *bytes)
{
    return ctk_load_bytes(bytes, MAGIC_SIZE, false) == CTK_PACKET_MAGIC  ? CTK_LITTLE_ENDIAN
           : ctk_load_bytes(bytes, MAGIC_SIZE, true) == CTK_PACKET_MAGIC ? CTK_BIG_ENDIAN
                                                                         : 0;
}

/* No metadata describes the context of these packets, so this tries 32-bit and then 16-bit size
 * fields, and uses the first pair that is consistent. Text is unlikely to be mistaken for sizes:
 * four characters exceed CTK_MAX_METADATA_SIZE, and two would have to point exactly at the next
 * packet. */
static struct packet_bounds detect_packet_bounds(const char *packet, size_t max_size,
                                                 enum ctk_byte_order order)
{
    for (size_t width = 4; width >= 2; width /= 2) {
        const char *sizes = packet + HEADER_SIZE;
        struct packet_bounds bounds = {HEADER_SIZE + 2 * width};
        if (max_size < bounds.text_offset)
            continue;
        bounds.content_size = (size_t)ctk_load_bytes(sizes, width, order == CTK_BIG_ENDIAN);
        bounds.total_size = (size_t)ctk_load_bytes(sizes + width, width, order == CTK_BIG_ENDIAN);
        bool ends_at_packet_boundary =
            bounds.total_size == max_size ||
            (bounds.total_size < max_size &&
             ctk_get_magic_byte_order(packet + bounds.total_size) == order);
        if (bounds.text_offset <= bounds.content_size && bounds.content_size <= bounds.total_size &&
            (ends_at_packet_boundary || (width == 4 && bounds.total_size <= CTK_MAX_METADATA_SIZE)))
            return bounds;
    }
    /* The packet has no size fields. The magic number is invalid UTF-8, so its next occurrence
     * starts a packet. */
    const char *next = memmem(packet + HEADER_SIZE, max_size - HEADER_SIZE, packet, MAGIC_SIZE);
    size_t size = next ? (size_t)(next - packet) : max_size;
    return (struct packet_bounds){HEADER_SIZE, size, size};
}

struct text_buffer {
    char *text;
    size_t size;
    bool is_in_line_comment;
};

/* Concatenates the strings, which may split a word. A terminator after `;` or within a `//` comment
 * becomes a newline. */
static void append_character(struct text_buffer *buffer, char character)
{
    int last = buffer->size ? buffer->text[buffer->size - 1] : 0;
    if (!character && (buffer->is_in_line_comment || last == ';'))
        character = '\n';
    buffer->is_in_line_comment =
        character != '\n' && (buffer->is_in_line_comment || (character == '/' && last == '/'));
    if (character)
        buffer->text[buffer->size++] = character;
}

const char *ctk_legacy_unpack_metadata(struct ctk_metadata_buffer *text, size_t *offset)
{
    struct text_buffer buffer = {text->data};
    const char *warning = nullptr;
    size_t packet_offset = 0;
    text->packet_byte_order = ctk_get_magic_byte_order(text->data);
    memcpy(text->packet_uuid, text->data + MAGIC_SIZE, CTK_UUID_SIZE);
    while (packet_offset + HEADER_SIZE <= text->size &&
           ctk_get_magic_byte_order(text->data + packet_offset) == text->packet_byte_order) {
        const char *packet = text->data + packet_offset;
        if (!warning && memcmp(packet + MAGIC_SIZE, text->packet_uuid, CTK_UUID_SIZE) != 0) {
            warning = "the metadata packets differ in their UUID";
            *offset = packet_offset;
        }
        struct packet_bounds bounds =
            detect_packet_bounds(packet, text->size - packet_offset, text->packet_byte_order);
        for (size_t i = bounds.text_offset;
             i < CTK_MIN(bounds.content_size, text->size - packet_offset); i++)
            append_character(&buffer, packet[i]);
        packet_offset += bounds.total_size;
    }
    if (packet_offset != text->size) {
        warning = "the file doesn't end with a whole metadata packet";
        *offset = CTK_MIN(packet_offset, text->size);
    }
    text->size = buffer.size;
    return warning;
}
