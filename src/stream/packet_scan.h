/* Reads ahead to the end of a packet, to distinguish its backward steps from its wraps. */
#ifndef CTK_STREAM_PACKET_SCAN_H
#define CTK_STREAM_PACKET_SCAN_H

#include "source/packet_iterator.h"

/* Reads the current packet of `packets` with every step taken as forward. Each wrap period by which
 * its last event then exceeds its end time is one step back, and the smallest candidates are the
 * most likely. Returns the largest of those steps in cycles, or 0 if there is none. */
uint64_t ctk_find_max_backward_step(const struct ctk_packet_iterator *packets, bool *out_of_memory);

#endif
