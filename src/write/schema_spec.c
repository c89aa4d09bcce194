/* ctk_schema_build: builds a schema from an application's ctk_schema_spec. Errors jump out through
 * the builder. */
#include "layout/layout.h"
#include "write/schema_factory.h"

#include <sys/random.h>

struct spec_builder {
    struct ctk_schema_factory factory;
    ctk_schema_spec spec;
};

static const char *copy_string(struct ctk_schema_factory *factory, const char *text)
{
    return ctk_must_copy_string(&factory->builder.allocator, text);
}

/* 0 selects the default. */
static bool is_valid_base(unsigned base)
{
    return base == 0 || base == 2 || base == 8 || base == 10 || base == 16;
}

static void add_fields(struct ctk_schema_factory *factory, struct ctk_field_class *compound,
                       const ctk_field_spec *fields, unsigned depth);

static struct ctk_field_class *make_field(struct ctk_schema_factory *factory,
                                          const ctk_field_spec *spec, unsigned depth)
{
    struct ctk_builder *builder = &factory->builder;
    bool is_number = spec->kind <= CTK_FLOAT,
         has_content = spec->kind == CTK_ARRAY || spec->kind == CTK_OPTIONAL;
    const char *requirement =
        spec->kind > CTK_VARIANT || spec->encoding > CTK_UTF32_LE ? "a valid kind and encoding"
        : is_number && spec->kind > CTK_SIGNED && !spec->length   ? "a length"
        : spec->kind >= CTK_OPTIONAL && !spec->by                 ? "a selector"
        : has_content && !spec->children                          ? "a child"
        : spec->kind == CTK_BIT_MAP && !(spec->labels && spec->labels->name) ? "flags"
        : !is_valid_base(spec->base) ? "a base of 2, 8, 10 or 16"
        : depth > CTK_MAX_NESTING    ? "less nesting"
                                     : nullptr;
    if (requirement)
        ctk_fail_invalid(builder, 0, "field `%s` needs %s", spec->name ? spec->name : "",
                         requirement);
    struct ctk_field_class *field = is_number ? ctk_make_number(factory, spec->kind, spec->length)
                                              : ctk_create_field_class(builder, spec->kind, 0);
    if (spec->base && ctk_is_integer(field))
        field->display_base = spec->base;
    for (const ctk_label_spec *label =
             ctk_is_integer(field) || field->kind == CTK_BIT_MAP ? spec->labels : nullptr;
         label && label->name; label++)
        ctk_make_label(factory, field, label->name, (uint64_t)label->lower, (uint64_t)label->upper);
    if (spec->kind == CTK_STRING || spec->kind == CTK_BLOB || spec->kind == CTK_ARRAY) {
        field->length = spec->by ? 0 : spec->length;
        field->length_kind = spec->by                                    ? CTK_DYNAMIC
                             : spec->kind == CTK_STRING && !spec->length ? CTK_DELIMITED
                                                                         : CTK_STATIC;
        field->encoding = spec->kind == CTK_STRING ? spec->encoding : CTK_UTF8;
    }
    if (field->length_kind == CTK_DYNAMIC || spec->kind >= CTK_OPTIONAL)
        field->location = ctk_make_location(factory, copy_string(factory, spec->by));
    if (has_content)
        ctk_make_member(factory, field, nullptr, make_field(factory, spec->children, depth + 1));
    else if (spec->kind >= CTK_STRUCTURE)
        add_fields(factory, field, spec->children, depth + 1);
    return field;
}

static void add_fields(struct ctk_schema_factory *factory, struct ctk_field_class *compound,
                       const ctk_field_spec *fields, unsigned depth)
{
    for (; fields && fields->name; fields++)
        ctk_make_member(factory, compound, copy_string(factory, fields->name),
                        make_field(factory, fields, depth));
}

static struct ctk_field *make_scope(struct ctk_schema_factory *factory, ctk_scope scope,
                                    struct ctk_field_class *root, const ctk_field_spec *fields)
{
    if (!root && !fields)
        return nullptr;
    root = root ? root : ctk_create_field_class(&factory->builder, CTK_STRUCTURE, 0);
    add_fields(factory, root, fields, 1);
    return ctk_create_scope(&factory->builder, scope,
                            ctk_finish_field_class(&factory->builder, root));
}

static void make_trace_class(struct ctk_schema_factory *factory, const ctk_schema_spec *spec)
{
    struct ctk_builder *builder = &factory->builder;
    struct ctk_schema *schema = builder->schema;
    schema->version = 2;
    /* A random UUID (version 4, variant 1), by which viewers distinguish traces. */
    schema->has_uuid = getentropy(schema->uuid, CTK_UUID_SIZE) == 0;
    schema->uuid[6] = (schema->uuid[6] & 0x0f) | 0x40;
    schema->uuid[8] = (schema->uuid[8] & 0x3f) | 0x80;
    for (const ctk_environment_entry *entry = spec->environment; entry && entry->name; entry++) {
        const char *digits = entry->value ? entry->value + (*entry->value == '-') : nullptr;
        if (!digits || (entry->is_integer && (!*digits || digits[strspn(digits, "0123456789")] ||
                                              (*digits == '0' && digits[1]))))
            ctk_fail_invalid(builder, 0, "environment entry `%s` needs a %s", entry->name,
                             digits ? "decimal integer" : "value");
        CTK_MUST_PUSH(&builder->allocator, schema->environment,
                      (ctk_environment_entry){copy_string(factory, entry->name),
                                              copy_string(factory, entry->value),
                                              entry->is_integer});
    }
    ctk_make_packet_header(factory, 0);
}

static void build_from_spec(struct ctk_builder *builder)
{
    struct ctk_schema_factory *factory = (struct ctk_schema_factory *)builder;
    const ctk_schema_spec *spec = &((struct spec_builder *)builder)->spec;
    make_trace_class(factory, spec);
    struct ctk_clock_class *clock = CTK_MUST_NEW(&builder->allocator, struct ctk_clock_class, 1);
    *clock =
        (struct ctk_clock_class){"monotonic",
                                 {.name = "monotonic"},
                                 .frequency = spec->frequency ? spec->frequency : CTK_NS_PER_SECOND,
                                 .offset_seconds = spec->offset_seconds,
                                 .is_unix_epoch = true};
    ctk_add_clock_class(builder, clock, 0);

    size_t count = 0;
    while (spec->events && spec->events[count].name)
        count++;
    struct ctk_stream_class *stream_class =
        CTK_MUST_NEW(&builder->allocator, struct ctk_stream_class, 1);
    stream_class->clock = clock;
    stream_class->packet_context =
        make_scope(factory, CTK_PACKET_CONTEXT,
                   ctk_make_packet_context(factory, true, &spec->coding), spec->packet_context);
    stream_class->event_header = ctk_make_event_header(factory, true, count ? count - 1 : 0);
    stream_class->common_context =
        make_scope(factory, CTK_COMMON_CONTEXT, nullptr, spec->common_context);
    ctk_add_stream_class(builder, stream_class, 0);
    for (size_t id = 0; id < count; id++) {
        struct ctk_event_class *event_class =
            CTK_MUST_NEW(&builder->allocator, struct ctk_event_class, 1);
        *event_class =
            (struct ctk_event_class){.id = id,
                                     .identity.name = copy_string(factory, spec->events[id].name),
                                     .log_level = -1};
        event_class->specific_context =
            make_scope(factory, CTK_SPECIFIC_CONTEXT, nullptr, spec->events[id].context);
        event_class->payload = make_scope(factory, CTK_PAYLOAD, nullptr, spec->events[id].payload);
        ctk_add_event_class(builder, stream_class, event_class, 0);
    }
    ctk_compile_layout(builder);
}

ctk_schema *ctk_schema_build(const ctk_schema_spec *spec, ctk_error *error)
{
    struct spec_builder state = {};
    ctk_copy_options(&state.spec, sizeof state.spec, spec);
    return ctk_make_schema(&state.factory, build_from_spec, "schema", state.spec.byte_order, error);
}
