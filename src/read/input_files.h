/* The permissions of a reader's input files. */
#ifndef CTK_READ_INPUT_FILES_H
#define CTK_READ_INPUT_FILES_H

#include "base/permissions.h"

#include <ctfkit/reader.h>

/* How many of each kind of input have been visited. A reader only appends to them. */
struct ctk_input_position {
    size_t trace_count, file_count, channel_count;
};

/* Adds the inputs from `position` on to `access`, and advances `position`. With a key, whose file
 * is unknown, only the owner has access. */
void ctk_add_reader_access(struct ctk_read_access *access, const ctk_reader *reader,
                           struct ctk_input_position *position);

#endif
