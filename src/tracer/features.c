/* Builds packet headers, packet contexts and event headers from `$features`. */
#include "schema/coding.h"
#include "tracer/configuration.h"

struct feature {
    const char *key, *name;
    enum ctk_role role;
    enum { DEFAULT_OFF, DEFAULT_ON, ON_WITH_CLOCK, REQUIRED } presence;
};

static const struct feature magic = {"magic-field-type", "magic", CTK_ROLE_MAGIC_NUMBER,
                                     DEFAULT_ON};
static const struct feature stream_id = {"data-stream-type-id-field-type", "stream_id",
                                         CTK_ROLE_STREAM_CLASS_ID, DEFAULT_ON};
static const struct feature event_id = {"type-id-field-type", "id", CTK_ROLE_EVENT_CLASS_ID,
                                        DEFAULT_ON};
static const struct feature timestamp = {"timestamp-field-type", "timestamp", CTK_ROLE_TIMESTAMP,
                                         ON_WITH_CLOCK};
static const struct feature packet_features[] = {
    {"total-size-field-type", "packet_size", CTK_ROLE_TOTAL_LENGTH, REQUIRED},
    {"content-size-field-type", "content_size", CTK_ROLE_CONTENT_LENGTH, REQUIRED},
    {"beginning-timestamp-field-type", "timestamp_begin", CTK_ROLE_TIMESTAMP, ON_WITH_CLOCK},
    {"end-timestamp-field-type", "timestamp_end", CTK_ROLE_END_TIMESTAMP, ON_WITH_CLOCK},
    {"discarded-event-records-counter-snapshot-field-type", "events_discarded",
     CTK_ROLE_DISCARDED_EVENTS, DEFAULT_ON},
    {"sequence-number-field-type", "packet_seq_num", CTK_ROLE_SEQUENCE_NUMBER, DEFAULT_OFF},
};
constexpr size_t PACKET_FEATURE_COUNT = CTK_COUNT(packet_features);

/* The structure being built, and the `$features` mapping that selects its members. */
struct scope_builder {
    struct ctk_configuration *configuration;
    const struct ctk_tracer_clock *clock;
    const struct ctk_node *features;
    struct ctk_field_class *structure;
};

static void append_role_member(const struct scope_builder *scope, const struct feature *feature,
                               struct ctk_field_class *integer)
{
    integer->roles = 1U << feature->role;
    if (feature->presence == ON_WITH_CLOCK)
        integer->clock_name = scope->clock->clock_class->id;
    ctk_append_member(scope->configuration, scope->structure, feature->name, integer);
}

/* Appends the member for `feature`. Returns its length in bits, or 0 if the feature is disabled. */
static uint64_t add_feature(const struct scope_builder *scope, const struct feature *feature)
{
    struct ctk_document *document = &scope->configuration->document;
    const struct ctk_node *node = ctk_get_property(scope->features, feature->key);
    size_t position = node ? node->position : scope->structure->position;
    bool has_field_type = node && !ctk_is_boolean_node(node);
    bool is_on_by_default = feature->presence == ON_WITH_CLOCK ? scope->clock != nullptr
                                                               : feature->presence != DEFAULT_OFF;
    if (!has_field_type && !ctk_node_expect_boolean(document, node, is_on_by_default)) {
        if (feature->presence == REQUIRED)
            ctk_fail_invalid(&document->builder, position, "`%s` can't be turned off",
                             feature->key);
        return 0;
    }
    if (feature->presence == ON_WITH_CLOCK && !scope->clock)
        ctk_fail_invalid(&document->builder, position,
                         "a timestamp needs the stream's `$default-clock-type-name`");
    struct ctk_field_class *integer =
        has_field_type ? ctk_read_field_type(scope->configuration, node)
                       : ctk_create_unsigned_class(scope->configuration,
                                                   feature == &magic ? 32 : 64, position);
    if (integer->kind != CTK_UNSIGNED || ctk_is_boolean_class(scope->configuration, integer))
        ctk_fail_invalid(&document->builder, position, "`%s` must be an unsigned integer",
                         feature->key);
    if (feature == &magic && integer->length != 32)
        ctk_fail_invalid(&document->builder, position,
                         "the magic number must have 32 bits, not %" PRIu64, integer->length);
    append_role_member(scope, feature, integer);
    return integer->length;
}

static void add_id_feature(const struct scope_builder *scope, const struct feature *feature,
                           uint64_t max_id)
{
    uint64_t length = add_feature(scope, feature);
    if (length < 64 && max_id >> length)
        ctk_fail_invalid(&scope->configuration->document.builder,
                         ctk_get_property(scope->features, feature->key)->position,
                         "`%s` needs at least %d bits, for ids up to %" PRIu64, feature->key,
                         64 - __builtin_clzll(max_id), max_id);
}

static struct ctk_field *finish_scope(const struct scope_builder *scope, ctk_scope scope_kind)
{
    struct ctk_builder *builder = &scope->configuration->document.builder;
    return ctk_create_scope(builder, scope_kind, ctk_finish_field_class(builder, scope->structure));
}

static void add_uuid(const struct scope_builder *scope)
{
    struct ctk_configuration *configuration = scope->configuration;
    struct ctk_builder *builder = &configuration->document.builder;
    const struct ctk_node *node = ctk_get_property(scope->features, "uuid-field-type");
    size_t position = node ? node->position : scope->structure->position;
    if (node && !ctk_is_boolean_node(node)) {
        const struct ctk_field_class *field_class = ctk_read_field_type(configuration, node);
        if (field_class->kind != CTK_ARRAY || field_class->length != CTK_UUID_SIZE ||
            field_class->alignment != 8 ||
            field_class->members.items->field_class->kind != CTK_UNSIGNED ||
            field_class->members.items->field_class->length != 8)
            ctk_fail_invalid(builder, position,
                             "a UUID must be a static array of 16 unsigned bytes");
    } else if (!ctk_node_expect_boolean(&configuration->document, node,
                                        builder->schema->has_uuid)) {
        return;
    }
    if (!builder->schema->has_uuid)
        ctk_fail_invalid(builder, position, "a UUID field needs the trace type's `uuid`");
    struct ctk_field_class *uuid = ctk_create_field_class(
        builder, builder->schema->version < 2 ? CTK_ARRAY : CTK_BLOB, position);
    uuid->length = CTK_UUID_SIZE;
    uuid->roles = CTK_ROLE(METADATA_UUID);
    if (uuid->kind == CTK_ARRAY)
        ctk_append_member(configuration, uuid, nullptr,
                          ctk_create_unsigned_class(configuration, 8, position));
    ctk_append_member(configuration, scope->structure, "uuid",
                      ctk_finish_field_class(builder, uuid));
}

struct ctk_field *ctk_read_packet_header(struct ctk_configuration *configuration,
                                         const struct ctk_node *type, size_t stream_count)
{
    struct scope_builder scope = {
        configuration, nullptr,
        ctk_node_expect_mapping(&configuration->document, ctk_get_property(type, "$features"),
                                CTK_WORDS(magic.key, "uuid-field-type", stream_id.key)),
        ctk_new_structure(configuration, type->position)};
    add_feature(&scope, &magic);
    add_uuid(&scope);
    add_id_feature(&scope, &stream_id, stream_count - 1);
    return scope.structure->members.count ? finish_scope(&scope, CTK_PACKET_HEADER) : nullptr;
}

static struct scope_builder start_stream_scope(struct ctk_configuration *configuration,
                                               const struct ctk_tracer_stream *stream,
                                               const struct ctk_node *type, const char *group,
                                               const char *const *keys)
{
    struct ctk_document *document = &configuration->document;
    const struct ctk_node *groups = ctk_node_expect_mapping(
        document, ctk_get_property(type, "$features"), CTK_WORDS("packet", "event-record"));
    return (struct scope_builder){
        configuration, stream->clock,
        ctk_node_expect_mapping(document, ctk_get_property(groups, group), keys),
        ctk_new_structure(configuration, type->position)};
}

static bool is_reserved_name(const char *name)
{
    bool is_reserved = false;
    for (size_t i = 0; i < PACKET_FEATURE_COUNT; i++)
        is_reserved |= strcmp(packet_features[i].name, name) == 0;
    for (const struct ctk_coding_field *field = ctk_coding_fields; field->name; field++)
        is_reserved |= field->role != CTK_ROLE_CHECKSUM && strcmp(field->name, name) == 0;
    return is_reserved;
}

struct ctk_field *ctk_read_packet_context(struct ctk_configuration *configuration,
                                          const struct ctk_tracer_stream *stream,
                                          const struct ctk_node *type)
{
    struct ctk_builder *builder = &configuration->document.builder;
    const char *keys[PACKET_FEATURE_COUNT + 2] = {[PACKET_FEATURE_COUNT] = "crc32"};
    for (size_t i = 0; i < PACKET_FEATURE_COUNT; i++)
        keys[i] = packet_features[i].key;
    struct scope_builder scope = start_stream_scope(configuration, stream, type, "packet", keys);
    for (size_t i = 0; i < PACKET_FEATURE_COUNT; i++)
        add_feature(&scope, &packet_features[i]);
    if (ctk_node_expect_boolean(&configuration->document, ctk_get_property(scope.features, "crc32"),
                                false)) {
        builder->schema->may_be_coded = true;
        ctk_append_member(configuration, scope.structure, "checksum",
                          ctk_create_unsigned_class(configuration, 32, type->position));
        ctk_append_member(configuration, scope.structure, "checksum_scheme",
                          ctk_create_unsigned_class(configuration, 8, type->position));
    }
    size_t feature_member_count = scope.structure->members.count;
    ctk_read_members(configuration, scope.structure,
                     ctk_get_property(type, "packet-context-field-type-extra-members"));
    for (size_t i = feature_member_count; i < scope.structure->members.count; i++) {
        const struct ctk_member *member = &scope.structure->members.items[i];
        if (is_reserved_name(member->name))
            ctk_fail_invalid(builder, member->position,
                             "the name `%s` is reserved in a packet context", member->name);
    }
    return finish_scope(&scope, CTK_PACKET_CONTEXT);
}

static void add_header_option(const struct scope_builder *scope, struct ctk_field_class *id,
                              struct ctk_field_class *variant, bool is_compact)
{
    struct ctk_configuration *configuration = scope->configuration;
    struct ctk_builder *builder = &configuration->document.builder;
    const char *name = is_compact ? "compact" : "extended";
    struct scope_builder option = {configuration, scope->clock, nullptr,
                                   ctk_create_field_class(builder, CTK_STRUCTURE, id->position)};
    if (!is_compact)
        append_role_member(&option, &event_id,
                           ctk_create_unsigned_class(configuration, 32, id->position));
    append_role_member(&option, &timestamp,
                       ctk_create_unsigned_class(
                           configuration, is_compact ? CTK_COMPACT_TIME_BITS : 64, id->position));
    ctk_add_label(configuration, id, name, is_compact ? 0 : CTK_COMPACT_EXTENDED_ID,
                  CTK_COMPACT_EXTENDED_ID - is_compact);
    ctk_add_member(
        builder, variant,
        (struct ctk_member){name, .field_class = ctk_finish_field_class(builder, option.structure),
                            .ranges = ctk_add_mapping(builder, id, name)->ranges});
}

/* Adds the compact header that CTF 1.8 recommends for streams with few event classes. */
static void add_compact_header(const struct scope_builder *scope, size_t position)
{
    struct ctk_builder *builder = &scope->configuration->document.builder;
    if (!scope->clock)
        ctk_fail_invalid(builder, position,
                         "a compact header needs the stream's `$default-clock-type-name`");
    if (ctk_get_property(scope->features, event_id.key) ||
        ctk_get_property(scope->features, timestamp.key))
        ctk_fail_invalid(builder, position,
                         "a compact header has its own id and timestamp field types");
    struct ctk_field_class *id =
        ctk_create_unsigned_class(scope->configuration, CTK_COMPACT_ID_BITS, position);
    struct ctk_field_class *variant = ctk_create_field_class(builder, CTK_VARIANT, position);
    add_header_option(scope, id, variant, true);
    add_header_option(scope, id, variant, false);
    ctk_set_sibling_location(builder, variant, event_id.name);
    append_role_member(scope, &event_id, ctk_finish_field_class(builder, id));
    ctk_append_member(scope->configuration, scope->structure, "v",
                      ctk_finish_field_class(builder, variant));
}

struct ctk_field *ctk_read_event_header(struct ctk_configuration *configuration,
                                        struct ctk_tracer_stream *stream,
                                        const struct ctk_node *type, uint64_t max_id)
{
    struct scope_builder scope =
        start_stream_scope(configuration, stream, type, "event-record",
                           CTK_WORDS(event_id.key, timestamp.key, "compact-header"));
    const struct ctk_node *compact = ctk_get_property(scope.features, "compact-header");
    stream->is_compact = ctk_node_expect_boolean(&configuration->document, compact, false);
    if (stream->is_compact) {
        add_compact_header(&scope, compact->position);
    } else {
        add_id_feature(&scope, &event_id, max_id);
        add_feature(&scope, &timestamp);
    }
    return finish_scope(&scope, CTK_EVENT_HEADER);
}
