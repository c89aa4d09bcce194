/* ctfkit convert, the default command; the text and dummy formats; and opening the inputs. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool should_use_color(enum color_mode mode, int descriptor)
{
    if (mode != COLOR_AUTO)
        return mode == COLOR_ALWAYS;
    const char *terminal = getenv("TERM"), *no_color = getenv("NO_COLOR");
    return isatty(descriptor) && terminal && strcmp(terminal, "dumb") != 0 &&
           !(no_color && *no_color);
}

static ctk_status write_text(ctk_reader *reader, const struct arguments *arguments, int descriptor,
                             const ctk_listener *listener, ctk_error *error)
{
    ctk_text_options options = arguments->text;
    options.color = should_use_color(arguments->color, descriptor);
    return ctk_write_text(reader, descriptor, &options, listener, error);
}

static const struct command_option text_options[] = {
    WITH_OPTION,
    {},
};

const struct format text_format = {"text",
                                   "a line for each event (default)",
                                   text_options,
                                   .write = write_text,
                                   .is_line_oriented = true,
                                   .supports_symbols = true};

static ctk_status discard_events(ctk_reader *reader, const struct arguments *, int,
                                 const ctk_listener *listener, ctk_error *error)
{
    for (ctk_batch batch; ctk_reader_next(reader, &batch, error);)
        for (size_t i = 0; i < batch.notice_count; i++)
            listener->notice(listener->context, &batch.notices[i]);
    return error->status;
}

const struct format dummy_format = {"dummy", "nothing, after reading it all",
                                    .write = discard_events, .supports_symbols = true};

/* --follow keeps a descriptor open for every file. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

void close_inputs(ctk_reader *reader)
{
    set_live_reader(nullptr);
    ctk_reader_close(reader);
}

ctk_reader *open_inputs(const struct arguments *arguments, enum exit_status *status)
{
    ctk_error error;
    ctk_reader_options options = arguments->reader;
    int64_t *offsets = parse_input_offsets(arguments);
    options.input_offsets = offsets;
    if (options.follow)
        raise_descriptor_limit();
    ctk_reader *reader =
        ctk_reader_open_all(arguments->inputs, arguments->input_count, &options, &error);
    free(offsets);
    if (reader && ctk_reader_is_live(reader))
        set_live_reader(reader);
    install_signal_handlers();
    *status = reader ? apply_selection(reader, arguments) : report_error(&error);
    if (*status == EXIT_DONE)
        *status = apply_symbols(reader, arguments);
    if (*status == EXIT_DONE)
        return reader;
    close_inputs(reader);
    return nullptr;
}

static enum exit_status write_output(ctk_reader *reader, const struct format *format,
                                     const struct arguments *arguments)
{
    struct output_file file;
    if (!open_output(&file, arguments->output_path, reader))
        return EXIT_FAILED;
    if (format->is_line_oriented && ctk_reader_is_live(reader) && !publish_output(&file))
        return close_output(&file, EXIT_FAILED);
    /* Progress would interfere with a terminal or a pager that displays the output. */
    struct stat output;
    bool is_regular_file = fstat(file.descriptor, &output) == 0 && S_ISREG(output.st_mode);
    struct reporter reporter = {.time_options = &arguments->text};
    ctk_listener listener = create_listener(&reporter, is_regular_file);
    ctk_error error;
    ctk_status status = format->write(reader, arguments, file.descriptor, &listener, &error);
    enum exit_status result = finish_reporter(&reporter);
    return close_reader_output(&file, reader,
                               status == CTK_OK ? result : report_option_error(&error));
}

enum exit_status write_file(const struct format *format, const struct arguments *arguments)
{
    enum exit_status status;
    ctk_reader *reader = open_inputs(arguments, &status);
    if (reader)
        status = write_output(reader, format, arguments);
    close_inputs(reader);
    return status;
}

static enum exit_status run_convert(const struct arguments *arguments)
{
    const struct format *format = arguments->format;
    if (arguments->input_count == 1 && is_relay_url(arguments->inputs[0]))
        return list_sessions(arguments->inputs[0]);
    return format->run ? format->run(arguments) : write_file(format, arguments);
}

const struct command convert_command = {
    .name = "convert",
    .usage = "[convert] INPUT... [-o FORMAT] [-w PATH]",
    .summary = "Read traces, merge them, and write them in a format",
    .groups = INPUT_OPTIONS | READER_OPTIONS | SELECTION_OPTIONS | OUTPUT_OPTIONS | SYMBOL_OPTIONS,
    .run = run_convert,
};
