/* Recovery: what a cursor does with bytes that do not decode, and with events that decode but may
 * be false. A false event is one that was framed from corrupt bytes or from a wrong offset.
 *
 * These functions run after framing and before times are assigned. They may remove events from the
 * end of the chunk, move the cursor within its packet, or end the packet. recovery.c describes the
 * algorithm. */
#ifndef CTK_STREAM_RECOVERY_H
#define CTK_STREAM_RECOVERY_H

#include "stream/cursor.h"
#include "stream/trial.h"

/* In a stream without packet sizes, at most this many events before a decode error are discarded as
 * false. The last ones of each window are therefore deferred, and framed again with the next
 * window. */
#define CTK_SUSPECT_EVENT_COUNT 8

/* Events that have just been framed from one packet. They are the last of their chunk. */
struct ctk_framed_range {
    struct ctk_chunk *chunk;
    size_t first;    /* index of the first in the chunk */
    uint64_t offset; /* in the file, of the byte from which their starts count */
    uint64_t clock;  /* in cycles, before the first */
};

static inline uint64_t ctk_get_event_offset(const struct ctk_framed_range *framed, size_t index)
{
    return framed->offset + framed->chunk->events.items[index].private_start / 8;
}

/* recovery.c */

/* Handles the decode error of the cursor's framer. `boundary` names the limit that an overrunning
 * event exceeds, such as "the end of the packet". */
void ctk_recover_from_error(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                            const char *boundary);
/* Discards the last CTK_SUSPECT_EVENT_COUNT events, so that the next fill frames them again. */
void ctk_defer_suspect_events(struct ctk_cursor *cursor, const struct ctk_framed_range *framed);
/* For live input: makes the cursor wait for more bytes, and defers the events whose bytes arrived
 * too recently to be trusted. */
void ctk_wait_for_bytes(struct ctk_cursor *cursor, const struct ctk_framed_range *framed);
/* Removes the chunk's events from `index` on, as if framing had stopped there. */
void ctk_discard_events(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                        size_t index);
/* Reports the bytes from the cursor's position to `end` as skipped, and moves there. */
void ctk_skip_to_event(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                       const char *cause, uint64_t end);
/* Reports the rest of the packet as skipped, and leaves it. */
void ctk_skip_to_next_packet(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                             const char *cause);
/* Prepares `scanner` for trials in the cursor's packet. */
void ctk_start_scanner(struct ctk_scanner *scanner, const struct ctk_cursor *cursor,
                       const struct ctk_framed_range *framed);
/* Frees `scanner`, and records its allocation failure, if any, in the chunk. */
void ctk_finish_scanner(struct ctk_scanner *scanner, const struct ctk_framed_range *framed);

/* padding.c */

/* Whether the trailing padding of a growing file is short enough to retain, until later bytes show
 * whether it ends the stream. */
static inline bool ctk_can_wait_in_padding(const struct ctk_file *file)
{
    return file->is_growing && file->size - file->padding_start < CTK_MAX_EVENT_SIZE;
}

/* Removes events that consist only of padding. Returns whether framing stops here. */
bool ctk_trim_padding(struct ctk_cursor *cursor, const struct ctk_framed_range *framed);
/* Returns `end`, or `end` - 1 if the event before that index ends in so much padding that it was
 * probably written only in part. */
size_t ctk_exclude_torn_event(const struct ctk_framed_range *framed, size_t end);
/* After a decode error in a stream without packet sizes: whether only padding follows. */
bool ctk_is_remainder_padding(struct ctk_cursor *cursor, const struct ctk_framed_range *framed);

/* Where the events of a stream without packet sizes continue after a decode error. */
struct ctk_resumption {
    size_t trusted_end; /* the index after the chunk's last event that can be trusted */
    uint64_t offset;    /* CTK_NO_OFFSET if nothing can be trusted in the rest of the file */
};

/* resync.c, for streams with timestamps */

/* Searches for the first offset from which events have plausible times. */
struct ctk_resumption ctk_resume_by_time(struct ctk_cursor *cursor,
                                         const struct ctk_framed_range *framed);
/* Returns the largest step, in cycles, among the latest of `events`. */
uint64_t ctk_get_max_recent_step(const ctk_event *events, size_t count);
/* Whether `step`, in cycles, is plausible after the cursor's typical step. */
bool ctk_is_step_plausible(const struct ctk_cursor *cursor, uint64_t step);
/* Whether an event from index `first` to `end` follows its predecessor by an implausible step. */
bool ctk_has_implausible_step(const struct ctk_cursor *cursor,
                              const struct ctk_framed_range *framed, size_t first, size_t end);
/* Whether the time of the event that failed to decode is a plausible step after the last. */
bool ctk_is_error_time_plausible(const struct ctk_cursor *cursor);

/* alignment_check.c */

/* Learns from a sample of the events, and tests whether bytes were lost before them although they
 * decode. If so, it skips to where the true events continue and returns true. */
bool ctk_check_alignment(struct ctk_cursor *cursor, const struct ctk_framed_range *framed);
/* Searches for the first offset from which events resemble the earlier ones. */
struct ctk_resumption ctk_resume_by_model(struct ctk_cursor *cursor,
                                          const struct ctk_framed_range *framed);

#endif
