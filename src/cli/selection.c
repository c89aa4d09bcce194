/* The options that select events, --shift and --with. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

const struct command_option selection_options[] = {
    {"event", "GLOB", "keep events of this name; may be repeated"},
    {"exclude-event", "GLOB", "leave out events of this name; may be repeated"},
    {"where", "EXPRESSION", "keep events for which it holds: fd >= 60 && comm ~ \"nginx*\""},
    {"stream", "GLOB", "keep streams with this file name; may be repeated"},
    {"level", "LEVEL", "leave out events less severe than this name, or number from 0 to 14"},
    {"segment", "N", "keep one segment, from 0; a restart or a clock step starts the next"},
    {"limit", "N", "stop after N events"},
    {"shift", "INPUT=TIME",
     "move one input's clock by a time such as -1.5s, or its zero to a date"},
    {},
};

/* Returns `size` less the trailing slashes of `path`, which shell completion may add. */
static size_t trim_trailing_slashes(const char *path, size_t size)
{
    while (size > 1 && path[size - 1] == '/')
        size--;
    return size;
}

/* Parses `text`, INPUT=TIME, into that input's entry of `offsets`. Returns null, or the cause of
 * the error. */
static const char *apply_shift(const struct arguments *arguments, const char *text,
                               int64_t *offsets)
{
    const char *equals = strrchr(text, '=');
    size_t size = equals ? trim_trailing_slashes(text, (size_t)(equals - text)) : 0;
    for (size_t i = 0; equals && i < arguments->input_count; i++) {
        const char *input = arguments->inputs[i];
        if (trim_trailing_slashes(input, strlen(input)) == size && memcmp(input, text, size) == 0)
            return parse_shift(equals + 1, arguments->text.utc, &offsets[i]);
    }
    return "it takes an input as it was typed, `=`, and a date or a time such as -1.5s";
}

int64_t *parse_input_offsets(const struct arguments *arguments)
{
    if (!get_option_value(arguments, "shift"))
        return nullptr;
    int64_t *offsets = allocate_or_exit(arguments->input_count, sizeof *offsets);
    const char **shifts = get_option_values(arguments, "shift"), *shift = nullptr,
               *syntax_error = nullptr;
    for (size_t i = 0; shifts[i] && !syntax_error; i++) {
        shift = shifts[i];
        syntax_error = apply_shift(arguments, shift, offsets);
    }
    free((void *)shifts);
    if (syntax_error) {
        free(offsets);
        exit_with_usage_error("--shift can't be `%s`; %s", shift, syntax_error);
    }
    return offsets;
}

static int parse_level(const char *text)
{
    static const char *const names[] = {"emergency", "alert", "critical", "error", "warning",
                                        "notice",    "info",  "debug",    nullptr};
    if (*text >= '0' && *text <= '9')
        return (int)parse_integer("level", text, 0, 14);
    unsigned index = parse_choice("level", text, names);
    /* Levels 7 to 13 are LTTng's intermediate debug levels, which have no name here. */

    return names[index + 1] ? (int)index : 14;
}

enum exit_status apply_selection(ctk_reader *reader, const struct arguments *arguments)
{
    const char *level = get_option_value(arguments, "level"),
               *limit = get_option_value(arguments, "limit");
    const char *segment = get_option_value(arguments, "segment");
    if (count_option_values(arguments, "where") > 1)
        exit_with_usage_error("give --where once, with `&&` between the conditions");
    ctk_selection selection = {
        sizeof selection,
        .where = get_option_value(arguments, "where"),
        .has_log_level = level != nullptr,
        .log_level = level ? parse_level(level) : 0,
        .has_limit = limit != nullptr,
        .limit = limit ? (uint64_t)parse_integer("limit", limit, 0, INT64_MAX) : 0,
        .has_segment = segment != nullptr,
        .segment = segment ? (uint32_t)parse_integer("segment", segment, 0, UINT32_MAX) : 0};
    const char **lists[] = {get_option_values(arguments, "event"),
                            get_option_values(arguments, "exclude-event"),
                            get_option_values(arguments, "stream")};
    selection.events = lists[0];
    selection.excluded_events = lists[1];
    selection.streams = lists[2];
    ctk_error error;
    ctk_status status = ctk_reader_select(reader, &selection, &error);
    const char **derived_lists = get_option_values(arguments, "with");
    for (size_t i = 0; status == CTK_OK && derived_lists[i]; i++)
        status = ctk_reader_add_derived_fields(reader, derived_lists[i], &error);
    free((void *)derived_lists);
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        free((void *)lists[i]);
    return status == CTK_OK ? apply_time_range(reader, arguments) : report_option_error(&error);
}
