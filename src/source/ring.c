#include "source/ring.h"

#include "schema/counter.h"

#include <stdlib.h>

/* With timestamps that wrap, a backward step is indistinguishable from a long gap. The wrap period
 * divided by one of these is taken as the limit between the two. */
enum { SHORT_GAP_DIVISOR = 256, LONG_GAP_DIVISOR = 32 };

/* The backward step of a ring buffer is at least this many times any other gap. */
constexpr double MIN_BACKWARD_STEP_RATIO = 4;

/* One way to compare the timestamps of adjacent packets. */
struct time_comparison {
    uint64_t cycle_mask; /* 0 if there are no timestamps */
    uint64_t gap_divisor;
};

/* Returns the cycles from the end of `a` to the beginning of `b`, modulo `cycle_mask` + 1. */
static uint64_t get_gap(const struct ctk_packet_sort_key *a, const struct ctk_packet_sort_key *b,
                        uint64_t cycle_mask)
{
    return (b->begin_cycles - a->end_cycles) & cycle_mask;
}

/* Returns 0 for a packet that ends before it begins. */
static double get_duration(const struct ctk_packet_sort_key *key, uint64_t cycle_mask)
{
    uint64_t duration = (key->end_cycles - key->begin_cycles) & cycle_mask;
    return duration <= cycle_mask / 2 ? (double)duration : 0;
}

static uint64_t get_sequence_step(const struct ctk_packet_sort_key *a,
                                  const struct ctk_packet_sort_key *b)
{
    return (b->sequence - a->sequence) & a->sequence_mask;
}

/* Whether the timestamps allow `b` to be the packet after `a`. */
static bool may_follow_in_time(const struct ctk_packet_sort_key *a,
                               const struct ctk_packet_sort_key *b,
                               struct time_comparison comparison)
{
    uint64_t cycle_mask = comparison.cycle_mask;
    if (cycle_mask == UINT64_MAX)
        return b->begin_cycles >= a->begin_cycles;
    return get_gap(a, b, cycle_mask) <= cycle_mask / comparison.gap_divisor;
}

/* Whether `b` was written before `a`, which precedes it in the file. */
static bool is_backward_step(const struct ctk_packet_sort_key *a,
                             const struct ctk_packet_sort_key *b, struct time_comparison comparison)
{
    uint64_t step = get_sequence_step(a, b);
    if (step == 1)
        return false;
    if (a->sequence_mask >= UINT32_MAX && step)
        return step > a->sequence_mask / 2;
    return comparison.cycle_mask ? !may_follow_in_time(a, b, comparison) : step > 1;
}

/* A necessary condition for a ring buffer, which needs only the `last` and the `first` packet of
 * the file, and so avoids indexing each packet. */
static bool may_be_ring(const struct ctk_packet_sort_key *last,
                        const struct ctk_packet_sort_key *first, struct time_comparison comparison)
{
    uint64_t cycle_mask = comparison.cycle_mask;
    if (get_sequence_step(last, first) == 1)
        return cycle_mask != UINT64_MAX || may_follow_in_time(last, first, comparison);
    return cycle_mask && !is_backward_step(last, first, comparison) &&
           may_follow_in_time(last, first, comparison);
}

/* Returns the number of packets that the corrupt data at both ends of the file could have held. */
static uint64_t count_corrupt_wraparound_packets(const struct ctk_packet_range *first,
                                                 const struct ctk_packet_range *last)
{
    uint64_t end = CTK_MIN(last->end, last->file->padding_start);
    uint64_t packet_end = last->last_packet_offset + last->last_packet_size;
    uint64_t size = first->last_packet_offset - first->begin + end - CTK_MIN(end, packet_end);
    uint64_t packet_size = CTK_MAX(first->last_packet_size, 1);
    return (size + packet_size - 1) / packet_size;
}

/* Returns the index of the oldest packet if `packets` are a ring buffer, and otherwise 0. */
static size_t find_ring_start(const ctk_packet_ranges *packets, struct time_comparison comparison)
{
    uint64_t cycle_mask = comparison.cycle_mask;
    const struct ctk_packet_range *items = packets->items;
    size_t count = packets->count, start = 0;
    double max_gap = 0, max_overlap = 0, total_duration = 0;
    for (size_t i = 0; i < count; i++) {
        const struct ctk_packet_sort_key *key = &items[i].first;
        total_duration += get_duration(key, cycle_mask);
        if (i && is_backward_step(&items[i - 1].first, key, comparison)) {
            if (start)
                return 0;
            start = i;
        } else if (i && get_sequence_step(&items[i - 1].first, key) <= 1) {
            uint64_t gap = get_gap(&items[i - 1].first, key, cycle_mask);
            if (gap <= cycle_mask / 2)
                max_gap = CTK_MAX(max_gap, (double)gap);
            else
                max_overlap = CTK_MAX(max_overlap, (double)(-gap & cycle_mask));
        }
    }
    const struct ctk_packet_sort_key *last = &items[count - 1].first, *first = &items->first;
    uint64_t corrupt_count = count_corrupt_wraparound_packets(items, &items[count - 1]);
    if (get_sequence_step(last, first) - 1 <= corrupt_count)
        return start;
    if (!cycle_mask || !start ||
        (double)get_gap(&items[start - 1].first, &items[start].first, cycle_mask) <
            MIN_BACKWARD_STEP_RATIO * max_gap)
        return 0;
    double mean_duration = total_duration / (double)count;
    double tolerance =
        CTK_MAX(2 * max_gap,
                CTK_MIN(get_duration(last, cycle_mask), get_duration(first, cycle_mask)) / 2) +
        (double)corrupt_count * (mean_duration + max_gap);
    uint64_t gap = get_gap(last, first, cycle_mask);
    /* The last packet may overlap the first only as other adjacent packets do. */
    return (double)gap <= tolerance || (double)(-gap & cycle_mask) <= 2 * max_overlap ? start : 0;
}

static bool append_ranges(ctk_packet_ranges *ordered, const struct ctk_packet_range *ranges,
                          size_t count)
{
    if (!CTK_RESERVE(nullptr, *ordered, ordered->count + count))
        return false;
    for (size_t i = 0; i < count; i++)
        ordered->items[ordered->count++] = ranges[i];
    return true;
}

bool ctk_order_file_ranges(const struct ctk_packet_range *ranges, size_t range_count,
                           ctk_packet_ranges *ordered)
{
    const struct ctk_packet_sort_key *last = &ranges[range_count - 1].last, *first = &ranges->first;
    if (!ranges->stream_class || ranges->file->timing.period_ns)
        return append_ranges(ordered, ranges, range_count);
    /* The tracer's counter may be narrower than the timestamp field, and may have wrapped within
     * the ring buffer, so both widths are tried. */
    uint64_t counter_mask =
        first->cycle_mask & ctk_make_mask(ctk_get_counter_width(ranges->stream_class).bits);
    const struct time_comparison comparisons[] = {{first->cycle_mask, SHORT_GAP_DIVISOR},
                                                  {first->cycle_mask, LONG_GAP_DIVISOR},
                                                  {counter_mask, SHORT_GAP_DIVISOR},
                                                  {counter_mask, LONG_GAP_DIVISOR}};
    ctk_packet_ranges packets = {};
    size_t start = 0;
    bool has_memory = true;
    for (size_t i = 0; has_memory && !start && i < (counter_mask ? 4 : 2); i++) {
        if (!may_be_ring(last, first, comparisons[i]))
            continue;
        bool is_split = packets.count > 0;
        for (size_t j = 0; !is_split && has_memory && j < range_count; j++)
            has_memory = ctk_split_packet_range(&ranges[j], &packets);
        start = has_memory && packets.count ? find_ring_start(&packets, comparisons[i]) : 0;
    }
    has_memory = has_memory &&
                 (start ? append_ranges(ordered, packets.items + start, packets.count - start) &&
                              append_ranges(ordered, packets.items, start)
                        : append_ranges(ordered, ranges, range_count));
    free(packets.items);
    return has_memory;
}
