/* Traces in storage (CTF2-FS-1.0) as data streams, each an ordered list of packet ranges. */
#ifndef CTK_SOURCE_SOURCE_H
#define CTK_SOURCE_SOURCE_H

#include "base/pool.h"
#include "source/file_content.h"
#include "source/index.h"

/* One metadata file and its stream files. Traces that share streams, such as the archives of an
 * LTTng session, form a group; see trace_group.c. */
struct ctk_trace {
    const char *path;
    const char *metadata_path;
    const char *relative_path;  /* below the input in which it was found; may be empty */
    const char *name;           /* of the group; set only in its first trace */
    struct ctk_schema *schema;  /* null if the metadata could not be loaded */
    const char *group_identity; /* the UUID or CTF 2 identity as text, or null */
    int64_t offset_ns;          /* the caller's offset, added to each time */
    size_t group;               /* index of the first trace of the group */
    /* Set in the first trace of a group: the number of earlier groups with the same identity but
     * another `offset_ns` or clock frequency. */
    size_t group_ordinal;
    bool borrows_schema; /* `schema` is owned by an earlier trace with the same metadata */
};

/* A position at which reading can start: the beginning of a range, or any packet of a range that
 * has a `packet_size`. */
struct ctk_seek_point {
    size_t range_index;
    uint64_t offset;
};

struct ctk_stream {
    const struct ctk_packet_range *ranges;
    const uint64_t *seek_points_before; /* prefix sums, with `range_count` + 1 elements */
    const uint64_t *size_before;        /* bytes before each range; null for a live stream */
    size_t range_count;
    size_t group;
    uint64_t size;     /* in bytes */
    bool is_monotonic; /* all packets have begin times, and those never decrease */
};

struct ctk_source {
    struct ctk_arena arena;

    /* Set by the caller. `input_offsets` and `metadata` need to be valid only while opening. */
    struct ctk_timing timing;
    const int64_t *input_offsets; /* for each input, added to `timing.offset_ns`; or null */
    const char *metadata;         /* a path; if not null, each input is a stream file */
    const ctk_key *key;           /* or null */
    bool accepts_plaintext;       /* see ctk_verify_key */
    bool ignores_uuid;            /* see ctk_reader_options */

    struct ctk_map groups_by_key; /* values: size_t, the index of the group's first trace */
    struct ctk_map group_counts;  /* keys: `group_identity`; values: size_t */
    CTK_VECTOR(struct ctk_trace) traces;
    CTK_VECTOR(struct ctk_file) files; /* in the order of their traces */
    CTK_VECTOR(struct ctk_stream) streams;
    struct ctk_diagnostics diagnostics; /* from opening */
    size_t descriptor_count;            /* reserved; that many of `files` stay open */
    atomic_int exhaustion_errno;        /* see ctk_storage_read */
};

/* source.c */

/* Discovers, parses and indexes the traces at or below `paths`. `source` must be zeroed except for
 * the caller's members, and must be freed even after a failure, which fills in `error`. */
ctk_status ctk_source_open(struct ctk_source *source, const char *const *paths, size_t path_count,
                           struct ctk_pool *pool, ctk_error *error);
void ctk_source_free(struct ctk_source *source);
/* For a read that stopped with ENOMEM: returns CTK_ERR_SYSTEM if the actual cause was the
 * descriptor limit, and otherwise CTK_ERR_MEMORY. */
ctk_status ctk_fail_reading(const struct ctk_source *source, ctk_error *error);
/* Copies the schema, group, key and timing of the trace at `file->trace_index` to `file`. */
void ctk_inherit_trace_settings(struct ctk_source *source, struct ctk_file *file);
/* Returns CTK_ERR_METADATA, with a message that has `packet_uuid` and the UUID of the metadata. */
ctk_status ctk_fail_uuid_mismatch(const struct ctk_file *file, const uint8_t *packet_uuid,
                                  ctk_error *error);
/* Adds the warning for a file that is read despite a UUID mismatch. */
void ctk_warn_uuid_mismatch(struct ctk_source *source, const struct ctk_file *file);

/* discovery.c */

/* Appends the traces at or below `paths` to `source`, each once, with their files. Returns
 * CTK_ERR_NO_TRACE if a path has none, or CTK_ERR_ARGUMENT, CTK_ERR_SYSTEM or CTK_ERR_MEMORY. */
ctk_status ctk_discover_traces(struct ctk_source *source, const char *const *paths,
                               size_t path_count, ctk_error *error);
/* Returns "/dev/stdin" for "-", and otherwise `input`. */
const char *ctk_get_input_path(const char *input);
/* Stores the offset to add to the times of input `input_index`. Returns CTK_ERR_ARGUMENT if it
 * overflows; `input` is for that message. */
ctk_status ctk_get_input_clock_offset(const struct ctk_source *source, const char *input,
                                      size_t input_index, int64_t *offset_ns, ctk_error *error);

/* trace_group.c */

/* Sets the group of `trace` and updates the group's name. Call it once for each element of
 * `source->traces`, in order. Returns false if memory runs out. */
[[nodiscard]] bool ctk_assign_trace_group(struct ctk_source *source, struct ctk_trace *trace);

/* streams.c */

/* Appends a stream with a copy of `ranges`. Returns false if memory runs out. */
[[nodiscard]] bool ctk_add_stream(struct ctk_source *source, const struct ctk_packet_range *ranges,
                                  size_t range_count);
/* Creates the streams from the `ranges` of all files, which it reorders. Returns false if memory
 * runs out. */
[[nodiscard]] bool ctk_assemble_streams(struct ctk_source *source, ctk_packet_ranges *ranges);

static inline uint64_t ctk_get_seek_point_count(const struct ctk_stream *stream)
{
    return stream->seek_points_before[stream->range_count];
}

/* Returns seek point `index`, or the end of the stream if `index` is past the last one. */
struct ctk_seek_point ctk_get_seek_point(const struct ctk_stream *stream, uint64_t index);

#endif
