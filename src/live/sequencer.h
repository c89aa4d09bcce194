/* Reorders the UDP packets of one stream by sequence number, and appends them to a channel. A gap
 * that is never filled is reported later, by the cursor that reads the stream. */
#ifndef CTK_LIVE_SEQUENCER_H
#define CTK_LIVE_SEQUENCER_H

#include "live/live.h"

struct ctk_received_packet {
    uint64_t sequence;
    int64_t received_ms;
    uint8_t *bytes; /* borrowed; the sequencer copies a packet that it buffers */
    size_t size;
    size_t padding_size; /* trailing bytes that the sender omitted */
};

struct ctk_sequencer;

/* `mask` has a bit set for each bit of the sequence number; if it is 0, packets are not reordered.
 * Returns null if memory runs out. */
struct ctk_sequencer *ctk_sequencer_create(struct ctk_live *live, struct ctk_channel *channel,
                                           uint64_t mask);
/* Returns false if memory runs out, after which the sequencer may only be closed. */
[[nodiscard]] bool ctk_sequencer_add(struct ctk_sequencer *sequencer,
                                     struct ctk_received_packet packet);
/* Delivers the packets whose timeout has expired, and stores the next deadline or CTK_NEVER. Fails
 * as ctk_sequencer_add does. */
[[nodiscard]] bool ctk_sequencer_expire(struct ctk_sequencer *sequencer, int64_t *deadline_ms);
/* Frees the buffered packets. */
void ctk_sequencer_close(struct ctk_sequencer *sequencer);

/* Reports that `diagnostic.count` bytes were dropped. The caller also sets the diagnostic's
 * kind. */
void ctk_report_dropped_bytes(struct ctk_live *live, const struct ctk_channel *channel,
                              ctk_notice diagnostic, const char *message);

#endif
