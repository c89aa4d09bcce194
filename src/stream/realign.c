#include "stream/realign.h"

enum {
    MIN_WINDOW_SIZE = 64,
    MAX_WINDOW_SIZE = 4 << 10,
    MIN_LEARNED_EVENT_COUNT = 3, /* for the model to count at all */
    UNSCORED_EVENT_COUNT = 8,    /* dropped from a trial that the model does not confirm */
    MIN_CLASS_CHANGE_COUNT = 4,
    MAX_ALIGNMENT_COUNT = 64,
};

/* Scores, in bits. */
constexpr float MIN_RUN_SCORE = 24;
constexpr float MIN_CLOSED_RUN_SCORE = 8; /* of a run that also ends where the file does */
constexpr float MIN_UNSCORED_EVENT_SCORE = -4;

/* The event boundaries of one or more trials that share a boundary, and so all later ones. */
struct alignment {
    uint64_t boundaries[CTK_TRIAL_EVENT_COUNT + 1]; /* bits into the file, of the first trial */
    size_t boundary_count;
    uint64_t scored_offset;   /* the earliest that the model accepts; or CTK_NO_OFFSET */
    float score;              /* of the trial from there */
    uint64_t unscored_offset; /* from which the first trial can be trusted; or CTK_NO_OFFSET */
    bool has_class_changes;
};

struct window_result {
    struct alignment alignments[MAX_ALIGNMENT_COUNT];
    size_t count;
    bool has_overflowed;
};

struct run_score {
    float total, first;
    size_t count, negative_count;
};

static struct run_score score_trial(const struct ctk_event_model *model,
                                    const struct ctk_trial *trial)
{
    struct run_score run = {.count = CTK_MIN(trial->count, CTK_SCORED_EVENT_COUNT)};
    if (ctk_count_learned_events(model) < MIN_LEARNED_EVENT_COUNT)
        return run;
    for (size_t i = 0; i < run.count; i++) {
        const ctk_event *event = &trial->events[i];
        size_t start = event->private_start / 8;
        struct ctk_event_sample sample = {event->event_class, i ? event[-1].event_class : nullptr,
                                          trial->data + start, event[1].private_start / 8 - start};
        float score = ctk_score_event(model, sample).total;
        run.first = i ? run.first : score;
        run.total += score;
        run.negative_count += score <= 0;
    }
    return run;
}

static bool is_score_sufficient(struct run_score run, bool is_closed)
{
    /* A false event can lead into true ones, so the first must be about as good as they are. */
    return run.first > 0 && 4 * run.first * (float)run.count >= run.total &&
           4 * run.negative_count <= run.count &&
           run.total >= (is_closed ? MIN_CLOSED_RUN_SCORE : MIN_RUN_SCORE);
}

static bool has_common_boundary(const struct alignment *alignment, const struct ctk_trial *trial)
{
    /* All trials that close share the end of the file, which shows nothing. */
    for (size_t i = 0, j = 0; i < alignment->boundary_count && j < trial->count;) {
        uint64_t boundary = 8 * trial->offset + trial->events[j].private_start;
        if (boundary == alignment->boundaries[i])
            return true;
        ++*(boundary < alignment->boundaries[i] ? &j : &i);
    }
    return false;
}

bool ctk_has_class_changes(const struct ctk_trial *trial)
{
    size_t change_count = 0;
    for (size_t i = 1; i < trial->count; i++)
        change_count += trial->events[i].event_class != trial->events[i - 1].event_class;
    return change_count >= MIN_CLASS_CHANGE_COUNT;
}

static struct alignment *find_or_add_alignment(struct window_result *result,
                                               const struct ctk_trial *trial)
{
    for (size_t i = 0; i < result->count; i++)
        if (has_common_boundary(&result->alignments[i], trial))
            return &result->alignments[i];
    result->has_overflowed |= result->count == MAX_ALIGNMENT_COUNT;
    if (result->has_overflowed)
        return nullptr;
    struct alignment *alignment = &result->alignments[result->count++];
    *alignment =
        (struct alignment){.scored_offset = CTK_NO_OFFSET, .unscored_offset = CTK_NO_OFFSET};
    for (size_t i = 0; i < trial->count; i++)
        alignment->boundaries[alignment->boundary_count++] =
            8 * trial->offset + trial->events[i].private_start;
    alignment->has_class_changes = ctk_has_class_changes(trial);
    return alignment;
}

static void record_trial(struct window_result *result, const struct ctk_event_model *model,
                         const struct ctk_trial *trial)
{
    bool is_long = trial->count == CTK_TRIAL_EVENT_COUNT || trial->is_closed;
    if (!trial->count || (!is_long && trial->count < 2))
        return;
    struct run_score run = score_trial(model, trial);
    bool is_accepted = is_score_sufficient(run, trial->is_closed);
    bool is_plausible = is_long && run.total >= MIN_UNSCORED_EVENT_SCORE * (float)run.count;
    struct alignment *alignment =
        is_accepted || is_plausible ? find_or_add_alignment(result, trial) : nullptr;
    if (!alignment)
        return;
    if (is_accepted && alignment->scored_offset == CTK_NO_OFFSET) {
        alignment->scored_offset = trial->offset;
        alignment->score = run.total;
    }
    size_t first = UNSCORED_EVENT_COUNT;
    while (first < trial->count && trial->events[first].private_start % 8)
        first++;
    if (is_plausible && first < trial->count && alignment->unscored_offset == CTK_NO_OFFSET)
        alignment->unscored_offset = trial->offset + trial->events[first].private_start / 8;
}

static uint64_t choose_by_score(const struct window_result *result)
{
    const struct alignment *best = nullptr;
    for (const struct alignment *other = result->alignments;
         other < result->alignments + result->count; other++)
        if (other->scored_offset != CTK_NO_OFFSET && (!best || other->score > best->score))
            best = other;
    return best ? best->scored_offset : CTK_NO_OFFSET;
}

static uint64_t choose_by_framing(const struct window_result *result)
{
    const struct alignment *any = nullptr, *varying = nullptr;
    size_t count = 0, varying_count = 0;
    for (const struct alignment *other = result->alignments;
         other < result->alignments + result->count; other++) {
        if (other->unscored_offset == CTK_NO_OFFSET)
            continue;
        any = other;
        count++;
        varying = other->has_class_changes ? other : varying;
        varying_count += other->has_class_changes;
    }
    const struct alignment *chosen = count == 1 ? any : varying_count == 1 ? varying : nullptr;
    return chosen && !result->has_overflowed ? chosen->unscored_offset : CTK_NO_OFFSET;
}

uint64_t ctk_find_alignment(struct ctk_scanner *scanner, const struct ctk_event_model *model,
                            uint64_t begin, uint64_t end, bool requires_score)
{
    size_t window_size =
        CTK_MAX(MIN_WINDOW_SIZE, CTK_MIN(3 * scanner->event_size, MAX_WINDOW_SIZE));
    end = CTK_MIN(end, scanner->file->padding_start);
    struct window_result result;
    struct ctk_trial trial;
    for (uint64_t offset = begin; offset < end;) {
        result.count = 0;
        result.has_overflowed = false;
        /* The window starts at the first candidate, so that it holds its alternatives. */
        for (uint64_t window_end = end; offset < window_end;
             offset = ctk_get_next_trial_offset(scanner, &trial)) {
            if (!ctk_run_trial(scanner, offset, &trial))
                return CTK_NO_OFFSET;
            record_trial(&result, model, &trial);
            window_end = result.count ? CTK_MIN(window_end, offset + window_size) : window_end;
        }
        uint64_t found = choose_by_score(&result);
        found = found != CTK_NO_OFFSET || requires_score ? found : choose_by_framing(&result);
        if (found != CTK_NO_OFFSET)
            return found;
    }
    return CTK_NO_OFFSET;
}

bool ctk_has_decode_error_ahead(struct ctk_scanner *scanner, uint64_t offset)
{
    for (struct ctk_trial trial; ctk_run_trial(scanner, offset, &trial) && !trial.is_closed;) {
        size_t next = trial.count;
        while (next && trial.events[next].private_start % 8)
            next--;
        if (!next)
            return true;
        offset += trial.events[next].private_start / 8;
    }
    return false;
}
