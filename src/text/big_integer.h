/* Integers of up to CTK_MAX_NUMBER_BITS bits, and floats of up to 128 bits. The arithmetic is
 * exact, and is not optimized for speed.
 *
 * The C library has binary128 functions on only some targets. _BitInt is limited to 128 bits in
 * Clang for s390x and AArch64, and elsewhere its operations on short values cost as much as on the
 * longest. */
#ifndef CTK_TEXT_BIG_INTEGER_H
#define CTK_TEXT_BIG_INTEGER_H

#include "base/bits.h"

#include <ctfkit/common.h>

/* The largest `length` for ctk_bits_get and ctk_bits_set. */
#define CTK_MAX_BIT_FIELD_LENGTH 56U

/* A two's complement integer or the encoding of a float, least significant byte first. An integer
 * is sign-extended over all bytes, so that even the widest unsigned value has a sign bit. */
struct ctk_bits {
    uint8_t bytes[CTK_MAX_NUMBER_SIZE + 16];
};

static inline uint64_t ctk_bits_get(const struct ctk_bits *bits, unsigned position, unsigned length)
{
    return ctk_load_le64(bits->bytes + position / 8) >> position % 8 & ctk_make_mask(length);
}

static inline void ctk_bits_set(struct ctk_bits *bits, unsigned position, unsigned length,
                                uint64_t value)
{
    uint8_t *word = bits->bytes + position / 8;
    uint64_t mask = ctk_make_mask(length) << position % 8;
    ctk_store_le64(word, (ctk_load_le64(word) & ~mask) | (value << position % 8 & mask));
}

static inline bool ctk_bits_is_negative(const struct ctk_bits *bits)
{
    return bits->bytes[sizeof bits->bytes - 1];
}

/* Sign-extends or zero-extends the low `length` bits. */
void ctk_bits_extend(struct ctk_bits *bits, unsigned length, bool is_signed);
void ctk_bits_load_word(struct ctk_bits *bits, uint64_t word, bool is_negative);
/* Returns the length of the shortest signed or unsigned field that can hold `bits`, or UINT_MAX for
 * a negative value and an unsigned field. */
unsigned ctk_bits_get_min_length(const struct ctk_bits *bits, bool is_signed);

/* The value `limbs` * 2^`exponent`, with a sign. `limbs` is least significant first, and can hold
 * all the decimal digits that can affect the rounding of a binary128. */
struct ctk_wide {
    enum { CTK_FINITE, CTK_INFINITE, CTK_NAN } category;
    bool is_negative;
    int exponent;
    unsigned limb_count; /* the last limb is nonzero */
    uint32_t limbs[1280];
};

void ctk_wide_load_integer(struct ctk_wide *number, const struct ctk_bits *bits);
/* `length` is 16, 32, 64 or 128. */
void ctk_wide_load_float(struct ctk_wide *number, const struct ctk_bits *bits, unsigned length);

/* The next two functions overwrite their ctk_wide arguments. */

/* Encodes `number` as a float of `length` bits, rounded to nearest with ties to even. Returns false
 * if a finite number overflows to infinity. */
bool ctk_wide_round_to_float(struct ctk_wide *number, struct ctk_bits *bits, unsigned length);
/* Returns a negative value, 0 or a positive value. Neither argument may be NaN. */
int ctk_wide_compare(struct ctk_wide *a, struct ctk_wide *b);

/* Parses decimal, or hexadecimal after "0x". Returns false if `text` is neither, or if the
 * magnitude exceeds CTK_MAX_NUMBER_BITS. */
bool ctk_parse_wide_integer(struct ctk_bits *bits, const char *text, size_t size);
/* Parses a decimal number, "NaN" or "Infinity", with enough precision for ctk_wide_round_to_float
 * to round correctly. Returns false for any other text. */
bool ctk_parse_wide_real(struct ctk_wide *number, const char *text, size_t size);

/* Both need CTK_NUMBER_TEXT_SIZE bytes at `out`, and return the end of the text. */
char *ctk_put_wide_integer(char *out, const struct ctk_bits *bits);
/* Uses the format of ctk_put_shortest_double. */
char *ctk_put_shortest_binary128(char *out, const struct ctk_bits *bits);

#endif
