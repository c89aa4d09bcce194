/* Writes the tables of an analysis, as aligned text or as JSON.
 *
 * In text, a table has at most `max_row_count` rows, and omits the columns that have no heading or
 * no value. In JSON it is an array of all rows, each an object in which an absent value is null. */
#ifndef CTK_OUTPUT_ANALYSIS_REPORT_H
#define CTK_OUTPUT_ANALYSIS_REPORT_H

#include "analysis/duration_stats.h"
#include "analysis/engine/model.h"
#include "json/writer.h"

enum ctk_report_type {
    CTK_REPORT_TEXT,
    CTK_REPORT_JSON, /* `text` is JSON */
    CTK_REPORT_ID,
    CTK_REPORT_COUNT,
    CTK_REPORT_DURATION,
    CTK_REPORT_SIZE,
    CTK_REPORT_TIME,
    CTK_REPORT_SHARE, /* `number` is in thousandths */
};

/* A list of them ends with one whose members are both null. */
struct ctk_report_column {
    const char *key;     /* null: only in text */
    const char *heading; /* null: only in JSON */
    enum ctk_report_type type;
};

/* A zeroed one is absent. */
struct ctk_report_cell {
    bool has_number;
    uint64_t number;
    const char *text;
};

/* Set the first group of members, and zero the rest. An allocation failure makes the sink fail. */
struct ctk_report {
    struct ctk_json_writer json; /* with the sink, for text too */
    bool is_json, has_several_hosts;
    bool is_brief; /* for an overview: only the main table of each analysis */
    size_t max_row_count;

    /* The current table. */
    const struct ctk_report_column *columns;
    const char *title;
    size_t column_count, row_count;
    CTK_VECTOR(const char *) texts; /* of its cells, row by row; null for an absent one */
    struct ctk_arena arena;         /* is reset after each table */
    bool has_output;
};

void ctk_begin_table(struct ctk_report *report, const char *key, const char *title,
                     const struct ctk_report_column *columns);
/* Whether the table can take another row. */
bool ctk_can_add_row(const struct ctk_report *report);
void ctk_add_row(struct ctk_report *report, const struct ctk_report_cell *cells);
/* `total_row_count` includes the rows that were left out. A text table without rows is omitted. */
void ctk_end_table(struct ctk_report *report, size_t total_row_count);

/* Writes the cells as a JSON object. */
void ctk_write_row_object(struct ctk_report *report, const char *key,
                          const struct ctk_report_column *columns,
                          const struct ctk_report_cell *cells);

/* Writes a paragraph, in text only. Control characters are escaped. */
void ctk_write_paragraph(struct ctk_report *report, const char *format, ...) CTK_PRINTF(2);

/* Returns a string that lives until the end of the table, or "" after a failure. */
const char *ctk_format_cell_text(struct ctk_report *report, const char *format, ...) CTK_PRINTF(2);

/* Three significant digits and a unit: "1.48 ms". */
struct ctk_quantity ctk_format_duration(uint64_t nanoseconds);

static inline struct ctk_report_cell ctk_make_number_cell(uint64_t number)
{
    return (struct ctk_report_cell){.has_number = true, .number = number};
}

/* Absent if `number` is 0. */
static inline struct ctk_report_cell ctk_make_nonzero_cell(uint64_t number)
{
    return (struct ctk_report_cell){.has_number = number != 0, .number = number};
}

/* Absent in text, but 0 in JSON, if `number` is 0. */
static inline struct ctk_report_cell ctk_make_rare_cell(const struct ctk_report *report,
                                                        uint64_t number)
{
    return (struct ctk_report_cell){.has_number = number || report->is_json, .number = number};
}

/* Absent if `text` is null. */
static inline struct ctk_report_cell ctk_make_text_cell(const char *text)
{
    return (struct ctk_report_cell){.text = text};
}

struct ctk_report_cell ctk_make_share_cell(uint64_t part, uint64_t whole);
/* Absent if the host has no name, and in text if there is only one host. */
struct ctk_report_cell ctk_make_host_cell(const struct ctk_report *report,
                                          const struct ctk_host *host);

/* The columns of a ctk_duration_stats, apart from its count and total. */
#define CTK_DISTRIBUTION_COLUMNS                                                                   \
    {"min_ns", nullptr, CTK_REPORT_DURATION}, {"mean_ns", "Mean", CTK_REPORT_DURATION},            \
        {"p50_ns", "p50", CTK_REPORT_DURATION}, {"p90_ns", "p90", CTK_REPORT_DURATION},            \
        {"p99_ns", "p99", CTK_REPORT_DURATION},                                                    \
    {                                                                                              \
        "max_ns", "Max", CTK_REPORT_DURATION                                                       \
    }

#define CTK_DISTRIBUTION_CELLS(stats)                                                              \
    ctk_make_percentile_cell(stats, 0), ctk_make_mean_cell(stats),                                 \
        ctk_make_percentile_cell(stats, 50), ctk_make_percentile_cell(stats, 90),                  \
        ctk_make_percentile_cell(stats, 99), ctk_make_percentile_cell(stats, 100)

/* Both are absent if `stats` is empty. */
struct ctk_report_cell ctk_make_percentile_cell(struct ctk_duration_stats *stats, unsigned percent);
struct ctk_report_cell ctk_make_mean_cell(const struct ctk_duration_stats *stats);

#endif
