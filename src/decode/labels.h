/* Collects all labels of a value, without a limit on their number. */
#ifndef CTK_DECODE_LABELS_H
#define CTK_DECODE_LABELS_H

#include "decode/value.h"

/* The result of ctk_value_labels. `indices` points to `inline_indices` or to the heap, so the
 * structure must not be copied. */
struct ctk_label_set {
    uint32_t *indices;
    size_t count;
    uint32_t inline_indices[64];
};

/* Fills `set` with the labels of `value`, whose class must have mappings. Returns false if
 * memory runs out. Release the set with ctk_label_set_free. */
bool ctk_label_set_find(struct ctk_label_set *set, const ctk_value *value);
void ctk_label_set_free(struct ctk_label_set *set);

#endif
