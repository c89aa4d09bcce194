/* Instantiates scopes, adds classes to the schema, and validates the rules between classes. */
#include "schema/builder.h"

#include "schema/coding.h"
#include "text/suggest.h"

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

static ctk_status try_build(struct ctk_builder *builder, void (*build)(struct ctk_builder *))
{
    switch (setjmp(builder->error_jump)) {
    case CTK_OK:
        build(builder);
        return builder->diagnostics->out_of_memory ? ctk_fail_memory(builder->error) : CTK_OK;
    case CTK_ERR_MEMORY:
        return ctk_fail_memory(builder->error);
    default:
        return builder->error->status;
    }
}

struct ctk_schema *ctk_build_schema(struct ctk_builder *builder,
                                    void (*build)(struct ctk_builder *))
{
    struct ctk_schema *schema = calloc(1, sizeof *schema);
    if (!schema) {
        ctk_fail_memory(builder->error);
        return nullptr;
    }
    builder->schema = schema;
    builder->allocator = (struct ctk_jump_allocator){&schema->arena, &builder->error_jump};
    builder->scratch = (struct ctk_jump_allocator){&builder->scratch_arena, &builder->error_jump};
    builder->fragment = (struct ctk_jump_allocator){&builder->fragment_arena, &builder->error_jump};
    ctk_status status = try_build(builder, build);
    ctk_arena_free(&builder->scratch_arena);
    ctk_arena_free(&builder->fragment_arena);
    if (status == CTK_OK)
        return schema;
    ctk_schema_free(schema);
    return nullptr;
}

void ctk_consume_budget(struct ctk_builder *builder, size_t step_count, size_t position,
                        const char *activity)
{
    constexpr uint64_t max_step_count = UINT64_C(4) * CTK_MAX_FIELDS;
    builder->step_count += step_count;
    if (builder->step_count > max_step_count)
        ctk_fail_unsupported(builder, position, "%s takes more than the limit of %s", activity,
                             ctk_format_quantity(max_step_count, "step").text);
}

void ctk_assign_role(struct ctk_field *field, enum ctk_role role)
{
    field->roles |= (uint16_t)(1U << role);
    for (; field; field = field->parent)
        field->subtree_roles |= (uint16_t)(1U << role);
}

static void instantiate_field(struct ctk_builder *builder, struct ctk_field *field,
                              const struct ctk_field_class *field_class)
{
    field->field_class = field_class;
    field->kind = (uint8_t)field_class->kind;
    field->is_non_native = ctk_is_non_native(field_class);
    if (field->kind == CTK_STRING && field_class->length_kind != CTK_DELIMITED)
        field->terminator_size = (uint8_t)ctk_get_code_unit_size(field_class->encoding);
    field->roles = field->subtree_roles = (uint16_t)field_class->roles;
    field->children =
        CTK_MUST_NEW(&builder->allocator, struct ctk_field, field_class->members.count);
    for (size_t i = 0; i < field_class->members.count; i++) {
        struct ctk_field *child = &field->children[i];
        const struct ctk_field_class *child_class = field_class->members.items[i].field_class;
        child->parent = field;
        child->scope = field->scope;
        child->declaring_class_index =
            field->kind == CTK_STRUCTURE ? field->declaring_class_index : CTK_INDIRECT;
        child->table_depth =
            (uint8_t)(field->table_depth + (field->kind == CTK_ARRAY && !child_class->is_fixed));
        instantiate_field(builder, child, child_class);
        field->subtree_roles |= child->subtree_roles;
    }
}

struct ctk_field *ctk_create_scope(struct ctk_builder *builder, ctk_scope scope,
                                   const struct ctk_field_class *field_class)
{
    if (!field_class)
        return nullptr;
    if (field_class->kind != CTK_STRUCTURE)
        ctk_fail_invalid(builder, field_class->position, "the %s must be a structure",
                         ctk_scope_names[scope]);
    builder->schema->field_count += field_class->field_count;
    if (builder->schema->field_count > CTK_MAX_FIELDS)
        ctk_fail_unsupported(builder, field_class->position,
                             "the classes expand to more than the limit of %s",
                             ctk_format_quantity(CTK_MAX_FIELDS, "field").text);
    struct ctk_field *root = CTK_MUST_NEW(&builder->allocator, struct ctk_field, 1);
    root->scope = (uint8_t)scope;
    root->declaring_class_index = scope < CTK_COMMON_CONTEXT    ? CTK_INDIRECT
                                  : scope == CTK_COMMON_CONTEXT ? CTK_IN_STREAM_CLASS
                                                                : CTK_IN_EVENT_CLASS;
    instantiate_field(builder, root, field_class);
    return root;
}

/* Sets `declaring_class` in the subtree of `field`, and removes the roles that its scope doesn't
 * allow. */
static void bind_field(struct ctk_builder *builder, struct ctk_field *field,
                       const void *declaring_class)
{
    static const unsigned roles_by_scope[CTK_SCOPE_COUNT] = {
        [CTK_PACKET_HEADER] = CTK_ROLE(MAGIC_NUMBER) | CTK_ROLE(METADATA_UUID) |
                              CTK_ROLE(STREAM_CLASS_ID) | CTK_ROLE(STREAM_ID),
        [CTK_PACKET_CONTEXT] = CTK_ROLE(TIMESTAMP) | CTK_ROLE(END_TIMESTAMP) |
                               CTK_ROLE(DISCARDED_EVENTS) | CTK_ROLE(CONTENT_LENGTH) |
                               CTK_ROLE(TOTAL_LENGTH) | CTK_ROLE(SEQUENCE_NUMBER),
        [CTK_EVENT_HEADER] = CTK_ROLE(TIMESTAMP) | CTK_ROLE(EVENT_CLASS_ID),
    };
    unsigned allowed_roles = roles_by_scope[field->scope],
             invalid_roles = field->roles & ~allowed_roles;
    if (invalid_roles)
        ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, field->field_class->position,
                              "the role `%s` has no meaning in the %s",
                              ctk_role_names[__builtin_ctz(invalid_roles)],
                              ctk_scope_names[field->scope]);
    field->roles &= (uint16_t)allowed_roles;
    field->subtree_roles &= (uint16_t)allowed_roles;
    field->declaring_class = declaring_class;
    for (size_t i = 0; i < ctk_get_child_count(field); i++)
        bind_field(builder, &field->children[i], declaring_class);
}

static void bind_scopes(struct ctk_builder *builder, struct ctk_field *const *scopes,
                        ctk_scope first, ctk_scope last, const void *declaring_class)
{
    for (ctk_scope scope = first; scope <= last; scope++) {
        if (!scopes[scope])
            continue;
        bind_field(builder, scopes[scope], declaring_class);
        ctk_resolve_locations(builder, scopes, scopes[scope]);
    }
}

void ctk_set_packet_header(struct ctk_builder *builder, struct ctk_field *packet_header)
{
    struct ctk_schema *schema = builder->schema;
    struct ctk_field *scopes[CTK_SCOPE_COUNT] = {packet_header};
    const char *tracer_name = ctk_schema_getenv(schema, "tracer_name");
    schema->is_from_lttng = tracer_name && strncmp(tracer_name, "lttng", 5) == 0;
    schema->packet_header = packet_header;
    bind_scopes(builder, scopes, CTK_PACKET_HEADER, CTK_PACKET_HEADER, schema);
    if (schema->version < 2 || !packet_header)
        return;
    size_t position = packet_header->field_class->position;
    if (packet_header->subtree_roles & CTK_ROLE(METADATA_UUID) && !schema->has_uuid)
        ctk_diagnose_metadata(
            builder, CTK_TOLERATED_VIOLATION, position,
            "the packet header has a UUID, but the preamble has none to compare it with");
    if (packet_header->subtree_roles & CTK_ROLE(MAGIC_NUMBER) &&
        !(packet_header->children[0].roles & CTK_ROLE(MAGIC_NUMBER)))
        ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, position,
                              "the magic number must be the first member of the packet header");
}

void ctk_normalize_clock_class(struct ctk_builder *builder, struct ctk_clock_class *clock,
                               size_t position)
{
    if (!clock->frequency)
        ctk_fail_invalid(builder, position, "the frequency of a clock must be above 0");
    if (ckd_add(&clock->offset_seconds, clock->offset_seconds,
                clock->offset_cycles / clock->frequency))
        ctk_fail_unsupported(builder, position, "the offset of clock `%s` is too large", clock->id);
    clock->offset_cycles %= clock->frequency;
}

void ctk_add_clock_class(struct ctk_builder *builder, struct ctk_clock_class *clock,
                         size_t position)
{
    struct ctk_schema *schema = builder->schema;
    ctk_normalize_clock_class(builder, clock, position);
    if (ctk_map_must_insert_string(&schema->clocks_by_id, &builder->allocator, clock->id, clock))
        ctk_fail_invalid(builder, position, "there is already a clock `%s`", clock->id);
    CTK_MUST_PUSH(&builder->allocator, schema->clocks, clock);
}

struct ctk_clock_class *ctk_get_or_add_clock_class(struct ctk_builder *builder, const char *id)
{
    struct ctk_clock_class *clock = ctk_map_find_string(&builder->schema->clocks_by_id, id);
    if (clock)
        return clock;
    clock = CTK_MUST_NEW(&builder->allocator, struct ctk_clock_class, 1);
    clock->id = clock->identity.name = id;
    clock->frequency = CTK_NS_PER_SECOND;
    ctk_add_clock_class(builder, clock, 0);
    return clock;
}

struct ctk_clock_class *ctk_add_undeclared_clock(struct ctk_builder *builder, const char *id,
                                                 size_t position, size_t declared_count)
{
    struct ctk_suggestion suggestion = {.name = id};
    ctk_consume_budget(builder, declared_count, position, "looking up clocks");
    for (size_t i = 0; i < declared_count; i++)
        ctk_suggestion_add_candidate(&suggestion, builder->schema->clocks.items[i]->id);
    ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, position,
                          "clock `%s` is not declared, so it is taken to count nanoseconds%s", id,
                          suggestion.text);
    return ctk_get_or_add_clock_class(builder, id);
}

void ctk_add_stream_class(struct ctk_builder *builder, struct ctk_stream_class *stream_class,
                          size_t position)
{
    struct ctk_schema *schema = builder->schema;
    if (ctk_map_must_insert(&schema->stream_classes_by_id, &builder->allocator, &stream_class->id,
                            sizeof stream_class->id, stream_class))
        ctk_fail_invalid(builder, position, "there is already a stream class with id %" PRIu64,
                         stream_class->id);
    if (schema->stream_classes.count &&
        !(ctk_get_scope_roles(schema->packet_header) & CTK_ROLE(STREAM_CLASS_ID)))
        ctk_diagnose_metadata(
            builder, CTK_SERIOUS_VIOLATION, position,
            "there are several stream classes, but no packet header field tells them apart");
    stream_class->schema = schema;
    CTK_MUST_PUSH(&builder->allocator, schema->stream_classes, stream_class);

    struct ctk_field *scopes[CTK_SCOPE_COUNT] = {
        schema->packet_header, stream_class->packet_context, stream_class->event_header,
        stream_class->common_context};
    bind_scopes(builder, scopes, CTK_PACKET_CONTEXT, CTK_COMMON_CONTEXT, stream_class);
    if (schema->version == 1 || schema->may_be_coded)
        ctk_assign_coding_roles(schema, stream_class->packet_context);
    if (ctk_has_timestamps(stream_class) && !stream_class->clock)
        ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, position,
                              "the stream class has timestamps but no clock");
}

void ctk_add_event_class(struct ctk_builder *builder, struct ctk_stream_class *stream_class,
                         struct ctk_event_class *event_class, size_t position)
{
    struct ctk_schema *schema = builder->schema;
    const struct ctk_event_class *existing =
        ctk_map_must_insert(&stream_class->event_classes, &builder->allocator, &event_class->id,
                            sizeof event_class->id, event_class);
    if (existing)
        ctk_fail_invalid(builder, position, "event class `%s` already has id %" PRIu64,
                         ctk_event_class_name(existing), event_class->id);
    event_class->declaring_classes[CTK_IN_STREAM_CLASS] = event_class->stream_class = stream_class;
    event_class->declaring_classes[CTK_IN_EVENT_CLASS] = event_class;
    event_class->index = schema->event_classes.count;
    CTK_MUST_PUSH(&builder->allocator, schema->event_classes, event_class);

    struct ctk_field *scopes[CTK_SCOPE_COUNT];
    for (ctk_scope scope = 0; scope < CTK_SCOPE_COUNT; scope++)
        scopes[scope] = (struct ctk_field *)ctk_event_class_scope(event_class, scope);
    bind_scopes(builder, scopes, CTK_SPECIFIC_CONTEXT, CTK_PAYLOAD, event_class);
}
