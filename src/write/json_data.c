#include "write/json_data.h"

#include "base/error.h"
#include "encode/encoder.h"
#include "text/suggest.h"
#include "text/unicode.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

struct read_context {
    struct ctk_datum_list *data;
    const struct ctk_jump_allocator *allocator;
    const char *key;
    ctk_error *error;
    bool is_dry_run; /* the data is not encoded, so deferred arrays are validated at once */
};

/* Sets an error that names the path of `field`. Always returns false. */
static CTK_PRINTF(3) bool fail_at_field(const struct read_context *context,
                                        const struct ctk_field *field, const char *format, ...)
{
    char message[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return !ctk_fail(context->error, CTK_ERR_ARGUMENT, "%s%s: %s", context->key,
                     ctk_get_field_path(field).text + strlen(ctk_scope_names[field->scope]),
                     message);
}

static bool fail_unexpected_value(const struct read_context *context, const struct ctk_field *field,
                                  const char *expected_description, const struct ctk_json *value)
{
    const char *quote = value->type == CTK_JSON_STRING ? "\"" : "";
    return fail_at_field(context, field, "expected %s, not %s%.60s%s", expected_description, quote,
                         value->type == CTK_JSON_ARRAY    ? "an array"
                         : value->type == CTK_JSON_OBJECT ? "an object"
                                                          : value->text,
                         quote);
}

bool ctk_parse_json_integer(const struct ctk_json *value, struct ctk_integer *integer)
{
    if (value->type != CTK_JSON_NUMBER)
        return false;
    bool has_minus = value->text[0] == '-';
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(value->text + has_minus, &end, 10);
    *integer = (struct ctk_integer){has_minus ? -magnitude : magnitude, has_minus && magnitude};
    /* Spreadsheets and data frames write 5 as 5.0. */
    end += *end == '.' ? 1 + strspn(end + 1, "0") : 0;
    return !*end && !errno && (!has_minus || magnitude <= CTK_SIGN_BIAS);
}

static bool read_integer(const struct read_context *context, const struct ctk_json *value,
                         const struct ctk_field *field)
{
    const struct ctk_mappings *mappings = field->field_class->mappings;
    const struct ctk_json *inner = mappings ? ctk_json_get_member(value, "value") : nullptr;
    const struct ctk_mapping *label =
        mappings && value->type == CTK_JSON_STRING && field->kind != CTK_BIT_MAP
            ? ctk_map_find(&mappings->by_name, value->text, value->size)
            : nullptr;
    struct ctk_integer integer = {value->text[0] == 't', false};
    if (label && (label->ranges.count > 1 ||
                  ctk_integer_compare(label->ranges.items->lower, label->ranges.items->upper)))
        return fail_at_field(context, field, "`%s` stands for several values; give the number",
                             label->name);
    inner = inner ? inner : value;
    if (ctk_field_may_be_wide(field) && inner->type == CTK_JSON_NUMBER) {
        ctk_datum_list_append(context->data, ctk_number_digits(inner->text));
        return true;
    }
    if (label)
        integer = label->ranges.items->lower;
    else if (!(field->kind == CTK_BOOLEAN && value->type == CTK_JSON_BOOLEAN) &&
             !ctk_parse_json_integer(inner, &integer))
        return fail_unexpected_value(context, field,
                                     field->kind == CTK_BOOLEAN ? "true or false"
                                     : mappings                 ? "an integer or a label"
                                     : field->is_non_native     ? "an integer"
                                                                : "an integer of up to 64 bits",
                                     inner);
    ctk_datum_list_append(context->data, integer.is_negative ? ctk_signed((int64_t)integer.bits)
                                                             : ctk_unsigned(integer.bits));
    return true;
}

static bool read_float(const struct read_context *context, const struct ctk_json *value,
                       const struct ctk_field *field)
{
    bool is_special = value->type == CTK_JSON_STRING &&
                      (strcmp(value->text, "NaN") == 0 ||
                       strcmp(value->text + (value->text[0] == '-'), "Infinity") == 0);
    if (value->type != CTK_JSON_NUMBER && !is_special)
        return fail_unexpected_value(context, field, "a number", value);
    if (field->is_non_native) {
        ctk_datum_list_append(context->data, ctk_number_digits(value->text));
        return true;
    }
    /* The application's locale may have another decimal point. Creating the C locale is free. */
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
    double number = field->offset.shift ? strtof_l(value->text, nullptr, c_locale)
                                        : strtod_l(value->text, nullptr, c_locale);
    freelocale(c_locale);
    if (isinf(number) && !is_special)
        return fail_at_field(context, field, "%.60s is too large for %u bits", value->text,
                             ctk_field_bits(field));
    ctk_datum_list_append(context->data, ctk_double(number));
    return true;
}

/* `text` is valid UTF-8. */
static ctk_datum encode_code_units(const struct read_context *context, const struct ctk_json *text,
                                   ctk_encoding encoding)
{
    size_t unit_size = ctk_get_code_unit_size(encoding);
    uint8_t *units = CTK_MUST_NEW(context->allocator, uint8_t, 4 * text->size), *out = units;
    for (size_t offset = 0, length; offset < text->size; offset += length) {
        uint32_t parts[2];
        length = ctk_utf8_decode(text->text + offset, text->size - offset, parts);
        bool is_surrogate_pair = unit_size == 2 && parts[0] > 0xffff;
        parts[1] = 0xdc00 | (parts[0] & 0x3ff);
        parts[0] = is_surrogate_pair ? 0xd800 | (parts[0] - 0x10000) >> 10 : parts[0];
        for (size_t i = 0; i < (is_surrogate_pair ? 2 : 1) * unit_size; i++)
            *out++ = (uint8_t)(parts[i / unit_size] >> 8 * (ctk_is_big_endian(encoding)
                                                                ? unit_size - 1 - i % unit_size
                                                                : i % unit_size));
    }
    return ctk_sized(units, (size_t)(out - units));
}

static bool read_bytes(const struct read_context *context, const struct ctk_json *value,
                       const struct ctk_field *field)
{
    ctk_encoding encoding = field->field_class->encoding;
    if (field->kind == CTK_STRING && value->type == CTK_JSON_STRING) {
        if (encoding != CTK_UTF8 &&
            !ctk_is_valid_text((ctk_bytes){value->text, value->size}, CTK_UTF8))
            return fail_at_field(context, field,
                                 "the string is invalid UTF-8, such as an encoded surrogate");
        ctk_datum_list_append(context->data, encoding == CTK_UTF8
                                                 ? ctk_sized(value->text, value->size)
                                                 : encode_code_units(context, value, encoding));
        return true;
    }
    const struct ctk_json *hex =
        field->kind == CTK_BLOB ? value : ctk_json_get_member(value, "hex");
    if (!hex || hex->type != CTK_JSON_STRING || hex->size % 2 ||
        strspn(hex->text, "0123456789abcdefABCDEF") != hex->size)
        return fail_unexpected_value(
            context, field, hex ? "pairs of hexadecimal digits" : "a string", hex ? hex : value);
    uint8_t *bytes = CTK_MUST_NEW(context->allocator, uint8_t, hex->size / 2);
    for (size_t i = 0; i < hex->size; i++)
        bytes[i / 2] =
            (uint8_t)(bytes[i / 2] << 4 | ((hex->text[i] & 15) + (hex->text[i] > '9' ? 9 : 0)));
    ctk_datum_list_append(context->data, ctk_sized(bytes, hex->size / 2));
    return true;
}

static bool read_value(const struct read_context *context, const struct ctk_json *value,
                       const struct ctk_field *field);

static bool fail_unknown_key(const struct read_context *context, const struct ctk_field *compound,
                             const char *key)
{
    struct ctk_suggestion suggestion = {.name = key};
    for (size_t i = 0; i < ctk_get_child_count(compound); i++)
        if (ctk_field_is_shown(&compound->children[i]))
            ctk_suggestion_add_candidate(&suggestion, ctk_field_name(&compound->children[i]));
    return fail_at_field(context, compound, "it has no %s `%s`%s",
                         compound->kind == CTK_VARIANT ? "option" : "field", key, suggestion.text);
}

/* The writer fills in fields with roles, and unnamed bit fields are zero. */
static bool read_structure(const struct read_context *context, const struct ctk_json *object,
                           const struct ctk_field *structure)
{
    if (object && object->type != CTK_JSON_OBJECT)
        return fail_unexpected_value(context, structure, "an object", object);
    size_t count = ctk_get_child_count(structure), next = 0;
    const struct ctk_json **values =
        CTK_MUST_NEW(context->allocator, const struct ctk_json *, count);
    for (const struct ctk_json *value = object ? object->first : nullptr; value;
         value = value->next) {
        bool is_in_order =
            next < count && strcmp(ctk_field_name(&structure->children[next]), value->key) == 0;
        const struct ctk_field *member =
            is_in_order ? &structure->children[next] : ctk_find_child(structure, value->key);
        if (!member || member->roles)
            return fail_unknown_key(context, structure, value->key);
        next = (size_t)(member - structure->children);
        if (values[next])
            return fail_at_field(context, member, "it is given twice");
        values[next++] = value;
    }
    for (size_t i = 0; i < count; i++) {
        const struct ctk_field *member = &structure->children[i];
        if (values[i]
                ? !read_value(context, values[i], member)
                : ctk_field_is_shown(member) && !fail_at_field(context, member, "it is missing"))
            return false;
        if (!values[i] && !member->subtree_roles && member->kind < CTK_FLOAT)
            ctk_datum_list_append(context->data, ctk_unsigned(0));
    }
    return true;
}

static bool read_variant(const struct read_context *context, const struct ctk_json *value,
                         const struct ctk_field *variant)
{
    if (value->type != CTK_JSON_OBJECT || value->size != 1)
        return fail_unexpected_value(context, variant, "an object with one option", value);
    const char *key = value->first->key;
    char *end;
    unsigned long index = strtoul(key, &end, 10);
    const struct ctk_field *option = ctk_find_child(variant, key);
    if (!option && (*end || end == key || index >= ctk_get_child_count(variant)))
        return fail_unknown_key(context, variant, key);
    option = option ? option : &variant->children[index];
    ctk_datum_list_append(context->data, ctk_option((size_t)(option - variant->children)));
    return read_value(context, value->first, option);
}

struct array_generator {
    struct ctk_element_generator base;
    const struct ctk_json *array; /* deferred */
    const struct ctk_field *element;
    const char *key;
};

/* One pass over a deferred array. */
struct element_reader {
    struct read_context context;
    const struct ctk_field *element;
    struct ctk_element_writer *writer; /* null in a dry run */
    size_t pending_count;              /* elements in `context.data` */
};

static bool append_element(void *argument, const struct ctk_json *element)
{
    const struct element_reader *reader = argument;
    return read_value(&reader->context, element, reader->element);
}

static bool flush_elements(struct element_reader *reader)
{
    struct ctk_datum_list *data = reader->context.data;
    if (data->out_of_memory)
        return !ctk_fail_memory(reader->context.error);
    if (reader->writer && !ctk_write_elements(reader->writer, data->list.items, data->list.count,
                                              reader->pending_count))
        return false;
    reader->pending_count = 0;
    ctk_datum_list_clear(data);
    ctk_arena_reset(reader->context.allocator->arena);
    return true;
}

static bool write_element(void *argument, const struct ctk_json *element)
{
    struct element_reader *reader = argument;
    reader->pending_count++;
    return append_element(reader, element) &&
           (CTK_MAX(reader->pending_count, reader->context.data->list.count) <
                CTK_ELEMENT_BATCH_SIZE ||
            flush_elements(reader));
}

static bool write_all_elements(struct element_reader *reader,
                               const struct ctk_jump_allocator *parser_allocator,
                               const struct ctk_json *array)
{
    if (setjmp(*parser_allocator->target))
        return !ctk_fail_memory(reader->context.error);
    return ctk_json_visit_elements(parser_allocator, reader->context.allocator, array,
                                   write_element, reader) &&
           flush_elements(reader);
}

/* Only validates the elements if `writer` is null. */
static bool generate_elements(const struct ctk_element_generator *base,
                              struct ctk_element_writer *writer, ctk_error *error)
{
    const struct array_generator *generator = (const struct array_generator *)base;
    jmp_buf error_jump;
    struct ctk_arena parser_arena = {}, element_arena = {};
    struct ctk_jump_allocator parser_allocator = {&parser_arena, &error_jump};
    struct ctk_jump_allocator element_allocator = {&element_arena, &error_jump};
    struct ctk_datum_list batch = {};
    struct element_reader reader = {
        {&batch, &element_allocator, generator->key, error, !writer}, generator->element, writer};
    bool is_written = write_all_elements(&reader, &parser_allocator, generator->array);
    ctk_datum_list_free(&batch);
    ctk_arena_free(&element_arena);
    ctk_arena_free(&parser_arena);
    return is_written;
}

static bool read_deferred_array(const struct read_context *context, const struct ctk_json *array,
                                const struct ctk_field *element)
{
    if (element->scope == CTK_PACKET_CONTEXT)
        return ctk_json_visit_elements(context->allocator, context->allocator, array,
                                       append_element, &(struct element_reader){*context, element});
    struct array_generator *generator = CTK_MUST_NEW(context->allocator, struct array_generator, 1);
    *generator = (struct array_generator){{generate_elements}, array, element, context->key};
    ctk_datum_list_append(context->data, ctk_generate_elements(&generator->base));
    return !context->is_dry_run || generate_elements(&generator->base, nullptr, context->error);
}

static bool read_value(const struct read_context *context, const struct ctk_json *value,
                       const struct ctk_field *field)
{
    if (field->kind <= CTK_BLOB)
        return (field->kind < CTK_FLOAT    ? read_integer
                : field->kind == CTK_FLOAT ? read_float
                                           : read_bytes)(context, value, field);
    if (field->kind == CTK_STRUCTURE)
        return read_structure(context, value, field);
    if (field->kind == CTK_VARIANT)
        return read_variant(context, value, field);
    if (field->kind == CTK_OPTIONAL) {
        bool is_present = value->type != CTK_JSON_NULL;
        const struct ctk_json *inner =
            field->children->kind == CTK_OPTIONAL ? ctk_json_get_member(value, "0") : value;
        ctk_datum_list_append(context->data, ctk_items(is_present));
        return !is_present ||
               (inner ? read_value(context, inner, field->children)
                      : fail_unexpected_value(context, field, "null or {\"0\": value}", value));
    }
    if (value->type != CTK_JSON_ARRAY)
        return fail_unexpected_value(context, field, "an array", value);
    ctk_datum_list_append(context->data, ctk_items(value->size));
    if (ctk_json_is_deferred(value))
        return read_deferred_array(context, value, field->children);
    for (value = value->first; value; value = value->next)
        if (!read_value(context, value, field->children))
            return false;
    return true;
}

bool ctk_append_json_scope(struct ctk_datum_list *data, const struct ctk_jump_allocator *allocator,
                           const char *key, const struct ctk_json *value,
                           const struct ctk_field *root, bool is_dry_run, ctk_error *error)
{
    value = value && value->type != CTK_JSON_NULL ? value : nullptr;
    if (!root)
        return !value || (value->type == CTK_JSON_OBJECT && !value->size) ||
               !ctk_fail(error, CTK_ERR_ARGUMENT, "%s: the metadata gives this event none", key);
    return read_structure(&(struct read_context){data, allocator, key, error, is_dry_run}, value,
                          root) &&
           (!data->out_of_memory || !ctk_fail_memory(error));
}
