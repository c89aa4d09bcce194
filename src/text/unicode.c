#include "text/unicode.h"

#include "base/bits.h"

#include <ctfkit/common.h>

static bool is_scalar_value(uint32_t code_point)
{
    return code_point <= 0x10ffff && (code_point < 0xd800 || code_point > 0xdfff);
}

size_t ctk_utf8_decode(const char *bytes, size_t size, uint32_t *code_point)
{
    static const uint32_t min_code_points[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t leading_byte = (uint8_t)bytes[0];
    *code_point = leading_byte;
    if (leading_byte < 0x80)
        return 1;
    size_t length = leading_byte < 0xe0 ? 2 : leading_byte < 0xf0 ? 3 : 4;
    if (leading_byte < 0xc0 || leading_byte > 0xf7 || length > size)
        return 0;
    uint32_t value = leading_byte & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    *code_point = value;
    return value >= min_code_points[length] && is_scalar_value(value) ? length : 0;
}

char *ctk_utf8_encode(char *out, uint32_t code_point)
{
    if (code_point < 0x80) {
        *out++ = (char)code_point;
        return out;
    }
    if (!is_scalar_value(code_point))
        code_point = CTK_REPLACEMENT_CHARACTER;
    unsigned continuation_count = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80U >> continuation_count | code_point >> 6 * continuation_count);
    while (continuation_count--)
        *out++ = (char)(0x80 | (code_point >> 6 * continuation_count & 0x3f));
    return out;
}

char *ctk_convert_to_utf8(char *out, ctk_bytes units, ctk_encoding encoding)
{
    const char *bytes = units.data;
    const size_t size = units.size, unit_size = ctk_get_code_unit_size(encoding);
    const bool is_big_endian = ctk_is_big_endian(encoding);
    size_t offset = 0;
    while (size - offset >= unit_size) {
        /* Fast path: four ASCII characters at a time. */
        for (; unit_size == 2 && size - offset >= 8; offset += 8, out += 4) {
            uint64_t word = ctk_load_le64(bytes + offset);
            if (word & (is_big_endian ? 0x80ff80ff80ff80ff : 0xff80ff80ff80ff80))
                break;
            for (unsigned i = 0; i < 4; i++)
                out[i] = (char)(word >> (16 * i + 8 * is_big_endian));
        }
        if (size - offset < unit_size)
            break;
        uint32_t code_point = (uint32_t)ctk_load_bytes(bytes + offset, unit_size, is_big_endian);
        offset += unit_size;
        if (unit_size == 2 && code_point >> 10 == 0xd800 >> 10 && size - offset >= 2) {
            uint32_t low = (uint32_t)ctk_load_bytes(bytes + offset, 2, is_big_endian);
            if (low >> 10 == 0xdc00 >> 10) {
                code_point = 0x10000 + ((code_point & 0x3ff) << 10 | (low & 0x3ff));
                offset += 2;
            }
        }
        out = ctk_utf8_encode(out, code_point);
    }
    return offset < size ? ctk_utf8_encode(out, CTK_REPLACEMENT_CHARACTER) : out;
}

/* Returns the size of the character at the start of `bytes`, or 0 if it is invalid. */
static size_t get_character_size(const char *bytes, size_t size, ctk_encoding encoding)
{
    uint32_t code_point;
    size_t unit_size = ctk_get_code_unit_size(encoding);
    if (unit_size == 1)
        return ctk_utf8_decode(bytes, size, &code_point);
    if (size < unit_size)
        return 0;
    bool is_big_endian = ctk_is_big_endian(encoding);
    uint64_t first = ctk_load_bytes(bytes, unit_size, is_big_endian);
    if (first < 0xd800 || first > 0xdfff)
        return first <= 0x10ffff ? unit_size : 0;
    bool is_pair = unit_size == 2 && size >= 4 && first < 0xdc00 &&
                   ctk_load_bytes(bytes + 2, 2, is_big_endian) >> 10 == 0xdc00 >> 10;
    return is_pair ? 4 : 0;
}

ctk_bytes ctk_split_text_chunk(ctk_bytes *text, ctk_encoding encoding)
{
    constexpr size_t MAX_CHARACTER_SIZE = 4;
    size_t size = CTK_MIN(text->size, CTK_TEXT_CHUNK_SIZE),
           unit_size = ctk_get_code_unit_size(encoding);
    for (size_t overlap = unit_size; size < text->size && overlap < MAX_CHARACTER_SIZE;
         overlap += unit_size) {
        size_t start = size - overlap;
        if (get_character_size(text->data + start, text->size - start, encoding) > overlap) {
            size = start;
            break;
        }
    }
    ctk_bytes chunk = {text->data, size};
    *text = (ctk_bytes){text->data + size, text->size - size};
    return chunk;
}

bool ctk_is_valid_text(ctk_bytes text, ctk_encoding encoding)
{
    /* A word without these bits has only complete, valid characters: ASCII, or units below
     * 0x8000. */
    const uint64_t slow_path_mask = encoding == CTK_UTF8       ? 0x8080808080808080
                                    : encoding == CTK_UTF16_LE ? 0x8000800080008000
                                    : encoding == CTK_UTF16_BE ? 0x0080008000800080
                                                               : UINT64_MAX;
    for (size_t offset = 0, size; offset < text.size; offset += size) {
        size = sizeof slow_path_mask;
        if (text.size - offset < size || ctk_load_le64(text.data + offset) & slow_path_mask)
            size = get_character_size(text.data + offset, text.size - offset, encoding);
        if (!size)
            return false;
    }
    return true;
}

size_t ctk_get_printable_size(const char *bytes, size_t size)
{
    uint32_t code_point;
    size_t length = ctk_utf8_decode(bytes, size, &code_point);
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ? 0 : length;
}

char *ctk_escape_byte(char *out, char byte)
{
    static const char letters[128] = {
        ['\a'] = 'a', ['\b'] = 'b', ['\t'] = 't',  ['\n'] = 'n', ['\v'] = 'v',  ['\f'] = 'f',
        ['\r'] = 'r', [0x1b] = 'e', ['\\'] = '\\', ['"'] = '"',  ['\''] = '\'', ['?'] = '?',
    };
    uint8_t code = (uint8_t)byte;
    *out++ = '\\';
    if (code < sizeof letters && letters[code]) {
        *out++ = letters[code];
        return out;
    }
    *out++ = 'x';
    *out++ = "0123456789abcdef"[code >> 4];
    *out++ = "0123456789abcdef"[code & 15];
    return out;
}

void ctk_printable(char *buffer, size_t size, const char *text)
{
    if (!size)
        return;
    const char *end = text + strlen(text);
    while (text < end) {
        char escape[4];
        size_t printable_size = ctk_get_printable_size(text, (size_t)(end - text));
        size_t length =
            printable_size ? printable_size : (size_t)(ctk_escape_byte(escape, *text) - escape);
        if (length >= size)
            break;
        buffer = mempcpy(buffer, printable_size ? text : escape, length);
        size -= length;
        text += printable_size ? printable_size : 1;
    }
    *buffer = 0;
}

const char *ctk_arena_copy_printable(struct ctk_arena *arena, const char *text)
{
    size_t size = 4 * strlen(text) + 1;
    char *printable = CTK_NEW(arena, char, size);
    if (printable)
        ctk_printable(printable, size, text);
    return printable;
}
