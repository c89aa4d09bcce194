/* Wrappers for system calls. Reads and writes are retried until they are complete. Unless it is a
 * predicate, a function that returns false has set errno. */
#ifndef CTK_BASE_IO_H
#define CTK_BASE_IO_H

#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns the number of bytes read, which is less than `size` only at the end of the file, or -1
 * with errno. */
ssize_t ctk_read_at(int descriptor, void *buffer, size_t size, uint64_t offset);
bool ctk_write_all(int descriptor, const void *bytes, size_t size);
/* Both open `path`, write and close it. ctk_create_file fails if the file exists. */
bool ctk_create_file(const char *path, mode_t mode, const void *bytes, size_t size);
bool ctk_append_to_file(const char *path, const void *bytes, size_t size);
/* Fails with EEXIST if `to` exists. */
bool ctk_rename_no_replace(const char *from, const char *to);
/* Both return false if a path cannot be examined. */
bool ctk_is_empty_directory(const char *path);
bool ctk_is_same_file(const char *a, const char *b);
/* Whether `name` is "." or "..". */
bool ctk_is_dot_entry(const char *name);
/* Stores "DIRECTORY/NAME". Fails with ENAMETOOLONG. */
bool ctk_join_path(char path[PATH_MAX], const char *directory, const char *name);
/* Stores the real path of `path`, or of its nearest ancestor that exists. */
bool ctk_resolve_existing_prefix(const char *path, char real_path[PATH_MAX]);

/* Blocks all signals in this thread, and returns the previous mask for ctk_restore_signals. */
sigset_t ctk_block_signals(void);
void ctk_restore_signals(const sigset_t *previous_mask);

/* Returns CLOCK_MONOTONIC in milliseconds. */
int64_t ctk_get_monotonic_ms(void);

#endif
