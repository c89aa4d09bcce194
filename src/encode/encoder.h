/* The encoder: stores data at the offsets that the layout assigned. It fills the slots that
 * locate runs, options and LEB128 integers as the decoder would, so the decoder's code can read
 * lengths and selectors back from the encoded bytes.
 *
 * All bytes after the position are zero. Padding and string terminators therefore need no
 * stores, and a bit field is combined with its first byte by OR. */
#ifndef CTK_ENCODE_ENCODER_H
#define CTK_ENCODE_ENCODER_H

#include "decode/decoder.h"

#include <ctfkit/writer.h>

/* Zero-initialize it before use. Positions are in bits from the start of the packet. */
struct ctk_encoder {
    uint8_t *bytes; /* zero from `position` on */
    size_t capacity;
    uint64_t position;
    struct ctk_decoder decoder;
    /* The vector of the common context also serves the specific context and the payload. */
    ctk_slot_vector slots[CTK_COMMON_CONTEXT + 1];

    /* The remaining input. Fields with roles take their values from `roles` and consume no
     * datum. Other fields of a header consume none either, and are zero. */
    const ctk_datum *next, *end;
    const struct ctk_roles *roles;
    const struct ctk_field *selector; /* a header field that gets `selector_value`, or null */
    uint64_t selector_value;
    ctk_error *error;
};

/* Produces the elements of a long array in batches during encoding, because a datum takes 24
 * bytes. The datum from ctk_generate_elements follows the array's ctk_items, and replaces all
 * its elements. It is valid only in events: the data of a packet context must outlive the call. */
struct ctk_element_writer;
struct ctk_element_generator {
    /* Passes all elements to ctk_write_elements. May be called again for the same array. */
    bool (*generate)(const struct ctk_element_generator *generator,
                     struct ctk_element_writer *writer, ctk_error *error);
};

enum { CTK_DATUM_GENERATOR = 0x100, CTK_ELEMENT_BATCH_SIZE = 1024 };

static inline ctk_datum ctk_generate_elements(const struct ctk_element_generator *generator)
{
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the kind is private
    return (ctk_datum){(enum ctk_datum_kind)CTK_DATUM_GENERATOR, 0, generator};
}

/* Encodes the next `element_count` elements from `data`. Returns false on failure. */
bool ctk_write_elements(struct ctk_element_writer *writer, const ctk_datum *data, size_t count,
                        size_t element_count);

/* Encodes a header or a packet context; `root` may be null. On failure, sets `encoder->error`
 * and returns false; the position may have advanced, so the caller must rewind. */
bool ctk_encode_scope(struct ctk_encoder *encoder, ctk_scope scope, const struct ctk_field *root,
                      const struct ctk_decode_program *program);
/* Encodes the common context, the specific context and the payload. Fails like ctk_encode_scope. */
bool ctk_encode_body(struct ctk_encoder *encoder, const struct ctk_event_class *event_class);

/* Grows the buffer to hold position `end`. Sets `encoder->error` and returns false if `end`
 * exceeds CTK_MAX_EVENT_SIZE or memory runs out. */
bool ctk_encoder_grow(struct ctk_encoder *encoder, uint64_t end);
void ctk_encoder_free(struct ctk_encoder *encoder);

/* Sets the input of the following calls, and the `error` that they set on failure. */
CTK_INLINE void ctk_encoder_set_data(struct ctk_encoder *encoder, const ctk_datum *data,
                                     size_t count, ctk_error *error)
{
    encoder->next = data;
    encoder->end = count ? data + count : data;
    encoder->error = error;
}

/* Sets `encoder->error` and returns false if input data remain. */
CTK_INLINE bool ctk_encoder_check_data_consumed(const struct ctk_encoder *encoder)
{
    return encoder->next == encoder->end ||
           !ctk_fail(encoder->error, CTK_ERR_ARGUMENT, "there are more data than fields");
}

/* A position, and the content of its partly written byte. */
struct ctk_encoder_state {
    uint64_t position;
    uint8_t byte;
};

CTK_INLINE struct ctk_encoder_state ctk_encoder_save_state(const struct ctk_encoder *encoder)
{
    return (struct ctk_encoder_state){
        encoder->position, encoder->position % 8 ? encoder->bytes[encoder->position / 8] : 0};
}

/* Restores `state`, and zeroes everything that was encoded after it. */
void ctk_encoder_rewind(struct ctk_encoder *encoder, struct ctk_encoder_state state);

/* Advances the position to `end`, growing the buffer if necessary. Fails like ctk_encoder_grow. */
CTK_INLINE bool ctk_encoder_advance(struct ctk_encoder *encoder, uint64_t end)
{
    if (CTK_UNLIKELY(end / 8 + CTK_BUFFER_PADDING > encoder->capacity) &&
        !ctk_encoder_grow(encoder, end))
        return false;
    encoder->position = end;
    return true;
}

/* Stores `value`, which must fit `length` bits (1 to 64), at bit `position`. It overwrites up to
 * 9 bytes, so everything from `position` on must still be zero. */
CTK_INLINE void ctk_store_bits(uint8_t *bytes, uint64_t position, uint64_t value, unsigned length,
                               bool is_big_endian)
{
    uint8_t *first_byte = bytes + position / 8;
    unsigned bit_offset = position % 8;
    uint64_t left_aligned = value << (64 - length);
    ctk_store_le64(first_byte,
                   *first_byte | (is_big_endian ? __builtin_bswap64(left_aligned >> bit_offset)
                                                : value << bit_offset));
    if (CTK_UNLIKELY(bit_offset + length > 64))
        first_byte[8] = (uint8_t)(is_big_endian ? left_aligned << (8 - bit_offset)
                                                : value >> (64 - bit_offset));
}

#endif
