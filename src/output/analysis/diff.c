/* ctk_write_diff: joins the groups of two summaries, and writes their changes. */
#include "output/analysis/conditions.h"

#include <stdlib.h>

constexpr size_t DEFAULT_TOP = 10;

static const struct ctk_group_summary *get_group(const struct ctk_group_pair *pair)
{
    return pair->after ? pair->after : pair->before;
}

/* A missing group has a total of 0. */
static uint64_t get_total(const struct ctk_group_summary *group)
{
    return group ? group->metrics[CTK_METRIC_TOTAL].number : 0;
}

static uint64_t get_change_magnitude(const struct ctk_group_pair *pair)
{
    uint64_t before = get_total(pair->before), after = get_total(pair->after);
    return CTK_MAX(before, after) - CTK_MIN(before, after);
}

static int compare_identities(const struct ctk_group_pair *left, const struct ctk_group_pair *right)
{
    const struct ctk_group_summary *a = get_group(left), *b = get_group(right);
    int order = a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
    return order ? order : strcmp(a->subgroup ? a->subgroup : "", b->subgroup ? b->subgroup : "");
}

/* Groups with the same identity keep the order of their summary. */
static int compare_unjoined_pairs(const void *left, const void *right)
{
    const struct ctk_group_summary *a = get_group(left), *b = get_group(right);
    int order = compare_identities(left, right);
    return order ? order : (a > b) - (a < b);
}

static int compare_changes(const void *left, const void *right)
{
    uint64_t a = get_change_magnitude(left), b = get_change_magnitude(right);
    if (a == b) {
        a = get_total(get_group(left));
        b = get_total(get_group(right));
    }
    return a != b ? (a < b) - (a > b) : compare_identities(left, right);
}

/* Returns the sorted pairs, which the caller frees, or null if memory runs out. */
static struct ctk_group_pair *join_groups(const ctk_latency_summary *before,
                                          const ctk_latency_summary *after, size_t *pair_count)
{
    size_t before_count = before->groups.count, total_count = before_count + after->groups.count;
    /* The second half holds the groups of each summary, sorted for a merge join. */
    struct ctk_group_pair *pairs = calloc(2 * total_count + 1, sizeof *pairs);
    if (!pairs)
        return nullptr;
    struct ctk_group_pair *left = pairs + total_count, *right = left + before_count;
    const struct ctk_group_pair *left_end = right, *right_end = left + total_count;
    for (size_t i = 0; i < before_count; i++)
        left[i].before = &before->groups.items[i];
    for (size_t i = 0; i < after->groups.count; i++)
        right[i].after = &after->groups.items[i];
    ctk_sort(left, before_count, sizeof *left, compare_unjoined_pairs);
    ctk_sort(right, after->groups.count, sizeof *right, compare_unjoined_pairs);
    for (*pair_count = 0; left < left_end || right < right_end; ++*pair_count) {
        int order = left == left_end     ? 1
                    : right == right_end ? -1
                                         : compare_identities(left, right);
        if (order <= 0)
            pairs[*pair_count].before = left++->before;
        if (order >= 0)
            pairs[*pair_count].after = right++->after;
    }
    ctk_sort(pairs, *pair_count, sizeof *pairs, compare_changes);
    return pairs;
}

/* Absent if `group` is null, and in text. */
static struct ctk_report_cell make_metrics_cell(struct ctk_report *report,
                                                const struct ctk_group_summary *group)
{
    if (!group || !report->is_json)
        return (struct ctk_report_cell){};
    const char *members = "";
    for (size_t i = 0; i < CTK_METRIC_COUNT; i++) {
        struct ctk_report_cell value = group->metrics[i];
        members = ctk_format_cell_text(
            report, "%s%s\"%s\":%s", members, i ? "," : "", ctk_metric_columns[i].key,
            value.has_number ? ctk_format_cell_text(report, "%" PRIu64, value.number) : "null");
    }
    return ctk_make_text_cell(ctk_format_cell_text(report, "{%s}", members));
}

static struct ctk_report_cell get_metric_cell(const struct ctk_group_summary *group,
                                              enum ctk_metric metric)
{
    return group ? group->metrics[metric] : (struct ctk_report_cell){};
}

/* Absent unless both groups have `metric`. */
static struct ctk_report_cell make_percentage_cell(struct ctk_report *report,
                                                   const struct ctk_group_pair *pair,
                                                   enum ctk_metric metric)
{
    struct ctk_report_cell before = get_metric_cell(pair->before, metric);
    struct ctk_report_cell after = get_metric_cell(pair->after, metric);
    if (!before.has_number || !after.has_number)
        return (struct ctk_report_cell){};
    return ctk_make_text_cell(ctk_format_cell_text(
        report, "%s", ctk_format_relative_change(before.number, after.number).text));
}

static void add_pair_row(struct ctk_report *report, const struct ctk_group_pair *pair)
{
    const struct ctk_group_summary *group = get_group(pair);
    uint64_t before = get_total(pair->before), after = get_total(pair->after);
    const char *status = !pair->before ? "new" : !pair->after ? "vanished" : nullptr;
    const char *change =
        report->is_json
            ? ctk_format_cell_text(report, "%s%" PRIu64, after < before ? "-" : "",
                                   get_change_magnitude(pair))
            : ctk_format_cell_text(report, "%s",
                                   ctk_format_change(CTK_METRIC_TOTAL, before, after).text);
    ctk_add_row(report, (struct ctk_report_cell[]){
                            ctk_make_text_cell(ctk_get_span_kind_name(group->kind)),
                            ctk_make_text_cell(group->name),
                            ctk_make_text_cell(group->subgroup),
                            ctk_make_text_cell(status || !report->is_json ? status : "common"),
                            get_metric_cell(pair->before, CTK_METRIC_TOTAL),
                            get_metric_cell(pair->after, CTK_METRIC_TOTAL),
                            ctk_make_text_cell(change),
                            make_percentage_cell(report, pair, CTK_METRIC_TOTAL),
                            make_percentage_cell(report, pair, CTK_METRIC_SPAN_COUNT),
                            make_percentage_cell(report, pair, CTK_METRIC_P50),
                            make_percentage_cell(report, pair, CTK_METRIC_P99),
                            make_percentage_cell(report, pair, CTK_METRIC_MAX),
                            make_metrics_cell(report, pair->before),
                            make_metrics_cell(report, pair->after),
                        });
}

static void write_pairs(struct ctk_report *report, const struct ctk_group_pair *pairs,
                        size_t pair_count)
{
    /* Signed values are text cells. A numeric column type aligns them to the right. */
    const struct ctk_report_column columns[] = {
        {"kind", "Kind", CTK_REPORT_TEXT},
        {"name", "Name", CTK_REPORT_TEXT},
        {pair_count && get_group(pairs)->subgroup ? "by" : nullptr, "By", CTK_REPORT_JSON},
        {"status", "Status", CTK_REPORT_TEXT},
        {nullptr, "Before", CTK_REPORT_DURATION},
        {nullptr, "After", CTK_REPORT_DURATION},
        {"total_change_ns", "Change", report->is_json ? CTK_REPORT_JSON : CTK_REPORT_DURATION},
        {nullptr, "Total", CTK_REPORT_SHARE},
        {nullptr, "Count", CTK_REPORT_SHARE},
        {nullptr, "p50", CTK_REPORT_SHARE},
        {nullptr, "p99", CTK_REPORT_SHARE},
        {nullptr, "Max", CTK_REPORT_SHARE},
        {"before", nullptr, CTK_REPORT_JSON},
        {"after", nullptr, CTK_REPORT_JSON},
        {}};
    ctk_begin_table(report, "groups", "Spans by change of total time", columns);
    for (size_t i = 0; i < pair_count && ctk_can_add_row(report); i++)
        add_pair_row(report, &pairs[i]);
    ctk_end_table(report, pair_count);
    if (!pair_count)
        ctk_write_paragraph(report, "The selection leaves nothing to report.");
}

static void write_gap_count(struct ctk_report *report, const char *key, const char *ordinal,
                            uint64_t gap_count)
{
    if (report->is_json)
        ctk_json_write_unsigned(&report->json, key, gap_count);
    else if (gap_count)
        ctk_write_paragraph(report,
                            "Events of the %s input are missing at %s, so its counts and totals "
                            "may be too low.",
                            ordinal, ctk_format_quantity(gap_count, "point").text);
}

static ctk_status check_grouping_fields(const char *before, const char *after, ctk_error *error)
{
    if (!before || !after || strcmp(before, after) == 0)
        return CTK_OK;
    return ctk_fail(error, CTK_ERR_ARGUMENT,
                    "the inputs are grouped differently: the first %s%s, and the second %s%s",
                    *before ? "with --by " : "without --by", before,
                    *after ? "with --by " : "without --by", after);
}

ctk_status ctk_write_diff(const ctk_latency_summary *before, const ctk_latency_summary *after,
                          int descriptor, const ctk_diff_options *options, ctk_error *error)
{
    ctk_diff_options settings = {};
    ctk_copy_options(&settings, sizeof settings, options);
    if (ctk_validate_conditions(settings.conditions, true, error) != CTK_OK ||
        check_grouping_fields(before->grouping_fields, after->grouping_fields, error) != CTK_OK)
        return error->status;
    size_t pair_count;
    struct ctk_group_pair *pairs = join_groups(before, after, &pair_count);
    if (!pairs)
        return ctk_fail_memory(error);
    struct ctk_sink sink = ctk_sink_open();
    struct ctk_report report = {.json = {.sink = &sink},
                                .is_json = settings.json,
                                .max_row_count = settings.top ? settings.top : DEFAULT_TOP};
    if (report.is_json)
        ctk_json_begin_object(&report.json, nullptr);
    write_pairs(&report, pairs, pair_count);
    write_gap_count(&report, "before_gap_count", "first", before->gap_count);
    write_gap_count(&report, "after_gap_count", "second", after->gap_count);
    if (report.is_json) {
        ctk_json_end_object(&report.json);
        ctk_sink_format(&sink, "\n");
    }
    ctk_status status = ctk_sink_flush(&sink, descriptor, error);
    if (status == CTK_OK)
        status = ctk_test_conditions(settings.conditions, pairs, pair_count, error);
    ctk_arena_free(&report.arena);
    ctk_sink_free(&sink);
    free(pairs);
    return status;
}
