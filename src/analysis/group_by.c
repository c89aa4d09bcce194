#include "analysis/group_by.h"

#include "analysis/event_size.h"
#include "base/bits.h"
#include "base/map.h"

#include <stdlib.h>

constexpr size_t MIN_TABLE_CAPACITY = 64;

/* Most keys are short numbers, for which one masked comparison is faster than strcmp. */
CTK_INLINE bool has_key(const struct ctk_value_group *group, ctk_bytes key)
{
    if (key.size >= sizeof(uint64_t))
        return strcmp(group->key, key.data) == 0;
    uint64_t mask = UINT64_MAX >> (56 - 8 * key.size); /* includes the terminator */
    return !((ctk_load_le64(group->key) ^ ctk_load_le64(key.data)) & mask);
}

/* Returns the slot that has `key`, or else the empty slot where it belongs. */
CTK_INLINE struct ctk_value_group **find_slot(const struct ctk_group_by *group_by, ctk_bytes key,
                                              uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct ctk_value_group **slot =
            &group_by->groups.items[i & (group_by->groups.capacity - 1)];
        if (!*slot || ((*slot)->hash == hash && has_key(*slot, key)))
            return slot;
    }
}

/* Returns false if memory runs out. */
static bool grow_table(struct ctk_group_by *group_by)
{
    size_t capacity = CTK_MAX(2 * group_by->groups.capacity, MIN_TABLE_CAPACITY);
    struct ctk_value_group **slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < group_by->groups.capacity; i++) {
        struct ctk_value_group *group = group_by->groups.items[i];
        if (!group)
            continue;
        size_t index = group->hash & (capacity - 1);
        while (slots[index])
            index = (index + 1) & (capacity - 1);
        slots[index] = group;
    }
    free(group_by->groups.items);
    group_by->groups.items = slots;
    group_by->groups.capacity = capacity;
    return true;
}

/* Requires an empty slot in the table, and leaves one. Returns null if memory runs out. */
CTK_INLINE struct ctk_value_group *find_or_add_group(struct ctk_group_by *group_by, ctk_bytes key,
                                                     const ctk_value *value)
{
    struct ctk_group_formatter *formatter = group_by->formatter;
    if (!key.data)
        return nullptr;
    uint32_t hash = ctk_hash_key(key.data, key.size);
    struct ctk_value_group **slot = find_slot(group_by, key, hash);
    if (*slot)
        return *slot;

    ctk_bytes annotated_key = formatter->annotate_key(formatter, value);
    size_t size = offsetof(struct ctk_value_group, key) + annotated_key.size;
    struct ctk_value_group *group =
        annotated_key.data ? ctk_arena_allocate(&group_by->arena, 1, size) : nullptr;
    if (!group)
        return nullptr;
    group->hash = hash;
    memcpy(group->key, annotated_key.data, annotated_key.size);
    *slot = group;
    bool is_full = ++group_by->groups.count > group_by->groups.capacity / 4 * 3;
    return !is_full || grow_table(group_by) ? group : nullptr;
}

/* Returns false if memory runs out. */
static bool add_batch_by_event_key(struct ctk_group_by *group_by, const ctk_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const ctk_event *event = batch->events[i];
        ctk_bytes key = group_by->formatter->format_event_key(group_by->formatter, event, i);
        if (key.data && !key.size) {
            group_by->missing_field_count++;
            continue;
        }
        struct ctk_value_group *group = find_or_add_group(group_by, key, nullptr);
        if (!group)
            return false;
        group->event_count++;
        group->bit_count += ctk_get_event_bit_count(event);
    }
    return true;
}

bool ctk_group_by_add_batch(struct ctk_group_by *group_by, const ctk_batch *batch)
{
    if (!group_by->groups.capacity && !grow_table(group_by))
        return false;
    if (!group_by->lookup)
        return add_batch_by_event_key(group_by, batch);
    for (size_t i = 0; i < batch->count; i++) {
        const ctk_event *event = batch->events[i];
        ctk_value value = ctk_event_value(event, ctk_lookup_field(group_by->lookup, event));
        if (!value.field) {
            group_by->missing_field_count++;
            continue;
        }
        struct ctk_value_group *group = find_or_add_group(
            group_by, group_by->formatter->format_key(group_by->formatter, event, &value), &value);
        if (!group)
            return false;
        group->event_count++;
        group->bit_count += ctk_get_event_bit_count(event);
    }
    return true;
}

static int compare_groups(const void *a, const void *b)
{
    const struct ctk_value_group *first = *(struct ctk_value_group *const *)a;
    const struct ctk_value_group *second = *(struct ctk_value_group *const *)b;
    int order = CTK_COMPARE(second->event_count, first->event_count);
    return order ? order : strcmp(first->key, second->key);
}

void ctk_group_by_sort(struct ctk_group_by *group_by, size_t max_count)
{
    struct ctk_value_group **groups = group_by->groups.items;
    size_t count = 0;
    for (size_t i = 0; i < group_by->groups.capacity; i++)
        if (groups[i])
            groups[count++] = groups[i];
    size_t sorted_count = CTK_MIN(count, max_count);
    ctk_sort(groups, sorted_count, sizeof *groups, compare_groups);
    /* Insertion sort: the remaining groups are in hash order, so few displace a sorted one. */
    for (size_t i = sorted_count; i < count; i++) {
        size_t index = sorted_count;
        while (index && compare_groups(&groups[i], &groups[index - 1]) < 0)
            index--;
        if (index < sorted_count) {
            struct ctk_value_group *group = groups[i];
            groups[i] = groups[sorted_count - 1];
            memmove(&groups[index + 1], &groups[index],
                    (sorted_count - 1 - index) * sizeof *groups);
            groups[index] = group;
        }
    }
}

void ctk_group_by_free(struct ctk_group_by *group_by)
{
    free(group_by->groups.items);
    ctk_arena_free(&group_by->arena);
}
