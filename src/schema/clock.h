/* Clock classes, and exact conversion of their cycles to nanoseconds. */
#ifndef CTK_SCHEMA_CLOCK_H
#define CTK_SCHEMA_CLOCK_H

#include "json/json.h"

#include <ctfkit/common.h>

#define CTK_NS_PER_SECOND 1000000000

/* Any member may be null. */
struct ctk_identity {
    const char *name_space, *name, *uid;
};

struct ctk_clock_class {
    const char *id;
    struct ctk_identity identity;
    const char *description;
    uint64_t frequency;
    int64_t offset_seconds;
    uint64_t offset_cycles; /* below the frequency */
    uint64_t precision, accuracy;
    bool has_precision, has_accuracy;
    bool is_unix_epoch;
    struct ctk_identity origin; /* set if the origin is known and is not the Unix epoch */
    const struct ctk_json *attributes;
};

/* Whether the times of both clocks are comparable: they have the same origin or the same
 * identity. */
bool ctk_can_correlate_clocks(const struct ctk_clock_class *a, const struct ctk_clock_class *b);

/* Returns the nanoseconds from the clock's origin, rounded down, plus `shift` nanoseconds.
 * Saturates at CTK_TIME_MIN and CTK_TIME_MAX. */
int64_t ctk_cycles_to_time(const struct ctk_clock_class *clock, uint64_t cycles, int64_t shift);

/* Returns the first cycle whose time is at or after `time`. */
uint64_t ctk_time_to_cycles(const struct ctk_clock_class *clock, int64_t time);

/* Adds `shift` nanoseconds, rounded up to a cycle, to the clock's offset. Returns false on
 * overflow. */
bool ctk_shift_clock(struct ctk_clock_class *clock, int64_t shift);

/* A range of cycles in which a conversion to time needs one addition, plus one division unless the
 * frequency is 1 GHz. A zeroed segment is empty. */
struct ctk_clock_segment {
    uint64_t first_cycle, cycle_count;
    int64_t first_time;
};

/* Returns the segment that contains `cycles`. If the arithmetic could overflow, returns an empty
 * one, and the caller must use ctk_cycles_to_time. */
struct ctk_clock_segment ctk_get_clock_segment(const struct ctk_clock_class *clock, uint64_t cycles,
                                               int64_t shift);

/* Returns the clock value after a `timestamp` field that holds the bits in `mask`. Assumes that the
 * field has wrapped at most once since the value `clock`. */
CTK_INLINE uint64_t ctk_update_clock_value(uint64_t clock, uint64_t timestamp, uint64_t mask)
{
    return clock + ((timestamp - clock) & mask);
}

#endif
