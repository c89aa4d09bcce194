/* Standard output or a ctk_output, with failures reported. */
#include "cli.h"

#include <unistd.h>

static bool open_path(struct output_file *file, const char *path, const ctk_reader *reader,
                      const char *input_path)
{
    *file = (struct output_file){STDOUT_FILENO};
    if (!path)
        return true;
    install_signal_handlers();
    ctk_error error;
    file->output = ctk_output_open_file(path, &error);
    if (file->output &&
        (reader ? ctk_output_add_reader(file->output, reader, &error)
                : ctk_output_add_input(file->output, input_path, &error)) == CTK_OK) {
        file->descriptor = ctk_output_get_descriptor(file->output);
        return true;
    }
    ctk_output_close(file->output);
    report_error(&error);
    return false;
}

bool open_output(struct output_file *file, const char *path, const ctk_reader *reader)
{
    return open_path(file, path, reader, nullptr);
}

bool open_generated_output(struct output_file *file, const char *path, const char *input_path)
{
    return open_path(file, path, nullptr, input_path);
}

bool publish_output(struct output_file *file)
{
    ctk_error error;
    if (!file->output || ctk_output_publish_early(file->output, &error) == CTK_OK)
        return true;
    report_error(&error);
    return false;
}

static bool is_failure(enum exit_status status)
{
    return status == EXIT_FAILED || status == EXIT_USAGE;
}

enum exit_status close_output(struct output_file *file, enum exit_status status)
{
    ctk_error error;
    if (!file->output)
        return close(file->descriptor) == 0 || is_failure(status) ? status : report_write_failure();
    if (!is_failure(status) && ctk_output_finish(file->output, &error) != CTK_OK)
        status = report_error(&error);
    ctk_output_close(file->output);
    return status;
}

enum exit_status close_reader_output(struct output_file *file, const ctk_reader *reader,
                                     enum exit_status status)
{
    ctk_error error;
    if (file->output && !is_failure(status) &&
        ctk_output_add_reader(file->output, reader, &error) != CTK_OK)
        status = report_error(&error);
    return close_output(file, status);
}
