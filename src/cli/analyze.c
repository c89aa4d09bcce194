/* ctfkit analyze. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const analysis_names[] = {
    [CTK_ANALYSIS_OVERVIEW] = "overview",
    [CTK_ANALYSIS_CPU] = "cpu",
    [CTK_ANALYSIS_LATENCY] = "latency",
    [CTK_ANALYSIS_CRITICAL_PATH] = "critical-path",
    [CTK_ANALYSIS_IO] = "io",
    [CTK_ANALYSIS_HEAP] = "heap",
    [CTK_ANALYSIS_ROS2] = "ros2",
};

/* Removes the name of the analysis from the inputs, if the first one is such a name. */
static ctk_analysis_kind take_analysis_name(struct arguments *arguments)
{
    const char *first = arguments->inputs[0];
    for (size_t kind = 0; kind < sizeof analysis_names / sizeof *analysis_names; kind++) {
        if (strcmp(first, analysis_names[kind]) != 0)
            continue;
        if (arguments->input_count == 1 && access(first, F_OK) == 0)
            break;
        if (arguments->input_count == 1)
            exit_with_usage_error("`analyze %s` needs an input", first);
        arguments->inputs++;
        arguments->input_count--;
        return (ctk_analysis_kind)kind;
    }
    if (arguments->input_count > 1 && !strpbrk(first, "/.:") && strcmp(first, "-") != 0 &&
        access(first, F_OK) != 0)
        exit_with_usage_error("`%s` is neither an input nor an analysis: cpu, latency, "
                              "critical-path, io, heap or ros2",
                              first);
    return CTK_ANALYSIS_OVERVIEW;
}

/* Exits if an option is given that the analysis would ignore. */
static void check_options_apply(const struct arguments *arguments, ctk_analysis_kind kind)
{
    constexpr unsigned latency = 1U << CTK_ANALYSIS_OVERVIEW | 1U << CTK_ANALYSIS_LATENCY;
    constexpr unsigned path = 1U << CTK_ANALYSIS_CRITICAL_PATH;
    static const struct {
        const char *name;
        unsigned analysis_mask;
    } restrictions[] = {
        {"kind", latency | path}, {"span", latency | path}, {"min-duration", latency | path},
        {"by", latency},          {"histogram", latency},   {"tid", path},
        {"fail-if", latency}};
    for (size_t i = 0; i < sizeof restrictions / sizeof *restrictions; i++) {
        if (!get_option_value(arguments, restrictions[i].name))
            continue;
        if (!(restrictions[i].analysis_mask >> kind & 1))
            exit_with_usage_error("--%s does not apply to `analyze %s`", restrictions[i].name,
                                  analysis_names[kind]);
        if (restrictions[i].analysis_mask != path && get_option_value(arguments, "tid"))
            exit_with_usage_error("--tid follows a thread, so it excludes --%s",
                                  restrictions[i].name);
    }
}

static enum exit_status write_analysis(const struct arguments *arguments,
                                       const ctk_analysis_options *options)
{
    enum exit_status status;
    ctk_reader *reader = open_inputs(arguments, &status);
    if (!reader)
        return status;
    struct reporter reporter = {.time_options = &arguments->text};
    ctk_listener listener = create_listener(&reporter, true);
    listener.progress = show_progress_until_done;
    ctk_error error;
    ctk_status result = ctk_write_analysis(reader, STDOUT_FILENO, options, &listener, &error);
    close_inputs(reader);
    status = finish_reporter(&reporter);
    return result == CTK_OK ? status : report_option_error(&error);
}

static enum exit_status run_analyze(const struct arguments *all_arguments)
{
    struct arguments arguments = *all_arguments;
    const char *top = get_option_value(&arguments, "top"),
               *tid = get_option_value(&arguments, "tid");
    ctk_analysis_options options = {
        .size = sizeof options,
        .kind = take_analysis_name(&arguments),
        .top = top ? (size_t)parse_integer("top", top, 1, INT32_MAX) : 0,
        .tid = tid ? (uint64_t)parse_integer("tid", tid, 1, INT64_MAX) : 0,
        .histogram = get_option_value(&arguments, "histogram") != nullptr,
        .json = get_option_value(&arguments, "json") != nullptr,
    };
    check_options_apply(&arguments, options.kind);
    struct condition_arguments conditions;
    parse_conditions(&arguments, false, &conditions);
    options.conditions = &conditions.options;
    ctk_span_filter filter = parse_span_filter(&arguments);
    struct model_arguments model;
    parse_model_options(&arguments, &model);
    options.spans = &filter;
    options.model = &model.options;
    options.by = split_option_values(&arguments, "by");
    if (model.syntax_error)
        print_error("%s", model.syntax_error);
    enum exit_status status =
        model.syntax_error ? EXIT_USAGE : write_analysis(&arguments, &options);
    free((void *)options.by);
    free((void *)filter.name_globs);
    free_model_options(&model);
    return finish_conditions(&conditions, status);
}

static const struct command_option options[] = {
    SPAN_GROUP_OPTIONS,
    {"top", "N", "show this many rows of each table"},
    {"histogram", nullptr, "show the distribution of each group of spans"},
    {"tid", "TID", "the critical path of this thread in the time range"},
    PAIR_OPTION,
    MATCH_OPTION,
    PROFILE_OPTION,
    {"fail-if", "CONDITION",
     "exit with status 4 if it holds for a group of spans, as in 'max > 5ms'; may be repeated"},
    {"json", nullptr, "write JSON"},
    {},
};

const struct command analyze_command = {
    .name = "analyze",
    .usage = "analyze [cpu|latency|critical-path|io|heap|ros2] INPUT... [--json]",
    .summary = "Say where the time went",
    .groups = INPUT_OPTIONS | READER_OPTIONS | SELECTION_OPTIONS | SYMBOL_OPTIONS,
    .options = options,
    .run = run_analyze,
};
