/* Trial framing from arbitrary byte offsets, to find where the events of a stream without packet
 * sizes continue after corruption. Each trial looks at a bounded number of bytes. */
#ifndef CTK_STREAM_TRIAL_H
#define CTK_STREAM_TRIAL_H

#include "decode/framer.h"
#include "source/file.h"

#define CTK_TRIAL_EVENT_COUNT 32

/* Valid until the scanner's next trial. */
struct ctk_trial {
    uint64_t offset;     /* in the file, of `data` */
    const uint8_t *data; /* from which the events' starts count */
    /* The entry at `count` has the end of the last event as its start. It also has the cycles of an
     * incomplete event, if `timestamp_count` includes it. */
    ctk_event events[CTK_TRIAL_EVENT_COUNT + 1];
    size_t count, timestamp_count;
    bool is_closed; /* it ends exactly where the file's data does */
};

struct ctk_scanner {
    const struct ctk_file *file;
    uint64_t packet_offset;
    size_t event_size; /* the average of recent events, in bytes; or 0 */
    uint64_t clock;    /* from which each trial counts */
    bool out_of_memory;

    struct ctk_framer framer;
    ctk_slot_vector slots;
    struct ctk_window window;
    uint64_t run_end;          /* of the bytes without a null that the search is in */
    unsigned long_trial_count; /* that have read far into those bytes */
};

/* `template` gives the stream class and the packet's scopes. Set the first group of members before,
 * and do not move the scanner afterwards. */
void ctk_scanner_init(struct ctk_scanner *scanner, const struct ctk_framer *template);
void ctk_scanner_free(struct ctk_scanner *scanner);

/* Returns false if the file cannot be read at `offset`. */
[[nodiscard]] bool ctk_run_trial(struct ctk_scanner *scanner, uint64_t offset,
                                 struct ctk_trial *trial);

/* Returns the offset to try after `trial`, which was the last one. That is the next byte, except in
 * a long run without a null byte that trials keep reading as a string. */
uint64_t ctk_get_next_trial_offset(struct ctk_scanner *scanner, const struct ctk_trial *trial);

#endif
