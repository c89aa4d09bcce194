/* Reading traces as one sequence of events in time order. A reader is not thread-safe, except for
 * ctk_reader_stop. See common.h for the conventions on errors, options and null pointers. */
#ifndef CTFKIT_READER_H
#define CTFKIT_READER_H

#include <ctfkit/coding.h>
#include <ctfkit/event.h>

typedef struct ctk_reader ctk_reader;
typedef struct ctk_lookup ctk_lookup;

/* Interpretation of an ambiguous change of a narrow timestamp: a wrap, a restart or a step back. */
typedef enum ctk_clock_step {
    CTK_CLOCK_STEP_AUTO,     /* from the packet's timestamps, or else the most likely one */
    CTK_CLOCK_STEP_FORWARD,  /* always a wrap, as CTF specifies */
    CTK_CLOCK_STEP_BACKWARD, /* a restart or a step back, wherever it is ambiguous */
} ctk_clock_step;

typedef struct ctk_reader_options {
    size_t size;              /* sizeof this struct, as the caller compiled it */
    unsigned jobs;            /* thread count, including the caller; 0: one per processor */
    int64_t clock_offset;     /* nanoseconds added to every time; 0: none */
    bool force_correlate;     /* treat the origin of every clock as the Unix epoch */
    bool stream_intersection; /* keep only times at which all streams of a trace are active */
    unsigned clock_bits;      /* width of the timestamp counter, 1 to 64; 0: the field's width */
    bool trim_fill;           /* treat any trailing 0x00 or 0xFF bytes as padding, silently */
    /* One offset per input, in nanoseconds, added to `clock_offset`; null: none. A non-null array
     * implies `force_correlate`. */
    const int64_t *input_offsets;
    /* Path of a metadata file; null: each trace has its own. With it, each input is one stream: a
     * file, "-", a pipe, a serial device, tcp://HOST:PORT or udp://ADDRESS:PORT. All but files are
     * live. */
    const char *metadata;
    unsigned baud; /* bits per second of a serial device; 0: leave it unchanged */
    bool follow;   /* read the files as they grow, which makes the reader live */
    /* Polled on the calling thread while files are read and no event matches the selection. If it
     * returns true, the call fails with CTK_ERR_CANCELLED, and reading resumes only after a seek.
     * Null: never cancel. */
    bool (*should_stop)(void *context);
    void *context; /* passed to `should_stop`; must outlive the reader */
    /* Decrypts packets; an unencrypted packet is then reported as damage. Null: no key. */
    const ctk_key *key;
    /* Ignore `key` for a trace that has no encrypted packets. */
    bool accepts_plain_traces;
    /* Nanoseconds after which timestamps wrap to 0, as for a scaled counter; 0: no such period.
     * Excludes `clock_bits`. */
    int64_t clock_period;
    ctk_clock_step clock_step; /* default: CTK_CLOCK_STEP_AUTO */
    /* Decode trailing 0x00 or 0xFF bytes as events, as far as possible. Excludes `trim_fill`. With
     * neither option, the reader detects padding. */
    bool keep_fill;
    /* Read a file even if none of its packets has the UUID of the metadata. */
    bool ignore_uuid;
} ctk_reader_options;

/* An event filter; see docs/selection.md. The lists contain names or globs, and are
 * null-terminated. */
typedef struct ctk_selection {
    size_t size;                        /* sizeof this struct, as the caller compiled it */
    const char *const *events;          /* event names to keep; null: all */
    const char *const *excluded_events; /* event names to drop; null: none */
    const char *const *streams;         /* file names (with a slash: paths) to keep; null: all */
    const char *where;                  /* an expression, as for --where; null: none */
    bool has_log_level, has_limit;      /* whether `log_level` and `limit` apply */
    int log_level;    /* least severe level to keep, 0 to 14; events without a level are kept */
    uint64_t limit;   /* maximum number of events */
    bool has_segment; /* whether `segment` applies */
    uint32_t segment; /* index of the segment to keep in each stream; see ctk_event_segment */
} ctk_selection;

/* Consecutive events and their diagnostics. Either count may be 0. */
typedef struct ctk_batch {
    const ctk_event *const *events;
    size_t count;              /* of `events` */
    const ctk_notice *notices; /* `index` gives the position of each among the events */
    size_t notice_count;
} ctk_batch;

/* Opens `path`: a trace directory, a tree of them, a metadata file, or an LTTng live session at
 * net://HOST[:PORT]/host/NAME/SESSION. Returns a reader to release with ctk_reader_close, or null:
 * - CTK_ERR_SYSTEM: the input cannot be opened or read.
 * - CTK_ERR_NO_TRACE: it contains no trace.
 * - CTK_ERR_METADATA, CTK_ERR_UNSUPPORTED: its metadata is malformed, or unsupported.
 * - CTK_ERR_KEY: it is encrypted, and `options->key` is missing or wrong.
 * - CTK_ERR_ARGUMENT: an option is out of range, or conflicts with another or with the input. */
CTK_API ctk_reader *ctk_reader_open(const char *path, const ctk_reader_options *options,
                                    ctk_error *error);
/* Like ctk_reader_open, but merges the `count` inputs in `paths`. Also fails with CTK_ERR_ARGUMENT
 * if `count` is 0. */
CTK_API ctk_reader *ctk_reader_open_all(const char *const *paths, size_t count,
                                        const ctk_reader_options *options, ctk_error *error);
/* Frees `reader`, which may be null, with its schemas, lookups and current batch. */
CTK_API void ctk_reader_close(ctk_reader *reader);

/* Stores the next events and diagnostics in `*batch`. They are valid until the next call on
 * `reader`. Corrupt data is skipped and reported as a diagnostic. Returns false at the end, with
 * `error->status` CTK_OK, and on failure:
 * - CTK_ERR_CLOCKS: the clocks of the selected streams cannot be correlated.
 * - CTK_ERR_SYSTEM: file descriptors are exhausted, or a live input failed.
 * - CTK_ERR_CANCELLED: `should_stop` returned true.
 * - For live input, whose traces can arrive later, any status of ctk_reader_open. */
CTK_API bool ctk_reader_next(ctk_reader *reader, ctk_batch *batch, ctk_error *error);

/* Returns whether `reader` blocks to wait for input. A live reader can gain schemas and classes
 * with any batch, and can select and seek only before the first batch. It returns an empty batch
 * when the input becomes idle, so that the caller can flush, and when a signal interrupts the
 * wait. */
CTK_API bool ctk_reader_is_live(const ctk_reader *reader);
/* Makes a live `reader` end after the events that have already arrived. Has no effect on other
 * readers. Thread-safe and async-signal-safe. */
CTK_API void ctk_reader_stop(ctk_reader *reader);

typedef struct ctk_live_session {
    const char *host, *name;
    uint32_t timer;            /* microseconds between flushes; 0 if the session isn't live */
    uint32_t streams, clients; /* counts */
} ctk_live_session;

/* Calls `found` with `context` for each session of the LTTng relay at `url`, which is
 * net://HOST[:PORT]. `session` is valid during the callback. Fails with CTK_ERR_ARGUMENT if `url`
 * is malformed, CTK_ERR_SYSTEM if the connection fails, or CTK_ERR_UNSUPPORTED for an invalid
 * reply. */
CTK_API ctk_status ctk_list_live_sessions(const char *url,
                                          void (*found)(void *context,
                                                        const ctk_live_session *session),
                                          void *context, ctk_error *error);

/* Rewinds `reader` and restricts it to the events from `begin` to `end` inclusive, in nanoseconds.
 * CTK_TIME_MIN and CTK_TIME_MAX leave a side unbounded. Fails with CTK_ERR_CLOCKS if a side is
 * bounded and a selected stream has no clock, or CTK_ERR_ARGUMENT if a live reader has started. */
CTK_API ctk_status ctk_reader_seek(ctk_reader *reader, int64_t begin, int64_t end,
                                   ctk_error *error);

/* Rewinds `reader` and replaces its selection; null selects all events. The time range is kept. On
 * failure the previous selection remains. Fails with CTK_ERR_ARGUMENT if a name in `selection`
 * matches no event class, stream, field or label, `where` is invalid, no stream has `segment`, or a
 * live reader has started. */
CTK_API ctk_status ctk_reader_select(ctk_reader *reader, const ctk_selection *selection,
                                     ctk_error *error);
/* Returns whether the selection can match any event of `event_class`, a class of `reader`. */
CTK_API bool ctk_reader_selects(const ctk_reader *reader, const ctk_event_class *event_class);

/* The value of a derived field for one event. */
typedef struct ctk_derived_value {
    bool is_known;    /* if false, the other members are zero */
    uint64_t number;  /* of @tid, @pid, @cpu or @segment */
    const char *text; /* of @comm, @host or @event; null for a number */
} ctk_derived_value;

/* Rewinds `reader`, and makes it compute the derived fields in `names`, a comma-separated list such
 * as "@tid,comm" in which the `@` is optional. Text, JSON Lines, CSV, SQLite and Arrow output then
 * has them, in the order in which they were first added. Fails with CTK_ERR_ARGUMENT if a name is
 * not that of a derived field, or a live reader has started; no field is added then. */
CTK_API ctk_status ctk_reader_add_derived_fields(ctk_reader *reader, const char *names,
                                                 ctk_error *error);
/* Returns the derived field `name` of the event at `event_index` in the last batch of
 * ctk_reader_next. Its text is valid as long as that batch. The value is unknown if the field has
 * not been added, or `event_index` is out of range. */
CTK_API ctk_derived_value ctk_reader_get_derived_value(const ctk_reader *reader, size_t event_index,
                                                       const char *name);

/* Stores the times of the earliest and the latest event in `*begin` and `*end`, or CTK_NO_TIME if
 * there is none. Either pointer may be null. Of the selection, only the segment applies. A stream
 * whose packets lack 64-bit timestamps is decoded in full. Fails with CTK_ERR_SYSTEM if file
 * descriptors are exhausted.
 * For live input, `*end` is CTK_NO_TIME, and a non-null `begin` waits for the first event. That
 * fails like ctk_reader_next, or with CTK_ERR_ARGUMENT if the reader has started. */
CTK_API ctk_status ctk_reader_time_range(ctk_reader *reader, int64_t *begin, int64_t *end,
                                         ctk_error *error);

/* Returns `*count` ascending times that divide the time range of `reader` into partitions of about
 * `part_size` bytes, estimated from packet headers. A partition includes its start time and
 * excludes the next. `*count` is 0 if a selected stream has no clock. Release the array with
 * free(). Returns null with CTK_ERR_ARGUMENT for a live reader, or CTK_ERR_SYSTEM if file
 * descriptors are exhausted. */
CTK_API int64_t *ctk_reader_split(ctk_reader *reader, uint64_t part_size, size_t *count,
                                  ctk_error *error);

/* Returns whether `path` refers to a file that `reader` reads or may read later, which an output
 * must therefore not replace. Returns false if `reader` is null. */
CTK_API bool ctk_reader_uses_file(const ctk_reader *reader, const char *path);

/* Returns the schema at `index`, or null if `index` is out of range. Each trace directory has one
 * schema. `reader` owns it. */
CTK_API const ctk_schema *ctk_reader_schema(const ctk_reader *reader, size_t index);
/* Returns the number of event classes in `reader`: the upper bound of ctk_event_class_index. */
CTK_API size_t ctk_reader_event_class_count(const ctk_reader *reader);

/* Resolves `field_path`, as ctk_event_class_find does, in each class whose name matches the name or
 * glob `event_name`. `reader` owns the result, and extends it to classes that arrive later. Returns
 * null with CTK_ERR_ARGUMENT if no such class has the field and the metadata cannot grow. */
CTK_API const ctk_lookup *ctk_reader_lookup(ctk_reader *reader, const char *event_name,
                                            const char *field_path, ctk_error *error);
/* Returns the field that `lookup` resolved for the class of `event`, or null if there is none. Both
 * must come from the same reader. */
CTK_API const ctk_field *ctk_lookup_field(const ctk_lookup *lookup, const ctk_event *event);

/* Returns the metadata text of the trace at `path`, without packet headers and without parsing it.
 * The text is null-terminated, and `*size` is its length in bytes. Release it with free(). Returns
 * null with CTK_ERR_ARGUMENT if `path` contains several traces, or with CTK_ERR_SYSTEM,
 * CTK_ERR_NO_TRACE, CTK_ERR_METADATA or CTK_ERR_UNSUPPORTED as for ctk_reader_open. */
CTK_API char *ctk_metadata_text(const char *path, size_t *size, ctk_error *error);

#endif
