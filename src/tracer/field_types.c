/* Converts barectf field type objects to field classes. */
#include "base/bits.h"
#include "metadata/tsdl_syntax.h"
#include "tracer/configuration.h"

#include <string.h>

enum type_class {
    UNSIGNED,
    SIGNED,
    UNSIGNED_ENUM,
    SIGNED_ENUM,
    REAL,
    BOOLEAN,
    STRING,
    STRUCTURE,
    STATIC_ARRAY,
    DYNAMIC_ARRAY,
    VARIANT
};

static const char *const class_names[] = {"unsigned-integer",
                                          "unsigned-int",
                                          "uint",
                                          "signed-integer",
                                          "signed-int",
                                          "sint",
                                          "unsigned-enumeration",
                                          "unsigned-enum",
                                          "uenum",
                                          "signed-enumeration",
                                          "signed-enum",
                                          "senum",
                                          "real",
                                          "boolean",
                                          "bool",
                                          "string",
                                          "str",
                                          "structure",
                                          "struct",
                                          "static-array",
                                          "dynamic-array",
                                          "variant",
                                          nullptr};
static const enum type_class classes_by_name[] = {
    UNSIGNED,      UNSIGNED,      UNSIGNED,      SIGNED,      SIGNED,      SIGNED,
    UNSIGNED_ENUM, UNSIGNED_ENUM, UNSIGNED_ENUM, SIGNED_ENUM, SIGNED_ENUM, SIGNED_ENUM,
    REAL,          BOOLEAN,       BOOLEAN,       STRING,      STRING,      STRUCTURE,
    STRUCTURE,     STATIC_ARRAY,  DYNAMIC_ARRAY, VARIANT};

#define INTEGER_KEYS "size", "alignment", "preferred-display-base"

static const struct {
    ctk_kind kind;
    const char *const *keys;
} class_properties[] = {
#define KEYS(...) CTK_WORDS("class", "$inherit", __VA_ARGS__)
    [UNSIGNED] = {CTK_UNSIGNED, KEYS(INTEGER_KEYS)},
    [SIGNED] = {CTK_SIGNED, KEYS(INTEGER_KEYS)},
    [UNSIGNED_ENUM] = {CTK_UNSIGNED, KEYS(INTEGER_KEYS, "mappings")},
    [SIGNED_ENUM] = {CTK_SIGNED, KEYS(INTEGER_KEYS, "mappings")},
    [REAL] = {CTK_FLOAT, KEYS("size", "alignment")},
    [BOOLEAN] = {CTK_BOOLEAN, KEYS("size", "alignment")},
    [STRING] = {CTK_STRING, KEYS(nullptr)},
    [STRUCTURE] = {CTK_STRUCTURE, KEYS("minimum-alignment", "members")},
    [STATIC_ARRAY] = {CTK_ARRAY, KEYS("element-field-type", "length")},
    [DYNAMIC_ARRAY] = {CTK_ARRAY, KEYS("element-field-type")},
    [VARIANT] = {CTK_VARIANT, KEYS("selector", "options")},
};

static struct ctk_field_class *read_type(struct ctk_configuration *configuration,
                                         const struct ctk_node *node, unsigned depth);

struct ctk_field_class *ctk_create_unsigned_class(struct ctk_configuration *configuration,
                                                  uint64_t length, size_t position)
{
    struct ctk_builder *builder = &configuration->document.builder;
    struct ctk_field_class *integer = ctk_create_field_class(builder, CTK_UNSIGNED, position);
    integer->length = length;
    integer->alignment = ctk_get_default_alignment(length);
    integer->byte_order = configuration->byte_order;
    return ctk_finish_field_class(builder, integer);
}

struct ctk_field_class *ctk_new_structure(struct ctk_configuration *configuration, size_t position)
{
    struct ctk_field_class *structure =
        ctk_create_field_class(&configuration->document.builder, CTK_STRUCTURE, position);
    structure->alignment = 8;
    return structure;
}

void ctk_append_member(struct ctk_configuration *configuration, struct ctk_field_class *compound,
                       const char *name, const struct ctk_field_class *member)
{
    ctk_add_member(&configuration->document.builder, compound,
                   (struct ctk_member){name, .field_class = member, .position = member->position});
}

void ctk_add_label(struct ctk_configuration *configuration, struct ctk_field_class *integer,
                   const char *label, uint64_t lower, uint64_t upper)
{
    struct ctk_builder *builder = &configuration->document.builder;
    ctk_add_range(builder, &ctk_add_mapping(builder, integer, label)->ranges,
                  (struct ctk_range){{lower}, {upper}}, integer->position);
}

/* Returns the field type mapping for `node`, after resolving aliases and `$inherit`. */
static const struct ctk_node *resolve_field_type(struct ctk_configuration *configuration,
                                                 const struct ctk_node *node, unsigned depth)
{
    struct ctk_document *document = &configuration->document;
    ctk_consume_expansion_budget(document, node->position, depth);
    if (node->kind == CTK_SCALAR)
        return resolve_field_type(
            configuration,
            ctk_resolve_name_node(document, configuration->aliases, node, "field type alias"),
            depth + 1);
    const struct ctk_node *base =
        ctk_get_property(ctk_node_expect_mapping(document, node, nullptr), "$inherit");
    if (!base)
        return node;
    const struct ctk_node *layers[] = {resolve_field_type(configuration, base, depth + 1), node};
    return ctk_merge_layers(document, layers, CTK_COUNT(layers));
}

static void read_alignment(struct ctk_document *document, struct ctk_field_class *field_class,
                           const struct ctk_node *node)
{
    if (!node)
        return;
    field_class->alignment = ctk_node_expect_unsigned(document, node, 1, CTK_TRACER_MAX_ALIGNMENT);
    if (!ctk_is_power_of_two(field_class->alignment))
        ctk_fail_invalid(&document->builder, node->position,
                         "an alignment must be a power of two, not %s", node->text);
}

static void read_mapping(struct ctk_document *document, struct ctk_field_class *integer,
                         const struct ctk_node_entry *label)
{
    struct ctk_builder *builder = &document->builder;
    struct ctk_mapping *mapping = ctk_add_mapping(builder, integer, label->key->text);
    CTK_EACH_ENTRY(entry, ctk_node_expect_sequence(document, label->value))
    {
        const struct ctk_node *item = entry->value;
        bool is_pair = item->kind == CTK_SEQUENCE && item->entries.count == 2;
        struct ctk_range range = {
            ctk_node_expect_integer(document, is_pair ? item->entries.items[0].value : item),
            ctk_node_expect_integer(document, is_pair ? item->entries.items[1].value : item)};
        bool is_signed = integer->kind == CTK_SIGNED;
        if (!ctk_is_representable(range.lower, is_signed, 64) ||
            !ctk_is_representable(range.upper, is_signed, 64))
            ctk_fail_invalid(builder, item->position,
                             "label `%s`: %s enumeration can't have this value", label->key->text,
                             is_signed ? "a signed" : "an unsigned");
        ctk_add_range(builder, &mapping->ranges, range, item->position);
    }
    if (!mapping->ranges.count)
        ctk_fail_invalid(builder, label->key->position, "label `%s` needs at least one value",
                         label->key->text);
}

static void read_number(struct ctk_configuration *configuration, struct ctk_field_class *number,
                        const struct ctk_node *object, enum type_class type_class)
{
    static const char *const base_names[] = {"bin",     "binary", "oct",         "octal", "dec",
                                             "decimal", "hex",    "hexadecimal", nullptr};
    static const unsigned bases[] = {2, 8, 10, 16};
    struct ctk_document *document = &configuration->document;
    const struct ctk_node *base = ctk_get_property(object, "preferred-display-base");
    number->length = type_class == BOOLEAN && !ctk_get_property(object, "size")
                         ? 8
                         : ctk_node_expect_unsigned(
                               document, ctk_require_property(document, object, "size"), 1, 64);
    if (type_class == REAL && number->length != 32 && number->length != 64)
        ctk_fail_unsupported(&document->builder, number->position,
                             "the `size` of a real must be 32 or 64 bits, not %" PRIu64,
                             number->length);
    number->byte_order = configuration->byte_order;
    number->alignment = ctk_get_default_alignment(number->length);
    read_alignment(document, number, ctk_get_property(object, "alignment"));
    if (base)
        number->display_base = bases[ctk_node_expect_keyword(document, base, base_names) / 2];
    if (type_class == UNSIGNED_ENUM || type_class == SIGNED_ENUM) {
        const struct ctk_node *labels = ctk_require_property(document, object, "mappings");
        CTK_EACH_ENTRY(label, ctk_node_expect_mapping(document, labels, nullptr))
        {
            read_mapping(document, number, label);
        }
        if (!number->mappings)
            ctk_fail_invalid(&document->builder, labels->position, "an enumeration needs a label");
    }
    configuration->has_booleans |= type_class == BOOLEAN;
    configuration->has_doubles |= type_class == REAL && number->length == 64;
    if (type_class == BOOLEAN && document->builder.schema->version < 2) {
        number->kind = CTK_UNSIGNED;
        number->mappings = configuration->boolean_mappings;
        if (!number->mappings) {
            ctk_add_label(configuration, number, "false", 0, 0);
            ctk_add_label(configuration, number, "true", 1, 1);
            configuration->boolean_mappings = number->mappings;
        }
    }
}

/* barectf writes names to TSDL unescaped, and readers strip one leading underscore, so it is not
 * part of the name. */
static const char *read_name(struct ctk_document *document, const struct ctk_node *node)
{
    const char *name = ctk_node_expect_identifier(document, node);
    name += name[0] == '_' && name[1];
    return ctk_must_copy_string(&document->builder.allocator, name);
}

/* Gives each option of `variant` the ranges of the selector's label of the same name. */
static void assign_option_ranges(struct ctk_configuration *configuration,
                                 const struct ctk_field_class *structure,
                                 struct ctk_field_class *variant)
{
    struct ctk_builder *builder = &configuration->document.builder;
    const char *name = variant->location->path.items[0];
    const struct ctk_member *member = ctk_find_member(structure, name);
    const struct ctk_field_class *selector = member ? member->field_class : nullptr;
    if (!selector || !selector->mappings || ctk_is_boolean_class(configuration, selector))
        ctk_fail_invalid(builder, variant->position,
                         "the selector `%s` must be an enumeration earlier in the same structure",
                         name);
    for (size_t i = 0; i < variant->members.count; i++) {
        struct ctk_member *option = &variant->members.items[i];
        const struct ctk_mapping *label =
            ctk_map_find_string(&selector->mappings->by_name, option->name);
        if (!label)
            ctk_fail_invalid(builder, option->position, "the selector `%s` has no label `%s`", name,
                             option->name);
        /* A leading underscore would escape the name, but Babeltrace then fails to match the
         * option to its label. */
        if (builder->schema->version < 2 && !ctk_tsdl_is_identifier(option->name))
            ctk_fail_unsupported(builder, option->position,
                                 "CTF 1.8 can't have an option named `%s`; CTF 2 can",
                                 option->name);
        option->ranges = label->ranges;
        for (size_t j = 0; j < label->ranges.count; j++) {
            struct ctk_range range = label->ranges.items[j];
            bool is_signed = selector->kind == CTK_SIGNED;
            if (!ctk_is_representable(range.lower, is_signed, (unsigned)selector->length) ||
                !ctk_is_representable(range.upper, is_signed, (unsigned)selector->length))
                ctk_fail_invalid(builder, option->position,
                                 "label `%s` doesn't fit the selector `%s`", option->name, name);
        }
    }
    if (selector->mappings->index.has_overlaps)
        ctk_fail_invalid(builder, variant->position, "the labels of the selector `%s` overlap",
                         name);
}

static void read_members(struct ctk_configuration *configuration, struct ctk_field_class *compound,
                         const struct ctk_node *members, unsigned depth)
{
    struct ctk_document *document = &configuration->document;
    struct ctk_builder *builder = &document->builder;
    CTK_EACH_ENTRY(entry, ctk_node_expect_sequence(document, members))
    {
        if (ctk_node_expect_mapping(document, entry->value, nullptr)->entries.count != 1)
            ctk_fail_invalid(builder, entry->value->position,
                             "expected one name and its field type");
        struct ctk_node_entry member = entry->value->entries.items[0];
        const char *name = read_name(document, member.key);
        if (member.value->kind != CTK_SCALAR)
            member.value = ctk_require_property(
                document, ctk_node_expect_mapping(document, member.value, CTK_WORDS("field-type")),
                "field-type");
        struct ctk_field_class *type = read_type(configuration, member.value, depth + 1);
        size_t position = member.key->position;
        if (compound->kind == CTK_VARIANT &&
            (type->length_kind == CTK_DYNAMIC || type->kind == CTK_VARIANT))
            ctk_fail_invalid(
                builder, position,
                "option `%s` is a dynamic array or a variant, so it must be in a structure", name);
        if (type->kind == CTK_VARIANT)
            assign_option_ranges(configuration, compound, type);
        if (type->length_kind == CTK_DYNAMIC) {
            const char *length = ctk_must_format(&builder->allocator, "_%s_len", member.key->text);
            ctk_append_member(configuration, compound, length,
                              ctk_create_unsigned_class(configuration, 32, position));
            ctk_set_sibling_location(builder, type, length);
        }
        ctk_add_member(
            builder, compound,
            (struct ctk_member){name, .field_class = type, .position = (uint32_t)position});
    }
}

static void read_array(struct ctk_configuration *configuration, struct ctk_field_class *array,
                       const struct ctk_node *object, unsigned depth)
{
    struct ctk_document *document = &configuration->document;
    const struct ctk_node *node = ctk_require_property(document, object, "element-field-type");
    const struct ctk_field_class *element = read_type(configuration, node, depth + 1);
    if (element->kind == CTK_STRUCTURE || element->kind == CTK_VARIANT ||
        element->length_kind == CTK_DYNAMIC)
        ctk_fail_invalid(&document->builder, node->position,
                         "an array can't hold structures, variants or dynamic arrays");
    ctk_append_member(configuration, array, nullptr, element);
    if (array->length_kind == CTK_STATIC)
        array->length =
            ctk_node_expect_unsigned(document, ctk_require_property(document, object, "length"), 0,
                                     CTK_TRACER_MAX_FIXED_BITS);
}

static struct ctk_field_class *read_type(struct ctk_configuration *configuration,
                                         const struct ctk_node *node, unsigned depth)
{
    struct ctk_document *document = &configuration->document;
    const struct ctk_node *object = resolve_field_type(configuration, node, depth);
    if (!ctk_get_property(object, "class"))
        ctk_node_expect_mapping(document, object,
                                KEYS(INTEGER_KEYS, "mappings", "minimum-alignment", "members",
                                     "element-field-type", "length", "selector", "options"));
    enum type_class type_class = classes_by_name[ctk_node_expect_keyword(
        document, ctk_require_property(document, object, "class"), class_names)];
    ctk_node_expect_mapping(document, object, class_properties[type_class].keys);
    struct ctk_field_class *type = ctk_create_field_class(
        &document->builder, class_properties[type_class].kind, node->position);
    type->length_kind = type_class == STRING          ? CTK_DELIMITED
                        : type_class == DYNAMIC_ARRAY ? CTK_DYNAMIC
                                                      : CTK_STATIC;
    if (type_class <= BOOLEAN) {
        read_number(configuration, type, object, type_class);
    } else if (type_class == STRUCTURE) {
        read_alignment(document, type, ctk_get_property(object, "minimum-alignment"));
        read_members(configuration, type, ctk_get_property(object, "members"), depth);
    } else if (type_class == VARIANT) {
        ctk_set_sibling_location(
            &document->builder, type,
            read_name(document, ctk_require_property(document, object, "selector")));
        read_members(configuration, type, ctk_require_property(document, object, "options"), depth);
    } else if (type_class != STRING) {
        read_array(configuration, type, object, depth);
    }
    return ctk_finish_field_class(&document->builder, type);
}

struct ctk_field_class *ctk_read_field_type(struct ctk_configuration *configuration,
                                            const struct ctk_node *node)
{
    return node ? read_type(configuration, node, 0) : nullptr;
}

void ctk_read_members(struct ctk_configuration *configuration, struct ctk_field_class *structure,
                      const struct ctk_node *members)
{
    read_members(configuration, structure, members, 0);
}
