/* Packet codecs: compression, encryption and checksums of a packet's payload, which is everything
 * after its prefix (the packet header and context). */
#ifndef CTK_CODEC_CODEC_H
#define CTK_CODEC_CODEC_H

#include "decode/packet_prefix.h"

#include <ctfkit/coding.h>

typedef CTK_VECTOR(uint8_t) ctk_byte_vector;

/* The value of the encryption scheme field for AES-256-GCM. */
#define CTK_AES 1

/* The bytes of an integer field in a packet's prefix. */
struct ctk_byte_field {
    size_t offset, size; /* `size` is 0 if the field does not exist */
    bool is_big_endian;
};

/* The fields whose values are known only after the payload has been encoded. */
struct ctk_patched_fields {
    struct ctk_byte_field content_size, packet_size, checksum;
};

/* Returns the bytes that the direct member of `context` with `role` overlaps. */
struct ctk_byte_field ctk_find_byte_field(const ctk_value *context, enum ctk_role role);

/* Fails with CTK_ERR_ARGUMENT if `coding` is invalid, or with CTK_ERR_UNSUPPORTED if this build has
 * no codecs. */
ctk_status ctk_check_coding(const ctk_coding *coding, ctk_error *error);

/* Encodes the packet `plain`, in which `fields` are zero, into `stored`. Thread-safe. Fails with
 * CTK_ERR_ARGUMENT if the result overflows a size field. */
ctk_status ctk_encode_packet(const ctk_coding *coding, const struct ctk_patched_fields *fields,
                             const ctk_byte_vector *plain, size_t prefix_size,
                             ctk_byte_vector *stored, ctk_error *error);

/* Decodes the payload of `packet`, which starts with `prefix`, in place, and stores the decoded
 * content size. `is_truncated` says that the end of the payload is missing. `key` may be null.
 * Returns null on success, or else a static error message. */
const char *ctk_decode_packet(const struct ctk_packet_prefix *prefix, const ctk_key *key,
                              bool is_truncated, ctk_byte_vector *packet, uint64_t *content_bits);
/* Results of ctk_decode_packet that callers compare by address. */
extern const char ctk_authentication_failure_message[], ctk_out_of_memory_message[];

/* Internal to this directory. */

/* Appends to `out`. A `level` of 0 is the library's default. Returns false if memory runs out. */
bool ctk_compress_payload(ctk_compression scheme, int level, ctk_bytes plain, ctk_byte_vector *out);
enum ctk_decompression_result : uint8_t {
    CTK_DECOMPRESSION_COMPLETE,
    CTK_DECOMPRESSION_INCOMPLETE,
    CTK_DECOMPRESSION_CORRUPT,
    CTK_DECOMPRESSION_TOO_LARGE,
    CTK_DECOMPRESSION_OUT_OF_MEMORY
};
/* Appends to `out`. `expected_size` is the maximum decompressed size, or 0 if it is unknown. */
enum ctk_decompression_result ctk_decompress_payload(ctk_compression scheme, ctk_bytes compressed,
                                                     size_t expected_size, ctk_byte_vector *out);

/* Returns the low `bits` bits of a CRC-32, or the leading `bits` bits of another digest. */
uint64_t ctk_compute_checksum(ctk_checksum scheme, ctk_bytes bytes, unsigned bits);

enum { CTK_NONCE_SIZE = 12, CTK_TAG_SIZE = 16 };
/* These work in place. `payload` is a nonce, the text and a tag, and `size` counts all three.
 * `prefix` is authenticated but not encrypted. Encryption returns false, with errno, if it gets no
 * random nonce; decryption returns false if authentication fails. */
bool ctk_encrypt_payload(const ctk_key *key, const uint8_t *prefix, size_t prefix_size,
                         uint8_t *payload, size_t size);
bool ctk_decrypt_payload(const ctk_key *key, const uint8_t *prefix, size_t prefix_size,
                         uint8_t *payload, size_t size);

#endif
