/* The profiles, compiled for one event class: its actions and its role in spans, with every field
 * resolved. */
#ifndef CTK_ANALYSIS_ENGINE_COMPILED_CLASS_H
#define CTK_ANALYSIS_ENGINE_COMPILED_CLASS_H

#include "analysis/engine/model.h"
#include "analysis/engine/pairing.h"

struct ctk_action {
    enum ctk_action_kind kind;
    const struct ctk_event_rule *rule;
    const ctk_field *condition_field;                  /* null if the action always applies */
    uint64_t condition_value;                          /* if that field is an integer */
    const ctk_field *fields[CTK_PARAMETER_KIND_COUNT]; /* null where the class has none */
};

struct ctk_compiled_class {
    /* Copies of the context's fields, which every event needs. */
    const ctk_field *event_cpu; /* null if the packet gives the CPU, or nothing does */
    bool has_thread_id;
    bool
        hides_threads; /* it begins system calls of a kernel, but nothing identifies their thread */
    bool has_element_tables;
    bool is_metadata; /* it only describes threads, so a time of 0 means that it has none */
    struct ctk_pairing pairing;
    uint32_t action_count;
    const struct ctk_action *actions;

    const ctk_field *keys[CTK_MAX_SPAN_KEYS], *label;
    const char **label_names; /* by value; each may be null */
    size_t label_name_count;
    struct ctk_span_type *span_type; /* without a label; null until its first span */

    struct ctk_action context;
    uint64_t default_pid; /* from the trace's environment, or 0 */
};

/* Returns null if memory runs out. `action_mask` has a bit for each kind of action to compile. */
struct ctk_compiled_class *ctk_compile_class(struct ctk_arena *arena,
                                             const struct ctk_profile_set *profiles,
                                             const struct ctk_pairing *pairing,
                                             const ctk_event_class *event_class,
                                             uint32_t action_mask);

/* Returns the fields that identify the process, the thread and the CPU of the class's events. */
struct ctk_action ctk_compile_context(const struct ctk_profile_set *profiles,
                                      const ctk_event_class *event_class);

/* Returns the field `path` if it is an integer or a UTF-8 string that every event of the class has,
 * and otherwise null. `path` may be null. */
const ctk_field *ctk_find_scalar_field(const ctk_event_class *event_class, const char *path);

/* Returns the first field that `rule` names for `parameter` and that the class has with the right
 * type, or null. */
const ctk_field *ctk_find_parameter(const ctk_event_class *event_class,
                                    const struct ctk_event_rule *rule, unsigned parameter);

CTK_INLINE ctk_value ctk_read_field(const ctk_event *event, const ctk_field *field)
{
    return field->scope == CTK_PACKET_CONTEXT
               ? ctk_read_descendant(&event->packet->scopes[CTK_PACKET_CONTEXT], field)
               : ctk_read_event_field(event, field);
}

/* For an integer of over 64 bits, whose higher bits contribute through a hash, and for an array,
 * whose last element counts. */
uint64_t ctk_read_rare_integer(const ctk_event *event, const ctk_field *field);

/* Returns 0 if `field` is null. A signed value is sign-extended. */
CTK_INLINE uint64_t ctk_read_integer_field(const ctk_event *event, const ctk_field *field)
{
    if (!field)
        return 0;
    if (CTK_UNLIKELY(field->is_non_native || field->kind == CTK_ARRAY))
        return ctk_read_rare_integer(event, field);
    ctk_value value = ctk_read_field(event, field);
    return ctk_read_integer(&value);
}

/* Returns an empty string if `field` is null. */
CTK_INLINE ctk_bytes ctk_read_string_field(const ctk_event *event, const ctk_field *field)
{
    if (!field)
        return (ctk_bytes){"", 0};
    ctk_value value = ctk_read_field(event, field);
    return ctk_value_bytes(&value);
}

#define CTK_READ_INTEGER(action, event, parameter)                                                 \
    ctk_read_integer_field(event, (action)->fields[CTK_PARAMETER_##parameter])
#define CTK_READ_STRING(action, event, parameter)                                                  \
    ctk_read_string_field(event, (action)->fields[CTK_PARAMETER_##parameter])

/* Whether the condition of `action` holds for `event`. */
bool ctk_is_condition_true(const struct ctk_action *action, const ctk_event *event);

#endif
