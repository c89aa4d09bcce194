/* The output pipeline. The caller's thread reads batches, the thread pool formats them, and the
 * caller's thread writes the results in order. */
#ifndef CTK_OUTPUT_PIPELINE_H
#define CTK_OUTPUT_PIPELINE_H

#include "base/buffer.h"
#include "decode/value.h"
#include "output/program.h"
#include "read/reader.h"

/* One batch of events, with the buffers for formatting it. */
struct ctk_format_job {
    const ctk_event *const *next, *const *end; /* the events that remain to be formatted */
    /* One entry for each address field of those events, in order. The format advances it along with
     * `next`. Null without symbolization. */
    const struct ctk_symbol_info *const *symbol_infos;
    /* By event class index. Valid only if `symbol_infos` is not null. */
    const struct ctk_address_fields *const *address_fields;
    /* Of the last event before `next` that has a time; CTK_NO_TIME if there is none. */
    int64_t previous_time;
    uint64_t previous_cycles;
    struct ctk_buffer buffer;         /* the output */
    struct ctk_buffer scratch_buffer; /* for intermediate results */
    /* These two are initially zeroed, and persist when the job is reused for another batch. */
    void *format_state;
    struct ctk_packet_text *packet_texts; /* indexed by stream index & `stream_mask` */
    size_t stream_mask;
    const struct ctk_batch_store *store; /* the batch; `next` points into its `events` */
};

/* `format_events` should return once its output reaches this size, because a few small events can
 * produce a very large output. The pipeline writes that output, and calls it again. */
constexpr ptrdiff_t CTK_JOB_OUTPUT_THRESHOLD = 4 << 20;

struct ctk_format {
    /* Formats events from `job->next` to the start of `job->buffer`, and advances `job->next`. Runs
     * on any thread. Returns the end of the output, or null if memory ran out or the buffer's drain
     * failed. After a failure it may be called again from the first event of the job. */
    char *(*format_events)(struct ctk_format *format, struct ctk_format_job *job);
    /* `job->format_state` has `state_size` bytes, followed by `stream_state_size` bytes for each
     * entry of `job->packet_texts`. */
    size_t state_size, stream_state_size;
    /* Optional. Receives the output instead of the descriptor: complete events, in order, on the
     * caller's thread. */
    ctk_status (*consume_output)(struct ctk_format *format, ctk_bytes bytes, ctk_error *error);
    /* Optional. Called for each job before `format_events`, in order, on the caller's thread.
     * Returns false if memory ran out. */
    bool (*prepare_job)(struct ctk_format *format, struct ctk_format_job *job,
                        const struct ctk_batch_store *store);
    /* Optional. Called when live input has added event classes, while no job is running. */
    ctk_status (*add_classes)(struct ctk_format *format, ctk_error *error);
};

/* Formats the remaining events of `reader` and writes them to `descriptor`. Extends `programs` as
 * event classes are added. Returns the first error; if reading fails, the events before the failure
 * are still written. */
ctk_status ctk_run_pipeline(ctk_reader *reader, struct ctk_format *format,
                            struct ctk_program_cache *programs, int descriptor,
                            const ctk_listener *listener, ctk_error *error);

constexpr size_t CTK_PACKET_TEXT_SIZE = 224;

/* A cache entry: the output that is identical for all events of a packet. */
struct ctk_packet_text {
    uint64_t packet_key; /* 0 if the entry is empty */
    uint32_t stream_index, size;
    char text[CTK_PACKET_TEXT_SIZE];
};

/* Stores the text from `offset` in `buffer` to `end`. Does nothing if the text exceeds
 * CTK_PACKET_TEXT_SIZE or the buffer has been drained. */
void ctk_cache_packet_text(struct ctk_packet_text *cached, const struct ctk_packet *packet,
                           const struct ctk_buffer *buffer, size_t offset, const char *end);

/* Returns the cache entry for the stream of `packet`. It may hold the text of another packet. */
CTK_INLINE struct ctk_packet_text *ctk_get_packet_text(const struct ctk_format_job *job,
                                                       const struct ctk_packet *packet)
{
    return &job->packet_texts[packet->stream_index & job->stream_mask];
}

CTK_INLINE bool ctk_has_packet_text(const struct ctk_packet_text *cached,
                                    const struct ctk_packet *packet)
{
    return cached->packet_key == packet->key && cached->stream_index == packet->stream_index;
}

/* Implements `format_events` with a call to `put_event` for each event. `put_event` should be
 * inline, and returns the end of its output, or null on failure. */
CTK_INLINE char *ctk_format_events(void *context, struct ctk_format_job *job,
                                   char *(*put_event)(void *context, struct ctk_format_job *,
                                                      char *out, const ctk_event *))
{
    struct ctk_buffer *buffer = &job->buffer;
    char *out = ctk_buffer_reserve(buffer, buffer->data, 0);
    const ctk_event *const *next = job->next, *const *end = job->end;
    while (out && next < end && out - buffer->data < CTK_JOB_OUTPUT_THRESHOLD) {
        __builtin_prefetch(ctk_get_packet_text(job, ctk_prefetch_ahead(next, end)->packet));
        out = put_event(context, job, out, *next++);
    }
    job->next = next;
    return out;
}

/* As ctk_format_events, for a batch with derived fields. `job->next` points to the event that is
 * being formatted. `put_values`, which may be null, continues the output of `put_event` with the
 * values of `job->store->derived_fields`. */
CTK_INLINE char *ctk_format_derived_events(
    void *context, struct ctk_format_job *job,
    char *(*put_event)(void *context, struct ctk_format_job *, char *out, const ctk_event *),
    char *(*put_values)(void *context, struct ctk_format_job *, char *out,
                        const ctk_derived_value *))
{
    struct ctk_buffer *buffer = &job->buffer;
    char *out = ctk_buffer_reserve(buffer, buffer->data, 0);
    for (; out && job->next < job->end && out - buffer->data < CTK_JOB_OUTPUT_THRESHOLD;
         job->next++) {
        size_t event_index = (size_t)(job->next - job->store->events);
        out = put_event(context, job, out, *job->next);
        if (out && put_values)
            out = put_values(context, job, out, ctk_get_derived_values(job->store, event_index));
    }
    return out;
}

#endif
