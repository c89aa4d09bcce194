#include "metadata/duplicates.h"

#include "schema/equality.h"

void ctk_report_identical_duplicate(struct ctk_builder *builder, size_t position,
                                    const char *subject)
{
    ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, position,
                          "ignoring an identical second declaration of %s", subject);
}

void ctk_declare_alias(struct ctk_builder *builder, struct ctk_aliases *aliases, const char *name,
                       const struct ctk_field_class *field_class, size_t position)
{
    const struct ctk_field_class *first =
        ctk_map_must_insert_string(&aliases->field_classes, &builder->scratch, name, field_class);
    if (!first)
        return;
    const char *subject = ctk_must_format(&builder->scratch, "type `%s`", name);
    if (ctk_are_field_classes_equal(builder, first, field_class)) {
        ctk_report_identical_duplicate(builder, position, subject);
        return;
    }
    ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, position,
                          "%s already has a different declaration", subject);
    ctk_map_must_insert_string(&aliases->ambiguous_names, &builder->scratch, name, field_class);
}

const struct ctk_field_class *ctk_find_alias(struct ctk_builder *builder,
                                             const struct ctk_aliases *aliases, const char *name,
                                             size_t position)
{
    if (aliases->ambiguous_names.count && ctk_map_find_string(&aliases->ambiguous_names, name))
        ctk_fail_invalid(builder, position,
                         "type `%s` is ambiguous: it has two different declarations", name);
    return ctk_map_find_string(&aliases->field_classes, name);
}

void ctk_declare_member(struct ctk_builder *builder, struct ctk_field_class *compound,
                        struct ctk_member member)
{
    member.source_name = member.name;
    struct ctk_member *first = ctk_try_add_member(builder, compound, member);
    if (!first)
        return;
    /* TSDL selects an option by its name. */
    if (compound->kind == CTK_VARIANT && !member.ranges.count) {
        const char *subject = ctk_must_format(&builder->scratch, "option `%s`", member.name);
        if (!ctk_are_field_classes_equal(builder, first->field_class, member.field_class))
            ctk_fail_invalid(builder, member.position, "%s already has a different declaration",
                             subject);
        ctk_report_identical_duplicate(builder, member.position, subject);
        return;
    }
    if (!first->duplicate_position)
        first->duplicate_position = member.position;
    /* Lookups skip the member until ctk_rename_duplicate_members sets its source name. */
    member.source_name = nullptr;
    ctk_try_add_member(builder, compound, member);
}

void ctk_rename_duplicate_members(struct ctk_builder *builder, struct ctk_field_class *compound)
{
    struct ctk_map last_suffixes = {};
    for (size_t i = 0; i < compound->members.count; i++) {
        const struct ctk_member *member = &compound->members.items[i];
        if (member->source_name || !member->name)
            continue;
        const char *base = ctk_find_member(compound, member->name)->name, *name;
        unsigned *suffix = ctk_map_find_string(&last_suffixes, base);
        if (!suffix) {
            suffix = ctk_must_copy(&builder->scratch, &(unsigned){1}, sizeof *suffix);
            ctk_map_must_insert_string(&last_suffixes, &builder->scratch, base, suffix);
        }
        do
            name = ctk_must_format(&builder->allocator, "%s_%u", base, ++*suffix);
        while (ctk_find_member(compound, name));
        ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, member->position,
                              "there is already %s named `%s`; this one is renamed `%s`",
                              compound->kind == CTK_VARIANT ? "an option" : "a member",
                              member->name, name);
        ctk_set_member_name(builder, compound, i, name);
    }
}

void ctk_declare_clock_class(struct ctk_builder *builder, struct ctk_clock_class *clock,
                             size_t position)
{
    const struct ctk_clock_class *first =
        ctk_map_find_string(&builder->schema->clocks_by_id, clock->id);
    if (!first) {
        ctk_add_clock_class(builder, clock, position);
        return;
    }
    const char *subject = ctk_must_format(&builder->scratch, "clock `%s`", clock->id);
    ctk_normalize_clock_class(builder, clock, position);
    if (!ctk_are_clock_classes_equal(first, clock))
        ctk_fail_invalid(builder, position, "%s already has a different declaration", subject);
    ctk_report_identical_duplicate(builder, position, subject);
}

void ctk_declare_stream_class(struct ctk_builder *builder, struct ctk_stream_class *stream_class,
                              size_t position)
{
    struct ctk_stream_class *first = ctk_find_stream_class(builder->schema, stream_class->id);
    if (!first) {
        ctk_add_stream_class(builder, stream_class, position);
        return;
    }
    const char *subject = ctk_must_format(&builder->scratch, "stream class %" PRIu64, first->id);
    if (ctk_are_stream_classes_equal(builder, first, stream_class)) {
        ctk_report_identical_duplicate(builder, position, subject);
        return;
    }
    if (!(ctk_get_scope_roles(builder->schema->packet_header) & CTK_ROLE(STREAM_CLASS_ID)))
        ctk_fail_invalid(builder, position, "%s already has a different declaration", subject);
    ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, position,
                          "%s already has a different declaration, so its packets can't be decoded",
                          subject);
    first->is_ambiguous = builder->schema->has_ambiguous_classes = true;
}

void ctk_declare_event_class(struct ctk_builder *builder, struct ctk_stream_class *stream_class,
                             struct ctk_event_class *event_class, size_t position)
{
    struct ctk_event_class *first = ctk_find_event_class(stream_class, event_class->id);
    if (!first) {
        ctk_add_event_class(builder, stream_class, event_class, position);
        return;
    }
    const char *name = ctk_event_class_name(first);
    if (ctk_are_event_classes_equal(builder, first, event_class)) {
        ctk_report_identical_duplicate(
            builder, position, ctk_must_format(&builder->scratch, "event class `%s`", name));
        return;
    }
    if (!(ctk_get_scope_roles(stream_class->event_header) & CTK_ROLE(EVENT_CLASS_ID)))
        ctk_fail_invalid(builder, position, "event class `%s` already has id %" PRIu64, name,
                         first->id);
    ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, position,
                          "event classes `%s` and `%s` differ but both have id %" PRIu64
                          ", so events with this id can't be decoded",
                          name, ctk_event_class_name(event_class), first->id);
    first->is_ambiguous = builder->schema->has_ambiguous_classes = true;
}

void ctk_remove_ambiguous_classes(struct ctk_builder *builder)
{
    if (!builder->schema->has_ambiguous_classes)
        return;
    struct ctk_schema *schema = builder->schema;
    size_t count = 0;
    schema->stream_classes_by_id = (struct ctk_map){};
    for (size_t i = 0; i < schema->stream_classes.count; i++) {
        struct ctk_stream_class *stream_class = schema->stream_classes.items[i];
        stream_class->event_classes = (struct ctk_map){};
        if (stream_class->is_ambiguous)
            continue;
        schema->stream_classes.items[count++] = stream_class;
        ctk_map_must_insert(&schema->stream_classes_by_id, &builder->allocator, &stream_class->id,
                            sizeof stream_class->id, stream_class);
    }
    schema->stream_classes.count = count;

    count = 0;
    for (size_t i = 0; i < schema->event_classes.count; i++) {
        struct ctk_event_class *event_class = schema->event_classes.items[i];
        struct ctk_stream_class *stream_class =
            ctk_find_stream_class(schema, event_class->stream_class->id);
        if (!stream_class || event_class->is_ambiguous)
            continue;
        event_class->index = count;
        schema->event_classes.items[count++] = event_class;
        ctk_map_must_insert(&stream_class->event_classes, &builder->allocator, &event_class->id,
                            sizeof event_class->id, event_class);
    }
    schema->event_classes.count = count;
}
