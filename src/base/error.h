/* Errors, which stop an operation, and diagnostics, which do not. */
#ifndef CTK_BASE_ERROR_H
#define CTK_BASE_ERROR_H

#include "base/memory.h"

#include <ctfkit/common.h>
#include <inttypes.h>

/* Each fills in `error` and returns the status that it stores. Control characters in the message
 * are escaped. */
ctk_status ctk_fail(ctk_error *error, ctk_status status, const char *format, ...) CTK_PRINTF(3);
ctk_status ctk_fail_memory(ctk_error *error);
/* Stores errno, with the message "SUBJECT: STRERROR". The status is CTK_ERR_MEMORY for ENOMEM, and
 * otherwise CTK_ERR_SYSTEM. */
ctk_status ctk_fail_system(ctk_error *error, const char *subject);

/* A list of diagnostics that owns their messages, but not their paths. A zeroed list is empty. */
struct ctk_diagnostics {
    CTK_VECTOR(ctk_notice) list;
    struct ctk_arena messages;
    bool out_of_memory; /* sticky, so that callers can check once, at the end */
};

/* Initializers of ctk_notice, for the kinds that exist both with and without a violation. */
#define CTK_CORRUPTION .kind = CTK_NOTICE_DAMAGE, .violation = true
#define CTK_WARNED_VIOLATION .kind = CTK_NOTICE_WARNING, .violation = true
#define CTK_QUIET_VIOLATION .kind = CTK_NOTICE_REMARK, .violation = true

/* Appends `diagnostic` with a formatted message. Its `begin` and `end` become CTK_NO_TIME unless it
 * reports a loss. Sets `out_of_memory` on failure, as does ctk_diagnostics_append. */
void ctk_add_diagnostic(struct ctk_diagnostics *diagnostics, ctk_notice diagnostic,
                        const char *format, ...) CTK_PRINTF(3);
void ctk_diagnostics_append(struct ctk_diagnostics *diagnostics,
                            const struct ctk_diagnostics *others);
void ctk_diagnostics_clear(struct ctk_diagnostics *diagnostics);
void ctk_diagnostics_free(struct ctk_diagnostics *diagnostics);

/* Both do nothing if `listener` or its callback is null. */
void ctk_report_diagnostics(const ctk_listener *listener, const ctk_notice *diagnostics,
                            size_t count);
void ctk_report_progress(const ctk_listener *listener, uint64_t done, uint64_t total);

/* Text such as "1 byte" or "262,060 bytes". Use `.text` within the expression that calls
 * ctk_format_quantity. */
struct ctk_quantity {
    char text[64];
};
struct ctk_quantity ctk_format_quantity(uint64_t count, const char *noun);

#endif
