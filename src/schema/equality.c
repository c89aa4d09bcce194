#include "schema/equality.h"

#include <string.h>

static bool are_strings_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool are_identities_equal(const struct ctk_identity *a, const struct ctk_identity *b)
{
    return are_strings_equal(a->name_space, b->name_space) && are_strings_equal(a->name, b->name) &&
           are_strings_equal(a->uid, b->uid);
}

static bool are_range_sets_equal(const ctk_range_set *a, const ctk_range_set *b)
{
    bool is_equal = a->count == b->count;
    for (size_t i = 0; is_equal && i < a->count; i++)
        is_equal = !ctk_integer_compare(a->items[i].lower, b->items[i].lower) &&
                   !ctk_integer_compare(a->items[i].upper, b->items[i].upper);
    return is_equal;
}

static bool are_mappings_equal(const struct ctk_mappings *a, const struct ctk_mappings *b)
{
    if (!a || !b || a == b)
        return a == b;
    bool is_equal = a->list.count == b->list.count;
    for (size_t i = 0; is_equal && i < a->list.count; i++)
        is_equal = strcmp(a->list.items[i]->name, b->list.items[i]->name) == 0 &&
                   are_range_sets_equal(&a->list.items[i]->ranges, &b->list.items[i]->ranges);
    return is_equal;
}

static bool are_values_compatible(const struct ctk_field_class *a, const struct ctk_field_class *b)
{
    return a->kind == b->kind && a->length_kind == b->length_kind && a->length == b->length &&
           a->encoding == b->encoding && a->members.count == b->members.count &&
           are_mappings_equal(a->mappings, b->mappings);
}

bool ctk_are_field_types_equal(const struct ctk_field *a, const struct ctk_field *b)
{
    if (!a || !b)
        return a == b;
    bool is_equal = a->roles == b->roles && are_values_compatible(a->field_class, b->field_class);
    for (size_t i = 0; is_equal && i < ctk_get_child_count(a); i++)
        is_equal = strcmp(ctk_field_name(&a->children[i]), ctk_field_name(&b->children[i])) == 0 &&
                   ctk_are_field_types_equal(&a->children[i], &b->children[i]);
    return is_equal;
}

static bool are_locations_equal(const struct ctk_location *a, const struct ctk_location *b)
{
    if (!a || !b)
        return a == b;
    bool is_equal = a->origin == b->origin && a->scope == b->scope &&
                    a->declared_depth == b->declared_depth && a->path.count == b->path.count;
    for (size_t i = 0; is_equal && i < a->path.count; i++)
        is_equal = are_strings_equal(a->path.items[i], b->path.items[i]);
    return is_equal;
}

bool ctk_are_field_classes_equal(struct ctk_builder *builder, const struct ctk_field_class *a,
                                 const struct ctk_field_class *b)
{
    if (!a || !b || a == b)
        return a == b;
    ctk_consume_budget(builder, 1 + (a->mappings ? a->mappings->index.ranges.count : 0),
                       b->position, "comparing repeated declarations");
    bool is_equal = are_values_compatible(a, b) && a->alignment == b->alignment &&
                    a->roles == b->roles && a->byte_order == b->byte_order &&
                    a->has_reversed_bits == b->has_reversed_bits &&
                    a->is_character == b->is_character && a->display_base == b->display_base &&
                    are_strings_equal(a->clock_name, b->clock_name) &&
                    are_locations_equal(a->location, b->location) &&
                    ctk_are_field_classes_equal(builder, a->length_class, b->length_class);
    for (size_t i = 0; is_equal && i < a->members.count; i++) {
        const struct ctk_member *left = &a->members.items[i], *right = &b->members.items[i];
        is_equal = left->is_padding == right->is_padding &&
                   (left->is_padding || are_strings_equal(left->source_name, right->source_name)) &&
                   are_range_sets_equal(&left->ranges, &right->ranges) &&
                   ctk_are_field_classes_equal(builder, left->field_class, right->field_class);
    }
    return is_equal;
}

static bool are_scopes_equal(struct ctk_builder *builder, const struct ctk_field *a,
                             const struct ctk_field *b)
{
    return a && b ? ctk_are_field_classes_equal(builder, a->field_class, b->field_class) : a == b;
}

bool ctk_are_stream_classes_equal(struct ctk_builder *builder, const struct ctk_stream_class *a,
                                  const struct ctk_stream_class *b)
{
    return a->clock == b->clock &&
           are_scopes_equal(builder, a->packet_context, b->packet_context) &&
           are_scopes_equal(builder, a->event_header, b->event_header) &&
           are_scopes_equal(builder, a->common_context, b->common_context);
}

bool ctk_are_event_classes_equal(struct ctk_builder *builder, const struct ctk_event_class *a,
                                 const struct ctk_event_class *b)
{
    return are_identities_equal(&a->identity, &b->identity) &&
           are_scopes_equal(builder, a->specific_context, b->specific_context) &&
           are_scopes_equal(builder, a->payload, b->payload);
}

bool ctk_are_clock_classes_equal(const struct ctk_clock_class *a, const struct ctk_clock_class *b)
{
    return a->frequency == b->frequency && a->offset_seconds == b->offset_seconds &&
           a->offset_cycles == b->offset_cycles && a->is_unix_epoch == b->is_unix_epoch &&
           are_identities_equal(&a->identity, &b->identity) &&
           are_identities_equal(&a->origin, &b->origin);
}

bool ctk_are_json_values_equal(const struct ctk_json *a, const struct ctk_json *b)
{
    if (!a || !b)
        return a == b;
    bool is_equal = a->type == b->type && a->size == b->size &&
                    (a->type >= CTK_JSON_ARRAY || are_strings_equal(a->text, b->text));
    for (a = a->first, b = b->first; is_equal && a; a = a->next, b = b->next)
        is_equal = are_strings_equal(a->key, b->key) && ctk_are_json_values_equal(a, b);
    return is_equal;
}
