#include "analysis/engine/compiled_class.h"

#include "decode/number.h"

#include <stdlib.h>

/* Returns the field `path`, unless a variant or an optional can leave it out. */
static const ctk_field *find_field(const ctk_event_class *event_class, const char *path)
{
    const ctk_field *field = path ? ctk_event_class_find(event_class, path) : nullptr;
    for (const ctk_field *above = field ? field->parent : nullptr; above; above = above->parent)
        if (above->kind != CTK_STRUCTURE)
            return nullptr;
    return field;
}

static bool is_utf8_string(const ctk_field *field)
{
    return field->kind == CTK_STRING && field->field_class->encoding == CTK_UTF8;
}

const ctk_field *ctk_find_scalar_field(const ctk_event_class *event_class, const char *path)
{
    const ctk_field *field = find_field(event_class, path);
    return field && (ctk_is_integer(field->field_class) || is_utf8_string(field)) ? field : nullptr;
}

const ctk_field *ctk_find_parameter(const ctk_event_class *event_class,
                                    const struct ctk_event_rule *rule, unsigned parameter)
{
    const struct ctk_json *paths = rule->field_paths[parameter];
    for (auto path = ctk_get_first_item(paths); path; path = ctk_get_next_item(paths, path)) {
        const ctk_field *field = find_field(event_class, path->text);
        if (!field)
            continue;
        const ctk_field *item = field->kind == CTK_ARRAY ? field->children : field;
        if (parameter >= CTK_FIRST_STRING_PARAMETER ? is_utf8_string(field)
                                                    : ctk_is_narrow_integer(item->field_class))
            return field;
    }
    return nullptr;
}

/* Returns false if the rule does not apply to the class. */
static bool compile_action(const struct ctk_event_rule *rule, const ctk_event_class *event_class,
                           struct ctk_action *action)
{
    if (!ctk_match_glob_list(rule->event_globs, ctk_event_class_name(event_class)))
        return false;
    *action = (struct ctk_action){.kind = rule->action, .rule = rule};
    for (unsigned i = 0; i < CTK_PARAMETER_KIND_COUNT; i++) {
        action->fields[i] = ctk_find_parameter(event_class, rule, i);
        if (!action->fields[i] && rule->required_parameters >> i & 1)
            return false;
    }
    if (!rule->condition)
        return true;
    action->condition_field = ctk_find_scalar_field(event_class, rule->condition->key);
    action->condition_value = strtoull(rule->condition->text, nullptr, 10);
    return action->condition_field && (action->condition_field->kind == CTK_STRING) ==
                                          (rule->condition->type == CTK_JSON_STRING);
}

struct ctk_action ctk_compile_context(const struct ctk_profile_set *profiles,
                                      const ctk_event_class *event_class)
{
    struct ctk_action context = {.kind = CTK_ACTION_CONTEXT}, action;
    for (size_t i = 0; i < profiles->event_rules.count; i++) {
        const struct ctk_event_rule *rule = &profiles->event_rules.items[i];
        if (rule->action != CTK_ACTION_CONTEXT || !compile_action(rule, event_class, &action))
            continue;
        for (unsigned j = 0; j < CTK_PARAMETER_KIND_COUNT; j++)
            context.fields[j] = context.fields[j] ? context.fields[j] : action.fields[j];
    }
    return context;
}

static bool compile_actions(struct ctk_compiled_class *compiled, struct ctk_arena *arena,
                            const struct ctk_profile_set *profiles,
                            const ctk_event_class *event_class, uint32_t action_mask)
{
    CTK_VECTOR(struct ctk_action) actions = {};
    action_mask &= ~(UINT32_C(1) << CTK_ACTION_CONTEXT);
    for (size_t i = 0; i < profiles->event_rules.count; i++) {
        const struct ctk_event_rule *rule = &profiles->event_rules.items[i];
        struct ctk_action action;
        if (!(action_mask >> rule->action & 1) || !compile_action(rule, event_class, &action))
            continue;
        if (!CTK_TRY_PUSH(arena, actions, action))
            return false;
        /* One event may describe several handles. Otherwise the first rule for an action decides.
         */
        if (!rule->condition && rule->action != CTK_ACTION_HANDLE)
            action_mask &= ~(UINT32_C(1) << rule->action);
    }
    compiled->actions = actions.items;
    compiled->action_count = (uint32_t)actions.count;
    compiled->is_metadata = actions.count == 1 && actions.items->kind == CTK_ACTION_THREAD;
    return true;
}

/* `names` is an array, or selects one by an entry of the environment: {"machine": {"x86_64": []}}.
 */
static const struct ctk_json *select_label_names(const struct ctk_json *names,
                                                 const ctk_schema *schema)
{
    if (names && names->type == CTK_JSON_OBJECT && names->first) {
        const char *value = ctk_schema_getenv(schema, names->first->key);
        names = value ? ctk_json_get_member(names->first, value) : nullptr;
    }
    return names && names->type == CTK_JSON_ARRAY ? names : nullptr;
}

static bool compile_span_fields(struct ctk_compiled_class *compiled, struct ctk_arena *arena,
                                const ctk_event_class *event_class)
{
    const struct ctk_span_rule *rule = compiled->pairing.rule;
    bool is_begin = compiled->pairing.role == CTK_SPAN_BEGIN;
    for (size_t i = 0; i < CTK_MAX_SPAN_KEYS; i++) {
        const char *path = (is_begin ? rule->keys : rule->end_keys)[i];
        const ctk_field *key = ctk_find_scalar_field(event_class, path);
        if (rule->matching == CTK_MATCH_BY_KEY && path && !key)
            compiled->pairing.role = CTK_SPAN_NONE;
        /* A string names a nested span, but does not have to match. */
        bool is_key = key && (key->kind != CTK_STRING || rule->matching == CTK_MATCH_BY_KEY);
        compiled->keys[i] = is_key ? key : nullptr;
    }
    if (!is_begin)
        return true;
    compiled->label = ctk_find_scalar_field(event_class, rule->label);
    const ctk_field *title = ctk_find_scalar_field(event_class, rule->title_field);
    if (!compiled->label && title && title->kind == CTK_STRING)
        compiled->label = title;
    const struct ctk_json *names =
        select_label_names(rule->label_names, event_class->stream_class->schema);
    if (!names)
        return true;
    compiled->label_names = CTK_NEW(arena, const char *, names->size + 1);
    for (const struct ctk_json *name = names->first; compiled->label_names && name;
         name = name->next)
        compiled->label_names[compiled->label_name_count++] =
            name->type == CTK_JSON_STRING ? name->text : nullptr;
    return compiled->label_names != nullptr;
}

struct ctk_compiled_class *ctk_compile_class(struct ctk_arena *arena,
                                             const struct ctk_profile_set *profiles,
                                             const struct ctk_pairing *pairing,
                                             const ctk_event_class *event_class,
                                             uint32_t action_mask)
{
    struct ctk_compiled_class *compiled = CTK_NEW(arena, struct ctk_compiled_class, 1);
    if (!compiled)
        return nullptr;
    const char *pid = ctk_schema_getenv(event_class->stream_class->schema, "vpid");
    *compiled = (struct ctk_compiled_class){
        .has_element_tables = ctk_has_element_tables(event_class),
        .pairing = *pairing,
        .context = ctk_compile_context(profiles, event_class),
        .default_pid = pid ? strtoull(pid, nullptr, 10) : 0,
    };
    const ctk_field *const *context = compiled->context.fields;
    const ctk_field *cpu = context[CTK_PARAMETER_CPU];
    compiled->event_cpu = cpu && cpu->scope != CTK_PACKET_CONTEXT ? cpu : nullptr;
    compiled->has_thread_id = context[CTK_PARAMETER_TID] || context[CTK_PARAMETER_INNER_TID];
    bool has_memory =
        compile_actions(compiled, arena, profiles, event_class, action_mask) &&
        (pairing->role == CTK_SPAN_NONE || compile_span_fields(compiled, arena, event_class));
    return has_memory ? compiled : nullptr;
}

uint64_t ctk_read_rare_integer(const ctk_event *event, const ctk_field *field)
{
    ctk_value value = ctk_read_field(event, field);
    if (field->kind == CTK_ARRAY) {
        size_t length = ctk_read_length(&value);
        if (!length)
            return 0;
        value = ctk_read_element(&value, length - 1);
    }
    if (!ctk_value_is_wide(&value))
        return ctk_read_integer(&value);
    struct ctk_bits bits;
    ctk_read_bits(&value, &bits);
    return ctk_load_le64(bits.bytes) ^
           (uint64_t)ctk_compute_fingerprint(bits.bytes + 8, sizeof bits - 8) << 32;
}

bool ctk_is_condition_true(const struct ctk_action *action, const ctk_event *event)
{
    if (action->condition_field->kind != CTK_STRING)
        return ctk_read_integer_field(event, action->condition_field) == action->condition_value;
    const struct ctk_json *expected = action->rule->condition;
    ctk_bytes text = ctk_read_string_field(event, action->condition_field);
    return text.size == expected->size && memcmp(text.data, expected->text, text.size) == 0;
}
