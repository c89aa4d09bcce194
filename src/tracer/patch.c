/* Merges nodes for `$include` and `$inherit`. Mappings merge by key, sequences are concatenated,
 * and any other later node replaces the earlier ones. */
#include "tracer/document.h"

#include <string.h>

/* The values that successive layers give for one key or member. */
struct entry_group {
    const struct ctk_node *key; /* null in a sequence */
    size_t first_layer;
    ctk_nodes values;
};

/* Returns the name under which `entry` merges with other layers, or null if it is appended.
 * `members` is a sequence only to keep its order, so its items merge by name. */
static const char *get_entry_name(const struct ctk_node_entry *entry, const char *parent_key)
{
    const struct ctk_node *item = entry->value;
    if (entry->key)
        return entry->key->text;
    return strcmp(parent_key, "members") == 0 && item->kind == CTK_MAPPING &&
                   item->entries.count == 1
               ? item->entries.items->key->text
               : nullptr;
}

/* Combines all layers in one pass, so that each entry is copied once. */
static const struct ctk_node *merge_layers(struct ctk_document *document,
                                           const struct ctk_node *const *layers, size_t count,
                                           const char *key, unsigned depth)
{
    const struct ctk_node *top = layers[count - 1];
    /* A scalar, or a node of another kind, replaces the layers below it. */
    size_t first = count - 1;
    while (first && top->kind != CTK_SCALAR && layers[first - 1]->kind == top->kind)
        first--;
    if (first == count - 1)
        return top;
    ctk_consume_expansion_budget(document, top->position, depth);

    const struct ctk_jump_allocator *allocator = &document->builder.scratch;
    CTK_VECTOR(struct entry_group *) groups = {};
    struct ctk_map groups_by_name = {};
    for (size_t layer = first; layer < count; layer++) {
        CTK_EACH_ENTRY(entry, layers[layer])
        {
            const char *name = get_entry_name(entry, key);
            struct entry_group *group = name ? ctk_map_find_string(&groups_by_name, name) : nullptr;
            /* A member that one layer repeats stays repeated, and is rejected later. */
            if (!group || group->first_layer == layer) {
                group = CTK_MUST_NEW(allocator, struct entry_group, 1);
                *group = (struct entry_group){entry->key, layer};
                CTK_MUST_PUSH(allocator, groups, group);
                if (name)
                    ctk_map_must_insert_string(&groups_by_name, allocator, name, group);
            }
            ctk_consume_expansion_budget(document, entry->value->position, depth);
            CTK_MUST_PUSH(allocator, group->values, entry->value);
        }
    }
    struct ctk_node *result = ctk_new_node(document, top->kind, top->position);
    for (size_t i = 0; i < groups.count; i++) {
        const struct entry_group *group = groups.items[i];
        const struct ctk_node *value =
            merge_layers(document, group->values.items, group->values.count,
                         group->key ? group->key->text : "", depth + 1);
        ctk_add_entry(document, result, (struct ctk_node_entry){group->key, value});
    }
    return result;
}

const struct ctk_node *ctk_merge_layers(struct ctk_document *document,
                                        const struct ctk_node *const *layers, size_t count)
{
    return merge_layers(document, layers, count, "", 0);
}
