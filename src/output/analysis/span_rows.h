/* Spans and thread states as rows of typed cells, which every export format consumes. */
#ifndef CTK_OUTPUT_ANALYSIS_SPAN_ROWS_H
#define CTK_OUTPUT_ANALYSIS_SPAN_ROWS_H

#include <ctfkit/spans.h>

constexpr size_t CTK_MAX_SPAN_COLUMNS = 14;

enum ctk_span_cell_type : uint8_t {
    CTK_SPAN_CELL_TIME,
    CTK_SPAN_CELL_UNSIGNED,
    CTK_SPAN_CELL_BOOLEAN,
    CTK_SPAN_CELL_TEXT, /* may be invalid UTF-8 */
    CTK_SPAN_CELL_JSON,
};

struct ctk_span_table {
    const char *name;
    size_t column_count;
    const struct ctk_span_column {
        const char *name;
        enum ctk_span_cell_type type;
    } *columns;
};

struct ctk_span_cell {
    bool is_null;
    uint64_t number; /* for a time, the bits of an int64_t */
    const char *text;
};

/* Receives a cell for each column. Returns false to stop the pass. */
typedef bool ctk_span_row_callback(void *context, const struct ctk_span_cell *cells);

/* Returns the static description of the table that `options`, which may be null, selects. */
const struct ctk_span_table *ctk_get_span_table(const ctk_span_options *options);
/* As ctk_read_spans, for the rows of that table. */
ctk_status ctk_read_span_rows(ctk_reader *reader, const ctk_span_options *options,
                              ctk_span_row_callback *callback, void *context,
                              const ctk_listener *listener, ctk_error *error);

#endif
