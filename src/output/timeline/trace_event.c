/* Formats the record builder's records as Trace Event JSON.
 *
 * The header and the trailer use the JSON writer. The records in between are the hot path: they are
 * assembled from literals and compiled programs, and each starts with its own comma. Each `put_`
 * function returns the end of its output; those that take a buffer or a job return null on failure.
 */
#include "decode/number.h"
#include "output/json_symbols.h"
#include "output/json_value.h"
#include "output/timeline/record_builder.h"
#include "text/digits.h"

#include <stdlib.h>

/* The maximum size of a record without its strings and its event's fields. */
constexpr size_t RECORD_RESERVE = 4 * CTK_OPERATION_RESERVE;

struct exporter {
    struct ctk_format format;
    struct ctk_program_cache programs; /* each writes the "args" of an event class */
    struct ctk_record_builder builder;
};

static bool is_track_field(const struct ctk_action *context, const ctk_field *field)
{
    const ctk_field *const *fields = context->fields;
    bool has_host_ids = fields[CTK_PARAMETER_TID] != nullptr;
    return field == fields[has_host_ids ? CTK_PARAMETER_TID : CTK_PARAMETER_INNER_TID] ||
           field == fields[has_host_ids ? CTK_PARAMETER_PID : CTK_PARAMETER_INNER_PID] ||
           field == fields[CTK_PARAMETER_NAME];
}

static void emit_members(struct ctk_assembler *assembler, const ctk_field *scope,
                         const struct ctk_action *context, const char **separator)
{
    for (size_t i = 0; scope && i < ctk_get_child_count(scope); i++) {
        const ctk_field *field = &scope->children[i];
        const char *name = ctk_field_name(field);
        bool is_context = field->scope != CTK_PAYLOAD;
        if (!ctk_field_is_shown(field) || (is_context && is_track_field(context, field)))
            continue;
        if (is_context)
            name = ctk_must_format(&assembler->cache->scratch_allocator, "%scontext.%s",
                                   field->scope == CTK_SPECIFIC_CONTEXT ? "specific_" : "", name);
        ctk_emit_text(assembler, *separator);
        ctk_emit_json_string(assembler, name);
        ctk_emit_text(assembler, ":");
        ctk_emit_json_field(assembler, field);
        *separator = ",";
    }
}

/* The arguments are the payload, and the context fields other than those that identify the track.
 */
static void compile_arguments(struct ctk_assembler *assembler, const ctk_event *event)
{
    const struct exporter *exporter =
        (const void *)((const char *)assembler->cache - offsetof(struct exporter, programs));
    struct ctk_action context =
        ctk_compile_context(&exporter->builder.engine->profiles, event->event_class);
    const char *separator = "";
    ctk_emit_text(assembler, "{");
    for (ctk_scope scope = CTK_PAYLOAD; scope >= CTK_COMMON_CONTEXT; scope--)
        emit_members(assembler, ctk_event_class_scope(event->event_class, scope), &context,
                     &separator);
    ctk_emit_text(assembler, "}");
}

/* Writes `time`, which is in nanoseconds, as microseconds with three decimals. */
CTK_INLINE char *put_time(char *out, int64_t time)
{
    uint64_t magnitude = time < 0 ? -(uint64_t)time : (uint64_t)time;
    *out = '-';
    out = ctk_put_unsigned(out + (time < 0), magnitude / 1000);
    *out = '.';
    memcpy(out + 1, ctk_digit_triples[magnitude % 1000], 4);
    return out + 4;
}

CTK_INLINE char *put_track_and_time(char *out, const struct ctk_record *record)
{
    out = ctk_put_short_decimal(CTK_PUT(out, ",\"pid\":"), record->pid);
    out = ctk_put_short_decimal(CTK_PUT(out, ",\"tid\":"), record->tid);
    return put_time(CTK_PUT(out, ",\"ts\":"), record->time);
}

/* Reserves RECORD_RESERVE bytes after the name. */
static char *put_name(struct ctk_buffer *buffer, char *out, ctk_bytes name)
{
    out = ctk_put_json_string(buffer, CTK_PUT(out, ",\"name\":"), name);
    return out ? ctk_buffer_reserve(buffer, out, RECORD_RESERVE) : nullptr;
}

static CTK_NOINLINE char *put_wide_name(struct ctk_buffer *buffer, char *out,
                                        const ctk_value *value)
{
    char text[CTK_NUMBER_TEXT_SIZE] = "0x";
    char *end = value->field->field_class->display_base == 16
                    ? ctk_put_number_in_base(text + 2, value, 16)
                    : text + ctk_value_digits(value, text);
    return put_name(buffer, out, (ctk_bytes){text, (size_t)(end - text)});
}

/* Names a span after its label field: the symbolized function, the string, the first enumeration
 * label, or the number. */
static char *put_label(struct ctk_format_job *job, char *out,
                       const struct ctk_record_class *record_class, const ctk_event *event)
{
    struct ctk_buffer *buffer = &job->buffer;
    const ctk_field *field = record_class->label;
    const struct ctk_address_fields *address_fields =
        job->symbol_infos ? job->address_fields[event->event_class->index] : nullptr;
    for (size_t i = 0; address_fields && i < address_fields->count; i++) {
        const struct ctk_symbol_info *symbol_info = job->symbol_infos[i];
        if (address_fields->items[i].field == field && symbol_info->function_name_size)
            return put_name(buffer, out,
                            (ctk_bytes){symbol_info->parts[CTK_SYMBOL_PART_FUNCTION].data,
                                        symbol_info->function_name_size});
    }
    ctk_value value = ctk_read_field(event, field);
    uint32_t label;
    if (field->kind == CTK_STRING)
        return put_name(buffer, out, ctk_value_bytes(&value));
    if (field->field_class->mappings && ctk_value_labels(&value, &label, 1)) {
        const char *text = ctk_field_label(field, label);
        return put_name(buffer, out, (ctk_bytes){text, strlen(text)});
    }
    if (ctk_needs_wide_read(&value))
        return put_wide_name(buffer, out, &value);
    uint64_t bits = ctk_read_integer(&value);
    const char *name =
        bits < record_class->label_name_count ? record_class->label_names[bits] : nullptr;
    if (name)
        return put_name(buffer, out, (ctk_bytes){name, strlen(name)});
    out = CTK_PUT(out, ",\"name\":\"");
    out = record_class->is_address || field->field_class->display_base == 16
              ? ctk_put_hexadecimal(CTK_PUT(out, "0x"), bits)
          : field->kind == CTK_SIGNED ? ctk_put_signed(out, (int64_t)bits)
                                      : ctk_put_unsigned(out, bits);
    return CTK_PUT(out, "\"");
}

CTK_INLINE char *put_event(struct exporter *exporter, struct ctk_format_job *job, char *out,
                           const struct ctk_record *record, const ctk_event *event)
{
    struct ctk_buffer *buffer = &job->buffer;
    const struct ctk_record_class *record_class = record->record_class;
    const struct ctk_program *program = ctk_get_program(&exporter->programs, event);
    const struct ctk_literal *prefix = record->kind == CTK_RECORD_INSTANT
                                           ? &record_class->instant_prefix
                                           : &record_class->span_prefix;
    out = program ? ctk_buffer_reserve(buffer, out, prefix->size + RECORD_RESERVE) : nullptr;
    if (CTK_UNLIKELY(!out))
        return nullptr;
    out = ctk_put_literal(out, *prefix);
    if (record->kind == CTK_RECORD_BEGIN && record_class->label)
        out = put_label(job, out, record_class, event);
    if (CTK_UNLIKELY(!out))
        return nullptr;
    /* Viewers merge the arguments of an end into those of its begin, so an end nests its own under
     * "end". Other records write that key too and then retract it, which avoids a branch. */
    bool is_end = record->kind == CTK_RECORD_END;
    out = CTK_PUT(put_track_and_time(out, record), ",\"args\":{\"end\":") -
          (is_end ? 0 : sizeof "{\"end\":" - 1);
    ctk_value root = ctk_read_event_field(event, nullptr);
    out = ctk_run_json_program(buffer, out, program, &root);
    /* The end of a function call has the same symbols as its begin, so they are skipped. */
    const struct ctk_address_fields *address_fields =
        job->symbol_infos ? job->address_fields[event->event_class->index] : nullptr;
    if (CTK_UNLIKELY(address_fields) && is_end && record_class->is_address)
        job->symbol_infos += address_fields->count;
    else if (CTK_UNLIKELY(address_fields) && out)
        out = ctk_put_json_debug_info(job, out, address_fields);
    return out ? CTK_PUT(out, "}}") - !is_end : nullptr;
}

static char *put_sched_slice(struct ctk_buffer *buffer, char *out, const struct ctk_record *record,
                             const struct ctk_sched_slice *slice)
{
    char digits[32];
    const char *name = *slice->thread_name.text ? slice->thread_name.text : digits;
    if (name == digits)
        *ctk_put_unsigned(digits, slice->thread_id) = 0;
    out = put_name(buffer, CTK_PUT(out, ",\n{\"ph\":\"X\""), (ctk_bytes){name, strlen(name)});
    if (!out)
        return nullptr;
    out = put_time(CTK_PUT(put_track_and_time(out, record), ",\"dur\":"), slice->duration);
    return CTK_PUT(ctk_put_unsigned(CTK_PUT(out, ",\"args\":{\"thread\":"), slice->thread_id),
                   "}}");
}

/* A global instant event, which viewers draw as a line across all tracks. */
static char *put_loss(struct ctk_buffer *buffer, char *out, const struct ctk_record *record,
                      int64_t end)
{
    const ctk_notice *loss = record->loss;
    out = put_name(buffer, CTK_PUT(out, ",\n{\"ph\":\"i\",\"s\":\"g\",\"cat\":\"loss\""),
                   (ctk_bytes){loss->message, strlen(loss->message)});
    if (out)
        out = ctk_put_json_string(buffer,
                                  CTK_PUT(put_track_and_time(out, record), ",\"args\":{\"path\":"),
                                  (ctk_bytes){loss->path, strlen(loss->path)});
    if (out && end != CTK_NO_TIME)
        out = put_time(CTK_PUT(out, ",\"until\":"), end);
    return out ? CTK_PUT(ctk_put_unsigned(CTK_PUT(out, ",\"count\":"), loss->count), "}}")
               : nullptr;
}

/* Writes a record that has no event, and advances `*next` past the record's trailing data. */
static char *put_non_event_record(struct ctk_buffer *buffer, char *out,
                                  const struct ctk_record *record, const char **next)
{
    const void *trailing_data = *next;
    out = ctk_buffer_reserve(buffer, out, RECORD_RESERVE);
    if (!out)
        return nullptr;
    if (record->kind == CTK_RECORD_SCHED_SLICE) {
        *next += sizeof(struct ctk_sched_slice);
        return put_sched_slice(buffer, out, record, trailing_data);
    }
    if (record->kind == CTK_RECORD_LOSS) {
        *next += sizeof(int64_t);
        return put_loss(buffer, out, record, *(const int64_t *)trailing_data);
    }
    out = put_track_and_time(CTK_PUT(out, ",\n{\"ph\":\"E\""), record);
    return record->kind == CTK_RECORD_BARE_END ? CTK_PUT(out, ",\"args\":{}}")
                                               : CTK_PUT(out, ",\"args\":{\"unfinished\":true}}");
}

static void skip_event(struct ctk_format_job *job)
{
    const ctk_event *event = *job->next++;
    if (job->symbol_infos && job->address_fields[event->event_class->index])
        job->symbol_infos += job->address_fields[event->event_class->index]->count;
}

/* The job's format state is the offset in its record list at which to resume. It is nonzero only
 * after a call that stopped at CTK_JOB_OUTPUT_THRESHOLD. */
static char *format_records(struct ctk_format *format, struct ctk_format_job *job)
{
    struct ctk_buffer *buffer = &job->buffer;
    size_t *resume_offset = job->format_state;
    const char *next = job->scratch_buffer.data + *resume_offset;
    char *out = ctk_buffer_reserve(buffer, buffer->data, 0);
    *resume_offset = 0;
    while (out) {
        const struct ctk_record *record = (const void *)next;
        if (record->kind == CTK_RECORD_TERMINATOR)
            break;
        next += sizeof *record;
        if (record->kind == CTK_RECORD_SKIPPED) {
            skip_event(job);
        } else if (record->kind > CTK_RECORD_SKIPPED) {
            out = put_non_event_record(buffer, out, record, &next);
        } else if (CTK_UNLIKELY(out - buffer->data >= CTK_JOB_OUTPUT_THRESHOLD)) {
            *resume_offset = (size_t)((const char *)record - job->scratch_buffer.data);
            break;
        } else {
            ctk_prefetch_ahead(job->next, job->end);
            out = put_event((struct exporter *)format, job, out, record, *job->next++);
        }
    }
    return out;
}

static bool prepare_job(struct ctk_format *format, struct ctk_format_job *job,
                        const struct ctk_batch_store *store)
{
    return ctk_build_job_records(&((struct exporter *)format)->builder, job, store);
}

static ctk_status add_classes(struct ctk_format *format, ctk_error *error)
{
    return ctk_update_record_builder(&((struct exporter *)format)->builder, error);
}

static ctk_status write_header(struct ctk_json_writer *json, int descriptor, ctk_error *error)
{
    ctk_json_begin_object(json, nullptr);
    ctk_json_write_string(json, "displayTimeUnit", "ns");
    ctk_json_begin_array(json, "traceEvents");
    /* With this record first, every other record can start with a comma. */
    ctk_write_sort_index(json, "process_sort_index", 0, 0, 0);
    return ctk_sink_flush(json->sink, descriptor, error);
}

/* Returns false if memory runs out. */
static bool write_final_records(struct exporter *exporter, struct ctk_sink *sink)
{
    struct ctk_format_job job = {.format_state = &(size_t){}};
    const char *end = ctk_build_final_records(&exporter->builder, &job)
                          ? format_records(&exporter->format, &job)
                          : nullptr;
    if (end)
        ctk_sink_write_bytes(sink, (ctk_bytes){job.buffer.data, (size_t)(end - job.buffer.data)});
    free(job.buffer.data);
    free(job.scratch_buffer.data);
    return end != nullptr;
}

static ctk_status write_trailer(struct exporter *exporter, struct ctk_json_writer *json,
                                int descriptor, ctk_error *error)
{
    const struct ctk_record_builder *builder = &exporter->builder;
    if (!write_final_records(exporter, json->sink))
        return ctk_fail_memory(error);
    ctk_write_track_metadata(json, &builder->tracks,
                             &ctk_get_trace_set(builder->engine->reader)->source,
                             builder->engine->hosts.count > 1);
    ctk_json_break_line(json);
    ctk_json_end_array(json);
    ctk_json_begin_object(json, "otherData");
    if (builder->first_time != CTK_NO_TIME) {
        /* A string, because a viewer would round the number to a double. */
        ctk_json_begin_string(json, "origin_ns");
        ctk_sink_format(json->sink, "%" PRId64, builder->first_time);
        ctk_json_end_string(json);
    }
    ctk_json_end_object(json);
    ctk_json_end_object(json);
    ctk_sink_format(json->sink, "\n");
    return ctk_sink_flush(json->sink, descriptor, error);
}

ctk_status ctk_write_trace_event(ctk_reader *reader, int descriptor,
                                 const ctk_trace_event_options *options,
                                 const ctk_listener *listener, ctk_error *error)
{
    ctk_trace_event_options resolved = {};
    ctk_copy_options(&resolved, sizeof resolved, options);
    ctk_model_options model = {.size = sizeof model,
                               .pair_rules = resolved.rules,
                               .pair_rule_count = resolved.rule_count,
                               .profile_paths = resolved.profile_paths};
    struct exporter exporter = {.format = {.format_events = format_records,
                                           .state_size = sizeof(size_t),
                                           .prepare_job = prepare_job,
                                           .add_classes = add_classes},
                                .programs = {.compile = compile_arguments}};
    struct ctk_sink sink = ctk_sink_open();
    struct ctk_json_writer json = {.sink = &sink};
    ctk_status status =
        ctk_program_cache_init(&exporter.programs, ctk_get_trace_set(reader)->event_classes.count)
            ? ctk_record_builder_init(&exporter.builder, reader, &model, listener, error)
            : ctk_fail_memory(error);
    if (status == CTK_OK)
        status = write_header(&json, descriptor, error);
    if (status == CTK_OK)
        status = ctk_run_pipeline(reader, &exporter.format, &exporter.programs, descriptor,
                                  listener, error);
    if (status == CTK_OK)
        status = write_trailer(&exporter, &json, descriptor, error);
    ctk_sink_free(&sink);
    ctk_record_builder_free(&exporter.builder);
    ctk_program_cache_free(&exporter.programs);
    return status;
}
