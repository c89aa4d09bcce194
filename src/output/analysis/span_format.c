#include "output/analysis/span_format.h"

#include "output/json_value.h"
#include "output/report/group_format.h"
#include "json/writer.h"

#include <stdlib.h>

struct grouping_field {
    const char *path;
    const ctk_lookup *lookup; /* null for a derived field */
    struct ctk_group_formatter *formatter;
    enum ctk_derived_field derived;
};

struct ctk_span_formatter {
    struct ctk_program_cache payload_programs;
    struct ctk_sink result, object, value;
    size_t field_count;
    struct grouping_field fields[];
};

static void compile_payload(struct ctk_assembler *assembler, const ctk_event *event)
{
    ctk_emit_json_field(assembler, ctk_event_class_scope(event->event_class, CTK_PAYLOAD));
}

static ctk_status resolve_field(struct grouping_field *field, ctk_reader *reader, ctk_error *error)
{
    if (*field->path != '@') {
        field->lookup = ctk_reader_lookup(reader, "*", field->path, error);
        if (!field->lookup)
            return error->status;
        field->formatter = ctk_create_group_formatter(field->lookup);
        return field->formatter ? CTK_OK : ctk_fail_memory(error);
    }
    field->derived = ctk_find_derived_field(field->path, error);
    return field->derived ? CTK_OK : error->status;
}

struct ctk_span_formatter *ctk_create_span_formatter(ctk_reader *reader, const char *const *by,
                                                     ctk_error *error)
{
    size_t count = 0;
    while (by && by[count])
        count++;
    struct ctk_span_formatter *formatter =
        calloc(1, sizeof *formatter + count * sizeof *formatter->fields);
    if (!formatter) {
        ctk_fail_memory(error);
        return nullptr;
    }
    formatter->payload_programs.compile = compile_payload;
    formatter->result = ctk_sink_open();
    formatter->object = ctk_sink_open();
    formatter->value = ctk_sink_open();
    formatter->field_count = count;
    bool has_memory = ctk_program_cache_init(&formatter->payload_programs, 0) &&
                      !ctk_sink_has_failed(&formatter->result) &&
                      !ctk_sink_has_failed(&formatter->object) &&
                      !ctk_sink_has_failed(&formatter->value);
    ctk_status status = has_memory ? CTK_OK : ctk_fail_memory(error);
    for (size_t i = 0; status == CTK_OK && i < count; i++) {
        formatter->fields[i].path = by[i];
        status = resolve_field(&formatter->fields[i], reader, error);
    }
    if (status == CTK_OK)
        return formatter;
    ctk_destroy_span_formatter(formatter);
    return nullptr;
}

void ctk_destroy_span_formatter(struct ctk_span_formatter *formatter)
{
    if (!formatter)
        return;
    for (size_t i = 0; i < formatter->field_count; i++)
        ctk_destroy_group_formatter(formatter->fields[i].formatter);
    ctk_program_cache_free(&formatter->payload_programs);
    ctk_sink_free(&formatter->result);
    ctk_sink_free(&formatter->object);
    ctk_sink_free(&formatter->value);
    free(formatter);
}

ctk_bytes ctk_format_payload(struct ctk_span_formatter *formatter, const ctk_event *event)
{
    struct ctk_program_cache *programs = &formatter->payload_programs;
    size_t class_count = event->event_class->index + 1;
    if (class_count > programs->count && !ctk_program_cache_grow(programs, class_count))
        return (ctk_bytes){};
    struct ctk_buffer *buffer = &formatter->result.buffer;
    const struct ctk_program *program = ctk_get_program(programs, event);
    ctk_value root = ctk_read_event_field(event, nullptr);
    char *end = program ? ctk_run_json_program(buffer, buffer->data, program, &root) : nullptr;
    if (!end)
        return (ctk_bytes){};
    *end = 0;
    return (ctk_bytes){buffer->data, (size_t)(end - buffer->data)};
}

ctk_bytes ctk_format_saved_payload(struct ctk_span_formatter *formatter,
                                   const struct ctk_saved_event *saved)
{
    struct ctk_packet packet;
    ctk_event event = ctk_restore_event(saved, &packet);
    return ctk_format_payload(formatter, &event);
}

static void write_derived_value(struct ctk_json_writer *json, enum ctk_derived_field field,
                                const struct ctk_span_end *end)
{
    const struct ctk_span *span = end->span;
    struct ctk_derived_value value = ctk_get_derived_value(
        end->engine, field, span->thread, span->cpu, span->begin_event.event_class);
    if (!value.is_known)
        ctk_json_write_null(json, nullptr);
    else if (value.text)
        ctk_json_write_string(json, nullptr, value.text);
    else
        ctk_json_write_unsigned(json, nullptr, value.number);
}

/* Returns the null-terminated JSON of the field's value, or null if memory runs out. */
static const char *format_value(struct ctk_span_formatter *formatter,
                                const struct grouping_field *field, const struct ctk_span_end *end)
{
    if (!end->span->begin_event.event_class)
        return nullptr;
    if (!field->lookup) {
        struct ctk_sink *sink = &formatter->value;
        sink->out = sink->buffer.data;
        write_derived_value(&(struct ctk_json_writer){.sink = sink}, field->derived, end);
        ctk_sink_write_bytes(sink, (ctk_bytes){"", 1});
        return ctk_sink_has_failed(sink) ? nullptr : sink->buffer.data;
    }
    struct ctk_packet packet;
    ctk_event begin = ctk_restore_event(&end->span->begin_event, &packet);
    const ctk_event *const events[] = {&begin, end->event};
    for (size_t i = 0; i < CTK_COUNT(events) && events[i]; i++) {
        const ctk_field *found = ctk_lookup_field(field->lookup, events[i]);
        /* A saved event has no packet. */
        if (!found || (events[i] == &begin && found->scope < CTK_COMMON_CONTEXT))
            continue;
        ctk_value value = ctk_event_value(events[i], found);
        if (value.field)
            return field->formatter->format_key(field->formatter, events[i], &value).data;
    }
    return "null";
}

ctk_bytes ctk_format_subgroup(void *context, const struct ctk_span_end *end)
{
    struct ctk_span_formatter *formatter = context;
    struct ctk_sink *result = &formatter->result, *object = &formatter->object;
    result->out = result->buffer.data;
    object->out = object->buffer.data;
    struct ctk_json_writer json = {.sink = object};
    ctk_json_begin_object(&json, nullptr);
    for (size_t i = 0; i < formatter->field_count; i++) {
        const char *value = format_value(formatter, &formatter->fields[i], end);
        if (!value)
            return (ctk_bytes){};
        ctk_json_write_raw(&json, formatter->fields[i].path, value);
        ctk_sink_write_bytes(result, (ctk_bytes){", ", i ? 2 : 0});
        ctk_sink_write_bytes(result, (ctk_bytes){value, strlen(value)});
    }
    ctk_json_end_object(&json);
    ctk_sink_write_bytes(result, (ctk_bytes){"", 1});
    ctk_sink_write_bytes(result, ctk_sink_get_content(object));
    return ctk_sink_has_failed(result) || ctk_sink_has_failed(object)
               ? (ctk_bytes){}
               : ctk_sink_get_content(result);
}
