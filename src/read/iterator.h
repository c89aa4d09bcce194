/* An iterator over the events of a trace set, in merged order. It owns its selection, its time
 * range and its buffers, so iterators do not affect each other. One thread at a time uses an
 * iterator. */
#ifndef CTK_READ_ITERATOR_H
#define CTK_READ_ITERATOR_H

#include "filter/derived.h"
#include "read/merge.h"
#include "read/trace_set.h"

struct ctk_iterator;

/* Identifies an event in a trace set of files, whichever iterator read it. */
struct ctk_position {
    size_t stream_index;
    uint64_t packet_key; /* see ctk_packet */
    uint64_t bit_offset; /* within that packet */
    int64_t timestamp;   /* lets an iterator skip to the event */
};

struct ctk_position ctk_get_event_position(const ctk_event *event);

/* For a trace set of files. Returns null if memory ran out. */
struct ctk_iterator *ctk_create_iterator(const struct ctk_trace_set *trace_set);
/* Creates the one iterator of live input, and polls that input once. It calls `on_growth` whenever
 * the trace set may have new classes; that returns false if memory ran out, as this returns null.
 */
struct ctk_iterator *ctk_create_live_iterator(struct ctk_trace_set *trace_set,
                                              bool (*on_growth)(void *context), void *context);
/* Its batch stores must have been released. `iterator` may be null. */
void ctk_destroy_iterator(struct ctk_iterator *iterator);

/* Computes derived fields, which this layer cannot. It is the start of a heap block, which the
 * iterator frees. */
struct ctk_batch_filter {
    /* Calls ctk_iterator_take_event for each event of `store`, and stores the results. Appends the
     * values of `store->derived_fields` for each selected event to `store->derived_values`. */
    ctk_status (*mark_selected_events)(struct ctk_batch_filter *filter,
                                       struct ctk_batch_store *store, bool *is_selected,
                                       ctk_error *error);
    /* Called when the iteration starts again, and before the filter is freed. */
    void (*reset)(struct ctk_batch_filter *filter);
};

/* Each of these starts the iteration again. They fail with CTK_ERR_ARGUMENT if the input is live
 * and a batch has been read, and a failure leaves the iterator as it was. */
/* Takes ownership of `derived_filter`, even on failure. */
ctk_status ctk_iterator_select(struct ctk_iterator *iterator, const ctk_selection *selection,
                               struct ctk_batch_filter *derived_filter, ctk_error *error);
/* Makes each batch store hold the values of `fields`. Takes ownership of `derived_filter`, even on
 * failure. ctk_iterator_select may remove that filter, so call this again after it. */
ctk_status ctk_iterator_set_derived_fields(struct ctk_iterator *iterator,
                                           struct ctk_derived_fields fields,
                                           struct ctk_batch_filter *derived_filter,
                                           ctk_error *error);
/* Also fails with CTK_ERR_CLOCKS if `range` is bounded and a selected stream has no clock. */
ctk_status ctk_iterator_set_range(struct ctk_iterator *iterator, struct ctk_time_range range,
                                  ctk_error *error);
/* Leaves out what precedes the first selected event of the position's stream that is at or after
 * `position`. That holds until the next call of any of these functions. It needs files. */
ctk_status ctk_iterator_start_at(struct ctk_iterator *iterator, struct ctk_position position,
                                 ctk_error *error);
/* For files only. */
void ctk_iterator_rewind(struct ctk_iterator *iterator);
/* Fails if the input is live and a batch has been read. */
ctk_status ctk_require_unstarted(const struct ctk_iterator *iterator, ctk_error *error);

/* Releases `store` and fills it with the next batch. Returns false at the end, with `error->status`
 * CTK_OK, and on failure. */
bool ctk_iterator_fill(struct ctk_iterator *iterator, struct ctk_batch_store *store,
                       ctk_error *error);
/* Ends the lifetime of the store's events. Stores are released in the order of their fills. */
void ctk_iterator_release(struct ctk_iterator *iterator, struct ctk_batch_store *store);
/* Whether the next fill neither waits nor extends the trace set. Before any other fill, no other
 * thread may be using the trace set. */
bool ctk_iterator_is_ready(const struct ctk_iterator *iterator);

/* For a caller that only counts events in bins of 2^`bit_count` nanoseconds: until the iteration
 * starts again, the events of one bin may come in any order of streams, which is faster. It has no
 * effect where the order decides which events are delivered, or in which batches. */
void ctk_iterator_set_time_granularity(struct ctk_iterator *iterator, unsigned bit_count);

/* Returns the number of stream bytes that have been read. */
uint64_t ctk_iterator_get_progress(const struct ctk_iterator *iterator);
/* Whether any event so far may be in a segment other than the first. */
bool ctk_iterator_has_segments(const struct ctk_iterator *iterator);
/* Returns the maximum number of events, or UINT64_MAX. */
uint64_t ctk_iterator_get_limit(const struct ctk_iterator *iterator);
bool ctk_iterator_has_reached_limit(const struct ctk_iterator *iterator);
bool ctk_iterator_selects_stream(const struct ctk_iterator *iterator, size_t stream_index);
bool ctk_iterator_selects_class(const struct ctk_iterator *iterator,
                                const struct ctk_event_class *event_class);
bool ctk_iterator_uses_derived_fields(const struct ctk_iterator *iterator);
struct ctk_derived_fields ctk_iterator_get_derived_fields(const struct ctk_iterator *iterator);
/* Whether some streams or events are excluded by more than their time or segment. */
bool ctk_iterator_filters_events(const struct ctk_iterator *iterator);
bool ctk_iterator_selects_segment(const struct ctk_iterator *iterator, uint32_t segment);
struct ctk_time_range ctk_iterator_get_range(const struct ctk_iterator *iterator);
/* Returns the fields of the class whose addresses get symbols, or null if there are none. */
const struct ctk_address_fields *
ctk_iterator_get_address_fields(const struct ctk_iterator *iterator,
                                const struct ctk_event_class *event_class);

/* For a caller that keeps state, and so needs the events that are not selected too. */

/* Makes the iterator deliver every event, and returns true. Returns false if it does so already, or
 * if a batch has been read. */
bool ctk_iterator_defer_selection(struct ctk_iterator *iterator);
/* Ends that, and rewinds an iterator over files. */
void ctk_iterator_restore_selection(struct ctk_iterator *iterator);
/* Returns whether `event` is selected, and counts it against the limit. Call it for each event of a
 * batch, before the next fill. `derived_values` is as for ctk_test_predicate. */
bool ctk_iterator_take_event(struct ctk_iterator *iterator, const ctk_event *event,
                             const struct ctk_derived_value *derived_values, bool *out_of_memory);

/* For a caller that reads each stream of files by itself, without the merge. */

/* Returns the time range to keep of each stream, on the heap, or null on failure. That of a stream
 * which is not selected is CTK_NO_RANGE. */
struct ctk_time_range *ctk_iterator_get_stream_ranges(const struct ctk_iterator *iterator,
                                                      ctk_error *error);
/* Cursors cannot test derived fields. If the selection has any, this reads the files once to find
 * the selected events, and rewinds. Call ctk_forget_located_events afterwards, even on failure. */
ctk_status ctk_locate_selected_events(struct ctk_iterator *iterator, ctk_error *error);
void ctk_forget_located_events(struct ctk_iterator *iterator);
/* Returns an unstarted cursor with the iterator's selection, apart from the range and the limit. */
struct ctk_cursor ctk_iterator_create_cursor(const struct ctk_iterator *iterator,
                                             size_t stream_index);

/* For a caller that records live input chunk by chunk. */

/* Call it before the first fill. Without a limit, the streams are then not merged in time order. */
void ctk_iterator_set_chunk_callback(struct ctk_iterator *iterator,
                                     struct ctk_chunk_callback callback);
const struct ctk_cursor *ctk_iterator_get_live_cursor(const struct ctk_iterator *iterator,
                                                      size_t stream_index);
/* Whether the last batch was empty because no input had arrived. */
bool ctk_iterator_is_idle(const struct ctk_iterator *iterator);
/* Ends the iteration at once, so that the callback is not called again. */
void ctk_iterator_finish(struct ctk_iterator *iterator);

#endif
