/* Accessors and lookups of a finished schema. */
#include "schema/schema.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ctk_schema_free(struct ctk_schema *schema)
{
    if (schema)
        ctk_arena_free(&schema->arena);
    free(schema);
}

unsigned ctk_schema_version(const ctk_schema *schema)
{
    return schema->version;
}

const ctk_environment_entry *ctk_schema_environment(const ctk_schema *schema, size_t index)
{
    return index < schema->environment.count ? &schema->environment.items[index] : nullptr;
}

const char *ctk_schema_getenv(const ctk_schema *schema, const char *name)
{
    /* The last of repeated entries takes precedence. */
    for (size_t i = schema->environment.count; i--;)
        if (strcmp(schema->environment.items[i].name, name) == 0)
            return schema->environment.items[i].value;
    return nullptr;
}

const ctk_event_class *ctk_schema_event_class(const ctk_schema *schema, size_t index)
{
    return index < schema->event_classes.count ? schema->event_classes.items[index] : nullptr;
}

const ctk_event_class *ctk_schema_find_event_class(const ctk_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->event_classes.count; i++)
        if (strcmp(ctk_event_class_name(schema->event_classes.items[i]), name) == 0)
            return schema->event_classes.items[i];
    return nullptr;
}

struct ctk_stream_class *ctk_find_stream_class(const struct ctk_schema *schema, uint64_t id)
{
    return ctk_map_find(&schema->stream_classes_by_id, &id, sizeof id);
}

struct ctk_event_class *ctk_find_event_class(const struct ctk_stream_class *stream_class,
                                             uint64_t id)
{
    return ctk_map_find(&stream_class->event_classes, &id, sizeof id);
}

const char *ctk_describe_default_id_mismatch(const struct ctk_stream_class *stream_class)
{
    const struct ctk_schema *schema = stream_class->schema;
    if (schema->version < 2)
        return nullptr;
    if (schema->stream_classes.count == 1 && stream_class->id &&
        !(ctk_get_scope_roles(schema->packet_header) & CTK_ROLE(STREAM_CLASS_ID)))
        return "packets have no class id, which means 0, but no data stream class has id 0";
    if (stream_class->event_classes.count == 1 && !ctk_find_event_class(stream_class, 0) &&
        !(ctk_get_scope_roles(stream_class->event_header) & CTK_ROLE(EVENT_CLASS_ID)))
        return "events have no class id, which means 0, but no event record class has id 0";
    return nullptr;
}

const char *ctk_event_class_name(const ctk_event_class *event_class)
{
    return event_class->identity.name ? event_class->identity.name : "<unknown>";
}

uint64_t ctk_event_class_id(const ctk_event_class *event_class)
{
    return event_class->id;
}

uint64_t ctk_event_class_stream_class_id(const ctk_event_class *event_class)
{
    return event_class->stream_class->id;
}

size_t ctk_event_class_index(const ctk_event_class *event_class)
{
    return event_class->index;
}

int ctk_event_class_log_level(const ctk_event_class *event_class)
{
    return event_class->log_level;
}

const ctk_field *ctk_event_class_scope(const ctk_event_class *event_class, ctk_scope scope)
{
    const struct ctk_stream_class *stream_class = event_class->stream_class;
    const struct ctk_field *scopes[CTK_SCOPE_COUNT] = {
        stream_class->schema->packet_header, stream_class->packet_context,
        stream_class->event_header,          stream_class->common_context,
        event_class->specific_context,       event_class->payload,
    };
    return (unsigned)scope < CTK_SCOPE_COUNT ? scopes[scope] : nullptr;
}

struct ctk_field *ctk_find_child(const struct ctk_field *field, const char *name)
{
    const struct ctk_member *member = field ? ctk_find_member(field->field_class, name) : nullptr;
    return member ? &field->children[member - field->field_class->members.items] : nullptr;
}

/* Matches each member name as a prefix of `path` instead of splitting it, because names may contain
 * dots. */
const ctk_field *ctk_find_descendant(const ctk_field *field, const char *path)
{
    if (field->kind == CTK_OPTIONAL)
        return ctk_find_descendant(field->children, path);
    for (size_t i = 0; i < ctk_get_child_count(field); i++) {
        const ctk_field *child = &field->children[i], *found;
        size_t size = strlen(ctk_field_name(child));
        if (!size || strncmp(path, ctk_field_name(child), size) != 0)
            continue;
        if (!path[size])
            return child;
        found = path[size] == '.' ? ctk_find_descendant(child, path + size + 1) : nullptr;
        if (found)
            return found;
    }
    return nullptr;
}

const ctk_field *ctk_event_class_find(const ctk_event_class *event_class, const char *path)
{
    static const struct {
        ctk_scope scope;
        const char *prefix;
    } order[] = {{CTK_PAYLOAD, "fields."},
                 {CTK_SPECIFIC_CONTEXT, "specific_context."},
                 {CTK_COMMON_CONTEXT, "context."},
                 {CTK_PACKET_CONTEXT, "packet."}};
    const ctk_field *found = nullptr;
    /* Try scope prefixes first. Otherwise a member named `context`, for example, would hide that
     * scope. */
    for (int has_prefix = 1; has_prefix >= 0; has_prefix--) {
        for (size_t i = 0; !found && i < CTK_COUNT(order); i++) {
            const ctk_field *scope = ctk_event_class_scope(event_class, order[i].scope);
            size_t size = has_prefix ? strlen(order[i].prefix) : 0;
            if (scope && strncmp(path, order[i].prefix, size) == 0)
                found = ctk_find_descendant(scope, path + size);
        }
    }
    return found;
}

const struct ctk_member *ctk_get_member(const ctk_field *field)
{
    const ctk_field *parent = field->parent;
    return parent ? &parent->field_class->members.items[field - parent->children] : nullptr;
}

const char *ctk_field_name(const ctk_field *field)
{
    const struct ctk_member *member = ctk_get_member(field);
    return member && member->name ? member->name : "";
}

ctk_kind ctk_field_kind(const ctk_field *field)
{
    return field->kind;
}

unsigned ctk_field_bits(const ctk_field *field)
{
    if (field->kind > CTK_FLOAT)
        return 0;
    return field->field_class->length_kind == CTK_STATIC ? (unsigned)field->field_class->length
                                                         : 64;
}

bool ctk_field_may_be_wide(const ctk_field *field)
{
    return field->is_non_native && field->kind != CTK_BOOLEAN && field->field_class->length != 16;
}

ctk_encoding ctk_field_encoding(const ctk_field *field)
{
    return field->field_class->encoding;
}

const ctk_field *ctk_field_child(const ctk_field *field, size_t index)
{
    return index < ctk_get_child_count(field) ? &field->children[index] : nullptr;
}

const char *ctk_field_label(const ctk_field *field, size_t index)
{
    const struct ctk_mappings *mappings = field->field_class->mappings;
    return mappings && index < mappings->list.count ? mappings->list.items[index]->name : nullptr;
}

bool ctk_field_is_shown(const struct ctk_field *field)
{
    if (field->roles || (field->parent && ctk_get_member(field)->is_padding))
        return false;
    if (!field->subtree_roles)
        return true;
    for (size_t i = 0; i < ctk_get_child_count(field); i++)
        if (ctk_field_is_shown(&field->children[i]))
            return true;
    return false;
}

struct ctk_field_path ctk_get_field_path(const struct ctk_field *field)
{
    struct ctk_field_path path;
    if (!field->parent) {
        snprintf(path.text, sizeof path.text, "%s", ctk_scope_names[field->scope]);
        return path;
    }
    path = ctk_get_field_path(field->parent);
    const char *name = ctk_field_name(field);
    const char *separator = field->parent->kind == CTK_ARRAY ? "[]" : *name ? "." : "";
    size_t size = strlen(path.text);
    snprintf(path.text + size, sizeof path.text - size, "%s%s", separator, name);
    return path;
}
