/* A value buffer holds serialized event values that depend on neither the reader nor the schema. It
 * is written without the GIL, and a value becomes a Python object only when it is accessed. */
#ifndef CTFKIT_VALUE_BUFFER_H
#define CTFKIT_VALUE_BUFFER_H

#include "native.h"

/* The scopes that contain user data, from the packet context to the payload. */
static constexpr int SCOPE_COUNT = 4;
extern const ctk_scope data_scopes[SCOPE_COUNT];

/* The shown members of those scopes in one class. `scope_ends` are indices into `items`. */
struct member_list {
    size_t count, scope_ends[SCOPE_COUNT];
    struct member {
        const ctk_field *field;
        ctk_kind kind;
        bool is_unlabelled_integer; /* and of at most 64 bits */
    } items[];
};

/* Zero-initialize it, and free `data` after use. */
struct value_buffer {
    char *data;
    size_t size, capacity;
    bool out_of_memory;
};

/* Returns a list to release with free(), or null if an allocation fails. Needs no GIL. */
struct member_list *list_members(const ctk_event_class *event_class);
/* Appends a relocatable record: a 32-bit offset for each of `members`, followed by their values.
 * Sets `buffer->out_of_memory` on failure. Needs no GIL. */
void serialize_event(struct value_buffer *buffer, const ctk_event *event,
                     const struct member_list *members);
/* Returns the value of the member at `member_index` in `record`. */
PyObject *deserialize_member(const char *record, size_t member_index);

#endif
