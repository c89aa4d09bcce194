/* The writer of one data stream. The public functions choose where packets begin and end; a
 * converter uses the functions here to keep the packet boundaries of its input. */
#ifndef CTK_WRITE_STREAM_WRITER_H
#define CTK_WRITE_STREAM_WRITER_H

#include "encode/encoder.h"
#include "write/packet_file.h"

/* A packet without events that has not been written. Its counts are its own, not cumulative. */
struct ctk_empty_packet {
    uint64_t begin, end; /* cycles */
    uint64_t discarded_events, lost_packets;
};

struct ctk_stream_writer {
    const struct ctk_stream_class *stream_class;
    uint64_t id;
    struct ctk_packet_file file;
    bool has_timestamps, has_packets;
    uint64_t target_packet_bits; /* the size to which packets are filled */
    uint64_t limit_bits;         /* that size, or 0 if the open packet is limited to one event */
    uint64_t max_packet_bits;    /* the maximum of the size fields */
    uint64_t max_packet_cycles;  /* the maximum duration that the timestamps can express */
    struct ctk_encoder encoder, prefix_encoder;
    struct ctk_stream_context {
        struct ctk_arena arena;
        const ctk_datum *data;
        size_t count;
    } context;

    bool has_open_packet;
    uint64_t pending_discarded_events, pending_lost_packets; /* not yet in any packet */
    uint64_t prefix_bits;
    uint64_t written_bytes;            /* of an unbounded packet, which is written in parts */
    uint64_t begin_cycles, max_cycles; /* of the open packet */
    uint64_t clock_cycles;             /* the clock value that a reader has at this position */
    uint64_t sequence_number, discarded_event_count;
    /* Trace Compass ends a stream at an empty packet other than the first. Such packets are
     * therefore written only at the end, or by ctk_stream_flush; if a packet with events follows
     * instead, that one records their losses. */
    CTK_VECTOR(struct ctk_empty_packet) deferred_packets;
    uint64_t deferred_discarded_events, deferred_lost_packets; /* their sums */
};

static inline bool ctk_has_bytes(const ctk_datum *datum)
{
    return datum->kind == CTK_DATUM_BYTES || datum->kind == CTK_DATUM_BITS ||
           datum->kind == CTK_DATUM_DIGITS;
}

ctk_status ctk_stream_create(struct ctk_stream_writer *stream, const char *directory,
                             const char *name, size_t packet_size, ctk_error *error);
/* Writes the remaining data and frees the buffers, even on failure. A second call does nothing. */
ctk_status ctk_stream_finish(struct ctk_stream_writer *stream, ctk_error *error);

ctk_status ctk_stream_begin_packet(struct ctk_stream_writer *stream, uint64_t cycles,
                                   ctk_error *error);
/* Does nothing outside a packet. An empty packet is added to `deferred_packets`. */
ctk_status ctk_stream_end_packet(struct ctk_stream_writer *stream, uint64_t cycles,
                                 ctk_error *error);

/* Appends an event whose `body` is already encoded, in whole bytes that are valid at any byte
 * offset. CTK_BUFFER_PADDING bytes after `body` must be readable. */
ctk_status ctk_stream_append_bytes(struct ctk_stream_writer *stream,
                                   const ctk_event_class *event_class, uint64_t cycles,
                                   ctk_bytes body, ctk_error *error);

/* writer.c */
/* As ctk_writer_add_stream, with the stream id `*id` unless `id` is null. */
struct ctk_stream_writer *ctk_writer_add_stream_with_id(ctk_writer *writer, const char *name,
                                                        uint64_t stream_class_id,
                                                        const uint64_t *id, ctk_error *error);
/* Sets the writer's directory after a rename. It must have no streams yet. */
ctk_status ctk_writer_set_path(ctk_writer *writer, const char *path, ctk_error *error);
/* Files that are created from now on lack the permission bits `denied_mode`. */
void ctk_writer_set_denied_mode(ctk_writer *writer, mode_t denied_mode);
/* Switches to `schema`, which has the same headers and more classes, and replaces the metadata
 * file. No packet may be open. */
ctk_status ctk_writer_extend_schema(ctk_writer *writer, const ctk_schema *schema, ctk_error *error);

#endif
