/* Decodes and validates a packet prefix: the packet header and the packet context. */
#ifndef CTK_DECODE_PACKET_PREFIX_H
#define CTK_DECODE_PACKET_PREFIX_H

#include "decode/decode_error.h"

/* Zero-initialize it before the first use; it can then be reused for other packets. It owns a
 * copy of the prefix's bytes. */
struct ctk_packet_prefix {
    const struct ctk_stream_class *stream_class;
    struct ctk_roles roles;
    uint64_t bits;                     /* the size of the prefix */
    uint64_t content_bits, total_bits; /* UINT64_MAX if the packet declares neither size */
    CTK_VECTOR(uint8_t) bytes;
    ctk_slot_vector slots[CTK_PACKET_CONTEXT + 1];
};

enum ctk_prefix_status {
    CTK_PREFIX_VALID,
    CTK_PREFIX_DECODE_ERROR, /* see `decoder->error` */
    CTK_PREFIX_INVALID_MAGIC,
    CTK_PREFIX_INVALID_SIZES,
    CTK_PREFIX_UUID_MISMATCH, /* the prefix is otherwise valid */
};

/* Decodes and validates the prefix at the start of `bytes`, which must have CTK_BUFFER_PADDING
 * readable bytes after `size`. If memory runs out, returns CTK_PREFIX_DECODE_ERROR with
 * CTK_DECODE_OUT_OF_MEMORY in `decoder->error`. */
enum ctk_prefix_status ctk_decode_packet_prefix(struct ctk_packet_prefix *prefix,
                                                struct ctk_decoder *decoder,
                                                const struct ctk_schema *schema,
                                                const uint8_t *bytes, size_t size);
/* Describes a `status` other than CTK_PREFIX_VALID, given the `prefix` and `decoder` of that
 * call. */
struct ctk_error_description ctk_describe_prefix_status(const struct ctk_packet_prefix *prefix,
                                                        const struct ctk_decoder *decoder,
                                                        enum ctk_prefix_status status);

/* Copies the header and the context into `arena`, and stores their root values in `scopes`.
 * Returns false if memory runs out. */
bool ctk_copy_packet_prefix(const struct ctk_packet_prefix *prefix, struct ctk_arena *arena,
                            ctk_value scopes[CTK_PACKET_CONTEXT + 1]);
void ctk_packet_prefix_free(struct ctk_packet_prefix *prefix);

static inline bool ctk_packet_prefix_has_role(const struct ctk_packet_prefix *prefix,
                                              enum ctk_role role)
{
    return prefix->roles.present >> role & 1;
}

/* Whether it is a CTF 1.8 packet with `content_size` and no `packet_size`. Section 5.2 pads such a
 * packet to the end of the file; some producers start another one right after its content. */
static inline bool ctk_may_be_padded_to_end(const struct ctk_packet_prefix *prefix)
{
    return ctk_packet_prefix_has_role(prefix, CTK_ROLE_CONTENT_LENGTH) &&
           !ctk_packet_prefix_has_role(prefix, CTK_ROLE_TOTAL_LENGTH) &&
           prefix->stream_class->schema->version == 1;
}

/* Whether the `remaining_bits` of content after the last event are only padding to a byte
 * boundary. Legacy TSDL declares the content size in bytes. */
static inline bool ctk_is_byte_padding(const struct ctk_packet_prefix *prefix,
                                       uint64_t remaining_bits)
{
    return remaining_bits < 8 && prefix->stream_class->schema->is_legacy;
}

#endif
