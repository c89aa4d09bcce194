#include "text/glob.h"

#include "text/unicode.h"

#include <string.h>

/* Added to a byte that is not valid UTF-8, so that it differs from every code point. */
static constexpr uint32_t INVALID_BYTE_BASE = 0x110000;

static inline uint32_t read_character(const char **position, size_t size)
{
    uint32_t character = (uint8_t)(*position)[0], code_point;
    size_t length = character < 0x80 ? 1 : ctk_utf8_decode(*position, size, &code_point);
    *position += length ? length : 1;
    return !length ? INVALID_BYTE_BASE + character : length > 1 ? code_point : character;
}

/* The size of 4 is safe, because decoding stops at the glob's null terminator. */
static inline uint32_t read_literal(const char **glob)
{
    *glob += (*glob)[0] == '\\' && (*glob)[1];
    return read_character(glob, 4);
}

/* `glob` points to a `[`. Returns the position after the `]`, or null if there is none. */
static const char *match_set(const char *glob, uint32_t character, bool *is_match)
{
    bool is_negated = glob[1] == '!' || glob[1] == '^', is_listed = false;
    const char *first = glob + 1 + is_negated;
    for (glob = first; *glob != ']' || glob == first;) {
        if (!*glob)
            return nullptr;
        uint32_t lower = read_literal(&glob), upper = lower;
        if (glob[0] == '-' && glob[1] && glob[1] != ']') {
            glob++;
            upper = read_literal(&glob);
        }
        is_listed |= lower <= character && character <= upper;
    }
    *is_match = is_listed != is_negated;
    return glob + 1;
}

/* Advances `*glob` past one element other than `*`, and returns whether it matches `character`. */
static inline bool match_element(const char **glob, uint32_t character)
{
    bool is_match = true;
    const char *element_end = **glob == '?'   ? *glob + 1
                              : **glob == '[' ? match_set(*glob, character, &is_match)
                                              : nullptr;
    if (!element_end)
        return **glob && read_literal(glob) == character;
    *glob = element_end;
    return is_match;
}

bool ctk_match_glob(const char *glob, ctk_bytes text)
{
    /* Backtracking to the most recent `*` is sufficient, so no pattern takes exponential time. */
    const char *after_star = nullptr, *retry_position = nullptr;
    for (const char *position = text.data, *end = position + text.size; position < end;) {
        if (*glob == '*') {
            after_star = ++glob;
            retry_position = position;
            if (!*glob)
                return true;
        } else if (!match_element(&glob, read_character(&position, (size_t)(end - position)))) {
            if (!after_star)
                return false;
            read_character(&retry_position, (size_t)(end - retry_position));
            glob = after_star;
            position = retry_position;
        }
    }
    return !glob[strspn(glob, "*")];
}

bool ctk_match_name_or_glob(const char *glob, const char *name)
{
    return strcmp(glob, name) == 0 || ctk_match_glob(glob, (ctk_bytes){name, strlen(name)});
}
