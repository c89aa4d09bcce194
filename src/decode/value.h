/* Reads values in place, from the packet's bytes and the slot tables that the decoder filled
 * (see layout/layout.h). These functions check neither bounds nor kinds: the decoder has
 * validated the data, and the caller must pass a value of the right kind.
 *
 * In a ctk_value, `private_frame` is the slot table, and `private_offset` is the offset in bits
 * of the enclosing fixed-size array element from element 0.
 *
 * Numbers are loaded left-aligned: in the most significant bits of a 64-bit word, with
 * unspecified bits below. One right shift by `offset.shift` then gives the zero- or
 * sign-extended value. */
#ifndef CTK_DECODE_VALUE_H
#define CTK_DECODE_VALUE_H

#include "base/scan.h"
#include "schema/schema.h"
#include "text/shortest.h"

#include <ctfkit/event.h>

/* The clock and the time range that a packet declares. */
struct ctk_packet_info {
    const struct ctk_clock_class *clock; /* or null */
    uint64_t begin, end;                 /* in cycles */
    uint64_t content_bits;
    bool has_begin, has_end;
    bool is_empty;
};

/* The part of a packet that contains a series of framed events. */
struct ctk_packet {
    const uint8_t *data;   /* positions in slots are in bits from here */
    const uint32_t *slots; /* indexed by the events' `private_frame` */
    size_t stream_index;
    uint64_t key; /* 1 plus the packet's offset in its stream; equal for all iterators */
    uint64_t data_bit_offset; /* of `data`, within the packet */
    ctk_value scopes[CTK_PACKET_CONTEXT + 1];
    const char *path;
    uint32_t segment, restart_count; /* of the stream, at these events */
    struct ctk_packet_info info;
    size_t diagnostics_before; /* the number of its chunk's diagnostics that precede it */
};

/* Loads the number at bit `position`, left-aligned. `offset.access` must not be
 * CTK_ACCESS_GENERAL. */
CTK_INLINE uint64_t ctk_load_left_aligned(struct ctk_field_offset offset, const uint8_t *data,
                                          size_t position)
{
    uint64_t word = ctk_load_le64(data + position / 8);
    return offset.access == CTK_ACCESS_LITTLE ? word << (offset.shift - position % 8)
                                              : __builtin_bswap64(word) << position % 8;
}

/* Returns the low 64 bits of a LEB128 integer. */
CTK_INLINE uint64_t ctk_load_leb128(const struct ctk_field *field, const uint32_t *slot_table)
{
    return (uint64_t)slot_table[field->variable_slot + 2] << 32 |
           slot_table[field->variable_slot + 1];
}

/* Loads a number with CTK_ACCESS_GENERAL, left-aligned. It takes the members of a ctk_value
 * separately, so that the caller's value can stay in registers. */
uint64_t ctk_load_left_aligned_general(const struct ctk_field *field, const uint8_t *data,
                                       const uint32_t *slot_table, uint32_t position);

/* Returns the position of `value`, in bits from `private_data`. */
CTK_INLINE uint32_t ctk_get_value_position(const ctk_value *value)
{
    const struct ctk_field_offset *offset = &value->field->offset;
    return value->private_frame[offset->slot] + offset->bits + value->private_offset;
}

/* Reads a number left-aligned. `offset` must equal `value->field->offset`; it may be a cached
 * copy. */
CTK_INLINE uint64_t ctk_read_left_aligned_at(const ctk_value *value,
                                             const struct ctk_field_offset *offset)
{
    uint32_t position = value->private_frame[offset->slot] + offset->bits + value->private_offset;
    if (CTK_LIKELY(offset->access != CTK_ACCESS_GENERAL))
        return ctk_load_left_aligned(*offset, value->private_data, position);
    return ctk_load_left_aligned_general(value->field, value->private_data, value->private_frame,
                                         position);
}

/* Like ctk_read_left_aligned_at, for a byte-aligned field with CTK_ACCESS_LITTLE. */
CTK_INLINE uint64_t ctk_read_left_aligned_bytes(const ctk_value *value,
                                                const struct ctk_field_offset *offset)
{
    uint32_t position = value->private_frame[offset->slot] + offset->bits + value->private_offset;
    return ctk_load_le64(value->private_data + position / 8) << offset->shift;
}

CTK_INLINE uint64_t ctk_read_left_aligned(const ctk_value *value)
{
    return ctk_read_left_aligned_at(value, &value->field->offset);
}

/* Returns the bits of a number. This and the next two functions clamp a value of over 64 bits;
 * decode/number.h reads it exactly. */
CTK_INLINE uint64_t ctk_read_unsigned(const ctk_value *value)
{
    return ctk_read_left_aligned(value) >> value->field->offset.shift;
}

CTK_INLINE int64_t ctk_read_signed(const ctk_value *value)
{
    return (int64_t)ctk_read_left_aligned(value) >> value->field->offset.shift;
}

/* Returns the value in two's complement, sign-extended if the field is signed. */
CTK_INLINE uint64_t ctk_read_integer(const ctk_value *value)
{
    uint64_t left_aligned = ctk_read_left_aligned(value);
    unsigned shift = value->field->offset.shift;
    return value->field->kind == CTK_SIGNED ? (uint64_t)((int64_t)left_aligned >> shift)
                                            : left_aligned >> shift;
}

/* Returns the bit count that a LEB128 integer needs, or 0 if it fits 64 bits. */
CTK_INLINE unsigned ctk_read_required_bit_count(const ctk_value *value)
{
    return value->private_frame[value->field->variable_slot + 3];
}

/* Reads a binary32 or binary64 float. */
CTK_INLINE double ctk_read_float(const ctk_value *value)
{
    uint64_t bits = ctk_read_left_aligned(value);
    double binary64;
    if (!value->field->offset.shift) {
        memcpy(&binary64, &bits, sizeof binary64);
        return binary64;
    }
    float binary32;
    memcpy(&binary32, &(uint32_t){(uint32_t)(bits >> 32)}, sizeof binary32);
    return binary32;
}

/* Writes the shortest decimal that round-trips at the field's width, or an unquoted NaN,
 * Infinity or -Infinity. Returns the end of the text. */
CTK_INLINE char *ctk_put_float_value(char *out, const ctk_value *value)
{
    double number = ctk_read_float(value);
    return value->field->offset.shift ? ctk_put_shortest_float(out, (float)number)
                                      : ctk_put_shortest_double(out, number);
}

/* Returns the bytes of a string or blob. A null-terminated string excludes its terminator; a
 * string with a length includes any null code unit and the bytes after it. */
CTK_INLINE ctk_bytes ctk_read_raw_bytes(const ctk_value *value)
{
    const struct ctk_field *field = value->field;
    return (ctk_bytes){(const char *)value->private_data + ctk_get_value_position(value) / 8,
                       field->variable_slot ? value->private_frame[field->variable_slot]
                                            : field->stride};
}

/* Returns the offset of the first null code unit, or `size` if there is none. `unit_size` is 2
 * or 4. May read into the buffer's padding. */
size_t ctk_find_null_unit(const uint8_t *bytes, size_t size, size_t unit_size);

CTK_INLINE size_t ctk_read_length(const ctk_value *array)
{
    const struct ctk_field *field = array->field;
    return field->variable_slot ? array->private_frame[field->variable_slot]
                                : (size_t)field->field_class->length;
}

/* Returns the index of the selected option, or 1 for an absent optional. */
CTK_INLINE size_t ctk_read_option(const ctk_value *value)
{
    return value->private_frame[value->field->variable_slot];
}

/* Returns the value of `field`, a descendant of `value` with no array between them. Any option
 * on the path must be selected. */
CTK_INLINE ctk_value ctk_read_descendant(const ctk_value *value, const struct ctk_field *field)
{
    return (ctk_value){field, value->private_data, value->private_frame, value->private_offset};
}

/* Returns the element at `index`, which must be less than the array's length. Fixed-size
 * elements share the array's slot table; each other element has its own. */
CTK_INLINE ctk_value ctk_read_element(const ctk_value *array, size_t index)
{
    const struct ctk_field *field = array->field;
    ctk_value element = ctk_read_descendant(array, field->children);
    if (element.field->table_depth == field->table_depth)
        element.private_offset += (uint32_t)index * field->stride;
    else
        element.private_frame +=
            element.private_frame[field->variable_slot + 1] + index * field->stride;
    return element;
}

/* Returns the value of `field`, which is in the common context, specific context or payload of
 * the event's class. */
CTK_INLINE ctk_value ctk_read_event_field(const ctk_event *event, const struct ctk_field *field)
{
    return (ctk_value){field, event->packet->data, event->packet->slots + event->private_frame, 0};
}

/* Merged events interleave more memory regions than the hardware prefetcher can track. */
CTK_INLINE void ctk_prefetch_event(const ctk_event *event)
{
    __builtin_prefetch(event->packet->slots + event->private_frame);
    const uint8_t *start = event->packet->data + event->private_start / 8;
    __builtin_prefetch(start);
    __builtin_prefetch(start + 64);
}

/* Prefetches the events after `next`, and at half that distance the data that they point to. Merged
 * events come from more memory regions than the hardware prefetcher tracks, and are often in
 * another core's cache. Returns the event whose data it prefetched, or `*next` near `end`. */
CTK_INLINE const ctk_event *ctk_prefetch_ahead(const ctk_event *const *next,
                                               const ctk_event *const *end)
{
    constexpr ptrdiff_t prefetch_distance = 12;
    if (end - next <= 2 * prefetch_distance)
        return *next;
    __builtin_prefetch(next[2 * prefetch_distance]);
    __builtin_prefetch(&next[2 * prefetch_distance]->private_start);
    ctk_prefetch_event(next[prefetch_distance]);
    return next[prefetch_distance];
}

/* Whether every variant and optional above the value's field, up to the nearest array, selects
 * it. */
bool ctk_value_is_selected(const ctk_value *value);

/* Whether two fields of equal types also have the same layout, so that either can be read with
 * the other's slot tables. */
bool ctk_has_same_layout(const struct ctk_field *a, const struct ctk_field *b);

/* Returns the encoded size of a number, in bits. */
unsigned ctk_get_value_bit_length(const ctk_value *value);

#endif
