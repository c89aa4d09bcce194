/* The options that say what events mean, and those that choose among spans. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

/* Returns a null-terminated array of copies of the values of the option `name`, which the caller
 * may modify. One call of free releases it. */
static char **copy_option_values(const struct arguments *arguments, const char *name)
{
    const char **values = get_option_values(arguments, name);
    size_t count = 0, text_size = 0;
    for (; values[count]; count++)
        text_size += strlen(values[count]) + 1;
    char **copies = (char **)allocate_or_exit((count + 1) * sizeof *copies + text_size, 1);
    char *text = (char *)(copies + count + 1);
    for (size_t i = 0; i < count; i++) {
        copies[i] = text;
        text = stpcpy(text, values[i]) + 1;
    }
    free((void *)values);
    return copies;
}

/* Splits `text`, BEGIN,END[,FIELD], in place. Returns false if it is malformed. */
static bool parse_pair_rule(char *text, ctk_pair_rule *rule)
{
    rule->begin = strsep(&text, ",");
    rule->end = strsep(&text, ",");
    rule->field = strsep(&text, ",");
    return *rule->begin && rule->end && *rule->end && (!rule->field || *rule->field) && !text;
}

/* The same, for BEGIN,END,FIELD[=END_FIELD]. */
static bool parse_match_rule(char *text, ctk_match_rule *rule)
{
    char *last_comma = strrchr(text, ','), *equals = last_comma ? strchr(last_comma, '=') : nullptr;
    if (equals)
        *equals = 0;
    ctk_pair_rule pair;
    bool is_valid = parse_pair_rule(text, &pair) && pair.field && (!equals || equals[1]);
    *rule = (ctk_match_rule){pair.begin, pair.end, pair.field, equals ? equals + 1 : nullptr};
    return is_valid;
}

void parse_model_options(const struct arguments *arguments, struct model_arguments *model)
{
    size_t pair_count = count_option_values(arguments, "pair");
    size_t match_count = count_option_values(arguments, "match");
    ctk_pair_rule *pair_rules = allocate_or_exit(pair_count, sizeof *pair_rules);
    ctk_match_rule *match_rules = allocate_or_exit(match_count, sizeof *match_rules);
    *model = (struct model_arguments){
        .options = {.size = sizeof model->options,
                    .pair_rules = pair_rules,
                    .pair_rule_count = pair_count,
                    .match_rules = match_rules,
                    .match_rule_count = match_count,
                    .profile_paths = get_option_values(arguments, "profile")},
        .pair_texts = copy_option_values(arguments, "pair"),
        .match_texts = copy_option_values(arguments, "match"),
    };
    for (size_t i = 0; i < pair_count; i++)
        if (!parse_pair_rule(model->pair_texts[i], &pair_rules[i]))
            model->syntax_error = "--pair takes BEGIN,END[,FIELD]";
    for (size_t i = 0; i < match_count; i++)
        if (!parse_match_rule(model->match_texts[i], &match_rules[i]))
            model->syntax_error = "--match takes BEGIN,END,FIELD[=END_FIELD]";
}

void free_model_options(struct model_arguments *model)
{
    free((void *)model->options.pair_rules);
    free((void *)model->options.match_rules);
    free((void *)model->options.profile_paths);
    free((void *)model->pair_texts);
    free((void *)model->match_texts);
}

const char **split_option_values(const struct arguments *arguments, const char *name)
{
    char **values = copy_option_values(arguments, name);
    size_t text_size = 0;
    for (char **value = values; *value; value++)
        text_size += strlen(*value) + 1;
    /* There are at most as many items as bytes. */
    const char **items = (const char **)allocate_or_exit(text_size + 1, sizeof *items + 1);
    char *text = (char *)(items + text_size + 1);
    size_t count = 0;
    for (char **value = values; *value; value++)
        for (char *rest = *value, *item; (item = strsep(&rest, ", "));)
            if (*item) {
                items[count++] = text;
                text = stpcpy(text, item) + 1;
            }
    free((void *)values);
    return items;
}

ctk_span_filter parse_span_filter(const struct arguments *arguments)
{
    ctk_span_filter filter = {.size = sizeof filter};
    const char *duration = get_option_value(arguments, "min-duration");
    struct time_bound bound = {};
    if (duration && (parse_time_bound(duration, &bound) || bound.form != TIME_FROM_ORIGIN ||
                     bound.nanoseconds < 0))
        exit_with_usage_error("--min-duration takes a duration such as 5ms, not `%s`", duration);
    filter.min_duration = bound.nanoseconds;
    const char *kind_names[CTK_SPAN_KIND_COUNT + 1];
    for (unsigned kind = 0; kind <= CTK_SPAN_KIND_COUNT; kind++)
        kind_names[kind] = ctk_get_span_kind_name((ctk_span_kind)kind);
    const char **kinds = split_option_values(arguments, "kind");
    for (const char **kind = kinds; *kind; kind++)
        filter.kind_mask |= 1U << parse_choice("kind", *kind, kind_names);
    free((void *)kinds);
    filter.name_globs = get_option_values(arguments, "span");
    return filter;
}
