/* Applying the event model to a stream without packet sizes.
 *
 * A misalignment persists, so it is enough to score a sample of the events. A low score alone
 * proves nothing, since a program may do something new at any time. Events are rejected only if a
 * whole run scores low, another alignment of the same bytes scores high, and the current one fails
 * to decode somewhere later. An intact file therefore never loses an event here. Where the end of
 * the stream cannot show that, because it is live or ends in padding, only the scores decide.
 * In a stream with timestamps, the run must also have an implausible step. */
#include "stream/realign.h"
#include "stream/recovery.h"

enum {
    MAX_SAMPLE_STRIDE = 128,
    SAMPLES_PER_STRIDE_STEP = 16,
    MIN_LEARNED_EVENT_COUNT = 64, /* before timestamps decide whether a window is examined */
    TRAINING_EVENT_COUNT = 64,    /* sampled at the end of a window that is not examined */
    SEARCHED_EVENT_COUNT = 3,     /* within which the true events must continue */
};

/* A score, in bits: about two values that a usually constant position never had. */
constexpr float CORRUPT_EVENT_PENALTY = 8;

static struct ctk_event_sample get_sample(const struct ctk_framed_range *framed, size_t index)
{
    const ctk_event *event = &framed->chunk->events.items[index];
    size_t start = event->private_start / 8;
    return (struct ctk_event_sample){
        event->event_class, index > framed->first ? event[-1].event_class : nullptr,
        event->packet->data + start, ctk_get_event_end(event) / 8 - start};
}

static float get_score(const struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                       size_t index)
{
    return ctk_score_event(cursor->alignment.model, get_sample(framed, index)).total;
}

static bool is_event_implausible(const struct ctk_cursor *cursor,
                                 const struct ctk_framed_range *framed, size_t index)
{
    return !ctk_is_event_familiar(cursor->alignment.model, get_sample(framed, index)) &&
           get_score(cursor, framed, index) < 0;
}

/* Returns the index of the first of the consecutive suspect events that end before `end`. */
static size_t find_first_suspect(const struct ctk_cursor *cursor,
                                 const struct ctk_framed_range *framed, size_t end)
{
    while (end > framed->first && is_event_implausible(cursor, framed, end - 1))
        end--;
    return end;
}

static void learn_event(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                        size_t index)
{
    framed->chunk->out_of_memory |=
        !ctk_learn_event(cursor->alignment.model, get_sample(framed, index));
}

/* Searches for a better alignment than that of the events from `first_suspect` on. The event before
 * them may have lost the bytes, so the search starts inside it. */
static struct ctk_resumption find_resumption(struct ctk_cursor *cursor,
                                             const struct ctk_framed_range *framed,
                                             struct ctk_scanner *scanner, size_t first_suspect,
                                             uint64_t end, bool requires_score)
{
    uint64_t suspect_offset = first_suspect < framed->chunk->events.count
                                  ? ctk_get_event_offset(framed, first_suspect)
                                  : framed->offset + cursor->framer.position / 8;
    bool has_previous = first_suspect > framed->first;
    uint64_t begin =
        has_previous ? ctk_get_event_offset(framed, first_suspect - 1) : suspect_offset;
    uint64_t offset =
        ctk_find_alignment(scanner, cursor->alignment.model, begin + 1, end, requires_score);
    /* The current alignment is no alternative to itself. */
    if (offset == suspect_offset)
        offset =
            ctk_find_alignment(scanner, cursor->alignment.model, offset + 1, end, requires_score);
    bool is_previous_corrupt =
        has_previous && offset != CTK_NO_OFFSET &&
        (offset < suspect_offset ||
         ctk_score_event(cursor->alignment.model, get_sample(framed, first_suspect - 1)).penalty >=
             CORRUPT_EVENT_PENALTY);
    return (struct ctk_resumption){first_suspect - is_previous_corrupt, offset};
}

static bool is_event_start(const struct ctk_framed_range *framed, size_t first, uint64_t offset)
{
    while (first < framed->chunk->events.count && ctk_get_event_offset(framed, first) < offset)
        first++;
    return first < framed->chunk->events.count && ctk_get_event_offset(framed, first) == offset;
}

static bool has_exact_end(const struct ctk_file *file)
{
    return !file->is_growing && !ctk_has_long_padding(file);
}

/* A capture that starts within an event has no intact part to learn from. If it then decodes as one
 * class only and fails later, while another alignment has varying classes and decodes exactly to
 * the end of the file, it skips to that one and returns true. */
static bool reject_false_start(struct ctk_cursor *cursor, const struct ctk_framed_range *framed)
{
    if (framed->chunk->events.count < framed->first + 2 ||
        !has_exact_end(cursor->packet_iterator.file) ||
        cursor->framer.stream_class->event_classes.count < 2)
        return false;
    struct ctk_scanner scanner;
    ctk_start_scanner(&scanner, cursor, framed);
    struct ctk_trial trial;
    uint64_t begin = ctk_get_event_offset(framed, framed->first), offset = CTK_NO_OFFSET;
    if (ctk_run_trial(&scanner, begin, &trial) && !ctk_has_class_changes(&trial))
        offset = ctk_find_alignment(&scanner, cursor->alignment.model, begin + 1,
                                    ctk_get_event_offset(framed, framed->first + 1), false);
    bool is_false = offset != CTK_NO_OFFSET && ctk_run_trial(&scanner, offset, &trial) &&
                    ctk_has_class_changes(&trial) &&
                    !ctk_has_decode_error_ahead(&scanner, offset) &&
                    ctk_has_decode_error_ahead(&scanner, begin);
    ctk_finish_scanner(&scanner, framed);
    if (!is_false)
        return false;
    ctk_discard_events(cursor, framed, framed->first);
    ctk_skip_to_event(cursor, framed, "the stream starts within an event", offset);
    return true;
}

/* Examines the run of events from `index`, whose first is suspect. Returns whether it was false. */
static bool reject_false_run(struct ctk_cursor *cursor, const struct ctk_framed_range *framed,
                             size_t index)
{
    float run_score = 0;
    for (size_t i = index; i < index + CTK_SCORED_EVENT_COUNT; i++)
        run_score += get_score(cursor, framed, i);
    if (run_score >= 0)
        return false;
    size_t first = find_first_suspect(cursor, framed, index);
    if (cursor->framer.stream_class->layout->timestamp_bits &&
        !ctk_has_implausible_step(cursor, framed, first, index + CTK_SCORED_EVENT_COUNT))
        return false;
    struct ctk_scanner scanner;
    ctk_start_scanner(&scanner, cursor, framed);
    struct ctk_resumption resumption =
        find_resumption(cursor, framed, &scanner, first,
                        ctk_get_event_offset(framed, index + SEARCHED_EVENT_COUNT), true);
    bool is_false =
        resumption.offset != CTK_NO_OFFSET && !is_event_start(framed, first, resumption.offset);
    if (is_false && has_exact_end(cursor->packet_iterator.file) &&
        !cursor->alignment.has_error_ahead) {
        is_false = ctk_has_decode_error_ahead(&scanner, ctk_get_event_offset(framed, first));
        cursor->alignment.has_error_ahead = is_false;
        cursor->alignment.is_intact = !is_false;
    }
    ctk_finish_scanner(&scanner, framed);
    if (!is_false)
        return false;
    ctk_discard_events(cursor, framed, resumption.trusted_end);
    ctk_skip_to_event(cursor, framed,
                      "bytes are missing or extra: the following events decode, but not with the "
                      "classes and values of the earlier ones",
                      resumption.offset);
    return true;
}

static bool ensure_model(struct ctk_cursor *cursor, const struct ctk_framed_range *framed)
{
    if (!cursor->alignment.model)
        cursor->alignment.model = ctk_create_event_model();
    framed->chunk->out_of_memory |= !cursor->alignment.model;
    return cursor->alignment.model;
}

/* A misalignment would last until the end of the window, and change the steps there. */
static bool has_plausible_last_steps(const struct ctk_cursor *cursor,
                                     const struct ctk_framed_range *framed)
{
    size_t count = framed->chunk->events.count - framed->first;
    return cursor->framer.stream_class->layout->timestamp_bits && cursor->typical_step &&
           ctk_count_learned_events(cursor->alignment.model) >= MIN_LEARNED_EVENT_COUNT &&
           ctk_is_step_plausible(
               cursor, ctk_get_max_recent_step(framed->chunk->events.items + framed->first, count));
}

bool ctk_check_alignment(struct ctk_cursor *cursor, const struct ctk_framed_range *framed)
{
    struct ctk_alignment_state *state = &cursor->alignment;
    const struct ctk_file *file = cursor->packet_iterator.file;
    bool ends_cleanly =
        cursor->position >= cursor->packet_iterator.bounds.content_bits && has_exact_end(file);
    bool is_first = !state->model;
    if (state->is_intact || ends_cleanly || !ensure_model(cursor, framed))
        return false;
    if (is_first && !cursor->framer.stream_class->layout->timestamp_bits &&
        reject_false_start(cursor, framed))
        return true;
    size_t end = framed->chunk->events.count;
    while (end > framed->first && ctk_get_event_offset(framed, end - 1) >= file->padding_start)
        end--;
    /* Live events come a few at a time, and are not framed again once their bytes are stable. */
    size_t last = end - CTK_MIN(end - framed->first, CTK_SCORED_EVENT_COUNT);
    if (last == framed->first && file->is_growing)
        last = end;
    size_t first = framed->first;
    if (has_plausible_last_steps(cursor, framed))
        first = last - CTK_MIN(last - first, TRAINING_EVENT_COUNT);
    for (size_t i = first; i < last && !state->is_intact;) {
        if (i + CTK_SCORED_EVENT_COUNT <= end && is_event_implausible(cursor, framed, i) &&
            reject_false_run(cursor, framed, i))
            return true;
        /* A sample is learned only if the next event confirms its end. */
        if (i + 1 == end || is_event_implausible(cursor, framed, i) ||
            !is_event_implausible(cursor, framed, i + 1))
            learn_event(cursor, framed, i);
        uint64_t stride = ctk_count_learned_events(state->model) / SAMPLES_PER_STRIDE_STEP + 1;
        /* The last event that will not be framed again is always sampled. */
        i = i + 1 == last ? last
                          : (size_t)CTK_MIN(i + CTK_MIN(stride, MAX_SAMPLE_STRIDE), last - 1);
    }
    return false;
}

struct ctk_resumption ctk_resume_by_model(struct ctk_cursor *cursor,
                                          const struct ctk_framed_range *framed)
{
    size_t end = framed->chunk->events.count;
    if (!ensure_model(cursor, framed))
        return (struct ctk_resumption){end, CTK_NO_OFFSET};
    size_t index = end - CTK_MIN(end - framed->first, CTK_SCORED_EVENT_COUNT);
    for (; index < end && !is_event_implausible(cursor, framed, index); index++)
        if (index + 1 < end && !is_event_implausible(cursor, framed, index + 1))
            learn_event(cursor, framed, index);
    /* A suspect event that is followed by familiar ones is rare, but true. */
    size_t first = find_first_suspect(cursor, framed, end);
    float score = 0;
    for (size_t i = index; i < first; i++)
        score += get_score(cursor, framed, i);
    first = score < 0 ? find_first_suspect(cursor, framed, index) : first;

    struct ctk_scanner scanner;
    ctk_start_scanner(&scanner, cursor, framed);
    struct ctk_resumption resumption =
        find_resumption(cursor, framed, &scanner, first, UINT64_MAX, false);
    /* If the search only finds events that have been framed, it has to continue from the error. */
    uint64_t error_offset = framed->offset + cursor->framer.position / 8;
    if (resumption.offset == error_offset || is_event_start(framed, first, resumption.offset))
        resumption = find_resumption(cursor, framed, &scanner, end, UINT64_MAX, false);
    ctk_finish_scanner(&scanner, framed);
    cursor->alignment.has_error_ahead = false;
    return resumption;
}
