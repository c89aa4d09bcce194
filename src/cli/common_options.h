/* The interface between the option table, the command-line parser and the help. */
#ifndef CTK_CLI_COMMON_OPTIONS_H
#define CTK_CLI_COMMON_OPTIONS_H

#include "cli.h"

/* Option keys, which getopt_long returns. An option with a short form has that letter as its key.
 */
enum {
    FIRST_LONG_KEY = 256,    /* common options without a short form */
    FIRST_COMMAND_KEY = 512, /* command options without a short form */
};

/* An option that every command in `group` accepts. */
struct common_option {
    int key;
    unsigned group; /* one `enum option_group` flag */
    const char *name;
    const char *value_name; /* placeholder in the help; null if the option takes no value */
    const char *help;       /* null: omitted from the help */
};

/* Ends with an entry whose `name` is null. */
extern const struct common_option common_options[];

struct command_option to_command_option(const struct common_option *option);
/* Stores the effect of `option` in `arguments`. May modify `value` and retain pointers into it.
 * Exits if `value` is invalid, and after --help or --version. */
void apply_common_option(const struct common_option *option, char *value,
                         struct arguments *arguments);

/* Prints the help of `command` to standard output. */
[[noreturn]] void exit_with_help(const struct command *command);

#endif
