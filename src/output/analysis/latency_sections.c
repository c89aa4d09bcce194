/* The reports on the durations of spans and of ROS 2 callbacks. */
#include "output/analysis/sections.h"

#include <ctfkit/text.h>

constexpr size_t HISTOGRAM_BAR_WIDTH = 40;

/* The first and the last magnitude with values. */
struct histogram {
    uint64_t counts[CTK_DURATION_BIT_COUNT], max_count;
    unsigned first, last;
};

static struct histogram make_histogram(const struct ctk_duration_stats *stats)
{
    struct histogram histogram = {.first = CTK_DURATION_BIT_COUNT};
    ctk_count_by_magnitude(stats, histogram.counts);
    for (unsigned i = 0; i < CTK_DURATION_BIT_COUNT; i++) {
        histogram.first = histogram.counts[i] ? CTK_MIN(histogram.first, i) : histogram.first;
        histogram.last = histogram.counts[i] ? i : histogram.last;
        histogram.max_count = CTK_MAX(histogram.max_count, histogram.counts[i]);
    }
    return histogram;
}

static uint64_t get_bin_begin(unsigned magnitude)
{
    return magnitude ? UINT64_C(1) << magnitude : 0;
}

static const char *format_histogram_json(struct ctk_report *report,
                                         const struct ctk_duration_stats *stats)
{
    struct histogram histogram = make_histogram(stats);
    struct ctk_sink sink = ctk_sink_open();
    struct ctk_json_writer json = {.sink = &sink};
    ctk_json_begin_array(&json, nullptr);
    for (unsigned i = histogram.first; i <= histogram.last; i++) {
        ctk_json_begin_object(&json, nullptr);
        ctk_json_write_unsigned(&json, "min_ns", get_bin_begin(i));
        ctk_json_write_unsigned(&json, "count", histogram.counts[i]);
        ctk_json_end_object(&json);
    }
    ctk_json_end_array(&json);
    if (ctk_sink_has_failed(&sink))
        report->json.sink->out = nullptr;
    ctk_bytes content = ctk_sink_get_content(&sink);
    const char *text =
        ctk_format_cell_text(report, "%.*s", (int)content.size, content.size ? content.data : "");
    ctk_sink_free(&sink);
    return text;
}

static void print_histogram(struct ctk_report *report, const struct ctk_latency_group *group)
{
    static const struct ctk_report_column columns[] = {{nullptr, "From", CTK_REPORT_DURATION},
                                                       {nullptr, "Count", CTK_REPORT_COUNT},
                                                       {nullptr, "", CTK_REPORT_TEXT},
                                                       {}};
    struct histogram histogram = make_histogram(&group->durations);
    ctk_begin_table(report, nullptr,
                    ctk_format_cell_text(report, "%s %s%s%s",
                                         ctk_get_span_kind_name(group->type->kind),
                                         group->type->name, group->subgroup ? ": " : "",
                                         group->subgroup ? group->subgroup : ""),
                    columns);
    for (unsigned i = histogram.first; i <= histogram.last && histogram.max_count; i++) {
        char bar[HISTOGRAM_BAR_WIDTH + 1] = {};
        double share = (double)histogram.counts[i] / (double)histogram.max_count;
        memset(bar, '#', CTK_MAX((size_t)(share * HISTOGRAM_BAR_WIDTH), histogram.counts[i] != 0));
        ctk_add_row(report, (struct ctk_report_cell[]){ctk_make_number_cell(get_bin_begin(i)),
                                                       ctk_make_number_cell(histogram.counts[i]),
                                                       ctk_make_text_cell(bar)});
    }
    ctk_end_table(report, 0);
}

/* `kind_mask` has a bit for each kind of span to write. */
static void write_groups(struct ctk_report *report, const struct ctk_latency *analysis,
                         const char *title, unsigned kind_mask, bool has_histograms)
{
    const struct ctk_report_column columns[] = {
        {"kind", "Kind", CTK_REPORT_TEXT},
        {"name", "Name", CTK_REPORT_TEXT},
        {analysis->get_subgroup ? "by" : nullptr, "By", CTK_REPORT_JSON},
        {"count", "Count", CTK_REPORT_COUNT},
        {"incomplete_count", "Incomplete", CTK_REPORT_COUNT},
        {"total_ns", "Total", CTK_REPORT_DURATION},
        {"self_ns", "Self", CTK_REPORT_DURATION},
        CTK_DISTRIBUTION_COLUMNS,
        {has_histograms ? "histogram" : nullptr, nullptr, CTK_REPORT_JSON},
        {}};
    ctk_begin_table(report, "groups", title, columns);
    size_t group_count = 0;
    for (size_t i = 0; i < analysis->groups.count; i++) {
        struct ctk_latency_group *group = analysis->groups.items[i];
        if (!(kind_mask >> group->type->kind & 1))
            continue;
        group_count++;
        if (!ctk_can_add_row(report))
            continue;
        const char *subgroup = group->subgroup;
        if (subgroup && report->is_json)
            subgroup += strlen(subgroup) + 1;
        ctk_add_row(report,
                    (struct ctk_report_cell[]){
                        ctk_make_text_cell(ctk_get_span_kind_name(group->type->kind)),
                        ctk_make_text_cell(group->type->name),
                        ctk_make_text_cell(subgroup),
                        ctk_make_number_cell(group->durations.count),
                        ctk_make_rare_cell(report, group->incomplete_count),
                        ctk_make_number_cell(group->durations.total),
                        ctk_make_number_cell(group->self_duration),
                        CTK_DISTRIBUTION_CELLS(&group->durations),
                        ctk_make_text_cell(has_histograms && report->is_json
                                               ? format_histogram_json(report, &group->durations)
                                               : nullptr),
                    });
    }
    ctk_end_table(report, group_count);
    size_t histogram_count = has_histograms && !report->is_json ? report->row_count : 0;
    for (size_t i = 0; histogram_count; i++)
        if (kind_mask >> analysis->groups.items[i]->type->kind & 1) {
            print_histogram(report, analysis->groups.items[i]);
            histogram_count--;
        }
}

static const struct ctk_report_column span_columns[] = {
    {"duration_ns", "Duration", CTK_REPORT_DURATION},
    {"kind", "Kind", CTK_REPORT_TEXT},
    {"name", "Name", CTK_REPORT_TEXT},
    {"host", "Host", CTK_REPORT_TEXT},
    {"thread_name", "Thread", CTK_REPORT_TEXT},
    {"tid", "TID", CTK_REPORT_ID},
    {"pid", nullptr, CTK_REPORT_ID},
    {"begin", nullptr, CTK_REPORT_TIME},
    {nullptr, "Range", CTK_REPORT_TEXT},
    {"fields", "Fields", CTK_REPORT_JSON},
    {"end_fields", nullptr, CTK_REPORT_JSON},
    {}};

static const char *format_fields(struct ctk_report *report, struct ctk_span_formatter *formatter,
                                 const struct ctk_saved_event *event)
{
    const char *json = ctk_format_saved_payload(formatter, event).data;
    if (!json)
        report->json.sink->out = nullptr;
    return ctk_format_cell_text(report, "%s", json ? json : "");
}

static void make_span_cells(struct ctk_report *report, const struct ctk_retained_span *span,
                            struct ctk_span_formatter *formatter,
                            struct ctk_report_cell cells[static CTK_COUNT(span_columns) - 1])
{
    char begin[CTK_TIME_TEXT_SIZE], end[CTK_TIME_TEXT_SIZE];
    ctk_format_time(begin, span->begin, CTK_TIME_SECONDS, false);
    ctk_format_time(end, (int64_t)((uint64_t)span->begin + span->duration), CTK_TIME_SECONDS,
                    false);
    const struct ctk_report_cell values[] = {
        ctk_make_number_cell(span->duration),
        ctk_make_text_cell(ctk_get_span_kind_name(span->type->kind)),
        ctk_make_text_cell(span->type->name),
        ctk_make_host_cell(report, span->thread.host),
        ctk_make_text_cell(*span->thread.name.text ? span->thread.name.text : nullptr),
        ctk_make_nonzero_cell(span->thread.tid),
        ctk_make_nonzero_cell(span->thread.pid),
        ctk_make_number_cell((uint64_t)span->begin),
        ctk_make_text_cell(ctk_format_cell_text(report, "-b %s -e %s", begin, end)),
        ctk_make_text_cell(format_fields(report, formatter, &span->begin_event)),
        ctk_make_text_cell(format_fields(report, formatter, &span->end_event)),
    };
    memcpy(cells, values, sizeof values);
}

static void write_spans(struct ctk_report *report, const char *title,
                        const struct ctk_retained_span *spans, size_t count,
                        struct ctk_span_formatter *formatter)
{
    ctk_begin_table(report, "slowest", title, span_columns);
    for (size_t i = 0; i < count; i++) {
        struct ctk_report_cell cells[CTK_COUNT(span_columns) - 1];
        make_span_cells(report, &spans[i], formatter, cells);
        ctk_add_row(report, cells);
    }
    ctk_end_table(report, count);
}

void ctk_write_span_section(struct ctk_report *report, const struct ctk_retained_span *span,
                            struct ctk_span_formatter *formatter)
{
    if (!report->is_json) {
        write_spans(report, "Span", span, 1, formatter);
        return;
    }
    struct ctk_report_cell cells[CTK_COUNT(span_columns) - 1];
    make_span_cells(report, span, formatter, cells);
    ctk_write_row_object(report, "span", span_columns, cells);
}

void ctk_write_latency_section(struct ctk_report *report, const struct ctk_latency *analysis,
                               struct ctk_span_formatter *formatter, bool has_histograms)
{
    /* In one table, the system calls in which threads idle would displace the program's own spans.
     */
    constexpr unsigned program_kinds =
        1U << CTK_SPAN_FUNCTION | 1U << CTK_SPAN_CALLBACK | 1U << CTK_SPAN_USER;
    if (report->is_brief) {
        write_groups(report, analysis, "Program spans", program_kinds, has_histograms);
        write_groups(report, analysis, "Kernel spans", ~program_kinds, has_histograms);
        return;
    }
    write_groups(report, analysis, "Spans", ~0U, has_histograms);
    write_spans(report, "Slowest", analysis->slowest.items, analysis->slowest.count, formatter);
}

static void write_callbacks(struct ctk_report *report, const ctk_ros2_entities *callbacks)
{
    static const struct ctk_report_column columns[] = {
        {"host", "Host", CTK_REPORT_TEXT},
        {"pid", nullptr, CTK_REPORT_ID},
        {"node", "Node", CTK_REPORT_TEXT},
        {"topic", "Topic", CTK_REPORT_TEXT},
        {"count", "Count", CTK_REPORT_COUNT},
        {"incomplete_count", "Incomplete", CTK_REPORT_COUNT},
        {"total_ns", "Total", CTK_REPORT_DURATION},
        CTK_DISTRIBUTION_COLUMNS,
        {"symbol", "Symbol", CTK_REPORT_TEXT},
        {}};
    ctk_begin_table(report, "callbacks", "ROS 2 callbacks", columns);
    for (size_t i = 0; i < callbacks->count && ctk_can_add_row(report); i++) {
        struct ctk_ros2_entity *callback = callbacks->items[i];
        ctk_add_row(report, (struct ctk_report_cell[]){
                                ctk_make_host_cell(report, callback->host),
                                ctk_make_nonzero_cell(callback->key.pid),
                                ctk_make_text_cell(callback->names.node),
                                ctk_make_text_cell(callback->names.topic),
                                ctk_make_number_cell(callback->durations.count),
                                ctk_make_rare_cell(report, callback->incomplete_count),
                                ctk_make_number_cell(callback->durations.total),
                                CTK_DISTRIBUTION_CELLS(&callback->durations),
                                ctk_make_text_cell(callback->names.name),
                            });
    }
    ctk_end_table(report, callbacks->count);
}

void ctk_write_ros2_section(struct ctk_report *report, const struct ctk_ros2 *analysis)
{
    static const struct ctk_report_column columns[] = {
        {"topic", "Topic", CTK_REPORT_TEXT},
        {"count", "Messages", CTK_REPORT_COUNT},
        {"incomplete_count", "Unmatched", CTK_REPORT_COUNT},
        {"total_ns", nullptr, CTK_REPORT_DURATION},
        CTK_DISTRIBUTION_COLUMNS,
        {}};
    write_callbacks(report, &analysis->callbacks);
    ctk_begin_table(report, "topics", "ROS 2 latency from publish to take", columns);
    for (size_t i = 0; i < analysis->topics.count && ctk_can_add_row(report); i++) {
        struct ctk_ros2_entity *topic = analysis->topics.items[i];
        ctk_add_row(report, (struct ctk_report_cell[]){
                                ctk_make_text_cell(topic->names.topic),
                                ctk_make_number_cell(topic->durations.count),
                                ctk_make_rare_cell(report, topic->incomplete_count),
                                ctk_make_number_cell(topic->durations.total),
                                CTK_DISTRIBUTION_CELLS(&topic->durations),
                            });
    }
    ctk_end_table(report, analysis->topics.count);
}
