/* ctfkit stats. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns the values of --by joined by commas, on the heap, or null if there are none. */
static char *join_group_fields(const struct arguments *arguments)
{
    const char **values = get_option_values(arguments, "by");
    size_t size = 0;
    for (size_t i = 0; values[i]; i++)
        size += strlen(values[i]) + 1;
    char *list = size ? allocate_or_exit(size, 1) : nullptr, *end = list;
    for (size_t i = 0; end && values[i]; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), values[i]);
    free((void *)values);
    return list;
}

static enum exit_status run_stats(const struct arguments *arguments)
{
    enum exit_status status;
    ctk_reader *reader = open_inputs(arguments, &status);
    if (!reader)
        return status;
    char *group_fields = join_group_fields(arguments);
    ctk_stats_options options = {sizeof options,
                                 .by = group_fields,
                                 .json = get_option_value(arguments, "json") != nullptr,
                                 .sparkline = isatty(STDOUT_FILENO),
                                 .utc = arguments->text.utc,
                                 .in_seconds = arguments->text.time_format == CTK_TIME_SECONDS};
    struct reporter reporter = {.time_options = &arguments->text};
    ctk_listener listener = create_listener(&reporter, true);
    listener.progress = show_progress_until_done;
    ctk_error error;
    ctk_status result = ctk_write_stats(reader, STDOUT_FILENO, &options, &listener, &error);
    free(group_fields);
    close_inputs(reader);
    status = finish_reporter(&reporter);
    return result == CTK_OK ? status : report_option_error(&error);
}

static const struct command_option options[] = {
    {"by", "FIELD", "also count the events for each value of these fields: fd,@comm"},
    {"json", nullptr, "write JSON"},
    {},
};

const struct command stats_command = {
    .name = "stats",
    .usage = "stats INPUT... [--by FIELD] [--json]",
    .summary = "Say what is in a trace",
    .groups = INPUT_OPTIONS | READER_OPTIONS | SELECTION_OPTIONS,
    .options = options,
    .run = run_stats,
};
