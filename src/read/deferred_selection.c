/* Applies a selection after the merge, for callers that need the events that it excludes. */
#include "decode/framer.h"
#include "filter/predicate.h"
#include "read/iterator_state.h"

#include <stdlib.h>

static struct ctk_time_range get_selected_range(const struct ctk_iterator *iterator,
                                                size_t stream_index)
{
    if (!ctk_iterator_selects_stream(iterator, stream_index))
        return CTK_NO_RANGE;
    return iterator->selected_ranges ? iterator->selected_ranges[stream_index] : iterator->range;
}

bool ctk_is_event_selected(const struct ctk_iterator *iterator, const ctk_event *event,
                           const struct ctk_derived_value *derived_values, bool *out_of_memory)
{
    struct ctk_time_range range = get_selected_range(iterator, event->packet->stream_index);
    return event->timestamp >= range.begin && event->timestamp <= range.end &&
           ctk_iterator_selects_segment(iterator, event->packet->segment) &&
           (!iterator->predicates ||
            ctk_test_predicate(iterator->predicates[event->event_class->index], event,
                               derived_values, out_of_memory));
}

bool ctk_iterator_defer_selection(struct ctk_iterator *iterator)
{
    /* The classes of live input may yet get predicates. */
    bool excludes_events = iterator->predicates || iterator->is_stream_selected ||
                           iterator->has_segment || iterator->range.begin != INT64_MIN ||
                           iterator->range.end != INT64_MAX ||
                           iterator->trace_set->options.stream_intersection ||
                           (iterator->live_reader && iterator->selection);
    return iterator->defers_selection = excludes_events && !iterator->merge;
}

void ctk_iterator_restore_selection(struct ctk_iterator *iterator)
{
    iterator->defers_selection = false;
    if (!iterator->live_reader)
        ctk_iterator_rewind(iterator);
}

bool ctk_iterator_take_event(struct ctk_iterator *iterator, const ctk_event *event,
                             const struct ctk_derived_value *derived_values, bool *out_of_memory)
{
    bool is_selected = ctk_is_event_selected(iterator, event, derived_values, out_of_memory);
    iterator->delivered_count += is_selected;
    return is_selected;
}

bool ctk_iterator_uses_derived_fields(const struct ctk_iterator *iterator)
{
    return iterator->derived_filter != nullptr;
}

ctk_status ctk_iterator_set_derived_fields(struct ctk_iterator *iterator,
                                           struct ctk_derived_fields fields,
                                           struct ctk_batch_filter *derived_filter,
                                           ctk_error *error)
{
    if (ctk_require_unstarted(iterator, error) != CTK_OK) {
        free(derived_filter);
        return error->status;
    }
    ctk_iterator_rewind(iterator);
    free(iterator->derived_filter);
    iterator->derived_filter = derived_filter;
    iterator->derived_fields = fields;
    return CTK_OK;
}

struct ctk_derived_fields ctk_iterator_get_derived_fields(const struct ctk_iterator *iterator)
{
    return iterator->derived_fields;
}

bool ctk_iterator_filters_events(const struct ctk_iterator *iterator)
{
    return iterator->predicates || iterator->is_stream_selected;
}

ctk_status ctk_apply_derived_filter(struct ctk_iterator *iterator, struct ctk_batch_store *store,
                                    ctk_error *error)
{
    bool is_selected[CTK_BATCH_CAPACITY] = {};
    store->derived_fields = iterator->derived_fields;
    store->derived_values.count = 0;
    ctk_arena_reset(&store->derived_texts);
    if (iterator->derived_filter->mark_selected_events(iterator->derived_filter, store, is_selected,
                                                       error) != CTK_OK)
        return error->status;
    uint16_t new_indices[CTK_BATCH_CAPACITY + 1];
    size_t kept_count = 0, symbol_index = 0, kept_symbol_count = 0;
    for (size_t i = 0; i < store->count; i++) {
        const ctk_event *event = store->events[i];
        const struct ctk_address_fields *addresses =
            ctk_iterator_get_address_fields(iterator, event->event_class);
        for (size_t j = 0; addresses && j < addresses->count; j++) {
            store->symbol_infos.items[kept_symbol_count] =
                store->symbol_infos.items[symbol_index++];
            kept_symbol_count += is_selected[i];
        }
        new_indices[i] = (uint16_t)kept_count;
        store->events[kept_count] = event;
        kept_count += is_selected[i];
    }
    new_indices[store->count] = (uint16_t)kept_count;
    for (size_t i = 0; i < store->diagnostics.list.count; i++)
        store->diagnostics.list.items[i].index =
            new_indices[store->diagnostics.list.items[i].index];
    for (size_t i = 0; i < store->losses.count; i++)
        store->losses.items[i].event_index = new_indices[store->losses.items[i].event_index];
    store->count = kept_count;
    store->symbol_infos.count = kept_symbol_count;
    return CTK_OK;
}

/* Returns false if memory runs out. */
static bool add_to_runs(ctk_event_runs *runs, const ctk_event *event)
{
    const struct ctk_packet *packet = event->packet;
    struct ctk_event_run run = {packet->key, packet->data_bit_offset + event->private_start,
                                packet->data_bit_offset + ctk_get_event_end(event)};
    if (runs->count) {
        struct ctk_event_run *last = &runs->items[runs->count - 1];
        if (last->packet_key == run.packet_key && last->end == run.begin) {
            last->end = run.end;
            return true;
        }
    }
    return CTK_TRY_PUSH(nullptr, *runs, run);
}

ctk_status ctk_locate_selected_events(struct ctk_iterator *iterator, ctk_error *error)
{
    if (!iterator->derived_filter)
        return CTK_OK;
    if (ctk_require_files(iterator->trace_set, "converting by a derived field", error) != CTK_OK)
        return error->status;
    ctk_event_runs *runs = calloc(iterator->trace_set->source.streams.count + 1, sizeof *runs);
    if (!runs)
        return ctk_fail_memory(error);
    iterator->located_events = runs;
    ctk_iterator_rewind(iterator);
    bool has_memory = true, has_reported_opening = iterator->has_reported_opening;
    struct ctk_batch_store store = {};
    while (has_memory && ctk_iterator_fill(iterator, &store, error))
        for (size_t i = 0; has_memory && i < store.count; i++)
            has_memory = add_to_runs(&runs[store.events[i]->packet->stream_index], store.events[i]);
    ctk_iterator_release(iterator, &store);
    ctk_free_batch_store(&store);
    ctk_iterator_rewind(iterator);
    iterator->has_reported_opening = has_reported_opening;
    return has_memory ? error->status : ctk_fail_memory(error);
}

void ctk_forget_located_events(struct ctk_iterator *iterator)
{
    for (size_t i = 0; iterator->located_events && i < iterator->trace_set->source.streams.count;
         i++)
        free(iterator->located_events[i].items);
    free(iterator->located_events);
    iterator->located_events = nullptr;
}

/* Corrupt data has no times of its own, so it counts from the previous event on. */
static struct ctk_time_range get_loss_range(const struct ctk_batch_store *store,
                                            const ctk_notice *loss)
{
    if (loss->kind != CTK_NOTICE_DAMAGE)
        return (struct ctk_time_range){loss->begin,
                                       loss->end == CTK_NO_TIME ? INT64_MAX : loss->end};
    return (struct ctk_time_range){
        loss->index ? store->events[loss->index - 1]->timestamp : INT64_MIN, INT64_MAX};
}

void ctk_drop_unselected_losses(const struct ctk_iterator *iterator, struct ctk_batch_store *store)
{
    auto diagnostics = &store->diagnostics.list;
    size_t kept_count = 0, loss_index = 0;
    for (size_t i = 0; i < diagnostics->count; i++) {
        const struct ctk_stream_loss *loss =
            loss_index < store->losses.count ? &store->losses.items[loss_index] : nullptr;
        bool is_loss = loss && loss->diagnostic_index == i;
        loss_index += is_loss;
        if (!is_loss || ctk_do_ranges_overlap(get_loss_range(store, &diagnostics->items[i]),
                                              get_selected_range(iterator, loss->stream_index)))
            diagnostics->items[kept_count++] = diagnostics->items[i];
    }
    diagnostics->count = kept_count;
}
