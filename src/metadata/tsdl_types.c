/* TSDL's type names, declarators, structures and variants (CTF 1.8, sections 4.2 and 7.3). */
#include "base/bits.h"
#include "metadata/legacy_tsdl.h"
#include "text/suggest.h"

constexpr int MAX_NAME_WORDS = 16;

/* A type name is resolved only with its declarator, because `T *` may be declared although `T` is
 * not. */
struct specifier {
    const struct ctk_field_class *type; /* or null */
    const char *name;
    size_t position;
};

enum declarator_kind { ABSTRACT_DECLARATOR, TYPE_DECLARATOR, MEMBER_DECLARATOR };

struct declarator {
    const struct ctk_field_class *type;
    const char *name; /* or null */
    size_t position;
};

/* The bit offset within the structure being parsed, for GNU C bit fields. */
struct bit_position {
    uint64_t offset;
    bool is_unknown;
};

static struct specifier parse_specifier(struct tsdl_parser *parser, bool has_declarator);

static const char *join_words(struct tsdl_parser *parser, const char *first, const char *second)
{
    return first ? ctk_must_format(&parser->builder->scratch, "%s %s", first, second) : second;
}

static void declare_type(struct tsdl_parser *parser, const char *name,
                         const struct ctk_field_class *type, size_t position)
{
    ctk_declare_alias(parser->builder, &parser->scope->types, name, type, position);
}

const struct ctk_field_class *ctk_tsdl_find_type(const struct tsdl_parser *parser, const char *name,
                                                 size_t position)
{
    for (const struct tsdl_scope *scope = parser->scope; scope; scope = scope->outer) {
        const struct ctk_field_class *type =
            ctk_find_alias(parser->builder, &scope->types, name, position);
        if (type)
            return type;
    }
    return nullptr;
}

static const struct ctk_field_class *resolve_type_name(struct tsdl_parser *parser, const char *name,
                                                       size_t position)
{
    const struct ctk_field_class *type = ctk_tsdl_find_type(parser, name, position);
    if (type)
        return type;
    type = ctk_tsdl_create_stdint_type(parser, name, position);
    if (type) {
        ctk_legacy_defer_violation(
            parser, position,
            ctk_must_format(&parser->builder->scratch, "type `%s` is not declared", name));
        return type;
    }
    struct ctk_suggestion suggestion = {.name = name};
    for (const struct tsdl_scope *scope = parser->scope; scope; scope = scope->outer)
        ctk_suggestion_add_keys(&suggestion, &scope->types.field_classes);
    ctk_fail_invalid(parser->builder, position, "unknown type `%s`%s", name, suggestion.text);
}

static const struct ctk_field_class *resolve_specifier(struct tsdl_parser *parser,
                                                       struct specifier specifier)
{
    return specifier.type ? specifier.type
                          : resolve_type_name(parser, specifier.name, specifier.position);
}

/* Whether the current token is a keyword used as a member name, as in `u32 stream;`. */
static bool is_keyword_member_name(struct tsdl_parser *parser)
{
    if (!parser->token.keyword || !parser->scope->compound)
        return false;
    int next = ctk_tsdl_peek_token(parser).kind;
    return next == ';' || next == ',' || next == '[' || next == ':';
}

/* Whether the current token continues a type name. In `unsigned long size;`, `size` doesn't.
 * `prefix` has the preceding words, or is null if the token can't be a declarator. */
static bool is_type_name_word(struct tsdl_parser *parser, const char *prefix)
{
    struct tsdl_token word = parser->token;
    if (word.kind != TSDL_NAME || (word.keyword && word.keyword < TSDL_CONST))
        return false;
    if (prefix && is_keyword_member_name(parser))
        return ctk_tsdl_find_type(parser, join_words(parser, prefix, word.text), word.position);
    if (!prefix || word.keyword)
        return true;
    int next = ctk_tsdl_peek_token(parser).kind;
    return next == TSDL_NAME || next == '*';
}

static const char *parse_type_name(struct tsdl_parser *parser, bool has_declarator)
{
    const char *name = nullptr;
    for (int i = 0;
         i < MAX_NAME_WORDS && is_type_name_word(parser, has_declarator ? name : nullptr); i++) {
        if (parser->token.keyword != TSDL_CONST)
            name = join_words(parser, name, parser->token.text);
        ctk_tsdl_next_token(parser);
    }
    if (!name)
        ctk_tsdl_fail_expected(parser, "a type");
    return name;
}

static const char *parse_pointers(struct tsdl_parser *parser, const char *name)
{
    for (int i = 0; name && i < MAX_NAME_WORDS && ctk_tsdl_accept_token(parser, '*'); i++) {
        name = join_words(parser, name, "*");
        ctk_tsdl_accept_keyword(parser, TSDL_CONST);
    }
    return name;
}

static const struct ctk_field_class *parse_dimensions(struct tsdl_parser *parser,
                                                      const struct ctk_field_class *element)
{
    if (!ctk_tsdl_accept_token(parser, '['))
        return element;
    struct tsdl_expression length = {.position = parser->token.position};
    const struct ctk_field_class *length_class = ctk_legacy_parse_length_type(parser);
    if (!length_class)
        length = ctk_tsdl_parse_expression(parser);
    ctk_tsdl_expect_token(parser, ']');
    ctk_tsdl_increment_depth(parser);
    element = ctk_legacy_wrap_sequence(parser, parse_dimensions(parser, element));
    parser->depth--;

    bool is_text = element->is_character && element->length == 8 && element->alignment == 8;
    struct ctk_field_class *array =
        ctk_create_field_class(parser->builder, is_text ? CTK_STRING : CTK_ARRAY, length.position);
    if (!is_text)
        ctk_add_member(parser->builder, array, (struct ctk_member){.field_class = element});
    if (length_class) {
        array->length_kind = CTK_DYNAMIC;
        array->length_class = length_class;
    } else if (length.kind != TSDL_NAME) {
        array->length = ctk_tsdl_parse_unsigned(parser, length);
    } else if (strncmp(length.text, "env.", 4) == 0) {
        array->length = ctk_tsdl_get_environment_length(parser, length);
    } else {
        array->length_kind = CTK_DYNAMIC;
        array->location = ctk_tsdl_parse_location(parser, length);
    }
    return ctk_finish_field_class(parser->builder, array);
}

static struct declarator parse_declarator(struct tsdl_parser *parser, struct specifier specifier,
                                          enum declarator_kind kind)
{
    bool has_name = kind != ABSTRACT_DECLARATOR;
    specifier.name = parse_pointers(parser, specifier.name);
    struct declarator declarator = {resolve_specifier(parser, specifier)};
    bool is_parenthesised = has_name && ctk_tsdl_accept_token(parser, '(');
    declarator.position = parser->token.position;
    if (has_name) {
        declarator.name = parser->token.text;
        if (kind == MEMBER_DECLARATOR && is_keyword_member_name(parser))
            ctk_diagnose_metadata(parser->builder, CTK_SERIOUS_VIOLATION, declarator.position,
                                  "the member name `%s` is a keyword; write `_%s`", declarator.name,
                                  declarator.name);
        else if (parser->token.keyword || parser->token.kind != TSDL_NAME)
            ctk_tsdl_fail_expected(parser, "a name");
        ctk_tsdl_next_token(parser);
    }
    if (is_parenthesised)
        ctk_tsdl_expect_token(parser, ')');
    declarator.type = parse_dimensions(parser, declarator.type);
    return declarator;
}

/* A bit field that doesn't fit in the current unit starts the next one (section 4.1.6). */
static const struct ctk_field_class *parse_bit_field(struct tsdl_parser *parser,
                                                     struct ctk_field_class *structure,
                                                     const struct ctk_field_class *unit,
                                                     struct bit_position next_bit)
{
    struct tsdl_expression width = ctk_tsdl_parse_expression(parser);
    uint64_t length = ctk_tsdl_parse_unsigned(parser, width);
    if (!ctk_is_integer(unit) || !ctk_is_power_of_two(unit->length) || length > unit->length)
        ctk_fail_invalid(
            parser->builder, width.position,
            "a bit field needs an integer type of 8, 16, 32 or 64 bits that can hold it");
    struct ctk_field_class *bits =
        length ? ctk_tsdl_copy_type(parser, unit, width.position)
               : ctk_create_field_class(parser->builder, CTK_STRUCTURE, width.position);
    bool is_within_unit =
        length && !next_bit.is_unknown && next_bit.offset % unit->length + length <= unit->length;
    bits->length = length;
    bits->alignment = is_within_unit ? 1 : unit->length;
    structure->alignment = CTK_MAX(structure->alignment, unit->length);
    return ctk_finish_field_class(parser->builder, bits);
}

static void parse_member(struct tsdl_parser *parser, struct ctk_field_class *compound,
                         struct specifier specifier, struct bit_position *next_bit)
{
    struct declarator declarator = parse_declarator(
        parser, specifier, parser->token.kind == ':' ? ABSTRACT_DECLARATOR : MEMBER_DECLARATOR);
    const struct ctk_field_class *type = declarator.type;
    bool is_bit_field = ctk_tsdl_accept_token(parser, ':');
    if (is_bit_field)
        type = parse_bit_field(parser, compound, type, *next_bit);
    next_bit->offset = ctk_align_up(next_bit->offset, type->alignment) + type->minimum_bits;
    next_bit->is_unknown = !is_bit_field && (next_bit->is_unknown || !type->is_fixed);

    const struct ctk_jump_allocator *allocator = &parser->builder->allocator;
    const char *source_name =
        declarator.name ? ctk_must_copy_string(allocator, declarator.name)
                        : ctk_must_format(allocator, "padding_at_%zu", declarator.position);
    source_name =
        ctk_legacy_get_member_name(parser, compound, source_name, type, declarator.position);
    ctk_declare_member(parser->builder, compound,
                       (struct ctk_member){.name = source_name,
                                           .field_class = type,
                                           .position = (uint32_t)declarator.position,
                                           .is_padding = !declarator.name});
}

/* Removes one leading underscore, which is an escape, unless two members would then have the same
 * name. */
static void unescape_names(struct ctk_field_class *compound)
{
    for (size_t i = 0; i < compound->members.count; i++) {
        struct ctk_member *member = &compound->members.items[i];
        if (!member->source_name || member->source_name[0] != '_')
            continue;
        const struct ctk_member *other = ctk_find_member(compound, member->source_name + 1);
        member->is_escaped =
            !other || (other < member && strcmp(other->name, member->source_name + 1) != 0);
        member->name = member->source_name + member->is_escaped;
    }
}

static void parse_members(struct tsdl_parser *parser, struct ctk_field_class *compound)
{
    struct tsdl_scope scope = {.outer = parser->scope, .compound = compound};
    struct bit_position next_bit = {};
    parser->scope = &scope;
    ctk_tsdl_expect_token(parser, '{');
    while (!ctk_tsdl_accept_token(parser, '}')) {
        if (parser->token.kind == ';') {
            ctk_tsdl_report_empty_declaration(parser);
        } else if (parser->token.keyword == TSDL_TYPEDEF ||
                   parser->token.keyword == TSDL_TYPEALIAS) {
            ctk_tsdl_accept_type_declaration(parser);
        } else {
            struct specifier specifier = parse_specifier(parser, true);
            bool has_members = !specifier.type || parser->token.kind != ';';
            for (; has_members; has_members = ctk_tsdl_accept_token(parser, ','))
                parse_member(parser, compound, specifier, &next_bit);
        }
        ctk_tsdl_expect_token(parser, ';');
    }
    unescape_names(compound);
    ctk_rename_duplicate_members(parser->builder, compound);
    ctk_legacy_add_length_fields(parser, compound);
    parser->scope = scope.outer;
}

/* Returns a name such as "struct point", or null for an anonymous type. */
static const char *parse_tag_name(struct tsdl_parser *parser, const char *kind)
{
    const char *name = parser->token.text;
    bool has_name = !parser->token.keyword && ctk_tsdl_accept_token(parser, TSDL_NAME);
    return has_name ? join_words(parser, kind, name) : nullptr;
}

static uint64_t parse_alignment(struct tsdl_parser *parser)
{
    if (is_keyword_member_name(parser) || !ctk_tsdl_accept_keyword(parser, TSDL_ALIGN))
        return 1;
    ctk_tsdl_expect_token(parser, '(');
    struct tsdl_expression value = ctk_tsdl_parse_expression(parser);
    ctk_tsdl_expect_token(parser, ')');
    return ctk_tsdl_parse_alignment(parser, value);
}

static const struct ctk_field_class *parse_structure(struct tsdl_parser *parser, const char *name,
                                                     size_t position)
{
    bool is_reference = name && parser->token.kind != '{';
    if (is_reference && parser->token.keyword != TSDL_ALIGN)
        return resolve_type_name(parser, name, position);
    struct ctk_field_class *structure =
        is_reference
            ? ctk_tsdl_copy_type(parser, resolve_type_name(parser, name, position), position)
            : ctk_create_field_class(parser->builder, CTK_STRUCTURE, position);
    if (!is_reference)
        parse_members(parser, structure);
    uint64_t alignment = parse_alignment(parser);
    structure->alignment = CTK_MAX(structure->alignment, alignment);
    ctk_finish_field_class(parser->builder, structure);
    if (name && !is_reference)
        declare_type(parser, name, structure, position);
    return structure;
}

/* `struct page *` is a type name in itself, and doesn't require a declaration of `struct page`. */
static struct specifier parse_structure_or_pointee(struct tsdl_parser *parser, size_t position)
{
    const char *name = parse_tag_name(parser, "struct");
    return name && parser->token.kind == '*'
               ? (struct specifier){nullptr, name, position}
               : (struct specifier){parse_structure(parser, name, position), nullptr, position};
}

static const struct ctk_field_class *parse_variant(struct tsdl_parser *parser, size_t position)
{
    const char *name = parse_tag_name(parser, "variant");
    const struct ctk_location *tag = nullptr;
    if (ctk_tsdl_accept_token(parser, '<')) {
        if (parser->token.keyword && ctk_tsdl_peek_token(parser).kind != '.' &&
            !ctk_tsdl_find_visible_member(parser, parser->token.text))
            ctk_tsdl_fail_expected(parser, "the name of a field");
        tag = ctk_tsdl_parse_location(parser, ctk_tsdl_parse_expression(parser));
        ctk_tsdl_expect_token(parser, '>');
    }
    struct ctk_field_class *variant;
    if (name && parser->token.kind != '{') {
        variant = ctk_tsdl_copy_type(parser, resolve_type_name(parser, name, position), position);
    } else {
        variant = ctk_create_field_class(parser->builder, CTK_VARIANT, position);
        parse_members(parser, variant);
        variant->alignment = 1;
        ctk_finish_field_class(parser->builder, variant);
        if (name)
            declare_type(parser, name, variant, position);
    }
    if (tag)
        variant->location = tag;
    return variant;
}

static const struct ctk_field_class *parse_enumeration(struct tsdl_parser *parser, size_t position)
{
    const struct ctk_field_class *container = ctk_legacy_parse_enum_container(parser);
    const char *name = parse_tag_name(parser, "enum");
    if (name && !container && parser->token.kind != ':' && parser->token.kind != '{')
        return resolve_type_name(parser, name, position);
    if (!container)
        container = ctk_tsdl_accept_token(parser, ':') ? ctk_tsdl_parse_type(parser)
                                                       : resolve_type_name(parser, "int", position);
    const struct ctk_field_class *enumeration =
        ctk_tsdl_parse_enumerators(parser, container, position);
    if (name)
        declare_type(parser, name, enumeration, position);
    return enumeration;
}

static struct specifier parse_specifier(struct tsdl_parser *parser, bool has_declarator)
{
    ctk_tsdl_accept_keyword(parser, TSDL_CONST);
    struct specifier specifier = {.position = parser->token.position};
    ctk_tsdl_increment_depth(parser);
    if (ctk_tsdl_accept_keyword(parser, TSDL_INTEGER_TYPE))
        specifier.type = ctk_tsdl_parse_integer_type(parser, specifier.position);
    else if (ctk_tsdl_accept_keyword(parser, TSDL_FLOATING_POINT))
        specifier.type = ctk_tsdl_parse_float_type(parser, specifier.position);
    else if (ctk_tsdl_accept_keyword(parser, TSDL_STRING_TYPE))
        specifier.type = ctk_tsdl_parse_string_type(parser, specifier.position);
    else if (ctk_tsdl_accept_keyword(parser, TSDL_STRUCT))
        specifier = parse_structure_or_pointee(parser, specifier.position);
    else if (ctk_tsdl_accept_keyword(parser, TSDL_VARIANT))
        specifier.type = parse_variant(parser, specifier.position);
    else if (ctk_tsdl_accept_keyword(parser, TSDL_ENUM))
        specifier.type = parse_enumeration(parser, specifier.position);
    else
        specifier.name = parse_type_name(parser, has_declarator);
    parser->depth--;
    if (parser->token.keyword == TSDL_CONST && !is_keyword_member_name(parser))
        ctk_tsdl_next_token(parser);
    return specifier;
}

const struct ctk_field_class *ctk_tsdl_parse_type(struct tsdl_parser *parser)
{
    return resolve_specifier(parser, parse_specifier(parser, false));
}

/* Parses the name of an alias, which may have several words, pointers and dimensions, and declares
 * it. */
static void parse_alias(struct tsdl_parser *parser, const struct ctk_field_class *type)
{
    size_t position = parser->token.position;
    const char *name = ctk_tsdl_accept_keyword(parser, TSDL_STRUCT)
                           ? join_words(parser, "struct", parse_type_name(parser, false))
                           : parse_type_name(parser, false);
    name = parse_pointers(parser, name);
    declare_type(parser, name, parse_dimensions(parser, type), position);
}

static void parse_typedef(struct tsdl_parser *parser, struct specifier specifier)
{
    size_t position = parser->token.position;
    bool has_colon = ctk_tsdl_accept_token(parser, ':');
    if (has_colon || parser->token.keyword == TSDL_C_TYPE) {
        ctk_legacy_record_syntax(parser, position,
                                 has_colon ? "`typedef … : NAME`"
                                           : "a keyword as the name of a `typedef`",
                                 "`typealias … := NAME`");
        parse_alias(parser, resolve_specifier(parser, specifier));
        return;
    }
    do {
        struct declarator declarator = parse_declarator(parser, specifier, TYPE_DECLARATOR);
        declare_type(parser, declarator.name, declarator.type, declarator.position);
    } while (ctk_tsdl_accept_token(parser, ','));
}

static void parse_typealias(struct tsdl_parser *parser)
{
    struct declarator target =
        parse_declarator(parser, parse_specifier(parser, false), ABSTRACT_DECLARATOR);
    ctk_tsdl_expect_token(parser, TSDL_TYPE_ASSIGN);
    parse_alias(parser, target.type);
}

static bool is_at_named_type(const struct tsdl_parser *parser)
{
    enum tsdl_keyword keyword = parser->token.keyword;
    return keyword == TSDL_STRUCT || keyword == TSDL_VARIANT || keyword == TSDL_ENUM;
}

bool ctk_tsdl_accept_type_declaration(struct tsdl_parser *parser)
{
    if (ctk_tsdl_accept_keyword(parser, TSDL_TYPEALIAS)) {
        parse_typealias(parser);
    } else if (ctk_tsdl_accept_keyword(parser, TSDL_TYPEDEF)) {
        parse_typedef(parser, parse_specifier(parser, true));
    } else if (is_at_named_type(parser)) {
        /* As in C, specifiers may follow each other, and `typedef` may follow them. */
        struct specifier specifier;
        do
            specifier = parse_specifier(parser, false);
        while (is_at_named_type(parser));
        if (ctk_tsdl_accept_keyword(parser, TSDL_TYPEDEF))
            parse_typedef(parser, specifier);
    } else {
        return false;
    }
    return true;
}
