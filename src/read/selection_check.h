/* Finds the names in a selection that match nothing, which are probably typing errors. */
#ifndef CTK_READ_SELECTION_CHECK_H
#define CTK_READ_SELECTION_CHECK_H

#include "filter/expression.h"
#include "read/trace_set.h"

/* A glob with a slash is matched against the path of the stream's first file, and any other against
 * that file's name. */
bool ctk_match_stream(const char *glob, const struct ctk_stream *stream);

/* Fails with CTK_ERR_ARGUMENT, and suggests a similar name, if a name in `selection` matches no
 * event class, stream, field or label. The glob lists of `selection` must not be null. `where` is
 * its expression, compiled for each selected class; or null. */
ctk_status ctk_check_selection(const struct ctk_trace_set *trace_set,
                               const ctk_selection *selection, const struct ctk_expression *where,
                               ctk_error *error);

#endif
