#include "output/report/summary_json.h"

#include "output/report/format.h"

#include <stdio.h>
#include <stdlib.h>

/* These bound the size of the HTML report. */
constexpr size_t MAX_HTML_LIST_LENGTH = 1000;
constexpr size_t MAX_HTML_STRING_SIZE = 200;
constexpr size_t MAX_HTML_THREAD_COUNT = 4 << 10;

constexpr size_t FLUSH_THRESHOLD = 64 << 10;

struct writer {
    struct ctk_json_writer json;
    const struct ctk_summary *summary;
    bool is_html;
    int64_t origin; /* subtracted from every time */
    size_t max_list_length;
    size_t detail_count; /* clocks and environment entries so far, over all traces */
    CTK_VECTOR(const struct ctk_cpu_label *) threads; /* that bins refer to; on the heap */
    bool out_of_memory;
};

struct truncated_string {
    char text[MAX_HTML_STRING_SIZE + sizeof "…"];
};

/* Returns `text`, which may be null, or a truncated copy in `buffer`. The middle is elided, because
 * paths and names differ more often at their ends. */
static const char *truncate_string(const struct writer *writer, const char *text,
                                   struct truncated_string *buffer)
{
    constexpr int half_size = MAX_HTML_STRING_SIZE / 2;
    size_t size = writer->is_html && text ? strlen(text) : 0;
    if (size <= MAX_HTML_STRING_SIZE)
        return text;
    snprintf(buffer->text, sizeof buffer->text, "%.*s…%.*s", half_size, text, half_size,
             text + size - half_size);
    return buffer->text;
}

static void write_string(struct writer *writer, const char *key, const char *text)
{
    struct truncated_string buffer;
    ctk_json_write_string(&writer->json, key, truncate_string(writer, text, &buffer));
}

/* Without a clock, times are event numbers, which only the HTML report uses. */
static void write_time(struct writer *writer, const char *key, int64_t time)
{
    if (time == CTK_NO_TIME || (!writer->summary->has_clock && !writer->is_html)) {
        ctk_json_write_null(&writer->json, key);
    } else if (time >= writer->origin) {
        ctk_json_write_unsigned(&writer->json, key, (uint64_t)time - (uint64_t)writer->origin);
    } else {
        /* The difference may be below INT64_MIN. */
        char text[24];
        snprintf(text, sizeof text, "-%" PRIu64, (uint64_t)writer->origin - (uint64_t)time);
        ctk_json_write_raw(&writer->json, key, text);
    }
}

static void write_counts(struct writer *writer, uint64_t event_count, uint64_t bit_count)
{
    ctk_json_write_unsigned(&writer->json, "events", event_count);
    ctk_json_write_unsigned(&writer->json, "bytes", (bit_count + 7) / 8);
}

static void write_rate(struct writer *writer, uint64_t event_count)
{
    if (ctk_summary_get_duration(writer->summary))
        ctk_json_write_double(&writer->json, "rate",
                              ctk_summary_get_rate(writer->summary, event_count));
    else
        ctk_json_write_null(&writer->json, "rate");
}

/* Returns the 1-based index of `thread` in the list "threads", and adds it on first use. Returns 0
 * if `thread` is null or the list is full. */
static uint32_t get_thread_number(struct writer *writer, struct ctk_cpu_label *thread)
{
    if (!thread)
        return 0;
    if (!thread->output_number && writer->threads.count < MAX_HTML_THREAD_COUNT) {
        writer->out_of_memory |= !CTK_TRY_PUSH(nullptr, writer->threads, thread);
        thread->output_number = (uint32_t)writer->threads.count;
    }
    return thread->output_number;
}

/* Writes the bins of `series` as the flat array "cells", for the HTML report only. A bin has two
 * numbers: its index and its weight. With `has_intervals` it has four: its begin time, its
 * duration, its weight and its thread number. The first number is a delta from the previous bin's,
 * or from the origin's. */
static void write_bins(struct writer *writer, const struct ctk_time_histogram *histogram,
                       const struct ctk_time_series *series, bool has_intervals)
{
    if (!writer->is_html)
        return;
    struct ctk_json_writer *json = &writer->json;
    unsigned shift = has_intervals ? 0 : histogram->shift;
    int64_t previous = writer->origin >> shift;
    ctk_json_write_unsigned(json, "shift", histogram->shift);
    ctk_json_begin_array(json, "cells");
    for (const struct ctk_time_bin *bin = series->first; bin; bin = bin->next) {
        int64_t position = bin->begin >> shift;
        ctk_json_write_signed(json, nullptr, (int64_t)((uint64_t)position - (uint64_t)previous));
        previous = position;
        if (has_intervals)
            ctk_json_write_signed(json, nullptr,
                                  (int64_t)((uint64_t)bin->end - (uint64_t)bin->begin));
        ctk_json_write_signed(json, nullptr, (int64_t)bin->weight);
        if (has_intervals)
            ctk_json_write_unsigned(json, nullptr, get_thread_number(writer, bin->label));
    }
    ctk_json_end_array(json);
}

static void write_counter_members(struct writer *writer, const struct ctk_event_counter *counter,
                                  const struct ctk_time_histogram *histogram)
{
    write_counts(writer, counter->event_count, counter->bit_count);
    write_rate(writer, counter->event_count);
    write_time(writer, "begin", counter->first_time);
    write_time(writer, "end", counter->last_time);
    write_bins(writer, histogram, &counter->series, false);
}

/* Begins the array `key` for `count` items, and returns how many of them to write. If that is
 * fewer, the member "more_KEY" has the difference. */
static size_t begin_list(struct writer *writer, const char *key, size_t count)
{
    size_t listed_count = CTK_MIN(count, writer->max_list_length);
    if (listed_count < count) {
        char more_key[32];
        snprintf(more_key, sizeof more_key, "more_%s", key);
        ctk_json_write_unsigned(&writer->json, more_key, count - listed_count);
    }
    ctk_json_break_line(&writer->json);
    ctk_json_begin_array(&writer->json, key);
    return listed_count;
}

/* Begins an object on a new line. `key` is null in an array. */
static void begin_item(struct writer *writer, const char *key)
{
    ctk_json_break_line(&writer->json);
    ctk_json_begin_object(&writer->json, key);
}

static void write_streams(struct writer *writer)
{
    const struct ctk_summary *summary = writer->summary;
    size_t listed_count = begin_list(writer, "streams", summary->streams.count);
    for (size_t i = 0; i < listed_count; i++) {
        const struct ctk_event_counter *stream = summary->streams.items[i];
        begin_item(writer, nullptr);
        write_string(writer, "path", stream->name);
        ctk_json_write_unsigned(&writer->json, "packets", stream->packet_count);
        write_counter_members(writer, stream, &summary->stream_histogram);
        ctk_json_end_object(&writer->json);
    }
    ctk_json_end_array(&writer->json);
}

static void write_classes(struct writer *writer)
{
    const struct ctk_summary *summary = writer->summary;
    size_t listed_count = begin_list(writer, "classes", summary->classes.count);
    for (size_t i = 0; i < listed_count; i++) {
        begin_item(writer, nullptr);
        write_string(writer, "name", summary->classes.items[i]->name);
        write_counter_members(writer, summary->classes.items[i], &summary->class_histogram);
        ctk_json_end_object(&writer->json);
    }
    ctk_json_end_array(&writer->json);
}

static void write_segments(struct writer *writer)
{
    const struct ctk_summary *summary = writer->summary;
    size_t nonempty_count = 0;
    for (size_t i = 0; i < summary->segments.count; i++)
        nonempty_count += summary->segments.items[i].event_count > 0;
    size_t remaining_count = begin_list(writer, "segments", nonempty_count);
    for (size_t i = 0; remaining_count; i++) {
        const struct ctk_segment_counter *segment = &summary->segments.items[i];
        if (!segment->event_count)
            continue;
        remaining_count--;
        begin_item(writer, nullptr);
        ctk_json_write_unsigned(&writer->json, "index", i);
        write_counts(writer, segment->event_count, segment->bit_count);
        write_time(writer, "begin", segment->first_time);
        write_time(writer, "end", segment->last_time);
        ctk_json_end_object(&writer->json);
    }
    ctk_json_end_array(&writer->json);
}

static void write_clock(struct writer *writer, const struct ctk_clock_class *clock)
{
    struct ctk_json_writer *json = &writer->json;
    ctk_json_begin_object(json, nullptr);
    write_string(writer, "name", ctk_get_clock_display_name(clock));
    ctk_json_write_unsigned(json, "frequency", clock->frequency);
    ctk_json_write_signed(json, "offset_seconds", clock->offset_seconds);
    ctk_json_write_unsigned(json, "offset_cycles", clock->offset_cycles);
    ctk_json_write_boolean(json, "unix_epoch", clock->is_unix_epoch);
    ctk_json_end_object(json);
}

static void write_environment_entry(struct writer *writer, const ctk_environment_entry *entry)
{
    struct truncated_string buffer;
    const char *key = truncate_string(writer, entry->name, &buffer);
    /* JavaScript would round a large integer. */
    if (entry->is_integer && !writer->is_html)
        ctk_json_write_raw(&writer->json, key, entry->value);
    else
        write_string(writer, key, entry->value);
}

static void write_trace(struct writer *writer, const struct ctk_trace *trace)
{
    struct ctk_json_writer *json = &writer->json;
    const struct ctk_schema *schema = trace->schema;
    begin_item(writer, nullptr);
    write_string(writer, "path", trace->path);
    ctk_json_write_string(json, "version", !schema ? nullptr : schema->version == 1 ? "1.8" : "2");
    ctk_json_begin_array(json, "clocks");
    for (size_t i = 0; schema && i < schema->clocks.count; i++)
        if (++writer->detail_count <= writer->max_list_length)
            write_clock(writer, schema->clocks.items[i]);
    ctk_json_end_array(json);
    ctk_json_begin_object(json, "environment");
    for (size_t i = 0; schema && i < schema->environment.count; i++)
        if (++writer->detail_count <= writer->max_list_length)
            write_environment_entry(writer, &schema->environment.items[i]);
    ctk_json_end_object(json);
    ctk_json_end_object(json);
}

static void write_traces(struct writer *writer)
{
    size_t listed_count = begin_list(writer, "traces", writer->summary->traces.count);
    for (size_t i = 0; i < listed_count; i++)
        write_trace(writer, writer->summary->traces.items[i]);
    ctk_json_end_array(&writer->json);
    if (writer->detail_count > writer->max_list_length)
        ctk_json_write_unsigned(&writer->json, "more_details",
                                writer->detail_count - writer->max_list_length);
}

static void write_losses(struct writer *writer)
{
    static const struct {
        const char *kind, *total_key;
    } names[CTK_LOSS_KIND_COUNT] = {
        [CTK_NOTICE_DAMAGE] = {"damage", "skipped_bytes"},
        [CTK_NOTICE_DISCARDED_EVENTS] = {"discarded-events", "discarded_events"},
        [CTK_NOTICE_LOST_PACKETS] = {"lost-packets", "lost_packets"},
    };
    const struct ctk_summary *summary = writer->summary;
    struct ctk_json_writer *json = &writer->json;
    for (size_t kind = 0; kind < CTK_LOSS_KIND_COUNT; kind++) {
        const struct ctk_loss_counter *counter = &summary->losses[kind];
        begin_item(writer, names[kind].total_key);
        ctk_json_write_unsigned(json, "count", counter->lost_count);
        ctk_json_write_unsigned(json, "places", counter->occurrence_count);
        write_bins(writer, &summary->loss_histogram, &counter->series, true);
        ctk_json_end_object(json);
    }
    size_t listed_count = begin_list(writer, "losses", summary->first_losses.count);
    for (size_t i = 0; i < listed_count; i++) {
        const ctk_notice *loss = &summary->first_losses.items[i];
        begin_item(writer, nullptr);
        ctk_json_write_string(json, "kind", names[loss->kind].kind);
        write_string(writer, "path", loss->path);
        if (loss->offset != CTK_NO_OFFSET)
            ctk_json_write_unsigned(json, "offset", loss->offset);
        ctk_json_write_unsigned(json, "count", loss->count);
        write_time(writer, "begin", loss->begin);
        write_time(writer, "end", loss->end);
        write_string(writer, "message", loss->message);
        ctk_json_end_object(json);
    }
    ctk_json_end_array(json);
}

static void write_common_members(struct writer *writer)
{
    const struct ctk_summary *summary = writer->summary;
    write_counter_members(writer, &summary->total, &summary->total_histogram);
    ctk_json_write_unsigned(&writer->json, "packets", summary->total.packet_count);
    write_segments(writer);
    write_losses(writer);
    write_traces(writer);
    write_streams(writer);
    write_classes(writer);
}

/* The name is "CPU 3", after the host name if there are several hosts. */
static void write_cpu_name(struct writer *writer, const struct ctk_cpu *cpu)
{
    const char *host = writer->summary->engine->hosts.count > 1 ? cpu->host->name : "";
    char *name;
    if (asprintf(&name, "%s%sCPU %" PRIu64, host, *host ? " " : "", cpu->number) < 0) {
        writer->out_of_memory = true;
        return;
    }
    write_string(writer, "name", name);
    free(name);
}

static void write_cpus(struct writer *writer)
{
    const struct ctk_cpu_usage *usage = &writer->summary->cpu_usage;
    size_t listed_count = begin_list(writer, "cpus", usage->tracks.count);
    for (size_t i = 0; i < listed_count; i++) {
        const struct ctk_cpu_track *track = usage->tracks.items[i];
        begin_item(writer, nullptr);
        write_cpu_name(writer, track->cpu);
        ctk_json_write_unsigned(&writer->json, "busy", track->busy_time);
        write_bins(writer, &usage->histogram, &track->series, true);
        ctk_json_end_object(&writer->json);
    }
    ctk_json_end_array(&writer->json);
}

/* Each thread is [id, name]. The id is a string, because JavaScript would round a large integer. */
static void write_threads(struct writer *writer)
{
    struct ctk_json_writer *json = &writer->json;
    ctk_json_break_line(json);
    ctk_json_begin_array(json, "threads");
    for (size_t i = 0; i < writer->threads.count; i++) {
        const struct ctk_cpu_label *thread = writer->threads.items[i];
        ctk_json_begin_array(json, nullptr);
        ctk_json_begin_string(json, nullptr);
        ctk_sink_format(json->sink, "%" PRIu64, thread->key.tid);
        ctk_json_end_string(json);
        write_string(writer, nullptr, thread->key.name.text);
        ctk_json_end_array(json);
    }
    ctk_json_end_array(json);
}

/* There may be one group for each event, so the sink is flushed to `descriptor` as it fills. */
static ctk_status write_groups(struct writer *writer, const char *group_field, int descriptor,
                               ctk_error *error)
{
    struct ctk_json_writer *json = &writer->json;
    struct ctk_group_by *group_by = writer->summary->group_by;
    ctk_group_by_sort(group_by, writer->max_list_length);
    begin_item(writer, "by");
    write_string(writer, "field", group_field);
    ctk_json_write_unsigned(json, "events_without_field", group_by->missing_field_count);
    /* There is no limit on the number of groups; the key remains for compatibility. */
    ctk_json_write_unsigned(json, "events_past_limit", 0);
    size_t listed_count = begin_list(writer, "values", group_by->groups.count);
    for (size_t i = 0; i < listed_count; i++) {
        const struct ctk_value_group *group = group_by->groups.items[i];
        begin_item(writer, nullptr);
        ctk_json_write_raw(json, "value", group->key);
        write_counts(writer, group->event_count, group->bit_count);
        write_rate(writer, group->event_count);
        ctk_json_end_object(json);
        if (ctk_sink_get_content(json->sink).size >= FLUSH_THRESHOLD &&
            ctk_sink_flush(json->sink, descriptor, error) != CTK_OK)
            return error->status;
    }
    ctk_json_end_array(json);
    ctk_json_end_object(json);
    return CTK_OK;
}

ctk_status ctk_write_summary_json(const struct ctk_summary *summary, const char *group_field,
                                  int descriptor, ctk_error *error)
{
    struct ctk_sink sink = ctk_sink_open();
    struct writer writer = {
        .json = {.sink = &sink}, .summary = summary, .max_list_length = SIZE_MAX};
    ctk_json_begin_object(&writer.json, nullptr);
    write_common_members(&writer);
    ctk_status status =
        summary->group_by ? write_groups(&writer, group_field, descriptor, error) : CTK_OK;
    if (status == CTK_OK) {
        ctk_json_end_object(&writer.json);
        ctk_sink_format(&sink, "\n");
        status = ctk_sink_flush(&sink, descriptor, error);
    }
    ctk_sink_free(&sink);
    return status;
}

bool ctk_write_html_data(const struct ctk_summary *summary, const char *title,
                         struct ctk_sink *sink)
{
    /* JavaScript's numbers are doubles, so times are relative to the first event. */
    bool has_origin = summary->total.first_time != CTK_NO_TIME;
    int64_t origin = has_origin ? summary->total.first_time : 0;
    struct writer writer = {.json = {.sink = sink, .escape_mode = CTK_JSON_ESCAPE_HTML_SCRIPT},
                            .summary = summary,
                            .is_html = true,
                            .origin = origin,
                            .max_list_length = MAX_HTML_LIST_LENGTH};
    struct ctk_json_writer *json = &writer.json;
    ctk_json_begin_object(json, nullptr);
    ctk_json_write_string(json, "title", title);
    if (has_origin && summary->has_dates && origin >= 0)
        ctk_json_write_string(json, "date",
                              ctk_format_summary_time(summary, origin, false, true).text);
    else
        ctk_json_write_null(json, "date");
    ctk_json_write_boolean(json, "has_clock", summary->has_clock);
    ctk_json_begin_string(json, "origin");
    ctk_sink_format(sink, "%" PRId64, origin);
    ctk_json_end_string(json);
    write_common_members(&writer);
    write_cpus(&writer);
    write_threads(&writer);
    ctk_json_end_object(json);
    free(writer.threads.items);
    return !writer.out_of_memory;
}
