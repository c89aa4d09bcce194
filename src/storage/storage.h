/* Access to input files: status, directory listing and byte ranges.
 *
 * Files are read with pread instead of being mapped. That costs a tenth more, but a file that
 * shrinks cannot raise SIGBUS. All functions are thread-safe, and follow symbolic links. */
#ifndef CTK_STORAGE_STORAGE_H
#define CTK_STORAGE_STORAGE_H

#include "base/error.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

/* Identifies a file independently of its name, and changes when the file is written to. It has no
 * padding, so memcmp can compare two versions. */
struct ctk_file_version {
    uint64_t inode[2]; /* device number and inode number */
    uint64_t size, modified_ns;
};

enum ctk_file_type : uint8_t {
    CTK_FILE_SPECIAL, /* a pipe, socket or device */
    CTK_FILE_REGULAR,
    CTK_FILE_DIRECTORY,
};

struct ctk_file_status {
    struct ctk_file_version version;
    enum ctk_file_type type;
    bool is_unlinked; /* the file is open, but no longer has a name */
};

static inline bool ctk_is_same_inode(const struct ctk_file_version *a,
                                     const struct ctk_file_version *b)
{
    return a->inode[0] == b->inode[0] && a->inode[1] == b->inode[1];
}

/* These four return false and set errno on failure. */
[[nodiscard]] bool ctk_storage_get_status(const char *path, struct ctk_file_status *status);
[[nodiscard]] bool ctk_storage_get_open_status(int descriptor, struct ctk_file_status *status);
/* Stores the absolute form of `path`, without symbolic links. */
[[nodiscard]] bool ctk_storage_resolve_path(const char *path, char real_path[PATH_MAX]);
/* Stores the target of the symbolic link `path`. Fails for any other file. */
[[nodiscard]] bool ctk_storage_read_link(const char *path, char target[PATH_MAX]);

struct ctk_directory_entry {
    const char *name;
    struct ctk_file_status status; /* zeroed if `error_number` is set */
    int error_number; /* why the status is unknown, as for a dangling link; otherwise 0 */
    bool is_link;
};

typedef CTK_VECTOR(struct ctk_directory_entry) ctk_directory_entries;

/* Selects entries before their status is read, which costs a system call each. `is_known_regular`
 * is false for a regular file if the file system does not list types. */
typedef bool ctk_entry_filter(const char *name, bool is_known_regular);

/* Stores the entries of directory `path` that `is_selected` accepts, in strverscmp order, allocated
 * in `arena`. Returns 0 or an errno value, which is ENOMEM if an allocation fails. After a failure,
 * `entries` has those that were read before it. */
[[nodiscard]] int ctk_storage_list_directory(const char *path, ctk_entry_filter *is_selected,
                                             struct ctk_arena *arena,
                                             ctk_directory_entries *entries);

/* Opens `path` for reading, without blocking if it is a pipe or device. Returns the descriptor, or
 * -1 with errno. */
[[nodiscard]] int ctk_storage_open(const char *path);
/* As ctk_storage_open, for a `path` that is known to be a regular file. If another process has a
 * lease on the file, as a file server may, this waits for its release instead of failing. */
[[nodiscard]] int ctk_storage_open_regular(const char *path);
/* Closes `*descriptor` unless it is -1, and sets it to -1. Preserves errno. */
void ctk_storage_close(int *descriptor);

/* A regular file that is either open, or opened for each read. The latter allows reading more files
 * than the descriptor limit; see descriptor_budget.h. */
struct ctk_storage_file {
    const char *path;
    int descriptor; /* -1 if the file is opened for each read */
    /* If not null, opens the file in place of `path`, which a rename may have invalidated. Returns
     * a descriptor, or -1 with errno. */
    int (*reopen)(const void *context);
    const void *context;
    atomic_int *exhaustion_errno; /* see ctk_storage_read; may be null */
};

/* Reads `size` bytes at `offset`, or fewer at the end of the file. Returns their count, or -1 with
 * errno. EMFILE and ENFILE are no defect of the file, so callers must not skip it: if there is an
 * `exhaustion_errno`, they are stored in it and replaced by ENOMEM, which stops all reading. */
ssize_t ctk_storage_read(const struct ctk_storage_file *file, void *buffer, size_t size,
                         uint64_t offset);

/* Reads the first `size` bytes of `path`, or all of a smaller file. Returns their count, or -1 with
 * errno. */
ssize_t ctk_storage_read_prefix(const char *path, void *buffer, size_t size);

/* Reads all of `path` into `*data`, which the caller frees. Its `*size` bytes are followed by a
 * null byte and by zeroed buffer padding. On failure `*data` is null and the result is
 * CTK_ERR_SYSTEM, CTK_ERR_MEMORY, or CTK_ERR_UNSUPPORTED if the file has more than `max_size`
 * bytes. */
[[nodiscard]] ctk_status ctk_storage_read_file(const char *path, size_t max_size, char **data,
                                               size_t *size, ctk_error *error);

#endif
