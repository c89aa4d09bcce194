/* The time that each thread spends in each state, and that each CPU is busy. Only the part of an
 * interval within the reader's time range and segment counts. */
#ifndef CTK_ANALYSIS_CPU_TIME_H
#define CTK_ANALYSIS_CPU_TIME_H

#include "analysis/engine/engine.h"

struct ctk_thread_time {
    struct ctk_thread_identity thread; /* for a process: its main thread, or else its first */
    uint64_t durations[CTK_STATE_COUNT];
    uint64_t switch_count, preemption_count, thread_count;
};

struct ctk_cpu_load {
    const struct ctk_cpu *cpu;
    uint64_t busy_duration, idle_duration; /* the rest of the time is unknown */
};

typedef CTK_VECTOR(struct ctk_thread_time *) ctk_thread_times;

/* Zero it, and call ctk_start_cpu_time. All its memory is the engine's. */
struct ctk_cpu_time {
    struct ctk_observer observer;
    struct ctk_time_range range;
    struct ctk_map processes_by_id;
    ctk_thread_times threads, processes;    /* once finished, by descending running time */
    CTK_VECTOR(struct ctk_cpu_load *) cpus; /* once finished, by host and number */
};

/* Narrows `*range` to its intersection with `interval`. Returns false if that is empty, or if the
 * reader does not select the interval's segment. */
bool ctk_clip_interval(const struct ctk_engine *engine, const struct ctk_state_interval *interval,
                       struct ctk_time_range *range);

void ctk_start_cpu_time(struct ctk_cpu_time *analysis, struct ctk_engine *engine);
/* Call it after the engine has finished. Returns false if memory runs out. */
[[nodiscard]] bool ctk_finish_cpu_time(struct ctk_cpu_time *analysis);

#endif
