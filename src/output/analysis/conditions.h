/* The conditions of --fail-if: METRIC OPERATOR VALUE. */
#ifndef CTK_OUTPUT_ANALYSIS_CONDITIONS_H
#define CTK_OUTPUT_ANALYSIS_CONDITIONS_H

#include "output/analysis/latency_summary.h"

/* Reports each group for which a condition holds. Fails with CTK_ERR_ARGUMENT, before reporting
 * any, if a condition is invalid or applies to no group. `conditions` may be null. */
ctk_status ctk_test_conditions(const ctk_conditions *conditions, const struct ctk_group_pair *pairs,
                               size_t pair_count, ctk_error *error);

/* "1.48 ms", or "1,024" for a count. */
struct ctk_quantity ctk_format_metric(enum ctk_metric metric, uint64_t value);
/* "+1.48 ms". */
struct ctk_quantity ctk_format_change(enum ctk_metric metric, uint64_t before, uint64_t after);
/* "+12.5%", or "+inf%" for an increase from 0. */
struct ctk_quantity ctk_format_relative_change(uint64_t before, uint64_t after);

#endif
