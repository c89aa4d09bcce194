/* Builds schemas that have no metadata text. Their packet and event headers are LTTng's, which
 * every reader supports and whose event headers are compact.
 *
 * Except for ctk_make_schema, these functions run inside its `build` callback, and fail by jumping
 * out through the builder. */
#ifndef CTK_WRITE_SCHEMA_FACTORY_H
#define CTK_WRITE_SCHEMA_FACTORY_H

#include "schema/builder.h"

#include <ctfkit/writer.h>

struct ctk_schema_factory {
    struct ctk_builder builder; /* first, so that `build` can cast to the enclosing struct */
    enum ctk_byte_order byte_order;
};

/* Calls `build` with the factory's builder. `origin` starts any error message. Returns null on
 * failure. */
struct ctk_schema *ctk_make_schema(struct ctk_schema_factory *factory,
                                   void (*build)(struct ctk_builder *), const char *origin,
                                   ctk_order order, ctk_error *error);

/* Returns an unfinished number class, which is byte-aligned if `length` is a multiple of 8. A
 * `length` of 0 makes it variable-length. */
struct ctk_field_class *ctk_make_number(struct ctk_schema_factory *factory, ctk_kind kind,
                                        uint64_t length);
/* Finishes `member` and adds it to `compound`. */
void ctk_make_member(struct ctk_schema_factory *factory, struct ctk_field_class *compound,
                     const char *name, struct ctk_field_class *member);
/* Returns the location of the earlier member `name` of the nearest structure that has one. */
const struct ctk_location *ctk_make_location(struct ctk_schema_factory *factory, const char *name);
void ctk_make_label(struct ctk_schema_factory *factory, struct ctk_field_class *integer,
                    const char *name, uint64_t lower, uint64_t upper);

void ctk_make_packet_header(struct ctk_schema_factory *factory, uint64_t max_stream_class_id);
/* Returns an unfinished structure, to which the caller may add members. */
struct ctk_field_class *ctk_make_packet_context(struct ctk_schema_factory *factory, bool has_clock,
                                                const ctk_coding *coding);
struct ctk_field *ctk_make_event_header(struct ctk_schema_factory *factory, bool has_clock,
                                        uint64_t max_id);

#endif
