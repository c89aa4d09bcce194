#include "analysis/cpu_time.h"

struct process_entry {
    struct ctk_id_pair key;
    struct ctk_thread_time time;
};

static CTK_NOINLINE struct ctk_thread_time *add_thread(struct ctk_cpu_time *analysis,
                                                       struct ctk_thread *thread)
{
    struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_thread_time *time = CTK_ENGINE_NEW(engine, struct ctk_thread_time);
    if (time)
        CTK_ENGINE_PUSH(engine, analysis->threads, time);
    return thread->user_data[analysis->observer.index] = time;
}

static CTK_NOINLINE struct ctk_cpu_load *add_cpu(struct ctk_cpu_time *analysis, struct ctk_cpu *cpu)
{
    struct ctk_engine *engine = analysis->observer.engine;
    struct ctk_cpu_load *load = CTK_ENGINE_NEW(engine, struct ctk_cpu_load);
    if (load) {
        load->cpu = cpu;
        CTK_ENGINE_PUSH(engine, analysis->cpus, load);
    }
    return cpu->user_data[analysis->observer.index] = load;
}

bool ctk_clip_interval(const struct ctk_engine *engine, const struct ctk_state_interval *interval,
                       struct ctk_time_range *range)
{
    range->begin = CTK_MAX(interval->begin, range->begin);
    range->end = CTK_MIN(interval->end, range->end);
    return range->begin <= range->end &&
           (!engine->defers_selection ||
            ctk_iterator_selects_segment(ctk_get_iterator(engine->reader), interval->segment));
}

static void add_interval(struct ctk_observer *observer, const struct ctk_state_interval *interval)
{
    struct ctk_cpu_time *analysis = (struct ctk_cpu_time *)observer;
    struct ctk_time_range range = analysis->range;
    if (!ctk_clip_interval(observer->engine, interval, &range))
        return;
    uint64_t duration = (uint64_t)range.end - (uint64_t)range.begin;
    bool is_idle = interval->thread->kind == CTK_IDLE_THREAD;
    if (interval->cpu) {
        struct ctk_cpu_load *load = interval->cpu->user_data[observer->index];
        if (load || (load = add_cpu(analysis, interval->cpu)))
            *(is_idle ? &load->idle_duration : &load->busy_duration) += duration;
    }
    struct ctk_thread_time *time = interval->thread->user_data[observer->index];
    if (is_idle || (!time && !(time = add_thread(analysis, interval->thread))))
        return;
    time->durations[interval->state] += duration;
    time->switch_count += interval->state == CTK_STATE_RUNNING;
    time->preemption_count += interval->is_preempted;
}

/* Returns null if memory runs out. */
static struct process_entry *find_or_add_process(struct ctk_cpu_time *analysis,
                                                 const struct ctk_thread_identity *thread)
{
    struct ctk_id_pair key = {thread->host->index, thread->pid};
    bool is_new;
    struct process_entry *process =
        ctk_find_or_add_entry(analysis->observer.engine, &analysis->processes_by_id, &key,
                              sizeof key, sizeof *process, &is_new);
    if (process && (is_new || thread->tid == thread->pid))
        process->time.thread = *thread;
    return process;
}

/* A main thread names its process even if it never runs. */
static void record_identity(struct ctk_observer *observer, struct ctk_thread *thread)
{
    struct ctk_thread_time *time = thread->user_data[observer->index];
    struct ctk_thread_identity identity = ctk_get_thread_identity(thread);
    if (time)
        time->thread = identity;
    else if (identity.pid && identity.tid == identity.pid)
        find_or_add_process((struct ctk_cpu_time *)observer, &identity);
}

void ctk_start_cpu_time(struct ctk_cpu_time *analysis, struct ctk_engine *engine)
{
    analysis->observer =
        (struct ctk_observer){.on_interval = add_interval, .on_thread_end = record_identity};
    analysis->range = ctk_iterator_get_range(ctk_get_iterator(engine->reader));
    ctk_add_observer(engine, &analysis->observer);
}

/* Threads whose process is unknown are left out. */
static void sum_processes(struct ctk_cpu_time *analysis)
{
    for (size_t i = 0; i < analysis->threads.count; i++) {
        const struct ctk_thread_time *time = analysis->threads.items[i];
        struct process_entry *process =
            time->thread.pid ? find_or_add_process(analysis, &time->thread) : nullptr;
        if (!process)
            continue;
        if (!process->time.thread_count)
            CTK_ENGINE_PUSH(analysis->observer.engine, analysis->processes, &process->time);
        for (size_t state = 0; state < CTK_STATE_COUNT; state++)
            process->time.durations[state] += time->durations[state];
        process->time.thread_count++;
    }
}

static int compare_times(const void *left, const void *right)
{
    const struct ctk_thread_time *a = *(struct ctk_thread_time *const *)left;
    const struct ctk_thread_time *b = *(struct ctk_thread_time *const *)right;
    int order = CTK_COMPARE(b->durations[CTK_STATE_RUNNING], a->durations[CTK_STATE_RUNNING]);
    return order ? order : CTK_COMPARE(a->thread.serial, b->thread.serial);
}

static int compare_loads(const void *left, const void *right)
{
    return ctk_compare_cpus((*(struct ctk_cpu_load *const *)left)->cpu,
                            (*(struct ctk_cpu_load *const *)right)->cpu);
}

bool ctk_finish_cpu_time(struct ctk_cpu_time *analysis)
{
    sum_processes(analysis);
    CTK_SORT(analysis->threads, compare_times);
    CTK_SORT(analysis->processes, compare_times);
    CTK_SORT(analysis->cpus, compare_loads);
    return !analysis->observer.engine->out_of_memory;
}
