/* The out-of-line parts of value.h, and the public accessors of <ctfkit/event.h>. */
#include "decode/value.h"

#include "decode/number.h"
#include "text/unicode.h"

static CTK_NOINLINE uint64_t load_clamped(const struct ctk_field *field, const uint8_t *data,
                                          const uint32_t *slot_table, uint32_t position)
{
    ctk_value value = {field, data, slot_table, 0};
    value.private_offset = position - ctk_get_value_position(&value);
    return ctk_read_nearest_integer(&value);
}

uint64_t ctk_load_left_aligned_general(const struct ctk_field *field, const uint8_t *data,
                                       const uint32_t *slot_table, uint32_t position)
{
    const struct ctk_field_class *number = field->field_class;
    if (number->length_kind == CTK_DELIMITED && !slot_table[field->variable_slot + 3])
        return ctk_load_leb128(field, slot_table);
    if (number->length_kind == CTK_DELIMITED || number->length > 64)
        return load_clamped(field, data, slot_table, position);
    const uint8_t *bytes = data + position / 8;
    unsigned bit_offset = position % 8, shift = field->offset.shift;
    uint64_t left_aligned =
        number->byte_order == CTK_BIG_ENDIAN
            ? (ctk_load_be64(bytes) << bit_offset | (uint64_t)bytes[8] >> (8 - bit_offset)) >>
                  shift << shift
            : (ctk_load_le64(bytes) >> bit_offset | (uint64_t)bytes[8] << (63 - bit_offset) << 1)
                  << shift;
    return number->has_reversed_bits ? ctk_reverse_bits(left_aligned) << shift : left_aligned;
}

size_t ctk_find_null_unit(const uint8_t *bytes, size_t size, size_t unit_size)
{
    typedef uint16_t uint16_vector __attribute__((vector_size(16)));
    typedef uint32_t uint32_vector __attribute__((vector_size(16)));
    for (size_t offset = 0; offset < size; offset += 16) {
        ctk_vector vector = ctk_vector_load(bytes + offset);
        unsigned index =
            ctk_vector_find_first(unit_size == 2 ? (ctk_vector)((uint16_vector)vector == 0)
                                                 : (ctk_vector)((uint32_vector)vector == 0));
        if (index < 16)
            return offset + index + unit_size <= size ? offset + index : size;
    }
    return size;
}

bool ctk_value_is_selected(const ctk_value *value)
{
    /* Test the ancestors first, because the slots of an unselected option are undefined. */
    const struct ctk_field *field = value->field, *parent = field->parent;
    if (!parent || parent->kind == CTK_ARRAY)
        return true;
    ctk_value ancestor = ctk_read_descendant(value, parent);
    return ctk_value_is_selected(&ancestor) &&
           (parent->kind == CTK_STRUCTURE ||
            &parent->children[ctk_read_option(&ancestor)] == field);
}

unsigned ctk_get_value_bit_length(const ctk_value *value)
{
    const struct ctk_field *field = value->field;
    return field->field_class->length_kind == CTK_DELIMITED
               ? 8 * value->private_frame[field->variable_slot]
               : (unsigned)field->field_class->length;
}

bool ctk_has_same_layout(const struct ctk_field *a, const struct ctk_field *b)
{
    bool is_same = a->offset.slot == b->offset.slot && a->offset.bits == b->offset.bits &&
                   a->offset.access == b->offset.access && a->table_depth == b->table_depth &&
                   a->terminator_size == b->terminator_size &&
                   a->variable_slot == b->variable_slot && a->stride == b->stride &&
                   a->field_class->byte_order == b->field_class->byte_order &&
                   a->field_class->has_reversed_bits == b->field_class->has_reversed_bits;
    for (size_t i = 0; is_same && i < ctk_get_child_count(a); i++)
        is_same = ctk_has_same_layout(&a->children[i], &b->children[i]);
    return is_same;
}

const char *ctk_event_path(const ctk_event *event)
{
    return event->packet->path;
}

const ctk_schema *ctk_event_schema(const ctk_event *event)
{
    return event->event_class->stream_class->schema;
}

/* Handles a field of a packet scope or within an option, and any field that `event` lacks. */
static CTK_NOINLINE ctk_value find_indirect_value(const ctk_event *event, const ctk_field *field)
{
    ctk_value absent = {};
    if (!field || field->scope == CTK_EVENT_HEADER)
        return absent;
    const struct ctk_field *root = field;
    for (; root->parent; root = root->parent)
        if (root->parent->kind == CTK_ARRAY)
            return absent;
    if (root != ctk_event_class_scope(event->event_class, field->scope))
        return absent;
    /* The copy of a span's begin event has no packet scopes. */
    if (field->scope <= CTK_PACKET_CONTEXT && !event->packet->scopes[field->scope].field)
        return absent;
    ctk_value value = field->scope <= CTK_PACKET_CONTEXT
                          ? ctk_read_descendant(&event->packet->scopes[field->scope], field)
                          : ctk_read_event_field(event, field);
    return ctk_value_is_selected(&value) ? value : absent;
}

/* Whether `field` belongs to the event's class or stream class, and has only structures above
 * it. */
CTK_INLINE bool is_direct_field(const ctk_event *event, const ctk_field *field)
{
    return field && event->event_class->declaring_classes[field->declaring_class_index] ==
                        field->declaring_class;
}

ctk_value ctk_event_value(const ctk_event *event, const ctk_field *field)
{
    return is_direct_field(event, field) ? ctk_read_event_field(event, field)
                                         : find_indirect_value(event, field);
}

CTK_INLINE uint64_t get_integer(const ctk_value *value)
{
    return value->field && value->field->kind < CTK_FLOAT ? ctk_read_integer(value) : 0;
}

CTK_INLINE double get_double(const ctk_value *value)
{
    /* The test of `access` is redundant, but lets the compiler drop this branch from callers
     * that have excluded CTK_ACCESS_GENERAL. */
    if (value->field && value->field->offset.access == CTK_ACCESS_GENERAL &&
        ctk_needs_wide_read(value))
        return ctk_read_nearest_double(value);
    if (value->field && value->field->kind == CTK_FLOAT)
        return ctk_read_float(value);
    uint64_t bits = get_integer(value);
    return bits && value->field->kind == CTK_SIGNED ? (double)(int64_t)bits : (double)bits;
}

CTK_INLINE ctk_bytes get_bytes(const ctk_value *value)
{
    const struct ctk_field *field = value->field;
    if (!field || (field->kind != CTK_STRING && field->kind != CTK_BLOB))
        return (ctk_bytes){"", 0};
    ctk_bytes bytes = ctk_read_raw_bytes(value);
    if (CTK_UNLIKELY(field->terminator_size > 1))
        return (ctk_bytes){bytes.data, ctk_find_null_unit((const uint8_t *)bytes.data, bytes.size,
                                                          field->terminator_size)};
    if (field->terminator_size) {
        size_t size = ctk_find_null((const uint8_t *)bytes.data, bytes.size);
        bytes.size = CTK_MIN(size, bytes.size);
    }
    return bytes;
}

uint64_t ctk_value_unsigned(const ctk_value *value)
{
    return get_integer(value);
}

int64_t ctk_value_signed(const ctk_value *value)
{
    return (int64_t)get_integer(value);
}

double ctk_value_double(const ctk_value *value)
{
    return get_double(value);
}

ctk_bytes ctk_value_bytes(const ctk_value *value)
{
    return get_bytes(value);
}

size_t ctk_to_utf8(char *out, ctk_bytes text, ctk_encoding encoding)
{
    if (encoding != CTK_UTF8)
        return (size_t)(ctk_convert_to_utf8(out, text, encoding) - out);
    char *end = out;
    for (size_t offset = 0; offset < text.size;) {
        if (CTK_LIKELY(!(text.data[offset] & 0x80))) {
            *end++ = text.data[offset++];
            continue;
        }
        uint32_t code_point;
        size_t size = ctk_utf8_decode(text.data + offset, text.size - offset, &code_point);
        end = ctk_utf8_encode(end, size ? code_point : CTK_REPLACEMENT_CHARACTER);
        offset += size ? size : 1;
    }
    return (size_t)(end - out);
}

/* Defines an accessor whose common case, a direct field, stays in registers and needs no stack
 * frame. */
#define DEFINE_EVENT_READER(type, name, read)                                                      \
    static CTK_NOINLINE type name##_indirect(const ctk_event *event, const ctk_field *field)       \
    {                                                                                              \
        ctk_value value = ctk_event_value(event, field);                                           \
        return read(&value);                                                                       \
    }                                                                                              \
    type name(const ctk_event *event, const ctk_field *field)                                      \
    {                                                                                              \
        if (CTK_UNLIKELY(!is_direct_field(event, field) ||                                         \
                         field->offset.access == CTK_ACCESS_GENERAL))                              \
            return name##_indirect(event, field);                                                  \
        ctk_value value = ctk_read_event_field(event, field);                                      \
        return read(&value);                                                                       \
    }

DEFINE_EVENT_READER(uint64_t, ctk_event_unsigned, get_integer)
DEFINE_EVENT_READER(int64_t, ctk_event_signed, (int64_t)get_integer)
DEFINE_EVENT_READER(double, ctk_event_double, get_double)
DEFINE_EVENT_READER(ctk_bytes, ctk_event_bytes, get_bytes)

CTK_INLINE size_t get_child_count(const ctk_value *value)
{
    if (!value->field)
        return 0;
    switch (value->field->kind) {
    case CTK_ARRAY:
        return ctk_read_length(value);
    case CTK_OPTIONAL:
        return !ctk_read_option(value);
    case CTK_VARIANT:
        return 1;
    default:
        return ctk_get_child_count(value->field);
    }
}

size_t ctk_value_count(const ctk_value *value)
{
    return get_child_count(value);
}

ctk_value ctk_value_child(const ctk_value *value, size_t index)
{
    if (index >= get_child_count(value))
        return (ctk_value){};
    const struct ctk_field *field = value->field;
    if (field->kind == CTK_ARRAY)
        return ctk_read_element(value, index);
    return ctk_read_descendant(
        value, &field->children[field->kind == CTK_VARIANT ? ctk_read_option(value) : index]);
}

size_t ctk_value_integers(const ctk_value *array, const ctk_field *field, size_t first,
                          uint64_t *restrict values, size_t capacity)
{
    const struct ctk_field *ancestor = field && field->kind < CTK_FLOAT ? field->parent : nullptr;
    while (ancestor && ancestor->kind == CTK_STRUCTURE)
        ancestor = ancestor->parent;
    if (!ancestor || ancestor != array->field || ancestor->kind != CTK_ARRAY)
        return 0;
    size_t length = ctk_read_length(array),
           count = CTK_MIN(length - CTK_MIN(first, length), capacity);
    for (size_t i = 0; i < count; i++) {
        ctk_value value = ctk_read_element(array, first + i);
        value.field = field;
        values[i] = ctk_read_integer(&value);
    }
    return count;
}

size_t ctk_value_labels(const ctk_value *value, uint32_t *labels, size_t capacity)
{
    const struct ctk_mappings *mappings =
        value->field ? value->field->field_class->mappings : nullptr;
    if (!mappings)
        return 0;
    if (ctk_needs_wide_read(value))
        return ctk_read_wide_labels(value, labels, capacity);
    uint64_t bits = ctk_read_integer(value);
    if (value->field->kind != CTK_BIT_MAP)
        return ctk_find_range_sets(&mappings->index, bits, labels, capacity);
    size_t count = 0;
    for (size_t i = 0; i < mappings->list.count && count < capacity; i++)
        if (bits & mappings->list.items[i]->flag_mask)
            labels[count++] = (uint32_t)i;
    return count;
}
