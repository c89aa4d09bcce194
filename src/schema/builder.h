/* The schema builder. Both metadata parsers, the writer and the tracer generator build schemas
 * through these functions, so each rule is validated in one place.
 *
 * No function returns a failure. On invalid input or when memory runs out, it jumps to
 * `error_jump`, and ctk_build_schema returns null. A `position` is the byte offset in `text` that a
 * message cites. */
#ifndef CTK_SCHEMA_BUILDER_H
#define CTK_SCHEMA_BUILDER_H

#include "base/error.h"
#include "base/jump_allocator.h"
#include "schema/schema.h"

/* The severity of a diagnostic about metadata that can still be used. */
enum ctk_severity {
    CTK_VALID_BUT_UNCOMMON,  /* conforms to the specification; reported as a remark */
    CTK_LIKELY_MISTAKE,      /* conforms to the specification; reported as a warning */
    CTK_TOLERATED_VIOLATION, /* its meaning is unambiguous; reported as a remark */
    CTK_SERIOUS_VIOLATION,   /* reported as a warning */
};

struct ctk_builder {
    /* Set by the caller of ctk_build_schema, which zeroes the other members. */
    const char *path;
    const char *text; /* null-terminated */
    size_t size;
    struct ctk_diagnostics *diagnostics;
    ctk_error *error;

    struct ctk_schema *schema;
    struct ctk_jump_allocator allocator; /* for objects that live as long as the schema */
    struct ctk_jump_allocator scratch;   /* freed when ctk_build_schema returns */
    struct ctk_jump_allocator fragment;  /* reset for each CTF 2 fragment */
    struct ctk_arena scratch_arena, fragment_arena;
    jmp_buf error_jump;
    unsigned diagnostic_counts[CTK_SERIOUS_VIOLATION + 1];
    /* If `text` seems truncated, the offset of its incomplete last declaration; otherwise 0. */
    size_t complete_size;
    uint64_t step_count; /* see ctk_consume_budget */
    /* An unqualified reference to a field of an earlier scope is a violation. */
    bool requires_explicit_scopes;
};

/* Calls `build` to fill in a new schema. Returns the schema, which the caller frees with
 * ctk_schema_free, or null after setting `builder->error`. */
struct ctk_schema *ctk_build_schema(struct ctk_builder *builder,
                                    void (*build)(struct ctk_builder *));

/* Fails with CTK_ERR_METADATA: the metadata is malformed. */
[[noreturn]] void ctk_fail_invalid(struct ctk_builder *builder, size_t position, const char *format,
                                   ...) CTK_PRINTF(3);
/* Fails with CTK_ERR_UNSUPPORTED: the metadata exceeds a limit or needs an unsupported feature. */
[[noreturn]] void ctk_fail_unsupported(struct ctk_builder *builder, size_t position,
                                       const char *format, ...) CTK_PRINTF(3);

/* Adds a diagnostic to `builder->diagnostics`, up to a limit for each severity. */
void ctk_diagnose_metadata(struct ctk_builder *builder, enum ctk_severity severity, size_t position,
                           const char *format, ...) CTK_PRINTF(4);

/* Adds `step_count` to the builder's total, and fails if that exceeds a limit. Aliases can make the
 * cost of an operation exponential in the size of the text. `activity` names the operation in the
 * message. */
void ctk_consume_budget(struct ctk_builder *builder, size_t step_count, size_t position,
                        const char *activity);

/* Creates a field class. Fill it in, and call ctk_finish_field_class before using it. */
struct ctk_field_class *ctk_create_field_class(struct ctk_builder *builder, ctk_kind kind,
                                               size_t position);
/* Appends `member`. Fails if another member has its source name, which defaults to its name. */
void ctk_add_member(struct ctk_builder *builder, struct ctk_field_class *field_class,
                    struct ctk_member member);
/* Returns the member that already has `member.source_name`, or else appends `member` and returns
 * null. */
struct ctk_member *ctk_try_add_member(struct ctk_builder *builder,
                                      struct ctk_field_class *field_class,
                                      struct ctk_member member);
/* Names the member at `index`, which has no source name yet. No other member may have `name`. */
void ctk_set_member_name(struct ctk_builder *builder, struct ctk_field_class *field_class,
                         size_t index, const char *name);
/* Returns the mapping called `name`, after adding it if there is none. */
struct ctk_mapping *ctk_add_mapping(struct ctk_builder *builder,
                                    struct ctk_field_class *field_class, const char *name);
/* Appends `range` to `set`. Fails if its lower bound exceeds its upper bound. */
void ctk_add_range(struct ctk_builder *builder, ctk_range_set *set, struct ctk_range range,
                   size_t position);
/* Sets the length or selector of `field_class` to the earlier member `name` of the same
 * structure. */
void ctk_set_sibling_location(struct ctk_builder *builder, struct ctk_field_class *field_class,
                              const char *name);
/* Validates `field_class`, computes its derived members, and returns it. */
struct ctk_field_class *ctk_finish_field_class(struct ctk_builder *builder,
                                               struct ctk_field_class *field_class);

/* Instantiates `field_class` as a tree of fields. Returns the root, or null if `field_class` is
 * null. Locations are resolved later, when the class that declares the scope is added. */
struct ctk_field *ctk_create_scope(struct ctk_builder *builder, ctk_scope scope,
                                   const struct ctk_field_class *field_class);
/* Adds `role` to `field`, and to the `subtree_roles` of its ancestors. */
void ctk_assign_role(struct ctk_field *field, enum ctk_role role);

/* Validates the frequency, and moves whole seconds from `offset_cycles` to `offset_seconds`. */
void ctk_normalize_clock_class(struct ctk_builder *builder, struct ctk_clock_class *clock,
                               size_t position);

/* Call the following functions in the order of their declarations, after the environment is
 * complete. The classes must come from `builder->allocator`. A duplicate id is a failure. */
void ctk_set_packet_header(struct ctk_builder *builder, struct ctk_field *packet_header);
void ctk_add_clock_class(struct ctk_builder *builder, struct ctk_clock_class *clock,
                         size_t position);
/* Returns the clock class `id`. If there is none, adds one that counts nanoseconds from 0. */
struct ctk_clock_class *ctk_get_or_add_clock_class(struct ctk_builder *builder, const char *id);
/* Like ctk_get_or_add_clock_class, with a warning that `id` is not among the first `declared_count`
 * clocks. */
struct ctk_clock_class *ctk_add_undeclared_clock(struct ctk_builder *builder, const char *id,
                                                 size_t position, size_t declared_count);
void ctk_add_stream_class(struct ctk_builder *builder, struct ctk_stream_class *stream_class,
                          size_t position);
void ctk_add_event_class(struct ctk_builder *builder, struct ctk_stream_class *stream_class,
                         struct ctk_event_class *event_class, size_t position);

/* For builder.c. Resolves the locations in the subtree of `field`. `scopes` has the root of each
 * scope up to that of `field`, or null for an absent one. */
void ctk_resolve_locations(struct ctk_builder *builder, struct ctk_field *const *scopes,
                           struct ctk_field *field);

#endif
