#include "base/staging.h"

#include "base/io.h"

#include <ctfkit/common.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Not just ".ctfkit-": version 0.1.0 uses that with six characters, and takes no lock. */
#define NAME_PREFIX ".ctfkit-staging-"
#define LOCK_NAME "lock"

static constexpr int DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
/* NFS locks only regular files across hosts, and exclusively only if they are open for writing. */
static constexpr int LOCK_FLAGS = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

/* A list for each thread needs no mutex, which a signal handler couldn't take. */
static thread_local struct ctk_staging_directory *volatile active_list;

/* Removes all entries but `excluded_name`. Async-signal-safe, unlike readdir and nftw, which
 * allocate. */
static void remove_entries(int directory, const char *excluded_name)
{
    alignas(struct dirent64) char entries[2048];
    for (ssize_t size; (size = getdents64(directory, entries, sizeof entries)) > 0;) {
        for (ssize_t offset = 0; offset < size;) {
            const struct dirent64 *entry = (const void *)(entries + offset);
            const char *name = entry->d_name;
            offset += entry->d_reclen;
            if (ctk_is_dot_entry(name) || strcmp(name, excluded_name) == 0 ||
                unlinkat(directory, name, 0) == 0)
                continue;
            int child = openat(directory, name, DIRECTORY_FLAGS);
            if (child < 0)
                continue;
            remove_entries(child, "");
            close(child);
            unlinkat(directory, name, AT_REMOVEDIR);
        }
    }
}

/* Closes `lock_descriptor`. The lock file goes last, so that a later run can finish the removal. */
static void remove_locked_directory(int parent, const char *name, int lock_descriptor)
{
    int directory = openat(parent, name, DIRECTORY_FLAGS);
    if (directory >= 0) {
        remove_entries(directory, LOCK_NAME);
        unlinkat(directory, LOCK_NAME, 0);
        close(directory);
    }
    close(lock_descriptor);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_if_abandoned(int parent, const char *name)
{
    int directory = parent < 0 ? -1 : openat(parent, name, DIRECTORY_FLAGS);
    if (directory < 0)
        return;
    struct stat status;
    bool is_owned = fstat(directory, &status) == 0 && status.st_uid == geteuid();
    int lock = is_owned ? openat(directory, LOCK_NAME, LOCK_FLAGS) : -1;
    close(directory);
    if (lock < 0) {
        /* Without a lock file, remove the directory only if it is empty. */
        if (is_owned)
            unlinkat(parent, name, AT_REMOVEDIR);
    } else if (flock(lock, LOCK_EX | LOCK_NB) == 0 && fstat(lock, &status) == 0 &&
               S_ISREG(status.st_mode) && status.st_nlink && !status.st_size) {
        remove_locked_directory(parent, name, lock);
    } else {
        close(lock);
    }
}

void ctk_remove_abandoned_staging(const char *parent)
{
    DIR *directory = opendir(parent);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (*entry->d_name == '.' && fnmatch(NAME_PREFIX "??????", entry->d_name, 0) == 0)
            remove_if_abandoned(dirfd(directory), entry->d_name);
    closedir(directory);
}

/* Returns the descriptor, or -1. With errno ENOENT, another process has found `directory` before
 * it was locked, and has removed it. */
static int create_lock(const char *directory)
{
    char path[PATH_MAX + sizeof "/" LOCK_NAME];
    snprintf(path, sizeof path, "%s/" LOCK_NAME, directory);
    int lock = open(path, LOCK_FLAGS | O_CREAT | O_EXCL, 0600);
    if (lock < 0)
        return -1;
    /* If the file system has no locks, no other process can acquire this one either. */
    (void)flock(lock, LOCK_EX);
    if (access(path, F_OK) == 0)
        return lock;
    int error_number = errno;
    close(lock);
    errno = error_number;
    return -1;
}

static bool create_locked_directory(struct ctk_staging_directory *staging, const char *parent)
{
    constexpr int MAX_ATTEMPTS = 100;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        errno = ENAMETOOLONG;
        if (snprintf(staging->path, PATH_MAX, "%s/" NAME_PREFIX "XXXXXX", parent) >=
                PATH_MAX - NAME_MAX ||
            !mkdtemp(staging->path))
            return false;
        staging->lock_descriptor = create_lock(staging->path);
        if (staging->lock_descriptor >= 0)
            return true;
        int error_number = errno;
        rmdir(staging->path);
        errno = error_number;
        if (errno != ENOENT)
            break;
    }
    return false;
}

bool ctk_create_staging(struct ctk_staging_directory *staging, const char *parent)
{
    /* No signal handler may run while the directory exists but is not in `active_list`. */
    sigset_t signals = ctk_block_signals();
    bool is_created = create_locked_directory(staging, parent);
    if (is_created) {
        staging->next = active_list;
        active_list = staging;
    }
    ctk_restore_signals(&signals);
    return is_created;
}

void ctk_remove_staging(struct ctk_staging_directory *staging)
{
    sigset_t signals = ctk_block_signals();
    remove_locked_directory(AT_FDCWD, staging->path, staging->lock_descriptor);
    struct ctk_staging_directory *volatile *link = &active_list;
    while (*link != staging)
        link = &(*link)->next;
    *link = staging->next;
    ctk_restore_signals(&signals);
}

void ctk_remove_unfinished(void)
{
    for (struct ctk_staging_directory *staging = active_list; staging; staging = staging->next) {
        remove_locked_directory(AT_FDCWD, staging->path, staging->lock_descriptor);
        staging->lock_descriptor = -1;
    }
}

static bool move_entry(const char *from, const char *to, const char *name)
{
    char old_path[PATH_MAX], new_path[PATH_MAX];
    return ctk_join_path(old_path, from, name) && ctk_join_path(new_path, to, name) &&
           ctk_rename_no_replace(old_path, new_path);
}

static int is_movable(const struct dirent *entry)
{
    return !ctk_is_dot_entry(entry->d_name);
}

bool ctk_move_entries(const char *from, const char *to, const char *last_name)
{
    struct dirent **entries;
    int count = scandir(from, &entries, is_movable, nullptr);
    if (count < 0)
        return false;
    for (int i = 0; last_name && i < count - 1; i++) {
        struct dirent *entry = entries[i];
        if (strcmp(entry->d_name, last_name) == 0) {
            entries[i] = entries[count - 1];
            entries[count - 1] = entry;
        }
    }
    sigset_t signals = ctk_block_signals();
    int moved_count = 0;
    while (moved_count < count && move_entry(from, to, entries[moved_count]->d_name))
        moved_count++;
    int error_number = errno;
    for (int i = 0; i < count; i++) {
        if (moved_count < count && i < moved_count)
            move_entry(to, from, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    ctk_restore_signals(&signals);
    errno = error_number;
    return moved_count == count;
}
