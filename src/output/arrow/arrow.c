/* Converts a reader's event batches to Arrow record batches, in one pass. The events of a batch are
 * dispatched to their tables, and then appended in slices, one column at a time, while their bytes
 * are in the cache. */
#include "output/arrow/table.h"
#include "output/record.h"

#include <stdlib.h>

constexpr size_t DEFAULT_BATCH_ROWS = 1 << 16;
/* A table is exported when its rows reach this many bytes. */
constexpr size_t BATCH_SIZE_THRESHOLD = 32 << 20;
/* When the column buffers of all tables exceed this many bytes, all are exported and freed. */
constexpr size_t MAX_ALLOCATED_SIZE = 128 << 20;
constexpr size_t MAX_SLICE_ROWS = 256;
/* With the option `pauses`, the number of event batches after which ctk_arrow_next returns. */
constexpr size_t BATCHES_PER_PAUSE = 256;

struct ctk_arrow {
    struct ctk_arrow_catalog catalog;
    struct ctk_arrow_appender appender;
    ctk_listener listener;
    size_t batch_rows;
    bool pauses, has_ended;
    CTK_VECTOR(struct ctk_arrow_table *) pending_tables; /* have events to append */
    size_t unflushed_count; /* during a flush, the tables that remain at the end of the list */
    ctk_error failure;      /* permanent, because columns may differ in length after a failure */
    ctk_value event_bases[MAX_SLICE_ROWS], packet_bases[MAX_SLICE_ROWS];
};

/* Returns false if memory runs out. */
static bool copy_as_utf8(struct ctk_arena *arena, const char *name, ctk_bytes *copy)
{
    size_t size = strlen(name);
    char *text = CTK_NEW(arena, char, CTK_UTF8_ROOM(size));
    if (text)
        *copy = (ctk_bytes){text, ctk_to_utf8(text, (ctk_bytes){name, size}, CTK_UTF8)};
    return text != nullptr;
}

static ctk_status init_appender(ctk_arrow *arrow, ctk_error *error)
{
    const struct ctk_trace_set *trace_set = arrow->catalog.tables.trace_set;
    struct ctk_arena *arena = &arrow->catalog.tables.arena;
    size_t stream_count = trace_set->source.streams.count;
    ctk_bytes *trace_names = CTK_NEW(arena, ctk_bytes, stream_count);
    ctk_bytes *stream_names = CTK_NEW(arena, ctk_bytes, stream_count);
    if (!trace_names || !stream_names)
        return ctk_fail_memory(error);
    for (size_t i = 0; i < stream_count; i++)
        if (!copy_as_utf8(arena, ctk_get_record_trace(trace_set, i), &trace_names[i]) ||
            !copy_as_utf8(arena, ctk_get_record_stream(trace_set, i), &stream_names[i]))
            return ctk_fail_memory(error);
    arrow->appender.trace_names = trace_names;
    arrow->appender.stream_names = stream_names;
    return CTK_OK;
}

ctk_arrow *ctk_arrow_open(ctk_reader *reader, const ctk_arrow_options *options,
                          const ctk_listener *listener, ctk_error *error)
{
    static const struct ctk_table_format default_format = {.escape_table_name = ctk_make_utf8_name,
                                                           .max_columns = SIZE_MAX},
                                         file_format = {.escape_table_name = ctk_make_file_stem,
                                                        .max_columns = SIZE_MAX};
    if (ctk_require_files(ctk_get_trace_set(reader), "Arrow", error) != CTK_OK)
        return nullptr;
    ctk_arrow_options settings = {};
    ctk_copy_options(&settings, sizeof settings, options);
    ctk_arrow *arrow = calloc(1, sizeof *arrow);
    if (!arrow) {
        ctk_fail_memory(error);
        return nullptr;
    }
    arrow->listener = listener ? *listener : (ctk_listener){};
    arrow->batch_rows = settings.batch_rows ? settings.batch_rows : DEFAULT_BATCH_ROWS;
    arrow->pauses = settings.pauses;
    const struct ctk_table_format *format = settings.names_files ? &file_format : &default_format;
    if (ctk_tables_open(&arrow->catalog.tables, format, reader, error) == CTK_OK &&
        init_appender(arrow, error) == CTK_OK &&
        ctk_arrow_select_tables(&arrow->catalog, &settings, error) == CTK_OK)
        return arrow;
    ctk_arrow_close(arrow);
    return nullptr;
}

void ctk_arrow_close(ctk_arrow *arrow)
{
    if (!arrow)
        return;
    for (size_t i = 0; i < arrow->catalog.list.count; i++)
        ctk_arrow_clear_column(&arrow->appender, &arrow->catalog.list.items[i]->root, false);
    free(arrow->appender.scratch_buffer.data);
    ctk_tables_close(&arrow->catalog.tables);
    free(arrow);
}

const char *ctk_arrow_table_name(const ctk_arrow *arrow, size_t table)
{
    return table < arrow->catalog.list.count ? arrow->catalog.list.items[table]->model->name
                                             : nullptr;
}

ctk_status ctk_arrow_schema(ctk_arrow *arrow, size_t table, struct ArrowSchema *schema,
                            ctk_error *error)
{
    struct ctk_arrow_catalog *catalog = &arrow->catalog;
    if (table >= catalog->list.count)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "table index %zu is not below the table count, %zu", table,
                        catalog->list.count);
    if (arrow->failure.status == CTK_OK &&
        !ctk_arrow_add_default_columns(catalog, catalog->list.items[table]))
        ctk_fail_memory(&arrow->failure);
    if (arrow->failure.status != CTK_OK)
        return (*error = arrow->failure).status;
    return ctk_arrow_export_schema(&catalog->list.items[table]->root, schema)
               ? CTK_OK
               : ctk_fail_memory(error);
}

/* Adds each event to its table's `events`. Returns false if memory runs out. */
static bool dispatch_events(ctk_arrow *arrow, const ctk_batch *batch)
{
    constexpr size_t prefetch_distance = 16;
    struct ctk_arrow_catalog *catalog = &arrow->catalog;
    struct ctk_arena *arena = &catalog->tables.arena;
    for (size_t i = 0; i < batch->count; i++) {
        const ctk_event *event = batch->events[i];
        if (i + prefetch_distance < batch->count)
            __builtin_prefetch(batch->events[i + prefetch_distance]);
        const struct ctk_arrow_binding *binding = catalog->by_class[event->event_class->index];
        if (CTK_UNLIKELY(!binding) &&
            !(binding = ctk_arrow_bind_class(catalog, event->event_class)))
            return false;
        struct ctk_arrow_table *table = binding->table;
        if (!table)
            continue;
        ctk_prefetch_event(event);
        if (CTK_UNLIKELY(!table->events.count) &&
            !CTK_TRY_PUSH(arena, arrow->pending_tables, table))
            return false;
        if (CTK_UNLIKELY(!CTK_TRY_PUSH(arena, table->events, event)))
            return false;
    }
    return true;
}

/* Sets `event_indices` of each table, after dispatch_events. Returns false if memory runs out. */
static bool record_event_indices(struct ctk_arrow_catalog *catalog, const ctk_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct ctk_arrow_table *table =
            catalog->by_class[batch->events[i]->event_class->index]->table;
        if (table && !CTK_TRY_PUSH(&catalog->tables.arena, table->event_indices, i))
            return false;
    }
    return true;
}

/* Appends the longest run of the table's pending events that share a binding, up to the row limits.
 * If a row can expand to an unbounded size, appends only one. Returns false on failure. */
static bool append_slice(ctk_arrow *arrow, struct ctk_arrow_table *table)
{
    struct ctk_arrow_binding *const *by_class = arrow->catalog.by_class;
    const ctk_event *const *events = table->events.items + table->appended_count;
    const struct ctk_arrow_binding *binding = by_class[events[0]->event_class->index];
    size_t max_count = CTK_MIN(table->events.count - table->appended_count,
                               table->root.may_expand ? 1 : MAX_SLICE_ROWS);
    max_count = CTK_MIN(max_count, arrow->batch_rows - table->root.length);
    bool has_one_binding = !table->bindings->next;
    size_t count = 0, initial_size = arrow->appender.appended_size;
    for (; count < max_count; count++) {
        const ctk_event *event = events[count];
        if (!has_one_binding && by_class[event->event_class->index] != binding)
            break;
        arrow->event_bases[count] = ctk_read_event_field(event, nullptr);
        arrow->packet_bases[count] = event->packet->scopes[CTK_PACKET_CONTEXT];
    }
    for (size_t i = 0; i < table->root.children.count; i++) {
        struct ctk_arrow_column *column = &table->root.children.items[i];
        const struct ctk_field *member = binding->members[i];
        const ctk_value *bases = member && member->scope == CTK_PACKET_CONTEXT ? arrow->packet_bases
                                                                               : arrow->event_bases;
        bool is_appended;
        if (member)
            is_appended = ctk_arrow_append_field(&arrow->appender, column, member, bases, count);
        else if (column->derived_field == CTK_NOT_DERIVED)
            is_appended = ctk_arrow_append_builtin(&arrow->appender, column, events, count);
        else
            is_appended = ctk_arrow_append_derived(
                &arrow->appender, column, ctk_get_reader_batch(arrow->catalog.tables.reader),
                table->event_indices.items + table->appended_count, count);
        if (!is_appended)
            return false;
    }
    table->root.length += count;
    table->size += arrow->appender.appended_size - initial_size;
    table->appended_count += count;
    if (table->appended_count == table->events.count) {
        table->appended_count = table->events.count = table->event_indices.count = 0;
        arrow->pending_tables.count--;
    }
    return true;
}

static void record_append_failure(ctk_arrow *arrow, const struct ctk_arrow_table *table)
{
    const struct ctk_arrow_appender *appender = &arrow->appender;
    if (appender->overflowed_field)
        ctk_fail(&arrow->failure, CTK_ERR_UNSUPPORTED,
                 "%s of `%s` needs more than the 64 bits of its column; set "
                 "`variable_integers_as_text`",
                 ctk_get_field_path(appender->overflowed_field).text, table->model->name);
    else if (appender->has_offset_overflow)
        ctk_fail(&arrow->failure, CTK_ERR_UNSUPPORTED,
                 "events of `%s` are too large for the 31-bit offsets of an Arrow column",
                 table->model->name);
    else
        ctk_fail_memory(&arrow->failure);
}

static void read_batch(ctk_arrow *arrow)
{
    ctk_reader *reader = arrow->catalog.tables.reader;
    ctk_batch batch;
    if (!ctk_reader_next(reader, &batch, &arrow->failure)) {
        arrow->has_ended = true;
        arrow->unflushed_count = arrow->catalog.list.count;
        return;
    }
    ctk_report_diagnostics(&arrow->listener, batch.notices, batch.notice_count);
    ctk_report_progress(&arrow->listener, ctk_iterator_get_progress(ctk_get_iterator(reader)),
                        arrow->catalog.tables.trace_set->size);
    if (!dispatch_events(arrow, &batch) || (arrow->catalog.tables.derived_fields.count &&
                                            !record_event_indices(&arrow->catalog, &batch)))
        ctk_fail_memory(&arrow->failure);
}

/* Moves the rows of `table` to `batch`. Returns false if it has no rows, or on failure, which sets
 * `arrow->failure`. */
static bool export_table(ctk_arrow *arrow, struct ctk_arrow_table *table, bool retains_capacity,
                         size_t *table_index, struct ArrowArray *batch)
{
    bool has_rows = table->root.length > 0;
    if (has_rows && !ctk_arrow_export_rows(&table->root, batch)) {
        ctk_fail_memory(&arrow->failure);
        return false;
    }
    ctk_arrow_clear_column(&arrow->appender, &table->root, retains_capacity);
    table->size = 0;
    *table_index = table->index;
    return has_rows;
}

/* Returns true with a record batch, or for a pause, which leaves `batch` released. Returns false at
 * the end or on failure. */
static bool export_next_batch(ctk_arrow *arrow, size_t *table_index, struct ArrowArray *batch)
{
    const size_t table_count = arrow->catalog.list.count;
    for (size_t batch_count = 0; arrow->failure.status == CTK_OK;) {
        if (arrow->unflushed_count) {
            struct ctk_arrow_table *table =
                arrow->catalog.list.items[table_count - arrow->unflushed_count--];
            if (export_table(arrow, table, false, table_index, batch))
                return true;
        } else if (arrow->appender.allocated_size > MAX_ALLOCATED_SIZE) {
            arrow->unflushed_count = table_count;
        } else if (arrow->pending_tables.count) {
            struct ctk_arrow_table *table =
                arrow->pending_tables.items[arrow->pending_tables.count - 1];
            if (!append_slice(arrow, table))
                record_append_failure(arrow, table);
            else if (table->root.length == arrow->batch_rows || table->size >= BATCH_SIZE_THRESHOLD)
                return export_table(arrow, table, true, table_index, batch);
        } else if (arrow->has_ended) {
            break;
        } else if (arrow->pauses && batch_count++ == BATCHES_PER_PAUSE) {
            return true;
        } else {
            read_batch(arrow);
        }
    }
    return false;
}

bool ctk_arrow_next(ctk_arrow *arrow, size_t *table, struct ArrowArray *batch, ctk_error *error)
{
    batch->release = nullptr;
    bool has_more = export_next_batch(arrow, table, batch);
    error->status = arrow->failure.status;
    if (error->status != CTK_OK)
        *error = arrow->failure;
    return has_more;
}
