#include "schema/coding.h"

const struct ctk_coding_field ctk_coding_fields[] = {
    {"compression_scheme", CTK_ROLE_COMPRESSION_SCHEME, 8},
    {"encryption_scheme", CTK_ROLE_ENCRYPTION_SCHEME, 8},
    {"checksum_scheme", CTK_ROLE_CHECKSUM_SCHEME, 8},
    {"checksum", CTK_ROLE_CHECKSUM, 64, CTK_ROLE(CHECKSUM_SCHEME)},
    {"decoded_size", CTK_ROLE_DECODED_LENGTH, 64,
     CTK_ROLE(COMPRESSION_SCHEME) | CTK_ROLE(ENCRYPTION_SCHEME) | CTK_ROLE(CHECKSUM_SCHEME)},
    {},
};

unsigned ctk_get_coding_roles(const ctk_coding *coding)
{
    unsigned roles = (coding->compression ? CTK_ROLE(COMPRESSION_SCHEME) : 0) |
                     (coding->key ? CTK_ROLE(ENCRYPTION_SCHEME) : 0) |
                     (coding->checksum ? CTK_ROLE(CHECKSUM_SCHEME) | CTK_ROLE(CHECKSUM) : 0);
    return roles ? roles | CTK_ROLE(DECODED_LENGTH) : 0;
}

void ctk_assign_coding_roles(struct ctk_schema *schema, struct ctk_field *context)
{
    for (const struct ctk_coding_field *entry = ctk_coding_fields; context && entry->name;
         entry++) {
        struct ctk_field *field = ctk_find_child(context, entry->name);
        if (field && !field->roles && ctk_is_integer(field->field_class) &&
            (!entry->scheme_roles || context->subtree_roles & entry->scheme_roles))
            ctk_assign_role(field, entry->role);
    }
    schema->coding_roles |= ctk_get_scope_roles(context) & CTK_CODING_ROLES;
}
