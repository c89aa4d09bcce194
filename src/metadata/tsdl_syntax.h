/* Which names and references TSDL can express, and their syntax. */
#ifndef CTK_METADATA_TSDL_SYNTAX_H
#define CTK_METADATA_TSDL_SYNTAX_H

#include "schema/schema.h"

#include <stdio.h>

/* Whether `name` is not empty and has only letters, digits and underscores. */
bool ctk_tsdl_can_express_name(const char *name);
/* Whether `name` is a valid identifier without a leading underscore as an escape. */
bool ctk_tsdl_is_identifier(const char *name);
/* Whether a field called `name` gets a role in `scope`. */
bool ctk_tsdl_is_role_name(ctk_scope scope, const char *name);

/* Returns the unescaped TSDL name of `field`, or null if no name implies its roles. */
const char *ctk_tsdl_get_field_name(const struct ctk_field *field);
/* Returns the selector's label whose values are exactly those of `option`, or null if there is none
 * or it is not an identifier. */
const char *ctk_tsdl_get_option_label(const struct ctk_field *variant, size_t option);
/* Returns the structure from which a relative path resolves to the length or selector of `field`,
 * or null if there is none. */
const struct ctk_field *ctk_tsdl_find_lookup_structure(const struct ctk_field *field);
/* Whether all fields between `ancestor` and `field` are structures. A null `ancestor` includes the
 * root of the scope. */
bool ctk_tsdl_can_reach(const struct ctk_field *ancestor, const struct ctk_field *field);

/* Whether the identifier of this structure member starts with an added underscore: because its name
 * needs one, its TSDL source had one, or LTTng's TSDL would have one. */
bool ctk_tsdl_is_escaped(const struct ctk_field *member);
/* Prints the identifier of a structure member, for its declaration or a reference to it. */
void ctk_tsdl_print_name(FILE *out, const struct ctk_field *member);
/* Prints `text` as a string literal that is also valid within a comment. */
void ctk_tsdl_print_string(FILE *out, const char *text);

#endif
