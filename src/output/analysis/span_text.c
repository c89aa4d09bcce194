/* Spans and thread states as JSON Lines and CSV. */
#include "output/analysis/span_rows.h"
#include "output/table/csv.h"
#include "output/table/table_row.h"
#include "json/writer.h"

#include <stdlib.h>
#include <unistd.h>

constexpr size_t FLUSH_THRESHOLD = 64 << 10;

struct text_export {
    const struct ctk_span_table *table;
    const struct ctk_row_context *csv_row; /* null for JSON Lines */
    struct ctk_sink sink;
    int descriptor;
    bool is_live;
    const ctk_listener *listener;
    ctk_error failure; /* the first error of the output */
};

static bool flush_rows(struct text_export *output)
{
    return output->failure.status == CTK_OK &&
           ctk_sink_flush(&output->sink, output->descriptor, &output->failure) == CTK_OK;
}

/* Returns false if the output has failed. */
static bool finish_row(struct text_export *output)
{
    bool needs_flush = ctk_sink_has_failed(&output->sink) ||
                       ctk_sink_get_content(&output->sink).size >= FLUSH_THRESHOLD;
    return needs_flush ? flush_rows(output) : output->failure.status == CTK_OK;
}

static void forward_diagnostic(void *context, const ctk_notice *notice)
{
    ctk_report_diagnostics(((struct text_export *)context)->listener, notice, 1);
}

/* Progress is reported after each batch, which is when live input may block. */
static void forward_progress(void *context, uint64_t bytes_done, uint64_t bytes_total)
{
    struct text_export *output = context;
    if (output->is_live)
        flush_rows(output);
    ctk_report_progress(output->listener, bytes_done, bytes_total);
}

static ctk_status write_rows(struct text_export *output, ctk_reader *reader,
                             const ctk_span_options *options, ctk_span_row_callback *write_row,
                             ctk_error *error)
{
    ctk_listener listener = {forward_diagnostic, forward_progress, output};
    output->is_live = ctk_reader_is_live(reader);
    ctk_status status = ctk_read_span_rows(reader, options, write_row, output, &listener, error);
    if (status == CTK_OK && !flush_rows(output)) {
        *error = output->failure;
        status = error->status;
    }
    ctk_sink_free(&output->sink);
    return status;
}

static bool write_json_row(void *context, const struct ctk_span_cell *cells)
{
    struct text_export *output = context;
    struct ctk_json_writer json = {.sink = &output->sink};
    ctk_json_begin_object(&json, nullptr);
    for (size_t i = 0; i < output->table->column_count; i++) {
        const struct ctk_span_column *column = &output->table->columns[i];
        if (cells[i].is_null)
            ctk_json_write_null(&json, column->name);
        else if (column->type == CTK_SPAN_CELL_TIME)
            ctk_json_write_signed(&json, column->name, (int64_t)cells[i].number);
        else if (column->type == CTK_SPAN_CELL_UNSIGNED)
            ctk_json_write_unsigned(&json, column->name, cells[i].number);
        else if (column->type == CTK_SPAN_CELL_BOOLEAN)
            ctk_json_write_boolean(&json, column->name, cells[i].number != 0);
        else if (column->type == CTK_SPAN_CELL_TEXT)
            ctk_json_write_string(&json, column->name, cells[i].text);
        else
            ctk_json_write_raw(&json, column->name, cells[i].text);
    }
    ctk_json_end_object(&json);
    ctk_sink_write_bytes(&output->sink, (ctk_bytes){"\n", 1});
    return finish_row(output);
}

ctk_status ctk_write_span_jsonl(ctk_reader *reader, int descriptor, const ctk_span_options *options,
                                const ctk_listener *listener, ctk_error *error)
{
    struct text_export output = {.table = ctk_get_span_table(options),
                                 .sink = ctk_sink_open(),
                                 .descriptor = descriptor,
                                 .listener = listener};
    return write_rows(&output, reader, options, write_json_row, error);
}

/* Returns the end of the cell, or null if memory runs out. */
static char *put_csv_cell(const struct ctk_row_context *row, char *out,
                          enum ctk_span_cell_type type, const struct ctk_span_cell *cell)
{
    const struct ctk_cell_writer *writer = ctk_get_csv_cell_writer();
    out = ctk_buffer_reserve(&row->job->buffer, out, CTK_OPERATION_RESERVE);
    if (!out)
        return nullptr;
    if (cell->is_null)
        return writer->put_null(out);
    switch (type) {
    case CTK_SPAN_CELL_TIME:
        return writer->put_signed(out, (int64_t)cell->number);
    case CTK_SPAN_CELL_UNSIGNED:
        return writer->put_unsigned(out, cell->number);
    case CTK_SPAN_CELL_BOOLEAN:
        return writer->put_boolean(out, cell->number != 0);
    case CTK_SPAN_CELL_JSON:
        return ctk_put_csv_json_cell(row, out, cell->text);
    default:
        return ctk_put_name_cell(writer, row, out, cell->text);
    }
}

/* Appends the row in the job's buffer, which ends at `end`. A null `end` fails the sink. */
static void append_csv_row(struct text_export *output, char *end)
{
    const char *row = output->csv_row->job->buffer.data;
    if (end)
        ctk_sink_write_bytes(
            &output->sink,
            (ctk_bytes){row, (size_t)(ctk_get_csv_cell_writer()->end_row(end) - row)});
    else
        output->sink.out = nullptr;
}

static void write_csv_header(struct text_export *output)
{
    char *out = ctk_buffer_reserve(&output->csv_row->job->buffer, nullptr, 0);
    for (size_t i = 0; out && i < output->table->column_count; i++)
        out = put_csv_cell(output->csv_row, out, CTK_SPAN_CELL_TEXT,
                           &(struct ctk_span_cell){.text = output->table->columns[i].name});
    append_csv_row(output, out);
}

static bool write_csv_row(void *context, const struct ctk_span_cell *cells)
{
    struct text_export *output = context;
    char *out = output->csv_row->job->buffer.data;
    for (size_t i = 0; out && i < output->table->column_count; i++)
        out = put_csv_cell(output->csv_row, out, output->table->columns[i].type, &cells[i]);
    append_csv_row(output, out);
    return finish_row(output);
}

ctk_status ctk_write_span_csv(ctk_reader *reader, int descriptor, const ctk_span_options *options,
                              const ctk_listener *listener, ctk_error *error)
{
    struct ctk_tables tables = {.is_terminal = isatty(descriptor)};
    struct ctk_format_job job = {};
    struct ctk_row_context row = {.tables = &tables, .job = &job};
    struct text_export output = {.table = ctk_get_span_table(options),
                                 .csv_row = &row,
                                 .sink = ctk_sink_open(),
                                 .descriptor = descriptor,
                                 .listener = listener};
    write_csv_header(&output);
    ctk_status status = write_rows(&output, reader, options, write_csv_row, error);
    free(job.buffer.data);
    free(job.scratch_buffer.data);
    return status;
}
