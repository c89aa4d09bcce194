/* A cursor reads one stream, or a part of one, into chunks. Cursors share no mutable state, so each
 * may run on its own thread. cursor.c describes the algorithm, and seek.c positions a cursor. */
#ifndef CTK_STREAM_CURSOR_H
#define CTK_STREAM_CURSOR_H

#include "decode/framer.h"
#include "stream/chunk.h"
#include "stream/time_index.h"

/* The blocks of the time index that a cursor has yet to read or to skip. */
struct ctk_seek_state {
    const struct ctk_time_index *index; /* null: it skips nothing */
    struct ctk_time_range range;
    size_t first_block; /* those before it are skipped in any case */
    size_t next_block;
};

/* Adjacent events of one packet. */
struct ctk_event_run {
    uint64_t packet_key;
    uint64_t begin, end; /* bits into the packet */
};

typedef CTK_VECTOR(struct ctk_event_run) ctk_event_runs;

/* For a stream without packet sizes; see alignment_check.c. */
struct ctk_alignment_state {
    struct ctk_event_model *model; /* on the heap; null until it is needed */
    bool has_error_ahead;          /* framing on from the cursor's position is known to fail */
    bool is_intact;                /* it is known to reach the end of the file */
};

/* The caller sets the first group of members and zeroes the rest, and then starts the cursor. */
struct ctk_cursor {
    const struct ctk_stream *stream;
    size_t stream_index;
    const struct ctk_predicate *const *predicates; /* by class; null: all events are kept */
    const ctk_event_runs *selected_runs; /* in stream order; if set, only their events are kept */
    const struct ctk_time_index *time_index; /* of the stream; null if it has not been built */
    uint64_t seek_margin_size;               /* see ctk_find_time_blocks */
    bool has_selection; /* of any kind, so that it may keep no event of a packet */
    bool has_segment;
    uint32_t segment; /* the only one whose events are kept */
    bool trims_padding, keeps_padding;
    /* By class, or null: events that are kept even before the range, and if not selected. */
    const bool *is_mapping_class;

    struct ctk_timing timing;
    uint64_t remaining_event_count; /* to select; the caller may lower it */
    struct ctk_time_range range;
    struct ctk_seek_state seek;
    struct ctk_seek_point stop;
    size_t next_range_index;
    uint64_t stream_offset_bias; /* from an offset in the current file to one in the stream */
    uint64_t entered_size;       /* of the stream, up to the end of the current range */
    uint64_t next_offset;        /* at which to enter the next range */
    struct ctk_packet_iterator packet_iterator;
    struct ctk_stream_state state;
    struct ctk_framer framer;

    uint64_t position;        /* bits into the packet */
    uint64_t typical_step;    /* in cycles, of a stream without packet sizes */
    uint64_t progress_offset; /* the offset up to which progress has been reported */
    size_t bytes_per_event;   /* a recent average, which sizes the next window */
    uint64_t packet_count;
    uint64_t undecodable_packet_count; /* by the codec, since the last valid packet */
    struct ctk_alignment_state alignment;
    uint64_t unknown_ids[8]; /* the latest that no event class has */
    size_t unknown_id_count;
    bool has_delivered_event; /* before any selection */
    bool in_packet, has_reported_padding;
    bool is_outside_range; /* by its packet's times, so corruption there is not reported */
    bool is_finished;      /* it has reached its event limit or passed its segment */

    /* For live input. */
    bool is_waiting;      /* within a packet, for bytes or metadata */
    bool awaits_metadata; /* an unknown event id makes it wait, and is not corruption */
};

/* A cursor over one packet, whichever stream that belongs to. It must not be moved once started. */
struct ctk_packet_cursor {
    struct ctk_packet_range range;
    struct ctk_stream stream;
    struct ctk_cursor cursor;
};

/* Starts at the current packet of `packets`. `packet_cursor` is zeroed, or has been used before. */
void ctk_start_packet_cursor(struct ctk_packet_cursor *packet_cursor,
                             const struct ctk_packet_iterator *packets);

/* Starts at the seek point with index `first`, to stop before the one with index `last`. */
void ctk_cursor_start(struct ctk_cursor *cursor, uint64_t first, uint64_t last);
/* Starts as if the stream began at `start`. */
void ctk_cursor_start_between(struct ctk_cursor *cursor, struct ctk_seek_point start,
                              struct ctk_seek_point stop);
/* Starts at the beginning, to keep the events of `range` and to skip the packets that have none. */
void ctk_cursor_seek(struct ctk_cursor *cursor, struct ctk_time_range range);
/* After ctk_cursor_seek: also skips the leading blocks that end before `time`. */
void ctk_cursor_skip_prefix(struct ctk_cursor *cursor, int64_t time);
/* For cursor.c: moves on to the next blocks of the range. Returns false if there are none. */
bool ctk_cursor_skip_blocks(struct ctk_cursor *cursor);
/* Reads into `scratch` up to the next event, and returns its time or CTK_NO_TIME. */
int64_t ctk_cursor_read_first_time(struct ctk_cursor *cursor, struct ctk_chunk *scratch);

/* A clock step within a packet starts a segment too, and the time index does not show those. */
static inline bool ctk_cursor_can_skip(const struct ctk_cursor *cursor)
{
    return cursor->time_index && cursor->time_index->blocks.count && !cursor->has_segment;
}

/* Adds the anomalies that the cursor has counted to `sum`. */
void ctk_cursor_add_anomalies(const struct ctk_cursor *cursor, struct ctk_anomalies *sum);

/* Starts a live stream, whose packet ranges arrive later. Whenever the cursor has read all of them,
 * its chunk has `is_last` set, and it can be filled again once there are more. */
void ctk_cursor_open(struct ctk_cursor *cursor, struct ctk_timing timing,
                     struct ctk_time_range range);
/* For a live stream: returns the first offset of the current file that the cursor may still read,
 * or UINT64_MAX if there is none. */
uint64_t ctk_cursor_get_retained_offset(const struct ctk_cursor *cursor);
/* For a live stream: returns the time before which it has no more events. */
int64_t ctk_cursor_get_watermark(const struct ctk_cursor *cursor);

/* Whether two cursors that meet at the seek point with index `point_index` give the same result as
 * one. */
bool ctk_cursor_can_split(struct ctk_cursor *cursor, uint64_t point_index);

/* Resets `chunk`, and fills it from about `size` bytes of the stream. A chunk without events need
 * not be the last. Failure sets `chunk->out_of_memory`. */
void ctk_cursor_fill(struct ctk_cursor *cursor, struct ctk_chunk *chunk, size_t size);
/* Frees the buffers, after which the cursor may be started again. */
void ctk_cursor_free(struct ctk_cursor *cursor);

static inline bool ctk_packet_has_size(const struct ctk_cursor *cursor)
{
    return cursor->packet_iterator.prefix.total_bits != UINT64_MAX;
}

#endif
