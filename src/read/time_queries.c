/* Queries about the clocks and the time ranges of an iterator's streams. */
#include "read/live_reader.h"
#include "read/reader.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SCAN_READ_SIZE = 64 << 10 };

static const char *describe_origin(const struct ctk_clock_class *clock)
{
    return clock->is_unix_epoch ? "from the Unix epoch"
           : clock->origin.uid  ? "from an origin of its own"
                                : "from an unknown origin";
}

ctk_status ctk_require_correlation(const struct ctk_iterator *iterator, ctk_error *error)
{
    const struct ctk_trace_set *trace_set = iterator->trace_set;
    if (trace_set->options.force_correlate)
        return CTK_OK;
    const struct ctk_packet_range *first = nullptr;
    for (size_t i = 0; i < trace_set->source.streams.count; i++) {
        const struct ctk_packet_range *range = trace_set->source.streams.items[i].ranges;
        if (!range->stream_class || !range->stream_class->clock ||
            !ctk_iterator_selects_stream(iterator, i))
            continue;
        first = first ? first : range;
        const struct ctk_clock_class *a = first->stream_class->clock,
                                     *b = range->stream_class->clock;
        /* The archives of one trace group each declare the clock again. */
        if (ctk_can_correlate_clocks(a, b) ||
            (first->file->group == range->file->group && strcmp(a->id, b->id) == 0))
            continue;
        return ctk_fail(error, CTK_ERR_CLOCKS,
                        "clock `%s` of %s (%s) and clock `%s` of %s (%s) can't be correlated; "
                        "--clock-force-correlate merges them anyway",
                        a->id, first->file->path, describe_origin(a), b->id, range->file->path,
                        describe_origin(b));
    }
    return CTK_OK;
}

ctk_status ctk_require_clocks(const struct ctk_iterator *iterator, ctk_error *error)
{
    for (size_t i = 0; i < iterator->trace_set->source.streams.count; i++) {
        const struct ctk_packet_range *range = iterator->trace_set->source.streams.items[i].ranges;
        if (range->stream_class && !range->stream_class->clock &&
            ctk_iterator_selects_stream(iterator, i))
            return ctk_fail(error, CTK_ERR_CLOCKS,
                            "%s: the stream has no clock, so it can't be cut by time",
                            range->file->path);
    }
    return CTK_OK;
}

/* One job on each stream of an iterator, in parallel. */
struct stream_jobs {
    const struct ctk_iterator *iterator;
    struct ctk_time_range *ranges; /* the results, by stream */
    bool needs_begin, needs_end;
    atomic_bool out_of_memory;
};

/* Widens `*extent` to each event in the packets that a seek to `range` reads. */
static void scan_event_times(struct ctk_cursor *cursor, struct ctk_chunk *chunk,
                             struct ctk_time_range range, struct ctk_time_range *event_range)
{
    ctk_cursor_seek(cursor, range);
    cursor->range = CTK_ALL_TIME;
    do {
        ctk_cursor_fill(cursor, chunk, SCAN_READ_SIZE);
        for (size_t i = 0; i < chunk->events.count; i++) {
            event_range->begin = CTK_MIN(event_range->begin, chunk->events.items[i].timestamp);
            event_range->end = CTK_MAX(event_range->end, chunk->events.items[i].timestamp);
        }
    } while (!chunk->is_last && !chunk->out_of_memory);
}

/* Finds the times of the earliest and the latest event of a stream. */
static void find_event_range(void *context, size_t stream_index)
{
    struct stream_jobs *jobs = context;
    struct ctk_time_range *event_range = &jobs->ranges[stream_index];
    struct ctk_cursor cursor = ctk_iterator_create_cursor(jobs->iterator, stream_index);
    const struct ctk_stream_class *stream_class = cursor.stream->ranges->stream_class;
    *event_range = CTK_NO_RANGE;
    if (!stream_class || !stream_class->clock)
        return;
    struct ctk_chunk chunk = {};
    cursor.predicates = nullptr;
    if (ctk_cursor_can_skip(&cursor)) {
        ctk_cursor_seek(&cursor, CTK_ALL_TIME);
        int64_t first_time = ctk_cursor_read_first_time(&cursor, &chunk);
        if (jobs->needs_begin && !chunk.out_of_memory)
            scan_event_times(&cursor, &chunk, (struct ctk_time_range){INT64_MIN, first_time},
                             event_range);
        int64_t last_time = CTK_MAX(first_time, cursor.time_index->last_begin_time);
        if (jobs->needs_end && !chunk.out_of_memory)
            scan_event_times(&cursor, &chunk, (struct ctk_time_range){last_time, INT64_MAX},
                             event_range);
    } else {
        scan_event_times(&cursor, &chunk, CTK_ALL_TIME, event_range);
    }
    if (chunk.out_of_memory)
        jobs->out_of_memory = true;
    ctk_chunk_free(&chunk);
    ctk_cursor_free(&cursor);
}

/* Returns the range of each stream's events, on the heap; CTK_NO_RANGE for one without times. Only
 * the requested bounds are exact. */
static struct ctk_time_range *find_event_ranges(const struct ctk_iterator *iterator,
                                                bool needs_begin, bool needs_end, ctk_error *error)
{
    if (ctk_build_time_indexes(iterator->trace_set, error) != CTK_OK)
        return nullptr;
    size_t stream_count = iterator->trace_set->source.streams.count;
    struct stream_jobs jobs = {iterator, calloc(stream_count + 1, sizeof *jobs.ranges), needs_begin,
                               needs_end};
    if (jobs.ranges)
        ctk_pool_for_each(iterator->trace_set->pool, stream_count, find_event_range, &jobs);
    if (jobs.ranges && !jobs.out_of_memory)
        return jobs.ranges;
    free(jobs.ranges);
    ctk_fail_reading(&iterator->trace_set->source, error);
    return nullptr;
}

/* Sets `*begin` to the time of the earliest first event among those that have arrived. */
static ctk_status find_live_begin(const struct ctk_iterator *iterator, int64_t *begin,
                                  ctk_error *error)
{
    const struct ctk_live *live = iterator->trace_set->live;
    struct ctk_chunk chunk = {};
    for (size_t i = 0; i < live->queues.count && !chunk.out_of_memory; i++) {
        const ctk_packet_ranges *ranges = &live->queues.items[i]->ranges;
        struct ctk_cursor cursor = ctk_iterator_create_cursor(iterator, i);
        cursor.stream = &(struct ctk_stream){ranges->items, .range_count = ranges->count};
        cursor.predicates = nullptr;
        ctk_cursor_open(&cursor, ranges->items->file->timing, CTK_ALL_TIME);
        int64_t time = ctk_cursor_read_first_time(&cursor, &chunk);
        if (time != CTK_NO_TIME && (*begin == CTK_NO_TIME || time < *begin))
            *begin = time;
        ctk_cursor_free(&cursor);
    }
    ctk_status status =
        chunk.out_of_memory ? ctk_fail_reading(&iterator->trace_set->source, error) : CTK_OK;
    ctk_chunk_free(&chunk);
    return status;
}

static ctk_status wait_for_live_start_time(struct ctk_iterator *iterator, int64_t *begin,
                                           ctk_error *error)
{
    if (ctk_require_unstarted(iterator, error) != CTK_OK)
        return error->status;
    do
        if (find_live_begin(iterator, begin, error) != CTK_OK)
            return error->status;
    while (*begin == CTK_NO_TIME && ctk_require_clocks(iterator, error) == CTK_OK &&
           ctk_wait_for_live_input(iterator));
    return CTK_OK;
}

ctk_status ctk_reader_time_range(ctk_reader *reader, int64_t *begin, int64_t *end, ctk_error *error)
{
    struct ctk_iterator *iterator = ctk_get_iterator(reader);
    if (begin)
        *begin = CTK_NO_TIME;
    if (end)
        *end = CTK_NO_TIME;
    if (iterator->live_reader)
        return begin ? wait_for_live_start_time(iterator, begin, error) : CTK_OK;
    struct ctk_time_range *ranges = find_event_ranges(iterator, begin, end, error);
    if (!ranges)
        return error->status;
    struct ctk_time_range total = CTK_NO_RANGE;
    for (size_t i = 0; i < iterator->trace_set->source.streams.count; i++)
        total = (struct ctk_time_range){CTK_MIN(total.begin, ranges[i].begin),
                                        CTK_MAX(total.end, ranges[i].end)};
    free(ranges);
    if (begin && total.begin <= total.end)
        *begin = total.begin;
    if (end)
        *end = total.end;
    return CTK_OK;
}

/* Returns the time in which a stream is active: from its packets' times, and from its events, which
 * may lie outside those. */
static struct ctk_time_range get_active_range(const struct ctk_iterator *iterator,
                                              size_t stream_index, struct ctk_time_range events)
{
    struct ctk_time_range packets =
        iterator->has_segment ? CTK_NO_RANGE
                              : ctk_get_time_index(iterator->trace_set, stream_index)->packet_range;
    struct ctk_time_range active = {CTK_MIN(packets.begin, events.begin),
                                    CTK_MAX(packets.end, events.end)};
    return active.begin <= active.end ? active : CTK_ALL_TIME;
}

ctk_status ctk_intersect_streams(const struct ctk_iterator *iterator, struct ctk_time_range *ranges,
                                 ctk_error *error)
{
    struct ctk_time_range *event_ranges = ctk_require_clocks(iterator, error) == CTK_OK
                                              ? find_event_ranges(iterator, true, true, error)
                                              : nullptr;
    if (!event_ranges)
        return error->status;
    const struct ctk_stream *streams = iterator->trace_set->source.streams.items;
    size_t count = iterator->trace_set->source.streams.count;
    for (size_t first = 0, next = 0; first < count; first = next) {
        struct ctk_time_range common = iterator->range;
        for (; next < count && streams[next].group == streams[first].group; next++) {
            struct ctk_time_range active = get_active_range(iterator, next, event_ranges[next]);
            common.begin = CTK_MAX(common.begin, active.begin);
            common.end = CTK_MIN(common.end, active.end);
        }
        for (size_t i = first; i < next; i++)
            ranges[i] = common;
    }
    free(event_ranges);
    return CTK_OK;
}

ctk_status ctk_require_segment(const struct ctk_trace_set *trace_set, uint32_t segment,
                               ctk_error *error)
{
    struct ctk_chunk chunk = {};
    uint32_t max_segment = 0;
    size_t stream_count = trace_set->live ? 0 : trace_set->source.streams.count;
    for (size_t i = 0; i < stream_count && max_segment < segment && !chunk.out_of_memory; i++) {
        struct ctk_cursor cursor = ctk_create_stream_cursor(trace_set, i);
        ctk_cursor_start(&cursor, 0, ctk_get_seek_point_count(cursor.stream));
        do
            ctk_cursor_fill(&cursor, &chunk, SCAN_READ_SIZE);
        while (cursor.state.segment < segment && !chunk.is_last && !chunk.out_of_memory);
        max_segment = CTK_MAX(max_segment, cursor.state.segment);
        ctk_cursor_free(&cursor);
    }
    ctk_status status = chunk.out_of_memory ? ctk_fail_reading(&trace_set->source, error) : CTK_OK;
    ctk_chunk_free(&chunk);
    if (status != CTK_OK || trace_set->live || max_segment >= segment)
        return status;
    return ctk_fail(error, CTK_ERR_ARGUMENT,
                    "no stream has segment %" PRIu32 "; the first is 0 and the last is %" PRIu32,
                    segment, max_segment);
}
