/* Resolution of a parsed time against the trace. A time of day, a date without a year, a local time
 * in a repeated hour and a raw clock value can each denote several instants: the candidates. */
#include "cli.h"

#include <ctfkit/clock.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

static constexpr int64_t HOUR_SECONDS = 3600;
static constexpr int64_t DAY_SECONDS = 24 * HOUR_SECONDS;
static constexpr int64_t HOUR_NS = HOUR_SECONDS * NS_PER_SECOND;
static constexpr int64_t DAY_NS = DAY_SECONDS * NS_PER_SECOND;
static constexpr int64_t YEAR_NS = 365 * DAY_NS;

struct resolver {
    ctk_reader *reader; /* null for --shift */
    const ctk_text_options *text_options;
    bool has_events;
    int64_t trace_begin; /* a placeholder unless `has_events` */
    int64_t trace_end;   /* read it through get_trace_end */
    bool has_trace_end;
    int64_t range_begin; /* CTK_TIME_MIN until --begin is resolved */
    bool is_range_end;   /* the bound being resolved is --end */
    ctk_error error;     /* the first failure */
};

/* The candidates of one bound, which are added in ascending order. */
struct candidates {
    size_t count, inside_count;
    int64_t before;    /* the last one before the trace, or CTK_NO_TIME */
    int64_t inside[2]; /* the first two within the trace */
    int64_t last_inside;
    int64_t after;        /* the first one after the trace, or CTK_NO_TIME */
    int64_t skipped_time; /* one that stands for a nonexistent local time, or CTK_NO_TIME */
};

static constexpr struct candidates NO_CANDIDATES = {
    .before = CTK_NO_TIME, .after = CTK_NO_TIME, .skipped_time = CTK_NO_TIME};

struct time_text {
    char text[CTK_TIME_TEXT_SIZE + 8];
};

static int64_t add_saturated(int64_t time, int64_t duration)
{
    if (ckd_add(&time, time, duration))
        return duration < 0 ? CTK_TIME_MIN : CTK_TIME_MAX;
    return time < CTK_TIME_MIN ? CTK_TIME_MIN : time > CTK_TIME_MAX ? CTK_TIME_MAX : time;
}

static uint64_t get_distance(int64_t a, int64_t b)
{
    return a < b ? (uint64_t)b - (uint64_t)a : (uint64_t)a - (uint64_t)b;
}

static time_t floor_to_seconds(int64_t time)
{
    return (time_t)(time / NS_PER_SECOND - (time % NS_PER_SECOND < 0));
}

/* Finding the last event can decode packets, so it is deferred. Live input ends where it begins. */
static int64_t get_trace_end(struct resolver *resolver)
{
    if (!resolver->has_trace_end && resolver->error.status == CTK_OK)
        ctk_reader_time_range(resolver->reader, nullptr, &resolver->trace_end, &resolver->error);
    resolver->has_trace_end = true;
    return resolver->trace_end > resolver->trace_begin ? resolver->trace_end
                                                       : resolver->trace_begin;
}

static struct time_text format_time(const struct resolver *resolver, int64_t time)
{
    struct time_text result;
    const ctk_text_options *options = resolver->text_options;
    ctk_format_time(result.text, time,
                    options->time_format >= CTK_TIME_SECONDS ? CTK_TIME_SECONDS : CTK_TIME_DATE,
                    options->utc);
    return result;
}

/* With the UTC offset, so that the text is unambiguous as an argument. */
static struct time_text format_candidate(const struct resolver *resolver, int64_t time)
{
    struct time_text result;
    bool utc = resolver->text_options->utc;
    ctk_format_time(result.text, time, CTK_TIME_DATE, utc);
    time_t seconds = floor_to_seconds(time);
    struct tm parts;
    size_t length = strlen(result.text);
    if (time >= 0 && (utc ? gmtime_r : localtime_r)(&seconds, &parts))
        strftime(result.text + length, sizeof result.text - length, "%z", &parts);
    return result;
}

/* `time` stands for an interval of `resolution` nanoseconds, and is inside if any part of it is. */
static void add_candidate(struct resolver *resolver, struct candidates *candidates, int64_t time,
                          int64_t resolution)
{
    candidates->count++;
    if (add_saturated(time, resolution - 1) < resolver->trace_begin ||
        time < resolver->range_begin) {
        candidates->before = time;
    } else if (time <= resolver->trace_begin || time <= get_trace_end(resolver)) {
        if (candidates->inside_count < 2)
            candidates->inside[candidates->inside_count] = time;
        candidates->inside_count++;
        candidates->last_inside = time;
    } else if (candidates->after == CTK_NO_TIME) {
        candidates->after = time;
    }
}

static bool is_local(const struct resolver *resolver, const struct time_bound *bound)
{
    return *bound->zone_abbreviation || (!bound->has_utc_offset && !resolver->text_options->utc);
}

static struct tm get_local_parts(time_t seconds)
{
    struct tm parts = {.tm_zone = ""};
    localtime_r(&seconds, &parts);
    return parts;
}

static int64_t add_instant(struct resolver *resolver, const struct time_bound *bound,
                           time_t seconds, struct candidates *candidates)
{
    int64_t time;
    if (ckd_mul(&time, seconds, NS_PER_SECOND))
        time = seconds < 0 ? CTK_TIME_MIN : CTK_TIME_MAX;
    else
        time = add_saturated(time, bound->nanoseconds);
    add_candidate(resolver, candidates, time,
                  bound->nanoseconds ? 1 : bound->resolution_seconds * NS_PER_SECOND);
    return time;
}

/* Adds the instants at which clocks show the time of day of `bound` on `date`. */
static void add_date(struct resolver *resolver, const struct time_bound *bound, struct tm date,
                     struct candidates *candidates)
{
    struct tm midnight = {.tm_year = date.tm_year, .tm_mon = date.tm_mon, .tm_mday = date.tm_mday};
    const struct tm *parts = &bound->parts;
    time_t wall_time =
        timegm(&midnight) + parts->tm_hour * HOUR_SECONDS + parts->tm_min * 60L + parts->tm_sec;
    if (midnight.tm_mday != date.tm_mday ||
        (bound->weekday >= 0 && bound->weekday != midnight.tm_wday))
        return;
    if (!is_local(resolver, bound)) {
        add_instant(resolver, bound, wall_time - bound->utc_offset_seconds, candidates);
        return;
    }
    /* Near a transition, either UTC offset, both or neither can apply. mktime hides which. */
    long offsets[] = {get_local_parts(wall_time - DAY_SECONDS).tm_gmtoff,
                      get_local_parts(wall_time + DAY_SECONDS).tm_gmtoff};
    size_t old_count = candidates->count;
    const char *abbreviation = bound->zone_abbreviation;
    for (size_t i = 0; i < (offsets[0] == offsets[1] ? 1 : 2); i++) {
        struct tm local = get_local_parts(wall_time - offsets[i]);
        if (local.tm_gmtoff == offsets[i] &&
            (!*abbreviation || strcmp(abbreviation, local.tm_zone) == 0))
            add_instant(resolver, bound, wall_time - offsets[i], candidates);
    }
    if (candidates->count == old_count && !*abbreviation)
        candidates->skipped_time = add_instant(resolver, bound, wall_time - offsets[0], candidates);
}

/* The number of the day that contains `time` in the zone of `bound`, from 1970-01-01. */
static int64_t get_day_number(const struct resolver *resolver, const struct time_bound *bound,
                              int64_t time)
{
    time_t seconds = floor_to_seconds(time);
    seconds +=
        is_local(resolver, bound) ? get_local_parts(seconds).tm_gmtoff : bound->utc_offset_seconds;
    return seconds / DAY_SECONDS - (seconds % DAY_SECONDS < 0);
}

static struct tm get_date(int64_t day_number)
{
    struct tm date = {};
    gmtime_r(&(time_t){day_number * DAY_SECONDS + DAY_SECONDS / 2}, &date);
    return date;
}

static void add_calendar_times(struct resolver *resolver, const struct time_bound *bound,
                               struct candidates *candidates)
{
    struct tm date = bound->parts;
    if (bound->form == TIME_WITH_DATE) {
        add_date(resolver, bound, date, candidates);
        return;
    }
    int64_t first_day = get_day_number(resolver, bound, resolver->trace_begin);
    int64_t last_day = get_day_number(resolver, bound, get_trace_end(resolver));
    if (bound->form == TIME_OF_DAY) {
        last_day += ctk_reader_is_live(resolver->reader);
        for (int64_t day = first_day; day <= last_day && candidates->inside_count < 2; day++)
            add_date(resolver, bound, get_date(day), candidates);
        return;
    }
    int last_year = get_date(last_day).tm_year + 1;
    for (date.tm_year = get_date(first_day).tm_year - 1; date.tm_year <= last_year; date.tm_year++)
        add_date(resolver, bound, date, candidates);
}

static void add_clock_values(struct resolver *resolver, const struct time_bound *bound,
                             struct candidates *candidates)
{
    bool is_cycles = bound->form == TIME_CYCLES;
    size_t count;
    int64_t *times = ctk_reader_convert_clock_value(
        resolver->reader, is_cycles ? bound->cycles : (uint64_t)bound->nanoseconds,
        is_cycles ? CTK_CLOCK_CYCLES : CTK_CLOCK_NANOSECONDS, &count, &resolver->error);
    for (size_t i = 0; i < count; i++)
        add_candidate(resolver, candidates, times[i], is_cycles ? 1 : 1000);
    free(times);
}

static uint64_t get_distance_to_trace(struct resolver *resolver, int64_t time)
{
    if (time <= resolver->trace_begin)
        return get_distance(time, resolver->trace_begin);
    int64_t end = get_trace_end(resolver);
    return time > end ? get_distance(time, end) : 0;
}

static bool is_clock_value(const struct time_bound *bound)
{
    return bound->form == TIME_CYCLES || bound->form == TIME_MONOTONIC;
}

static void note_ambiguity(const struct resolver *resolver, const struct time_bound *bound,
                           const char *cause, int64_t chosen, int64_t other)
{
    print_error("note: `%s` %s; using %s. To choose another, write it in full, such as `%s`",
                bound->text, cause, format_candidate(resolver, chosen).text,
                format_candidate(resolver, other).text);
}

static int64_t select_candidate_in_range(const struct resolver *resolver,
                                         const struct time_bound *bound,
                                         const struct candidates *candidates)
{
    int64_t first = candidates->inside[0], last = candidates->last_inside;
    if (candidates->inside_count == 1)
        return first;
    if (!is_clock_value(bound)) {
        note_ambiguity(resolver, bound, "occurs more than once in the trace", first,
                       candidates->inside[1]);
        return first;
    }
    /* The widest range includes the event that the value was copied from. */
    int64_t chosen = resolver->is_range_end ? last : first;
    note_ambiguity(resolver, bound, "is a different time on each of the trace's clocks", chosen,
                   resolver->is_range_end ? first : last);
    return chosen;
}

/* Prefers a candidate within the trace, and then the nearest. Requires at least one. */
static int64_t choose_candidate(struct resolver *resolver, const struct time_bound *bound,
                                const struct candidates *candidates)
{
    if (candidates->inside_count)
        return select_candidate_in_range(resolver, bound, candidates);
    int64_t before = candidates->before, after = candidates->after;
    if (before == CTK_NO_TIME || after == CTK_NO_TIME)
        return before == CTK_NO_TIME ? after : before;
    uint64_t before_distance = get_distance_to_trace(resolver, before);
    uint64_t after_distance = get_distance_to_trace(resolver, after);
    /* An end outside the trace follows the range's beginning. One inside it is a user's error. */
    bool is_before =
        !before_distance || (before_distance <= after_distance && before >= resolver->range_begin);
    uint64_t tolerance = bound->form == TIME_WITHOUT_YEAR ? 30 * DAY_NS
                         : bound->form == TIME_OF_DAY     ? HOUR_NS
                                                          : 0;
    if ((is_before ? before_distance : after_distance) > tolerance)
        note_ambiguity(resolver, bound, "can be before the trace or after it",
                       is_before ? before : after, is_before ? after : before);
    return is_before ? before : after;
}

static void note_skipped_time(const struct resolver *resolver, const struct time_bound *bound,
                              int64_t time)
{
    print_error(
        "note: `%s` doesn't exist in the local time zone, whose clocks skip it; using %s. To "
        "choose another, add a UTC offset",
        bound->text, format_candidate(resolver, time).text);
}

/* Notes a time whose form was probably misunderstood, going by its distance from the trace. */
static void note_implausible_time(struct resolver *resolver, const struct time_bound *bound,
                                  int64_t time)
{
    bool has_dates = resolver->trace_begin > YEAR_NS, is_number = bound->form == TIME_FROM_ORIGIN;
    const char *cause = nullptr;
    if (is_number && has_dates && time && get_distance_to_trace(resolver, time) > YEAR_NS)
        cause = "counts from the clock's origin; write hh:mm, YYYY-MM-DD, start+SECONDS, or "
                "[SECONDS.uuuuuu] for a time since boot";
    else if (is_clock_value(bound) && get_distance_to_trace(resolver, time) > YEAR_NS)
        cause = "counts from the clock's cycle 0; write a date and a time";
    else if (!has_dates &&
             (bound->form == TIME_WITHOUT_YEAR ||
              (bound->form == TIME_WITH_DATE && get_distance_to_trace(resolver, time) > YEAR_NS)))
        cause = "is a date, and the trace has none; write seconds, or give --shift INPUT=DATE";
    if (cause && resolver->has_events)
        print_error("note: `%s` means [%s], but the trace begins at [%s]: it %s", bound->text,
                    format_time(resolver, time).text,
                    format_time(resolver, resolver->trace_begin).text, cause);
}

static const char *explain_no_candidate(const struct time_bound *bound)
{
    if (*bound->zone_abbreviation)
        return "its zone abbreviation isn't that of the local time zone at that time; write a UTC "
               "offset such as +01:00 instead, or set TZ";
    return is_clock_value(bound) ? "no selected stream has a clock"
                                 : "that day isn't in or near the trace; write YYYY-MM-DD";
}

/* Returns CTK_NO_TIME, after a message, if the time doesn't exist. */
static int64_t resolve_bound(struct resolver *resolver, const struct time_bound *bound)
{
    if (bound->form == TIME_FROM_START)
        return add_saturated(resolver->trace_begin, bound->nanoseconds);
    if (bound->form == TIME_FROM_END)
        return add_saturated(get_trace_end(resolver), bound->nanoseconds);
    int64_t time = add_saturated(0, bound->nanoseconds);
    if (bound->form != TIME_FROM_ORIGIN) {
        struct candidates candidates = NO_CANDIDATES;
        (is_clock_value(bound) ? add_clock_values : add_calendar_times)(resolver, bound,
                                                                        &candidates);
        if (!candidates.count) {
            if (resolver->error.status == CTK_OK)
                print_error("`%s` is not a time; %s", bound->text, explain_no_candidate(bound));
            return CTK_NO_TIME;
        }
        int64_t from_origin = time;
        time = choose_candidate(resolver, bound, &candidates);
        if (bound->form == TIME_MONOTONIC &&
            get_distance_to_trace(resolver, from_origin) < get_distance_to_trace(resolver, time))
            time = from_origin;
        if (time == candidates.skipped_time)
            note_skipped_time(resolver, bound, time);
    }
    note_implausible_time(resolver, bound, time);
    return time;
}

static bool resembles_basic_date(const char *text)
{
    struct tm parts = {};
    const char *rest = strptime(text, "%Y%m%d", &parts);
    return rest == text + 8 && !*rest && parts.tm_year >= 70 && parts.tm_year < 200;
}

const char *parse_shift(const char *text, bool utc, int64_t *nanoseconds)
{
    struct time_bound bound;
    const char *syntax_error = parse_time_bound(text, &bound);
    *nanoseconds = bound.nanoseconds;
    if (bound.form == TIME_FROM_ORIGIN && resembles_basic_date(text))
        print_error("note: --shift reads `%s` as seconds; write a date as YYYY-MM-DD", text);
    if (syntax_error || bound.form == TIME_FROM_ORIGIN || bound.form == TIME_MONOTONIC)
        return syntax_error;
    if (bound.form != TIME_WITH_DATE)
        return "it takes a duration such as -1.5s, or a date with its year";
    /* With a trace that covers all time, every candidate is inside. */
    struct resolver resolver = {.text_options = &(ctk_text_options){.utc = utc},
                                .trace_begin = CTK_TIME_MIN,
                                .trace_end = CTK_TIME_MAX,
                                .has_trace_end = true,
                                .range_begin = CTK_TIME_MIN};
    struct candidates candidates = NO_CANDIDATES;
    add_calendar_times(&resolver, &bound, &candidates);
    if (!candidates.count)
        return explain_no_candidate(&bound);
    *nanoseconds = candidates.inside[0];
    if (*nanoseconds == CTK_TIME_MIN || *nanoseconds == CTK_TIME_MAX)
        return "the date is more than 292 years from 1970";
    if (candidates.count > 1)
        note_ambiguity(&resolver, &bound, "occurs twice in the local time zone", *nanoseconds,
                       candidates.inside[1]);
    if (*nanoseconds == candidates.skipped_time)
        note_skipped_time(&resolver, &bound, *nanoseconds);
    return nullptr;
}

/* Whether the bound is absent, a date, or a number large enough to be a Unix time. */
static bool is_absolute(const struct time_bound *bound)
{
    return !bound->text || bound->form == TIME_WITH_DATE ||
           (bound->form == TIME_FROM_ORIGIN && bound->nanoseconds > 30 * YEAR_NS);
}

enum exit_status apply_time_range(ctk_reader *reader, const struct arguments *arguments)
{
    const struct time_bound *first = &arguments->begin, *last = &arguments->end;
    if (!first->text && !last->text)
        return EXIT_DONE;
    bool is_live = ctk_reader_is_live(reader);
    if (is_live && (first->form == TIME_FROM_END || last->form == TIME_FROM_END)) {
        print_error("live input has no end to count from");
        return EXIT_USAGE;
    }
    struct resolver resolver = {reader, &arguments->text, .trace_end = CTK_NO_TIME,
                                .has_trace_end = is_live, .range_begin = CTK_TIME_MIN};
    ctk_error *error = &resolver.error;
    if (is_live && is_absolute(first) && is_absolute(last)) {
        /* An idle session can pass --end without an event, so the first one is not awaited. */
        resolver.trace_begin = CTK_TIME_MIN;
        resolver.trace_end = CTK_TIME_MAX;
    } else {
        if (ctk_reader_time_range(reader, &resolver.trace_begin, nullptr, error) != CTK_OK)
            return report_error(error);
        resolver.has_events = resolver.trace_begin != CTK_NO_TIME;
        resolver.trace_begin = resolver.has_events ? resolver.trace_begin : 0;
    }
    int64_t begin = first->text ? resolve_bound(&resolver, first) : CTK_TIME_MIN;
    resolver.range_begin = begin;
    resolver.is_range_end = true;
    int64_t end =
        last->text && begin != CTK_NO_TIME ? resolve_bound(&resolver, last) : CTK_TIME_MAX;
    bool is_outside = resolver.has_events && !is_live &&
                      (end < resolver.trace_begin ||
                       (begin > resolver.trace_begin && begin > get_trace_end(&resolver)));
    int64_t trace_end = is_outside ? get_trace_end(&resolver) : CTK_NO_TIME;
    if (error->status != CTK_OK)
        return report_error(error);
    if (begin == CTK_NO_TIME || end == CTK_NO_TIME)
        return EXIT_USAGE;
    if (begin > end) {
        print_error("the range ends (%s) before it begins (%s)", last->text, first->text);
        return EXIT_USAGE;
    }
    if (ctk_reader_seek(reader, begin, end, error) != CTK_OK)
        return report_error(error);
    if (is_outside)
        print_error("note: the range is outside the trace, which runs from [%s] to [%s]",
                    format_time(&resolver, resolver.trace_begin).text,
                    format_time(&resolver, trace_end).text);
    return EXIT_DONE;
}
