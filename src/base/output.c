/* Atomic output files and directories.
 *
 * Output is written to a staging directory on the destination's file system, and renamed into place
 * when it is complete. Just before that, its permissions are restricted to those of the inputs
 * (permissions.h). A pipe, a device or an inherited descriptor is written directly. */
#include "base/output.h"

#include "base/error.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Such a file was opened by the shell, perhaps for appending, so it must not be replaced. */
static bool is_descriptor_path(const char *path)
{
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
           fnmatch("/dev/fd/*", path, FNM_PATHNAME) == 0 ||
           fnmatch("/proc/*/fd/*", path, FNM_PATHNAME) == 0;
}

static bool start_staging(ctk_output *output, const char *directory)
{
    ctk_init_access(&output->access, directory);
    ctk_remove_abandoned_staging(directory);
    output->was_empty = output->is_directory && ctk_is_empty_directory(directory);
    output->is_staged = ctk_create_staging(&output->staging, directory);
    return output->is_staged && ctk_join_path(output->staged_path, output->staging.path, "output");
}

static bool open_file(ctk_output *output)
{
    struct stat old_status, status;
    bool exists = stat(output->path, &old_status) == 0;
    if (exists && (!S_ISREG(old_status.st_mode) || is_descriptor_path(output->path))) {
        output->descriptor = open(output->path, O_WRONLY | O_CLOEXEC | O_APPEND);
        return output->descriptor >= 0;
    }
    /* For a symbolic link, replace the target and not the link. */
    if (exists && (!realpath(output->given_path, output->path) || access(output->path, W_OK) != 0))
        return false;
    char directory[PATH_MAX];
    if (!start_staging(output, dirname(memcpy(directory, output->path, PATH_MAX))))
        return false;
    output->descriptor = open(output->staged_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (output->descriptor < 0 || fstat(output->descriptor, &status) != 0)
        return false;
    output->mode = (exists ? old_status : status).st_mode & ACCESSPERMS;
    if (!exists)
        return true;
    /* The permissions of the old file also limit those of the new one, whether or not its group can
     * be preserved. */
    ctk_add_input_access(&output->access, output->path);
    if (status.st_gid != old_status.st_gid &&
        fchown(output->descriptor, (uid_t)-1, old_status.st_gid) != 0)
        output->mode &= (mode_t)~S_IWGRP;
    return true;
}

static bool open_directory(ctk_output *output)
{
    output->is_directory = true;
    output->is_new_directory = mkdir(output->path, 0777) == 0;
    return (output->is_new_directory || errno == EEXIST) && start_staging(output, output->path) &&
           mkdir(output->staged_path, 0777) == 0;
}

static ctk_output *open_output(const char *path, bool (*open_path)(ctk_output *), ctk_error *error)
{
    ctk_output *output = calloc(1, sizeof *output);
    if (!output) {
        ctk_fail_memory(error);
        return nullptr;
    }
    output->descriptor = -1;
    errno = *path ? ENAMETOOLONG : ENOENT;
    if (*path && memccpy(output->given_path, path, 0, PATH_MAX) &&
        memccpy(output->path, path, 0, PATH_MAX) && open_path(output))
        return output;
    ctk_fail_system(error, path);
    ctk_output_close(output);
    return nullptr;
}

ctk_output *ctk_output_open_file(const char *path, ctk_error *error)
{
    return open_output(path, open_file, error);
}

ctk_output *ctk_output_open_directory(const char *path, ctk_error *error)
{
    return open_output(path, open_directory, error);
}

int ctk_output_get_descriptor(const ctk_output *output)
{
    return output->descriptor;
}

const char *ctk_output_get_staged_path(const ctk_output *output)
{
    return output->is_staged ? output->staged_path : nullptr;
}

ctk_status ctk_fail_output_is_input(const ctk_output *output, ctk_error *error)
{
    return ctk_fail(error, CTK_ERR_ARGUMENT, "%s: this is part of the input, %s",
                    output->given_path,
                    output->is_directory ? "where new files would pass for streams"
                                         : "so it won't be overwritten");
}

ctk_status ctk_output_add_input(ctk_output *output, const char *path, ctk_error *error)
{
    if (!path) {
        output->access.level = CTK_ACCESS_OWNER;
        return CTK_OK;
    }
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && ctk_is_same_file(path, output->path))
        return ctk_fail_output_is_input(output, error);
    ctk_add_input_access(&output->access, path);
    return CTK_OK;
}

/* `path` is the current name of the file. Failure is ignored, because some file systems have no
 * permissions. */
static void set_file_mode(const ctk_output *output, const char *path)
{
    mode_t denied_mode =
        output->is_provisional ? S_IRWXG | S_IRWXO : ctk_get_denied_mode(&output->access, path);
    fchmod(output->descriptor, output->mode & ~denied_mode);
}

static bool publish_directory(const ctk_output *output)
{
    if (output->is_new_directory)
        ctk_restrict_file(&output->access, output->path);
    return ctk_restrict_entries(&output->access, output->staged_path) &&
           ctk_move_entries(output->staged_path, output->path, nullptr);
}

static ctk_status end_staging(ctk_output *output, bool is_published, ctk_error *error)
{
    if (!is_published)
        return ctk_fail_system(error, output->given_path);
    ctk_remove_staging(&output->staging);
    output->is_staged = output->is_new_directory = false;
    return CTK_OK;
}

ctk_status ctk_output_publish_early(ctk_output *output, ctk_error *error)
{
    if (output->is_directory)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "%s: only a file can be published early",
                        output->given_path);
    if (!output->is_staged)
        return CTK_OK;
    /* A process that opens the file now could read what a more restricted input adds later. */
    output->is_provisional = output->has_open_input;
    set_file_mode(output, output->staged_path);
    return end_staging(output, rename(output->staged_path, output->path) == 0, error);
}

ctk_status ctk_output_finish(ctk_output *output, ctk_error *error)
{
    if (output->is_directory)
        return output->is_staged ? end_staging(output, publish_directory(output), error) : CTK_OK;
    if (output->is_staged || output->is_provisional) {
        output->is_provisional = false;
        set_file_mode(output, output->is_staged ? output->staged_path : output->path);
    }
    /* Some file systems report a full disk only when the file is closed. */
    int descriptor = output->descriptor;
    output->descriptor = -1;
    if (close(descriptor) != 0)
        return ctk_fail_system(error, output->given_path);
    return output->is_staged
               ? end_staging(output, rename(output->staged_path, output->path) == 0, error)
               : CTK_OK;
}

void ctk_output_close(ctk_output *output)
{
    if (!output)
        return;
    if (output->descriptor >= 0)
        close(output->descriptor);
    if (output->is_staged)
        ctk_remove_staging(&output->staging);
    if (output->is_new_directory)
        rmdir(output->path);
    free(output);
}
