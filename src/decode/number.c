#include "decode/number.h"

#include "text/digits.h"
#include "text/shortest.h"

#include <errno.h>

bool ctk_bits_from_leb128(struct ctk_bits *bits, const uint8_t *bytes, size_t size, bool is_signed)
{
    unsigned group_count = (unsigned)CTK_MIN(size, CTK_MAX_NUMBER_BITS / 7 + 1);
    ctk_bits_load_word(bits, 0, false);
    for (unsigned i = 0; i < group_count; i++)
        ctk_bits_set(bits, 7 * i, 7, bytes[i]);
    ctk_bits_extend(bits, 7 * group_count, is_signed);
    /* Groups beyond CTK_MAX_NUMBER_BITS may only repeat the sign. */
    for (size_t i = group_count; i < size; i++)
        if ((bytes[i] & 0x7f) != (ctk_bits_is_negative(bits) ? 0x7f : 0))
            return false;
    return ctk_bits_get_min_length(bits, is_signed) <= CTK_MAX_NUMBER_BITS;
}

void ctk_read_bits(const ctk_value *value, struct ctk_bits *bits)
{
    const struct ctk_field_class *number = value->field->field_class;
    size_t start = ctk_get_value_position(value);
    bool is_signed = number->kind == CTK_SIGNED;
    if (number->length_kind == CTK_DELIMITED) {
        ctk_bits_from_leb128(bits, value->private_data + start / 8,
                             value->private_frame[value->field->variable_slot], is_signed);
        return;
    }
    unsigned length = (unsigned)number->length;
    struct ctk_field_offset limb_offset = {
        .access = number->byte_order == CTK_BIG_ENDIAN ? CTK_ACCESS_BIG : CTK_ACCESS_LITTLE};
    ctk_bits_load_word(bits, 0, false);
    for (unsigned offset = 0, count; offset < length; offset += count) {
        count = CTK_MIN(length - offset, CTK_MAX_BIT_FIELD_LENGTH);
        limb_offset.shift = (uint8_t)(64 - count);
        uint64_t left_aligned =
            ctk_load_left_aligned(limb_offset, value->private_data, start + offset);
        ctk_bits_set(bits, ctk_get_limb_bit_index(number, offset, count), count,
                     number->has_reversed_bits ? ctk_reverse_bits(left_aligned)
                                               : left_aligned >> limb_offset.shift);
    }
    ctk_bits_extend(bits, length, is_signed);
}

void ctk_read_wide(const ctk_value *value, struct ctk_wide *number)
{
    struct ctk_bits bits;
    if (value->field->kind == CTK_BOOLEAN)
        ctk_bits_load_word(&bits, ctk_read_unsigned(value) != 0, false);
    else
        ctk_read_bits(value, &bits);
    if (value->field->kind == CTK_FLOAT)
        ctk_wide_load_float(number, &bits, ctk_field_bits(value->field));
    else
        ctk_wide_load_integer(number, &bits);
}

uint64_t ctk_read_nearest_integer(const ctk_value *value)
{
    struct ctk_bits bits;
    ctk_read_bits(value, &bits);
    bool is_signed = value->field->kind == CTK_SIGNED;
    bool fits = ctk_bits_get_min_length(&bits, is_signed) <= 64;
    uint64_t word = ctk_load_le64(bits.bytes);
    if (value->field->kind == CTK_BOOLEAN)
        return word || !fits;
    if (fits)
        return word;
    errno = ERANGE;
    return ctk_bits_is_negative(&bits) ? CTK_SIGN_BIAS : UINT64_MAX >> is_signed;
}

double ctk_read_nearest_double(const ctk_value *value)
{
    struct ctk_wide number;
    struct ctk_bits bits;
    ctk_read_wide(value, &number);
    ctk_wide_round_to_float(&number, &bits, 64);
    double nearest;
    memcpy(&nearest, &(uint64_t){ctk_load_le64(bits.bytes)}, sizeof nearest);
    return nearest;
}

static bool has_bit_in_range(const struct ctk_bits *bits, struct ctk_range range)
{
    unsigned end = (unsigned)range.upper.bits + 1;
    for (unsigned offset = (unsigned)range.lower.bits; offset < end;
         offset += CTK_MAX_BIT_FIELD_LENGTH)
        if (ctk_bits_get(bits, offset, CTK_MIN(end - offset, CTK_MAX_BIT_FIELD_LENGTH)))
            return true;
    return false;
}

size_t ctk_read_wide_labels(const ctk_value *value, uint32_t *labels, size_t capacity)
{
    const struct ctk_mappings *mappings = value->field->field_class->mappings;
    struct ctk_bits bits;
    ctk_read_bits(value, &bits);
    bool is_bit_map = value->field->kind == CTK_BIT_MAP;
    /* Range bounds are below 2^64, but a signed field's range index covers only values below
     * 2^63, so search the ranges linearly. */
    if (!is_bit_map && ctk_bits_get_min_length(&bits, false) > 64)
        return 0;
    struct ctk_integer word = {ctk_load_le64(bits.bytes), false};
    size_t count = 0;
    for (size_t i = 0; i < mappings->list.count && count < capacity; i++) {
        const ctk_range_set *ranges = &mappings->list.items[i]->ranges;
        bool is_match = false;
        for (size_t j = 0; !is_match && j < ranges->count; j++)
            is_match = is_bit_map ? has_bit_in_range(&bits, ranges->items[j])
                                  : ctk_integer_compare(ranges->items[j].lower, word) <= 0 &&
                                        ctk_integer_compare(word, ranges->items[j].upper) <= 0;
        if (is_match)
            labels[count++] = (uint32_t)i;
    }
    return count;
}

char *ctk_put_number_in_base(char *out, const ctk_value *value, unsigned base)
{
    struct ctk_bits bits;
    ctk_read_bits(value, &bits);
    bool is_signed = value->field->kind == CTK_SIGNED;
    unsigned length =
        CTK_MAX(ctk_field_bits(value->field), ctk_bits_get_min_length(&bits, is_signed));
    unsigned digit_bits = (unsigned)__builtin_ctz(base);
    /* A negative number is sign-extended to a whole number of digits. */
    unsigned count = (length + digit_bits - 1) / digit_bits;
    while (base != 2 && count > 1 && !ctk_bits_get(&bits, (count - 1) * digit_bits, digit_bits))
        count--;
    while (count--)
        *out++ = "0123456789ABCDEF"[ctk_bits_get(&bits, count * digit_bits, digit_bits)];
    return out;
}

void ctk_update_max_leb128_bits(const ctk_value *value, unsigned *max_bits)
{
    if (!value->field || !value->field->field_class->has_variable_integers)
        return;
    if (value->field->is_non_native)
        *max_bits = CTK_MAX(*max_bits, ctk_read_required_bit_count(value));
    for (size_t i = 0, count = ctk_value_count(value); i < count; i++) {
        ctk_value child = ctk_value_child(value, i);
        ctk_update_max_leb128_bits(&child, max_bits);
    }
}

bool ctk_value_is_wide(const ctk_value *value)
{
    const struct ctk_field *field = value->field;
    if (!field || !ctk_field_may_be_wide(field))
        return false;
    if (field->field_class->length_kind == CTK_DELIMITED)
        return ctk_read_required_bit_count(value);
    struct ctk_bits bits;
    ctk_read_bits(value, &bits);
    return field->kind == CTK_FLOAT ||
           ctk_bits_get_min_length(&bits, field->kind == CTK_SIGNED) > 64;
}

size_t ctk_value_bits(const ctk_value *value, uint8_t *bytes)
{
    const struct ctk_field *field = value->field;
    if (!field || field->kind > CTK_FLOAT)
        return 0;
    struct ctk_bits bits;
    ctk_read_bits(value, &bits);
    unsigned length = ctk_bits_get_min_length(&bits, field->kind == CTK_SIGNED);
    size_t size = (CTK_MAX(length, ctk_field_bits(field)) + 7) / 8;
    memcpy(bytes, bits.bytes, size);
    return size;
}

static CTK_NOINLINE char *put_digits(char *out, const ctk_value *value)
{
    const struct ctk_field *field = value->field;
    if (ctk_value_is_wide(value)) {
        struct ctk_bits bits;
        ctk_read_bits(value, &bits);
        return (field->kind == CTK_FLOAT ? ctk_put_shortest_binary128
                                         : ctk_put_wide_integer)(out, &bits);
    }
    if (field->kind == CTK_SIGNED)
        return ctk_put_signed(out, ctk_read_signed(value));
    uint64_t word = ctk_read_unsigned(value);
    if (field->kind != CTK_FLOAT)
        return ctk_put_unsigned(out, field->kind == CTK_BOOLEAN ? word != 0 : word);
    return field->is_non_native ? ctk_put_shortest_binary16(out, (uint16_t)word)
                                : ctk_put_float_value(out, value);
}

size_t ctk_value_digits(const ctk_value *value, char *text)
{
    const struct ctk_field *field = value->field;
    char *end = text;
    if (field && field->kind <= CTK_SIGNED && field->field_class->length_kind == CTK_DELIMITED &&
        !ctk_read_required_bit_count(value)) {
        /* The common case: a LEB128 integer that fits 64 bits. */
        end = ctk_put_small_leb128(text, value);
    } else if (field && field->kind <= CTK_FLOAT) {
        end = put_digits(text, value);
    }
    *end = 0;
    return (size_t)(end - text);
}
