/* The durations of the selected spans, by kind and name, and the slowest of them. */
#ifndef CTK_ANALYSIS_LATENCY_H
#define CTK_ANALYSIS_LATENCY_H

#include "analysis/duration_stats.h"
#include "analysis/engine/engine.h"

struct ctk_latency_group {
    const struct ctk_span_type *type;
    const char *subgroup;                /* the result of `get_subgroup`, or null */
    size_t index;                        /* in order of first appearance */
    struct ctk_duration_stats durations; /* of the complete spans */
    uint64_t self_duration, incomplete_count;
};

/* A complete span that outlives the engine's record. */
struct ctk_retained_span {
    const struct ctk_span_type *type;
    struct ctk_thread_identity thread;
    uint64_t last_thread_serial; /* of the thread that completed its work */
    uint32_t segment;
    int64_t begin;
    uint64_t duration, sequence_number;
    struct ctk_saved_event begin_event, end_event;
};

/* Set the first group of members, zero the rest, and call ctk_start_latency. */
struct ctk_latency {
    struct ctk_observer observer;
    ctk_span_filter filter;
    size_t slowest_count; /* at least 1 */
    /* Optional. Returns the bytes by which the spans of one type are divided further, which are
     * valid until the next call, or a null `data` if memory runs out. */
    ctk_bytes (*get_subgroup)(void *context, const struct ctk_span_end *end);
    void *subgroup_context;

    CTK_VECTOR(struct ctk_latency_group *) groups; /* once finished, by descending total */
    CTK_VECTOR(struct ctk_retained_span) slowest;  /* once finished, by descending duration */
    struct ctk_map subgroups;
    CTK_VECTOR(char) subgroup_key;
    uint64_t span_count, min_slow_duration;
};

void ctk_start_latency(struct ctk_latency *analysis, struct ctk_engine *engine);
/* Call it after the engine has finished. */
void ctk_finish_latency(struct ctk_latency *analysis);
void ctk_free_latency(struct ctk_latency *analysis);

/* Whether the kind and the name of `type` pass `filter`. */
bool ctk_match_span_type(const ctk_span_filter *filter, const struct ctk_span_type *type);

#endif
