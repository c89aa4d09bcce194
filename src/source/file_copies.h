/* Detects stream files that are byte-identical copies of others, such as a file manager creates. */
#ifndef CTK_SOURCE_FILE_COPIES_H
#define CTK_SOURCE_FILE_COPIES_H

#include "source/source.h"

/* `file_ranges` has one element for each file of `source`. Empties that of each copy, and adds a
 * warning for it. Returns false if memory runs out. */
[[nodiscard]] bool ctk_drop_file_copies(struct ctk_source *source, ctk_packet_ranges *file_ranges);

#endif
