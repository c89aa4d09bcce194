/* Derived fields: what is known of an event from its trace and from earlier events. The analysis
 * engine computes them. */
#ifndef CTK_FILTER_DERIVED_H
#define CTK_FILTER_DERIVED_H

#include <ctfkit/reader.h>

enum ctk_derived_field : uint8_t {
    CTK_NOT_DERIVED,
    CTK_DERIVED_TID,
    CTK_DERIVED_PID,
    CTK_DERIVED_CPU,
    CTK_DERIVED_SEGMENT,
    /* The following are strings, and the others are numbers. */
    CTK_DERIVED_COMM,
    CTK_DERIVED_HOST,
    CTK_DERIVED_EVENT,
    CTK_DERIVED_FIELD_COUNT,
};

static inline bool ctk_is_derived_string(enum ctk_derived_field field)
{
    return field >= CTK_DERIVED_COMM;
}

/* Distinct fields, in output order. */
struct ctk_derived_fields {
    uint8_t count;
    enum ctk_derived_field items[CTK_DERIVED_FIELD_COUNT];
};

/* Returns the index of `field` in `fields`, or `fields->count` if it is absent. */
static inline size_t ctk_find_derived_index(const struct ctk_derived_fields *fields,
                                            enum ctk_derived_field field)
{
    size_t index = 0;
    while (index < fields->count && fields->items[index] != field)
        index++;
    return index;
}

/* Returns the name of `field`, with its `@`. */
const char *ctk_get_derived_name(enum ctk_derived_field field);

/* Returns the field with `name`, such as "@tid". If there is none, it returns CTK_NOT_DERIVED after
 * failing with CTK_ERR_ARGUMENT. */
enum ctk_derived_field ctk_find_derived_field(const char *name, ctk_error *error);

#endif
