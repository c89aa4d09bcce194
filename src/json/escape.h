/* Escaping of JSON strings. Each function writes the content of a string, without its quotes, and
 * returns the end of its output. The caller reserves CTK_JSON_MAX_EXPANSION bytes for each byte of
 * input. */
#ifndef CTK_JSON_ESCAPE_H
#define CTK_JSON_ESCAPE_H

#include "base/scan.h"
#include "text/unicode.h"

/* The maximum output size of one input byte: that of \u001b. */
constexpr size_t CTK_JSON_MAX_EXPANSION = 6;

/* All modes escape the quote, the backslash and U+0000 to U+001F. */
enum ctk_json_escape_mode : uint8_t {
    /* Uses the short escapes, such as \n. Escapes DEL and the C1 controls too, so that a terminal
     * does not interpret them. An invalid UTF-8 byte becomes the character U+FFFD. */
    CTK_JSON_ESCAPE_DEFAULT,
    /* As the default, and escapes `<`, which could end an HTML script element. */
    CTK_JSON_ESCAPE_HTML_SCRIPT,
    /* For CTF 2 metadata. Writes controls as \u00XX, and copies DEL and the C1 controls. An invalid
     * UTF-8 byte becomes the escape sequence \ufffd. */
    CTK_JSON_ESCAPE_METADATA,
    /* For paths. Writes controls, including DEL and C1, as \u00XX. An invalid UTF-8 byte becomes an
     * unpaired surrogate, \udc80 to \udcff, as with Python's `surrogateescape` error handler. */
    CTK_JSON_ESCAPE_LOSSLESS,
};

/* `text` may contain null bytes and invalid UTF-8, and needs no padding. */
char *ctk_json_escape_text(char *out, ctk_bytes text, enum ctk_json_escape_mode mode);

/* Writes one Unicode scalar value in the default mode. */
char *ctk_json_escape_character(char *out, uint32_t code_point);

/* The vectorized form of ctk_json_escape_text in the default mode. Stops at the first null byte.
 * Both `text` and the reserved output must be followed by CTK_BUFFER_PADDING bytes. Returns false
 * if `text` is not valid UTF-8; otherwise advances `*position` to the end of the output. */
[[nodiscard]] CTK_INLINE bool ctk_json_try_escape_padded(char **position, ctk_bytes text)
{
    char *out = *position;
    for (const char *next = text.data, *end = next + text.size;;) {
        ctk_vector bytes = ctk_vector_load(next);
        memcpy(out, &bytes, sizeof bytes);
        size_t verbatim_size = ctk_vector_find_first(
            (ctk_vector)((bytes < ' ') | (bytes == '"') | (bytes == '\\') | (bytes == 0x7f)) |
            bytes);
        if (verbatim_size >= (size_t)(end - next)) {
            *position = out + (end - next);
            return true;
        }
        next += verbatim_size;
        out += verbatim_size;
        if (verbatim_size == sizeof bytes)
            continue;
        if (!*next) {
            *position = out;
            return true;
        }
        uint32_t code_point;
        size_t size = ctk_utf8_decode(next, (size_t)(end - next), &code_point);
        if (!size)
            return false;
        out = ctk_json_escape_character(out, code_point);
        next += size;
    }
}

#endif
