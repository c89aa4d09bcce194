/* A trace set: the schemas, files and streams of the opened inputs.
 *
 * A trace set of files is immutable once it is open, so any number of iterators can read it, on any
 * threads. Its time indexes are built on first use, under a lock. A trace set of live input grows,
 * and has exactly one iterator, which alone extends it and only between batches. */
#ifndef CTK_READ_TRACE_SET_H
#define CTK_READ_TRACE_SET_H

#include "stream/cursor.h"

#include <ctfkit/reader.h>

struct ctk_trace_set {
    ctk_reader_options options;
    ctk_key key;
    struct ctk_pool *pool;
    struct ctk_source source;
    CTK_VECTOR(const struct ctk_schema *) schemas;
    CTK_VECTOR(const struct ctk_event_class *) event_classes; /* by index */
    size_t published_trace_count; /* traces whose classes are in those two lists */
    uint64_t size;                /* of all streams, in bytes */
    struct ctk_live *live;        /* null for files */
    struct ctk_time_index_cache *time_index_cache;
};

/* `options` may be null. Returns null on failure. */
struct ctk_trace_set *ctk_open_trace_set(const char *const *inputs, size_t input_count,
                                         const ctk_reader_options *options, ctk_error *error);
/* Its iterators must have been destroyed. `trace_set` may be null. */
void ctk_close_trace_set(struct ctk_trace_set *trace_set);

/* Gives the event classes of the source's new traces their indices, and lists them. Their schemas
 * do not change after that. */
ctk_status ctk_publish_traces(struct ctk_trace_set *trace_set, ctk_error *error);

/* Returns an unstarted cursor that keeps every event of a stream. */
struct ctk_cursor ctk_create_stream_cursor(const struct ctk_trace_set *trace_set,
                                           size_t stream_index);

/* Builds the time index of each stream, unless they exist or the input is live. */
ctk_status ctk_build_time_indexes(const struct ctk_trace_set *trace_set, ctk_error *error);
/* Returns null until the indexes have been built. */
const struct ctk_time_index *ctk_get_time_index(const struct ctk_trace_set *trace_set,
                                                size_t stream_index);

/* Whether event classes may be added later. */
bool ctk_may_metadata_grow(const struct ctk_trace_set *trace_set);
/* Whether `path` is, or would be, within a file or directory that is followed. */
bool ctk_is_path_followed(const struct ctk_trace_set *trace_set, const char *path);
/* Fails with CTK_ERR_ARGUMENT, in a message that names `operation`, if the input is live. */
ctk_status ctk_require_files(const struct ctk_trace_set *trace_set, const char *operation,
                             ctk_error *error);

#endif
