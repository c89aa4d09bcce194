/* Translates the types of legacy TSDL to field classes. */
#include "metadata/legacy_tsdl.h"

#include <string.h>

const struct ctk_field_class *ctk_legacy_parse_enum_container(struct tsdl_parser *parser)
{
    size_t position = parser->token.position;
    if (!ctk_tsdl_accept_token(parser, '<'))
        return nullptr;
    ctk_legacy_record_syntax(parser, position, "`enum <…>`", "`enum : TYPE`");
    const struct ctk_field_class *container =
        parser->token.kind == TSDL_NAME
            ? ctk_tsdl_parse_type(parser)
            : ctk_tsdl_create_integer(
                  parser, CTK_UNSIGNED,
                  ctk_tsdl_parse_unsigned(parser, ctk_tsdl_parse_expression(parser)), position);
    ctk_tsdl_expect_token(parser, '>');
    return container;
}

/* Member names are indexed on demand, because a length rarely has the same name as a type. */
static bool is_field_name(struct tsdl_parser *parser, const char *name)
{
    while (parser->unindexed_compounds.count) {
        const struct ctk_field_class *compound =
            parser->unindexed_compounds.items[--parser->unindexed_compounds.count];
        for (size_t i = 0; i < compound->members.count; i++)
            ctk_map_must_insert_string(&parser->field_names, &parser->builder->scratch,
                                       compound->members.items[i].name, compound);
    }
    return ctk_tsdl_find_visible_member(parser, name) ||
           ctk_map_find_string(&parser->field_names, name);
}

static bool is_at_length_type(struct tsdl_parser *parser)
{
    struct tsdl_token token = parser->token;
    if (token.kind != TSDL_NAME || token.keyword)
        return (token.keyword == TSDL_INTEGER_TYPE || token.keyword >= TSDL_CONST) &&
               !ctk_tsdl_find_visible_member(parser, token.text);
    return (ctk_tsdl_find_type(parser, token.text, token.position) ||
            ctk_tsdl_create_stdint_type(parser, token.text, token.position)) &&
           ctk_tsdl_peek_token(parser).kind != '.' && !is_field_name(parser, token.text);
}

const struct ctk_field_class *ctk_legacy_parse_length_type(struct tsdl_parser *parser)
{
    size_t position = parser->token.position;
    if (!is_at_length_type(parser))
        return nullptr;
    const struct ctk_field_class *type = ctk_tsdl_parse_type(parser);
    if (!ctk_is_integer(type) || type->mappings)
        ctk_fail_invalid(parser->builder, position, "the type of a length must be an integer");
    ctk_legacy_record_syntax(parser, position, "a type as a length",
                             "the name of an earlier field");
    /* A negative length decodes as an unsigned value that exceeds the packet. */
    struct ctk_field_class *length = ctk_tsdl_copy_type(parser, type, position);
    length->kind = CTK_UNSIGNED;
    length->is_character = false;
    return length;
}

static void add_sequence_with_length(struct tsdl_parser *parser, struct ctk_field_class *structure,
                                     struct ctk_member member, const char *length_name)
{
    struct ctk_builder *builder = parser->builder;
    struct ctk_field_class *sequence =
        ctk_tsdl_copy_type(parser, member.field_class, member.field_class->position);
    ctk_add_member(builder, structure,
                   (struct ctk_member){length_name, .field_class = sequence->length_class});
    ctk_set_sibling_location(builder, sequence, length_name);
    sequence->length_class = nullptr;
    member.field_class = sequence;
    ctk_add_member(builder, structure, member);
}

const struct ctk_field_class *ctk_legacy_wrap_sequence(struct tsdl_parser *parser,
                                                       const struct ctk_field_class *type)
{
    if (!type->length_class)
        return type;
    struct ctk_field_class *structure =
        ctk_create_field_class(parser->builder, CTK_STRUCTURE, type->position);
    add_sequence_with_length(parser, structure, (struct ctk_member){"value", .field_class = type},
                             "length");
    return ctk_finish_field_class(parser->builder, structure);
}

void ctk_legacy_add_length_fields(struct tsdl_parser *parser, struct ctk_field_class *compound)
{
    struct ctk_builder *builder = parser->builder;
    CTK_MUST_PUSH(&builder->scratch, parser->unindexed_compounds, compound);
    if (!parser->has_legacy_syntax)
        return;
    const struct ctk_field_class declared = *compound;
    memset(&compound->members, 0, sizeof compound->members);
    compound->by_source_name = (struct ctk_map){};
    for (size_t i = 0; i < declared.members.count; i++) {
        struct ctk_member member = declared.members.items[i];
        if (compound->kind == CTK_VARIANT)
            member.field_class = ctk_legacy_wrap_sequence(parser, member.field_class);
        if (!member.field_class->length_class) {
            ctk_add_member(builder, compound, member);
            continue;
        }
        const char *name = ctk_must_format(&builder->allocator, "%s_length", member.name);
        for (unsigned suffix = 2; ctk_find_member(&declared, name); suffix++)
            name = ctk_must_format(&builder->allocator, "%s_length_%u", member.name, suffix);
        add_sequence_with_length(parser, compound, member, name);
    }
}

const char *ctk_legacy_get_member_name(struct tsdl_parser *parser,
                                       const struct ctk_field_class *compound, const char *name,
                                       const struct ctk_field_class *type, size_t position)
{
    if (!ctk_is_integer(type) || type->length != 8 || strcmp(name, "checksum") != 0 ||
        !ctk_find_member(compound, name))
        return name;
    ctk_legacy_record_syntax(parser, position, "a second `checksum`", "`checksum_scheme`");
    return "checksum_scheme";
}

const struct ctk_field_class *ctk_legacy_parse_scope_type(struct tsdl_parser *parser)
{
    struct tsdl_token name = parser->token;
    const struct ctk_field_class *structure =
        name.kind != TSDL_NAME || name.keyword ||
                ctk_tsdl_find_type(parser, name.text, name.position)
            ? nullptr
            : ctk_tsdl_find_type(parser,
                                 ctk_must_format(&parser->builder->scratch, "struct %s", name.text),
                                 name.position);
    if (!structure)
        return ctk_tsdl_parse_type(parser);
    ctk_legacy_record_syntax(parser, name.position, "a structure's bare name", "`struct NAME`");
    ctk_tsdl_next_token(parser);
    return structure;
}

const struct ctk_field_class *ctk_legacy_align_header(struct tsdl_parser *parser,
                                                      const struct ctk_field_class *header,
                                                      struct tsdl_expression alignment)
{
    struct ctk_field_class *aligned =
        header ? ctk_tsdl_copy_type(parser, header, header->position)
               : ctk_finish_field_class(
                     parser->builder,
                     ctk_create_field_class(parser->builder, CTK_STRUCTURE, alignment.position));
    uint64_t bits = ctk_tsdl_parse_alignment(parser, alignment);
    aligned->alignment = CTK_MAX(aligned->alignment, bits);
    return aligned;
}
