/* Positioning a cursor in its stream. */
#include "stream/cursor.h"
#include "stream/event_model.h"

enum { FIRST_EVENT_READ_SIZE = 512 };

static bool probe_seek_point(struct ctk_cursor *cursor, struct ctk_seek_point point)
{
    return ctk_packet_iterator_probe(&cursor->packet_iterator,
                                     cursor->stream->ranges[point.range_index].file, point.offset);
}

static bool probe_packet_before(struct ctk_cursor *cursor, struct ctk_seek_point point)
{
    const struct ctk_packet_range *range = &cursor->stream->ranges[point.range_index];
    if (point.offset > range->begin)
        return probe_seek_point(
            cursor, (struct ctk_seek_point){point.range_index, point.offset - range->packet_size});
    return point.range_index &&
           probe_seek_point(cursor, (struct ctk_seek_point){point.range_index - 1,
                                                            range[-1].last_packet_offset});
}

static void move_cursor(struct ctk_cursor *cursor, struct ctk_seek_point start,
                        struct ctk_seek_point stop)
{
    cursor->stop = stop;
    cursor->next_range_index = start.range_index;
    cursor->next_offset = start.offset;
    cursor->progress_offset = cursor->undecodable_packet_count = 0;
    cursor->packet_iterator.offset = cursor->packet_iterator.stop_offset = 0;
}

void ctk_cursor_start_between(struct ctk_cursor *cursor, struct ctk_seek_point start,
                              struct ctk_seek_point stop)
{
    cursor->range = CTK_ALL_TIME;
    cursor->timing = cursor->stream->ranges->file->timing;
    cursor->remaining_event_count = UINT64_MAX;
    cursor->seek = (struct ctk_seek_state){};
    cursor->state = (struct ctk_stream_state){cursor->timing};
    cursor->in_packet = cursor->is_finished = cursor->has_reported_padding = false;
    cursor->typical_step = cursor->packet_count = 0;
    cursor->bytes_per_event = cursor->unknown_id_count = 0;
    cursor->has_delivered_event = false;
    ctk_destroy_event_model(cursor->alignment.model);
    cursor->alignment = (struct ctk_alignment_state){};
    move_cursor(cursor, start, stop);
}

void ctk_start_packet_cursor(struct ctk_packet_cursor *packet_cursor,
                             const struct ctk_packet_iterator *packets)
{
    uint64_t offset = packets->bounds.offset;
    packet_cursor->range = (struct ctk_packet_range){packets->file, offset, offset + 1};
    packet_cursor->stream = (struct ctk_stream){&packet_cursor->range, .range_count = 1};
    packet_cursor->cursor.stream = &packet_cursor->stream;
    ctk_cursor_start_between(&packet_cursor->cursor, (struct ctk_seek_point){},
                             (struct ctk_seek_point){1});
}

void ctk_cursor_start(struct ctk_cursor *cursor, uint64_t first, uint64_t last)
{
    struct ctk_seek_point start = ctk_get_seek_point(cursor->stream, first);
    ctk_cursor_start_between(cursor, start, ctk_get_seek_point(cursor->stream, last));
    /* Loss counters are relative to the previous packet, so that one is needed too. */
    if (start.range_index < cursor->stream->range_count && probe_packet_before(cursor, start))
        ctk_resume_after_packet(&cursor->state, &cursor->packet_iterator);
}

void ctk_cursor_open(struct ctk_cursor *cursor, struct ctk_timing timing,
                     struct ctk_time_range range)
{
    cursor->range = range;
    cursor->timing = cursor->state.timing = timing;
    cursor->remaining_event_count = UINT64_MAX;
    cursor->stop.range_index = SIZE_MAX;
}

uint64_t ctk_cursor_get_retained_offset(const struct ctk_cursor *cursor)
{
    const struct ctk_packet_iterator *packets = &cursor->packet_iterator;
    if (cursor->in_packet)
        return packets->bounds.offset + (ctk_packet_has_size(cursor) ? 0 : cursor->position / 8);
    return packets->offset < packets->stop_offset ? packets->offset : UINT64_MAX;
}

int64_t ctk_cursor_get_watermark(const struct ctk_cursor *cursor)
{
    const struct ctk_stream_state *state = &cursor->state;
    if (!state->has_packet || !state->stream_class->clock)
        return INT64_MAX;
    uint64_t cycles =
        state->has_end && !cursor->in_packet ? CTK_MAX(state->clock, state->end) : state->clock;
    return CTK_MAX(ctk_get_stream_time(state, cycles),
                   ctk_get_discontinuity(state, 0).min_order_time);
}

bool ctk_cursor_can_split(struct ctk_cursor *cursor, uint64_t point_index)
{
    struct ctk_seek_point start = ctk_get_seek_point(cursor->stream, point_index);
    return cursor->stream->is_monotonic && probe_packet_before(cursor, start) &&
           probe_seek_point(cursor, start);
}

int64_t ctk_cursor_read_first_time(struct ctk_cursor *cursor, struct ctk_chunk *scratch)
{
    do
        ctk_cursor_fill(cursor, scratch, FIRST_EVENT_READ_SIZE);
    while (!scratch->events.count && !scratch->is_last && !scratch->out_of_memory);
    return scratch->events.count ? scratch->events.items->timestamp : CTK_NO_TIME;
}

static bool may_have_mapping_events(const struct ctk_cursor *cursor)
{
    const struct ctk_stream *stream = cursor->stream;
    if (!cursor->is_mapping_class)
        return false;
    const struct ctk_schema *previous_schema = nullptr;
    for (size_t i = 0; i < stream->range_count;
         previous_schema = stream->ranges[i++].file->schema) {
        const struct ctk_schema *schema = stream->ranges[i].file->schema;
        for (size_t j = 0; schema != previous_schema && j < schema->event_classes.count; j++)
            if (cursor->is_mapping_class[schema->event_classes.items[j]->index])
                return true;
    }
    return false;
}

void ctk_cursor_seek(struct ctk_cursor *cursor, struct ctk_time_range range)
{
    const struct ctk_stream *stream = cursor->stream;
    struct ctk_seek_point end = {stream->range_count};
    struct ctk_time_range needed = range;
    if (may_have_mapping_events(cursor))
        needed.begin = INT64_MIN;
    bool can_skip = ctk_cursor_can_skip(cursor), is_empty = needed.begin > needed.end;
    ctk_cursor_start_between(cursor, can_skip || is_empty ? end : (struct ctk_seek_point){}, end);
    cursor->range = range;
    if (can_skip && !is_empty)
        cursor->seek = (struct ctk_seek_state){cursor->time_index, needed};
}

void ctk_cursor_skip_prefix(struct ctk_cursor *cursor, int64_t time)
{
    struct ctk_seek_state *seek = &cursor->seek;
    if (seek->index && !may_have_mapping_events(cursor))
        seek->first_block =
            ctk_find_time_blocks(seek->index, 0, (struct ctk_time_range){time, INT64_MAX},
                                 cursor->seek_margin_size)
                .first;
}

bool ctk_cursor_skip_blocks(struct ctk_cursor *cursor)
{
    struct ctk_seek_state *seek = &cursor->seek;
    if (!seek->index)
        return false;
    const struct ctk_time_block *blocks = seek->index->blocks.items;
    struct ctk_block_range next =
        ctk_find_time_blocks(seek->index, CTK_MAX(seek->first_block, seek->next_block), seek->range,
                             cursor->seek_margin_size);
    if (next.first == next.end)
        return false;
    move_cursor(cursor, blocks[next.first].start,
                next.end < seek->index->blocks.count
                    ? blocks[next.end].start
                    : (struct ctk_seek_point){cursor->stream->range_count});
    if (next.first > seek->next_block &&
        probe_seek_point(cursor, blocks[next.first].previous_packet))
        ctk_resume_after_packet(&cursor->state, &cursor->packet_iterator);
    seek->next_block = next.end;
    return true;
}
