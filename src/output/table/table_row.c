/* The compiler of row programs, and the slow paths of their interpreter. */
#include "output/table/table_row.h"

#include "decode/labels.h"
#include "output/record.h"
#include "text/unicode.h"

#include <math.h>

static void emit_cell(struct ctk_assembler *assembler, const struct ctk_column *column)
{
    const struct ctk_program *program = nullptr;
    if (column->type == CTK_COLUMN_JSON) {
        struct ctk_assembler json = {.cache = assembler->cache};
        ctk_emit_json_field(&json, column->field);
        program = ctk_finish_program(&json);
    }
    if (column->member && column->member->kind == CTK_OPTIONAL)
        ctk_emit_operation(assembler, CTK_COLUMN_OPTIONAL, column->member, nullptr);
    ctk_emit_operation(assembler, column->type, column->field, program);
}

void ctk_compile_row(struct ctk_assembler *assembler, const ctk_event *event)
{
    struct ctk_program_cache *cache = assembler->cache;
    const struct ctk_tables *tables =
        (const struct ctk_tables *)((char *)cache - offsetof(struct ctk_tables, programs));
    ctk_columns columns = ctk_list_columns(tables, &cache->scratch_allocator, event->event_class);
    const struct ctk_column *column = columns.items,
                            *end = column + columns.count - tables->derived_fields.count;
    while (column->type <= CTK_COLUMN_CYCLES)
        emit_cell(assembler, column++);
    /* The trace, the stream and the packet context are consecutive, and constant within a packet.
     */
    struct ctk_assembler packet = {.cache = cache};
    while (column < end && (!column->member || column->member->scope == CTK_PACKET_CONTEXT))
        emit_cell(&packet, column++);
    ctk_emit_operation(assembler, CTK_COLUMN_PACKET, nullptr, ctk_finish_program(&packet));
    while (column < end)
        emit_cell(assembler, column++);
    if (tables->derived_fields.count)
        ctk_emit_operation(assembler, CTK_COLUMN_DERIVED, nullptr, nullptr);
}

static ctk_bytes get_buffer_content(const struct ctk_buffer *scratch_buffer, const char *end)
{
    return (ctk_bytes){scratch_buffer->data, (size_t)(end - scratch_buffer->data)};
}

static char *put_utf16_or_utf32(const struct ctk_cell_writer *writer,
                                const struct ctk_row_context *row, char *out,
                                const ctk_value *value)
{
    struct ctk_buffer *scratch_buffer = &row->job->scratch_buffer;
    ctk_bytes units = ctk_value_bytes(value);
    ctk_encoding encoding = value->field->field_class->encoding;
    if (!ctk_is_valid_text(units, encoding))
        return writer->put_invalid_text(row, out, units, encoding);
    if (!ctk_buffer_reserve(scratch_buffer, scratch_buffer->data, 2 * units.size + 4))
        return nullptr;
    char *end = ctk_convert_to_utf8(scratch_buffer->data, units, encoding);
    return writer->put_text(row, out, get_buffer_content(scratch_buffer, end));
}

bool ctk_join_labels(struct ctk_buffer *scratch_buffer, const ctk_value *value, ctk_bytes *text)
{
    struct ctk_mapping *const *mappings = value->field->field_class->mappings->list.items;
    struct ctk_label_set labels;
    if (!ctk_label_set_find(&labels, value))
        return false;
    const struct ctk_mapping *label = labels.count ? mappings[labels.indices[0]] : nullptr;
    *text = label ? (ctk_bytes){label->name, label->name_size} : (ctk_bytes){};
    if (labels.count <= 1)
        return true;
    char *end = scratch_buffer->data;
    for (size_t i = 0; i < labels.count; i++) {
        label = mappings[labels.indices[i]];
        end = ctk_buffer_reserve(scratch_buffer, end, label->name_size + 1);
        if (!end)
            break;
        end = CTK_PUT(stpcpy(end, label->name), "|");
    }
    ctk_label_set_free(&labels);
    if (end)
        *text = get_buffer_content(scratch_buffer, end - 1);
    return end != nullptr;
}

static char *put_labels(const struct ctk_cell_writer *writer, const struct ctk_row_context *row,
                        char *out, const ctk_value *value)
{
    ctk_bytes text;
    if (!ctk_join_labels(&row->job->scratch_buffer, value, &text))
        return nullptr;
    return text.data ? writer->put_text(row, out, text) : writer->put_null(out);
}

/* Requires ctk_format_derived_events, which keeps `row->job->next` at the current event. */
static char *put_derived_cells(const struct ctk_cell_writer *writer,
                               const struct ctk_row_context *row, char *out)
{
    const struct ctk_batch_store *store = row->job->store;
    const ctk_derived_value *values =
        ctk_get_derived_values(store, (size_t)(row->job->next - store->events));
    for (size_t i = 0; out && i < store->derived_fields.count; i++) {
        const char *text = values[i].text;
        if (text)
            out = writer->put_text(row, out, (ctk_bytes){text, strlen(text)});
        else
            out = values[i].is_known ? writer->put_unsigned(out, values[i].number)
                                     : writer->put_null(out);
        out = out ? ctk_buffer_reserve(&row->job->buffer, out, CTK_OPERATION_RESERVE) : nullptr;
    }
    return out;
}

char *ctk_put_slow_path_cell(const struct ctk_cell_writer *writer,
                             const struct ctk_row_context *row, char *out,
                             const struct ctk_operation *operation, const ctk_value *base)
{
    const ctk_value value = ctk_read_descendant(base, operation->field);
    if (operation->opcode == CTK_COLUMN_LABELS)
        return put_labels(writer, row, out, &value);
    if (operation->opcode == CTK_COLUMN_IS_NAN)
        return writer->put_boolean(out, isnan(ctk_value_double(&value)));
    if (operation->opcode == CTK_COLUMN_UTF16_OR_UTF32)
        return put_utf16_or_utf32(writer, row, out, &value);
    if (operation->opcode == CTK_COLUMN_JSON)
        return writer->put_json(row, out, operation->programs, base);
    if (operation->opcode == CTK_COLUMN_NON_NATIVE) {
        out = ctk_buffer_reserve(&row->job->buffer, out,
                                 CTK_NUMBER_TEXT_SIZE + CTK_OPERATION_RESERVE);
        return out ? writer->put_non_native(out, &value) : nullptr;
    }
    if (operation->opcode == CTK_COLUMN_DERIVED)
        return put_derived_cells(writer, row, out);
    size_t stream_index = row->event->packet->stream_index;
    const char *name = operation->opcode == CTK_COLUMN_TRACE
                           ? ctk_get_record_trace(row->tables->trace_set, stream_index)
                           : ctk_get_record_stream(row->tables->trace_set, stream_index);
    return ctk_put_name_cell(writer, row, out, name);
}

char *ctk_put_name_cell(const struct ctk_cell_writer *writer, const struct ctk_row_context *row,
                        char *out, const char *name)
{
    /* The copy provides the padding that `put_text` requires. */
    struct ctk_buffer *scratch_buffer = &row->job->scratch_buffer;
    if (!ctk_buffer_reserve(scratch_buffer, scratch_buffer->data, strlen(name) + 1))
        return nullptr;
    return writer->put_text(row, out,
                            get_buffer_content(scratch_buffer, stpcpy(scratch_buffer->data, name)));
}

char *ctk_put_packet_cells(const struct ctk_cell_writer *writer, const struct ctk_row_context *row,
                           char *out, const struct ctk_program *program,
                           struct ctk_packet_text *cached)
{
    const struct ctk_packet *packet = row->event->packet;
    const struct ctk_buffer *buffer = &row->job->buffer;
    size_t offset = (size_t)(out - buffer->data);
    out = writer->put_cells(row, out, program, &packet->scopes[CTK_PACKET_CONTEXT]);
    if (out)
        ctk_cache_packet_text(cached, packet, buffer, offset, out);
    return out;
}
