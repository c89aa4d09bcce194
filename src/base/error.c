#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ctk_status ctk_fail(ctk_error *error, ctk_status status, const char *format, ...)
{
    char unescaped[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(unescaped, sizeof unescaped, format, arguments);
    va_end(arguments);
    ctk_printable(error->message, sizeof error->message, unescaped);
    error->excerpt[0] = 0;
    error->system_error = 0;
    return error->status = status;
}

ctk_status ctk_fail_memory(ctk_error *error)
{
    return ctk_fail(error, CTK_ERR_MEMORY, "out of memory");
}

ctk_status ctk_fail_system(ctk_error *error, const char *subject)
{
    int error_number = errno;
    ctk_fail(error, error_number == ENOMEM ? CTK_ERR_MEMORY : CTK_ERR_SYSTEM, "%s: %s", subject,
             strerror(error_number));
    error->system_error = error_number;
    return error->status;
}

static void append_diagnostic(struct ctk_diagnostics *diagnostics, ctk_notice diagnostic,
                              const char *message)
{
    diagnostic.message = ctk_arena_copy(&diagnostics->messages, message, strlen(message));
    if (!diagnostic.message || !CTK_TRY_PUSH(nullptr, diagnostics->list, diagnostic))
        diagnostics->out_of_memory = true;
}

void ctk_add_diagnostic(struct ctk_diagnostics *diagnostics, ctk_notice diagnostic,
                        const char *format, ...)
{
    char unescaped[1024], message[sizeof unescaped];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(unescaped, sizeof unescaped, format, arguments);
    va_end(arguments);
    ctk_printable(message, sizeof message, unescaped);
    if (diagnostic.kind != CTK_NOTICE_DISCARDED_EVENTS &&
        diagnostic.kind != CTK_NOTICE_LOST_PACKETS)
        diagnostic.begin = diagnostic.end = CTK_NO_TIME;
    append_diagnostic(diagnostics, diagnostic, message);
}

void ctk_diagnostics_append(struct ctk_diagnostics *diagnostics,
                            const struct ctk_diagnostics *others)
{
    for (size_t i = 0; i < others->list.count; i++)
        append_diagnostic(diagnostics, others->list.items[i], others->list.items[i].message);
    diagnostics->out_of_memory |= others->out_of_memory;
}

void ctk_diagnostics_clear(struct ctk_diagnostics *diagnostics)
{
    diagnostics->list.count = 0;
    diagnostics->out_of_memory = false;
    ctk_arena_reset(&diagnostics->messages);
}

void ctk_diagnostics_free(struct ctk_diagnostics *diagnostics)
{
    free(diagnostics->list.items);
    ctk_arena_free(&diagnostics->messages);
    *diagnostics = (struct ctk_diagnostics){};
}

void ctk_report_diagnostics(const ctk_listener *listener, const ctk_notice *diagnostics,
                            size_t count)
{
    for (size_t i = 0; listener && listener->notice && i < count; i++)
        listener->notice(listener->context, &diagnostics[i]);
}

void ctk_report_progress(const ctk_listener *listener, uint64_t done, uint64_t total)
{
    if (listener && listener->progress)
        listener->progress(listener->context, done, total);
}

struct ctk_quantity ctk_format_quantity(uint64_t count, const char *noun)
{
    struct ctk_quantity result;
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    size_t size = 0;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            result.text[size++] = ',';
        result.text[size++] = digits[i];
    }
    snprintf(result.text + size, sizeof result.text - size, " %s%s", noun, count == 1 ? "" : "s");
    return result;
}
