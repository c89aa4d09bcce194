/* The metrics of each group of spans, in one form for an analysis and for its saved JSON. */
#ifndef CTK_OUTPUT_ANALYSIS_LATENCY_SUMMARY_H
#define CTK_OUTPUT_ANALYSIS_LATENCY_SUMMARY_H

#include "analysis/latency.h"
#include "output/analysis/report.h"

#include <ctfkit/diff.h>

enum ctk_metric {
    CTK_METRIC_SPAN_COUNT,
    CTK_METRIC_INCOMPLETE_COUNT,
    CTK_METRIC_TOTAL, /* the first duration */
    CTK_METRIC_SELF,
    CTK_METRIC_MIN, /* the first that a group without complete spans lacks */
    CTK_METRIC_MEAN,
    CTK_METRIC_P50,
    CTK_METRIC_P90,
    CTK_METRIC_P99,
    CTK_METRIC_MAX,
    CTK_METRIC_COUNT,
};

/* The JSON key of each metric, and its name in a condition as the heading. */
extern const struct ctk_report_column ctk_metric_columns[CTK_METRIC_COUNT + 1];

struct ctk_group_summary {
    ctk_span_kind kind;
    const char *name;
    const char *subgroup; /* a compact JSON object of the grouping fields, or null */
    struct ctk_report_cell metrics[CTK_METRIC_COUNT];
};

struct ctk_latency_summary {
    CTK_VECTOR(struct ctk_group_summary) groups;
    const char *grouping_fields; /* comma-separated; null if there are no groups */
    uint64_t gap_count;
    struct ctk_arena arena;
};

/* One group in two summaries. Either member may be null, but not both. */
struct ctk_group_pair {
    const struct ctk_group_summary *before, *after;
};

/* `analysis` must have finished. Returns null on failure. */
ctk_latency_summary *ctk_create_latency_summary(const struct ctk_latency *analysis,
                                                uint64_t gap_count, ctk_error *error);

#endif
