#include "output/table/sqlite_row.h"

#include "output/table/table_row.h"
#include "text/digits.h"

constexpr unsigned UINT64_DIGITS = 20;

static inline char *put_word(char *out, enum ctk_sql_type type, uint64_t word)
{
    *out = (char)type;
    ctk_store_le64(out + 1, word);
    return out + CTK_SQL_CELL_SIZE;
}

static inline char *put_null(char *out)
{
    return put_word(out, CTK_SQL_NULL, 0);
}

char *ctk_put_sql_unsigned(char *out, uint64_t number)
{
    if (number <= INT64_MAX)
        return put_word(out, CTK_SQL_INTEGER, number);
    char *digits = out + CTK_SQL_CELL_SIZE,
         *end = ctk_put_padded_decimal(digits, number, UINT64_DIGITS);
    put_word(out, CTK_SQL_TEXT, (uint64_t)(end - digits));
    return end;
}

static inline char *put_signed(char *out, int64_t number)
{
    return put_word(out, CTK_SQL_INTEGER, (uint64_t)number);
}

static inline char *put_boolean(char *out, bool is_true)
{
    return put_signed(out, is_true);
}

static inline char *put_real(char *out, double number)
{
    /* SQLite stores a NaN as null. */
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return put_word(out, CTK_SQL_REAL, bits);
}

static inline char *put_float(char *out, const ctk_value *value)
{
    return put_real(out, ctk_read_float(value));
}

/* Returns the digit count of the maximum value of a fixed-length unsigned field, or 0 for any other
 * field. */
static size_t count_max_digits(const struct ctk_field *field)
{
    constexpr double log10_of_2 = 0.30102999566398120;
    size_t bit_count = (size_t)field->field_class->length;
    bool is_unsigned = field->kind != CTK_SIGNED && field->kind != CTK_FLOAT;
    return is_unsigned && bit_count ? (size_t)((double)bit_count * log10_of_2) + 1 : 0;
}

static char *put_non_native(char *out, const ctk_value *value)
{
    size_t max_digits = count_max_digits(value->field);
    if (ctk_value_is_wide(value) ||
        (max_digits > UINT64_DIGITS && ctk_read_unsigned(value) > INT64_MAX)) {
        char *digits = out + CTK_SQL_CELL_SIZE;
        size_t size = ctk_value_digits(value, digits), padded_size = CTK_MAX(size, max_digits);
        memmove(digits + padded_size - size, digits, size);
        memset(digits, '0', padded_size - size);
        return put_word(out, CTK_SQL_TEXT, padded_size) + padded_size;
    }
    if (value->field->kind == CTK_FLOAT)
        return put_real(out, ctk_value_double(value));
    return value->field->kind == CTK_SIGNED ? put_signed(out, ctk_read_signed(value))
                                            : ctk_put_sql_unsigned(out, ctk_read_unsigned(value));
}

static char *put_bytes(const struct ctk_row_context *row, char *out, enum ctk_sql_type type,
                       ctk_bytes bytes)
{
    out = ctk_buffer_reserve(&row->job->buffer, out, CTK_SQL_CELL_SIZE + bytes.size);
    return out ? mempcpy(put_word(out, type, bytes.size), bytes.data, bytes.size) : nullptr;
}

static char *put_blob(const struct ctk_row_context *row, char *out, ctk_bytes bytes)
{
    return put_bytes(row, out, CTK_SQL_BLOB, bytes);
}

static char *put_json(const struct ctk_row_context *row, char *out,
                      const struct ctk_program *program, const ctk_value *base)
{
    struct ctk_buffer *buffer = &row->job->buffer;
    size_t text_offset = (size_t)(out - buffer->data) + CTK_SQL_CELL_SIZE;
    out = ctk_run_json_program(buffer, out + CTK_SQL_CELL_SIZE, program, base);
    if (out)
        put_word(buffer->data + text_offset - CTK_SQL_CELL_SIZE, CTK_SQL_TEXT,
                 (size_t)(out - buffer->data) - text_offset);
    return out;
}

static char *put_invalid_text(const struct ctk_row_context *row, char *out, ctk_bytes text,
                              [[maybe_unused]] ctk_encoding encoding)
{
    return put_blob(row, out, text);
}

static char *put_text(const struct ctk_row_context *row, char *out, ctk_bytes text)
{
    text.size = strnlen(text.data, text.size);
    return put_bytes(row, out, ctk_is_valid_text(text, CTK_UTF8) ? CTK_SQL_TEXT : CTK_SQL_BLOB,
                     text);
}

static inline char *end_row(char *out)
{
    return out;
}

static char *put_cells(const struct ctk_row_context *row, char *out,
                       const struct ctk_program *program, const ctk_value *base);

static const struct ctk_cell_writer writer = {
    .put_null = put_null,
    .put_unsigned = ctk_put_sql_unsigned,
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

char *ctk_format_sql_rows(struct ctk_format *format, struct ctk_format_job *job)
{
    if (CTK_UNLIKELY(ctk_get_tables(format)->derived_fields.count))
        return ctk_format_derived_events(format, job, put_row, nullptr);
    return ctk_format_events(format, job, put_row);
}
