/* The state that runs through one stream: its clock, its loss counters and its segments.
 *
 * A segment is a maximal part of a stream on one time line. Segments are numbered from 0, in stream
 * order, and this module alone decides where one starts:
 *
 * - at a restart, where the clock falls below half of its value, or packet sequence numbers start
 *   again. Loss counters then start again too;
 * - at a clock step, where time goes back by more than an event that is merely out of order does.
 *
 * The decision uses only earlier packets and events, so it is the same for a file and a pipe. */
#ifndef CTK_STREAM_STREAM_STATE_H
#define CTK_STREAM_STREAM_STATE_H

#include "decode/framer.h"
#include "source/file.h"
#include "source/packet_iterator.h"
#include "stream/anomaly.h"

/* The point in a chunk's events at which time steps back or a segment starts. From there on, the
 * merge orders the stream by `restart_count`, and then by the greater of each event's time and
 * `min_order_time`. Both come from all events, so no selection changes the order of the rest. */
struct ctk_discontinuity {
    size_t event_index;
    uint32_t segment, restart_count;
    int64_t min_order_time;
};

typedef CTK_VECTOR(struct ctk_discontinuity) ctk_discontinuities;

/* Set `timing` and zero the rest. */
struct ctk_stream_state {
    struct ctk_timing timing;  /* its mask shrinks when the tracer's counter is seen to wrap */
    uint64_t clock;            /* cycles, from which the framer continues */
    uint64_t max_period_value; /* in cycles, from `timing.period_ns`; 0 without a period */
    struct ctk_step_history history;
    struct ctk_clock_segment conversion; /* caches the conversion from cycles to time */
    bool has_clock_value; /* a timestamp has been read since the start or a sequence restart */
    bool out_of_memory;

    /* The current packet. */
    const struct ctk_stream_class *stream_class;
    uint64_t begin, end; /* cycles */
    uint64_t sequence, discarded;
    unsigned end_bits; /* of the field; if it wraps, `end` grows with the events */
    bool has_packet, has_begin, has_end;
    /* It has 64-bit times, and follows the previous packet in both time and sequence. No restart is
     * detected at or in such a packet, so a seek may skip it. */
    bool is_regular;
    bool has_wide_end;       /* its end time is wider than its events' timestamps */
    bool begins_earlier;     /* than the previous packet; reset by its first event */
    bool may_restart;        /* at its next event */
    bool has_scanned_packet; /* then `max_backward_step` is set */
    uint64_t max_backward_step;

    uint32_t segment, restart_count;
    int64_t max_time; /* of the events since the last restart; valid if `has_max_time` */
    bool has_max_time;
    unsigned segment_event_count;              /* saturates at 2 */
    int64_t segment_first_time, previous_time; /* the latter of the event before the latest */
    uint64_t latest_cycles;

    bool has_event;
    struct ctk_anomaly_counter first_event; /* its position */
    int64_t first_time, latest_time;
    struct ctk_anomalies anomalies;
};

/* Enters the current packet of `packets`, and reports what the tracer lost since the previous one.
 * `skipped_size` bytes of corrupt data precede the packet. `diagnostics` may be null. */
void ctk_enter_packet(struct ctk_stream_state *state, const struct ctk_packet_iterator *packets,
                      uint64_t skipped_size, struct ctk_diagnostics *diagnostics);

/* After a seek: makes the current packet of `packets` the previous one, as if it had been read. */
void ctk_resume_after_packet(struct ctk_stream_state *state,
                             const struct ctk_packet_iterator *packets);

/* Events of the current packet that have just been framed. */
struct ctk_framed_events {
    ctk_event *events;
    size_t first, end;         /* indices into `events` */
    struct ctk_framer *framer; /* with their data */
    uint64_t initial_clock;    /* from which they were framed */
    const struct ctk_packet_iterator *packet_iterator;
    uint64_t data_offset; /* in the file, of the framer's data */
};

/* Corrects the cycles of the events, sets their times, and appends to `discontinuities`. Returns
 * false if memory ran out. */
[[nodiscard]] bool ctk_assign_timestamps(struct ctk_stream_state *state,
                                         const struct ctk_framed_events *framed,
                                         ctk_discontinuities *discontinuities);

/* Describes the stream from its next event on, which has the index `event_index` in its chunk. */
static inline struct ctk_discontinuity ctk_get_discontinuity(const struct ctk_stream_state *state,
                                                             size_t event_index)
{
    return (struct ctk_discontinuity){event_index, state->segment, state->restart_count,
                                      state->has_max_time ? state->max_time : CTK_NO_TIME};
}

/* Converts cycles of the current packet's clock, which must exist. */
static inline int64_t ctk_get_stream_time(const struct ctk_stream_state *state, uint64_t cycles)
{
    return ctk_cycles_to_time(state->stream_class->clock, cycles, state->timing.offset_ns);
}

/* Whether `cycles` is within the current packet's times, as far as it has them. */
static inline bool ctk_is_within_packet_times(const struct ctk_stream_state *state, uint64_t cycles)
{
    return (!state->has_begin || cycles >= state->begin) &&
           (!state->has_end || cycles <= state->end);
}

/* stream_clock.c has the following functions, for packet_state.c and event_times.c. */

/* A timestamp field as it is recorded, and where. */
struct ctk_timestamp {
    uint64_t value;
    unsigned bits; /* of the field; 0 if there is none */
    uint64_t offset;
    const char *path;
};

/* Returns the value after which a timestamp field of `bits` wraps to 0. */
uint64_t ctk_get_max_timestamp(const struct ctk_stream_state *state, unsigned bits);

/* Narrows `timing.mask` if the step from `previous` to `timestamp` is a wrap of the tracer's
 * counter. With `spans_packet`, the step is from a packet's beginning to its end. */
void ctk_detect_counter_wrap(struct ctk_stream_state *state, uint64_t previous,
                             const struct ctk_timestamp *timestamp, bool spans_packet);

/* Sets `clock` from the timestamp, and records the step in `history`. */
struct ctk_unwrap_result ctk_advance_clock(struct ctk_stream_state *state,
                                           const struct ctk_timestamp *timestamp);

/* Describes the step from `previous_cycles` to the result of `timestamp`, for a message. */
struct ctk_anomaly_counter ctk_describe_step(const struct ctk_stream_state *state,
                                             const struct ctk_timestamp *timestamp,
                                             uint64_t previous_cycles,
                                             struct ctk_unwrap_result result);

/* With `is_restart`, the new segment's times are unrelated to the earlier ones. */
void ctk_start_segment(struct ctk_stream_state *state, bool is_restart);

#endif
