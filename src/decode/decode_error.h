/* Attributes a decode error to a field, and describes it. */
#ifndef CTK_DECODE_DECODE_ERROR_H
#define CTK_DECODE_DECODE_ERROR_H

#include "decode/decoder.h"

/* Whether `decoder->error` occurred at `value`. Call it for the values in data order, parents
 * before children, and stop at the first match: later values have no valid slots. */
bool ctk_is_decode_error_at(const struct ctk_decoder *decoder, const ctk_value *value);

struct ctk_error_description {
    char text[400];
};

/* Describes `decoder->error`, searching the scopes from `first_scope` on for its field.
 * `limit_name` names the decoder's limit in the message for an overrun, such as "the end of the
 * file". */
struct ctk_error_description ctk_describe_decode_error(const struct ctk_decoder *decoder,
                                                       ctk_scope first_scope,
                                                       const char *limit_name);

#endif
