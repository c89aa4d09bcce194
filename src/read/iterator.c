#include "read/iterator_state.h"
#include "read/live_reader.h"

#include <errno.h>
#include <stdlib.h>

struct ctk_position ctk_get_event_position(const ctk_event *event)
{
    const struct ctk_packet *packet = event->packet;
    return (struct ctk_position){packet->stream_index, packet->key,
                                 packet->data_bit_offset + event->private_start, event->timestamp};
}

struct ctk_iterator *ctk_create_iterator(const struct ctk_trace_set *trace_set)
{
    struct ctk_iterator *iterator = malloc(sizeof *iterator);
    if (iterator)
        *iterator = (struct ctk_iterator){
            .trace_set = trace_set, .range = CTK_ALL_TIME, .limit = UINT64_MAX};
    return iterator;
}

void ctk_iterator_rewind(struct ctk_iterator *iterator)
{
    ctk_merge_destroy(iterator->merge);
    free(iterator->selected_ranges);
    if (iterator->derived_filter)
        iterator->derived_filter->reset(iterator->derived_filter);
    iterator->merge = nullptr;
    iterator->selected_ranges = nullptr;
    iterator->delivered_count = 0;
    iterator->has_start_position = iterator->symbolization.has_started = false;
}

void ctk_destroy_iterator(struct ctk_iterator *iterator)
{
    if (!iterator)
        return;
    ctk_iterator_rewind(iterator);
    struct ctk_symbolization_state *symbolization = &iterator->symbolization;
    if (symbolization->symbolizer)
        symbolization->close(symbolization->symbolizer);
    free((void *)symbolization->address_fields.items);
    free(symbolization->is_mapping_class.items);
    free(iterator->derived_filter);
    free(iterator->live_reader);
    ctk_free_selection(iterator->selection);
    ctk_diagnostics_free(&iterator->diagnostics);
    free(iterator);
}

ctk_status ctk_require_unstarted(const struct ctk_iterator *iterator, ctk_error *error)
{
    return iterator->live_reader && iterator->merge
               ? ctk_fail(error, CTK_ERR_ARGUMENT, "live input can't be read again")
               : CTK_OK;
}

static bool is_bounded(struct ctk_time_range range)
{
    return range.begin > CTK_TIME_MIN || range.end < CTK_TIME_MAX;
}

ctk_status ctk_iterator_set_range(struct ctk_iterator *iterator, struct ctk_time_range range,
                                  ctk_error *error)
{
    if (ctk_require_unstarted(iterator, error) != CTK_OK ||
        (is_bounded(range) && ctk_require_clocks(iterator, error) != CTK_OK))
        return error->status;
    ctk_iterator_rewind(iterator);
    iterator->range = is_bounded(range) ? range : CTK_ALL_TIME;
    return CTK_OK;
}

ctk_status ctk_iterator_start_at(struct ctk_iterator *iterator, struct ctk_position position,
                                 ctk_error *error)
{
    if (ctk_require_files(iterator->trace_set, "starting at a position", error) != CTK_OK ||
        ctk_build_time_indexes(iterator->trace_set, error) != CTK_OK)
        return error->status;
    ctk_iterator_rewind(iterator);
    iterator->has_start_position = true;
    iterator->start_position = position;
    return CTK_OK;
}

bool ctk_iterator_selects_stream(const struct ctk_iterator *iterator, size_t stream_index)
{
    return !iterator->is_stream_selected || iterator->is_stream_selected[stream_index];
}

bool ctk_iterator_selects_segment(const struct ctk_iterator *iterator, uint32_t segment)
{
    return !iterator->has_segment || iterator->segment == segment;
}

struct ctk_time_range ctk_iterator_get_range(const struct ctk_iterator *iterator)
{
    return iterator->range;
}

bool ctk_keeps_mapping_events(const struct ctk_iterator *iterator)
{
    return iterator->symbolization.symbolizer &&
           !(iterator->live_reader && iterator->live_reader->chunk_callback.on_chunk);
}

bool ctk_is_stream_merged(const struct ctk_iterator *iterator, size_t stream_index)
{
    return ctk_iterator_selects_stream(iterator, stream_index) || ctk_merges_all_events(iterator) ||
           ctk_keeps_mapping_events(iterator);
}

struct ctk_time_range ctk_get_merged_range(const struct ctk_iterator *iterator, size_t stream_index,
                                           struct ctk_time_range selected_range)
{
    if (ctk_merges_all_events(iterator))
        return CTK_ALL_TIME;
    /* Mapping events pass a range's beginning, so this range keeps them and nothing else. */
    return !ctk_iterator_selects_stream(iterator, stream_index) &&
                   ctk_keeps_mapping_events(iterator)
               ? (struct ctk_time_range){INT64_MAX, iterator->range.end}
               : selected_range;
}

struct ctk_cursor ctk_iterator_create_cursor(const struct ctk_iterator *iterator,
                                             size_t stream_index)
{
    struct ctk_cursor cursor = ctk_create_stream_cursor(iterator->trace_set, stream_index);
    cursor.predicates = iterator->predicates;
    cursor.selected_runs =
        iterator->located_events ? &iterator->located_events[stream_index] : nullptr;
    cursor.has_segment = iterator->has_segment;
    cursor.segment = iterator->segment;
    cursor.has_selection = iterator->predicates || iterator->has_segment ||
                           is_bounded(iterator->range) || iterator->limit != UINT64_MAX ||
                           iterator->trace_set->options.stream_intersection;
    return cursor;
}

void ctk_update_cursor_tables(const struct ctk_iterator *iterator, struct ctk_cursor *cursor)
{
    cursor->predicates = ctk_merges_all_events(iterator) ? nullptr : iterator->predicates;
    cursor->selected_runs = nullptr;
    cursor->has_segment &= !ctk_merges_all_events(iterator);
    cursor->is_mapping_class = ctk_keeps_mapping_events(iterator)
                                   ? iterator->symbolization.is_mapping_class.items
                                   : nullptr;
}

struct ctk_time_range *ctk_iterator_get_stream_ranges(const struct ctk_iterator *iterator,
                                                      ctk_error *error)
{
    const struct ctk_trace_set *trace_set = iterator->trace_set;
    if (is_bounded(iterator->range) && ctk_build_time_indexes(trace_set, error) != CTK_OK)
        return nullptr;
    size_t stream_count = trace_set->source.streams.count;
    struct ctk_time_range *ranges = calloc(stream_count + 1, sizeof *ranges);
    if (!ranges) {
        ctk_fail_memory(error);
        return nullptr;
    }
    for (size_t i = 0; i < stream_count; i++)
        ranges[i] = iterator->range;
    if (trace_set->options.stream_intersection &&
        ctk_intersect_streams(iterator, ranges, error) != CTK_OK) {
        free(ranges);
        return nullptr;
    }
    for (size_t i = 0; i < stream_count; i++)
        ranges[i] = ctk_iterator_selects_stream(iterator, i) ? ranges[i] : CTK_NO_RANGE;
    return ranges;
}

static ctk_status start_file_merge(struct ctk_iterator *iterator, ctk_error *error)
{
    const struct ctk_trace_set *trace_set = iterator->trace_set;
    struct ctk_time_range *ranges = ctk_require_correlation(iterator, error) == CTK_OK
                                        ? ctk_iterator_get_stream_ranges(iterator, error)
                                        : nullptr;
    if (!ranges)
        return error->status;
    free(iterator->selected_ranges);
    iterator->selected_ranges = ranges;
    iterator->merge = ctk_merge_create(trace_set->source.streams.count, trace_set->pool);
    if (!iterator->merge)
        return ctk_fail_memory(error);
    for (size_t i = 0; i < trace_set->source.streams.count; i++) {
        struct ctk_cursor *cursor = ctk_merge_get_cursor(iterator->merge, i);
        *cursor = ctk_iterator_create_cursor(iterator, i);
        ctk_update_cursor_tables(iterator, cursor);
        ctk_cursor_seek(cursor, ctk_get_merged_range(iterator, i, ranges[i]));
        if (iterator->has_start_position)
            ctk_cursor_skip_prefix(cursor, iterator->start_position.timestamp);
    }
    ctk_merge_set_stop_callback(iterator->merge, trace_set->options.should_stop,
                                trace_set->options.context);
    return CTK_OK;
}

static bool is_at_or_after(const ctk_event *event, struct ctk_position start)
{
    struct ctk_position position = ctk_get_event_position(event);
    return position.stream_index == start.stream_index &&
           (position.packet_key != start.packet_key ? position.packet_key > start.packet_key
                                                    : position.bit_offset >= start.bit_offset);
}

/* Removes the events and the diagnostics that precede the start position. */
static void discard_before_start(struct ctk_iterator *iterator, struct ctk_batch_store *store,
                                 size_t first_diagnostic)
{
    size_t first = 0;
    while (first < store->count && !is_at_or_after(store->events[first], iterator->start_position))
        first++;
    iterator->has_start_position = first == store->count;
    store->count -= first;
    memmove((void *)store->events, (const void *)(store->events + first),
            store->count * sizeof *store->events);
    size_t kept_count = first_diagnostic;
    for (size_t i = first_diagnostic; i < store->diagnostics.list.count; i++) {
        ctk_notice diagnostic = store->diagnostics.list.items[i];
        if (diagnostic.index <= first)
            continue;
        diagnostic.index -= first;
        store->diagnostics.list.items[kept_count++] = diagnostic;
    }
    store->diagnostics.list.count = kept_count;
}

ctk_status ctk_merge_batch(struct ctk_iterator *iterator, struct ctk_batch_store *store,
                           bool *has_merged, ctk_error *error)
{
    size_t first_diagnostic = store->diagnostics.list.count;
    ctk_status status =
        ctk_merge_fill(iterator->merge, store, iterator->limit - iterator->delivered_count);
    if (status == CTK_ERR_CANCELLED) {
        errno = EINTR;
        ctk_fail_system(error, "reading");
        return error->status = CTK_ERR_CANCELLED;
    }
    *has_merged = store->count;
    if (iterator->has_start_position)
        discard_before_start(iterator, store, first_diagnostic);
    const struct ctk_symbolization_state *symbolization = &iterator->symbolization;
    if (status != CTK_OK ||
        (symbolization->symbolizer && !symbolization->symbolize_batch(iterator, store)))
        return ctk_fail_reading(&iterator->trace_set->source, error);
    if (!ctk_merges_all_events(iterator)) {
        iterator->delivered_count += store->count;
        return CTK_OK;
    }
    ctk_drop_unselected_losses(iterator, store);
    return iterator->defers_selection ? CTK_OK : ctk_apply_derived_filter(iterator, store, error);
}

void ctk_deliver_own_diagnostics(struct ctk_iterator *iterator, struct ctk_batch_store *store)
{
    ctk_diagnostics_append(&store->diagnostics, &iterator->diagnostics);
    ctk_diagnostics_clear(&iterator->diagnostics);
}

bool ctk_iterator_fill(struct ctk_iterator *iterator, struct ctk_batch_store *store,
                       ctk_error *error)
{
    error->status = CTK_OK;
    ctk_iterator_release(iterator, store);
    if (iterator->live_reader)
        return ctk_fill_live_batch(iterator, store, error);
    if (!iterator->merge && start_file_merge(iterator, error) != CTK_OK)
        return false;
    if (!iterator->has_reported_opening)
        ctk_diagnostics_append(&store->diagnostics, &iterator->trace_set->source.diagnostics);
    iterator->has_reported_opening = true;
    if (iterator->diagnostics.list.count)
        ctk_deliver_own_diagnostics(iterator, store);
    bool has_merged = false;
    return ctk_merge_batch(iterator, store, &has_merged, error) == CTK_OK &&
           (has_merged || store->diagnostics.list.count);
}

void ctk_iterator_release(struct ctk_iterator *iterator, struct ctk_batch_store *store)
{
    ctk_merge_release(iterator->merge, store);
}

bool ctk_iterator_is_ready(const struct ctk_iterator *iterator)
{
    return !iterator->live_reader || ctk_is_live_batch_ready(iterator);
}

void ctk_iterator_set_time_granularity(struct ctk_iterator *iterator, unsigned bit_count)
{
    /* A limit keeps the first events, a filter's batches differ with the number of jobs, live
     * input is merged only up to an exact time, and derived fields depend on earlier events. */
    bool needs_exact_order = iterator->limit != UINT64_MAX || iterator->predicates ||
                             iterator->live_reader || iterator->has_start_position ||
                             iterator->derived_filter;
    if (iterator->merge)
        ctk_merge_set_time_granularity(iterator->merge, needs_exact_order ? 0 : bit_count);
}

uint64_t ctk_iterator_get_progress(const struct ctk_iterator *iterator)
{
    return iterator->merge ? ctk_merge_get_progress(iterator->merge) : 0;
}

bool ctk_iterator_has_segments(const struct ctk_iterator *iterator)
{
    return iterator->merge && ctk_merge_has_segments(iterator->merge);
}

uint64_t ctk_iterator_get_limit(const struct ctk_iterator *iterator)
{
    return iterator->limit;
}

bool ctk_iterator_has_reached_limit(const struct ctk_iterator *iterator)
{
    return iterator->delivered_count >= iterator->limit;
}

const struct ctk_address_fields *
ctk_iterator_get_address_fields(const struct ctk_iterator *iterator,
                                const struct ctk_event_class *event_class)
{
    const struct ctk_symbolization_state *symbolization = &iterator->symbolization;
    return event_class->index < symbolization->address_fields.count
               ? symbolization->address_fields.items[event_class->index]
               : nullptr;
}
