/* Reads numbers of any width, including the non-native ones: integers and floats of over 64
 * bits, LEB128 integers, and binary16 floats. */
#ifndef CTK_DECODE_NUMBER_H
#define CTK_DECODE_NUMBER_H

#include "decode/value.h"
#include "text/big_integer.h"
#include "text/digits.h"

/* A wide field is read and written in limbs. For the limb of `count` bits at `offset` within the
 * field's data, returns the index of its least significant bit in the number. */
static inline unsigned ctk_get_limb_bit_index(const struct ctk_field_class *number, unsigned offset,
                                              unsigned count)
{
    bool is_msb_first = (number->byte_order == CTK_BIG_ENDIAN) != number->has_reversed_bits;
    return is_msb_first ? (unsigned)number->length - offset - count : offset;
}

/* Whether `value` is a number that neither ctk_read_integer nor ctk_read_float returns exactly. */
CTK_INLINE bool ctk_needs_wide_read(const ctk_value *value)
{
    if (CTK_LIKELY(!value->field->is_non_native))
        return false;
    /* Pass a copy, so that the caller's value does not escape and can stay in registers. */
    ctk_value copy = *value;
    return copy.field->kind == CTK_FLOAT || ctk_value_is_wide(&copy);
}

/* Writes a LEB128 integer that fits 64 bits in decimal. Returns the end of the text. */
CTK_INLINE char *ctk_put_small_leb128(char *out, const ctk_value *value)
{
    uint64_t word = ctk_load_leb128(value->field, value->private_frame);
    return value->field->kind == CTK_SIGNED ? ctk_put_signed(out, (int64_t)word)
                                            : ctk_put_unsigned(out, word);
}

/* Decodes `size` bytes of LEB128. Returns false if the value exceeds CTK_MAX_NUMBER_BITS. */
bool ctk_bits_from_leb128(struct ctk_bits *bits, const uint8_t *bytes, size_t size, bool is_signed);

/* Reads the bits of a number, extended according to its signedness. */
void ctk_read_bits(const ctk_value *value, struct ctk_bits *bits);
/* Reads the exact value of a number. A boolean is 0 or 1. */
void ctk_read_wide(const ctk_value *value, struct ctk_wide *number);

/* Returns the value clamped to 64 bits of its signedness, and sets errno to ERANGE if that
 * changes it. A boolean is 0 or 1. */
uint64_t ctk_read_nearest_integer(const ctk_value *value);
/* Returns the value rounded to the nearest double. */
double ctk_read_nearest_double(const ctk_value *value);

/* Implements ctk_value_labels for a value of over 64 bits. */
size_t ctk_read_wide_labels(const ctk_value *value, uint32_t *labels, size_t capacity);

/* Writes an integer in `base` 2, 8 or 16, as the text format does, and returns the end of the
 * text. `out` needs CTK_MAX_NUMBER_BITS bytes. */
char *ctk_put_number_in_base(char *out, const ctk_value *value, unsigned base);

/* Raises `*max_bits` to the bit count of each LEB128 integer within `value` that exceeds 64
 * bits. */
void ctk_update_max_leb128_bits(const ctk_value *value, unsigned *max_bits);

#endif
