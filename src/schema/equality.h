/* Equality of declarations: two are equal if they decode every input to the same names and
 * values. */
#ifndef CTK_SCHEMA_EQUALITY_H
#define CTK_SCHEMA_EQUALITY_H

#include "schema/builder.h"

/* Field classes and JSON values may be null. Comparisons call ctk_consume_budget, and so may
 * jump. */
bool ctk_are_field_classes_equal(struct ctk_builder *builder, const struct ctk_field_class *a,
                                 const struct ctk_field_class *b);
bool ctk_are_stream_classes_equal(struct ctk_builder *builder, const struct ctk_stream_class *a,
                                  const struct ctk_stream_class *b);
bool ctk_are_event_classes_equal(struct ctk_builder *builder, const struct ctk_event_class *a,
                                 const struct ctk_event_class *b);
/* Requires ctk_normalize_clock_class on both. */
bool ctk_are_clock_classes_equal(const struct ctk_clock_class *a, const struct ctk_clock_class *b);
bool ctk_are_json_values_equal(const struct ctk_json *a, const struct ctk_json *b);

#endif
