/* A binary search finds the last region that begins at or before the address. The search continues
 * backward while `max_end` shows that an earlier region may contain the address. */
#include "symbols/regions.h"

bool ctk_add_region(ctk_region_index *regions, struct ctk_arena *arena, uint64_t begin,
                    uint64_t end, void *item)
{
    struct ctk_region region = {
        .begin = begin, .end = end, .item = item, .insertion_index = regions->count};
    return begin >= end || CTK_TRY_PUSH(arena, *regions, region);
}

static int compare_regions(const void *left, const void *right)
{
    const struct ctk_region *a = left, *b = right;
    return a->begin != b->begin ? CTK_COMPARE(a->begin, b->begin)
                                : CTK_COMPARE(b->insertion_index, a->insertion_index);
}

void ctk_sort_regions(ctk_region_index *regions)
{
    ctk_sort(regions->items, regions->count, sizeof *regions->items, compare_regions);
    uint64_t max_end = 0;
    for (size_t i = 0; i < regions->count; i++)
        regions->items[i].max_end = max_end = CTK_MAX(max_end, regions->items[i].end);
}

const struct ctk_region *ctk_find_region(const ctk_region_index *regions, uint64_t address)
{
    size_t low = 0;
    for (size_t high = regions->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (regions->items[middle].begin <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low && regions->items[low - 1].max_end > address; low--)
        if (regions->items[low - 1].end > address)
            return &regions->items[low - 1];
    return nullptr;
}
