/* The width of the counter behind a clock. A tracer may store a narrow counter in a wider timestamp
 * field, which CTF has no attribute for. A generated tracer therefore declares the width in an
 * environment entry, whose name is this prefix and the name of the clock. */
#ifndef CTK_SCHEMA_COUNTER_H
#define CTK_SCHEMA_COUNTER_H

#include "schema/schema.h"

#define CTK_COUNTER_BITS_PREFIX "ctfkit_clock_bits_"

struct ctk_counter_width {
    unsigned bits;    /* from 1 to 63; 0 if the counter is not known to be narrow */
    bool is_declared; /* otherwise `bits` is only the default of the tracer's generator */
};

struct ctk_counter_width ctk_get_counter_width(const struct ctk_stream_class *stream_class);

/* Removes the declarations from a schema whose streams will have unwrapped timestamps. The
 * remaining entries are copied to `arena`. Returns false if memory runs out. */
[[nodiscard]] bool ctk_remove_counter_widths(struct ctk_schema *schema, struct ctk_arena *arena);

#endif
