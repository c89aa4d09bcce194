/* The time index of a stream, which lets a cursor skip the packets outside a time range.
 *
 * It is built from every packet header, and divides the stream into blocks of adjacent packets. A
 * block may be skipped only if its packets and the one after them are regular (see stream_state.h).
 * Every restart and clock step is therefore read, whatever the range, and the cursor counts
 * segments and orders events as it does without a range. */
#ifndef CTK_STREAM_TIME_INDEX_H
#define CTK_STREAM_TIME_INDEX_H

#include "source/source.h"

struct ctk_time_range {
    int64_t begin, end; /* inclusive */
};

/* CTK_NO_TIME is within it too. */
#define CTK_ALL_TIME ((struct ctk_time_range){INT64_MIN, INT64_MAX})
#define CTK_NO_RANGE ((struct ctk_time_range){INT64_MAX, INT64_MIN})

static inline bool ctk_do_ranges_overlap(struct ctk_time_range a, struct ctk_time_range b)
{
    return CTK_MAX(a.begin, b.begin) <= CTK_MIN(a.end, b.end);
}

struct ctk_time_block {
    struct ctk_seek_point start;
    struct ctk_seek_point previous_packet; /* the last one of the previous block */
    uint64_t size;                         /* bytes */
    int64_t begin_time;                    /* of its first packet */
    bool is_required;                      /* it must not be skipped */
};

/* Without blocks if the stream's packets have no usable times. */
struct ctk_time_index {
    CTK_VECTOR(struct ctk_time_block) blocks; /* on the heap */
    struct ctk_time_range packet_range;       /* from all packet times; CTK_NO_RANGE without them */
    int64_t last_begin_time; /* the latest beginning of a packet with events; or CTK_NO_TIME */
};

/* Fills in `index`, whose blocks the caller frees. Returns false if memory ran out. */
[[nodiscard]] bool ctk_build_time_index(struct ctk_time_index *index,
                                        const struct ctk_stream *stream);

/* Indices of blocks. */
struct ctk_block_range {
    size_t first, end;
};

/* Returns the first blocks from `first_block` on that have to be read for `range`: those that
 * overlap it, and on either side at least one more and `margin_size` bytes, since events may lie
 * outside their packet's times. The result is empty, and at the end, if there are none. */
struct ctk_block_range ctk_find_time_blocks(const struct ctk_time_index *index, size_t first_block,
                                            struct ctk_time_range range, uint64_t margin_size);

#endif
