/* A ring of slots holds the jobs in flight. Each slot is filled with a batch, formatted by the
 * pool, and written in the order of the fills.
 *
 * The output of a very large event is drained to the descriptor while it is being formatted, which
 * is correct only after all earlier jobs have been written. A job that needs to drain before that
 * fails with `needs_restart`, and is formatted again when it is the next to be written. */
#include "output/pipeline.h"

#include "base/io.h"

#include <stdlib.h>

constexpr size_t SLOTS_PER_THREAD = 3;
constexpr size_t MAX_PACKET_TEXTS = 1024;
/* The number of streams of live input is not known in advance. */
constexpr size_t MIN_LIVE_PACKET_TEXTS = 64;

struct slot {
    struct ctk_task task; /* first, so that a task can be cast to its slot */
    struct ctk_format *format;
    struct ctk_format_job job;
    const char *output_end; /* the result of `format_events` */
    struct ctk_batch_store store;
    struct pipeline *pipeline;
    struct ctk_drain drain;
    bool is_next_to_write, needs_restart;
    ctk_status drain_status;
    int64_t initial_time; /* the job's `previous_time` before formatting */
    uint64_t initial_cycles;
};

struct pipeline {
    const struct ctk_trace_set *trace_set;
    struct ctk_iterator *iterator;
    struct ctk_program_cache *programs;
    int descriptor;
    const ctk_listener *listener;
    ctk_error *error;
    int64_t latest_time; /* of the last event that has been read */
    uint64_t latest_cycles;
};

static void format_slot(struct ctk_task *task)
{
    struct slot *slot = (struct slot *)task;
    slot->job.buffer.has_drained = false;
    slot->output_end = slot->format->format_events(slot->format, &slot->job);
}

static void rewind_job(struct slot *slot)
{
    struct ctk_format_job *job = &slot->job;
    job->store = &slot->store;
    job->next = slot->store.events;
    job->end = job->next + slot->store.count;
    job->symbol_infos = slot->store.symbol_infos.items;
    job->address_fields = slot->store.address_fields;
    job->previous_time = slot->initial_time;
    job->previous_cycles = slot->initial_cycles;
    slot->needs_restart = false;
}

static ctk_status add_new_classes(struct pipeline *pipeline, struct ctk_format *format)
{
    size_t count = pipeline->trace_set->event_classes.count;
    if (count == pipeline->programs->count)
        return CTK_OK;
    if (!ctk_program_cache_grow(pipeline->programs, count))
        return ctk_fail_memory(pipeline->error);
    return format->add_classes ? format->add_classes(format, pipeline->error) : CTK_OK;
}

/* Reads the next batch and submits its job. Returns false at the end of the input or on failure. */
static bool start_slot(struct pipeline *pipeline, struct slot *slot)
{
    if (!ctk_iterator_fill(pipeline->iterator, &slot->store, pipeline->error) ||
        add_new_classes(pipeline, slot->format) != CTK_OK)
        return false;
    struct ctk_format_job *job = &slot->job;
    slot->initial_time = pipeline->latest_time;
    slot->initial_cycles = pipeline->latest_cycles;
    slot->is_next_to_write = false;
    rewind_job(slot);
    /* Events without timestamps are merged before all others, so the last event has the latest
     * time. */
    if (slot->store.count) {
        pipeline->latest_time = job->end[-1]->timestamp;
        pipeline->latest_cycles = job->end[-1]->cycles;
    }
    if (slot->format->prepare_job && !slot->format->prepare_job(slot->format, job, &slot->store)) {
        ctk_fail_memory(pipeline->error);
        return false;
    }
    ctk_pool_submit(pipeline->trace_set->pool, &slot->task);
    return true;
}

static ctk_status write_output(struct pipeline *pipeline, struct ctk_format *format,
                               ctk_bytes bytes)
{
    if (format->consume_output)
        return format->consume_output(format, bytes, pipeline->error);
    return ctk_write_all(pipeline->descriptor, bytes.data, bytes.size)
               ? CTK_OK
               : ctk_fail_system(pipeline->error, "can't write the output");
}

static bool drain_slot(struct ctk_drain *drain, const char *data, size_t size)
{
    struct slot *slot = (struct slot *)((char *)drain - offsetof(struct slot, drain));
    slot->needs_restart = !slot->is_next_to_write;
    if (slot->is_next_to_write)
        slot->drain_status = write_output(slot->pipeline, slot->format, (ctk_bytes){data, size});
    return slot->is_next_to_write && slot->drain_status == CTK_OK;
}

/* Waits for the slot's job, formats any events that it left, and writes the output. */
static ctk_status finish_slot(struct pipeline *pipeline, struct slot *slot)
{
    const struct ctk_format_job *job = &slot->job;
    const struct ctk_diagnostics *diagnostics = &slot->store.diagnostics;
    ctk_report_diagnostics(pipeline->listener, diagnostics->list.items, diagnostics->list.count);
    ctk_pool_wait(pipeline->trace_set->pool, &slot->task);
    slot->is_next_to_write = true;
    if (slot->needs_restart) {
        rewind_job(slot);
        format_slot(&slot->task);
    }
    for (;; format_slot(&slot->task)) {
        if (!slot->output_end)
            return slot->drain_status ? slot->drain_status : ctk_fail_memory(pipeline->error);
        ctk_bytes bytes = {job->buffer.data, (size_t)(slot->output_end - job->buffer.data)};
        if (write_output(pipeline, slot->format, bytes) != CTK_OK)
            return pipeline->error->status;
        if (job->next == job->end)
            break;
    }
    ctk_report_progress(pipeline->listener, ctk_iterator_get_progress(pipeline->iterator),
                        pipeline->trace_set->size);
    return CTK_OK;
}

static ctk_status run_jobs(struct pipeline *pipeline, struct slot *slots, size_t slot_count)
{
    /* After a read failure, the jobs that have started are still written. */
    bool has_more = true;
    for (size_t started_count = 0, finished_count = 0;; finished_count++) {
        /* Block on live input only after all earlier output has been written. */
        while (has_more && started_count - finished_count < slot_count &&
               (started_count == finished_count || ctk_iterator_is_ready(pipeline->iterator))) {
            has_more = start_slot(pipeline, &slots[started_count % slot_count]);
            started_count += has_more;
        }
        if (finished_count == started_count ||
            finish_slot(pipeline, &slots[finished_count % slot_count]) != CTK_OK)
            return pipeline->error->status;
    }
}

/* Returns a power of two. */
static size_t count_packet_texts(const struct ctk_trace_set *trace_set)
{
    size_t count = trace_set->live ? MIN_LIVE_PACKET_TEXTS : 1;
    while (count < CTK_MIN(trace_set->source.streams.count, MAX_PACKET_TEXTS))
        count *= 2;
    return count;
}

ctk_status ctk_run_pipeline(ctk_reader *reader, struct ctk_format *format,
                            struct ctk_program_cache *programs, int descriptor,
                            const ctk_listener *listener, ctk_error *error)
{
    const struct ctk_trace_set *trace_set = ctk_get_trace_set(reader);
    unsigned thread_count = ctk_pool_get_job_count(trace_set->pool);
    size_t slot_count = thread_count > 1 ? SLOTS_PER_THREAD * thread_count : 1;
    struct slot *slots = calloc(slot_count, sizeof *slots);
    size_t text_count = count_packet_texts(trace_set);
    size_t texts_size = text_count * sizeof(struct ctk_packet_text);
    size_t state_size = texts_size + format->state_size + text_count * format->stream_state_size;
    char *states = calloc(slot_count, state_size);
    if (!slots || !states) {
        free(slots);
        free(states);
        return ctk_fail_memory(error);
    }
    struct pipeline pipeline = {
        .trace_set = trace_set,
        .iterator = ctk_get_iterator(reader),
        .programs = programs,
        .descriptor = descriptor,
        .listener = listener,
        .error = error,
        .latest_time = CTK_NO_TIME,
    };
    for (size_t i = 0; i < slot_count; i++) {
        slots[i].task.run = format_slot;
        slots[i].pipeline = &pipeline;
        slots[i].drain.consume = drain_slot;
        slots[i].job.buffer.drain = format->consume_output ? nullptr : &slots[i].drain;
        slots[i].format = format;
        slots[i].job.packet_texts = (struct ctk_packet_text *)(states + i * state_size);
        slots[i].job.format_state = states + i * state_size + texts_size;
        slots[i].job.stream_mask = text_count - 1;
    }
    ctk_reader_release_batch(reader);
    ctk_status status = run_jobs(&pipeline, slots, slot_count);
    for (size_t i = 0; i < slot_count; i++)
        ctk_pool_cancel(trace_set->pool, &slots[i].task);
    for (size_t i = 0; i < slot_count; i++) {
        ctk_iterator_release(pipeline.iterator, &slots[i].store);
        ctk_free_batch_store(&slots[i].store);
        free(slots[i].job.buffer.data);
        free(slots[i].job.scratch_buffer.data);
    }
    free(slots);
    free(states);
    return status;
}

void ctk_cache_packet_text(struct ctk_packet_text *cached, const struct ctk_packet *packet,
                           const struct ctk_buffer *buffer, size_t offset, const char *end)
{
    const char *text = buffer->data + offset;
    if (buffer->has_drained || (size_t)(end - text) > CTK_PACKET_TEXT_SIZE)
        return;
    cached->packet_key = packet->key;
    cached->stream_index = (uint32_t)packet->stream_index;
    cached->size = (uint32_t)(end - text);
    memcpy(cached->text, text, cached->size);
}
