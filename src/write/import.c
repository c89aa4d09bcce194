/* ctk_import: converts JSON Lines to a trace, one record at a time. */
#include "metadata/metadata.h"
#include "storage/storage.h"
#include "text/suggest.h"
#include "write/json_data.h"
#include "write/staged_trace.h"
#include "write/stream_writer.h"

#include <ctfkit/convert.h>
#include <stdlib.h>

enum {
    TIMESTAMP,
    NAME,
    STREAM,
    PACKET,
    CONTEXT,
    SPECIFIC_CONTEXT,
    FIELDS,
    CYCLES,
    TRACE,
    ID,
    DEBUG_INFO, /* ignored, because it is not part of the trace */
    KEY_COUNT
};
static const char *const keys[] = {"timestamp",        "name",   "stream", "packet", "context",
                                   "specific_context", "fields", "cycles", "trace",  "id",
                                   "debug_info",       nullptr};

/* A linked list of the event classes that have the same name. */
struct class_entry {
    const struct ctk_event_class *event_class;
    struct class_entry *next;
};

struct import {
    const struct ctk_schema *schema;
    ctk_writer *writer;
    ctk_error *error;
    jmp_buf error_jump;
    struct ctk_arena arena, record_arena;
    struct ctk_jump_allocator allocator, record_allocator;
    struct ctk_map classes, streams; /* by name */
    const char *trace;               /* the `trace` value of the first record that has one */
    struct ctk_datum_list data;
    uint64_t line_number;
    uint64_t first_unordered_line; /* where a timestamp first decreased, or 0 */
};

#define FAIL_INVALID(import, ...) (!ctk_fail((import)->error, CTK_ERR_ARGUMENT, __VA_ARGS__))

/* Returns false if memory runs out. */
static bool index_classes(struct import *import)
{
    for (size_t i = 0; i < import->schema->event_classes.count; i++) {
        struct class_entry *entry = CTK_NEW(&import->arena, struct class_entry, 1);
        if (!entry)
            return false;
        entry->event_class = import->schema->event_classes.items[i];
        void *existing;
        if (!ctk_map_insert_string(&import->classes, &import->arena,
                                   ctk_event_class_name(entry->event_class), entry, &existing))
            return false;
        struct class_entry *first = existing;
        if (first) {
            entry->next = first->next;
            first->next = entry;
        }
    }
    return true;
}

static bool read_scopes(struct import *import, const struct ctk_json *const *record,
                        const struct ctk_event_class *event_class, bool is_dry_run)
{
    ctk_datum_list_clear(&import->data);
    for (int key = CONTEXT; key <= FIELDS; key++)
        if (!ctk_append_json_scope(
                &import->data, &import->record_allocator, keys[key], record[key],
                ctk_event_class_scope(event_class, (ctk_scope)(CTK_COMMON_CONTEXT + key - CONTEXT)),
                is_dry_run, import->error))
            return false;
    return true;
}

/* Classes of the same name are distinguished by id, by the class of `stream`, and then by their
 * fields. Any that remain are one event in several channels, and the first is used. `stream` may be
 * null. Returns null on failure. */
static const struct ctk_event_class *find_class(struct import *import,
                                                const struct ctk_json *const *record,
                                                const struct ctk_stream_writer *stream)
{
    const char *name = record[NAME]->text;
    const struct class_entry *entry = ctk_map_find_string(&import->classes, name);
    const struct ctk_event_class *match = nullptr;
    struct ctk_integer id = {};
    if (!entry) {
        struct ctk_suggestion suggestion = {.name = name};
        ctk_suggestion_add_keys(&suggestion, &import->classes);
        ctk_fail(import->error, CTK_ERR_ARGUMENT, "name: the metadata has no event `%s`%s", name,
                 suggestion.text);
        return nullptr;
    }
    bool has_id = record[ID] && ctk_parse_json_integer(record[ID], &id);
    for (; entry; entry = entry->next) {
        const struct ctk_event_class *candidate = entry->event_class;
        if ((record[ID] && (!has_id || id.bits != candidate->id)) ||
            (stream && stream->stream_class != candidate->stream_class))
            continue;
        if (match && match->stream_class == candidate->stream_class) {
            ctk_fail(import->error, CTK_ERR_ARGUMENT, "several classes are named `%s`; give `id`",
                     name);
            return nullptr;
        }
        match = match && read_scopes(import, record, match, true) ? match : candidate;
    }
    if (!match)
        ctk_fail(import->error, CTK_ERR_ARGUMENT,
                 "no event `%s` has that id, or can be in that stream", name);
    return match;
}

static bool read_cycles(struct import *import, const struct ctk_json *const *record,
                        const struct ctk_clock_class *clock, uint64_t *cycles)
{
    const struct ctk_json *time_value = record[CYCLES] ? record[CYCLES] : record[TIMESTAMP];
    struct ctk_integer time = {}, count = {};
    *cycles = 0;
    if (!clock)
        return !time_value ||
               FAIL_INVALID(import, "timestamp: the metadata gives this stream no clock");
    if (!time_value)
        return FAIL_INVALID(import, "timestamp: it is missing");
    if (record[TIMESTAMP] && (!ctk_parse_json_integer(record[TIMESTAMP], &time) ||
                              !ctk_is_representable(time, true, 64)))
        return FAIL_INVALID(import, "timestamp: expected a whole number of nanoseconds");
    if (record[CYCLES] && (!ctk_parse_json_integer(record[CYCLES], &count) || count.is_negative))
        return FAIL_INVALID(import, "cycles: expected a whole number from 0");
    *cycles = record[CYCLES] ? count.bits : ctk_time_to_cycles(clock, (int64_t)time.bits);
    int64_t clock_time = ctk_cycles_to_time(clock, *cycles, 0);
    return !record[TIMESTAMP] || clock_time == (int64_t)time.bits ||
           FAIL_INVALID(import,
                        "timestamp: the metadata's clock can't show %" PRId64 "; at cycle %" PRIu64
                        " it shows %" PRId64,
                        (int64_t)time.bits, *cycles, clock_time);
}

static bool are_data_equal(const ctk_datum *a, const ctk_datum *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i].kind != b[i].kind || a[i].bits != b[i].bits ||
            (ctk_has_bytes(&a[i]) && memcmp(a[i].bytes, b[i].bytes, (size_t)a[i].bits) != 0))
            return false;
    return true;
}

static bool append_event(struct import *import, const struct ctk_json *const *record,
                         struct ctk_stream_writer *stream,
                         const struct ctk_event_class *event_class, uint64_t cycles)
{
    struct ctk_datum_list *data = &import->data;
    ctk_error *error = import->error;
    /* A packet context applies until a record has another one. */
    if (record[PACKET] || !stream->context.data) {
        ctk_datum_list_clear(data);
        if (!ctk_append_json_scope(data, &import->record_allocator, keys[PACKET], record[PACKET],
                                   stream->stream_class->packet_context, false, error))
            return false;
        bool is_same = stream->context.data && data->list.count == stream->context.count &&
                       are_data_equal(data->list.items, stream->context.data, data->list.count);
        if (!is_same &&
            ctk_stream_set_context(stream, data->list.items, data->list.count, error) != CTK_OK)
            return false;
    }
    if (cycles < stream->clock_cycles && !import->first_unordered_line)
        import->first_unordered_line = import->line_number;
    return read_scopes(import, record, event_class, false) &&
           ctk_stream_append(stream, event_class, cycles, data->list.items, data->list.count,
                             error) == CTK_OK;
}

static bool import_record(struct import *import, const struct ctk_json *object)
{
    const struct ctk_json *record[KEY_COUNT] = {};
    if (object->type != CTK_JSON_OBJECT)
        return FAIL_INVALID(import, "expected one JSON object on each line");
    for (const struct ctk_json *value = object->first; value; value = value->next) {
        int key = ctk_find_name_index(keys, value->key);
        if (key < 0 || record[key])
            return FAIL_INVALID(import, "%s key `%s`%s", key < 0 ? "unknown" : "repeated",
                                value->key, key < 0 ? ctk_suggest_name(value->key, keys).text : "");
        record[key] = value->type == CTK_JSON_NULL ? nullptr : value;
        if (record[key] && (key == NAME || key == STREAM || key == TRACE) &&
            (value->type != CTK_JSON_STRING || strlen(value->text) != value->size))
            return FAIL_INVALID(import, "%s: expected a string%s", value->key,
                                value->type == CTK_JSON_STRING ? " without null characters" : "");
    }
    if (!record[NAME])
        return FAIL_INVALID(import, "name: it is missing");
    if (record[TRACE] && !import->trace)
        import->trace = ctk_must_copy(&import->allocator, record[TRACE]->text, record[TRACE]->size);
    if (record[TRACE] && strcmp(import->trace, record[TRACE]->text) != 0)
        return FAIL_INVALID(import,
                            "trace: the records are of several traces, and the metadata is of one");

    struct ctk_stream_writer *stream =
        record[STREAM] ? ctk_map_find_string(&import->streams, record[STREAM]->text) : nullptr;
    const struct ctk_event_class *event_class = find_class(import, record, stream);
    uint64_t cycles;
    if (!event_class || !read_cycles(import, record, event_class->stream_class->clock, &cycles))
        return false;
    uint64_t class_id = event_class->stream_class->id;
    const char *name =
        record[STREAM] ? record[STREAM]->text
                       : ctk_must_format(&import->record_allocator, "stream_%" PRIu64, class_id);
    stream = stream ? stream : ctk_map_find_string(&import->streams, name);
    if (!stream) {
        stream = ctk_writer_add_stream(import->writer, name, class_id, import->error);
        if (!stream)
            return false;
        ctk_map_must_insert_string(&import->streams, &import->allocator,
                                   ctk_must_copy_string(&import->allocator, name), stream);
    }
    return append_event(import, record, stream, event_class, cycles);
}

/* Recognizes the common ways in which other programs' JSON differs from JSON Lines. */
static const char *describe_parse_error(const char *record, const char *rest,
                                        const struct ctk_json_parse_error *parse_error)
{
    if (*record == '[')
        return "expected one JSON object on each line, not an array; `jq -c '.[]'` gives that";
    if (parse_error->is_truncated)
        return "the line ends within a record; each needs a line of its own";
    rest += strspn(rest, " -");
    if (strncmp(rest, "NaN", 3) == 0 || strncmp(rest, "Infinity", 8) == 0)
        return "NaN and Infinity need quotes";
    return *rest == '{' ? "expected one record on each line, and lines that end in LF or CRLF"
                        : parse_error->message;
}

static bool import_line(struct import *import, const char *line, size_t size)
{
    if (import->line_number == 1 && size > 1 &&
        (!memcmp(line, "\xff\xfe", 2) || !memcmp(line, "\xfe\xff", 2)))
        return FAIL_INVALID(import, "the file is UTF-16; save it as UTF-8");
    size_t begin = strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    begin += strspn(line + begin, " \t\r\n");
    if (begin == size)
        return true;
    struct ctk_json_parse_error parse_error;
    ctk_arena_reset(&import->record_arena);
    const struct ctk_json *object =
        ctk_json_parse_lazily(&import->record_allocator, line, begin, size, &parse_error);
    if (parse_error.is_lossy)
        return FAIL_INVALID(import, "column %zu: %s", parse_error.position + 1,
                            parse_error.message);
    return object ? import_record(import, object)
                  : FAIL_INVALID(import, "column %zu: %s", parse_error.position + 1,
                                 describe_parse_error(line + begin, line + parse_error.position,
                                                      &parse_error));
}

/* The JSON parser and the functions above jump here if memory runs out. */
static ctk_status try_import_line(struct import *import, const char *line, size_t size)
{
    if (setjmp(import->error_jump))
        return ctk_fail_memory(import->error);
    return import_line(import, line, size) ? CTK_OK : import->error->status;
}

static void report_unordered_records(const struct import *import, const char *name,
                                     const ctk_listener *listener)
{
    ctk_notice warning = {
        .kind = CTK_NOTICE_WARNING,
        .violation = true,
        .path = name,
        .offset = CTK_NO_OFFSET,
        .line = (unsigned)import->first_unordered_line,
        .column = 1,
        .message =
            "time steps back within a stream, which other readers refuse; sort the records first",
        .begin = CTK_NO_TIME,
        .end = CTK_NO_TIME,
    };
    ctk_report_diagnostics(listener, &warning, import->first_unordered_line > 0);
}

static ctk_status import_lines(struct import *import, FILE *input, const char *name,
                               const ctk_listener *listener)
{
    constexpr uint64_t PROGRESS_INTERVAL_LINES = 4096;
    import->allocator = (struct ctk_jump_allocator){&import->arena, &import->error_jump};
    import->record_allocator =
        (struct ctk_jump_allocator){&import->record_arena, &import->error_jump};
    if (!index_classes(import))
        return ctk_fail_memory(import->error);
    struct ctk_file_status file;
    bool has_size =
        ctk_storage_get_open_status(fileno(input), &file) && file.type == CTK_FILE_REGULAR;
    char *line = nullptr;
    size_t capacity = 0;
    ctk_status status = CTK_OK;
    for (ssize_t size; status == CTK_OK && (size = getline(&line, &capacity, input)) >= 0;) {
        if (++import->line_number % PROGRESS_INTERVAL_LINES == 0 && has_size)
            ctk_report_progress(listener, (uint64_t)ftello(input), file.version.size);
        status = try_import_line(import, line, (size_t)size);
    }
    if (status == CTK_OK) {
        report_unordered_records(import, name, listener);
        status = feof(input) ? CTK_OK : ctk_fail_system(import->error, name);
    } else if (status == CTK_ERR_ARGUMENT) {
        ctk_error cause = *import->error;
        ctk_fail(import->error, status, "%s:%" PRIu64 ": %s", name, import->line_number,
                 cause.message);
    }
    free(line);
    return status;
}

static void add_input_access(struct ctk_read_access *access, FILE *input, const char *name,
                             const ctk_schema *schema)
{
    if (schema->metadata_path)
        ctk_add_input_access(access, schema->metadata_path);
    /* A stream from fopencookie has no descriptor, but may be named after its file. */
    if (fileno(input) >= 0)
        ctk_add_descriptor_access(access, fileno(input));
    else if (ctk_storage_get_status(name, &(struct ctk_file_status){}))
        ctk_add_input_access(access, name);
}

ctk_status ctk_import(FILE *input, const char *name, const ctk_schema *schema, const char *path,
                      const ctk_convert_options *options, const ctk_listener *listener,
                      ctk_error *error)
{
    ctk_convert_options resolved_options = {};
    ctk_copy_options(&resolved_options, sizeof resolved_options, options);
    struct ctk_staged_trace staging;
    if (ctk_stage_trace(&staging, path, nullptr, error) != CTK_OK)
        return error->status;
    add_input_access(&staging.access, input, name, schema);
    ctk_writer_options writer_options = {.size = sizeof writer_options,
                                         .version = resolved_options.version};
    struct import import = {
        .schema = schema,
        .writer = ctk_writer_open(staging.path, schema, &writer_options, error),
        .error = error,
    };
    ctk_status status =
        import.writer ? import_lines(&import, input, name, listener) : error->status;
    ctk_error ignored_error;
    ctk_status close_status =
        ctk_writer_close(import.writer, status == CTK_OK ? error : &ignored_error);
    status = ctk_finish_staged_trace(&staging, status == CTK_OK ? close_status : status, error);
    if (status == CTK_OK && resolved_options.created)
        resolved_options.created(listener ? listener->context : nullptr, staging.final_path);

    ctk_datum_list_free(&import.data);
    ctk_arena_free(&import.arena);
    ctk_arena_free(&import.record_arena);
    return status;
}
