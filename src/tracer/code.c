#include "tracer/code.h"

#include <ctype.h>
#include <string.h>

static void append_character(struct ctk_code *code, char character)
{
    CTK_MUST_RESERVE(ctk_get_code_allocator(code), code->text, code->text.count + 2);
    code->text.items[code->text.count++] = character;
    code->text.items[code->text.count] = 0;
}

void ctk_code_append_verbatim(struct ctk_code *code, const char *text)
{
    for (; text && *text; text++)
        append_character(code, *text);
}

void ctk_code_append_template(struct ctk_code *code, const char *text)
{
    for (; *text; text++) {
        if (!strchr("$^@", *text)) {
            append_character(code, *text);
            continue;
        }
        for (const char *prefix = code->configuration->prefix; *prefix; prefix++)
            append_character(code, (char)(*text == '^' ? toupper((uint8_t)*prefix) : *prefix));
        if (*text == '@')
            ctk_code_append_verbatim(code, code->stream->name);
    }
}

void ctk_code_append_line(struct ctk_code *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(nullptr, 0, format, arguments);
    va_end(arguments);
    char *line = CTK_MUST_NEW(ctk_get_code_allocator(code), char, size + 1);
    va_start(arguments, format);
    vsnprintf(line, size + 1, format, arguments);
    va_end(arguments);

    code->depth -= line[0] == '}';
    for (unsigned i = 0; i < code->depth; i++)
        ctk_code_append_verbatim(code, "    ");
    ctk_code_append_template(code, line);
    append_character(code, '\n');
    code->depth += size && line[size - 1] == '{';
}
