/* Counts events by the value of a field. The caller's formatter maps each value to a text key, so
 * fields of any type can be grouped, and equal values share a group whatever their encodings. */
#ifndef CTK_ANALYSIS_GROUP_BY_H
#define CTK_ANALYSIS_GROUP_BY_H

#include "decode/value.h"

#include <ctfkit/reader.h>

/* There may be one group for each event, so its strings are stored inline. */
struct ctk_value_group {
    uint64_t event_count, bit_count;
    uint32_t hash;
    char key[]; /* null-terminated, and followed by the formatter's annotation */
};

/* A result is valid until the next call. Its `data` is null if memory ran out. */
struct ctk_group_formatter {
    /* Returns the key of `value`, a field of `event`. The key contains no null byte, and is
     * followed by one and by CTK_BUFFER_PADDING readable bytes. */
    ctk_bytes (*format_key)(struct ctk_group_formatter *formatter, const ctk_event *event,
                            const ctk_value *value);
    /* Called after format_key if the key is new. Returns the bytes to store in the group: the key,
     * its terminator, and any annotation. */
    ctk_bytes (*annotate_key)(struct ctk_group_formatter *formatter, const ctk_value *value);
    /* Replaces format_key if there is no lookup; annotate_key then gets a null `value`. The key is
     * empty if `event`, which is at `event_index` in its batch, lacks a field. */
    ctk_bytes (*format_event_key)(struct ctk_group_formatter *formatter, const ctk_event *event,
                                  size_t event_index);
};

/* Set `lookup` and `formatter`, and zero the rest. */
struct ctk_group_by {
    const ctk_lookup *lookup; /* null if the formatter has format_event_key */
    struct ctk_group_formatter *formatter;

    struct ctk_arena arena;
    /* A hash table with linear probing, until ctk_group_by_sort turns it into an array. An entry is
     * a third of the size of a ctk_map's. */
    CTK_VECTOR(struct ctk_value_group *) groups;
    uint64_t missing_field_count; /* events that lack the field */
};

/* Returns false if memory runs out. */
[[nodiscard]] bool ctk_group_by_add_batch(struct ctk_group_by *group_by, const ctk_batch *batch);
/* Moves the `max_count` largest groups, in descending order, to the start of `groups`. Ties are
 * ordered by key. Call it once, after the last batch. */
void ctk_group_by_sort(struct ctk_group_by *group_by, size_t max_count);
void ctk_group_by_free(struct ctk_group_by *group_by);

#endif
