/* The --help text, printed from the option tables. packaging/manual parses it to generate the
 * manual pages and the shell completions. */
#include "common_options.h"

#include <stdlib.h>

static void print_option(struct command_option option)
{
    int width = option.letter ? printf("  -%c, ", option.letter) : printf("      ");
    width += printf("--%s%s%s", option.name, option.value_name ? " " : "",
                    option.value_name ? option.value_name : "");
    printf("%*s%s\n", width < 30 ? 31 - width : 2, "", option.help);
}

static void print_options(const struct command_option *option)
{
    for (; option && option->name; option++)
        print_option(*option);
}

void exit_with_help(const struct command *command)
{
    printf("Usage: ctfkit %s\n%s.\n\n", command->usage, command->summary);
    if (command->groups & SELECTION_OPTIONS)
        puts("INPUT is a trace directory, a tree of them, or a metadata file. With --metadata it\n"
             "is a file, -, a serial device, tcp://HOST:PORT or udp://ADDRESS:PORT. An LTTng live\n"
             "session is net://HOST/host/NAME/SESSION; `ctfkit net://HOST` lists them.\n");
    else if (command->groups & READER_OPTIONS)
        puts("INPUT is a trace directory, a tree of them, or a metadata file. With --metadata it\n"
             "is a data stream file.\n");
    print_options(command->options);
    print_options(command->groups & SELECTION_OPTIONS ? selection_options : nullptr);
    print_options(command->groups & SYMBOL_OPTIONS ? symbol_options : nullptr);
    for (const struct common_option *option = common_options; option->name; option++)
        if (option->help && option->group & (command->groups | GLOBAL_OPTIONS))
            print_option(to_command_option(option));
    if (command->groups & OUTPUT_OPTIONS) {
        puts("\nFormats:");
        for (size_t i = 0; formats[i]; i++) {
            printf("  %-14s%s\n", formats[i]->name, formats[i]->summary);
            print_options(formats[i]->options);
        }
        puts("\nOther commands, each with its own --help:");
        for (size_t i = 1; commands[i]; i++)
            printf("  %-14s%s\n", commands[i]->name, commands[i]->summary);
    }
    puts("\nStatus: 0 done, 1 failed, 2 wrong command line, 3 damage skipped or violation found, "
         "4 a --fail-if condition holds.");
    exit((int)finish_output(EXIT_DONE));
}
