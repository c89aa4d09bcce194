#include "output/analysis/report.h"

#include "output/report/format.h"
#include "text/unicode.h"

#include <stdio.h>

constexpr size_t MAX_COLUMN_COUNT = 24;
/* In characters. The middle of a longer text is elided. */
constexpr size_t MAX_TEXT_WIDTH = 64;
constexpr uint64_t SHARE_SCALE = 1000;

struct ctk_quantity ctk_format_duration(uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < CTK_COUNT(units); unit++)
        value /= 1000;
    struct ctk_quantity result;
    int decimal_count = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimal_count, value, units[unit]);
    return result;
}

struct ctk_report_cell ctk_make_share_cell(uint64_t part, uint64_t whole)
{
    double share = whole ? (double)part / (double)whole : 0;
    return (struct ctk_report_cell){.has_number = whole != 0,
                                    .number = (uint64_t)(share * (double)SHARE_SCALE + 0.5)};
}

struct ctk_report_cell ctk_make_host_cell(const struct ctk_report *report,
                                          const struct ctk_host *host)
{
    bool is_shown = *host->name && (report->is_json || report->has_several_hosts);
    return ctk_make_text_cell(is_shown ? host->name : nullptr);
}

struct ctk_report_cell ctk_make_percentile_cell(struct ctk_duration_stats *stats, unsigned percent)
{
    if (!stats->count)
        return (struct ctk_report_cell){};
    return ctk_make_number_cell(percent == 0     ? stats->min
                                : percent == 100 ? stats->max
                                                 : ctk_get_percentile(stats, percent));
}

struct ctk_report_cell ctk_make_mean_cell(const struct ctk_duration_stats *stats)
{
    return stats->count ? ctk_make_number_cell(stats->total / stats->count)
                        : (struct ctk_report_cell){};
}

/* Returns `text`, or "" after making the sink fail if that is null. */
static const char *check_text(struct ctk_report *report, const char *text)
{
    if (!text)
        report->json.sink->out = nullptr;
    return text ? text : "";
}

const char *ctk_format_cell_text(struct ctk_report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = ctk_arena_vformat(&report->arena, format, arguments);
    va_end(arguments);
    return check_text(report, text);
}

static void begin_block(struct ctk_report *report)
{
    if (report->has_output)
        ctk_sink_format(report->json.sink, "\n");
    report->has_output = true;
}

static const char *make_printable(struct ctk_report *report, const char *text)
{
    return check_text(report, ctk_arena_copy_printable(&report->arena, text));
}

void ctk_write_paragraph(struct ctk_report *report, const char *format, ...)
{
    if (report->is_json)
        return;
    va_list arguments;
    va_start(arguments, format);
    const char *text = check_text(report, ctk_arena_vformat(&report->arena, format, arguments));
    va_end(arguments);
    begin_block(report);
    ctk_sink_format(report->json.sink, "%s\n", make_printable(report, text));
}

void ctk_begin_table(struct ctk_report *report, const char *key, const char *title,
                     const struct ctk_report_column *columns)
{
    report->columns = columns;
    report->title = title;
    report->column_count = report->row_count = 0;
    while (columns[report->column_count].key || columns[report->column_count].heading)
        report->column_count++;
    if (!report->is_json)
        return;
    ctk_json_break_line(&report->json);
    ctk_json_begin_array(&report->json, key);
}

bool ctk_can_add_row(const struct ctk_report *report)
{
    return report->is_json || report->row_count < report->max_row_count;
}

void ctk_write_row_object(struct ctk_report *report, const char *key,
                          const struct ctk_report_column *columns,
                          const struct ctk_report_cell *cells)
{
    struct ctk_json_writer *json = &report->json;
    ctk_json_break_line(json);
    ctk_json_begin_object(json, key);
    for (; columns->key || columns->heading; columns++, cells++) {
        if (!columns->key)
            continue;
        if (cells->text && columns->type == CTK_REPORT_JSON)
            ctk_json_write_raw(json, columns->key, cells->text);
        else if (!cells->has_number)
            ctk_json_write_string(json, columns->key, cells->text);
        else if (columns->type == CTK_REPORT_TIME)
            ctk_json_write_signed(json, columns->key, (int64_t)cells->number);
        else
            ctk_json_write_unsigned(json, columns->key, cells->number);
    }
    ctk_json_end_object(json);
}

static bool is_continuation_byte(char byte)
{
    return (byte & 0xC0) == 0x80;
}

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += !is_continuation_byte(*text);
    return count;
}

/* Returns the offset of the character with `index`. */
static size_t find_character(const char *text, size_t index)
{
    size_t offset = 0;
    while (text[offset] && (is_continuation_byte(text[offset]) || index--))
        offset++;
    return offset;
}

static const char *shorten_text(struct ctk_report *report, const char *text)
{
    constexpr size_t part_width = MAX_TEXT_WIDTH / 2 - 2;
    size_t width = count_characters(text);
    return width <= MAX_TEXT_WIDTH
               ? text
               : ctk_format_cell_text(report, "%.*s...%s", (int)find_character(text, part_width),
                                      text, text + find_character(text, width - part_width));
}

static const char *format_cell(struct ctk_report *report, enum ctk_report_type type,
                               struct ctk_report_cell cell)
{
    if (!cell.has_number)
        return cell.text ? shorten_text(report, make_printable(report, cell.text)) : nullptr;
    char time[CTK_TIME_TEXT_SIZE];
    switch (type) {
    case CTK_REPORT_COUNT:
        return ctk_format_cell_text(report, "%s", ctk_format_count(cell.number).text);
    case CTK_REPORT_DURATION:
        return ctk_format_cell_text(report, "%s", ctk_format_duration(cell.number).text);
    case CTK_REPORT_SIZE:
        return ctk_format_cell_text(report, "%s", ctk_format_byte_count(cell.number).text);
    case CTK_REPORT_SHARE:
        return ctk_format_cell_text(report, "%" PRIu64 ".%" PRIu64 "%%", cell.number / 10,
                                    cell.number % 10);
    case CTK_REPORT_TIME:
        ctk_format_time(time, (int64_t)cell.number, CTK_TIME_SECONDS, false);
        return ctk_format_cell_text(report, "%s", time);
    default:
        return ctk_format_cell_text(report, "%" PRIu64, cell.number);
    }
}

void ctk_add_row(struct ctk_report *report, const struct ctk_report_cell *cells)
{
    report->row_count++;
    if (report->is_json) {
        ctk_write_row_object(report, nullptr, report->columns, cells);
        ctk_arena_reset(&report->arena);
        return;
    }
    for (size_t i = 0; i < report->column_count; i++) {
        const struct ctk_report_column *column = &report->columns[i];
        const char *text = column->heading ? format_cell(report, column->type, cells[i]) : nullptr;
        if (!CTK_TRY_PUSH(&report->arena, report->texts, text))
            report->json.sink->out = nullptr;
    }
}

/* A column of width 0 is omitted. */
static void print_line(struct ctk_report *report, const char *const *texts, const size_t *widths)
{
    size_t space_count = 0;
    for (size_t i = 0; i < report->column_count; i++) {
        if (!widths[i])
            continue;
        const char *text = texts[i] ? texts[i] : "-";
        size_t padding = widths[i] - count_characters(text);
        bool is_left_aligned = report->columns[i].type <= CTK_REPORT_JSON;
        space_count += 2 + (is_left_aligned ? 0 : padding);
        if (*text) {
            ctk_sink_format(report->json.sink, "%*s%s", (int)space_count, "", text);
            space_count = 0;
        }
        space_count += is_left_aligned ? padding : 0;
    }
    ctk_sink_format(report->json.sink, "\n");
}

static void print_table(struct ctk_report *report, size_t total_row_count)
{
    size_t widths[MAX_COLUMN_COUNT] = {};
    const char *headings[MAX_COLUMN_COUNT] = {};
    for (size_t i = 0; i < report->texts.count; i++) {
        size_t column = i % report->column_count;
        const char *text = report->texts.items[i];
        headings[column] = report->columns[column].heading;
        if (text)
            widths[column] = CTK_MAX(CTK_MAX(widths[column], count_characters(text)),
                                     CTK_MAX(count_characters(headings[column]), 1));
    }
    begin_block(report);
    ctk_sink_format(report->json.sink, "%s", make_printable(report, report->title));
    if (total_row_count > report->row_count)
        ctk_sink_format(report->json.sink, " (%zu of %s)", report->row_count,
                        ctk_format_count(total_row_count).text);
    ctk_sink_format(report->json.sink, "\n");
    print_line(report, headings, widths);
    for (size_t i = 0; i < report->row_count; i++)
        print_line(report, report->texts.items + i * report->column_count, widths);
}

void ctk_end_table(struct ctk_report *report, size_t total_row_count)
{
    if (report->is_json)
        ctk_json_end_array(&report->json);
    else if (report->row_count && !ctk_sink_has_failed(report->json.sink))
        print_table(report, total_row_count);
    report->texts = (typeof(report->texts)){};
    ctk_arena_reset(&report->arena);
}
