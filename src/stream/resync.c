/* Resynchronization of a stream that has timestamps but no packet sizes.
 *
 * Each byte offset after the decode error gets a trial, which frames up to CTK_TRIAL_EVENT_COUNT
 * events. If the last events before the error have implausible times, a second search starts one
 * byte into the first of those.
 *
 * That a trial decodes proves little: corrupt bytes often do, and a wrong offset often reaches the
 * true event boundaries after an event or two. The times decide instead. Those of true events
 * advance in small steps, whereas a random timestamp of `n` bits gives a step of at most `s` with
 * probability `s` / 2^`n`. Each step therefore gives `n` - log2(`s`) bits of evidence. The first
 * trial without an implausible early step is accepted, if it is of full length or has enough
 * evidence. */
#include "stream/recovery.h"

enum {
    MIN_EVIDENCE_BITS = 48,        /* for a trial that is shorter than CTK_TRIAL_EVENT_COUNT */
    MIN_CLOSED_EVIDENCE_BITS = 12, /* the same, for a run that also ends where the file does */
    STEP_TOLERANCE = 16,           /* a plausible step is at most this many typical ones */
    NEAR_CLOCK_DIVISOR = 64, /* a random timestamp is this unlikely to be near the known clock */
};

/* What is known of the clock before the corruption. */
struct clock_evidence {
    bool has_clock;        /* the stream has had a trusted event */
    uint64_t clock;        /* of the last such event */
    uint64_t typical_step; /* the largest between recent trusted events; the search may raise it */
};

static uint64_t get_timestamp_mask(const struct ctk_framer *framer)
{
    return ctk_make_mask(framer->stream_class->layout->timestamp_bits) & framer->clock_mask;
}

static uint64_t get_max_plausible_step(uint64_t typical_step, uint64_t mask)
{
    return typical_step && typical_step < mask / 2 / STEP_TOLERANCE ? typical_step * STEP_TOLERANCE
                                                                    : mask / 2;
}

uint64_t ctk_get_max_recent_step(const ctk_event *events, size_t count)
{
    uint64_t max_step = 0;
    for (size_t i = count > CTK_TRIAL_EVENT_COUNT ? count - CTK_TRIAL_EVENT_COUNT : 1; i < count;
         i++)
        if (events[i].cycles > events[i - 1].cycles)
            max_step = CTK_MAX(max_step, events[i].cycles - events[i - 1].cycles);
    return max_step;
}

bool ctk_is_step_plausible(const struct ctk_cursor *cursor, uint64_t step)
{
    return step <=
           get_max_plausible_step(cursor->typical_step, get_timestamp_mask(&cursor->framer));
}

bool ctk_has_implausible_step(const struct ctk_cursor *cursor,
                              const struct ctk_framed_range *framed, size_t first, size_t end)
{
    const ctk_event *events = framed->chunk->events.items;
    uint64_t recent_step = ctk_get_max_recent_step(events + framed->first, first - framed->first);
    uint64_t max_step = get_max_plausible_step(CTK_MAX(recent_step, cursor->typical_step),
                                               get_timestamp_mask(&cursor->framer));
    for (size_t i = first; i < end; i++)
        if (events[i].cycles - (i > framed->first ? events[i - 1].cycles : framed->clock) >
            max_step)
            return true;
    return false;
}

bool ctk_is_error_time_plausible(const struct ctk_cursor *cursor)
{
    const struct ctk_framer *framer = &cursor->framer;
    uint64_t mask = get_timestamp_mask(framer);
    if (ctk_packet_has_size(cursor) && cursor->state.has_end)
        return ctk_is_within_packet_times(&cursor->state, framer->error_clock);
    return !mask || framer->error_clock - framer->clock <=
                        get_max_plausible_step(cursor->typical_step, mask);
}

/* Returns how many of the events before the decode error can be trusted. */
static size_t count_trusted_events(const struct ctk_framer *framer, const ctk_event *events,
                                   size_t count, uint64_t typical_step)
{
    uint64_t mask = get_timestamp_mask(framer),
             max_step = get_max_plausible_step(typical_step, mask);
    /* An event is complete if the header after it has a plausible time. Otherwise bytes may be
     * missing from it. */
    for (size_t i = count - CTK_MIN(count, CTK_SUSPECT_EVENT_COUNT); i < count; i++) {
        uint64_t next = i + 1 < count ? events[i + 1].cycles : framer->error_clock;
        if (next - events[i].cycles > max_step)
            return i;
    }
    return count;
}

static unsigned get_evidence_bits(uint64_t step, uint64_t mask)
{
    return step && step < mask ? (unsigned)(__builtin_clzll(step) - __builtin_clzll(mask)) : 0;
}

static bool has_plausible_times(struct clock_evidence *known, const struct ctk_trial *trial,
                                uint64_t mask)
{
    const ctk_event *events = trial->events;
    size_t count = 1;
    while (count < trial->timestamp_count &&
           events[count].cycles - events[count - 1].cycles <= mask / 2)
        count++;
    bool is_closed = trial->is_closed && count == trial->timestamp_count;
    if (count < 2 && !(is_closed && known->has_clock))
        return false;

    /* Any false events of a trial are its first, so its second half gives the typical step. */
    uint64_t later_step =
        count >= 8 ? ctk_get_max_recent_step(events + count / 2, count - count / 2) : 0;
    uint64_t typical_step = CTK_MAX(known->typical_step, later_step);
    unsigned evidence_bits =
        known->has_clock ? get_evidence_bits(events->cycles - known->clock, mask) : 0;
    for (size_t i = 1; i < count; i++) {
        uint64_t step = events[i].cycles - events[i - 1].cycles;
        bool is_near_last =
            known->has_clock && events[i].cycles - known->clock <= mask / NEAR_CLOCK_DIVISOR;
        if (step > get_max_plausible_step(typical_step, mask) && !is_near_last && i <= count / 2)
            return false;
        /* If an event is just after the known clock, but a whole period later, then false events
         * before it have added that period. */
        uint64_t elapsed = events[i].cycles - known->clock;
        if (known->has_clock && elapsed > mask && (elapsed & mask) <= mask / NEAR_CLOCK_DIVISOR)
            return false;
        evidence_bits += get_evidence_bits(step, mask);
    }
    if (count < CTK_TRIAL_EVENT_COUNT &&
        evidence_bits < (is_closed ? MIN_CLOSED_EVIDENCE_BITS : MIN_EVIDENCE_BITS))
        return false;
    known->typical_step = typical_step;
    return true;
}

/* Searches from one byte after the end of the first `kept_count` events of `framed`. Returns the
 * offset of the next true event, or CTK_NO_OFFSET. */
static uint64_t find_event_after(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                                 size_t kept_count)
{
    const struct ctk_framer *framer = &cursor->framer;
    const ctk_event *events = framed->chunk->events.items + framed->first;
    size_t count = framed->chunk->events.count - framed->first;
    size_t trusted_count =
        CTK_MIN(kept_count, count_trusted_events(framer, events, count, cursor->typical_step));
    struct clock_evidence known = {trusted_count || cursor->state.has_event,
                                   trusted_count ? events[trusted_count - 1].cycles : framed->clock,
                                   cursor->typical_step};
    struct ctk_scanner scanner;
    ctk_start_scanner(&scanner, cursor, framed);
    scanner.clock = known.clock;
    uint64_t position = kept_count < count ? events[kept_count].private_start : framer->position;
    uint64_t found_offset = CTK_NO_OFFSET;
    struct ctk_trial trial;
    for (uint64_t offset = framed->offset + position / 8 + 1;
         offset < scanner.file->padding_start && ctk_run_trial(&scanner, offset, &trial);
         offset = ctk_get_next_trial_offset(&scanner, &trial)) {
        if (trial.count && has_plausible_times(&known, &trial, get_timestamp_mask(framer))) {
            found_offset = offset;
            break;
        }
    }
    ctk_finish_scanner(&scanner, framed);
    cursor->typical_step = known.typical_step;
    return found_offset;
}

struct ctk_resumption ctk_resume_by_time(struct ctk_cursor *cursor,
                                         const struct ctk_framed_range *framed)
{
    const ctk_event *events = framed->chunk->events.items + framed->first;
    size_t count = framed->chunk->events.count - framed->first;
    size_t safe_count = count - CTK_MIN(count, CTK_SUSPECT_EVENT_COUNT);
    if (safe_count > CTK_SUSPECT_EVENT_COUNT || !cursor->typical_step)
        cursor->typical_step = ctk_get_max_recent_step(events, safe_count);
    uint64_t offset = find_event_after(cursor, framed, count);
    size_t trusted_count =
        count_trusted_events(&cursor->framer, events, count, cursor->typical_step);
    /* A false event may cover the bytes of true ones, so search again from its start. */
    if (trusted_count < count &&
        (offset != CTK_NO_OFFSET || !ctk_is_overrun_error(&cursor->framer.decoder.error)))
        offset = find_event_after(cursor, framed, trusted_count);
    return (struct ctk_resumption){framed->first + trusted_count, offset};
}
