/* The members of ctk_output, which <ctfkit/export.h> describes. */
#ifndef CTK_BASE_OUTPUT_H
#define CTK_BASE_OUTPUT_H

#include "base/permissions.h"
#include "base/staging.h"

#include <ctfkit/export.h>

struct ctk_output {
    struct ctk_read_access access;
    struct ctk_staging_directory staging;
    char given_path[PATH_MAX]; /* for messages */
    char path[PATH_MAX];       /* without symbolic links, if it existed */
    char staged_path[PATH_MAX];
    int descriptor; /* -1 for a directory */
    mode_t mode;    /* of a file, before `access` restricts it */
    bool is_directory, is_new_directory;
    bool was_empty;      /* the directory, before `staging` was created in it */
    bool is_staged;      /* `staging` exists; false for a pipe or device, and after publishing */
    bool is_provisional; /* published with owner-only access until ctk_output_finish */
    bool has_open_input; /* a reader may open further files while the output is written */
};

/* Returns CTK_ERR_ARGUMENT, with a message that the output's path is an input. */
ctk_status ctk_fail_output_is_input(const ctk_output *output, ctk_error *error);

#endif
