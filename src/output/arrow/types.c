/* Derives the Arrow type of each column from its field class. */
#include "output/arrow/column.h"

static struct ctk_arrow_column make_column(enum ctk_arrow_kind kind, const char *name)
{
    static const struct {
        const char *format;
        size_t width;
    } types[] = {
        /* No time zone, because DuckDB rounds a timestamp with a zone to microseconds. */
        [CTK_ARROW_TIMESTAMP] = {"tsn:", 8}, [CTK_ARROW_CYCLES] = {"L", 8},
        [CTK_ARROW_BOOLEAN] = {"b", 1},      [CTK_ARROW_PRESENCE] = {"b", 1},
        [CTK_ARROW_TRACE] = {"u", 4},        [CTK_ARROW_STREAM] = {"u", 4},
        [CTK_ARROW_LABELS] = {"u", 4},       [CTK_ARROW_STRING] = {"u", 4},
        [CTK_ARROW_BLOB] = {"z", 4},         [CTK_ARROW_LIST] = {"+l", 4},
        [CTK_ARROW_STRUCTURE] = {"+s"},      [CTK_ARROW_VARIANT] = {"+s"},
        [CTK_ARROW_GROUP] = {"+s"},          [CTK_ARROW_DIGITS] = {"u", 4},
    };
    return (struct ctk_arrow_column){
        .kind = kind, .name = name, .format = types[kind].format, .width = types[kind].width};
}

static struct ctk_arrow_column describe_number(const struct ctk_field *field, const char *name)
{
    static const char *const formats[][4] = {[CTK_UNSIGNED] = {"C", "S", "I", "L"},
                                             [CTK_SIGNED] = {"c", "s", "i", "l"},
                                             [CTK_FLOAT] = {[2] = "f", "g"}};
    /* binary16 is widened to 32 bits, because DuckDB has no 16-bit floats. */
    unsigned bit_count = CTK_MAX(ctk_field_bits(field), field->kind == CTK_FLOAT ? 32 : 0),
             log2_width = (unsigned)((bit_count > 8) + (bit_count > 16) + (bit_count > 32));
    if (bit_count > 64)
        return make_column(CTK_ARROW_DIGITS, name);
    size_t kind =
        field->kind == CTK_SIGNED || field->kind == CTK_FLOAT ? field->kind : CTK_UNSIGNED;
    return (struct ctk_arrow_column){.kind = field->is_non_native ? CTK_ARROW_NON_NATIVE
                                                                  : CTK_ARROW_NUMBER,
                                     .name = name,
                                     .format = formats[kind][log2_width],
                                     .width = (size_t)1 << log2_width};
}

void ctk_arrow_use_digits(struct ctk_arrow_column *column)
{
    if (column->kind == CTK_ARROW_NON_NATIVE && column->width == sizeof(uint64_t)) {
        struct ctk_arrow_column digits = make_column(CTK_ARROW_DIGITS, column->name);
        digits.member_index = column->member_index;
        digits.is_optional = column->is_optional;
        *column = digits;
    }
    for (size_t i = 0; i < column->children.count; i++)
        ctk_arrow_use_digits(&column->children.items[i]);
}

void ctk_arrow_add_child(const struct ctk_jump_allocator *allocator,
                         struct ctk_arrow_column *parent, size_t member_index,
                         struct ctk_arrow_column child)
{
    child.member_index = member_index;
    parent->may_expand |= child.may_expand;
    CTK_MUST_PUSH(allocator, parent->children, child);
}

static struct ctk_arrow_column describe_field(const struct ctk_jump_allocator *allocator,
                                              const struct ctk_field *field, const char *name);

/* Describes the content of an optional or an option of a variant. If that is itself an optional, it
 * is wrapped in a struct; otherwise null would not identify which level is absent. */
static struct ctk_arrow_column describe_option(const struct ctk_jump_allocator *allocator,
                                               const struct ctk_field *field, const char *name)
{
    if (field->kind != CTK_OPTIONAL)
        return describe_field(allocator, field, name);
    struct ctk_arrow_column wrapper = make_column(CTK_ARROW_GROUP, name);
    ctk_arrow_add_child(allocator, &wrapper, 0, describe_field(allocator, field, "0"));
    return wrapper;
}

static struct ctk_arrow_column describe_members(const struct ctk_jump_allocator *allocator,
                                                const struct ctk_field *field, const char *name)
{
    bool is_variant = field->kind == CTK_VARIANT;
    struct ctk_arrow_column column =
        make_column(is_variant ? CTK_ARROW_VARIANT : CTK_ARROW_STRUCTURE, name);
    struct ctk_name_set names = {.allocator = allocator};
    for (size_t i = 0; i < ctk_get_child_count(field); i++) {
        const struct ctk_field *child = &field->children[i];
        if (!is_variant && !ctk_field_is_shown(child))
            continue;
        const char *child_name = ctk_field_name(child);
        child_name = ctk_claim_unique_name(&names, *child_name || !is_variant
                                                       ? ctk_make_utf8_name(allocator, child_name)
                                                       : ctk_must_format(allocator, "%zu", i));
        ctk_arrow_add_child(
            allocator, &column, i,
            (is_variant ? describe_option : describe_field)(allocator, child, child_name));
    }
    return column.children.count ? column : make_column(CTK_ARROW_PRESENCE, name);
}

static struct ctk_arrow_column describe_field(const struct ctk_jump_allocator *allocator,
                                              const struct ctk_field *field, const char *name)
{
    struct ctk_arrow_column column;
    switch ((ctk_kind)field->kind) {
    case CTK_BOOLEAN:
        return make_column(CTK_ARROW_BOOLEAN, name);
    case CTK_STRING:
        return make_column(CTK_ARROW_STRING, name);
    case CTK_BLOB:
        return make_column(CTK_ARROW_BLOB, name);
    case CTK_STRUCTURE:
    case CTK_VARIANT:
        return describe_members(allocator, field, name);
    case CTK_ARRAY:
        column = make_column(CTK_ARROW_LIST, name);
        column.may_expand = !field->children->field_class->minimum_bits;
        ctk_arrow_add_child(allocator, &column, 0,
                            describe_field(allocator, field->children, "item"));
        return column;
    case CTK_OPTIONAL:
        column = describe_option(allocator, field->children, name);
        column.is_optional = true;
        return column;
    default:
        if (!field->field_class->mappings)
            return describe_number(field, name);
        column = make_column(CTK_ARROW_GROUP, name);
        ctk_arrow_add_child(allocator, &column, 0, describe_number(field, "value"));
        ctk_arrow_add_child(
            allocator, &column, 0,
            make_column(CTK_ARROW_LABELS, field->kind == CTK_BIT_MAP ? "flags" : "label"));
        return column;
    }
}

struct ctk_arrow_column ctk_arrow_describe_column(const struct ctk_jump_allocator *allocator,
                                                  const struct ctk_column *column)
{
    static const enum ctk_arrow_kind builtin_kinds[] = {[CTK_COLUMN_TIMESTAMP] =
                                                            CTK_ARROW_TIMESTAMP,
                                                        [CTK_COLUMN_CYCLES] = CTK_ARROW_CYCLES,
                                                        [CTK_COLUMN_TRACE] = CTK_ARROW_TRACE,
                                                        [CTK_COLUMN_STREAM] = CTK_ARROW_STREAM};
    if (column->type == CTK_COLUMN_DERIVED) {
        struct ctk_arrow_column derived = {.kind = CTK_ARROW_NUMBER,
                                           .name = column->name,
                                           .format = "L",
                                           .width = sizeof(uint64_t)};
        if (ctk_is_derived_string(column->derived_field))
            derived = make_column(CTK_ARROW_STRING, column->name);
        derived.derived_field = column->derived_field;
        return derived;
    }
    if (!column->member)
        return make_column(builtin_kinds[column->type], column->name);
    if (!column->field->field_class->mappings)
        return describe_field(allocator, column->member, column->name);
    /* At the top level, a number and its labels are separate columns. */
    struct ctk_arrow_column result = column->type == CTK_COLUMN_LABELS
                                         ? make_column(CTK_ARROW_LABELS, column->name)
                                         : describe_number(column->field, column->name);
    result.is_optional = column->member != column->field;
    return result;
}
