/* Trace summaries as text, JSON or HTML. Memory use does not grow with the length of the trace. */
#ifndef CTFKIT_STATS_H
#define CTFKIT_STATS_H

#include <ctfkit/text.h>

typedef struct ctk_stats_options {
    size_t size; /* sizeof this struct, as the caller compiled it */
    /* The fields to group events by, separated by commas; null: none. Each is a path, as for
     * ctk_event_class_find, or a derived field such as @tid, which rewinds the reader. */
    const char *by;
    bool json; /* write JSON instead of text */
    /* The remaining members apply only to text. */
    bool sparkline;  /* draw the event rate with block characters */
    bool utc;        /* show times in UTC instead of local time */
    bool in_seconds; /* show seconds from the origin, even if the clock has dates */
} ctk_stats_options;

typedef struct ctk_html_options {
    size_t size;       /* sizeof this struct, as the caller compiled it */
    const char *title; /* null: the path of the first trace */
} ctk_html_options;

/* Consumes the remaining events of `reader`, and then writes their summary to `descriptor`, which
 * stays open. Fails like ctk_reader_next, with CTK_ERR_SYSTEM if a write fails, and with
 * CTK_ERR_ARGUMENT if no class has a field of `options->by`. */
CTK_API ctk_status ctk_write_stats(ctk_reader *reader, int descriptor,
                                   const ctk_stats_options *options, const ctk_listener *listener,
                                   ctk_error *error);
/* Consumes the remaining events of `reader`, and then writes a self-contained HTML report to
 * `descriptor`, which stays open. Fails like ctk_reader_next, and with CTK_ERR_SYSTEM if a write
 * fails. */
CTK_API ctk_status ctk_write_html(ctk_reader *reader, int descriptor,
                                  const ctk_html_options *options, const ctk_listener *listener,
                                  ctk_error *error);

#endif
