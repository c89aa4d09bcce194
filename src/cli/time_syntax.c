/* Parsing of times as ctfkit, date(1) and journalctl(1) print them. */
#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static constexpr size_t MAX_TIME_LENGTH = 127;
static constexpr size_t CYCLES_DIGITS = 20;            /* --clock-cycles pads to this width */
static constexpr size_t TIMESTAMP_DIGITS = 19;         /* nanoseconds since 1970, from 2001 on */
static constexpr size_t MONOTONIC_FRACTION_DIGITS = 6; /* ctfkit prints 9 */

static const char SYNTAX_HINT[] = "write [YYYY-MM-DD ]hh:mm[:ss.s], ISO 8601, seconds, start+5ms, "
                                  "end-2s, or a time as ctfkit, date or journalctl prints it";

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\n");
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* Parses up to nine digits after one of `separators`, if present. Returns the rest of `text`. */
static const char *parse_fraction(const char *text, const char *separators, int64_t *billionths)
{
    *billionths = 0;
    if (!*text || !strchr(separators, *text) || !count_digits(text + 1))
        return text;
    int64_t unit = NS_PER_SECOND;
    for (text++; isdigit((unsigned char)*text) && unit > 1; text++) {
        unit /= 10;
        *billionths += (*text - '0') * unit;
    }
    return text;
}

/* Seconds with a sign and a fraction, or with a unit from ns to h. */
static const char *parse_duration(const char *text, int64_t *nanoseconds)
{
    static const struct {
        const char *name;
        int64_t size;
    } units[] = {{"", NS_PER_SECOND},
                 {"s", NS_PER_SECOND},
                 {"ms", 1000000},
                 {"us", 1000},
                 {"ns", 1},
                 {"min", 60 * NS_PER_SECOND},
                 {"h", 3600 * NS_PER_SECOND}};
    bool is_negative = *text == '-';
    text += is_negative || *text == '+';
    char *end;
    errno = 0;
    long long integer = strtoll(text, &end, 10);
    int64_t billionths;
    const char *name = skip_spaces(parse_fraction(end, ".", &billionths));
    for (size_t i = 0; count_digits(text) && i < sizeof units / sizeof *units; i++) {
        int64_t size = units[i].size, fraction = size >= NS_PER_SECOND
                                                     ? billionths * (size / NS_PER_SECOND)
                                                     : billionths / (NS_PER_SECOND / size);
        if (strcmp(name, units[i].name) != 0)
            continue;
        if (errno || ckd_mul(nanoseconds, integer, size) ||
            ckd_add(nanoseconds, *nanoseconds, fraction))
            return "it exceeds 292 years; a number is in seconds unless ns, us or ms follows it";
        *nanoseconds = is_negative ? -*nanoseconds : *nanoseconds;
        return nullptr;
    }
    return SYNTAX_HINT;
}

static const char *parse_number(const char *text, bool has_brackets, struct time_bound *bound)
{
    size_t digit_count = count_digits(text);
    const char *rest = text + digit_count;
    errno = 0;
    if (!*rest && digit_count == CYCLES_DIGITS) {
        bound->form = TIME_CYCLES;
        bound->cycles = strtoull(text, nullptr, 10);
        return errno ? "a cycle count has at most 64 bits" : nullptr;
    }
    if (!*rest && digit_count == TIMESTAMP_DIGITS && *text != '0') {
        bound->nanoseconds = strtoll(text, nullptr, 10);
        if (!errno)
            return nullptr;
    }
    if (has_brackets && digit_count && *rest == '.' &&
        count_digits(rest + 1) == MONOTONIC_FRACTION_DIGITS && !rest[1 + MONOTONIC_FRACTION_DIGITS])
        bound->form = TIME_MONOTONIC;
    return parse_duration(text, &bound->nanoseconds);
}

/* Parses a UTC offset or a zone abbreviation, if present. Returns the rest of `text`. */
static const char *parse_zone(const char *text, struct time_bound *bound)
{
    size_t length = 0;
    while (isupper((unsigned char)*text) && isalpha((unsigned char)text[length]))
        length++;
    if (length && length < sizeof bound->zone_abbreviation) {
        char *name = memcpy(bound->zone_abbreviation, text, length);
        bound->has_utc_offset =
            strcmp(name, "Z") == 0 || strcmp(name, "UTC") == 0 || strcmp(name, "GMT") == 0;
        *name = bound->has_utc_offset ? '\0' : *name;
        return text + length;
    }
    struct tm zone = {};
    const char *rest = *text == '+' || *text == '-' ? strptime(text, "%z", &zone) : nullptr;
    /* Every zone's offset is a multiple of 15 minutes. 10:00-10:05 is a mistyped range. */
    if (!rest || zone.tm_gmtoff % (15L * 60))
        return text;
    bound->has_utc_offset = true;
    bound->utc_offset_seconds = (int)zone.tm_gmtoff;
    return rest;
}

/* Parses what may follow the date and time: a fraction, AM or PM, a zone, and date(1)'s year.
 * Returns whether that is all of `text`. */
static bool parse_suffixes(const char *text, struct time_bound *bound)
{
    if (bound->resolution_seconds == 1)
        text = parse_fraction(text, ".,", &bound->nanoseconds);
    text = skip_spaces(text);
    bool is_pm = strncasecmp(text, "PM", 2) == 0;
    if ((is_pm || strncasecmp(text, "AM", 2) == 0) && (!text[2] || text[2] == ' ')) {
        if (bound->parts.tm_hour < 1 || bound->parts.tm_hour > 12)
            return false;
        bound->parts.tm_hour = bound->parts.tm_hour % 12 + (is_pm ? 12 : 0);
        text = skip_spaces(text + 2);
    }
    text = skip_spaces(parse_zone(text, bound));
    if (bound->form == TIME_WITHOUT_YEAR && count_digits(text) == 4 && text[-1] == ' ') {
        bound->form = TIME_WITH_DATE;
        text = strptime(text, "%Y", &bound->parts);
    }
    return text && !*text;
}

/* Returns whether `text` is an optional weekday, `pattern`, and suffixes. */
static bool match_pattern(const char *text, const char *pattern, struct time_bound *bound)
{
    *bound =
        (struct time_bound){bound->text,
                            strchr(pattern, 'Y')   ? TIME_WITH_DATE
                            : strchr(pattern, 'd') ? TIME_WITHOUT_YEAR
                                                   : TIME_OF_DAY,
                            .resolution_seconds = strchr(pattern, 'S') ? 1 : 60, .weekday = -1};
    const char *rest = strptime(text, "%a", &bound->parts);
    if (rest) {
        bound->weekday = bound->parts.tm_wday;
        text = skip_spaces(rest + (*rest == ','));
    }
    rest = strptime(text, pattern, &bound->parts);
    return rest && parse_suffixes(rest, bound);
}

static const char *validate_date(const struct time_bound *bound)
{
    if (bound->form == TIME_OF_DAY)
        return nullptr;
    bool has_year = bound->form == TIME_WITH_DATE;
    if (has_year && bound->parts.tm_year + 1900 < 1000)
        return "write the year with four digits, as in YYYY-MM-DD";
    /* strptime accepts 31 February. 2000 is a leap year. */
    struct tm date = {.tm_year = has_year ? bound->parts.tm_year : 2000 - 1900,
                      .tm_mon = bound->parts.tm_mon,
                      .tm_mday = bound->parts.tm_mday};
    timegm(&date);
    if (date.tm_mday != bound->parts.tm_mday)
        return "the month has no such day";
    if (has_year && bound->weekday >= 0 && bound->weekday != date.tm_wday)
        return "the weekday doesn't match the date";
    return nullptr;
}

static const char *parse_trimmed(const char *text, bool has_brackets, struct time_bound *bound)
{
    static const char *const patterns[] = {
        "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M",    "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M",    "%Y-%m-%dT%H",
        "%Y%m%dT%H%M%S",     "%H:%M:%S",          "%H:%M",
        "%b %d %H:%M:%S",    "%b %d %H:%M",       "%d %b %H:%M:%S",
        "%d %b %H:%M",       "%d %b %Y %H:%M:%S", "%d %b %Y %H:%M",
    };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (match_pattern(text, patterns[i], bound))
            return validate_date(bound);
    *bound = (struct time_bound){bound->text, TIME_FROM_ORIGIN};
    size_t length = strncmp(text, "start", 5) == 0 ? 5 : strncmp(text, "end", 3) == 0 ? 3 : 0;
    if (!length)
        return parse_number(text, has_brackets, bound);
    bound->form = *text == 's' ? TIME_FROM_START : TIME_FROM_END;
    if (text[length] != '+' && text[length] != '-')
        return text[length] ? SYNTAX_HINT : nullptr;
    return parse_duration(text + length, &bound->nanoseconds);
}

/* Shortens `*length` by the white space at both ends, and returns the new start. */
static const char *trim_spaces(const char *text, size_t *length)
{
    for (; *length && isspace((unsigned char)*text); --*length)
        text++;
    while (*length && isspace((unsigned char)text[*length - 1]))
        --*length;
    return text;
}

static bool is_bracketed(const char *text, size_t length)
{
    return length >= 2 && text[0] == '[' && text[length - 1] == ']';
}

static const char *parse_substring(const char *text, size_t length, struct time_bound *bound)
{
    *bound = (struct time_bound){text};
    text = trim_spaces(text, &length);
    bool has_brackets = is_bracketed(text, length);
    if (has_brackets) {
        length -= 2;
        text = trim_spaces(text + 1, &length);
    }
    if (length > MAX_TIME_LENGTH)
        return SYNTAX_HINT;
    char trimmed[MAX_TIME_LENGTH + 1] = "";
    return parse_trimmed(memcpy(trimmed, text, length), has_brackets, bound);
}

const char *parse_time_bound(const char *text, struct time_bound *bound)
{
    return parse_substring(text, strlen(text), bound);
}

bool split_time_range(char *text, const char **begin, const char **end)
{
    /* In [BEGIN],[END] the first bracket closes before the end of the text. */
    size_t length = strlen(text);
    if (is_bracketed(text, length) && !memchr(text, ']', strcspn(text + 1, "["))) {
        text[length - 1] = 0;
        text++;
    }
    /* The split with the most valid times wins, so that an error names the invalid one. */
    char *separator = nullptr;
    int best_count = -1;
    for (char *comma = strchr(text, ','); comma; comma = strchr(comma + 1, ',')) {
        struct time_bound bound;
        int valid_count = !parse_substring(text, (size_t)(comma - text), &bound) +
                          !parse_time_bound(comma + 1, &bound);
        if (valid_count >= best_count) {
            best_count = valid_count;
            separator = comma;
        }
    }
    if (!separator)
        return false;
    *separator = 0;
    *begin = text;
    *end = separator + 1;
    return true;
}
