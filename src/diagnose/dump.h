/* Prints decoded scopes as a table, with the position, size, bytes, path and value of each field.
 */
#ifndef CTK_DIAGNOSE_DUMP_H
#define CTK_DIAGNOSE_DUMP_H

#include "decode/decode_error.h"

#include <stdio.h>

/* Prints the scopes from `first_scope` to `last_scope` that `decoder` has just decoded, up to its
 * error if it has one. The decoder's data is at byte `file_offset` of the file, and the first scope
 * starts at bit `start_bit` of that data. */
void ctk_dump_scopes(FILE *out, const struct ctk_decoder *decoder, ctk_scope first_scope,
                     ctk_scope last_scope, uint64_t file_offset, uint64_t start_bit);

#endif
