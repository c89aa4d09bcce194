/* Lookup and conversion of option values. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

unsigned parse_choice(const char *option, const char *text, const char *const *choices)
{
    char choice_list[256] = "";
    for (unsigned i = 0; choices[i]; i++) {
        if (strcmp(choices[i], text) == 0)
            return i;
        size_t size = strlen(choice_list);
        snprintf(choice_list + size, sizeof choice_list - size, "%s%s", size ? ", " : "",
                 choices[i]);
    }
    exit_with_usage_error("--%s can't be `%s`; it takes %s", option, text, choice_list);
}

int64_t parse_integer(const char *option, const char *text, int64_t min, int64_t max)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    if (errno || end == text || *end || value < min || value > max)
        exit_with_usage_error("--%s takes a whole number from %lld to %lld, not `%s`", option,
                              (long long)min, (long long)max, text);
    return value;
}

const char *get_option_value(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->option_count; i--;)
        if (strcmp(arguments->options[i].option->name, name) == 0)
            return arguments->options[i].value;
    return nullptr;
}

const char **get_option_values(const struct arguments *arguments, const char *name)
{
    const char **values = allocate_or_exit(arguments->option_count + 1, sizeof *values);
    for (size_t i = 0, count = 0; i < arguments->option_count; i++)
        if (strcmp(arguments->options[i].option->name, name) == 0)
            values[count++] = arguments->options[i].value;
    return values;
}

size_t count_option_values(const struct arguments *arguments, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < arguments->option_count; i++)
        count += strcmp(arguments->options[i].option->name, name) == 0;
    return count;
}

unsigned get_ctf_version(const struct arguments *arguments)
{
    static const char *const versions[] = {"1.8", "2", "1", "2.0", nullptr};
    const char *text = get_option_value(arguments, "ctf-version");
    return text ? 1 + parse_choice("ctf-version", text, versions) % 2 : 0;
}
