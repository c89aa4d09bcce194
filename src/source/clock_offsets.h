/* Reconciles the clock offsets of the archives in a trace group.
 *
 * LTTng measures the offset again when it regenerates metadata, and each archive normally keeps its
 * own. The exception is a small backward adjustment, which would make the streams that continue
 * from the previous archive step back in time. The archive then uses the previous offset, as in
 * Babeltrace. */
#ifndef CTK_SOURCE_CLOCK_OFFSETS_H
#define CTK_SOURCE_CLOCK_OFFSETS_H

#include "source/source.h"

/* `ranges` are those of all files; their times are updated. Returns false if memory runs out. */
[[nodiscard]] bool ctk_reconcile_clock_offsets(struct ctk_source *source,
                                               ctk_packet_ranges *ranges);

#endif
