/* An index of address ranges, which may nest and overlap. Add all regions, sort, then search. */
#ifndef CTK_SYMBOLS_REGIONS_H
#define CTK_SYMBOLS_REGIONS_H

#include "base/memory.h"

#include <stdint.h>

struct ctk_region {
    uint64_t begin, end; /* `end` is exclusive */
    void *item;
    size_t insertion_index;
    uint64_t max_end; /* once sorted, the maximum `end` of this and all preceding regions */
};

typedef CTK_VECTOR(struct ctk_region) ctk_region_index;

/* Ignores an empty range. Returns false if memory runs out. */
[[nodiscard]] bool ctk_add_region(ctk_region_index *regions, struct ctk_arena *arena,
                                  uint64_t begin, uint64_t end, void *item);
void ctk_sort_regions(ctk_region_index *regions);
/* Returns the region with the highest `begin` that contains `address`, or null. Among equals, it
 * returns the one that was added first. */
const struct ctk_region *ctk_find_region(const ctk_region_index *regions, uint64_t address);

#endif
