/* -o ctf, and ctfkit import. */
#include "cli.h"

#include <errno.h>
#include <string.h>

static void print_created_trace(void *, const char *path)
{
    char printable[4096];
    ctk_printable(printable, sizeof printable, path);
    clear_progress();
    printf("Created CTF trace `%s`.\n", printable);
    fflush(stdout);
}

static ctk_convert_options create_convert_options(const struct arguments *arguments,
                                                  const char *path)
{
    if (!path)
        exit_with_usage_error("a trace needs a directory: give -w DIR");
    return (ctk_convert_options){sizeof(ctk_convert_options), get_ctf_version(arguments),
                                 .created = print_created_trace};
}

static enum exit_status run_ctf(const struct arguments *arguments)
{
    static const char *const orders[] = {"native", "le", "be", nullptr};
    const char *order = get_option_value(arguments, "byte-order");
    ctk_convert_options options = create_convert_options(arguments, arguments->output_path);
    options.byte_order = order ? parse_choice("byte-order", order, orders) : CTK_ORDER_NATIVE;
    options.single_trace = get_option_value(arguments, "single-trace") != nullptr;
    options.ignore_discarded_events =
        get_option_value(arguments, "ignore-discarded-events") != nullptr;
    options.ignore_discarded_packets =
        get_option_value(arguments, "ignore-discarded-packets") != nullptr;
    options.coding = get_coding(arguments);
    options.decrypts = get_option_value(arguments, "decrypt") != nullptr;
    struct arguments input_arguments = *arguments;
    input_arguments.reader.accepts_plain_traces = !options.decrypts;
    enum exit_status status;
    ctk_reader *reader = open_inputs(&input_arguments, &status);
    if (!reader)
        return status;
    struct reporter reporter = {.time_options = &arguments->text};
    ctk_listener listener = create_listener(&reporter, true);
    ctk_error error;
    bool is_done =
        ctk_convert(reader, arguments->output_path, &options, &listener, &error) == CTK_OK;
    status = finish_reporter(&reporter);
    close_inputs(reader);
    return finish_output(is_done ? status : report_error(&error));
}

static const struct command_option convert_options[] = {
    {"ctf-version", "1.8|2", "default: that of the input"},
    {"byte-order", "ORDER", "native (default), le or be"},
    {"compress", "NAME[:LEVEL]", "zstd, gzip, bzip2 or xz; other readers can't read the result"},
    {"checksum", "NAME", "crc32, md5 or sha1"},
    {"decrypt", nullptr, "read with --key-file, but write without encryption"},
    {"single-trace", nullptr, "the trace is DIR itself, not a directory below it"},
    {"ignore-discarded-events", nullptr, "don't record events that the tracer discarded"},
    {"ignore-discarded-packets", nullptr, "don't record packets that it lost"},
    {},
};

const struct format ctf_format = {"ctf", "traces below -w DIR: converted, cut or repaired",
                                  convert_options, .run = run_ctf};

static enum exit_status run_import(const struct arguments *arguments)
{
    const char *metadata = get_option_value(arguments, "metadata"),
               *path = get_option_value(arguments, "output"),
               *name = arguments->input_count ? arguments->inputs[0] : "-";
    if (!metadata)
        exit_with_usage_error("`import` needs --metadata FILE, which describes the events");
    if (arguments->input_count > 1)
        exit_with_usage_error("`import` takes one file of records, not %zu",
                              arguments->input_count);
    ctk_convert_options options = create_convert_options(arguments, path);
    bool is_stdin = strcmp(name, "-") == 0;
    FILE *input = is_stdin ? stdin : fopen(name, "r");
    if (!input) {
        print_error("%s: %s", name, strerror(errno));
        return EXIT_FAILED;
    }
    ctk_error error;
    struct reporter reporter = {.time_options = &arguments->text};
    ctk_listener listener = create_listener(&reporter, true);
    install_signal_handlers();
    ctk_schema *schema = ctk_schema_load(metadata, &error);
    bool is_done = schema && ctk_import(input, is_stdin ? "standard input" : name, schema, path,
                                        &options, &listener, &error) == CTK_OK;
    ctk_schema_free(schema);
    fclose(input);
    return finish_output(is_done ? EXIT_DONE : report_error(&error));
}

static const struct command_option import_options[] = {
    {"metadata", "FILE", "describes the events, in either version"},
    {"output", "DIR", "the trace to create", 'w'},
    {"ctf-version", "1.8|2", "default: that of the metadata"},
    {},
};

const struct command import_command = {
    .name = "import",
    .usage = "import [EVENTS.jsonl] --metadata FILE -w DIR",
    .summary = "Make a trace from JSON Lines",
    .options = import_options,
    .run = run_import,
    .is_input_optional = true,
};
