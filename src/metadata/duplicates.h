/* Duplicate declarations, in either metadata language. Each is a violation. A duplicate that equals
 * the first declaration is ignored. If they differ, no field or event that depends on the
 * difference is decoded. */
#ifndef CTK_METADATA_DUPLICATES_H
#define CTK_METADATA_DUPLICATES_H

#include "schema/builder.h"

/* Field classes by name. A zeroed struct is empty. */
struct ctk_aliases {
    struct ctk_map field_classes;
    struct ctk_map ambiguous_names;
};

void ctk_declare_alias(struct ctk_builder *builder, struct ctk_aliases *aliases, const char *name,
                       const struct ctk_field_class *field_class, size_t position);
/* Returns null if `name` is not declared. Fails if it has different declarations. */
const struct ctk_field_class *ctk_find_alias(struct ctk_builder *builder,
                                             const struct ctk_aliases *aliases, const char *name,
                                             size_t position);

/* Like the builder's ctk_add_* functions, except that they accept a repeated name or id. */
void ctk_declare_member(struct ctk_builder *builder, struct ctk_field_class *compound,
                        struct ctk_member member);
void ctk_declare_clock_class(struct ctk_builder *builder, struct ctk_clock_class *clock,
                             size_t position);
void ctk_declare_stream_class(struct ctk_builder *builder, struct ctk_stream_class *stream_class,
                              size_t position);
void ctk_declare_event_class(struct ctk_builder *builder, struct ctk_stream_class *stream_class,
                             struct ctk_event_class *event_class, size_t position);

/* After the last member of `compound`: names each repeated member NAME_2, NAME_3 and so on. */
void ctk_rename_duplicate_members(struct ctk_builder *builder, struct ctk_field_class *compound);
/* After the last class: removes those with ambiguous ids, so that their data is a decode error. */
void ctk_remove_ambiguous_classes(struct ctk_builder *builder);

/* Reports that `subject` is declared again, with the same content. */
void ctk_report_identical_duplicate(struct ctk_builder *builder, size_t position,
                                    const char *subject);

#endif
