/* What a packet's context says about its stream: times, restarts and losses. */
#include "stream/stream_state.h"

#include "schema/counter.h"

/* A narrow sequence number that returns to 0 by a smaller step more likely follows lost packets. */
enum { MIN_RESTART_SEQUENCE_STEP = 16 };

/* The step of a counter in the packet context since the previous packet. */
struct counter_step {
    uint64_t value; /* modulo the range of the field; 0 if the counter `went_back` */
    bool went_back; /* known only for 32 bits or more, since a narrower counter may have wrapped */
};

static struct counter_step get_counter_step(const struct ctk_roles *roles, enum ctk_role role,
                                            uint64_t previous)
{
    uint64_t mask = ctk_make_mask(roles->lengths[role]),
             step = (roles->values[role] - previous) & mask;
    bool went_back = mask >= UINT32_MAX && step > mask / 2;
    return (struct counter_step){went_back ? 0 : step, went_back};
}

static struct ctk_timestamp get_timestamp(const struct ctk_packet_iterator *packets,
                                          enum ctk_role role)
{
    const struct ctk_roles *roles = &packets->prefix.roles;
    return (struct ctk_timestamp){roles->values[role], roles->lengths[role], packets->bounds.offset,
                                  packets->file->path};
}

static int64_t get_time_if_known(const struct ctk_stream_state *state, bool is_known,
                                 uint64_t cycles)
{
    return is_known ? ctk_get_stream_time(state, cycles) : CTK_NO_TIME;
}

static bool is_timestamp_absolute(const struct ctk_stream_state *state, unsigned timestamp_bits)
{
    return ctk_get_max_timestamp(state, timestamp_bits) == UINT64_MAX;
}

/* Sets the packet's times, and returns how its beginning was read. */
static struct ctk_unwrap_result read_times(struct ctk_stream_state *state,
                                           const struct ctk_packet_iterator *packets)
{
    struct ctk_timestamp begin = get_timestamp(packets, CTK_ROLE_TIMESTAMP);
    struct ctk_timestamp end = get_timestamp(packets, CTK_ROLE_END_TIMESTAMP);
    /* A packet without a beginning continues from the previous end. A narrow beginning counts from
     * that end at the latest, since events may lie outside their packet. */
    if (state->has_end)
        state->clock =
            begin.bits ? CTK_MIN(state->clock, state->end) : CTK_MAX(state->clock, state->end);
    state->has_wide_end = false;
    struct ctk_unwrap_result result = ctk_advance_clock(state, &begin);
    state->begin = result.cycles;
    /* A packet that was never closed ends at 0. */
    if (begin.bits && end.value)
        ctk_detect_counter_wrap(state, state->begin, &end, true);
    uint64_t max_end = ctk_get_max_timestamp(state, end.bits);
    state->end_bits = end.bits;
    state->end = state->begin + ctk_get_forward_step(state->begin, end.value, max_end);

    bool has_clock = state->stream_class->clock != nullptr;
    state->has_begin = has_clock && begin.bits;
    state->has_end = has_clock && end.bits && state->end >= state->begin;
    uint64_t max_event_value =
        ctk_get_max_timestamp(state, state->stream_class->layout->timestamp_bits);
    /* An end that is somewhat before the beginning shows a step back within the packet. */
    bool has_step_back = end.bits && end.value && state->end < state->begin &&
                         state->begin - state->end < max_event_value / 2;
    state->has_wide_end = state->has_begin && (state->has_end || has_step_back) &&
                          is_timestamp_absolute(state, begin.bits) && max_end > max_event_value;
    state->has_scanned_packet = false;
    state->max_backward_step = 0;
    return result;
}

static void set_stream_class(struct ctk_stream_state *state, const struct ctk_packet_prefix *prefix)
{
    if (state->stream_class == prefix->stream_class)
        return;
    state->stream_class = prefix->stream_class;
    state->conversion = (struct ctk_clock_segment){};
    /* Packet times are usually trusted until they wrap. If the counter is no wider than the events'
     * timestamps, a packet may span a wrap that its times do not show. */
    struct ctk_counter_width width = ctk_get_counter_width(state->stream_class);
    unsigned event_bits = state->stream_class->layout->timestamp_bits;
    if (width.is_declared && !state->timing.has_counter && event_bits >= width.bits &&
        event_bits < 64)
        state->timing.timestamp_mask = ctk_make_mask(width.bits);
    const struct ctk_clock_class *clock = state->stream_class->clock;
    if (clock && state->timing.period_ns) {
        uint64_t period = ctk_time_to_cycles(
            &(struct ctk_clock_class){.frequency = clock->frequency}, state->timing.period_ns);
        state->max_period_value = CTK_MAX(period, 2) - 1;
    }
}

static void read_counters(struct ctk_stream_state *state, const struct ctk_roles *roles)
{
    state->has_packet = true;
    state->sequence = roles->values[CTK_ROLE_SEQUENCE_NUMBER];
    state->discarded = roles->values[CTK_ROLE_DISCARDED_EVENTS];
}

/* What is needed of the previous packet once the state describes the current one. */
struct previous_packet {
    const struct ctk_stream_class *stream_class; /* null if there is none */
    bool has_begin, has_end;
    uint64_t begin, end;
    uint64_t clock; /* the latest value that both its events and its end time confirm */
    uint64_t sequence, discarded;
};

static int64_t get_previous_end_time(const struct ctk_stream_state *state,
                                     const struct previous_packet *previous)
{
    return ctk_cycles_to_time(previous->stream_class->clock,
                              previous->has_end ? previous->end : previous->begin,
                              state->timing.offset_ns);
}

/* Reports the losses between `previous` and the current packet. */
static void report_losses(const struct ctk_stream_state *state,
                          const struct ctk_packet_iterator *packets,
                          const struct previous_packet *previous, uint64_t skipped_size,
                          struct ctk_diagnostics *diagnostics)
{
    const struct ctk_packet_prefix *prefix = &packets->prefix;
    const struct ctk_roles *roles = &prefix->roles;
    bool is_first = !previous->stream_class;
    uint64_t packet_step =
        is_first ? 0 : get_counter_step(roles, CTK_ROLE_SEQUENCE_NUMBER, previous->sequence).value;
    uint64_t event_count =
        get_counter_step(roles, CTK_ROLE_DISCARDED_EVENTS, previous->discarded).value;
    if (packet_step <= 1 && !event_count)
        return;

    int64_t previous_end = previous->has_end ? get_previous_end_time(state, previous) : CTK_NO_TIME;
    int64_t begin = get_time_if_known(state, state->has_begin, state->begin);
    /* After a clock step, the previous end is on another time line. */
    previous_end = begin != CTK_NO_TIME && state->begins_earlier ? begin : previous_end;
    ctk_notice diagnostic = {
        CTK_NOTICE_LOST_PACKETS,  .path = packets->file->path, .offset = packets->bounds.offset,
        .count = packet_step - 1, .begin = previous_end,       .end = begin};
    /* Corrupt data that could have held the missing packets has been reported already. */
    if (packet_step > 1 && skipped_size / CTK_MAX(prefix->total_bits / 8, 1) < diagnostic.count)
        ctk_add_diagnostic(diagnostics, diagnostic,
                           skipped_size ? "the sequence lacks %s" : "the tracer lost %s",
                           ctk_format_quantity(diagnostic.count, "packet").text);

    /* If the stream's start is missing, as in a snapshot, so is the counter's earlier value. */
    diagnostic.kind = CTK_NOTICE_DISCARDED_EVENTS;
    diagnostic.count = is_first && state->sequence ? 0 : event_count;
    /* The pre-1.7 proposal counts up to the packet's first event, so its range is the gap. */
    if (!prefix->stream_class->schema->is_legacy) {
        diagnostic.begin = is_first ? begin : previous_end;
        diagnostic.end = get_time_if_known(state, state->has_end, state->end);
    }
    if (diagnostic.count)
        ctk_add_diagnostic(diagnostics, diagnostic, "the tracer discarded %s",
                           ctk_format_quantity(event_count, "event").text);
    else if (event_count)
        ctk_add_diagnostic(diagnostics, diagnostic, "the tracer may have discarded events");
}

/* Whether the packet's sequence number alone shows a restart. */
static bool is_sequence_restart(const struct ctk_stream_state *state, const struct ctk_roles *roles,
                                struct counter_step step)
{
    if (!state->has_packet || roles->values[CTK_ROLE_SEQUENCE_NUMBER])
        return false;
    return step.went_back || (step.value > MIN_RESTART_SEQUENCE_STEP &&
                              !is_timestamp_absolute(state, roles->lengths[CTK_ROLE_TIMESTAMP]));
}

/* Whether the packet's times show a restart. One corrupt field must not be enough for that. */
static bool is_time_restart(const struct ctk_stream_state *state,
                            const struct previous_packet *previous, struct counter_step sequence)
{
    if (!state->has_begin || !previous->stream_class || state->begin >= previous->clock ||
        sequence.value == 1)
        return false;
    bool is_confirmed =
        !state->has_end || state->end < previous->clock || state->discarded < previous->discarded;
    return sequence.went_back || (state->begin < previous->clock / 2 && is_confirmed);
}

static bool is_regular(const struct ctk_stream_state *state, const struct ctk_packet_prefix *prefix,
                       const struct previous_packet *previous)
{
    const struct ctk_roles *roles = &prefix->roles;
    unsigned event_bits = state->stream_class->layout->timestamp_bits;
    unsigned end_bits = roles->lengths[CTK_ROLE_END_TIMESTAMP];
    /* Without an end time, narrow event timestamps depend on the history of the whole stream. */
    bool has_usable_end = end_bits ? state->has_end && is_timestamp_absolute(state, end_bits)
                                   : !event_bits || is_timestamp_absolute(state, event_bits);
    if (!state->has_begin || !is_timestamp_absolute(state, roles->lengths[CTK_ROLE_TIMESTAMP]) ||
        !has_usable_end || prefix->total_bits == UINT64_MAX)
        return false;
    if (!previous->has_begin)
        return !previous->stream_class;
    /* The archives of one trace group may give their clocks different offsets. */
    return state->begin >= (previous->has_end ? previous->end : previous->begin) &&
           (previous->stream_class == state->stream_class ||
            ctk_get_stream_time(state, state->begin) >= get_previous_end_time(state, previous));
}

/* Starts a segment if the packet shows a restart. Returns whether its loss counters restart. */
static bool detect_restart(struct ctk_stream_state *state,
                           const struct ctk_packet_iterator *packets,
                           const struct previous_packet *previous, struct counter_step sequence,
                           bool has_sequence_restarted, struct ctk_unwrap_result begin)
{
    struct ctk_timestamp timestamp = get_timestamp(packets, CTK_ROLE_TIMESTAMP);
    struct ctk_anomaly_counter occurrences = {1, timestamp.path, timestamp.offset};
    if (packets->file->first_segment > state->segment) {
        ctk_start_segment(state, !state->sequence);
        state->segment = packets->file->first_segment;
        if (previous->stream_class)
            ctk_count_anomaly(&state->anomalies, CTK_ANOMALY_SEGMENT_FILE, &occurrences);
        return true;
    }
    if (is_time_restart(state, previous, sequence)) {
        occurrences = ctk_describe_step(state, &timestamp, previous->clock, begin);
        if (sequence.went_back || has_sequence_restarted)
            occurrences.wrap_counter = (struct ctk_wrap_counter){};
        ctk_start_segment(state, true);
        ctk_count_anomaly(&state->anomalies,
                          begin.guess == CTK_GUESSED_BACKWARD ? CTK_ANOMALY_GUESSED_RESTART
                                                              : CTK_ANOMALY_CLOCK_STEP,
                          &occurrences);
        return !occurrences.wrap_counter.bits && !occurrences.wrap_counter.period_ns;
    }
    if (has_sequence_restarted) {
        /* Without a time of its own, the packet's events count from 0 again. */
        ctk_start_segment(state, state->stream_class->clock && !state->has_begin);
        ctk_count_anomaly(&state->anomalies, CTK_ANOMALY_SEQUENCE_RESTART, &occurrences);
    }
    return has_sequence_restarted;
}

/* A narrow end that has grown to nearly a whole wrap after the last event was slightly before it.
 */
static void correct_narrow_end(struct ctk_stream_state *state)
{
    uint64_t max_end = ctk_get_max_timestamp(state, state->end_bits);
    if (state->end - state->begin > max_end &&
        state->end - state->clock >= max_end - max_end / CTK_REORDER_FRACTION)
        state->end -= max_end + 1;
}

void ctk_enter_packet(struct ctk_stream_state *state, const struct ctk_packet_iterator *packets,
                      uint64_t skipped_size, struct ctk_diagnostics *diagnostics)
{
    const struct ctk_packet_prefix *prefix = &packets->prefix;
    const struct ctk_roles *roles = &prefix->roles;
    if (state->has_end)
        correct_narrow_end(state);
    struct previous_packet previous = {
        state->stream_class, state->has_begin,
        state->has_end,      state->begin,
        state->end,          state->has_end ? CTK_MIN(state->clock, state->end) : state->clock,
        state->sequence,     state->discarded};
    set_stream_class(state, prefix);
    struct counter_step sequence =
        get_counter_step(roles, CTK_ROLE_SEQUENCE_NUMBER, previous.sequence);
    bool has_sequence_restarted = is_sequence_restart(state, roles, sequence);
    if (has_sequence_restarted) {
        state->clock = 0;
        state->has_clock_value = state->has_end = false;
    }
    state->may_restart = sequence.value != 1;
    read_counters(state, roles);
    struct ctk_unwrap_result begin = read_times(state, packets);
    state->may_restart = prefix->total_bits == UINT64_MAX ||
                         (state->may_restart && !roles->lengths[CTK_ROLE_TIMESTAMP]);
    state->begins_earlier = state->has_begin && state->begin < previous.begin;

    uint32_t previous_segment = state->segment;
    bool have_counters_restarted =
        detect_restart(state, packets, &previous, sequence, has_sequence_restarted, begin);
    state->is_regular = state->segment == previous_segment && is_regular(state, prefix, &previous);
    if (!diagnostics)
        return;
    if (state->end < state->begin && !state->timing.has_counter &&
        !ctk_get_counter_width(state->stream_class).is_declared)
        ctk_count_anomaly(
            &state->anomalies, CTK_ANOMALY_BACKWARD_PACKET,
            &(struct ctk_anomaly_counter){1, packets->file->path, packets->bounds.offset});
    report_losses(state, packets, have_counters_restarted ? &(struct previous_packet){} : &previous,
                  skipped_size, diagnostics);
}

void ctk_resume_after_packet(struct ctk_stream_state *state,
                             const struct ctk_packet_iterator *packets)
{
    set_stream_class(state, &packets->prefix);
    read_counters(state, &packets->prefix.roles);
    state->has_clock_value = state->has_end = false;
    state->clock = 0;
    state->segment = CTK_MAX(state->segment, packets->file->first_segment);
    read_times(state, packets);
}
