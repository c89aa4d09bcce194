/* The parts of an event's record that JSON Lines and tables have in common. */
#ifndef CTK_OUTPUT_RECORD_H
#define CTK_OUTPUT_RECORD_H

#include "decode/value.h"
#include "read/reader.h"

#include <ctfkit/export.h>

struct ctk_record_scope {
    ctk_scope scope;
    const char *name;
};

/* The scopes that are exported, in output order. */
constexpr size_t CTK_RECORD_SCOPE_COUNT = 4;
extern const struct ctk_record_scope ctk_record_scopes[CTK_RECORD_SCOPE_COUNT];

/* Returns the name of `scope`, which must be in ctk_record_scopes. */
const char *ctk_get_record_scope_name(ctk_scope scope);

/* Whether records need a `trace` value. The traces of one trace group count as one. */
bool ctk_has_multiple_traces(const struct ctk_trace_set *trace_set);

/* The values of `trace` and `stream` for the events of a stream. */
const char *ctk_get_record_trace(const struct ctk_trace_set *trace_set, size_t stream_index);
const char *ctk_get_record_stream(const struct ctk_trace_set *trace_set, size_t stream_index);

/* Whether records need a `cycles` value: unless the clock runs at 1 GHz, the timestamp may not
 * determine the clock value. */
static inline bool ctk_needs_cycles(const ctk_event_class *event_class)
{
    const struct ctk_clock_class *clock = event_class->stream_class->clock;
    return clock && clock->frequency != CTK_NS_PER_SECOND;
}

#endif
