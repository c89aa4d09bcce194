#include "analysis/engine/profile_check.h"

CTK_PRINTF(3)
static void report_warning(struct ctk_engine *engine, const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = ctk_arena_vformat(&engine->arena, format, arguments);
    va_end(arguments);
    engine->out_of_memory |= !message;
    if (message)
        ctk_report_engine_warning(engine, path, message);
}

static const char *get_first_text(const struct ctk_json *list)
{
    const struct ctk_json *item = ctk_get_first_item(list);
    return item ? item->text : "";
}

static void check_event_rule(struct ctk_engine *engine, const struct ctk_event_rule *rule)
{
    auto classes = &ctk_get_trace_set(engine->reader)->event_classes;
    bool has_event = false, has_condition = !rule->condition;
    bool has_parameter[CTK_PARAMETER_KIND_COUNT] = {};
    for (size_t i = 0; i < classes->count; i++) {
        const ctk_event_class *event_class = classes->items[i];
        if (!ctk_match_glob_list(rule->event_globs, ctk_event_class_name(event_class)))
            continue;
        has_event = true;
        has_condition = has_condition || ctk_find_scalar_field(event_class, rule->condition->key);
        for (unsigned j = 0; j < CTK_PARAMETER_KIND_COUNT; j++)
            has_parameter[j] |= ctk_find_parameter(event_class, rule, j) != nullptr;
    }
    const char *event_name = get_first_text(rule->event_globs);
    if (!has_event) {
        report_warning(engine, rule->path, "the trace has no event `%s`", event_name);
        return;
    }
    if (!has_condition)
        report_warning(engine, rule->path, "the event `%s` has no integer or string field `%s`",
                       event_name, rule->condition->key);
    for (unsigned i = 0; i < CTK_PARAMETER_KIND_COUNT; i++)
        if (rule->field_paths[i] && !has_parameter[i])
            report_warning(engine, rule->path, "the event `%s` has no %s field `%s`", event_name,
                           i >= CTK_FIRST_STRING_PARAMETER ? "string" : "integer",
                           get_first_text(rule->field_paths[i]));
}

/* Returns whether `rule` gives `role` to a class that has `field_path`, which may be null. */
static bool has_paired_class(const struct ctk_engine *engine, const struct ctk_span_rule *rule,
                             enum ctk_span_role role, const char *field_path)
{
    auto classes = &ctk_get_trace_set(engine->reader)->event_classes;
    for (size_t i = 0; i < classes->count; i++) {
        const struct ctk_pairing *pairing = ctk_get_pairing(&engine->pairings, classes->items[i]);
        if (pairing->rule == rule && pairing->role == role &&
            (!field_path || ctk_find_scalar_field(classes->items[i], field_path)))
            return true;
    }
    return false;
}

static void check_span_field(struct ctk_engine *engine, const struct ctk_span_rule *rule,
                             enum ctk_span_role role, const char *field_path)
{
    if (field_path && has_paired_class(engine, rule, role, nullptr) &&
        !has_paired_class(engine, rule, role, field_path))
        report_warning(engine, rule->path, "the event `%s` has no integer or string field `%s`",
                       role == CTK_SPAN_BEGIN ? rule->begin : rule->end, field_path);
}

static void check_span_rule(struct ctk_engine *engine, const struct ctk_span_rule *rule)
{
    if (!has_paired_class(engine, rule, CTK_SPAN_BEGIN, nullptr))
        report_warning(engine, rule->path,
                       "the rule for `%s` and `%s` pairs no events: the trace lacks them, or an "
                       "earlier rule pairs them",
                       rule->begin, rule->end);
    check_span_field(engine, rule, CTK_SPAN_BEGIN, rule->label);
    for (size_t i = 0; i < CTK_MAX_SPAN_KEYS; i++) {
        check_span_field(engine, rule, CTK_SPAN_BEGIN, rule->keys[i]);
        check_span_field(engine, rule, CTK_SPAN_END, rule->end_keys[i]);
    }
}

void ctk_check_profile_files(struct ctk_engine *engine)
{
    if (ctk_may_metadata_grow(ctk_get_trace_set(engine->reader)))
        return;
    const struct ctk_profile_set *profiles = &engine->profiles;
    for (size_t i = 0; i < profiles->event_rules.count; i++)
        if (profiles->event_rules.items[i].path)
            check_event_rule(engine, &profiles->event_rules.items[i]);
    for (size_t i = 0; i < profiles->span_rules.count; i++)
        if (profiles->span_rules.items[i].path)
            check_span_rule(engine, &profiles->span_rules.items[i]);
}
