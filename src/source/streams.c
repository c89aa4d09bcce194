/* Assembles the packet ranges of all files into streams.
 *
 * A stream may be spread over several files and over the traces of a group, share a file with other
 * streams, be stored in a ring buffer, or repeat packets. The ranges are sorted by stream identity
 * (trace group, stream class and stream id). For each identity, assemble_stream then:
 *
 *   1. Orders the ranges within each file (ring.h), and tries to order the files so that each
 *      ends before the next begins. If that succeeds, they are one stream.
 *   2. Otherwise, splits the ranges into packets, removes the duplicates that overlapping
 *      snapshots have, and repeats step 1.
 *   3. Otherwise, makes a separate stream of each file. */
#include "source/ring.h"
#include "source/source.h"

#include <stdlib.h>

/* Keeps the cost linear if many packets have the same sort key. */
static constexpr size_t MAX_COMPARED_PACKETS = 16;

/* The ranges of one stream in one file. */
struct run {
    const struct ctk_packet_range *ranges;
    size_t count;
};

static int compare_stream_identities(const struct ctk_packet_range *a,
                                     const struct ctk_packet_range *b)
{
    /* A stream without an id is confined to its file. */
    uint64_t keys[2][4];
    for (size_t i = 0; i < 2; i++) {
        const struct ctk_packet_range *range = i ? b : a;
        keys[i][0] = range->file->group;
        keys[i][1] = range->stream_class ? range->stream_class->id : 0;
        keys[i][2] = range->has_stream_id ? 0 : range->file->index + 1;
        keys[i][3] = range->stream_id;
    }
    for (size_t i = 0; i < 4; i++)
        if (keys[0][i] != keys[1][i])
            return CTK_COMPARE(keys[0][i], keys[1][i]);
    return 0;
}

static int compare_by_stream_and_offset(const void *left, const void *right)
{
    const struct ctk_packet_range *a = left, *b = right;
    int order = compare_stream_identities(a, b);
    order = order ? order : CTK_COMPARE(a->file->first_segment, b->file->first_segment);
    if (order)
        return order;
    return a->file != b->file ? CTK_COMPARE(a->file, b->file) : CTK_COMPARE(a->begin, b->begin);
}

static int compare_by_sort_key(const void *left, const void *right)
{
    const struct ctk_packet_range *a = left, *b = right;
    int order = ctk_compare_packet_sort_keys(&a->first, &b->first);
    return order ? order : compare_by_stream_and_offset(a, b);
}

static int compare_runs(const void *a, const void *b)
{
    return compare_by_sort_key(((const struct run *)a)->ranges, ((const struct run *)b)->ranges);
}

bool ctk_add_stream(struct ctk_source *source, const struct ctk_packet_range *ranges,
                    size_t range_count)
{
    uint64_t *seek_points_before = CTK_NEW(&source->arena, uint64_t, range_count + 1);
    uint64_t *size_before = CTK_NEW(&source->arena, uint64_t, range_count);
    struct ctk_stream stream = {
        .ranges = ctk_arena_copy(&source->arena, ranges, range_count * sizeof *ranges),
        .seek_points_before = seek_points_before,
        .size_before = size_before,
        .range_count = range_count,

        .is_monotonic = true};
    if (!seek_points_before || !size_before || !stream.ranges)
        return false;
    for (size_t i = 0; i < range_count; i++) {
        const struct ctk_packet_range *range = &ranges[i];
        seek_points_before[i + 1] = seek_points_before[i] + 1;
        if (range->packet_size)
            seek_points_before[i + 1] +=
                (range->last_packet_offset - range->begin) / range->packet_size;
        size_before[i] = stream.size;
        stream.group = range->file->group; /* equal for all ranges */
        stream.size += range->end - range->begin;
        stream.is_monotonic &= range->first.begin != CTK_NO_TIME && !range->has_backward_step &&
                               !range->file->first_segment &&
                               (!i || ranges[i - 1].last.begin <= range->first.begin);
    }
    return CTK_TRY_PUSH(&source->arena, source->streams, stream);
}

static bool can_precede(const struct ctk_packet_range *a, const struct ctk_packet_range *b)
{
    int order = ctk_compare_packet_sort_keys(&a->last, &b->first);
    bool has_order = a->last.sequence_mask || a->last.begin != CTK_NO_TIME;
    /* Equal keys suggest a duplicate, unless packets have no keys or the first has no duration. */
    return order < 0 || (!order && (!has_order || a->last.begin == a->last.end));
}

static bool are_runs_chained(const struct run *runs, size_t run_count)
{
    for (size_t i = 1; i < run_count; i++)
        if (!can_precede(&runs[i - 1].ranges[runs[i - 1].count - 1], runs[i].ranges))
            return false;
    return true;
}

/* Appends `ranges` to `ordered` file by file, with each ring buffer rotated. If the files have an
 * order in which they do not overlap, uses that and sets `*is_chained`. Returns false if memory
 * runs out. */
static bool chain_files(const struct ctk_packet_range *ranges, size_t range_count,
                        ctk_packet_ranges *ordered, bool *is_chained)
{
    CTK_VECTOR(struct run) runs = {};
    ctk_packet_ranges rotated = {};
    bool has_memory = true;
    for (size_t begin = 0, end = 0; has_memory && begin < range_count; begin = end) {
        while (end < range_count && ranges[end].file == ranges[begin].file)
            end++;
        size_t first = rotated.count;
        has_memory = ctk_order_file_ranges(ranges + begin, end - begin, &rotated) &&
                     CTK_TRY_PUSH(nullptr, runs, (struct run){.count = rotated.count - first});
    }
    if (has_memory) {
        for (size_t i = 0, first = 0; i < runs.count; first += runs.items[i++].count)
            runs.items[i].ranges = rotated.items + first;
        if (!are_runs_chained(runs.items, runs.count))
            ctk_sort(runs.items, runs.count, sizeof *runs.items, compare_runs);
        *is_chained = are_runs_chained(runs.items, runs.count);
        for (size_t i = 0; i < runs.count; i++)
            for (size_t j = 0; has_memory && j < runs.items[i].count; j++)
                has_memory = CTK_TRY_PUSH(nullptr, *ordered, runs.items[i].ranges[j]);
    }
    free(runs.items);
    free(rotated.items);
    return has_memory;
}

/* Compares cycles instead of times, so that clock offsets have no effect. */
static int compare_recorded_keys(const struct ctk_packet_sort_key *a,
                                 const struct ctk_packet_sort_key *b)
{
    int order = CTK_COMPARE(a->begin_cycles, b->begin_cycles);
    return order ? order : CTK_COMPARE(a->sequence, b->sequence);
}

static int compare_packets(const void *left, const void *right)
{
    const struct ctk_packet_range *a = left, *b = right;
    int order = compare_recorded_keys(&a->first, &b->first);
    return order ? order : compare_by_stream_and_offset(a, b);
}

/* Returns the packet at the end of `packets` that `packet` duplicates, or null. A duplicate is in
 * another file, and has the same bytes up to the shorter content size. */
static struct ctk_packet_range *find_original(struct ctk_packet_range *packets, size_t packet_count,
                                              const struct ctk_packet_range *packet)
{
    for (size_t i = packet_count; i-- && packet_count - i <= MAX_COMPARED_PACKETS;) {
        struct ctk_packet_range *other = &packets[i];
        if (compare_recorded_keys(&other->first, &packet->first))
            break;
        if (other->file != packet->file &&
            ctk_files_have_same_bytes(other->file, other->last_packet_offset, packet->file,
                                      packet->last_packet_offset,
                                      CTK_MIN(other->content_size, packet->content_size)))
            return other;
    }
    return nullptr;
}

/* Stores one range for each distinct packet in `packets`. Among duplicates it selects the longest,
 * and then the one with the latest clock offset, so that the order of the inputs has no effect.
 * Returns false if memory runs out. */
static bool remove_duplicate_packets(const struct ctk_packet_range *ranges, size_t range_count,
                                     ctk_packet_ranges *packets)
{
    for (size_t i = 0; i < range_count; i++)
        if (!ctk_split_packet_range(&ranges[i], packets))
            return false;
    ctk_sort(packets->items, packets->count, sizeof *ranges, compare_packets);
    size_t unique_count = 0;
    for (size_t i = 0; i < packets->count; i++) {
        const struct ctk_packet_range *packet = &packets->items[i];
        struct ctk_packet_range *original = find_original(packets->items, unique_count, packet);
        if (!original)
            packets->items[unique_count++] = *packet;
        else if (packet->content_size > original->content_size ||
                 (packet->content_size == original->content_size &&
                  packet->first.begin > original->first.begin))
            *original = *packet;
    }
    packets->count = unique_count;
    ctk_sort(packets->items, packets->count, sizeof *ranges, compare_by_stream_and_offset);
    return true;
}

/* Whether adjacent ranges overlap in cycles, although different clock offsets may keep their times
 * apart. */
static bool may_have_hidden_duplicates(const ctk_packet_ranges *ordered)
{
    for (size_t i = 1; i < ordered->count; i++) {
        const struct ctk_packet_range *a = &ordered->items[i - 1], *b = &ordered->items[i];
        if (a->file->schema != b->file->schema && b->first.begin != CTK_NO_TIME &&
            b->first.begin_cycles < a->last.end_cycles)
            return true;
    }
    return false;
}

/* `ranges` have one stream identity, and are sorted by file. Returns false if memory runs out. */
static bool assemble_stream(struct ctk_source *source, struct ctk_packet_range *ranges,
                            size_t range_count, bool may_have_duplicates)
{
    ctk_packet_ranges ordered = {};
    bool is_chained = false;
    bool has_memory = chain_files(ranges, range_count, &ordered, &is_chained);
    is_chained = is_chained && !(may_have_duplicates && may_have_hidden_duplicates(&ordered));
    has_memory =
        has_memory && (!is_chained || ctk_add_stream(source, ordered.items, ordered.count));
    free(ordered.items);
    if (is_chained || !has_memory)
        return has_memory;
    if (may_have_duplicates) {
        ctk_packet_ranges packets = {};
        has_memory = remove_duplicate_packets(ranges, range_count, &packets) &&
                     assemble_stream(source, packets.items, packets.count, false);
        free(packets.items);
        return has_memory;
    }
    /* The files are unrelated despite their equal identity. The merge interleaves them. */
    for (size_t begin = 0, end = 0; begin < range_count; begin = end) {
        while (end < range_count && ranges[end].file == ranges[begin].file)
            end++;
        if (!assemble_stream(source, ranges + begin, end - begin, false))
            return false;
    }
    return true;
}

/* Replaces the streams from index `first_stream` on with their concatenation. */
static bool join_streams(struct ctk_source *source, size_t first_stream)
{
    ctk_packet_ranges joined = {};
    bool has_memory = true;
    for (size_t i = first_stream; i < source->streams.count; i++)
        for (size_t j = 0; has_memory && j < source->streams.items[i].range_count; j++)
            has_memory = CTK_TRY_PUSH(nullptr, joined, source->streams.items[i].ranges[j]);
    source->streams.count = first_stream;
    has_memory = has_memory && ctk_add_stream(source, joined.items, joined.count);
    free(joined.items);
    return has_memory;
}

/* `ranges` have one stream identity. Assembles each segment, and joins them if each gives a single
 * stream. See segment_file.h. */
static bool assemble_segment_files(struct ctk_source *source, struct ctk_packet_range *ranges,
                                   size_t range_count)
{
    size_t first_stream = source->streams.count, segment_count = 0;
    for (size_t begin = 0, end = 0; begin < range_count; begin = end, segment_count++) {
        while (end < range_count &&
               ranges[end].file->first_segment == ranges[begin].file->first_segment)
            end++;
        if (!assemble_stream(source, ranges + begin, end - begin, true))
            return false;
    }
    bool can_join = segment_count > 1 && source->streams.count - first_stream == segment_count;
    return !can_join || join_streams(source, first_stream);
}

bool ctk_assemble_streams(struct ctk_source *source, ctk_packet_ranges *ranges)
{
    ctk_sort(ranges->items, ranges->count, sizeof *ranges->items, compare_by_stream_and_offset);
    for (size_t begin = 0, end = 0; begin < ranges->count; begin = end) {
        while (end < ranges->count &&
               compare_stream_identities(&ranges->items[begin], &ranges->items[end]) == 0)
            end++;
        if (!assemble_segment_files(source, ranges->items + begin, end - begin))
            return false;
    }
    return true;
}

struct ctk_seek_point ctk_get_seek_point(const struct ctk_stream *stream, uint64_t index)
{
    if (index >= ctk_get_seek_point_count(stream))
        return (struct ctk_seek_point){.range_index = stream->range_count};
    size_t low = 0, high = stream->range_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (stream->seek_points_before[middle] <= index)
            low = middle;
        else
            high = middle;
    }
    const struct ctk_packet_range *range = &stream->ranges[low];
    uint64_t packet_index = index - stream->seek_points_before[low];
    return (struct ctk_seek_point){.range_index = low,
                                   .offset = range->begin + packet_index * range->packet_size};
}
