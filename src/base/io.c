#include "base/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

ssize_t ctk_read_at(int descriptor, void *buffer, size_t size, uint64_t offset)
{
    size_t total_size = 0;
    while (total_size < size) {
        ssize_t read_size = pread(descriptor, (char *)buffer + total_size, size - total_size,
                                  (off_t)(offset + total_size));
        if (read_size == 0)
            break;
        if (read_size > 0)
            total_size += (size_t)read_size;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)total_size;
}

bool ctk_write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t total_size = 0; total_size < size;) {
        ssize_t written_size =
            write(descriptor, (const char *)bytes + total_size, size - total_size);
        if (written_size >= 0)
            total_size += (size_t)written_size;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool ctk_is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool ctk_is_dot_entry(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

bool ctk_join_path(char path[PATH_MAX], const char *directory, const char *name)
{
    if (snprintf(path, PATH_MAX, "%s/%s", directory, name) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

bool ctk_resolve_existing_prefix(const char *path, char real_path[PATH_MAX])
{
    char prefix[PATH_MAX];
    if (!ctk_join_path(prefix, *path == '/' ? "/" : ".", path))
        return false;
    while (!realpath(prefix, real_path)) {
        char *slash = strrchr(prefix, '/');
        if (!slash)
            return false;
        *slash = 0;
    }
    return true;
}

static bool write_and_close(int descriptor, const void *bytes, size_t size)
{
    if (descriptor < 0)
        return false;
    bool is_written = ctk_write_all(descriptor, bytes, size);
    return close(descriptor) == 0 && is_written;
}

bool ctk_create_file(const char *path, mode_t mode, const void *bytes, size_t size)
{
    return write_and_close(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), bytes, size);
}

bool ctk_append_to_file(const char *path, const void *bytes, size_t size)
{
    return write_and_close(open(path, O_WRONLY | O_APPEND | O_CLOEXEC), bytes, size);
}

bool ctk_is_empty_directory(const char *path)
{
    DIR *directory = opendir(path);
    size_t entry_count = 0;
    /* An empty directory lists "." and "..". */
    while (directory && entry_count < 3 && readdir(directory))
        entry_count++;
    return directory && closedir(directory) == 0 && entry_count < 3;
}

bool ctk_rename_no_replace(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS)
        return false;
    /* This file system does not support RENAME_NOREPLACE. */
    if (lstat(to, &(struct stat){}) != 0)
        return rename(from, to) == 0;
    errno = EEXIST;
    return false;
}

sigset_t ctk_block_signals(void)
{
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
    return previous_mask;
}

void ctk_restore_signals(const sigset_t *previous_mask)
{
    pthread_sigmask(SIG_SETMASK, previous_mask, nullptr);
}

int64_t ctk_get_monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
