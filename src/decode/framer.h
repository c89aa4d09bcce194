/* Framing: finds the boundary, class and clock value of each event in a packet, and fills its
 * slot table. A framer can stop and resume at any event, because a firmware stream may be one
 * packet of many gigabytes. framer.c describes the algorithm. */
#ifndef CTK_DECODE_FRAMER_H
#define CTK_DECODE_FRAMER_H

#include "decode/decoder.h"

struct ctk_framer {
    /* The caller sets `data`, `limit`, `packet_bit_offset` and the packet's two `scopes`. */
    struct ctk_decoder decoder;
    /* of the last header that a program decoded; the caller frees them */
    ctk_slot_vector header_slots;
    ctk_slot_vector *slots; /* the slot table of each event is appended here */
    const struct ctk_stream_class *stream_class;
    const struct ctk_packet *packet; /* stored in each event */
    uint64_t clock_mask;             /* the significant bits of a timestamp field */
    uint64_t position; /* the end of the last complete event, in bits from `decoder.data` */
    uint64_t clock;    /* the clock value of that event, in cycles */
    /* after an error: the failed event's clock value, or `clock` if its header failed */
    uint64_t error_clock;
};

/* Frames up to `capacity` events, advances `position` and `clock`, and returns the event count.
 * Sets each event's `cycles`, but not its `timestamp`. Also stops at `decoder.limit`, at a
 * decode error, or after appending many slots. After an error, `decoder.error` and
 * `decoder.scopes` describe the failed event, as ctk_frame_one_event leaves them. */
size_t ctk_frame_events(struct ctk_framer *framer, ctk_event *events, size_t capacity);

/* Frames the event at `position` without advancing. Returns its end position, or
 * CTK_DECODE_FAILED with `decoder.error` set. In both cases `decoder.scopes` holds the part of
 * the event that was decoded, including its header. */
uint64_t ctk_frame_one_event(struct ctk_framer *framer, ctk_event *event);

/* Decodes the header of `event` again, which the framer's data must still hold. Stores its
 * timestamp field in `*value`, and returns the field's width in bits, or 0 if it has none. The
 * decoder's header scope is overwritten, and its error is set if memory runs out. */
unsigned ctk_read_event_timestamp(struct ctk_framer *framer, const ctk_event *event,
                                  uint64_t *value);

/* Returns the end position of a framed event, in bits from `event->packet->data`. */
CTK_INLINE uint32_t ctk_get_event_end(const ctk_event *event)
{
    return event->packet->slots[event->private_frame + event->event_class->program->slot_count - 1];
}

#endif
