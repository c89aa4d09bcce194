/* The busy time of each CPU, as a histogram whose bins are labeled with threads. */
#ifndef CTK_ANALYSIS_CPU_USAGE_H
#define CTK_ANALYSIS_CPU_USAGE_H

#include "analysis/engine/engine.h"
#include "analysis/time_histogram.h"

/* A thread has one for each of its names. */
struct ctk_cpu_label {
    struct ctk_cpu_label_key {
        uint64_t tid;
        struct ctk_thread_name name; /* zeroed after its terminator */
    } key;
    uint32_t output_number; /* that an output assigns; 0 until then */
};

struct ctk_cpu_track {
    const struct ctk_cpu *cpu;
    uint64_t busy_time;
    struct ctk_time_bin open_bin;            /* valid if its `series` is set */
    struct ctk_cpu_label_key longest_thread; /* of the intervals in `open_bin` */
    /* A bin's weight is its busy time. Its label is the struct ctk_cpu_label of its longest
     * interval.
     */
    struct ctk_time_series series;
};

/* A zeroed one is empty. Its memory is the engine's. */
struct ctk_cpu_usage {
    struct ctk_observer observer;
    struct ctk_map labels;
    CTK_VECTOR(struct ctk_cpu_track *) tracks; /* once finished, sorted by host and CPU number */
    struct ctk_time_histogram histogram;
};

void ctk_start_cpu_usage(struct ctk_cpu_usage *usage, struct ctk_engine *engine, size_t bin_budget);
/* Call it after the engine has finished. Returns false if memory ran out, now or earlier. */
[[nodiscard]] bool ctk_finish_cpu_usage(struct ctk_cpu_usage *usage);

#endif
