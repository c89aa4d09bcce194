/* Text files and copies of the metadata among the streams of a trace. A real stream may be all text
 * too, so such a file is dropped only if it does not decode. Even then it counts as a corrupt
 * stream if it starts with a valid packet and its trace has no other file. */
#ifndef CTK_READ_NON_STREAM_FILES_H
#define CTK_READ_NON_STREAM_FILES_H

#include "read/trace_set.h"

/* Removes their streams from a trace set that is being opened, with a diagnostic for each. Returns
 * false if memory ran out. */
[[nodiscard]] bool ctk_drop_non_stream_files(struct ctk_trace_set *trace_set);

#endif
