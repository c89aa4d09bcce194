/* Chooses the final path of an output trace, and publishes the trace there once it is complete.
 * Until then it is in a staging directory of base/staging.h, so that a killed process leaves no
 * partial trace. */
#ifndef CTK_WRITE_STAGED_TRACE_H
#define CTK_WRITE_STAGED_TRACE_H

#include "base/permissions.h"
#include "base/staging.h"

#include <ctfkit/common.h>

/* Creates directory `path` and its parents, unless they exist. `access`, if not null, restricts
 * those that are created. Returns false and sets errno on failure. */
bool ctk_make_directories(const char *path, const struct ctk_read_access *access);

struct ctk_staged_trace {
    struct ctk_staging_directory directory;
    struct ctk_read_access access; /* the caller adds its inputs before publishing */
    char path[PATH_MAX];           /* where the caller writes the trace */
    char final_path[PATH_MAX];
    bool is_inside_final_path; /* `final_path` is an empty directory, which is not replaced */
    bool has_new_parent;       /* staging created the parent of `directory` */
};

/* Removes the staging directories that killed processes left in `directory` or its parent. */
void ctk_clean_destination(const char *directory);
/* Creates the staging directory for a trace at `relative_path` below `directory`, or if that is
 * null, at `directory` itself. In the first case the caller calls ctk_clean_destination, once for
 * all its traces. After a failure there is nothing to finish. */
ctk_status ctk_stage_trace(struct ctk_staged_trace *staging, const char *directory,
                           const char *relative_path, ctk_error *error);
/* If `status` is CTK_OK, moves the trace to `final_path`, to which a number is appended if that
 * exists. Always removes the staging directory. Returns the final status. */
ctk_status ctk_finish_staged_trace(struct ctk_staged_trace *staging, ctk_status status,
                                   ctk_error *error);

#endif
