/* Compiles an event class to a program for one line of text. The format is Babeltrace's, including
 * its irregularities, because users' scripts parse it. */
#include "metadata/metadata.h"
#include "output/text/text.h"

#include <ctype.h>

static const struct ctk_text_format *get_format(const struct ctk_assembler *assembler)
{
    return (const struct ctk_text_format *)assembler->cache;
}

/* Emits text from the trace. It is escaped only for a terminal. */
static void emit_trace_text(struct ctk_assembler *assembler, const char *text)
{
    (get_format(assembler)->is_terminal ? ctk_emit_printable : ctk_emit_text)(assembler, text);
}

/* Babeltrace hides a TSDL integer that maps to a clock, in any scope, and a structure whose members
 * are all hidden. */
static bool is_shown(const struct ctk_field *field)
{
    if (field->field_class->clock_name || !ctk_field_is_shown(field))
        return false;
    bool has_shown_member = field->kind != CTK_STRUCTURE || !ctk_get_child_count(field);
    for (size_t i = 0; !has_shown_member && i < ctk_get_child_count(field); i++)
        has_shown_member = is_shown(&field->children[i]);
    return has_shown_member;
}

static void emit_colored(struct ctk_assembler *assembler, const char *color, const char *text)
{
    ctk_emit_text(assembler, color);
    emit_trace_text(assembler, text);
    ctk_emit_text(assembler, get_format(assembler)->palette.reset);
}

static void emit_name(struct ctk_assembler *assembler, const char *color, const char *name)
{
    emit_colored(assembler, color, name);
    ctk_emit_text(assembler, " = ");
}

static enum ctk_text_opcode specialize_opcode(enum ctk_text_opcode opcode,
                                              const struct ctk_field *field)
{
    const struct ctk_field_class *number = field->field_class;
    bool is_decimal = opcode == CTK_TEXT_UNSIGNED || opcode == CTK_TEXT_SIGNED;
    if (field->is_non_native && field->kind != CTK_BOOLEAN)
        return is_decimal && number->length_kind == CTK_DELIMITED ? CTK_TEXT_VARIABLE_DECIMAL
                                                                  : CTK_TEXT_NON_NATIVE;
    if (field->offset.access != CTK_ACCESS_LITTLE || number->alignment < 8)
        return opcode;
    if (is_decimal)
        return opcode == CTK_TEXT_SIGNED ? CTK_TEXT_ALIGNED_SIGNED : CTK_TEXT_ALIGNED_UNSIGNED;
    return opcode == CTK_TEXT_HEXADECIMAL && field->kind != CTK_SIGNED
               ? CTK_TEXT_ALIGNED_HEXADECIMAL
               : opcode;
}

static void emit_value(struct ctk_assembler *assembler, const char *prefix,
                       enum ctk_text_opcode opcode, const struct ctk_field *field,
                       const char *suffix)
{
    ctk_emit_text(assembler, get_format(assembler)->palette.value);
    ctk_emit_text(assembler, prefix);
    ctk_emit_operation(assembler, field ? specialize_opcode(opcode, field) : opcode, field,
                       nullptr);
    ctk_emit_text(assembler, suffix);
    ctk_emit_text(assembler, get_format(assembler)->palette.reset);
}

static void compile_integer(struct ctk_assembler *assembler, const struct ctk_field *field)
{
    const struct ctk_field_class *integer = field->field_class;
    if (integer->mappings) {
        ctk_emit_text(assembler, "( ");
        ctk_emit_operation(assembler, CTK_TEXT_LABELS, field, nullptr);
        ctk_emit_text(assembler, " : container = ");
    }
    if (integer->display_base == 10)
        emit_value(assembler, "", field->kind == CTK_SIGNED ? CTK_TEXT_SIGNED : CTK_TEXT_UNSIGNED,
                   field, "");
    else if (integer->display_base == 16)
        emit_value(assembler, "0x", CTK_TEXT_HEXADECIMAL, field, "");
    else
        emit_value(assembler, integer->display_base == 2 ? "0b" : "0", CTK_TEXT_BIT_GROUPS, field,
                   "");
    if (integer->mappings)
        ctk_emit_text(assembler, " )");
}

static bool shows_names(const struct ctk_assembler *assembler, const struct ctk_field *field)
{
    return get_format(assembler)->options.names &
           (field->scope == CTK_PAYLOAD ? CTK_NAMES_PAYLOAD : CTK_NAMES_CONTEXT);
}

static void compile_field(struct ctk_assembler *assembler, const struct ctk_field *field);

/* Emits `separator`, and then `name` if names are enabled for the scope of `scope_field`. */
static void emit_member_prefix(struct ctk_assembler *assembler, const struct ctk_field *scope_field,
                               const char *separator, const char *name)
{
    ctk_emit_text(assembler, separator);
    if (shows_names(assembler, scope_field))
        emit_name(assembler, get_format(assembler)->palette.field_name, name);
}

/* Emits the opening brace and the members, but not the closing brace. */
static void compile_members(struct ctk_assembler *assembler, const struct ctk_field *field)
{
    const char *separator = " ";
    ctk_emit_text(assembler, "{");
    for (size_t i = 0; i < ctk_get_child_count(field); i++) {
        const struct ctk_field *member = &field->children[i];
        if (!is_shown(member))
            continue;
        emit_member_prefix(assembler, field, separator, ctk_field_name(member));
        separator = ", ";
        compile_field(assembler, member);
    }
}

static void compile_symbol_info(struct ctk_assembler *assembler, const struct ctk_field *address,
                                enum ctk_text_opcode opcode)
{
    for (size_t part = 0; part < CTK_SYMBOL_PART_COUNT; part++) {
        emit_member_prefix(assembler, address, part ? ", " : "{ ", CTK_SYMBOL_PART_NAMES[part]);
        emit_value(assembler, "\"", opcode, nullptr, "\"");
    }
    ctk_emit_text(assembler, " }");
}

static void compile_context_with_debug_info(struct ctk_assembler *assembler,
                                            const struct ctk_field *context)
{
    compile_members(assembler, context);
    emit_member_prefix(assembler, context, ", ", CTK_DEBUG_INFO_NAME);
    compile_symbol_info(assembler, context, CTK_TEXT_IP_SYMBOL_PART);
    ctk_emit_text(assembler, " }");
}

/* Addresses that Babeltrace does not symbolize are appended after all the fields that it prints. */
static void compile_other_addresses(struct ctk_assembler *assembler,
                                    const struct ctk_address_fields *addresses)
{
    const struct ctk_text_format *format = get_format(assembler);
    size_t first = addresses->starts_with_ip;
    if (first == addresses->count)
        return;
    ctk_emit_text(assembler, ", ");
    if (format->options.names & CTK_NAMES_SCOPE)
        emit_name(assembler, format->palette.header_name, CTK_DEBUG_INFO_NAME);
    for (size_t i = first; i < addresses->count; i++) {
        const struct ctk_field *field = addresses->items[i].field;
        emit_member_prefix(assembler, field, i > first ? ", " : "{ ", ctk_field_name(field));
        compile_symbol_info(assembler, field, CTK_TEXT_SYMBOL_PART);
    }
    ctk_emit_text(assembler, " }");
}

static void compile_option(struct ctk_assembler *assembler, const struct ctk_field *option)
{
    ctk_emit_text(assembler, "{ ");
    compile_field(assembler, option);
    ctk_emit_text(assembler, " }");
}

static void compile_field(struct ctk_assembler *assembler, const struct ctk_field *field)
{
    switch ((ctk_kind)field->kind) {
    case CTK_UNSIGNED:
    case CTK_SIGNED:
        compile_integer(assembler, field);
        break;
    case CTK_BOOLEAN:
        emit_value(assembler, "", CTK_TEXT_BOOLEAN, field, "");
        break;
    case CTK_BIT_ARRAY:
    case CTK_BIT_MAP:
        emit_value(assembler, "0x", CTK_TEXT_HEXADECIMAL, field, "");
        if (field->kind == CTK_BIT_MAP)
            ctk_emit_operation(assembler, CTK_TEXT_FLAGS, field, nullptr);
        break;
    case CTK_FLOAT:
        emit_value(assembler, "", CTK_TEXT_FLOAT, field, "");
        break;
    case CTK_STRING:
        emit_value(assembler, "\"",
                   ctk_field_encoding(field) == CTK_UTF8 ? CTK_TEXT_STRING
                                                         : CTK_TEXT_UTF16_OR_UTF32,
                   field, "\"");
        break;
    case CTK_BLOB:
        ctk_emit_text(assembler, "{");
        ctk_emit_operation(assembler, CTK_TEXT_BLOB, field, nullptr);
        ctk_emit_text(assembler, " }");
        break;
    case CTK_STRUCTURE:
        compile_members(assembler, field);
        ctk_emit_text(assembler, " }");
        break;
    case CTK_ARRAY:
        ctk_emit_text(assembler, "[");
        ctk_emit_operation(assembler,
                           shows_names(assembler, field) ? CTK_TEXT_INDEXED_ARRAY : CTK_TEXT_ARRAY,
                           field, ctk_compile_children(assembler, field, compile_field));
        ctk_emit_text(assembler, " ]");
        break;
    case CTK_OPTIONAL:
    case CTK_VARIANT:
        ctk_emit_operation(assembler, CTK_TEXT_OPTION, field,
                           ctk_compile_children(assembler, field, compile_option));
        break;
    }
}

/* The part of a line between the delta and the fields. */
struct line_header {
    struct ctk_assembler *assembler;
    bool has_names;
    bool has_time;
    bool has_item;
};

static void emit_header_item(struct line_header *header, unsigned flag, const char *name,
                             const char *value)
{
    const struct ctk_text_format *format = get_format(header->assembler);
    if (!value || !(format->options.show & flag))
        return;
    if (header->has_names) {
        ctk_emit_text(header->assembler, header->has_time ? ", " : "");
        emit_name(header->assembler, format->palette.header_name, name);
    } else if (header->has_item) {
        ctk_emit_text(header->assembler, ":");
    }
    emit_trace_text(header->assembler, value);
    if (flag == CTK_SHOW_TRACE)
        ctk_emit_text(header->assembler, header->has_names ? ", " : "");
    else
        header->has_item = true;
}

static const char *get_trace_name(struct ctk_assembler *assembler, const ctk_event *event)
{
    const struct ctk_source *source = &get_format(assembler)->trace_set->source;
    const struct ctk_stream *stream = &source->streams.items[event->packet->stream_index];
    return source->traces.items[stream->group].name;
}

/* Converts "debug:line" to "TRACE_DEBUG_LINE (13)", for example. Returns null if `level` is
 * negative. */
static const char *format_log_level(const struct ctk_jump_allocator *allocator, int level)
{
    if (level < 0)
        return nullptr;
    static const char *const abbreviations[] = {"emerg", nullptr, "crit", "err"};
    const char *name =
        level < 4 && abbreviations[level] ? abbreviations[level] : ctk_log_level_names[level];
    char *text = ctk_must_format(allocator, "trace:%s (%d)", name, level);
    for (char *next = text; *next; next++)
        *next = (char)(*next == ':' ? '_' : toupper(*next));
    return text;
}

static void compile_header(struct ctk_assembler *assembler, const ctk_event *event)
{
    const struct ctk_text_format *format = get_format(assembler);
    const struct ctk_event_class *event_class = event->event_class;
    const struct ctk_schema *schema = ctk_event_schema(event);
    const struct ctk_jump_allocator *scratch = &assembler->cache->scratch_allocator;
    struct line_header header = {.assembler = assembler,
                                 .has_names = format->options.names & CTK_NAMES_HEADER,
                                 .has_time = event_class->stream_class->clock != nullptr};
    if (header.has_time && format->options.no_delta)
        ctk_emit_text(assembler, format->palette.reset);
    if (header.has_time && !header.has_names)
        ctk_emit_text(assembler, format->options.no_delta ? "] " : ") ");

    const char *vpid = ctk_schema_getenv(schema, "vpid");
    emit_header_item(&header, CTK_SHOW_TRACE, "trace", get_trace_name(assembler, event));
    emit_header_item(&header, CTK_SHOW_HOSTNAME, "trace:hostname",
                     ctk_schema_getenv(schema, "hostname"));
    emit_header_item(&header, CTK_SHOW_DOMAIN, "trace:domain", ctk_schema_getenv(schema, "domain"));
    emit_header_item(&header, CTK_SHOW_PROCNAME, "trace:procname",
                     ctk_schema_getenv(schema, "procname"));
    emit_header_item(&header, CTK_SHOW_VPID, "trace:vpid",
                     vpid ? ctk_must_format(scratch, "(%s)", vpid) : nullptr);
    emit_header_item(&header, CTK_SHOW_LOG_LEVEL, "loglevel",
                     format_log_level(scratch, event_class->log_level));
    emit_header_item(&header, CTK_SHOW_EMF_URI, "model.emf.uri", event_class->emf_uri);

    if (header.has_names) {
        ctk_emit_text(assembler, header.has_time ? ", " : "");
        emit_name(assembler, format->palette.header_name, "name");
    } else if (header.has_item) {
        ctk_emit_text(assembler, " ");
    }
    emit_colored(assembler,
                 event_class->identity.name ? format->palette.event_name : format->palette.unknown,
                 ctk_event_class_name(event_class));
    ctk_emit_text(assembler, header.has_names ? ", " : ": ");
}

/* Compiles a scope whose text the interpreter caches, because consecutive events share its value.
 */
static void compile_cached_scope(struct ctk_assembler *assembler, enum ctk_text_opcode opcode,
                                 const struct ctk_field *root)
{
    struct ctk_assembler scope = {.cache = assembler->cache};
    compile_field(&scope, root);
    ctk_emit_operation(assembler, opcode, root, ctk_finish_program(&scope));
    assembler->reserve_size += CTK_PACKET_TEXT_SIZE;
}

/* With a single member, comparing the bytes would take about as long as formatting them. */
static bool is_cacheable_context(const struct ctk_field *context)
{
    return context->stride && context->stride <= CTK_MAX_CONTEXT_BYTES &&
           ctk_get_child_count(context) > 1;
}

void ctk_compile_text_line(struct ctk_assembler *assembler, const ctk_event *event)
{
    static const ctk_scope scopes[] = {CTK_PACKET_CONTEXT, CTK_COMMON_CONTEXT, CTK_SPECIFIC_CONTEXT,
                                       CTK_PAYLOAD};
    const struct ctk_text_format *format = get_format(assembler);
    const struct ctk_address_fields *addresses =
        ctk_iterator_get_address_fields(format->iterator, event->event_class);
    const char *separator = "";
    compile_header(assembler, event);
    for (size_t i = 0; i < CTK_COUNT(scopes); i++) {
        const struct ctk_field *root = ctk_event_class_scope(event->event_class, scopes[i]);
        bool has_debug_info =
            scopes[i] == CTK_COMMON_CONTEXT && addresses && addresses->starts_with_ip;
        if (!root || !(is_shown(root) || has_debug_info))
            continue;
        ctk_emit_text(assembler, separator);
        separator = ", ";
        if (format->options.names & CTK_NAMES_SCOPE)
            emit_name(assembler, format->palette.header_name, ctk_tsdl_scope_names[scopes[i]]);
        if (has_debug_info)
            compile_context_with_debug_info(assembler, root);
        else if (scopes[i] == CTK_PACKET_CONTEXT)
            compile_cached_scope(assembler, CTK_TEXT_PACKET, root);
        else if (scopes[i] == CTK_COMMON_CONTEXT && is_cacheable_context(root))
            compile_cached_scope(assembler, CTK_TEXT_CONTEXT, root);
        else
            compile_field(assembler, root);
    }
    if (addresses)
        compile_other_addresses(assembler, addresses);
    ctk_emit_text(assembler, "\n");
}
