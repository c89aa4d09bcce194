/* CTF 2's field classes (CTF2-SPEC-2.0, section 5.3). */
#include "metadata/ctf2.h"
#include "text/suggest.h"

const char *const ctk_ctf2_type_names[] = {
    "fixed-length-unsigned-integer",
    "fixed-length-signed-integer",
    "fixed-length-boolean",
    "fixed-length-bit-array",
    "fixed-length-bit-map",
    "fixed-length-floating-point-number",
    "variable-length-unsigned-integer",
    "variable-length-signed-integer",
    "null-terminated-string",
    "static-length-string",
    "dynamic-length-string",
    "static-length-blob",
    "dynamic-length-blob",
    "structure",
    "static-length-array",
    "dynamic-length-array",
    "optional",
    "variant",
    nullptr,
};

const struct ctf2_type ctk_ctf2_types[] = {
    {CTK_UNSIGNED, CTK_STATIC},    {CTK_SIGNED, CTK_STATIC},    {CTK_BOOLEAN, CTK_STATIC},
    {CTK_BIT_ARRAY, CTK_STATIC},   {CTK_BIT_MAP, CTK_STATIC},   {CTK_FLOAT, CTK_STATIC},
    {CTK_UNSIGNED, CTK_DELIMITED}, {CTK_SIGNED, CTK_DELIMITED}, {CTK_STRING, CTK_DELIMITED},
    {CTK_STRING, CTK_STATIC},      {CTK_STRING, CTK_DYNAMIC},   {CTK_BLOB, CTK_STATIC},
    {CTK_BLOB, CTK_DYNAMIC},       {CTK_STRUCTURE, CTK_STATIC}, {CTK_ARRAY, CTK_STATIC},
    {CTK_ARRAY, CTK_DYNAMIC},      {CTK_OPTIONAL, CTK_STATIC},  {CTK_VARIANT, CTK_STATIC},
};

static void parse_ranges(struct ctk_builder *builder, const struct ctk_json *value,
                         ctk_range_set *set)
{
    const struct ctk_json *pair = ctk_ctf2_get_first_item(builder, value, CTK_JSON_ARRAY);
    if (value && !pair)
        ctk_fail_invalid(builder, value->position, "a range set needs at least one range");
    for (; pair; pair = pair->next) {
        if (pair->type != CTK_JSON_ARRAY || pair->size != 2)
            ctk_fail_invalid(builder, pair->position, "a range is an array of two integers");
        struct ctk_range range = {ctk_ctf2_to_integer(builder, pair->first),
                                  ctk_ctf2_to_integer(builder, pair->first->next)};
        ctk_add_range(builder, set, range, pair->position);
    }
}

static void parse_mappings(struct ctk_builder *builder, const struct ctk_json *value,
                           struct ctk_field_class *field_class)
{
    const struct ctk_json *entry = ctk_ctf2_get_first_item(builder, value, CTK_JSON_OBJECT);
    for (; entry; entry = entry->next)
        parse_ranges(builder, entry, &ctk_add_mapping(builder, field_class, entry->key)->ranges);
}

static const struct ctk_location *parse_location(struct ctk_builder *builder,
                                                 const struct ctk_json *value)
{
    struct ctf2_object object = ctk_ctf2_open_object(builder, value);
    struct ctk_location *location = CTK_MUST_NEW(&builder->allocator, struct ctk_location, 1);
    const struct ctk_json *origin = ctk_ctf2_get_optional(&object, "origin");
    location->origin = origin ? CTK_FROM_SCOPE : CTK_FROM_PARENT;
    location->scope = (ctk_scope)ctk_ctf2_to_enum(builder, origin, ctk_scope_names, 0);
    const struct ctk_json *path = ctk_ctf2_get_required(&object, "path");
    const struct ctk_json *name = ctk_ctf2_get_first_item(builder, path, CTK_JSON_ARRAY);
    bool ends_with_name = false;
    for (; name; name = name->next) {
        const char *text =
            name->type == CTK_JSON_NULL ? nullptr : ctk_ctf2_to_string(builder, name);
        /* A null cancels the name before it, as `..` does in a file path. */
        if (!text && location->path.count && location->path.items[location->path.count - 1])
            location->path.count--;
        else
            CTK_MUST_PUSH(&builder->allocator, location->path, text);
        ends_with_name = text != nullptr;
    }
    if (!ends_with_name)
        ctk_fail_invalid(builder, path->position, "a path must end with a name");
    ctk_ctf2_close_object(&object);
    return location;
}

static void parse_roles(struct ctf2_object *object, struct ctk_field_class *field_class)
{
    struct ctk_builder *builder = object->builder;
    const struct ctk_json *item =
        ctk_ctf2_get_first_item(builder, ctk_ctf2_get_optional(object, "roles"), CTK_JSON_ARRAY);
    for (; item; item = item->next) {
        int role = ctk_ctf2_to_enum(builder, item, ctk_role_names, 0);
        bool is_compatible =
            role == CTK_ROLE_METADATA_UUID
                ? field_class->kind == CTK_BLOB && field_class->length == CTK_UUID_SIZE
                : field_class->kind == CTK_UNSIGNED &&
                      (role != CTK_ROLE_MAGIC_NUMBER || field_class->length == 32);
        if (!is_compatible)
            ctk_fail_invalid(builder, item->position, "a field of this class can't be a %s",
                             item->text);
        field_class->roles |= 1U << role;
    }
}

static void parse_bit_array(struct ctf2_object *object, struct ctk_field_class *number)
{
    static const char *const byte_orders[] = {"little-endian", "big-endian", nullptr};
    static const char *const bit_orders[] = {"first-to-last", "last-to-first", nullptr};
    struct ctk_builder *builder = object->builder;
    int is_big_endian =
        ctk_ctf2_to_enum(builder, ctk_ctf2_get_required(object, "byte-order"), byte_orders, 0);
    number->byte_order = is_big_endian ? CTK_BIG_ENDIAN : CTK_LITTLE_ENDIAN;
    number->has_reversed_bits =
        ctk_ctf2_to_enum(builder, ctk_ctf2_get_optional(object, "bit-order"), bit_orders,
                         is_big_endian) != is_big_endian;
    number->alignment =
        ctk_ctf2_to_unsigned(builder, ctk_ctf2_get_optional(object, "alignment"), 1);
}

static void parse_number(struct ctf2_object *object, struct ctk_field_class *number)
{
    struct ctk_builder *builder = object->builder;
    if (number->length_kind == CTK_STATIC)
        parse_bit_array(object, number);
    if (number->kind == CTK_BIT_MAP) {
        const struct ctk_json *flags = ctk_ctf2_get_required(object, "flags");
        parse_mappings(builder, flags, number);
        if (!number->mappings)
            ctk_fail_invalid(builder, flags->position, "a bit map needs at least one flag");
    }
    if (!ctk_is_integer(number))
        return;
    const struct ctk_json *base = ctk_ctf2_get_optional(object, "preferred-display-base");
    uint64_t radix = ctk_ctf2_to_unsigned(builder, base, 10);
    if (radix != 2 && radix != 8 && radix != 10 && radix != 16)
        ctk_fail_invalid(builder, base->position, "the base must be 2, 8, 10 or 16, not %" PRIu64,
                         radix);
    number->display_base = (unsigned)radix;
    parse_mappings(builder, ctk_ctf2_get_optional(object, "mappings"), number);
    if (number->kind == CTK_UNSIGNED)
        parse_roles(object, number);
}

static void parse_members(struct ctf2_parser *parser, const struct ctk_json *list,
                          struct ctk_field_class *compound)
{
    struct ctk_builder *builder = parser->builder;
    bool is_variant = compound->kind == CTK_VARIANT;
    const struct ctk_json *item = ctk_ctf2_get_first_item(builder, list, CTK_JSON_ARRAY);
    for (; item; item = item->next) {
        struct ctf2_object object = ctk_ctf2_open_object(builder, item);
        struct ctk_member member = {.position = item->position};
        member.name =
            ctk_ctf2_to_string(builder, is_variant ? ctk_ctf2_get_optional(&object, "name")
                                                   : ctk_ctf2_get_required(&object, "name"));
        member.field_class =
            ctk_ctf2_parse_field_class(parser, ctk_ctf2_get_required(&object, "field-class"));
        if (is_variant)
            parse_ranges(builder, ctk_ctf2_get_required(&object, "selector-field-ranges"),
                         &member.ranges);
        member.attributes = ctk_ctf2_close_object_with_attributes(&object);
        ctk_declare_member(builder, compound, member);
    }
    ctk_rename_duplicate_members(builder, compound);
}

static void parse_compound(struct ctf2_parser *parser, struct ctf2_object *object,
                           struct ctk_field_class *compound)
{
    struct ctk_builder *builder = parser->builder;
    if (compound->kind >= CTK_OPTIONAL)
        compound->location =
            parse_location(builder, ctk_ctf2_get_required(object, "selector-field-location"));
    else
        compound->alignment =
            ctk_ctf2_to_unsigned(builder, ctk_ctf2_get_optional(object, "minimum-alignment"), 1);

    if (compound->kind == CTK_STRUCTURE) {
        parse_members(parser, ctk_ctf2_get_optional(object, "member-classes"), compound);
    } else if (compound->kind == CTK_VARIANT) {
        parse_members(parser, ctk_ctf2_get_required(object, "options"), compound);
    } else {
        bool is_array = compound->kind == CTK_ARRAY;
        const char *name = is_array ? "element-field-class" : "field-class";
        struct ctk_member content = {
            .field_class = ctk_ctf2_parse_field_class(parser, ctk_ctf2_get_required(object, name))};
        if (!is_array)
            parse_ranges(builder, ctk_ctf2_get_optional(object, "selector-field-ranges"),
                         &content.ranges);
        ctk_add_member(builder, compound, content);
    }
}

static const struct ctk_field_class *resolve_alias(struct ctf2_parser *parser,
                                                   const struct ctk_json *name)
{
    const struct ctk_field_class *field_class =
        ctk_find_alias(parser->builder, &parser->aliases, name->text, name->position);
    if (field_class)
        return field_class;
    struct ctk_suggestion suggestion = {.name = name->text};
    ctk_suggestion_add_keys(&suggestion, &parser->aliases.field_classes);
    ctk_fail_invalid(parser->builder, name->position,
                     "no earlier fragment declares the alias `%s`%s", name->text, suggestion.text);
}

const struct ctk_field_class *ctk_ctf2_parse_field_class(struct ctf2_parser *parser,
                                                         const struct ctk_json *value)
{
    if (!value)
        return nullptr;
    if (value->type == CTK_JSON_STRING)
        return resolve_alias(parser, value);
    struct ctk_builder *builder = parser->builder;
    struct ctf2_object object = ctk_ctf2_open_object(builder, value);
    struct ctf2_type type = ctk_ctf2_types[ctk_ctf2_to_enum(
        builder, ctk_ctf2_get_required(&object, "type"), ctk_ctf2_type_names, 0)];
    struct ctk_field_class *field_class =
        ctk_create_field_class(builder, type.kind, value->position);
    field_class->length_kind = type.extent;
    if (type.extent == CTK_DYNAMIC)
        field_class->location =
            parse_location(builder, ctk_ctf2_get_required(&object, "length-field-location"));
    else if (type.extent == CTK_STATIC && (type.kind <= CTK_BLOB || type.kind == CTK_ARRAY))
        field_class->length =
            ctk_ctf2_to_unsigned(builder, ctk_ctf2_get_required(&object, "length"), 0);

    if (type.kind <= CTK_FLOAT) {
        parse_number(&object, field_class);
    } else if (type.kind == CTK_STRING) {
        field_class->encoding = (ctk_encoding)ctk_ctf2_to_enum(
            builder, ctk_ctf2_get_optional(&object, "encoding"), ctk_encoding_names, CTK_UTF8);
    } else if (type.kind == CTK_BLOB) {
        field_class->media_type =
            ctk_ctf2_to_string(builder, ctk_ctf2_get_optional(&object, "media-type"));
        if (type.extent == CTK_STATIC)
            parse_roles(&object, field_class);
    } else {
        parse_compound(parser, &object, field_class);
    }
    field_class->attributes = ctk_ctf2_close_object_with_attributes(&object);
    return ctk_finish_field_class(builder, field_class);
}
