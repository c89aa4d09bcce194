#include "base/permissions.h"

#include "base/io.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

void ctk_init_access(struct ctk_read_access *access, const char *output_directory)
{
    access->level = CTK_ACCESS_ALL;
    access->group = 0;
    *access->last_input_directory = 0;
    if (!ctk_resolve_existing_prefix(output_directory, access->output_directory))
        *access->output_directory = 0;
}

/* Whether the file has an ACL in which some entry lacks `permission`, S_IROTH or S_IXOTH. */
static bool has_restrictive_acl(const char *path, mode_t permission)
{
    /* Linux's format, which is little-endian. */
    struct {
        uint32_t version;
        struct {
            uint16_t tag, permissions;
            uint32_t id;
        } entries[64];
    } acl;
    ssize_t size = getxattr(path, ACL_ATTRIBUTE, &acl, sizeof acl);
    if (size < 0)
        return errno == ERANGE;
    for (size_t i = 0; i < (size_t)size / sizeof *acl.entries; i++)
        if (!(le16toh(acl.entries[i].permissions) & permission))
            return true;
    return false;
}

static void add_permissions(struct ctk_read_access *access, const char *path,
                            const struct stat *status)
{
    mode_t other_bit = S_ISDIR(status->st_mode) ? S_IXOTH : S_IROTH, group_bit = other_bit << 3;
    bool is_group_only = !(status->st_mode & other_bit);
    if (!(status->st_mode & group_bit) || has_restrictive_acl(path, other_bit) ||
        (is_group_only && access->level == CTK_ACCESS_GROUP && access->group != status->st_gid)) {
        access->level = CTK_ACCESS_OWNER;
    } else if (is_group_only && access->level == CTK_ACCESS_ALL) {
        access->level = CTK_ACCESS_GROUP;
        access->group = status->st_gid;
    }
}

static bool is_within_directory(const char *path, const char *directory)
{
    size_t size = strlen(directory);
    return strncmp(path, directory, size) == 0 && (!path[size] || path[size] == '/');
}

/* Overwrites `real_path`. The root directory is an ancestor of every output. */
static void add_ancestors(struct ctk_read_access *access, char *real_path)
{
    char *slash = strrchr(real_path, '/');
    *slash = 0;
    char directory[PATH_MAX];
    memccpy(directory, real_path, 0, PATH_MAX);
    while (*real_path && !is_within_directory(access->output_directory, real_path) &&
           !is_within_directory(access->last_input_directory, real_path)) {
        struct stat status;
        if (stat(real_path, &status) == 0)
            add_permissions(access, real_path, &status);
        else
            access->level = CTK_ACCESS_OWNER;
        *strrchr(real_path, '/') = 0;
    }
    memccpy(access->last_input_directory, directory, 0, PATH_MAX);
}

void ctk_add_input_access(struct ctk_read_access *access, const char *path)
{
    if (access->level == CTK_ACCESS_OWNER)
        return;
    struct stat status;
    char real_path[PATH_MAX];
    bool exists = stat(path, &status) == 0;
    if (exists && realpath(path, real_path)) {
        add_permissions(access, real_path, &status);
        add_ancestors(access, real_path);
    } else if (!exists || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) {
        access->level = CTK_ACCESS_OWNER;
    }
}

void ctk_add_descriptor_access(struct ctk_read_access *access, int descriptor)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    ctk_add_input_access(access, path);
}

mode_t ctk_get_denied_mode(const struct ctk_read_access *access, const char *path)
{
    if (access->level == CTK_ACCESS_ALL)
        return 0;
    /* With an ACL, the group's bits are a mask for all named users and groups. */
    struct stat status;
    bool allows_group = access->level == CTK_ACCESS_GROUP && stat(path, &status) == 0 &&
                        status.st_gid == access->group &&
                        getxattr(path, ACL_ATTRIBUTE, nullptr, 0) < 0;
    return allows_group ? S_IRWXO : S_IRWXG | S_IRWXO;
}

void ctk_restrict_file(const struct ctk_read_access *access, const char *path)
{
    mode_t denied_mode = ctk_get_denied_mode(access, path);
    struct stat status;
    if (denied_mode && lstat(path, &status) == 0 && !S_ISLNK(status.st_mode) &&
        status.st_mode & denied_mode)
        chmod(path, status.st_mode & ALLPERMS & ~denied_mode);
}

bool ctk_restrict_entries(const struct ctk_read_access *access, const char *path)
{
    if (access->level == CTK_ACCESS_ALL)
        return true;
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    bool has_succeeded = true;
    for (const struct dirent *entry; has_succeeded && (entry = readdir(directory));) {
        char child[PATH_MAX];
        struct stat status;
        if (ctk_is_dot_entry(entry->d_name))
            continue;
        has_succeeded = ctk_join_path(child, path, entry->d_name) && lstat(child, &status) == 0 &&
                        (!S_ISDIR(status.st_mode) || ctk_restrict_entries(access, child));
        if (has_succeeded)
            ctk_restrict_file(access, child);
    }
    int error_number = errno;
    closedir(directory);
    errno = error_number;
    return has_succeeded;
}
