/* The clock of a stream: reading one timestamp, of a packet or of an event. */
#include "stream/stream_state.h"

#include "schema/counter.h"

enum { MAX_PACKET_FRACTION_OF_ASSUMED_PERIOD = 16 };

uint64_t ctk_get_max_timestamp(const struct ctk_stream_state *state, unsigned bits)
{
    uint64_t max_value = ctk_make_mask(bits) & state->timing.timestamp_mask;
    return state->max_period_value ? CTK_MIN(max_value, state->max_period_value) : max_value;
}

void ctk_detect_counter_wrap(struct ctk_stream_state *state, uint64_t previous,
                             const struct ctk_timestamp *timestamp, bool spans_packet)
{
    struct ctk_timing *timing = &state->timing;
    if (CTK_LIKELY(timestamp->value >= previous) || timing->has_counter ||
        timing->timestamp_mask != UINT64_MAX)
        return;
    struct ctk_counter_width width = ctk_get_counter_width(state->stream_class);
    uint64_t mask = ctk_make_mask(width.bits), step = (timestamp->value - previous) & mask;
    if (!width.bits || width.bits >= timestamp->bits || previous > mask)
        return;
    if (width.is_declared) {
        /* The C type is only an upper bound: the hardware counter may wrap earlier. */
        struct ctk_wrap_counter counter = ctk_infer_wrap_counter(
            previous, timestamp->value, state->history, state->stream_class->clock->frequency);
        if (spans_packet ? step > mask / 2
                         : counter.period_ns || (counter.bits && counter.bits < width.bits))
            return;
    } else {
        if (step > mask / MAX_PACKET_FRACTION_OF_ASSUMED_PERIOD ||
            (!spans_packet && !ctk_has_precedent(state->history, step)))
            return;
        ctk_count_anomaly(&state->anomalies, CTK_ANOMALY_ASSUMED_COUNTER,
                          &(struct ctk_anomaly_counter){1, timestamp->path, timestamp->offset,
                                                        .wrap_counter.bits = width.bits});
    }
    timing->timestamp_mask = mask;
}

static struct ctk_unwrap_result unwrap_value(const struct ctk_stream_state *state, uint64_t value,
                                             uint64_t max_value)
{
    const struct ctk_clock_class *clock = state->stream_class->clock;
    struct ctk_unwrap_context context = {.previous = state->clock,
                                         .max_value = max_value,
                                         .frequency = clock ? clock->frequency : CTK_NS_PER_SECOND,
                                         .history = state->history,
                                         .preference =
                                             clock ? state->timing.step : CTK_CLOCK_STEP_FORWARD,
                                         .may_restart = state->may_restart,
                                         .has_packet_end = state->has_wide_end,
                                         .packet_end = state->end,
                                         .max_backward_step = state->max_backward_step};
    return ctk_unwrap_timestamp(&context, value);
}

struct ctk_unwrap_result ctk_advance_clock(struct ctk_stream_state *state,
                                           const struct ctk_timestamp *timestamp)
{
    if (!timestamp->bits)
        return (struct ctk_unwrap_result){state->clock};
    ctk_detect_counter_wrap(state, state->clock, timestamp, false);
    uint64_t max_value = ctk_get_max_timestamp(state, timestamp->bits);
    if (timestamp->value > max_value && state->timing.has_counter)
        ctk_count_anomaly(&state->anomalies, CTK_ANOMALY_VALUE_TOO_LARGE,
                          &(struct ctk_anomaly_counter){1, timestamp->path, timestamp->offset});

    struct ctk_unwrap_result result = max_value == UINT64_MAX
                                          ? (struct ctk_unwrap_result){timestamp->value}
                                          : unwrap_value(state, timestamp->value, max_value);
    if (result.guess == CTK_GUESSED_FORWARD) {
        uint64_t backward_step = max_value - result.forward_step + 1;
        struct ctk_anomaly_counter occurrences = ctk_describe_step(
            state, timestamp, backward_step, (struct ctk_unwrap_result){0, result.forward_step});
        ctk_count_anomaly(&state->anomalies, CTK_ANOMALY_GUESSED_WRAP, &occurrences);
    }
    if (state->has_clock_value && result.cycles >= state->clock) {
        struct ctk_step_history *history = &state->history;
        history->max_step = CTK_MAX(history->max_step, result.cycles - state->clock);
        history->step_count++;
    }
    state->has_clock_value = true;
    state->clock = result.cycles;
    return result;
}

struct ctk_anomaly_counter ctk_describe_step(const struct ctk_stream_state *state,
                                             const struct ctk_timestamp *timestamp,
                                             uint64_t previous_cycles,
                                             struct ctk_unwrap_result result)
{
    struct ctk_clock_class clock = {.frequency = state->stream_class->clock->frequency};
    uint64_t backward_step = previous_cycles - CTK_MIN(previous_cycles, result.cycles);
    return (struct ctk_anomaly_counter){
        1,
        timestamp->path,
        timestamp->offset,
        (uint64_t)ctk_cycles_to_time(&clock, backward_step, 0),
        (uint64_t)ctk_cycles_to_time(&clock, result.forward_step, 0),
        ctk_infer_wrap_counter(previous_cycles, result.cycles, state->history, clock.frequency)};
}

void ctk_start_segment(struct ctk_stream_state *state, bool is_restart)
{
    state->segment += state->segment < UINT32_MAX;
    state->segment_event_count = 0;
    state->restart_count += is_restart && state->restart_count < UINT32_MAX;
    state->has_max_time &= !is_restart;
}
