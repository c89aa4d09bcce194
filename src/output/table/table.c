/* Dispatches formatted rows to their tables. Each table buffers rows up to the format's
 * `store_threshold`, so a format needs no open file or statement for each table. */
#include "output/table/table.h"

#include "output/record.h"

#include <stdlib.h>

/* When the row buffers of all tables exceed this size, all are stored and freed. */
constexpr size_t MAX_BUFFERED_SIZE = 8 << 20;

static bool try_name_columns(struct ctk_tables *tables, struct ctk_table *table)
{
    if (setjmp(tables->error_jump))
        return false;
    ctk_name_columns(tables, table);
    return true;
}

ctk_status ctk_start_table(struct ctk_tables *tables, struct ctk_table *table, ctk_error *error)
{
    return try_name_columns(tables, table) ? tables->format->start_table(tables, table, error)
                                           : ctk_fail_memory(error);
}

static ctk_status flush_table(struct ctk_tables *tables, struct ctk_table *table, ctk_error *error)
{
    if (!table->row_count)
        return CTK_OK;
    ctk_status status = table->columns.count ? CTK_OK : ctk_start_table(tables, table, error);
    if (status == CTK_OK)
        status = tables->format->store_rows(tables, table, error);
    table->rows.count = table->row_count = 0;
    return status;
}

/* Stores the rows of all tables, and frees their buffers. */
static ctk_status flush_all_tables(struct ctk_tables *tables, ctk_error *error)
{
    for (size_t i = 0; i < tables->list.count; i++) {
        struct ctk_table *table = tables->list.items[i];
        if (flush_table(tables, table, error) != CTK_OK)
            return error->status;
        free(table->rows.items);
        memset(&table->rows, 0, sizeof table->rows);
    }
    tables->buffered_size = 0;
    return CTK_OK;
}

/* Reserves `size` bytes in `table->rows`, after any flush that the size limits require. */
static ctk_status reserve_rows(struct ctk_tables *tables, struct ctk_table *table, size_t size,
                               ctk_error *error)
{
    if (table->rows.count + size > tables->format->store_threshold &&
        flush_table(tables, table, error) != CTK_OK)
        return error->status;
    if (tables->buffered_size > MAX_BUFFERED_SIZE && flush_all_tables(tables, error) != CTK_OK)
        return error->status;
    size_t capacity = table->rows.capacity;
    if (!CTK_RESERVE(nullptr, table->rows, table->rows.count + size))
        return ctk_fail_memory(error);
    tables->buffered_size += table->rows.capacity - capacity;
    return CTK_OK;
}

/* Stores `row` without copying it, after the buffered rows of `table`. */
static ctk_status store_large_row(struct ctk_tables *tables, struct ctk_table *table, ctk_bytes row,
                                  ctk_error *error)
{
    if (flush_table(tables, table, error) != CTK_OK)
        return error->status;
    auto row_buffer = table->rows;
    table->rows.items = (char *)row.data;
    table->rows.count = row.size;
    table->row_count = 1;
    ctk_status status = flush_table(tables, table, error);
    table->rows = row_buffer;
    return status;
}

static ctk_status dispatch_rows(struct ctk_format *pipeline_format, ctk_bytes bytes,
                                ctk_error *error)
{
    struct ctk_tables *tables = ctk_get_tables(pipeline_format);
    struct ctk_row_header header;
    for (const char *next = bytes.data; next < bytes.data + bytes.size; next += header.size) {
        memcpy(&header, next, sizeof header);
        next += sizeof header;
        struct ctk_table *table = tables->by_class.items[header.class_index];
        if (CTK_UNLIKELY(header.size > MAX_BUFFERED_SIZE)) {
            if (store_large_row(tables, table, (ctk_bytes){next, header.size}, error) != CTK_OK)
                return error->status;
            continue;
        }
        if (CTK_UNLIKELY(table->rows.count + header.size > table->rows.capacity) &&
            reserve_rows(tables, table, header.size, error) != CTK_OK)
            return error->status;
        memcpy(table->rows.items + table->rows.count, next, header.size);
        table->rows.count += header.size;
        table->row_count++;
    }
    return CTK_OK;
}

ctk_status ctk_tables_store_all(struct ctk_tables *tables, const ctk_listener *listener,
                                ctk_error *error)
{
    tables->pipeline_format.consume_output = dispatch_rows;
    ctk_status status = ctk_run_pipeline(tables->reader, &tables->pipeline_format,
                                         &tables->programs, -1, listener, error);
    return status == CTK_OK ? flush_all_tables(tables, error) : status;
}

ctk_status ctk_tables_open(struct ctk_tables *tables, const struct ctk_table_format *format,
                           ctk_reader *reader, ctk_error *error)
{
    const struct ctk_trace_set *trace_set = ctk_get_trace_set(reader);
    *tables = (struct ctk_tables){
        .pipeline_format = {.format_events = format->format_rows,
                            .add_classes = ctk_tables_add_classes},
        .programs.compile = ctk_compile_row,
        .format = format,
        .reader = reader,
        .trace_set = trace_set,
        /* A column cannot be added later, when live input brings a second trace. */
        .has_multiple_traces =
            ctk_has_multiple_traces(trace_set) || ctk_may_metadata_grow(trace_set),
        .derived_fields = ctk_iterator_get_derived_fields(ctk_get_iterator(reader)),
        .names.allocator = &tables->allocator,
        .allocator = {&tables->arena, &tables->error_jump},
    };
    if (!ctk_program_cache_init(&tables->programs, trace_set->event_classes.count))
        return ctk_fail_memory(error);
    return ctk_tables_add_classes(&tables->pipeline_format, error);
}

void ctk_tables_close(struct ctk_tables *tables)
{
    for (size_t i = 0; i < tables->list.count; i++)
        free(tables->list.items[i]->rows.items);
    ctk_program_cache_free(&tables->programs);
    ctk_arena_free(&tables->arena);
}
