/* UTF-8, UTF-16 and UTF-32. Strings in traces are short, numerous and often invalid, so they are
 * converted here, one code point at a time, instead of through iconv. */
#ifndef CTK_TEXT_UNICODE_H
#define CTK_TEXT_UNICODE_H

#include "base/memory.h"

#include <ctfkit/event.h>

#define CTK_REPLACEMENT_CHARACTER 0xfffd

static inline size_t ctk_get_code_unit_size(ctk_encoding encoding)
{
    return encoding == CTK_UTF8 ? 1 : encoding <= CTK_UTF16_LE ? 2 : 4;
}

static inline bool ctk_is_big_endian(ctk_encoding encoding)
{
    return encoding == CTK_UTF16_BE || encoding == CTK_UTF32_BE;
}

/* Decodes the sequence at the start of `bytes`; `size` is at least 1. Returns its size, or 0 if it
 * is not well-formed. */
size_t ctk_utf8_decode(const char *bytes, size_t size, uint32_t *code_point);
/* Writes up to 4 bytes, and returns their end. An invalid `code_point` becomes U+FFFD. */
char *ctk_utf8_encode(char *out, uint32_t code_point);
/* Converts UTF-16 or UTF-32, with U+FFFD for each invalid unit, and returns the end of the result.
 * `out` needs 2 * `units.size` + 4 bytes. */
char *ctk_convert_to_utf8(char *out, ctk_bytes units, ctk_encoding encoding);
bool ctk_is_valid_text(ctk_bytes text, ctk_encoding encoding);

/* Long text is formatted in chunks of up to this many bytes, to bound the output buffer. */
#define CTK_TEXT_CHUNK_SIZE ((size_t)256 << 10)

/* Removes a chunk from the start of `text` and returns it. Never splits a valid character. */
ctk_bytes ctk_split_text_chunk(ctk_bytes *text, ctk_encoding encoding);

/* Returns the size of the UTF-8 character at the start of `bytes`, or 0 if it is invalid or a
 * control character. */
size_t ctk_get_printable_size(const char *bytes, size_t size);
/* Writes the C escape sequence for `byte`, of up to 4 bytes, and returns its end. */
char *ctk_escape_byte(char *out, char byte);

/* Returns a copy of `text` that is escaped as by ctk_printable, or null if memory runs out. */
const char *ctk_arena_copy_printable(struct ctk_arena *arena, const char *text);

#endif
