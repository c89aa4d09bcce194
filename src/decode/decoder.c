/* The out-of-line parts of the decoder: non-local sources, uncommon opcodes, and roles.
 * decoder.h describes the algorithm. */
#include "decode/decoder.h"

#include "decode/number.h"

uint64_t ctk_run_ops(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                     size_t table_index, uint64_t position)
{
    return ctk_run_ops_inline(decoder, op, table_index, position);
}

bool ctk_decode_non_local_source(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                 const uint32_t *slot_table, uint64_t *value)
{
    const struct ctk_field *field = op->field;
    /* A location that passes through a variant has a target in each option. At most one is
     * selected. */
    for (uint32_t i = 0; i < field->target_count; i++) {
        const struct ctk_field *target = field->targets[i];
        ctk_value source = {target, decoder->data,
                            decoder->slots->items + decoder->table_indices[target->table_depth], 0};
        if (target->scope != field->scope && target->scope < CTK_COMMON_CONTEXT)
            source = ctk_read_descendant(&decoder->scopes[target->scope], target);
        if (!ctk_value_is_selected(&source))
            continue;
        *value = ctk_read_integer(&source);
        if (!ctk_needs_wide_read(&source))
            return true;
        ctk_set_decode_error(decoder, CTK_DECODE_WIDE_SOURCE, op, slot_table, 0);
        return false;
    }
    ctk_set_decode_error(decoder, CTK_DECODE_ABSENT_SOURCE, op, slot_table, 0);
    return false;
}

/* Appends a slot table for each element. The tables are adjacent, so element access takes
 * constant time. The array's two slots are its count and the offset from its own table to the
 * first element's. */
static uint64_t decode_elements(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                uint32_t *slot_table, uint64_t position)
{
    const struct ctk_field *array = op->field;
    const struct ctk_field_class *element = array->children->field_class;
    uint64_t count = array->field_class->length;
    if (array->target_count && !ctk_decode_source(decoder, op, slot_table, &count))
        return CTK_DECODE_FAILED;
    uint64_t min_end = position + ctk_multiply_saturating(count, element->minimum_bits);
    if (min_end > decoder->limit)
        return ctk_set_decode_error(decoder, CTK_DECODE_FIELD_OVERRUN, op, slot_table, min_end);

    ctk_slot_vector *slots = decoder->slots;
    size_t first_element_index = slots->count,
           array_table_index = (size_t)(slot_table - slots->items);
    uint64_t slot_count = first_element_index + ctk_multiply_saturating(count, array->stride);
    if (slot_count - decoder->table_indices[0] > CTK_MAX_EVENT_MARKS)
        return ctk_set_decode_error(decoder, CTK_DECODE_TOO_MANY_VALUES, op, slot_table, count);
    slot_table[op->variable_slot] = (uint32_t)count;
    slot_table[op->variable_slot + 1] = (uint32_t)(first_element_index - array_table_index);
    if (!CTK_RESERVE(nullptr, *slots, (size_t)slot_count))
        return ctk_set_decode_error(decoder, CTK_DECODE_OUT_OF_MEMORY, op, slot_table, count);
    slots->count = (size_t)slot_count;

    for (size_t i = 0; i < count && position != CTK_DECODE_FAILED; i++) {
        uint64_t start = position;
        size_t index = decoder->table_indices[array->table_depth + 1] =
            first_element_index + i * array->stride;
        position = ctk_run_ops(decoder, op->element, index, position);
        if (position == start && ++decoder->empty_value_count > CTK_MAX_EMPTY_VALUES)
            return ctk_set_decode_error(decoder, CTK_DECODE_TOO_MANY_VALUES, op,
                                        slots->items + array_table_index, count);
    }
    return position;
}

static uint64_t decode_utf16_32_string(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                       uint32_t *slot_table, uint64_t position)
{
    size_t unit_size = ctk_get_code_unit_size(op->field->field_class->encoding);
    size_t remaining_size = (size_t)(decoder->limit - position) / 8;
    size_t size = ctk_find_null_unit(decoder->data + position / 8, remaining_size, unit_size);
    if (size == remaining_size)
        return ctk_set_decode_error(decoder, CTK_DECODE_FIELD_OVERRUN, op, slot_table,
                                    decoder->limit + 1);
    slot_table[op->variable_slot] = (uint32_t)size;
    return position + 8 * (size + unit_size);
}

/* A partial last code unit is an error unless a null one precedes it (CTF 2, section 6.4.12). */
static uint64_t decode_code_units(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                  uint32_t *slot_table, uint64_t position)
{
    const struct ctk_field *string = op->field;
    uint64_t size = string->field_class->length;
    if (string->target_count && !ctk_decode_source(decoder, op, slot_table, &size))
        return CTK_DECODE_FAILED;
    uint64_t end = position + ctk_multiply_saturating(size, 8);
    if (end > decoder->limit)
        return ctk_set_decode_error(decoder, CTK_DECODE_FIELD_OVERRUN, op, slot_table, end);
    if (size % string->terminator_size &&
        ctk_find_null_unit(decoder->data + position / 8, (size_t)size, string->terminator_size) ==
            size)
        return ctk_set_decode_error(decoder, CTK_DECODE_PARTIAL_CODE_UNIT, op, slot_table, size);
    slot_table[op->variable_slot] = (uint32_t)size;
    return end;
}

/* Returns the bit count that a LEB128 integer of 10 or more bytes needs: 0 if it fits 64 bits,
 * and UINT32_MAX if it exceeds CTK_MAX_NUMBER_BITS. */
static CTK_NOINLINE unsigned get_required_bit_count(const uint8_t *bytes, size_t size,
                                                    bool is_signed)
{
    if (size == 10 && (bytes[9] == 0 || bytes[9] == (is_signed ? 0x7f : 1)))
        return 0;
    struct ctk_bits bits;
    if (!ctk_bits_from_leb128(&bits, bytes, size, is_signed))
        return UINT32_MAX;
    unsigned bit_count = ctk_bits_get_min_length(&bits, is_signed);
    return bit_count > 64 ? bit_count : 0;
}

/* Decodes a LEB128 integer that has more than 8 bytes or runs past the limit. */
static uint64_t decode_long_leb128(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                   uint32_t *slot_table, uint64_t position)
{
    const uint8_t *bytes = decoder->data + position / 8;
    size_t remaining_size = (size_t)(decoder->limit - position) / 8, size = 0;
    uint64_t value = 0;
    for (uint64_t stop_bits = 0; !stop_bits;) {
        uint64_t word = ctk_load_le64(bytes + size);
        stop_bits = ~word & 0x8080808080808080;
        if (size <= 8)
            value |= ctk_pack_leb128_groups(word & (stop_bits ^ (stop_bits - 1))) << 7 * size;
        size += stop_bits ? (size_t)__builtin_ctzll(stop_bits) / 8 + 1 : 8;
        if (size > remaining_size)
            return ctk_set_decode_error(decoder, CTK_DECODE_FIELD_OVERRUN, op, slot_table,
                                        decoder->limit + 1);
    }
    unsigned required_bit_count =
        size < 10 ? 0 : get_required_bit_count(bytes, size, op->is_signed);
    unsigned max_bit_count = op->field->roles ? 64 : CTK_MAX_NUMBER_BITS;
    if (required_bit_count > max_bit_count)
        return ctk_set_decode_error(decoder, CTK_DECODE_WIDE_INTEGER, op, slot_table,
                                    max_bit_count);
    ctk_set_leb128_slots(op, slot_table, size, value, required_bit_count);
    return position + 8 * size;
}

uint64_t ctk_decode_rare_op(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                            uint32_t *slot_table, uint64_t position)
{
    switch (op->opcode) {
    case CTK_OP_ELEMENTS:
        return decode_elements(decoder, op, slot_table, position);
    case CTK_OP_UTF16_32_STRING:
        return decode_utf16_32_string(decoder, op, slot_table, position);
    case CTK_OP_CODE_UNITS:
        return decode_code_units(decoder, op, slot_table, position);
    case CTK_OP_VARIABLE_INTEGER:
        return decode_long_leb128(decoder, op, slot_table, position);
    default: /* CTK_OP_BYTE_ORDER */
        return position % 8
                   ? ctk_set_decode_error(decoder, CTK_DECODE_BYTE_ORDER_CHANGE, op, slot_table, 0)
                   : position;
    }
}

uint64_t ctk_decode_scope(struct ctk_decoder *decoder, ctk_scope scope,
                          const struct ctk_field *root, const struct ctk_decode_program *program,
                          ctk_slot_vector *slots, uint64_t position)
{
    if (!CTK_RESERVE(nullptr, *slots, program->slot_count))
        return ctk_set_decode_error(decoder, CTK_DECODE_OUT_OF_MEMORY, nullptr, nullptr, 0);
    slots->count = program->slot_count;
    decoder->slots = slots;
    decoder->table_indices[0] = 0;
    position = ctk_run_ops(decoder, program->first_op, 0, position);
    decoder->scopes[scope] = (ctk_value){root, decoder->data, slots->items, 0};
    return position;
}

static void read_role(const ctk_value *value, struct ctk_roles *roles, uint64_t *clock,
                      uint64_t clock_mask)
{
    const struct ctk_field *field = value->field;
    roles->present |= field->roles;
    if (field->roles & CTK_ROLE(METADATA_UUID)) {
        memcpy(roles->uuid, value->private_data + ctk_get_value_position(value) / 8, CTK_UUID_SIZE);
        return;
    }
    uint64_t bits = ctk_read_unsigned(value);
    unsigned length = field->field_class->length_kind == CTK_DELIMITED
                          ? CTK_MIN(7 * value->private_frame[field->variable_slot], 64)
                          : 64U - field->offset.shift;
    for (unsigned remaining_roles = field->roles; remaining_roles;
         remaining_roles &= remaining_roles - 1) {
        roles->values[__builtin_ctz(remaining_roles)] = bits;
        roles->lengths[__builtin_ctz(remaining_roles)] = (uint8_t)length;
    }
    if (clock && field->roles & CTK_ROLE(TIMESTAMP))
        *clock = ctk_update_clock_value(*clock, bits, ctk_make_mask(length) & clock_mask);
}

void ctk_read_roles(const ctk_value *scope, struct ctk_roles *roles, uint64_t *clock,
                    uint64_t clock_mask)
{
    size_t count = ctk_get_scope_roles(scope->field) ? ctk_value_count(scope) : 0;
    for (size_t i = 0; i < count; i++) {
        ctk_value child = scope->field->kind == CTK_STRUCTURE
                              ? ctk_read_descendant(scope, &scope->field->children[i])
                              : ctk_value_child(scope, i);
        if (child.field->roles)
            read_role(&child, roles, clock, clock_mask);
        else if (child.field->subtree_roles)
            ctk_read_roles(&child, roles, clock, clock_mask);
    }
}
