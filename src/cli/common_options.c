/* Options that several commands share: their table, and their effect on `struct arguments`. */
#include "common_options.h"

#include <stdlib.h>
#include <string.h>

enum {
    OPTION_NO_DELTA = FIRST_LONG_KEY,
    OPTION_COLOR,
    OPTION_CLOCK_CYCLES,
    OPTION_CLOCK_DATE,
    OPTION_CLOCK_GMT,
    OPTION_CLOCK_SECONDS,
    OPTION_CLOCK_OFFSET,
    OPTION_CLOCK_OFFSET_NS,
    OPTION_FORCE_CORRELATE,
    OPTION_CLOCK_BITS,
    OPTION_CLOCK_PERIOD,
    OPTION_CLOCK_STEP,
    OPTION_INTERSECTION,
    OPTION_KEEP_FILL,
    OPTION_TRIM_FILL,
    OPTION_IGNORE_UUID,
    OPTION_RETRY_DURATION,
    OPTION_METADATA,
    OPTION_KEY_FILE,
    OPTION_BAUD,
    OPTION_FOLLOW,
};

const struct common_option common_options[] = {
    {'o', OUTPUT_OPTIONS, "output-format", "FORMAT", "one of the formats below"},
    {'w', OUTPUT_OPTIONS, "output", "PATH", "write there instead of to standard output"},
    {OPTION_METADATA, INPUT_OPTIONS, "metadata", "FILE",
     "each input is one stream that this describes"},
    {OPTION_KEY_FILE, INPUT_OPTIONS, "key-file", "FILE",
     "the key of encrypted packets; -o ctf encrypts with it"},
    {OPTION_IGNORE_UUID, INPUT_OPTIONS, "ignore-uuid", nullptr,
     "read packets whose UUID differs from the metadata's"},
    {OPTION_BAUD, SELECTION_OPTIONS, "baud", "N", "set a serial device to this speed"},
    {OPTION_FOLLOW, SELECTION_OPTIONS, "follow", nullptr,
     "go on reading as the traces grow, until Ctrl-C"},
    {'b', SELECTION_OPTIONS, "begin", "TIME",
     "a time as ctfkit, date or journalctl prints it; seconds; start+5ms; end-2s"},
    {'e', SELECTION_OPTIONS, "end", "TIME", "the last time to keep, in the same forms"},
    {'t', SELECTION_OPTIONS, "timerange", "BEGIN,END", "both at once"},
    {OPTION_INTERSECTION, SELECTION_OPTIONS, "stream-intersection", nullptr,
     "keep the time in which all streams are active"},
    {'f', OUTPUT_OPTIONS, "fields", "LIST",
     "all, trace, trace:{hostname,domain,procname,vpid}, loglevel, emf"},
    {'n', OUTPUT_OPTIONS, "names", "LIST",
     "name these values: payload, context, header, scope, all, none"},
    {OPTION_NO_DELTA, OUTPUT_OPTIONS, "no-delta", nullptr,
     "leave out the time since the previous event"},
    {OPTION_COLOR, OUTPUT_OPTIONS, "color", "WHEN", "auto (default), never or always"},
    {OPTION_CLOCK_CYCLES, OUTPUT_OPTIONS, "clock-cycles", nullptr, "show times as clock cycles"},
    {OPTION_CLOCK_SECONDS, READER_OPTIONS, "clock-seconds", nullptr,
     "show times as seconds from the origin"},
    {OPTION_CLOCK_DATE, READER_OPTIONS, "clock-date", nullptr, "show times with their date"},
    {OPTION_CLOCK_GMT, READER_OPTIONS, "clock-gmt", nullptr,
     "show and read times in UTC, not local time"},
    {OPTION_CLOCK_OFFSET, READER_OPTIONS, "clock-offset", "SECONDS", "add this to every time"},
    {OPTION_CLOCK_OFFSET_NS, READER_OPTIONS, "clock-offset-ns", "NS", "add these nanoseconds too"},
    {OPTION_FORCE_CORRELATE, READER_OPTIONS, "clock-force-correlate", nullptr,
     "merge clocks whatever their origins"},
    {OPTION_CLOCK_BITS, READER_OPTIONS, "clock-bits", "N",
     "timestamps come from an N-bit counter that wraps"},
    {OPTION_CLOCK_PERIOD, READER_OPTIONS, "clock-period", "TIME",
     "timestamps wrap to 0 after this time, such as 67.108864s"},
    {OPTION_CLOCK_STEP, READER_OPTIONS, "clock-step", "WAY",
     "read a step of nearly a whole wrap as forward or backward"},
    {OPTION_TRIM_FILL, READER_OPTIONS, "trim-fill", nullptr,
     "any closing run of 0x00 or 0xFF is fill, not events"},
    {OPTION_KEEP_FILL, READER_OPTIONS, "keep-fill", nullptr,
     "a closing run of 0x00 or 0xFF is events, not fill"},
    {'j', READER_OPTIONS, "jobs", "N", "use N threads (default: one for each processor)"},
    /* Accepted for compatibility with Babeltrace 2. They have no effect, and no help. */
    {'i', OUTPUT_OPTIONS, "input-format", "FORMAT"},
    {'l', OUTPUT_OPTIONS, "log-level", "LEVEL"},
    {'v', OUTPUT_OPTIONS, "verbose"},
    {'d', OUTPUT_OPTIONS, "debug"},
    {OPTION_RETRY_DURATION, OUTPUT_OPTIONS, "retry-duration", "US"},
    {'h', GLOBAL_OPTIONS, "help", nullptr, "show this"},
    {'V', GLOBAL_OPTIONS, "version", nullptr, "show the version"},
    {},
};

static constexpr size_t MAX_KEYWORDS = 24;

struct keyword {
    const char *text;
    unsigned value;
};

static const struct keyword input_formats[] = {{"ctf", 0}, {"lttng-live", 0}, {}};
static const struct keyword colors[] = {
    {"auto", COLOR_AUTO}, {"never", COLOR_NEVER}, {"always", COLOR_ALWAYS}, {}};
static const struct keyword clock_steps[] = {{"auto", CTK_CLOCK_STEP_AUTO},
                                             {"forward", CTK_CLOCK_STEP_FORWARD},
                                             {"backward", CTK_CLOCK_STEP_BACKWARD},
                                             {}};
static const struct keyword names[] = {
    {"payload", CTK_NAMES_PAYLOAD}, {"arg", CTK_NAMES_PAYLOAD},
    {"args", CTK_NAMES_PAYLOAD},    {"context", CTK_NAMES_CONTEXT},
    {"ctx", CTK_NAMES_CONTEXT},     {"header", CTK_NAMES_HEADER},
    {"scope", CTK_NAMES_SCOPE},     {"all", CTK_NAMES_NONE - 1},
    {"none", CTK_NAMES_NONE},       {}};
static const struct keyword fields[] = {{"all", CTK_SHOW_NONE - 1},
                                        {"trace", CTK_SHOW_TRACE},
                                        {"trace:hostname", CTK_SHOW_HOSTNAME},
                                        {"trace:domain", CTK_SHOW_DOMAIN},
                                        {"trace:procname", CTK_SHOW_PROCNAME},
                                        {"trace:vpid", CTK_SHOW_VPID},
                                        {"loglevel", CTK_SHOW_LOG_LEVEL},
                                        {"emf", CTK_SHOW_EMF_URI},
                                        {"callsite", CTK_SHOW_NONE},
                                        {}};

static unsigned parse_keyword(const struct common_option *option, const char *text,
                              const struct keyword *keywords)
{
    const char *choices[MAX_KEYWORDS] = {};
    for (size_t i = 0; keywords[i].text; i++)
        choices[i] = keywords[i].text;
    return keywords[parse_choice(option->name, text, choices)].value;
}

static const struct format *parse_format(const char *text)
{
    const char *choices[MAX_KEYWORDS] = {};
    for (size_t i = 0; formats[i]; i++)
        choices[i] = formats[i]->name;
    return formats[parse_choice("output-format", text, choices)];
}

static unsigned parse_keyword_list(const struct common_option *option, char *list,
                                   const struct keyword *keywords)
{
    unsigned mask = 0;
    while (list)
        mask |= parse_keyword(option, strsep(&list, ","), keywords);
    return mask;
}

static void set_bound(struct time_bound *bound, const char *text)
{
    if (bound->text)
        exit_with_usage_error("a bound of the time range is given twice: `%s` and `%s`",
                              bound->text, text);
    const char *syntax_error = parse_time_bound(text, bound);
    if (syntax_error)
        exit_with_usage_error("`%s` is not a time; %s", text, syntax_error);
}

static void set_range(struct arguments *arguments, char *text)
{
    const char *begin, *end;
    if (!split_time_range(text, &begin, &end))
        exit_with_usage_error("--timerange takes BEGIN,END, not `%s`", text);
    set_bound(&arguments->begin, begin);
    set_bound(&arguments->end, end);
}

static int64_t parse_clock_period(const char *text)
{
    struct time_bound period;
    if (parse_time_bound(text, &period) || period.form != TIME_FROM_ORIGIN ||
        period.nanoseconds <= 0)
        exit_with_usage_error(
            "--clock-period takes a positive duration such as 67.108864s, not `%s`", text);
    return period.nanoseconds;
}

/* As in Babeltrace 2, cycles override seconds, and seconds override dates, in any option order. */
static void set_time_format_by_precedence(ctk_text_options *text, ctk_time_format format)
{
    if (format > text->time_format)
        text->time_format = format;
}

struct command_option to_command_option(const struct common_option *option)
{
    return (struct command_option){option->name, option->value_name, option->help,
                                   (char)(option->key < FIRST_LONG_KEY ? option->key : 0)};
}

void apply_common_option(const struct common_option *option, char *value,
                         struct arguments *arguments)
{
    switch (option->key) {
    case 'o':
        arguments->format = parse_format(value);
        break;
    case 'w':
        if (!*value)
            exit_with_usage_error("-w needs a path");
        arguments->output_path = value;
        break;
    case 'i':
        parse_keyword(option, value, input_formats);
        break;
    case 'b':
    case 'e':
        set_bound(option->key == 'b' ? &arguments->begin : &arguments->end, value);
        break;
    case 't':
        set_range(arguments, value);
        break;
    case OPTION_INTERSECTION:
        arguments->reader.stream_intersection = true;
        break;
    case 'f':
        arguments->text.show |= parse_keyword_list(option, value, fields);
        break;
    case 'n':
        arguments->text.names |= parse_keyword_list(option, value, names);
        break;
    case OPTION_NO_DELTA:
        arguments->text.no_delta = true;
        break;
    case OPTION_COLOR:
        arguments->color = parse_keyword(option, value, colors);
        break;
    case OPTION_CLOCK_CYCLES:
        set_time_format_by_precedence(&arguments->text, CTK_TIME_CYCLES);
        break;
    case OPTION_CLOCK_SECONDS:
        set_time_format_by_precedence(&arguments->text, CTK_TIME_SECONDS);
        break;
    case OPTION_CLOCK_DATE:
        set_time_format_by_precedence(&arguments->text, CTK_TIME_DATE);
        break;
    case OPTION_CLOCK_GMT:
        arguments->text.utc = true;
        break;
    case OPTION_CLOCK_OFFSET:
        arguments->offset_seconds = parse_integer(option->name, value, INT64_MIN / NS_PER_SECOND,
                                                  INT64_MAX / NS_PER_SECOND);
        break;
    case OPTION_CLOCK_OFFSET_NS:
        arguments->offset_nanoseconds = parse_integer(option->name, value, INT64_MIN, INT64_MAX);
        break;
    case OPTION_FORCE_CORRELATE:
        arguments->reader.force_correlate = true;
        break;
    case OPTION_CLOCK_BITS:
        arguments->reader.clock_bits = (unsigned)parse_integer(option->name, value, 1, 64);
        break;
    case OPTION_CLOCK_PERIOD:
        arguments->reader.clock_period = parse_clock_period(value);
        break;
    case OPTION_CLOCK_STEP:
        arguments->reader.clock_step = parse_keyword(option, value, clock_steps);
        break;
    case OPTION_KEEP_FILL:
        arguments->reader.keep_fill = true;
        break;
    case OPTION_TRIM_FILL:
        arguments->reader.trim_fill = true;
        break;
    case OPTION_IGNORE_UUID:
        arguments->reader.ignore_uuid = true;
        break;
    case OPTION_METADATA:
        arguments->reader.metadata = value;
        break;
    case OPTION_KEY_FILE:
        arguments->key_path = value;
        break;
    case OPTION_BAUD:
        arguments->reader.baud = (unsigned)parse_integer(option->name, value, 50, INT32_MAX);
        break;
    case OPTION_FOLLOW:
        arguments->reader.follow = true;
        break;
    case 'j':
        arguments->reader.jobs = (unsigned)parse_integer(option->name, value, 1, 1024);
        break;
    case 'V':
        puts("ctfkit " CTK_VERSION);
        exit((int)finish_output(EXIT_DONE));
    case 'h':
        exit_with_help(arguments->command);
    default:
        break;
    }
}
