/* ctk_read_spans and ctk_read_thread_states: observers that pass public records to a callback. */
#include "analysis/cpu_time.h"
#include "analysis/latency.h"
#include "output/analysis/span_format.h"

#include <ctfkit/spans.h>

static_assert(CTK_THREAD_STATE_UNKNOWN == (int)CTK_STATE_UNKNOWN &&
              CTK_THREAD_STATE_RUNNING == (int)CTK_STATE_RUNNING &&
              CTK_THREAD_STATE_RUNNABLE == (int)CTK_STATE_RUNNABLE &&
              CTK_THREAD_STATE_BLOCKED == (int)CTK_STATE_BLOCKED);

struct record_pass {
    struct ctk_observer observer;
    ctk_span_options options;
    ctk_span_filter filter;
    struct ctk_time_range range;
    /* Null without `formats_fields`. Each holds one result at a time. */
    struct ctk_span_formatter *begin_formatter, *end_formatter;
    ctk_span_callback *span_callback;
    ctk_thread_state_callback *state_callback;
    void *context;
};

/* The `user_data` of a span type, which caches the result of the filter. */
static char included_type, excluded_type;

const char *ctk_get_thread_state_name(ctk_thread_state_kind state)
{
    static const char *const names[] = {[CTK_THREAD_STATE_UNKNOWN] = "unknown",
                                        [CTK_THREAD_STATE_RUNNING] = "running",
                                        [CTK_THREAD_STATE_RUNNABLE] = "runnable",
                                        [CTK_THREAD_STATE_BLOCKED] = "blocked"};
    return (size_t)state < CTK_COUNT(names) ? names[state] : nullptr;
}

static bool is_active(const struct record_pass *pass)
{
    const struct ctk_engine *engine = pass->observer.engine;
    return !engine->is_stopped && !engine->out_of_memory;
}

static ctk_thread_info get_thread_info(const struct ctk_thread *thread)
{
    return (ctk_thread_info){thread->host->name, thread->name.text, thread->key.tid, thread->pid};
}

/* Returns null if `formatter` or `event` is null, or after setting `out_of_memory`. */
static const char *format_fields(struct ctk_engine *engine, struct ctk_span_formatter *formatter,
                                 const ctk_event *event)
{
    if (!formatter || !event)
        return nullptr;
    const char *json = ctk_format_payload(formatter, event).data;
    engine->out_of_memory |= !json;
    return json;
}

static void deliver_span(struct ctk_observer *observer, const struct ctk_span_end *end)
{
    struct record_pass *pass = (struct record_pass *)observer;
    const struct ctk_span *span = end->span;
    struct ctk_span_type *type = span->type;
    if (CTK_UNLIKELY(!type->user_data))
        type->user_data =
            ctk_match_span_type(&pass->filter, type) ? &included_type : &excluded_type;
    if (!span->is_selected || type->user_data == &excluded_type || !is_active(pass) ||
        ctk_get_span_duration(end) < (uint64_t)pass->filter.min_duration)
        return;
    ctk_span_record record = {
        .kind = type->kind,
        .name = type->name,
        .thread = get_thread_info(span->thread),
        .cpu = span->cpu->number,
        .begin = span->begin,
        .duration = ctk_get_span_duration(end),
        .self_duration = ctk_get_self_duration(end),
        .depth = span->depth,
        .is_complete = end->is_complete,
        .end_event = end->event,
    };
    struct ctk_packet packet;
    ctk_event begin_event;
    if (span->begin_event.event_class) {
        begin_event = ctk_restore_event(&span->begin_event, &packet);
        begin_event.timestamp = span->begin;
        packet.path = "";
        packet.segment = span->cpu->host->segment;
        record.begin_event = &begin_event;
    }
    record.fields = format_fields(observer->engine, pass->begin_formatter, record.begin_event);
    record.end_fields = format_fields(observer->engine, pass->end_formatter, record.end_event);
    if (is_active(pass))
        pass->observer.engine->is_stopped = !pass->span_callback(pass->context, &record);
}

static void deliver_state(struct ctk_observer *observer, const struct ctk_state_interval *interval)
{
    struct record_pass *pass = (struct record_pass *)observer;
    struct ctk_time_range range = pass->range;
    if (interval->thread->kind == CTK_IDLE_THREAD || !is_active(pass) ||
        !ctk_clip_interval(observer->engine, interval, &range))
        return;
    ctk_thread_state_record record = {
        .thread = get_thread_info(interval->thread),
        .state = (ctk_thread_state_kind)interval->state,
        .begin = range.begin,
        .duration = (uint64_t)range.end - (uint64_t)range.begin,
        .cpu = interval->cpu ? (int64_t)interval->cpu->number : -1,
        .waker_tid = interval->waker.thread ? interval->waker.thread->key.tid : 0,
        .reason = interval->waker.reason,
    };
    if (record.duration >= (uint64_t)pass->filter.min_duration)
        pass->observer.engine->is_stopped = !pass->state_callback(pass->context, &record);
}

static ctk_status run_engine(struct record_pass *pass, struct ctk_engine *engine, ctk_error *error)
{
    ctk_add_observer(engine, &pass->observer);
    engine->needs_clock = true;
    *error = (ctk_error){};
    if (ctk_run_engine(engine, error) != CTK_OK || !engine->has_invented_times)
        return error->status;
    return ctk_fail(error, CTK_ERR_UNSUPPORTED,
                    "a stream has no clock, so its events have no durations");
}

static bool create_formatters(struct record_pass *pass, ctk_reader *reader, ctk_error *error)
{
    if (!pass->span_callback || !pass->options.formats_fields)
        return true;
    pass->begin_formatter = ctk_create_span_formatter(reader, nullptr, error);
    if (pass->begin_formatter)
        pass->end_formatter = ctk_create_span_formatter(reader, nullptr, error);
    return pass->end_formatter != nullptr;
}

static ctk_status run_pass(struct record_pass *pass, ctk_reader *reader,
                           const ctk_span_options *options, const ctk_listener *listener,
                           ctk_error *error)
{
    ctk_copy_options(&pass->options, sizeof pass->options, options);
    ctk_copy_options(&pass->filter, sizeof pass->filter, pass->options.filter);
    pass->filter.min_duration = CTK_MAX(pass->filter.min_duration, 0);
    pass->range = ctk_iterator_get_range(ctk_get_iterator(reader));
    struct ctk_engine *engine =
        create_formatters(pass, reader, error)
            ? ctk_create_engine(reader, pass->options.model, listener, error)
            : nullptr;
    ctk_status status = engine ? run_engine(pass, engine, error) : error->status;
    ctk_destroy_span_formatter(pass->begin_formatter);
    ctk_destroy_span_formatter(pass->end_formatter);
    ctk_destroy_engine(engine);
    return status;
}

ctk_status ctk_read_spans(ctk_reader *reader, const ctk_span_options *options,
                          ctk_span_callback *callback, void *context, const ctk_listener *listener,
                          ctk_error *error)
{
    struct record_pass pass = {
        .observer = {.on_span_end = deliver_span, .needs_saved_events = true},
        .span_callback = callback,
        .context = context,
    };
    return run_pass(&pass, reader, options, listener, error);
}

ctk_status ctk_read_thread_states(ctk_reader *reader, const ctk_span_options *options,
                                  ctk_thread_state_callback *callback, void *context,
                                  const ctk_listener *listener, ctk_error *error)
{
    struct record_pass pass = {
        .observer = {.on_interval = deliver_state},
        .state_callback = callback,
        .context = context,
    };
    return run_pass(&pass, reader, options, listener, error);
}
