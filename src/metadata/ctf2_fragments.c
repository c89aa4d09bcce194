/* CTF 2's metadata stream: a sequence of JSON fragments (CTF2-SPEC-2.0, section 5). */
#include "metadata/ctf2.h"
#include "schema/equality.h"

#include <string.h>

#define RECORD_SEPARATOR "\x1e"
#define WHITESPACE " \t\r\n"

static struct ctk_identity parse_identity(struct ctf2_object *object)
{
    struct ctk_identity identity;
    identity.name_space =
        ctk_ctf2_to_string(object->builder, ctk_ctf2_get_optional(object, "namespace"));
    identity.name = ctk_ctf2_to_string(object->builder, ctk_ctf2_get_optional(object, "name"));
    identity.uid = ctk_ctf2_to_string(object->builder, ctk_ctf2_get_optional(object, "uid"));
    return identity;
}

static uint64_t get_unsigned_or_zero(struct ctf2_object *object, const char *name)
{
    return ctk_ctf2_to_unsigned(object->builder, ctk_ctf2_get_optional(object, name), 0);
}

static struct ctk_field *parse_scope(struct ctf2_parser *parser, struct ctf2_object *object,
                                     const char *name, ctk_scope scope)
{
    return ctk_create_scope(
        parser->builder, scope,
        ctk_ctf2_parse_field_class(parser, ctk_ctf2_get_optional(object, name)));
}

/* For a fragment that may occur only once. Stores the first occurrence in `*first` and returns
 * false. Returns true for an identical repetition, and fails for a different one. */
static bool is_duplicate_fragment(struct ctf2_object *object, const struct ctk_json **first,
                                  const char *subject)
{
    struct ctk_builder *builder = object->builder;
    if (!*first) {
        *first = ctk_json_copy(&builder->scratch, object->json);
        return false;
    }
    if (!ctk_are_json_values_equal(*first, object->json))
        ctk_fail_invalid(builder, object->json->position, "%s already has a different declaration",
                         subject);
    ctk_report_identical_duplicate(builder, object->json->position, subject);
    return true;
}

static void parse_preamble(struct ctf2_parser *parser, struct ctf2_object *object)
{
    struct ctk_builder *builder = parser->builder;
    if (is_duplicate_fragment(object, &parser->preamble, "the preamble"))
        return;
    const struct ctk_json *version = ctk_ctf2_get_required(object, "version");
    if (ctk_ctf2_to_unsigned(builder, version, 0) != 2)
        ctk_fail_unsupported(builder, version->position, "version %s is not supported",
                             version->text);
    const struct ctk_json *uuid = ctk_ctf2_get_optional(object, "uuid");
    const struct ctk_json *byte = ctk_ctf2_get_first_item(builder, uuid, CTK_JSON_ARRAY);
    builder->schema->has_uuid = uuid != nullptr;
    for (size_t i = 0; uuid && i < CTK_UUID_SIZE; i++, byte = byte->next) {
        if (uuid->size != CTK_UUID_SIZE || ctk_ctf2_to_unsigned(builder, byte, 0) > UINT8_MAX)
            ctk_fail_invalid(builder, uuid->position, "a UUID is 16 integers from 0 to 255");
        builder->schema->uuid[i] = (uint8_t)ctk_ctf2_to_unsigned(builder, byte, 0);
    }
    object->is_preamble = true;
    builder->schema->preamble_attributes = ctk_ctf2_close_object_with_attributes(object);
}

static void parse_alias(struct ctf2_parser *parser, struct ctf2_object *object)
{
    struct ctk_builder *builder = parser->builder;
    const char *name = ctk_ctf2_to_string(builder, ctk_ctf2_get_required(object, "name"));
    const struct ctk_field_class *field_class =
        ctk_ctf2_parse_field_class(parser, ctk_ctf2_get_required(object, "field-class"));
    ctk_declare_alias(builder, &parser->aliases, name, field_class, object->json->position);
    ctk_ctf2_close_object_with_attributes(object);
}

static void parse_trace_class(struct ctf2_parser *parser, struct ctf2_object *object)
{
    struct ctk_builder *builder = parser->builder;
    struct ctk_schema *schema = builder->schema;
    if (is_duplicate_fragment(object, &parser->trace_class, "the trace class"))
        return;
    if (schema->stream_classes.count)
        ctk_fail_invalid(builder, object->json->position,
                         "the trace class must precede the data stream classes");
    schema->identity = parse_identity(object);
    const struct ctk_json *item = ctk_ctf2_get_first_item(
        builder, ctk_ctf2_get_optional(object, "environment"), CTK_JSON_OBJECT);
    for (; item; item = item->next) {
        const struct ctk_json *copy = ctk_json_copy(&builder->allocator, item);
        bool is_integer = item->type == CTK_JSON_NUMBER && !strpbrk(item->text, ".eE");
        if (!is_integer)
            ctk_ctf2_require_type(builder, item, CTK_JSON_STRING);
        CTK_MUST_PUSH(&builder->allocator, schema->environment,
                      (ctk_environment_entry){copy->key, copy->text, is_integer});
    }
    ctk_set_packet_header(
        builder, parse_scope(parser, object, "packet-header-field-class", CTK_PACKET_HEADER));
    schema->attributes = ctk_ctf2_close_object_with_attributes(object);
}

static void parse_origin(struct ctk_builder *builder, const struct ctk_json *origin,
                         struct ctk_clock_class *clock)
{
    if (origin->type == CTK_JSON_STRING) {
        clock->is_unix_epoch =
            ctk_ctf2_to_enum(builder, origin, (const char *[]){"unix-epoch", nullptr}, 0) == 0;
        return;
    }
    struct ctf2_object object = ctk_ctf2_open_object(builder, origin);
    clock->origin = parse_identity(&object);
    if (!clock->origin.name || !clock->origin.uid)
        ctk_fail_invalid(builder, origin->position, "a clock origin needs `name` and `uid`");
    ctk_ctf2_close_object(&object);
}

static void parse_offset(struct ctk_builder *builder, const struct ctk_json *offset,
                         struct ctk_clock_class *clock)
{
    struct ctf2_object object = ctk_ctf2_open_object(builder, offset);
    struct ctk_integer seconds =
        ctk_ctf2_to_integer(builder, ctk_ctf2_get_optional(&object, "seconds"));
    if (!ctk_is_representable(seconds, true, 64))
        ctk_fail_unsupported(builder, offset->position, "the offset is too large: %s seconds",
                             ctk_format_integer(seconds).text);
    clock->offset_seconds = (int64_t)seconds.bits;
    clock->offset_cycles = get_unsigned_or_zero(&object, "cycles");
    if (clock->offset_cycles >= clock->frequency)
        ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, offset->position,
                              "`cycles` must be below the frequency");
    ctk_ctf2_close_object(&object);
}

static void parse_clock_class(struct ctf2_parser *parser, struct ctf2_object *object)
{
    struct ctk_builder *builder = parser->builder;
    struct ctk_clock_class *clock = CTK_MUST_NEW(&builder->allocator, struct ctk_clock_class, 1);
    clock->id = ctk_ctf2_to_string(builder, ctk_ctf2_get_required(object, "id"));
    clock->identity = parse_identity(object);
    clock->description = ctk_ctf2_to_string(builder, ctk_ctf2_get_optional(object, "description"));
    clock->frequency = ctk_ctf2_to_unsigned(builder, ctk_ctf2_get_required(object, "frequency"), 0);
    const struct ctk_json *precision = ctk_ctf2_get_optional(object, "precision");
    const struct ctk_json *accuracy = ctk_ctf2_get_optional(object, "accuracy");
    clock->has_precision = precision != nullptr;
    clock->precision = ctk_ctf2_to_unsigned(builder, precision, 0);
    clock->has_accuracy = accuracy != nullptr;
    clock->accuracy = ctk_ctf2_to_unsigned(builder, accuracy, 0);
    const struct ctk_json *origin = ctk_ctf2_get_optional(object, "origin");
    if (origin)
        parse_origin(builder, origin, clock);
    const struct ctk_json *offset = ctk_ctf2_get_optional(object, "offset-from-origin");
    if (offset)
        parse_offset(builder, offset, clock);
    clock->attributes = ctk_ctf2_close_object_with_attributes(object);
    struct ctk_clock_class *placeholder = ctk_map_find_string(&parser->forward_clocks, clock->id);
    if (placeholder && !placeholder->frequency) {
        ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, object->json->position,
                              "clock `%s` is used before its declaration", clock->id);
        *placeholder = *clock;
        clock = placeholder;
    }
    ctk_declare_clock_class(builder, clock, object->json->position);
}

/* For an undeclared id, returns a placeholder whose frequency is 0 until a fragment declares it. */
static struct ctk_clock_class *find_clock_class(struct ctf2_parser *parser, const char *id)
{
    struct ctk_builder *builder = parser->builder;
    struct ctk_clock_class *clock = ctk_map_find_string(&builder->schema->clocks_by_id, id);
    clock = clock ? clock : ctk_map_find_string(&parser->forward_clocks, id);
    if (clock)
        return clock;
    clock = CTK_MUST_NEW(&builder->allocator, struct ctk_clock_class, 1);
    clock->id = id;
    ctk_map_must_insert_string(&parser->forward_clocks, &builder->scratch, id, clock);
    return clock;
}

static void parse_stream_class(struct ctf2_parser *parser, struct ctf2_object *object)
{
    struct ctk_builder *builder = parser->builder;
    struct ctk_stream_class *stream_class =
        CTK_MUST_NEW(&builder->allocator, struct ctk_stream_class, 1);
    stream_class->id = get_unsigned_or_zero(object, "id");
    stream_class->identity = parse_identity(object);
    const char *clock_id =
        ctk_ctf2_to_string(builder, ctk_ctf2_get_optional(object, "default-clock-class-id"));
    stream_class->clock = clock_id ? find_clock_class(parser, clock_id) : nullptr;
    stream_class->packet_context =
        parse_scope(parser, object, "packet-context-field-class", CTK_PACKET_CONTEXT);
    stream_class->event_header =
        parse_scope(parser, object, "event-record-header-field-class", CTK_EVENT_HEADER);
    stream_class->common_context =
        parse_scope(parser, object, "event-record-common-context-field-class", CTK_COMMON_CONTEXT);
    stream_class->attributes = ctk_ctf2_close_object_with_attributes(object);
    ctk_declare_stream_class(builder, stream_class, object->json->position);
    if (ctk_find_stream_class(builder->schema, stream_class->id) == stream_class)
        CTK_MUST_PUSH(&builder->scratch, parser->stream_classes,
                      (struct ctf2_stream_class){stream_class, object->json->position});
}

/* CTF 2 has no log levels or model URIs, so tracers put them among the attributes. */
static const char *get_tracer_attribute(const struct ctk_json *attributes, const char *name)
{
    static const char *const name_spaces[] = {"lttng.org,2009", "babeltrace.org,2020"};
    for (size_t i = 0; i < CTK_COUNT(name_spaces); i++) {
        const struct ctk_json *value =
            ctk_json_get_member(ctk_json_get_member(attributes, name_spaces[i]), name);
        if (value && value->type == CTK_JSON_STRING)
            return value->text;
    }
    return nullptr;
}

static void parse_event_class(struct ctf2_parser *parser, struct ctf2_object *object)
{
    struct ctk_builder *builder = parser->builder;
    struct ctk_event_class *event_class =
        CTK_MUST_NEW(&builder->allocator, struct ctk_event_class, 1);
    event_class->id = get_unsigned_or_zero(object, "id");
    event_class->identity = parse_identity(object);
    uint64_t stream_class_id = get_unsigned_or_zero(object, "data-stream-class-id");
    struct ctk_stream_class *stream_class = ctk_find_stream_class(builder->schema, stream_class_id);
    if (!stream_class)
        ctk_fail_invalid(builder, object->json->position,
                         "no earlier fragment declares data stream class %" PRIu64,
                         stream_class_id);
    event_class->specific_context =
        parse_scope(parser, object, "specific-context-field-class", CTK_SPECIFIC_CONTEXT);
    event_class->payload = parse_scope(parser, object, "payload-field-class", CTK_PAYLOAD);
    event_class->attributes = ctk_ctf2_close_object_with_attributes(object);
    const char *level = get_tracer_attribute(event_class->attributes, "log-level");
    event_class->log_level = level ? ctk_find_name_index(ctk_log_level_names, level) : -1;
    event_class->emf_uri = get_tracer_attribute(event_class->attributes, "emf-uri");
    ctk_declare_event_class(builder, stream_class, event_class, object->json->position);
}

static void parse_fragment(struct ctf2_parser *parser, const struct ctk_json *json)
{
    static const char *const names[] = {"preamble",    "field-class-alias", "trace-class",
                                        "clock-class", "data-stream-class", "event-record-class",
                                        nullptr};
    static void (*const parsers[])(struct ctf2_parser *, struct ctf2_object *) = {
        parse_preamble,    parse_alias,        parse_trace_class,
        parse_clock_class, parse_stream_class, parse_event_class,
    };
    struct ctf2_object object = ctk_ctf2_open_object(parser->builder, json);
    int type = ctk_ctf2_to_enum(parser->builder, ctk_ctf2_get_required(&object, "type"), names, 0);
    if (type != 0 && !parser->preamble)
        ctk_fail_invalid(parser->builder, json->position,
                         "the first fragment must be the preamble");
    parsers[type](parser, &object);
}

static void parse_fragment_array(struct ctf2_parser *parser, const struct ctk_json *array)
{
    ctk_diagnose_metadata(
        parser->builder, CTK_SERIOUS_VIOLATION, array->position,
        "the fragments are in a JSON array; CTF 2 has the byte 0x1e before each instead");
    for (const struct ctk_json *fragment = array->first; fragment; fragment = fragment->next)
        parse_fragment(parser, fragment);
}

/* Applies the rules that depend on later fragments. */
static void finish_stream_classes(struct ctf2_parser *parser)
{
    struct ctk_builder *builder = parser->builder;
    const struct ctk_schema *schema = builder->schema;
    if (!schema->stream_classes.count)
        ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, builder->size,
                              "the metadata has no data stream class");
    size_t declared_count = schema->clocks.count;
    for (size_t i = 0; i < parser->stream_classes.count; i++) {
        auto stream_class = parser->stream_classes.items[i].stream_class;
        size_t position = parser->stream_classes.items[i].position;
        if (stream_class->clock && !stream_class->clock->frequency)
            stream_class->clock = ctk_add_undeclared_clock(builder, stream_class->clock->id,
                                                           position, declared_count);
        /* This is a violation only if a data stream of this class exists. */
        const char *mismatch = ctk_describe_default_id_mismatch(stream_class);
        if (mismatch)
            ctk_diagnose_metadata(builder, CTK_VALID_BUT_UNCOMMON, position, "%s", mismatch);
    }
}

static bool is_after_trailing_comma(const char *text, size_t position)
{
    if (text[position] != '}' && text[position] != ']')
        return false;
    while (position && strchr(WHITESPACE, text[position - 1]))
        position--;
    return position && text[position - 1] == ',';
}

void ctk_parse_ctf2(struct ctk_builder *builder)
{
    struct ctf2_parser parser = {.builder = builder};
    const char *text = builder->text;
    builder->schema->version = 2;
    if (text[strspn(text, WHITESPACE)] == '{')
        ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, 0,
                              "a fragment should start with the byte 0x1e");
    for (size_t begin = 0, end;; begin = end) {
        begin += strspn(text + begin, RECORD_SEPARATOR WHITESPACE);
        if (begin == builder->size)
            break;
        end = begin + strcspn(text + begin, RECORD_SEPARATOR);
        struct ctk_json_parse_error parse_error;
        ctk_arena_reset(builder->fragment.arena);
        const struct ctk_json *json =
            ctk_json_parse(&builder->fragment, text, begin, end, &parse_error);
        if (!json && parse_error.is_truncated && end == builder->size)
            builder->complete_size = begin;
        if (!json && is_after_trailing_comma(text, parse_error.position))
            ctk_fail_invalid(builder, parse_error.position,
                             "JSON allows no comma before a closing bracket");
        if (!json)
            ctk_fail_invalid(builder, parse_error.position, "malformed JSON: %s",
                             parse_error.message);
        if (parse_error.is_lossy)
            ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, parse_error.position, "%s",
                                  parse_error.message);
        (json->type == CTK_JSON_ARRAY ? parse_fragment_array : parse_fragment)(&parser, json);
    }
    if (!parser.preamble)
        ctk_fail_invalid(builder, builder->size, "the metadata has no preamble");
    finish_stream_classes(&parser);
}
