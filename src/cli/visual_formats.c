/* The visualization formats: trace-event and html. */
#include "cli.h"

static ctk_status write_trace_event(ctk_reader *reader, const struct arguments *arguments,
                                    int descriptor, const ctk_listener *listener, ctk_error *error)
{
    struct model_arguments model;
    parse_model_options(arguments, &model);
    ctk_trace_event_options options = {.size = sizeof options,
                                       .rules = model.options.pair_rules,
                                       .rule_count = model.options.pair_rule_count,
                                       .profile_paths = model.options.profile_paths};
    *error = (ctk_error){CTK_ERR_ARGUMENT};
    ctk_status status = CTK_ERR_ARGUMENT;
    if (model.syntax_error)
        add_hint(error, model.syntax_error);
    else
        status = ctk_write_trace_event(reader, descriptor, &options, listener, error);
    free_model_options(&model);
    return status;
}

static const struct command_option trace_event_options[] = {
    PAIR_OPTION,
    PROFILE_OPTION,
    {},
};

const struct format trace_event_format = {"trace-event", "JSON for Perfetto and chrome://tracing",
                                          trace_event_options, write_trace_event,
                                          .supports_symbols = true};

static ctk_status write_html(ctk_reader *reader, const struct arguments *arguments, int descriptor,
                             const ctk_listener *listener, ctk_error *error)
{
    const char *title = arguments->input_count == 1 ? arguments->inputs[0] : nullptr;
    ctk_html_options options = {sizeof options, title};
    return ctk_write_html(reader, descriptor, &options, listener, error);
}

const struct format html_format = {"html", "a summary and a timeline, as one page",
                                   .write = write_html};
