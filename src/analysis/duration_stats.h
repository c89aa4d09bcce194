/* The count, sum, extremes and percentiles of a set of durations.
 *
 * A small set keeps its values, so its percentiles are exact. A larger one counts them in buckets,
 * of which each power of two has 128, so a percentile is within 0.4%. */
#ifndef CTK_ANALYSIS_DURATION_STATS_H
#define CTK_ANALYSIS_DURATION_STATS_H

#include "base/memory.h"

#include <stdint.h>

/* A zeroed one is empty. */
struct ctk_duration_stats {
    uint64_t count, total, min, max; /* `total` saturates */
    CTK_VECTOR(uint64_t) values;     /* until there are buckets */
    uint64_t **buckets;              /* by octave; null for one without values */
};

constexpr unsigned CTK_DURATION_BIT_COUNT = 64;

/* Returns false if memory runs out. */
[[nodiscard]] bool ctk_add_duration(struct ctk_duration_stats *stats, struct ctk_arena *arena,
                                    uint64_t duration);

/* Returns the smallest value that `percent` of the values do not exceed. `stats` must not be empty.
 */
uint64_t ctk_get_percentile(struct ctk_duration_stats *stats, unsigned percent);

/* Sets `counts[i]` to the number of values whose highest set bit is `i`; 0 counts as 1. */
void ctk_count_by_magnitude(const struct ctk_duration_stats *stats,
                            uint64_t counts[static CTK_DURATION_BIT_COUNT]);

#endif
