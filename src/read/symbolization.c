/* Symbolizes addresses as events are read. Mapping events record what a process loads and unloads,
 * so the cursors keep them whatever the selection is. This file applies them, and then removes
 * those that are not selected. */
#include "read/iterator_state.h"
#include "read/reader.h"
#include "symbols/symbols.h"

#ifdef CTK_WITH_LIBDW

static ctk_status validate_address_fields(ctk_reader *reader, const ctk_symbol_options *options,
                                          ctk_error *error)
{
    const struct ctk_trace_set *trace_set = ctk_get_trace_set(reader);
    for (const char *const *name = options->fields; name && *name; name++) {
        bool is_integer = ctk_may_metadata_grow(trace_set);
        if (!ctk_reader_lookup(reader, "*", *name, error))
            return error->status;
        for (size_t i = 0; i < trace_set->event_classes.count; i++) {
            const ctk_field *field = ctk_event_class_find(trace_set->event_classes.items[i], *name);
            is_integer |= field && ctk_is_narrow_integer(field->field_class);
        }
        if (!is_integer)
            return ctk_fail(error, CTK_ERR_ARGUMENT,
                            "`%s` is no integer of up to 64 bits, so it holds no address", *name);
    }
    return CTK_OK;
}

static void warn_if_no_addresses(struct ctk_iterator *iterator, const ctk_symbol_options *options)
{
    for (size_t i = 0; i < iterator->trace_set->event_classes.count; i++)
        if (iterator->symbolization.address_fields.items[i])
            return;
    if (!iterator->trace_set->source.traces.count || ctk_may_metadata_grow(iterator->trace_set))
        return;
    ctk_add_diagnostic(
        &iterator->diagnostics,
        (ctk_notice){CTK_NOTICE_WARNING, .path = iterator->trace_set->source.traces.items->path,
                     .offset = CTK_NO_OFFSET},
        "there are no addresses to name: %s",
        options->firmware ? "say which field holds one, with --address-field"
                          : "no LTTng-UST event has the context fields `ip` and `vpid`");
}

static ctk_status add_classes(struct ctk_iterator *iterator, ctk_error *error)
{
    struct ctk_symbolization_state *symbolization = &iterator->symbolization;
    size_t class_count = iterator->trace_set->event_classes.count;
    if (!CTK_RESERVE(nullptr, symbolization->address_fields, class_count) ||
        !CTK_RESERVE(nullptr, symbolization->is_mapping_class, class_count))
        return ctk_fail_memory(error);
    for (size_t i = symbolization->address_fields.count; i < class_count; i++) {
        struct ctk_class_symbols class_symbols;
        if (!ctk_symbolizer_add_class(symbolization->symbolizer,
                                      iterator->trace_set->event_classes.items[i], &class_symbols))
            return ctk_fail_memory(error);
        symbolization->address_fields.items[symbolization->address_fields.count++] =
            class_symbols.address_fields;
        symbolization->is_mapping_class.items[symbolization->is_mapping_class.count++] =
            class_symbols.is_mapping_class;
    }
    return CTK_OK;
}

static bool symbolize_batch(struct ctk_iterator *iterator, struct ctk_batch_store *store)
{
    if (!iterator->symbolization.has_started)
        ctk_symbolizer_reset_processes(iterator->symbolization.symbolizer);
    iterator->symbolization.has_started = true;
    struct ctk_symbolizer_input events[CTK_BATCH_CAPACITY];
    size_t count = store->count, diagnostic_index = 0, kept_count = 0;
    struct ctk_diagnostics *diagnostics = &store->diagnostics;
    for (size_t i = 0; i < count; i++) {
        const ctk_event *event = store->events[i];
        for (; diagnostic_index < diagnostics->list.count &&
               diagnostics->list.items[diagnostic_index].index <= i;
             diagnostic_index++)
            diagnostics->list.items[diagnostic_index].index = kept_count;
        events[i] = (struct ctk_symbolizer_input){
            event, iterator->trace_set->source.streams.items[event->packet->stream_index].group,
            ctk_merges_all_events(iterator) ||
                !iterator->symbolization.is_mapping_class.items[event->event_class->index] ||
                ctk_is_event_selected(iterator, event, nullptr, &diagnostics->out_of_memory)};
        store->events[kept_count] = event;
        kept_count += events[i].is_selected;
    }
    store->count = kept_count;
    store->symbol_infos.count = 0;
    store->address_fields = iterator->symbolization.address_fields.items;
    bool has_memory = ctk_symbolizer_process_events(iterator->symbolization.symbolizer, events,
                                                    count, &store->symbol_infos, diagnostics);
    for (; diagnostic_index < diagnostics->list.count; diagnostic_index++)
        diagnostics->list.items[diagnostic_index].index = kept_count;
    return has_memory && !diagnostics->out_of_memory;
}

ctk_status ctk_reader_name_addresses(ctk_reader *reader, const ctk_symbol_options *options,
                                     ctk_error *error)
{
    ctk_symbol_options resolved_options = {};
    ctk_copy_options(&resolved_options, sizeof resolved_options, options);
    resolved_options.size = sizeof resolved_options;
    struct ctk_iterator *iterator = ctk_get_iterator(reader);
    if (iterator->symbolization.symbolizer)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "the reader already names addresses");
    if (ctk_require_unstarted(iterator, error) != CTK_OK ||
        validate_address_fields(reader, &resolved_options, error) != CTK_OK)
        return error->status;
    ctk_iterator_rewind(iterator);
    struct ctk_symbolizer *symbolizer = ctk_symbolizer_open(&resolved_options, error);
    if (!symbolizer)
        return error->status;
    iterator->symbolization = (struct ctk_symbolization_state){.symbolizer = symbolizer,
                                                               .add_classes = add_classes,
                                                               .symbolize_batch = symbolize_batch,
                                                               .close = ctk_symbolizer_close};
    if (add_classes(iterator, error) != CTK_OK)
        return error->status;
    warn_if_no_addresses(iterator, &resolved_options);
    return CTK_OK;
}

#else

ctk_status ctk_reader_name_addresses(ctk_reader *, const ctk_symbol_options *, ctk_error *error)
{
    return ctk_fail(error, CTK_ERR_UNSUPPORTED,
                    "naming addresses needs a build that has CTFKIT_SYMBOLS and isn't static");
}

#endif
