/* Limits on the file descriptors that stay open between reads. A file that gets none is opened for
 * each read; see ctk_storage_file. */
#ifndef CTK_STORAGE_DESCRIPTOR_BUDGET_H
#define CTK_STORAGE_DESCRIPTOR_BUDGET_H

#include <stddef.h>

/* Returns how many of `requested_count` descriptors the caller may keep open until it releases
 * them. All callers in a process share a quarter of RLIMIT_NOFILE, so that any number of readers
 * leaves the rest to the application. */
[[nodiscard]] size_t ctk_storage_reserve_descriptors(size_t requested_count);
void ctk_storage_release_descriptors(size_t count);

/* For a caller that cannot reserve because its file count is unknown: whether the newly opened
 * `descriptor` may stay open, which is so while half of RLIMIT_NOFILE is free. False for -1. */
bool ctk_storage_can_retain_descriptor(int descriptor);

#endif
