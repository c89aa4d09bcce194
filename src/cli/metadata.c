/* -o ctf-metadata. */
#include "cli.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Escapes control bytes other than tabs and newlines. Drops carriage returns, and the record
 * separator that starts each CTF 2 fragment. Modifies `text`. */
static void print_lines_for_terminal(char *text, FILE *out)
{
    while (text) {
        size_t size = strcspn(text, "\t\r\n");
        char separator = text[size], *printable = allocate_or_exit(4 * size + 1, 1);
        text[size] = 0;
        ctk_printable(printable, 4 * size + 1, text + (*text == '\x1e'));
        fputs(printable, out);
        if (separator && separator != '\r')
            fputc(separator, out);
        free(printable);
        text = separator ? text + size + 1 : nullptr;
    }
}

static enum exit_status print_text(char *text, size_t size, int descriptor)
{
    int duplicate = dup(descriptor);
    FILE *out = duplicate < 0 ? nullptr : fdopen(duplicate, "w");
    if (out && isatty(descriptor))
        print_lines_for_terminal(text, out);
    else if (out)
        fwrite(text, 1, size, out);
    bool is_written = out && fputc('\n', out) != EOF && !ferror(out);
    return out && fclose(out) == 0 && is_written ? EXIT_DONE : report_write_failure();
}

/* The metadata warnings list what the translation omits or renames. */
static void report_metadata_warnings(ctk_reader *reader)
{
    struct reporter reporter = {.time_options = &(ctk_text_options){sizeof(ctk_text_options)}};
    ctk_listener listener = create_listener(&reporter, false);
    ctk_batch batch;
    bool has_batch = ctk_reader_next(reader, &batch, &(ctk_error){});
    for (size_t i = 0; has_batch && i < batch.notice_count; i++)
        if (batch.notices[i].line)
            listener.notice(listener.context, &batch.notices[i]);
    finish_reporter(&reporter);
}

static char *translate_metadata(const struct arguments *arguments, unsigned version, size_t *size,
                                ctk_error *error)
{
    ctk_reader_options options = {sizeof options, .key = arguments->reader.key,
                                  .accepts_plain_traces = true};
    ctk_reader *reader = ctk_reader_open(arguments->inputs[0], &options, error);
    char *text =
        reader ? ctk_schema_metadata(ctk_reader_schema(reader, 0), version, size, error) : nullptr;
    if (reader && !text && error->status == CTK_ERR_UNSUPPORTED)
        add_hint(error, "`-o ctf` converts the data streams too");
    if (text && !ctk_reader_is_live(reader))
        report_metadata_warnings(reader);
    ctk_reader_close(reader);
    return text;
}

static bool is_in_trace_directory(const char *path)
{
    char real_path[PATH_MAX], metadata[PATH_MAX + sizeof "/metadata"];
    if (!realpath(path, real_path))
        return false;
    snprintf(metadata, sizeof metadata, "%s/metadata", dirname(real_path));
    return access(metadata, F_OK) == 0;
}

static bool open_metadata_output(struct output_file *file, const struct arguments *arguments)
{
    const char *path = arguments->output_path;
    ctk_reader *reader =
        path ? ctk_reader_open(arguments->inputs[0], nullptr, &(ctk_error){}) : nullptr;
    /* The metadata of a trace that fails to open can still be printed, but no reader lists its
     * files. */
    if (path && !reader && is_in_trace_directory(path)) {
        print_error("%s: this may be part of the input, so it won't be overwritten", path);
        return false;
    }
    bool is_open = open_output(file, path, reader);
    ctk_reader_close(reader);
    return is_open;
}

static enum exit_status run_metadata(const struct arguments *arguments)
{
    if (arguments->input_count > 1)
        exit_with_usage_error("-o ctf-metadata takes one trace, not %zu", arguments->input_count);
    unsigned version = get_ctf_version(arguments);
    ctk_error error;
    size_t size;
    /* This also rejects a directory tree with several traces. */
    char *text = ctk_metadata_text(arguments->inputs[0], &size, &error);
    if (text && version) {
        free(text);
        text = translate_metadata(arguments, version, &size, &error);
    }
    if (!text)
        return report_error(&error);
    struct output_file file;
    enum exit_status status = open_metadata_output(&file, arguments)
                                  ? close_output(&file, print_text(text, size, file.descriptor))
                                  : EXIT_FAILED;
    free(text);
    return status;
}

static const struct command_option options[] = {
    {"ctf-version", "1.8|2", "translate it, for the same data streams"}, {}};

const struct format metadata_format = {"ctf-metadata", "the metadata of one trace", options,
                                       .run = run_metadata};
