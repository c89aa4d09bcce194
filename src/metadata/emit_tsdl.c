/* Writes TSDL. Every type is written inline, without aliases, because all readers support that.
 * After the first unsupported field, `error` is set and the remaining output is meaningless. */
#include "metadata/emit.h"
#include "metadata/metadata.h"
#include "metadata/tsdl_syntax.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct emitter {
    FILE *out;
    const struct ctk_schema *schema;
    ctk_error *error;
    enum ctk_byte_order byte_order;
    const struct ctk_clock_class *clock; /* of the current stream class */
};

static void report_unsupported(const struct emitter *emitter, const struct ctk_field *field,
                               const char *reason)
{
    if (emitter->error->status == CTK_OK)
        ctk_fail(emitter->error, CTK_ERR_UNSUPPORTED, "CTF 1.8 can't describe %s%s%s: %s",
                 ctk_get_field_path(field).text, field->scope >= CTK_SPECIFIC_CONTEXT ? " of " : "",
                 field->scope >= CTK_SPECIFIC_CONTEXT ? ctk_event_class_name(field->declaring_class)
                                                      : "",
                 reason);
}

static void start_line(const struct emitter *emitter, int depth)
{
    fprintf(emitter->out, "\n%*s", 4 * depth, "");
}

static void print_clock_name(const struct emitter *emitter, const struct ctk_clock_class *clock)
{
    if (ctk_tsdl_is_identifier(clock->id)) {
        fputs(clock->id, emitter->out);
        return;
    }
    size_t index = 0;
    while (emitter->schema->clocks.items[index] != clock)
        index++;
    fprintf(emitter->out, "ctfkit_clock_%zu", index);
}

/* The decoder reads a field with a role as unsigned, and Babeltrace requires that declaration. */
static bool is_signed(const struct ctk_field *field)
{
    return field->kind == CTK_SIGNED && !field->roles;
}

static bool has_labels(const struct ctk_field *field)
{
    const struct ctk_mappings *mappings = field->field_class->mappings;
    for (size_t i = 0; mappings && i < mappings->list.count; i++) {
        for (size_t j = 0; j < mappings->list.items[i]->ranges.count; j++) {
            struct ctk_range range = mappings->list.items[i]->ranges.items[j];
            if (ctk_clamp_label_range(&range, field->field_class, is_signed(field)))
                return true;
        }
    }
    return false;
}

static void print_number(const struct emitter *emitter, const struct ctk_field *field)
{
    const struct ctk_field_class *number = field->field_class;
    FILE *out = emitter->out;
    if (number->length_kind == CTK_DELIMITED || number->has_reversed_bits)
        report_unsupported(emitter, field,
                           number->has_reversed_bits ? "its bits are reversed"
                                                     : "its length varies");
    unsigned exponent_bits = ctk_get_exponent_bits(number->length);
    if (number->kind == CTK_FLOAT)
        fprintf(out, "floating_point { exp_dig = %u; mant_dig = %" PRIu64 ";", exponent_bits,
                number->length - exponent_bits);
    else
        fprintf(out, "integer { size = %" PRIu64 ";", number->length);
    fprintf(out, " align = %" PRIu64 ";%s", number->alignment,
            is_signed(field) ? " signed = true;" : "");
    if (number->byte_order != emitter->byte_order)
        fprintf(out, " byte_order = %s;", number->byte_order == CTK_BIG_ENDIAN ? "be" : "le");
    unsigned base =
        number->kind == CTK_BIT_ARRAY || number->kind == CTK_BIT_MAP ? 16 : number->display_base;
    if (base != 10)
        fprintf(out, " base = %u;", base);
    const struct ctk_clock_class *clock =
        field->roles & (CTK_ROLE(TIMESTAMP) | CTK_ROLE(END_TIMESTAMP)) ? emitter->clock
        : number->clock_name
            ? ctk_map_find_string(&emitter->schema->clocks_by_id, number->clock_name)
            : nullptr;
    if (clock) {
        fputs(" map = clock.", out);
        print_clock_name(emitter, clock);
        fputs(".value;", out);
    }
    fputs(" }", out);
}

static void print_mappings(const struct emitter *emitter, const struct ctk_field *field, int depth)
{
    const struct ctk_mappings *mappings = field->field_class->mappings;
    for (size_t i = 0; i < mappings->list.count; i++) {
        const struct ctk_mapping *mapping = mappings->list.items[i];
        for (size_t j = 0; j < mapping->ranges.count; j++) {
            struct ctk_range range = mapping->ranges.items[j];
            if (!ctk_clamp_label_range(&range, field->field_class, is_signed(field)))
                continue;
            start_line(emitter, depth + 1);
            ctk_tsdl_print_string(emitter->out, mapping->name);
            fprintf(emitter->out, " = %s", ctk_format_integer(range.lower).text);
            if (ctk_integer_compare(range.lower, range.upper))
                fprintf(emitter->out, " ... %s", ctk_format_integer(range.upper).text);
            fputc(',', emitter->out);
        }
    }
    start_line(emitter, depth);
}

static void print_path(const struct emitter *emitter, const struct ctk_field *ancestor,
                       const struct ctk_field *field)
{
    if (!field->parent) {
        fputs(ctk_tsdl_scope_names[field->scope], emitter->out);
        return;
    }
    if (field->parent != ancestor) {
        print_path(emitter, ancestor, field->parent);
        fputc('.', emitter->out);
    }
    ctk_tsdl_print_name(emitter->out, field);
}

static void print_location(const struct emitter *emitter, const struct ctk_field *field)
{
    const struct ctk_field *lookup_structure = ctk_tsdl_find_lookup_structure(field);
    if (!lookup_structure &&
        (field->target_count > 1 || !ctk_tsdl_can_reach(nullptr, field->targets[0])))
        report_unsupported(emitter, field, "no path leads to its length or selector");
    else if (!lookup_structure && field->selection && emitter->schema->version == 2)
        report_unsupported(emitter, field,
                           "its selector needs a path from a scope, which Babeltrace can't parse");
    else
        print_path(emitter, lookup_structure, field->targets[0]);
}

static void print_comment(const struct emitter *emitter, const struct ctk_field *field, int depth)
{
    static const char *const kinds[CTK_VARIANT + 1] = {[CTK_BOOLEAN] = "a boolean",
                                                       [CTK_BIT_ARRAY] = "a bit array",
                                                       [CTK_BIT_MAP] = "a bit map",
                                                       [CTK_BLOB] = "a blob"};
    const struct ctk_field_class *field_class = field->field_class;
    const char *original =
        field_class->translated_from ? field_class->translated_from : kinds[field->kind];
    if (original && !field->roles) {
        start_line(emitter, depth);
        fprintf(emitter->out, "/* Translated from %s.", original);
        if (field->kind == CTK_BIT_MAP) {
            fputs(" The bits of its flags:", emitter->out);
            print_mappings(emitter, field, depth);
        }
        fputs(" */", emitter->out);
    }
    if (field->kind == CTK_ARRAY)
        print_comment(emitter, field->children, depth);
}

static void print_members(const struct emitter *emitter, const struct ctk_field *compound,
                          int depth);

/* Prints the type specifier: the part of a declaration before the name. */
static void print_specifier(const struct emitter *emitter, const struct ctk_field *field, int depth)
{
    const struct ctk_field_class *field_class = field->field_class;
    FILE *out = emitter->out;
    if (ctk_is_integer(field_class) && has_labels(field)) {
        fputs("enum : ", out);
        print_number(emitter, field);
        fputs(" {", out);
        print_mappings(emitter, field, depth);
        fputc('}', out);
    } else if (field->kind <= CTK_FLOAT) {
        print_number(emitter, field);
    } else if (field->kind <= CTK_BLOB) {
        if (field_class->encoding != CTK_UTF8)
            report_unsupported(emitter, field, "it isn't UTF-8");
        fputs(field_class->length_kind == CTK_DELIMITED ? "string"
              : field->kind == CTK_BLOB ? "integer { size = 8; align = 8; base = 16; }"
                                        : "integer { size = 8; align = 8; encoding = UTF8; }",
              out);
    } else if (field->kind == CTK_ARRAY) {
        if (field_class->alignment > field->children->field_class->alignment)
            report_unsupported(emitter, field, "it is aligned more strictly than its elements");
        print_specifier(emitter, field->children, depth);
    } else if (field->kind == CTK_STRUCTURE) {
        fputs("struct ", out);
        print_members(emitter, field, depth);
        if (field_class->alignment > 1)
            fprintf(out, " align(%" PRIu64 ")", field_class->alignment);
    } else if (field->kind == CTK_VARIANT) {
        if (!field->selection->ranges.count)
            report_unsupported(emitter, field, "no label chooses any of its options");
        else if (field->targets[0]->roles &&
                 field->selection->ranges.items[0].lower < field->selection->bias)
            report_unsupported(emitter, field, "its selector has a role and negative values");
        fputs("variant <", out);
        print_location(emitter, field);
        fputs("> ", out);
        print_members(emitter, field, depth);
    } else {
        report_unsupported(emitter, field, "it is optional");
    }
}

static void print_dimensions(const struct emitter *emitter, const struct ctk_field *field)
{
    const struct ctk_field_class *field_class = field->field_class;
    bool is_bytes = field->kind == CTK_STRING || field->kind == CTK_BLOB;
    if (field->kind != CTK_ARRAY && (!is_bytes || field_class->length_kind == CTK_DELIMITED))
        return;
    fputc('[', emitter->out);
    if (field_class->length_kind == CTK_STATIC)
        fprintf(emitter->out, "%" PRIu64, field_class->length);
    else
        print_location(emitter, field);
    fputc(']', emitter->out);
    if (!is_bytes)
        print_dimensions(emitter, field->children);
}

static void print_member_name(const struct emitter *emitter, const struct ctk_field *member)
{
    const char *name = ctk_tsdl_get_field_name(member);
    const struct ctk_field *parent = member->parent;
    bool can_have_role = !parent->parent || member->scope == CTK_EVENT_HEADER;
    bool has_duplicate_role = false;
    for (const struct ctk_field *earlier = parent->children; member->roles && earlier < member;
         earlier++)
        has_duplicate_role |= earlier->roles == member->roles;
    if (!name || has_duplicate_role || (member->roles && !can_have_role))
        report_unsupported(emitter, member, "no name would give it its role");
    else if (!member->roles && can_have_role && ctk_tsdl_is_role_name(member->scope, name))
        report_unsupported(emitter, member, "its name would give it a role");
    else if (!ctk_tsdl_can_express_name(name))
        report_unsupported(emitter, member, "its name isn't an identifier");
    else
        ctk_tsdl_print_name(emitter->out, member);
}

static void print_members(const struct emitter *emitter, const struct ctk_field *compound,
                          int depth)
{
    fputc('{', emitter->out);
    for (size_t i = 0; i < ctk_get_child_count(compound); i++) {
        const struct ctk_field *member = &compound->children[i];
        bool is_option = compound->kind == CTK_VARIANT;
        if (is_option && !ctk_has_range_set(compound->selection, (uint32_t)i))
            continue;
        const char *label = is_option ? ctk_tsdl_get_option_label(compound, i) : nullptr;
        if (is_option && (!label || member->roles))
            report_unsupported(emitter, member,
                               label ? "no name would give it its role"
                                     : "its selector has no label for it");
        if (member->kind == CTK_ARRAY && member->subtree_roles && !member->roles)
            report_unsupported(emitter, member, "its elements have roles");
        print_comment(emitter, member, depth + 1);
        start_line(emitter, depth + 1);
        print_specifier(emitter, member, depth + 1);
        fputc(' ', emitter->out);
        if (label)
            fputs(label, emitter->out);
        else
            print_member_name(emitter, member);
        print_dimensions(emitter, member);
        fputc(';', emitter->out);
    }
    start_line(emitter, depth);
    fputc('}', emitter->out);
}

static void print_scope(const struct emitter *emitter, const struct ctk_field *root)
{
    if (!root)
        return;
    fprintf(emitter->out, "    %s := ", strchr(ctk_tsdl_scope_names[root->scope], '.') + 1);
    print_specifier(emitter, root, 1);
    fputs(";\n", emitter->out);
}

static void print_string_attribute(FILE *out, const char *name, const char *text)
{
    if (!text)
        return;
    fprintf(out, "    %s = ", name);
    ctk_tsdl_print_string(out, text);
    fputs(";\n", out);
}

static void print_uuid(FILE *out, const uint8_t uuid[CTK_UUID_SIZE])
{
    char text[CTK_UUID_TEXT_SIZE];
    ctk_format_uuid(text, uuid);
    print_string_attribute(out, "uuid", text);
}

/* An integer from CTF 2 metadata may have any number of digits. */
static bool is_64_bit_integer(const char *digits)
{
    bool is_negative = *digits == '-';
    errno = 0;
    uint64_t magnitude = strtoull(digits + is_negative, nullptr, 10);
    return !errno && (!is_negative || magnitude <= CTK_SIGN_BIAS);
}

static void print_environment(const struct emitter *emitter)
{
    FILE *out = emitter->out;
    if (!emitter->schema->environment.count)
        return;
    fputs("\nenv {\n", out);
    for (size_t i = 0; i < emitter->schema->environment.count; i++) {
        const ctk_environment_entry *entry = &emitter->schema->environment.items[i];
        fputs(ctk_tsdl_is_identifier(entry->name) ? "    " : "    _", out);
        for (const char *at = entry->name; *at; at++)
            fputc(ctk_tsdl_can_express_name((char[]){*at, 0}) ? *at : '_', out);
        fputs(" = ", out);
        if (entry->is_integer && is_64_bit_integer(entry->value))
            fputs(entry->value, out);
        else
            ctk_tsdl_print_string(out, entry->value);
        fputs(";\n", out);
    }
    fputs("};\n", out);
}

static void print_clock(const struct emitter *emitter, const struct ctk_clock_class *clock)
{
    FILE *out = emitter->out;
    uint8_t uuid[CTK_UUID_SIZE];
    fputs("\nclock {\n    name = ", out);
    print_clock_name(emitter, clock);
    fputs(";\n", out);
    if (clock->identity.uid && ctk_parse_uuid(clock->identity.uid, uuid))
        print_uuid(out, uuid);
    print_string_attribute(out, "description", clock->description);
    fprintf(out, "    freq = %" PRIu64 ";\n", clock->frequency);
    if (clock->has_precision)
        fprintf(out, "    precision = %" PRIu64 ";\n", clock->precision);
    fprintf(out, "    offset_s = %" PRId64 ";\n    offset = %" PRIu64 ";\n    absolute = %s;\n};\n",
            clock->offset_seconds, clock->offset_cycles, clock->is_unix_epoch ? "true" : "false");
}

static enum ctk_byte_order find_first_byte_order(const struct ctk_field *field)
{
    enum ctk_byte_order order = field ? field->field_class->byte_order : 0;
    for (size_t i = 0; field && !order && i < ctk_get_child_count(field); i++)
        order = find_first_byte_order(&field->children[i]);
    return order;
}

static enum ctk_byte_order get_default_byte_order(const struct ctk_schema *schema)
{
    enum ctk_byte_order order = find_first_byte_order(schema->packet_header);
    for (ctk_scope scope = 0; !order && schema->event_classes.count && scope < CTK_SCOPE_COUNT;
         scope++)
        order = find_first_byte_order(ctk_event_class_scope(schema->event_classes.items[0], scope));
    return order ? order : CTK_LITTLE_ENDIAN;
}

ctk_status ctk_print_tsdl(const struct ctk_schema *schema, FILE *out, ctk_error *error)
{
    struct emitter emitter = {
        .out = out, .schema = schema, .error = error, .byte_order = get_default_byte_order(schema)};
    error->status = CTK_OK;
    fputs("/* CTF 1.8 */\n\ntrace {\n    major = 1;\n    minor = 8;\n", out);
    if (schema->has_uuid)
        print_uuid(out, schema->uuid);
    fprintf(out, "    byte_order = %s;\n", emitter.byte_order == CTK_BIG_ENDIAN ? "be" : "le");
    print_scope(&emitter, schema->packet_header);
    fputs("};\n", out);
    print_environment(&emitter);
    for (size_t i = 0; i < schema->clocks.count; i++)
        print_clock(&emitter, schema->clocks.items[i]);

    /* Babeltrace rejects a stream's `id` unless the packet header has a field for it. */
    bool has_ids = ctk_get_scope_roles(schema->packet_header) & CTK_ROLE(STREAM_CLASS_ID) ||
                   schema->stream_classes.count > 1;
    for (size_t i = 0; i < schema->stream_classes.count; i++) {
        const struct ctk_stream_class *stream_class = schema->stream_classes.items[i];
        /* Trace Compass can't parse an empty block. */
        if (!has_ids && !stream_class->packet_context && !stream_class->event_header &&
            !stream_class->common_context)
            continue;
        emitter.clock = stream_class->clock;
        fprintf(out, has_ids ? "\nstream {\n    id = %" PRIu64 ";\n" : "\nstream {\n",
                stream_class->id);
        print_scope(&emitter, stream_class->packet_context);
        print_scope(&emitter, stream_class->event_header);
        print_scope(&emitter, stream_class->common_context);
        fputs("};\n", out);
    }
    for (size_t i = 0; i < schema->event_classes.count; i++) {
        const struct ctk_event_class *event_class = schema->event_classes.items[i];
        fputs("\nevent {\n", out);
        print_string_attribute(out, "name", ctk_event_class_name(event_class));
        fprintf(out, "    id = %" PRIu64 ";\n", event_class->id);
        if (has_ids)
            fprintf(out, "    stream_id = %" PRIu64 ";\n", event_class->stream_class->id);
        if (event_class->log_level >= 0)
            fprintf(out, "    loglevel = %d;\n", event_class->log_level);
        print_string_attribute(out, "model.emf.uri", event_class->emf_uri);
        print_scope(&emitter, event_class->specific_context);
        print_scope(&emitter, event_class->payload);
        fputs("};\n", out);
    }
    return error->status;
}
