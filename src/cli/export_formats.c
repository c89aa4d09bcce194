/* The lossless export formats: jsonl, csv and sqlite. */
#include "cli.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

extern const struct format csv_format;

/* The options after the first apply only to spans and thread states. */
static const struct command_option export_options[] = {
    WITH_OPTION,
    {"spans", nullptr, "write spans instead of events"},
    {"thread-states", nullptr, "write the states of threads instead of events"},
    {"kind", "KIND", "only spans of this kind, such as syscall or user"},
    {"span", "GLOB", "only spans with this name; may be repeated"},
    {"min-duration", "TIME", "only spans or states that last at least this long"},
    PAIR_OPTION,
    MATCH_OPTION,
    PROFILE_OPTION,
    {},
};

/* `options` points to the other members. */
struct span_arguments {
    ctk_span_options options;
    ctk_span_filter filter;
    struct model_arguments model;
};

static bool exports_records(const struct arguments *arguments)
{
    return get_option_value(arguments, "spans") || get_option_value(arguments, "thread-states");
}

static void parse_span_arguments(const struct arguments *arguments, struct span_arguments *spans)
{
    spans->filter = parse_span_filter(arguments);
    parse_model_options(arguments, &spans->model);
    spans->options = (ctk_span_options){
        .size = sizeof spans->options,
        .model = &spans->model.options,
        .filter = &spans->filter,
        .exports_thread_states = get_option_value(arguments, "thread-states") != nullptr,
    };
}

static void free_span_arguments(struct span_arguments *spans)
{
    free((void *)spans->filter.name_globs);
    free_model_options(&spans->model);
}

/* Exits with a usage error if `export_options` are malformed or conflict. Call it before any output
 * is staged. */
static void check_span_arguments(const struct arguments *arguments)
{
    if (!exports_records(arguments)) {
        for (const struct command_option *option = export_options + 1; option->name; option++)
            if (get_option_value(arguments, option->name))
                exit_with_usage_error("--%s needs --spans with -o %s", option->name,
                                      arguments->format->name);
        return;
    }
    if (get_option_value(arguments, "with"))
        exit_with_usage_error("--with adds fields to events, so it can't be combined with --%s",
                              get_option_value(arguments, "spans") ? "spans" : "thread-states");
    static const char *const span_only_options[] = {"spans", "kind", "span", nullptr};
    for (const char *const *name = span_only_options; *name; name++)
        if (get_option_value(arguments, "thread-states") && get_option_value(arguments, *name))
            exit_with_usage_error("--%s can't be combined with --thread-states", *name);
    struct span_arguments spans;
    parse_span_arguments(arguments, &spans);
    const char *syntax_error = spans.model.syntax_error;
    free_span_arguments(&spans);
    if (syntax_error)
        exit_with_usage_error("%s", syntax_error);
}

static ctk_status write_records(ctk_reader *reader, const struct arguments *arguments,
                                int descriptor, const ctk_listener *listener, ctk_error *error)
{
    struct span_arguments spans;
    parse_span_arguments(arguments, &spans);
    ctk_status status =
        (arguments->format == &csv_format ? ctk_write_span_csv : ctk_write_span_jsonl)(
            reader, descriptor, &spans.options, listener, error);
    free_span_arguments(&spans);
    return status;
}

static const struct format record_format = {.write = write_records, .is_line_oriented = true};

static ctk_status write_jsonl(ctk_reader *reader, const struct arguments *, int descriptor,
                              const ctk_listener *listener, ctk_error *error)
{
    return ctk_write_jsonl(reader, descriptor, listener, error);
}

static enum exit_status run_jsonl(const struct arguments *arguments)
{
    static const struct format event_format = {.write = write_jsonl, .is_line_oriented = true};
    check_span_arguments(arguments);
    return write_file(exports_records(arguments) ? &record_format : &event_format, arguments);
}

const struct format jsonl_format = {"jsonl", "a JSON object for each event", export_options,
                                    .run = run_jsonl, .supports_symbols = true};

typedef ctk_status path_writer(ctk_reader *reader, const struct arguments *arguments,
                               const char *path, const ctk_listener *listener, ctk_error *error);

static enum exit_status write_path(ctk_reader *reader, const struct arguments *arguments,
                                   path_writer *writer, const char *path)
{
    struct reporter reporter = {.time_options = &arguments->text};
    ctk_listener listener = create_listener(&reporter, true);
    ctk_error error;
    ctk_status status = writer(reader, arguments, path, &listener, &error);
    enum exit_status result = finish_reporter(&reporter);
    if (status == CTK_OK)
        return result;
    return exports_records(arguments) ? report_option_error(&error) : report_error(&error);
}

static ctk_status write_csv(ctk_reader *reader, const struct arguments *, int descriptor,
                            const ctk_listener *listener, ctk_error *error)
{
    ctk_status status = ctk_write_csv(reader, descriptor, listener, error);
    if (status == CTK_ERR_ARGUMENT)
        add_hint(error, "choose one with --event, or give -w DIRECTORY for a file each");
    return status;
}

/* Returns whether -w `path` means one CSV file: it is a pipe or a device, or it ends in ".csv" and
 * is not a directory. */
static bool is_single_file_path(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return !S_ISDIR(status.st_mode);
    const char *extension = strrchr(path, '.');
    return extension && strcmp(extension, ".csv") == 0;
}

static ctk_status write_csv_directory(ctk_reader *reader, const struct arguments *,
                                      const char *path, const ctk_listener *listener,
                                      ctk_error *error)
{
    return ctk_write_csv_directory(reader, path, listener, error);
}

static enum exit_status run_csv(const struct arguments *arguments)
{
    static const struct format single_file_format = {.write = write_csv, .is_line_oriented = true};
    const char *path = arguments->output_path;
    check_span_arguments(arguments);
    if (exports_records(arguments))
        return write_file(&record_format, arguments);
    if (!path || is_single_file_path(path))
        return write_file(&single_file_format, arguments);
    enum exit_status status;
    ctk_reader *reader = open_inputs(arguments, &status);
    if (reader)
        status = write_path(reader, arguments, write_csv_directory, path);
    close_inputs(reader);
    return status;
}

const struct format csv_format = {"csv", "one table, or a file for each class in -w DIRECTORY",
                                  export_options, .run = run_csv};

/* Prints an error and returns true if `path` has a non-empty journal, which SQLite would replay
 * into the new database. */
static bool has_journal(const char *path)
{
    static const char *const suffixes[] = {"-wal", "-journal"};
    char real_path[PATH_MAX];
    path = realpath(path, real_path) ? real_path : path;
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        char journal[PATH_MAX + sizeof "-journal"];
        struct stat status;
        snprintf(journal, sizeof journal, "%s%s", path, suffixes[i]);
        if (stat(journal, &status) == 0 && status.st_size) {
            print_error("%s: the old database is in use; close it, or remove this file", journal);
            return true;
        }
    }
    return false;
}

static ctk_status write_sqlite(ctk_reader *reader, const struct arguments *arguments,
                               const char *path, const ctk_listener *listener, ctk_error *error)
{
    if (!exports_records(arguments))
        return ctk_write_sqlite(reader, path, listener, error);
    struct span_arguments spans;
    parse_span_arguments(arguments, &spans);
    ctk_status status = ctk_write_span_sqlite(reader, path, &spans.options, listener, error);
    free_span_arguments(&spans);
    return status;
}

static enum exit_status write_database(ctk_reader *reader, const struct arguments *arguments)
{
    struct output_file file;
    if (!open_output(&file, arguments->output_path, reader))
        return EXIT_FAILED;
    const char *staged_path = ctk_output_get_staged_path(file.output);
    if (!staged_path)
        print_error("%s: a database needs a regular file", arguments->output_path);
    if (!staged_path || has_journal(arguments->output_path))
        return close_output(&file, EXIT_FAILED);
    return close_reader_output(&file, reader,
                               write_path(reader, arguments, write_sqlite, staged_path));
}

static enum exit_status run_sqlite(const struct arguments *arguments)
{
    if (!arguments->output_path)
        exit_with_usage_error("-o sqlite needs -w FILE");
    check_span_arguments(arguments);
    enum exit_status status;
    ctk_reader *reader = open_inputs(arguments, &status);
    if (reader)
        status = write_database(reader, arguments);
    close_inputs(reader);
    return status;
}

const struct format sqlite_format = {"sqlite", "a database with a table for each class, in -w FILE",
                                     export_options, .run = run_sqlite};
