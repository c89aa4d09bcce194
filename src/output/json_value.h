/* Field values as JSON, for each format that contains JSON. docs/exports.md specifies the
 * representation of each field type. */
#ifndef CTK_OUTPUT_JSON_VALUE_H
#define CTK_OUTPUT_JSON_VALUE_H

#include "base/buffer.h"
#include "output/program.h"

/* Appends `text`, as a JSON string, to the pending literal. Invalid UTF-8 becomes U+FFFD. */
void ctk_emit_json_string(struct ctk_assembler *assembler, const char *text);
/* Compiles a field of any type. A structure includes the members for which ctk_field_is_shown is
 * true. A null `field` compiles to an empty object. */
void ctk_emit_json_field(struct ctk_assembler *assembler, const struct ctk_field *field);

/* The following functions reserve their own space, and leave CTK_OPERATION_RESERVE more bytes
 * reserved. They may drain `buffer`. They return the end of their output, or null if memory ran out
 * or the drain failed. */

/* Runs a program of literals and of fields from ctk_emit_json_field. `base` supplies the data and
 * the slot table, and its `field` is ignored: pass ctk_read_event_field(event, nullptr) for the
 * event contexts and the payload, or one of the packet's scopes. */
char *ctk_run_json_program(struct ctk_buffer *buffer, char *out, const struct ctk_program *program,
                           const ctk_value *base);
/* Writes a JSON string. Invalid UTF-8 becomes U+FFFD. `text` needs no padding. */
char *ctk_put_json_string(struct ctk_buffer *buffer, char *out, ctk_bytes text);
/* Writes {"text":…,"hex":…} for `text` that is not valid in `encoding`. */
char *ctk_put_json_invalid_text(struct ctk_buffer *buffer, char *out, ctk_bytes text,
                                ctk_encoding encoding);
/* Writes hexadecimal digits, without quotes. Writes and reserves nothing if `bytes` is empty. */
char *ctk_put_hex_chunks(struct ctk_buffer *buffer, char *out, ctk_bytes bytes);

#endif
