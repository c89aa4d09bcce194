/* All series append to one array. A sample is merged only with the bin that its series added last,
 * so out-of-order samples can leave duplicate bins until merge_bins sorts the array. When the array
 * is full, the width doubles until a quarter of it is free. */
#include "analysis/time_histogram.h"

/* At CTK_MAX_BIN_SHIFT a series has at most 4 bins. Twice that guarantees that widening frees
 * enough capacity. */
constexpr size_t MIN_BINS_PER_SERIES = 8;

/* Requires capacity for one more bin. `sample` may point into the array, at or after its count. */
static void insert_sample(struct ctk_time_histogram *histogram, const struct ctk_time_bin *sample)
{
    struct ctk_time_bin *bin = sample->series->last_added;
    if (!bin || (bin->begin ^ sample->begin) >> histogram->shift) {
        histogram->is_out_of_order |= bin && sample->begin < bin->begin;
        bin = sample->series->last_added = &histogram->bins.items[histogram->bins.count++];
        *bin = *sample;
        return;
    }
    bin->begin = CTK_MIN(bin->begin, sample->begin);
    bin->end = CTK_MAX(bin->end, sample->end);
    bin->weight += sample->weight;
    if (sample->label_weight > bin->label_weight) {
        bin->label = sample->label;
        bin->label_weight = sample->label_weight;
    }
}

static int compare_begin_times(const void *a, const void *b)
{
    return CTK_COMPARE(((const struct ctk_time_bin *)a)->begin,
                       ((const struct ctk_time_bin *)b)->begin);
}

/* Merges the bins of a series that coincide at the current width, and rebuilds `last_added`. */
static void merge_bins(struct ctk_time_histogram *histogram)
{
    struct ctk_time_bin *bins = histogram->bins.items;
    size_t count = histogram->bins.count;
    if (histogram->is_out_of_order)
        ctk_sort(bins, count, sizeof *bins, compare_begin_times);
    histogram->is_out_of_order = false;
    for (size_t i = 0; i < count; i++)
        bins[i].series->last_added = nullptr;
    histogram->bins.count = 0;
    for (size_t i = 0; i < count; i++)
        insert_sample(histogram, &bins[i]);
}

/* Returns the smallest shift that frees a quarter of the array, which must be in order. The first
 * doublings merge almost nothing, so instead of a pass for each, one pass counts consecutive bins
 * by the highest bit in which their times differ. */
static unsigned compute_next_shift(struct ctk_time_histogram *histogram)
{
    struct ctk_time_bin *bins = histogram->bins.items;
    size_t count = histogram->bins.count, merge_counts[64] = {};
    for (size_t i = 0; i < count; i++) {
        const struct ctk_time_bin *previous = bins[i].series->last_added;
        if (previous < &bins[i])
            merge_counts[63 - __builtin_clzll((uint64_t)(previous->begin ^ bins[i].begin) | 1)]++;
        bins[i].series->last_added = &bins[i];
    }
    unsigned shift = histogram->shift;
    while (shift < CTK_MAX_BIN_SHIFT && count > histogram->bins.capacity / 4 * 3)
        count -= merge_counts[shift++];
    return shift;
}

/* Grows the array up to the budget, or else widens the bins. Returns false if memory runs out. */
static bool reserve_bin(struct ctk_time_histogram *histogram)
{
    size_t capacity = CTK_MAX(histogram->bin_budget, MIN_BINS_PER_SERIES * histogram->series_count);
    if (capacity > histogram->bins.capacity) {
        if (histogram->out_of_memory || !CTK_RESERVE(histogram->arena, histogram->bins, capacity))
            return false;
        merge_bins(histogram); /* `last_added` points into the old array */
        return true;
    }
    while (histogram->bins.count > histogram->bins.capacity / 4 * 3) {
        if (!histogram->is_out_of_order)
            histogram->shift = compute_next_shift(histogram);
        merge_bins(histogram);
    }
    return true;
}

void ctk_time_histogram_add(struct ctk_time_histogram *histogram, const struct ctk_time_bin *sample)
{
    histogram->series_count += !sample->series->last_added;
    if (histogram->bins.count == histogram->bins.capacity && !reserve_bin(histogram))
        histogram->out_of_memory = true;
    else
        insert_sample(histogram, sample);
}

bool ctk_time_histogram_finish(struct ctk_time_histogram *histogram)
{
    if (histogram->is_out_of_order)
        merge_bins(histogram);
    for (size_t i = histogram->bins.count; i--;) {
        struct ctk_time_bin *bin = &histogram->bins.items[i];
        bin->next = bin->series->first;
        bin->series->first = bin;
    }
    return !histogram->out_of_memory;
}
