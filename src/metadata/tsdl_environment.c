/* TSDL's `env` blocks, and the array lengths that refer to their entries. */
#include "metadata/tsdl.h"

#include <string.h>

struct environment_value {
    struct tsdl_expression expression; /* of the first entry with its name */
    bool is_ambiguous;                 /* a later entry has another value */
    size_t first_use_position;         /* 0 if no length refers to it */
};

static void index_entry(struct tsdl_parser *parser, const char *name,
                        struct tsdl_expression expression)
{
    const struct ctk_jump_allocator *scratch = &parser->builder->scratch;
    struct environment_value *value = CTK_MUST_NEW(scratch, struct environment_value, 1);
    value->expression = expression;
    struct environment_value *first =
        ctk_map_must_insert_string(&parser->environment, scratch, name, value);
    if (!first || ctk_tsdl_are_expressions_equal(first->expression, expression))
        return;
    first->is_ambiguous = true;
    if (first->first_use_position)
        ctk_fail_invalid(parser->builder, first->first_use_position,
                         "the length `env.%s` is ambiguous: it has two different values", name);
}

static void parse_entries(struct tsdl_parser *parser, bool adds_to_schema)
{
    struct ctk_builder *builder = parser->builder;
    ctk_tsdl_next_token(parser);
    ctk_tsdl_expect_token(parser, '{');
    while (!ctk_tsdl_accept_token(parser, '}')) {
        const char *name = ctk_tsdl_parse_string(parser, ctk_tsdl_parse_expression(parser));
        ctk_tsdl_expect_token(parser, '=');
        struct tsdl_expression value = ctk_tsdl_parse_expression(parser);
        ctk_tsdl_expect_token(parser, ';');
        index_entry(parser, name, value);
        if (!adds_to_schema)
            continue;
        ctk_environment_entry entry = {name, nullptr, value.kind == TSDL_INTEGER};
        entry.value = entry.is_integer ? ctk_must_format(&builder->allocator, "%s",
                                                         ctk_format_integer(value.integer).text)
                                       : ctk_tsdl_parse_string(parser, value);
        CTK_MUST_PUSH(&builder->allocator, builder->schema->environment, entry);
    }
}

void ctk_tsdl_parse_environment(struct tsdl_parser *parser)
{
    parse_entries(parser, true);
}

/* Indexes the entries of the `env` blocks after the current declaration, without consuming them. */
static void index_later_blocks(struct tsdl_parser *parser)
{
    struct tsdl_parser lookahead = *parser;
    size_t complete_size = parser->builder->complete_size;
    lookahead.token.end = parser->declaration_start;
    lookahead.depth = 0;
    ctk_tsdl_next_token(&lookahead);
    for (int brace_depth = 0; lookahead.token.kind != TSDL_END;) {
        struct tsdl_token token = lookahead.token;
        if (!brace_depth && token.keyword == TSDL_ENV &&
            ctk_tsdl_peek_token(&lookahead).kind == '{') {
            parse_entries(&lookahead, false);
            continue;
        }
        brace_depth += (token.kind == '{') - (token.kind == '}');
        if (!brace_depth && token.kind == ';')
            lookahead.declaration_start = token.end;
        ctk_tsdl_next_token(&lookahead);
    }
    parser->environment = lookahead.environment;
    parser->builder->complete_size = complete_size;
}

uint64_t ctk_tsdl_get_environment_length(struct tsdl_parser *parser, struct tsdl_expression path)
{
    const char *name = path.text + strlen("env.");
    /* Afterward every entry is indexed, so the text is scanned at most once. */
    if (!ctk_map_find_string(&parser->environment, name))
        index_later_blocks(parser);
    struct environment_value *value = ctk_map_find_string(&parser->environment, name);
    if (!value || value->expression.kind != TSDL_INTEGER || value->expression.integer.is_negative)
        ctk_fail_invalid(parser->builder, path.position,
                         "`%s` is not an unsigned integer in the environment", path.text);
    if (value->is_ambiguous)
        ctk_fail_invalid(parser->builder, path.position,
                         "the length `%s` is ambiguous: it has two different values", path.text);
    if (value->expression.position > path.position)
        ctk_diagnose_metadata(parser->builder, CTK_SERIOUS_VIOLATION, path.position,
                              "`%s` is used before its declaration", path.text);
    if (!value->first_use_position)
        value->first_use_position = path.position;
    return value->expression.integer.bits;
}
