/* ctk_convert for files: each trace group becomes an output trace.
 *
 * Nothing is merged. Each stream is copied by a job on the thread pool. The jobs form a ring, and
 * the calling thread finishes them in stream order, so that diagnostics have the same order for any
 * thread count. A job returns when it has much progress or many diagnostics to report; the calling
 * thread then reports them and runs the rest of the job itself. */
#include "decode/number.h"
#include "write/output_trace.h"

#include <stdlib.h>

static constexpr size_t WINDOW_SIZE = 64 << 10;
static constexpr size_t PREFETCH_CHUNK_COUNT = 4; /* enough work to justify waking a thread */
static constexpr uint64_t MAX_UNREPORTED_BYTES = 64 << 20;
static constexpr size_t MAX_UNREPORTED_DIAGNOSTICS = 1024;
static constexpr size_t JOBS_PER_THREAD = 2;

struct chunk_batch {
    struct ctk_chunk items[PREFETCH_CHUNK_COUNT];
    size_t count, consumed_count;
};

/* With fewer streams than threads, the next chunks are framed while the previous ones are copied.
 * Their window size is unchanged, because recovery from corruption depends on it. */
struct prefetcher {
    struct ctk_task task;
    struct ctk_cursor *cursor;
    struct ctk_pool *pool; /* null if prefetching is off */
    struct chunk_batch ready, prefetched;
    bool is_submitted;
};

struct job {
    struct ctk_task task;
    struct prefetcher prefetcher;
    struct ctk_output_trace *output;
    struct ctk_cursor cursor;
    struct ctk_chunk chunk;
    struct ctk_stream_copy copy;
    struct ctk_diagnostics diagnostics;
    uint64_t progress;
    ctk_error error;
};

struct conversion {
    struct ctk_destination destination;
    struct ctk_time_range *ranges;
    uint64_t *event_limits; /* for each stream; null without a limit */
    struct job *jobs;
    size_t job_count, started_count, finished_count;
    uint64_t progress;
    struct ctk_anomalies anomalies;
};

static bool has_next_chunk(const struct ctk_chunk *chunk)
{
    return !chunk->is_last && !chunk->out_of_memory;
}

static void prefetch_chunks(struct ctk_task *task)
{
    struct prefetcher *prefetcher = (struct prefetcher *)task;
    struct chunk_batch *prefetched = &prefetcher->prefetched;
    prefetched->count = prefetched->consumed_count = 0;
    do
        ctk_cursor_fill(prefetcher->cursor, &prefetched->items[prefetched->count++], WINDOW_SIZE);
    while (prefetched->count < PREFETCH_CHUNK_COUNT &&
           has_next_chunk(&prefetched->items[prefetched->count - 1]));
}

static void swap_batches(struct prefetcher *prefetcher)
{
    if (prefetcher->is_submitted)
        ctk_pool_wait(prefetcher->pool, &prefetcher->task);
    else
        prefetch_chunks(&prefetcher->task);
    struct chunk_batch consumed = prefetcher->ready;
    prefetcher->ready = prefetcher->prefetched;
    prefetcher->prefetched = consumed;
    prefetcher->is_submitted =
        has_next_chunk(&prefetcher->ready.items[prefetcher->ready.count - 1]);
    if (prefetcher->is_submitted)
        ctk_pool_submit(prefetcher->pool, &prefetcher->task);
}

static void read_next_chunk(struct job *job)
{
    if (!job->prefetcher.pool) {
        ctk_cursor_fill(&job->cursor, &job->chunk, WINDOW_SIZE);
        return;
    }
    struct chunk_batch *ready = &job->prefetcher.ready;
    if (ready->consumed_count == ready->count)
        swap_batches(&job->prefetcher);
    struct ctk_chunk consumed = job->chunk;
    job->chunk = ready->items[ready->consumed_count];
    ready->items[ready->consumed_count++] = consumed;
}

static void run_job(struct ctk_task *task)
{
    struct job *job = (struct job *)task;
    struct ctk_chunk *chunk = &job->chunk;
    ctk_status status;
    do {
        read_next_chunk(job);
        ctk_diagnostics_append(&job->diagnostics, &chunk->diagnostics);
        job->progress += chunk->progress;
        status = chunk->out_of_memory || job->diagnostics.out_of_memory
                     ? ctk_fail_reading(&job->output->destination->trace_set->source, &job->error)
                     : ctk_copy_chunk(&job->copy, chunk, &job->cursor, &job->error);
    } while (status == CTK_OK && !chunk->is_last && job->progress < MAX_UNREPORTED_BYTES &&
             job->diagnostics.list.count < MAX_UNREPORTED_DIAGNOSTICS);
    job->error.status = chunk->is_last || status != CTK_OK
                            ? ctk_finish_stream_copy(&job->copy, status, &job->error)
                            : CTK_OK;
    chunk->is_last |= job->error.status != CTK_OK;
}

/* Closes `output` when its last reference is released. */
static ctk_status release_output(struct ctk_output_trace *output, ctk_status status)
{
    return --output->reference_count ? status : ctk_close_output_trace(output, status);
}

/* Completes the oldest job, or abandons it if `status` is a failure. Returns the new status. */
static ctk_status finish_job(struct conversion *conversion, ctk_status status)
{
    struct job *job = &conversion->jobs[conversion->finished_count++ % conversion->job_count];
    for (ctk_pool_wait(conversion->destination.trace_set->pool, &job->task); status == CTK_OK;
         run_job(&job->task)) {
        ctk_report_diagnostics(conversion->destination.listener, job->diagnostics.list.items,
                               job->diagnostics.list.count);
        ctk_diagnostics_clear(&job->diagnostics);
        conversion->progress += job->progress;
        job->progress = 0;
        ctk_report_progress(conversion->destination.listener, conversion->progress,
                            conversion->destination.trace_set->size);
        status = job->error.status;
        if (status != CTK_OK)
            *conversion->destination.error = job->error;
        if (job->chunk.is_last)
            break;
    }
    ctk_pool_cancel(conversion->destination.trace_set->pool, &job->prefetcher.task);
    job->prefetcher.is_submitted = false;
    job->prefetcher.ready.consumed_count = job->prefetcher.ready.count;
    if (!job->chunk.is_last)
        ctk_finish_stream_copy(&job->copy, status, &job->error);
    ctk_cursor_add_anomalies(&job->cursor, &conversion->anomalies);
    return release_output(job->output, status);
}

static ctk_status start_job(struct conversion *conversion, struct ctk_output_trace *output,
                            size_t index, bool *has_skipped_file)
{
    const struct ctk_stream *stream =
        &conversion->destination.trace_set->source.streams.items[index];
    /* A stream without a valid packet gets no job and is reported at once, so the jobs of earlier
     * streams must finish first. */
    size_t max_running_count = stream->ranges->stream_class ? conversion->job_count - 1 : 0;
    while (conversion->started_count - conversion->finished_count > max_running_count)
        if (finish_job(conversion, CTK_OK) != CTK_OK)
            return conversion->destination.error->status;
    struct job *job = &conversion->jobs[conversion->started_count % conversion->job_count];
    if (!ctk_iterator_selects_stream(conversion->destination.iterator, index))
        return CTK_OK;
    ctk_cursor_free(&job->cursor);
    job->cursor = ctk_iterator_create_cursor(conversion->destination.iterator, index);
    ctk_cursor_seek(&job->cursor, conversion->ranges[index]);
    job->cursor.remaining_event_count =
        conversion->event_limits ? conversion->event_limits[index] : UINT64_MAX;
    /* Such a stream yields only diagnostics. */
    for (bool has_more = !stream->ranges->stream_class; has_more;
         has_more = has_next_chunk(&job->chunk)) {
        ctk_cursor_fill(&job->cursor, &job->chunk, WINDOW_SIZE);
        ctk_report_diagnostics(conversion->destination.listener, job->chunk.diagnostics.list.items,
                               job->chunk.diagnostics.list.count);
    }
    if (!stream->ranges->stream_class)
        return CTK_OK;
    job->copy = ctk_start_stream_copy(output, stream->ranges);
    if (!job->copy.stream)
        return conversion->destination.error->status;
    job->copy.stream->file.is_buffered = true;
    job->copy.has_pending_corruption = *has_skipped_file;
    *has_skipped_file = false;
    job->output = output;
    output->reference_count++;
    conversion->started_count++;
    ctk_pool_submit(conversion->destination.trace_set->pool, &job->task);
    return CTK_OK;
}

/* Whether `group`, whose streams start at `stream_index`, has a file without a valid packet. That
 * gets no output stream, so another stream records the loss. */
static bool has_unreadable_file(const struct ctk_destination *destination, size_t stream_index,
                                size_t group)
{
    const struct ctk_source *source = &destination->trace_set->source;
    for (size_t i = stream_index;
         i < source->streams.count && source->streams.items[i].group == group; i++) {
        const struct ctk_packet_range *range = source->streams.items[i].ranges;
        if (!range->stream_class && range->file->padding_start &&
            ctk_iterator_selects_stream(destination->iterator, i))
            return true;
    }
    return false;
}

static bool has_variable_integers(const struct ctk_schema *schema)
{
    for (size_t i = 0; schema && i < schema->event_classes.count; i++) {
        for (ctk_scope scope = CTK_PACKET_CONTEXT; scope < CTK_SCOPE_COUNT; scope++) {
            const ctk_field *root = ctk_event_class_scope(schema->event_classes.items[i], scope);
            if (root && scope != CTK_EVENT_HEADER && root->field_class->has_variable_integers)
                return true;
        }
    }
    return false;
}

static unsigned update_max_integer_bits(const struct ctk_chunk *chunk, unsigned max_bits)
{
    for (size_t i = 0; i < chunk->packets.count; i++)
        ctk_update_max_leb128_bits(&chunk->packets.items[i]->scopes[CTK_PACKET_CONTEXT], &max_bits);
    for (size_t i = 0; i < chunk->events.count; i++) {
        const ctk_event *event = &chunk->events.items[i];
        for (ctk_scope scope = CTK_COMMON_CONTEXT; scope < CTK_SCOPE_COUNT; scope++) {
            ctk_value root =
                ctk_read_event_field(event, ctk_event_class_scope(event->event_class, scope));
            ctk_update_max_leb128_bits(&root, &max_bits);
        }
    }
    return max_bits;
}

/* CTF 1.8 needs a fixed length for variable-length integers, so their values are read in an extra
 * pass. Sets `variable_bits` of the destination to the bits that the largest needs, or to 0 if
 * there is no need to know. Returns false if memory runs out. */
static bool measure_variable_integers(struct conversion *conversion, size_t stream, size_t group)
{
    const struct ctk_iterator *iterator = conversion->destination.iterator;
    const struct ctk_source *source = &conversion->destination.trace_set->source;
    bool is_needed = false;
    for (size_t i = group; conversion->destination.options.version == 1 && i < source->traces.count;
         i++)
        is_needed |= source->traces.items[i].group == group &&
                     has_variable_integers(source->traces.items[i].schema);
    unsigned max_bits = 0;
    for (; is_needed && stream < source->streams.count &&
           source->streams.items[stream].group == group;
         stream++) {
        if (!ctk_iterator_selects_stream(iterator, stream))
            continue;
        struct ctk_cursor cursor = ctk_iterator_create_cursor(iterator, stream);
        struct ctk_chunk chunk = {};
        ctk_cursor_seek(&cursor, conversion->ranges[stream]);
        do {
            ctk_cursor_fill(&cursor, &chunk, WINDOW_SIZE);
            max_bits = update_max_integer_bits(&chunk, max_bits);
        } while (has_next_chunk(&chunk));
        bool out_of_memory = chunk.out_of_memory;
        ctk_cursor_free(&cursor);
        ctk_chunk_free(&chunk);
        if (out_of_memory)
            return false;
    }
    conversion->destination.variable_bits = max_bits;
    return true;
}

static ctk_status convert_groups(struct conversion *conversion)
{
    const struct ctk_source *source = &conversion->destination.trace_set->source;
    ctk_status status = CTK_OK;
    size_t stream = 0;
    for (size_t group = 0; status == CTK_OK && group < source->traces.count; group++) {
        if (source->traces.items[group].group != group || !source->traces.items[group].schema)
            continue;
        if (!measure_variable_integers(conversion, stream, group)) {
            status = ctk_fail_memory(conversion->destination.error);
            break;
        }
        struct ctk_output_trace *output = ctk_open_output_trace(&conversion->destination, group);
        if (!output) {
            status = conversion->destination.error->status;
            break;
        }
        output->reference_count = 1;
        bool has_skipped_file = has_unreadable_file(&conversion->destination, stream, group);
        for (; status == CTK_OK && stream < source->streams.count &&
               source->streams.items[stream].group == group;
             stream++)
            status = start_job(conversion, output, stream, &has_skipped_file);
        status = release_output(output, status);
    }
    while (conversion->finished_count < conversion->started_count)
        status = finish_job(conversion, status);
    struct ctk_diagnostics *diagnostics = &conversion->jobs->diagnostics;
    ctk_diagnostics_clear(diagnostics);
    ctk_report_anomalies(&conversion->anomalies, diagnostics);
    ctk_report_diagnostics(conversion->destination.listener, diagnostics->list.items,
                           diagnostics->list.count);
    return status;
}

/* The event limit applies in time order, so a merge pass counts each stream's share of it. */
static ctk_status distribute_limit(struct conversion *conversion)
{
    struct ctk_iterator *iterator = conversion->destination.iterator;
    if (ctk_iterator_get_limit(iterator) == UINT64_MAX)
        return CTK_OK;
    conversion->event_limits = calloc(conversion->destination.trace_set->source.streams.count + 1,
                                      sizeof *conversion->event_limits);
    if (!conversion->event_limits)
        return ctk_fail_memory(conversion->destination.error);
    ctk_iterator_rewind(iterator);
    for (ctk_batch batch;
         ctk_reader_next(conversion->destination.reader, &batch, conversion->destination.error);)
        for (size_t i = 0; i < batch.count; i++)
            conversion->event_limits[batch.events[i]->packet->stream_index]++;
    ctk_iterator_rewind(iterator);
    return conversion->destination.error->status;
}

static void free_job(struct job *job)
{
    ctk_cursor_free(&job->cursor);
    ctk_chunk_free(&job->chunk);
    for (size_t i = 0; i < PREFETCH_CHUNK_COUNT; i++) {
        ctk_chunk_free(&job->prefetcher.ready.items[i]);
        ctk_chunk_free(&job->prefetcher.prefetched.items[i]);
    }
    ctk_diagnostics_free(&job->diagnostics);
}

static ctk_status convert_files(struct conversion *conversion)
{
    const struct ctk_trace_set *trace_set = conversion->destination.trace_set;
    ctk_error *error = conversion->destination.error;
    ctk_report_diagnostics(conversion->destination.listener,
                           trace_set->source.diagnostics.list.items,
                           trace_set->source.diagnostics.list.count);
    conversion->ranges = ctk_iterator_get_stream_ranges(conversion->destination.iterator, error);
    if (!conversion->ranges)
        return error->status;
    conversion->job_count = (size_t)JOBS_PER_THREAD * ctk_pool_get_job_count(trace_set->pool);
    conversion->jobs = calloc(conversion->job_count, sizeof *conversion->jobs);
    bool has_idle_threads =
        trace_set->source.streams.count < ctk_pool_get_job_count(trace_set->pool);
    for (size_t i = 0; conversion->jobs && i < conversion->job_count; i++)
        conversion->jobs[i] = (struct job){
            .task = {run_job},
            .prefetcher = {.task = {prefetch_chunks},
                           .cursor = &conversion->jobs[i].cursor,
                           .pool = has_idle_threads ? trace_set->pool : nullptr},
        };
    ctk_status status = conversion->jobs ? distribute_limit(conversion) : ctk_fail_memory(error);
    if (conversion->jobs && status == CTK_OK)
        status = convert_groups(conversion);
    for (size_t i = 0; conversion->jobs && i < conversion->job_count; i++)
        free_job(&conversion->jobs[i]);
    free(conversion->jobs);
    free(conversion->ranges);
    free(conversion->event_limits);
    return status;
}

ctk_status ctk_convert(ctk_reader *reader, const char *path, const ctk_convert_options *options,
                       const ctk_listener *listener, ctk_error *error)
{
    const struct ctk_trace_set *trace_set = ctk_get_trace_set(reader);
    struct conversion conversion = {.destination = {
                                        .reader = reader,
                                        .trace_set = trace_set,
                                        .iterator = ctk_get_iterator(reader),
                                        .path = path,
                                        .listener = listener,
                                        .error = error,
                                    }};
    ctk_copy_options(&conversion.destination.options, sizeof conversion.destination.options,
                     options);
    if (!conversion.destination.options.coding.key && !conversion.destination.options.decrypts)
        conversion.destination.options.coding.key = trace_set->options.key;
    if (ctk_check_destination(&conversion.destination) != CTK_OK)
        return error->status;
    if (ctk_is_path_followed(trace_set, path))
        return ctk_fail(error, CTK_ERR_ARGUMENT, "%s: this is within what is being followed", path);
    ctk_reader_release_batch(reader);
    ctk_status status = ctk_locate_selected_events(ctk_get_iterator(reader), error);
    if (status == CTK_OK)
        status = ctk_reader_is_live(reader) ? ctk_convert_live_input(&conversion.destination)
                                            : convert_files(&conversion);
    ctk_forget_located_events(ctk_get_iterator(reader));
    free(conversion.destination.classes.items);
    return status;
}
