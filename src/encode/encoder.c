/* Walks the field tree in data order, and consumes one datum for each number, string, blob,
 * array, variant and optional. A field that starts a run reserves the whole run, so the run's
 * other fields are stored without a capacity check. */
#include "encode/encoder.h"

#include "decode/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The context that, with a field's offset, gives its position. */
struct write_position {
    size_t table_index; /* of its slot table, in `decoder.slots` */
    uint32_t offset;    /* of the enclosing fixed-size element from element 0, in bits */
};

bool ctk_encoder_grow(struct ctk_encoder *encoder, uint64_t end)
{
    if (end / 8 > CTK_MAX_EVENT_SIZE)
        return !ctk_fail(encoder->error, CTK_ERR_ARGUMENT,
                         "the event is larger than the limit of %u MiB", CTK_MAX_EVENT_SIZE >> 20);
    size_t old_capacity = encoder->capacity;
    if (!ctk_grow_array(nullptr, &encoder->bytes, &encoder->capacity,
                        (size_t)(end / 8) + CTK_BUFFER_PADDING, 1))
        return !ctk_fail_memory(encoder->error);
    memset(encoder->bytes + old_capacity, 0, encoder->capacity - old_capacity);
    encoder->decoder.data = encoder->bytes;
    for (ctk_scope scope = 0; scope <= CTK_EVENT_HEADER; scope++)
        encoder->decoder.scopes[scope].private_data = encoder->bytes;
    return true;
}

void ctk_encoder_rewind(struct ctk_encoder *encoder, struct ctk_encoder_state state)
{
    if (!encoder->bytes)
        return;
    size_t first_byte = (size_t)state.position / 8;
    memset(encoder->bytes + first_byte, 0, (size_t)encoder->position / 8 + 1 - first_byte);
    encoder->bytes[first_byte] = state.byte;
    encoder->position = state.position;
}

void ctk_encoder_free(struct ctk_encoder *encoder)
{
    free(encoder->bytes);
    for (size_t i = 0; i < CTK_COUNT(encoder->slots); i++)
        free(encoder->slots[i].items);
    *encoder = (struct ctk_encoder){};
}

/* Sets `encoder->error` to a message that starts with the path of `field`, and returns false. */
static CTK_NOINLINE CTK_PRINTF(3) bool fail_field(const struct ctk_encoder *encoder,
                                                  const struct ctk_field *field, const char *format,
                                                  ...)
{
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return !ctk_fail(encoder->error, CTK_ERR_ARGUMENT, "%s: %s", ctk_get_field_path(field).text,
                     reason);
}

static bool needs_datum(const struct ctk_field *field)
{
    return field->scope != CTK_PACKET_HEADER && field->scope != CTK_EVENT_HEADER;
}

CTK_INLINE bool is_next_datum_kind(const struct ctk_encoder *encoder, enum ctk_datum_kind min_kind,
                                   enum ctk_datum_kind max_kind)
{
    return encoder->next < encoder->end && encoder->next->kind >= min_kind &&
           encoder->next->kind <= max_kind;
}

/* Consumes and returns the next datum if its kind is from `min_kind` to `max_kind`. Otherwise
 * sets an error that names the `expected` input, and returns null. */
CTK_INLINE const ctk_datum *consume_datum(struct ctk_encoder *encoder,
                                          const struct ctk_field *field,
                                          enum ctk_datum_kind min_kind,
                                          enum ctk_datum_kind max_kind, const char *expected)
{
    if (CTK_LIKELY(is_next_datum_kind(encoder, min_kind, max_kind)))
        return encoder->next++;
    fail_field(encoder, field,
               encoder->next < encoder->end ? "expected %s" : "expected %s, but no data remain",
               expected);
    return nullptr;
}

/* Aligns the position, records it in the run's slot, and advances past the whole run. */
CTK_INLINE bool start_run(struct ctk_encoder *encoder, const struct ctk_decode_op *op,
                          size_t table_index)
{
    uint64_t start = encoder->position + (-encoder->position & op->alignment_mask);
    encoder->decoder.slots->items[table_index + op->run_slot] = (uint32_t)start;
    return ctk_encoder_advance(encoder, start + op->run_bits);
}

CTK_INLINE uint32_t get_field_position(const struct ctk_encoder *encoder,
                                       const struct ctk_field *field, struct write_position target)
{
    return encoder->decoder.slots->items[target.table_index + field->offset.slot] +
           field->offset.bits + target.offset;
}

static CTK_NOINLINE bool fail_integer_range(const struct ctk_encoder *encoder,
                                            const struct ctk_field *field, struct ctk_integer value)
{
    unsigned length = ctk_field_bits(field);
    bool is_signed = field->kind == CTK_SIGNED;
    uint64_t max_value = ctk_make_mask(length - is_signed);
    struct ctk_integer min_value = {is_signed ? ~max_value : 0, is_signed};
    return fail_field(encoder, field, "%s is outside the range %s to %" PRIu64,
                      ctk_format_integer(value).text, ctk_format_integer(min_value).text,
                      max_value);
}

/* Returns the value of a field that consumes no datum. Timestamps and counters wrap to the
 * field's width; other values must fit it. */
static uint64_t get_implicit_value(const struct ctk_encoder *encoder, const struct ctk_field *field)
{
    const unsigned wrapping_roles = CTK_ROLE(TIMESTAMP) | CTK_ROLE(END_TIMESTAMP) |
                                    CTK_ROLE(DISCARDED_EVENTS) | CTK_ROLE(SEQUENCE_NUMBER);
    if (field == encoder->selector)
        return encoder->selector_value;
    uint64_t value = field->roles ? encoder->roles->values[__builtin_ctz(field->roles)] : 0;
    return field->roles & wrapping_roles ? value & ctk_make_mask(ctk_field_bits(field)) : value;
}

/* `length` is the bit count that the value needs. */
static bool store_leb128(struct ctk_encoder *encoder, const struct ctk_field *field,
                         struct write_position target, const struct ctk_bits *bits, unsigned length)
{
    /* A packet context is encoded again once its sizes are known, and must keep its size. Its
     * fields with roles therefore take the maximum of 10 bytes. */
    unsigned size = field->roles && field->scope == CTK_PACKET_CONTEXT ? 10 : (length + 6) / 7;
    uint64_t start = encoder->position / 8, word = ctk_load_le64(bits->bytes);
    if (!ctk_encoder_advance(encoder, encoder->position + 8 * size))
        return false;
    for (unsigned i = 0; i < size; i++)
        encoder->bytes[start + i] =
            (uint8_t)(ctk_bits_get(bits, 7 * i, 7) | (i + 1 < size ? 0x80 : 0));
    uint32_t *slots = encoder->decoder.slots->items + target.table_index + field->variable_slot;
    slots[0] = size;
    slots[1] = (uint32_t)word;
    slots[2] = (uint32_t)(word >> 32);
    slots[3] = length > 64 ? length : 0;
    return true;
}

/* Stores the low 64 - `shift` bits of `bits`, in the byte order and bit order of `number`. */
CTK_INLINE void store_limb(struct ctk_encoder *encoder, const struct ctk_field_class *number,
                           uint32_t position, uint64_t bits, unsigned shift)
{
    bits = CTK_UNLIKELY(number->has_reversed_bits) ? ctk_reverse_bits(bits) >> shift
                                                   : bits << shift >> shift;
    ctk_store_bits(encoder->bytes, position, bits, 64 - shift,
                   number->byte_order == CTK_BIG_ENDIAN);
}

CTK_INLINE bool store_number(struct ctk_encoder *encoder, const struct ctk_field *field,
                             struct write_position target, uint64_t bits)
{
    store_limb(encoder, field->field_class, get_field_position(encoder, field, target), bits,
               field->offset.shift);
    return true;
}

static bool fail_number_size(const struct ctk_encoder *encoder, const struct ctk_field *field)
{
    unsigned length = (unsigned)field->field_class->length;
    return fail_field(encoder, field, "the number doesn't fit %s%s",
                      ctk_format_quantity(length ? length : CTK_MAX_NUMBER_BITS, "bit").text,
                      field->kind == CTK_UNSIGNED ? " without a sign" : "");
}

/* Stores a number of any width, or fails if it does not fit the field. */
static bool store_wide_number(struct ctk_encoder *encoder, const struct ctk_field *field,
                              struct write_position target, const struct ctk_bits *bits)
{
    const struct ctk_field_class *number = field->field_class;
    unsigned length = (unsigned)number->length,
             required_bits = ctk_bits_get_min_length(bits, field->kind == CTK_SIGNED);
    if (required_bits > (length ? length : CTK_MAX_NUMBER_BITS))
        return fail_number_size(encoder, field);
    for (unsigned offset = 0, count; offset < length; offset += count) {
        count = CTK_MIN(length - offset, CTK_MAX_BIT_FIELD_LENGTH);
        store_limb(encoder, number, get_field_position(encoder, field, target) + offset,
                   ctk_bits_get(bits, ctk_get_limb_bit_index(number, offset, count), count),
                   64 - count);
    }
    return length || store_leb128(encoder, field, target, bits, required_bits);
}

static bool store_real(struct ctk_encoder *encoder, const struct ctk_field *field,
                       struct write_position target, struct ctk_wide *real)
{
    struct ctk_bits bits;
    return ctk_wide_round_to_float(real, &bits, ctk_field_bits(field))
               ? store_wide_number(encoder, field, target, &bits)
               : fail_number_size(encoder, field);
}

/* Encodes a datum from ctk_number_bits or ctk_number_digits, and fails for any other. */
static CTK_NOINLINE bool encode_wide_datum(struct ctk_encoder *encoder,
                                           const struct ctk_field *field,
                                           struct write_position target)
{
    bool is_float = field->kind == CTK_FLOAT;
    const ctk_datum *datum = consume_datum(encoder, field, CTK_DATUM_BITS, CTK_DATUM_DIGITS,
                                           is_float ? "a floating point number" : "an integer");
    if (!datum)
        return false;
    size_t size = (size_t)datum->bits;
    struct ctk_bits bits = {};
    struct ctk_wide real;
    if (datum->kind == CTK_DATUM_BITS) {
        if (!size || size > CTK_MAX_NUMBER_SIZE || (is_float && 8 * size != ctk_field_bits(field)))
            return fail_field(encoder, field, "a number of %s is an invalid size for this field",
                              ctk_format_quantity(size, "byte").text);
        memcpy(bits.bytes, datum->bytes, size);
        ctk_bits_extend(&bits, 8 * (unsigned)size, field->kind == CTK_SIGNED);
    } else if (is_float ? !ctk_parse_wide_real(&real, datum->bytes, size)
                        : !ctk_parse_wide_integer(&bits, datum->bytes, size)) {
        return fail_field(encoder, field, "expected %s of up to %s, not %.*s%s",
                          is_float ? "a number" : "an integer",
                          ctk_format_quantity(is_float ? 128 : CTK_MAX_NUMBER_BITS, "bit").text,
                          (int)CTK_MIN(size, 60), (const char *)datum->bytes,
                          size > 60 ? "..." : "");
    } else if (is_float) {
        return store_real(encoder, field, target, &real);
    }
    return store_wide_number(encoder, field, target, &bits);
}

/* `word` holds the bits of a double if `field` is a float, and otherwise an integer. */
static CTK_NOINLINE bool encode_non_native(struct ctk_encoder *encoder,
                                           const struct ctk_field *field,
                                           struct write_position target, uint64_t word,
                                           bool is_negative)
{
    struct ctk_bits bits;
    struct ctk_wide real;
    bool is_signed = field->kind == CTK_SIGNED;
    is_negative |= field == encoder->selector && is_signed && word >> 63;
    uint64_t sign = -(uint64_t)is_negative;
    /* A LEB128 value from one word needs at most 70 bits, so initialize only the first 16 bytes
     * of `bits`. */
    if (!field->field_class->length && (is_signed || !is_negative)) {
        ctk_store_le64(bits.bytes, word);
        ctk_store_le64(bits.bytes + 8, sign);
        return store_leb128(encoder, field, target, &bits,
                            64U + is_signed - (unsigned)__builtin_clzll((word ^ sign) | 1));
    }
    ctk_bits_load_word(&bits, word, is_negative);
    if (field->kind != CTK_FLOAT)
        return store_wide_number(encoder, field, target, &bits);
    ctk_wide_load_float(&real, &bits, 64);
    return store_real(encoder, field, target, &real);
}

CTK_INLINE bool encode_integer(struct ctk_encoder *encoder, const struct ctk_field *field,
                               struct write_position target)
{
    struct ctk_integer value;
    bool is_signed = field->kind == CTK_SIGNED;
    if (CTK_UNLIKELY(field->roles || !needs_datum(field))) {
        value = (struct ctk_integer){get_implicit_value(encoder, field), false};
        is_signed = false;
    } else if (CTK_LIKELY(is_next_datum_kind(encoder, CTK_DATUM_UNSIGNED, CTK_DATUM_SIGNED))) {
        const ctk_datum *datum = encoder->next++;
        value =
            (struct ctk_integer){datum->bits, datum->kind == CTK_DATUM_SIGNED && datum->bits >> 63};
    } else {
        return encode_wide_datum(encoder, field, target);
    }
    if (CTK_UNLIKELY(field->is_non_native))
        return encode_non_native(encoder, field, target, value.bits, value.is_negative);
    if (CTK_UNLIKELY(!ctk_is_representable(value, is_signed, 64U - field->offset.shift)))
        return fail_integer_range(encoder, field, value);
    return store_number(encoder, field, target, value.bits);
}

static bool encode_float(struct ctk_encoder *encoder, const struct ctk_field *field,
                         struct write_position target)
{
    if (needs_datum(field) && !is_next_datum_kind(encoder, CTK_DATUM_FLOAT, CTK_DATUM_FLOAT))
        return encode_wide_datum(encoder, field, target);
    uint64_t word = needs_datum(field) ? encoder->next++->bits : 0;
    if (CTK_UNLIKELY(field->is_non_native))
        return encode_non_native(encoder, field, target, word, false);
    if (!field->offset.shift)
        return store_number(encoder, field, target, word);
    double binary64;
    memcpy(&binary64, &word, sizeof binary64);
    float binary32 = (float)binary64;
    if (isinf(binary32) && !isinf(binary64))
        return fail_field(encoder, field, "%g is too large for 32 bits", binary64);
    uint32_t bits;
    memcpy(&bits, &binary32, sizeof bits);
    return store_number(encoder, field, target, bits);
}

/* Reads the length or selector of `field` back from the encoded bytes. */
static bool read_source(struct ctk_encoder *encoder, const struct ctk_field *field, uint64_t *value)
{
    return ctk_decode_non_local_source(&encoder->decoder, &(struct ctk_decode_op){.field = field},
                                       nullptr, value) ||
           fail_field(encoder, field, "its length or selector %s",
                      encoder->decoder.error.kind == CTK_DECODE_WIDE_SOURCE
                          ? "needs more than 64 bits"
                          : "is absent");
}

static bool has_null_unit(const ctk_datum *text, size_t unit_size)
{
    if (unit_size == 1)
        return text->bits && memchr(text->bytes, 0, (size_t)text->bits);
    for (size_t offset = 0; offset + unit_size <= text->bits; offset += unit_size)
        if (!ctk_load_bytes((const char *)text->bytes + offset, unit_size, false))
            return true;
    return false;
}

static bool encode_bytes(struct ctk_encoder *encoder, const struct ctk_field *field,
                         struct write_position target)
{
    const struct ctk_field_class *field_class = field->field_class;
    const ctk_datum empty_datum = ctk_sized("", 0);
    const ctk_datum *datum = needs_datum(field) ? consume_datum(encoder, field, CTK_DATUM_BYTES,
                                                                CTK_DATUM_BYTES, "bytes")
                                                : &empty_datum;
    uint64_t capacity = field_class->length, start = get_field_position(encoder, field, target);
    if (!datum || (field->target_count && !read_source(encoder, field, &capacity)))
        return false;
    size_t unit_size = ctk_get_code_unit_size(field_class->encoding);
    if (field_class->length_kind == CTK_DELIMITED) {
        capacity = CTK_MIN(datum->bits, CTK_SATURATION_LIMIT) + unit_size;
        if (datum->bits % unit_size)
            return fail_field(encoder, field, "the string ends within a code unit");
    } else if (datum->bits > capacity ||
               (field->kind == CTK_BLOB && datum != &empty_datum && datum->bits < capacity)) {
        return fail_field(encoder, field, "it has room for %s, not %" PRIu64,
                          ctk_format_quantity(capacity, "byte").text, datum->bits);
    }
    if (field->kind == CTK_STRING && has_null_unit(datum, unit_size))
        return fail_field(encoder, field, "a string can't hold a null character");
    if (CTK_UNLIKELY(capacity & (unit_size - 1)) && datum->bits + unit_size > capacity)
        return fail_field(
            encoder, field,
            "its length, %s, ends within a code unit, so the string needs a terminator",
            ctk_format_quantity(capacity, "byte").text);
    if (!field_class->is_fixed &&
        !ctk_encoder_advance(encoder, start + ctk_multiply_saturating(capacity, 8)))
        return false;
    if (datum->bits)
        memcpy(encoder->bytes + start / 8, datum->bytes, (size_t)datum->bits);
    return true;
}

static bool encode_compound(struct ctk_encoder *encoder, const struct ctk_field *field,
                            struct write_position target);

CTK_INLINE bool encode_field(struct ctk_encoder *encoder, const struct ctk_field *field,
                             struct write_position target)
{
    if (CTK_UNLIKELY(field->starting_op) &&
        !start_run(encoder, field->starting_op, target.table_index))
        return false;
    if (field->kind < CTK_FLOAT)
        return encode_integer(encoder, field, target);
    if (field->kind == CTK_FLOAT)
        return encode_float(encoder, field, target);
    if (CTK_UNLIKELY(field->roles)) {
        memcpy(encoder->bytes + get_field_position(encoder, field, target) / 8,
               encoder->roles->uuid, CTK_UUID_SIZE);
        return true;
    }
    return field->kind <= CTK_BLOB ? encode_bytes(encoder, field, target)
                                   : encode_compound(encoder, field, target);
}

/* Consumes the ctk_items or ctk_option datum of `field`, and checks that it equals `actual`,
 * which the length or selector field determines. */
static bool check_count_or_option(struct ctk_encoder *encoder, const struct ctk_field *field,
                                  uint64_t actual)
{
    if (!needs_datum(field))
        return true;
    bool is_variant = field->kind == CTK_VARIANT;
    enum ctk_datum_kind kind = is_variant ? CTK_DATUM_OPTION : CTK_DATUM_ITEMS;
    const ctk_datum *datum =
        consume_datum(encoder, field, kind, kind, is_variant ? "an option" : "a count of items");
    if (!datum || datum->bits == actual)
        return datum;
    if (field->kind == CTK_ARRAY)
        return fail_field(encoder, field, "its length is %" PRIu64 ", not %" PRIu64, actual,
                          datum->bits);
    if (is_variant)
        return fail_field(encoder, field,
                          "its selector chooses option %" PRIu64 " (`%s`), not %" PRIu64, actual,
                          ctk_field_name(&field->children[actual]), datum->bits);
    return fail_field(encoder, field, "its selector makes the optional %s",
                      actual ? "present" : "absent");
}

struct ctk_element_writer {
    struct ctk_encoder *encoder;
    const struct ctk_field *element;
    struct write_position target; /* of the next element */
    uint32_t stride;              /* in bits; 0 for variable-size elements */
};

CTK_INLINE bool encode_elements(struct ctk_element_writer *writer, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++, writer->target.offset += writer->stride)
        if (!encode_field(writer->encoder, writer->element, writer->target))
            return false;
    return true;
}

bool ctk_write_elements(struct ctk_element_writer *writer, const ctk_datum *data, size_t count,
                        size_t element_count)
{
    struct ctk_encoder *encoder = writer->encoder;
    const ctk_datum *next = encoder->next, *end = encoder->end;
    ctk_encoder_set_data(encoder, data, count, encoder->error);
    bool is_encoded = encode_elements(writer, element_count);
    encoder->next = next;
    encoder->end = end;
    return is_encoded;
}

/* Whether the next datum supplies all elements of a non-empty array. */
CTK_INLINE bool has_elements_datum(const struct ctk_encoder *encoder,
                                   const struct ctk_field *element)
{
    if (encoder->next == encoder->end || !needs_datum(element))
        return false;
    unsigned kind = encoder->next->kind;
    return kind == CTK_DATUM_GENERATOR || (kind == CTK_DATUM_BYTES && element->kind < CTK_FLOAT);
}

/* Encodes `count` elements from a generator, or from a byte string with one integer per byte. */
static CTK_NOINLINE bool encode_elements_datum(struct ctk_element_writer writer, uint64_t count)
{
    const ctk_datum *datum = writer.encoder->next++;
    if (datum->kind != CTK_DATUM_BYTES) {
        const struct ctk_element_generator *generator = datum->bytes;
        return generator->generate(generator, &writer, writer.encoder->error);
    }
    if (datum->bits != count)
        return fail_field(writer.encoder, writer.element->parent,
                          "its length is %" PRIu64 ", not %" PRIu64, count, datum->bits);
    for (const uint8_t *byte = datum->bytes, *end = byte + count; byte < end; byte++)
        if (!ctk_write_elements(&writer, CTK_DATA(ctk_unsigned(*byte)), 1))
            return false;
    return true;
}

static bool encode_array(struct ctk_encoder *encoder, const struct ctk_field *array,
                         struct write_position target)
{
    const struct ctk_field *element = array->children;
    uint64_t count = array->field_class->length;
    if ((array->target_count && !read_source(encoder, array, &count)) ||
        !check_count_or_option(encoder, array, count))
        return false;
    if (!element->field_class->minimum_bits &&
        (encoder->decoder.empty_value_count += ctk_multiply_saturating(
             count, element->field_class->empty_value_count)) > CTK_MAX_EMPTY_VALUES)
        return fail_field(encoder, array, "the event exceeds the limit on zero-size values");
    ctk_slot_vector *slots = encoder->decoder.slots;
    bool is_fixed = element->table_depth == array->table_depth;
    if (is_fixed && array->target_count && count &&
        !ctk_encoder_advance(encoder, encoder->position +
                                          ctk_multiply_saturating(count, array->stride) -
                                          array->last_padding))
        return false;
    if (!is_fixed) {
        /* No later field refers to a finished element, so all elements share one slot table. */
        target = (struct write_position){encoder->decoder.table_indices[element->table_depth] =
                                             slots->count};
        if (!CTK_RESERVE(nullptr, *slots, slots->count + array->stride))
            return !ctk_fail_memory(encoder->error);
        slots->count += array->stride;
    }
    struct ctk_element_writer writer = {
        .encoder = encoder,
        .element = element,
        .target = target,
        .stride = is_fixed ? array->stride : 0,
    };
    if (count && has_elements_datum(encoder, element) ? !encode_elements_datum(writer, count)
                                                      : !encode_elements(&writer, count))
        return false;
    slots->count -= is_fixed ? 0 : array->stride;
    return true;
}

static bool encode_selection(struct ctk_encoder *encoder, const struct ctk_field *field,
                             struct write_position target)
{
    uint64_t selector;
    if (!read_source(encoder, field, &selector))
        return false;
    uint32_t option = ctk_find_range_set(field->selection, selector);
    bool is_present = option != CTK_NO_RANGE_SET;
    if (!is_present && field->kind == CTK_VARIANT)
        return fail_field(encoder, field, "its selector chooses no option");
    encoder->decoder.slots->items[target.table_index + field->variable_slot] =
        is_present ? option : 1;
    return check_count_or_option(encoder, field,
                                 field->kind == CTK_VARIANT ? option : is_present) &&
           (!is_present || encode_field(encoder, &field->children[option], target));
}

static bool encode_compound(struct ctk_encoder *encoder, const struct ctk_field *field,
                            struct write_position target)
{
    if (field->kind != CTK_STRUCTURE)
        return field->kind == CTK_ARRAY ? encode_array(encoder, field, target)
                                        : encode_selection(encoder, field, target);
    const struct ctk_field *member = field->children, *end = member + ctk_get_child_count(field);
    while (member < end && encode_field(encoder, member, target))
        member++;
    return member == end;
}

static bool encode_root(struct ctk_encoder *encoder, const struct ctk_field *root)
{
    return !root || encode_field(encoder, root, (struct write_position){});
}

CTK_INLINE bool init_slot_table(struct ctk_encoder *encoder, ctk_scope scope, uint32_t count)
{
    ctk_slot_vector *slots = encoder->decoder.slots = &encoder->slots[scope];
    slots->count = count;
    encoder->decoder.empty_value_count = 0;
    return CTK_RESERVE(nullptr, *slots, count) || !ctk_fail_memory(encoder->error);
}

bool ctk_encode_scope(struct ctk_encoder *encoder, ctk_scope scope, const struct ctk_field *root,
                      const struct ctk_decode_program *program)
{
    bool is_encoded = init_slot_table(encoder, scope, program->slot_count) &&
                      start_run(encoder, program->first_op, 0) && encode_root(encoder, root);
    encoder->decoder.scopes[scope] =
        (ctk_value){root, encoder->bytes, encoder->slots[scope].items, 0};
    return is_encoded;
}

bool ctk_encode_body(struct ctk_encoder *encoder, const struct ctk_event_class *event_class)
{
    const struct ctk_stream_class *stream_class = event_class->stream_class;
    const struct ctk_decode_op *context_op = stream_class->layout->common_context,
                               *first_op = &event_class->program->first_op;
    return init_slot_table(encoder, CTK_COMMON_CONTEXT, event_class->program->slot_count) &&
           start_run(encoder, context_op ? context_op : first_op, 0) &&
           encode_root(encoder, stream_class->common_context) &&
           (!context_op || start_run(encoder, first_op, 0)) &&
           encode_root(encoder, event_class->specific_context) &&
           encode_root(encoder, event_class->payload);
}
