/* Sets of integer ranges, and an index from a value to the sets that contain it. The sets are the
 * labels of an enumeration or the options of a variant, identified by their `set_index`. */
#ifndef CTK_SCHEMA_RANGES_H
#define CTK_SCHEMA_RANGES_H

#include "base/bits.h"
#include "base/jump_allocator.h"

#include <stdint.h>

/* An integer from -2^63 to 2^64 - 1. Metadata may give one before the signedness of its field is
 * known. */
struct ctk_integer {
    uint64_t bits; /* two's complement */
    bool is_negative;
};

struct ctk_range {
    struct ctk_integer lower, upper;
};

typedef CTK_VECTOR(struct ctk_range) ctk_range_set;

/* The bounds are inclusive, and XORed with the index's `bias` so that signed values sort as
 * unsigned. */
struct ctk_indexed_range {
    uint64_t lower, upper;
    uint64_t max_upper; /* the maximum `upper` of this range and all earlier ones */
    uint32_t set_index;
    uint32_t next; /* index of the next range of the same set, or 0 */
};

struct ctk_range_index {
    CTK_VECTOR(struct ctk_indexed_range) ranges; /* sorted by `lower` */
    const uint32_t *direct_table; /* the set index for each value below `direct_count` */
    const uint32_t *first_ranges; /* for each set, 1 + the index of its first range, or 0 */
    uint32_t direct_count, set_count;
    uint64_t bias;     /* CTK_SIGN_BIAS for signed values, or 0 */
    bool has_overlaps; /* some value is in two sets */
};

#define CTK_NO_RANGE_SET UINT32_MAX
#define CTK_SIGN_BIAS (UINT64_C(1) << 63)

int ctk_integer_compare(struct ctk_integer a, struct ctk_integer b);

/* The decimal digits of an integer. Use `.text` within the expression that makes the call. */
struct ctk_integer_text {
    char text[sizeof "18446744073709551615"];
};
struct ctk_integer_text ctk_format_integer(struct ctk_integer value);

/* Whether an integer of `length` bits, from 1 to 64, can hold `value`. */
CTK_INLINE bool ctk_is_representable(struct ctk_integer value, bool is_signed, unsigned length)
{
    if (!is_signed)
        return !value.is_negative && value.bits <= ctk_make_mask(length);
    return (value.is_negative ? ~value.bits : value.bits) <= ctk_make_mask(length - 1);
}

/* Narrows `range` to the values of a 64-bit integer. Returns false if none remain. */
bool ctk_clamp_range(struct ctk_range *range, bool is_signed);

/* To build an index, set `bias`, add each set, and finish it. Values that the signedness can't
 * represent are dropped. */
void ctk_range_index_add(struct ctk_range_index *index, const struct ctk_jump_allocator *allocator,
                         const ctk_range_set *set, uint32_t set_index);
void ctk_range_index_finish(struct ctk_range_index *index,
                            const struct ctk_jump_allocator *allocator);

/* Returns the last range whose `lower` is at most the biased value `key`, or else the first range.
 * `index` must not be empty. */
CTK_INLINE const struct ctk_indexed_range *ctk_range_search(const struct ctk_range_index *index,
                                                            uint64_t key)
{
    const struct ctk_indexed_range *range = index->ranges.items;
    for (size_t count = index->ranges.count; count > 1; count -= count / 2)
        range += count / 2 & -(size_t)(range[count / 2].lower <= key);
    return range;
}

/* Stores the lowest `capacity` indices of the sets that contain `value`, in ascending order.
 * Returns the number stored. */
size_t ctk_find_range_sets(const struct ctk_range_index *index, uint64_t value,
                           uint32_t *set_indices, size_t capacity);

/* Iterate over the ranges of one set in ascending order. Both return null after the last range. */
static inline const struct ctk_indexed_range *
ctk_range_get_first(const struct ctk_range_index *index, uint32_t set_index)
{
    uint32_t number = set_index < index->set_count ? index->first_ranges[set_index] : 0;
    return number ? &index->ranges.items[number - 1] : nullptr;
}

static inline const struct ctk_indexed_range *
ctk_range_get_next(const struct ctk_range_index *index, const struct ctk_indexed_range *range)
{
    return range->next ? &index->ranges.items[range->next] : nullptr;
}

/* Whether the set `set_index` has any range in `index`. */
bool ctk_has_range_set(const struct ctk_range_index *index, uint32_t set_index);

/* Returns the lowest index of a set that contains `value`, or CTK_NO_RANGE_SET. */
CTK_INLINE uint32_t ctk_find_range_set(const struct ctk_range_index *index, uint64_t value)
{
    if (CTK_LIKELY(value < index->direct_count))
        return index->direct_table[value];
    if (CTK_UNLIKELY(index->has_overlaps || !index->ranges.count)) {
        uint32_t set_index = CTK_NO_RANGE_SET;
        ctk_find_range_sets(index, value, &set_index, 1);
        return set_index;
    }
    uint64_t key = value ^ index->bias;
    const struct ctk_indexed_range *range = ctk_range_search(index, key);
    return key - range->lower <= range->upper - range->lower ? range->set_index : CTK_NO_RANGE_SET;
}

#endif
