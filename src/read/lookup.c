#include "read/lookup.h"

#include "text/glob.h"
#include "text/suggest.h"

struct ctk_lookup {
    CTK_VECTOR(const ctk_field *) fields; /* by the index of the event class */
    const char *event_name, *field_path;
    struct ctk_lookup *next;
};

static const ctk_field *find_field(const ctk_event_class *event_class, const char *event_name,
                                   const char *field_path)
{
    return ctk_match_name_or_glob(event_name, ctk_event_class_name(event_class))
               ? ctk_event_class_find(event_class, field_path)
               : nullptr;
}

static bool extend_lookup(struct ctk_lookup *lookup, struct ctk_arena *arena,
                          const struct ctk_trace_set *trace_set)
{
    if (!CTK_RESERVE(arena, lookup->fields, trace_set->event_classes.count))
        return false;
    for (size_t i = lookup->fields.count; i < trace_set->event_classes.count; i++)
        lookup->fields.items[lookup->fields.count++] =
            find_field(trace_set->event_classes.items[i], lookup->event_name, lookup->field_path);
    return true;
}

bool ctk_extend_lookups(struct ctk_lookup_list *lookups, const struct ctk_trace_set *trace_set)
{
    for (struct ctk_lookup *lookup = lookups->first; lookup; lookup = lookup->next)
        if (!extend_lookup(lookup, &lookups->arena, trace_set))
            return false;
    return true;
}

static void add_member_candidates(struct ctk_suggestion *suggestion,
                                  const ctk_event_class *event_class)
{
    for (ctk_scope scope = CTK_PACKET_CONTEXT; scope <= CTK_PAYLOAD; scope++) {
        const ctk_field *root = ctk_event_class_scope(event_class, scope);
        for (size_t i = 0; root && scope != CTK_EVENT_HEADER && i < ctk_get_child_count(root); i++)
            ctk_suggestion_add_candidate(suggestion, ctk_field_name(&root->children[i]));
    }
}

static void fail_missing_field(const struct ctk_trace_set *trace_set, const char *event_name,
                               const char *field_path, ctk_error *error)
{
    struct ctk_suggestion event_hint = {.name = event_name}, field_hint = {.name = field_path};
    bool has_event_match = false;
    for (size_t i = 0; i < trace_set->event_classes.count; i++) {
        const ctk_event_class *event_class = trace_set->event_classes.items[i];
        bool is_match = ctk_match_name_or_glob(event_name, ctk_event_class_name(event_class));
        has_event_match |= is_match;
        if (is_match)
            add_member_candidates(&field_hint, event_class);
        else
            ctk_suggestion_add_candidate(&event_hint, ctk_event_class_name(event_class));
    }
    if (strcmp(event_name, "*") == 0)
        ctk_fail(error, CTK_ERR_ARGUMENT, "no event has a field `%s`%s", field_path,
                 field_hint.text);
    else if (has_event_match)
        ctk_fail(error, CTK_ERR_ARGUMENT, "no event `%s` has a field `%s`%s", event_name,
                 field_path, field_hint.text);
    else
        ctk_fail(error, CTK_ERR_ARGUMENT, "no event is named `%s`%s", event_name, event_hint.text);
}

const ctk_lookup *ctk_find_or_add_lookup(struct ctk_lookup_list *lookups,
                                         const struct ctk_trace_set *trace_set,
                                         const char *event_name, const char *field_path,
                                         ctk_error *error)
{
    /* A lookup lives as long as the list, so a repeated or failed call allocates nothing. */
    for (const struct ctk_lookup *lookup = lookups->first; lookup; lookup = lookup->next)
        if (!strcmp(lookup->field_path, field_path) && !strcmp(lookup->event_name, event_name))
            return lookup;
    bool is_found = ctk_may_metadata_grow(trace_set);
    for (size_t i = 0; !is_found && i < trace_set->event_classes.count; i++)
        is_found = find_field(trace_set->event_classes.items[i], event_name, field_path) != nullptr;
    if (!is_found) {
        fail_missing_field(trace_set, event_name, field_path, error);
        return nullptr;
    }
    struct ctk_arena *arena = &lookups->arena;
    struct ctk_lookup initial = {.event_name = ctk_arena_format(arena, "%s", event_name),
                                 .field_path = ctk_arena_format(arena, "%s", field_path),
                                 .next = lookups->first};
    struct ctk_lookup *lookup = ctk_arena_copy(arena, &initial, sizeof initial);
    if (!lookup || !initial.event_name || !initial.field_path ||
        !extend_lookup(lookup, arena, trace_set)) {
        ctk_fail_memory(error);
        return nullptr;
    }
    return lookups->first = lookup;
}

const ctk_field *ctk_lookup_field(const ctk_lookup *lookup, const ctk_event *event)
{
    size_t index = event->event_class->index;
    return index < lookup->fields.count ? lookup->fields.items[index] : nullptr;
}
