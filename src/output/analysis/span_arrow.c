/* Spans and thread states as Arrow record batches. */
#include "output/analysis/span_rows.h"
#include "output/arrow/column.h"
#include "text/unicode.h"

#include <stdlib.h>

constexpr size_t MAX_BATCH_ROWS = 65536;
constexpr size_t MAX_BATCH_TEXT_SIZE = 32 << 20;

struct arrow_export {
    struct ctk_arrow_column root; /* its children, the columns, are on the heap */
    size_t text_size;             /* of the current batch */
    ctk_span_batch_callback *callback;
    void *context;
    ctk_error failure;
};

/* Returns false if memory runs out. */
static bool describe_columns(struct arrow_export *output, const struct ctk_span_table *table)
{
    static const struct {
        enum ctk_arrow_kind kind;
        const char *format;
        size_t width;
    } types[] = {
        [CTK_SPAN_CELL_TIME] = {.kind = CTK_ARROW_TIMESTAMP, .format = "tsn:", .width = 8},
        [CTK_SPAN_CELL_UNSIGNED] = {.kind = CTK_ARROW_NUMBER, .format = "L", .width = 8},
        [CTK_SPAN_CELL_BOOLEAN] = {.kind = CTK_ARROW_BOOLEAN, .format = "b", .width = 1},
        [CTK_SPAN_CELL_TEXT] = {.kind = CTK_ARROW_STRING, .format = "u", .width = 4},
        [CTK_SPAN_CELL_JSON] = {.kind = CTK_ARROW_STRING, .format = "u", .width = 4},
    };
    output->root =
        (struct ctk_arrow_column){.kind = CTK_ARROW_STRUCTURE, .name = "", .format = "+s"};
    for (size_t i = 0; i < table->column_count; i++) {
        size_t type = table->columns[i].type;
        struct ctk_arrow_column column = {.kind = types[type].kind,
                                          .name = table->columns[i].name,
                                          .format = types[type].format,
                                          .width = types[type].width};
        if (!CTK_TRY_PUSH(nullptr, output->root.children, column))
            return false;
    }
    return true;
}

static ctk_status append_text(struct arrow_export *output, struct ctk_arrow_column *column,
                              const char *string)
{
    ctk_bytes text = {string, strlen(string)};
    if (!CTK_RESERVE(nullptr, column->text,
                     column->text.count + CTK_UTF8_ROOM(text.size) + CTK_BUFFER_PADDING))
        return ctk_fail_memory(&output->failure);
    size_t size = ctk_to_utf8(column->text.items + column->text.count, text, CTK_UTF8);
    column->text.count += size;
    output->text_size += size;
    return column->text.count <= INT32_MAX
               ? CTK_OK
               : ctk_fail(&output->failure, CTK_ERR_UNSUPPORTED,
                          "a record batch of column `%s` exceeds 2 GiB", column->name);
}

static ctk_status append_cell(struct arrow_export *output, struct ctk_arrow_column *column,
                              const struct ctk_span_cell *cell)
{
    if (!CTK_RESERVE(nullptr, column->values, (column->length + 1) * column->width) ||
        !CTK_TRY_PUSH(nullptr, column->validity, (char)!cell->is_null))
        return ctk_fail_memory(&output->failure);
    char *value = column->values.items + column->length++ * column->width;
    column->null_count += cell->is_null;
    if (column->kind == CTK_ARROW_STRING) {
        if (!cell->is_null && append_text(output, column, cell->text) != CTK_OK)
            return output->failure.status;
        memcpy(value, &(uint32_t){(uint32_t)column->text.count}, sizeof(uint32_t));
    } else if (column->kind == CTK_ARROW_BOOLEAN) {
        *value = (char)cell->number;
    } else {
        memcpy(value, &cell->number, sizeof cell->number);
    }
    return CTK_OK;
}

/* Returns false on failure, or if the callback stops the pass. */
static bool deliver_batch(struct arrow_export *output)
{
    struct ArrowArray batch;
    if (!ctk_arrow_export_rows(&output->root, &batch)) {
        ctk_fail_memory(&output->failure);
        return false;
    }
    ctk_arrow_clear_column(&(struct ctk_arrow_appender){}, &output->root, true);
    output->text_size = 0;
    return output->callback(output->context, &batch);
}

static bool append_row(void *context, const struct ctk_span_cell *cells)
{
    struct arrow_export *output = context;
    for (size_t i = 0; i < output->root.children.count; i++)
        if (append_cell(output, &output->root.children.items[i], &cells[i]) != CTK_OK)
            return false;
    output->root.length++;
    return (output->root.length < MAX_BATCH_ROWS && output->text_size < MAX_BATCH_TEXT_SIZE) ||
           deliver_batch(output);
}

ctk_status ctk_read_span_batches(ctk_reader *reader, const ctk_span_options *options,
                                 struct ArrowSchema *schema, ctk_span_batch_callback *callback,
                                 void *context, const ctk_listener *listener, ctk_error *error)
{
    struct arrow_export output = {.callback = callback, .context = context};
    schema->release = nullptr;
    bool has_schema = describe_columns(&output, ctk_get_span_table(options)) &&
                      ctk_arrow_export_schema(&output.root, schema);
    ctk_status status =
        has_schema ? ctk_read_span_rows(reader, options, append_row, &output, listener, error)
                   : ctk_fail_memory(error);
    if (status == CTK_OK && output.failure.status == CTK_OK && output.root.length)
        deliver_batch(&output);
    ctk_arrow_clear_column(&(struct ctk_arrow_appender){}, &output.root, false);
    free(output.root.children.items);
    if (status != CTK_OK || output.failure.status == CTK_OK)
        return status;
    *error = output.failure;
    return error->status;
}
