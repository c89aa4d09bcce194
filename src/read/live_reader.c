/* The merge of live input.
 *
 * Each stream's events arrive in order, but streams arrive independently. The watermark is the
 * minimum, over the starved streams, of the time before which each has no more events. The merge
 * delivers events up to the watermark, and then the reader polls its input again.
 *
 * A starved stream that blocks other events for the idle timeout, or until MAX_BUFFERED_SIZE bytes
 * are buffered, is marked idle and no longer counts. If it later has an event before the watermark,
 * that event is delivered late, and counted as an anomaly. */
#include "read/live_reader.h"

#include "base/io.h"

#include <stdlib.h>
#include <sys/eventfd.h>

enum {
    MAX_BUFFERED_SIZE = 16 << 20,  /* bytes that a starved stream can hold back */
    MAX_READ_AHEAD_SIZE = 2 << 20, /* bytes of one channel, if none of its streams is starved */
    BACKLOG_TIMEOUT_MS = 1000,
    REPLAY_TIMEOUT_MS = 2000,
    MIN_REPLAY_BYTES_PER_MS = 8 << 10, /* slower input counts as a running tracer */
};

static void record_failure(struct ctk_live_reader *live_reader, const ctk_error *error)
{
    if (live_reader->failure.status == CTK_OK)
        live_reader->failure = *error;
    live_reader->live->is_stopping = true;
}

/* Publishes the new traces, and extends everything that has an entry for each class or stream. */
static ctk_status publish_growth(struct ctk_iterator *iterator, ctk_error *error)
{
    const struct ctk_live_reader *live_reader = iterator->live_reader;
    const struct ctk_symbolization_state *symbolization = &iterator->symbolization;
    if (ctk_publish_traces(live_reader->trace_set, error) != CTK_OK ||
        (symbolization->symbolizer && symbolization->add_classes(iterator, error) != CTK_OK))
        return error->status;
    return live_reader->on_growth(live_reader->growth_context)
               ? ctk_extend_selection(iterator, error)
               : ctk_fail_memory(error);
}

/* Reads what has arrived. The trace set grows only here. */
static void poll_input(struct ctk_iterator *iterator)
{
    struct ctk_live_reader *live_reader = iterator->live_reader;
    size_t stream_count = live_reader->trace_set->source.streams.count;
    ctk_error error;
    if (ctk_live_has_ended(live_reader->live))
        return;
    live_reader->live->is_stopping = live_reader->must_stop;
    if (ctk_live_poll(live_reader->live, &error) != CTK_OK)
        record_failure(live_reader, &error);
    if (!ctk_queue_deferred_packets(live_reader->live, &live_reader->deferred)) {
        ctk_fail_memory(&error);
        record_failure(live_reader, &error);
    }
    if (publish_growth(iterator, &error) == CTK_OK &&
        (live_reader->trace_set->source.streams.count == stream_count ||
         live_reader->is_unordered || !iterator->merge ||
         ctk_require_correlation(iterator, &error) == CTK_OK))
        return;
    record_failure(live_reader, &error);
    live_reader->is_finished = true;
}

struct ctk_iterator *ctk_create_live_iterator(struct ctk_trace_set *trace_set,
                                              bool (*on_growth)(void *context), void *context)
{
    struct ctk_iterator *iterator = ctk_create_iterator(trace_set);
    if (!iterator || !(iterator->live_reader = malloc(sizeof *iterator->live_reader))) {
        ctk_destroy_iterator(iterator);
        return nullptr;
    }
    *iterator->live_reader = (struct ctk_live_reader){.trace_set = trace_set,
                                                      .live = trace_set->live,
                                                      .on_growth = on_growth,
                                                      .growth_context = context,
                                                      .blocked_since_ms = CTK_NEVER,
                                                      .stop_deadline_ms = CTK_NEVER,
                                                      .latest_time = CTK_NO_TIME,
                                                      .late_events.offset = CTK_NO_OFFSET};
    poll_input(iterator);
    return iterator;
}

void ctk_request_live_stop(struct ctk_iterator *iterator)
{
    iterator->live_reader->must_stop = true;
    eventfd_write(iterator->live_reader->live->cancel_fd, 1);
}

void ctk_iterator_set_chunk_callback(struct ctk_iterator *iterator,
                                     struct ctk_chunk_callback callback)
{
    iterator->live_reader->is_unordered = iterator->limit == UINT64_MAX;
    iterator->live_reader->chunk_callback = callback;
}

const struct ctk_cursor *ctk_iterator_get_live_cursor(const struct ctk_iterator *iterator,
                                                      size_t stream_index)
{
    return ctk_merge_get_cursor(iterator->merge, stream_index);
}

bool ctk_iterator_is_idle(const struct ctk_iterator *iterator)
{
    return iterator->live_reader->is_idle;
}

void ctk_iterator_finish(struct ctk_iterator *iterator)
{
    iterator->live_reader->is_finished = true;
}

bool ctk_wait_for_live_input(struct ctk_iterator *iterator)
{
    struct ctk_live_reader *live_reader = iterator->live_reader;
    if (iterator->merge || ctk_live_has_ended(live_reader->live))
        return false;
    ctk_live_wait(live_reader->live, CTK_NEVER);
    poll_input(iterator);
    return true;
}

/* Sets `is_ahead` on each channel that has enough unread data, so that it is not polled. */
static void throttle_channels(struct ctk_iterator *iterator)
{
    const struct ctk_live *live = iterator->live_reader->live;
    for (size_t i = 0; i < live->queues.count; i++)
        live->queues.items[i]->channel->is_ahead = false;
    for (size_t i = 0; i < live->queues.count; i++)
        live->queues.items[i]->channel->is_ahead |= !ctk_merge_is_starved(iterator->merge, i);
    for (size_t i = 0; i < live->queues.count; i++) {
        struct ctk_channel *channel = live->queues.items[i]->channel;
        bool needs_more =
            ctk_merge_is_starved(iterator->merge, i) && ctk_is_stream_merged(iterator, i);
        channel->is_ahead &= channel->routed_size - channel->retained_offset >
                             (needs_more ? MAX_BUFFERED_SIZE : MAX_READ_AHEAD_SIZE);
    }
}

/* Frees the packet ranges and the bytes that all cursors have passed. Returns the number of bytes
 * that remain buffered. */
static uint64_t release_consumed_data(struct ctk_iterator *iterator)
{
    struct ctk_live *live = iterator->live_reader->live;
    for (size_t i = 0; i < live->channels.count; i++)
        live->channels.items[i]->retained_offset = live->channels.items[i]->routed_size;
    for (size_t i = 0; i < iterator->live_reader->cursor_count; i++) {
        struct ctk_queue *queue = live->queues.items[i];
        struct ctk_cursor *cursor = ctk_merge_get_cursor(iterator->merge, i);
        ctk_packet_ranges *ranges = &queue->ranges;
        size_t consumed_count =
            ctk_is_stream_merged(iterator, i) ? cursor->next_range_index : ranges->count;
        queue->stream.range_count = ranges->count -= consumed_count;
        if (consumed_count)
            memmove(ranges->items, ranges->items + consumed_count,
                    ranges->count * sizeof *ranges->items);
        cursor->next_range_index = 0;
        for (size_t j = 0; j < ranges->count; j++)
            ctk_retain_bytes(ranges->items[j].file, ranges->items[j].begin);
        ctk_retain_bytes(cursor->packet_iterator.file, ctk_cursor_get_retained_offset(cursor));
    }
    for (size_t i = 0; i < iterator->live_reader->deferred.count; i++) {
        const struct ctk_packet_range *packet = &iterator->live_reader->deferred.items[i].range;
        ctk_retain_bytes(packet->file, packet->begin);
    }
    throttle_channels(iterator);
    return ctk_live_release_buffers(live);
}

/* Adds a cursor for each new stream, and continues those with new data. Returns false if memory ran
 * out. */
static bool wake_cursors(struct ctk_iterator *iterator, struct ctk_batch_store *store)
{
    struct ctk_live_reader *live_reader = iterator->live_reader;
    int64_t now_ms = ctk_get_monotonic_ms();
    for (size_t i = 0; i < live_reader->live->queues.count; i++) {
        struct ctk_queue *queue = live_reader->live->queues.items[i];
        if (i == live_reader->cursor_count) {
            struct ctk_cursor new_cursor = ctk_iterator_create_cursor(iterator, i);
            new_cursor.stream = &queue->stream;
            ctk_cursor_open(&new_cursor, queue->channel->file.timing,
                            ctk_get_merged_range(iterator, i, iterator->range));
            if (!ctk_merge_add_stream(iterator->merge, &new_cursor))
                return false;
            live_reader->cursor_count++;
            if (queue->is_deferred)
                ctk_resume_deferred_packet(&live_reader->deferred, queue,
                                           ctk_merge_get_cursor(iterator->merge, i));
        }
        struct ctk_cursor *cursor = ctk_merge_get_cursor(iterator->merge, i);
        ctk_update_cursor_tables(iterator, cursor);
        queue->stream.ranges = queue->ranges.items;
        queue->stream.range_count = queue->ranges.count;
        if (!ctk_update_metadata_wait(live_reader->live, queue, cursor, &live_reader->deferred))
            return false;
        /* The bytes that it has cached from a preallocated file may have been written since. */
        if (queue->has_new_data && !queue->channel->file.memory_buffer)
            ctk_packet_iterator_clear_cache(&cursor->packet_iterator);
        if (queue->has_new_data && ctk_is_stream_merged(iterator, i))
            ctk_merge_wake_stream(iterator->merge, i, store);
        queue->is_idle &= !queue->has_new_data;
        queue->updated_ms = queue->has_new_data ? now_ms : queue->updated_ms;
        queue->has_new_data = false;
    }
    return true;
}

/* What happens to the idle flag of each starved stream. */
enum idle_update { KEEP_IDLE_STATE, MARK_IDLE, MARK_ACTIVE };

/* Computes the watermark, and resumes the merge up to it. */
static void update_watermark(struct ctk_iterator *iterator, enum idle_update update)
{
    struct ctk_live_reader *live_reader = iterator->live_reader;
    const struct ctk_live *live = live_reader->live;
    int64_t watermark = INT64_MAX;
    for (size_t i = 0; i < live->channels.count; i++) {
        struct ctk_channel *channel = live->channels.items[i];
        channel->is_idle = update == KEEP_IDLE_STATE ? channel->is_idle : update == MARK_IDLE;
        if (!channel->queue && !channel->is_idle && !channel->has_ended)
            watermark = CTK_MIN(watermark, channel->inactive_until);
    }
    for (size_t i = 0; i < live_reader->cursor_count; i++) {
        struct ctk_queue *queue = live->queues.items[i];
        if (!ctk_merge_is_starved(iterator->merge, i) || !ctk_is_stream_merged(iterator, i) ||
            queue->is_deferred)
            continue;
        queue->is_idle = update == KEEP_IDLE_STATE ? queue->is_idle : update == MARK_IDLE;
        int64_t stream_watermark =
            ctk_cursor_get_watermark(ctk_merge_get_cursor(iterator->merge, i));
        if (!queue->is_idle && !queue->channel->has_ended)
            watermark =
                CTK_MIN(watermark, CTK_MAX(stream_watermark, queue->channel->inactive_until));
    }
    watermark = ctk_live_has_ended(live) ? INT64_MAX : watermark;
    live_reader->blocked_since_ms =
        watermark > live_reader->watermark ? CTK_NEVER : live_reader->blocked_since_ms;
    live_reader->watermark = watermark;
    ctk_merge_resume(iterator->merge, live_reader->is_unordered ? INT64_MAX : watermark);
}

/* A file that has not grown is idle even while it has events left. Otherwise each file would get
 * its own timeout, one after another. This does not apply to a memory buffer, which may have no new
 * data only because it is full. */
static void mark_idle_streams(struct ctk_iterator *iterator)
{
    const struct ctk_live *live = iterator->live_reader->live;
    int64_t now_ms = ctk_get_monotonic_ms();
    for (size_t i = 0; i < live->queues.count; i++) {
        struct ctk_queue *queue = live->queues.items[i];
        queue->is_idle |= !queue->channel->file.memory_buffer &&
                          now_ms >= queue->updated_ms + live->idle_timeout_ms;
    }
    update_watermark(iterator, MARK_IDLE);
}

/* Whether a beacon or an event is after the end of the range. The event's packet must end after it
 * too, so that one corrupt timestamp does not end the reading. */
static bool has_passed_range(const struct ctk_iterator *iterator)
{
    const struct ctk_live *live = iterator->live_reader->live;
    int64_t end = iterator->range.end;
    for (size_t i = 0; end < CTK_TIME_MAX && i < live->channels.count; i++)
        if (live->channels.items[i]->inactive_until > end)
            return true;
    for (size_t i = 0; end < CTK_TIME_MAX && i < iterator->live_reader->cursor_count; i++) {
        const struct ctk_stream_state *state = &ctk_merge_get_cursor(iterator->merge, i)->state;
        if (state->has_event && state->latest_time > end &&
            (!state->has_end || ctk_cycles_to_time(state->stream_class->clock, state->end,
                                                   state->timing.offset_ns) > end))
            return true;
    }
    return false;
}

/* Time can restart later in the input, so a stored capture is read to its end, like its file. It
 * differs from a running tracer only in that it arrives quickly. Returns the time left to wait. */
static int64_t get_replay_timeout_ms(const struct ctk_live_reader *live_reader)
{
    for (size_t i = 0; i < live_reader->live->inputs.count; i++)
        if (live_reader->live->inputs.items[i]->may_replay &&
            !live_reader->live->inputs.items[i]->has_ended)
            return REPLAY_TIMEOUT_MS - live_reader->replay_wait_ms;
    return 0;
}

static void credit_replayed_bytes(struct ctk_live_reader *live_reader)
{
    uint64_t credit_ms =
        (live_reader->live->replay_size - live_reader->replay_size) / MIN_REPLAY_BYTES_PER_MS;
    live_reader->replay_size += credit_ms * MIN_REPLAY_BYTES_PER_MS;
    live_reader->replay_wait_ms = live_reader->is_past_range
                                      ? CTK_MAX(live_reader->replay_wait_ms - (int64_t)credit_ms, 0)
                                      : 0;
}

/* Polls the input, and advances the watermark as far as possible. */
static void advance_live_input(struct ctk_iterator *iterator, struct ctk_batch_store *store)
{
    struct ctk_live_reader *live_reader = iterator->live_reader;
    bool is_full = live_reader->cursor_count == live_reader->live->queues.count &&
                   release_consumed_data(iterator) > MAX_BUFFERED_SIZE;
    poll_input(iterator);
    if (!live_reader->is_finished && !wake_cursors(iterator, store)) {
        ctk_fail_memory(&live_reader->failure);
        live_reader->is_finished = true;
    }
    bool is_past_range = has_passed_range(iterator);
    update_watermark(iterator, KEEP_IDLE_STATE);
    if (!is_past_range && ctk_merge_is_empty(iterator->merge)) {
        live_reader->blocked_since_ms = CTK_NEVER;
        update_watermark(iterator, MARK_ACTIVE);
    } else if (!ctk_merge_can_continue(iterator->merge)) {
        live_reader->blocked_since_ms =
            CTK_MIN(live_reader->blocked_since_ms, ctk_get_monotonic_ms());
        if (is_full || ctk_get_monotonic_ms() >=
                           live_reader->blocked_since_ms + live_reader->live->idle_timeout_ms)
            mark_idle_streams(iterator);
    }
    live_reader->is_past_range = is_past_range;
    credit_replayed_bytes(live_reader);
    if (live_reader->is_finished || !ctk_merge_is_empty(iterator->merge))
        return;
    bool has_ended = ctk_live_has_ended(live_reader->live);
    live_reader->has_ended_at_range = !has_ended && is_past_range &&
                                      live_reader->watermark > iterator->range.end &&
                                      get_replay_timeout_ms(live_reader) <= 0;
    live_reader->is_finished = has_ended || live_reader->has_ended_at_range;
}

static void count_late_events(struct ctk_live_reader *live_reader,
                              const struct ctk_batch_store *store)
{
    for (size_t i = 0;
         live_reader->cursor_count > 1 && !live_reader->is_unordered && i < store->count; i++) {
        const ctk_event *event = store->events[i];
        if (event->timestamp >= live_reader->latest_time)
            live_reader->latest_time = event->timestamp;
        else if (event->timestamp != CTK_NO_TIME && !live_reader->late_events.count++)
            live_reader->late_events.path = event->packet->path;
    }
    if (store->count)
        live_reader->latest_time =
            CTK_MAX(live_reader->latest_time, store->events[store->count - 1]->timestamp);
}

/* After a stop request, the unread part of followed files is read for at most
 * BACKLOG_TIMEOUT_MS. */
static void check_stop_deadline(struct ctk_iterator *iterator, struct ctk_batch_store *store)
{
    struct ctk_live_reader *live_reader = iterator->live_reader;
    if (!live_reader->must_stop || !live_reader->live->followed_paths.count)
        return;
    live_reader->stop_deadline_ms =
        CTK_MIN(live_reader->stop_deadline_ms, ctk_get_monotonic_ms() + BACKLOG_TIMEOUT_MS);
    live_reader->is_finished = ctk_get_monotonic_ms() >= live_reader->stop_deadline_ms;
    if (live_reader->is_finished)
        ctk_add_diagnostic(&store->diagnostics,
                           (ctk_notice){CTK_NOTICE_WARNING,
                                        .path = live_reader->live->followed_paths.items[0],
                                        .offset = CTK_NO_OFFSET, .index = store->count},
                           "stopped before the end of what has been written");
}

bool ctk_is_live_batch_ready(const struct ctk_iterator *iterator)
{
    return iterator->merge && !iterator->live_reader->is_finished &&
           ctk_merge_can_continue(iterator->merge);
}

/* Returns true once the merge can continue. Returns false if the batch must be delivered without
 * events: it has diagnostics, the input has just become idle, or the wait was interrupted. */
static bool wait_for_events(struct ctk_iterator *iterator, struct ctk_batch_store *store)
{
    struct ctk_live_reader *live_reader = iterator->live_reader;
    for (;;) {
        advance_live_input(iterator, store);
        ctk_diagnostics_append(&store->diagnostics, &live_reader->trace_set->source.diagnostics);
        ctk_diagnostics_clear(&live_reader->trace_set->source.diagnostics);
        ctk_deliver_own_diagnostics(iterator, store);
        bool was_idle = live_reader->is_idle;
        live_reader->is_idle = !ctk_is_live_batch_ready(iterator) && !store->diagnostics.list.count;
        if (!live_reader->is_idle || !was_idle || live_reader->is_finished)
            return ctk_is_live_batch_ready(iterator);
        int64_t deadline = live_reader->blocked_since_ms == CTK_NEVER
                               ? CTK_NEVER
                               : live_reader->blocked_since_ms + live_reader->live->idle_timeout_ms;
        int64_t start_ms = ctk_get_monotonic_ms(),
                replay_timeout_ms = get_replay_timeout_ms(live_reader);
        if (live_reader->is_past_range && replay_timeout_ms > 0)
            deadline = CTK_MIN(deadline, start_ms + replay_timeout_ms);
        bool is_interrupted = !ctk_live_wait(live_reader->live, deadline);
        live_reader->replay_wait_ms +=
            live_reader->is_past_range ? ctk_get_monotonic_ms() - start_ms : 0;
        if (is_interrupted)
            return false;
    }
}

/* Adds the final diagnostics. If the input failed after some events, the failure is reported as
 * corruption instead of as an error, so that outputs are completed. */
static void finish_live_input(struct ctk_iterator *iterator, struct ctk_batch_store *store)
{
    struct ctk_live_reader *live_reader = iterator->live_reader;
    ctk_error *failure = &live_reader->failure;
    ctk_report_deferred_packets(&live_reader->deferred, &store->diagnostics, store->count);
    if (live_reader->has_ended_at_range)
        ctk_add_diagnostic(
            &store->diagnostics,
            (ctk_notice){CTK_NOTICE_WARNING, .path = live_reader->live->first_input,
                         .offset = CTK_NO_OFFSET, .index = store->count},
            "stopped reading at the end of the time range (-e), before the end of the "
            "input; if its clock restarts, later events in the range are missing");
    ctk_merge_finish(iterator->merge, live_reader->late_events, store);
    if (failure->status == CTK_OK && !live_reader->trace_set->source.traces.count)
        ctk_fail(failure, CTK_ERR_NO_TRACE, "%s: no trace came", live_reader->live->first_input);
    if (failure->status == CTK_OK || failure->status == CTK_ERR_MEMORY ||
        !iterator->delivered_count)
        return;
    ctk_add_diagnostic(&store->diagnostics,
                       (ctk_notice){CTK_NOTICE_DAMAGE, .path = live_reader->live->first_input,
                                    .offset = CTK_NO_OFFSET, .index = store->count},
                       "stopped early: %s",
                       ctk_skip_path_prefix(failure->message, live_reader->live->first_input));
    failure->status = CTK_OK;
}

static ctk_status start_live_merge(struct ctk_iterator *iterator, ctk_error *error)
{
    const struct ctk_live_reader *live_reader = iterator->live_reader;
    if (!live_reader->is_unordered && ctk_require_correlation(iterator, error) != CTK_OK)
        return error->status;
    iterator->merge = ctk_merge_create_live(live_reader->chunk_callback);
    return iterator->merge ? CTK_OK : ctk_fail_memory(error);
}

bool ctk_fill_live_batch(struct ctk_iterator *iterator, struct ctk_batch_store *store,
                         ctk_error *error)
{
    struct ctk_live_reader *live_reader = iterator->live_reader;
    if (!iterator->merge && start_live_merge(iterator, error) != CTK_OK)
        return false;
    if (live_reader->is_finished) {
        *error = live_reader->failure;
        return false;
    }
    if (ctk_is_live_batch_ready(iterator) || wait_for_events(iterator, store)) {
        if (ctk_merge_batch(iterator, store, &(bool){}, error) != CTK_OK)
            return false;
        count_late_events(live_reader, store);
        if (!ctk_merge_can_continue(iterator->merge))
            update_watermark(iterator, KEEP_IDLE_STATE);
        check_stop_deadline(iterator, store);
    }
    live_reader->is_finished |= iterator->delivered_count >= iterator->limit;
    if (live_reader->is_finished)
        finish_live_input(iterator, store);
    return true;
}
