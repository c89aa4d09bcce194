/* The packet context fields that describe a packet's compression, encryption and checksum. */
#ifndef CTK_SCHEMA_CODING_H
#define CTK_SCHEMA_CODING_H

#include "schema/builder.h"

/* In CTF 2, the fields have their roles only if the preamble declares this extension. */
#define CTK_EXTENSION_NAME_SPACE "ctfkit"
#define CTK_CODING_EXTENSION "packet-coding"

struct ctk_coding_field {
    const char *name;
    enum ctk_role role;
    unsigned bits; /* the length that the writer declares */
    /* The field has its role only beside one of these; 0 for a scheme field. */
    unsigned scheme_roles;
};

/* Terminated by an entry with a null `name`. */
extern const struct ctk_coding_field ctk_coding_fields[];

/* Returns the mask of the roles that `coding` requires. */
unsigned ctk_get_coding_roles(const ctk_coding *coding);
/* Assigns roles by name to the members of the packet context `context`, which may be null. */
void ctk_assign_coding_roles(struct ctk_schema *schema, struct ctk_field *context);

#endif
