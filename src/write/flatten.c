#include "write/flatten.h"

#include "decode/number.h"
#include "encode/encoder.h"
#include "text/unicode.h"
#include "write/translate.h"

#include <math.h>
#include <stdlib.h>

/* An array that would make the list longer than this is generated in batches during encoding. */
static constexpr size_t MAX_EAGER_DATA = 1 << 16;

void ctk_datum_list_clear(struct ctk_datum_list *data)
{
    data->list.count = 0;
    ctk_arena_reset(&data->arena);
}

void ctk_datum_list_free(struct ctk_datum_list *data)
{
    free(data->list.items);
    ctk_arena_free(&data->arena);
}

static void flatten_bytes(struct ctk_datum_list *data, const ctk_value *value,
                          const struct ctk_field *target)
{
    ctk_bytes bytes = ctk_value_bytes(value);
    ctk_encoding encoding = value->field->field_class->encoding;
    if (encoding != target->field_class->encoding) {
        char *utf8 = CTK_NEW(&data->arena, char, 2 * bytes.size + 4);
        data->out_of_memory |= !utf8;
        char *end = utf8 ? ctk_convert_to_utf8(utf8, bytes, encoding) : nullptr;
        bytes = (ctk_bytes){utf8, (size_t)(end - utf8)};
    }
    ctk_datum_list_append(data, ctk_sized(bytes.data, bytes.size));
}

CTK_INLINE ctk_datum read_number_datum(const ctk_value *value)
{
    ctk_kind kind = value->field->kind;
    if (kind == CTK_SIGNED)
        return ctk_signed(ctk_read_signed(value));
    if (kind == CTK_FLOAT)
        return ctk_double(ctk_read_float(value));
    uint64_t bits = ctk_read_unsigned(value);
    return ctk_unsigned(kind == CTK_BOOLEAN ? bits != 0 : bits);
}

/* NaNs are copied as bits, because a conversion between float and double quiets a signaling NaN. */
CTK_INLINE bool is_nan(const ctk_value *value)
{
    return value->field->kind == CTK_FLOAT && isnan(ctk_read_float(value));
}

static CTK_NOINLINE void flatten_non_native_number(struct ctk_datum_list *data,
                                                   const ctk_value *value)
{
    if (!ctk_needs_wide_read(value) && !is_nan(value)) {
        ctk_datum_list_append(data, read_number_datum(value));
        return;
    }
    uint8_t bytes[CTK_MAX_NUMBER_SIZE];
    size_t size = ctk_value_bits(value, bytes);
    const void *copy = ctk_arena_copy(&data->arena, bytes, size);
    data->out_of_memory |= !copy;
    ctk_datum_list_append(data, ctk_number_bits(copy, size));
}

static uint64_t read_length_or_selector(const ctk_value *value)
{
    if (value->field->kind <= CTK_BLOB)
        return ctk_read_raw_bytes(value).size;
    return value->field->kind == CTK_VARIANT ? ctk_read_option(value) : ctk_value_count(value);
}

static void flatten_members(struct ctk_datum_list *data, const ctk_value *value,
                            const struct ctk_field *target)
{
    const struct ctk_member *members = target->field_class->members.items;
    for (size_t i = 0; i < ctk_get_child_count(target); i++) {
        if (target->children[i].roles)
            continue;
        enum ctk_derivation derivation = members[i].derivation;
        ctk_value child =
            derivation >= CTK_SELF_COPIED
                ? *value
                : ctk_read_descendant(value, &value->field->children[members[i].source_index]);
        if (derivation == CTK_SYNTHESIZED || derivation == CTK_SELF_SYNTHESIZED)
            ctk_datum_list_append(data, ctk_unsigned(read_length_or_selector(&child)));
        else
            ctk_flatten_value(data, &child, &target->children[i]);
    }
}

struct array_generator {
    struct ctk_element_generator base;
    ctk_value array;
    const struct ctk_field *target; /* of each element */
};

static bool generate_elements(const struct ctk_element_generator *base,
                              struct ctk_element_writer *writer, ctk_error *error)
{
    const struct array_generator *generator = (const struct array_generator *)base;
    struct ctk_datum_list batch = {};
    bool is_written = true;
    for (size_t index = 0, count = ctk_read_length(&generator->array);
         is_written && index < count;) {
        size_t first_index = index;
        ctk_datum_list_clear(&batch);
        while (index < count && batch.list.count < CTK_ELEMENT_BATCH_SIZE && !batch.out_of_memory) {
            ctk_value element = ctk_read_element(&generator->array, index++);
            ctk_flatten_value(&batch, &element, generator->target);
        }
        is_written = batch.out_of_memory
                         ? !ctk_fail_memory(error)
                         : ctk_write_elements(writer, batch.list.items, batch.list.count,
                                              index - first_index);
    }
    ctk_datum_list_free(&batch);
    return is_written;
}

static CTK_NOINLINE void add_generator(struct ctk_datum_list *data, const ctk_value *array,
                                       const struct ctk_field *target)
{
    struct array_generator generator = {
        .base = {generate_elements}, .array = *array, .target = target->children};
    const void *copy = ctk_arena_copy(&data->arena, &generator, sizeof generator);
    data->out_of_memory |= !copy;
    ctk_datum_list_append(data, ctk_generate_elements(copy));
}

void ctk_flatten_value(struct ctk_datum_list *data, const ctk_value *value,
                       const struct ctk_field *target)
{
    if (!target)
        return;
    if (target->kind == CTK_STRUCTURE) {
        flatten_members(data, value, target);
    } else if (target->kind <= CTK_FLOAT) {
        /* Reading the value tests `access` too, so the compiler shares this branch. */
        if (CTK_UNLIKELY(value->field->offset.access == CTK_ACCESS_GENERAL || is_nan(value)))
            flatten_non_native_number(data, value);
        else
            ctk_datum_list_append(data, read_number_datum(value));
    } else if (target->kind <= CTK_BLOB) {
        flatten_bytes(data, value, target);
    } else {
        size_t option_index = (size_t)read_length_or_selector(value),
               count = ctk_value_count(value);
        bool is_variant = target->kind == CTK_VARIANT;
        ctk_datum_list_append(data, is_variant ? ctk_option(option_index) : ctk_items(count));
        if (CTK_UNLIKELY(data->list.count + count > MAX_EAGER_DATA) && count &&
            value->field->kind == CTK_ARRAY && target->scope >= CTK_COMMON_CONTEXT) {
            add_generator(data, value, target);
            return;
        }
        for (size_t i = 0; i < count; i++) {
            ctk_value child = ctk_value_child(value, i);
            ctk_flatten_value(data, &child, &target->children[is_variant ? option_index : 0]);
        }
    }
}

void ctk_flatten_default_value(struct ctk_datum_list *data, const struct ctk_field *target)
{
    if (!target || target->roles)
        return;
    if (target->kind <= CTK_FLOAT) {
        ctk_datum_list_append(data, target->kind == CTK_FLOAT ? ctk_double(0) : ctk_unsigned(0));
    } else if (target->kind <= CTK_BLOB) {
        size_t size = target->kind == CTK_BLOB && !target->target_count ? target->stride : 0;
        const void *zeros = CTK_NEW(&data->arena, char, size + 1);
        data->out_of_memory |= !zeros;
        ctk_datum_list_append(data, ctk_sized(zeros, size));
    } else if (target->kind == CTK_STRUCTURE) {
        for (size_t i = 0; i < ctk_get_child_count(target); i++)
            ctk_flatten_default_value(data, &target->children[i]);
    } else if (target->kind == CTK_VARIANT) {
        size_t option = ctk_find_range_set(target->selection, 0);
        option = option < ctk_get_child_count(target) ? option : 0;
        ctk_datum_list_append(data, ctk_option(option));
        ctk_flatten_default_value(data, &target->children[option]);
    } else {
        bool is_static = target->kind == CTK_ARRAY && !target->target_count;
        size_t count = is_static ? (size_t)target->field_class->length : 0;
        ctk_datum_list_append(data, ctk_items(count));
        for (size_t i = 0; i < count; i++)
            ctk_flatten_default_value(data, target->children);
    }
}

bool ctk_is_byte_copyable(const struct ctk_field *source, const struct ctk_field *target)
{
    if (!source || !target)
        return source == target;
    const struct ctk_field_class *a = source->field_class, *b = target->field_class;
    bool is_one_byte = a->length == 8 && a->alignment == 8 && !a->has_reversed_bits;
    if (a->kind != b->kind || a->length_kind != b->length_kind || a->length != b->length ||
        a->alignment != b->alignment || a->encoding != b->encoding || a->has_reversed_bits ||
        (a->byte_order != b->byte_order && !is_one_byte) ||
        ctk_get_child_count(source) != ctk_get_child_count(target))
        return false;
    for (size_t i = 0; i < ctk_get_child_count(source); i++)
        if (b->members.items[i].derivation != CTK_COPIED ||
            !ctk_is_byte_copyable(&source->children[i], &target->children[i]))
            return false;
    return true;
}
