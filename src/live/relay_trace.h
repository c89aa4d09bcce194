/* One trace of an LTTng live session: fetching its metadata and the packets of its streams. */
#ifndef CTK_LIVE_RELAY_TRACE_H
#define CTK_LIVE_RELAY_TRACE_H

#include "live/live.h"
#include "live/relay.h"

/* The state that the traces of one connection share. */
struct ctk_relay_viewer {
    struct ctk_relay relay;
    struct ctk_live *live;
    int64_t offset_ns; /* the input's clock offset */
    bool has_new_data; /* set when packet bytes arrive or the relay announces new streams */
};

/* The caller sets `id`, and zeroes the other members. */
struct ctk_relay_trace {
    uint64_t id, metadata_id;
    const char *relative_path; /* null until the metadata stream is announced */
    CTK_VECTOR(char) metadata; /* on the heap */
    size_t index;              /* in the source's traces, if `has_schema` */
    bool has_schema;
    bool has_unparsed_metadata;
    bool is_metadata_closed; /* the latest request for metadata failed */
    bool is_metadata_freed;
    int64_t next_poll_ms, poll_interval_ms; /* for metadata that no index reply announces */

    CTK_VECTOR(struct ctk_relay_data_stream *) streams;
    int64_t hang_up_ms; /* when a stream last hung up */
    bool is_active;     /* it has streams to read, or the relay still has its metadata open */
};

/* These two return false on failure, after filling in `viewer->relay.error`. */
[[nodiscard]] bool ctk_add_relay_stream(struct ctk_relay_viewer *viewer,
                                        struct ctk_relay_trace *trace,
                                        const struct ctk_relay_stream *announced);
/* Fetches the available data, and clears `trace->is_active` once no more can arrive. */
[[nodiscard]] bool ctk_poll_relay_trace(struct ctk_relay_viewer *viewer,
                                        struct ctk_relay_trace *trace, bool has_session_ended);
void ctk_free_relay_metadata(struct ctk_relay_trace *trace);

#endif
