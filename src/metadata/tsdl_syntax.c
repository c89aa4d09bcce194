#include "metadata/tsdl_syntax.h"

#include "metadata/tsdl.h"
#include "schema/coding.h"

#include <string.h>

bool ctk_tsdl_can_express_name(const char *name)
{
    const char *end = name;
    while (ctk_tsdl_is_name_character(*end))
        end++;
    return end > name && !*end;
}

bool ctk_tsdl_is_identifier(const char *name)
{
    return ctk_tsdl_can_express_name(name) && (*name < '0' || *name > '9') &&
           !ctk_tsdl_find_keyword(name);
}

bool ctk_tsdl_is_role_name(ctk_scope scope, const char *name)
{
    for (const struct ctk_role_name *entry = ctk_tsdl_role_names; entry->name; entry++)
        if (entry->scope == scope && strcmp(entry->name, name) == 0)
            return true;
    for (const struct ctk_coding_field *entry = ctk_coding_fields; entry->name; entry++)
        if (scope == CTK_PACKET_CONTEXT && !entry->scheme_roles && strcmp(entry->name, name) == 0)
            return true;
    return false;
}

const char *ctk_tsdl_get_field_name(const struct ctk_field *field)
{
    if (!(field->roles & ~CTK_CODING_ROLES))
        return ctk_field_name(field);
    /* Babeltrace rejects a `magic` that is not the first member. This name has no role. */
    if (field->roles == CTK_ROLE(MAGIC_NUMBER) && field != field->parent->children)
        return "magic_number";
    for (const struct ctk_role_name *entry = ctk_tsdl_role_names; entry->name; entry++)
        if (entry->scope == field->scope && 1U << entry->role == field->roles)
            return entry->name;
    return nullptr;
}

/* Sets `*count` to the number of values in the set `set_index`, modulo 2^64. If `other` is not
 * null, returns false unless its set `other_set_index` contains them all. */
static bool count_values(const struct ctk_range_index *index, uint32_t set_index,
                         const struct ctk_range_index *other, uint32_t other_set_index,
                         uint64_t *count)
{
    *count = 0;
    for (const struct ctk_indexed_range *range = ctk_range_get_first(index, set_index); range;
         range = ctk_range_get_next(index, range)) {
        *count += range->upper - range->lower + 1;
        for (const struct ctk_indexed_range *covering_range =
                 other ? ctk_range_search(other, range->lower) : nullptr;
             covering_range; covering_range++) {
            if (covering_range == other->ranges.items + other->ranges.count ||
                covering_range->set_index != other_set_index ||
                covering_range->lower > (covering_range->lower <= range->lower
                                             ? range->lower
                                             : covering_range[-1].upper + 1))
                return false;
            if (covering_range->upper >= range->upper)
                break;
        }
    }
    return true;
}

const char *ctk_tsdl_get_option_label(const struct ctk_field *variant, size_t option)
{
    const struct ctk_mappings *mappings = variant->targets[0]->field_class->mappings;
    const struct ctk_range_index *selection = variant->selection;
    if (!mappings || mappings->index.has_overlaps || selection->has_overlaps)
        return nullptr;
    const struct ctk_indexed_range *range = ctk_range_get_first(selection, (uint32_t)option);
    uint32_t label = range ? ctk_find_range_set(&mappings->index, range->lower ^ selection->bias)
                           : CTK_NO_RANGE_SET;
    uint64_t label_count, option_count;
    if (label == CTK_NO_RANGE_SET ||
        !count_values(&mappings->index, label, selection, (uint32_t)option, &label_count))
        return nullptr;
    count_values(selection, (uint32_t)option, nullptr, 0, &option_count);
    const char *name = mappings->list.items[label]->name;
    return label_count == option_count && ctk_tsdl_is_identifier(name) ? name : nullptr;
}

bool ctk_tsdl_can_reach(const struct ctk_field *ancestor, const struct ctk_field *field)
{
    do
        field = field->parent;
    while (field && field != ancestor && field->kind == CTK_STRUCTURE);
    return field == ancestor;
}

/* Whether `_name` is a keyword, or the name of a member up to `position` in the same structure. */
static bool has_escaped_name_collision(const struct ctk_field *position, const char *name)
{
    char identifier[256] = "_";
    if (!memccpy(identifier + 1, name, 0, sizeof identifier - 1))
        return false;
    const struct ctk_field *other = ctk_find_child(position->parent, identifier);
    return ctk_tsdl_find_keyword(identifier) ||
           (other && other <= position && strcmp(ctk_field_name(other), identifier) == 0);
}

/* LTTng escapes every context and payload member in TSDL, and none in CTF 2. Trace Compass does not
 * unescape context members, and its analyses look for `_vtid`, `_procname` and the like. */
static bool is_lttng_ctf2_member(const struct ctk_field *member)
{
    if (member->scope < CTK_COMMON_CONTEXT)
        return false;
    const struct ctk_stream_class *stream_class =
        member->scope == CTK_COMMON_CONTEXT
            ? member->declaring_class
            : ((const struct ctk_event_class *)member->declaring_class)->stream_class;
    return stream_class->schema->version == 2 && stream_class->schema->is_from_lttng;
}

bool ctk_tsdl_is_escaped(const struct ctk_field *member)
{
    const char *name = ctk_field_name(member);
    if (member->roles)
        return false;
    if (*name == '_' || (*name >= '0' && *name <= '9') || ctk_tsdl_find_keyword(name))
        return true;
    return (ctk_get_member(member)->is_escaped || is_lttng_ctf2_member(member)) &&
           !has_escaped_name_collision(member, name);
}

const struct ctk_field *ctk_tsdl_find_lookup_structure(const struct ctk_field *field)
{
    const struct ctk_field *target = field->targets[0], *first = target,
                           *lookup_structure = field->parent;
    while (lookup_structure && !ctk_is_in_subtree(target, lookup_structure))
        lookup_structure = lookup_structure->parent;
    if (field->target_count > 1 || !lookup_structure ||
        !ctk_tsdl_can_reach(lookup_structure, target))
        return nullptr;
    while (first->parent != lookup_structure)
        first = first->parent;
    const char *name = ctk_tsdl_get_field_name(first);
    for (const struct ctk_field *current = field; name && current->parent != lookup_structure;
         current = current->parent) {
        if (current->parent->kind != CTK_STRUCTURE)
            continue;
        const struct ctk_field *shadowing_member = ctk_find_child(current->parent, name);
        if ((shadowing_member && shadowing_member <= current) ||
            (ctk_tsdl_is_escaped(first) && has_escaped_name_collision(current, name)))
            return nullptr;
    }
    return lookup_structure;
}

void ctk_tsdl_print_name(FILE *out, const struct ctk_field *member)
{
    const char *name = ctk_tsdl_get_field_name(member);
    fprintf(out, "%s%s", ctk_tsdl_is_escaped(member) ? "_" : "", name ? name : "");
}

void ctk_tsdl_print_string(FILE *out, const char *text)
{
    fputc('"', out);
    for (const char *current = text; *current; current++) {
        uint8_t byte = (uint8_t)*current;
        if (byte == '"' || byte == '\\')
            fprintf(out, "\\%c", byte);
        else if (byte < ' ' || byte == 0x7f || (byte == '*' && current[1] == '/'))
            fprintf(out, "\\%03o", byte);
        else
            fputc(byte, out);
    }
    fputc('"', out);
}
