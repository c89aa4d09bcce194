/* Scans bytes 16 at a time with portable compiler vectors; only ctk_vector_get_mask depends on the
 * processor. The vector functions may read CTK_BUFFER_PADDING bytes past the end of their input. */
#ifndef CTK_BASE_SCAN_H
#define CTK_BASE_SCAN_H

#include "base/bits.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef uint8_t ctk_vector __attribute__((vector_size(16)));

CTK_INLINE ctk_vector ctk_vector_load(const void *bytes)
{
    ctk_vector vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

/* Returns the high bit of each lane, which a comparison sets, with lane 0 in bit 0. */
CTK_INLINE unsigned ctk_vector_get_mask(ctk_vector matches)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)matches);
#else
    const uint64_t gather_multiplier = 0x0002040810204081;
    matches &= 0x80;
    return (unsigned)(ctk_load_le64(&matches) * gather_multiplier >> 56 |
                      ctk_load_le64((char *)&matches + 8) * gather_multiplier >> 56 << 8);
#endif
}

/* Returns the index of the first lane whose high bit is set, or 16. */
CTK_INLINE unsigned ctk_vector_find_first(ctk_vector matches)
{
    return (unsigned)__builtin_ctz(ctk_vector_get_mask(matches) | 1U << 16);
}

/* Returns a mask with one bit for each of 64 `bytes`, set if that byte is null. */
CTK_INLINE uint64_t ctk_get_null_mask(const uint8_t *bytes)
{
    uint32_t parts[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        parts[i] = ctk_vector_get_mask((ctk_vector)(ctk_vector_load(bytes + 16 * i) == 0));
    return (parts[0] | parts[1] << 16) | (uint64_t)(parts[2] | parts[3] << 16) << 32;
}

/* Returns the index of the first null byte, or at least `size` if the first `size` bytes have
 * none. */
CTK_INLINE size_t ctk_find_null(const uint8_t *bytes, size_t size)
{
    for (size_t offset = 0;; offset += 16) {
        unsigned index = ctk_vector_find_first((ctk_vector)(ctk_vector_load(bytes + offset) == 0));
        if (index < 16 || offset + 16 >= size)
            return offset + index;
    }
}

/* Returns the length of the trailing run of 0x00 or of 0xFF, which is what unwritten memory or
 * erased flash contains. */
static inline size_t ctk_count_trailing_padding(const uint8_t *bytes, size_t size)
{
    if (!size || (bytes[size - 1] != 0 && bytes[size - 1] != 0xff))
        return 0;
    size_t start = size;
    while (start >= 8 && ctk_load_le64(bytes + start - 8) == (bytes[size - 1] ? UINT64_MAX : 0))
        start -= 8;
    while (start && bytes[start - 1] == bytes[size - 1])
        start--;
    return size - start;
}

#endif
