/* Analyses: CPU time, latency, critical paths, I/O, the heap and ROS 2. See docs/analysis.md. */
#ifndef CTFKIT_ANALYSIS_H
#define CTFKIT_ANALYSIS_H

#include <ctfkit/timeline.h>

/* A span is the time from a begin event to its end event. */
typedef enum ctk_span_kind {
    CTK_SPAN_SYSCALL,
    CTK_SPAN_IRQ,
    CTK_SPAN_SOFTIRQ,
    CTK_SPAN_WAKEUP, /* from a thread's wake-up until it runs */
    CTK_SPAN_BLOCK,  /* a request to a block device */
    CTK_SPAN_FUNCTION,
    CTK_SPAN_CALLBACK,
    CTK_SPAN_USER,
    CTK_SPAN_KIND_COUNT,
} ctk_span_kind;

/* Returns a static string such as "syscall", or null if `kind` is not a kind. */
CTK_API const char *ctk_get_span_kind_name(ctk_span_kind kind);

/* Pairs events by a key, across threads and in any order. `begin` and `end` are as in
 * ctk_pair_rule. */
typedef struct ctk_match_rule {
    const char *begin, *end;
    const char *field;     /* an integer or a string of the begin event */
    const char *end_field; /* that of the end event; null if it has the same name */
} ctk_match_rule;

/* What events mean, beyond the built-in profiles. Zero is the default of every option. */
typedef struct ctk_model_options {
    size_t size; /* sizeof this struct, as the caller compiled it */
    const ctk_pair_rule *pair_rules;
    size_t pair_rule_count;
    const ctk_match_rule *match_rules;
    size_t match_rule_count;
    const char *const *profile_paths; /* null-terminated; see docs/profiles.md */
} ctk_model_options;

/* Chooses among spans. Zero is the default of every option, and selects all. */
typedef struct ctk_span_filter {
    size_t size;                   /* sizeof this struct, as the caller compiled it */
    unsigned kind_mask;            /* bit `1 << kind` for each selected kind */
    const char *const *name_globs; /* null-terminated */
    int64_t min_duration;          /* nanoseconds */
} ctk_span_filter;

/* Conditions on each selected group of spans, such as "max > 5ms". See docs/regressions.md. */
typedef struct ctk_conditions {
    size_t size;              /* sizeof this struct, as the caller compiled it */
    const char *const *texts; /* null-terminated */
    /* Called after the report is written, for each condition and group for which it holds.
     * `message` is one printable line with the group, the metric and its values. */
    void (*report_violation)(void *context, const char *message);
    void *context;
} ctk_conditions;

/* Fails with CTK_ERR_ARGUMENT if a condition is malformed, or if it tests a change, as
 * "p99 > +10%" does, and `allows_changes` is false. `conditions` may be null. */
CTK_API ctk_status ctk_validate_conditions(const ctk_conditions *conditions, bool allows_changes,
                                           ctk_error *error);

typedef enum ctk_analysis_kind {
    CTK_ANALYSIS_OVERVIEW, /* the top rows of each analysis that applies */
    CTK_ANALYSIS_CPU,
    CTK_ANALYSIS_LATENCY,
    CTK_ANALYSIS_CRITICAL_PATH,
    CTK_ANALYSIS_IO,
    CTK_ANALYSIS_HEAP,
    CTK_ANALYSIS_ROS2,
} ctk_analysis_kind;

/* Zero is the default of every option. */
typedef struct ctk_analysis_options {
    size_t size; /* sizeof this struct, as the caller compiled it */
    ctk_analysis_kind kind;
    const ctk_model_options *model; /* may be null */
    const ctk_span_filter *spans;   /* may be null */
    const char *const *by; /* null-terminated field paths by which latency is also grouped */
    size_t top;     /* rows of each text table, and slowest spans; 0: 10, or 5 in an overview */
    uint64_t tid;   /* for a critical path: this thread in the time range, not a span */
    bool histogram; /* add the distribution of each group of spans */
    bool json;
    const ctk_conditions *conditions; /* may be null; for latency and the overview */
} ctk_analysis_options;

/* Reads all events of `reader`, and writes a report to `descriptor`. The reader's selection chooses
 * among the results, and changes no duration. `options` and `listener` may be null. Fails with
 * CTK_ERR_ARGUMENT for an invalid rule, profile, field or condition, and for a condition that
 * applies to no group; with CTK_ERR_UNSUPPORTED, in a message that names the events to enable, if
 * the trace lacks those of the analysis; and otherwise as reading and writing do. */
CTK_API ctk_status ctk_write_analysis(ctk_reader *reader, int descriptor,
                                      const ctk_analysis_options *options,
                                      const ctk_listener *listener, ctk_error *error);

#endif
