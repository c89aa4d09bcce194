/* Converts the names in a trace to valid, unique names of tables, columns and files. */
#ifndef CTK_OUTPUT_TABLE_TABLE_NAMES_H
#define CTK_OUTPUT_TABLE_TABLE_NAMES_H

#include "base/jump_allocator.h"

/* A set of names, compared without ASCII case, which SQL and some file systems ignore. */
struct ctk_name_set {
    const struct ctk_jump_allocator *allocator;
    struct ctk_map suffixes; /* from a lowercase name to the last numeric suffix tried for it */
};

/* Adds `name`. Returns false if the set already has it. */
bool ctk_claim_name(struct ctk_name_set *names, const char *name);
/* Adds and returns the first of `name`, name_2, name_3 and so on that is not in the set. */
const char *ctk_claim_unique_name(struct ctk_name_set *names, const char *name);

/* Returns `name` if it is valid UTF-8, and otherwise a copy with C escape sequences. */
const char *ctk_make_utf8_name(const struct ctk_jump_allocator *allocator, const char *name);
/* Returns `name` as a file name without an extension, truncated if necessary. Path separators, `%`,
 * unprintable bytes and a leading `.` or `-` become %xx, so that the file is within its directory,
 * is not hidden, and is not parsed as a command-line option. */
const char *ctk_make_file_stem(const struct ctk_jump_allocator *allocator, const char *name);

#endif
