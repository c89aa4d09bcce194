/* ctfkit inspect. */
#include "cli.h"

#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* In the order of ctk_inspect_target. */
static const struct command_option targets[] = {
    {"packet", "N", "show every field of this packet of the file, from 0"},
    {"record", "N", "show every field of this event of the file, from 0"},
    {"at", "BYTE", "show every field of whatever holds this byte"},
    {},
};

static enum exit_status run_inspect(const struct arguments *arguments)
{
    if (arguments->input_count > 1)
        exit_with_usage_error("`inspect` takes one trace or one data stream file, not %zu",
                              arguments->input_count);
    if (arguments->option_count > 1)
        exit_with_usage_error("`inspect` shows one packet, event or byte at a time");
    ctk_inspect_options options = {sizeof options};
    if (arguments->option_count) {
        const struct option_argument *target = arguments->options;
        options.target = (ctk_inspect_target)(CTK_INSPECT_PACKET + (target->option - targets));
        options.number = (uint64_t)parse_integer(target->option->name, target->value, 0, INT64_MAX);
    }
    const char *trace = arguments->inputs[0], *slash = strrchr(trace, '/');
    char directory[PATH_MAX];
    struct stat input;
    if (arguments->reader.metadata) {
        options.file = trace;
    } else if (stat(trace, &input) == 0 && S_ISREG(input.st_mode) &&
               strcmp(slash ? slash + 1 : trace, "metadata") != 0) {
        options.file = trace;
        snprintf(directory, sizeof directory, "%s", trace);
        trace = dirname(directory);
    }
    ctk_error error;
    bool is_damaged = false;
    ctk_reader *reader = ctk_reader_open(trace, &arguments->reader, &error);
    bool is_done = reader && ctk_inspect(reader, &options, stdout, &is_damaged, &error) == CTK_OK;
    ctk_reader_close(reader);
    enum exit_status status = finish_output(is_damaged ? EXIT_DAMAGE : EXIT_DONE);
    return is_done ? status : report_error(&error);
}

const struct command inspect_command = {
    .name = "inspect",
    .usage = "inspect TRACE|STREAM_FILE [--packet N | --record N | --at BYTE]",
    .summary = "Show bytes beside the fields that they encode",
    .groups = INPUT_OPTIONS,
    .options = targets,
    .run = run_inspect,
};
