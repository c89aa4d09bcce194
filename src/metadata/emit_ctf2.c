/* Writes CTF 2 metadata. Each fragment is built as a JSON tree in an arena and printed, and the
 * arena is then reset. */
#include "metadata/ctf2.h"
#include "metadata/emit.h"
#include "schema/coding.h"

#include <string.h>

struct emitter {
    struct ctk_jump_allocator allocator;
    FILE *out;
    ctk_error *error;
};

typedef struct ctk_json json;

static json *add_node(struct emitter *emitter, json *parent, const char *key,
                      enum ctk_json_type type)
{
    return ctk_json_add_value(&emitter->allocator, parent, key, type, "");
}

static void add_string(struct emitter *emitter, json *parent, const char *key, const char *text)
{
    if (text)
        ctk_json_add_value(&emitter->allocator, parent, key, CTK_JSON_STRING, text);
}

static void add_integer(struct emitter *emitter, json *parent, const char *key,
                        struct ctk_integer value)
{
    struct ctk_integer_text digits = ctk_format_integer(value);
    ctk_json_add_value(&emitter->allocator, parent, key, CTK_JSON_NUMBER,
                       ctk_must_copy_string(&emitter->allocator, digits.text));
}

static void add_unsigned(struct emitter *emitter, json *parent, const char *key, uint64_t value)
{
    add_integer(emitter, parent, key, (struct ctk_integer){value});
}

static void add_attributes(struct emitter *emitter, json *parent, const json *attributes)
{
    if (attributes)
        add_node(emitter, parent, "attributes", CTK_JSON_OBJECT)->first = attributes->first;
}

static void add_identity(struct emitter *emitter, json *parent, const struct ctk_identity *identity)
{
    add_string(emitter, parent, "namespace", identity->name_space);
    add_string(emitter, parent, "name", identity->name);
    add_string(emitter, parent, "uid", identity->uid);
}

static void add_range(struct emitter *emitter, json *set, struct ctk_range range)
{
    json *pair = add_node(emitter, set, nullptr, CTK_JSON_ARRAY);
    add_integer(emitter, pair, nullptr, range.lower);
    add_integer(emitter, pair, nullptr, range.upper);
}

/* Omits the values that an integer of `kind` can't represent, and labels that have no other
 * value. */
static void add_mappings(struct emitter *emitter, json *parent,
                         const struct ctk_field_class *number, ctk_kind kind)
{
    const struct ctk_mappings *mappings = number->mappings;
    json *labels = nullptr;
    for (size_t i = 0; i < mappings->list.count; i++) {
        const struct ctk_mapping *mapping = mappings->list.items[i];
        json *set = nullptr;
        for (size_t j = 0; j < mapping->ranges.count; j++) {
            struct ctk_range range = mapping->ranges.items[j];
            if (!ctk_clamp_label_range(&range, number, kind == CTK_SIGNED))
                continue;
            if (!labels)
                labels = add_node(emitter, parent, kind == CTK_BIT_MAP ? "flags" : "mappings",
                                  CTK_JSON_OBJECT);
            if (!set)
                set = add_node(emitter, labels, mapping->name, CTK_JSON_ARRAY);
            add_range(emitter, set, range);
        }
    }
}

static void add_selection(struct emitter *emitter, json *parent,
                          const struct ctk_range_index *index, size_t option)
{
    json *set = add_node(emitter, parent, "selector-field-ranges", CTK_JSON_ARRAY);
    for (size_t i = 0; i < index->ranges.count; i++) {
        const struct ctk_indexed_range *range = &index->ranges.items[i];
        if (range->set_index == option)
            add_range(emitter, set,
                      (struct ctk_range){{range->lower ^ index->bias, range->lower < index->bias},
                                         {range->upper ^ index->bias, range->upper < index->bias}});
    }
}

static void add_path(struct emitter *emitter, json *path, const struct ctk_field *field)
{
    if (!field->parent)
        return;
    add_path(emitter, path, field->parent);
    if (field->parent->kind == CTK_STRUCTURE)
        add_string(emitter, path, nullptr, ctk_field_name(field));
}

static void add_location(struct emitter *emitter, json *parent, const struct ctk_field *field)
{
    json *location = add_node(
        emitter, parent, field->selection ? "selector-field-location" : "length-field-location",
        CTK_JSON_OBJECT);
    const struct ctk_field *target = field->targets[0], *structure = field->parent;
    while (structure->kind != CTK_STRUCTURE)
        structure = structure->parent;
    /* Trace Compass resolves only paths of one name. */
    bool is_relative = field->target_count == 1 && structure == target->parent && structure->parent;
    if (!is_relative)
        add_string(emitter, location, "origin", ctk_scope_names[target->scope]);
    json *path = add_node(emitter, location, "path", CTK_JSON_ARRAY);
    if (is_relative)
        add_string(emitter, path, nullptr, ctk_field_name(target));
    else
        add_path(emitter, path, target);
}

static void add_number(struct emitter *emitter, json *object, const struct ctk_field_class *number,
                       ctk_kind kind)
{
    bool is_big_endian = number->byte_order == CTK_BIG_ENDIAN;
    if (number->length_kind == CTK_STATIC) {
        add_string(emitter, object, "byte-order", is_big_endian ? "big-endian" : "little-endian");
        if (number->has_reversed_bits)
            add_string(emitter, object, "bit-order",
                       is_big_endian ? "first-to-last" : "last-to-first");
        add_unsigned(emitter, object, "alignment", number->alignment);
    }
    if (number->display_base != 10)
        add_unsigned(emitter, object, "preferred-display-base", number->display_base);
    if (number->mappings)
        add_mappings(emitter, object, number, kind);
}

static void add_field(struct emitter *emitter, json *parent, const char *key,
                      const struct ctk_field *field);

static void add_members(struct emitter *emitter, json *object, const struct ctk_field *compound)
{
    const struct ctk_range_index *selection = compound->selection;
    if (selection && (selection->has_overlaps || !selection->ranges.count) &&
        emitter->error->status == CTK_OK)
        ctk_fail(emitter->error, CTK_ERR_UNSUPPORTED, "CTF 2 can't describe %s: %s",
                 ctk_get_field_path(compound).text,
                 selection->has_overlaps ? "the labels of its options overlap"
                                         : "no label chooses any of its options");
    json *list =
        add_node(emitter, object, selection ? "options" : "member-classes", CTK_JSON_ARRAY);
    for (size_t i = 0; i < ctk_get_child_count(compound); i++) {
        if (selection && !ctk_has_range_set(selection, (uint32_t)i))
            continue;
        const struct ctk_member *member = &compound->field_class->members.items[i];
        json *entry = add_node(emitter, list, nullptr, CTK_JSON_OBJECT);
        add_string(emitter, entry, "name", member->name);
        if (selection)
            add_selection(emitter, entry, selection, i);
        add_field(emitter, entry, "field-class", &compound->children[i]);
        add_attributes(emitter, entry, member->attributes);
    }
}

/* CTF 2 allows a UUID field only if the preamble has a UUID, and a magic number only as the first
 * member. Elsewhere they become ordinary fields, which describe the same bytes. */
static unsigned get_valid_roles(const struct ctk_field *field)
{
    unsigned roles = field->roles & ~CTK_CODING_ROLES;
    if (field->scope != CTK_PACKET_HEADER)
        return roles;
    const struct ctk_schema *schema = field->declaring_class;
    if (!schema->has_uuid)
        roles &= ~CTK_ROLE(METADATA_UUID);
    if (field != schema->packet_header->children)
        roles &= ~CTK_ROLE(MAGIC_NUMBER);
    return roles;
}

static void add_field(struct emitter *emitter, json *parent, const char *key,
                      const struct ctk_field *field)
{
    if (!field)
        return;
    const struct ctk_field_class *field_class = field->field_class;
    /* TSDL also assigns roles to signed integers and to a byte array, which CTF 2 doesn't allow. */
    ctk_kind kind = !field->roles                            ? field->kind
                    : field->roles & CTK_ROLE(METADATA_UUID) ? CTK_BLOB
                                                             : CTK_UNSIGNED;
    size_t type = 0;
    while (ctk_ctf2_types[type].kind != kind ||
           ctk_ctf2_types[type].extent != field_class->length_kind)
        type++;
    json *object = add_node(emitter, parent, key, CTK_JSON_OBJECT);
    add_string(emitter, object, "type", ctk_ctf2_type_names[type]);
    if (field->target_count)
        add_location(emitter, object, field);
    else if (field_class->length_kind == CTK_STATIC && kind != CTK_STRUCTURE)
        add_unsigned(emitter, object, "length", field_class->length);
    if (kind <= CTK_FLOAT)
        add_number(emitter, object, field_class, kind);
    if (field_class->encoding != CTK_UTF8)
        add_string(emitter, object, "encoding", ctk_encoding_names[field_class->encoding]);
    add_string(emitter, object, "media-type", field_class->media_type);
    unsigned standard_roles = get_valid_roles(field);
    json *roles = standard_roles ? add_node(emitter, object, "roles", CTK_JSON_ARRAY) : nullptr;
    for (unsigned remaining_roles = standard_roles; remaining_roles;
         remaining_roles &= remaining_roles - 1)
        add_string(emitter, roles, nullptr, ctk_role_names[__builtin_ctz(remaining_roles)]);
    if (kind >= CTK_STRUCTURE && field_class->alignment > 1)
        add_unsigned(emitter, object, "minimum-alignment", field_class->alignment);
    if (kind == CTK_OPTIONAL && field->targets[0]->kind != CTK_BOOLEAN)
        add_selection(emitter, object, field->selection, 0);
    if (kind == CTK_STRUCTURE || kind == CTK_VARIANT)
        add_members(emitter, object, field);
    else if (kind >= CTK_ARRAY)
        add_field(emitter, object, kind == CTK_ARRAY ? "element-field-class" : "field-class",
                  field->children);
    add_attributes(emitter, object, field_class->attributes);
}

static json *begin_fragment(struct emitter *emitter, const char *type)
{
    ctk_arena_reset(emitter->allocator.arena);
    json *fragment = add_node(emitter, nullptr, nullptr, CTK_JSON_OBJECT);
    add_string(emitter, fragment, "type", type);
    return fragment;
}

static void end_fragment(struct emitter *emitter, json *fragment, const json *attributes)
{
    add_attributes(emitter, fragment, attributes);
    fputc('\x1e', emitter->out);
    if (!ctk_json_print(fragment, emitter->out))
        ctk_jump_out_of_memory(&emitter->allocator);
    fputc('\n', emitter->out);
}

static void emit_trace(struct emitter *emitter, const struct ctk_schema *schema)
{
    json *fragment = begin_fragment(emitter, "preamble");
    add_unsigned(emitter, fragment, "version", 2);
    json *uuid = schema->has_uuid ? add_node(emitter, fragment, "uuid", CTK_JSON_ARRAY) : nullptr;
    for (size_t i = 0; uuid && i < CTK_UUID_SIZE; i++)
        add_unsigned(emitter, uuid, nullptr, schema->uuid[i]);
    if (schema->coding_roles)
        add_node(emitter,
                 add_node(emitter, add_node(emitter, fragment, "extensions", CTK_JSON_OBJECT),
                          CTK_EXTENSION_NAME_SPACE, CTK_JSON_OBJECT),
                 CTK_CODING_EXTENSION, CTK_JSON_OBJECT);
    end_fragment(emitter, fragment, schema->preamble_attributes);

    fragment = begin_fragment(emitter, "trace-class");
    add_identity(emitter, fragment, &schema->identity);
    json *environment = add_node(emitter, fragment, "environment", CTK_JSON_OBJECT);
    /* Of entries with the same name, only the last is written. */
    struct ctk_map names = {};
    for (size_t i = schema->environment.count; i--;)
        ctk_map_must_insert_string(&names, &emitter->allocator, schema->environment.items[i].name,
                                   &schema->environment.items[i]);
    for (size_t i = 0; i < schema->environment.count; i++) {
        const ctk_environment_entry *entry = &schema->environment.items[i];
        if (ctk_map_find_string(&names, entry->name) == entry)
            ctk_json_add_value(&emitter->allocator, environment, entry->name,
                               entry->is_integer ? CTK_JSON_NUMBER : CTK_JSON_STRING, entry->value);
    }
    add_field(emitter, fragment, "packet-header-field-class", schema->packet_header);
    end_fragment(emitter, fragment, schema->attributes);
}

static void emit_clock_class(struct emitter *emitter, const struct ctk_clock_class *clock)
{
    json *fragment = begin_fragment(emitter, "clock-class");
    add_string(emitter, fragment, "id", clock->id);
    add_identity(emitter, fragment, &clock->identity);
    add_string(emitter, fragment, "description", clock->description);
    add_unsigned(emitter, fragment, "frequency", clock->frequency);
    if (clock->is_unix_epoch)
        add_string(emitter, fragment, "origin", "unix-epoch");
    else if (clock->origin.uid)
        add_identity(emitter, add_node(emitter, fragment, "origin", CTK_JSON_OBJECT),
                     &clock->origin);
    json *offset = add_node(emitter, fragment, "offset-from-origin", CTK_JSON_OBJECT);
    add_integer(emitter, offset, "seconds",
                (struct ctk_integer){(uint64_t)clock->offset_seconds, clock->offset_seconds < 0});
    add_unsigned(emitter, offset, "cycles", clock->offset_cycles);
    if (clock->has_precision)
        add_unsigned(emitter, fragment, "precision", clock->precision);
    if (clock->has_accuracy)
        add_unsigned(emitter, fragment, "accuracy", clock->accuracy);
    end_fragment(emitter, fragment, clock->attributes);
}

static void emit_stream_class(struct emitter *emitter, const struct ctk_stream_class *stream_class,
                              uint64_t id)
{
    json *fragment = begin_fragment(emitter, "data-stream-class");
    add_unsigned(emitter, fragment, "id", id);
    add_identity(emitter, fragment, &stream_class->identity);
    add_string(emitter, fragment, "default-clock-class-id",
               stream_class->clock ? stream_class->clock->id : nullptr);
    add_field(emitter, fragment, "packet-context-field-class", stream_class->packet_context);
    add_field(emitter, fragment, "event-record-header-field-class", stream_class->event_header);
    add_field(emitter, fragment, "event-record-common-context-field-class",
              stream_class->common_context);
    end_fragment(emitter, fragment, stream_class->attributes);
}

/* Returns the id to declare. If `header` has no field with `role`, CTF 2 uses class 0, whereas TSDL
 * uses the only class. */
static uint64_t get_effective_id(uint64_t id, size_t class_count, const struct ctk_field *header,
                                 enum ctk_role role)
{
    return class_count > 1 || ctk_get_scope_roles(header) >> role & 1 ? id : 0;
}

static uint64_t get_stream_class_id(const struct ctk_stream_class *stream_class)
{
    const struct ctk_schema *schema = stream_class->schema;
    return get_effective_id(stream_class->id, schema->stream_classes.count, schema->packet_header,
                            CTK_ROLE_STREAM_CLASS_ID);
}

static void emit_event_class(struct emitter *emitter, const struct ctk_event_class *event_class)
{
    const struct ctk_stream_class *stream_class = event_class->stream_class;
    json *fragment = begin_fragment(emitter, "event-record-class");
    add_unsigned(emitter, fragment, "id",
                 get_effective_id(event_class->id, stream_class->event_classes.count,
                                  stream_class->event_header, CTK_ROLE_EVENT_CLASS_ID));
    add_unsigned(emitter, fragment, "data-stream-class-id", get_stream_class_id(stream_class));
    /* Trace Compass rejects a class without a name. */
    struct ctk_identity identity = event_class->identity;
    identity.name = ctk_event_class_name(event_class);
    add_identity(emitter, fragment, &identity);
    add_field(emitter, fragment, "specific-context-field-class", event_class->specific_context);
    add_field(emitter, fragment, "payload-field-class", event_class->payload);
    /* A tracer configuration may specify any level, but only LTTng's levels have names. */
    int level = event_class->log_level;
    const char *level_name =
        level >= 0 && level <= CTK_MAX_LOG_LEVEL ? ctk_log_level_names[level] : nullptr;
    if (!event_class->attributes && (level_name || event_class->emf_uri)) {
        json *attributes =
            add_node(emitter, add_node(emitter, fragment, "attributes", CTK_JSON_OBJECT),
                     "babeltrace.org,2020", CTK_JSON_OBJECT);
        add_string(emitter, attributes, "log-level", level_name);
        add_string(emitter, attributes, "emf-uri", event_class->emf_uri);
    }
    end_fragment(emitter, fragment, event_class->attributes);
}

static void emit_fragments(struct emitter *emitter, const struct ctk_schema *schema)
{
    if (setjmp(*emitter->allocator.target)) {
        ctk_fail_memory(emitter->error);
        return;
    }
    emit_trace(emitter, schema);
    for (size_t i = 0; i < schema->clocks.count; i++)
        emit_clock_class(emitter, schema->clocks.items[i]);
    for (size_t i = 0; i < schema->stream_classes.count; i++)
        emit_stream_class(emitter, schema->stream_classes.items[i],
                          get_stream_class_id(schema->stream_classes.items[i]));
    if (!schema->stream_classes.count)
        emit_stream_class(emitter, &(struct ctk_stream_class){}, 0);
    for (size_t i = 0; i < schema->event_classes.count; i++)
        emit_event_class(emitter, schema->event_classes.items[i]);
}

ctk_status ctk_print_ctf2(const struct ctk_schema *schema, FILE *out, ctk_error *error)
{
    struct ctk_arena arena = {};
    jmp_buf error_jump;
    struct emitter emitter = {.allocator = {&arena, &error_jump}, .out = out, .error = error};
    error->status = CTK_OK;
    emit_fragments(&emitter, schema);
    ctk_arena_free(&arena);
    return error->status;
}
