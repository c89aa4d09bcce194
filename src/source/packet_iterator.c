/* Packet iteration, with recovery from corruption.
 *
 * A packet starts with its prefix (header and context), which declares the packet's size. A prefix
 * is valid if it decodes and its magic number, stream class, sizes and UUID are acceptable. An
 * intact file is a sequence of packets that each start at the declared end of the previous one.
 * At its current offset, the iterator handles two kinds of corruption:
 *
 * 1. The prefix is invalid (skip_invalid_bytes). The iterator searches for the next packet, and
 *    reports the bytes before it as skipped.
 * 2. The prefix is valid, but the packet is shorter than it declares, because bytes were lost or
 *    the size field is corrupt (find_packet_end). Trusting the size would skip intact packets, so
 *    the iterator first checks what is at the declared end. If that does not confirm the size, it
 *    searches within the packet, which then ends where another one starts.
 *
 * A search (find_next_packet) scans for the magic number and validates the prefix at each match.
 * If the schema has no magic number, arbitrary bytes often form a valid prefix. The search then
 * tries each byte offset, and requires several consecutive packets (is_packet_chain). Searches
 * stop at the file's trailing padding, which is unwritten space and not corruption.
 *
 * Invariants: each step advances `offset`. The returned packets are in file order, do not overlap,
 * and end within the file. Recovery examines the whole file regardless of `stop_offset`, so a
 * packet has the same bounds when it is indexed and when it is read. */
#include "source/packet_iterator.h"

#include "source/content.h"
#include "source/file_content.h"

#include <errno.h>
#include <stdlib.h>

static constexpr size_t INITIAL_PREFIX_SIZE = 256;
/* Below this packet size, reading entire packets is faster than a system call for each prefix. */
static constexpr uint64_t SMALL_PACKET_SIZE = 2 << 10;
static constexpr size_t BULK_READ_SIZE = 32 << 10;
static constexpr int MIN_CHAIN_LENGTH = 3;
static constexpr size_t MAGIC_SIZE = 4;

/* Returns the bytes at `offset`, followed by buffer padding, and stores their count in `*size`.
 * That is at least `min_size`, unless the file ends first or the read fails. The bytes are valid
 * until the next call. */
static const uint8_t *load_bytes(struct ctk_packet_iterator *iterator, uint64_t offset,
                                 size_t min_size, size_t *size)
{
    const struct ctk_file *file = iterator->file;
    uint64_t remaining_size = file->size - offset;
    uint64_t required_size = CTK_MIN(min_size, remaining_size);
    const struct ctk_window *window = iterator->borrowed_window;
    if (!window || ctk_window_get_available_size(window, file, offset) < required_size)
        window = &iterator->window;
    if (ctk_window_get_available_size(window, file, offset) < required_size) {
        size_t load_size = CTK_MAX(min_size, iterator->read_ahead_size);
        ctk_window_load(&iterator->window, file, offset,
                        (size_t)CTK_MIN(load_size, remaining_size));
        iterator->out_of_memory |= window->error == ENOMEM;
    }
    static const uint8_t padding[CTK_BUFFER_PADDING];
    *size = ctk_window_get_available_size(window, file, offset);
    return *size ? ctk_window_get_bytes(window, offset) : padding;
}

/* Decodes and validates the prefix at `offset`. Its size is unknown in advance, so the number of
 * loaded bytes doubles while the decoder overruns them and the file is large enough to help. */
static enum ctk_prefix_status decode_prefix(struct ctk_packet_iterator *iterator, uint64_t offset,
                                            struct ctk_packet_prefix *prefix)
{
    const struct ctk_decode_error *error = &iterator->decoder.error;
    for (size_t min_size = INITIAL_PREFIX_SIZE, size;; min_size = 2 * size) {
        const uint8_t *bytes = load_bytes(iterator, offset, min_size, &size);
        enum ctk_prefix_status status = ctk_decode_packet_prefix(
            prefix, &iterator->decoder, iterator->file->schema, bytes, size);
        iterator->out_of_memory |= error->kind == CTK_DECODE_OUT_OF_MEMORY;
        if (status == CTK_PREFIX_UUID_MISMATCH && iterator->file->has_uuid_mismatch)
            return CTK_PREFIX_VALID;
        /* After an overrun, `error->value` is the number of bits that the decoder needs. */
        uint64_t max_size = CTK_MIN(iterator->file->size - offset, CTK_MAX_EVENT_SIZE);
        if (!ctk_is_overrun_error(error) || size < min_size || error->value > 8 * max_size)
            return status;
    }
}

/* Decodes into `candidate_prefix`. */
static bool has_valid_prefix(struct ctk_packet_iterator *iterator, uint64_t offset)
{
    return decode_prefix(iterator, offset, &iterator->candidate_prefix) == CTK_PREFIX_VALID;
}

/* Whether the prefix at `offset` is valid and declares a packet that ends within the file. */
static bool has_complete_packet(struct ctk_packet_iterator *iterator, uint64_t offset)
{
    return has_valid_prefix(iterator, offset) &&
           iterator->candidate_prefix.total_bits / 8 <= iterator->file->size - offset;
}

/* Returns the magic number field if a byte search can find it, which needs whole bytes at a fixed
 * offset in the packet. Otherwise returns null. */
static const struct ctk_field *find_magic_field(const struct ctk_schema *schema)
{
    const struct ctk_field *header = schema->packet_header;
    for (size_t i = 0; header && i < ctk_get_child_count(header); i++) {
        const struct ctk_field *field = &header->children[i];
        if (field->roles & CTK_ROLE(MAGIC_NUMBER) && !field->offset.slot &&
            field->offset.bits % 8 == 0 && field->offset.access != CTK_ACCESS_GENERAL)
            return field;
    }
    return nullptr;
}

/* Whether MIN_CHAIN_LENGTH consecutive packets start at `offset`. Fewer suffice if they end exactly
 * at the end of the file, or if two of them reach its trailing padding. */
static bool is_packet_chain(struct ctk_packet_iterator *iterator, uint64_t offset)
{
    const struct ctk_file *file = iterator->file;
    for (int length = 1; length <= MIN_CHAIN_LENGTH; length++) {
        if (!has_complete_packet(iterator, offset))
            return false;
        offset += iterator->candidate_prefix.total_bits / 8;
        if (offset == file->size || (length >= 2 && offset >= file->padding_start))
            break;
    }
    return true;
}

/* Returns the first offset in [begin, end) at which a chain of packets starts, or `end`. */
static uint64_t search_for_chain(struct ctk_packet_iterator *iterator, uint64_t begin, uint64_t end)
{
    iterator->read_ahead_size = BULK_READ_SIZE;
    for (uint64_t offset = begin; offset < end; offset++)
        if (is_packet_chain(iterator, offset))
            return offset;
    return end;
}

/* Returns the first offset in [begin, end) with the magic number and a valid prefix, or `end`. */
static uint64_t search_for_magic(struct ctk_packet_iterator *iterator,
                                 const struct ctk_field *magic, uint64_t begin, uint64_t end)
{
    const char *pattern =
        magic->offset.access == CTK_ACCESS_BIG ? "\xc1\xfc\x1f\xc1" : "\xc1\x1f\xfc\xc1";
    size_t magic_offset = magic->offset.bits / 8, magic_end = magic_offset + MAGIC_SIZE;
    /* `offset` is the first possible packet start that has not been ruled out. */
    for (uint64_t offset = begin; offset < end;) {
        size_t size;
        iterator->read_ahead_size = (size_t)CTK_MIN(BULK_READ_SIZE, end - offset + magic_end);
        const uint8_t *bytes = load_bytes(iterator, offset, magic_end, &size);
        if (size < magic_end)
            break;
        bytes += magic_offset;
        /* The number of packet starts before `end` whose magic number is entirely loaded. */
        size_t start_count = (size_t)CTK_MIN(size - magic_end + 1, end - offset);
        const uint8_t *match = memmem(bytes, start_count + MAGIC_SIZE - 1, pattern, MAGIC_SIZE);
        if (!match) {
            offset += start_count;
            continue;
        }
        offset += (size_t)(match - bytes);
        if (has_valid_prefix(iterator, offset))
            return offset;
        offset++;
    }
    return end;
}

/* Returns the offset of the first packet that starts in [begin, end), or `end` if there is none. */
static uint64_t find_next_packet(struct ctk_packet_iterator *iterator, uint64_t begin, uint64_t end)
{
    const struct ctk_field *magic = find_magic_field(iterator->file->schema);
    uint64_t search_end = CTK_MIN(end, iterator->file->padding_start);
    uint64_t offset = magic ? search_for_magic(iterator, magic, begin, search_end)
                            : search_for_chain(iterator, begin, search_end);
    return offset < search_end ? offset : end;
}

/* Returns whether a packet starts at `end`, the declared end of the current one. If so, its prefix
 * is cached in `next_prefix`. */
static bool load_next_prefix(struct ctk_packet_iterator *iterator, uint64_t end)
{
    const struct ctk_file *file = iterator->file;
    /* Without a magic number, a valid prefix is weak evidence. It must also declare the same size
     * as the current packet, or start a chain. */
    bool is_packet = end < file->size &&
                     decode_prefix(iterator, end, &iterator->next_prefix) == CTK_PREFIX_VALID &&
                     (iterator->next_prefix.total_bits == iterator->prefix.total_bits ||
                      find_magic_field(file->schema) || is_packet_chain(iterator, end));
    iterator->next_prefix_offset = is_packet ? end : 0;
    return is_packet;
}

/* Whether `next` declares the same size as `prefix`, and no sequence number lies between them. The
 * step is 0 if packets have no sequence numbers. */
static bool is_regular_successor(const struct ctk_packet_prefix *prefix,
                                 const struct ctk_packet_prefix *next)
{
    uint64_t step = next->roles.values[CTK_ROLE_SEQUENCE_NUMBER] -
                    prefix->roles.values[CTK_ROLE_SEQUENCE_NUMBER];
    return next->total_bits == prefix->total_bits && step <= 1;
}

/* Returns the actual end of the current packet, which is at most its declared end. */
static uint64_t find_packet_end(struct ctk_packet_iterator *iterator)
{
    const struct ctk_packet_prefix *prefix = &iterator->prefix;
    const struct ctk_file *file = iterator->file;
    uint64_t offset = iterator->offset, declared_size = prefix->total_bits / 8;
    uint64_t end = offset + CTK_MIN(declared_size, file->size - offset);
    bool has_next = load_next_prefix(iterator, end);

    /* The common case: the next packet confirms the size. */
    if (has_next && is_regular_successor(prefix, &iterator->next_prefix))
        return end;

    /* Neither a packet nor the end of the file is at the declared end. If this packet lost bytes or
     * its size is too large, the next one starts somewhere after its prefix. If the search finds
     * none, either the file is truncated, or the next prefix is corrupt and the next step skips
     * it. */
    if (!has_next && offset + declared_size != file->size)
        return find_next_packet(iterator, offset + (prefix->bits + 7) / 8, end);

    /* The declared end is a packet boundary, but perhaps not the nearest: one flipped bit can turn
     * the size into a multiple of the correct one. Packets usually have equal sizes, so first try
     * the size of the packet at the declared end. */
    uint64_t likely_end = has_next ? offset + iterator->next_prefix.total_bits / 8 : end;
    if (!find_magic_field(file->schema))
        return likely_end < end && is_packet_chain(iterator, likely_end) ? likely_end : end;
    if (likely_end < end && has_valid_prefix(iterator, likely_end))
        return likely_end;
    /* The content is probably intact, and its events may contain the magic number, so search only
     * the padding after it. */
    return find_next_packet(iterator, offset + (prefix->content_bits + 7) / 8, end);
}

/* Whether the current packet is the only one in the file, and all bytes after its content are its
 * padding. See ctk_may_be_padded_to_end. */
static bool is_padded_to_end(struct ctk_packet_iterator *iterator)
{
    const struct ctk_file *file = iterator->file;
    uint64_t content_end = iterator->prefix.total_bits / 8;
    if (iterator->offset || !ctk_may_be_padded_to_end(&iterator->prefix) ||
        content_end >= file->size)
        return false;
    if (find_magic_field(file->schema))
        return find_next_packet(iterator, content_end, file->size) == file->size;
    return !has_complete_packet(iterator, content_end);
}

/* Sets `bounds` for the valid `prefix` at `offset`, and advances `offset` past the packet. A packet
 * that declares no size extends to the end of the file. */
static void consume_packet(struct ctk_packet_iterator *iterator)
{
    const struct ctk_packet_prefix *prefix = &iterator->prefix;
    bool has_size = prefix->total_bits != UINT64_MAX;
    iterator->read_ahead_size = prefix->total_bits / 8 < SMALL_PACKET_SIZE ? BULK_READ_SIZE : 0;
    uint64_t end =
        has_size && !is_padded_to_end(iterator) ? find_packet_end(iterator) : iterator->file->size;
    uint64_t size = end - iterator->offset, content_bits = CTK_MIN(prefix->content_bits, 8 * size);
    iterator->bounds =
        (struct ctk_packet_bounds){.offset = iterator->offset,
                                   .size = size,
                                   .content_bits = content_bits,
                                   .is_truncated = has_size && content_bits < prefix->content_bits};
    iterator->offset = end;
}

static void skip_trailing_padding(struct ctk_packet_iterator *iterator,
                                  struct ctk_diagnostics *diagnostics)
{
    const struct ctk_file *file = iterator->file;
    if (diagnostics)
        ctk_add_diagnostic(
            diagnostics,
            (ctk_notice){CTK_QUIET_VIOLATION, .path = file->path, .offset = iterator->offset},
            "the file ends with %s of fill, which is not a packet",
            ctk_format_quantity(file->size - iterator->offset, "byte").text);
    iterator->offset = file->size;
}

/* Advances `offset` from the invalid `prefix` to the next packet, or to the end of the file if
 * there is none or a read has failed. `status` is the result of decoding `prefix`. */
static void skip_invalid_bytes(struct ctk_packet_iterator *iterator, enum ctk_prefix_status status,
                               struct ctk_diagnostics *diagnostics)
{
    const struct ctk_file *file = iterator->file;
    uint64_t begin = iterator->offset;
    /* The search overwrites the errors of the decoder and of the window. */
    struct ctk_error_description decode_error = {};
    if (diagnostics)
        decode_error = ctk_describe_prefix_status(&iterator->prefix, &iterator->decoder, status);
    int read_error = iterator->window.bytes.count ? 0 : iterator->window.error;

    uint64_t end = read_error ? file->size : find_next_packet(iterator, begin + 1, file->size);
    iterator->offset = end;
    if (!diagnostics)
        return;
    struct ctk_text_description console = ctk_describe_console_text(file, begin, end);
    const char *cause = read_error      ? strerror(read_error)
                        : *console.text ? console.text
                                        : decode_error.text;
    bool is_whole_file = end - begin == file->size && !read_error && !file->is_growing;
    ctk_add_diagnostic(
        diagnostics,
        (ctk_notice){CTK_CORRUPTION, .path = file->path, .offset = begin, .count = end - begin},
        "%s%s; skipped %s to the %s", is_whole_file ? CTK_NO_VALID_PACKET_MESSAGE : "", cause,
        ctk_format_quantity(end - begin, "byte").text,
        end < file->size ? "next packet" : ctk_describe_file_end(file));
}

/* Sets `prefix` to the one at `offset`, from `next_prefix` if possible. */
CTK_INLINE enum ctk_prefix_status load_current_prefix(struct ctk_packet_iterator *iterator)
{
    if (!iterator->next_prefix_offset || iterator->next_prefix_offset != iterator->offset)
        return decode_prefix(iterator, iterator->offset, &iterator->prefix);
    /* Each prefix owns buffers, so they are swapped instead of copied. */
    struct ctk_packet_prefix previous = iterator->prefix;
    iterator->prefix = iterator->next_prefix;
    iterator->next_prefix = previous;
    iterator->next_prefix_offset = 0;
    return CTK_PREFIX_VALID;
}

void ctk_packet_iterator_start(struct ctk_packet_iterator *iterator, const struct ctk_file *file,
                               uint64_t offset, uint64_t stop_offset)
{
    if (iterator->file != file)
        iterator->next_prefix_offset = 0;
    iterator->file = file;
    iterator->offset = offset;
    iterator->stop_offset = stop_offset;
}

bool ctk_packet_iterator_next(struct ctk_packet_iterator *iterator,
                              struct ctk_diagnostics *diagnostics)
{
    while (iterator->offset < iterator->stop_offset) {
        enum ctk_prefix_status status = load_current_prefix(iterator);
        if (status == CTK_PREFIX_VALID) {
            consume_packet(iterator);
            return true;
        }
        if (iterator->offset >= iterator->file->padding_start)
            skip_trailing_padding(iterator, diagnostics);
        else
            skip_invalid_bytes(iterator, status, diagnostics);
    }
    return false;
}

void ctk_report_packet_size_mismatch(const struct ctk_packet_iterator *iterator, uint64_t read_size,
                                     struct ctk_diagnostics *diagnostics)
{
    const struct ctk_packet_bounds *bounds = &iterator->bounds;
    uint64_t total_bits = iterator->prefix.total_bits, end = bounds->offset + bounds->size;
    if (total_bits == UINT64_MAX || total_bits / 8 == bounds->size ||
        (total_bits / 8 < bounds->size && ctk_may_be_padded_to_end(&iterator->prefix)))
        return;
    ctk_notice diagnostic = {CTK_CORRUPTION, .path = iterator->file->path,
                             .offset = bounds->offset};
    const char *cause = end < iterator->file->size ? "another packet starts" : "the file ends";
    diagnostic.count = bounds->is_truncated ? bounds->size - CTK_MIN(read_size, bounds->size) : 0;
    ctk_add_diagnostic(diagnostics, diagnostic, "the packet should have %s, but %s after %s; %s",
                       ctk_format_quantity(total_bits / 8, "byte").text, cause,
                       ctk_format_quantity(bounds->size, "byte").text,
                       bounds->is_truncated ? "its later events are lost"
                                            : "all its events are there");
}

bool ctk_packet_iterator_probe(struct ctk_packet_iterator *iterator, const struct ctk_file *file,
                               uint64_t offset)
{
    ctk_packet_iterator_start(iterator, file, iterator->offset, iterator->stop_offset);
    iterator->read_ahead_size = 0;
    iterator->decoder.error.kind = CTK_DECODE_OK;
    return offset < file->size &&
           decode_prefix(iterator, offset, &iterator->prefix) == CTK_PREFIX_VALID;
}

void ctk_packet_iterator_clear_cache(struct ctk_packet_iterator *iterator)
{
    iterator->window.file = nullptr;
    iterator->next_prefix_offset = 0;
}

void ctk_packet_iterator_free(struct ctk_packet_iterator *iterator)
{
    ctk_packet_prefix_free(&iterator->prefix);
    ctk_packet_prefix_free(&iterator->next_prefix);
    ctk_packet_prefix_free(&iterator->candidate_prefix);
    free(iterator->window.bytes.items);
    ctk_free_decoded_content(iterator);
    free(iterator->content);
}
