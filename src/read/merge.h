/* Merges the streams of a trace set into batches of events in time order. merge.c describes the
 * algorithm.
 *
 * Each stream keeps its own order. Where its time steps back, its events are ordered by the latest
 * time that it has reached. Where it restarts, it waits until every other stream has restarted too
 * or has no event left, so the events of different boots are not interleaved. */
#ifndef CTK_READ_MERGE_H
#define CTK_READ_MERGE_H

#include "filter/derived.h"
#include "stream/cursor.h"
#include "symbols/symbol_info.h"

enum { CTK_BATCH_CAPACITY = 1024 };

/* A diagnostic of missing data, with its stream. */
struct ctk_stream_loss {
    ctk_notice_kind kind;
    size_t stream_index;
    size_t event_index, diagnostic_index; /* in its batch, as that was merged */
    int64_t begin;                        /* of the diagnostic */
};

/* A batch of events, and the chunks whose last events are in it. A zeroed store is valid. Stores
 * must be released in the order of their fills, because a chunk may also hold events of earlier
 * batches. */
struct ctk_batch_store {
    const ctk_event *events[CTK_BATCH_CAPACITY];
    size_t count;
    struct ctk_diagnostics diagnostics;
    CTK_VECTOR(struct ctk_stream_loss) losses; /* on the heap */
    ctk_symbol_info_vector symbol_infos; /* of the events' addresses, if they are symbolized */
    const struct ctk_address_fields *const *address_fields; /* with `symbol_infos`; by class */
    struct ctk_chunk *retired;
    size_t retired_bytes;
    struct ctk_derived_fields derived_fields;
    CTK_VECTOR(ctk_derived_value)
    derived_values;                 /* `derived_fields.count` per event; on the heap */
    struct ctk_arena derived_texts; /* each is followed by CTK_BUFFER_PADDING readable bytes */
};

/* Returns the values of `store->derived_fields`, which must not be empty, for one event. */
static inline const ctk_derived_value *ctk_get_derived_values(const struct ctk_batch_store *store,
                                                              size_t event_index)
{
    return &store->derived_values.items[event_index * store->derived_fields.count];
}

/* Frees the buffers of a store that has been released. */
void ctk_free_batch_store(struct ctk_batch_store *store);

struct ctk_merge;

/* Before the first fill, the caller starts the cursor of each stream (ctk_merge_get_cursor).
 * Returns null if memory ran out. */
struct ctk_merge *ctk_merge_create(size_t stream_count, struct ctk_pool *pool);
void ctk_merge_destroy(struct ctk_merge *merge);

/* Adds up to `limit` events to a released store; nothing, once the streams have ended. Returns
 * CTK_OK, CTK_ERR_MEMORY or CTK_ERR_CANCELLED; after a failure the merge can only be destroyed. */
ctk_status ctk_merge_fill(struct ctk_merge *merge, struct ctk_batch_store *store, uint64_t limit);
/* From the next fill on, times that differ only in their low `bit_count` bits count as equal. The
 * merge then switches streams less often, which is faster. */
void ctk_merge_set_time_granularity(struct ctk_merge *merge, unsigned bit_count);
/* `should_stop` is called after each chunk without events. If it returns true, the fill fails with
 * CTK_ERR_CANCELLED. */
void ctk_merge_set_stop_callback(struct ctk_merge *merge, bool (*should_stop)(void *),
                                 void *context);
/* Empties the store. `merge` may be null, if it has been destroyed. */
void ctk_merge_release(struct ctk_merge *merge, struct ctk_batch_store *store);
/* Whether any event so far may be in a segment other than the first. */
bool ctk_merge_has_segments(const struct ctk_merge *merge);
/* Returns the number of stream bytes that have been read. */
uint64_t ctk_merge_get_progress(const struct ctk_merge *merge);

/* The following functions are for live input. A live stream does not end when it has no more data:
 * it is starved, and the merge pauses until ctk_merge_resume. */

/* Receives each chunk before the merge does, and may remove events from its end. */
struct ctk_chunk_callback {
    void (*on_chunk)(void *context, struct ctk_chunk *chunk, const struct ctk_cursor *cursor);
    void *context;
};

/* Returns null if memory ran out. */
struct ctk_merge *ctk_merge_create_live(struct ctk_chunk_callback callback);
/* Adds a starved stream, with a copy of `cursor`. Returns false if memory ran out. */
bool ctk_merge_add_stream(struct ctk_merge *merge, const struct ctk_cursor *cursor);
struct ctk_cursor *ctk_merge_get_cursor(struct ctk_merge *merge, size_t index);
bool ctk_merge_is_starved(const struct ctk_merge *merge, size_t index);
/* Continues a stream that has new data. Diagnostics go into `store`, which must have no events. */
void ctk_merge_wake_stream(struct ctk_merge *merge, size_t index, struct ctk_batch_store *store);
/* Call this after a pause, and after adding or waking streams. The merge then delivers no event
 * that is later than `watermark`. */
void ctk_merge_resume(struct ctk_merge *merge, int64_t watermark);
/* Whether the next fill would deliver an event or a diagnostic, or fail. */
bool ctk_merge_can_continue(const struct ctk_merge *merge);
/* Whether all streams are starved. */
bool ctk_merge_is_empty(const struct ctk_merge *merge);
/* Reports the anomalies of all streams, and `late_events`. */
void ctk_merge_finish(struct ctk_merge *merge, struct ctk_anomaly_counter late_events,
                      struct ctk_batch_store *store);

#endif
