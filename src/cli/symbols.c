/* The symbolization options. */
#include "cli.h"

#include <stdlib.h>

const struct command_option symbol_options[] = {
    {"debug-info", nullptr, "name the code addresses of LTTng-UST: binary, function and line"},
    {"debug-info-dir", "DIR", "look for separate debugging files there, not in /usr/lib/debug"},
    {"debug-info-full-path", nullptr, "show the whole paths of binaries and sources"},
    {"debug-info-target-prefix", "DIR", "the traced system's files are below this directory"},
    {"elf", "FIRMWARE", "name the addresses of a bare-metal trace from this ELF file or nm map"},
    {"address-field", "FIELD", "this field holds an address too; may be repeated"},
    {},
};

const char *find_symbol_option(const struct arguments *arguments)
{
    const struct command_option *option = symbol_options;
    while (option->name && !get_option_value(arguments, option->name))
        option++;
    return option->name;
}

enum exit_status apply_symbols(ctk_reader *reader, const struct arguments *arguments)
{
    if (!find_symbol_option(arguments))
        return EXIT_DONE;
    if (count_option_values(arguments, "elf") > 1)
        exit_with_usage_error("give --elf once");
    const char **fields = get_option_values(arguments, "address-field");
    ctk_symbol_options options = {
        .size = sizeof options,
        .firmware = get_option_value(arguments, "elf"),
        .debug_directory = get_option_value(arguments, "debug-info-dir"),
        .target_prefix = get_option_value(arguments, "debug-info-target-prefix"),
        .full_paths = get_option_value(arguments, "debug-info-full-path") != nullptr,
        .fields = fields,
    };
    ctk_error error;
    ctk_status status = ctk_reader_name_addresses(reader, &options, &error);
    free((void *)fields);
    return status == CTK_OK ? EXIT_DONE : report_option_error(&error);
}
