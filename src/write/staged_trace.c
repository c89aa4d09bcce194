#include "write/staged_trace.h"

#include "base/error.h"
#include "base/io.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_directory(const char *path, const struct ctk_read_access *access)
{
    if (mkdir(path, ACCESSPERMS) != 0)
        return errno == EEXIST;
    if (access)
        ctk_restrict_file(access, path);
    return true;
}

bool ctk_make_directories(const char *path, const struct ctk_read_access *access)
{
    char prefix[PATH_MAX];
    errno = ENAMETOOLONG;
    if (!memccpy(prefix, path, 0, sizeof prefix))
        return false;
    for (char *slash = strchr(prefix + (*prefix == '/'), '/'); slash;
         slash = strchr(slash + 1, '/')) {
        *slash = 0;
        make_directory(prefix, access);
        *slash = '/';
    }
    return make_directory(path, access);
}

/* Whether the first `size` characters of `directory` name a directory with a metadata file. */
static bool is_trace_directory(const char *directory, size_t size)
{
    char path[PATH_MAX + 16];
    struct stat status;
    snprintf(path, sizeof path, "%.*s/metadata", (int)size, directory);
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

static const char *get_parent_path(char buffer[PATH_MAX], const char *path)
{
    snprintf(buffer, PATH_MAX, "%s", path);
    return dirname(buffer);
}

void ctk_clean_destination(const char *directory)
{
    char buffer[PATH_MAX];
    ctk_remove_abandoned_staging(directory);
    ctk_remove_abandoned_staging(get_parent_path(buffer, directory));
}

/* All traces below `directory` are staged in it, because later runs look for abandoned staging
 * directories there. If it is read-only, or on another file system than the nearest existing
 * ancestor of `final_path`, that ancestor is used instead. */
static const char *choose_staging_parent(char buffer[PATH_MAX], const char *directory,
                                         const char *final_path)
{
    char parent[PATH_MAX];
    struct stat directory_status, ancestor_status;
    if (!ctk_resolve_existing_prefix(get_parent_path(parent, final_path), buffer) ||
        stat(directory, &directory_status) != 0 || stat(buffer, &ancestor_status) != 0 ||
        (directory_status.st_dev == ancestor_status.st_dev && access(directory, W_OK) == 0))
        return directory;
    ctk_remove_abandoned_staging(buffer);
    return buffer;
}

ctk_status ctk_stage_trace(struct ctk_staged_trace *staging, const char *directory,
                           const char *relative_path, ctk_error *error)
{
    size_t size = strlen(directory);
    while (size > 1 && directory[size - 1] == '/')
        size--;
    errno = size ? ENAMETOOLONG : ENOENT;
    if (!size || size > PATH_MAX / 4)
        return ctk_fail_system(error, directory);
    if (relative_path && is_trace_directory(directory, size))
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "%s: this is a trace, and readers don't look for others inside one",
                        directory);
    char *final_path = staging->final_path;
    snprintf(final_path, PATH_MAX, "%.*s%s%s", (int)size, directory, relative_path ? "/" : "",
             relative_path ? relative_path : "");
    /* No parent of the final path may be an earlier trace, a link or a file either. Such a
     * component is joined to the next one with a hyphen. */
    for (char *slash = relative_path ? strchr(final_path + size + 1, '/') : nullptr; slash;
         slash = strchr(slash + 1, '/')) {
        struct stat status;
        *slash = 0;
        bool is_blocked =
            lstat(final_path, &status) == 0 &&
            (!S_ISDIR(status.st_mode) || is_trace_directory(final_path, strlen(final_path)));
        *slash = is_blocked ? '-' : '/';
    }
    if (!relative_path)
        ctk_clean_destination(final_path);
    /* An empty directory is filled instead of replaced: it may be a link, a mount point or a
     * process's working directory, and may have its own mode. */
    staging->is_inside_final_path = !relative_path && ctk_is_empty_directory(final_path);
    char buffer[PATH_MAX];
    const char *parent = relative_path ? choose_staging_parent(buffer, directory, final_path)
                         : staging->is_inside_final_path ? final_path
                                                         : get_parent_path(buffer, final_path);
    staging->has_new_parent = access(parent, F_OK) != 0;
    if (!ctk_make_directories(parent, nullptr) || !ctk_create_staging(&staging->directory, parent))
        return ctk_fail_system(error, final_path);
    ctk_init_access(&staging->access, parent);
    ctk_join_path(staging->path, staging->directory.path, "trace");
    return CTK_OK;
}

static bool publish_trace(struct ctk_staged_trace *staging)
{
    char buffer[PATH_MAX];
    const struct ctk_read_access *access = &staging->access;
    if (!ctk_restrict_entries(access, staging->path))
        return false;
    /* The metadata is moved last, because readers see no trace without it. */
    if (staging->is_inside_final_path)
        return ctk_move_entries(staging->path, staging->final_path, "metadata");
    ctk_restrict_file(access, staging->path);
    if (staging->has_new_parent)
        ctk_restrict_file(access, get_parent_path(buffer, staging->directory.path));
    if (!ctk_make_directories(get_parent_path(buffer, staging->final_path), access))
        return false;
    /* rename() can replace only an empty directory. */
    char *suffix = strchr(staging->final_path, 0);
    for (unsigned number = 0; rename(staging->path, staging->final_path) != 0; number++) {
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            return false;
        snprintf(suffix, 16, "%u", number);
    }
    return true;
}

ctk_status ctk_finish_staged_trace(struct ctk_staged_trace *staging, ctk_status status,
                                   ctk_error *error)
{
    if (status == CTK_OK && !publish_trace(staging))
        status = ctk_fail_system(error, staging->final_path);
    ctk_remove_staging(&staging->directory);
    return status;
}
