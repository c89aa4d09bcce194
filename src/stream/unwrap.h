/* Extending a timestamp that wraps to the full value of its clock.
 *
 * A timestamp with fewer bits than its clock gives a step only modulo the wrap period. CTF reads
 * every step as forward, but real streams also have events that are written slightly out of order,
 * and restarts. Both would then add up to a whole period to every later time.
 *
 * The end time of the packet decides between the readings, if it is wider than the timestamp.
 * Otherwise the more likely one is taken. Durations are assumed to be uniform on a logarithmic
 * scale, so the odds of two readings are the inverse ratio of the durations that they need: the
 * forward step, against the step back or against the time since the restart. Each decision uses
 * only earlier timestamps, so a pipe gives the same result as a file. */
#ifndef CTK_STREAM_UNWRAP_H
#define CTK_STREAM_UNWRAP_H

#include <ctfkit/reader.h>

/* A step back is considered a reordering if it is at most this fraction of the wrap period. */
#define CTK_REORDER_FRACTION 256

/* Timestamps with a smaller maximum wrap so often that every step is read as forward. */
#define CTK_MIN_AMBIGUOUS_MAX_VALUE UINT16_MAX

/* The forward steps of a stream so far, in cycles. */
struct ctk_step_history {
    uint64_t max_step, step_count;
};

struct ctk_unwrap_context {
    uint64_t previous;  /* the clock before the timestamp, in cycles */
    uint64_t max_value; /* after which the timestamp wraps to 0; less than UINT64_MAX */
    uint64_t frequency;
    struct ctk_step_history history;
    ctk_clock_step preference;
    bool may_restart; /* false within a packet, and where sequence numbers continue */

    bool has_packet_end; /* then the following members decide */
    uint64_t packet_end;
    uint64_t max_backward_step; /* of the steps that the whole packet shows to be backward */
};

enum ctk_unwrap_guess { CTK_GUESSED_NOTHING, CTK_GUESSED_FORWARD, CTK_GUESSED_BACKWARD };

struct ctk_unwrap_result {
    uint64_t cycles;
    uint64_t forward_step; /* as CTF reads it */
    enum ctk_unwrap_guess guess;
};

struct ctk_unwrap_result ctk_unwrap_timestamp(const struct ctk_unwrap_context *context,
                                              uint64_t value);

/* Returns the step from `previous` to `value`, modulo `max_value` + 1. */
uint64_t ctk_get_forward_step(uint64_t previous, uint64_t value, uint64_t max_value);

/* Whether the stream has had a step of at least 1/16 of `step`. */
static inline bool ctk_has_precedent(struct ctk_step_history history, uint64_t step)
{
    return step / 16 <= history.max_step;
}

/* A counter that wraps before its timestamp field does. At most one member is nonzero. */
struct ctk_wrap_counter {
    unsigned bits;
    uint64_t period_ns; /* if it is scaled to another frequency */
};

/* Returns the counter whose wrap turns the decrease from `previous` to `value` into a typical step.
 * The result is zeroed unless a restart is unlikely to fit as well by coincidence. */
struct ctk_wrap_counter ctk_infer_wrap_counter(uint64_t previous, uint64_t value,
                                               struct ctk_step_history history, uint64_t frequency);

#endif
