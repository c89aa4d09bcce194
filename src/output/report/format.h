/* Formatting that the summaries and the analyses share. */
#ifndef CTK_OUTPUT_REPORT_FORMAT_H
#define CTK_OUTPUT_REPORT_FORMAT_H

#include "analysis/summary.h"

#include <ctfkit/text.h>

/* Adds thousands separators: "262,060". */
struct ctk_quantity ctk_format_count(uint64_t count);
/* Uses binary units: "3.5 MiB". */
struct ctk_quantity ctk_format_byte_count(uint64_t byte_count);

struct ctk_summary_time {
    char text[CTK_TIME_TEXT_SIZE];
};

/* Formats `time` as a date if `summary` has dates and `in_seconds` is false, otherwise as seconds.
 */
static inline struct ctk_summary_time
ctk_format_summary_time(const struct ctk_summary *summary, int64_t time, bool in_seconds, bool utc)
{
    struct ctk_summary_time result;
    bool has_date = summary->has_dates && !in_seconds;
    ctk_format_time(result.text, time, has_date ? CTK_TIME_DATE : CTK_TIME_SECONDS, utc);
    return result;
}

static inline const char *ctk_get_clock_display_name(const struct ctk_clock_class *clock)
{
    return clock->identity.name ? clock->identity.name : clock->id;
}

#endif
