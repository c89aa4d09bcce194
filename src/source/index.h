/* The packet index of a file: the offsets, stream and times of each range of packets. */
#ifndef CTK_SOURCE_INDEX_H
#define CTK_SOURCE_INDEX_H

#include "source/packet_iterator.h"

/* The fields that order the packets of one stream. */
struct ctk_packet_sort_key {
    int64_t begin, end; /* in ns; CTK_NO_TIME unless the timestamp has 64 bits and never wraps */
    uint64_t sequence;
    uint64_t sequence_mask;            /* 0 if there is no sequence number */
    uint64_t begin_cycles, end_cycles; /* as recorded; equal if the packet has no valid end */
    uint64_t cycle_mask; /* their significant bits; 0 if there is no begin timestamp */
};

/* Consecutive packets of one stream, in order, with any corrupt data that follows them. The first
 * range of a file also includes any before them. Offsets and sizes are in bytes. */
struct ctk_packet_range {
    const struct ctk_file *file;
    uint64_t begin, end;
    uint64_t last_packet_offset;
    uint64_t last_packet_size;
    uint64_t content_size; /* of the first packet, limited to the bytes in the file */
    uint64_t packet_size;  /* of every packet, if the range was sampled; otherwise 0 */
    const struct ctk_stream_class *stream_class; /* null if the file has no valid packet */
    bool has_stream_id;
    uint64_t stream_id;
    struct ctk_packet_sort_key first, last;
    bool has_backward_step; /* some packet begins earlier than its predecessor */
};

typedef CTK_VECTOR(struct ctk_packet_range) ctk_packet_ranges;

struct ctk_packet_sort_key ctk_get_packet_sort_key(const struct ctk_packet_prefix *prefix,
                                                   struct ctk_timing timing);
/* Returns a negative value if `a` precedes `b`, and a positive one if it follows `b`. Returns 0 if
 * the keys are equal, or if their sequence numbers and times disagree. */
int ctk_compare_packet_sort_keys(const struct ctk_packet_sort_key *a,
                                 const struct ctk_packet_sort_key *b);

/* Whether `b` has the sequence number after that of `a`. True without sequence numbers. */
static inline bool ctk_is_next_in_sequence(const struct ctk_packet_sort_key *a,
                                           const struct ctk_packet_sort_key *b)
{
    return !((b->sequence - a->sequence - 1) & a->sequence_mask);
}

/* Returns the range of the single packet that `iterator` returned or probed last. */
struct ctk_packet_range ctk_make_packet_range(const struct ctk_packet_iterator *iterator,
                                              uint64_t offset, uint64_t size);

/* Stores at least one range for the non-empty `file` in the empty heap vector `ranges`, and sets
 * `file->has_uuid_mismatch`. Returns false if memory runs out. */
[[nodiscard]] bool ctk_index_file(struct ctk_file *file, ctk_packet_ranges *ranges);
/* Appends one range for each packet of the non-empty `range` to the heap vector `ranges`. Returns
 * false if memory runs out. */
[[nodiscard]] bool ctk_split_packet_range(const struct ctk_packet_range *range,
                                          ctk_packet_ranges *ranges);

#endif
