/* A summary as JSON: the output of `stats --json`, and the data of the HTML report. */
#ifndef CTK_OUTPUT_REPORT_SUMMARY_JSON_H
#define CTK_OUTPUT_REPORT_SUMMARY_JSON_H

#include "analysis/summary.h"
#include "json/writer.h"

/* Writes the document of `stats --json` to `descriptor`. `group_field` is the name of the field of
 * `summary->group_by`, which this sorts. Fails with CTK_ERR_MEMORY or CTK_ERR_SYSTEM. */
ctk_status ctk_write_summary_json(const struct ctk_summary *summary, const char *group_field,
                                  int descriptor, ctk_error *error);

/* Writes the data of the HTML report as one object. It has the members of `stats --json`, with
 * times relative to the first event and with long lists and strings truncated, and adds the
 * histograms and the CPUs. `summary` must have a timeline, and can be written only once. Returns
 * false if memory runs out; the sink records its own failures. */
[[nodiscard]] bool ctk_write_html_data(const struct ctk_summary *summary, const char *title,
                                       struct ctk_sink *sink);

#endif
