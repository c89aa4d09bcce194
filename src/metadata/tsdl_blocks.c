/* TSDL's top level: trace, env, clock, stream, event and callsite blocks. They may come in any
 * order, so they are collected first and added to the schema at the end. */
#include "metadata/legacy_tsdl.h"
#include "schema/equality.h"
#include "text/suggest.h"

#include <stdckdint.h>
#include <string.h>

/* In each block's array of attribute names, the `type_count` attributes that take a type come
 * first. */
struct block {
    size_t position;
    struct tsdl_attributes attributes;
};

enum { TRACE_HEADER, TRACE_MAJOR, TRACE_MINOR, TRACE_UUID, TRACE_BYTE_ORDER, TRACE_WORD_SIZE };
static const char *const trace_names[] = {"packet.header", "major",     "minor", "uuid",
                                          "byte_order",    "word_size", nullptr};

enum {
    STREAM_PACKET_CONTEXT,
    STREAM_EVENT_HEADER,
    STREAM_EVENT_CONTEXT,
    STREAM_ID,
    STREAM_ALIGNMENT
};
static const char *const stream_names[] = {
    "packet.context", "event.header", "event.context", "id", "event.header_alignment", nullptr};

enum { EVENT_CONTEXT, EVENT_FIELDS, EVENT_NAME, EVENT_ID, EVENT_STREAM, EVENT_LEVEL, EVENT_EMF };
static const char *const event_names[] = {"context",   "fields",   "name",          "id",
                                          "stream_id", "loglevel", "model.emf.uri", nullptr};

enum {
    CLOCK_NAME,
    CLOCK_UUID,
    CLOCK_DESCRIPTION,
    CLOCK_FREQUENCY,
    CLOCK_PRECISION,
    CLOCK_OFFSET_SECONDS,
    CLOCK_OFFSET,
    CLOCK_ABSOLUTE
};
static const char *const clock_names[] = {"name",     "uuid",   "description", "freq", "precision",
                                          "offset_s", "offset", "absolute",    nullptr};

static const char *const callsite_names[] = {"name", "func", "file", "line", "ip", nullptr};

struct event_block {
    struct ctk_event_class *event_class;
    size_t position;
    bool has_stream_id;
    uint64_t stream_id;
};

struct top_level {
    struct tsdl_parser parser;
    struct block trace;
    CTK_VECTOR(struct block) streams;
    CTK_VECTOR(struct event_block) events;
};

static bool has_attribute(const struct block *block, int index)
{
    return block->attributes.present_mask >> index & 1;
}

static uint64_t get_unsigned_attribute(struct tsdl_parser *parser, const struct block *block,
                                       int index, uint64_t default_value)
{
    return has_attribute(block, index)
               ? ctk_tsdl_parse_unsigned(parser, block->attributes.values[index])
               : default_value;
}

static const char *get_string_attribute(struct tsdl_parser *parser, const struct block *block,
                                        int index)
{
    return has_attribute(block, index)
               ? ctk_tsdl_parse_string(parser, block->attributes.values[index])
               : nullptr;
}

static void parse_attribute(struct tsdl_parser *parser, struct block *block, int type_count,
                            struct tsdl_expression name)
{
    if (block->attributes.names == event_names && name.kind == TSDL_NAME &&
        strcmp(name.text, "stream") == 0) {
        ctk_legacy_record_syntax(parser, name.position, "`stream =`", "`stream_id =`");
        name.text = event_names[EVENT_STREAM];
    }
    int index = ctk_tsdl_find_attribute(parser, &block->attributes, name);
    bool is_type = index < 0 ? parser->token.kind == TSDL_TYPE_ASSIGN : index < type_count;
    if (is_type && ctk_tsdl_accept_token(parser, '='))
        ctk_legacy_record_syntax(parser, name.position, "`=` before a type", "`:=`");
    else
        ctk_tsdl_expect_token(parser, is_type ? TSDL_TYPE_ASSIGN : '=');
    const struct ctk_field_class *type = is_type ? ctk_legacy_parse_scope_type(parser) : nullptr;
    struct tsdl_expression value =
        is_type ? (struct tsdl_expression){} : ctk_tsdl_parse_expression(parser);
    if (index >= 0)
        ctk_tsdl_set_attribute(parser, &block->attributes, index, name.position, value, type);
}

static bool is_at_inner_block(struct tsdl_parser *parser, const struct block *block)
{
    return block->attributes.names == stream_names && parser->token.kind == TSDL_NAME &&
           (parser->token.keyword == TSDL_EVENT || strcmp(parser->token.text, "packet") == 0) &&
           ctk_tsdl_peek_token(parser).kind == '{';
}

/* Fails for an unknown name. Otherwise a stream block without its `}` would absorb the event blocks
 * after it. */
static struct tsdl_expression parse_inner_name(struct tsdl_parser *parser, const char *inner_name)
{
    struct tsdl_expression name = ctk_tsdl_parse_expression(parser);
    name.text = ctk_must_format(&parser->builder->scratch, "%s.%s", inner_name,
                                name.kind == TSDL_NAME ? name.text : "");
    if (ctk_find_name_index(stream_names, name.text) < 0)
        ctk_fail_invalid(parser->builder, name.position,
                         "this block is within a stream, which has no attribute `%s`%s", name.text,
                         ctk_suggest_name(name.text, stream_names).text);
    return name;
}

/* Starts at the block's keyword. `inner_name` is that keyword for a legacy block within a stream,
 * or else null. */
static void parse_body(struct tsdl_parser *parser, struct block *block, int type_count,
                       const char *inner_name)
{
    struct tsdl_scope scope = {.outer = parser->scope};
    parser->scope = &scope;
    ctk_tsdl_next_token(parser);
    ctk_tsdl_expect_token(parser, '{');
    while (!ctk_tsdl_accept_token(parser, '}')) {
        if (!inner_name && is_at_inner_block(parser, block)) {
            ctk_legacy_record_syntax(parser, parser->token.position, "a block within a stream",
                                     "names such as `event.header`");
            parse_body(parser, block, type_count, parser->token.text);
            ctk_tsdl_accept_token(parser, ';');
            continue;
        }
        if (parser->token.kind == ';')
            ctk_tsdl_report_empty_declaration(parser);
        else if (!ctk_tsdl_accept_type_declaration(parser))
            parse_attribute(parser, block, type_count,
                            inner_name ? parse_inner_name(parser, inner_name)
                                       : ctk_tsdl_parse_expression(parser));
        ctk_tsdl_expect_token(parser, ';');
    }
    parser->scope = scope.outer;
}

static struct block parse_block(struct tsdl_parser *parser, const char *description,
                                const char *const *names, int type_count)
{
    struct block block = {parser->token.position, {description, names}};
    parse_body(parser, &block, type_count, nullptr);
    return block;
}

static void set_offset(struct tsdl_parser *parser, struct ctk_clock_class *clock,
                       struct tsdl_expression value)
{
    struct ctk_integer offset = ctk_tsdl_parse_integer(parser, value);
    clock->offset_cycles = offset.bits;
    if (!offset.is_negative || !clock->frequency)
        return;
    uint64_t seconds = ~offset.bits / clock->frequency + 1;
    clock->offset_cycles += seconds * clock->frequency;
    if (ckd_sub(&clock->offset_seconds, clock->offset_seconds, seconds))
        ctk_fail_unsupported(parser->builder, value.position, "the offset is too large: %s cycles",
                             ctk_format_integer(offset).text);
}

static void parse_clock(struct tsdl_parser *parser)
{
    struct block block = parse_block(parser, "a clock", clock_names, 0);
    struct ctk_clock_class *clock =
        CTK_MUST_NEW(&parser->builder->allocator, struct ctk_clock_class, 1);
    ctk_tsdl_require_attribute(parser, &block.attributes, CLOCK_NAME, block.position);
    clock->id = clock->identity.name = get_string_attribute(parser, &block, CLOCK_NAME);
    clock->description = get_string_attribute(parser, &block, CLOCK_DESCRIPTION);
    clock->frequency = get_unsigned_attribute(parser, &block, CLOCK_FREQUENCY, CTK_NS_PER_SECOND);
    clock->precision = get_unsigned_attribute(parser, &block, CLOCK_PRECISION, 0);
    clock->has_precision = has_attribute(&block, CLOCK_PRECISION);
    clock->is_unix_epoch = has_attribute(&block, CLOCK_ABSOLUTE) &&
                           ctk_tsdl_parse_boolean(parser, block.attributes.values[CLOCK_ABSOLUTE]);
    if (has_attribute(&block, CLOCK_OFFSET_SECONDS))
        clock->offset_seconds =
            ctk_tsdl_parse_signed(parser, block.attributes.values[CLOCK_OFFSET_SECONDS]);
    if (has_attribute(&block, CLOCK_OFFSET))
        set_offset(parser, clock, block.attributes.values[CLOCK_OFFSET]);
    if (has_attribute(&block, CLOCK_UUID)) {
        uint8_t uuid[CTK_UUID_SIZE];
        char *text = CTK_MUST_NEW(&parser->builder->allocator, char, CTK_UUID_TEXT_SIZE);
        ctk_tsdl_parse_uuid(parser, block.attributes.values[CLOCK_UUID], uuid);
        ctk_format_uuid(text, uuid);
        clock->identity.uid = text;
    }
    ctk_declare_clock_class(parser->builder, clock, block.position);
}

static struct event_block parse_event(struct tsdl_parser *parser)
{
    struct ctk_builder *builder = parser->builder;
    struct block block = parse_block(parser, "an event", event_names, EVENT_NAME);
    struct ctk_event_class *event_class =
        CTK_MUST_NEW(&builder->allocator, struct ctk_event_class, 1);
    event_class->identity.name = get_string_attribute(parser, &block, EVENT_NAME);
    event_class->id = get_unsigned_attribute(parser, &block, EVENT_ID, 0);
    event_class->emf_uri = get_string_attribute(parser, &block, EVENT_EMF);
    event_class->log_level = -1;
    if (has_attribute(&block, EVENT_LEVEL) &&
        ctk_tsdl_parse_integer(parser, block.attributes.values[EVENT_LEVEL]).bits <=
            CTK_MAX_LOG_LEVEL)
        event_class->log_level = (int)block.attributes.values[EVENT_LEVEL].integer.bits;
    event_class->specific_context =
        ctk_create_scope(builder, CTK_SPECIFIC_CONTEXT, block.attributes.types[EVENT_CONTEXT]);
    event_class->payload =
        ctk_create_scope(builder, CTK_PAYLOAD, block.attributes.types[EVENT_FIELDS]);
    return (struct event_block){event_class, block.position, has_attribute(&block, EVENT_STREAM),
                                get_unsigned_attribute(parser, &block, EVENT_STREAM, 0)};
}

static bool are_attributes_equal(struct ctk_builder *builder, const struct tsdl_attributes *a,
                                 const struct tsdl_attributes *b)
{
    bool is_equal = a->present_mask == b->present_mask;
    for (int i = 0; is_equal && i < TSDL_MAX_ATTRIBUTES; i++)
        is_equal = ctk_tsdl_are_expressions_equal(a->values[i], b->values[i]) &&
                   ctk_are_field_classes_equal(builder, a->types[i], b->types[i]);
    return is_equal;
}

static void parse_trace(struct top_level *top_level)
{
    struct tsdl_parser *parser = &top_level->parser;
    struct block block = parse_block(parser, "the trace", trace_names, TRACE_MAJOR);
    if (has_attribute(&block, TRACE_WORD_SIZE))
        ctk_legacy_record_syntax(parser, block.attributes.values[TRACE_WORD_SIZE].position,
                                 "`word_size`", "no such attribute");
    if (!top_level->trace.attributes.names)
        top_level->trace = block;
    else if (are_attributes_equal(parser->builder, &top_level->trace.attributes, &block.attributes))
        ctk_report_identical_duplicate(parser->builder, block.position, "the trace");
    else
        ctk_fail_invalid(parser->builder, block.position,
                         "there is already a different trace block");
}

static void parse_declaration(struct top_level *top_level)
{
    static const char *const declaration_keywords[] = {"trace",  "stream",   "event",     "clock",
                                                       "env",    "callsite", "typealias", "typedef",
                                                       "struct", "enum",     "variant",   nullptr};
    struct tsdl_parser *parser = &top_level->parser;
    struct ctk_builder *builder = parser->builder;
    struct tsdl_token first = parser->token;
    if (first.keyword == TSDL_TRACE) {
        parse_trace(top_level);
    } else if (first.keyword == TSDL_STREAM) {
        struct block block = parse_block(parser, "a stream", stream_names, STREAM_ID);
        if (has_attribute(&block, STREAM_ALIGNMENT)) {
            struct tsdl_expression alignment = block.attributes.values[STREAM_ALIGNMENT];
            ctk_legacy_record_syntax(parser, alignment.position, "`header_alignment`",
                                     "`align(…)`");
            block.attributes.types[STREAM_EVENT_HEADER] = ctk_legacy_align_header(
                parser, block.attributes.types[STREAM_EVENT_HEADER], alignment);
        }
        CTK_MUST_PUSH(&builder->scratch, top_level->streams, block);
    } else if (first.keyword == TSDL_EVENT) {
        struct event_block block = parse_event(parser);
        CTK_MUST_PUSH(&builder->scratch, top_level->events, block);
    } else if (first.keyword == TSDL_CLOCK) {
        parse_clock(parser);
    } else if (first.keyword == TSDL_ENV) {
        ctk_tsdl_parse_environment(parser);
    } else if (first.keyword == TSDL_CALLSITE) {
        parse_block(parser, "a callsite", callsite_names, 0);
    } else if (first.kind == ';') {
        ctk_tsdl_report_empty_declaration(parser);
    } else if (!ctk_tsdl_accept_type_declaration(parser)) {
        if (first.kind == TSDL_NAME)
            ctk_fail_invalid(builder, first.position, "`%s` doesn't start a declaration%s",
                             first.text, ctk_suggest_name(first.text, declaration_keywords).text);
        ctk_tsdl_fail_expected(parser, "a declaration");
    }
}

static void finish_clocks(struct tsdl_parser *parser)
{
    struct ctk_schema *schema = parser->builder->schema;
    size_t declared_count = schema->clocks.count;
    for (size_t i = 0; i < parser->mapped_numbers.count; i++) {
        const struct ctk_field_class *number = parser->mapped_numbers.items[i];
        if (!ctk_map_find_string(&schema->clocks_by_id, number->clock_name))
            ctk_add_undeclared_clock(parser->builder, number->clock_name, number->position,
                                     declared_count);
    }
    parser->has_default_clock = (declared_count ? declared_count : schema->clocks.count) == 1;
}

static void detect_version(struct tsdl_parser *parser, const struct block *trace)
{
    struct ctk_builder *builder = parser->builder;
    uint64_t major = get_unsigned_attribute(parser, trace, TRACE_MAJOR, 1);
    uint64_t minor = get_unsigned_attribute(parser, trace, TRACE_MINOR, 8);
    bool has_version = has_attribute(trace, TRACE_MAJOR) && has_attribute(trace, TRACE_MINOR);
    struct tsdl_dialect_hints hints = {.is_standard_version =
                                           has_version && major == 1 && minor == 8,
                                       .is_earlier_version = !major || (major == 1 && minor < 8),
                                       .has_byte_order = has_attribute(trace, TRACE_BYTE_ORDER),
                                       .has_packet_header = has_attribute(trace, TRACE_HEADER)};
    ctk_legacy_detect_dialect(parser, hints);
    if (!has_version)
        ctk_diagnose_metadata(builder, CTK_TOLERATED_VIOLATION, trace->position,
                              "the trace lacks `major` or `minor`");
    else if (!hints.is_standard_version && !builder->schema->is_legacy)
        ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, trace->position,
                              "the trace says version %" PRIu64 ".%" PRIu64 "; reading it as 1.8",
                              major, minor);
}

static enum ctk_byte_order get_trace_byte_order(struct tsdl_parser *parser,
                                                const struct block *trace)
{
    struct tsdl_expression value = trace->attributes.values[TRACE_BYTE_ORDER];
    enum ctk_byte_order order =
        has_attribute(trace, TRACE_BYTE_ORDER) ? ctk_tsdl_parse_byte_order(parser, value) : 0;
    if (parser->builder->schema->is_legacy)
        return ctk_legacy_detect_byte_order(parser, order, trace->position);
    ctk_tsdl_require_attribute(parser, &trace->attributes, TRACE_BYTE_ORDER, trace->position);
    if (!order)
        ctk_fail_invalid(parser->builder, value.position,
                         "the trace's own byte order must be `le` or `be`");
    return order;
}

static void finish_trace(struct tsdl_parser *parser, const struct block *trace)
{
    struct ctk_builder *builder = parser->builder;
    if (!trace->attributes.names)
        ctk_fail_invalid(builder, builder->size, "the metadata has no trace block");
    detect_version(parser, trace);
    const struct ctk_field_class *header = trace->attributes.types[TRACE_HEADER];
    if (!header && builder->schema->is_legacy)
        header = ctk_legacy_create_packet_header(parser, trace->position);
    enum ctk_byte_order order = get_trace_byte_order(parser, trace);
    for (size_t i = 0; i < parser->native_numbers.count; i++)
        parser->native_numbers.items[i]->byte_order = order;

    builder->schema->has_uuid = has_attribute(trace, TRACE_UUID);
    if (builder->schema->has_uuid)
        ctk_tsdl_parse_uuid(parser, trace->attributes.values[TRACE_UUID], builder->schema->uuid);
    ctk_legacy_apply_packet_uuid(parser, trace->position);
    const char *unused_clock_name = nullptr;
    ctk_set_packet_header(
        builder, ctk_tsdl_create_scope(builder, CTK_PACKET_HEADER, header, &unused_clock_name));
    /* LTTng's offsets are relative to the Unix epoch, although its clocks don't declare
     * `absolute`. */
    for (size_t i = 0; i < builder->schema->clocks.count; i++)
        builder->schema->clocks.items[i]->is_unix_epoch |= builder->schema->is_from_lttng;
}

static void finish_stream(struct tsdl_parser *parser, const struct block *block,
                          uint64_t default_id)
{
    struct ctk_builder *builder = parser->builder;
    struct ctk_stream_class *stream_class =
        CTK_MUST_NEW(&builder->allocator, struct ctk_stream_class, 1);
    const char *clock_name = nullptr;
    stream_class->id = get_unsigned_attribute(parser, block, STREAM_ID, default_id);
    stream_class->packet_context = ctk_tsdl_create_scope(
        builder, CTK_PACKET_CONTEXT, block->attributes.types[STREAM_PACKET_CONTEXT], &clock_name);
    ctk_tsdl_find_packet_count(stream_class);
    if (builder->schema->is_legacy && ~ctk_get_scope_roles(stream_class->packet_context) &
                                          (CTK_ROLE(CONTENT_LENGTH) | CTK_ROLE(TOTAL_LENGTH)))
        ctk_diagnose_metadata(
            builder, CTK_TOLERATED_VIOLATION, block->position,
            "the pre-1.7 proposal needs `content_size` and `packet_size` in a packet context");
    stream_class->event_header = ctk_tsdl_create_scope(
        builder, CTK_EVENT_HEADER, block->attributes.types[STREAM_EVENT_HEADER], &clock_name);
    stream_class->common_context = ctk_create_scope(builder, CTK_COMMON_CONTEXT,
                                                    block->attributes.types[STREAM_EVENT_CONTEXT]);

    /* A timestamp without `map` uses the only clock, or else a default clock that counts
     * nanoseconds. */
    if (!clock_name && ctk_has_timestamps(stream_class))
        clock_name = parser->has_default_clock ? builder->schema->clocks.items[0]->id : "default";
    stream_class->clock = clock_name ? ctk_get_or_add_clock_class(builder, clock_name) : nullptr;
    ctk_declare_stream_class(builder, stream_class, block->position);
}

static void finish_event(struct ctk_builder *builder, const struct event_block *block)
{
    const struct ctk_schema *schema = builder->schema;
    struct ctk_stream_class *stream_class =
        !block->has_stream_id && schema->stream_classes.count == 1
            ? schema->stream_classes.items[0]
            : ctk_find_stream_class(schema, block->stream_id);
    if (!block->has_stream_id && schema->stream_classes.count > 1)
        ctk_diagnose_metadata(builder, CTK_SERIOUS_VIOLATION, block->position,
                              "there are several streams, so the event needs a `stream_id`");
    if (!stream_class)
        ctk_fail_invalid(builder, block->position, "there is no stream with id %" PRIu64,
                         block->stream_id);
    ctk_declare_event_class(builder, stream_class, block->event_class, block->position);
}

static void end_declaration(struct tsdl_parser *parser, enum tsdl_keyword first)
{
    if (parser->token.kind == ';') {
        parser->declaration_start = parser->token.end;
        ctk_tsdl_next_token(parser);
    } else if (first == TSDL_EVENT && parser->has_legacy_syntax && !parser->has_signature) {
        ctk_legacy_record_syntax(parser, parser->token.position, "an event without `;`", "one");
    } else {
        ctk_tsdl_fail_expected(parser, "`;`");
    }
}

void ctk_parse_tsdl(struct ctk_builder *builder, const struct ctk_metadata_buffer *text)
{
    struct tsdl_scope file_scope = {};
    struct top_level top_level = {
        .parser = {.builder = builder, .text = text, .scope = &file_scope}};
    struct tsdl_parser *parser = &top_level.parser;
    builder->schema->version = 1;
    parser->has_signature = text->is_packetized || strncmp(builder->text, "/* CTF 1.8", 10) == 0;
    for (ctk_tsdl_next_token(parser); parser->token.kind != TSDL_END;) {
        parser->declaration_start = parser->token.position;
        if (builder->complete_size)
            builder->complete_size = parser->declaration_start;
        enum tsdl_keyword first = parser->token.keyword;
        parse_declaration(&top_level);
        end_declaration(parser, first);
    }
    builder->complete_size = 0;

    finish_clocks(parser);
    finish_trace(parser, &top_level.trace);
    for (size_t i = 0; i < top_level.streams.count; i++)
        finish_stream(parser, &top_level.streams.items[i], 0);
    if (!top_level.streams.count)
        finish_stream(parser, &(struct block){},
                      top_level.events.count ? top_level.events.items[0].stream_id : 0);
    for (size_t i = 0; i < top_level.events.count; i++)
        finish_event(builder, &top_level.events.items[i]);
}
