/* Builds the packet index of a file.
 *
 * The ranges cover the file without gaps. Consecutive packets of one stream are merged into a range
 * until it reaches TARGET_RANGE_SIZE. Most large files consist of packets of one size, so after the
 * first few packets the rest of the file is sampled. If the samples agree, it becomes one range
 * with a `packet_size`, in which any packet offset can be computed. Opening such a file takes a
 * constant number of reads. */
#include "source/index.h"

/* A seek may have to decode this many bytes of events before its target. */
static constexpr uint64_t TARGET_RANGE_SIZE = 256 << 10;
/* These packets are read in order before the rest of the file is sampled. */
static constexpr uint64_t LEADING_PACKET_COUNT = 3;
/* The space at the end of a file, in packet sizes, that packets of other sizes may occupy. */
static constexpr int MAX_IRREGULAR_TAIL_PACKETS = 4;
static constexpr uint64_t SAMPLE_COUNT = 32;
/* With fewer packets, reading each prefix is as fast as sampling. */
static constexpr uint64_t MIN_SAMPLED_PACKET_COUNT = 128;

struct ctk_packet_sort_key ctk_get_packet_sort_key(const struct ctk_packet_prefix *prefix,
                                                   struct ctk_timing timing)
{
    const struct ctk_roles *roles = &prefix->roles;
    const struct ctk_clock_class *clock = prefix->stream_class->clock;
    struct ctk_packet_sort_key key = {.begin = CTK_NO_TIME,
                                      .end = CTK_NO_TIME,
                                      .sequence = roles->values[CTK_ROLE_SEQUENCE_NUMBER],
                                      .sequence_mask =
                                          ctk_make_mask(roles->lengths[CTK_ROLE_SEQUENCE_NUMBER])};
    uint64_t begin = roles->values[CTK_ROLE_TIMESTAMP], end = roles->values[CTK_ROLE_END_TIMESTAMP];
    if (!clock)
        return key;
    key.cycle_mask = ctk_make_mask(roles->lengths[CTK_ROLE_TIMESTAMP]) & timing.timestamp_mask;
    key.begin_cycles = begin;
    bool has_end =
        end && roles->lengths[CTK_ROLE_END_TIMESTAMP] >= roles->lengths[CTK_ROLE_TIMESTAMP];
    key.end_cycles = has_end ? end : begin;
    if (key.cycle_mask != UINT64_MAX || timing.period_ns)
        return key;
    key.begin = ctk_cycles_to_time(clock, begin, timing.offset_ns);
    /* The end timestamp is 0 in a packet that the tracer never closed. */
    if (roles->lengths[CTK_ROLE_END_TIMESTAMP] == 64 && end >= begin)
        key.end = ctk_cycles_to_time(clock, end, timing.offset_ns);
    return key;
}

int ctk_compare_packet_sort_keys(const struct ctk_packet_sort_key *a,
                                 const struct ctk_packet_sort_key *b)
{
    uint64_t sequence_mask = a->sequence_mask, step = (b->sequence - a->sequence) & sequence_mask;
    int sequence_order = !step ? 0 : step <= sequence_mask / 2 ? -1 : 1;
    int time_order = CTK_COMPARE(a->begin, b->begin);
    /* A narrow sequence number may have wrapped any number of times, so time takes precedence
     * unless the numbers are consecutive. */
    if (sequence_mask < UINT32_MAX && step != 1 && time_order)
        return time_order;
    return sequence_order * time_order < 0 ? 0 : sequence_order ? sequence_order : time_order;
}

struct ctk_packet_range ctk_make_packet_range(const struct ctk_packet_iterator *iterator,
                                              uint64_t offset, uint64_t size)
{
    const struct ctk_packet_prefix *prefix = &iterator->prefix;
    struct ctk_packet_sort_key key = ctk_get_packet_sort_key(prefix, iterator->file->timing);
    return (struct ctk_packet_range){.file = iterator->file,
                                     .begin = offset,
                                     .end = offset + size,
                                     .last_packet_offset = offset,
                                     .last_packet_size = size,
                                     .content_size = CTK_MIN(size, prefix->content_bits / 8),
                                     .stream_class = prefix->stream_class,
                                     .has_stream_id =
                                         ctk_packet_prefix_has_role(prefix, CTK_ROLE_STREAM_ID),
                                     .stream_id = prefix->roles.values[CTK_ROLE_STREAM_ID],
                                     .first = key,
                                     .last = key};
}

static bool can_extend_range(const struct ctk_packet_range *range,
                             const struct ctk_packet_range *next)
{
    return range->stream_class == next->stream_class && range->stream_id == next->stream_id &&
           ctk_is_next_in_sequence(&range->last, &next->first) &&
           ctk_compare_packet_sort_keys(&range->last, &next->first) <= 0;
}

static void extend_range(struct ctk_packet_range *range, const struct ctk_packet_range *next)
{
    range->has_backward_step |= next->first.begin < range->last.begin;
    range->end = next->end;
    range->last_packet_offset = next->last_packet_offset;
    range->last_packet_size = next->last_packet_size;
    range->last = next->last;
}

/* Returns false unless a valid packet of `packet_size` bytes starts at `offset`. */
static bool sample_packet(struct ctk_packet_iterator *iterator, uint64_t offset,
                          uint64_t packet_size, struct ctk_packet_range *packet)
{
    if (!ctk_packet_iterator_probe(iterator, iterator->file, offset) ||
        iterator->prefix.total_bits / 8 != packet_size)
        return false;
    *packet = ctk_make_packet_range(iterator, offset, packet_size);
    return true;
}

/* Returns whether, according to samples, the packets after the current one have its size and belong
 * to one stream, and stores their range. If the metadata allows several streams in a file, sequence
 * numbers must account for every packet between the samples. */
static bool find_uniform_range(struct ctk_packet_iterator *iterator, struct ctk_packet_range *range)
{
    uint64_t begin = iterator->offset, packet_size = iterator->bounds.size;
    uint64_t packet_count = (iterator->file->size - begin) / packet_size;
    struct ctk_packet_range packet;
    if (packet_count < MIN_SAMPLED_PACKET_COUNT ||
        !sample_packet(iterator, begin, packet_size, range))
        return false;
    for (int dropped_count = 0;
         !sample_packet(iterator, begin + (packet_count - 1) * packet_size, packet_size, &packet);
         packet_count--)
        if (++dropped_count > MAX_IRREGULAR_TAIL_PACKETS)
            return false;

    uint64_t sequence_mask = range->first.sequence_mask;
    if (!sequence_mask &&
        (range->has_stream_id || iterator->file->schema->stream_classes.count > 1))
        return false;
    for (uint64_t i = 1; i <= SAMPLE_COUNT; i++) {
        uint64_t index = (packet_count - 1) * i / SAMPLE_COUNT;
        if (!sample_packet(iterator, begin + index * packet_size, packet_size, &packet) ||
            (packet.first.sequence - range->first.sequence - index) & sequence_mask)
            return false;
        /* The samples may be further apart than a narrow sequence number can express. The sequence
         * number was verified above, so make it consecutive for can_extend_range. */
        range->last.sequence = packet.first.sequence - (sequence_mask & 1);
        if (!can_extend_range(range, &packet) || packet.first.begin < range->last.begin)
            return false;
        extend_range(range, &packet);
    }
    range->packet_size = packet_size;
    return true;
}

/* Appends `range`, or merges it into the last one unless that is before `first_index`. The last
 * range absorbs any corrupt data between the two. Returns false if memory runs out. */
static bool append_range(ctk_packet_ranges *ranges, size_t first_index,
                         struct ctk_packet_range range, uint64_t target_size)
{
    struct ctk_packet_range *last =
        ranges->count > first_index ? &ranges->items[ranges->count - 1] : nullptr;
    if (last)
        last->end = range.begin;
    if (!last || last->packet_size || range.packet_size || last->end - last->begin >= target_size ||
        !can_extend_range(last, &range))
        return CTK_TRY_PUSH(nullptr, *ranges, range);
    extend_range(last, &range);
    return true;
}

/* Appends ranges that cover [begin, end). A `target_size` of 0 gives one range for each packet.
 * Returns false if memory runs out. */
static bool index_packets(const struct ctk_file *file, uint64_t begin, uint64_t end,
                          uint64_t target_size, ctk_packet_ranges *ranges)
{
    struct ctk_packet_iterator iterator = {};
    size_t first_index = ranges->count;
    bool has_memory = true;
    ctk_packet_iterator_start(&iterator, file, begin, end);
    for (uint64_t packet_count = 1; has_memory && ctk_packet_iterator_next(&iterator, nullptr);
         packet_count++) {
        struct ctk_packet_range range =
            ctk_make_packet_range(&iterator, iterator.bounds.offset, iterator.bounds.size);
        has_memory = append_range(ranges, first_index, range, target_size);
        if (has_memory && target_size && packet_count == LEADING_PACKET_COUNT &&
            find_uniform_range(&iterator, &range)) {
            has_memory = append_range(ranges, first_index, range, target_size);
            iterator.offset = range.end;
        }
    }
    struct ctk_packet_sort_key unknown_key = {.begin = CTK_NO_TIME, .end = CTK_NO_TIME};
    if (has_memory && ranges->count == first_index)
        has_memory = CTK_TRY_PUSH(
            nullptr, *ranges,
            (struct ctk_packet_range){.file = file, .first = unknown_key, .last = unknown_key});
    if (has_memory) {
        ranges->items[first_index].begin = begin;
        ranges->items[ranges->count - 1].end = end;
    }
    ctk_packet_iterator_free(&iterator);
    return has_memory && !iterator.out_of_memory;
}

bool ctk_index_file(struct ctk_file *file, ctk_packet_ranges *ranges)
{
    if (!index_packets(file, 0, file->size, TARGET_RANGE_SIZE, ranges))
        return false;
    if (ranges->items->stream_class ||
        !(ctk_get_scope_roles(file->schema->packet_header) & CTK_ROLE(METADATA_UUID)))
        return true;
    /* No packet is valid, so try again without the UUID check: regenerated metadata has a new UUID,
     * but still describes the packets. */
    file->has_uuid_mismatch = true;
    ranges->count = 0;
    bool has_memory = index_packets(file, 0, file->size, TARGET_RANGE_SIZE, ranges);
    file->has_uuid_mismatch = has_memory && ranges->items->stream_class;
    return has_memory;
}

bool ctk_split_packet_range(const struct ctk_packet_range *range, ctk_packet_ranges *ranges)
{
    return index_packets(range->file, range->begin, range->end, 0, ranges);
}
