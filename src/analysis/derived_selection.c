/* Readers that test or deliver derived fields. Those depend on earlier events, so the iterator
 * merges all events, and an engine of its own then removes the ones that are not selected. */
#include "analysis/engine/losses.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct derived_filter {
    struct ctk_batch_filter base;
    ctk_reader *reader;
    struct ctk_engine *engine; /* null until the first batch after a rewind */
};

static void reset_filter(struct ctk_batch_filter *base)
{
    struct derived_filter *filter = (struct derived_filter *)base;
    ctk_destroy_engine(filter->engine);
    filter->engine = nullptr;
}

/* Returns a copy of `text` that lives as long as the batch, or null if memory runs out. */
static const char *copy_text(struct ctk_batch_store *store, const char *text)
{
    size_t value_count = store->derived_values.count, field_count = store->derived_fields.count;
    const char *previous_text = value_count >= field_count
                                    ? store->derived_values.items[value_count - field_count].text
                                    : nullptr;
    if (previous_text && strcmp(previous_text, text) == 0)
        return previous_text;
    size_t size = strlen(text) + 1;
    char *copy = CTK_NEW(&store->derived_texts, char, size + CTK_BUFFER_PADDING);
    return copy ? memcpy(copy, text, size) : nullptr;
}

/* Appends the values for `event`, which `engine` has entered. Returns false if memory runs out. */
static bool store_values(const struct ctk_engine *engine, struct ctk_batch_store *store,
                         const ctk_event *event)
{
    const struct ctk_thread *thread = engine->thread;
    /* The events of an idle CPU are on the pseudo-thread of their stream. */
    if (thread->kind == CTK_STREAM_THREAD && engine->cpu->thread)
        thread = engine->cpu->thread;
    for (size_t i = 0; i < store->derived_fields.count; i++) {
        ctk_derived_value value = ctk_get_derived_value(engine, store->derived_fields.items[i],
                                                        thread, engine->cpu, event->event_class);
        if (!value.is_known) {
            value = (ctk_derived_value){};
        } else if (value.text) {
            value.text = copy_text(store, value.text);
            if (!value.text)
                return false;
        }
        if (!CTK_TRY_PUSH(nullptr, store->derived_values, value))
            return false;
    }
    return true;
}

static ctk_status mark_selected_events(struct ctk_batch_filter *base, struct ctk_batch_store *store,
                                       bool *is_selected, ctk_error *error)
{
    struct derived_filter *filter = (struct derived_filter *)base;
    if (!filter->engine)
        filter->engine = ctk_create_engine(filter->reader, nullptr, nullptr, error);
    struct ctk_engine *engine = filter->engine;
    if (!engine || ctk_update_engine(engine, error) != CTK_OK)
        return error->status;
    engine->tests_selection = engine->needs_derived_values = true;
    for (size_t i = 0, loss_index = 0; i <= store->count; i++) {
        for (; loss_index < store->losses.count && store->losses.items[loss_index].event_index == i;
             loss_index++)
            ctk_apply_loss(engine, &store->losses.items[loss_index]);
        if (i == store->count || !ctk_enter_event(engine, store->events[i]))
            break;
        is_selected[i] = engine->is_selected;
        if (is_selected[i] && !store_values(engine, store, store->events[i]))
            return ctk_fail_memory(error);
        ctk_apply_actions(engine, store->events[i]);
    }
    return engine->out_of_memory ? ctk_fail_memory(error) : CTK_OK;
}

/* Returns null if memory runs out. */
static struct ctk_batch_filter *create_filter(ctk_reader *reader)
{
    struct derived_filter *filter = malloc(sizeof *filter);
    if (!filter)
        return nullptr;
    *filter = (struct derived_filter){
        .base = {.mark_selected_events = mark_selected_events, .reset = reset_filter},
        .reader = reader};
    return &filter->base;
}

ctk_status ctk_reader_select(ctk_reader *reader, const ctk_selection *selection, ctk_error *error)
{
    struct ctk_iterator *iterator = ctk_get_iterator(reader);
    struct ctk_derived_fields fields = ctk_iterator_get_derived_fields(iterator);
    /* Both filters are allocated first, so that a failure leaves the selection unchanged. */
    struct ctk_batch_filter *selection_filter = create_filter(reader);
    struct ctk_batch_filter *value_filter = fields.count ? create_filter(reader) : nullptr;
    if (!selection_filter || (fields.count && !value_filter)) {
        free(selection_filter);
        free(value_filter);
        return ctk_fail_memory(error);
    }
    ctk_status status = ctk_iterator_select(iterator, selection, selection_filter, error);
    if (status == CTK_OK && value_filter)
        return ctk_iterator_set_derived_fields(iterator, fields, value_filter, error);
    free(value_filter);
    return status;
}

/* As ctk_find_derived_field, for a `name` of `size` bytes whose `@` is optional. */
static enum ctk_derived_field parse_field_name(const char *name, size_t size, ctk_error *error)
{
    char full_name[64];
    snprintf(full_name, sizeof full_name, "%s%.*s", *name == '@' ? "" : "@",
             (int)CTK_MIN(size, sizeof full_name - 2), name);
    return ctk_find_derived_field(full_name, error);
}

ctk_status ctk_reader_add_derived_fields(ctk_reader *reader, const char *names, ctk_error *error)
{
    struct ctk_iterator *iterator = ctk_get_iterator(reader);
    struct ctk_derived_fields fields = ctk_iterator_get_derived_fields(iterator);
    do {
        names += strspn(names, " ");
        size_t size = strcspn(names, ",");
        enum ctk_derived_field field = parse_field_name(names, size, error);
        if (field == CTK_NOT_DERIVED)
            return error->status;
        if (ctk_find_derived_index(&fields, field) == fields.count)
            fields.items[fields.count++] = field;
        names += size;
    } while (*names++);
    struct ctk_batch_filter *filter = create_filter(reader);
    return filter ? ctk_iterator_set_derived_fields(iterator, fields, filter, error)
                  : ctk_fail_memory(error);
}

ctk_derived_value ctk_reader_get_derived_value(const ctk_reader *reader, size_t event_index,
                                               const char *name)
{
    const struct ctk_batch_store *store = ctk_get_reader_batch(reader);
    ctk_error error;
    size_t index = ctk_find_derived_index(&store->derived_fields,
                                          parse_field_name(name, strlen(name), &error));
    bool is_stored = index < store->derived_fields.count && event_index < store->count &&
                     event_index < store->derived_values.count / store->derived_fields.count;
    return is_stored ? ctk_get_derived_values(store, event_index)[index] : (ctk_derived_value){};
}
