/* Event class ids that the metadata of a live input does not declare yet.
 *
 * A cursor waits at such an id for a timeout, after which the id counts as corrupt. LTTng, however,
 * may write a file's metadata at any later time, so there the cursor keeps waiting. If the later
 * packets of its stream decode, the id may be corrupt after all: the remainder of the packet is
 * then deferred, and the cursor continues. A deferred remainder is read as a stream of its own once
 * the metadata declares the id, and is otherwise reported as corrupt at the end. */
#ifndef CTK_READ_METADATA_WAIT_H
#define CTK_READ_METADATA_WAIT_H

#include "live/live.h"
#include "stream/cursor.h"

struct ctk_deferred_packet {
    const struct ctk_queue *origin;
    const struct ctk_queue *queue; /* that reads it; null until the metadata declares `id` */
    struct ctk_packet_range range;
    uint64_t id;
    uint64_t position; /* bits into the packet */
    struct ctk_stream_state state;
};

typedef CTK_VECTOR(struct ctk_deferred_packet) ctk_deferred_packets;

/* Call before `cursor` is woken. Returns false if memory ran out. */
bool ctk_update_metadata_wait(struct ctk_live *live, struct ctk_queue *queue,
                              struct ctk_cursor *cursor, ctk_deferred_packets *deferred);
/* Adds a queue for each packet whose id is now declared. Returns false if memory ran out. */
bool ctk_queue_deferred_packets(struct ctk_live *live, const ctk_deferred_packets *deferred);
/* Moves the new `cursor` of such a `queue` to its position, and removes the packet from the list.
 */
void ctk_resume_deferred_packet(ctk_deferred_packets *deferred, const struct ctk_queue *queue,
                                struct ctk_cursor *cursor);
void ctk_report_deferred_packets(const ctk_deferred_packets *deferred,
                                 struct ctk_diagnostics *diagnostics, size_t event_index);

#endif
