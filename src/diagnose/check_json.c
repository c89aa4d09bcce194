/* The results of validation as JSON. Each finding is written as soon as it is reported. */
#include "read/reader.h"
#include "json/writer.h"

#include <ctfkit/check.h>

struct report {
    const char *const *inputs;
    size_t input_count;
    const ctk_listener *listener; /* the caller's; may be null */
    FILE *out;
    struct ctk_sink sink;
    struct ctk_json_writer json;
};

static void flush_report(struct report *report)
{
    if (ctk_sink_has_failed(&report->sink))
        return;
    ctk_bytes content = ctk_sink_get_content(&report->sink);
    fwrite(content.data, 1, content.size, report->out);
    report->sink.out = report->sink.buffer.data;
}

/* Returns the length of the ctk_printable form of `path` if `text` starts with it, or else 0. */
static size_t match_printable_path(const char *text, const char *path)
{
    if (*text != *path && *text != '\\')
        return 0;
    char printable[sizeof(ctk_error)];
    ctk_printable(printable, sizeof printable, path);
    size_t length = strlen(printable);
    return strncmp(text, printable, length) == 0 ? length : 0;
}

/* A message has its control characters escaped, but not its backslashes, so the escaping cannot be
 * reversed in general. It is reversed for known text: `path`, which may be null, and the inputs. */
static void write_message(struct report *report, const char *key, const char *message,
                          const char *path)
{
    struct ctk_json_writer *json = &report->json;
    ctk_json_begin_string(json, key);
    const char *pending = message;
    for (const char *next = strchr(message, '\\') ? message : ""; *next;) {
        const char *match = path;
        size_t length = path ? match_printable_path(next, path) : 0;
        for (size_t i = 0; !length && i < report->input_count; i++) {
            match = report->inputs[i];
            length = match_printable_path(next, match);
        }
        if (!length) {
            next++;
            continue;
        }
        ctk_json_append_string(json, (ctk_bytes){pending, (size_t)(next - pending)});
        ctk_json_append_string(json, (ctk_bytes){match, strlen(match)});
        pending = next += length;
    }
    ctk_json_append_string(json, (ctk_bytes){pending, strlen(pending)});
    ctk_json_end_string(json);
}

static void write_finding(void *context, const ctk_notice *diagnostic)
{
    static const char *const kind_names[] = {
        [CTK_NOTICE_DAMAGE] = "damage",
        [CTK_NOTICE_DISCARDED_EVENTS] = "discarded-events",
        [CTK_NOTICE_LOST_PACKETS] = "lost-packets",
        [CTK_NOTICE_WARNING] = "warning",
        [CTK_NOTICE_REMARK] = "remark",
    };
    struct report *report = context;
    struct ctk_json_writer *json = &report->json;
    ctk_report_diagnostics(report->listener, diagnostic, 1);
    ctk_json_break_line(json);
    ctk_json_begin_object(json, nullptr);
    ctk_json_write_string(json, "severity", ctk_notice_get_severity(diagnostic));
    ctk_json_write_string(json, "kind", kind_names[diagnostic->kind]);
    ctk_json_write_string(json, "path", diagnostic->path);
    if (diagnostic->line) {
        ctk_json_write_unsigned(json, "line", diagnostic->line);
        ctk_json_write_unsigned(json, "column", diagnostic->column);
    }
    if (diagnostic->offset != CTK_NO_OFFSET)
        ctk_json_write_unsigned(json, "offset", diagnostic->offset);
    if (diagnostic->count)
        ctk_json_write_unsigned(json, "count", diagnostic->count);
    if (diagnostic->begin != CTK_NO_TIME)
        ctk_json_write_signed(json, "begin", diagnostic->begin);
    if (diagnostic->end != CTK_NO_TIME)
        ctk_json_write_signed(json, "end", diagnostic->end);
    write_message(report, "message", diagnostic->message, diagnostic->path);
    ctk_json_end_object(json);
    flush_report(report);
}

static void forward_progress(void *context, uint64_t bytes_done, uint64_t bytes_total)
{
    ctk_report_progress(((const struct report *)context)->listener, bytes_done, bytes_total);
}

static void write_totals(struct ctk_json_writer *json, const ctk_totals *totals)
{
    ctk_json_begin_object(json, "summary");
    ctk_json_write_unsigned(json, "events", totals->events);
    ctk_json_write_unsigned(json, "packets", totals->packets);
    ctk_json_write_unsigned(json, "streams", totals->streams);
    ctk_json_write_unsigned(json, "traces", totals->traces);
    ctk_json_write_unsigned(json, "skipped_bytes", totals->skipped_bytes);
    ctk_json_write_unsigned(json, "discarded_events", totals->discarded_events);
    ctk_json_write_unsigned(json, "lost_packets", totals->lost_packets);
    ctk_json_write_unsigned(json, "violations", totals->violations);
    ctk_json_end_object(json);
}

ctk_status ctk_write_check_json(const char *const *inputs, size_t input_count,
                                const ctk_reader_options *options, FILE *out,
                                const ctk_listener *listener, ctk_totals *totals, ctk_error *error)
{
    struct report report = {
        .inputs = inputs,
        .input_count = input_count,
        .listener = listener,
        .out = out,
        .sink = ctk_sink_open(),
        .json = {.sink = &report.sink, .escape_mode = CTK_JSON_ESCAPE_LOSSLESS},
    };
    struct ctk_json_writer *json = &report.json;
    ctk_json_begin_object(json, nullptr);
    ctk_json_begin_array(json, "findings");

    ctk_listener check_listener = {write_finding, forward_progress, &report};
    ctk_reader *reader = ctk_reader_open_all(inputs, input_count, options, error);
    ctk_status status = reader ? ctk_check(reader, &check_listener, totals, error) : error->status;
    uint64_t size = reader ? ctk_get_trace_set(reader)->size : 0;
    ctk_reader_close(reader);
    ctk_report_progress(listener, size, size);

    ctk_json_break_line(json);
    ctk_json_end_array(json);
    if (status == CTK_OK)
        write_totals(json, totals);
    else
        write_message(&report, "error", error->message, nullptr);
    ctk_json_end_object(json);
    ctk_sink_format(&report.sink, "\n");
    flush_report(&report);
    if (status == CTK_OK && ctk_sink_has_failed(&report.sink))
        status = ctk_fail_memory(error);
    ctk_sink_free(&report.sink);
    return status;
}
