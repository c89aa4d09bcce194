/* Generates PREFIX.c: the packet functions of each stream, and the tracing function of each
 * event. */
#include "base/bits.h"
#include "tracer/code.h"

#define LINE(...) ctk_code_append_line(code, __VA_ARGS__)

/* Returns how many bytes longer an extended event header is than a compact one. The difference
 * is whole bytes, so it can be added to the `prefix` of the record's size. */
static uint64_t get_header_extension_size(const struct ctk_decode_op *header)
{
    const struct ctk_decode_op *compact = header->select.options[0],
                               *extended = header->select.options[1];
    return (ctk_align_up(header->run_bits, extended->alignment_mask + 1) + extended->run_bits -
            (header->run_bits + compact->run_bits)) /
           8;
}

/* Returns the size of the event header, in its compact form if it has one. */
static uint64_t get_header_bits(const struct ctk_tracer_stream *stream)
{
    const struct ctk_decode_op *header = stream->stream_class->layout->event_header.first_op;
    return header->run_bits + (stream->is_compact ? header->select.options[0]->run_bits : 0);
}

static void write_clock_functions(struct ctk_code *code)
{
    const struct ctk_tracer_clock *clock = code->stream->clock;
    LINE("\n^ALWAYS_INLINE void @_read_clock(struct $ctx *ctx)\n{");
    const char *value =
        CTK_CODE_FORMAT(code, "(uint64_t)ctx->callbacks.%s_clock_get_value(ctx->user_data)",
                        clock->clock_class->id);
    if (clock->counter_bits) {
        LINE("const uint64_t counter = %s;", value);
        LINE("ctx->now += (counter - ctx->now) & 0x%" PRIx64 "U; /* extend the counter */",
             ctk_make_mask(clock->counter_bits));
    } else {
        LINE("ctx->now = %s;", value);
    }
    LINE("}");
    LINE("\n/* During a packet switch, the timestamp of the event that caused it is used. */");
    LINE("^HOT int @_begin_timed_section(struct $ctx *ctx)\n{");
    LINE("const int was_in_section = $begin_section(ctx);");
    LINE("if (!ctx->is_switching)");
    LINE("    @_read_clock(ctx);");
    LINE("return was_in_section;");
    LINE("}");
}

static void write_section_start(struct ctk_code *code, unsigned time_role)
{
    bool is_timed = code->stream->stream_class->packet_context->subtree_roles & time_role;
    LINE("const int was_in_section = %s(ctx);",
         is_timed ? "@_begin_timed_section" : "$begin_section");
}

/* The fields that change while a packet is open are all in the first run of its context, so
 * their offsets are constant. */
static void write_context_stores(struct ctk_code *code, const struct ctk_tracer_record *record)
{
    const struct ctk_stream_class *stream_class = code->stream->stream_class;
    const struct ctk_decode_op *run = stream_class->layout->packet_context.first_op;
    uint64_t start = ctk_align_up(stream_class->schema->packet_header_program.first_op->run_bits,
                                  run->alignment_mask + 1);
    LINE("uint8_t *const out = ctx->buffer + %" PRIu64 ";", start / 8);
    ctk_write_updates(code, record, stream_class->packet_context);
}

static void write_update_functions(struct ctk_code *code, bool is_bit_packed)
{
    const char *content =
        is_bit_packed ? "(8 * ctx->offset - ctx->unused_bits)" : "(8 * ctx->offset)";
    struct ctk_tracer_record record = {
        .role_values = {[CTK_ROLE_CONTENT_LENGTH] = content,
                        [CTK_ROLE_END_TIMESTAMP] = "ctx->now",
                        [CTK_ROLE_DISCARDED_EVENTS] = "ctx->discarded_count"}};
    LINE("\nstatic void @_update_packet_context(struct $ctx *ctx)\n{");
    write_context_stores(code, &record);
    LINE("}");
    LINE("\nvoid @_keep_packet_readable(struct @_ctx *sctx)\n{");
    LINE("sctx->parent.update_packet_context = @_update_packet_context;");
    LINE("sctx->parent.commit_threshold = 0;");
    LINE("}");
}

static const char *format_uuid_literal(const struct ctk_code *code, const uint8_t *uuid)
{
    const char *text = "";
    for (size_t i = 0; i < CTK_UUID_SIZE; i++)
        text = CTK_CODE_FORMAT(code, "%s\\x%02x", text, uuid[i]);
    return CTK_CODE_FORMAT(code, "\"%s\"", text);
}

static void write_size_limit(struct ctk_code *code, const struct ctk_field *context)
{
    uint64_t bits = 32;
    for (size_t i = 0; i < ctk_get_child_count(context); i++)
        if (context->children[i].roles & (CTK_ROLE(TOTAL_LENGTH) | CTK_ROLE(CONTENT_LENGTH)))
            bits = CTK_MIN(bits, context->children[i].field_class->length);
    if (bits == 32)
        return;
    uint64_t max_size = ctk_make_mask((unsigned)bits) / 8;
    LINE("if (ctx->size > %" PRIu64 ") /* the maximum that the size fields can represent */",
         max_size);
    LINE("    ctx->offset = ctx->size = %" PRIu64 ";", max_size);
}

static struct ctk_tracer_record make_packet_record(const struct ctk_code *code)
{
    const struct ctk_stream_class *stream_class = code->stream->stream_class;
    const struct ctk_schema *schema = stream_class->schema;
    struct ctk_parameters *parameters =
        CTK_MUST_NEW(ctk_get_code_allocator(code), struct ctk_parameters, 1);
    ctk_add_parameters(code, parameters, stream_class->packet_context);
    const struct ctk_decode_op *context = stream_class->layout->packet_context.first_op;
    return (struct ctk_tracer_record){
        .parameters = parameters,
        .scopes = {schema->packet_header, stream_class->packet_context},
        .first_ops = {schema->packet_header ? schema->packet_header_program.first_op : context,
                      context},
        .role_values = {[CTK_ROLE_MAGIC_NUMBER] = "0xc1fc1fc1",
                        [CTK_ROLE_METADATA_UUID] = format_uuid_literal(code, schema->uuid),
                        [CTK_ROLE_STREAM_CLASS_ID] =
                            stream_class->id ? CTK_CODE_FORMAT(code, "%" PRIu64, stream_class->id)
                                             : nullptr,
                        [CTK_ROLE_TOTAL_LENGTH] = "(8 * ctx->size)",
                        [CTK_ROLE_TIMESTAMP] = "ctx->now",
                        [CTK_ROLE_SEQUENCE_NUMBER] = "ctx->sequence_number"},
    };
}

static struct ctk_tracer_record make_event_record(const struct ctk_code *code,
                                                  const struct ctk_event_class *event)
{
    const struct ctk_stream_layout *layout = event->stream_class->layout;
    struct ctk_parameters *parameters =
        CTK_MUST_NEW(ctk_get_code_allocator(code), struct ctk_parameters, 1);
    *parameters = ctk_get_event_parameters(code, event);
    return (struct ctk_tracer_record){
        .parameters = parameters,
        .scopes = {event->stream_class->common_context, event->specific_context, event->payload},
        .first_ops = {layout->common_context ? layout->common_context : &event->program->first_op,
                      &event->program->first_op},
        .header_bits = get_header_bits(code->stream),
    };
}

/* Whether a packet's content can end within a byte. */
static bool is_stream_bit_packed(const struct ctk_code *code)
{
    struct ctk_tracer_record record = make_packet_record(code);
    bool is_bit_packed = ctk_is_bit_packed(code, &record);
    for (size_t i = 0; !is_bit_packed && i < code->stream->events.count; i++) {
        record = make_event_record(code, code->stream->events.items[i]);
        is_bit_packed = ctk_is_bit_packed(code, &record);
    }
    return is_bit_packed;
}

static void write_open_function(struct ctk_code *code)
{
    struct ctk_tracer_record record = make_packet_record(code);
    ctk_code_append_template(code, "\n");
    ctk_write_signature(code, "", "open_packet", record.parameters, "");
    LINE("{");
    LINE("struct $ctx *const ctx = &sctx->parent;");
    ctk_write_size_computation(code, &record, CTK_TRACER_MAX_ALIGNMENT);
    write_size_limit(code, code->stream->stream_class->packet_context);
    LINE("if (ctx->is_open || size.suffix > ctx->size)");
    LINE("    return;");
    write_section_start(code, CTK_ROLE(TIMESTAMP));
    LINE("memset(ctx->buffer, 0, ctx->size);");
    ctk_write_stores(code, &record, "0");
    if (ctk_is_bit_packed(code, &record))
        LINE("ctx->unused_bits = unused_bits;");
    LINE("ctx->offset = ctx->content_start = size.suffix;");
    LINE("ctx->is_open = 1;");
    LINE("if (ctx->update_packet_context)");
    LINE("    ctx->update_packet_context(ctx);");
    LINE("else");
    LINE("    ctx->commit_threshold = ctx->size;");
    LINE("$end_section(ctx, was_in_section);");
    LINE("}");
}

static void write_close_function(struct ctk_code *code, bool is_bit_packed)
{
    LINE("\nvoid @_close_packet(struct @_ctx *sctx)\n{");
    LINE("struct $ctx *const ctx = &sctx->parent;");
    LINE("if (!ctx->is_open)");
    LINE("    return;");
    write_section_start(code, CTK_ROLE(END_TIMESTAMP));
    LINE("ctx->reported_discarded_count = ctx->discarded_count;");
    LINE("@_update_packet_context(ctx);");
    /* `checksum_scheme` stays 0 until the packet closes, so that an open packet in a memory dump
     * is readable. */
    if (code->stream->stream_class->packet_context->subtree_roles & CTK_ROLE(CHECKSUM)) {
        LINE("const uint32_t crc = $compute_crc32(ctx->buffer + ctx->content_start, ctx->offset - "
             "ctx->content_start);");
        write_context_stores(code, &(struct ctk_tracer_record){
                                       .role_values = {[CTK_ROLE_CHECKSUM] = "crc",
                                                       [CTK_ROLE_CHECKSUM_SCHEME] = CTK_CODE_FORMAT(
                                                           code, "%d", CTK_CRC32)}});
    }
    LINE("ctx->sequence_number++;");
    LINE("ctx->offset = ctx->size;");
    if (is_bit_packed)
        LINE("ctx->unused_bits = 0;");
    LINE("ctx->is_open = 0;");
    LINE("$end_section(ctx, was_in_section);");
    LINE("}");
}

static void write_reserve_function(struct ctk_code *code)
{
    const struct ctk_tracer_stream *stream = code->stream;
    const struct ctk_field *header = stream->stream_class->event_header;
    const struct ctk_decode_op *header_op = stream->stream_class->layout->event_header.first_op;
    struct ctk_tracer_record record = {
        .scopes = {header},
        .first_ops = {header_op},
        .role_values = {[CTK_ROLE_EVENT_CLASS_ID] = "id", [CTK_ROLE_TIMESTAMP] = "now"}};
    LINE("\n/* Reserves space for an event and stores its header. Returns the header's offset,\n"
         " * or 0 if the event is discarded.%s */",
         stream->is_compact
             ? "\n * For an extended header, the result is increased by its extra size."
             : "");
    LINE("^HOT uint32_t @_reserve_record(struct $ctx *ctx, uint32_t id,");
    LINE("    uint32_t prefix, uint32_t alignment, uint32_t suffix)\n{");
    if (!(header->subtree_roles & CTK_ROLE(EVENT_CLASS_ID)))
        LINE("(void)id;");
    LINE("if (!$acquire_context(ctx, 1))");
    LINE("    return 0;");
    if (stream->clock)
        LINE("@_read_clock(ctx);");
    if (stream->is_compact) {
        LINE("uint32_t compact_id = id, extension_size = 0;");
        LINE("if (id >= %d || (ctx->now - ctx->last_event_time) >> %d) {", CTK_COMPACT_EXTENDED_ID,
             CTK_COMPACT_TIME_BITS);
        LINE("compact_id = %d;", CTK_COMPACT_EXTENDED_ID);
        LINE("extension_size = %" PRIu64 ";", get_header_extension_size(header_op));
        LINE("}");
    }
    const char *extension = stream->is_compact ? " + extension_size" : "";
    LINE("const uint32_t start = $allocate_space(ctx, prefix%s, alignment, suffix);", extension);
    LINE("if (!start)");
    LINE("    return 0;");
    if (header->subtree_roles & CTK_ROLE(TIMESTAMP))
        LINE("const uint64_t now = ctx->now;");
    if (stream->is_compact)
        LINE("ctx->last_event_time = now;");
    ctk_write_stores(code, &record, "start");
    if (header_op->alignment_mask >= 8)
        LINE("return $align_up(start, %" PRIu64 ");",
             (uint64_t)(header_op->alignment_mask + 1) / 8);
    else
        LINE("return start%s;", extension);
    LINE("}");
}

static void write_trace_function(struct ctk_code *code, const struct ctk_event_class *event,
                                 bool has_bit_packed_records)
{
    const struct ctk_decode_op *header = event->stream_class->layout->event_header.first_op;
    const char *name = event->identity.name;
    struct ctk_tracer_record record = make_event_record(code, event);
    LINE("\n#ifndef @_omit_%s", name);
    ctk_write_signature(code, "", CTK_CODE_FORMAT(code, "trace_%s", name), record.parameters, "");
    LINE("{");
    LINE("struct $ctx *const ctx = &sctx->parent;");
    LINE("if (^UNLIKELY(ctx->disable_flags[@_event_%s]))", name);
    LINE("    return;");
    ctk_write_size_computation(code, &record, header->alignment_mask + 1);
    LINE("const uint32_t start = @_reserve_record(ctx, %" PRIu64 ",", event->id);
    LINE("    size.prefix, size.alignment, size.suffix);");
    LINE("if (!start)");
    LINE("    return;");
    if (has_bit_packed_records)
        LINE("ctx->unused_bits = %s;", ctk_is_bit_packed(code, &record) ? "unused_bits" : "0");
    ctk_write_stores(code, &record, "start");
    LINE("$commit_record(ctx);");
    LINE("}\n#endif");
}

void ctk_write_source(struct ctk_code *code)
{
    static const char *const headers[] = {".h", "-bitfield.h"};
    const struct ctk_configuration *configuration = code->configuration;
    ctk_code_append_template(code, CTK_GENERATED_NOTE);
    for (size_t i = 0; i < CTK_COUNT(headers); i++)
        ctk_code_append_verbatim(code, CTK_CODE_FORMAT(code, "#include \"%s%s\"\n",
                                                       configuration->file_prefix, headers[i]));
    ctk_write_runtime(code);
    for (size_t i = 0; i < configuration->streams.count; i++) {
        const struct ctk_tracer_stream *stream = code->stream = &configuration->streams.items[i];
        if (stream->clock)
            write_clock_functions(code);
        bool is_bit_packed = is_stream_bit_packed(code);
        write_update_functions(code, is_bit_packed);
        write_open_function(code);
        write_close_function(code, is_bit_packed);
        write_reserve_function(code);
        for (size_t j = 0; j < stream->events.count; j++)
            write_trace_function(code, stream->events.items[j], is_bit_packed);
    }
}
