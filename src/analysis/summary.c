/* Each event updates three counters: those of its stream, of its class and of the total. No count
 * depends on the order of events within a histogram bin, so as the bins widen, the iterator is
 * allowed to merge streams at that coarser granularity. That saves most of the cost of merging. */
#include "analysis/summary.h"

#include "analysis/event_size.h"

/* Together these bound the size of the HTML report. */
constexpr size_t TOTAL_BIN_BUDGET = 8 << 10;
constexpr size_t STREAM_BIN_BUDGET = 20 << 10;
constexpr size_t CLASS_BIN_BUDGET = 28 << 10;
constexpr size_t CPU_BIN_BUDGET = 12 << 10;
constexpr size_t LOSS_BIN_BUDGET = 2 << 10;
constexpr size_t MAX_RETAINED_LOSSES = 200;

/* In events. It is large because the slots may be in the cache of the core that framed them. */
constexpr ptrdiff_t PREFETCH_DISTANCE = 32;

struct ctk_summary_class {
    struct ctk_event_counter *counter; /* null until its first event */
};

static struct ctk_event_counter create_counter(const char *name)
{
    return (struct ctk_event_counter){.bin_begin = CTK_NO_TIME,
                                      .bin_end = CTK_NO_TIME,
                                      .bin_max_time = CTK_NO_TIME,
                                      .first_time = CTK_NO_TIME,
                                      .last_time = CTK_NO_TIME,
                                      .name = name};
}

/* Returns null if memory runs out. */
static struct ctk_event_counter *add_counter(struct ctk_arena *arena, ctk_event_counters *counters,
                                             const char *name)
{
    struct ctk_event_counter *counter = CTK_NEW(arena, struct ctk_event_counter, 1);
    if (!counter || !CTK_TRY_PUSH(arena, *counters, counter))
        return nullptr;
    *counter = create_counter(name);
    return counter;
}

static void close_bin(struct ctk_time_histogram *histogram, struct ctk_event_counter *counter)
{
    if (counter->bin_max_time == CTK_NO_TIME)
        return;
    if (counter->first_time == CTK_NO_TIME || counter->bin_min_time < counter->first_time)
        counter->first_time = counter->bin_min_time;
    counter->last_time = CTK_MAX(counter->last_time, counter->bin_max_time);
    struct ctk_time_bin bin = {.begin = counter->bin_min_time,
                               .end = counter->bin_max_time,
                               .weight = counter->event_count - counter->event_count_before_bin,
                               .series = &counter->series};
    ctk_time_histogram_add(histogram, &bin);
}

static CTK_NOINLINE void open_bin(struct ctk_time_histogram *histogram,
                                  struct ctk_event_counter *counter, int64_t time)
{
    close_bin(histogram, counter);
    counter->event_count_before_bin = counter->event_count;
    counter->bin_min_time = counter->bin_max_time = time;
    counter->bin_end = ctk_get_bin_end(histogram, time);
    counter->bin_begin = counter->bin_end - ctk_get_bin_end(histogram, 0);
}

/* Events with CTK_NO_TIME precede all others, so they fall in the initial bin, which is discarded.
 */
CTK_INLINE void count_event(struct ctk_time_histogram *histogram, struct ctk_event_counter *counter,
                            int64_t time, uint32_t bit_count)
{
    if (CTK_UNLIKELY(time > counter->bin_end || time < counter->bin_begin))
        open_bin(histogram, counter, time);
    counter->bin_min_time = CTK_MIN(counter->bin_min_time, time);
    counter->bin_max_time = CTK_MAX(counter->bin_max_time, time);
    counter->event_count++;
    counter->bit_count += bit_count;
}

/* Returns false if memory runs out. */
static CTK_NOINLINE bool initialize_class(struct ctk_summary *summary,
                                          const ctk_event_class *event_class)
{
    struct ctk_arena *arena = &summary->arena;
    struct ctk_summary_class *entry = &summary->classes_by_index.items[event_class->index];
    const char *name = ctk_event_class_name(event_class);
    entry->counter = ctk_map_find_string(&summary->classes_by_name, name);
    if (!entry->counter) {
        entry->counter = add_counter(arena, &summary->classes, name);
        if (!entry->counter ||
            !ctk_map_insert_string(&summary->classes_by_name, arena, name, entry->counter, nullptr))
            return false;
    }
    return true;
}

/* Returns false if memory runs out. */
static bool count_events(struct ctk_summary *summary, const ctk_batch *batch)
{
    const struct ctk_summary_class *classes = summary->classes_by_index.items;
    struct ctk_event_counter *const *streams = summary->streams_by_index.items;
    const bool has_clock = summary->has_clock;
    for (const ctk_event *const *next = batch->events, *const *end = next + batch->count;
         next < end; next++) {
        if (end - next > PREFETCH_DISTANCE)
            __builtin_prefetch(next[PREFETCH_DISTANCE]->packet->slots +
                               next[PREFETCH_DISTANCE]->private_frame);
        const ctk_event *event = *next;
        const struct ctk_summary_class *entry = &classes[event->event_class->index];
        if (CTK_UNLIKELY(!entry->counter) && !initialize_class(summary, event->event_class))
            return false;
        int64_t time = has_clock ? event->timestamp : (int64_t)summary->total.event_count;
        uint32_t bit_count = ctk_get_event_bit_count(event);
        struct ctk_event_counter *stream = streams[event->packet->stream_index];
        if (CTK_UNLIKELY(stream->last_packet_key != event->packet->key)) {
            stream->last_packet_key = event->packet->key;
            stream->packet_count++;
        }
        count_event(&summary->stream_histogram, stream, time, bit_count);
        count_event(&summary->class_histogram, entry->counter, time, bit_count);
        /* finish_summary sums the total size from the streams. */
        count_event(&summary->total_histogram, &summary->total, time, 0);
    }
    return true;
}

/* Returns false if memory runs out. */
static bool add_to_segment(struct ctk_summary *summary, size_t index,
                           struct ctk_segment_counter addend)
{
    constexpr struct ctk_segment_counter empty = {.first_time = CTK_NO_TIME,
                                                  .last_time = CTK_NO_TIME};
    while (summary->segments.count <= index)
        if (!CTK_TRY_PUSH(&summary->arena, summary->segments, empty))
            return false;
    struct ctk_segment_counter *segment = &summary->segments.items[index];
    segment->event_count += addend.event_count;
    segment->bit_count += addend.bit_count;
    if (segment->first_time == CTK_NO_TIME ||
        (addend.first_time != CTK_NO_TIME && addend.first_time < segment->first_time))
        segment->first_time = addend.first_time;
    segment->last_time = CTK_MAX(segment->last_time, addend.last_time);
    return true;
}

/* Segments are not counted until a second one appears. This initializes segment 0 from the totals
 * so far, unless that has been done. Returns false if memory runs out. */
static bool initialize_segments(struct ctk_summary *summary)
{
    if (summary->segments.count)
        return true;
    const struct ctk_event_counter *total = &summary->total;
    struct ctk_segment_counter totals = {.event_count = total->event_count,
                                         .first_time = total->first_time,
                                         .last_time = total->last_time};
    for (size_t i = 0; i < summary->streams.count; i++)
        totals.bit_count += summary->streams.items[i]->bit_count;
    struct ctk_segment_counter open_bin_times = {.first_time = total->bin_min_time,
                                                 .last_time = total->bin_max_time};
    return add_to_segment(summary, 0, totals) &&
           (total->bin_max_time == CTK_NO_TIME || add_to_segment(summary, 0, open_bin_times));
}

/* Must precede count_events for the same batch. Returns false if memory runs out. */
static bool count_segments(struct ctk_summary *summary, const ctk_batch *batch)
{
    if (!initialize_segments(summary))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        const ctk_event *event = batch->events[i];
        struct ctk_segment_counter addend = {.event_count = 1,
                                             .bit_count = ctk_get_event_bit_count(event),
                                             .first_time = event->timestamp,
                                             .last_time = event->timestamp};
        if (!add_to_segment(summary, event->packet->segment, addend))
            return false;
    }
    return true;
}

/* Returns the time of the event that precedes event `index` of `batch`; of the first event if none
 * precedes it; or CTK_NO_TIME. */
static int64_t get_preceding_time(const struct ctk_summary *summary, const ctk_batch *batch,
                                  size_t index)
{
    if (!summary->has_clock)
        return (int64_t)(summary->total.event_count + index);
    if (!index && (summary->total.bin_max_time != CTK_NO_TIME || !batch->count))
        return summary->total.bin_max_time;
    return batch->events[index ? index - 1 : 0]->timestamp;
}

/* `default_time` applies if `loss` has no time. Returns false if memory runs out. */
static bool count_loss(struct ctk_summary *summary, ctk_notice loss, int64_t default_time)
{
    struct ctk_loss_counter *counter = &summary->losses[loss.kind];
    counter->occurrence_count++;
    counter->lost_count += loss.count;
    int64_t begin = loss.begin != CTK_NO_TIME ? loss.begin
                    : loss.end != CTK_NO_TIME ? loss.end
                                              : default_time;
    if (begin != CTK_NO_TIME)
        ctk_time_histogram_add(&summary->loss_histogram,
                               &(struct ctk_time_bin){.begin = begin,
                                                      .end = CTK_MAX(begin, loss.end),
                                                      .weight = loss.count,
                                                      .series = &counter->series});
    if (summary->first_losses.count == MAX_RETAINED_LOSSES)
        return true;
    loss.message = ctk_arena_copy(&summary->arena, loss.message, strlen(loss.message));
    return loss.message && CTK_TRY_PUSH(&summary->arena, summary->first_losses, loss);
}

/* Live input can add streams and classes between batches. Returns false if memory runs out. */
static bool add_new_streams_and_classes(struct ctk_summary *summary,
                                        const struct ctk_iterator *iterator)
{
    const struct ctk_trace_set *trace_set = summary->trace_set;
    struct ctk_arena *arena = &summary->arena;
    while (summary->classes_by_index.count < trace_set->event_classes.count)
        if (!CTK_TRY_PUSH(arena, summary->classes_by_index, (struct ctk_summary_class){}))
            return false;
    for (size_t i = summary->streams_by_index.count; i < trace_set->source.streams.count; i++) {
        if (!CTK_TRY_PUSH(arena, summary->streams_by_index, nullptr))
            return false;
        if (!ctk_iterator_selects_stream(iterator, i))
            continue;
        const struct ctk_packet_range *range = trace_set->source.streams.items[i].ranges;
        const struct ctk_clock_class *clock =
            range->stream_class ? range->stream_class->clock : nullptr;
        summary->has_clock |= clock != nullptr;
        summary->has_dates |= clock && clock->is_unix_epoch;
        summary->streams_by_index.items[i] =
            add_counter(arena, &summary->streams, range->file->path);
        if (!summary->streams_by_index.items[i])
            return false;
    }
    return true;
}

/* Returns false if memory runs out. */
static bool add_batch(struct ctk_summary *summary, const struct ctk_iterator *iterator,
                      const ctk_batch *batch)
{
    if (!add_new_streams_and_classes(summary, iterator))
        return false;
    for (size_t i = 0; i < batch->notice_count; i++) {
        const ctk_notice *diagnostic = &batch->notices[i];
        if (diagnostic->kind < CTK_LOSS_KIND_COUNT &&
            !count_loss(summary, *diagnostic,
                        get_preceding_time(summary, batch, diagnostic->index)))
            return false;
    }
    if (ctk_iterator_has_segments(iterator) && !count_segments(summary, batch))
        return false;
    return count_events(summary, batch) &&
           (!summary->group_by || ctk_group_by_add_batch(summary->group_by, batch));
}

/* Returns the number of low timestamp bits that the merge may ignore. */
static unsigned get_time_granularity(const struct ctk_summary *summary)
{
    if (summary->has_switches)
        return 0;
    return CTK_MIN(summary->total_histogram.shift,
                   CTK_MIN(summary->stream_histogram.shift, summary->class_histogram.shift));
}

static void initialize_summary(struct ctk_summary *summary, const struct ctk_trace_set *trace_set)
{
    struct ctk_arena *arena = &summary->arena;
    /* Without a timeline, the bins of streams and classes only provide the first and last time. */
    unsigned shift = summary->has_timeline ? 0 : CTK_MAX_BIN_SHIFT;
    summary->trace_set = trace_set;
    summary->total = create_counter(nullptr);
    summary->total_histogram = (struct ctk_time_histogram){arena, TOTAL_BIN_BUDGET};
    summary->stream_histogram = (struct ctk_time_histogram){arena, STREAM_BIN_BUDGET, shift};
    summary->class_histogram = (struct ctk_time_histogram){arena, CLASS_BIN_BUDGET, shift};
    summary->loss_histogram = (struct ctk_time_histogram){arena, LOSS_BIN_BUDGET};
}

/* Returns false if memory runs out. */
static bool list_traces(struct ctk_summary *summary)
{
    const struct ctk_source *source = &summary->trace_set->source;
    struct ctk_map traces_by_path = {};
    for (size_t i = 0; i < source->traces.count; i++) {
        const struct ctk_trace *trace = &source->traces.items[i];
        void *existing;
        if (!ctk_map_insert_string(&traces_by_path, &summary->arena, trace->path, trace,
                                   &existing) ||
            (!existing && !CTK_TRY_PUSH(&summary->arena, summary->traces, trace)))
            return false;
    }
    return true;
}

/* Returns false if memory ran out in `histogram`. */
static bool finish_counters(struct ctk_time_histogram *histogram,
                            struct ctk_event_counter *const *counters, size_t count)
{
    for (size_t i = 0; i < count; i++)
        close_bin(histogram, counters[i]);
    return ctk_time_histogram_finish(histogram);
}

static int compare_classes(const void *a, const void *b)
{
    const struct ctk_event_counter *first = *(struct ctk_event_counter *const *)a;
    const struct ctk_event_counter *second = *(struct ctk_event_counter *const *)b;
    int order = CTK_COMPARE(second->event_count, first->event_count);
    return order ? order : strcmp(first->name, second->name);
}

/* Returns false if memory ran out, now or in a histogram. */
static bool finish_summary(struct ctk_summary *summary)
{
    struct ctk_event_counter *total = &summary->total;
    ctk_event_counters *streams = &summary->streams, *classes = &summary->classes;
    if (!list_traces(summary) || !initialize_segments(summary) ||
        !finish_counters(&summary->total_histogram, &total, 1) ||
        !finish_counters(&summary->stream_histogram, streams->items, streams->count) ||
        !finish_counters(&summary->class_histogram, classes->items, classes->count))
        return false;
    for (size_t i = 0; i < streams->count; i++) {
        total->bit_count += streams->items[i]->bit_count;
        total->packet_count += streams->items[i]->packet_count;
    }
    ctk_sort(classes->items, classes->count, sizeof *classes->items, compare_classes);
    if (summary->engine)
        ctk_finish_engine(summary->engine);
    return (!summary->engine || ctk_finish_cpu_usage(&summary->cpu_usage)) &&
           ctk_time_histogram_finish(&summary->loss_histogram);
}

/* Gives the reader's batch to the engine, if the trace has context switches. */
static ctk_status track_cpus(struct ctk_summary *summary, ctk_error *error)
{
    struct ctk_engine *engine = summary->engine;
    if (!summary->has_switches &&
        summary->searched_class_count < summary->trace_set->event_classes.count) {
        summary->searched_class_count = summary->trace_set->event_classes.count;
        summary->has_switches = summary->has_clock && ctk_has_action(engine, CTK_ACTION_SWITCH);
    }
    if (summary->has_switches && ctk_update_engine(engine, error) == CTK_OK)
        ctk_process_batch(engine, ctk_get_reader_batch(engine->reader));
    return error->status;
}

ctk_status ctk_compute_summary(struct ctk_summary *summary, ctk_reader *reader,
                               const ctk_listener *listener, ctk_error *error)
{
    const struct ctk_trace_set *trace_set = ctk_get_trace_set(reader);
    struct ctk_iterator *iterator = ctk_get_iterator(reader);
    initialize_summary(summary, trace_set);
    if (!add_new_streams_and_classes(summary, iterator))
        return ctk_fail_memory(error);
    if (summary->has_timeline) {
        summary->engine = ctk_create_engine(reader, nullptr, nullptr, error);
        if (!summary->engine)
            return error->status;
        ctk_start_cpu_usage(&summary->cpu_usage, summary->engine, CPU_BIN_BUDGET);
    }
    for (ctk_batch batch; ctk_reader_next(reader, &batch, error);) {
        ctk_report_diagnostics(listener, batch.notices, batch.notice_count);
        if (!add_batch(summary, iterator, &batch))
            return ctk_fail_memory(error);
        if (summary->engine && track_cpus(summary, error) != CTK_OK)
            return error->status;
        ctk_iterator_set_time_granularity(iterator, get_time_granularity(summary));
        ctk_report_progress(listener, ctk_iterator_get_progress(iterator), trace_set->size);
    }
    ctk_report_progress(listener, trace_set->size, trace_set->size);
    if (error->status != CTK_OK)
        return error->status;
    return finish_summary(summary) ? CTK_OK : ctk_fail_memory(error);
}

void ctk_summary_free(struct ctk_summary *summary)
{
    ctk_destroy_engine(summary->engine);
    ctk_arena_free(&summary->arena);
}

uint64_t ctk_summary_get_duration(const struct ctk_summary *summary)
{
    const struct ctk_event_counter *total = &summary->total;
    return summary->has_clock ? (uint64_t)total->last_time - (uint64_t)total->first_time : 0;
}

double ctk_summary_get_rate(const struct ctk_summary *summary, uint64_t event_count)
{
    return (double)event_count * CTK_NS_PER_SECOND / (double)ctk_summary_get_duration(summary);
}
