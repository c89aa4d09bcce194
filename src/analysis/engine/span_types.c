#include "analysis/engine/span_types.h"

#include "analysis/engine/handles.h"

#include <stdio.h>

constexpr size_t MAX_NAME_SIZE = 1000;

/* The map key of a type is its `kind`, followed by the characters of its name. */
static_assert(offsetof(struct ctk_span_type, name) ==
                  offsetof(struct ctk_span_type, kind) + sizeof(ctk_span_kind),
              "`kind` and `name` are contiguous");

/* Caches the type for one value of an integer label. */
struct label_entry {
    struct label_key {
        const struct ctk_compiled_class *event_class;
        const struct ctk_symbol_info *symbol;
        uint64_t value;
    } key;
    struct ctk_span_type *type;
};

struct ctk_span_type *ctk_intern_span_type(struct ctk_engine *engine, ctk_span_kind kind,
                                           ctk_bytes name)
{
    char key[sizeof kind + MAX_NAME_SIZE];
    size_t key_size = sizeof kind + CTK_MIN(name.size, MAX_NAME_SIZE);
    memcpy(key, &kind, sizeof kind);
    memcpy(key + sizeof kind, name.data, key_size - sizeof kind);
    struct ctk_span_type *type = ctk_map_find(&engine->span_types, key, key_size);
    if (type || !(type = ctk_engine_allocate(engine, 1, sizeof *type + key_size)))
        return type;
    char *stored_key = memcpy((char *)type + offsetof(struct ctk_span_type, kind), key, key_size);
    engine->out_of_memory |=
        !ctk_map_insert(&engine->span_types, &engine->arena, stored_key, key_size, type, nullptr);
    return type;
}

static struct ctk_span_type *intern_string(struct ctk_engine *engine, ctk_span_kind kind,
                                           const char *name)
{
    return ctk_intern_span_type(engine, kind, (ctk_bytes){name, strlen(name)});
}

static struct ctk_span_type *make_label_type(struct ctk_engine *engine, const ctk_event *event,
                                             uint64_t value)
{
    const struct ctk_compiled_class *compiled = engine->event_class;
    const struct ctk_span_rule *rule = compiled->pairing.rule;
    ctk_bytes function = ctk_get_function_name(engine, event, compiled->label);
    if (function.size)
        return ctk_intern_span_type(engine, rule->kind, function);
    if (value < compiled->label_name_count && compiled->label_names[value])
        return intern_string(engine, rule->kind, compiled->label_names[value]);
    ctk_value field_value = ctk_read_field(event, compiled->label);
    uint32_t label;
    if (ctk_value_labels(&field_value, &label, 1))
        return intern_string(engine, rule->kind, ctk_field_label(compiled->label, label));
    char number[32];
    if (rule->label_format == CTK_LABEL_DEVICE)
        return intern_string(engine, rule->kind, ctk_format_device(value).text);
    if (rule->label_format != CTK_LABEL_NUMBER)
        snprintf(number, sizeof number, "0x%" PRIX64, value);
    else if (compiled->label->kind == CTK_SIGNED)
        snprintf(number, sizeof number, "%" PRId64, (int64_t)value);
    else
        snprintf(number, sizeof number, "%" PRIu64, value);
    return intern_string(engine, rule->kind, number);
}

struct ctk_span_type *ctk_get_span_type(struct ctk_engine *engine,
                                        struct ctk_compiled_class *compiled, const ctk_event *event)
{
    const struct ctk_span_rule *rule = compiled->pairing.rule;
    if (!compiled->label)
        return compiled->span_type = intern_string(engine, rule->kind, compiled->pairing.name);
    if (compiled->label->kind == CTK_STRING)
        return ctk_intern_span_type(engine, rule->kind,
                                    ctk_read_string_field(event, compiled->label));
    uint64_t value = ctk_read_integer_field(event, compiled->label);
    struct ctk_handle *handle =
        rule->label_format >= CTK_LABEL_HANDLE
            ? ctk_find_handle(engine, engine->thread->host, engine->thread->pid, value)
            : nullptr;
    if (handle && handle->name) {
        if (!handle->span_type || handle->span_type->kind != rule->kind)
            handle->span_type = intern_string(engine, rule->kind, handle->name);
        return handle->span_type;
    }
    struct label_key key = {compiled, ctk_find_symbol_info(engine, event, compiled->label), value};
    bool is_new;
    struct label_entry *entry = ctk_find_or_add_entry(engine, &engine->span_types_by_label, &key,
                                                      sizeof key, sizeof *entry, &is_new);
    if (is_new)
        entry->type = make_label_type(engine, event, value);
    return entry ? entry->type : nullptr;
}
