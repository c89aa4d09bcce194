/* The members of an iterator, and the functions that its parts share. Private to this directory. */
#ifndef CTK_READ_ITERATOR_STATE_H
#define CTK_READ_ITERATOR_STATE_H

#include "read/iterator.h"

/* symbolization.c sets the functions, so that a build without libdw refers to none of them. */
struct ctk_symbolization_state {
    struct ctk_symbolizer *symbolizer; /* null if addresses get no symbols */
    /* By the index of the event class; both on the heap. */
    CTK_VECTOR(const struct ctk_address_fields *) address_fields;
    CTK_VECTOR(bool) is_mapping_class;
    bool has_started; /* since the iterator was rewound */

    /* Extends those two lists to all classes of the trace set. */
    ctk_status (*add_classes)(struct ctk_iterator *iterator, ctk_error *error);
    /* Applies the batch's mapping events, removes those that are not selected, and finds the
     * symbols of the other events. Returns false if memory ran out. */
    bool (*symbolize_batch)(struct ctk_iterator *iterator, struct ctk_batch_store *store);
    void (*close)(struct ctk_symbolizer *symbolizer);
};

struct ctk_iterator {
    const struct ctk_trace_set *trace_set;
    struct ctk_live_reader *live_reader; /* null for files */

    struct ctk_time_range range;
    struct ctk_compiled_selection *selection;      /* or null; it owns the next two */
    const struct ctk_predicate *const *predicates; /* by class; null if all events pass */
    const bool *is_stream_selected;                /* null if all are */
    bool has_segment;
    uint32_t segment;
    uint64_t limit;                           /* events */
    struct ctk_batch_filter *derived_filter;  /* null unless derived fields are tested or stored */
    struct ctk_derived_fields derived_fields; /* to store in each batch */
    ctk_event_runs *located_events;           /* by stream; see ctk_locate_selected_events */
    bool defers_selection;                    /* see ctk_iterator_defer_selection */
    bool has_start_position;
    struct ctk_position start_position;
    struct ctk_symbolization_state symbolization;

    struct ctk_merge *merge;                /* null until the first fill after a rewind */
    struct ctk_time_range *selected_ranges; /* by stream, with `merge`; null for live input */
    uint64_t delivered_count;
    bool has_reported_opening;          /* the trace set's diagnostics have been delivered */
    struct ctk_diagnostics diagnostics; /* its own, to be delivered with the next batch */
};

/* Whether the merge's cursors keep mapping events, selected or not. They must not reach a chunk
 * callback. */
bool ctk_keeps_mapping_events(const struct ctk_iterator *iterator);
/* Whether the merge needs a stream, if only for its mapping events. */
bool ctk_is_stream_merged(const struct ctk_iterator *iterator, size_t stream_index);
/* Returns the range for the cursor of a merged stream, given the selected range of that stream. */
struct ctk_time_range ctk_get_merged_range(const struct ctk_iterator *iterator, size_t stream_index,
                                           struct ctk_time_range selected_range);
/* Gives a cursor of the merge the iterator's tables by class, which move when classes are added. */
void ctk_update_cursor_tables(const struct ctk_iterator *iterator, struct ctk_cursor *cursor);
/* Moves the iterator's own diagnostics to `store`. */
void ctk_deliver_own_diagnostics(struct ctk_iterator *iterator, struct ctk_batch_store *store);
/* Adds the merge's next events to `store`, within the limit. Sets `*has_merged` if there were any,
 * even if none was kept. */
ctk_status ctk_merge_batch(struct ctk_iterator *iterator, struct ctk_batch_store *store,
                           bool *has_merged, ctk_error *error);

/* deferred_selection.c */

/* Whether the cursors leave the selection to a later stage. */
static inline bool ctk_merges_all_events(const struct ctk_iterator *iterator)
{
    return iterator->defers_selection || iterator->derived_filter;
}

/* Removes the events that `derived_filter` does not select. */
ctk_status ctk_apply_derived_filter(struct ctk_iterator *iterator, struct ctk_batch_store *store,
                                    ctk_error *error);
/* Whether `event` is in the selected streams, segment and time range, and passes its predicate. */
bool ctk_is_event_selected(const struct ctk_iterator *iterator, const ctk_event *event,
                           const struct ctk_derived_value *derived_values, bool *out_of_memory);
/* Removes the diagnostics of losses that the selection excludes, but not their entries in `losses`.
 */
void ctk_drop_unselected_losses(const struct ctk_iterator *iterator, struct ctk_batch_store *store);

/* selection.c */

/* Applies the selection to the classes and streams that live input has added. */
ctk_status ctk_extend_selection(struct ctk_iterator *iterator, ctk_error *error);
void ctk_free_selection(struct ctk_compiled_selection *selection);

/* time_queries.c */

/* These fail with CTK_ERR_CLOCKS: if the times of two selected streams cannot be compared, and if a
 * selected stream has no times. */
ctk_status ctk_require_correlation(const struct ctk_iterator *iterator, ctk_error *error);
ctk_status ctk_require_clocks(const struct ctk_iterator *iterator, ctk_error *error);
/* Fails if no stream has that segment. Live input is assumed to have it. */
ctk_status ctk_require_segment(const struct ctk_trace_set *trace_set, uint32_t segment,
                               ctk_error *error);
/* Sets the range of each stream to the time in which all streams of its trace group are active. */
ctk_status ctk_intersect_streams(const struct ctk_iterator *iterator, struct ctk_time_range *ranges,
                                 ctk_error *error);

#endif
