/* Creates field classes, and validates the rules within one class. */
#include "base/bits.h"
#include "schema/builder.h"

const char *const ctk_role_names[] = {
    "packet-magic-number",
    "metadata-stream-uuid",
    "data-stream-class-id",
    "data-stream-id",
    "default-clock-timestamp",
    "packet-end-default-clock-timestamp",
    "discarded-event-record-counter-snapshot",
    "packet-content-length",
    "packet-total-length",
    "packet-sequence-number",
    "event-record-class-id",
    nullptr,
};

const char *const ctk_scope_names[] = {
    "packet-header",
    "packet-context",
    "event-record-header",
    "event-record-common-context",
    "event-record-specific-context",
    "event-record-payload",
    nullptr,
};

const char *const ctk_encoding_names[] = {"utf-8",    "utf-16be", "utf-16le",
                                          "utf-32be", "utf-32le", nullptr};

/* Up to this member count, a linear search is faster than a hash table. */
constexpr size_t MAX_UNINDEXED_MEMBERS = 16;

struct ctk_field_class *ctk_create_field_class(struct ctk_builder *builder, ctk_kind kind,
                                               size_t position)
{
    struct ctk_field_class *field_class =
        CTK_MUST_NEW(&builder->allocator, struct ctk_field_class, 1);
    field_class->kind = kind;
    field_class->alignment = 1;
    field_class->display_base = 10;
    field_class->position = (uint32_t)position;
    return field_class;
}

/* Returns the index of the member with `source_name`, or the member count if there is none. */
static size_t find_member_index(const struct ctk_field_class *field_class, const char *source_name)
{
    const struct ctk_member *members = field_class->members.items;
    size_t count = field_class->members.count, i = 0;
    if (count > MAX_UNINDEXED_MEMBERS) {
        const size_t *index = ctk_map_find_string(&field_class->by_source_name, source_name);
        return index ? *index : count;
    }
    while (i < count &&
           !(members[i].source_name && strcmp(members[i].source_name, source_name) == 0))
        i++;
    return i;
}

const struct ctk_member *ctk_find_member(const struct ctk_field_class *field_class,
                                         const char *name)
{
    const struct ctk_member *members = field_class->members.items;
    size_t count = field_class->members.count, index = find_member_index(field_class, name);
    if (index < count)
        return &members[index];
    char escaped[256] = "_";
    if (memccpy(escaped + 1, name, 0, sizeof escaped - 1))
        index = find_member_index(field_class, escaped);
    return index < count && strcmp(members[index].name, name) == 0 ? &members[index] : nullptr;
}

static void index_member(struct ctk_builder *builder, struct ctk_field_class *field_class,
                         size_t index)
{
    const char *source_name = field_class->members.items[index].source_name;
    if (source_name && field_class->members.count > MAX_UNINDEXED_MEMBERS)
        ctk_map_must_insert_string(&field_class->by_source_name, &builder->allocator, source_name,
                                   ctk_must_copy(&builder->allocator, &index, sizeof index));
}

struct ctk_member *ctk_try_add_member(struct ctk_builder *builder,
                                      struct ctk_field_class *field_class, struct ctk_member member)
{
    size_t count = field_class->members.count;
    size_t index = member.source_name ? find_member_index(field_class, member.source_name) : count;
    if (index < count)
        return &field_class->members.items[index];
    CTK_MUST_PUSH(&builder->allocator, field_class->members, member);
    for (size_t i = count == MAX_UNINDEXED_MEMBERS ? 0 : count;
         count >= MAX_UNINDEXED_MEMBERS && i <= count; i++)
        index_member(builder, field_class, i);
    return nullptr;
}

void ctk_add_member(struct ctk_builder *builder, struct ctk_field_class *field_class,
                    struct ctk_member member)
{
    if (!member.source_name)
        member.source_name = member.name;
    if (ctk_try_add_member(builder, field_class, member))
        ctk_fail_invalid(builder, member.position, "there is already %s named `%s`",
                         field_class->kind == CTK_VARIANT ? "an option" : "a member",
                         member.source_name);
}

void ctk_set_member_name(struct ctk_builder *builder, struct ctk_field_class *field_class,
                         size_t index, const char *name)
{
    field_class->members.items[index].name = field_class->members.items[index].source_name = name;
    index_member(builder, field_class, index);
}

struct ctk_mapping *ctk_add_mapping(struct ctk_builder *builder,
                                    struct ctk_field_class *field_class, const char *name)
{
    if (!field_class->mappings)
        field_class->mappings = CTK_MUST_NEW(&builder->allocator, struct ctk_mappings, 1);
    struct ctk_mappings *mappings = field_class->mappings;
    struct ctk_mapping *mapping = ctk_map_find_string(&mappings->by_name, name);
    if (mapping)
        return mapping;
    mapping = CTK_MUST_NEW(&builder->allocator, struct ctk_mapping, 1);
    mapping->name_size = strlen(name);
    mapping->name = ctk_must_copy(&builder->allocator, name, mapping->name_size);
    ctk_map_must_insert_string(&mappings->by_name, &builder->allocator, mapping->name, mapping);
    CTK_MUST_PUSH(&builder->allocator, mappings->list, mapping);
    return mapping;
}

void ctk_add_range(struct ctk_builder *builder, ctk_range_set *set, struct ctk_range range,
                   size_t position)
{
    if (ctk_integer_compare(range.lower, range.upper) > 0)
        ctk_fail_invalid(builder, position, "the range ends before it begins: %s ... %s",
                         ctk_format_integer(range.lower).text,
                         ctk_format_integer(range.upper).text);
    CTK_MUST_PUSH(&builder->allocator, *set, range);
}

void ctk_set_sibling_location(struct ctk_builder *builder, struct ctk_field_class *field_class,
                              const char *name)
{
    struct ctk_location *location = CTK_MUST_NEW(&builder->allocator, struct ctk_location, 1);
    location->origin = CTK_FROM_PARENT;
    CTK_MUST_PUSH(&builder->allocator, location->path, name);
    field_class->location = location;
}

static void finish_flag(struct ctk_builder *builder, const struct ctk_field_class *bit_map,
                        struct ctk_mapping *flag)
{
    for (size_t i = 0; i < flag->ranges.count; i++) {
        struct ctk_range range = flag->ranges.items[i];
        if (range.lower.is_negative || range.upper.bits >= bit_map->length)
            ctk_fail_invalid(builder, bit_map->position,
                             "flag `%s` names a bit outside the bit map", flag->name);
        flag->flag_mask |= ctk_make_mask((unsigned)range.upper.bits + 1) &
                           ~ctk_make_mask((unsigned)range.lower.bits);
    }
}

static int compare_mapping_names(const void *a, const void *b)
{
    return strcmp((*(struct ctk_mapping *const *)a)->name, (*(struct ctk_mapping *const *)b)->name);
}

static void finish_mappings(struct ctk_builder *builder, struct ctk_field_class *field_class)
{
    struct ctk_mappings *mappings = field_class->mappings;
    bool is_signed = field_class->kind == CTK_SIGNED;
    mappings->index = (struct ctk_range_index){.bias = is_signed ? CTK_SIGN_BIAS : 0};
    /* Flags are the properties of a JSON object, which is unordered, so sort them by name. */
    if (field_class->kind == CTK_BIT_MAP)
        ctk_sort(mappings->list.items, mappings->list.count, sizeof(struct ctk_mapping *),
                 compare_mapping_names);
    for (size_t i = 0; i < mappings->list.count; i++) {
        struct ctk_mapping *mapping = mappings->list.items[i];
        if (field_class->kind == CTK_BIT_MAP) {
            finish_flag(builder, field_class, mapping);
            continue;
        }
        ctk_range_index_add(&mappings->index, &builder->allocator, &mapping->ranges, (uint32_t)i);
        for (size_t j = 0; j < mapping->ranges.count; j++)
            if (!is_signed && mapping->ranges.items[j].lower.is_negative)
                ctk_diagnose_metadata(
                    builder, CTK_SERIOUS_VIOLATION, field_class->position,
                    "label `%s` of an unsigned integer has a negative value, which is ignored",
                    mapping->name);
    }
    ctk_range_index_finish(&mappings->index, &builder->allocator);
    mappings->is_simple = field_class->kind != CTK_BIT_MAP && !mappings->index.has_overlaps &&
                          !ctk_is_non_native(field_class);
}

static void finish_number(struct ctk_builder *builder, struct ctk_field_class *number)
{
    if (number->length_kind == CTK_DELIMITED) {
        number->alignment = number->minimum_bits = 8;
        number->has_variable_integers = true;
    } else if (!number->length) {
        ctk_fail_invalid(builder, number->position, "a number needs at least 1 bit");
    } else if (number->kind == CTK_FLOAT && !ctk_get_exponent_bits(number->length)) {
        ctk_fail_unsupported(
            builder, number->position,
            "only floating point numbers of 16, 32, 64 or 128 bits are supported, not %" PRIu64,
            number->length);
    } else if (number->length > CTK_MAX_NUMBER_BITS) {
        ctk_fail_unsupported(builder, number->position, "the number is longer than the limit of %s",
                             ctk_format_quantity(CTK_MAX_NUMBER_BITS, "bit").text);
    } else {
        number->minimum_bits = number->length;
    }
    if (number->mappings)
        finish_mappings(builder, number);
}

static void finish_string_or_blob(struct ctk_field_class *bytes)
{
    bytes->alignment = CTK_MAX(bytes->alignment, 8);
    if (bytes->length_kind != CTK_DYNAMIC)
        bytes->minimum_bits = ctk_multiply_saturating(
            8, bytes->length_kind == CTK_STATIC ? bytes->length
                                                : ctk_get_code_unit_size(bytes->encoding));
}

static void finish_compound(struct ctk_builder *builder, struct ctk_field_class *compound)
{
    bool has_selector = compound->kind == CTK_VARIANT || compound->kind == CTK_OPTIONAL;
    if (has_selector && !compound->members.count)
        ctk_fail_invalid(builder, compound->position, "a variant needs at least one option");
    uint64_t total_bits = 0, min_bits = CTK_SATURATION_LIMIT, empty_value_count = 0;
    for (size_t i = 0; i < compound->members.count; i++) {
        const struct ctk_field_class *child = compound->members.items[i].field_class;
        compound->depth = CTK_MAX(compound->depth, child->depth + 1);
        compound->field_count =
            CTK_MIN(compound->field_count + child->field_count, CTK_SATURATION_LIMIT);
        compound->has_variable_integers |= child->has_variable_integers;
        compound->is_fixed &= child->is_fixed && !has_selector;
        if (!has_selector)
            compound->alignment = CTK_MAX(compound->alignment, child->alignment);
        total_bits = CTK_MIN(total_bits + child->minimum_bits, CTK_SATURATION_LIMIT);
        min_bits = CTK_MIN(min_bits, child->minimum_bits);
        empty_value_count =
            CTK_MIN(empty_value_count + child->empty_value_count, CTK_SATURATION_LIMIT);
    }
    if (compound->kind == CTK_ARRAY) {
        uint64_t length = compound->length_kind == CTK_STATIC ? compound->length : 0;
        /* The size of the data already limits the count of elements that consume bits. */
        empty_value_count =
            total_bits ? empty_value_count : ctk_multiply_saturating(length, empty_value_count);
        total_bits = ctk_multiply_saturating(length, total_bits);
    }
    compound->minimum_bits = !has_selector                   ? total_bits
                             : compound->kind == CTK_VARIANT ? min_bits
                                                             : 0;
    compound->empty_value_count = empty_value_count;
    if (compound->depth > CTK_MAX_NESTING)
        ctk_fail_unsupported(builder, compound->position, "fields nest deeper than the limit of %u",
                             CTK_MAX_NESTING);
    if (empty_value_count > CTK_MAX_EMPTY_VALUES)
        ctk_fail_unsupported(builder, compound->position,
                             "this expands to more than the limit of %s",
                             ctk_format_quantity(CTK_MAX_EMPTY_VALUES, "empty value").text);
}

struct ctk_field_class *ctk_finish_field_class(struct ctk_builder *builder,
                                               struct ctk_field_class *field_class)
{
    if (!ctk_is_power_of_two(field_class->alignment))
        ctk_fail_invalid(builder, field_class->position,
                         "an alignment must be a power of two, not %" PRIu64,
                         field_class->alignment);
    field_class->depth = 0;
    field_class->field_count = 1;
    field_class->minimum_bits = field_class->empty_value_count = 0;
    field_class->is_fixed =
        field_class->length_kind == CTK_STATIC && !ctk_may_split_code_unit(field_class);
    if (field_class->kind <= CTK_FLOAT)
        finish_number(builder, field_class);
    else if (field_class->kind <= CTK_BLOB)
        finish_string_or_blob(field_class);
    else
        finish_compound(builder, field_class);
    field_class->empty_value_count += !field_class->minimum_bits;
    return field_class;
}
