/* Converts JSON values, in the form that `-o jsonl` writes, to data for the encoder. */
#ifndef CTK_WRITE_JSON_DATA_H
#define CTK_WRITE_JSON_DATA_H

#include "base/jump_allocator.h"
#include "write/flatten.h"
#include "json/json.h"

/* Appends the data for the scope `root` from `value`, which the record has under `key`. `value` and
 * `root` may be null. The elements of an event's deferred arrays are validated when they are
 * encoded, or here if `is_dry_run`. Returns false, with CTK_ERR_ARGUMENT, if `value` does not match
 * `root`. If memory runs out, it either returns false or jumps through `allocator`. */
bool ctk_append_json_scope(struct ctk_datum_list *data, const struct ctk_jump_allocator *allocator,
                           const char *key, const struct ctk_json *value,
                           const struct ctk_field *root, bool is_dry_run, ctk_error *error);

/* Returns false unless `value` is an integral number that fits in 64 bits. */
bool ctk_parse_json_integer(const struct ctk_json *value, struct ctk_integer *integer);

#endif
