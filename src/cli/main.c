/* The entry point, and the lists of commands and formats. */
#include "cli.h"

#include <signal.h>
#include <stdlib.h>

extern const struct command convert_command, check_command, stats_command, analyze_command,
    diff_command, inspect_command, import_command, generate_command;

const struct command *const commands[] = {
    &convert_command, &check_command,  &stats_command,    &analyze_command, &diff_command,
    &inspect_command, &import_command, &generate_command, nullptr,
};

extern const struct format text_format, ctf_format, metadata_format, jsonl_format, csv_format,
    sqlite_format, trace_event_format, html_format, folded_format, flamegraph_format, dummy_format;

const struct format *const formats[] = {
    &text_format,   &ctf_format,        &metadata_format,    &jsonl_format,
    &csv_format,    &sqlite_format,     &trace_event_format, &html_format,
    &folded_format, &flamegraph_format, &dummy_format,       nullptr,
};

void *allocate_or_exit(size_t count, size_t size)
{
    void *items = calloc(count ? count : 1, size);
    if (items)
        return items;
    print_error("out of memory");
    exit(EXIT_FAILED);
}

int main(int argc, char **argv)
{
    /* A closed pipe or a file size limit then makes write() fail, so staged output is removed. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct arguments arguments;
    parse_arguments(argc, argv, &arguments);
    ctk_key key;
    enum exit_status status =
        load_key(&arguments, &key) ? arguments.command->run(&arguments) : EXIT_FAILED;
    free(arguments.options);
    return (int)status;
}
