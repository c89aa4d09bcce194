/* TSDL's integers, floating point numbers, strings and enumerations (CTF 1.8, section 4.1). */
#include "base/bits.h"
#include "metadata/tsdl.h"

#include <stdlib.h>
#include <string.h>

/* Parses up to the next known `name = value;` and returns its index. Returns -1 after the closing
 * brace. */
static int parse_next_attribute(struct tsdl_parser *parser, struct tsdl_attributes *attributes,
                                struct tsdl_expression *value)
{
    while (!ctk_tsdl_accept_token(parser, '}')) {
        size_t position = parser->token.position;
        int index = ctk_tsdl_find_attribute(parser, attributes, ctk_tsdl_parse_expression(parser));
        ctk_tsdl_expect_token(parser, '=');
        *value = ctk_tsdl_parse_expression(parser);
        ctk_tsdl_expect_token(parser, ';');
        if (index < 0)
            continue;
        ctk_tsdl_set_attribute(parser, attributes, index, position, *value, nullptr);
        return index;
    }
    return -1;
}

static struct ctk_field_class *finish_number(struct tsdl_parser *parser,
                                             struct ctk_field_class *number, bool has_alignment)
{
    if (!has_alignment)
        number->alignment = ctk_get_default_alignment(number->length);
    if (!number->byte_order)
        CTK_MUST_PUSH(&parser->builder->scratch, parser->native_numbers, number);
    return ctk_finish_field_class(parser->builder, number);
}

static const char *get_mapped_clock_name(struct tsdl_parser *parser, struct tsdl_expression value)
{
    const char *text = value.kind == TSDL_INTEGER ? "" : value.text;
    const char *name = strncmp(text, "clock.", 6) == 0 ? text + 6 : "";
    const char *end = strchr(name, '.');
    if (!end || strcmp(end, ".value") != 0)
        ctk_fail_invalid(parser->builder, value.position, "expected `clock.NAME.value`");
    return ctk_must_copy(&parser->builder->allocator, name, (size_t)(end - name));
}

struct ctk_field_class *ctk_tsdl_parse_integer_type(struct tsdl_parser *parser, size_t position)
{
    enum { SIZE, ALIGN, SIGNED, ORDER, BASE, ENCODING, MAP };
    static const char *const names[] = {"size", "align",    "signed", "byte_order",
                                        "base", "encoding", "map",    nullptr};
    struct tsdl_attributes attributes = {"an integer", names};
    struct ctk_field_class *integer =
        ctk_create_field_class(parser->builder, CTK_UNSIGNED, position);
    struct tsdl_expression value;
    ctk_tsdl_expect_token(parser, '{');
    for (int index; (index = parse_next_attribute(parser, &attributes, &value)) >= 0;) {
        if (index == SIZE)
            integer->length = ctk_tsdl_parse_unsigned(parser, value);
        else if (index == ALIGN)
            integer->alignment = ctk_tsdl_parse_unsigned(parser, value);
        else if (index == SIGNED)
            integer->kind = ctk_tsdl_parse_boolean(parser, value) ? CTK_SIGNED : CTK_UNSIGNED;
        else if (index == ORDER)
            integer->byte_order = ctk_tsdl_parse_byte_order(parser, value);
        else if (index == BASE)
            integer->display_base = ctk_tsdl_parse_base(parser, value);
        else if (index == ENCODING)
            integer->is_character = ctk_tsdl_is_text_encoding(parser, value);
        else
            integer->clock_name = get_mapped_clock_name(parser, value);
    }
    ctk_tsdl_require_attribute(parser, &attributes, SIZE, position);
    if (integer->clock_name)
        CTK_MUST_PUSH(&parser->builder->scratch, parser->mapped_numbers, integer);
    return finish_number(parser, integer, attributes.present_mask >> ALIGN & 1);
}

struct ctk_field_class *ctk_tsdl_parse_float_type(struct tsdl_parser *parser, size_t position)
{
    enum { EXPONENT, MANTISSA, ALIGN, ORDER };
    static const char *const names[] = {"exp_dig", "mant_dig", "align", "byte_order", nullptr};
    struct tsdl_attributes attributes = {"a floating point number", names};
    struct ctk_field_class *number = ctk_create_field_class(parser->builder, CTK_FLOAT, position);
    struct tsdl_expression value;
    uint64_t digit_counts[2] = {};
    ctk_tsdl_expect_token(parser, '{');
    for (int index; (index = parse_next_attribute(parser, &attributes, &value)) >= 0;) {
        if (index == ALIGN)
            number->alignment = ctk_tsdl_parse_unsigned(parser, value);
        else if (index == ORDER)
            number->byte_order = ctk_tsdl_parse_byte_order(parser, value);
        else
            digit_counts[index == MANTISSA] = ctk_tsdl_parse_unsigned(parser, value);
    }
    ctk_tsdl_require_attribute(parser, &attributes, EXPONENT, position);
    ctk_tsdl_require_attribute(parser, &attributes, MANTISSA, position);
    number->length = digit_counts[0] + digit_counts[1];
    if (!digit_counts[0] || digit_counts[0] != ctk_get_exponent_bits(number->length))
        ctk_fail_unsupported(
            parser->builder, position,
            "`exp_dig` and `mant_dig` match no IEEE 754 binary interchange format: %" PRIu64
            " and %" PRIu64,
            digit_counts[0], digit_counts[1]);
    return finish_number(parser, number, attributes.present_mask >> ALIGN & 1);
}

struct ctk_field_class *ctk_tsdl_parse_string_type(struct tsdl_parser *parser, size_t position)
{
    static const char *const names[] = {"encoding", nullptr};
    struct tsdl_attributes attributes = {"a string", names};
    struct tsdl_expression value;
    if (ctk_tsdl_accept_token(parser, '{'))
        while (parse_next_attribute(parser, &attributes, &value) >= 0)
            ctk_tsdl_is_text_encoding(parser, value);
    struct ctk_field_class *string = ctk_create_field_class(parser->builder, CTK_STRING, position);
    string->length_kind = CTK_DELIMITED;
    return ctk_finish_field_class(parser->builder, string);
}

struct ctk_field_class *ctk_tsdl_copy_type(struct tsdl_parser *parser,
                                           const struct ctk_field_class *base, size_t position)
{
    struct ctk_field_class *copy = ctk_must_copy(&parser->builder->allocator, base, sizeof *base);
    copy->position = (uint32_t)position;
    if (copy->kind <= CTK_FLOAT && !copy->byte_order)
        CTK_MUST_PUSH(&parser->builder->scratch, parser->native_numbers, copy);
    return copy;
}

/* Returns the implicit value of the next enumerator. Sets `*has_wrapped` if that exceeds
 * UINT64_MAX. */
static struct ctk_integer parse_enumerator(struct tsdl_parser *parser,
                                           struct ctk_field_class *enumeration,
                                           struct ctk_integer implicit_value, bool *has_wrapped)
{
    struct tsdl_token label = parser->token;
    if (!ctk_tsdl_accept_token(parser, TSDL_NAME) && !ctk_tsdl_accept_token(parser, TSDL_STRING))
        ctk_tsdl_fail_expected(parser, "a label");
    struct ctk_range range = {implicit_value, implicit_value};
    if (ctk_tsdl_accept_token(parser, '=')) {
        range.lower = range.upper =
            ctk_tsdl_parse_integer(parser, ctk_tsdl_parse_expression(parser));
        if (ctk_tsdl_accept_token(parser, TSDL_ELLIPSIS))
            range.upper = ctk_tsdl_parse_integer(parser, ctk_tsdl_parse_expression(parser));
    } else if (*has_wrapped && enumeration->length > 64) {
        ctk_fail_unsupported(parser->builder, label.position,
                             "the value of `%s` needs more than 64 bits", label.text);
    }
    if (enumeration->length <= 64 &&
        !ctk_is_representable(range.upper, enumeration->kind == CTK_SIGNED,
                              (unsigned)enumeration->length))
        ctk_diagnose_metadata(parser->builder, CTK_VALID_BUT_UNCOMMON, label.position,
                              "the value of `%s` doesn't fit the enumeration's integer",
                              label.text);
    struct ctk_mapping *mapping = ctk_add_mapping(parser->builder, enumeration, label.text);
    ctk_add_range(parser->builder, &mapping->ranges, range, label.position);
    uint64_t next = range.upper.bits + 1;
    *has_wrapped = !next && !range.upper.is_negative;
    return (struct ctk_integer){next, range.upper.is_negative && next};
}

struct ctk_field_class *ctk_tsdl_parse_enumerators(struct tsdl_parser *parser,
                                                   const struct ctk_field_class *container,
                                                   size_t position)
{
    if (!ctk_is_integer(container) || container->mappings)
        ctk_fail_invalid(parser->builder, position,
                         "the container of an enumeration must be an integer");
    struct ctk_field_class *enumeration = ctk_tsdl_copy_type(parser, container, position);
    enumeration->is_character = false;
    struct ctk_integer next = {};
    bool has_wrapped = false;
    ctk_tsdl_expect_token(parser, '{');
    do
        next = parse_enumerator(parser, enumeration, next, &has_wrapped);
    while (ctk_tsdl_accept_token(parser, ',') && parser->token.kind != '}');
    ctk_tsdl_expect_token(parser, '}');
    return ctk_finish_field_class(parser->builder, enumeration);
}

struct ctk_field_class *ctk_tsdl_create_integer(struct tsdl_parser *parser, ctk_kind kind,
                                                uint64_t length, size_t position)
{
    struct ctk_field_class *integer = ctk_create_field_class(parser->builder, kind, position);
    integer->length = length;
    return finish_number(parser, integer, false);
}

struct ctk_field_class *ctk_tsdl_create_stdint_type(struct tsdl_parser *parser, const char *name,
                                                    size_t position)
{
    ctk_kind kind = *name == 'u' ? CTK_UNSIGNED : CTK_SIGNED;
    name += kind == CTK_UNSIGNED;
    if (strncmp(name, "int", 3) != 0 || name[3] == '0')
        return nullptr;
    char *end;
    uint64_t length = strtoull(name + 3, &end, 10);
    /* Legacy TSDL predefines every length. In CTF 1.8, a length that C lacks is probably a typo. */
    bool is_known = !parser->has_signature || (length >= 8 && ctk_is_power_of_two(length));
    return is_known && length <= 64 && strcmp(end, "_t") == 0
               ? ctk_tsdl_create_integer(parser, kind, length, position)
               : nullptr;
}
