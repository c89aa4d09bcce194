/* A packet ahead of the expected sequence number is pending until the gap is filled, the reorder
 * timeout expires, or the window is full. Sequence numbers wrap, so "ahead" means within half of
 * their range.
 *
 * A packet behind the expected number is a duplicate, is late, or comes from a sender that has
 * restarted. The history of delivered packets identifies most duplicates and late packets. Any
 * other is a restart candidate: it is dropped if the old sequence continues, and otherwise starts
 * a new sequence. The first packet of a stream is handled as a certain restart. */
#include "live/sequencer.h"

#include "base/io.h"

#include <stdlib.h>

static constexpr size_t MAX_WINDOW_SIZE = 64; /* packets */
static constexpr size_t HISTORY_SIZE = 256;   /* sequence numbers */
static constexpr int64_t REORDER_TIMEOUT_MS = 200;
/* After this long, the same number and bytes may come from a restarted sender. */
static constexpr int64_t HISTORY_LIFETIME_MS = 5000;
/* If the old sequence pauses for this long, even a single candidate starts a new one. */
static constexpr int64_t RESTART_TIMEOUT_MS = 2000;

/* Owns the bytes of its packets. It exceeds the window size only until the next delivery. */
struct packet_list {
    struct ctk_received_packet items[MAX_WINDOW_SIZE + 1];
    size_t count;
};

struct history_entry {
    uint64_t sequence;
    uint32_t hash;       /* 0 if the number was skipped */
    int64_t received_ms; /* 0 if the entry is unused */
};

struct ctk_sequencer {
    struct ctk_live *live;
    struct ctk_channel *channel;
    uint64_t mask, expected_sequence;
    bool has_started; /* a packet of the current sequence has been delivered */
    struct packet_list pending, restart_candidates;
    int64_t restart_deadline_ms;
    struct history_entry history[HISTORY_SIZE];
};

struct ctk_sequencer *ctk_sequencer_create(struct ctk_live *live, struct ctk_channel *channel,
                                           uint64_t mask)
{
    struct ctk_sequencer *sequencer = CTK_NEW(&live->source->arena, struct ctk_sequencer, 1);
    if (!sequencer)
        return nullptr;
    sequencer->live = live;
    sequencer->channel = channel;
    sequencer->mask = mask;
    return sequencer;
}

void ctk_report_dropped_bytes(struct ctk_live *live, const struct ctk_channel *channel,
                              ctk_notice diagnostic, const char *message)
{
    diagnostic.path = channel->file.path;
    diagnostic.offset = CTK_NO_OFFSET;
    ctk_add_diagnostic(&live->source->diagnostics, diagnostic, "%s; dropped %s", message,
                       ctk_format_quantity(diagnostic.count, "byte").text);
}

static void report_dropped_packet(const struct ctk_sequencer *sequencer,
                                  const struct ctk_received_packet *packet, const char *message)
{
    ctk_report_dropped_bytes(sequencer->live, sequencer->channel,
                             (ctk_notice){CTK_NOTICE_WARNING, .count = packet->size}, message);
}

static bool has_sequence(const struct packet_list *list, uint64_t sequence)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].sequence == sequence)
            return true;
    return false;
}

/* This and the following functions that allocate return false if memory runs out. */
static bool append_copy(struct packet_list *list, struct ctk_received_packet packet)
{
    uint8_t *copy = malloc(packet.size);
    if (!copy)
        return false;
    packet.bytes = memcpy(copy, packet.bytes, packet.size);
    list->items[list->count++] = packet;
    return true;
}

static void clear_packets(struct packet_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].bytes);
    list->count = 0;
}

static bool deliver_packet(const struct ctk_sequencer *sequencer,
                           const struct ctk_received_packet *packet)
{
    size_t total_size = packet->size + packet->padding_size;
    uint8_t *out = ctk_channel_reserve(sequencer->channel, total_size);
    if (!out)
        return false;
    memset(mempcpy(out, packet->bytes, packet->size), 0, packet->padding_size);
    ctk_channel_commit(sequencer->channel, total_size);
    return true;
}

/* Never returns 0. */
static uint32_t hash_packet(const struct ctk_received_packet *packet)
{
    return ctk_compute_fingerprint(packet->bytes, packet->size) | 1;
}

/* Returns how far `sequence` is ahead of the expected number. */
static uint64_t get_distance(const struct ctk_sequencer *sequencer, uint64_t sequence)
{
    return (sequence - sequencer->expected_sequence) & sequencer->mask;
}

static size_t get_window_size(const struct ctk_sequencer *sequencer)
{
    return (size_t)CTK_MIN(MAX_WINDOW_SIZE, sequencer->mask / 4);
}

/* Records `packet`, and the `gap` numbers before it as skipped. */
static void update_history(struct ctk_sequencer *sequencer,
                           const struct ctk_received_packet *packet, uint64_t gap)
{
    for (uint64_t i = 0; i <= CTK_MIN(gap, HISTORY_SIZE - 1); i++) {
        uint64_t sequence = (packet->sequence - i) & sequencer->mask;
        sequencer->history[sequence % HISTORY_SIZE] =
            (struct history_entry){.sequence = sequence,
                                   .hash = i ? 0 : hash_packet(packet),
                                   .received_ms = packet->received_ms};
    }
}

/* Delivers the pending packets that continue the sequence. If `skips_gap`, the first of them is the
 * nearest packet, whatever its number. */
static bool deliver_pending(struct ctk_sequencer *sequencer, bool skips_gap)
{
    for (struct packet_list *pending = &sequencer->pending; pending->count; skips_gap = false) {
        struct ctk_received_packet *next = pending->items;
        for (size_t i = 1; i < pending->count; i++)
            if (get_distance(sequencer, pending->items[i].sequence) <
                get_distance(sequencer, next->sequence))
                next = &pending->items[i];
        uint64_t gap = get_distance(sequencer, next->sequence);
        if (!skips_gap && (gap || !sequencer->has_started))
            break;
        if (!deliver_packet(sequencer, next))
            return false;
        update_history(sequencer, next, gap);
        sequencer->expected_sequence = next->sequence + 1;
        sequencer->has_started = true;
        free(next->bytes);
        *next = pending->items[--pending->count];
    }
    return true;
}

/* Skips a gap only if the window has overflowed. */
static bool advance_window(struct ctk_sequencer *sequencer)
{
    return deliver_pending(sequencer, sequencer->pending.count > get_window_size(sequencer));
}

static bool are_adjacent(const struct ctk_sequencer *sequencer, uint64_t a, uint64_t b)
{
    return CTK_MIN((a - b) & sequencer->mask, (b - a) & sequencer->mask) == 1;
}

static void drop_restart_candidates(struct ctk_sequencer *sequencer)
{
    struct packet_list *candidates = &sequencer->restart_candidates;
    for (size_t i = candidates->count; i > 0; i--)
        report_dropped_packet(sequencer, &candidates->items[i - 1],
                              "an old packet came again, or far too late");
    clear_packets(candidates);
}

/* Returns the lowest number that the new sequence may have. The first candidate to arrive need not
 * be the first that was sent. */
static uint64_t get_restart_sequence(const struct ctk_sequencer *sequencer)
{
    return sequencer->restart_candidates.items[0].sequence - get_window_size(sequencer) / 2;
}

/* Ends the old sequence, and starts a new one with the restart candidates. */
static bool restart_sequence(struct ctk_sequencer *sequencer)
{
    while (sequencer->pending.count)
        if (!deliver_pending(sequencer, true))
            return false;
    sequencer->expected_sequence = get_restart_sequence(sequencer);
    sequencer->has_started = false;
    sequencer->pending = sequencer->restart_candidates;
    sequencer->restart_candidates.count = 0;
    return advance_window(sequencer);
}

/* Even two consecutive packets may be duplicates, so unless the restart `is_certain`, they only
 * shorten the time that the old sequence has to continue. */
static bool add_restart_candidate(struct ctk_sequencer *sequencer,
                                  struct ctk_received_packet packet, bool is_certain)
{
    struct packet_list *candidates = &sequencer->restart_candidates;
    size_t window_size = get_window_size(sequencer);
    bool is_repeated = has_sequence(candidates, packet.sequence);
    if (is_repeated && !is_certain)
        return true;
    if (is_repeated ||
        ((packet.sequence - get_restart_sequence(sequencer)) & sequencer->mask) > 2 * window_size)
        drop_restart_candidates(sequencer);
    if (!candidates->count)
        sequencer->restart_deadline_ms = packet.received_ms + RESTART_TIMEOUT_MS;
    for (size_t i = 0; i < candidates->count; i++)
        if (are_adjacent(sequencer, candidates->items[i].sequence, packet.sequence))
            sequencer->restart_deadline_ms =
                CTK_MIN(sequencer->restart_deadline_ms, packet.received_ms + REORDER_TIMEOUT_MS);
    if (!append_copy(candidates, packet))
        return false;
    return (candidates->count <= window_size && !is_certain) || restart_sequence(sequencer);
}

/* Handles a packet behind the expected number. An exact duplicate is dropped silently. */
static bool handle_old_packet(struct ctk_sequencer *sequencer, struct ctk_received_packet packet)
{
    const struct history_entry *entry = &sequencer->history[packet.sequence % HISTORY_SIZE];
    bool is_in_history = entry->received_ms && entry->sequence == packet.sequence;
    bool has_new_bytes = is_in_history && entry->hash && entry->hash != hash_packet(&packet);
    if (!is_in_history || has_new_bytes ||
        packet.received_ms - entry->received_ms >= HISTORY_LIFETIME_MS)
        return add_restart_candidate(sequencer, packet, has_new_bytes);
    if (!entry->hash)
        report_dropped_packet(sequencer, &packet, "a packet came too late to be put in order");
    return true;
}

bool ctk_sequencer_add(struct ctk_sequencer *sequencer, struct ctk_received_packet packet)
{
    if (has_sequence(&sequencer->pending, packet.sequence))
        return true;
    if (!sequencer->mask)
        return deliver_packet(sequencer, &packet);
    if (!sequencer->has_started && !sequencer->pending.count)
        return add_restart_candidate(sequencer, packet, true);
    if (get_distance(sequencer, packet.sequence) > sequencer->mask / 2)
        return handle_old_packet(sequencer, packet);
    drop_restart_candidates(sequencer);
    return append_copy(&sequencer->pending, packet) && advance_window(sequencer);
}

static int64_t get_reorder_deadline_ms(const struct ctk_sequencer *sequencer)
{
    int64_t deadline_ms = CTK_NEVER;
    for (size_t i = 0; i < sequencer->pending.count; i++)
        deadline_ms =
            CTK_MIN(deadline_ms, sequencer->pending.items[i].received_ms + REORDER_TIMEOUT_MS);
    return deadline_ms;
}

static bool has_expired(const struct ctk_sequencer *sequencer, int64_t deadline_ms)
{
    return sequencer->live->is_stopping || deadline_ms <= ctk_get_monotonic_ms();
}

bool ctk_sequencer_expire(struct ctk_sequencer *sequencer, int64_t *deadline_ms)
{
    if (sequencer->restart_candidates.count &&
        has_expired(sequencer, sequencer->restart_deadline_ms) && !restart_sequence(sequencer))
        return false;
    while (sequencer->pending.count && has_expired(sequencer, get_reorder_deadline_ms(sequencer)))
        if (!deliver_pending(sequencer, true))
            return false;
    *deadline_ms = get_reorder_deadline_ms(sequencer);
    if (sequencer->restart_candidates.count)
        *deadline_ms = CTK_MIN(*deadline_ms, sequencer->restart_deadline_ms);
    return true;
}

void ctk_sequencer_close(struct ctk_sequencer *sequencer)
{
    clear_packets(&sequencer->pending);
    clear_packets(&sequencer->restart_candidates);
}
