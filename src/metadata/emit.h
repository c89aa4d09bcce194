/* Writes a schema as metadata text that describes the same data streams. */
#ifndef CTK_METADATA_EMIT_H
#define CTK_METADATA_EMIT_H

#include "schema/schema.h"

#include <stdio.h>

/* Each writes valid metadata to `out`. Returns CTK_ERR_UNSUPPORTED if the language can't describe
 * the schema's data streams, or CTK_ERR_MEMORY; in both cases it writes nothing. The caller checks
 * `out` for I/O errors. */
ctk_status ctk_emit_tsdl(const struct ctk_schema *schema, FILE *out, ctk_error *error);
ctk_status ctk_emit_ctf2(const struct ctk_schema *schema, FILE *out, ctk_error *error);

/* For emit.c: the same without validation. After a failure, the caller must discard the output. */
ctk_status ctk_print_tsdl(const struct ctk_schema *schema, FILE *out, ctk_error *error);
ctk_status ctk_print_ctf2(const struct ctk_schema *schema, FILE *out, ctk_error *error);

#endif
