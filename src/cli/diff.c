/* ctfkit diff, and --fail-if. */
#include "cli.h"

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void record_violation(void *context, const char *message)
{
    struct condition_arguments *conditions = context;
    conditions->has_violation = true;
    clear_progress();
    fprintf(stderr, "ctfkit: %s\n", message);
}

void parse_conditions(const struct arguments *arguments, bool allows_changes,
                      struct condition_arguments *conditions)
{
    *conditions =
        (struct condition_arguments){.options = {.size = sizeof conditions->options,
                                                 .texts = get_option_values(arguments, "fail-if"),
                                                 .report_violation = record_violation,
                                                 .context = conditions}};
    ctk_error error;
    if (ctk_validate_conditions(&conditions->options, allows_changes, &error) == CTK_OK)
        return;
    free((void *)conditions->options.texts);
    exit_with_usage_error("--fail-if: %s", error.message);
}

enum exit_status finish_conditions(struct condition_arguments *conditions, enum exit_status status)
{
    free((void *)conditions->options.texts);
    bool is_complete = status == EXIT_DONE || status == EXIT_DAMAGE;
    return is_complete && conditions->has_violation ? EXIT_CONDITION : status;
}

/* Opens only the input with `index`, with its --shift. Returns as open_inputs does. */
static ctk_reader *open_trace(const struct arguments *arguments, size_t index,
                              enum exit_status *status)
{
    struct arguments single = *arguments;
    single.inputs += index;
    single.input_count = 1;
    int64_t *offsets = parse_input_offsets(arguments);
    bool has_overflow =
        offsets && ckd_add(&single.reader.clock_offset, single.reader.clock_offset, offsets[index]);
    free(offsets);
    if (has_overflow)
        exit_with_usage_error("the sum of --shift and the clock offset exceeds 292 years");
    single.options = allocate_or_exit(arguments->option_count, sizeof *single.options);
    single.option_count = 0;
    for (size_t i = 0; i < arguments->option_count; i++)
        if (strcmp(arguments->options[i].option->name, "shift") != 0)
            single.options[single.option_count++] = arguments->options[i];
    ctk_reader *reader = open_inputs(&single, status);
    free(single.options);
    struct stat file;
    if (*status == EXIT_FAILED && stat(*single.inputs, &file) == 0 && S_ISREG(file.st_mode))
        print_error("`diff` takes a trace, or the output of `ctfkit analyze latency TRACE --json`");
    return reader;
}

/* Sets `*status`. Returns null after printing an error. */
static ctk_latency_summary *summarize_input(const struct arguments *arguments, size_t index,
                                            const ctk_analysis_options *options,
                                            enum exit_status *status)
{
    const char *input = arguments->inputs[index];
    ctk_error error;
    if (ctk_is_json_file(input)) {
        ctk_latency_summary *summary = ctk_load_latency_summary(input, options, &error);
        *status = summary ? EXIT_DONE : report_option_error(&error);
        return summary;
    }
    ctk_reader *reader = open_trace(arguments, index, status);
    if (!reader)
        return nullptr;
    struct reporter reporter = {.time_options = &arguments->text};
    ctk_listener listener = create_listener(&reporter, true);
    listener.progress = show_progress_until_done;
    ctk_latency_summary *summary = ctk_summarize_latency(reader, options, &listener, &error);
    close_inputs(reader);
    *status = finish_reporter(&reporter);
    if (!summary) {
        print_error("%s: %s", input, error.message);
        *status = error.status == CTK_ERR_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
    }
    return summary;
}

static enum exit_status write_diff(const struct arguments *arguments,
                                   const ctk_analysis_options *analysis,
                                   const ctk_diff_options *options)
{
    enum exit_status before_status, status = EXIT_DONE;
    ctk_latency_summary *before = summarize_input(arguments, 0, analysis, &before_status);
    ctk_latency_summary *after =
        before ? summarize_input(arguments, 1, analysis, &status) : nullptr;
    ctk_error error;
    if (after && ctk_write_diff(before, after, STDOUT_FILENO, options, &error) != CTK_OK)
        status = report_option_error(&error);
    ctk_free_latency_summary(before);
    ctk_free_latency_summary(after);
    return status == EXIT_DONE ? before_status : status;
}

/* Exits if both inputs are saved results and an option selects single spans, which they lack. */
static void check_options_apply(const struct arguments *arguments)
{
    if (!ctk_is_json_file(arguments->inputs[0]) || !ctk_is_json_file(arguments->inputs[1]))
        return;
    const char *name = get_option_value(arguments, "min-duration") ? "min-duration"
                       : arguments->begin.text                     ? "begin"
                       : arguments->end.text                       ? "end"
                                                                   : nullptr;
    for (const struct command_option *option = selection_options; !name && option->name; option++)
        name = get_option_value(arguments, option->name) ? option->name : nullptr;
    if (name)
        exit_with_usage_error("--%s applies only to a trace, and both inputs are saved results",
                              name);
}

static enum exit_status run_diff(const struct arguments *arguments)
{
    if (arguments->input_count != 2)
        exit_with_usage_error("`diff` takes two inputs, BEFORE and AFTER, not %zu",
                              arguments->input_count);
    check_options_apply(arguments);
    const char *top = get_option_value(arguments, "top");
    struct condition_arguments conditions;
    ctk_diff_options options = {
        .size = sizeof options,
        .conditions = &conditions.options,
        .top = top ? (size_t)parse_integer("top", top, 1, INT32_MAX) : 0,
        .json = get_option_value(arguments, "json") != nullptr,
    };
    parse_conditions(arguments, true, &conditions);
    ctk_span_filter filter = parse_span_filter(arguments);
    struct model_arguments model;
    parse_model_options(arguments, &model);
    ctk_analysis_options analysis = {.size = sizeof analysis,
                                     .model = &model.options,
                                     .spans = &filter,
                                     .by = split_option_values(arguments, "by")};
    if (model.syntax_error)
        print_error("%s", model.syntax_error);
    enum exit_status status =
        model.syntax_error ? EXIT_USAGE : write_diff(arguments, &analysis, &options);
    free((void *)analysis.by);
    free((void *)filter.name_globs);
    free_model_options(&model);
    return finish_conditions(&conditions, status);
}

static const struct command_option options[] = {
    {"fail-if", "CONDITION",
     "exit with status 4 if it holds for a group, as in 'p99 > +10%'; may be repeated"},
    SPAN_GROUP_OPTIONS,
    {"top", "N", "show this many groups"},
    PAIR_OPTION,
    MATCH_OPTION,
    PROFILE_OPTION,
    {"json", nullptr, "write JSON"},
    {},
};

const struct command diff_command = {
    .name = "diff",
    .usage = "diff BEFORE AFTER [--fail-if CONDITION] [--json]",
    .summary = "Compare the span durations of two traces or saved results",
    .groups = INPUT_OPTIONS | READER_OPTIONS | SELECTION_OPTIONS | SYMBOL_OPTIONS,
    .options = options,
    .run = run_diff,
};
