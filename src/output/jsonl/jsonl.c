/* JSON Lines: one object for each event.
 *
 * The program of a line has one operation. Its literal holds the members that depend only on the
 * event class, and it has two nested programs: one for the packet context, whose output is cached
 * for each packet, and one for the other scopes. */
#include "output/json_symbols.h"
#include "output/json_value.h"
#include "output/pipeline.h"
#include "output/record.h"
#include "text/digits.h"

#include <ctfkit/export.h>
#include <stdlib.h>

enum line_opcode : unsigned { LINE_WITHOUT_CYCLES = 1, LINE_WITH_CYCLES };
enum line_part { PACKET_PART, EVENT_PART, PART_COUNT };

struct jsonl_format {
    struct ctk_format format; /* first, so that it can be cast to this struct */
    struct ctk_program_cache programs;
    const struct ctk_trace_set *trace_set;
    bool has_multiple_traces;
    /* By event class index: whether another class of the same schema has the same name. */
    CTK_VECTOR(bool) has_duplicate_name;
    size_t schema_count; /* the schemas that `has_duplicate_name` covers */
};

static void compile_line(struct ctk_assembler *assembler, const ctk_event *event)
{
    struct ctk_program_cache *cache = assembler->cache;
    const struct jsonl_format *jsonl =
        (const struct jsonl_format *)((char *)cache - offsetof(struct jsonl_format, programs));
    const ctk_event_class *event_class = event->event_class;
    ctk_emit_text(assembler, ",\"name\":");
    ctk_emit_json_string(assembler, ctk_event_class_name(event_class));
    if (jsonl->has_duplicate_name.items[event_class->index])
        ctk_emit_text(assembler, ctk_must_format(&cache->scratch_allocator, ",\"id\":%" PRIu64,
                                                 event_class->id));
    if (jsonl->has_multiple_traces) {
        ctk_emit_text(assembler, ",\"trace\":");
        ctk_emit_json_string(assembler,
                             ctk_get_record_trace(jsonl->trace_set, event->packet->stream_index));
    }
    ctk_emit_text(assembler, ",\"stream\":");

    struct ctk_assembler parts[PART_COUNT] = {{.cache = cache}, {.cache = cache}};
    for (size_t i = 0; i < CTK_RECORD_SCOPE_COUNT; i++) {
        ctk_scope scope = ctk_record_scopes[i].scope;
        const struct ctk_field *root = ctk_event_class_scope(event_class, scope);
        if (!root && scope == CTK_SPECIFIC_CONTEXT)
            continue;
        struct ctk_assembler *part = &parts[scope == CTK_PACKET_CONTEXT ? PACKET_PART : EVENT_PART];
        ctk_emit_text(part, ctk_must_format(&cache->scratch_allocator,
                                            ",\"%s\":", ctk_record_scopes[i].name));
        ctk_emit_json_field(part, root);
    }
    ctk_emit_text(&parts[EVENT_PART], "}\n");
    struct ctk_program programs[] = {*ctk_finish_program(&parts[PACKET_PART]),
                                     *ctk_finish_program(&parts[EVENT_PART])};
    ctk_emit_operation(assembler,
                       ctk_needs_cycles(event_class) ? LINE_WITH_CYCLES : LINE_WITHOUT_CYCLES,
                       nullptr, ctk_must_copy(&cache->allocator, programs, sizeof programs));
}

/* Writes and caches the stream name and the packet context. */
static CTK_NOINLINE char *put_packet(const struct jsonl_format *jsonl, struct ctk_buffer *buffer,
                                     char *out, const struct ctk_program *program,
                                     const ctk_event *event, struct ctk_packet_text *cached)
{
    size_t offset = (size_t)(out - buffer->data);
    const char *stream = ctk_get_record_stream(jsonl->trace_set, event->packet->stream_index);
    out = ctk_put_json_string(buffer, out, (ctk_bytes){stream, strlen(stream)});
    if (out)
        out =
            ctk_run_json_program(buffer, out, program, &event->packet->scopes[CTK_PACKET_CONTEXT]);
    if (out)
        ctk_cache_packet_text(cached, event->packet, buffer, offset, out);
    return out;
}

CTK_INLINE char *put_line(void *format, struct ctk_format_job *job, char *out,
                          const ctk_event *event)
{
    struct jsonl_format *jsonl = format;
    struct ctk_buffer *buffer = &job->buffer;
    const struct ctk_program *program = ctk_get_program(&jsonl->programs, event);
    out = program ? ctk_buffer_reserve(buffer, out, program->reserve_size + CTK_PACKET_TEXT_SIZE)
                  : nullptr;
    if (CTK_UNLIKELY(!out))
        return nullptr;
    const struct ctk_operation *line = program->operations;
    out = CTK_PUT(out, "{\"timestamp\":");
    out = event->timestamp == CTK_NO_TIME ? CTK_PUT(out, "null")
                                          : ctk_put_signed(out, event->timestamp);
    if (line->opcode == LINE_WITH_CYCLES)
        out = ctk_put_unsigned(CTK_PUT(out, ",\"cycles\":"), event->cycles);
    out = ctk_put_literal(out, line->literal);

    struct ctk_packet_text *cached = ctk_get_packet_text(job, event->packet);
    out = CTK_LIKELY(ctk_has_packet_text(cached, event->packet))
              ? ctk_put_literal(out, (struct ctk_literal){cached->text, cached->size})
              : put_packet(jsonl, buffer, out, &line->programs[PACKET_PART], event, cached);
    ctk_value base = ctk_read_event_field(event, nullptr);
    out = out ? ctk_run_json_program(buffer, out, &line->programs[EVENT_PART], &base) : nullptr;
    if (CTK_LIKELY(!job->symbol_infos) || !out || !job->address_fields[event->event_class->index])
        return out;
    out = ctk_put_json_debug_info(job, out - 1, job->address_fields[event->event_class->index]);
    return out ? CTK_PUT(out, "\n") : nullptr;
}

static char *format_lines(struct ctk_format *format, struct ctk_format_job *job)
{
    return ctk_format_events(format, job, put_line);
}

/* Inserts the member `derived` into the line that ends at `out`. */
static char *put_derived_values(void *, struct ctk_format_job *job, char *out,
                                const ctk_derived_value *values)
{
    const struct ctk_derived_fields *fields = &job->store->derived_fields;
    out = ctk_buffer_reserve(&job->buffer, out - strlen("}\n"), CTK_OPERATION_RESERVE);
    if (!out)
        return nullptr;
    out = CTK_PUT(out, ",\"derived\":{");
    const char *prefix = "\"";
    for (size_t i = 0; i < fields->count; i++) {
        if (!values[i].is_known)
            continue;
        out = stpcpy(stpcpy(out, prefix), ctk_get_derived_name(fields->items[i]) + 1);
        out = CTK_PUT(out, "\":");
        prefix = ",\"";
        const char *text = values[i].text;
        out = text ? ctk_put_json_string(&job->buffer, out, (ctk_bytes){text, strlen(text)})
                   : ctk_buffer_reserve(&job->buffer, ctk_put_unsigned(out, values[i].number),
                                        CTK_OPERATION_RESERVE);
        if (!out)
            return nullptr;
    }
    return CTK_PUT(out, "}}\n");
}

static char *format_derived_lines(struct ctk_format *format, struct ctk_format_job *job)
{
    return ctk_format_derived_events(format, job, put_line, put_derived_values);
}

/* Returns false if memory runs out. */
static bool find_duplicate_names(struct jsonl_format *jsonl, const struct ctk_schema *schema)
{
    struct ctk_map classes_by_name = {};
    bool has_memory = true;
    for (size_t i = 0; has_memory && i < schema->event_classes.count; i++) {
        const ctk_event_class *event_class = schema->event_classes.items[i];
        void *existing = nullptr;
        has_memory = ctk_map_insert_string(
            &classes_by_name, nullptr, ctk_event_class_name(event_class), event_class, &existing);
        const ctk_event_class *duplicate = existing;
        if (duplicate) {
            jsonl->has_duplicate_name.items[duplicate->index] = true;
            jsonl->has_duplicate_name.items[event_class->index] = true;
        }
    }
    ctk_map_free(&classes_by_name);
    return has_memory;
}

static ctk_status add_classes(struct ctk_format *format, ctk_error *error)
{
    struct jsonl_format *jsonl = (struct jsonl_format *)format;
    const struct ctk_trace_set *trace_set = jsonl->trace_set;
    if (!jsonl->has_multiple_traces && ctk_has_multiple_traces(trace_set)) {
        jsonl->has_multiple_traces = true;
        /* The existing programs lack the `trace` member, and must be compiled again. */
        for (size_t i = 0; i < jsonl->programs.count; i++)
            jsonl->programs.programs[i] = nullptr;
    }
    while (jsonl->has_duplicate_name.count < trace_set->event_classes.count)
        if (!CTK_TRY_PUSH(nullptr, jsonl->has_duplicate_name, false))
            return ctk_fail_memory(error);
    while (jsonl->schema_count < trace_set->schemas.count)
        if (!find_duplicate_names(jsonl, trace_set->schemas.items[jsonl->schema_count++]))
            return ctk_fail_memory(error);
    return CTK_OK;
}

ctk_status ctk_write_jsonl(ctk_reader *reader, int descriptor, const ctk_listener *listener,
                           ctk_error *error)
{
    struct jsonl_format jsonl = {
        .format = {.format_events = format_lines, .add_classes = add_classes},
        .programs.compile = compile_line,
        .trace_set = ctk_get_trace_set(reader),
    };
    if (ctk_iterator_get_derived_fields(ctk_get_iterator(reader)).count)
        jsonl.format.format_events = format_derived_lines;
    ctk_status status =
        ctk_program_cache_init(&jsonl.programs, jsonl.trace_set->event_classes.count)
            ? add_classes(&jsonl.format, error)
            : ctk_fail_memory(error);
    if (status == CTK_OK)
        status =
            ctk_run_pipeline(reader, &jsonl.format, &jsonl.programs, descriptor, listener, error);
    ctk_program_cache_free(&jsonl.programs);
    free(jsonl.has_duplicate_name.items);
    return status;
}
