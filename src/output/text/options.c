/* The entry point of the text format: applies the option defaults, and builds the literals that
 * depend on them. */
#include "output/text/text.h"

#include <time.h>
#include <unistd.h>

/* Returns false if memory runs out. */
static bool join_literal(struct ctk_arena *arena, struct ctk_literal *literal, const char *first,
                         const char *second, const char *third)
{
    literal->text = ctk_arena_format(arena, "%s%s%s", first, second, third);
    literal->size = literal->text ? strlen(literal->text) : 0;
    return literal->text != nullptr;
}

static bool build_literals(struct ctk_text_format *format, struct ctk_arena *arena)
{
    static const struct ctk_palette no_colors = {"", "", "", "", "", "", ""};
    static const struct ctk_palette colors = {
        .reset = "\033[0m",
        .value = "\033[1m",
        .field_name = "\033[36m",
        .header_name = "\033[1m",
        .event_name = "\033[1m\033[1m\033[35m",
        .time = "\033[1m\033[1m\033[33m",
        .unknown = "\033[1m\033[1m\033[31m",
    };
    const struct ctk_palette *palette = format->options.color ? &colors : &no_colors;
    format->palette = *palette;
    struct ctk_literal time = {CTK_BEFORE_TIME}, delta = {CTK_BEFORE_DELTA};
    if (format->options.names & CTK_NAMES_HEADER &&
        !(join_literal(arena, &time, palette->header_name, "timestamp", palette->reset) &&
          join_literal(arena, &time, time.text, " = ", "") &&
          join_literal(arena, &delta, ", ", palette->header_name, "delta") &&
          join_literal(arena, &delta, delta.text, palette->reset, " = ")))
        return false;
    return join_literal(arena, &format->before_time, time.text, palette->time, "") &&
           join_literal(arena, &format->before_delta, palette->reset, delta.text, "") &&
           join_literal(arena, &format->open_label, palette->value, "\"", "") &&
           join_literal(arena, &format->close_label, "\"", palette->reset, "") &&
           join_literal(arena, &format->unknown_label, palette->unknown, "<unknown>",
                        palette->reset);
}

ctk_status ctk_write_text(ctk_reader *reader, int descriptor, const ctk_text_options *options,
                          const ctk_listener *listener, ctk_error *error)
{
    struct ctk_text_format format = {.programs.compile = ctk_compile_text_line,
                                     .format = ctk_text_interpreter,
                                     .trace_set = ctk_get_trace_set(reader),
                                     .iterator = ctk_get_iterator(reader),
                                     .is_terminal = isatty(descriptor)};
    ctk_copy_options(&format.options, sizeof format.options, options);
    if (!format.options.names)
        format.options.names = CTK_NAMES_PAYLOAD | CTK_NAMES_CONTEXT;
    if (!format.options.show)
        format.options.show = CTK_SHOW_HOSTNAME | CTK_SHOW_PROCNAME | CTK_SHOW_VPID;
    tzset();
    struct ctk_arena literal_arena = {};
    bool has_memory =
        ctk_program_cache_init(&format.programs, format.trace_set->event_classes.count) &&
        build_literals(&format, &literal_arena);
    ctk_status status = has_memory ? ctk_run_pipeline(reader, &format.format, &format.programs,
                                                      descriptor, listener, error)
                                   : ctk_fail_memory(error);
    ctk_program_cache_free(&format.programs);
    ctk_arena_free(&literal_arena);
    return status;
}
