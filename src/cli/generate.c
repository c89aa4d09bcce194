/* ctfkit generate. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* In the order of ctk_tracer_file_kind. */
static const char *const directory_options[] = {"metadata-dir", "headers-dir", "code-dir"};

static bool make_directory(const char *path)
{
    struct stat status;
    if ((mkdir(path, 0777) == 0 || errno == EEXIST) && stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return true;
        errno = ENOTDIR;
    }
    print_error("%s: %s", path, strerror(errno));
    return false;
}

static enum exit_status write_tracer_file(const ctk_tracer_file *file, const char *directory,
                                          const char *configuration_path)
{
    char *path;
    if (asprintf(&path, "%s/%s", directory, file->name) < 0)
        return report_write_failure();
    struct output_file output;
    enum exit_status status = EXIT_FAILED;
    if (open_generated_output(&output, path, configuration_path)) {
        bool is_written = dprintf(output.descriptor, "%s", file->text) >= 0;
        status = close_output(&output, is_written ? EXIT_DONE : report_write_failure());
    }
    free(path);
    return status;
}

static enum exit_status write_tracer_files(const ctk_tracer *tracer,
                                           const struct arguments *arguments)
{
    const char *directories[CTK_TRACER_SOURCE + 1];
    for (size_t kind = 0; kind <= CTK_TRACER_SOURCE; kind++) {
        const char *directory = get_option_value(arguments, directory_options[kind]);
        directories[kind] = directory ? directory : ".";
        if (!make_directory(directories[kind]))
            return EXIT_FAILED;
    }
    enum exit_status status = EXIT_DONE;
    const ctk_tracer_file *file;
    for (size_t i = 0; status == EXIT_DONE && (file = ctk_tracer_file_at(tracer, i)); i++)
        status = write_tracer_file(file, directories[file->kind], arguments->inputs[0]);
    return status;
}

static enum exit_status run_generate(const struct arguments *arguments)
{
    if (arguments->input_count > 1)
        exit_with_usage_error("`generate` takes one configuration, not %zu",
                              arguments->input_count);
    unsigned version = get_ctf_version(arguments);
    const char **directories = get_option_values(arguments, "include-dir");
    ctk_tracer_options options = {.size = sizeof options,
                                  .ctf_version = version,
                                  .prefix = get_option_value(arguments, "prefix"),
                                  .include_directories = directories,
                                  .ignore_missing_includes =
                                      get_option_value(arguments, "ignore-include-not-found") !=
                                      nullptr};
    ctk_error error;
    ctk_tracer *tracer = ctk_tracer_generate(arguments->inputs[0], &options, &error);
    free(directories);
    if (!tracer && error.status == CTK_ERR_ARGUMENT)
        exit_with_usage_error("%s", error.message);
    enum exit_status status = tracer ? write_tracer_files(tracer, arguments) : report_error(&error);
    ctk_tracer_free(tracer);
    return status;
}

static const struct command_option options[] = {
    {"code-dir", "DIR", "write the C source there", 'c'},
    {"headers-dir", "DIR", "write the C headers there", 'H'},
    {"metadata-dir", "DIR", "write the metadata there", 'm'},
    {"include-dir", "DIR", "look there first for included files; may be repeated", 'I'},
    {"ignore-include-not-found", nullptr, "go on without an included file that is missing"},
    {"prefix", "PREFIX", "start identifiers and file names with this", 'p'},
    {"ctf-version", "1.8|2", "the version of the metadata (default: 1.8)"},
    {},
};

const struct command generate_command = {
    .name = "generate",
    .usage = "generate CONFIG.yaml",
    .summary = "Make a C tracer from a barectf configuration",
    .options = options,
    .run = run_generate,
};
