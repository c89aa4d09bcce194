/* The translated schema has the standard headers of schema_factory.h, one byte order, and no
 * alignment above a byte. For CTF 1.8 it has only field classes that TSDL can describe.
 *
 * A dynamic-length field, variant or optional keeps its location if the output can still refer to
 * that target. Otherwise it gets a control field: an added length or selector that directly
 * precedes it. Each member records its derivation, from which flatten.c computes its value.
 *
 * Errors jump out through the builder. */
#include "write/translate.h"

#include "layout/layout.h"
#include "metadata/tsdl_syntax.h"
#include "write/schema_factory.h"

struct translator {
    struct ctk_schema_factory factory;
    const struct ctk_schema *source;
    ctk_coding coding;
    bool to_tsdl, may_grow;
    uint64_t variable_bits; /* the length of a variable-length integer in CTF 1.8 */
    struct ctk_map names;   /* from a member of the input to its name in the output */
};

static const char *get_translated_name(const struct translator *translator,
                                       const struct ctk_field *field)
{
    return ctk_map_find(&translator->names, &field, sizeof field);
}

/* Returns `preferred_name`, made valid for the output format, and numbered if necessary. It differs
 * from the names in `structure`, from those of the siblings of the input's `member`, which may be
 * added later, and from names that imply a role. */
static const char *make_unique_name(struct translator *translator,
                                    const struct ctk_field_class *structure,
                                    const struct ctk_field *member, const char *preferred_name)
{
    char *name =
        ctk_must_format(&translator->factory.builder.allocator, "%s",
                        *preferred_name || !translator->to_tsdl ? preferred_name : "unnamed");
    for (char *next = name; translator->to_tsdl && *next; next++)
        *next = (char)(ctk_tsdl_can_express_name((char[]){*next, 0}) ? *next : '_');
    bool is_root_member = structure && member && !member->parent->parent;
    for (unsigned number = 2, size = (unsigned)strlen(name);; number++) {
        const struct ctk_field *source_sibling =
            member ? ctk_find_child(member->parent, name) : nullptr;
        bool is_original_name = member && strcmp(name, ctk_field_name(member)) == 0 &&
                                preferred_name == ctk_field_name(member);
        const struct ctk_member *existing = ctk_find_member(structure, name);
        if (!(existing && strcmp(existing->name, name) == 0) &&
            (is_original_name || !source_sibling) &&
            !(is_root_member &&
              (translator->to_tsdl || translator->factory.builder.schema->may_be_coded) &&
              ctk_tsdl_is_role_name(member->scope, name)))
            return name;
        name = ctk_must_format(&translator->factory.builder.allocator, "%.*s_%u", (int)size, name,
                               number);
    }
}

/* Whether the output still has the length or selector of `field`, and can refer to it. */
static bool can_keep_location(const struct translator *translator, const struct ctk_field *field)
{
    for (uint32_t i = 0; i < field->target_count; i++) {
        const struct ctk_field *target = field->targets[i];
        if (target->scope == CTK_PACKET_HEADER || target->scope == CTK_EVENT_HEADER ||
            !ctk_field_is_shown(target))
            return false;
    }
    if (field->selection && (field->selection->has_overlaps || !field->selection->ranges.count))
        return false;
    if (!translator->to_tsdl)
        return true;
    const struct ctk_field *lookup_structure = ctk_tsdl_find_lookup_structure(field);
    /* Trace Compass accepts as a length only the unqualified name of an integer without labels.
     * TSDL input keeps its fields, since Trace Compass cannot read that input either. */
    if (!field->selection && translator->source->version == 2)
        return lookup_structure == field->targets[0]->parent &&
               !field->targets[0]->field_class->mappings;
    if (!field->selection)
        return lookup_structure ||
               (field->target_count == 1 && ctk_tsdl_can_reach(nullptr, field->targets[0]));
    /* Babeltrace's grammar accepts only an unqualified name as a tag. */
    bool has_labels = field->kind == CTK_VARIANT && lookup_structure == field->targets[0]->parent;
    for (size_t i = 0; has_labels && i < ctk_get_child_count(field); i++) {
        const char *label = ctk_tsdl_get_option_label(field, i);
        /* Babeltrace may also treat the labels `_a` and `a` as equal. */
        bool has_name_collision =
            label && *label == '_' &&
            ctk_map_find_string(&field->targets[0]->field_class->mappings->by_name, label + 1);
        has_labels =
            !ctk_has_range_set(field->selection, (uint32_t)i) || (label && !has_name_collision);
    }
    return has_labels;
}

static bool needs_transcoding(const struct translator *translator, const struct ctk_field *field)
{
    return translator->to_tsdl && field->field_class->encoding != CTK_UTF8;
}

static bool needs_control_field(const struct translator *translator, const struct ctk_field *field)
{
    return field->target_count && !needs_transcoding(translator, field) &&
           !can_keep_location(translator, field);
}

/* Appends the path from the scope's root to `field`, including added wrapper structures. */
static void append_location_path(struct translator *translator, struct ctk_location *location,
                                 const struct ctk_field *field)
{
    if (!field->parent)
        return;
    append_location_path(translator, location, field->parent);
    const struct ctk_jump_allocator *allocator = &translator->factory.builder.allocator;
    if (field->parent->kind == CTK_STRUCTURE)
        CTK_MUST_PUSH(allocator, location->path, get_translated_name(translator, field));
    else if (needs_control_field(translator, field))
        CTK_MUST_PUSH(allocator, location->path, "value");
}

static struct ctk_field_class *translate_number(struct translator *translator,
                                                const struct ctk_field *field)
{
    const struct ctk_field_class *source = field->field_class;
    bool is_variable = source->length_kind == CTK_DELIMITED;
    uint64_t length = !translator->to_tsdl         ? source->length
                      : is_variable                ? translator->variable_bits
                      : field->kind == CTK_BOOLEAN ? 8
                                                   : source->length;
    struct ctk_field_class *number = ctk_make_number(&translator->factory, field->kind, length);
    number->display_base = source->display_base;
    number->translated_from = is_variable ? "a variable-length integer" : nullptr;
    for (size_t i = 0; source->mappings && i < source->mappings->list.count; i++) {
        const struct ctk_mapping *mapping = source->mappings->list.items[i];
        ctk_add_mapping(&translator->factory.builder, number, mapping->name)->ranges =
            mapping->ranges;
    }
    return number;
}

static struct ctk_field_class *translate_field(struct translator *translator,
                                               const struct ctk_field *field,
                                               const char *control_name);

/* The name of an option is also a label of an added selector. */
static const char *choose_option_name(struct translator *translator,
                                      const struct ctk_field_class *variant,
                                      const struct ctk_field *option)
{
    const char *name = ctk_field_name(option);
    bool is_usable =
        translator->to_tsdl ? ctk_tsdl_is_identifier(name) && *name != '_' : *name != 0;
    if (is_usable && !ctk_find_member(variant, name))
        return name;
    size_t index = (size_t)(option - option->parent->children);
    return make_unique_name(
        translator, variant, option,
        ctk_must_format(&translator->factory.builder.scratch, "option_%zu", index));
}

static struct ctk_field_class *make_control_field(struct translator *translator,
                                                  const struct ctk_field_class *controlled)
{
    bool is_selector = controlled->kind >= CTK_OPTIONAL;
    struct ctk_field_class *control = ctk_make_number(
        &translator->factory, controlled->kind == CTK_OPTIONAL ? CTK_BOOLEAN : CTK_UNSIGNED,
        is_selector && controlled->members.count <= 256 ? 8 : 32);
    control->translated_from =
        is_selector ? "the selector of the next field" : "the length of the next field";
    for (size_t i = 0; controlled->kind == CTK_VARIANT && i < controlled->members.count; i++)
        ctk_make_label(&translator->factory, control, controlled->members.items[i].name, i, i);
    return control;
}

static void add_derived_member(struct translator *translator, struct ctk_field_class *compound,
                               struct ctk_member member, struct ctk_field_class *field_class,
                               enum ctk_derivation derivation)
{
    member.field_class = ctk_finish_field_class(&translator->factory.builder, field_class);
    member.derivation = derivation;
    ctk_add_member(&translator->factory.builder, compound, member);
}

/* Translates an array element or an option. It can have no sibling, so if it needs a control field,
 * both are wrapped in a structure. */
static struct ctk_field_class *translate_child(struct translator *translator,
                                               const struct ctk_field *field)
{
    if (!needs_control_field(translator, field))
        return translate_field(translator, field, nullptr);
    const char *name = field->selection ? "tag" : "length";
    struct ctk_field_class *wrapper =
        ctk_create_field_class(&translator->factory.builder, CTK_STRUCTURE, 0);
    struct ctk_field_class *value = translate_field(translator, field, name);
    add_derived_member(translator, wrapper, (struct ctk_member){.name = name},
                       make_control_field(translator, value), CTK_SELF_SYNTHESIZED);
    add_derived_member(translator, wrapper, (struct ctk_member){.name = "value"}, value,
                       CTK_SELF_COPIED);
    return wrapper;
}

static void translate_members(struct translator *translator, struct ctk_field_class *structure,
                              const struct ctk_field *source)
{
    const struct ctk_jump_allocator *scratch = &translator->factory.builder.scratch;
    for (uint32_t i = 0; source && i < ctk_get_child_count(source); i++) {
        const struct ctk_field *field = &source->children[i];
        if (!ctk_field_is_shown(field))
            continue;
        const char *name = make_unique_name(translator, structure, field, ctk_field_name(field)),
                   *control_name = nullptr;
        ctk_map_must_insert(&translator->names, scratch,
                            ctk_must_copy(scratch, &field, sizeof field), sizeof field, name);
        if (needs_control_field(translator, field))
            control_name = make_unique_name(
                translator, structure, field,
                ctk_must_format(scratch, "%s_%s", name, field->selection ? "tag" : "length"));
        struct ctk_field_class *member = translate_field(translator, field, control_name);
        if (control_name)
            add_derived_member(translator, structure,
                               (struct ctk_member){control_name, .source_index = i},
                               make_control_field(translator, member), CTK_SYNTHESIZED);
        add_derived_member(
            translator, structure,
            (struct ctk_member){name, .source_index = i, .is_escaped = ctk_tsdl_is_escaped(field),
                                .attributes = source->field_class->members.items[i].attributes},
            member, CTK_COPIED);
    }
}

static void translate_options(struct translator *translator, struct ctk_field_class *target,
                              const struct ctk_field *source, bool has_control_field)
{
    struct ctk_builder *builder = &translator->factory.builder;
    bool was_optional = source->kind != target->kind;
    if (was_optional) {
        target->translated_from = "an optional";
        ctk_make_member(&translator->factory, target, "none",
                        ctk_create_field_class(builder, CTK_STRUCTURE, 0));
    }
    for (uint32_t i = 0; i < ctk_get_child_count(source); i++) {
        const struct ctk_member *original = &source->field_class->members.items[i];
        const struct ctk_field *option = &source->children[i];
        struct ctk_member member = {original->name, .attributes = original->attributes};
        if (!has_control_field) {
            member.source_name = original->source_name;
            member.ranges = original->ranges;
        } else if (target->kind == CTK_VARIANT) {
            member.name = was_optional ? "content" : choose_option_name(translator, target, option);
        }
        add_derived_member(translator, target, member, translate_child(translator, option),
                           CTK_COPIED);
    }
}

/* `control_name` is the name of the field's control field, or null if it has none. */
static struct ctk_field_class *translate_field(struct translator *translator,
                                               const struct ctk_field *field,
                                               const char *control_name)
{
    struct ctk_builder *builder = &translator->factory.builder;
    const struct ctk_field_class *source = field->field_class;
    ctk_kind kind = field->kind == CTK_OPTIONAL && translator->to_tsdl ? CTK_VARIANT : field->kind;
    struct ctk_field_class *target = kind <= CTK_FLOAT ? translate_number(translator, field)
                                                       : ctk_create_field_class(builder, kind, 0);
    target->attributes = source->attributes;
    target->media_type = source->media_type;
    if (needs_transcoding(translator, field)) {
        target->length_kind = CTK_DELIMITED;
        target->translated_from =
            source->encoding <= CTK_UTF16_LE ? "a UTF-16 string" : "a UTF-32 string";
    } else if (kind > CTK_FLOAT) {
        target->length_kind = source->length_kind;
        target->length = source->length;
        target->encoding = source->encoding;
    }
    if (control_name) {
        target->location = ctk_make_location(&translator->factory, control_name);
    } else if (target->length_kind == CTK_DYNAMIC || field->selection) {
        struct ctk_location *location = CTK_MUST_NEW(&builder->allocator, struct ctk_location, 1);
        location->scope = field->targets[0]->scope;
        append_location_path(translator, location, field->targets[0]);
        target->location = location;
    }
    if (kind == CTK_STRUCTURE)
        translate_members(translator, target, field);
    else if (kind == CTK_ARRAY)
        ctk_make_member(&translator->factory, target, nullptr,
                        translate_child(translator, field->children));
    else if (kind >= CTK_OPTIONAL)
        translate_options(translator, target, field, control_name != nullptr);
    return target;
}

static struct ctk_field *translate_scope(struct translator *translator,
                                         const struct ctk_field *root)
{
    struct ctk_builder *builder = &translator->factory.builder;
    return root ? ctk_create_scope(
                      builder, root->scope,
                      ctk_finish_field_class(builder, translate_field(translator, root, nullptr)))
                : nullptr;
}

static void translate_stream_class(struct translator *translator,
                                   const struct ctk_stream_class *source)
{
    struct ctk_schema_factory *factory = &translator->factory;
    struct ctk_builder *builder = &factory->builder;
    uint64_t max_id = translator->may_grow ? UINT64_MAX : 0;
    for (size_t i = 0; i < source->event_classes.capacity; i++) {
        const struct ctk_event_class *event_class = source->event_classes.entries[i].value;
        max_id = CTK_MAX(max_id, event_class ? event_class->id : 0);
    }
    struct ctk_stream_class *target = CTK_MUST_NEW(&builder->allocator, struct ctk_stream_class, 1);
    *target = (struct ctk_stream_class){source->id, .identity = source->identity,
                                        .attributes = source->attributes};
    target->clock = source->clock
                        ? ctk_map_find_string(&builder->schema->clocks_by_id, source->clock->id)
                        : nullptr;
    struct ctk_field_class *context =
        ctk_make_packet_context(factory, source->clock != nullptr, &translator->coding);
    context->attributes =
        source->packet_context ? source->packet_context->field_class->attributes : nullptr;
    translate_members(translator, context, source->packet_context);
    target->packet_context =
        ctk_create_scope(builder, CTK_PACKET_CONTEXT, ctk_finish_field_class(builder, context));
    target->event_header = ctk_make_event_header(factory, source->clock != nullptr, max_id);
    target->common_context = translate_scope(translator, source->common_context);
    ctk_add_stream_class(builder, target, 0);
}

static void build_translation(struct ctk_builder *builder)
{
    struct translator *translator = (struct translator *)builder;
    const struct ctk_schema *source = translator->source;
    struct ctk_schema *schema = builder->schema;
    schema->version = translator->to_tsdl ? 1 : 2;
    schema->has_uuid = source->has_uuid;
    memcpy(schema->uuid, source->uuid, CTK_UUID_SIZE);
    schema->identity = source->identity;
    schema->attributes = source->attributes;
    schema->preamble_attributes = source->preamble_attributes;
    memcpy(&schema->environment, &source->environment, sizeof schema->environment);
    for (size_t i = 0; i < source->clocks.count; i++)
        ctk_add_clock_class(builder,
                            ctk_must_copy(&builder->allocator, source->clocks.items[i],
                                          sizeof(struct ctk_clock_class)),
                            0);

    uint64_t max_id = translator->may_grow ? UINT64_MAX : 0;
    for (size_t i = 0; i < source->stream_classes.count; i++)
        max_id = CTK_MAX(max_id, source->stream_classes.items[i]->id);
    ctk_make_packet_header(&translator->factory, max_id);
    for (size_t i = 0; i < source->stream_classes.count; i++)
        translate_stream_class(translator, source->stream_classes.items[i]);
    for (size_t i = 0; i < source->event_classes.count; i++) {
        const struct ctk_event_class *original = source->event_classes.items[i];
        struct ctk_event_class *event_class =
            ctk_must_copy(&builder->allocator, original, sizeof *original);
        event_class->specific_context = translate_scope(translator, original->specific_context);
        event_class->payload = translate_scope(translator, original->payload);
        ctk_add_event_class(builder, ctk_find_stream_class(schema, original->stream_class->id),
                            event_class, 0);
    }
    ctk_compile_layout(builder);
}

struct ctk_schema *ctk_translate_schema(const struct ctk_schema *source,
                                        struct ctk_translation translation, ctk_error *error)
{
    struct translator translator = {.source = source,
                                    .to_tsdl = translation.version == 1,
                                    .coding = translation.coding,
                                    .may_grow = translation.may_grow,
                                    .variable_bits =
                                        ctk_align_up(CTK_MAX(translation.variable_bits, 1), 64)};
    return ctk_make_schema(&translator.factory, build_translation, "converting the metadata",
                           translation.order, error);
}
