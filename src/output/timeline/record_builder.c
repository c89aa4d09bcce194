/* An allocation failure sets the engine's `out_of_memory`. */
#include "output/timeline/record_builder.h"

#include "analysis/engine/losses.h"

constexpr size_t MAX_TRACK_COUNT = 100'000;
/* Perfetto loses the arguments of slices from depth 255 on. Interrupts add a few levels. */
constexpr uint32_t MAX_SLICE_DEPTH = 250;
/* Between the last event of a segment and the first of the next. */
constexpr int64_t SEGMENT_SPACING_NS = 1000;
constexpr uint64_t MIN_UNFINISHED_COUNT_FOR_ADVICE = 100;

/* Returns the record, which is followed by `extra_size` uninitialized bytes, or null if memory runs
 * out. `track` may be null. */
CTK_INLINE struct ctk_record *add_record(struct ctk_record_builder *builder,
                                         enum ctk_record_kind kind, const struct ctk_track *track,
                                         int64_t time, size_t extra_size)
{
    size_t size = sizeof(struct ctk_record) + extra_size;
    char *out = ctk_buffer_reserve(builder->record_list, builder->out, size);
    if (CTK_UNLIKELY(!out)) {
        builder->engine->out_of_memory = true;
        return nullptr;
    }
    builder->out = out + size;
    struct ctk_record *record = (void *)out;
    *record = (struct ctk_record){.kind = kind,
                                  .pid = track ? track->output_pid : 0,
                                  .tid = track ? track->output_tid : 0,
                                  .time = time};
    return record;
}

/* `name` may be null. Returns false if memory runs out. */
static bool make_prefix(struct ctk_record_builder *builder, const char *phase, const char *name,
                        struct ctk_literal *prefix)
{
    struct ctk_sink *sink = &builder->prefix_sink;
    struct ctk_json_writer json = {.sink = sink};
    sink->out = sink->buffer.data;
    ctk_sink_write_bytes(sink, (ctk_bytes){",\n", 2});
    ctk_json_begin_object(&json, nullptr);
    ctk_json_write_string(&json, "ph", phase);
    if (name)
        ctk_json_write_string(&json, "name", name);
    ctk_bytes text = ctk_sink_get_content(sink);
    *prefix = (struct ctk_literal){ctk_engine_copy_string(builder->engine, text), text.size};
    return !ctk_sink_has_failed(sink) && !builder->engine->out_of_memory;
}

/* Adds the class of the current event. Returns null if memory runs out. */
static CTK_NOINLINE const struct ctk_record_class *add_class(struct ctk_record_builder *builder)
{
    struct ctk_engine *engine = builder->engine;
    const ctk_event_class *event_class = builder->event->event_class;
    const struct ctk_compiled_class *compiled = engine->event_class;
    const struct ctk_pairing *pairing = &compiled->pairing;
    struct ctk_record_class *record_class = CTK_ENGINE_NEW(engine, struct ctk_record_class);
    if (!record_class)
        return nullptr;
    bool is_begin = pairing->role == CTK_SPAN_BEGIN;
    record_class->is_address = pairing->rule && pairing->rule->label_format == CTK_LABEL_ADDRESS;
    record_class->label = is_begin && pairing->rule
                              ? ctk_find_scalar_field(event_class, pairing->rule->title_field)
                              : nullptr;
    record_class->label_names = compiled->label_names;
    record_class->label_name_count = compiled->label_name_count;
    engine->out_of_memory |=
        !make_prefix(builder, "i", ctk_event_class_name(event_class),
                     &record_class->instant_prefix) ||
        !make_prefix(builder, is_begin ? "B" : "E", record_class->label ? nullptr : pairing->title,
                     &record_class->span_prefix);
    return engine->out_of_memory ? nullptr
                                 : (builder->classes.items[event_class->index] = record_class);
}

/* Viewers drop a record with a negative time. */
static int64_t get_relative_time(int64_t time, int64_t origin)
{
    return time > origin ? (int64_t)CTK_MIN((uint64_t)time - (uint64_t)origin, INT64_MAX) : 0;
}

/* Sets `origin` at the first selected event. After a restart or a clock step, it moves so that the
 * new segment follows the previous one. */
static CTK_NOINLINE void update_origin(struct ctk_record_builder *builder)
{
    const struct ctk_engine *engine = builder->engine;
    const ctk_event *event = builder->event;
    if (event->timestamp == CTK_NO_TIME || (!event->timestamp && engine->event_class->is_metadata))
        return;
    if (builder->first_time == CTK_NO_TIME)
        builder->first_time = builder->origin = engine->time;
    else if (get_relative_time(engine->time, builder->origin) <= builder->max_time)
        builder->origin =
            (int64_t)((uint64_t)engine->time - (uint64_t)builder->max_time - SEGMENT_SPACING_NS);
    builder->segment_change_count = engine->segment_change_count;
}

/* Returns the time of the current event, which is selected, on the time line of the output. */
CTK_INLINE int64_t advance_time(struct ctk_record_builder *builder)
{
    if (CTK_UNLIKELY(builder->segment_change_count != builder->engine->segment_change_count))
        update_origin(builder);
    builder->current_time = get_relative_time(builder->engine->time, builder->origin);
    builder->max_time = CTK_MAX(builder->max_time, builder->current_time);
    return builder->current_time;
}

static struct ctk_track *add_track(struct ctk_record_builder *builder, struct ctk_track track)
{
    const char *process_name = ctk_schema_getenv(ctk_event_schema(builder->event), "procname");
    struct ctk_track *added = ctk_add_track(&builder->tracks, track, process_name);
    builder->engine->out_of_memory |= !added;
    return added;
}

static struct ctk_track *get_stream_track(struct ctk_record_builder *builder)
{
    size_t stream_index = builder->event->packet->stream_index;
    struct ctk_track **track = &builder->stream_tracks.items[stream_index];
    if (!*track)
        *track = add_track(builder, (struct ctk_track){.kind = CTK_STREAM_TRACK,
                                                       .host = builder->engine->cpu->host,
                                                       .id = stream_index});
    return *track;
}

/* A thread moves to a new track once its process is known, but not while it has open slices. */
static CTK_NOINLINE struct ctk_track *
find_track(struct ctk_record_builder *builder, struct ctk_thread *thread, uint32_t open_span_count)
{
    void **track = &thread->user_data[builder->observer.index];
    bool is_real = thread->kind == CTK_REAL_THREAD;
    if (*track && (open_span_count || builder->engine->cpu->interrupts.count))
        return *track;
    builder->has_too_many_threads |=
        (is_real || thread->pid) && builder->tracks.list.count >= MAX_TRACK_COUNT;
    if ((!is_real && !thread->pid) || builder->has_too_many_threads)
        return *track ? *track : get_stream_track(builder);
    if (*track)
        ((struct ctk_track *)*track)->name = thread->name;
    *track = add_track(builder, (struct ctk_track){
                                    .kind = is_real ? CTK_THREAD_TRACK : CTK_STREAM_TRACK,
                                    .host = thread->host,
                                    .process_id = thread->pid,
                                    .id = is_real ? thread->key.tid : thread->stream_index,
                                    .name = thread->name,
                                });
    return *track;
}

/* Returns the track of the current thread, or null if memory runs out. */
CTK_INLINE struct ctk_track *get_track(struct ctk_record_builder *builder, uint32_t open_span_count)
{
    struct ctk_thread *thread = builder->engine->thread;
    struct ctk_track *track = thread->user_data[builder->observer.index];
    return CTK_LIKELY(track && track->process_id == thread->pid)
               ? track
               : find_track(builder, thread, open_span_count);
}

/* Adds the one record that consumes the current event. */
CTK_INLINE void add_event_record(struct ctk_record_builder *builder, enum ctk_record_kind kind,
                                 const struct ctk_track *track, int64_t time)
{
    const struct ctk_record_class *record_class =
        builder->classes.items[builder->event->event_class->index];
    if (CTK_UNLIKELY(!record_class) && !(record_class = add_class(builder)))
        return;
    struct ctk_record *record = add_record(builder, kind, track, time, 0);
    if (CTK_LIKELY(record))
        record->record_class = record_class;
    builder->has_event_record = true;
}

/* Only spans that nest become slices. The `user_data` of one that did is its track. */
static void begin_slice(struct ctk_observer *observer, struct ctk_span *span)
{
    struct ctk_record_builder *builder = (struct ctk_record_builder *)observer;
    if (!span->is_selected || !span->rule || span->rule->matching == CTK_MATCH_BY_KEY ||
        span->depth >= MAX_SLICE_DEPTH)
        return;
    bool is_on_thread = span->rule->matching == CTK_NEST_ON_THREAD;
    struct ctk_track *track = get_track(builder, span->thread->spans.count - is_on_thread);
    if (!track)
        return;
    add_event_record(builder, CTK_RECORD_BEGIN, track, advance_time(builder));
    track->origin = builder->origin;
    span->user_data = track;
}

static void end_slice(struct ctk_observer *observer, const struct ctk_span_end *end)
{
    struct ctk_record_builder *builder = (struct ctk_record_builder *)observer;
    const struct ctk_track *track = end->span->user_data;
    if (!track)
        return;
    int64_t time = get_relative_time(end->time, track->origin);
    builder->max_time = CTK_MAX(builder->max_time, time);
    if (end->is_complete && builder->engine->is_selected) {
        builder->current_time = time;
        add_event_record(builder, CTK_RECORD_END, track, time);
        return;
    }
    add_record(builder, end->is_complete ? CTK_RECORD_BARE_END : CTK_RECORD_UNFINISHED, track, time,
               0);
    builder->unfinished_count += !end->event && end->span->type->kind == CTK_SPAN_USER;
}

static void begin_sched_slice(struct ctk_observer *observer, const struct ctk_action *,
                              const ctk_event *)
{
    struct ctk_record_builder *builder = (struct ctk_record_builder *)observer;
    struct ctk_engine *engine = builder->engine;
    struct ctk_cpu *cpu = engine->cpu;
    struct ctk_cpu_slices *slices = cpu->user_data[observer->index];
    if (!slices &&
        !(cpu->user_data[observer->index] = slices = CTK_ENGINE_NEW(engine, struct ctk_cpu_slices)))
        return;
    slices->is_selected = engine->is_selected;
    if (!slices->is_selected || !cpu->thread || cpu->thread->kind == CTK_IDLE_THREAD)
        return;
    if (!slices->track)
        slices->track = add_track(
            builder,
            (struct ctk_track){.kind = CTK_CPU_TRACK, .host = cpu->host, .id = cpu->number});
    if (slices->track)
        slices->track->origin = builder->origin;
}

static void end_sched_slice(struct ctk_observer *observer,
                            const struct ctk_state_interval *interval)
{
    const struct ctk_cpu_slices *slices =
        interval->cpu ? interval->cpu->user_data[observer->index] : nullptr;
    if (!slices || !slices->is_selected || !slices->track ||
        interval->thread->kind == CTK_IDLE_THREAD)
        return;
    struct ctk_record_builder *builder = (struct ctk_record_builder *)observer;
    int64_t begin = get_relative_time(interval->begin, slices->track->origin);
    int64_t end = get_relative_time(interval->end, slices->track->origin);
    builder->max_time = CTK_MAX(builder->max_time, end);
    struct ctk_sched_slice slice = {end - begin, interval->thread->key.tid, interval->thread->name};
    struct ctk_record *record =
        add_record(builder, CTK_RECORD_SCHED_SLICE, slices->track, begin, sizeof slice);
    if (record)
        memcpy(record + 1, &slice, sizeof slice);
}

static void record_thread_name(struct ctk_observer *observer, struct ctk_thread *thread)
{
    struct ctk_track *track = thread->user_data[observer->index];
    if (track)
        track->name = thread->name;
}

static void add_events(struct ctk_record_builder *builder, const ctk_event *const *next,
                       const ctk_event *const *end)
{
    struct ctk_engine *engine = builder->engine;
    for (; next < end; next++) {
        ctk_prefetch_ahead(next, end);
        builder->event = *next;
        builder->has_event_record = false;
        if (CTK_UNLIKELY(!ctk_enter_event(engine, *next)))
            return;
        if (CTK_UNLIKELY(!engine->is_selected))
            add_record(builder, CTK_RECORD_SKIPPED, nullptr, 0, 0);
        else if (!builder->has_event_record)
            add_event_record(builder, CTK_RECORD_INSTANT,
                             get_track(builder, engine->thread->spans.count),
                             advance_time(builder));
        ctk_apply_actions(engine, *next);
    }
}

/* `next_time` is that of the next event, or CTK_NO_TIME. */
static void add_loss(struct ctk_record_builder *builder, const ctk_notice *loss, int64_t next_time)
{
    /* A loss can precede the first event. */
    int64_t origin = builder->first_time != CTK_NO_TIME ? builder->origin : next_time;
    int64_t begin = origin != CTK_NO_TIME && loss->begin != CTK_NO_TIME
                        ? get_relative_time(loss->begin, origin)
                        : builder->current_time;
    int64_t end = origin != CTK_NO_TIME && loss->end != CTK_NO_TIME
                      ? get_relative_time(loss->end, origin)
                      : CTK_NO_TIME;
    struct ctk_record *record = add_record(builder, CTK_RECORD_LOSS, nullptr, begin, sizeof end);
    if (!record)
        return;
    record->loss = loss;
    memcpy(record + 1, &end, sizeof end);
}

static void begin_list(struct ctk_record_builder *builder, struct ctk_format_job *job)
{
    builder->record_list = &job->scratch_buffer;
    builder->out = job->scratch_buffer.data;
}

static bool end_list(struct ctk_record_builder *builder)
{
    add_record(builder, CTK_RECORD_TERMINATOR, nullptr, 0, 0);
    return !builder->engine->out_of_memory;
}

/* Adds the records of the reported losses up to the event at `event_index`. Returns the index of
 * the next diagnostic. */
static size_t add_losses(struct ctk_record_builder *builder, const struct ctk_batch_store *store,
                         size_t index, size_t event_index)
{
    auto diagnostics = &store->diagnostics.list;
    int64_t next_time =
        event_index < store->count ? store->events[event_index]->timestamp : CTK_NO_TIME;
    for (; index < diagnostics->count && diagnostics->items[index].index <= event_index; index++)
        if (diagnostics->items[index].kind < CTK_NOTICE_WARNING)
            add_loss(builder, &diagnostics->items[index], next_time);
    return index;
}

bool ctk_build_job_records(struct ctk_record_builder *builder, struct ctk_format_job *job,
                           const struct ctk_batch_store *store)
{
    if (ctk_update_record_builder(builder, &(ctk_error){}) != CTK_OK)
        return false;
    begin_list(builder, job);
    size_t event_index = 0, diagnostic_index = add_losses(builder, store, 0, 0);
    for (size_t i = 0; i < store->losses.count; i++) {
        const struct ctk_stream_loss *loss = &store->losses.items[i];
        add_events(builder, store->events + event_index, store->events + loss->event_index);
        event_index = loss->event_index;
        diagnostic_index = add_losses(builder, store, diagnostic_index, event_index);
        ctk_apply_loss(builder->engine, loss);
    }
    add_events(builder, store->events + event_index, store->events + store->count);
    add_losses(builder, store, diagnostic_index, store->count);
    return end_list(builder);
}

bool ctk_build_final_records(struct ctk_record_builder *builder, struct ctk_format_job *job)
{
    begin_list(builder, job);
    ctk_finish_engine(builder->engine);
    if (builder->has_too_many_threads)
        ctk_report_engine_warning(
            builder->engine, nullptr,
            "there are too many threads, so some events are on the tracks of their streams");
    if (builder->unfinished_count >= MIN_UNFINISHED_COUNT_FOR_ADVICE)
        ctk_report_engine_warning(builder->engine, nullptr, CTK_MATCH_ADVICE);
    return end_list(builder);
}

ctk_status ctk_update_record_builder(struct ctk_record_builder *builder, ctk_error *error)
{
    struct ctk_engine *engine = builder->engine;
    if (ctk_update_engine(engine, error) != CTK_OK)
        return error->status;
    while (builder->classes.count < engine->classes.count && !engine->out_of_memory)
        CTK_ENGINE_PUSH(engine, builder->classes, nullptr);
    while (builder->stream_tracks.count < engine->streams.count && !engine->out_of_memory)
        CTK_ENGINE_PUSH(engine, builder->stream_tracks, nullptr);
    return engine->out_of_memory ? ctk_fail_memory(error) : CTK_OK;
}

ctk_status ctk_record_builder_init(struct ctk_record_builder *builder, ctk_reader *reader,
                                   const ctk_model_options *options, const ctk_listener *listener,
                                   ctk_error *error)
{
    *builder = (struct ctk_record_builder){
        .observer = {.on_span_begin = begin_slice,
                     .on_span_end = end_slice,
                     .on_action = begin_sched_slice,
                     .on_interval = end_sched_slice,
                     .on_thread_end = record_thread_name,
                     .action_mask = CTK_ACTION_BIT(SWITCH)},
        .first_time = CTK_NO_TIME,
        .segment_change_count = UINT64_MAX,
        .prefix_sink = ctk_sink_open(),
    };
    if (ctk_sink_has_failed(&builder->prefix_sink))
        return ctk_fail_memory(error);
    builder->engine = ctk_create_engine(reader, options, listener, error);
    if (!builder->engine)
        return error->status;
    builder->tracks.arena = &builder->engine->arena;
    ctk_add_observer(builder->engine, &builder->observer);
    ctk_defer_selection(builder->engine);
    return ctk_update_record_builder(builder, error);
}

void ctk_record_builder_free(struct ctk_record_builder *builder)
{
    ctk_sink_free(&builder->prefix_sink);
    ctk_destroy_engine(builder->engine);
}
