#include "decode/labels.h"

#include <stdlib.h>

bool ctk_label_set_find(struct ctk_label_set *set, const ctk_value *value)
{
    const struct ctk_mappings *mappings = value->field->field_class->mappings;
    set->indices = set->inline_indices;
    if (CTK_LIKELY(mappings->is_simple)) {
        set->inline_indices[0] = ctk_find_range_set(&mappings->index, ctk_read_integer(value));
        set->count = set->inline_indices[0] != CTK_NO_RANGE_SET;
        return true;
    }
    set->count = ctk_value_labels(value, set->inline_indices, CTK_COUNT(set->inline_indices));
    if (set->count < CTK_COUNT(set->inline_indices))
        return true;
    set->indices = calloc(mappings->list.count, sizeof *set->indices);
    set->count = set->indices ? ctk_value_labels(value, set->indices, mappings->list.count) : 0;
    return set->indices != nullptr;
}

void ctk_label_set_free(struct ctk_label_set *set)
{
    if (set->indices != set->inline_indices)
        free(set->indices);
}
