#include "analysis/critical_path.h"

#include "analysis/engine/threads.h"

constexpr unsigned MAX_WAIT_DEPTH = 32;

/* A state interval, or a system call, which has only its times and `name`. */
struct record {
    int64_t begin, end;
    enum ctk_thread_state state;
    const char *name; /* the reason for the state; or null */
    const struct ctk_thread *waker;
};

typedef CTK_VECTOR(struct record) record_vector;

struct ctk_thread_history {
    const struct ctk_thread *thread;
    record_vector intervals, syscalls; /* each in order, without overlaps */
};

/* Returns null if the record is not needed, or memory runs out. */
static struct ctk_thread_history *get_history(struct ctk_critical_path *analysis,
                                              struct ctk_thread *thread, int64_t begin, int64_t end)
{
    if (end <= analysis->range.begin || begin >= analysis->range.end || begin == end ||
        thread->kind != CTK_REAL_THREAD ||
        (analysis->segment != UINT32_MAX && analysis->segment != thread->host->segment) ||
        ++analysis->record_count > CTK_MAX_PATH_RECORDS)
        return nullptr;
    struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_thread_history *history = thread->user_data[analysis->observer.index];
    if (history || !(history = CTK_ENGINE_NEW(engine, struct ctk_thread_history)))
        return history;
    history->thread = ctk_retain_thread(thread);
    CTK_ENGINE_PUSH(engine, analysis->histories, history);
    return thread->user_data[analysis->observer.index] = history;
}

/* A record from after a clock step would break the order, and is dropped. */
static void add_record(struct ctk_engine *engine, record_vector *records, struct record record)
{
    if (!records->count || records->items[records->count - 1].end <= record.begin)
        CTK_ENGINE_PUSH(engine, *records, record);
}

static void record_interval(struct ctk_observer *observer,
                            const struct ctk_state_interval *interval)
{
    struct ctk_thread_history *history = get_history(
        (struct ctk_critical_path *)observer, interval->thread, interval->begin, interval->end);
    if (!history)
        return;
    struct record record = {
        .begin = interval->begin, .end = interval->end, .state = interval->state};
    if (interval->state == CTK_STATE_BLOCKED) {
        record.name = interval->waker.reason;
        record.waker = ctk_retain_thread(interval->waker.thread);
    } else if (interval->state == CTK_STATE_RUNNABLE) {
        record.name = interval->is_preempted ? "preempted" : "woken";
    }
    add_record(observer->engine, &history->intervals, record);
}

static void record_syscall(struct ctk_observer *observer, const struct ctk_span_end *end)
{
    const struct ctk_span *span = end->span;
    if (span->type->kind != CTK_SPAN_SYSCALL || span->gap_count != span->domain->gap_count)
        return;
    struct ctk_thread_history *history =
        get_history((struct ctk_critical_path *)observer, span->thread, span->begin, end->time);
    if (history)
        add_record(
            observer->engine, &history->syscalls,
            (struct record){.begin = span->begin, .end = end->time, .name = span->type->name});
}

void ctk_start_critical_path(struct ctk_critical_path *analysis, struct ctk_engine *engine)
{
    analysis->observer =
        (struct ctk_observer){.on_interval = record_interval, .on_span_end = record_syscall};
    ctk_add_observer(engine, &analysis->observer);
}

const struct ctk_thread *ctk_find_recorded_thread(const struct ctk_critical_path *analysis,
                                                  uint64_t serial, uint64_t tid,
                                                  struct ctk_time_range *lifetime)
{
    for (size_t i = 0; i < analysis->histories.count; i++) {
        const struct ctk_thread_history *history = analysis->histories.items[i];
        const record_vector *intervals = &history->intervals;
        if (!intervals->count ||
            (history->thread->serial != serial && history->thread->key.tid != tid))
            continue;
        *lifetime = (struct ctk_time_range){intervals->items->begin,
                                            intervals->items[intervals->count - 1].end};
        return history->thread;
    }
    return nullptr;
}

/* Returns the record that contains `time`. Between records, it returns an empty one that lasts
 * until the next. `records` may be null. */
static struct record find_record(const record_vector *records, int64_t time)
{
    size_t count = records ? records->count : 0, low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (records->items[middle].end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < count && records->items[low].begin <= time)
        return records->items[low];
    return (struct record){.end = low < count ? records->items[low].begin : INT64_MAX};
}

static void add_steps(struct ctk_critical_path *analysis, const struct ctk_thread *thread,
                      struct ctk_time_range range, unsigned depth, size_t parent_index)
{
    struct ctk_engine *engine = analysis->observer.engine;
    const struct ctk_thread_history *history = thread->user_data[analysis->observer.index];
    for (int64_t time = range.begin; time < range.end && !engine->out_of_memory;) {
        struct record interval = find_record(history ? &history->intervals : nullptr, time);
        struct record syscall = find_record(history ? &history->syscalls : nullptr, time);
        int64_t end = CTK_MIN(range.end, CTK_MIN(interval.end, syscall.end));
        struct ctk_path_step step = {
            .thread = thread,
            .state = interval.state,
            .reason = interval.name,
            .syscall = syscall.name,
            .begin = time,
            .duration = (uint64_t)end - (uint64_t)time,
            .waker = depth < MAX_WAIT_DEPTH && interval.waker != thread ? interval.waker : nullptr,
            .depth = depth,
            .parent_index = parent_index,
        };
        CTK_ENGINE_PUSH(engine, analysis->steps, step);
        if (step.waker)
            add_steps(analysis, step.waker, (struct ctk_time_range){time, end}, depth + 1,
                      analysis->steps.count - 1);
        time = end;
    }
}

bool ctk_compute_critical_path(struct ctk_critical_path *analysis, const struct ctk_thread *thread,
                               struct ctk_time_range range)
{
    add_steps(analysis, thread, range, 0, CTK_NO_PARENT_STEP);
    return !analysis->observer.engine->out_of_memory;
}
