/* The records of the analysis engine: spans and thread states. See docs/span-exports.md.
 *
 * Each function reads all events of `reader`, in memory proportional to the live threads and the
 * open spans. Records arrive as they end. `options` and `listener` may be null. A function fails
 * with CTK_ERR_ARGUMENT for an invalid rule or profile, with CTK_ERR_UNSUPPORTED if a stream has no
 * clock, and otherwise as reading and writing do. */
#ifndef CTFKIT_SPANS_H
#define CTFKIT_SPANS_H

#include <ctfkit/analysis.h>
#include <ctfkit/arrow_abi.h>

/* An id is 0 if it is unknown, and a string is empty. A string may be invalid UTF-8. */
typedef struct ctk_thread_info {
    const char *host, *name;
    uint64_t tid, pid;
} ctk_thread_info;

/* Times and durations are in nanoseconds. Later versions may append members to both records. */
typedef struct ctk_span_record {
    ctk_span_kind kind;
    const char *name;
    ctk_thread_info thread; /* that began the span; for a wake-up, the one that was woken */
    uint64_t cpu;           /* on which it began */
    int64_t begin;
    /* For an incomplete span, both extend to the time at which the engine closed it. */
    uint64_t duration, self_duration;
    uint32_t depth;   /* the number of spans that enclose it */
    bool is_complete; /* both events were read, and no data between them was lost */
    /* Each is null if the event is missing. `begin_event` is a copy with the timestamp, contexts
     * and payload. It has no cycles or path, and its packet fields are absent. */
    const ctk_event *begin_event, *end_event;
    /* Their payloads as JSON objects, with `formats_fields`; otherwise null. */
    const char *fields, *end_fields;
} ctk_span_record;

typedef enum ctk_thread_state_kind {
    CTK_THREAD_STATE_UNKNOWN,
    CTK_THREAD_STATE_RUNNING,
    CTK_THREAD_STATE_RUNNABLE,
    CTK_THREAD_STATE_BLOCKED,
} ctk_thread_state_kind;

/* Returns a static string such as "running", or null if `state` is not a state. */
CTK_API const char *ctk_get_thread_state_name(ctk_thread_state_kind state);

typedef struct ctk_thread_state_record {
    ctk_thread_info thread;
    ctk_thread_state_kind state;
    int64_t begin;
    uint64_t duration;
    int64_t cpu;        /* -1 unless the thread is running */
    uint64_t waker_tid; /* of the thread that ended a blocked state; 0 if none is known */
    const char *reason; /* for that wake-up, such as "disk" or "timer"; null if unknown */
} ctk_thread_state_record;

/* Zero is the default of every option. */
typedef struct ctk_span_options {
    size_t size;                    /* sizeof this struct, as the caller compiled it */
    const ctk_model_options *model; /* may be null */
    const ctk_span_filter *filter;  /* may be null; only `min_duration` applies to thread states */
    bool formats_fields;            /* for ctk_read_spans: set `fields` and `end_fields` */
    bool exports_thread_states;     /* for the export functions: thread states instead of spans */
} ctk_span_options;

/* A record, and all that it points to, is valid only during the call. A callback returns false to
 * stop the pass, which then returns CTK_OK. It must not use the reader. */
typedef bool ctk_span_callback(void *context, const ctk_span_record *span);
typedef bool ctk_thread_state_callback(void *context, const ctk_thread_state_record *state);

/* Calls `callback` for each span that passes the filter, and whose begin event the reader selects.
 * The selection changes no duration. */
CTK_API ctk_status ctk_read_spans(ctk_reader *reader, const ctk_span_options *options,
                                  ctk_span_callback *callback, void *context,
                                  const ctk_listener *listener, ctk_error *error);
/* Calls `callback` for each state of each thread except the idle threads, clipped to the reader's
 * time range and segment. */
CTK_API ctk_status ctk_read_thread_states(ctk_reader *reader, const ctk_span_options *options,
                                          ctk_thread_state_callback *callback, void *context,
                                          const ctk_listener *listener, ctk_error *error);

/* The export functions. */

CTK_API ctk_status ctk_write_span_jsonl(ctk_reader *reader, int descriptor,
                                        const ctk_span_options *options,
                                        const ctk_listener *listener, ctk_error *error);
CTK_API ctk_status ctk_write_span_csv(ctk_reader *reader, int descriptor,
                                      const ctk_span_options *options, const ctk_listener *listener,
                                      ctk_error *error);
/* Writes the table `spans` or `thread_states`. `path` is as for ctk_write_sqlite. */
CTK_API ctk_status ctk_write_span_sqlite(ctk_reader *reader, const char *path,
                                         const ctk_span_options *options,
                                         const ctk_listener *listener, ctk_error *error);

/* The callback owns the contents of `*batch`, and must release or move them. It returns false to
 * stop the pass. */
typedef bool ctk_span_batch_callback(void *context, struct ArrowArray *batch);
/* Stores an Arrow schema in `*schema`, and calls `callback` for each record batch. The caller
 * releases the schema, even after a failure, unless `schema->release` is null. */
CTK_API ctk_status ctk_read_span_batches(ctk_reader *reader, const ctk_span_options *options,
                                         struct ArrowSchema *schema,
                                         ctk_span_batch_callback *callback, void *context,
                                         const ctk_listener *listener, ctk_error *error);

#endif
