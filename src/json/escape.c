#include "json/escape.h"

constexpr uint32_t DELETE_CHARACTER = 0x7f;
constexpr uint32_t LAST_C1_CONTROL = 0x9f;
constexpr uint32_t FIRST_LOW_SURROGATE = 0xdc00;

static char *put_unicode_escape(char *out, uint32_t code_unit)
{
    *out++ = '\\';
    *out++ = 'u';
    for (int shift = 12; shift >= 0; shift -= 4)
        *out++ = "0123456789abcdef"[code_unit >> shift & 15];
    return out;
}

CTK_INLINE char *put_character(char *out, uint32_t code_point, enum ctk_json_escape_mode mode)
{
    static const char short_escapes[128] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                            ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    bool has_short_controls =
        mode == CTK_JSON_ESCAPE_DEFAULT || mode == CTK_JSON_ESCAPE_HTML_SCRIPT;
    if (code_point < sizeof short_escapes && short_escapes[code_point] &&
        (has_short_controls || code_point >= ' ')) {
        *out++ = '\\';
        *out++ = short_escapes[code_point];
        return out;
    }
    bool needs_escape = code_point < ' ' ||
                        (code_point >= DELETE_CHARACTER && code_point <= LAST_C1_CONTROL &&
                         mode != CTK_JSON_ESCAPE_METADATA) ||
                        (code_point == '<' && mode == CTK_JSON_ESCAPE_HTML_SCRIPT);
    return needs_escape ? put_unicode_escape(out, code_point) : ctk_utf8_encode(out, code_point);
}

static char *put_invalid_byte(char *out, uint8_t byte, enum ctk_json_escape_mode mode)
{
    if (mode == CTK_JSON_ESCAPE_LOSSLESS)
        return put_unicode_escape(out, FIRST_LOW_SURROGATE + byte);
    if (mode == CTK_JSON_ESCAPE_METADATA)
        return put_unicode_escape(out, CTK_REPLACEMENT_CHARACTER);
    return ctk_utf8_encode(out, CTK_REPLACEMENT_CHARACTER);
}

CTK_INLINE char *put_characters(char *out, ctk_bytes text, enum ctk_json_escape_mode mode)
{
    for (size_t offset = 0; offset < text.size;) {
        uint8_t byte = (uint8_t)text.data[offset];
        if (byte >= ' ' && byte < DELETE_CHARACTER && byte != '"' && byte != '\\' &&
            (mode == CTK_JSON_ESCAPE_DEFAULT || byte != '<')) {
            *out++ = (char)byte;
            offset++;
            continue;
        }
        uint32_t code_point;
        size_t size = ctk_utf8_decode(text.data + offset, text.size - offset, &code_point);
        out = size ? put_character(out, code_point, mode) : put_invalid_byte(out, byte, mode);
        offset += size ? size : 1;
    }
    return out;
}

char *ctk_json_escape_text(char *out, ctk_bytes text, enum ctk_json_escape_mode mode)
{
    /* Events use the default mode, so its loop is specialized. */
    return CTK_LIKELY(mode == CTK_JSON_ESCAPE_DEFAULT)
               ? put_characters(out, text, CTK_JSON_ESCAPE_DEFAULT)
               : put_characters(out, text, mode);
}

char *ctk_json_escape_character(char *out, uint32_t code_point)
{
    return put_character(out, code_point, CTK_JSON_ESCAPE_DEFAULT);
}
