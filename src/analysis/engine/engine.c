#include "analysis/engine/engine.h"

#include "analysis/engine/handles.h"
#include "analysis/engine/losses.h"
#include "analysis/engine/profile_check.h"
#include "analysis/engine/scheduler.h"
#include "analysis/engine/spans.h"
#include "analysis/engine/threads.h"
#include "decode/framer.h"

#include <stdlib.h>

/* The spacing of events that have no time. */
constexpr uint64_t UNTIMED_INTERVAL_NS = 1000;

void *ctk_engine_allocate(struct ctk_engine *engine, size_t count, size_t size)
{
    void *items = ctk_arena_allocate(&engine->arena, count, size);
    engine->out_of_memory |= !items;
    return items;
}

const char *ctk_engine_copy_string(struct ctk_engine *engine, ctk_bytes text)
{
    const char *copy = ctk_arena_copy(&engine->arena, text.data, text.size);
    engine->out_of_memory |= !copy;
    return copy ? copy : "";
}

void *ctk_find_or_add_entry(struct ctk_engine *engine, struct ctk_map *map, const void *key,
                            size_t key_size, size_t size, bool *is_new)
{
    void *entry = ctk_map_find(map, key, key_size);
    *is_new = false;
    if (entry || !(entry = ctk_engine_allocate(engine, 1, size)))
        return entry;
    memcpy(entry, key, key_size);
    *is_new = ctk_map_insert(map, &engine->arena, entry, key_size, entry, nullptr);
    engine->out_of_memory |= !*is_new;
    return *is_new ? entry : nullptr;
}

ctk_status ctk_update_engine(struct ctk_engine *engine, ctk_error *error)
{
    const struct ctk_trace_set *trace_set = ctk_get_trace_set(engine->reader);
    while (engine->streams.count < trace_set->source.streams.count)
        if (!CTK_TRY_PUSH(&engine->arena, engine->streams, (struct ctk_engine_stream){}))
            return ctk_fail_memory(error);
    if (engine->classes.count && engine->classes.count == trace_set->event_classes.count)
        return CTK_OK;
    while (engine->classes.count < trace_set->event_classes.count)
        if (!CTK_TRY_PUSH(&engine->arena, engine->classes, nullptr))
            return ctk_fail_memory(error);
    return ctk_update_pairings(&engine->pairings, engine->reader, error);
}

struct ctk_engine *ctk_create_engine(ctk_reader *reader, const ctk_model_options *options,
                                     const ctk_listener *listener, ctk_error *error)
{
    ctk_model_options resolved = {};
    ctk_copy_options(&resolved, sizeof resolved, options);
    struct ctk_engine *engine = calloc(1, sizeof *engine);
    if (!engine) {
        ctk_fail_memory(error);
        return nullptr;
    }
    engine->time = CTK_NO_TIME;
    engine->reader = reader;
    engine->listener = listener;
    engine->action_mask = (UINT32_C(1) << CTK_FIRST_OBSERVER_ACTION) - 1;
    engine->pairings =
        (struct ctk_pairing_table){.arena = &engine->arena, .profiles = &engine->profiles};
    if (ctk_load_profiles(&engine->profiles, &engine->arena, &resolved, error) == CTK_OK &&
        ctk_update_engine(engine, error) == CTK_OK) {
        ctk_check_profile_files(engine);
        return engine;
    }
    ctk_destroy_engine(engine);
    return nullptr;
}

void ctk_destroy_engine(struct ctk_engine *engine)
{
    if (!engine)
        return;
    if (engine->defers_selection)
        ctk_iterator_restore_selection(ctk_get_iterator(engine->reader));
    ctk_free_spans(engine);
    ctk_free_threads(engine);
    ctk_arena_free(&engine->arena);
    free(engine);
}

void ctk_defer_selection(struct ctk_engine *engine)
{
    struct ctk_iterator *iterator = ctk_get_iterator(engine->reader);
    engine->tests_selection = engine->defers_selection = ctk_iterator_defer_selection(iterator);
    engine->needs_derived_values = ctk_iterator_uses_derived_fields(iterator);
}

bool ctk_has_action(const struct ctk_engine *engine, enum ctk_action_kind kind)
{
    const struct ctk_trace_set *trace_set = ctk_get_trace_set(engine->reader);
    for (size_t i = 0; i < engine->profiles.event_rules.count; i++) {
        const struct ctk_event_rule *rule = &engine->profiles.event_rules.items[i];
        for (size_t j = 0; rule->action == kind && j < trace_set->event_classes.count; j++)
            if (ctk_match_glob_list(rule->event_globs,
                                    ctk_event_class_name(trace_set->event_classes.items[j])))
                return true;
    }
    return false;
}

void ctk_add_observer(struct ctk_engine *engine, struct ctk_observer *observer)
{
    observer->engine = engine;
    observer->index = engine->observer_count;
    engine->observers[engine->observer_count++] = observer;
    engine->action_mask |= observer->action_mask;
    engine->saves_events |= observer->needs_saved_events;
}

static bool hides_threads(struct ctk_engine *engine, const struct ctk_compiled_class *compiled,
                          const ctk_event_class *event_class)
{
    if (compiled->has_thread_id || compiled->pairing.role != CTK_SPAN_BEGIN ||
        compiled->pairing.rule->kind != CTK_SPAN_SYSCALL)
        return false;
    const char *domain = ctk_schema_getenv(event_class->stream_class->schema, "domain");
    return domain && strcmp(domain, "kernel") == 0 &&
           !(engine->seen_actions & CTK_ACTION_BIT(SWITCH)) &&
           !ctk_has_action(engine, CTK_ACTION_SWITCH);
}

static CTK_NOINLINE struct ctk_compiled_class *add_class(struct ctk_engine *engine,
                                                         const ctk_event_class *event_class)
{
    struct ctk_compiled_class *compiled = ctk_compile_class(
        &engine->arena, &engine->profiles, ctk_get_pairing(&engine->pairings, event_class),
        event_class, engine->action_mask);
    engine->out_of_memory |= !compiled;
    if (compiled)
        compiled->hides_threads = hides_threads(engine, compiled, event_class);
    for (uint32_t i = 0; compiled && i < compiled->action_count; i++)
        engine->seen_actions |= UINT32_C(1) << compiled->actions[i].kind;
    return engine->classes.items[event_class->index] = compiled;
}

void ctk_report_engine_warning(const struct ctk_engine *engine, const char *path,
                               const char *message)
{
    const struct ctk_source *source = &ctk_get_trace_set(engine->reader)->source;
    ctk_notice warning = {.kind = CTK_NOTICE_WARNING,
                          .path = path ? path : source->traces.items->path,
                          .offset = CTK_NO_OFFSET,
                          .message = message,
                          .begin = CTK_NO_TIME,
                          .end = CTK_NO_TIME};
    ctk_report_diagnostics(engine->listener, &warning, 1);
}

/* Zephyr's instrumentation has no clock, but has a time in each payload. */
static CTK_NOINLINE int64_t get_untimed_event_time(struct ctk_engine *engine,
                                                   const ctk_event *event)
{
    const ctk_field *time_field = engine->event_class->context.fields[CTK_PARAMETER_TIME];
    if (!engine->untimed_event_count++)
        ctk_report_engine_warning(
            engine, event->packet->path,
            time_field ? "the stream has no clock, so its field `timestamp` is read as nanoseconds"
                       : "the stream has no clock, so its events are spaced a microsecond apart");
    if (time_field)
        return CTK_MAX((int64_t)ctk_read_integer_field(event, time_field), CTK_TIME_MIN);
    engine->has_invented_times = true;
    engine->is_stopped |= engine->needs_clock;
    return engine->time == CTK_NO_TIME ? 0
                                       : (int64_t)((uint64_t)engine->time + UNTIMED_INTERVAL_NS);
}

struct ctk_derived_value ctk_get_derived_value(const struct ctk_engine *engine,
                                               enum ctk_derived_field field,
                                               const struct ctk_thread *thread,
                                               const struct ctk_cpu *cpu,
                                               const ctk_event_class *event_class)
{
    switch (field) {
    case CTK_DERIVED_TID:
        return (struct ctk_derived_value){thread->kind != CTK_STREAM_THREAD, thread->key.tid};
    case CTK_DERIVED_PID:
        return (struct ctk_derived_value){thread->pid != 0, thread->pid};
    case CTK_DERIVED_CPU:
        return (struct ctk_derived_value){
            engine->classes.items[event_class->index]->context.fields[CTK_PARAMETER_CPU] != nullptr,
            cpu->number};
    case CTK_DERIVED_SEGMENT:
        return (struct ctk_derived_value){true, engine->stream->segment};
    case CTK_DERIVED_COMM:
        return (struct ctk_derived_value){*thread->name.text != 0, .text = thread->name.text};
    case CTK_DERIVED_HOST:
        return (struct ctk_derived_value){*cpu->host->name != 0, .text = cpu->host->name};
    default:
        return (struct ctk_derived_value){true, .text = ctk_event_class_name(event_class)};
    }
}

static bool test_selection(struct ctk_engine *engine, const ctk_event *event)
{
    struct ctk_derived_value values[CTK_DERIVED_FIELD_COUNT];
    const struct ctk_thread *thread = engine->thread;
    /* The events of an idle CPU are on the pseudo-thread of their stream. */
    if (thread->kind == CTK_STREAM_THREAD && engine->cpu->thread)
        thread = engine->cpu->thread;
    for (unsigned field = CTK_DERIVED_TID;
         engine->needs_derived_values && field < CTK_DERIVED_FIELD_COUNT; field++)
        values[field] = ctk_get_derived_value(engine, (enum ctk_derived_field)field, thread,
                                              engine->cpu, event->event_class);
    return ctk_iterator_take_event(ctk_get_iterator(engine->reader), event,
                                   engine->needs_derived_values ? values : nullptr,
                                   &engine->out_of_memory);
}

CTK_INLINE bool enter_event(struct ctk_engine *engine, const ctk_event *event)
{
    struct ctk_compiled_class *compiled = engine->classes.items[event->event_class->index];
    if (CTK_UNLIKELY(!compiled) && !(compiled = add_class(engine, event->event_class)))
        return false;
    engine->event_class = compiled;
    engine->time = CTK_LIKELY(event->timestamp != CTK_NO_TIME)
                       ? event->timestamp
                       : get_untimed_event_time(engine, event);
    struct ctk_engine_stream *stream = &engine->streams.items[event->packet->stream_index];
    engine->stream = stream;
    if (CTK_UNLIKELY(stream->packet_key != event->packet->key ||
                     stream->segment != event->packet->segment) &&
        !ctk_enter_stream_packet(engine, event))
        return false;
    if (CTK_UNLIKELY(compiled->event_cpu) && !ctk_update_stream_cpu(engine, event))
        return false;
    engine->cpu = stream->cpu;
    stream->domain->last_time = CTK_MAX(stream->domain->last_time, engine->time);
    engine->thread = ctk_get_event_thread(engine, event);
    if (CTK_UNLIKELY(!engine->thread))
        return false;
    engine->is_selected = !engine->tests_selection || test_selection(engine, event);
    if (compiled->pairing.role == CTK_SPAN_BEGIN)
        ctk_begin_span(engine, compiled, event);
    else if (compiled->pairing.role == CTK_SPAN_END)
        ctk_end_span(engine, event);
    return true;
}

static void apply_action(struct ctk_engine *engine, const struct ctk_action *action,
                         const ctk_event *event)
{
    static void (*const handlers[CTK_FIRST_OBSERVER_ACTION])(
        struct ctk_engine *, const struct ctk_action *, const ctk_event *) = {
        [CTK_ACTION_SWITCH] = ctk_apply_switch,
        [CTK_ACTION_SWITCH_OUT] = ctk_apply_switch_out,
        [CTK_ACTION_WAKING] = ctk_apply_wakeup,
        [CTK_ACTION_WAKEUP] = ctk_apply_wakeup,
        [CTK_ACTION_FORK] = ctk_apply_fork,
        [CTK_ACTION_EXEC] = ctk_apply_exec,
        [CTK_ACTION_EXIT] = ctk_apply_exit,
        [CTK_ACTION_REAP] = ctk_apply_reap,
        [CTK_ACTION_THREAD] = ctk_apply_thread_description,
        [CTK_ACTION_HANDLE] = ctk_apply_handle_description,
        [CTK_ACTION_CAUSE] = ctk_apply_cause,
        [CTK_ACTION_LOOPBACK_SEND] = ctk_apply_loopback_send,
        [CTK_ACTION_LOOPBACK_RECEIVE] = ctk_apply_loopback_receive,
    };
    if (action->condition_field && !ctk_is_condition_true(action, event))
        return;
    if (action->kind < CTK_FIRST_OBSERVER_ACTION)
        handlers[action->kind](engine, action, event);
    for (size_t i = 0; i < engine->observer_count; i++)
        if (engine->observers[i]->action_mask >> action->kind & 1)
            engine->observers[i]->on_action(engine->observers[i], action, event);
}

CTK_INLINE void apply_actions(struct ctk_engine *engine, const ctk_event *event)
{
    const struct ctk_compiled_class *compiled = engine->event_class;
    if (compiled->action_count) {
        struct ctk_thread *thread = ctk_retain_thread(engine->thread);
        for (uint32_t i = 0; i < compiled->action_count; i++)
            apply_action(engine, &compiled->actions[i], event);
        ctk_release_thread(engine, thread);
    }
    if (CTK_UNLIKELY(engine->stream->loses_at_packet_end) &&
        event->packet->data_bit_offset + ctk_get_event_end(event) >=
            event->packet->info.content_bits)
        ctk_open_gap(engine, engine->stream);
}

bool ctk_enter_event(struct ctk_engine *engine, const ctk_event *event)
{
    return !engine->out_of_memory && enter_event(engine, event) && !engine->out_of_memory;
}

void ctk_apply_actions(struct ctk_engine *engine, const ctk_event *event)
{
    apply_actions(engine, event);
}

const struct ctk_symbol_info *ctk_find_symbol_info(const struct ctk_engine *engine,
                                                   const ctk_event *event, const ctk_field *field)
{
    const struct ctk_address_fields *addresses =
        engine->symbol_infos
            ? ctk_iterator_get_address_fields(ctk_get_iterator(engine->reader), event->event_class)
            : nullptr;
    for (size_t i = 0; addresses && i < addresses->count; i++)
        if (addresses->items[i].field == field)
            return engine->symbol_infos[i];
    return nullptr;
}

ctk_bytes ctk_get_function_name(const struct ctk_engine *engine, const ctk_event *event,
                                const ctk_field *field)
{
    const struct ctk_symbol_info *symbol = ctk_find_symbol_info(engine, event, field);
    return symbol ? (ctk_bytes){symbol->parts[CTK_SYMBOL_PART_FUNCTION].data,
                                symbol->function_name_size}
                  : (ctk_bytes){};
}

/* Processes the events of `store` from index `first` to `end`. */
static void process_events(struct ctk_engine *engine, const struct ctk_batch_store *store,
                           size_t first, size_t end)
{
    if (engine->out_of_memory)
        return;
    for (size_t i = first; i < end; i++) {
        const ctk_event *event = store->events[i];
        ctk_prefetch_ahead(store->events + i, store->events + end);
        if (CTK_UNLIKELY(!enter_event(engine, event)))
            return;
        apply_actions(engine, event);
        if (CTK_UNLIKELY(engine->symbol_infos) && store->address_fields[event->event_class->index])
            engine->symbol_infos += store->address_fields[event->event_class->index]->count;
    }
}

void ctk_process_batch(struct ctk_engine *engine, const struct ctk_batch_store *store)
{
    engine->symbol_infos = store->symbol_infos.count ? store->symbol_infos.items : nullptr;
    size_t next = 0;
    for (size_t i = 0; i < store->losses.count; i++) {
        const struct ctk_stream_loss *loss = &store->losses.items[i];
        process_events(engine, store, next, loss->event_index);
        next = loss->event_index;
        ctk_apply_loss(engine, loss);
    }
    process_events(engine, store, next, store->count);
}

void ctk_finish_engine(struct ctk_engine *engine)
{
    for (size_t i = 0; i < engine->hosts.count; i++)
        ctk_reset_host(engine, engine->hosts.items[i], true);
}

ctk_status ctk_run_engine(struct ctk_engine *engine, ctk_error *error)
{
    struct ctk_iterator *iterator = ctk_get_iterator(engine->reader);
    uint64_t total_size = ctk_get_trace_set(engine->reader)->size;
    struct ctk_batch_store store = {};
    ctk_reader_release_batch(engine->reader);
    ctk_defer_selection(engine);
    while (!engine->out_of_memory && !engine->is_stopped &&
           ctk_iterator_fill(iterator, &store, error) &&
           ctk_update_engine(engine, error) == CTK_OK) {
        ctk_process_batch(engine, &store);
        ctk_report_diagnostics(engine->listener, store.diagnostics.list.items,
                               store.diagnostics.list.count);
        ctk_report_progress(engine->listener, ctk_iterator_get_progress(iterator), total_size);
    }
    ctk_iterator_release(iterator, &store);
    ctk_free_batch_store(&store);
    ctk_report_progress(engine->listener, total_size, total_size);
    if (error->status != CTK_OK)
        return error->status;
    ctk_finish_engine(engine);
    return engine->out_of_memory ? ctk_fail_memory(error) : CTK_OK;
}
