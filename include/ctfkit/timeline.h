/* Events as Trace Event JSON, which Perfetto and chrome://tracing show as a timeline. */
#ifndef CTFKIT_TIMELINE_H
#define CTFKIT_TIMELINE_H

#include <ctfkit/reader.h>

/* Patterns for the names of the events that begin and end a slice. `begin` has at most four `*`,
 * each of which matches any text. The nth `*` of `end` stands for the text that the nth `*` of
 * `begin` matched. */
typedef struct ctk_pair_rule {
    const char *begin, *end;
    const char *field; /* path of an integer or string field that names the slice; may be null */
} ctk_pair_rule;

typedef struct ctk_trace_event_options {
    size_t size;                      /* sizeof this struct, as the caller compiled it */
    const ctk_pair_rule *rules;       /* tried before the built-in rules; null: none */
    size_t rule_count;                /* number of `rules` */
    const char *const *profile_paths; /* null-terminated, see docs/profiles.md; null: none */
} ctk_trace_event_options;

/* Writes the remaining events of `reader` to `descriptor`, which stays open. Fails like
 * ctk_reader_next, with CTK_ERR_SYSTEM if a write fails, and with CTK_ERR_ARGUMENT if a rule has
 * too many `*`, matches no pair of classes, or has an unknown `field`. */
CTK_API ctk_status ctk_write_trace_event(ctk_reader *reader, int descriptor,
                                         const ctk_trace_event_options *options,
                                         const ctk_listener *listener, ctk_error *error);

#endif
