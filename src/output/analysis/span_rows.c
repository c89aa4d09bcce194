#include "output/analysis/span_rows.h"

#include "read/reader.h"

static const struct ctk_span_column span_columns[] = {
    {"kind", CTK_SPAN_CELL_TEXT},
    {"name", CTK_SPAN_CELL_TEXT},
    {"host", CTK_SPAN_CELL_TEXT},
    {"tid", CTK_SPAN_CELL_UNSIGNED},
    {"pid", CTK_SPAN_CELL_UNSIGNED},
    {"thread_name", CTK_SPAN_CELL_TEXT},
    {"cpu", CTK_SPAN_CELL_UNSIGNED},
    {"begin", CTK_SPAN_CELL_TIME},
    {"duration_ns", CTK_SPAN_CELL_UNSIGNED},
    {"self_ns", CTK_SPAN_CELL_UNSIGNED},
    {"depth", CTK_SPAN_CELL_UNSIGNED},
    {"is_complete", CTK_SPAN_CELL_BOOLEAN},
    {"fields", CTK_SPAN_CELL_JSON},
    {"end_fields", CTK_SPAN_CELL_JSON},
};

static const struct ctk_span_column state_columns[] = {
    {"host", CTK_SPAN_CELL_TEXT},
    {"tid", CTK_SPAN_CELL_UNSIGNED},
    {"pid", CTK_SPAN_CELL_UNSIGNED},
    {"name", CTK_SPAN_CELL_TEXT},
    {"state", CTK_SPAN_CELL_TEXT},
    {"begin", CTK_SPAN_CELL_TIME},
    {"duration_ns", CTK_SPAN_CELL_UNSIGNED},
    {"cpu", CTK_SPAN_CELL_UNSIGNED},
    {"waker_tid", CTK_SPAN_CELL_UNSIGNED},
    {"reason", CTK_SPAN_CELL_TEXT},
};

static_assert(CTK_COUNT(span_columns) <= CTK_MAX_SPAN_COLUMNS &&
              CTK_COUNT(state_columns) <= CTK_MAX_SPAN_COLUMNS);

struct row_consumer {
    ctk_span_row_callback *callback;
    void *context;
};

/* The cell is null if `text` is null or empty. */
static struct ctk_span_cell make_text_cell(const char *text)
{
    return (struct ctk_span_cell){.is_null = !text || !*text, .text = text};
}

static struct ctk_span_cell make_number_cell(uint64_t number, bool is_known)
{
    return (struct ctk_span_cell){.is_null = !is_known, .number = is_known ? number : 0};
}

static struct ctk_span_cell make_id_cell(uint64_t id)
{
    return make_number_cell(id, id != 0);
}

static bool deliver_span_row(void *context, const ctk_span_record *span)
{
    const struct row_consumer *consumer = context;
    const struct ctk_span_cell cells[] = {
        make_text_cell(ctk_get_span_kind_name(span->kind)),
        {.text = span->name},
        make_text_cell(span->thread.host),
        make_id_cell(span->thread.tid),
        make_id_cell(span->thread.pid),
        make_text_cell(span->thread.name),
        {.number = span->cpu},
        {.number = (uint64_t)span->begin},
        make_number_cell(span->duration, span->is_complete),
        make_number_cell(span->self_duration, span->is_complete),
        {.number = span->depth},
        {.number = span->is_complete},
        make_text_cell(span->fields),
        make_text_cell(span->end_fields),
    };
    static_assert(CTK_COUNT(cells) == CTK_COUNT(span_columns));
    return consumer->callback(consumer->context, cells);
}

static bool deliver_state_row(void *context, const ctk_thread_state_record *state)
{
    const struct row_consumer *consumer = context;
    const struct ctk_span_cell cells[] = {
        make_text_cell(state->thread.host),
        make_id_cell(state->thread.tid),
        make_id_cell(state->thread.pid),
        make_text_cell(state->thread.name),
        make_text_cell(ctk_get_thread_state_name(state->state)),
        {.number = (uint64_t)state->begin},
        {.number = state->duration},
        make_number_cell((uint64_t)state->cpu, state->cpu >= 0),
        make_id_cell(state->waker_tid),
        make_text_cell(state->reason),
    };
    static_assert(CTK_COUNT(cells) == CTK_COUNT(state_columns));
    return consumer->callback(consumer->context, cells);
}

const struct ctk_span_table *ctk_get_span_table(const ctk_span_options *options)
{
    static const struct ctk_span_table spans = {"spans", CTK_COUNT(span_columns), span_columns};
    static const struct ctk_span_table states = {"thread_states", CTK_COUNT(state_columns),
                                                 state_columns};
    ctk_span_options copy;
    ctk_copy_options(&copy, sizeof copy, options);
    return copy.exports_thread_states ? &states : &spans;
}

ctk_status ctk_read_span_rows(ctk_reader *reader, const ctk_span_options *options,
                              ctk_span_row_callback *callback, void *context,
                              const ctk_listener *listener, ctk_error *error)
{
    struct row_consumer consumer = {callback, context};
    ctk_span_options copy;
    ctk_copy_options(&copy, sizeof copy, options);
    copy.size = sizeof copy;
    copy.formats_fields = true;
    return copy.exports_thread_states
               ? ctk_read_thread_states(reader, &copy, deliver_state_row, &consumer, listener,
                                        error)
               : ctk_read_spans(reader, &copy, deliver_span_row, &consumer, listener, error);
}
