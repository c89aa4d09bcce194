/* Unaligned loads and stores in either byte order, and bit manipulation. */
#ifndef CTK_BASE_BITS_H
#define CTK_BASE_BITS_H

#include "base/compiler.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

CTK_INLINE uint64_t ctk_load_le64(const void *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

CTK_INLINE uint64_t ctk_load_be64(const void *bytes)
{
    return __builtin_bswap64(ctk_load_le64(bytes));
}

CTK_INLINE void ctk_store_le64(void *bytes, uint64_t word)
{
    word = htole64(word);
    memcpy(bytes, &word, sizeof word);
}

/* Loads an unsigned integer of `size` bytes, at most 8. Reads nothing beyond them. */
static inline uint64_t ctk_load_bytes(const void *bytes, size_t size, bool is_big_endian)
{
    const uint8_t *byte = bytes;
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | byte[is_big_endian ? i : size - 1 - i];
    return value;
}

/* Returns a mask of the low `length` bits; `length` is from 0 to 64. */
CTK_INLINE uint64_t ctk_make_mask(unsigned length)
{
    return length < 64 ? (UINT64_C(1) << length) - 1 : UINT64_MAX;
}

/* Returns the exponent width of the IEEE 754 binary format of `length` bits, or 0 if that format is
 * unsupported. */
static inline unsigned ctk_get_exponent_bits(uint64_t length)
{
    return length == 16 ? 5 : length == 32 ? 8 : length == 64 ? 11 : length == 128 ? 15 : 0;
}

CTK_INLINE bool ctk_is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* `alignment` must be a power of two. */
CTK_INLINE uint64_t ctk_align_up(uint64_t position, uint64_t alignment)
{
    return position + (-position & (alignment - 1));
}

static inline uint64_t ctk_reverse_bits(uint64_t word)
{
    word = (word & 0x5555555555555555) << 1 | (word >> 1 & 0x5555555555555555);
    word = (word & 0x3333333333333333) << 2 | (word >> 2 & 0x3333333333333333);
    word = (word & 0x0f0f0f0f0f0f0f0f) << 4 | (word >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(word);
}

#endif
