/* Reads a configuration from its root down to the event record types. Clock types, data stream
 * types and event record types are processed in order of name, which determines their ids. */
#include "tracer/configuration.h"

#include "schema/counter.h"

#include <stdlib.h>
#include <string.h>

static const char *copy_to_schema(struct ctk_document *document, const char *text)
{
    return ctk_must_copy_string(&document->builder.allocator, text);
}

static int compare_entry_keys(const void *a, const void *b)
{
    return strcmp(((const struct ctk_node_entry *)a)->key->text,
                  ((const struct ctk_node_entry *)b)->key->text);
}

/* Returns a copy of `mapping`, sorted by key. Each key must be a C identifier. */
static const struct ctk_node *sort_mapping(struct ctk_document *document,
                                           const struct ctk_node *mapping)
{
    struct ctk_node *copy = ctk_new_node(document, CTK_MAPPING, mapping ? mapping->position : 0);
    CTK_EACH_ENTRY(entry, ctk_node_expect_mapping(document, mapping, nullptr))
    {
        ctk_node_expect_identifier(document, entry->key);
        ctk_add_entry(document, copy, *entry);
    }
    ctk_sort(copy->entries.items, copy->entries.count, sizeof *copy->entries.items,
             compare_entry_keys);
    return copy;
}

static const struct ctk_node *require_nonempty_mapping(struct ctk_document *document,
                                                       const struct ctk_node *object,
                                                       const char *key)
{
    const struct ctk_node *mapping =
        sort_mapping(document, ctk_require_property(document, object, key));
    if (!mapping->entries.count)
        ctk_fail_invalid(&document->builder, mapping->position, "`%s` needs at least one entry",
                         key);
    return mapping;
}

static uint64_t read_optional_unsigned(struct ctk_document *document, const struct ctk_node *node,
                                       uint64_t min_value, uint64_t max_value,
                                       uint64_t default_value)
{
    return node ? ctk_node_expect_unsigned(document, node, min_value, max_value) : default_value;
}

static void read_uuid(struct ctk_document *document, const struct ctk_node *node,
                      uint8_t uuid[CTK_UUID_SIZE])
{
    if (!ctk_parse_uuid(ctk_node_expect_string(document, node), uuid))
        ctk_fail_invalid(&document->builder, node->position, "`%s` is not a UUID", node->text);
}

/* Implements `uuid: auto` as a hash of the text of all files, so that the output is
 * reproducible. */
static void derive_uuid(const struct ctk_builder *builder, uint8_t uuid[CTK_UUID_SIZE])
{
    uint64_t hashes[2] = {0xcbf29ce484222325, 0x9e3779b97f4a7c15};
    for (size_t i = 0; i < builder->size + CTK_UUID_SIZE; i++) {
        hashes[0] = (hashes[0] ^ (uint8_t)builder->text[CTK_MIN(i, builder->size)]) * 0x100000001b3;
        hashes[1] = (hashes[1] ^ hashes[1] >> 29 ^ hashes[0]) * 0xbf58476d1ce4e5b9;
        uuid[i % CTK_UUID_SIZE] = (uint8_t)(hashes[1] >> 56);
    }
    /* Set version 8 (custom) and the RFC 9562 variant. */
    uuid[6] = (uint8_t)(0x80 | (uuid[6] & 0x0f));
    uuid[8] = (uint8_t)(0x80 | (uuid[8] & 0x3f));
}

static const char *read_c_type(struct ctk_document *document, const struct ctk_node *node)
{
    if (!node)
        return "uint32_t";
    char *identifier =
        ctk_must_format(&document->builder.scratch, "%s", ctk_node_expect_string(document, node));
    for (char *cursor = identifier; (cursor = strchr(cursor, ' '));)
        *cursor = '_';
    if (!ctk_is_identifier(identifier))
        ctk_fail_invalid(&document->builder, node->position,
                         "`%s` is not the name of a C integer type", node->text);
    return node->text;
}

/* Records the width of the clock's C type in the environment. A reader needs it to detect
 * wraparound, because the timestamp field may be wider. */
static void declare_counter_width(struct ctk_document *document,
                                  const struct ctk_tracer_clock *clock)
{
    static const char *const c_types[] = {"uint8_t", "uint16_t", "uint32_t", "uint64_t", nullptr};
    static const char *const widths[] = {"8", "16", "32", "64"};
    struct ctk_builder *builder = &document->builder;
    int index = ctk_find_name_index(c_types, clock->counter_bits ? "uint64_t" : clock->c_type);
    if (index < 0)
        return;
    const char *name =
        ctk_must_format(&builder->allocator, CTK_COUNTER_BITS_PREFIX "%s", clock->clock_class->id);
    if (!ctk_schema_getenv(builder->schema, name))
        CTK_MUST_PUSH(&builder->allocator, builder->schema->environment,
                      (ctk_environment_entry){name, widths[index], true});
}

static void read_clock(struct ctk_configuration *configuration, const struct ctk_node_entry *entry)
{
    struct ctk_document *document = &configuration->document;
    struct ctk_builder *builder = &document->builder;
    const struct ctk_node *type = ctk_node_expect_mapping(
        document, entry->value,
        CTK_WORDS("$include", "frequency", "offset", "origin-is-unix-epoch", "precision", "uuid",
                  "description", "$c-type", "$counter-size"));
    const struct ctk_node *offset = ctk_node_expect_mapping(
        document, ctk_get_property(type, "offset"), CTK_WORDS("seconds", "cycles"));
    const struct ctk_node *seconds = ctk_get_property(offset, "seconds"),
                          *uuid = ctk_get_property(type, "uuid"),
                          *description = ctk_get_property(type, "description");
    struct ctk_clock_class *clock = CTK_MUST_NEW(&builder->allocator, struct ctk_clock_class, 1);
    clock->id = clock->identity.name = copy_to_schema(document, entry->key->text);
    clock->frequency = read_optional_unsigned(document, ctk_get_property(type, "frequency"), 1,
                                              UINT64_MAX, CTK_NS_PER_SECOND);
    clock->offset_cycles =
        read_optional_unsigned(document, ctk_get_property(offset, "cycles"), 0, UINT64_MAX, 0);
    clock->precision =
        read_optional_unsigned(document, ctk_get_property(type, "precision"), 0, UINT64_MAX, 0);
    clock->has_precision = ctk_get_property(type, "precision") != nullptr;
    clock->is_unix_epoch =
        ctk_node_expect_boolean(document, ctk_get_property(type, "origin-is-unix-epoch"), false);
    if (seconds) {
        struct ctk_integer value = ctk_node_expect_integer(document, seconds);
        if (!ctk_is_representable(value, true, 64))
            ctk_fail_invalid(builder, seconds->position,
                             "the offset in `seconds`, %s, exceeds a signed 64-bit integer",
                             seconds->text);
        clock->offset_seconds = (int64_t)value.bits;
    }
    if (description)
        clock->description =
            copy_to_schema(document, ctk_node_expect_string(document, description));
    if (uuid) {
        uint8_t bytes[CTK_UUID_SIZE];
        char text[CTK_UUID_TEXT_SIZE];
        read_uuid(document, uuid, bytes);
        ctk_format_uuid(text, bytes);
        clock->identity.uid = copy_to_schema(document, text);
    }
    ctk_add_clock_class(builder, clock, entry->key->position);
    struct ctk_tracer_clock tracer_clock = {
        clock, read_c_type(document, ctk_get_property(type, "$c-type")),
        (unsigned)read_optional_unsigned(document, ctk_get_property(type, "$counter-size"), 1, 63,
                                         0)};
    CTK_MUST_PUSH(&builder->scratch, configuration->clocks, tracer_clock);
    declare_counter_width(document, &tracer_clock);
}

static struct ctk_field *read_scope(struct ctk_configuration *configuration, ctk_scope scope,
                                    const struct ctk_node *object, const char *key)
{
    return ctk_create_scope(&configuration->document.builder, scope,
                            ctk_read_field_type(configuration, ctk_get_property(object, key)));
}

static void read_event(struct ctk_configuration *configuration, struct ctk_tracer_stream *stream,
                       const struct ctk_node_entry *entry, uint64_t id)
{
    struct ctk_document *document = &configuration->document;
    struct ctk_builder *builder = &document->builder;
    const struct ctk_node *type =
        ctk_node_expect_mapping(document, entry->value,
                                CTK_WORDS("$include", "id", "log-level",
                                          "specific-context-field-type", "payload-field-type"));
    const struct ctk_node *level = ctk_get_property(type, "log-level");
    if (level && !ctk_is_integer_node(level))
        level =
            ctk_resolve_name_node(document, configuration->log_levels, level, "log level alias");
    struct ctk_event_class *event = CTK_MUST_NEW(&builder->allocator, struct ctk_event_class, 1);
    event->id = id;
    event->identity.name = copy_to_schema(document, entry->key->text);
    event->log_level = level ? (int)ctk_node_expect_unsigned(document, level, 0, INT32_MAX) : -1;
    event->specific_context =
        read_scope(configuration, CTK_SPECIFIC_CONTEXT, type, "specific-context-field-type");
    event->payload = read_scope(configuration, CTK_PAYLOAD, type, "payload-field-type");
    ctk_add_event_class(builder, stream->stream_class, event, entry->key->position);
    CTK_MUST_PUSH(&builder->scratch, stream->events, event);

    uint64_t bits = 0;
    for (ctk_scope scope = CTK_EVENT_HEADER; scope <= CTK_PAYLOAD; scope++) {
        const struct ctk_field *field = ctk_event_class_scope(event, scope);
        bits += field ? field->field_class->minimum_bits : 0;
    }
    if (!bits)
        ctk_fail_invalid(builder, entry->key->position, "event `%s` has no header and no data",
                         entry->key->text);
}

/* Stores each event's id in `ids`. Events without an `id` property get the lowest unused ones.
 * Returns the maximum id. */
static uint64_t assign_ids(struct ctk_document *document, const struct ctk_node *events,
                           uint64_t *ids)
{
    struct ctk_map used_ids = {};
    for (size_t i = 0; i < events->entries.count; i++) {
        const struct ctk_node *id = ctk_get_property(events->entries.items[i].value, "id");
        ids[i] = read_optional_unsigned(document, id, 0, UINT32_MAX, UINT64_MAX);
        ctk_map_must_insert(&used_ids, &document->builder.scratch, &ids[i], sizeof *ids, events);
    }
    uint64_t next_id = 0, max_id = 0;
    for (size_t i = 0; i < events->entries.count; i++) {
        while (ctk_map_find(&used_ids, &next_id, sizeof next_id))
            next_id++;
        if (ids[i] == UINT64_MAX)
            ids[i] = next_id++;
        max_id = CTK_MAX(max_id, ids[i]);
    }
    return max_id;
}

static void read_stream(struct ctk_configuration *configuration, const struct ctk_node_entry *entry,
                        const struct ctk_node *clocks)
{
    struct ctk_document *document = &configuration->document;
    struct ctk_builder *builder = &document->builder;
    const struct ctk_node *type = ctk_node_expect_mapping(
        document, entry->value,
        CTK_WORDS("$include", "$is-default", "$default-clock-type-name", "$features",
                  "packet-context-field-type-extra-members",
                  "event-record-common-context-field-type", "event-record-types"));
    struct ctk_stream_class *stream_class =
        CTK_MUST_NEW(&builder->allocator, struct ctk_stream_class, 1);
    struct ctk_tracer_stream stream = {copy_to_schema(document, entry->key->text), stream_class};
    stream.is_default =
        ctk_node_expect_boolean(document, ctk_get_property(type, "$is-default"), false);
    for (size_t i = 0; stream.is_default && i < configuration->streams.count; i++)
        if (configuration->streams.items[i].is_default)
            ctk_fail_invalid(builder, ctk_get_property(type, "$is-default")->position,
                             "`%s` is already the default", configuration->streams.items[i].name);
    const struct ctk_node *clock_name = ctk_get_property(type, "$default-clock-type-name");
    if (clock_name) {
        ctk_resolve_name_node(document, clocks, clock_name, "clock type");
        /* `clocks` is sorted, and in the order of configuration->clocks. */
        const struct ctk_node_entry *found =
            bsearch(&(struct ctk_node_entry){clock_name}, clocks->entries.items,
                    clocks->entries.count, sizeof *found, compare_entry_keys);
        struct ctk_tracer_clock *clock =
            &configuration->clocks.items[found - clocks->entries.items];
        clock->is_used = true;
        stream.clock = clock;
        stream_class->clock = clock->clock_class;
    }
    const struct ctk_node *events = require_nonempty_mapping(document, type, "event-record-types");
    uint64_t *ids = CTK_MUST_NEW(&builder->scratch, uint64_t, events->entries.count);
    stream_class->id = configuration->streams.count;
    stream_class->packet_context = ctk_read_packet_context(configuration, &stream, type);
    stream_class->event_header =
        ctk_read_event_header(configuration, &stream, type, assign_ids(document, events, ids));
    stream_class->common_context = read_scope(configuration, CTK_COMMON_CONTEXT, type,
                                              "event-record-common-context-field-type");
    ctk_add_stream_class(builder, stream_class, entry->key->position);
    for (size_t i = 0; i < events->entries.count; i++)
        read_event(configuration, &stream, &events->entries.items[i], ids[i]);
    CTK_MUST_PUSH(&builder->scratch, configuration->streams, stream);
}

static void read_trace_type(struct ctk_configuration *configuration, const struct ctk_node *type)
{
    struct ctk_document *document = &configuration->document;
    struct ctk_builder *builder = &document->builder;
    type = ctk_node_expect_mapping(document, type,
                                   CTK_WORDS("$include", "native-byte-order", "trace-byte-order",
                                             "uuid", "$field-type-aliases", "$log-level-aliases",
                                             "$features", "clock-types", "data-stream-types"));
    const struct ctk_node *order = ctk_get_property(type, "trace-byte-order");
    unsigned order_index = ctk_node_expect_keyword(
        document, order ? order : ctk_require_property(document, type, "native-byte-order"),
        CTK_WORDS("le", "little", "little-endian", "be", "big", "big-endian"));
    configuration->byte_order = order_index < 3 ? CTK_LITTLE_ENDIAN : CTK_BIG_ENDIAN;
    configuration->aliases =
        ctk_node_expect_mapping(document, ctk_get_property(type, "$field-type-aliases"), nullptr);
    configuration->log_levels =
        ctk_node_expect_mapping(document, ctk_get_property(type, "$log-level-aliases"), nullptr);
    const struct ctk_node *uuid = ctk_get_property(type, "uuid");
    builder->schema->has_uuid = uuid != nullptr;
    if (uuid && strcmp(uuid->text, "auto") == 0)
        derive_uuid(builder, builder->schema->uuid);
    else if (uuid)
        read_uuid(document, uuid, builder->schema->uuid);

    const struct ctk_node *clocks = sort_mapping(document, ctk_get_property(type, "clock-types"));
    const struct ctk_node *streams = require_nonempty_mapping(document, type, "data-stream-types");
    ctk_set_packet_header(builder,
                          ctk_read_packet_header(configuration, type, streams->entries.count));
    CTK_EACH_ENTRY(entry, clocks)
    {
        read_clock(configuration, entry);
    }
    CTK_EACH_ENTRY(entry, streams)
    {
        read_stream(configuration, entry, clocks);
    }
}

static void read_environment(struct ctk_document *document, const struct ctk_node *node)
{
    static const ctk_environment_entry defaults[] = {{"domain", "bare"}, {"tracer_name", "ctfkit"}};
    struct ctk_builder *builder = &document->builder;
    node = ctk_node_expect_mapping(document, node, nullptr);
    for (size_t i = 0; i < CTK_COUNT(defaults); i++)
        if (!ctk_map_find_string(&node->by_key, defaults[i].name))
            CTK_MUST_PUSH(&builder->allocator, builder->schema->environment, defaults[i]);
    CTK_EACH_ENTRY(entry, node)
    {
        ctk_environment_entry item = {
            copy_to_schema(document, ctk_node_expect_identifier(document, entry->key)),
            copy_to_schema(document, ctk_node_expect_string(document, entry->value)),
            ctk_is_integer_node(entry->value)};
        if (item.is_integer)
            item.value = copy_to_schema(
                document, ctk_format_integer(ctk_node_expect_integer(document, entry->value)).text);
        CTK_MUST_PUSH(&builder->allocator, builder->schema->environment, item);
    }
}

static void read_prefix(struct ctk_configuration *configuration, const struct ctk_node *prefix)
{
    struct ctk_document *document = &configuration->document;
    const struct ctk_jump_allocator *allocator = &document->builder.scratch;
    if (document->options.prefix) {
        size_t size = strlen(configuration->prefix = document->options.prefix);
        while (size > 1 && configuration->prefix[size - 1] == '_')
            size--;
        configuration->file_prefix = ctk_must_copy(allocator, configuration->prefix, size);
    } else if (!prefix || prefix->kind == CTK_SCALAR) {
        configuration->file_prefix =
            prefix ? ctk_node_expect_identifier(document, prefix) : "barectf";
        configuration->prefix = ctk_must_format(allocator, "%s_", configuration->file_prefix);
    } else {
        ctk_node_expect_mapping(document, prefix, CTK_WORDS("identifier", "file-name"));
        configuration->prefix = ctk_node_expect_identifier(
            document, ctk_require_property(document, prefix, "identifier"));
        const struct ctk_node *file = ctk_require_property(document, prefix, "file-name");
        const char *name = configuration->file_prefix = ctk_node_expect_string(document, file);
        /* The name is used in a path and in an #include directive. */
        bool is_safe = *name != 0;
        for (const char *cursor = name; *cursor; cursor++)
            is_safe &= (uint8_t)*cursor >= ' ' && !strchr("/\\\"'?*\x7f", *cursor);
        if (!is_safe)
            ctk_fail_invalid(&document->builder, file->position,
                             "`%s` can't be part of a file name", name);
    }
}

static void read_options(struct ctk_configuration *configuration, const struct ctk_node *options)
{
    static const char *const keys[] = {"identifier-prefix-definition",
                                       "default-data-stream-type-name-definition", nullptr};
    struct ctk_document *document = &configuration->document;
    options = ctk_node_expect_mapping(document, options, CTK_WORDS("code-generation"));
    options = ctk_node_expect_mapping(document, ctk_get_property(options, "code-generation"),
                                      CTK_WORDS("prefix", "header"));
    read_prefix(configuration, ctk_get_property(options, "prefix"));
    const struct ctk_node *header =
        ctk_node_expect_mapping(document, ctk_get_property(options, "header"), keys);
    configuration->defines_prefix =
        ctk_node_expect_boolean(document, ctk_get_property(header, keys[0]), false);
    configuration->defines_default_stream =
        ctk_node_expect_boolean(document, ctk_get_property(header, keys[1]), false);
}

void ctk_read_configuration(struct ctk_configuration *configuration)
{
    struct ctk_document *document = &configuration->document;
    struct ctk_builder *builder = &document->builder;
    const struct ctk_node *root = ctk_load_yaml(document, configuration->path);
    if (!root)
        longjmp(builder->error_jump, (int)ctk_fail_system(builder->error, configuration->path));
    const struct ctk_node *version = ctk_get_property(root, "version");
    if (version)
        ctk_fail_unsupported(
            builder, version->position,
            "this is a barectf 2 configuration; `barectf show-effective-configuration FILE` "
            "prints it in version 3");
    ctk_node_expect_mapping(document, root, CTK_WORDS("options", "trace"));
    read_options(configuration, ctk_get_property(root, "options"));
    const struct ctk_node *trace = ctk_node_expect_mapping(
        document, ctk_expand_includes(document, ctk_require_property(document, root, "trace")),
        CTK_WORDS("$include", "type", "environment"));
    read_environment(document, ctk_get_property(trace, "environment"));
    read_trace_type(configuration, ctk_require_property(document, trace, "type"));
}
