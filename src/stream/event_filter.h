/* Applies a cursor's segment, time range, predicates and event limit to the events of a chunk. */
#ifndef CTK_STREAM_EVENT_FILTER_H
#define CTK_STREAM_EVENT_FILTER_H

#include "stream/cursor.h"

/* Removes the unselected events from `first_event` on, which are all of the chunk's last packet.
 * The discontinuities from `first_discontinuity` on lie among them: their indices are adjusted, and
 * each new segment gets a part of the packet to itself. Returns false if memory ran out. */
[[nodiscard]] bool ctk_filter_events(struct ctk_cursor *cursor, struct ctk_chunk *chunk,
                                     size_t first_event, size_t first_discontinuity);

#endif
