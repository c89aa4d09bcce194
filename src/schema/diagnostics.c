/* Errors and diagnostics that cite a line and column of the metadata text. */
#include "schema/builder.h"

#include <stdio.h>
#include <string.h>

/* Computing a line number scans the text, so the diagnostics of each severity are limited. */
constexpr unsigned MAX_DIAGNOSTIC_COUNT = 50;
/* The most bytes that an excerpt shows on each side of the position. */
constexpr size_t EXCERPT_SIZE_BEFORE = 60;
constexpr size_t EXCERPT_SIZE_AFTER = 40;

struct text_position {
    unsigned line, column;
    const char *line_start, *cursor;
};

static bool is_continuation_byte(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static unsigned count_characters(const char *begin, const char *end)
{
    unsigned count = 0;
    for (; begin < end; begin++)
        count += !is_continuation_byte(*begin);
    return count;
}

static struct text_position get_text_position(const struct ctk_builder *builder, size_t position)
{
    struct text_position location = {1, 1, builder->text,
                                     builder->text + CTK_MIN(position, builder->size)};
    for (;; location.line++) {
        const char *end =
            memchr(location.line_start, '\n', (size_t)(location.cursor - location.line_start));
        if (!end)
            break;
        location.line_start = end + 1;
    }
    location.column += count_characters(location.line_start, location.cursor);
    return location;
}

/* Copies `size` bytes as printable text. Tabs and record separators become spaces, to keep the
 * caret aligned. */
static void copy_printable(char *out, size_t capacity, const char *begin, size_t size)
{
    char raw[EXCERPT_SIZE_BEFORE + 1] = {};
    for (size_t i = 0; i < size; i++)
        raw[i] = (char)(begin[i] == '\t' || begin[i] == '\x1e' ? ' ' : begin[i]);
    ctk_printable(out, capacity, raw);
}

static void write_excerpt(ctk_error *error, struct text_position location)
{
    char before[2 * EXCERPT_SIZE_BEFORE], after[2 * EXCERPT_SIZE_AFTER];
    size_t size = CTK_MIN((size_t)(location.cursor - location.line_start), EXCERPT_SIZE_BEFORE);
    while (size && is_continuation_byte(*(location.cursor - size)))
        size--;
    copy_printable(before, sizeof before, location.cursor - size, size);
    copy_printable(after, sizeof after, location.cursor,
                   CTK_MIN(strcspn(location.cursor, "\r\n"), EXCERPT_SIZE_AFTER));
    if (*before || *after)
        snprintf(error->excerpt, sizeof error->excerpt, "%s%s\n%*s^", before, after,
                 (int)count_characters(before, strchr(before, 0)), "");
}

[[noreturn]] static void fail_at(struct ctk_builder *builder, ctk_status status, size_t position,
                                 const char *message)
{
    struct text_position location = get_text_position(builder, position);
    ctk_fail(builder->error, status, "%s:%u:%u: %s", builder->path, location.line, location.column,
             message);
    if (!builder->size)
        ctk_fail(builder->error, status, "%s: %s", builder->path, message);
    write_excerpt(builder->error, location);
    longjmp(builder->error_jump, (int)status);
}

#define FORMAT_MESSAGE(message, format)                                                            \
    char message[512];                                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(message, sizeof(message), format, arguments);                                        \
    va_end(arguments)

void ctk_fail_invalid(struct ctk_builder *builder, size_t position, const char *format, ...)
{
    FORMAT_MESSAGE(message, format);
    fail_at(builder, CTK_ERR_METADATA, position, message);
}

void ctk_fail_unsupported(struct ctk_builder *builder, size_t position, const char *format, ...)
{
    FORMAT_MESSAGE(message, format);
    fail_at(builder, CTK_ERR_UNSUPPORTED, position, message);
}

void ctk_diagnose_metadata(struct ctk_builder *builder, enum ctk_severity severity, size_t position,
                           const char *format, ...)
{
    unsigned count = ++builder->diagnostic_counts[severity];
    if (count > MAX_DIAGNOSTIC_COUNT)
        return;
    FORMAT_MESSAGE(message, format);
    struct text_position location = get_text_position(builder, position);
    bool is_warning = severity == CTK_LIKELY_MISTAKE || severity == CTK_SERIOUS_VIOLATION;
    ctk_add_diagnostic(builder->diagnostics,
                       (ctk_notice){.kind = is_warning ? CTK_NOTICE_WARNING : CTK_NOTICE_REMARK,
                                    .violation = severity >= CTK_TOLERATED_VIOLATION,
                                    .path = builder->path,
                                    .offset = CTK_NO_OFFSET,
                                    .line = location.line,
                                    .column = location.column},
                       "%s%s", message,
                       count == MAX_DIAGNOSTIC_COUNT ? "; later findings like it are not listed"
                                                     : "");
}
