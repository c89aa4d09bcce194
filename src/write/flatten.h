/* Converts decoded values to the flat list of data that the encoder takes. */
#ifndef CTK_WRITE_FLATTEN_H
#define CTK_WRITE_FLATTEN_H

#include "decode/value.h"

#include <ctfkit/writer.h>

/* A zeroed list is empty. Its data may point into the values that they came from. */
struct ctk_datum_list {
    CTK_VECTOR(ctk_datum) list;
    struct ctk_arena arena; /* for wide numbers, transcoded strings and generators */
    bool out_of_memory;     /* an append failed; the caller checks this before it uses the list */
};

void ctk_datum_list_clear(struct ctk_datum_list *data);
void ctk_datum_list_free(struct ctk_datum_list *data);

CTK_INLINE void ctk_datum_list_append(struct ctk_datum_list *data, ctk_datum datum)
{
    data->out_of_memory |= !CTK_TRY_PUSH(nullptr, data->list, datum);
}

/* Appends the data that encode `value` as `target`, which is the translation of its field. Does
 * nothing if `target` is null. */
void ctk_flatten_value(struct ctk_datum_list *data, const ctk_value *value,
                       const struct ctk_field *target);

/* Appends zeros and empty values for `target`. They may be invalid if it contains a variant. */
void ctk_flatten_default_value(struct ctk_datum_list *data, const struct ctk_field *target);

/* Whether the bytes of `source`, if it starts on a byte boundary, also encode its translation
 * `target`. Either may be null. */
bool ctk_is_byte_copyable(const struct ctk_field *source, const struct ctk_field *target);

#endif
