/* Validation. Each stream is split at seek points into partitions, which worker threads decode in
 * parallel without merging. A ring of partitions is in flight; the calling thread finishes them in
 * order, so the diagnostics do not depend on the number of threads. */
#include "read/reader.h"

#include <ctfkit/check.h>
#include <stdlib.h>

/* A window and its events fit in a core's private cache. */
constexpr size_t WINDOW_SIZE = 64 << 10;
constexpr uint64_t PARTITION_SIZE = 2 << 20;
constexpr size_t PARTITIONS_PER_JOB = 4;
/* decode_partition pauses at either threshold. */
constexpr size_t DIAGNOSTIC_THRESHOLD = 1024;
constexpr uint64_t PROGRESS_THRESHOLD = 32 * PARTITION_SIZE;

struct partition {
    struct ctk_task task; /* first, so that the task can be cast to its partition */
    struct ctk_cursor cursor;
    struct ctk_chunk chunk;
    /* These three are what has not been reported yet. */
    struct ctk_diagnostics diagnostics;
    uint64_t event_count, byte_count;
    bool continues_stream; /* it is not the first partition of its stream */
};

struct checker {
    const struct ctk_trace_set *trace_set;
    const ctk_listener *listener;
    ctk_totals *totals;
    size_t next_stream_index; /* where the next partition starts */
    uint64_t next_seek_point;
    uint64_t checked_byte_count;
    int64_t latest_time; /* in the finished partitions of the current stream */
    struct ctk_anomalies anomalies;
};

/* Pausing bounds the memory for diagnostics and the interval between progress reports. The calling
 * thread then decodes the rest, in finish_partition. */
static void decode_partition(struct ctk_task *task)
{
    struct partition *partition = (struct partition *)task;
    struct ctk_chunk *chunk = &partition->chunk;
    do {
        ctk_cursor_fill(&partition->cursor, chunk, WINDOW_SIZE);
        partition->event_count += chunk->events.count;
        partition->byte_count += chunk->progress;
        ctk_diagnostics_append(&partition->diagnostics, &chunk->diagnostics);
    } while (!chunk->is_last && !chunk->out_of_memory &&
             partition->diagnostics.list.count < DIAGNOSTIC_THRESHOLD &&
             partition->byte_count < PROGRESS_THRESHOLD);
}

/* Submits the next partition. Returns false if there is none. */
static bool start_partition(struct checker *checker, struct partition *partition)
{
    const struct ctk_source *source = &checker->trace_set->source;
    if (checker->next_stream_index == source->streams.count)
        return false;
    const struct ctk_stream *stream = &source->streams.items[checker->next_stream_index];
    uint64_t seek_point_count = ctk_get_seek_point_count(stream);
    uint64_t stride = CTK_MAX(seek_point_count / (stream->size / PARTITION_SIZE + 1), 1);
    uint64_t begin = checker->next_seek_point, end = begin;
    partition->cursor.stream = stream;
    do
        end += stride;
    while (end < seek_point_count && !ctk_cursor_can_split(&partition->cursor, end));
    checker->next_seek_point = end < seek_point_count ? end : 0;
    checker->next_stream_index += end >= seek_point_count;
    partition->continues_stream = begin > 0;
    ctk_cursor_start(&partition->cursor, begin, end);
    ctk_pool_submit(checker->trace_set->pool, &partition->task);
    return true;
}

/* Adds `diagnostics` to the totals, and passes them to the listener. */
static void report_diagnostics(struct checker *checker, const struct ctk_diagnostics *diagnostics)
{
    ctk_totals *totals = checker->totals;
    for (size_t i = 0; i < diagnostics->list.count; i++) {
        const ctk_notice *diagnostic = &diagnostics->list.items[i];
        totals->violations += diagnostic->violation;
        if (diagnostic->kind == CTK_NOTICE_DAMAGE)
            totals->skipped_bytes += diagnostic->count;
        else if (diagnostic->kind == CTK_NOTICE_DISCARDED_EVENTS)
            totals->discarded_events += diagnostic->count;
        else if (diagnostic->kind == CTK_NOTICE_LOST_PACKETS)
            totals->lost_packets += diagnostic->count;
    }
    ctk_report_diagnostics(checker->listener, diagnostics->list.items, diagnostics->list.count);
}

static void check_default_ids(struct partition *partition)
{
    const struct ctk_packet_range *range = partition->cursor.stream->ranges;
    const char *mismatch =
        range->stream_class ? ctk_describe_default_id_mismatch(range->stream_class) : nullptr;
    if (mismatch)
        ctk_add_diagnostic(
            &partition->diagnostics,
            (ctk_notice){CTK_QUIET_VIOLATION, .path = range->file->path, .offset = CTK_NO_OFFSET},
            "%s", mismatch);
}

/* A cursor sees only its own partition, so the time order across partitions is checked here. */
static void check_time_order(struct checker *checker, const struct partition *partition)
{
    const struct ctk_cursor *cursor = &partition->cursor;
    if (!partition->continues_stream)
        checker->latest_time = CTK_NO_TIME;
    if (!cursor->state.has_event)
        return;
    if (cursor->state.first_time < checker->latest_time && !cursor->state.segment) {
        struct ctk_anomaly_counter anomaly = cursor->state.first_event;
        anomaly.backward_ns = (uint64_t)checker->latest_time - (uint64_t)cursor->state.first_time;
        ctk_count_anomaly(&checker->anomalies, CTK_ANOMALY_OUT_OF_ORDER, &anomaly);
    }
    checker->latest_time = cursor->state.latest_time;
}

/* Returns false if memory runs out. */
static bool finish_partition(struct checker *checker, struct partition *partition)
{
    ctk_pool_wait(checker->trace_set->pool, &partition->task);
    if (!partition->continues_stream && partition->event_count)
        check_default_ids(partition);
    for (;; decode_partition(&partition->task)) {
        if (partition->chunk.out_of_memory || partition->diagnostics.out_of_memory)
            return false;
        report_diagnostics(checker, &partition->diagnostics);
        ctk_diagnostics_clear(&partition->diagnostics);
        checker->totals->events += partition->event_count;
        checker->checked_byte_count += partition->byte_count;
        partition->event_count = partition->byte_count = 0;
        ctk_report_progress(checker->listener, checker->checked_byte_count,
                            checker->trace_set->size);
        if (partition->chunk.is_last)
            break;
    }
    check_time_order(checker, partition);
    ctk_cursor_add_anomalies(&partition->cursor, &checker->anomalies);
    checker->totals->packets += partition->cursor.packet_count;
    return true;
}

/* Returns false if memory runs out. */
static bool check_streams(struct checker *checker, struct partition *ring, size_t ring_size)
{
    size_t started_count = 0;
    while (started_count < ring_size && start_partition(checker, &ring[started_count]))
        started_count++;
    for (size_t finished_count = 0; finished_count < started_count; finished_count++) {
        struct partition *partition = &ring[finished_count % ring_size];
        if (!finish_partition(checker, partition))
            return false;
        started_count += start_partition(checker, partition);
    }
    struct ctk_diagnostics *diagnostics = &ring->diagnostics;
    ctk_report_anomalies(&checker->anomalies, diagnostics);
    report_diagnostics(checker, diagnostics);
    return !diagnostics->out_of_memory;
}

ctk_status ctk_check(ctk_reader *reader, const ctk_listener *listener, ctk_totals *totals,
                     ctk_error *error)
{
    const struct ctk_trace_set *trace_set = ctk_get_trace_set(reader);
    const struct ctk_source *source = &trace_set->source;
    if (ctk_require_files(trace_set, "checking", error) != CTK_OK)
        return error->status;
    struct checker checker = {.trace_set = trace_set, .listener = listener, .totals = totals};
    *totals = (ctk_totals){.traces = source->traces.count, .streams = source->streams.count};
    report_diagnostics(&checker, &source->diagnostics);

    size_t ring_size = PARTITIONS_PER_JOB * ctk_pool_get_job_count(trace_set->pool);
    struct partition *ring = calloc(ring_size, sizeof *ring);
    if (!ring)
        return ctk_fail_memory(error);
    for (size_t i = 0; i < ring_size; i++)
        ring[i] = (struct partition){.task = {decode_partition},
                                     .cursor = {.trims_padding = trace_set->options.trim_fill,
                                                .keeps_padding = trace_set->options.keep_fill}};
    bool is_complete = check_streams(&checker, ring, ring_size);
    for (size_t i = 0; i < ring_size; i++) {
        ctk_pool_cancel(trace_set->pool, &ring[i].task);
        ctk_cursor_free(&ring[i].cursor);
        ctk_chunk_free(&ring[i].chunk);
        ctk_diagnostics_free(&ring[i].diagnostics);
    }
    free(ring);
    return is_complete ? CTK_OK : ctk_fail_reading(source, error);
}

const char *ctk_notice_get_severity(const ctk_notice *notice)
{
    return notice->kind == CTK_NOTICE_DAMAGE ? "damage" : notice->violation ? "violation" : "note";
}
