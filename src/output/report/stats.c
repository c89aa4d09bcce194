/* The `stats` report, and its text form. */
#include "output/report/format.h"
#include "output/report/group_format.h"
#include "output/report/summary_json.h"

#include <ctfkit/stats.h>
#include <stdio.h>
#include <time.h>

constexpr size_t SPARKLINE_WIDTH = 64;
constexpr size_t MAX_LISTED_TRACES = 4;
constexpr size_t MAX_LISTED_STREAMS = 32;
constexpr size_t MAX_LISTED_SEGMENTS = 32;
constexpr size_t MAX_LISTED_GROUPS = 50;

struct printer {
    const struct ctk_summary *summary;
    const ctk_stats_options *options;
    struct ctk_sink *sink;
};

/* Prints `text`, which comes from the input, with control characters escaped. */
static void print_escaped(const struct printer *printer, const char *text)
{
    struct ctk_sink *sink = printer->sink;
    size_t max_size = 4 * strlen(text) + 1;
    if (!ctk_sink_reserve(sink, max_size))
        return;
    ctk_printable(sink->out, max_size, text);
    sink->out += strlen(sink->out);
}

static struct ctk_quantity format_size(uint64_t bit_count)
{
    return ctk_format_byte_count((bit_count + 7) / 8);
}

static struct ctk_quantity format_rate(const struct ctk_summary *summary, uint64_t event_count)
{
    struct ctk_quantity result = {"-"};
    if (!ctk_summary_get_duration(summary))
        return result;
    double rate = ctk_summary_get_rate(summary, event_count);
    if (rate >= 100 && rate < 1e18)
        return ctk_format_count((uint64_t)(rate + 0.5));
    snprintf(result.text, sizeof result.text, "%.3g", rate);
    return result;
}

static struct ctk_summary_time format_time(const struct printer *printer, int64_t time)
{
    return ctk_format_summary_time(printer->summary, time, printer->options->in_seconds,
                                   printer->options->utc);
}

/* Requires a nonzero duration. */
static void print_sparkline(const struct printer *printer)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const struct ctk_event_counter *total = &printer->summary->total;
    double duration = (double)ctk_summary_get_duration(printer->summary);
    uint64_t columns[SPARKLINE_WIDTH] = {}, max_count = 0;
    for (const struct ctk_time_bin *bin = total->series.first; bin; bin = bin->next) {
        double fraction = (double)((uint64_t)bin->begin - (uint64_t)total->first_time) / duration;
        uint64_t *column =
            &columns[CTK_MIN((size_t)(fraction * SPARKLINE_WIDTH), SPARKLINE_WIDTH - 1)];
        *column += bin->weight;
        max_count = CTK_MAX(max_count, *column);
    }
    ctk_sink_format(printer->sink, "Activity  ");
    for (size_t i = 0; max_count && i < SPARKLINE_WIDTH; i++)
        ctk_sink_format(printer->sink, "%s", bars[(8 * columns[i] + max_count - 1) / max_count]);
    ctk_sink_format(printer->sink, "\n");
}

static void print_totals(const struct printer *printer)
{
    const struct ctk_summary *summary = printer->summary;
    const struct ctk_event_counter *total = &summary->total;
    ctk_sink_format(printer->sink, "Events    %s (%s) in %s of %s\n",
                    ctk_format_count(total->event_count).text, format_size(total->bit_count).text,
                    ctk_format_quantity(total->packet_count, "packet").text,
                    ctk_format_quantity(summary->streams.count, "stream").text);
    if (!summary->has_clock || total->first_time == CTK_NO_TIME)
        return;
    uint64_t duration = ctk_summary_get_duration(summary);
    ctk_sink_format(
        printer->sink, "Begin     %s\nEnd       %s\nDuration  %" PRIu64 ".%09" PRIu64 " s\n",
        format_time(printer, total->first_time).text, format_time(printer, total->last_time).text,
        duration / CTK_NS_PER_SECOND, duration % CTK_NS_PER_SECOND);
    if (printer->options->sparkline && duration)
        print_sparkline(printer);
}

static void print_losses(const struct printer *printer)
{
    static const struct {
        const char *unit, *cause;
    } kinds[CTK_LOSS_KIND_COUNT] = {
        [CTK_NOTICE_DAMAGE] = {"byte", "skipped as damaged"},
        [CTK_NOTICE_DISCARDED_EVENTS] = {"event", "discarded by the tracer"},
        [CTK_NOTICE_LOST_PACKETS] = {"packet", "lost by the tracer"},
    };
    const char *label = "Losses";
    for (size_t kind = 0; kind < CTK_LOSS_KIND_COUNT; kind++) {
        const struct ctk_loss_counter *counter = &printer->summary->losses[kind];
        if (!counter->occurrence_count)
            continue;
        if (counter->lost_count)
            ctk_sink_format(printer->sink, "%-10s%s", label,
                            ctk_format_quantity(counter->lost_count, kinds[kind].unit).text);
        else
            ctk_sink_format(printer->sink, "%-10san unknown number of %ss", label,
                            kinds[kind].unit);
        ctk_sink_format(printer->sink, " %s, in %s\n", kinds[kind].cause,
                        ctk_format_quantity(counter->occurrence_count, "place").text);
        label = "";
    }
    if (*label)
        ctk_sink_format(printer->sink, "%-10snone\n", label);
}

static void print_truncation_note(const struct printer *printer, size_t count, size_t max_count,
                                  const char *noun)
{
    if (count > max_count)
        ctk_sink_format(printer->sink, "and %s; --json lists them all\n",
                        ctk_format_quantity(count - max_count, noun).text);
}

static void print_trace(const struct printer *printer, const struct ctk_trace *trace)
{
    struct ctk_sink *sink = printer->sink;
    const struct ctk_schema *schema = trace->schema;
    ctk_sink_format(sink, "\nTrace ");
    print_escaped(printer, trace->path);
    if (!schema) {
        ctk_sink_format(sink, " (bad metadata)\n");
        return;
    }
    ctk_sink_format(sink, " (CTF %s)\n", schema->version == 1 ? "1.8" : "2");
    for (size_t i = 0; i < schema->clocks.count; i++) {
        const struct ctk_clock_class *clock = schema->clocks.items[i];
        ctk_sink_format(sink, "  clock ");
        print_escaped(printer, ctk_get_clock_display_name(clock));
        ctk_sink_format(sink, ": %s Hz%s\n", ctk_format_count(clock->frequency).text,
                        clock->is_unix_epoch ? ", from the Unix epoch" : "");
    }
    for (size_t i = 0; i < schema->environment.count; i++) {
        ctk_sink_format(sink, "  ");
        print_escaped(printer, schema->environment.items[i].name);
        ctk_sink_format(sink, " = ");
        print_escaped(printer, schema->environment.items[i].value);
        ctk_sink_format(sink, "\n");
    }
}

static void print_traces(const struct printer *printer)
{
    const struct ctk_summary *summary = printer->summary;
    for (size_t i = 0; i < CTK_MIN(summary->traces.count, MAX_LISTED_TRACES); i++)
        print_trace(printer, summary->traces.items[i]);
    print_truncation_note(printer, summary->traces.count, MAX_LISTED_TRACES, "more trace");
}

/* The tables differ in their last two columns: a metric and a name. The name is last, so that its
 * display width does not affect the alignment. */
static void print_table_heading(const struct printer *printer, const char *metric, const char *name)
{
    ctk_sink_format(printer->sink, "\n%13s %7s %11s %12s  ", "Events", "Share", "Bytes", metric);
    print_escaped(printer, name);
    ctk_sink_format(printer->sink, "\n");
}

static void print_table_row(const struct printer *printer, uint64_t event_count, uint64_t bit_count,
                            struct ctk_quantity metric, const char *name)
{
    double share = (double)event_count / (double)CTK_MAX(printer->summary->total.event_count, 1);
    ctk_sink_format(printer->sink, "%13s %6.1f%% %11s %12s  ", ctk_format_count(event_count).text,
                    100 * share, format_size(bit_count).text, metric.text);
    print_escaped(printer, name);
    ctk_sink_write_bytes(printer->sink, (ctk_bytes){"\n", 1});
}

static void print_segments(const struct printer *printer)
{
    const struct ctk_summary *summary = printer->summary;
    if (summary->segments.count < 2)
        return;
    print_table_heading(printer, "Segment", summary->has_clock ? "Time" : "");
    size_t nonempty_count = 0;
    for (size_t i = 0; i < summary->segments.count; i++) {
        const struct ctk_segment_counter *segment = &summary->segments.items[i];
        if (!segment->event_count || nonempty_count++ >= MAX_LISTED_SEGMENTS)
            continue;
        char time_range[2 * CTK_TIME_TEXT_SIZE + 8] = "";
        if (summary->has_clock && segment->first_time != CTK_NO_TIME)
            snprintf(time_range, sizeof time_range, "%s to %s",
                     format_time(printer, segment->first_time).text,
                     format_time(printer, segment->last_time).text);
        print_table_row(printer, segment->event_count, segment->bit_count, ctk_format_count(i),
                        time_range);
    }
    print_truncation_note(printer, nonempty_count, MAX_LISTED_SEGMENTS, "more segment");
}

static void print_streams(const struct printer *printer)
{
    const ctk_event_counters *streams = &printer->summary->streams;
    if (streams->count)
        print_table_heading(printer, "Packets", "Stream");
    for (size_t i = 0; i < CTK_MIN(streams->count, MAX_LISTED_STREAMS); i++) {
        const struct ctk_event_counter *stream = streams->items[i];
        print_table_row(printer, stream->event_count, stream->bit_count,
                        ctk_format_count(stream->packet_count), stream->name);
    }
    print_truncation_note(printer, streams->count, MAX_LISTED_STREAMS, "more stream");
}

static void print_classes(const struct printer *printer)
{
    const ctk_event_counters *classes = &printer->summary->classes;
    if (classes->count)
        print_table_heading(printer, "Events/s", "Class");
    for (size_t i = 0; i < classes->count; i++) {
        const struct ctk_event_counter *counter = classes->items[i];
        print_table_row(printer, counter->event_count, counter->bit_count,
                        format_rate(printer->summary, counter->event_count), counter->name);
    }
}

/* Returns false if memory runs out. */
static bool print_groups(const struct printer *printer, struct ctk_group_by *group_by)
{
    ctk_group_by_sort(group_by, MAX_LISTED_GROUPS);
    print_table_heading(printer, "Events/s", printer->options->by);
    for (size_t i = 0; i < CTK_MIN(group_by->groups.count, MAX_LISTED_GROUPS); i++) {
        const struct ctk_value_group *group = group_by->groups.items[i];
        const char *text = ctk_get_group_text(group, &group_by->arena);
        if (!text)
            return false;
        print_table_row(printer, group->event_count, group->bit_count,
                        format_rate(printer->summary, group->event_count), text);
    }
    print_truncation_note(printer, group_by->groups.count, MAX_LISTED_GROUPS, "more value");
    if (group_by->missing_field_count)
        ctk_sink_format(printer->sink, "and %s without the field\n",
                        ctk_format_quantity(group_by->missing_field_count, "event").text);
    return true;
}

static ctk_status write_summary_text(const struct ctk_summary *summary,
                                     const ctk_stats_options *options, int descriptor,
                                     ctk_error *error)
{
    struct ctk_sink sink = ctk_sink_open();
    const struct printer printer = {.summary = summary, .options = options, .sink = &sink};
    tzset();
    print_totals(&printer);
    print_losses(&printer);
    print_traces(&printer);
    print_segments(&printer);
    print_streams(&printer);
    print_classes(&printer);
    ctk_status status = !options->by || print_groups(&printer, summary->group_by)
                            ? ctk_sink_flush(&sink, descriptor, error)
                            : ctk_fail_memory(error);
    ctk_sink_free(&sink);
    return status;
}

static ctk_status initialize_group_by(struct ctk_group_by *group_by, ctk_reader *reader,
                                      const char *names, ctk_error *error)
{
    bool has_list_syntax = *names == '@' || strchr(names, ',');
    /* A field whose own name has that syntax takes precedence, if all classes are known. */
    if (!has_list_syntax || !ctk_reader_is_live(reader))
        group_by->lookup = ctk_reader_lookup(reader, "*", names, error);
    if (group_by->lookup) {
        group_by->formatter = ctk_create_group_formatter(group_by->lookup);
        return group_by->formatter ? CTK_OK : ctk_fail_memory(error);
    }
    if (has_list_syntax && (ctk_reader_is_live(reader) || error->status == CTK_ERR_ARGUMENT))
        group_by->formatter = ctk_create_list_formatter(reader, names, error);
    return group_by->formatter ? CTK_OK : error->status;
}

ctk_status ctk_write_stats(ctk_reader *reader, int descriptor, const ctk_stats_options *options,
                           const ctk_listener *listener, ctk_error *error)
{
    ctk_stats_options resolved = {};
    ctk_copy_options(&resolved, sizeof resolved, options);
    struct ctk_group_by group_by = {};
    if (resolved.by && initialize_group_by(&group_by, reader, resolved.by, error) != CTK_OK)
        return error->status;
    struct ctk_summary summary = {.group_by = resolved.by ? &group_by : nullptr};
    ctk_status status = ctk_compute_summary(&summary, reader, listener, error);
    if (status == CTK_OK)
        status = resolved.json ? ctk_write_summary_json(&summary, resolved.by, descriptor, error)
                               : write_summary_text(&summary, &resolved, descriptor, error);
    ctk_summary_free(&summary);
    ctk_group_by_free(&group_by);
    ctk_destroy_group_formatter(group_by.formatter);
    return status;
}
