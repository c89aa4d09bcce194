/* Symbol information as JSON. */
#ifndef CTK_OUTPUT_JSON_SYMBOLS_H
#define CTK_OUTPUT_JSON_SYMBOLS_H

#include "output/pipeline.h"

/* Adds the member `debug_info` to the JSON object that ends at `out`, and consumes one of
 * `job->symbol_infos` for each of `addresses`. Returns the new end of the object, with
 * CTK_OPERATION_RESERVE bytes reserved, or null on failure. */
char *ctk_put_json_debug_info(struct ctk_format_job *job, char *out,
                              const struct ctk_address_fields *addresses);

#endif
