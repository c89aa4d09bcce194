/* Command-line parsing. The option tables of the command are merged into one getopt_long table. A
 * common option is applied at once; a command option is recorded, for lookup by name. */
#include "common_options.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdckdint.h>
#include <string.h>

static constexpr size_t MAX_OPTIONS = 96;

/* The arguments of getopt_long. */
struct option_table {
    struct option options[MAX_OPTIONS];
    const struct command_option *command_options[MAX_OPTIONS]; /* null for a common option */
    char short_options[2 * MAX_OPTIONS];
    size_t option_count;
};

/* The first option of a name wins, since several formats declare the same one. */
static void add_option(struct option_table *table, struct command_option option, int key,
                       const struct command_option *command_option)
{
    for (size_t i = 0; i < table->option_count; i++)
        if (strcmp(table->options[i].name, option.name) == 0)
            return;
    table->command_options[table->option_count] = command_option;
    table->options[table->option_count++] =
        (struct option){option.name, option.value_name != nullptr, nullptr, key};
    if (option.letter)
        sprintf(strchr(table->short_options, 0), "%c%s", option.letter,
                option.value_name ? ":" : "");
}

static void add_command_options(struct option_table *table, const struct command_option *option)
{
    for (; option && option->name; option++)
        add_option(table, *option,
                   option->letter ? option->letter : FIRST_COMMAND_KEY + (int)table->option_count,
                   option);
}

/* After an error, `optopt` is the key of a known option, an unknown letter, or 0. */
[[noreturn]] static void exit_with_option_error(const struct option_table *table,
                                                const struct command *command, const char *argument)
{
    for (size_t i = 0; i < table->option_count; i++)
        if (table->options[i].val == optopt)
            exit_with_usage_error("--%s takes no value", table->options[i].name);
    if (optopt)
        exit_with_usage_error("`%s` has no option -%c", command->name, optopt);
    exit_with_usage_error("`%s` has no option %s", command->name, argument);
}

static void parse_options(const struct command *command, int argc, char **argv,
                          struct arguments *arguments)
{
    struct option_table table = {.short_options = ":"};
    add_command_options(&table, command->options);
    add_command_options(&table, command->groups & SELECTION_OPTIONS ? selection_options : nullptr);
    add_command_options(&table, command->groups & SYMBOL_OPTIONS ? symbol_options : nullptr);
    for (size_t i = 0; command->groups & OUTPUT_OPTIONS && formats[i]; i++)
        add_command_options(&table, formats[i]->options);
    for (const struct common_option *option = common_options; option->name; option++)
        if (option->group & (command->groups | GLOBAL_OPTIONS))
            add_option(&table, to_command_option(option), option->key, nullptr);

    for (int key;
         (key = getopt_long(argc, argv, table.short_options, table.options, nullptr)) != -1;) {
        if (key == ':')
            exit_with_usage_error("%s needs a value", argv[optind - 1]);
        if (key == '?')
            exit_with_option_error(&table, command, argv[optind - 1]);
        size_t index = 0;
        while (table.options[index].val != key)
            index++;
        if (table.command_options[index])
            arguments->options[arguments->option_count++] =
                (struct option_argument){table.command_options[index], optarg ? optarg : ""};
        for (const struct common_option *option = common_options;
             !table.command_options[index] && option->name; option++)
            if (option->key == key)
                apply_common_option(option, optarg, arguments);
    }
    arguments->inputs = (const char *const *)argv + optind;
    arguments->input_count = (size_t)(argc - optind);
}

static bool has_option(const struct command_option *option, const char *name)
{
    while (option && option->name && strcmp(option->name, name) != 0)
        option++;
    return option && option->name;
}

static const struct command *find_command(const char *name)
{
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    return nullptr;
}

/* `argv` holds the arguments after `help`. */
[[noreturn]] static void run_help_command(int argc, char **argv)
{
    const struct command *command = argc && *argv[0] != '-' ? find_command(argv[0]) : commands[0];
    if (!command)
        exit_with_usage_error("there is no command `%s`", argv[0]);
    if (argc > 1)
        exit_with_usage_error(
            "`help` takes one command; to read a trace of that name, write ./help");
    exit_with_help(command);
}

void parse_arguments(int argc, char **argv, struct arguments *arguments)
{
    if (argc > 1 && strcmp(argv[1], "help") == 0)
        run_help_command(argc - 2, argv + 2);
    const struct command *named_command = argc > 1 ? find_command(argv[1]) : nullptr;
    /* One argument can contain several short options, so only its length bounds their number. */
    size_t max_option_count = 0;
    for (int i = 0; i < argc; i++)
        max_option_count += strlen(argv[i]);
    *arguments = (struct arguments){
        .command = named_command ? named_command : commands[0],
        .format = formats[0],
        .reader.size = sizeof arguments->reader,
        .text.size = sizeof arguments->text,
        .options = allocate_or_exit(max_option_count, sizeof *arguments->options)};
    parse_options(arguments->command, named_command ? argc - 1 : argc,
                  named_command ? argv + 1 : argv, arguments);
    if (find_symbol_option(arguments) && !arguments->format->supports_symbols)
        exit_with_usage_error(
            "--%s doesn't go with -o %s; text, jsonl and trace-event show the names",
            find_symbol_option(arguments), arguments->format->name);
    for (size_t i = 0; i < arguments->option_count; i++) {
        const char *name = arguments->options[i].option->name;
        if (!has_option(arguments->command->options, name) &&
            !has_option(selection_options, name) && !has_option(symbol_options, name) &&
            !has_option(arguments->format->options, name))
            exit_with_usage_error("--%s doesn't go with -o %s", name, arguments->format->name);
    }
    if (arguments->reader.clock_period && arguments->reader.clock_bits)
        exit_with_usage_error("give either --clock-bits or --clock-period");
    if (arguments->reader.trim_fill && arguments->reader.keep_fill)
        exit_with_usage_error("give either --trim-fill or --keep-fill");
    if (!arguments->input_count && !arguments->command->is_input_optional)
        exit_with_usage_error("no input; usage: ctfkit %s", arguments->command->usage);
    if (ckd_add(&arguments->reader.clock_offset, arguments->offset_seconds * NS_PER_SECOND,
                arguments->offset_nanoseconds))
        exit_with_usage_error("--clock-offset (%" PRId64 " s) plus --clock-offset-ns (%" PRId64
                              " ns) overflows 64 bits of nanoseconds",
                              arguments->offset_seconds, arguments->offset_nanoseconds);
}
