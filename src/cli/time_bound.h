/* Times on the command line: --begin, --end, --timerange and --shift. */
#ifndef CTK_CLI_TIME_BOUND_H
#define CTK_CLI_TIME_BOUND_H

#include <stdint.h>
#include <time.h>

enum time_form {
    TIME_FROM_ORIGIN,
    TIME_FROM_START,
    TIME_FROM_END,
    TIME_MONOTONIC, /* [  12.345678]: seconds since the clock's cycle 0, or since its origin */
    TIME_CYCLES,
    TIME_OF_DAY,
    TIME_WITHOUT_YEAR,
    TIME_WITH_DATE,
};

/* A parsed time. Most forms depend on the trace for their value. */
struct time_bound {
    const char *text; /* null if none was given */
    enum time_form form;
    int64_t nanoseconds; /* a duration, or the fraction of a second of a calendar time */
    uint64_t cycles;

    /* Calendar times only. */
    struct tm parts;
    int resolution_seconds; /* of the last field that was typed */
    int weekday;            /* as tm_wday; -1 if none was typed */
    bool has_utc_offset;
    int utc_offset_seconds;
    char zone_abbreviation[8]; /* empty if there is none, or if it means UTC */
};

/* time_syntax.c */
/* Returns null on success, and otherwise a sentence that says what to write instead. */
const char *parse_time_bound(const char *text, struct time_bound *bound);
/* Splits BEGIN,END or [BEGIN,END] in place, at the comma that is not a decimal comma. Returns false
 * if `text` has no comma. */
bool split_time_range(char *text, const char **begin, const char **end);

/* time_bound.c */
/* Parses a duration, or a date as the time since the Unix epoch. Returns as parse_time_bound. */
const char *parse_shift(const char *text, bool utc, int64_t *nanoseconds);

#endif
