#include "stream/time_index.h"

#include "schema/counter.h"
#include "stream/cursor.h"

enum {
    MAX_BLOCK_SIZE = 256 << 10,
    MIN_BLOCK_COUNT = 1024, /* if the stream has that many packets, so that it splits evenly */
    SAMPLED_BLOCK_COUNT = 8,
};

struct index_builder {
    struct ctk_time_index *index;
    struct ctk_stream_state state;
    struct ctk_packet_iterator packets;
    struct ctk_seek_point previous_packet;
    uint64_t block_size;
    bool may_wrap; /* a packet is irregular, and its clock may come from a narrower counter */
};

static void record_packet_times(struct index_builder *builder, int64_t begin)
{
    const struct ctk_stream_state *state = &builder->state;
    struct ctk_time_index *index = builder->index;
    int64_t end = state->has_end ? ctk_get_stream_time(state, state->end) : begin;
    index->packet_range.begin = CTK_MIN(index->packet_range.begin, begin);
    index->packet_range.end = CTK_MAX(index->packet_range.end, end);
    if (builder->packets.prefix.bits < builder->packets.prefix.content_bits)
        index->last_begin_time = CTK_MAX(index->last_begin_time, begin);
}

/* Adds the current packet, which `builder->state` has entered. Returns false if memory ran out. */
static bool add_packet(struct index_builder *builder, size_t range_index)
{
    const struct ctk_stream_state *state = &builder->state;
    const struct ctk_packet_bounds *bounds = &builder->packets.bounds;
    auto blocks = &builder->index->blocks;
    bool is_first = !blocks->count;
    struct ctk_seek_point start = {range_index, bounds->offset};
    int64_t begin = ctk_get_stream_time(state, state->begin);
    record_packet_times(builder, begin);
    if (!is_first)
        blocks->items[blocks->count - 1].is_required |= !state->is_regular;
    if (is_first || blocks->items[blocks->count - 1].size >= builder->block_size) {
        /* The first block also has whatever precedes the first valid packet. */
        struct ctk_time_block next = {is_first ? (struct ctk_seek_point){} : start,
                                      builder->previous_packet, .begin_time = begin};
        if (!CTK_TRY_PUSH(nullptr, *blocks, next))
            return false;
    }
    struct ctk_time_block *block = &blocks->items[blocks->count - 1];
    block->is_required |= !state->is_regular;
    block->size += bounds->size;
    builder->previous_packet = start;
    builder->may_wrap |= !state->is_regular && ctk_get_counter_width(state->stream_class).bits;
    return true;
}

static bool add_packets(struct index_builder *builder, const struct ctk_stream *stream)
{
    for (size_t i = 0; i < stream->range_count; i++) {
        const struct ctk_packet_range *range = &stream->ranges[i];
        ctk_packet_iterator_start(&builder->packets, range->file, range->begin, range->end);
        while (ctk_packet_iterator_next(&builder->packets, nullptr)) {
            ctk_enter_packet(&builder->state, &builder->packets, 0, nullptr);
            if (builder->state.has_begin && !add_packet(builder, i))
                return false;
        }
    }
    return !builder->packets.out_of_memory;
}

static struct ctk_time_range get_block_range(const struct ctk_time_index *index, size_t first,
                                             size_t end)
{
    const struct ctk_time_block *blocks = index->blocks.items;
    return (struct ctk_time_range){first ? blocks[first].begin_time : INT64_MIN,
                                   end < index->blocks.count ? blocks[end].begin_time : INT64_MAX};
}

/* Some producers write packet times that are unrelated to their events. Sets `*are_valid` by the
 * first events of a few blocks, and returns false if memory ran out. */
static bool validate_packet_times(const struct ctk_time_index *index,
                                  const struct ctk_stream *stream, bool *are_valid)
{
    struct ctk_cursor cursor = {.stream = stream};
    struct ctk_chunk chunk = {};
    const struct ctk_time_block *blocks = index->blocks.items;
    size_t block_count = index->blocks.count;
    for (size_t i = 1; *are_valid && !chunk.out_of_memory && i + 2 < block_count;
         i += block_count / SAMPLED_BLOCK_COUNT + 1) {
        if (blocks[i - 1].is_required || blocks[i].is_required || blocks[i + 1].is_required)
            continue;
        ctk_cursor_start_between(&cursor, blocks[i].start, blocks[i + 1].start);
        int64_t time = ctk_cursor_read_first_time(&cursor, &chunk);
        *are_valid =
            time == CTK_NO_TIME || ctk_do_ranges_overlap(get_block_range(index, i - 1, i + 2),
                                                         (struct ctk_time_range){time, time});
    }
    bool has_memory = !chunk.out_of_memory;
    ctk_chunk_free(&chunk);
    ctk_cursor_free(&cursor);
    return has_memory;
}

bool ctk_build_time_index(struct ctk_time_index *index, const struct ctk_stream *stream)
{
    *index = (struct ctk_time_index){.packet_range = CTK_NO_RANGE, .last_begin_time = CTK_NO_TIME};
    if (stream->ranges->first.begin == CTK_NO_TIME)
        return true;
    struct index_builder builder = {index,
                                    {stream->ranges->file->timing},
                                    .block_size =
                                        CTK_MIN(stream->size / MIN_BLOCK_COUNT, MAX_BLOCK_SIZE)};
    bool has_memory = add_packets(&builder, stream);
    ctk_packet_iterator_free(&builder.packets);
    /* After a wrap, a time depends on all the packets before it. */
    bool is_usable = !builder.may_wrap;
    has_memory = has_memory && validate_packet_times(index, stream, &is_usable);
    for (size_t i = 0; !is_usable && i < index->blocks.count; i++)
        index->blocks.items[i].is_required = true;
    return has_memory;
}

static bool is_block_needed(const struct ctk_time_index *index, size_t block,
                            struct ctk_time_range range)
{
    return index->blocks.items[block].is_required ||
           ctk_do_ranges_overlap(get_block_range(index, block, block + 1), range);
}

struct ctk_block_range ctk_find_time_blocks(const struct ctk_time_index *index, size_t first_block,
                                            struct ctk_time_range range, uint64_t margin_size)
{
    const struct ctk_time_block *blocks = index->blocks.items;
    size_t block_count = index->blocks.count, needed = first_block;
    while (needed < block_count && !is_block_needed(index, needed, range))
        needed++;
    struct ctk_block_range found = {needed, needed};
    if (needed == block_count)
        return found;
    for (uint64_t size = 0; found.first > first_block && size <= margin_size;)
        size += blocks[--found.first].size;
    for (uint64_t size = 0; found.end < block_count && size <= margin_size; found.end++)
        size = is_block_needed(index, found.end, range) ? 0 : size + blocks[found.end].size;
    return found;
}
