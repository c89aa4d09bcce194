/* How the events of one input class are copied. If the layout is unchanged, an event's body is
 * copied with memcpy. That must not copy padding, which no reader shows and which often holds stale
 * memory. */
#ifndef CTK_WRITE_CLASS_COPY_H
#define CTK_WRITE_CLASS_COPY_H

#include "decode/value.h"

struct ctk_class_copy {
    const struct ctk_event_class *target;
    bool has_same_layout; /* the body can be copied as bytes */
    /* If `has_same_layout`: the input's strings that may end before their declared length. */
    CTK_VECTOR(const struct ctk_field *) sized_strings;
};

/* Fills in `class_copy`, with allocations from `arena`. Returns false if memory runs out. */
[[nodiscard]] bool ctk_compile_class_copy(struct ctk_class_copy *class_copy,
                                          struct ctk_arena *arena,
                                          const struct ctk_event_class *source,
                                          const struct ctk_event_class *target);

/* Zeroes the bytes after each string's terminator, in place in the reader's buffer. */
CTK_INLINE void ctk_clear_string_padding(const struct ctk_class_copy *class_copy,
                                         const ctk_event *event)
{
    for (size_t i = 0; i < class_copy->sized_strings.count; i++) {
        ctk_value value = ctk_read_event_field(event, class_copy->sized_strings.items[i]);
        ctk_bytes bytes = ctk_read_raw_bytes(&value);
        size_t length = ctk_find_null((const uint8_t *)bytes.data, bytes.size);
        if (length < bytes.size)
            memset((char *)bytes.data + length, 0, bytes.size - length);
    }
}

#endif
