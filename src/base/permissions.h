/* The permissions that an output may have, given those of its inputs. */
#ifndef CTK_BASE_PERMISSIONS_H
#define CTK_BASE_PERMISSIONS_H

#include <limits.h>
#include <sys/types.h>

/* Who can read a file besides its owner, from the least to the most restrictive. */
enum ctk_access_level { CTK_ACCESS_ALL, CTK_ACCESS_GROUP, CTK_ACCESS_OWNER };

/* Who can read all of the inputs that have been added. */
struct ctk_read_access {
    enum ctk_access_level level;
    gid_t group; /* for CTK_ACCESS_GROUP */
    /* Real paths. The ancestors of `output_directory` also protect the output, so they are ignored
     * for an input. `last_input_directory` and its ancestors have already been added. */
    char output_directory[PATH_MAX], last_input_directory[PATH_MAX];
};

/* `output_directory` need not exist. */
void ctk_init_access(struct ctk_read_access *access, const char *output_directory);
/* Adds the file at `path` and the directories above it. A pipe or socket without a name restricts
 * nothing; a file that can't be examined restricts `access` to the owner. */
void ctk_add_input_access(struct ctk_read_access *access, const char *path);
/* As ctk_add_input_access, for an open file. */
void ctk_add_descriptor_access(struct ctk_read_access *access, int descriptor);

/* Returns the permission bits that the existing output at `path` must not have. They include the
 * group bits if its group differs from that of the inputs, or if it has an ACL. */
mode_t ctk_get_denied_mode(const struct ctk_read_access *access, const char *path);
/* Clears those bits. Failure is ignored, because some file systems have no permissions. */
void ctk_restrict_file(const struct ctk_read_access *access, const char *path);
/* Calls ctk_restrict_file for everything below the directory `path`. Returns false and sets errno
 * if a directory cannot be listed. */
[[nodiscard]] bool ctk_restrict_entries(const struct ctk_read_access *access, const char *path);

#endif
