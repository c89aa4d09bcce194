/* Arrow's C stream interface, over an export of one table. */
#include "base/error.h"

#include <ctfkit/arrow.h>
#include <errno.h>
#include <stdlib.h>

struct stream_state {
    ctk_arrow *arrow;
    ctk_error error;
};

static int get_error_number(const ctk_error *error)
{
    return error->status == CTK_OK           ? 0
           : error->status == CTK_ERR_MEMORY ? ENOMEM
           : error->system_error             ? error->system_error
                                             : EINVAL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    struct stream_state *state = stream->private_data;
    state->error.status = ctk_arrow_schema(state->arrow, 0, schema, &state->error);
    return get_error_number(&state->error);
}

static int get_next_batch(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    struct stream_state *state = stream->private_data;
    size_t table;
    /* Skip pauses: a consumer would interpret their released batch as the end of the stream. */
    while (ctk_arrow_next(state->arrow, &table, batch, &state->error) && !batch->release)
        ;
    return get_error_number(&state->error);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    const struct stream_state *state = stream->private_data;
    return state->error.status == CTK_OK ? nullptr : state->error.message;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    struct stream_state *state = stream->private_data;
    ctk_arrow_close(state->arrow);
    free(state);
    stream->release = nullptr;
}

ctk_status ctk_arrow_stream(ctk_reader *reader, const ctk_arrow_options *options,
                            const ctk_listener *listener, struct ArrowArrayStream *stream,
                            ctk_error *error)
{
    stream->release = nullptr;
    struct stream_state *state = calloc(1, sizeof *state);
    if (!state)
        return ctk_fail_memory(error);
    *stream = (struct ArrowArrayStream){
        .get_schema = get_schema,
        .get_next = get_next_batch,
        .get_last_error = get_last_error,
        .release = release_stream,
        .private_data = state,
    };
    state->arrow = ctk_arrow_open(reader, options, listener, error);
    size_t table_count = 0;
    while (state->arrow && ctk_arrow_table_name(state->arrow, table_count))
        table_count++;
    if (table_count == 1)
        return CTK_OK;
    if (state->arrow)
        ctk_fail(error, CTK_ERR_ARGUMENT,
                 "the selected events form %s, but an Arrow stream holds one",
                 ctk_format_quantity(table_count, "table").text);
    release_stream(stream);
    return error->status;
}
