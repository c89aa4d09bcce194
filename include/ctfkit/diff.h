/* Compares the span durations of two traces, or of saved results. See docs/regressions.md. */
#ifndef CTKFIT_DIFF_H
#define CTKFIT_DIFF_H

#include <ctfkit/analysis.h>

/* The count and the durations of each group of spans. It does not refer to its source. */
typedef struct ctk_latency_summary ctk_latency_summary;

/* Reads all events of `reader`. Uses `model`, `spans` and `by` of `options`, which may be null.
 * Returns null on the failures of ctk_write_analysis. */
CTK_API ctk_latency_summary *ctk_summarize_latency(ctk_reader *reader,
                                                   const ctk_analysis_options *options,
                                                   const ctk_listener *listener, ctk_error *error);

/* Whether `path` is a regular file that starts as a JSON object does, or is named *.json. */
CTK_API bool ctk_is_json_file(const char *path);

/* Loads the JSON of a latency analysis or of an overview, in UTF-8, or in UTF-16 with a byte order
 * mark. Of `options`, which may be null, the kinds and names of `spans` select groups, and any `by`
 * must be that of the file. Returns null on failure: CTK_ERR_UNSUPPORTED for other content. */
CTK_API ctk_latency_summary *
ctk_load_latency_summary(const char *path, const ctk_analysis_options *options, ctk_error *error);

/* `summary` may be null. */
CTK_API void ctk_free_latency_summary(ctk_latency_summary *summary);

/* Zero is the default of every option. */
typedef struct ctk_diff_options {
    size_t size; /* sizeof this struct, as the caller compiled it */
    /* May be null. A change is tested on the groups of both summaries, and an absolute value on
     * those of `after`. */
    const ctk_conditions *conditions;
    size_t top; /* rows of the text table; 0: 10 */
    bool json;
} ctk_diff_options;

/* Writes the groups to `descriptor`, by descending magnitude of the change of their total, and then
 * tests the conditions. `options` may be null. Fails with CTK_ERR_ARGUMENT if the summaries are
 * grouped by different fields, or if a condition is invalid or applies to no group. */
CTK_API ctk_status ctk_write_diff(const ctk_latency_summary *before,
                                  const ctk_latency_summary *after, int descriptor,
                                  const ctk_diff_options *options, ctk_error *error);

#endif
