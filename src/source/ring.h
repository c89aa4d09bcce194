/* Detects the dump of a ring buffer, in which the newest packets precede the oldest.
 *
 * Such a file has exactly one point at which time goes back, but so does a capture that starts late
 * and contains a restart. They differ at the wraparound, from the last packet of the file to the
 * first. In a ring buffer those two packets were written consecutively: their sequence numbers are
 * consecutive, or the gap between them is similar to that between other adjacent packets. */
#ifndef CTK_SOURCE_RING_H
#define CTK_SOURCE_RING_H

#include "source/index.h"

/* `ranges` are those of one stream in one file, in file order; `range_count` is at least 1. Appends
 * them to `ordered` in the order in which they were written. Returns false if memory runs out. */
[[nodiscard]] bool ctk_order_file_ranges(const struct ctk_packet_range *ranges, size_t range_count,
                                         ctk_packet_ranges *ordered);

#endif
