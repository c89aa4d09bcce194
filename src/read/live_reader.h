/* An iterator over live input. live_reader.c describes the algorithm. */
#ifndef CTK_READ_LIVE_READER_H
#define CTK_READ_LIVE_READER_H

#include "live/live.h"
#include "read/iterator_state.h"
#include "read/metadata_wait.h"

#include <stdatomic.h>

struct ctk_live_reader {
    struct ctk_trace_set *trace_set;
    struct ctk_live *live; /* that of the trace set */
    bool (*on_growth)(void *context);
    void *growth_context;
    atomic_bool must_stop;
    /* The caller uses `chunk_callback`, and needs no order across streams. */
    bool is_unordered;
    struct ctk_chunk_callback chunk_callback;

    size_t cursor_count;
    int64_t watermark;        /* the latest time that may be delivered */
    int64_t blocked_since_ms; /* since when it has blocked an event; or CTK_NEVER */
    int64_t stop_deadline_ms; /* for reading files after a stop request; or CTK_NEVER */
    int64_t latest_time;
    struct ctk_anomaly_counter late_events;
    ctk_deferred_packets deferred;
    /* Once all streams are past the range: the time spent waiting for a stored capture to continue,
     * less a credit for the bytes that have come since `live.replay_size` was `replay_size`. */
    bool is_past_range;
    int64_t replay_wait_ms;
    uint64_t replay_size;
    bool has_ended_at_range; /* before the end of the input */
    bool is_idle;            /* no input has arrived since the last batch, which was empty */
    bool is_finished;
    ctk_error failure; /* reported after the events that preceded it */
};

/* As ctk_iterator_fill and ctk_iterator_is_ready. */
bool ctk_fill_live_batch(struct ctk_iterator *iterator, struct ctk_batch_store *store,
                         ctk_error *error);
bool ctk_is_live_batch_ready(const struct ctk_iterator *iterator);

/* Before the first batch: waits for more input and polls it. Returns false if no more can come. */
bool ctk_wait_for_live_input(struct ctk_iterator *iterator);

/* Makes the iteration end after the events that have arrived. It is async-signal-safe. */
void ctk_request_live_stop(struct ctk_iterator *iterator);

#endif
