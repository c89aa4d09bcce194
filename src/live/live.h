/* Live input: traces that are read while they are being produced.
 *
 * An input source (a pipe, socket, followed directory or LTTng relay) appends bytes to channels.
 * Routing finds the complete packets of each channel and appends them, as packet ranges, to the
 * queue of their stream. A cursor reads a queue as it reads the ranges of a finished file. For each
 * channel, retained_offset <= routed_size <= received_size.
 *
 * Objects are allocated in the source's arena unless a comment says otherwise. Members named `*_ms`
 * are durations, or times from ctk_get_monotonic_ms. */
#ifndef CTK_LIVE_LIVE_H
#define CTK_LIVE_LIVE_H

#include "metadata/metadata.h"
#include "source/source.h"

#include <ctfkit/reader.h>

/* A deadline that never expires. */
#define CTK_NEVER INT64_MAX

/* The maximum number of bytes that an input source requests at once. */
#define CTK_LIVE_READ_SIZE (1U << 20)

/* The initial value of `ctk_live.idle_timeout_ms`, which an input source may increase. */
#define CTK_DEFAULT_IDLE_TIMEOUT_MS 1000

/* The minimum length of a run of 0x00 or 0xFF bytes that suggests unwritten space. Complete events
 * often end in shorter runs. */
#define CTK_LONG_PADDING_SIZE 32

/* The last packet of a followed file, while it may be partly written. See preallocation.c. */
struct ctk_last_packet {
    struct ctk_packet_range range;
    uint64_t hash; /* of its content */
    int64_t read_ms, changed_ms;
    bool is_finished;
    bool is_omitted;   /* reading stopped without this packet */
    bool is_abandoned; /* its stream continues in another file */
};

/* A growing byte sequence: a followed file, or a memory buffer of received bytes. */
struct ctk_channel {
    struct ctk_file file; /* cursors may read up to `file.size` */
    struct ctk_memory_buffer buffer;
    uint64_t received_size;
    uint64_t routed_size;     /* bytes that have been queued or skipped */
    uint64_t retained_offset; /* the first byte that a cursor may still read */
    uint64_t searched_size;   /* unrouted bytes at the last resynchronization */
    uint64_t sampled_size;    /* `received_size` at `sampled_ms` */
    int64_t sampled_ms;
    int64_t uuid_mismatch_ms; /* when a packet first had the wrong UUID, or 0 */
    int64_t inactive_until;   /* trace time before which no new event will occur */
    struct ctk_queue *queue;  /* of its latest packet; null before the first */
    struct ctk_last_packet last_packet;
    struct ctk_follow_input *follow_input; /* null unless the file is followed */
    uint64_t preallocated_size;            /* see ctk_find_written_size */
    int64_t next_scan_ms;                  /* see ctk_find_written_size */
    uint8_t padding_byte;                  /* of the unwritten bytes, if `is_preallocated` */
    enum { CTK_UUID_ACCEPTED, CTK_UUID_REJECTED, CTK_UUID_REPORTED } uuid_state;
    uint8_t rejected_uuid[CTK_UUID_SIZE];
    bool can_metadata_grow;  /* its trace may get a newer schema */
    bool lacks_stream_class; /* routing is suspended until the schema declares it */
    bool is_preallocated;    /* the file had space for a packet before it was written */
    bool awaits_packet;      /* see ctk_should_await_packet */
    bool is_lossy;           /* bytes can be lost, so a packet's size does not prove it complete */
    bool is_unbounded;       /* it consists of one packet without a size */
    bool is_idle;            /* its idle timeout has expired */
    bool is_ahead; /* its events wait for other inputs, so reading more only uses memory */
    bool has_ended;
};

/* The state of a cursor that has stopped at an unknown event class id. See read/metadata_wait.h. */
struct ctk_metadata_wait {
    bool is_blocked, is_reported;
    int64_t deadline_ms;
    uint64_t packet_count; /* the deadline applies to the queue's packets up to this number */
    /* The scan of the packets after packet number `blocked_packet`. */
    uint64_t blocked_packet;
    size_t range_index;
    uint64_t offset;
    uint64_t undecodable_count, decodable_count;
};

/* The packets of one stream that are ready to be read. */
struct ctk_queue {
    struct ctk_stream stream; /* the part of `ranges` that the cursor sees */
    ctk_packet_ranges ranges;
    struct ctk_channel *channel; /* of its latest packet */
    uint64_t packet_count;       /* of all packets that have been queued */
    int64_t updated_ms;          /* when it last had new data */
    struct ctk_metadata_wait metadata_wait;
    bool has_new_data, is_idle;
    bool is_deferred; /* it has only the remainder of one packet of another queue */
};

struct ctk_live;

/* The base of each kind of input, and the first member of its struct. */
struct ctk_input_source {
    /* Reads the available data into channels, without waiting for more. */
    ctk_status (*poll)(struct ctk_input_source *base, struct ctk_live *live, ctk_error *error);
    void (*close)(struct ctk_input_source *base); /* may be null */
    int descriptor;                               /* to wait on, or -1; ctk_live_free closes it */
    int64_t next_poll_ms; /* when to poll even if `descriptor` is not readable */
    bool may_replay;      /* it may be delivering a stored capture, as `cat` does */
    bool is_paused;       /* ctk_live_wait ignores it */
    bool has_ended;
};

/* The caller sets `source` and `cancel_fd`, and zeroes the other members. */
struct ctk_live {
    struct ctk_source *source; /* has a stream for each queue, with only its first range */
    int cancel_fd;             /* readable once a stop has been requested */

    const char *first_input; /* for messages */
    CTK_VECTOR(struct ctk_input_source *) inputs;
    CTK_VECTOR(struct ctk_channel *) channels;
    CTK_VECTOR(struct ctk_queue *) queues;
    CTK_VECTOR(const char *) followed_paths; /* real paths */
    struct ctk_map queues_by_stream;
    struct ctk_map schemas;      /* by metadata text; see traces.c */
    CTK_VECTOR(char) schema_key; /* scratch buffer, on the heap */
    struct ctk_packet_iterator packet_iterator;
    int64_t offset_ns;       /* clock offset of the input that is being opened */
    int64_t idle_timeout_ms; /* how long an idle stream may delay the others */
    int64_t next_routing_ms; /* when to route again even without new data */
    uint64_t replay_size;    /* bytes read from pipes, TCP connections and devices */
    bool can_metadata_grow;
    bool is_stopping; /* the next poll is the last */
};

/* Whether the input has to be read as it arrives. */
bool ctk_is_live(const char *input, const ctk_reader_options *options);
/* Opens an input source for each of `inputs`. Even after a failure, the caller must call
 * ctk_live_free, before it frees `live->source`. */
ctk_status ctk_live_open(struct ctk_live *live, const char *const *inputs, size_t count,
                         const ctk_reader_options *options, ctk_error *error);
void ctk_live_free(struct ctk_live *live);

/* Polls each input source and routes the complete packets. A failure ends the input; packets that
 * were queued before it remain readable. */
ctk_status ctk_live_poll(struct ctk_live *live, ctk_error *error);
bool ctk_live_has_ended(const struct ctk_live *live);
/* Blocks until an input source may have data, `deadline_ms` passes, or `cancel_fd` is readable.
 * Returns false if a signal interrupts the wait. */
bool ctk_live_wait(struct ctk_live *live, int64_t deadline_ms);

/* Returns `message` without its leading "`path`: ", if it has one. */
const char *ctk_skip_path_prefix(const char *message, const char *path);

/* The interface between input sources and the rest of this directory. */

/* Each of these adds one input source to `live`. */
ctk_status ctk_open_byte_input(struct ctk_live *live, const char *input,
                               const ctk_reader_options *options, ctk_error *error);
ctk_status ctk_open_datagram_input(struct ctk_live *live, const char *input,
                                   const ctk_reader_options *options, ctk_error *error);
ctk_status ctk_open_follow_input(struct ctk_live *live, const char *input,
                                 const ctk_reader_options *options, ctk_error *error);
ctk_status ctk_open_relay_input(struct ctk_live *live, const char *input, ctk_error *error);
/* Adds an input source of `size` bytes that starts with `base` and is otherwise zeroed. Returns
 * null if memory runs out. */
void *ctk_add_input_source(struct ctk_live *live, size_t size, struct ctk_input_source base);

/* channel.c */

/* Adds a channel with copies of `path` and `name`. It owns `descriptor`, or has a memory buffer if
 * that is -1. It is not routed before ctk_assign_channel. Returns null, without closing
 * `descriptor`, if memory runs out. */
struct ctk_channel *ctk_add_channel(struct ctk_live *live, const char *path, const char *name,
                                    int descriptor);
/* Gives `channel` the schema and settings of the source's trace at `trace_index`. */
void ctk_assign_channel(const struct ctk_live *live, struct ctk_channel *channel,
                        size_t trace_index);
/* Adds a trace for the metadata file `metadata`, and its only channel, which has a memory buffer.
 * Returns null on failure. */
struct ctk_channel *ctk_add_channel_with_metadata(struct ctk_live *live, const char *input,
                                                  const char *metadata, ctk_error *error);
/* Returns space for `size` more bytes, or null if memory runs out. ctk_channel_commit appends the
 * bytes that were written there. */
uint8_t *ctk_channel_reserve(struct ctk_channel *channel, size_t size);
void ctk_channel_commit(struct ctk_channel *channel, size_t size);
void ctk_close_channel(struct ctk_channel *channel);
/* Returns the channel of which `file` is the first member. */
static inline struct ctk_channel *ctk_get_channel(const struct ctk_file *file)
{
    return (struct ctk_channel *)file;
}
/* Lowers `retained_offset` of the file's channel to `offset`. `file` may be null. */
void ctk_retain_bytes(const struct ctk_file *file, uint64_t offset);
/* Releases the bytes before each channel's `retained_offset`, and closes the channels that have
 * ended and been read. Returns the number of bytes that memory buffers still retain. */
uint64_t ctk_live_release_buffers(struct ctk_live *live);

/* traces.c */

bool ctk_is_lttng(const struct ctk_schema *schema);
/* Whether the tracer may append to the metadata after it has written packets that need the
 * addition. */
bool ctk_expects_more_metadata(const struct ctk_schema *schema);
/* Adds `trace`, with copies of its paths and the schema of `text`, and stores its index in
 * `*index`. Metadata that has grown is added as another trace of the same group, like an archive.
 * If `has_index`, `*index` is the trace of the previous version of this metadata, and nothing is
 * added if the text is unchanged. Always frees `text->data`. Returns false on failure. */
bool ctk_add_live_trace(struct ctk_live *live, struct ctk_trace trace,
                        struct ctk_metadata_buffer *text, bool has_index, size_t *index,
                        ctk_error *error);

/* preallocation.c */

/* Whether `packet` may be partly written although it lies within the received bytes.
 * `has_successor` says that a valid packet header follows it. */
bool ctk_should_await_packet(struct ctk_live *live, struct ctk_channel *channel,
                             const struct ctk_packet_range *packet, bool has_successor);

/* Returns how many of the `size` bytes of a followed file are certain to have been written. That is
 * less than `size` only for a preallocated file without packet sizes. */
uint64_t ctk_find_written_size(struct ctk_channel *channel, uint64_t size);

/* packet_check.c */

struct ctk_packet_check {
    uint64_t event_count; /* before the first decode error or the trailing 0x00 or 0xFF bytes */
    bool is_opaque;       /* the packet is coded or unreadable, so the other members are 0 */
    bool has_unknown_id;
    bool is_torn;         /* the trailing bytes cannot be events */
    bool has_suspect_end; /* they can, but earlier events of that class end in other bytes */
};

struct ctk_packet_check ctk_check_packet_events(const struct ctk_packet_range *packet);

/* route.c */

/* Adds an empty queue, and a stream that starts with `range`. Returns null if memory runs out. */
struct ctk_queue *ctk_add_queue(struct ctk_live *live, const struct ctk_packet_range *range);
/* Queues the packets of `channel` that are ready. Returns false if memory runs out. */
[[nodiscard]] bool ctk_route_channel(struct ctk_live *live, struct ctk_channel *channel);
/* Reports the channels whose packets have a different UUID than their metadata. Fails with
 * CTK_ERR_METADATA if there is such a channel and no stream is being read. */
ctk_status ctk_report_uuid_mismatches(struct ctk_live *live, ctk_error *error);

#endif
