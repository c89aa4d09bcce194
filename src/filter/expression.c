/* A recursive descent parser for this grammar:
 *
 *   expression  = conjunction { "||" conjunction }
 *   conjunction = term { "&&" term }
 *   term        = "!" term | "(" expression ")" | comparison
 *   comparison  = operand [ "&" number ] [ operator operand | "in" "(" operand { "," operand } ")"
 * ] operand     = path | "@" name | number | string | "true" | "false" | "inf" path        = name {
 * "." name | "[" number "]" } */
#include "filter/expression.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

constexpr unsigned NOT_EQUAL = CTK_LESS | CTK_GREATER | CTK_UNORDERED;

/* The right operand of a comparison without an operator. It is recognized by its address. */
static const char IMPLICIT_ZERO[] = "0";

struct parser {
    const struct ctk_jump_allocator *allocator;
    const char *text, *position;
    ctk_error *error;
    unsigned depth;
};

[[noreturn]] static void fail_expected(const struct parser *parser, const char *expected)
{
    int column = (int)(parser->position - parser->text);
    ctk_fail(parser->error, CTK_ERR_ARGUMENT, "--where: column %d: expected %s", column + 1,
             expected);
    char printable_text[200];
    ctk_printable(printable_text, sizeof printable_text, parser->text);
    if (column < 160)
        snprintf(parser->error->excerpt, sizeof parser->error->excerpt, "%s\n%*s^", printable_text,
                 column, "");
    longjmp(*parser->allocator->target, CTK_ERR_ARGUMENT);
}

static void skip_whitespace(struct parser *parser)
{
    parser->position += strspn(parser->position, " \t\r\n");
}

/* Skips whitespace, and then `token` if it is next. Returns whether it was. */
static bool accept_token(struct parser *parser, const char *token)
{
    skip_whitespace(parser);
    size_t size = strncmp(parser->position, token, strlen(token)) == 0 ? strlen(token) : 0;
    parser->position += size;
    return size > 0;
}

/* In a glob, a backslash is retained for the matcher, unless it precedes the quote, `n`, `r` or
 * `t`. */
static const char *parse_quoted(struct parser *parser, bool is_glob)
{
    char quote = *parser->position++,
         *text = CTK_MUST_NEW(parser->allocator, char, strlen(parser->position) + 1), *out = text;
    for (; *parser->position != quote; parser->position++) {
        if (!*parser->position)
            fail_expected(parser, "a closing quote");
        const char *escape_letters = "nrt",
                   *escaped = parser->position[0] == '\\' && parser->position[1]
                                  ? ++parser->position
                                  : nullptr;
        const char *escape = escaped ? strchr(escape_letters, *escaped) : nullptr;
        if (escaped && is_glob && !escape && *escaped != quote)
            *out++ = '\\';
        *out++ = (char)(escape ? "\n\r\t"[escape - escape_letters] : *parser->position);
    }
    parser->position++;
    return text;
}

/* Not inlined, to keep its large locals out of the recursive functions. */
static CTK_NOINLINE void parse_number(struct parser *parser, struct ctk_operand *operand)
{
    bool has_minus = *parser->position == '-';
    const char *digits = parser->position + has_minus;
    char *integer_end, *float_end;
    errno = 0;
    uint64_t magnitude =
        strtoull(digits, &integer_end, digits[0] == '0' && (digits[1] | 0x20) == 'x' ? 16 : 10);
    bool fits_64_bits = !errno && (!has_minus || magnitude <= CTK_SIGN_BIAS);
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
    if (!c_locale)
        ctk_jump_out_of_memory(parser->allocator);
    double float_value = strtod_l(parser->position, &float_end, c_locale);
    freelocale(c_locale);
    if (float_end == parser->position || isalpha((uint8_t)*float_end))
        fail_expected(parser, "a number");
    size_t size = (size_t)(float_end - parser->position);
    struct ctk_bits bits;
    struct ctk_wide exact;
    if (!fits_64_bits && float_end == integer_end) {
        /* A float would be rounded, and would then compare equal to other integers. */
        if (!ctk_parse_wide_integer(&bits, parser->position, size))
            fail_expected(parser, "a shorter whole number, or a float such as 1e20");
        operand->big_integer = ctk_must_copy(parser->allocator, &bits, sizeof bits);
    } else if (float_end != integer_end && ctk_parse_wide_real(&exact, parser->position, size)) {
        ctk_wide_round_to_float(&exact, &bits, 128);
        operand->binary128 = ctk_must_copy(parser->allocator, &bits, sizeof bits);
    }
    parser->position = float_end;
    operand->number = (struct ctk_number){.is_float = float_end != integer_end,
                                          .integer = {.bits = has_minus ? -magnitude : magnitude,
                                                      .is_negative = has_minus && magnitude},
                                          .float_value = float_value};
}

static const char *parse_name(struct parser *parser)
{
    if (*parser->position == '`')
        return parse_quoted(parser, false);
    const char *begin = parser->position;
    while (isalnum((uint8_t)*parser->position) || *parser->position == '_' ||
           *parser->position & 0x80)
        parser->position++;
    if (parser->position == begin)
        fail_expected(parser, "a field, a number or a string");
    return ctk_must_copy(parser->allocator, begin, (size_t)(parser->position - begin));
}

static void parse_path(struct parser *parser, struct ctk_operand *operand)
{
    struct ctk_path_segment segment = {parse_name(parser)};
    for (;;) {
        if (*parser->position == '.' && parser->position++) {
            segment.names = ctk_must_format(parser->allocator, "%s%s%s", segment.names,
                                            *segment.names ? "." : "", parse_name(parser));
            continue;
        }
        segment.has_index = *parser->position == '[' && parser->position++;
        if (segment.has_index) {
            struct ctk_operand index = {};
            parse_number(parser, &index);
            if (index.number.is_float || index.number.integer.is_negative || index.big_integer ||
                !accept_token(parser, "]"))
                fail_expected(parser, "an index from 0, and `]`");
            segment.index = index.number.integer.bits;
        }
        CTK_MUST_PUSH(parser->allocator, operand->path, segment);
        if (!segment.has_index)
            return;
        segment = (struct ctk_path_segment){""};
    }
}

static void parse_derived_field(struct parser *parser, struct ctk_operand *operand)
{
    parser->position++;
    const char *name = ctk_must_format(parser->allocator, "@%s", parse_name(parser));
    operand->derived = ctk_find_derived_field(name, parser->error);
    if (!operand->derived)
        longjmp(*parser->allocator->target, CTK_ERR_ARGUMENT);
}

static struct ctk_operand parse_operand(struct parser *parser, bool is_glob)
{
    skip_whitespace(parser);
    const char *begin = parser->position;
    if (*begin == '"' || *begin == '\'')
        return (struct ctk_operand){CTK_OPERAND_TEXT, parse_quoted(parser, is_glob)};
    if (is_glob)
        fail_expected(parser, "a pattern in quotes");
    struct ctk_operand operand = {isdigit((uint8_t)*begin) || *begin == '-' || *begin == '.'
                                      ? CTK_OPERAND_NUMBER
                                      : CTK_OPERAND_FIELD};
    if (operand.kind == CTK_OPERAND_NUMBER)
        parse_number(parser, &operand);
    else if (*begin == '@')
        parse_derived_field(parser, &operand);
    else
        parse_path(parser, &operand);
    operand.text = ctk_must_copy(parser->allocator, begin, (size_t)(parser->position - begin));
    if (strcmp(operand.text, "true") == 0 || strcmp(operand.text, "false") == 0)
        operand = (struct ctk_operand){CTK_OPERAND_NUMBER, operand.text,
                                       .number.integer.bits = *begin == 't'};
    if (strcmp(operand.text, "inf") == 0)
        operand = (struct ctk_operand){
            CTK_OPERAND_NUMBER, operand.text, {.is_float = true, .float_value = INFINITY}};
    return operand;
}

static void parse_mask(struct parser *parser, struct ctk_operand *operand)
{
    skip_whitespace(parser);
    if (parser->position[0] != '&' || parser->position[1] == '&')
        return;
    parser->position++;
    skip_whitespace(parser);
    const char *begin = parser->position;
    struct ctk_operand mask = parse_operand(parser, false);
    if (mask.kind != CTK_OPERAND_NUMBER || mask.number.is_float || mask.big_integer) {
        parser->position = begin;
        fail_expected(parser, "a whole number of up to 64 bits after `&`, or `&&`");
    }
    operand->has_mask = true;
    operand->mask = mask.number.integer.bits;
}

/* Makes `node`, which has its left operand, a disjunction of equalities. */
static void parse_value_list(struct parser *parser, struct ctk_expression *node)
{
    const char *closer = accept_token(parser, "(")   ? ")"
                         : accept_token(parser, "[") ? "]"
                                                     : nullptr;
    if (!closer)
        fail_expected(parser, "a list such as (1, 2) after `in`");
    struct ctk_expression equality = {
        .kind = CTK_EXPRESSION_COMPARISON, .outcomes = CTK_EQUAL, .left = node->left};
    *node = (struct ctk_expression){.kind = CTK_EXPRESSION_OR};
    do {
        equality.right = parse_operand(parser, false);
        CTK_MUST_PUSH(parser->allocator, node->terms,
                      ctk_must_copy(parser->allocator, &equality, sizeof equality));
    } while (accept_token(parser, ","));
    if (!accept_token(parser, closer))
        fail_expected(parser, "`,` or the end of the list");
}

/* Parses what follows the left operand of `node`, if anything does. */
static void parse_operator(struct parser *parser, struct ctk_expression *node)
{
    static const struct {
        const char *token;
        unsigned outcomes;
    } operators[] = {{"==", CTK_EQUAL},
                     {"!=", NOT_EQUAL},
                     {"<=", CTK_LESS | CTK_EQUAL},
                     {">=", CTK_GREATER | CTK_EQUAL},
                     {"<", CTK_LESS},
                     {">", CTK_GREATER},
                     {"=", CTK_EQUAL},
                     {"~", CTK_EQUAL},
                     {"!~", NOT_EQUAL}};
    if (node->left.kind == CTK_OPERAND_FIELD && accept_token(parser, "in")) {
        parse_value_list(parser, node);
        return;
    }
    size_t i = 0;
    while (i < CTK_COUNT(operators) && !accept_token(parser, operators[i].token))
        i++;
    if (i < CTK_COUNT(operators)) {
        node->kind =
            strchr(operators[i].token, '~') ? CTK_EXPRESSION_GLOB : CTK_EXPRESSION_COMPARISON;
        node->outcomes = operators[i].outcomes;
        node->right = parse_operand(parser, node->kind == CTK_EXPRESSION_GLOB);
    }
}

static void parse_comparison(struct parser *parser, struct ctk_expression *node)
{
    skip_whitespace(parser);
    const char *begin = parser->position;
    /* Without an operator, the comparison is `!= 0`. */
    *node = (struct ctk_expression){.kind = CTK_EXPRESSION_COMPARISON,
                                    .outcomes = NOT_EQUAL,
                                    .left = parse_operand(parser, false),
                                    .right = {.kind = CTK_OPERAND_NUMBER, .text = IMPLICIT_ZERO}};
    if (node->left.kind == CTK_OPERAND_FIELD)
        parse_mask(parser, &node->left);
    parse_operator(parser, node);
    if (node->kind == CTK_EXPRESSION_OR)
        return;
    if (node->kind == CTK_EXPRESSION_COMPARISON && node->left.kind != CTK_OPERAND_FIELD) {
        /* Move the field to the left, which exchanges CTK_LESS and CTK_GREATER. */
        struct ctk_operand literal = node->left;
        node->left = node->right;
        node->right = literal;
        node->outcomes = (node->outcomes & (CTK_EQUAL | CTK_UNORDERED)) |
                         (node->outcomes & CTK_LESS) << 2 | (node->outcomes & CTK_GREATER) >> 2;
    }
    if (node->left.kind == CTK_OPERAND_FIELD)
        return;
    parser->position = begin;
    fail_expected(parser, node->kind == CTK_EXPRESSION_GLOB ? "a field before `~`"
                                                            : "a field in this comparison");
}

static struct ctk_expression *parse_list(struct parser *parser, bool is_disjunction);

static struct ctk_expression *parse_term(struct parser *parser)
{
    if (++parser->depth > CTK_MAX_NESTING)
        fail_expected(parser, "less nesting");
    struct ctk_expression *node = CTK_MUST_NEW(parser->allocator, struct ctk_expression, 1);
    if (accept_token(parser, "!")) {
        node->kind = CTK_EXPRESSION_NOT;
        CTK_MUST_PUSH(parser->allocator, node->terms, parse_term(parser));
    } else if (accept_token(parser, "(")) {
        node = parse_list(parser, true);
        if (!accept_token(parser, ")"))
            fail_expected(parser, "`)`");
        /* As in C, `(flags & 3) == 1` compares the masked value. */
        if (node->left.has_mask && node->right.text == IMPLICIT_ZERO)
            parse_operator(parser, node);
    } else {
        parse_comparison(parser, node);
    }
    parser->depth--;
    return node;
}

static struct ctk_expression *parse_list(struct parser *parser, bool is_disjunction)
{
    struct ctk_expression *node = CTK_MUST_NEW(parser->allocator, struct ctk_expression, 1);
    node->kind = is_disjunction ? CTK_EXPRESSION_OR : CTK_EXPRESSION_AND;
    do
        CTK_MUST_PUSH(parser->allocator, node->terms,
                      is_disjunction ? parse_list(parser, false) : parse_term(parser));
    while (accept_token(parser, is_disjunction ? "||" : "&&"));
    return node->terms.count == 1 ? node->terms.items[0] : node;
}

struct ctk_expression *ctk_parse_expression(const struct ctk_jump_allocator *allocator,
                                            const char *text, ctk_error *error)
{
    struct parser parser = {.allocator = allocator, .text = text, .position = text, .error = error};
    struct ctk_expression *root = parse_list(&parser, true);
    if (*parser.position)
        fail_expected(&parser, "an operator, such as `==`, `~`, `&&` or `||`");
    return root;
}

bool ctk_uses_derived_fields(const struct ctk_expression *expression)
{
    bool is_used = expression->left.derived || expression->right.derived;
    for (size_t i = 0; !is_used && i < expression->terms.count; i++)
        is_used = ctk_uses_derived_fields(expression->terms.items[i]);
    return is_used;
}
