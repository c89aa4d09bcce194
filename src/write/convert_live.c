/* ctk_convert for live input.
 *
 * The output is readable while it is written: a trace has its final path from the start, its
 * metadata is updated before the packets that need it, and packets are flushed whenever the input
 * is idle. Chunks are copied from the iterator's chunk callback. With an event limit, which applies
 * in time order, a chunk is pending until the merge has delivered its events. */
#include "write/output_trace.h"

#include <stdlib.h>

struct live_stream {
    struct ctk_stream_copy copy;     /* its `stream` is null before the first chunk */
    struct ctk_chunk *pending_chunk; /* or null */
    size_t merged_count;             /* events of that chunk that the merge has delivered */
};

struct live_conversion {
    struct ctk_destination *destination;
    CTK_VECTOR(struct ctk_output_trace *) outputs; /* by the index of a group's first trace */
    CTK_VECTOR(struct live_stream) streams;
    ctk_status status;
    ctk_error error;
};

static ctk_status flush_streams(struct live_conversion *conversion)
{
    for (size_t i = 0; i < conversion->streams.count; i++)
        if (conversion->streams.items[i].copy.stream &&
            ctk_flush_stream_copy(&conversion->streams.items[i].copy, &conversion->error) != CTK_OK)
            return conversion->error.status;
    return CTK_OK;
}

static ctk_status add_new_traces(struct live_conversion *conversion)
{
    struct ctk_destination *destination = conversion->destination;
    const struct ctk_source *source = &destination->trace_set->source;
    if (conversion->outputs.count == source->traces.count)
        return CTK_OK;
    if (ctk_check_destination(destination) != CTK_OK || flush_streams(conversion) != CTK_OK)
        return conversion->error.status;
    for (size_t i = conversion->outputs.count; i < source->traces.count; i++) {
        const struct ctk_trace *trace = &source->traces.items[i];
        if (!CTK_TRY_PUSH(nullptr, conversion->outputs, nullptr))
            return ctk_fail_memory(&conversion->error);
        struct ctk_output_trace **output = &conversion->outputs.items[trace->group];
        bool is_added = *output ? ctk_extend_output_trace(*output, trace) == CTK_OK
                                : (*output = ctk_open_output_trace(destination, i)) &&
                                      ctk_publish_output_trace(*output) == CTK_OK;
        if (!is_added)
            return conversion->error.status;
    }
    return CTK_OK;
}

static ctk_status copy_chunk(struct live_conversion *conversion, const struct ctk_chunk *chunk,
                             size_t index)
{
    const struct ctk_destination *destination = conversion->destination;
    if (add_new_traces(conversion) != CTK_OK)
        return conversion->error.status;
    const struct ctk_stream *stream = &destination->trace_set->source.streams.items[index];
    struct ctk_stream_copy *copy = &conversion->streams.items[index].copy;
    if (ctk_update_output_trace_access(conversion->outputs.items[stream->group]) != CTK_OK)
        return conversion->error.status;
    if (!copy->stream)
        *copy = ctk_start_stream_copy(conversion->outputs.items[stream->group], stream->ranges);
    copy->classes = destination->classes.items;
    return copy->stream ? ctk_copy_chunk(copy, chunk,
                                         ctk_iterator_get_live_cursor(destination->iterator, index),
                                         &conversion->error)
                        : conversion->error.status;
}

static void copy_pending_chunk(struct live_conversion *conversion, size_t index)
{
    struct live_stream *stream = &conversion->streams.items[index];
    if (!stream->pending_chunk || conversion->status != CTK_OK)
        return;
    conversion->status = copy_chunk(conversion, stream->pending_chunk, index);
    stream->pending_chunk = nullptr;
}

static void handle_chunk(void *context, struct ctk_chunk *chunk, const struct ctk_cursor *cursor)
{
    struct live_conversion *conversion = context;
    size_t index = cursor->stream_index;
    while (conversion->status == CTK_OK && conversion->streams.count <= index)
        if (!CTK_TRY_PUSH(nullptr, conversion->streams, (struct live_stream){}))
            conversion->status = ctk_fail_memory(&conversion->error);
    if (conversion->status != CTK_OK)
        return;
    /* The merge has consumed the previous chunk, which remains valid as long as the batch. */
    copy_pending_chunk(conversion, index);
    struct live_stream *stream = &conversion->streams.items[index];
    *stream = (struct live_stream){.copy = stream->copy, .pending_chunk = chunk};
    if (chunk->events.count &&
        ctk_iterator_get_limit(conversion->destination->iterator) != UINT64_MAX)
        return;
    copy_pending_chunk(conversion, index);
    /* The events have been copied, so the merge can skip them. One remains, before which it
     * delivers the chunk's diagnostics. */
    for (size_t i = 0; i < chunk->diagnostics.list.count; i++)
        chunk->diagnostics.list.items[i].index = 0;
    chunk->events.count = CTK_MIN(chunk->events.count, 1);
}

static void count_merged_events(struct live_conversion *conversion, const ctk_batch *batch)
{
    for (size_t i = 0;
         conversion->status == CTK_OK && conversion->streams.items && i < batch->count; i++) {
        size_t index = batch->events[i]->packet->stream_index;
        struct live_stream *stream = &conversion->streams.items[index];
        const struct ctk_chunk *chunk = stream->pending_chunk;
        if (chunk && batch->events[i] == &chunk->events.items[stream->merged_count] &&
            ++stream->merged_count == chunk->events.count)
            copy_pending_chunk(conversion, index);
    }
}

/* Copies the merged part of each pending chunk, within which the limit was reached. */
static void copy_partial_chunks(struct live_conversion *conversion)
{
    for (size_t i = 0; conversion->status == CTK_OK && i < conversion->streams.count; i++) {
        const struct live_stream *stream = &conversion->streams.items[i];
        if (stream->pending_chunk)
            stream->pending_chunk->events.count = stream->merged_count;
        copy_pending_chunk(conversion, i);
    }
}

static void read_until_end(struct live_conversion *conversion, ctk_error *error)
{
    const struct ctk_destination *destination = conversion->destination;
    ctk_reader *reader = destination->reader;
    struct ctk_iterator *iterator = destination->iterator;
    ctk_iterator_set_chunk_callback(iterator,
                                    (struct ctk_chunk_callback){handle_chunk, conversion});
    for (ctk_batch batch; conversion->status == CTK_OK &&
                          !ctk_iterator_has_reached_limit(iterator) &&
                          ctk_reader_next(reader, &batch, error);) {
        ctk_report_diagnostics(destination->listener, batch.notices, batch.notice_count);
        count_merged_events(conversion, &batch);
        if (conversion->status == CTK_OK && ctk_iterator_is_idle(iterator))
            conversion->status = add_new_traces(conversion) == CTK_OK ? flush_streams(conversion)
                                                                      : conversion->error.status;
    }
    if (error->status == CTK_OK)
        copy_partial_chunks(conversion);
    /* The callback's context is about to go out of scope. */
    ctk_iterator_finish(iterator);
}

ctk_status ctk_convert_live_input(struct ctk_destination *destination)
{
    ctk_error *error = destination->error;
    if (ctk_require_unstarted(destination->iterator, error) != CTK_OK)
        return error->status;
    struct live_conversion conversion = {.destination = destination};
    destination->error = &conversion.error;
    error->status = CTK_OK;
    read_until_end(&conversion, error);
    ctk_status status = conversion.status;
    for (size_t i = 0; i < conversion.streams.count; i++)
        if (conversion.streams.items[i].copy.stream)
            status = ctk_finish_stream_copy(&conversion.streams.items[i].copy, status,
                                            &conversion.error);
    for (size_t i = 0; i < conversion.outputs.count; i++)
        if (conversion.outputs.items[i])
            status = ctk_close_output_trace(conversion.outputs.items[i], status);
    free(conversion.streams.items);
    free(conversion.outputs.items);
    destination->error = error;
    if (status != CTK_OK)
        *error = conversion.error;
    return error->status;
}
