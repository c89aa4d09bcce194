/* Assigns roles to TSDL fields by their names (CTF 1.8, sections 5, 6 and 8). */
#include "metadata/tsdl.h"
#include "metadata/tsdl_syntax.h"

#include <string.h>

const struct ctk_role_name ctk_tsdl_role_names[] = {
    {"magic", CTK_PACKET_HEADER, CTK_ROLE_MAGIC_NUMBER},
    {"uuid", CTK_PACKET_HEADER, CTK_ROLE_METADATA_UUID},
    {"stream_id", CTK_PACKET_HEADER, CTK_ROLE_STREAM_CLASS_ID},
    {"stream_instance_id", CTK_PACKET_HEADER, CTK_ROLE_STREAM_ID},
    {"timestamp_begin", CTK_PACKET_CONTEXT, CTK_ROLE_TIMESTAMP},
    {"timestamp_end", CTK_PACKET_CONTEXT, CTK_ROLE_END_TIMESTAMP},
    {"events_discarded", CTK_PACKET_CONTEXT, CTK_ROLE_DISCARDED_EVENTS},
    {"content_size", CTK_PACKET_CONTEXT, CTK_ROLE_CONTENT_LENGTH},
    {"packet_size", CTK_PACKET_CONTEXT, CTK_ROLE_TOTAL_LENGTH},
    {"packet_seq_num", CTK_PACKET_CONTEXT, CTK_ROLE_SEQUENCE_NUMBER},
    {"id", CTK_EVENT_HEADER, CTK_ROLE_EVENT_CLASS_ID},
    {"timestamp", CTK_EVENT_HEADER, CTK_ROLE_TIMESTAMP},
    {},
};

static bool can_have_role(const struct ctk_field_class *field_class, enum ctk_role role)
{
    if (role != CTK_ROLE_METADATA_UUID)
        return ctk_is_integer(field_class) &&
               (role != CTK_ROLE_MAGIC_NUMBER || field_class->length == 32);
    if (field_class->kind != CTK_ARRAY || !field_class->is_fixed ||
        field_class->length != CTK_UUID_SIZE)
        return false;
    const struct ctk_field_class *byte = field_class->members.items[0].field_class;
    return ctk_is_integer(byte) && byte->length == 8 && byte->alignment == 8;
}

static void report_unusable_role(struct ctk_builder *builder, const struct ctk_field *field,
                                 enum ctk_role role)
{
    const struct ctk_field_class *field_class = field->field_class;
    size_t position = ctk_get_member(field)->position;
    if (role == CTK_ROLE_MAGIC_NUMBER && ctk_is_integer(field_class) && field_class->length < 32)
        ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, position,
                              "`magic` has %s, but the magic number needs 32",
                              ctk_format_quantity(field_class->length, "bit").text);
    else
        ctk_diagnose_metadata(builder, CTK_VALID_BUT_UNCOMMON, position,
                              "`%s` is not %s, so it is neither used nor validated",
                              ctk_field_name(field),
                              role == CTK_ROLE_MAGIC_NUMBER    ? "a 32-bit integer"
                              : role == CTK_ROLE_METADATA_UUID ? "an array of 16 bytes"
                                                               : "an integer");
}

static void assign_roles(struct ctk_builder *builder, struct ctk_field *field,
                         const char **clock_name)
{
    const struct ctk_field_class *field_class = field->field_class;
    const struct ctk_member *member = ctk_get_member(field);
    if (member && member->duplicate_position && ctk_tsdl_is_role_name(field->scope, member->name))
        ctk_fail_invalid(
            builder, member->duplicate_position,
            "the %s has two members named `%s`, and decoding depends on which one is meant",
            ctk_scope_names[field->scope], member->name);
    for (const struct ctk_role_name *entry = ctk_tsdl_role_names; entry->name; entry++) {
        if (entry->scope != field->scope || strcmp(entry->name, ctk_field_name(field)) != 0)
            continue;
        if (can_have_role(field_class, entry->role))
            ctk_assign_role(field, entry->role);
        else
            report_unusable_role(builder, field, entry->role);
    }
    if (field->scope == CTK_EVENT_HEADER && field_class->clock_name && !field->roles)
        ctk_assign_role(field, CTK_ROLE_TIMESTAMP);

    if (field->roles & (CTK_ROLE(TIMESTAMP) | CTK_ROLE(END_TIMESTAMP)) && field_class->clock_name) {
        if (*clock_name && strcmp(*clock_name, field_class->clock_name) != 0)
            ctk_fail_unsupported(builder, field_class->position,
                                 "one stream has two clocks: `%s` and `%s`", *clock_name,
                                 field_class->clock_name);
        *clock_name = field_class->clock_name;
    }
    /* Only in an event header can a nested field have a role. */
    if (!field->parent || (field->scope == CTK_EVENT_HEADER && field->kind != CTK_ARRAY))
        for (size_t i = 0; i < ctk_get_child_count(field); i++)
            assign_roles(builder, &field->children[i], clock_name);
}

struct ctk_field *ctk_tsdl_create_scope(struct ctk_builder *builder, ctk_scope scope,
                                        const struct ctk_field_class *type, const char **clock_name)
{
    struct ctk_field *root = ctk_create_scope(builder, scope, type);
    if (root)
        assign_roles(builder, root, clock_name);
    return root;
}

static const struct ctk_field *find_integer_member(const struct ctk_field *scope, const char *name)
{
    const struct ctk_field *field = ctk_find_child(scope, name);
    return field && ctk_is_narrow_integer(field->field_class) ? field : nullptr;
}

void ctk_tsdl_find_packet_count(struct ctk_stream_class *stream_class)
{
    const struct ctk_field *context = stream_class->packet_context;
    if (ctk_get_scope_roles(context) & CTK_ROLE(SEQUENCE_NUMBER))
        return;
    stream_class->packet_count = find_integer_member(context, "stream_packet_count");
    stream_class->packet_count_bits = find_integer_member(context, "stream_packet_count_bits");
}
