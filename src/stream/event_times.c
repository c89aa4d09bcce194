/* Assigning times to framed events.
 *
 * The framer reads each timestamp as CTF does. That result stands for an event whose step is no
 * larger than an earlier one of its stream, and at most half of the wrap period; runs of such
 * events take a fast path. Any other event goes through the full checks, which may correct its
 * cycles, and may start a segment. */
#include "stream/stream_state.h"

#include "stream/packet_scan.h"

/* An interrupt or another thread delays an event by less than this. */
constexpr uint64_t MIN_CLOCK_STEP_NS = 10'000'000;

static uint64_t get_event_offset(const struct ctk_framed_events *framed, const ctk_event *event)
{
    const struct ctk_packet_bounds *bounds = &framed->packet_iterator->bounds;
    /* The events of a compressed or encrypted packet have no offset in the file. */
    return bounds->is_decoded ? bounds->offset : framed->data_offset + event->private_start / 8;
}

static void count_event_anomaly(struct ctk_stream_state *state, enum ctk_anomaly_kind kind,
                                const struct ctk_framed_events *framed, const ctk_event *event)
{
    ctk_count_anomaly(
        &state->anomalies, kind,
        &(struct ctk_anomaly_counter){1, event->packet->path, get_event_offset(framed, event)});
}

/* Returns the largest step, in cycles, that needs no checks. */
static uint64_t get_max_unchecked_step(const struct ctk_stream_state *state)
{
    uint64_t max_value = ctk_get_max_timestamp(state, state->stream_class->layout->timestamp_bits);
    if (max_value < CTK_MIN_AMBIGUOUS_MAX_VALUE)
        return state->history.max_step;
    return CTK_MIN(state->history.max_step, max_value / 2);
}

static int64_t convert_cycles(struct ctk_stream_state *state, uint64_t cycles)
{
    const struct ctk_clock_class *clock = state->stream_class->clock;
    struct ctk_clock_segment *conversion = &state->conversion;
    if (cycles - conversion->first_cycle >= conversion->cycle_count)
        *conversion = ctk_get_clock_segment(clock, cycles, state->timing.offset_ns);
    if (!conversion->cycle_count)
        return ctk_get_stream_time(state, cycles);
    uint64_t elapsed = cycles - conversion->first_cycle;
    return conversion->first_time + (int64_t)(clock->frequency == CTK_NS_PER_SECOND
                                                  ? elapsed
                                                  : elapsed * CTK_NS_PER_SECOND / clock->frequency);
}

/* Sets the times of the events from `event` on for as long as they need no checks, and returns the
 * first that does. The event before `event` has its time. */
CTK_INLINE ctk_event *assign_run_times(const struct ctk_stream_state *state, ctk_event *event,
                                       const ctk_event *end, uint64_t frequency)
{
    const struct ctk_clock_segment conversion = state->conversion;
    const uint64_t max_step = get_max_unchecked_step(state);
    uint64_t previous = event[-1].cycles, elapsed_limit = conversion.cycle_count;
    if (state->has_end && state->end - previous < elapsed_limit)
        elapsed_limit = CTK_MIN(elapsed_limit, state->end - conversion.first_cycle + 1);
    for (; event < end; event++) {
        uint64_t cycles = event->cycles, elapsed = cycles - conversion.first_cycle;
        if (CTK_UNLIKELY(cycles - previous > max_step) || CTK_UNLIKELY(elapsed >= elapsed_limit))
            break;
        previous = cycles;
        event->timestamp =
            conversion.first_time + (int64_t)(frequency == CTK_NS_PER_SECOND
                                                  ? elapsed
                                                  : elapsed * CTK_NS_PER_SECOND / frequency);
    }
    return event;
}

/* Records that `event` is the latest. `previous_time` is that of the event before it. */
static void record_latest_event(struct ctk_stream_state *state, const ctk_event *event,
                                int64_t previous_time)
{
    state->segment_event_count += state->segment_event_count < 2;
    state->previous_time = previous_time;
    state->latest_time = event->timestamp;
    state->clock = state->latest_cycles = event->cycles;
    state->max_time =
        state->has_max_time ? CTK_MAX(state->max_time, event->timestamp) : event->timestamp;
    state->has_max_time = true;
}

/* Whether `event`, which is earlier than the latest event, starts a segment. */
static bool starts_segment(const struct ctk_stream_state *state, const ctk_event *event)
{
    bool is_outside_packet =
        state->has_begin && state->has_end && !ctk_is_within_packet_times(state, event->cycles);
    if (is_outside_packet)
        return false;
    if (state->begins_earlier)
        return true;
    /* If it follows the event before the latest, then the latest alone is out of order. */
    if (state->segment_event_count < 2 || event->timestamp >= state->previous_time)
        return false;
    return (uint64_t)state->latest_time - (uint64_t)event->timestamp >= MIN_CLOCK_STEP_NS ||
           event->cycles < state->latest_cycles / 2 || event->timestamp < state->segment_first_time;
}

static void handle_backward_step(struct ctk_stream_state *state, const ctk_event *event,
                                 const struct ctk_timestamp *timestamp,
                                 struct ctk_unwrap_result result)
{
    struct ctk_anomaly_counter occurrences =
        ctk_describe_step(state, timestamp, state->latest_cycles, result);
    occurrences.backward_ns = (uint64_t)state->latest_time - (uint64_t)event->timestamp;
    bool is_guess = result.guess == CTK_GUESSED_BACKWARD;
    enum ctk_anomaly_kind kind =
        is_guess ? CTK_ANOMALY_GUESSED_STEP_BACK : CTK_ANOMALY_OUT_OF_ORDER;
    if (starts_segment(state, event)) {
        kind = is_guess ? CTK_ANOMALY_GUESSED_RESTART : CTK_ANOMALY_CLOCK_STEP;
        ctk_start_segment(state, !state->is_regular && event->cycles < state->latest_cycles / 2);
    }
    ctk_count_anomaly(&state->anomalies, kind, &occurrences);
}

/* Sets the cycles of `event` from its timestamp field. */
static struct ctk_unwrap_result reread_cycles(struct ctk_stream_state *state,
                                              const struct ctk_framed_events *framed,
                                              ctk_event *event, struct ctk_timestamp *timestamp)
{
    timestamp->bits = ctk_read_event_timestamp(framed->framer, event, &timestamp->value);
    state->out_of_memory |= framed->framer->decoder.error.kind == CTK_DECODE_OUT_OF_MEMORY;
    uint64_t max_value = ctk_get_max_timestamp(state, timestamp->bits);
    if (state->has_wide_end && !state->has_scanned_packet &&
        state->timing.step != CTK_CLOCK_STEP_FORWARD && max_value != UINT64_MAX &&
        max_value >= CTK_MIN_AMBIGUOUS_MAX_VALUE &&
        ctk_get_forward_step(state->clock, timestamp->value, max_value) >=
            max_value - max_value / CTK_REORDER_FRACTION) {
        state->has_scanned_packet = true;
        state->max_backward_step =
            ctk_find_max_backward_step(framed->packet_iterator, &state->out_of_memory);
    }
    struct ctk_unwrap_result result = ctk_advance_clock(state, timestamp);
    event->cycles = result.cycles;
    return result;
}

/* A packet may last for several wraps of its end time, which only its events show. */
static void extend_narrow_end(struct ctk_stream_state *state, uint64_t cycles)
{
    uint64_t max_end = ctk_get_max_timestamp(state, state->end_bits);
    if (max_end != UINT64_MAX)
        state->end = cycles + ctk_get_forward_step(cycles, state->end, max_end);
}

/* Sets the time of one event, with all checks. `has_valid_cycles` says that the framer counted from
 * the right clock value. Returns whether the event is earlier than the one before it. */
static bool assign_event_time(struct ctk_stream_state *state,
                              const struct ctk_framed_events *framed, ctk_event *event,
                              bool has_valid_cycles)
{
    struct ctk_timestamp timestamp = {.offset = get_event_offset(framed, event),
                                      .path = event->packet->path};
    struct ctk_unwrap_result result = {event->cycles};
    if (has_valid_cycles && state->has_clock_value &&
        event->cycles - state->clock <= get_max_unchecked_step(state))
        state->history.step_count++;
    else
        result = reread_cycles(state, framed, event, &timestamp);
    event->timestamp = convert_cycles(state, event->cycles);

    if (state->has_end && event->cycles > state->end)
        extend_narrow_end(state, event->cycles);

    bool steps_back = state->has_max_time && event->timestamp < state->latest_time;
    if (steps_back && state->segment_event_count)
        handle_backward_step(state, event, &timestamp, result);
    if (!ctk_is_within_packet_times(state, event->cycles))
        count_event_anomaly(state, CTK_ANOMALY_OUTSIDE_PACKET, framed, event);
    if (event->timestamp == CTK_TIME_MIN || event->timestamp == CTK_TIME_MAX)
        count_event_anomaly(state, CTK_ANOMALY_TIME_OVERFLOW, framed, event);
    if (!state->has_event) {
        state->has_event = true;
        state->first_event = (struct ctk_anomaly_counter){1, timestamp.path, timestamp.offset};
        state->first_time = event->timestamp;
    }
    if (!state->segment_event_count)
        state->segment_first_time = event->timestamp;
    state->begins_earlier = false;
    state->may_restart = framed->packet_iterator->prefix.total_bits == UINT64_MAX;
    record_latest_event(state, event, state->latest_time);
    return steps_back;
}

bool ctk_assign_timestamps(struct ctk_stream_state *state, const struct ctk_framed_events *framed,
                           ctk_discontinuities *discontinuities)
{
    const struct ctk_clock_class *clock = state->stream_class->clock;
    ctk_event *event = framed->events + framed->first, *end = framed->events + framed->end;
    if (!clock) {
        for (; event < end; event++)
            event->timestamp = CTK_NO_TIME;
        return true;
    }
    state->clock = framed->initial_clock;
    /* The framer knows no period but a power of two. */
    bool has_valid_cycles = !state->max_period_value;
    while (event < end) {
        uint64_t framed_cycles = event->cycles;
        if (assign_event_time(state, framed, event, has_valid_cycles) &&
            !CTK_TRY_PUSH(nullptr, *discontinuities,
                          ctk_get_discontinuity(state, (size_t)(event - framed->events))))
            return false;
        has_valid_cycles = event->cycles == framed_cycles && !state->max_period_value;
        if (!has_valid_cycles || !ctk_is_within_packet_times(state, event->cycles)) {
            event++;
            continue;
        }
        ctk_event *run = event + 1;
        event = clock->frequency == CTK_NS_PER_SECOND
                    ? assign_run_times(state, run, end, CTK_NS_PER_SECOND)
                    : assign_run_times(state, run, end, clock->frequency);
        if (event > run) {
            state->history.step_count += (uint64_t)(event - run);
            record_latest_event(state, &event[-1], event[-2].timestamp);
        }
    }
    return !state->out_of_memory;
}
