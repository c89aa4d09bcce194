/* Names for output traces and their stream files. */
#ifndef CTK_WRITE_TRACE_PATH_H
#define CTK_WRITE_TRACE_PATH_H

#include "schema/schema.h"

#include <limits.h>

/* Whether a reader would treat a file of this name as a data stream of its directory. */
bool ctk_is_stream_name(const char *name);

/* Stores a relative path for a trace: LTTng's directory layout if the environment of `schema`
 * describes it, or else `name`, or else "trace". No component of the path starts with a dot. */
void ctk_format_trace_path(char path[PATH_MAX], const struct ctk_schema *schema, const char *name);

#endif
