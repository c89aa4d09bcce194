/* The compiler and the interpreter of JSON programs. Keys and punctuation are literals, so the
 * interpreter formats only values. Long strings and blobs are written in chunks, with a drain
 * between chunks, to bound the size of the buffer. */
#include "output/json_value.h"

#include "decode/labels.h"
#include "text/digits.h"
#include "text/unicode.h"
#include "json/escape.h"

#include <math.h>
#include <stdlib.h>

enum opcode : unsigned {
    OP_END,
    /* put_array relies on the numbers being first. */
    OP_UNSIGNED,
    OP_SIGNED,
    OP_FLOAT,
    OP_BOOLEAN,
    OP_STRING,
    /* A non-native number, or a UTF-16 or UTF-32 string. Separate opcodes would cost the
       interpreter loop a register. */
    OP_SLOW_PATH,
    OP_BLOB,
    OP_LABELS,
    OP_ARRAY,
    OP_OPTION,
};

/* Returns the number of bytes to reserve for escaped text, its quotes and the next operation. */
CTK_INLINE size_t get_string_reserve(size_t text_size)
{
    return CTK_JSON_MAX_EXPANSION * text_size + 2 * CTK_OPERATION_RESERVE;
}

/* UTF-16 and UTF-32 are first converted to UTF-8 at `utf8_offset` in the buffer, beyond the maximum
 * size of the escaped output. */
CTK_INLINE char *put_chunk(struct ctk_buffer *buffer, char *out, ctk_bytes text,
                           ctk_encoding encoding)
{
    size_t utf8_offset = get_string_reserve(text.size);
    out = ctk_buffer_reserve_or_drain(buffer, out, (ptrdiff_t)(utf8_offset + 2 * text.size + 4));
    if (out && encoding != CTK_UTF8)
        text = (ctk_bytes){out + utf8_offset,
                           (size_t)(ctk_convert_to_utf8(out + utf8_offset, text, encoding) - out) -
                               utf8_offset};
    return out ? ctk_json_escape_text(out, text, CTK_JSON_ESCAPE_DEFAULT) : nullptr;
}

/* The caller has reserved a byte for the opening quote. */
static char *put_quoted_text(struct ctk_buffer *buffer, char *out, ctk_bytes text,
                             ctk_encoding encoding)
{
    *out++ = '"';
    while (CTK_UNLIKELY(text.size > CTK_TEXT_CHUNK_SIZE) && out)
        out = put_chunk(buffer, out, ctk_split_text_chunk(&text, encoding), encoding);
    out = out ? put_chunk(buffer, out, text, encoding) : nullptr;
    return out ? CTK_PUT(out, "\"") : nullptr;
}

char *ctk_put_json_string(struct ctk_buffer *buffer, char *out, ctk_bytes text)
{
    out = ctk_buffer_reserve(buffer, out, 1);
    return out ? put_quoted_text(buffer, out, text, CTK_UTF8) : nullptr;
}

char *ctk_put_hex_chunks(struct ctk_buffer *buffer, char *out, ctk_bytes bytes)
{
    for (size_t offset = 0, size; out && offset < bytes.size; offset += size) {
        size = CTK_MIN(bytes.size - offset, CTK_TEXT_CHUNK_SIZE);
        out = ctk_buffer_drain(buffer, out, 2 * (size + CTK_OPERATION_RESERVE));
        out = out ? ctk_put_hex_bytes(out, (ctk_bytes){bytes.data + offset, size}) : nullptr;
    }
    return out;
}

static char *put_blob(struct ctk_buffer *buffer, char *out, ctk_bytes bytes)
{
    bool has_capacity =
        ctk_buffer_has_capacity(buffer, out, 2 * (bytes.size + CTK_OPERATION_RESERVE));
    out = CTK_PUT(out, "\"");
    out = has_capacity ? ctk_put_hex_bytes(out, bytes) : ctk_put_hex_chunks(buffer, out, bytes);
    return out ? CTK_PUT(out, "\"") : nullptr;
}

char *ctk_put_json_invalid_text(struct ctk_buffer *buffer, char *out, ctk_bytes text,
                                ctk_encoding encoding)
{
    out = ctk_buffer_reserve(buffer, out, CTK_OPERATION_RESERVE);
    out = out ? put_quoted_text(buffer, CTK_PUT(out, "{\"text\":"), text, encoding) : nullptr;
    out = out ? put_blob(buffer, CTK_PUT(out, ",\"hex\":"), text) : nullptr;
    return out ? CTK_PUT(out, "}") : nullptr;
}

CTK_INLINE char *put_validated_text(struct ctk_buffer *buffer, char *out, ctk_bytes text,
                                    ctk_encoding encoding)
{
    return ctk_is_valid_text(text, encoding)
               ? put_quoted_text(buffer, out, text, encoding)
               : ctk_put_json_invalid_text(buffer, out, text, encoding);
}

static char *put_utf16_or_utf32(struct ctk_buffer *buffer, char *out, ctk_value value)
{
    return put_validated_text(buffer, out, ctk_value_bytes(&value),
                              value.field->field_class->encoding);
}

/* The slow path of put_string, for invalid text or a buffer that must grow or drain. */
static CTK_NOINLINE char *put_string_in_chunks(struct ctk_buffer *buffer, char *out, ctk_bytes text,
                                               bool is_label)
{
    text.size = strnlen(text.data, text.size);
    return is_label ? put_quoted_text(buffer, out, text, CTK_UTF8)
                    : put_validated_text(buffer, out, text, CTK_UTF8);
}

/* Writes UTF-8 `text` up to its first null byte. `text` is followed by CTK_BUFFER_PADDING readable
 * bytes. Invalid text becomes an object, unless `is_label` is set. */
CTK_INLINE char *put_string(struct ctk_buffer *buffer, char *out, ctk_bytes text, bool is_label)
{
    if (!ctk_buffer_has_capacity(buffer, out, get_string_reserve(text.size)))
        return put_string_in_chunks(buffer, out, text, is_label);
    char *end = CTK_PUT(out, "\"");
    return ctk_json_try_escape_padded(&end, text)
               ? CTK_PUT(end, "\"")
               : put_string_in_chunks(buffer, out, text, is_label);
}

static CTK_NOINLINE char *put_labels(struct ctk_buffer *buffer, char *out, ctk_value value)
{
    struct ctk_label_set labels;
    if (!ctk_label_set_find(&labels, &value))
        return nullptr;
    for (size_t i = 0; out && i < labels.count; i++) {
        const struct ctk_mapping *label =
            value.field->field_class->mappings->list.items[labels.indices[i]];
        *out = ',';
        out = put_string(buffer, out + (i > 0), (ctk_bytes){label->name, label->name_size}, true);
    }
    ctk_label_set_free(&labels);
    return out;
}

CTK_INLINE char *put_number(char *out, enum opcode opcode, const ctk_value *value,
                            const struct ctk_field_offset *field_offset)
{
    if (opcode == OP_UNSIGNED)
        return ctk_put_unsigned(out, ctk_read_left_aligned_at(value, field_offset) >>
                                         field_offset->shift);
    if (opcode == OP_SIGNED)
        return ctk_put_signed(out, (int64_t)ctk_read_left_aligned_at(value, field_offset) >>
                                       field_offset->shift);
    if (CTK_LIKELY(isfinite(ctk_read_float(value))))
        return ctk_put_float_value(out, value);
    return CTK_PUT(ctk_put_float_value(CTK_PUT(out, "\""), value), "\"");
}

static char *put_non_native(struct ctk_buffer *buffer, char *out, ctk_value value)
{
    out = ctk_buffer_reserve(buffer, out, CTK_NUMBER_TEXT_SIZE + CTK_OPERATION_RESERVE);
    if (!out)
        return nullptr;
    size_t size = ctk_value_digits(&value, out);
    if (out[size - 1] <= '9')
        return out + size;
    /* JSON has no NaN or infinity, so they become strings. */
    memmove(out + 1, out, size);
    *out = '"';
    return CTK_PUT(out + 1 + size, "\"");
}

static CTK_NOINLINE char *put_slow_path_value(struct ctk_buffer *buffer, char *out, ctk_value value)
{
    return (value.field->is_non_native ? put_non_native : put_utf16_or_utf32)(buffer, out, value);
}

static CTK_NOINLINE char *put_array(struct ctk_buffer *buffer, char *out,
                                    const struct ctk_program *program, ctk_value array)
{
    const struct ctk_operation *first_operation = program->operations;
    /* Long arrays usually hold numbers without labels, which bypass the interpreter. */
    bool is_number_array = !first_operation->literal.size && first_operation->opcode <= OP_FLOAT;
    for (size_t i = 0, count = ctk_read_length(&array); out && i < count; i++) {
        out = ctk_buffer_reserve_or_drain(buffer, out, CTK_OPERATION_RESERVE);
        if (!out)
            return nullptr;
        *out = ',';
        out += i > 0;
        ctk_value element = ctk_read_element(&array, i);
        if (is_number_array)
            out =
                put_number(out, first_operation->opcode, &element, &first_operation->field_offset);
        else
            out = ctk_run_json_program(buffer, out, program,
                                       &(ctk_value){nullptr, element.private_data,
                                                    element.private_frame, element.private_offset});
    }
    return out;
}

char *ctk_run_json_program(struct ctk_buffer *buffer, char *out, const struct ctk_program *program,
                           const ctk_value *base)
{
    const ctk_value base_copy = *base;
    size_t reserve_size = program->reserve_size;
    out = ctk_buffer_reserve(buffer, out, reserve_size);
    for (const struct ctk_operation *operation = program->operations; out; operation++) {
        out = ctk_put_literal(out, operation->literal);
        const ctk_value value = ctk_read_descendant(&base_copy, operation->field);
        switch ((enum opcode)operation->opcode) {
        case OP_END:
            return out;
        case OP_UNSIGNED:
            out = put_number(out, OP_UNSIGNED, &value, &operation->field_offset);
            continue;
        case OP_SIGNED:
            out = put_number(out, OP_SIGNED, &value, &operation->field_offset);
            continue;
        case OP_FLOAT:
            out = put_number(out, OP_FLOAT, &value, &operation->field_offset);
            continue;
        case OP_BOOLEAN:
            out = ctk_read_unsigned(&value) ? CTK_PUT(out, "true") : CTK_PUT(out, "false");
            continue;
        case OP_STRING:
            out = put_string(buffer, out, ctk_read_raw_bytes(&value), false);
            break;
        case OP_SLOW_PATH:
            out = put_slow_path_value(buffer, out, ctk_read_descendant(&base_copy, value.field));
            break;
        case OP_BLOB:
            out = put_blob(buffer, out, ctk_read_raw_bytes(&value));
            break;
        case OP_LABELS:
            out = put_labels(buffer, out, ctk_read_descendant(&base_copy, value.field));
            break;
        case OP_ARRAY:
            out = put_array(buffer, out, operation->programs,
                            ctk_read_descendant(&base_copy, value.field));
            break;
        case OP_OPTION: {
            size_t option = ctk_read_option(&value);
            out = option && value.field->kind == CTK_OPTIONAL
                      ? CTK_PUT(out, "null")
                      : ctk_run_json_program(buffer, out, &operation->programs[option], base);
            break;
        }
        default:
            unreachable();
        }
        out = CTK_LIKELY(out) ? ctk_buffer_reserve(buffer, out, reserve_size) : nullptr;
    }
    return nullptr;
}

void ctk_emit_json_string(struct ctk_assembler *assembler, const char *text)
{
    size_t size = strlen(text);
    char *escaped =
        CTK_MUST_NEW(&assembler->cache->scratch_allocator, char, CTK_JSON_MAX_EXPANSION *size + 1);
    *ctk_json_escape_text(escaped, (ctk_bytes){text, size}, CTK_JSON_ESCAPE_DEFAULT) = 0;
    ctk_emit_text(assembler, "\"");
    ctk_emit_text(assembler, escaped);
    ctk_emit_text(assembler, "\"");
}

static void emit_member(struct ctk_assembler *assembler, const char *name,
                        const struct ctk_field *field)
{
    ctk_emit_json_string(assembler, name);
    ctk_emit_text(assembler, ":");
    ctk_emit_json_field(assembler, field);
}

static void emit_structure(struct ctk_assembler *assembler, const struct ctk_field *field)
{
    const char *separator = "";
    ctk_emit_text(assembler, "{");
    for (size_t i = 0; field && i < ctk_get_child_count(field); i++) {
        const struct ctk_field *member = &field->children[i];
        if (!ctk_field_is_shown(member))
            continue;
        ctk_emit_text(assembler, separator);
        separator = ",";
        emit_member(assembler, ctk_field_name(member), member);
    }
    ctk_emit_text(assembler, "}");
}

static void emit_option(struct ctk_assembler *assembler, const struct ctk_field *option)
{
    /* An optional within an optional is wrapped in an object; otherwise null would not identify
     * which of the two is absent. */
    if (option->parent->kind == CTK_OPTIONAL && option->kind != CTK_OPTIONAL) {
        ctk_emit_json_field(assembler, option);
        return;
    }
    const char *name = ctk_field_name(option);
    if (!*name)
        name = ctk_must_format(&assembler->cache->scratch_allocator, "%td",
                               option - option->parent->children);
    ctk_emit_text(assembler, "{");
    emit_member(assembler, name, option);
    ctk_emit_text(assembler, "}");
}

static void emit_integer(struct ctk_assembler *assembler, const struct ctk_field *field)
{
    bool has_labels = field->field_class->mappings != nullptr;
    ctk_emit_text(assembler, has_labels ? "{\"value\":" : "");
    ctk_emit_operation(assembler,
                       field->is_non_native        ? OP_SLOW_PATH
                       : field->kind == CTK_SIGNED ? OP_SIGNED
                                                   : OP_UNSIGNED,
                       field, nullptr);
    if (!has_labels)
        return;
    ctk_emit_text(assembler, field->kind == CTK_BIT_MAP ? ",\"flags\":[" : ",\"labels\":[");
    ctk_emit_operation(assembler, OP_LABELS, field, nullptr);
    ctk_emit_text(assembler, "]}");
}

void ctk_emit_json_field(struct ctk_assembler *assembler, const struct ctk_field *field)
{
    ctk_kind kind = field ? (ctk_kind)field->kind : CTK_STRUCTURE;
    switch (kind) {
    case CTK_UNSIGNED:
    case CTK_SIGNED:
    case CTK_BIT_ARRAY:
    case CTK_BIT_MAP:
        emit_integer(assembler, field);
        break;
    case CTK_BOOLEAN:
        ctk_emit_operation(assembler, OP_BOOLEAN, field, nullptr);
        break;
    case CTK_FLOAT:
        ctk_emit_operation(assembler, field->is_non_native ? OP_SLOW_PATH : OP_FLOAT, field,
                           nullptr);
        break;
    case CTK_STRING:
        ctk_emit_operation(assembler,
                           ctk_field_encoding(field) == CTK_UTF8 ? OP_STRING : OP_SLOW_PATH, field,
                           nullptr);
        break;
    case CTK_BLOB:
        ctk_emit_operation(assembler, OP_BLOB, field, nullptr);
        break;
    case CTK_STRUCTURE:
        emit_structure(assembler, field);
        break;
    case CTK_ARRAY:
        ctk_emit_text(assembler, "[");
        ctk_emit_operation(assembler, OP_ARRAY, field,
                           ctk_compile_children(assembler, field, ctk_emit_json_field));
        ctk_emit_text(assembler, "]");
        break;
    case CTK_OPTIONAL:
    case CTK_VARIANT:
        ctk_emit_operation(assembler, OP_OPTION, field,
                           ctk_compile_children(assembler, field, emit_option));
        break;
    }
}
