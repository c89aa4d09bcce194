#include "diagnose/dump.h"

#include "text/unicode.h"

constexpr size_t MAX_PRINTED_BYTES = 8;
constexpr size_t MAX_PRINTED_ELEMENTS = 32;
constexpr size_t MAX_PRINTED_STRING_SIZE = 64;
constexpr size_t PATH_SIZE = 256;

struct dump {
    FILE *out;
    const struct ctk_decoder *decoder;
    uint64_t file_offset; /* of the decoder's data */
    uint64_t position;    /* the bit after the last row, in the decoder's data */
    bool is_suppressed;   /* within an array element beyond MAX_PRINTED_ELEMENTS */
    char path[PATH_SIZE]; /* of the current field */
};

static void print_row(struct dump *dump, uint64_t start_bit, uint64_t bit_count, const char *name,
                      const char *value)
{
    dump->position = start_bit + bit_count;
    if (dump->is_suppressed)
        return;
    char hex[3 * MAX_PRINTED_BYTES + 3] = "", *hex_end = hex, printable[2 * PATH_SIZE];
    uint64_t end_byte = (CTK_MIN(start_bit + bit_count, dump->decoder->limit) + 7) / 8;
    for (uint64_t i = start_bit / 8; i < end_byte && i < start_bit / 8 + MAX_PRINTED_BYTES; i++)
        hex_end += sprintf(hex_end, "%02x ", dump->decoder->data[i]);
    if (end_byte > start_bit / 8 + MAX_PRINTED_BYTES)
        memcpy(hex_end, "..", 3);
    ctk_printable(printable, sizeof printable, name);
    fprintf(dump->out, "%10" PRIu64 ".%u %6" PRIu64 "  %-26s  %s%s%s\n",
            dump->file_offset + start_bit / 8, (unsigned)(start_bit % 8), bit_count, hex, printable,
            *value ? " = " : "", value);
}

static void print_padding(struct dump *dump, uint64_t start_bit)
{
    if (start_bit > dump->position)
        print_row(dump, dump->position, start_bit - dump->position, "(padding)", "");
}

static void format_string(char *unescaped, size_t size, const ctk_value *value)
{
    ctk_bytes bytes = ctk_value_bytes(value);
    ctk_encoding encoding = ctk_field_encoding(value->field);
    size_t printed_size = CTK_MIN(bytes.size, MAX_PRINTED_STRING_SIZE);
    char utf8[2 * MAX_PRINTED_STRING_SIZE + 5] = "";
    if (encoding == CTK_UTF8)
        memcpy(utf8, bytes.data, printed_size);
    else
        ctk_convert_to_utf8(utf8, (ctk_bytes){bytes.data, printed_size}, encoding);
    snprintf(unescaped, size, "\"%s\"%s", utf8, printed_size < bytes.size ? "..." : "");
}

static void format_value(char *unescaped, size_t size, const ctk_value *value)
{
    const struct ctk_field *field = value->field;
    uint32_t label;
    const char *name = ctk_value_labels(value, &label, 1) ? ctk_field_label(field, label) : "";
    const char *separator = *name ? " " : "";
    uint64_t number = ctk_value_unsigned(value);
    if (field->kind == CTK_STRING)
        format_string(unescaped, size, value);
    else if (field->kind == CTK_BLOB)
        snprintf(unescaped, size, "%s",
                 ctk_format_quantity(ctk_value_bytes(value).size, "byte").text);
    else if (ctk_value_is_wide(value))
        snprintf(unescaped + ctk_value_digits(value, unescaped), size - CTK_NUMBER_TEXT_SIZE,
                 "%s%s", separator, name);
    else if (field->kind == CTK_FLOAT)
        snprintf(unescaped, size, field->offset.shift ? "%.9g" : "%.17g", ctk_value_double(value));
    else if (field->kind == CTK_SIGNED || number < 10)
        snprintf(unescaped, size, "%" PRId64 "%s%s", (int64_t)number, separator, name);
    else
        snprintf(unescaped, size, "%" PRIu64 " (0x%" PRIx64 ")%s%s", number, number, separator,
                 name);
}

static CTK_NOINLINE void print_leaf(struct dump *dump, const ctk_value *value)
{
    const struct ctk_field_class *field_class = value->field->field_class;
    uint64_t start_bit = ctk_get_value_position(value), bit_count;
    if (value->field->kind <= CTK_FLOAT)
        bit_count = ctk_get_value_bit_length(value);
    else
        bit_count = 8 * (uint64_t)ctk_read_raw_bytes(value).size +
                    (field_class->length_kind == CTK_DELIMITED ? field_class->minimum_bits : 0);
    char unescaped[CTK_NUMBER_TEXT_SIZE + 4 * MAX_PRINTED_STRING_SIZE], text[4 * sizeof unescaped];
    *unescaped = 0;
    if (!dump->is_suppressed)
        format_value(unescaped, sizeof unescaped, value);
    ctk_printable(text, sizeof text, unescaped);
    print_padding(dump, start_bit);
    print_row(dump, start_bit, bit_count, dump->path, text);
}

static void print_decode_error(struct dump *dump, const ctk_value *value)
{
    const struct ctk_decoder *decoder = dump->decoder;
    bool is_byte_order_error = decoder->error.kind == CTK_DECODE_BYTE_ORDER_CHANGE;
    uint64_t start_bit = CTK_MIN(
        is_byte_order_error ? dump->position : ctk_get_value_position(value), decoder->limit);
    dump->is_suppressed = false;
    print_padding(dump, start_bit);
    print_row(dump, start_bit, CTK_MIN(decoder->limit - start_bit, UINT64_C(8) * MAX_PRINTED_BYTES),
              dump->path, "<decoding fails here>");
}

/* Prints `value` and its descendants. Returns false after printing the field of the decode error.
 */
static bool dump_value(struct dump *dump, const ctk_value *value)
{
    if (ctk_is_decode_error_at(dump->decoder, value)) {
        print_decode_error(dump, value);
        return false;
    }
    if (value->field->kind <= CTK_BLOB)
        print_leaf(dump, value);
    size_t path_length = strlen(dump->path), count = ctk_value_count(value);
    bool is_array = value->field->kind == CTK_ARRAY, was_suppressed = dump->is_suppressed;
    for (size_t i = 0; i < count; i++) {
        ctk_value child = ctk_value_child(value, i);
        const char *name = ctk_field_name(child.field);
        if (is_array && i == MAX_PRINTED_ELEMENTS && !was_suppressed)
            fprintf(dump->out, "%49s(%s more)\n", "",
                    ctk_format_quantity(count - i, "element").text);
        dump->is_suppressed = was_suppressed || (is_array && i >= MAX_PRINTED_ELEMENTS);
        if (is_array)
            snprintf(dump->path + path_length, PATH_SIZE - path_length, "[%zu]", i);
        else
            snprintf(dump->path + path_length, PATH_SIZE - path_length, "%s%s", *name ? "." : "",
                     name);
        if (!dump_value(dump, &child))
            return false;
    }
    dump->is_suppressed = was_suppressed;
    return true;
}

void ctk_dump_scopes(FILE *out, const struct ctk_decoder *decoder, ctk_scope first_scope,
                     ctk_scope last_scope, uint64_t file_offset, uint64_t start_bit)
{
    struct dump dump = {
        .out = out, .decoder = decoder, .file_offset = file_offset, .position = start_bit};
    fprintf(out, "%12s %6s  %-26s  %s\n", "byte.bit", "bits", "bytes", "field");
    for (ctk_scope scope = first_scope; scope <= last_scope; scope++) {
        snprintf(dump.path, PATH_SIZE, "%s", ctk_scope_names[scope]);
        if (decoder->scopes[scope].field && !dump_value(&dump, &decoder->scopes[scope]))
            return;
    }
}
