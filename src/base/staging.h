/* The private, hidden directory in which an output is written until it is complete. The writer
 * holds a file lock in it, which the kernel releases when the process ends for any reason. An
 * unlocked staging directory is therefore abandoned. */
#ifndef CTK_BASE_STAGING_H
#define CTK_BASE_STAGING_H

#include <limits.h>

/* The thread that creates it must also remove it, and its address must not change in between. */
struct ctk_staging_directory {
    char path[PATH_MAX];
    int lock_descriptor;
    struct ctk_staging_directory *volatile next;
};

/* Leaves NAME_MAX bytes of `staging->path` unused. Returns false and sets errno on failure. */
[[nodiscard]] bool ctk_create_staging(struct ctk_staging_directory *staging, const char *parent);
/* Removes the directory and its remaining content. */
void ctk_remove_staging(struct ctk_staging_directory *staging);
/* Removes this user's staging directories in `parent` whose lock no process holds. */
void ctk_remove_abandoned_staging(const char *parent);

/* Moves the entries of directory `from` into directory `to`, with signals blocked: all of them, or
 * none if a name exists or a rename fails. `last_name`, if not null, is moved after the others.
 * Returns false and sets errno on failure. */
[[nodiscard]] bool ctk_move_entries(const char *from, const char *to, const char *last_name);

#endif
