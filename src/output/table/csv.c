/* The cell writer for CSV, as specified by RFC 4180. Each cell is followed by a comma, and
 * `end_row` replaces the last comma with CRLF. */
#include "output/table/csv.h"

#include "base/io.h"
#include "output/table/table_row.h"
#include "text/digits.h"
#include "text/unicode.h"

#include <stdlib.h>

static inline char *put_null(char *out)
{
    return CTK_PUT(out, ",");
}

static inline char *put_unsigned(char *out, uint64_t number)
{
    return put_null(ctk_put_unsigned(out, number));
}

static inline char *put_signed(char *out, int64_t number)
{
    return put_null(ctk_put_signed(out, number));
}

static inline char *put_boolean(char *out, bool is_true)
{
    return is_true ? CTK_PUT(out, "true,") : CTK_PUT(out, "false,");
}

static inline char *put_float(char *out, const ctk_value *value)
{
    return put_null(ctk_put_float_value(out, value));
}

static char *put_non_native(char *out, const ctk_value *value)
{
    return put_null(out + ctk_value_digits(value, out));
}

static inline char *end_row(char *out)
{
    return CTK_PUT(out - 1, "\r\n");
}

static char *put_blob(const struct ctk_row_context *row, char *out, ctk_bytes bytes)
{
    out = bytes.size ? ctk_put_hex_chunks(&row->job->buffer, out, bytes) : CTK_PUT(out, "\"\"");
    return out ? put_null(out) : nullptr;
}

/* `text` is followed by CTK_BUFFER_PADDING readable bytes. */
static char *put_with_doubled_quotes(char *out, ctk_bytes text)
{
    for (size_t block_offset = 0; block_offset < text.size; block_offset += sizeof(ctk_vector)) {
        const char *block = text.data + block_offset;
        size_t size = CTK_MIN(text.size - block_offset, sizeof(ctk_vector));
        unsigned quote_mask = ctk_vector_get_mask((ctk_vector)(ctk_vector_load(block) == '"'));
        memcpy(out, block, sizeof(ctk_vector));
        /* At each quote, copy the rest of the block again, one byte further right. */
        for (quote_mask &= (1U << size) - 1; quote_mask; quote_mask &= quote_mask - 1) {
            size_t offset = (size_t)__builtin_ctz(quote_mask);
            memcpy(++out + offset, block + offset, sizeof(ctk_vector));
        }
        out += size;
    }
    return out;
}

/* As put_with_doubled_quotes, but escapes control characters for a terminal. */
static char *put_printable(char *out, ctk_bytes text)
{
    for (size_t offset = 0; offset < text.size;) {
        size_t size = ctk_get_printable_size(text.data + offset, text.size - offset);
        out = size ? put_with_doubled_quotes(out, (ctk_bytes){text.data + offset, size})
                   : ctk_escape_byte(out, text.data[offset]);
        offset += size ? size : 1;
    }
    return out;
}

/* A quoted cell that receives JSON from another buffer. As that buffer's drain, it bounds the
 * memory for a large value. */
struct json_cell {
    struct ctk_drain drain;
    struct ctk_buffer *buffer; /* the job's output */
    char *out;
};

static bool append_json(struct ctk_drain *drain, const char *data, size_t size)
{
    struct json_cell *cell = (struct json_cell *)drain;
    char *out = ctk_buffer_reserve_or_drain(cell->buffer, cell->out,
                                            (ptrdiff_t)(2 * size + CTK_OPERATION_RESERVE));
    if (out)
        cell->out = put_with_doubled_quotes(out, (ctk_bytes){data, size});
    return out != nullptr;
}

/* `end` is the end of the text in `json`, or null after a failure. */
static char *finish_json(struct json_cell *cell, const struct ctk_buffer *json, const char *end)
{
    return end && append_json(&cell->drain, json->data, (size_t)(end - json->data))
               ? CTK_PUT(cell->out, "\",")
               : nullptr;
}

static char *put_json(const struct ctk_row_context *row, char *out,
                      const struct ctk_program *program, const ctk_value *base)
{
    struct json_cell cell = {{append_json}, &row->job->buffer, CTK_PUT(out, "\"")};
    struct ctk_buffer *json = &row->job->scratch_buffer;
    json->drain = &cell.drain;
    char *end = ctk_run_json_program(json, json->data, program, base);
    json->drain = nullptr;
    return finish_json(&cell, json, end);
}

static char *put_invalid_text(const struct ctk_row_context *row, char *out, ctk_bytes text,
                              ctk_encoding encoding)
{
    struct json_cell cell = {{append_json}, &row->job->buffer, CTK_PUT(out, "\"")};
    /* `text` may be in the job's scratch buffer, so the JSON needs a separate one. */
    struct ctk_buffer json = {.drain = &cell.drain};
    out = finish_json(&cell, &json, ctk_put_json_invalid_text(&json, nullptr, text, encoding));
    free(json.data);
    return out;
}

/* How a spreadsheet treats a byte at the start of a cell. */
enum prefix_class : uint8_t { PREFIX_TEXT, PREFIX_SKIPPED, PREFIX_FORMULA };
static const enum prefix_class prefix_classes[256] = {
    [' '] = PREFIX_SKIPPED, ['\n'] = PREFIX_SKIPPED, ['\''] = PREFIX_SKIPPED,
    ['='] = PREFIX_FORMULA, ['+'] = PREFIX_FORMULA,  ['-'] = PREFIX_FORMULA,
    ['@'] = PREFIX_FORMULA, ['\t'] = PREFIX_FORMULA, ['\r'] = PREFIX_FORMULA,
};

/* Whether `text` could be parsed as a formula, or as the JSON object of invalid text. Leading
 * apostrophes are skipped, so that a reader can always distinguish the added one from those of
 * `text`. */
static bool needs_apostrophe(ctk_bytes text)
{
    static const char invalid_text_prefix[] = "{\"text\":";
    size_t offset = 0;
    while (offset < text.size && prefix_classes[(uint8_t)text.data[offset]] == PREFIX_SKIPPED)
        offset++;
    return (offset < text.size && prefix_classes[(uint8_t)text.data[offset]] == PREFIX_FORMULA) ||
           (text.size - offset >= strlen(invalid_text_prefix) &&
            memcmp(text.data + offset, invalid_text_prefix, strlen(invalid_text_prefix)) == 0);
}

static CTK_NOINLINE char *put_quoted_text(const struct ctk_row_context *row, char *out,
                                          ctk_bytes text)
{
    text.size = strnlen(text.data, text.size);
    if (!ctk_is_valid_text(text, CTK_UTF8))
        return put_invalid_text(row, out, text, CTK_UTF8);
    out = needs_apostrophe(text) ? CTK_PUT(out, "\"'") : CTK_PUT(out, "\"");
    while (text.size) {
        ctk_bytes chunk = ctk_split_text_chunk(&text, CTK_UTF8);
        out = ctk_buffer_drain(&row->job->buffer, out, 4 * chunk.size + CTK_OPERATION_RESERVE);
        if (!out)
            return nullptr;
        out = (row->tables->is_terminal ? put_printable : put_with_doubled_quotes)(out, chunk);
    }
    return CTK_PUT(out, "\",");
}

/* Printable ASCII without separators is not quoted. A semicolon counts as a separator, because some
 * spreadsheets split at it. */
static inline char *put_text(const struct ctk_row_context *row, char *out, ctk_bytes text)
{
    out = ctk_buffer_reserve(&row->job->buffer, out, text.size + CTK_OPERATION_RESERVE);
    if (CTK_UNLIKELY(!out))
        return nullptr;
    size_t size = 0;
    for (size_t verbatim_size = sizeof(ctk_vector);
         verbatim_size == sizeof(ctk_vector) && size < text.size;) {
        ctk_vector bytes = ctk_vector_load(text.data + size);
        memcpy(out + size, &bytes, sizeof bytes);
        verbatim_size =
            ctk_vector_find_first((ctk_vector)((bytes < ' ') | (bytes == '"') | (bytes == ',') |
                                               (bytes == ';') | (bytes == 0x7f)) |
                                  bytes);
        size += verbatim_size;
    }
    size = CTK_MIN(size, text.size);
    if (CTK_LIKELY(size && (size == text.size || !text.data[size]) &&
                   prefix_classes[(uint8_t)*text.data] == PREFIX_TEXT))
        return put_null(out + size);
    return put_quoted_text(row, out, text);
}

static char *put_cells(const struct ctk_row_context *row, char *out,
                       const struct ctk_program *program, const ctk_value *base);

static const struct ctk_cell_writer writer = {
    .put_null = put_null,
    .put_unsigned = put_unsigned,
    .put_signed = put_signed,
    .put_boolean = put_boolean,
    .put_float = put_float,
    .put_text = put_text,
    .put_invalid_text = put_invalid_text,
    .put_blob = put_blob,
    .put_json = put_json,
    .end_row = end_row,
    .put_cells = put_cells,
    .put_non_native = put_non_native,
};

static char *put_cells(const struct ctk_row_context *row, char *out,
                       const struct ctk_program *program, const ctk_value *base)
{
    return ctk_put_cells(&writer, row, out, program, base);
}

CTK_INLINE char *put_row(void *format, struct ctk_format_job *job, char *out,
                         const ctk_event *event)
{
    return ctk_put_row(&writer, format, job, out, event);
}

char *ctk_format_csv_rows(struct ctk_format *format, struct ctk_format_job *job)
{
    if (CTK_UNLIKELY(ctk_get_tables(format)->derived_fields.count))
        return ctk_format_derived_events(format, job, put_row, nullptr);
    return ctk_format_events(format, job, put_row);
}

const struct ctk_cell_writer *ctk_get_csv_cell_writer(void)
{
    return &writer;
}

char *ctk_put_csv_json_cell(const struct ctk_row_context *row, char *out, const char *json)
{
    /* The copy provides the padding that put_with_doubled_quotes requires. */
    struct ctk_buffer *copy = &row->job->scratch_buffer;
    if (!ctk_buffer_reserve(copy, copy->data, strlen(json) + 1))
        return nullptr;
    struct json_cell cell = {{append_json}, &row->job->buffer, CTK_PUT(out, "\"")};
    return finish_json(&cell, copy, stpcpy(copy->data, json));
}

bool ctk_write_csv_header(const struct ctk_tables *tables, const struct ctk_table *table,
                          int descriptor)
{
    struct ctk_format_job job = {};
    struct ctk_row_context row = {.tables = tables, .job = &job};
    char *out = ctk_buffer_reserve(&job.buffer, nullptr, 0);
    for (size_t i = 0; out && i < table->columns.count; i++) {
        const struct ctk_column *column = &table->columns.items[i];
        /* The name of a derived field is not from the trace, so its `@` needs no apostrophe. */
        if (column->type == CTK_COLUMN_DERIVED) {
            out =
                ctk_buffer_reserve(&job.buffer, out, strlen(column->name) + CTK_OPERATION_RESERVE);
            out = out ? put_null(stpcpy(out, column->name)) : nullptr;
        } else {
            out = ctk_put_name_cell(&writer, &row, out, column->name);
        }
    }
    bool is_written =
        out && ctk_write_all(descriptor, job.buffer.data, (size_t)(end_row(out) - job.buffer.data));
    free(job.buffer.data);
    free(job.scratch_buffer.data);
    return is_written;
}
