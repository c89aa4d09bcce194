/* The decoder: an interpreter for decode programs (see layout/layout.h). It validates the data
 * and fills slot tables; decode/value.h then reads values in place. It serves packet headers,
 * packet contexts, event headers and events alike.
 *
 * For each op, ctk_run_ops_inline aligns the position, stores it in the op's `run_slot`, adds
 * `run_bits`, and compares the sum with the limit. That is the only bounds check for all fields
 * of the run. It then decodes the op's variable-size field, if any, into `variable_slot`. For
 * example, { uint8_t n; uint16_t items[n]; } is one op: at position 64 with n = 3, it stores the
 * slots {64, 3} and ends at 64 + 8 + 3 * 16 = 120.
 *
 * The elements of an array of variable-size elements each have a slot table. Those tables are
 * adjacent, and are appended to the same vector as the table that contains the array, so the
 * vector may be reallocated during an op. Tables are therefore identified by index across such
 * an op.
 *
 * Invariants:
 *   - Between ops, the position is at most `limit`, which fits a 32-bit slot.
 *   - Sizes saturate at CTK_SATURATION_LIMIT, so 64-bit positions cannot wrap.
 *   - After an error, the slots of all preceding fields are valid. decode_error.h uses them to
 *     find the field that failed.
 *
 * Functions that return a position return CTK_DECODE_FAILED on failure, and those that return
 * bool return false. Both set `decoder->error`. The common opcodes are inline so that they
 * compile into the framer's loop. */
#ifndef CTK_DECODE_DECODER_H
#define CTK_DECODE_DECODER_H

#include "decode/value.h"
#include "layout/layout.h"

typedef CTK_VECTOR(uint32_t) ctk_slot_vector;

/* `value` refers to the member of ctk_decode_error. */
enum ctk_decode_error_kind {
    CTK_DECODE_OK,
    CTK_DECODE_RUN_OVERRUN,       /* the run ends at position `value`, past the limit */
    CTK_DECODE_FIELD_OVERRUN,     /* the variable-size field ends at `value` or later */
    CTK_DECODE_INVALID_SELECTOR,  /* `value` selects no option */
    CTK_DECODE_ABSENT_SOURCE,     /* the length or selector is in an unselected option */
    CTK_DECODE_WIDE_SOURCE,       /* the length or selector needs more than 64 bits */
    CTK_DECODE_WIDE_INTEGER,      /* a LEB128 integer needs more than `value` bits */
    CTK_DECODE_PARTIAL_CODE_UNIT, /* an unterminated string of `value` bytes */
    CTK_DECODE_BYTE_ORDER_CHANGE, /* the byte order changes within a byte */
    CTK_DECODE_TOO_MANY_VALUES,   /* CTK_MAX_EMPTY_VALUES or CTK_MAX_EVENT_MARKS is exceeded */
    CTK_DECODE_OUT_OF_MEMORY,
    CTK_DECODE_UNKNOWN_STREAM_CLASS, /* no stream class has the id `value` */
    CTK_DECODE_UNKNOWN_EVENT_CLASS,  /* no event class has the id `value` */
    CTK_DECODE_EMPTY_EVENT,          /* the event has 0 bits */
};

struct ctk_decode_error {
    enum ctk_decode_error_kind kind;
    const struct ctk_decode_op *op; /* the failed op; null if the error concerns no field */
    const uint32_t *slot_table;     /* the table that `op` was filling */
    uint64_t value;
};

/* Returned instead of a position on failure. It exceeds every valid position. */
constexpr uint64_t CTK_DECODE_FAILED = UINT64_MAX;

/* Positions are in bits from `data`. */
struct ctk_decoder {
    const uint8_t *data;        /* must have CTK_BUFFER_PADDING readable bytes after `limit` */
    uint64_t limit;             /* the end of the data; at most 8 * (CTK_MAX_EVENT_SIZE + 1) */
    uint64_t packet_bit_offset; /* of `data` in its packet; alignment is relative to the packet */
    ctk_slot_vector *slots;
    uint64_t empty_value_count; /* zero-size values in the current event */
    /* The root values of the current packet and event. Those of the two headers and the packet
     * context have their own slot vectors, and later scopes read lengths and selectors through
     * them. */
    ctk_value scopes[CTK_SCOPE_COUNT];
    /* For each `table_depth`, the index in `slots` of the table being filled. */
    size_t table_indices[CTK_MAX_NESTING + 1];
    struct ctk_decode_error error;
};

CTK_INLINE bool ctk_is_overrun_error(const struct ctk_decode_error *error)
{
    return error->kind == CTK_DECODE_RUN_OVERRUN || error->kind == CTK_DECODE_FIELD_OVERRUN;
}

/* Sets `decoder->error`, and returns CTK_DECODE_FAILED. */
CTK_INLINE uint64_t ctk_set_decode_error(struct ctk_decoder *decoder,
                                         enum ctk_decode_error_kind kind,
                                         const struct ctk_decode_op *op, const uint32_t *slot_table,
                                         uint64_t value)
{
    decoder->error =
        (struct ctk_decode_error){.kind = kind, .op = op, .slot_table = slot_table, .value = value};
    return CTK_DECODE_FAILED;
}

/* Decodes the variable-size field of `op` at `position`, for the cases that are not inline. May
 * reallocate `decoder->slots`, which invalidates `slot_table`. */
uint64_t ctk_decode_rare_op(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                            uint32_t *slot_table, uint64_t position);
/* Stores the length or selector of `op->field` in `*value`, wherever that source is. Fails if it
 * is absent or needs more than 64 bits. */
bool ctk_decode_non_local_source(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                 const uint32_t *slot_table, uint64_t *value);

/* Stores the length or selector of `op->field` in `*value`. Only a non-local source can fail. */
CTK_INLINE bool ctk_decode_source(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                  const uint32_t *slot_table, uint64_t *value)
{
    if (CTK_UNLIKELY(!op->has_local_source)) {
        /* A temporary, so that the caller's `*value` does not escape and can stay in a register. */
        uint64_t non_local_value = 0;
        bool is_found = ctk_decode_non_local_source(decoder, op, slot_table, &non_local_value);
        *value = non_local_value;
        return is_found;
    }
    struct ctk_field_offset source = op->source;
    uint64_t left_aligned =
        ctk_load_left_aligned(source, decoder->data, slot_table[source.slot] + source.bits);
    *value = op->is_signed ? (uint64_t)((int64_t)left_aligned >> source.shift)
                           : left_aligned >> source.shift;
    return true;
}

CTK_INLINE uint64_t ctk_decode_string(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                      uint32_t *slot_table, uint64_t position)
{
    size_t remaining_size = (size_t)(decoder->limit - position) / 8;
    size_t size = ctk_find_null(decoder->data + position / 8, remaining_size);
    if (CTK_UNLIKELY(size >= remaining_size))
        return ctk_set_decode_error(decoder, CTK_DECODE_FIELD_OVERRUN, op, slot_table,
                                    decoder->limit + 1);
    slot_table[op->variable_slot] = (uint32_t)size;
    return position + 8 * size + 8;
}

CTK_INLINE uint64_t ctk_decode_sequence(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                        uint32_t *slot_table, uint64_t position)
{
    uint64_t count;
    if (!ctk_decode_source(decoder, op, slot_table, &count))
        return CTK_DECODE_FAILED;
    /* No padding follows the last element. */
    position += ctk_multiply_saturating(count, op->sequence.stride) -
                (op->sequence.last_padding & -(uint64_t)(count != 0));
    if (CTK_UNLIKELY(position > decoder->limit))
        return ctk_set_decode_error(decoder, CTK_DECODE_FIELD_OVERRUN, op, slot_table, position);
    if (CTK_UNLIKELY(op->sequence.empty_values)) {
        decoder->empty_value_count += ctk_multiply_saturating(count, op->sequence.empty_values);
        if (decoder->empty_value_count > CTK_MAX_EMPTY_VALUES)
            return ctk_set_decode_error(decoder, CTK_DECODE_TOO_MANY_VALUES, op, slot_table, count);
    }
    slot_table[op->variable_slot] = (uint32_t)count;
    return position;
}

/* Concatenates the low 7 bits of each byte of `word` into a 56-bit integer. */
CTK_INLINE uint64_t ctk_pack_leb128_groups(uint64_t word)
{
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
}

/* Fills the four slots of a LEB128 integer: its `size` in bytes, the low and high halves of
 * `value` after sign extension, and `required_bit_count`, which is 0 if the value fits 64 bits. */
CTK_INLINE void ctk_set_leb128_slots(const struct ctk_decode_op *op, uint32_t *slot_table,
                                     size_t size, uint64_t value, unsigned required_bit_count)
{
    if (op->is_signed && size < 10)
        value = (uint64_t)((int64_t)(value << (64 - 7 * size)) >> (64 - 7 * size));
    uint32_t *slots = slot_table + op->variable_slot;
    slots[0] = (uint32_t)size;
    slots[1] = (uint32_t)value;
    slots[2] = (uint32_t)(value >> 32);
    slots[3] = required_bit_count;
}

/* Decodes a LEB128 integer. One of up to 8 bytes takes a single load, because a loop over its
 * bytes would often be mispredicted. `stop_bits` has the high bit of each byte that ends an
 * integer. */
CTK_INLINE uint64_t ctk_decode_variable_integer(struct ctk_decoder *decoder,
                                                const struct ctk_decode_op *op,
                                                uint32_t *slot_table, uint64_t position)
{
    uint64_t word = ctk_load_le64(decoder->data + position / 8);
    uint64_t stop_bits = ~word & 0x8080808080808080;
    uint64_t end = position + 1 + (uint64_t)__builtin_ctzll(stop_bits | UINT64_C(1) << 63);
    if (CTK_UNLIKELY(!stop_bits || end > decoder->limit))
        return ctk_decode_rare_op(decoder, op, slot_table, position);
    ctk_set_leb128_slots(op, slot_table, (size_t)(end - position) / 8,
                         ctk_pack_leb128_groups(word & (stop_bits ^ (stop_bits - 1))), 0);
    return end;
}

/* Selects the option of a variant or an optional, and stores its first op in `*next`. */
CTK_INLINE bool ctk_decode_selection(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                     uint32_t *slot_table, const struct ctk_decode_op **next)
{
    uint64_t selector;
    if (!ctk_decode_source(decoder, op, slot_table, &selector))
        return false;
    uint32_t option = CTK_LIKELY(selector < op->select.small_count)
                          ? op->select.small_options[selector]
                          : ctk_find_range_set(op->field->selection, selector);
    if (option == CTK_NO_RANGE_SET) {
        if (op->field->kind == CTK_VARIANT) {
            ctk_set_decode_error(decoder, CTK_DECODE_INVALID_SELECTOR, op, slot_table, selector);
            return false;
        }
        option = 1; /* the optional is absent */
    }
    slot_table[op->variable_slot] = option;
    *next = op->select.options[option];
    return true;
}

/* Runs the program that starts with `op` from `position`, and returns the end position. The
 * caller has allocated its slot table at `table_index` in `decoder->slots`. */
CTK_INLINE uint64_t ctk_run_ops_inline(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                                       size_t table_index, uint64_t position)
{
    uint32_t *slot_table = decoder->slots->items + table_index;
    do {
        position += -(position + decoder->packet_bit_offset) & op->alignment_mask;
        slot_table[op->run_slot] = (uint32_t)position;
        position += op->run_bits;
        if (CTK_UNLIKELY(position > decoder->limit))
            return ctk_set_decode_error(decoder, CTK_DECODE_RUN_OVERRUN, op, slot_table, position);
        const struct ctk_decode_op *next = op->next;
        if (op->opcode == CTK_OP_RUN) {
            op = next;
            continue;
        }
        if (op->opcode == CTK_OP_STRING) {
            position = ctk_decode_string(decoder, op, slot_table, position);
        } else if (op->opcode == CTK_OP_SEQUENCE) {
            position = ctk_decode_sequence(decoder, op, slot_table, position);
        } else if (op->opcode == CTK_OP_SELECT) {
            position =
                ctk_decode_selection(decoder, op, slot_table, &next) ? position : CTK_DECODE_FAILED;
        } else if (op->opcode == CTK_OP_VARIABLE_INTEGER) {
            position = ctk_decode_variable_integer(decoder, op, slot_table, position);
        } else {
            position = ctk_decode_rare_op(decoder, op, slot_table, position);
            slot_table = decoder->slots->items + table_index;
        }
        if (CTK_UNLIKELY(position == CTK_DECODE_FAILED))
            return CTK_DECODE_FAILED;
        op = next;
    } while (op);
    return position;
}

/* The out-of-line version of ctk_run_ops_inline. */
uint64_t ctk_run_ops(struct ctk_decoder *decoder, const struct ctk_decode_op *op,
                     size_t table_index, uint64_t position);

/* Decodes a header or a packet context, replacing the content of `slots`, and returns the end
 * position. Sets `decoder->slots` to `slots`, and `decoder->scopes[scope]` to the value of
 * `root`, which may be null. */
uint64_t ctk_decode_scope(struct ctk_decoder *decoder, ctk_scope scope,
                          const struct ctk_field *root, const struct ctk_decode_program *program,
                          ctk_slot_vector *slots, uint64_t position);

/* The values of the fields with roles in one or more scopes. If several have the same role, the
 * last one applies. */
struct ctk_roles {
    unsigned present; /* bit set of CTK_ROLE values */
    uint64_t values[CTK_ROLE_COUNT];
    uint8_t lengths[CTK_ROLE_COUNT]; /* in bits, up to 64 */
    uint8_t uuid[CTK_UUID_SIZE];
};

/* Adds the fields with roles in `scope` to `roles`. Unless `clock` is null, each timestamp
 * updates `*clock`, using only its bits within `clock_mask`. */
void ctk_read_roles(const ctk_value *scope, struct ctk_roles *roles, uint64_t *clock,
                    uint64_t clock_mask);

#endif
