#include "analysis/engine/spans.h"

#include "analysis/engine/scheduler.h"
#include "analysis/engine/span_types.h"
#include "analysis/engine/threads.h"

#include <stdlib.h>

struct ctk_keyed_span {
    struct ctk_span span;
    struct ctk_keyed_span *older, *newer;
};

CTK_INLINE struct ctk_span_key read_key(const struct ctk_compiled_class *compiled,
                                        const ctk_event *event)
{
    return (struct ctk_span_key){.group = compiled->pairing.group,
                                 .values = {ctk_read_integer_field(event, compiled->keys[0]),
                                            ctk_read_integer_field(event, compiled->keys[1])},
                                 .has_values = compiled->keys[0] != nullptr};
}

/* A string contributes two independent hashes. */
static struct ctk_span_key read_global_key(const struct ctk_engine *engine, const ctk_event *event)
{
    const struct ctk_compiled_class *compiled = engine->event_class;
    /* A user's key may cross hosts, but a device belongs to one. */
    struct ctk_span_key key = {
        .group = compiled->pairing.group,
        .has_values = compiled->pairing.rule->kind == CTK_SPAN_USER ? 0 : engine->cpu->host->index};
    for (size_t i = 0; i < CTK_MAX_SPAN_KEYS && compiled->keys[i]; i++) {
        if (compiled->keys[i]->kind != CTK_STRING) {
            key.values[i] = ctk_read_integer_field(event, compiled->keys[i]);
            continue;
        }
        ctk_bytes text = ctk_read_string_field(event, compiled->keys[i]);
        key.values[i] = (uint64_t)ctk_hash_key(text.data, text.size) << 32 |
                        ctk_compute_fingerprint(text.data, text.size);
    }
    return key;
}

/* A thread may be switched out within a system call, so without switches or thread ids the next
 * exit on its CPU may be that of another thread. */
static CTK_NOINLINE void mark_unattributed(struct ctk_engine *engine, struct ctk_span *span)
{
    span->gap_count = UINT64_MAX;
    if (!engine->has_unattributed_syscalls)
        ctk_report_engine_warning(
            engine, nullptr,
            "system calls have no durations, because the trace does not say which thread made "
            "them; enable sched_switch or add the context tid");
    engine->has_unattributed_syscalls = true;
}

/* Fills in the members that come from the current event, and notifies the observers. */
CTK_INLINE void open_span(struct ctk_engine *engine, struct ctk_span *span, const ctk_event *event)
{
    const struct ctk_loss_domain *domain = engine->stream->domain;
    span->cpu = engine->cpu;
    span->begin = engine->time;
    span->child_duration = 0;
    span->domain = domain;
    span->gap_count = domain->open_gap_count ? UINT64_MAX : domain->gap_count;
    if (CTK_UNLIKELY(engine->event_class->hides_threads))
        mark_unattributed(engine, span);
    span->is_selected = engine->is_selected;
    span->user_data = nullptr;
    if (engine->saves_events && engine->is_selected)
        engine->out_of_memory |=
            !ctk_save_event(&span->begin_event, event, engine->event_class->has_element_tables);
    CTK_NOTIFY(engine, on_span_begin, span);
}

static bool is_lossless(const struct ctk_span *span)
{
    if (CTK_LIKELY(span->gap_count == span->domain->gap_count))
        return true;
    if (!span->rule || span->domain != span->cpu->host->scheduler)
        return false;
    /* A gap closes the interrupts of its CPU, and makes the state of its thread unknown. */
    return span->rule->matching == CTK_NEST_ON_CPU ||
           (span->rule->matching == CTK_NEST_ON_THREAD &&
            span->thread->state == CTK_STATE_RUNNING && span->thread->state_begin <= span->begin);
}

/* Notifies the observers, and returns the duration. */
CTK_INLINE uint64_t report_end(struct ctk_engine *engine, const struct ctk_span *span,
                               const ctk_event *event, int64_t time)
{
    struct ctk_span_end end = {.engine = engine,
                               .span = span,
                               .event = event,
                               .time = CTK_MAX(time, span->begin),
                               .is_complete = event && time >= span->begin && is_lossless(span)};
    CTK_NOTIFY(engine, on_span_end, &end);
    return ctk_get_span_duration(&end);
}

static void pop_span(struct ctk_engine *engine, struct ctk_span_stack *stack,
                     const ctk_event *event, int64_t time)
{
    struct ctk_span *span = &stack->spans[--stack->count];
    uint64_t duration = report_end(engine, span, event, time);
    if (stack->count)
        span[-1].child_duration += duration;
    if (span->rule->matching == CTK_NEST_ON_CPU)
        ctk_release_thread(engine, span->thread);
}

/* Closes the spans from index `depth` on as incomplete. */
static void unwind_stack(struct ctk_engine *engine, struct ctk_span_stack *stack, uint32_t depth,
                         int64_t time)
{
    while (stack->count > depth)
        pop_span(engine, stack, nullptr, time);
}

static CTK_NOINLINE bool grow_stack(struct ctk_engine *engine, struct ctk_span_stack *stack)
{
    uint32_t capacity = CTK_MAX(2 * stack->capacity, 2);
    struct ctk_span *spans = reallocarray(stack->spans, capacity, sizeof *spans);
    engine->out_of_memory |= !spans;
    if (!spans)
        return false;
    memset(spans + stack->capacity, 0, (capacity - stack->capacity) * sizeof *spans);
    stack->spans = spans;
    stack->capacity = capacity;
    return true;
}

static struct ctk_span_stack *get_stack(struct ctk_engine *engine, const struct ctk_span_rule *rule)
{
    if (rule->matching == CTK_NEST_ON_THREAD)
        return &engine->thread->spans;
    ctk_clear_cause(engine, engine->cpu);
    return &engine->cpu->interrupts;
}

/* System calls do not nest, and neither does an interrupt within itself. An open one has therefore
 * lost its end. */
static void close_predecessor(struct ctk_engine *engine, struct ctk_span_stack *stack,
                              const struct ctk_span_rule *rule, const struct ctk_span_key *key)
{
    for (uint32_t depth = 0; depth < stack->count; depth++) {
        const struct ctk_span *span = &stack->spans[depth];
        if (rule->kind == CTK_SPAN_SYSCALL
                ? span->rule->kind == CTK_SPAN_SYSCALL
                : key->has_values && memcmp(&span->key, key, sizeof *key) == 0) {
            stack->overflow_count = 0;
            unwind_stack(engine, stack, depth, engine->time);
        }
    }
}

static void remove_keyed_span(struct ctk_engine *engine, struct ctk_keyed_span *keyed,
                              const ctk_event *event, int64_t time)
{
    report_end(engine, &keyed->span, event, time);
    ctk_map_remove(&engine->keyed_spans, &keyed->span.key, sizeof keyed->span.key);
    *(keyed->older ? &keyed->older->newer : &engine->oldest_keyed_span) = keyed->newer;
    *(keyed->newer ? &keyed->newer->older : &engine->newest_keyed_span) = keyed->older;
    ctk_release_thread(engine, keyed->span.thread);
    ctk_free_saved_event(&keyed->span.begin_event);
    free(keyed);
}

static CTK_NOINLINE void begin_keyed_span(struct ctk_engine *engine, struct ctk_span_type *type,
                                          const ctk_event *event)
{
    struct ctk_span_key key = read_global_key(engine, event);
    struct ctk_keyed_span *previous = ctk_map_find(&engine->keyed_spans, &key, sizeof key);
    if (previous || engine->keyed_spans.count == CTK_MAX_KEYED_SPANS)
        remove_keyed_span(engine, previous ? previous : engine->oldest_keyed_span, nullptr,
                          engine->time);
    struct ctk_keyed_span *keyed = malloc(sizeof *keyed);
    if (keyed)
        *keyed = (struct ctk_keyed_span){
            .span = {.type = type, .rule = engine->event_class->pairing.rule, .key = key},
            .older = engine->newest_keyed_span};
    if (!keyed || !ctk_map_insert(&engine->keyed_spans, nullptr, &keyed->span.key, sizeof key,
                                  keyed, nullptr)) {
        engine->out_of_memory = true;
        free(keyed);
        return;
    }
    *(keyed->older ? &keyed->older->newer : &engine->oldest_keyed_span) = keyed;
    engine->newest_keyed_span = keyed;
    keyed->span.thread = ctk_retain_thread(engine->thread);
    open_span(engine, &keyed->span, event);
}

static CTK_NOINLINE void end_keyed_span(struct ctk_engine *engine, const ctk_event *event)
{
    struct ctk_span_key key = read_global_key(engine, event);
    struct ctk_keyed_span *keyed = ctk_map_find(&engine->keyed_spans, &key, sizeof key);
    if (keyed)
        remove_keyed_span(engine, keyed, event, engine->time);
}

void ctk_begin_span(struct ctk_engine *engine, struct ctk_compiled_class *compiled,
                    const ctk_event *event)
{
    const struct ctk_span_rule *rule = compiled->pairing.rule;
    struct ctk_span_type *type =
        compiled->span_type ? compiled->span_type : ctk_get_span_type(engine, compiled, event);
    if (CTK_UNLIKELY(!type))
        return;
    if (CTK_UNLIKELY(rule->matching == CTK_MATCH_BY_KEY)) {
        begin_keyed_span(engine, type, event);
        return;
    }
    struct ctk_span_stack *stack = get_stack(engine, rule);
    struct ctk_span_key key = read_key(compiled, event);
    if (stack->count && (rule->kind == CTK_SPAN_SYSCALL || rule->matching == CTK_NEST_ON_CPU))
        close_predecessor(engine, stack, rule, &key);
    if (CTK_UNLIKELY(stack->count == CTK_MAX_SPAN_DEPTH)) {
        stack->overflow_count++;
        return;
    }
    if (CTK_UNLIKELY(stack->count == stack->capacity) && !grow_stack(engine, stack))
        return;
    struct ctk_span *span = &stack->spans[stack->count];
    span->depth = stack->count++;
    span->type = type;
    span->rule = rule;
    span->key = key;
    span->thread = engine->thread;
    if (rule->matching == CTK_NEST_ON_CPU)
        ctk_retain_thread(span->thread);
    open_span(engine, span, event);
}

void ctk_end_span(struct ctk_engine *engine, const ctk_event *event)
{
    const struct ctk_span_rule *rule = engine->event_class->pairing.rule;
    if (CTK_UNLIKELY(rule->matching == CTK_MATCH_BY_KEY)) {
        end_keyed_span(engine, event);
        return;
    }
    struct ctk_span_stack *stack = get_stack(engine, rule);
    if (CTK_UNLIKELY(stack->overflow_count)) {
        stack->overflow_count--;
        return;
    }
    struct ctk_span_key end = read_key(engine->event_class, event);
    for (uint32_t depth = stack->count; depth--;) {
        const struct ctk_span_key *begin = &stack->spans[depth].key;
        if (begin->group != end.group ||
            (begin->has_values && end.has_values &&
             memcmp(begin->values, end.values, sizeof end.values) != 0))
            continue;
        unwind_stack(engine, stack, depth + 1, engine->time);
        pop_span(engine, stack, event, engine->time);
        return;
    }
}

void ctk_begin_wakeup_span(struct ctk_engine *engine, struct ctk_thread *thread,
                           const ctk_event *event)
{
    if (!thread->wakeup_type || strcmp(thread->wakeup_type->name, thread->name.text) != 0)
        thread->wakeup_type = ctk_intern_span_type(
            engine, CTK_SPAN_WAKEUP, (ctk_bytes){thread->name.text, strlen(thread->name.text)});
    struct ctk_span *span = &thread->wakeup_span;
    span->type = thread->wakeup_type;
    span->thread = thread;
    if (span->type)
        open_span(engine, span, event);
}

void ctk_end_wakeup_span(struct ctk_engine *engine, struct ctk_thread *thread,
                         const ctk_event *event, int64_t time)
{
    if (thread->wakeup_span.type)
        report_end(engine, &thread->wakeup_span, event, time);
    thread->wakeup_span.type = nullptr;
}

void ctk_close_thread_spans(struct ctk_engine *engine, struct ctk_thread *thread, int64_t time)
{
    thread->spans.overflow_count = 0;
    unwind_stack(engine, &thread->spans, 0, time);
}

void ctk_close_interrupts(struct ctk_engine *engine, struct ctk_cpu *cpu, int64_t time)
{
    cpu->interrupts.overflow_count = 0;
    unwind_stack(engine, &cpu->interrupts, 0, time);
    ctk_clear_cause(engine, cpu);
}

void ctk_close_keyed_spans(struct ctk_engine *engine, const struct ctk_host *host)
{
    for (struct ctk_keyed_span *keyed = engine->oldest_keyed_span, *newer; keyed; keyed = newer) {
        newer = keyed->newer;
        if (keyed->span.cpu->host == host)
            remove_keyed_span(engine, keyed, nullptr, keyed->span.domain->last_time);
    }
}

void ctk_free_span_stack(struct ctk_span_stack *stack)
{
    for (uint32_t i = 0; i < stack->capacity; i++)
        ctk_free_saved_event(&stack->spans[i].begin_event);
    free(stack->spans);
    *stack = (struct ctk_span_stack){};
}

void ctk_free_spans(struct ctk_engine *engine)
{
    for (struct ctk_keyed_span *keyed = engine->oldest_keyed_span, *newer; keyed; keyed = newer) {
        newer = keyed->newer;
        ctk_free_saved_event(&keyed->span.begin_event);
        free(keyed);
    }
    ctk_map_free(&engine->keyed_spans);
    for (size_t i = 0; i < engine->hosts.count; i++)
        for (size_t j = 0; j < engine->hosts.items[i]->cpus.count; j++)
            if (engine->hosts.items[i]->cpus.items[j])
                ctk_free_span_stack(&engine->hosts.items[i]->cpus.items[j]->interrupts);
}
