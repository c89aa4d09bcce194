#include "analysis/duration_stats.h"

#include <stdckdint.h>
#include <string.h>

constexpr size_t MAX_EXACT_COUNT = 256;
constexpr unsigned BUCKET_BITS = 7;
constexpr uint64_t BUCKETS_PER_OCTAVE = 1 << BUCKET_BITS;
/* Octave 0 has the values below BUCKETS_PER_OCTAVE. Octave `i` has buckets of 2^(`i` - 1) values.
 */
constexpr unsigned OCTAVE_COUNT = CTK_DURATION_BIT_COUNT - BUCKET_BITS + 1;

static unsigned get_magnitude(uint64_t value)
{
    return 63 - (unsigned)__builtin_clzll(value | 1);
}

CTK_INLINE bool add_to_bucket(struct ctk_duration_stats *stats, struct ctk_arena *arena,
                              uint64_t value)
{
    unsigned shift = get_magnitude(value >> BUCKET_BITS);
    uint64_t **octave = &stats->buckets[shift + (value >= BUCKETS_PER_OCTAVE)];
    if (CTK_UNLIKELY(!*octave) && !(*octave = CTK_NEW(arena, uint64_t, BUCKETS_PER_OCTAVE)))
        return false;
    (*octave)[(value >> shift) % BUCKETS_PER_OCTAVE]++;
    return true;
}

static uint64_t get_bucket_midpoint(unsigned octave, uint64_t index)
{
    return octave ? (BUCKETS_PER_OCTAVE + index) << (octave - 1) | UINT64_C(1) << (octave - 1) >> 1
                  : index;
}

static CTK_NOINLINE bool add_without_buckets(struct ctk_duration_stats *stats,
                                             struct ctk_arena *arena, uint64_t duration)
{
    if (stats->values.count < MAX_EXACT_COUNT)
        return CTK_TRY_PUSH(arena, stats->values, duration);
    stats->buckets = CTK_NEW(arena, uint64_t *, OCTAVE_COUNT);
    bool has_memory = stats->buckets && add_to_bucket(stats, arena, duration);
    while (has_memory && stats->values.count)
        has_memory = add_to_bucket(stats, arena, stats->values.items[--stats->values.count]);
    return has_memory;
}

bool ctk_add_duration(struct ctk_duration_stats *stats, struct ctk_arena *arena, uint64_t duration)
{
    stats->min = stats->count++ ? CTK_MIN(stats->min, duration) : duration;
    stats->max = CTK_MAX(stats->max, duration);
    if (ckd_add(&stats->total, stats->total, duration))
        stats->total = UINT64_MAX;
    return stats->buckets ? add_to_bucket(stats, arena, duration)
                          : add_without_buckets(stats, arena, duration);
}

static int compare_values(const void *a, const void *b)
{
    return CTK_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint64_t ctk_get_percentile(struct ctk_duration_stats *stats, unsigned percent)
{
    uint64_t rank = CTK_MAX((stats->count * percent + 99) / 100, 1);
    if (!stats->buckets) {
        ctk_sort(stats->values.items, stats->values.count, sizeof(uint64_t), compare_values);
        return stats->values.items[rank - 1];
    }
    uint64_t count = 0;
    for (unsigned octave = 0; octave < OCTAVE_COUNT; octave++)
        for (size_t i = 0; stats->buckets[octave] && i < BUCKETS_PER_OCTAVE; i++) {
            count += stats->buckets[octave][i];
            if (count >= rank)
                return CTK_MIN(CTK_MAX(get_bucket_midpoint(octave, i), stats->min), stats->max);
        }
    return stats->max;
}

void ctk_count_by_magnitude(const struct ctk_duration_stats *stats,
                            uint64_t counts[static CTK_DURATION_BIT_COUNT])
{
    memset(counts, 0, CTK_DURATION_BIT_COUNT * sizeof *counts);
    for (size_t i = 0; i < stats->values.count; i++)
        counts[get_magnitude(stats->values.items[i])]++;
    for (unsigned octave = 0; stats->buckets && octave < OCTAVE_COUNT; octave++)
        for (size_t i = 0; stats->buckets[octave] && i < BUCKETS_PER_OCTAVE; i++)
            counts[get_magnitude(get_bucket_midpoint(octave, i))] += stats->buckets[octave][i];
}
