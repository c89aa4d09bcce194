#include "output/analysis/conditions.h"

#include "output/report/format.h"

#include <stdio.h>
#include <strings.h>

/* With this limit, the products in evaluate_condition fit in 128 bits. */
constexpr unsigned MAX_DIGIT_COUNT = 15;

typedef _BitInt(128) wide_integer;

/* The threshold is `numerator` / `denominator`, so that the comparison is exact. */
struct condition {
    enum ctk_metric metric;
    bool is_greater, includes_equal;
    bool is_change, is_relative;
    wide_integer numerator, denominator;
};

struct ctk_quantity ctk_format_metric(enum ctk_metric metric, uint64_t value)
{
    return metric < CTK_METRIC_TOTAL ? ctk_format_count(value) : ctk_format_duration(value);
}

struct ctk_quantity ctk_format_change(enum ctk_metric metric, uint64_t before, uint64_t after)
{
    struct ctk_quantity result;
    snprintf(result.text, sizeof result.text, "%c%.60s", after < before ? '-' : '+',
             ctk_format_metric(metric, CTK_MAX(before, after) - CTK_MIN(before, after)).text);
    return result;
}

struct ctk_quantity ctk_format_relative_change(uint64_t before, uint64_t after)
{
    struct ctk_quantity result = {"+inf%"};
    if (before || !after)
        snprintf(result.text, sizeof result.text, "%+.1f%%",
                 before ? ((double)after - (double)before) * 100 / (double)before : 0);
    return result;
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Advances `*text` past `token` and any spaces after it, if it starts with `token`. */
static bool consume_token(const char **text, const char *token)
{
    if (strncasecmp(*text, token, strlen(token)) != 0)
        return false;
    *text = skip_spaces(*text + strlen(token));
    return true;
}

/* Takes the JSON key too, which starts with the name. */
static bool parse_metric(const char **text, struct condition *condition)
{
    for (unsigned i = 0; i < CTK_METRIC_COUNT; i++) {
        condition->metric = (enum ctk_metric)i;
        if (consume_token(text, ctk_metric_columns[i].key) ||
            consume_token(text, ctk_metric_columns[i].heading))
            return true;
    }
    return false;
}

static bool parse_number(const char **text, struct condition *condition)
{
    unsigned digit_count = 0;
    bool has_point = false;
    for (const char *next = *text; digit_count <= MAX_DIGIT_COUNT; next++) {
        if (*next >= '0' && *next <= '9') {
            condition->numerator = condition->numerator * 10 + (*next - '0');
            condition->denominator *= has_point ? 10 : 1;
            digit_count++;
        } else if (*next == '.' && !has_point) {
            has_point = true;
        } else {
            *text = skip_spaces(next);
            return digit_count != 0;
        }
    }
    return false;
}

/* Returns the nanoseconds of the unit that `*text` starts with, or 0. */
static int64_t parse_time_unit(const char **text)
{
    static const struct {
        const char *name;
        int64_t nanoseconds;
    } units[] = {
        {"ns", 1},         {"us", 1000},         {"\u00B5s", 1000},       {"\u03BCs", 1000},
        {"ms", 1'000'000}, {"s", 1'000'000'000}, {"min", 60'000'000'000}, {"h", 3'600'000'000'000}};
    for (size_t i = 0; i < CTK_COUNT(units); i++)
        if (consume_token(text, units[i].name))
            return units[i].nanoseconds;
    return 0;
}

/* Returns null, or the cause of the error. */
static const char *parse_condition(const char *text, struct condition *condition)
{
    *condition = (struct condition){.denominator = 1};
    text = skip_spaces(text);
    if (!parse_metric(&text, condition))
        return "it must start with count, incomplete, total, self, min, mean, p50, p90, p99 or max";
    condition->is_greater = consume_token(&text, ">");
    if (!condition->is_greater && !consume_token(&text, "<"))
        return "the metric must be followed by >, >=, < or <=; quote the condition, as in "
               "'max > 5ms'";
    condition->includes_equal = consume_token(&text, "=");
    bool is_negative = consume_token(&text, "-");
    condition->is_change = is_negative || consume_token(&text, "+");
    if (!parse_number(&text, condition))
        return "the operator must be followed by a number of at most 15 digits";
    condition->is_relative = consume_token(&text, "%");
    int64_t unit = condition->is_relative ? 0 : parse_time_unit(&text);
    bool is_duration = condition->metric >= CTK_METRIC_TOTAL;
    if (*text)
        return "only one of ns, us, ms, s, min, h and % may follow the number";
    if (condition->is_relative && !condition->is_change)
        return "a percentage is a change between two inputs, and needs a sign, as in +10%";
    if (unit && !is_duration)
        return "a count takes no time unit";
    if (is_duration && !unit && !condition->is_relative && condition->numerator)
        return "a duration needs a unit, as in 5ms";
    condition->numerator *= (is_negative ? -1 : 1) * (unit ? unit : 1);
    condition->denominator *= condition->is_relative ? 100 : 1;
    return nullptr;
}

ctk_status ctk_validate_conditions(const ctk_conditions *conditions, bool allows_changes,
                                   ctk_error *error)
{
    ctk_conditions settings = {};
    ctk_copy_options(&settings, sizeof settings, conditions);
    for (const char *const *text = settings.texts; text && *text; text++) {
        struct condition condition;
        const char *cause = parse_condition(*text, &condition);
        if (!cause && condition.is_change && !allows_changes)
            cause = "a signed value is a change, which only `ctfkit diff` can test";
        if (cause)
            return ctk_fail(error, CTK_ERR_ARGUMENT, "invalid condition `%s`: %s", *text, cause);
    }
    return CTK_OK;
}

static bool is_applicable(const struct condition *condition, const struct ctk_group_pair *pair)
{
    return pair->after && pair->after->metrics[condition->metric].has_number &&
           (!condition->is_change ||
            (pair->before && pair->before->metrics[condition->metric].has_number));
}

static bool evaluate_condition(const struct condition *condition, const struct ctk_group_pair *pair)
{
    wide_integer value = pair->after->metrics[condition->metric].number;
    wide_integer base = condition->is_change ? pair->before->metrics[condition->metric].number : 0;
    /* From 0 to 0 is a change of 0%, and from 0 to more exceeds every percentage. */
    wide_integer scale = condition->is_relative && (base || value) ? base : 1;
    wide_integer left = (value - base) * condition->denominator;
    wide_integer right = condition->numerator * scale;
    return left == right ? condition->includes_equal : (left > right) == condition->is_greater;
}

/* Returns null if memory runs out. */
static const char *format_violation(struct ctk_arena *arena, const char *text,
                                    const struct condition *condition,
                                    const struct ctk_group_pair *pair)
{
    enum ctk_metric metric = condition->metric;
    const struct ctk_group_summary *group = pair->after;
    uint64_t value = group->metrics[metric].number;
    uint64_t base = condition->is_change ? pair->before->metrics[metric].number : 0;
    const char *change =
        condition->is_change
            ? ctk_arena_format(arena, ", was %s (%s, %s)", ctk_format_metric(metric, base).text,
                               ctk_format_change(metric, base, value).text,
                               ctk_format_relative_change(base, value).text)
            : "";
    const char *message = change ? ctk_arena_format(arena, "`%s` holds for %s %s%s%s: %s is %s%s",
                                                    text, ctk_get_span_kind_name(group->kind),
                                                    group->name, group->subgroup ? " " : "",
                                                    group->subgroup ? group->subgroup : "",
                                                    ctk_metric_columns[metric].heading,
                                                    ctk_format_metric(metric, value).text, change)
                                 : nullptr;
    return message ? ctk_arena_copy_printable(arena, message) : nullptr;
}

static ctk_status check_applicable(const char *text, const struct ctk_group_pair *pairs,
                                   size_t pair_count, ctk_error *error)
{
    struct condition condition;
    parse_condition(text, &condition);
    for (size_t i = 0; i < pair_count; i++)
        if (is_applicable(&condition, &pairs[i]))
            return CTK_OK;
    return ctk_fail(error, CTK_ERR_ARGUMENT, "the condition `%s` applies to no group: %s", text,
                    !pair_count           ? "no span is selected"
                    : condition.is_change ? "none has that metric in both inputs"
                                          : "no complete span is selected");
}

ctk_status ctk_test_conditions(const ctk_conditions *conditions, const struct ctk_group_pair *pairs,
                               size_t pair_count, ctk_error *error)
{
    ctk_conditions settings = {};
    ctk_copy_options(&settings, sizeof settings, conditions);
    ctk_status status = ctk_validate_conditions(conditions, true, error);
    for (const char *const *text = settings.texts; status == CTK_OK && text && *text; text++)
        status = check_applicable(*text, pairs, pair_count, error);
    struct ctk_arena arena = {};
    for (const char *const *text = settings.texts; status == CTK_OK && text && *text; text++) {
        struct condition condition;
        parse_condition(*text, &condition);
        for (size_t i = 0; status == CTK_OK && i < pair_count; i++) {
            if (!is_applicable(&condition, &pairs[i]) || !evaluate_condition(&condition, &pairs[i]))
                continue;
            const char *message = format_violation(&arena, *text, &condition, &pairs[i]);
            if (!message)
                status = ctk_fail_memory(error);
            else if (settings.report_violation)
                settings.report_violation(settings.context, message);
            ctk_arena_reset(&arena);
        }
    }
    ctk_arena_free(&arena);
    return status;
}
