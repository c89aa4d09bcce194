/* Compiles the descriptors for the framer's fast path (see decode/framer.c).
 *
 * A stream class qualifies if all its header variants are whole bytes, and its common context is
 * fused or has the form that an event class needs. An event class qualifies if its program is a
 * fixed prefix, optionally followed by one string or sequence and a fixed suffix, all in whole
 * bytes and without padding.
 *
 * The scan window starts at the smallest offset of a string or a count among those classes. A
 * class whose string or count does not start at least 8 bytes before the end of the window is
 * excluded. */
#include "layout/layout.h"

static bool is_whole_byte_run(const struct ctk_decode_op *op)
{
    return op->alignment_mask < 8 && op->run_bits % 8 == 0 && op->run_bits <= UINT16_MAX;
}

static bool has_whole_byte_header(const struct ctk_stream_layout *layout)
{
    bool is_whole_bytes = layout->header_variant_count && layout->header_alignment_mask == 7;
    for (size_t i = 0; i < layout->header_variant_count; i++)
        is_whole_bytes &= layout->header_variants[i].bits &&
                          layout->header_variants[i].bits % 8 == 0 &&
                          !layout->header_variants[i].padding_mask;
    return is_whole_bytes;
}

/* Whether `op` ends in a sequence of whole bytes whose count is unsigned, byte-aligned, in the
 * same run and in the header's byte order. */
static bool is_whole_byte_sequence(const struct ctk_decode_op *op, bool is_big_endian)
{
    const struct ctk_field_offset *count = &op->source;
    return op->opcode == CTK_OP_SEQUENCE && op->has_local_source && !op->is_signed &&
           count->slot == op->run_slot && count->bits % 8 == 0 &&
           count->access == (is_big_endian ? CTK_ACCESS_BIG : CTK_ACCESS_LITTLE) &&
           op->sequence.stride && op->sequence.stride % 8 == 0 &&
           op->sequence.stride <= UINT16_MAX && !op->sequence.last_padding;
}

static bool can_use_fast_path(const struct ctk_decode_op *prefix, bool is_big_endian)
{
    const struct ctk_decode_op *suffix = prefix->next;
    if (!is_whole_byte_run(prefix))
        return false;
    if (prefix->opcode == CTK_OP_RUN)
        return !suffix;
    return (prefix->opcode == CTK_OP_STRING || is_whole_byte_sequence(prefix, is_big_endian)) &&
           (!suffix ||
            (suffix->opcode == CTK_OP_RUN && !suffix->next && is_whole_byte_run(suffix)));
}

/* The result's `window_offset` is relative to the prefix; the caller rebases it on the scan
 * window. */
static struct ctk_fast_path_descriptor compile_descriptor(const struct ctk_event_program *program)
{
    const struct ctk_decode_op *prefix = &program->first_op, *suffix = prefix->next;
    struct ctk_fast_path_descriptor descriptor = {
        .event_class = program->event_class,
        .suffix_bits = (uint16_t)(suffix ? suffix->run_bits : 0),
        .slot_count = (uint8_t)program->slot_count,
        .has_no_string = prefix->opcode != CTK_OP_STRING,
    };
    descriptor.fixed_bits = (uint32_t)prefix->run_bits + descriptor.suffix_bits;
    if (prefix->opcode == CTK_OP_STRING) {
        descriptor.window_offset = (uint16_t)(prefix->run_bits / 8);
        descriptor.fixed_bits += 8;
    } else if (prefix->opcode == CTK_OP_SEQUENCE) {
        descriptor.window_offset = (uint16_t)(prefix->source.bits / 8);
        descriptor.count_mask = UINT64_MAX >> prefix->source.shift;
        descriptor.count_shift = prefix->source.shift;
        descriptor.stride = (uint16_t)prefix->sequence.stride;
    }
    return descriptor;
}

static bool has_variable_size(const struct ctk_fast_path_descriptor *descriptor)
{
    return descriptor->event_class && (!descriptor->has_no_string || descriptor->stride);
}

void ctk_compile_fast_paths(const struct ctk_jump_allocator *allocator,
                            struct ctk_stream_layout *layout)
{
    if (!has_whole_byte_header(layout) ||
        (layout->common_context &&
         !can_use_fast_path(layout->common_context, layout->is_big_endian)))
        return;
    struct ctk_fast_path_descriptor *descriptors =
        CTK_MUST_NEW(allocator, struct ctk_fast_path_descriptor, layout->small_id_count);
    uint16_t min_offset = UINT16_MAX;
    for (size_t id = 0; id < layout->small_id_count; id++) {
        const struct ctk_event_program *program = &layout->programs_by_id[id];
        if (!program->event_class || !can_use_fast_path(&program->first_op, layout->is_big_endian))
            continue;
        descriptors[id] = compile_descriptor(program);
        layout->fast_paths = descriptors;
        layout->first_fast_path_slot = program->first_op.run_slot;
        if (has_variable_size(&descriptors[id]))
            min_offset = CTK_MIN(min_offset, descriptors[id].window_offset);
    }
    layout->scan_window_offset = min_offset == UINT16_MAX ? 0 : min_offset;
    for (struct ctk_fast_path_descriptor *descriptor = descriptors;
         descriptor < descriptors + layout->small_id_count; descriptor++) {
        descriptor->window_offset =
            has_variable_size(descriptor) ? descriptor->window_offset - min_offset : 0;
        if (descriptor->window_offset > CTK_SCAN_WINDOW_SIZE - sizeof(uint64_t))
            descriptor->event_class = nullptr;
        layout->programs_by_id[descriptor - descriptors].has_fast_path =
            descriptor->event_class != nullptr;
    }
}
