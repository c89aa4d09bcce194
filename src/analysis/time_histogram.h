/* A sparse histogram over time, with several series that share one bin width and one bin budget.
 *
 * Only non-empty bins are stored. The width starts at 1 ns and doubles whenever the budget is
 * exhausted, so a short trace keeps the time of every event and a long one needs no more memory. */
#ifndef CTK_ANALYSIS_TIME_HISTOGRAM_H
#define CTK_ANALYSIS_TIME_HISTOGRAM_H

#include "base/memory.h"

#include <stdint.h>

constexpr unsigned CTK_MAX_BIN_SHIFT = 62;

/* One sample, or the sum of the samples of a series whose `begin` is in the same bin. */
struct ctk_time_bin {
    int64_t begin, end; /* the minimum and maximum over the samples; `end` may exceed the bin */
    uint64_t weight;
    void *label; /* that of the sample with the largest `label_weight` */
    uint64_t label_weight;
    struct ctk_time_series *series;
    const struct ctk_time_bin *next; /* in the series; set by ctk_time_histogram_finish */
};

/* A zeroed series is empty. */
struct ctk_time_series {
    struct ctk_time_bin *last_added;
    const struct ctk_time_bin *first; /* set by ctk_time_histogram_finish */
};

/* Set the first three members and zero the rest. */
struct ctk_time_histogram {
    struct ctk_arena *arena;
    size_t bin_budget; /* exceeded only if there are many series */
    unsigned shift;    /* the bin width is 2^shift */

    size_t series_count;
    bool is_out_of_order, out_of_memory;
    CTK_VECTOR(struct ctk_time_bin) bins;
};

/* An allocation failure is sticky, and is reported by ctk_time_histogram_finish. */
void ctk_time_histogram_add(struct ctk_time_histogram *histogram,
                            const struct ctk_time_bin *sample);
/* Links the bins of each series in time order. Returns false if memory ran out while adding. */
[[nodiscard]] bool ctk_time_histogram_finish(struct ctk_time_histogram *histogram);

/* Returns the last time in the bin that contains `time`. */
static inline int64_t ctk_get_bin_end(const struct ctk_time_histogram *histogram, int64_t time)
{
    return time | ((INT64_C(1) << histogram->shift) - 1);
}

#endif
