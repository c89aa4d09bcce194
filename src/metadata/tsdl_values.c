/* Parses TSDL expressions, and converts them to attribute values. */
#include "base/bits.h"
#include "metadata/tsdl.h"
#include "schema/equality.h"
#include "text/suggest.h"

#include <string.h>

static const char *parse_dotted_name(struct tsdl_parser *parser)
{
    const char *first = parser->token.text;
    ctk_tsdl_next_token(parser);
    if (parser->token.kind != '.')
        return first;
    const struct ctk_jump_allocator *scratch = &parser->builder->scratch;
    CTK_VECTOR(char) text = {};
    for (const char *name = first;; ctk_tsdl_next_token(parser)) {
        while (*name)
            CTK_MUST_PUSH(scratch, text, *name++);
        bool has_next_name = ctk_tsdl_accept_token(parser, '.');
        CTK_MUST_PUSH(scratch, text, has_next_name ? '.' : 0);
        if (!has_next_name)
            return text.items;
        if (parser->token.kind != TSDL_NAME)
            ctk_tsdl_fail_expected(parser, "a name");
        name = parser->token.text;
    }
}

static struct tsdl_expression parse_signed_expression(struct tsdl_parser *parser)
{
    struct tsdl_token sign = parser->token;
    ctk_tsdl_next_token(parser);
    struct tsdl_expression value = ctk_tsdl_parse_expression(parser);
    struct ctk_integer integer = ctk_tsdl_parse_integer(parser, value);
    if (sign.kind == '-' && integer.bits) {
        if (!integer.is_negative && integer.bits > CTK_SIGN_BIAS)
            ctk_fail_invalid(parser->builder, sign.position, "the integer needs more than 64 bits");
        value.integer = (struct ctk_integer){-integer.bits, !integer.is_negative};
    }
    value.position = sign.position;
    return value;
}

struct tsdl_expression ctk_tsdl_parse_expression(struct tsdl_parser *parser)
{
    struct tsdl_token token = parser->token;
    struct tsdl_expression value = {token.kind, token.position, token.text, {token.integer, false}};
    ctk_tsdl_increment_depth(parser);
    if (token.kind == '+' || token.kind == '-') {
        value = parse_signed_expression(parser);
    } else if (ctk_tsdl_accept_token(parser, '(')) {
        value = ctk_tsdl_parse_expression(parser);
        ctk_tsdl_expect_token(parser, ')');
    } else if (token.kind == TSDL_NAME) {
        value.text = parse_dotted_name(parser);
    } else if (!ctk_tsdl_accept_token(parser, TSDL_INTEGER) &&
               !ctk_tsdl_accept_token(parser, TSDL_STRING)) {
        ctk_tsdl_fail_expected(parser, "a name, an integer or a string");
    }
    parser->depth--;
    return value;
}

int ctk_tsdl_find_attribute(struct tsdl_parser *parser, struct tsdl_attributes *attributes,
                            struct tsdl_expression name)
{
    if (name.kind != TSDL_NAME)
        ctk_fail_invalid(parser->builder, name.position, "expected the name of an attribute");
    int index = ctk_find_name_index(attributes->names, name.text);
    if (index < 0) {
        /* Unknown attributes are valid, but ignoring a misspelled one changes the decoding, so that
         * gets a warning. */
        struct ctk_suggestion suggestion = ctk_suggest_name(name.text, attributes->names);
        ctk_diagnose_metadata(parser->builder,
                              *suggestion.text ? CTK_LIKELY_MISTAKE : CTK_VALID_BUT_UNCOMMON,
                              name.position, "ignoring unknown attribute `%s` of %s%s", name.text,
                              attributes->block, suggestion.text);
        if (*suggestion.text)
            attributes->misspelled = name;
    }
    return index;
}

bool ctk_tsdl_are_expressions_equal(struct tsdl_expression a, struct tsdl_expression b)
{
    if (a.kind == TSDL_INTEGER || b.kind == TSDL_INTEGER)
        return a.kind == b.kind && !ctk_integer_compare(a.integer, b.integer);
    return a.text && b.text ? strcmp(a.text, b.text) == 0 : a.text == b.text;
}

void ctk_tsdl_set_attribute(struct tsdl_parser *parser, struct tsdl_attributes *attributes,
                            int index, size_t position, struct tsdl_expression value,
                            const struct ctk_field_class *type)
{
    struct ctk_builder *builder = parser->builder;
    if (!(attributes->present_mask >> index & 1)) {
        attributes->present_mask |= 1U << index;
        attributes->values[index] = value;
        attributes->types[index] = type;
        return;
    }
    const char *subject = ctk_must_format(&builder->scratch, "`%s`", attributes->names[index]);
    if (!ctk_tsdl_are_expressions_equal(attributes->values[index], value) ||
        !ctk_are_field_classes_equal(builder, attributes->types[index], type))
        ctk_fail_invalid(builder, position, "%s is given twice, with different values", subject);
    ctk_report_identical_duplicate(builder, position, subject);
}

void ctk_tsdl_require_attribute(struct tsdl_parser *parser,
                                const struct tsdl_attributes *attributes, int index,
                                size_t position)
{
    if (attributes->present_mask >> index & 1)
        return;
    const struct tsdl_expression *misspelled = &attributes->misspelled;
    if (misspelled->text)
        ctk_fail_invalid(parser->builder, misspelled->position, "%s has no attribute `%s`%s",
                         attributes->block, misspelled->text,
                         ctk_suggest_name(misspelled->text, attributes->names).text);
    ctk_fail_invalid(parser->builder, position, "%s needs the attribute `%s`", attributes->block,
                     attributes->names[index]);
}

struct ctk_integer ctk_tsdl_parse_integer(struct tsdl_parser *parser, struct tsdl_expression value)
{
    if (value.kind != TSDL_INTEGER)
        ctk_fail_invalid(parser->builder, value.position, "expected an integer");
    return value.integer;
}

uint64_t ctk_tsdl_parse_unsigned(struct tsdl_parser *parser, struct tsdl_expression value)
{
    if (ctk_tsdl_parse_integer(parser, value).is_negative)
        ctk_fail_invalid(parser->builder, value.position, "this can't be negative: %s",
                         ctk_format_integer(value.integer).text);
    return value.integer.bits;
}

int64_t ctk_tsdl_parse_signed(struct tsdl_parser *parser, struct tsdl_expression value)
{
    if (!ctk_is_representable(ctk_tsdl_parse_integer(parser, value), true, 64))
        ctk_fail_invalid(parser->builder, value.position,
                         "this doesn't fit a signed 64-bit integer: %" PRIu64, value.integer.bits);
    return (int64_t)value.integer.bits;
}

uint64_t ctk_tsdl_parse_alignment(struct tsdl_parser *parser, struct tsdl_expression value)
{
    if (!ctk_is_power_of_two(ctk_tsdl_parse_unsigned(parser, value)))
        ctk_fail_invalid(parser->builder, value.position,
                         "an alignment must be a power of two, not %" PRIu64, value.integer.bits);
    return value.integer.bits;
}

const char *ctk_tsdl_parse_string(struct tsdl_parser *parser, struct tsdl_expression value)
{
    if (value.kind == TSDL_INTEGER)
        ctk_fail_invalid(parser->builder, value.position, "expected a string");
    return ctk_must_copy_string(&parser->builder->allocator, value.text);
}

struct enum_entry {
    const char *word;
    unsigned value;
};

/* An integer matches only an entry whose `word` is a number, and that number equals its `value`. */
static bool is_matching_entry(const struct enum_entry *entry, const struct tsdl_expression *value)
{
    if (value->kind == TSDL_INTEGER)
        return entry->value == value->integer.bits && *entry->word <= '9';
    return strcmp(entry->word, value->text) == 0;
}

static unsigned convert_enum(struct tsdl_parser *parser, struct tsdl_expression value,
                             const struct enum_entry *entries, const char *expected)
{
    for (const struct enum_entry *entry = entries; entry->word; entry++) {
        if (!is_matching_entry(entry, &value))
            continue;
        if (value.kind == TSDL_STRING)
            ctk_diagnose_metadata(parser->builder, CTK_TOLERATED_VIOLATION, value.position,
                                  "this should have no quotes");
        return entry->value;
    }
    struct ctk_integer_text digits = ctk_format_integer(value.integer);
    const char *word = value.kind == TSDL_INTEGER ? digits.text : value.text;
    struct ctk_suggestion suggestion = {.name = word};
    for (const struct enum_entry *entry = entries; entry->word; entry++)
        ctk_suggestion_add_candidate(&suggestion, entry->word);
    ctk_fail_invalid(parser->builder, value.position, "`%s` is not %s%s", word, expected,
                     suggestion.text);
}

bool ctk_tsdl_parse_boolean(struct tsdl_parser *parser, struct tsdl_expression value)
{
    static const struct enum_entry entries[] = {{"true", 1},  {"TRUE", 1}, {"1", 1}, {"false", 0},
                                                {"FALSE", 0}, {"0", 0},    {}};
    return convert_enum(parser, value, entries, "true or false");
}

enum ctk_byte_order ctk_tsdl_parse_byte_order(struct tsdl_parser *parser,
                                              struct tsdl_expression value)
{
    static const struct enum_entry entries[] = {{"le", CTK_LITTLE_ENDIAN},
                                                {"be", CTK_BIG_ENDIAN},
                                                {"network", CTK_BIG_ENDIAN},
                                                {"native", 0},
                                                {}};
    return convert_enum(parser, value, entries, "a byte order (le, be, network or native)");
}

unsigned ctk_tsdl_parse_base(struct tsdl_parser *parser, struct tsdl_expression value)
{
    static const struct enum_entry entries[] = {
        {"10", 10},  {"decimal", 10}, {"dec", 10}, {"d", 10},
        {"i", 10},   {"u", 10},       {"16", 16},  {"hexadecimal", 16},
        {"hex", 16}, {"x", 16},       {"X", 16},   {"p", 16},
        {"8", 8},    {"octal", 8},    {"oct", 8},  {"o", 8},
        {"2", 2},    {"binary", 2},   {"bin", 2},  {"b", 2},
        {}};
    return convert_enum(parser, value, entries, "a base (2, 8, 10 or 16)");
}

bool ctk_tsdl_is_text_encoding(struct tsdl_parser *parser, struct tsdl_expression value)
{
    static const struct enum_entry entries[] = {
        {"none", 0},  {"UTF8", 1},  {"utf8", 1},  {"UTF-8", 1},
        {"utf-8", 1}, {"ASCII", 1}, {"ascii", 1}, {}};
    return convert_enum(parser, value, entries, "an encoding (none, UTF8 or ASCII)");
}

void ctk_tsdl_parse_uuid(struct tsdl_parser *parser, struct tsdl_expression value,
                         uint8_t uuid[CTK_UUID_SIZE])
{
    if (value.kind != TSDL_STRING || !ctk_parse_uuid(value.text, uuid))
        ctk_fail_invalid(parser->builder, value.position,
                         "expected a UUID, such as \"2a6422d0-6cee-11e0-8c08-cb07d7b3a564\"");
}

const struct ctk_member *ctk_tsdl_find_visible_member(const struct tsdl_parser *parser,
                                                      const char *name)
{
    for (const struct tsdl_scope *scope = parser->scope; scope; scope = scope->outer) {
        const struct ctk_member *member = scope->compound && scope->compound->kind == CTK_STRUCTURE
                                              ? ctk_find_member(scope->compound, name)
                                              : nullptr;
        if (member)
            return member;
    }
    return nullptr;
}

struct ctk_location *ctk_tsdl_parse_location(struct tsdl_parser *parser,
                                             struct tsdl_expression path)
{
    if (path.kind != TSDL_NAME)
        ctk_fail_invalid(parser->builder, path.position, "expected the name of a field");
    const struct ctk_jump_allocator *allocator = &parser->builder->allocator;
    struct ctk_location *location = CTK_MUST_NEW(allocator, struct ctk_location, 1);
    char *names = ctk_must_copy_string(allocator, path.text);
    location->origin = CTK_FROM_NEAREST;
    for (ctk_scope scope = 0; scope < CTK_SCOPE_COUNT; scope++) {
        size_t size = strlen(ctk_tsdl_scope_names[scope]);
        if (strncmp(names, ctk_tsdl_scope_names[scope], size) == 0 && names[size] == '.') {
            location->origin = CTK_FROM_SCOPE;
            location->scope = scope;
            names += size + 1;
            break;
        }
    }
    while (names)
        CTK_MUST_PUSH(allocator, location->path, strsep(&names, "."));
    /* A relative path binds where it is written, regardless of where its type is used later. */
    const struct ctk_member *visible =
        ctk_tsdl_find_visible_member(parser, location->path.items[0]);
    if (!visible || location->origin != CTK_FROM_NEAREST)
        return location;
    location->declared_at = visible->position;
    for (const struct tsdl_scope *scope = parser->scope;
         scope &&
         (!scope->compound || ctk_find_member(scope->compound, location->path.items[0]) != visible);
         scope = scope->outer)
        location->declared_depth++;
    return location;
}
