/* The formats of self time by call stack: folded and flamegraph. */
#include "cli.h"

static ctk_status write_stacks(typeof(ctk_write_folded) *write_format, ctk_reader *reader,
                               const struct arguments *arguments, int descriptor,
                               const ctk_listener *listener, ctk_error *error)
{
    struct model_arguments model;
    parse_model_options(arguments, &model);
    bool is_on_cpu = count_option_values(arguments, "on-cpu");
    bool is_off_cpu = count_option_values(arguments, "off-cpu");
    ctk_flame_options options = {.size = sizeof options, .model = &model.options};
    if (is_on_cpu || is_off_cpu)
        options.time = is_on_cpu ? CTK_FLAME_ON_CPU : CTK_FLAME_OFF_CPU;
    *error = (ctk_error){CTK_ERR_ARGUMENT};
    ctk_status status = CTK_ERR_ARGUMENT;
    if (model.syntax_error)
        add_hint(error, model.syntax_error);
    else if (is_on_cpu && is_off_cpu)
        add_hint(error, "--on-cpu and --off-cpu are mutually exclusive");
    else
        status = write_format(reader, descriptor, &options, listener, error);
    free_model_options(&model);
    return status;
}

static ctk_status write_folded(ctk_reader *reader, const struct arguments *arguments,
                               int descriptor, const ctk_listener *listener, ctk_error *error)
{
    return write_stacks(ctk_write_folded, reader, arguments, descriptor, listener, error);
}

static ctk_status write_flamegraph(ctk_reader *reader, const struct arguments *arguments,
                                   int descriptor, const ctk_listener *listener, ctk_error *error)
{
    return write_stacks(ctk_write_flamegraph, reader, arguments, descriptor, listener, error);
}

static const struct command_option flame_options[] = {
    {"on-cpu", nullptr, "only the time in which a thread was running"},
    {"off-cpu", nullptr, "only the time in which a thread was runnable or blocked"},
    PAIR_OPTION,
    PROFILE_OPTION,
    {},
};

const struct format folded_format = {"folded", "self time by call stack, in nanoseconds",
                                     flame_options, write_folded, .supports_symbols = true};

const struct format flamegraph_format = {"flamegraph", "a flame graph, as an interactive SVG",
                                         flame_options, write_flamegraph, .supports_symbols = true};
