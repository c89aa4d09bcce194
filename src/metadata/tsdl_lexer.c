/* The TSDL lexer. Its tokens are those of C (CTF 1.8, appendix C.1). The text is null-terminated
 * and has no other null byte, so scanning needs no bounds checks. */
#include "metadata/legacy_tsdl.h"
#include "text/unicode.h"

#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct keyword {
    const char *word;
    enum tsdl_keyword keyword;
} keywords[] = {
    /* Sorted, for bsearch. */
    {"_Bool", TSDL_C_TYPE},
    {"_Complex", TSDL_C_TYPE},
    {"_Imaginary", TSDL_C_TYPE},
    {"align", TSDL_ALIGN},
    {"callsite", TSDL_CALLSITE},
    {"char", TSDL_C_TYPE},
    {"clock", TSDL_CLOCK},
    {"const", TSDL_CONST},
    {"double", TSDL_C_TYPE},
    {"enum", TSDL_ENUM},
    {"env", TSDL_ENV},
    {"event", TSDL_EVENT},
    {"float", TSDL_C_TYPE},
    {"floating_point", TSDL_FLOATING_POINT},
    {"int", TSDL_C_TYPE},
    {"integer", TSDL_INTEGER_TYPE},
    {"long", TSDL_C_TYPE},
    {"short", TSDL_C_TYPE},
    {"signed", TSDL_C_TYPE},
    {"stream", TSDL_STREAM},
    {"string", TSDL_STRING_TYPE},
    {"struct", TSDL_STRUCT},
    {"trace", TSDL_TRACE},
    {"typealias", TSDL_TYPEALIAS},
    {"typedef", TSDL_TYPEDEF},
    {"unsigned", TSDL_C_TYPE},
    {"variant", TSDL_VARIANT},
    {"void", TSDL_C_TYPE},
};

static int compare_keyword(const void *word, const void *entry)
{
    const char *a = word, *b = ((const struct keyword *)entry)->word;
    return *a != *b ? *a - *b : strcmp(a, b);
}

enum tsdl_keyword ctk_tsdl_find_keyword(const char *word)
{
    const struct keyword *found =
        bsearch(word, keywords, CTK_COUNT(keywords), sizeof *keywords, compare_keyword);
    return found ? found->keyword : TSDL_NOT_KEYWORD;
}

/* Returns the value of a hexadecimal digit, or 16 for any other character. */
static unsigned get_digit_value(char character)
{
    unsigned decimal = (unsigned)character - '0', letter = ((unsigned)character | 0x20) - 'a';
    return decimal < 10 ? decimal : letter < 6 ? letter + 10 : 16;
}

bool ctk_tsdl_is_name_character(char character)
{
    return ((unsigned)character | 0x20) - 'a' < 26 || (unsigned)character - '0' < 10 ||
           character == '_';
}

static size_t get_position(const struct tsdl_parser *parser, const char *cursor)
{
    return (size_t)(cursor - parser->builder->text);
}

/* Records that the lexer reached the end of the text, so that any later failure may be due to
 * truncation. */
static void record_end_of_text(struct tsdl_parser *parser)
{
    parser->builder->complete_size = parser->declaration_start;
}

static const char *skip_whitespace_and_comments(struct tsdl_parser *parser, const char *cursor)
{
    for (;;) {
        if (*cursor == ' ' || (*cursor >= '\t' && *cursor <= '\r')) {
            cursor++;
        } else if (cursor[0] == '/' && cursor[1] == '/') {
            cursor += strcspn(cursor, "\r\n");
        } else if (cursor[0] == '/' && cursor[1] == '*') {
            const char *end = strstr(cursor + 2, "*/");
            if (!end) {
                record_end_of_text(parser);
                ctk_fail_invalid(parser->builder, get_position(parser, cursor),
                                 "the comment never ends");
            }
            cursor = end + 2;
        } else {
            return cursor;
        }
    }
}

static const char *lex_name(struct tsdl_parser *parser, const char *cursor,
                            struct tsdl_token *token)
{
    const char *end = cursor;
    while (ctk_tsdl_is_name_character(*end))
        end++;
    token->kind = TSDL_NAME;
    token->text = ctk_must_copy(&parser->builder->scratch, cursor, (size_t)(end - cursor));
    token->keyword = ctk_tsdl_find_keyword(token->text);
    return end;
}

static const char *lex_integer(struct tsdl_parser *parser, const char *cursor,
                               struct tsdl_token *token)
{
    unsigned base = *cursor != '0'              ? 10
                    : (cursor[1] | 0x20) == 'x' ? 16
                    : (cursor[1] | 0x20) == 'b' ? 2
                                                : 8;
    const char *digits = cursor += base == 16 || base == 2 ? 2 : 0;
    token->kind = TSDL_INTEGER;
    for (; get_digit_value(*cursor) < base; cursor++)
        if (ckd_mul(&token->integer, token->integer, base) ||
            ckd_add(&token->integer, token->integer, get_digit_value(*cursor)))
            ctk_fail_invalid(parser->builder, token->position,
                             "the integer needs more than 64 bits");
    bool has_digits = cursor > digits;
    cursor += strspn(cursor, "uUlL");
    if (!*cursor)
        record_end_of_text(parser);
    if (!has_digits || ctk_tsdl_is_name_character(*cursor) ||
        (*cursor == '.' && get_digit_value(cursor[1]) < 10))
        ctk_fail_invalid(parser->builder, token->position, "this is not an integer constant");
    return cursor;
}

/* `*cursor` points just past the backslash, and is advanced past the sequence. Returns the new end
 * of `out`. */
static char *decode_escape_sequence(struct tsdl_parser *parser, const char **cursor, char *out)
{
    static const char letters[] = "abfnrtv\\'\"?", characters[] = "\a\b\f\n\r\t\v\\'\"?";
    char letter = **cursor;
    bool is_octal = get_digit_value(letter) < 8, is_universal = letter == 'u' || letter == 'U';
    const char *digits = *cursor += !is_octal;
    uint32_t value = 0;
    if (is_octal || is_universal || letter == 'x') {
        unsigned base = is_octal ? 8 : 16;
        int max_digit_count = !is_universal ? 3 : letter == 'u' ? 4 : 8;
        while (*cursor - digits < max_digit_count && get_digit_value(**cursor) < base &&
               (is_universal || value * base <= 0xff))
            value = value * base + get_digit_value(*(*cursor)++);
    }
    if (*cursor > digits && is_universal)
        return ctk_utf8_encode(out, value);
    const char *simple_escape = strchr(letters, letter);
    if (*cursor == digits && !simple_escape)
        ctk_diagnose_metadata(parser->builder, CTK_TOLERATED_VIOLATION,
                              get_position(parser, digits - 2), "unknown escape sequence");
    *out = (char)(*cursor > digits ? (char)value
                  : simple_escape  ? characters[simple_escape - letters]
                                   : letter);
    return out + 1;
}

static const char *lex_quoted(struct tsdl_parser *parser, const char *cursor,
                              struct tsdl_token *token)
{
    char quote = *cursor++;
    const char *end = cursor;
    while (*end && *end != quote && *end != '\n')
        end += *end == '\\' && end[1] ? 2 : 1;
    if (!*end)
        record_end_of_text(parser);
    if (*end != quote)
        ctk_fail_invalid(parser->builder, token->position, "the closing quote is missing");

    char *text = ctk_must_copy(&parser->builder->scratch, cursor, (size_t)(end - cursor)),
         *out = text;
    while (cursor < end) {
        if (*cursor++ == '\\')
            out = decode_escape_sequence(parser, &cursor, out);
        else
            *out++ = cursor[-1];
    }
    *out = 0;
    token->kind = quote == '\'' && out == text + 1 ? TSDL_INTEGER : TSDL_STRING;
    token->text = text;
    token->integer = (uint8_t)*text;
    return end + 1;
}

static const char *lex_punctuation(struct tsdl_parser *parser, const char *cursor,
                                   struct tsdl_token *token)
{
    if (cursor[0] == ':' && cursor[1] == '=') {
        token->kind = TSDL_TYPE_ASSIGN;
        return cursor + 2;
    }
    if (cursor[0] == '.' && cursor[1] == '.' && cursor[2] == '.') {
        token->kind = TSDL_ELLIPSIS;
        return cursor + 3;
    }
    if (cursor[0] == '-' && cursor[1] == '>') {
        token->kind = '.';
        return cursor + 2;
    }
    uint32_t code_point;
    if (*cursor & 0x80 &&
        ctk_utf8_decode(cursor, parser->builder->size - token->position, &code_point))
        ctk_fail_invalid(parser->builder, token->position,
                         "U+%04" PRIX32
                         " can't stand outside a string; use plain spaces and quotes",
                         code_point);
    token->kind = (uint8_t)*cursor;
    return cursor + 1;
}

struct tsdl_token ctk_tsdl_peek_token(struct tsdl_parser *parser)
{
    const char *cursor =
        skip_whitespace_and_comments(parser, parser->builder->text + parser->token.end);
    struct tsdl_token token = {.position = get_position(parser, cursor)};
    cursor += cursor[0] == 'L' && (cursor[1] == '"' || cursor[1] == '\'');
    if (*cursor == '"' || *cursor == '\'')
        cursor = lex_quoted(parser, cursor, &token);
    else if (get_digit_value(*cursor) < 10)
        cursor = lex_integer(parser, cursor, &token);
    else if (ctk_tsdl_is_name_character(*cursor))
        cursor = lex_name(parser, cursor, &token);
    else if (*cursor)
        cursor = lex_punctuation(parser, cursor, &token);
    token.end = get_position(parser, cursor);
    /* Trailing dots may be a truncated ellipsis. */
    if (!cursor[*cursor == '.' ? strspn(cursor, ".") : 0] && token.kind != ';')
        record_end_of_text(parser);
    return token;
}

void ctk_tsdl_next_token(struct tsdl_parser *parser)
{
    parser->token = ctk_tsdl_peek_token(parser);
}

bool ctk_tsdl_accept_token(struct tsdl_parser *parser, int kind)
{
    if (parser->token.kind != kind)
        return false;
    ctk_tsdl_next_token(parser);
    return true;
}

bool ctk_tsdl_accept_keyword(struct tsdl_parser *parser, enum tsdl_keyword keyword)
{
    return parser->token.keyword == keyword && ctk_tsdl_accept_token(parser, TSDL_NAME);
}

void ctk_tsdl_fail_expected(struct tsdl_parser *parser, const char *expected)
{
    const struct tsdl_token *token = &parser->token;
    if (token->kind == TSDL_END)
        ctk_fail_invalid(parser->builder, token->position, "expected %s, but the metadata ends",
                         expected);
    ctk_fail_invalid(parser->builder, token->position, "expected %s, not %s`%.*s`", expected,
                     token->keyword ? "the keyword " : "",
                     (int)CTK_MIN(token->end - token->position, 40),
                     parser->builder->text + token->position);
}

void ctk_tsdl_expect_token(struct tsdl_parser *parser, int kind)
{
    if (!ctk_tsdl_accept_token(parser, kind))
        ctk_tsdl_fail_expected(
            parser, kind == TSDL_TYPE_ASSIGN ? "`:=`" : (char[]){'`', (char)kind, '`', 0});
}

void ctk_tsdl_report_empty_declaration(struct tsdl_parser *parser)
{
    ctk_legacy_defer_violation(parser, parser->token.position,
                               "this `;` ends an empty declaration");
}

void ctk_tsdl_increment_depth(struct tsdl_parser *parser)
{
    if (++parser->depth > CTK_MAX_NESTING + 1)
        ctk_fail_unsupported(parser->builder, parser->token.position,
                             "declarations nest deeper than the limit of %u", CTK_MAX_NESTING);
}
