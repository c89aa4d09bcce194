/* The implementation of storage.h on the file system. */
#include "storage/storage.h"

#include "base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct ctk_file_status convert_status(const struct stat *status)
{
    return (struct ctk_file_status){
        .version = {.inode = {status->st_dev, status->st_ino},
                    .size = (uint64_t)status->st_size,
                    .modified_ns = (uint64_t)status->st_mtim.tv_sec * 1'000'000'000 +
                                   (uint64_t)status->st_mtim.tv_nsec},
        .type = S_ISREG(status->st_mode)   ? CTK_FILE_REGULAR
                : S_ISDIR(status->st_mode) ? CTK_FILE_DIRECTORY
                                           : CTK_FILE_SPECIAL,
        .is_unlinked = !status->st_nlink,
    };
}

bool ctk_storage_get_status(const char *path, struct ctk_file_status *status)
{
    struct stat system_status;
    if (stat(path, &system_status) != 0)
        return false;
    *status = convert_status(&system_status);
    return true;
}

bool ctk_storage_get_open_status(int descriptor, struct ctk_file_status *status)
{
    struct stat system_status;
    if (fstat(descriptor, &system_status) != 0)
        return false;
    *status = convert_status(&system_status);
    return true;
}

bool ctk_storage_resolve_path(const char *path, char real_path[PATH_MAX])
{
    return realpath(path, real_path) != nullptr;
}

bool ctk_storage_read_link(const char *path, char target[PATH_MAX])
{
    /* readlink appends no null byte. */
    memset(target, 0, PATH_MAX);
    return readlink(path, target, PATH_MAX - 1) >= 0;
}

/* Returns 0, or an errno value if `directory` cannot be searched or an allocation fails. */
static int append_entry(DIR *directory, const char *name, struct ctk_arena *arena,
                        ctk_directory_entries *entries)
{
    int descriptor = dirfd(directory);
    if (descriptor < 0)
        return errno;
    struct stat status;
    int result = fstatat(descriptor, name, &status, AT_SYMLINK_NOFOLLOW);
    if (result != 0 && errno == ENOENT)
        return 0; /* The entry was removed after readdir returned it. */
    if (result != 0 && (errno == EACCES || errno == ENOMEM))
        return errno;
    struct ctk_directory_entry entry = {.is_link = result == 0 && S_ISLNK(status.st_mode)};
    if (entry.is_link)
        result = fstatat(descriptor, name, &status, 0);
    if (result == 0)
        entry.status = convert_status(&status);
    else
        entry.error_number = errno;
    entry.name = ctk_arena_copy(arena, name, strlen(name));
    return entry.name && CTK_TRY_PUSH(arena, *entries, entry) ? 0 : ENOMEM;
}

static int compare_entries(const void *left, const void *right)
{
    const struct ctk_directory_entry *a = left, *b = right;
    return strverscmp(a->name, b->name);
}

int ctk_storage_list_directory(const char *path, ctk_entry_filter *is_selected,
                               struct ctk_arena *arena, ctk_directory_entries *entries)
{
    *entries = (ctk_directory_entries){};
    DIR *directory = opendir(path);
    if (!directory)
        return errno;
    int error_number = 0;
    while (!error_number) {
        errno = 0;
        const struct dirent *item = readdir(directory);
        if (!item) {
            error_number = errno;
            break;
        }
        if (!ctk_is_dot_entry(item->d_name) && is_selected(item->d_name, item->d_type == DT_REG))
            error_number = append_entry(directory, item->d_name, arena, entries);
    }
    closedir(directory);
    ctk_sort(entries->items, entries->count, sizeof *entries->items, compare_entries);
    return error_number;
}

int ctk_storage_open(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

int ctk_storage_open_regular(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

void ctk_storage_close(int *descriptor)
{
    if (*descriptor < 0)
        return;
    int error_number = errno;
    close(*descriptor);
    *descriptor = -1;
    errno = error_number;
}

/* Returns -1 and preserves errno if `descriptor` is the result of a failed open. */
static ssize_t read_and_close(int descriptor, void *buffer, size_t size, uint64_t offset)
{
    if (descriptor < 0)
        return -1;
    ssize_t read_size = ctk_read_at(descriptor, buffer, size, offset);
    ctk_storage_close(&descriptor);
    return read_size;
}

ssize_t ctk_storage_read(const struct ctk_storage_file *file, void *buffer, size_t size,
                         uint64_t offset)
{
    if (file->descriptor >= 0)
        return ctk_read_at(file->descriptor, buffer, size, offset);
    int descriptor =
        file->reopen ? file->reopen(file->context) : ctk_storage_open_regular(file->path);
    if (descriptor < 0 && (errno == EMFILE || errno == ENFILE) && file->exhaustion_errno) {
        *file->exhaustion_errno = errno;
        errno = ENOMEM;
    }
    return read_and_close(descriptor, buffer, size, offset);
}

ssize_t ctk_storage_read_prefix(const char *path, void *buffer, size_t size)
{
    return read_and_close(ctk_storage_open(path), buffer, size, 0);
}

static ctk_status read_open_file(int descriptor, const char *path, size_t max_size, char **data,
                                 size_t *size, ctk_error *error)
{
    struct ctk_file_status status;
    if (!ctk_storage_get_open_status(descriptor, &status))
        return ctk_fail_system(error, path);
    if (status.version.size > max_size)
        return ctk_fail(error, CTK_ERR_UNSUPPORTED, "%s: larger than the limit of %zu MiB", path,
                        max_size >> 20);
    size_t file_size = (size_t)status.version.size;
    char *bytes = calloc(file_size + 1 + CTK_BUFFER_PADDING, 1);
    if (!bytes)
        return ctk_fail_memory(error);
    ssize_t read_size = ctk_read_at(descriptor, bytes, file_size, 0);
    if (read_size < 0) {
        ctk_fail_system(error, path);
        free(bytes);
        return CTK_ERR_SYSTEM;
    }
    *data = bytes;
    *size = (size_t)read_size;
    return CTK_OK;
}

ctk_status ctk_storage_read_file(const char *path, size_t max_size, char **data, size_t *size,
                                 ctk_error *error)
{
    *data = nullptr;
    *size = 0;
    int descriptor = ctk_storage_open(path);
    if (descriptor < 0)
        return ctk_fail_system(error, path);
    ctk_status status = read_open_file(descriptor, path, max_size, data, size, error);
    ctk_storage_close(&descriptor);
    return status;
}
