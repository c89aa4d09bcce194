#include "analysis/engine/scheduler.h"

#include "analysis/engine/spans.h"
#include "analysis/engine/threads.h"

/* Bits of the state that Linux gives for the previous thread. Higher bits only mark preemption. */
enum {
    SLEEP_STATES = 0xFF,
    DEAD_STATES = 0x30,
    OLD_DEAD_STATE = 0x40, /* since Linux 4.14 it means "parked" */
};

/* The bits of ftrace's `common_flags` for a hardware and a software interrupt. */
constexpr uint64_t INTERRUPT_FLAGS = 0x18;

/* A wake-up that has not been completed after this long did not find its thread asleep. */
constexpr uint64_t MAX_WAKEUP_DURATION_NS = 10'000'000;

static void set_waker(struct ctk_engine *engine, struct ctk_waker *target, struct ctk_waker waker)
{
    struct ctk_thread *previous = target->thread;
    *target = (struct ctk_waker){ctk_retain_thread(waker.thread), waker.reason};
    ctk_release_thread(engine, previous);
}

static void add_known_thread(struct ctk_engine *engine, struct ctk_thread *thread)
{
    if (CTK_LIKELY(thread->known_index))
        return;
    if (CTK_TRY_PUSH(&engine->arena, thread->host->known_threads, thread))
        thread->known_index = thread->host->known_threads.count;
    else
        engine->out_of_memory = true;
}

static void remove_known_thread(struct ctk_thread *thread)
{
    auto known = &thread->host->known_threads;
    if (!thread->known_index)
        return;
    struct ctk_thread *last = known->items[--known->count];
    known->items[thread->known_index - 1] = last;
    last->known_index = thread->known_index;
    thread->known_index = 0;
}

/* Reports the current interval of `thread`, and starts one of `state` at `time`. */
static void change_state(struct ctk_engine *engine, struct ctk_thread *thread,
                         enum ctk_thread_state state, int64_t time, struct ctk_waker waker)
{
    /* An event that is out of order must not make the thread's intervals overlap. */
    time = CTK_MAX(time, thread->state_begin);
    if (thread->state_begin != CTK_NO_TIME) {
        struct ctk_state_interval interval = {.thread = thread,
                                              .state = thread->state,
                                              .begin = thread->state_begin,
                                              .end = time,
                                              .cpu = thread->cpu,
                                              .waker = waker,
                                              .is_preempted = thread->is_preempted,
                                              .segment = thread->host->segment};
        CTK_NOTIFY(engine, on_interval, &interval);
    }
    if (thread->cpu)
        thread->cpu->thread = nullptr;
    thread->cpu = nullptr;
    thread->state = state;
    thread->state_begin = time;
    thread->is_preempted = thread->awaits_state = false;
}

static void forget_thread_state(struct ctk_engine *engine, struct ctk_thread *thread)
{
    remove_known_thread(thread);
    set_waker(engine, &thread->early_waker, (struct ctk_waker){});
}

void ctk_set_state_unknown(struct ctk_engine *engine, struct ctk_thread *thread, int64_t time)
{
    if (thread->state_begin != CTK_NO_TIME)
        change_state(engine, thread, CTK_STATE_UNKNOWN, time, (struct ctk_waker){});
    ctk_end_wakeup_span(engine, thread, nullptr, time);
    forget_thread_state(engine, thread);
}

void ctk_discard_state(struct ctk_engine *engine, struct ctk_thread *thread)
{
    if (thread->cpu)
        thread->cpu->thread = nullptr;
    thread->cpu = nullptr;
    thread->state = CTK_STATE_UNKNOWN;
    thread->awaits_state = false;
    ctk_end_wakeup_span(engine, thread, nullptr, engine->time);
    forget_thread_state(engine, thread);
}

/* Starts an interval in which `thread` is not running. While another CPU is losing events, the
 * thread may run there unseen, so its state is unknown. Returns whether it is known. */
static bool enter_waiting_state(struct ctk_engine *engine, struct ctk_thread *thread,
                                enum ctk_thread_state state, struct ctk_waker waker)
{
    bool is_known = !engine->stream->domain->open_gap_count;
    change_state(engine, thread, is_known ? state : CTK_STATE_UNKNOWN, engine->time, waker);
    if (is_known)
        add_known_thread(engine, thread);
    return is_known;
}

void ctk_start_thread(struct ctk_engine *engine, struct ctk_thread *thread)
{
    if (thread->host->scheduler)
        enter_waiting_state(engine, thread, CTK_STATE_BLOCKED, (struct ctk_waker){});
}

static void switch_out(struct ctk_engine *engine, struct ctk_thread *thread,
                       const struct ctk_action *action, const ctk_event *event)
{
    if (thread->kind == CTK_IDLE_THREAD) {
        /* An idle thread has no lifetime, only the intervals in which it runs. */
        change_state(engine, thread, CTK_STATE_UNKNOWN, engine->time, (struct ctk_waker){});
        thread->state_begin = CTK_NO_TIME;
        return;
    }
    if (!action->fields[CTK_PARAMETER_PREVIOUS_STATE]) {
        thread->awaits_state =
            enter_waiting_state(engine, thread, CTK_STATE_UNKNOWN, (struct ctk_waker){});
        return;
    }
    uint64_t state = CTK_READ_INTEGER(action, event, PREVIOUS_STATE);
    if (state & DEAD_STATES || (thread->has_exited && state & OLD_DEAD_STATE)) {
        ctk_end_thread(engine, thread, engine->time);
        return;
    }
    bool is_preempted = !(state & SLEEP_STATES);
    enter_waiting_state(engine, thread, is_preempted ? CTK_STATE_RUNNABLE : CTK_STATE_BLOCKED,
                        (struct ctk_waker){});
    thread->is_preempted = is_preempted;
}

static struct ctk_thread *get_idle_thread(struct ctk_engine *engine)
{
    struct ctk_cpu *cpu = engine->cpu;
    if (!cpu->idle_thread)
        cpu->idle_thread = ctk_add_unlisted_thread(engine, CTK_IDLE_THREAD);
    return cpu->idle_thread;
}

/* Returns the thread that the switch `event` takes off its CPU, or null if it has already moved. */
static struct ctk_thread *find_previous_thread(struct ctk_engine *engine,
                                               const struct ctk_action *action,
                                               const ctk_event *event)
{
    struct ctk_thread *running = engine->cpu->thread;
    if (!action->fields[CTK_PARAMETER_PREVIOUS_TID])
        return running;
    uint64_t tid = CTK_READ_INTEGER(action, event, PREVIOUS_TID);
    if (CTK_LIKELY(running && running->key.tid == tid))
        return running;
    /* A switch on this CPU is missing, unless this is its first. */
    if (running)
        ctk_discard_state(engine, running);
    if (engine->stream->pseudo_thread)
        ctk_close_thread_spans(engine, engine->stream->pseudo_thread, engine->time);
    struct ctk_thread *previous = tid ? ctk_find_or_add_thread(engine, tid) : nullptr;
    if (!previous || previous->cpu)
        return nullptr;
    ctk_discard_state(engine, previous);
    return previous;
}

static void switch_in(struct ctk_engine *engine, struct ctk_thread *thread, const ctk_event *event)
{
    /* A thread that was not woken had been preempted, if wake-ups are recorded at all. */
    if (thread->awaits_state && thread->host->has_wakeups) {
        thread->state = CTK_STATE_RUNNABLE;
        thread->is_preempted = true;
    }
    if (thread->wakeup_span.type)
        ctk_end_wakeup_span(engine, thread, event, engine->time);
    change_state(engine, thread, CTK_STATE_RUNNING, engine->time, thread->early_waker);
    if (thread->early_waker.thread || thread->early_waker.reason)
        set_waker(engine, &thread->early_waker, (struct ctk_waker){});
    thread->cpu = engine->cpu;
    engine->cpu->thread = thread;
}

void ctk_apply_switch(struct ctk_engine *engine, const struct ctk_action *action,
                      const ctk_event *event)
{
    engine->cpu->host->scheduler = engine->stream->domain;
    struct ctk_thread *previous = find_previous_thread(engine, action, event);
    if (previous) {
        ctk_read_thread_name(previous, event, action->fields[CTK_PARAMETER_PREVIOUS_NAME]);
        switch_out(engine, previous, action, event);
    }
    uint64_t tid = CTK_READ_INTEGER(action, event, TID);
    struct ctk_thread *next = tid || action->rule->idle_names ? ctk_find_or_add_thread(engine, tid)
                                                              : get_idle_thread(engine);
    if (!next)
        return;
    ctk_read_thread_name(next, event, action->fields[CTK_PARAMETER_NAME]);
    next->has_scheduler_name = action->fields[CTK_PARAMETER_NAME] != nullptr;
    if (action->rule->idle_names && ctk_match_glob_list(action->rule->idle_names, next->name.text))
        next->kind = CTK_IDLE_THREAD;
    switch_in(engine, next, event);
    ctk_clear_cause(engine, engine->cpu);
}

void ctk_apply_switch_out(struct ctk_engine *engine, const struct ctk_action *action,
                          const ctk_event *event)
{
    if (engine->cpu->thread)
        switch_out(engine, engine->cpu->thread, action, event);
}

/* Returns the cause of what the current event does: an interrupt, or else its thread. */
static struct ctk_waker get_current_cause(const struct ctk_engine *engine, bool is_in_interrupt)
{
    const struct ctk_cpu *cpu = engine->cpu;
    if (cpu->interrupts.count) {
        const struct ctk_span *span = &cpu->interrupts.spans[cpu->interrupts.count - 1];
        if (cpu->cause.reason)
            return cpu->cause;
        return (struct ctk_waker){.reason =
                                      span->rule->cause ? span->rule->cause : span->type->name};
    }
    const struct ctk_thread *running = cpu->thread;
    if (is_in_interrupt || (running && running->kind == CTK_IDLE_THREAD))
        return (struct ctk_waker){.reason = "interrupt"};
    return (struct ctk_waker){engine->thread->kind == CTK_REAL_THREAD ? engine->thread : nullptr};
}

static void expire_early_waker(struct ctk_engine *engine, struct ctk_thread *thread)
{
    if ((uint64_t)engine->time - (uint64_t)thread->early_wakeup_time > MAX_WAKEUP_DURATION_NS)
        set_waker(engine, &thread->early_waker, (struct ctk_waker){});
}

void ctk_apply_wakeup(struct ctk_engine *engine, const struct ctk_action *action,
                      const ctk_event *event)
{
    uint64_t tid = CTK_READ_INTEGER(action, event, TID);
    engine->cpu->host->has_wakeups = true;
    struct ctk_thread *thread = tid ? ctk_find_or_add_thread(engine, tid) : nullptr;
    if (!thread || thread->kind != CTK_REAL_THREAD)
        return;
    /* Linux records a wake-up twice: where it starts, and then where the thread is queued. */
    if (thread->early_waker.thread || thread->early_waker.reason)
        expire_early_waker(engine, thread);
    bool has_early_waker = thread->early_waker.thread || thread->early_waker.reason;
    bool is_waiting = thread->state == CTK_STATE_BLOCKED || thread->state == CTK_STATE_UNKNOWN;
    if (!is_waiting && (has_early_waker || thread->state == CTK_STATE_RUNNABLE)) {
        set_waker(engine, &thread->early_waker, (struct ctk_waker){});
        return;
    }
    struct ctk_waker waker =
        has_early_waker
            ? thread->early_waker
            : get_current_cause(engine,
                                CTK_READ_INTEGER(action, event, INTERRUPT_FLAGS) & INTERRUPT_FLAGS);
    if (!is_waiting) {
        set_waker(engine, &thread->early_waker, waker);
        thread->early_wakeup_time = engine->time;
        return;
    }
    ctk_read_thread_name(thread, event, action->fields[CTK_PARAMETER_NAME]);
    /* If the start of this wake-up was lost, then so is the start of its span. */
    bool has_start = action->kind == CTK_ACTION_WAKING || thread->state == CTK_STATE_BLOCKED ||
                     thread->awaits_state || !(engine->seen_actions & CTK_ACTION_BIT(WAKING));
    if (thread->awaits_state)
        thread->state = CTK_STATE_BLOCKED;
    if (enter_waiting_state(engine, thread, CTK_STATE_RUNNABLE, waker) && has_start)
        ctk_begin_wakeup_span(engine, thread, event);
    if (has_early_waker)
        set_waker(engine, &thread->early_waker, (struct ctk_waker){});
}

void ctk_clear_cause(struct ctk_engine *engine, struct ctk_cpu *cpu)
{
    if (cpu->cause.reason)
        set_waker(engine, &cpu->cause, (struct ctk_waker){});
}

void ctk_apply_cause(struct ctk_engine *engine, const struct ctk_action *action, const ctk_event *)
{
    set_waker(engine, &engine->cpu->cause, (struct ctk_waker){.reason = action->rule->text});
}

static struct ctk_loopback_packet *get_loopback_slot(struct ctk_engine *engine, uint64_t address)
{
    constexpr uint64_t golden_ratio = UINT64_C(0x9E3779B97F4A7C15);
    return &engine->loopback_packets[(address * golden_ratio >> 32) % CTK_LOOPBACK_TABLE_SIZE];
}

void ctk_apply_loopback_send(struct ctk_engine *engine, const struct ctk_action *action,
                             const ctk_event *event)
{
    uint64_t address = CTK_READ_INTEGER(action, event, ADDRESS);
    struct ctk_loopback_packet *slot = get_loopback_slot(engine, address);
    struct ctk_thread *previous = slot->sender;
    *slot = (struct ctk_loopback_packet){
        address, ctk_retain_thread(get_current_cause(engine, false).thread)};
    ctk_release_thread(engine, previous);
}

void ctk_apply_loopback_receive(struct ctk_engine *engine, const struct ctk_action *action,
                                const ctk_event *event)
{
    uint64_t address = CTK_READ_INTEGER(action, event, ADDRESS);
    const struct ctk_loopback_packet *slot = get_loopback_slot(engine, address);
    bool is_known =
        slot->address == address && slot->sender && slot->sender->host == engine->cpu->host;
    set_waker(engine, &engine->cpu->cause,
              (struct ctk_waker){is_known ? slot->sender : nullptr, "loopback"});
}
