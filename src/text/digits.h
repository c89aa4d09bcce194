/* Formats numbers without printf. Each ctk_put function returns the end of its text, and may
 * overwrite up to 8 bytes after that. Eight digits at a time are assembled in one register, so that
 * the length of a number causes no branch. */
#ifndef CTK_TEXT_DIGITS_H
#define CTK_TEXT_DIGITS_H

#include "base/bits.h"

#include <ctfkit/event.h>

#define CTK_ASCII_ZEROS UINT64_C(0x3030303030303030)

/* "000" to "999", each in four bytes. */
[[gnu::visibility("hidden")]] extern const char ctk_digit_triples[1000][4];

CTK_INLINE uint64_t ctk_get_digit_triple(uint32_t value)
{
    uint32_t word;
    memcpy(&word, ctk_digit_triples[value], sizeof word);
    return le32toh(word);
}

/* Returns the eight digits of `value`, which is below 10^8, with the first in the lowest byte. */
CTK_INLINE uint64_t ctk_pack_eight_digits(uint32_t value)
{
    uint32_t thousands = value / 1000, millions = value / 1000000;
    return ctk_get_digit_triple(millions) >> 8 |
           ctk_get_digit_triple(thousands - millions * 1000) << 16 |
           ctk_get_digit_triple(value - thousands * 1000) << 40;
}

CTK_INLINE char *ctk_put_eight_digits(char *out, uint32_t value)
{
    ctk_store_le64(out, ctk_pack_eight_digits(value));
    return out + 8;
}

/* Writes `value`, which is below 10^9, with leading zeros, as in a fraction of a second. */
CTK_INLINE char *ctk_put_nine_digits(char *out, uint32_t value)
{
    uint32_t thousands = value / 1000, millions = value / 1000000;
    memcpy(out, ctk_digit_triples[millions], 4);
    memcpy(out + 3, ctk_digit_triples[thousands - millions * 1000], 4);
    memcpy(out + 6, ctk_digit_triples[value - thousands * 1000], 4);
    return out + 9;
}

/* `value` must be below 10^8. */
CTK_INLINE char *ctk_put_short_decimal(char *out, uint32_t value)
{
    uint64_t digits = ctk_pack_eight_digits(value);
    /* The last digit is compared with a null byte instead of "0", so it is never dropped. */
    unsigned leading_bits = (unsigned)__builtin_ctzll(digits ^ CTK_ASCII_ZEROS >> 8) & 56;
    ctk_store_le64(out, digits >> leading_bits);
    return out + 8 - leading_bits / 8;
}

CTK_INLINE char *ctk_put_unsigned(char *out, uint64_t value)
{
    if (value < 100000000)
        return ctk_put_short_decimal(out, (uint32_t)value);
    uint64_t high = value / 100000000;
    if (high < 100000000) {
        out = ctk_put_short_decimal(out, (uint32_t)high);
    } else {
        out = ctk_put_short_decimal(out, (uint32_t)(high / 100000000));
        out = ctk_put_eight_digits(out, (uint32_t)(high % 100000000));
    }
    return ctk_put_eight_digits(out, (uint32_t)(value % 100000000));
}

CTK_INLINE char *ctk_put_signed(char *out, int64_t value)
{
    uint64_t sign = (uint64_t)(value >> 63);
    *out = '-';
    return ctk_put_unsigned(out + (sign & 1), ((uint64_t)value ^ sign) - sign);
}

/* Writes upper-case digits. May overwrite up to 15 bytes after them. */
CTK_INLINE char *ctk_put_hexadecimal(char *out, uint64_t value)
{
    typedef uint64_t word_vector __attribute__((vector_size(16)));
    typedef int8_t byte_vector __attribute__((vector_size(16)));
    unsigned leading_bits = (unsigned)__builtin_clzll(value | 1) & 60;
    word_vector bytes = {htobe64(value << leading_bits), 0};
    byte_vector digits =
        __builtin_shufflevector((byte_vector)(bytes >> 4), (byte_vector)bytes, 0, 16, 1, 17, 2, 18,
                                3, 19, 4, 20, 5, 21, 6, 22, 7, 23) &
        15;
    digits += '0' + ((digits > 9) & ('A' - '9' - 1));
    memcpy(out, &digits, sizeof digits);
    return out + 16 - leading_bits / 4;
}

/* Writes `count` digits of `digit_bits` bits each, for binary or octal. */
char *ctk_put_bit_groups(char *out, uint64_t value, unsigned digit_bits, unsigned count);
/* Writes two lower-case digits for each byte. */
char *ctk_put_hex_bytes(char *out, ctk_bytes bytes);
/* Writes at least `width` digits, with leading zeros. */
char *ctk_put_padded_decimal(char *out, uint64_t value, unsigned width);
/* Writes at most 13 bytes, as printf's %g does in the C locale. */
char *ctk_put_general_float(char *out, double value);

#endif
