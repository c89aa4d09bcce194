#include "analysis/engine/losses.h"

#include "analysis/engine/scheduler.h"
#include "analysis/engine/spans.h"
#include "analysis/engine/threads.h"

static struct ctk_loss_domain *find_or_add_domain(struct ctk_engine *engine, const ctk_event *event)
{
    const struct ctk_source *source = &ctk_get_trace_set(engine->reader)->source;
    size_t group = source->streams.items[event->packet->stream_index].group;
    while (engine->domains.count <= group)
        if (!CTK_TRY_PUSH(&engine->arena, engine->domains, nullptr)) {
            engine->out_of_memory = true;
            return nullptr;
        }
    if (engine->domains.items[group])
        return engine->domains.items[group];
    struct ctk_host *host = ctk_find_or_add_host(engine, ctk_event_schema(event));
    struct ctk_loss_domain *domain =
        host ? CTK_ENGINE_NEW(engine, struct ctk_loss_domain) : nullptr;
    if (domain)
        *domain = (struct ctk_loss_domain){.host = host, .last_time = CTK_NO_TIME};
    return engine->domains.items[group] = domain;
}

void ctk_reset_host(struct ctk_engine *engine, struct ctk_host *host, bool ends_threads)
{
    int64_t last_time = CTK_NO_TIME;
    for (size_t i = 0; i < engine->domains.count; i++)
        if (engine->domains.items[i] && engine->domains.items[i]->host == host)
            last_time = CTK_MAX(last_time, engine->domains.items[i]->last_time);
    /* Thread states are unknown after the scheduler's events end, even if other events go on. */
    int64_t state_end = host->scheduler ? host->scheduler->last_time : last_time;
    ctk_close_keyed_spans(engine, host);
    for (size_t i = 0; i < host->cpus.count; i++) {
        struct ctk_cpu *cpu = host->cpus.items[i];
        if (cpu)
            ctk_close_interrupts(engine, cpu, last_time);
        if (cpu && ends_threads)
            cpu->idle_thread = nullptr;
    }
    for (struct ctk_thread *thread = ctk_retain_thread(engine->first_thread); thread;) {
        if (thread->host == host && !thread->has_ended) {
            ctk_close_thread_spans(engine, thread, last_time);
            ctk_set_state_unknown(engine, thread, state_end);
            thread->state_begin = CTK_NO_TIME;
            if (ends_threads)
                ctk_end_thread(engine, thread, last_time);
        }
        struct ctk_thread *next = ctk_retain_thread(thread->next);
        ctk_release_thread(engine, thread);
        thread = next;
    }
    for (size_t i = 0; i < engine->domains.count; i++)
        if (engine->domains.items[i] && engine->domains.items[i]->host == host)
            engine->domains.items[i]->last_time = CTK_NO_TIME;
}

/* The streams of a host restart one after another, and only the first of them resets it. */
static void enter_segment(struct ctk_engine *engine, const struct ctk_packet *packet)
{
    struct ctk_host *host = engine->stream->domain->host;
    bool is_restart = packet->restart_count > host->restart_count;
    if (is_restart || packet->segment > host->segment ||
        engine->time < engine->stream->domain->last_time) {
        ctk_reset_host(engine, host, is_restart);
        engine->segment_change_count++;
    }
    host->restart_count = CTK_MAX(host->restart_count, packet->restart_count);
    host->segment = CTK_MAX(host->segment, packet->segment);
    engine->stream->segment = packet->segment;
}

bool ctk_enter_stream_packet(struct ctk_engine *engine, const ctk_event *event)
{
    struct ctk_engine_stream *stream = engine->stream;
    if (!stream->domain && !(stream->domain = find_or_add_domain(engine, event)))
        return false;
    /* The last event of the previous packet was not recognized as such. */
    if (stream->loses_at_packet_end)
        ctk_open_gap(engine, stream);
    stream->domain->open_gap_count -= stream->is_in_gap;
    stream->is_in_gap = false;
    stream->loses_at_packet_end = stream->has_pending_loss;
    stream->has_pending_loss = false;
    stream->packet_key = event->packet->key;
    if (stream->segment != event->packet->segment)
        enter_segment(engine, event->packet);
    return ctk_update_stream_cpu(engine, event);
}

void ctk_open_gap(struct ctk_engine *engine, struct ctk_engine_stream *stream)
{
    struct ctk_loss_domain *domain = stream->domain;
    stream->loses_at_packet_end = false;
    if (!domain || !stream->cpu || stream->is_in_gap)
        return;
    stream->is_in_gap = true;
    stream->packet_key = 0;
    domain->open_gap_count++;
    domain->gap_count++;
    engine->gap_count++;
    struct ctk_host *host = domain->host;
    if (host->scheduler && host->scheduler != domain)
        return;
    int64_t time = domain->last_time;
    ctk_close_interrupts(engine, stream->cpu, time);
    if (stream->cpu->thread)
        ctk_set_state_unknown(engine, stream->cpu->thread, time);
    for (size_t i = host->known_threads.count; i--;)
        if (host->known_threads.items[i]->state != CTK_STATE_RUNNING)
            ctk_set_state_unknown(engine, host->known_threads.items[i], time);
}

static bool is_lttng_stream(const struct ctk_engine *engine, size_t stream_index)
{
    const struct ctk_source *source = &ctk_get_trace_set(engine->reader)->source;
    const ctk_schema *schema =
        source->traces.items[source->streams.items[stream_index].group].schema;
    const char *tracer = schema ? ctk_schema_getenv(schema, "tracer_name") : nullptr;
    return tracer && strncmp(tracer, "lttng-", strlen("lttng-")) == 0;
}

void ctk_apply_loss(struct ctk_engine *engine, const struct ctk_stream_loss *loss)
{
    struct ctk_engine_stream *stream = &engine->streams.items[loss->stream_index];
    if (loss->kind != CTK_NOTICE_DISCARDED_EVENTS || !is_lttng_stream(engine, loss->stream_index)) {
        ctk_open_gap(engine, stream);
        return;
    }
    stream->has_pending_loss = true;
    /* If its last event filled the previous packet exactly, that one was closed at once. */
    if (stream->domain && loss->begin <= stream->domain->last_time)
        ctk_open_gap(engine, stream);
}
