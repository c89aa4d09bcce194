#include "schema/ranges.h"

#include <inttypes.h>
#include <stdio.h>

int ctk_integer_compare(struct ctk_integer a, struct ctk_integer b)
{
    return a.is_negative != b.is_negative ? b.is_negative - a.is_negative
                                          : CTK_COMPARE(a.bits, b.bits);
}

struct ctk_integer_text ctk_format_integer(struct ctk_integer value)
{
    struct ctk_integer_text digits;
    if (value.is_negative)
        snprintf(digits.text, sizeof digits.text, "%" PRId64, (int64_t)value.bits);
    else
        snprintf(digits.text, sizeof digits.text, "%" PRIu64, value.bits);
    return digits;
}

bool ctk_clamp_range(struct ctk_range *range, bool is_signed)
{
    uint64_t bias = is_signed ? CTK_SIGN_BIAS : 0;
    struct ctk_integer min = {bias, is_signed}, max = {~bias, false};
    if (ctk_integer_compare(range->lower, min) < 0)
        range->lower = min;
    if (ctk_integer_compare(range->upper, max) > 0)
        range->upper = max;
    return ctk_integer_compare(range->lower, range->upper) <= 0;
}

void ctk_range_index_add(struct ctk_range_index *index, const struct ctk_jump_allocator *allocator,
                         const ctk_range_set *set, uint32_t set_index)
{
    for (size_t i = 0; i < set->count; i++) {
        struct ctk_range range = set->items[i];
        if (ctk_clamp_range(&range, index->bias))
            CTK_MUST_PUSH(allocator, index->ranges,
                          (struct ctk_indexed_range){.lower = range.lower.bits ^ index->bias,
                                                     .upper = range.upper.bits ^ index->bias,
                                                     .set_index = set_index});
    }
}

static int compare_lower_bounds(const void *left, const void *right)
{
    const struct ctk_indexed_range *a = left, *b = right;
    return CTK_COMPARE(a->lower, b->lower);
}

static int compare_set_indices(const void *left, const void *right)
{
    const struct ctk_indexed_range *a = left, *b = right;
    return a->set_index != b->set_index ? CTK_COMPARE(a->set_index, b->set_index)
                                        : compare_lower_bounds(a, b);
}

static void link_set_ranges(struct ctk_range_index *index,
                            const struct ctk_jump_allocator *allocator, uint32_t set_count)
{
    uint32_t *first_ranges = CTK_MUST_NEW(allocator, uint32_t, set_count);
    for (size_t i = index->ranges.count; i--;) {
        struct ctk_indexed_range *range = &index->ranges.items[i];
        range->next = first_ranges[range->set_index] ? first_ranges[range->set_index] - 1 : 0;
        first_ranges[range->set_index] = (uint32_t)i + 1;
    }
    index->first_ranges = first_ranges;
    index->set_count = set_count;
}

void ctk_range_index_finish(struct ctk_range_index *index,
                            const struct ctk_jump_allocator *allocator)
{
    struct ctk_indexed_range *ranges = index->ranges.items;

    /* Merge the overlapping ranges of each set, so that a lookup finds a set at most once. */
    ctk_sort(ranges, index->ranges.count, sizeof *ranges, compare_set_indices);
    size_t count = 0;
    for (size_t i = 0; i < index->ranges.count; i++) {
        struct ctk_indexed_range *last = count ? &ranges[count - 1] : nullptr;
        if (last && last->set_index == ranges[i].set_index && ranges[i].lower <= last->upper)
            last->upper = CTK_MAX(last->upper, ranges[i].upper);
        else
            ranges[count++] = ranges[i];
    }
    index->ranges.count = count;

    uint32_t set_count = count ? ranges[count - 1].set_index + 1 : 0;
    ctk_sort(ranges, count, sizeof *ranges, compare_lower_bounds);
    link_set_ranges(index, allocator, set_count);
    uint64_t max_upper = 0;
    for (size_t i = 0; i < count; i++) {
        index->has_overlaps |= i && ranges[i].lower <= max_upper;
        ranges[i].max_upper = max_upper = CTK_MAX(max_upper, ranges[i].upper);
    }

    /* Most values are small and non-negative, so tabulate those. The table's size is linear in
     * `count`. */
    if (!count || index->has_overlaps || max_upper < index->bias)
        return;
    uint32_t direct_count =
        (uint32_t)CTK_MIN(max_upper - index->bias, 31 + 2 * (uint64_t)count) + 1;
    uint32_t *set_indices = CTK_MUST_NEW(allocator, uint32_t, direct_count);
    for (uint32_t value = 0; value < direct_count; value++)
        set_indices[value] = ctk_find_range_set(index, value);
    index->direct_table = set_indices;
    index->direct_count = direct_count;
}

size_t ctk_find_range_sets(const struct ctk_range_index *index, uint64_t value,
                           uint32_t *set_indices, size_t capacity)
{
    if (!index->ranges.count)
        return 0;
    uint64_t key = value ^ index->bias;
    const struct ctk_indexed_range *ranges = index->ranges.items;
    size_t end = (size_t)(ctk_range_search(index, key) - ranges) + 1, begin = end, count = 0;
    while (begin && ranges[begin - 1].max_upper >= key)
        begin--;
    for (size_t i = begin; i < end; i++) {
        if (key < ranges[i].lower || key > ranges[i].upper)
            continue;
        size_t insert_index = count;
        for (; insert_index && set_indices[insert_index - 1] > ranges[i].set_index; insert_index--)
            if (insert_index < capacity)
                set_indices[insert_index] = set_indices[insert_index - 1];
        if (insert_index < capacity)
            set_indices[insert_index] = ranges[i].set_index;
        count += count < capacity;
    }
    return count;
}

bool ctk_has_range_set(const struct ctk_range_index *index, uint32_t set_index)
{
    return ctk_range_get_first(index, set_index) != nullptr;
}
