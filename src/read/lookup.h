/* One field across all the event classes that have it. */
#ifndef CTK_READ_LOOKUP_H
#define CTK_READ_LOOKUP_H

#include "read/trace_set.h"

/* Ready when zeroed. Its lookups live until its arena is freed. */
struct ctk_lookup_list {
    struct ctk_arena arena;
    struct ctk_lookup *first;
};

/* As ctk_reader_lookup. */
const ctk_lookup *ctk_find_or_add_lookup(struct ctk_lookup_list *lookups,
                                         const struct ctk_trace_set *trace_set,
                                         const char *event_name, const char *field_path,
                                         ctk_error *error);

/* Extends each lookup to the classes that live input has added. Returns false if memory ran out. */
[[nodiscard]] bool ctk_extend_lookups(struct ctk_lookup_list *lookups,
                                      const struct ctk_trace_set *trace_set);

#endif
