/* Copies one input stream to a converted trace, packet by packet. */
#ifndef CTK_WRITE_STREAM_COPY_H
#define CTK_WRITE_STREAM_COPY_H

#include "stream/cursor.h"
#include "write/class_copy.h"
#include "write/flatten.h"
#include "write/stream_writer.h"

#include <ctfkit/convert.h>

/* The caller sets the first group of members, and zeroes the others. */
struct ctk_stream_copy {
    const ctk_convert_options *options;
    const struct ctk_class_copy *classes; /* by the index of the input's class */
    struct ctk_stream_writer *stream;     /* of the current segment */
    ctk_writer *writer;
    const char *name;  /* of the first segment's file */
    uint64_t id;       /* of the first segment's stream */
    int64_t offset_ns; /* added to the input's times */

    struct ctk_datum_list data;
    uint64_t packet_key;             /* of the current input packet; 0 before the first */
    uint64_t end_cycles;             /* the declared end of that packet */
    uint32_t segment, restart_count; /* of the input, when `stream` was started */
    bool has_same_cycles;            /* that packet's cycles need no conversion */
    uint64_t pending_discarded_events, pending_lost_packets;
    bool is_mid_packet;          /* the current packet continues in the next chunk */
    bool has_pending_corruption; /* input was skipped, and that loss is not yet recorded */
};

/* Reads only the selection from `cursor`, which another thread may be advancing. */
ctk_status ctk_copy_chunk(struct ctk_stream_copy *copy, const struct ctk_chunk *chunk,
                          const struct ctk_cursor *cursor, ctk_error *error);
/* Ends the open packet, and writes all buffered data. */
ctk_status ctk_flush_stream_copy(struct ctk_stream_copy *copy, ctk_error *error);
/* Frees the copy's buffers and, if `status` is CTK_OK, finishes its stream. Returns the final
 * status. */
ctk_status ctk_finish_stream_copy(struct ctk_stream_copy *copy, ctk_status status,
                                  ctk_error *error);

#endif
