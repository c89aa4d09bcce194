/* The interpreter of row programs. It is inline, so that each format gets a specialization with
 * direct calls to its cell writer. */
#ifndef CTK_OUTPUT_TABLE_TABLE_ROW_H
#define CTK_OUTPUT_TABLE_TABLE_ROW_H

#include "output/json_value.h"
#include "output/table/table.h"

struct ctk_row_context {
    const struct ctk_tables *tables;
    struct ctk_format_job *job;
    const ctk_event *event;
};

/* Each function returns the end of its output. Those with a `row` parameter reserve their own
 * space, and return null on failure. The others write at most CTK_OPERATION_RESERVE bytes. */
struct ctk_cell_writer {
    char *(*put_null)(char *out);
    char *(*put_unsigned)(char *out, uint64_t number);
    char *(*put_signed)(char *out, int64_t number);
    char *(*put_boolean)(char *out, bool is_true);
    char *(*put_float)(char *out, const ctk_value *value);
    /* Writes `text`, which may be invalid UTF-8, up to its first null byte. `text` is followed by
     * CTK_BUFFER_PADDING readable bytes. */
    char *(*put_text)(const struct ctk_row_context *row, char *out, ctk_bytes text);
    /* Writes `text` that is not valid in `encoding`. */
    char *(*put_invalid_text)(const struct ctk_row_context *row, char *out, ctk_bytes text,
                              ctk_encoding encoding);
    char *(*put_blob)(const struct ctk_row_context *row, char *out, ctk_bytes bytes);
    /* Writes the output of ctk_run_json_program. */
    char *(*put_json)(const struct ctk_row_context *row, char *out,
                      const struct ctk_program *program, const ctk_value *base);
    char *(*end_row)(char *out);
    /* The specialization of ctk_put_cells for this writer. */
    char *(*put_cells)(const struct ctk_row_context *row, char *out,
                       const struct ctk_program *program, const ctk_value *base);
    /* May write CTK_NUMBER_TEXT_SIZE bytes more than the other number functions. */
    char *(*put_non_native)(char *out, const ctk_value *value);
};

/* Writes a cell of a type that ctk_put_cells does not inline. As the next two functions, it returns
 * null on failure. */
char *ctk_put_slow_path_cell(const struct ctk_cell_writer *writer,
                             const struct ctk_row_context *row, char *out,
                             const struct ctk_operation *operation, const ctk_value *base);
/* Writes a text cell for `name`, which needs no padding. */
char *ctk_put_name_cell(const struct ctk_cell_writer *writer, const struct ctk_row_context *row,
                        char *out, const char *name);
/* Runs `program` on the packet context, and stores the output in `cached`. */
char *ctk_put_packet_cells(const struct ctk_cell_writer *writer, const struct ctk_row_context *row,
                           char *out, const struct ctk_program *program,
                           struct ctk_packet_text *cached);

/* Runs `program` on the slot table of `base`. Leaves CTK_OPERATION_RESERVE bytes reserved. Returns
 * null on failure. */
CTK_INLINE char *ctk_put_cells(const struct ctk_cell_writer *writer,
                               const struct ctk_row_context *row, char *out,
                               const struct ctk_program *program, const ctk_value *base)
{
    const ctk_event *event = row->event;
    const ctk_value base_copy = *base;
    struct ctk_buffer *buffer = &row->job->buffer;
    size_t reserve_size = program->reserve_size + CTK_PACKET_TEXT_SIZE;
    out = ctk_buffer_reserve(buffer, out, reserve_size);
    for (const struct ctk_operation *operation = program->operations; out; operation++) {
        const ctk_value value = ctk_read_descendant(&base_copy, operation->field);
        const struct ctk_field_offset *field_offset = &operation->field_offset;
        switch ((enum ctk_column_type)operation->opcode) {
        case CTK_COLUMN_END:
            return out;
        case CTK_COLUMN_TIMESTAMP:
            out = event->timestamp == CTK_NO_TIME ? writer->put_null(out)
                                                  : writer->put_signed(out, event->timestamp);
            continue;
        case CTK_COLUMN_CYCLES:
            out = writer->put_unsigned(out, event->cycles);
            continue;
        case CTK_COLUMN_UNSIGNED:
            out = writer->put_unsigned(out, ctk_read_left_aligned_at(&value, field_offset) >>
                                                field_offset->shift);
            continue;
        case CTK_COLUMN_SIGNED:
            out = writer->put_signed(out, (int64_t)ctk_read_left_aligned_at(&value, field_offset) >>
                                              field_offset->shift);
            continue;
        case CTK_COLUMN_BOOLEAN:
            out = writer->put_boolean(out, ctk_read_unsigned(&value) != 0);
            continue;
        case CTK_COLUMN_FLOAT:
            out = writer->put_float(out, &value);
            continue;
        case CTK_COLUMN_OPTIONAL:
            if (ctk_read_option(&value)) {
                out = writer->put_null(out);
                operation++;
            }
            continue;
        case CTK_COLUMN_STRING:
            out = writer->put_text(row, out, ctk_read_raw_bytes(&value));
            break;
        case CTK_COLUMN_BLOB:
            out = writer->put_blob(row, out, ctk_read_raw_bytes(&value));
            break;
        case CTK_COLUMN_PACKET: {
            struct ctk_packet_text *cached = ctk_get_packet_text(row->job, event->packet);
            out = CTK_LIKELY(ctk_has_packet_text(cached, event->packet))
                      ? ctk_put_literal(out, (struct ctk_literal){cached->text, cached->size})
                      : ctk_put_packet_cells(writer, row, out, operation->programs, cached);
            break;
        }
        default:
            out = ctk_put_slow_path_cell(writer, row, out, operation, base);
            break;
        }
        out = CTK_LIKELY(out) ? ctk_buffer_reserve(buffer, out, reserve_size) : nullptr;
    }
    return nullptr;
}

/* Writes the row of `event`, preceded by a ctk_row_header if the rows are dispatched to tables.
 * Returns null on failure. */
CTK_INLINE char *ctk_put_row(const struct ctk_cell_writer *writer,
                             struct ctk_format *pipeline_format, struct ctk_format_job *job,
                             char *out, const ctk_event *event)
{
    struct ctk_tables *tables = ctk_get_tables(pipeline_format);
    const struct ctk_program *program = ctk_get_program(&tables->programs, event);
    struct ctk_row_header header = {.class_index = event->event_class->index};
    size_t header_size = pipeline_format->consume_output ? sizeof header : 0;
    out = program ? ctk_buffer_reserve(&job->buffer, out, header_size) : nullptr;
    if (CTK_UNLIKELY(!out))
        return nullptr;
    size_t row_offset = (size_t)(out - job->buffer.data) + header_size;
    ctk_value base = ctk_read_event_field(event, nullptr);
    out = writer->put_cells(&(struct ctk_row_context){tables, job, event}, out + header_size,
                            program, &base);
    if (CTK_UNLIKELY(!out))
        return nullptr;
    out = writer->end_row(out);
    header.size = (size_t)(out - job->buffer.data) - row_offset;
    if (header_size)
        memcpy(job->buffer.data + row_offset - sizeof header, &header, sizeof header);
    return out;
}

#endif
