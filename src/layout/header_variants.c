/* Compiles the event header to header variants. Most headers are one run, or a run and a variant
 * whose options are one run each. For each range of the selector, the event class id and the
 * timestamp then have constant offsets, and the framer reads them without running a program or
 * filling slots. LTTng's compact header gives two variants:
 *
 *     selector (5 bits)  id                  timestamp  size, if byte-packed
 *     0 to 30            the selector        27 bits    32 bits
 *     31                 32 bits, at byte 1  64 bits    104 bits
 *
 * An option that does not qualify gets no variant, and is decoded by the header's program. */
#include "base/bits.h"
#include "layout/layout.h"

/* Extractors read without a bounds check. These limits, in bits, keep them within
 * CTK_BUFFER_PADDING. */
constexpr uint64_t MAX_HEADER_BITS = 8 * 32;
constexpr uint64_t MAX_ALIGNMENT = 64;

struct header_compiler {
    struct ctk_stream_layout *layout;
    unsigned byte_order;    /* shared by all extractors; 0 before the first */
    uint32_t option_index;  /* the option being compiled */
    uint64_t option_offset; /* of the option's run in bits, without variable padding */
    struct ctk_header_variant variant;
};

/* Returns false if one 64-bit load cannot read `field`, or if its byte order differs from that
 * of earlier extractors. */
static bool compile_extractor(struct header_compiler *compiler, const struct ctk_field *field,
                              struct ctk_bit_field_extractor *extractor)
{
    const struct ctk_field_class *number = field->field_class;
    uint64_t offset = field->offset.bits + (field->offset.slot ? compiler->option_offset : 0);
    uint64_t end = offset % 8 + number->length;
    bool is_byte_aligned = compiler->layout->header_alignment_mask >= 7;
    if (field->offset.access == CTK_ACCESS_GENERAL || end + (is_byte_aligned ? 0 : 7) > 64 ||
        (compiler->byte_order && compiler->byte_order != number->byte_order))
        return false;
    compiler->byte_order = number->byte_order;
    compiler->layout->is_big_endian = number->byte_order == CTK_BIG_ENDIAN;
    *extractor = (struct ctk_bit_field_extractor){
        .mask = ctk_make_mask((unsigned)number->length),
        .byte_offset = (uint8_t)(offset / 8),
        .shift = (uint8_t)(compiler->layout->is_big_endian ? 64 - end : offset % 8),
        .follows_padding = field->offset.slot != 0,
    };
    return true;
}

/* Compiles extractors for the id and the timestamp within `field`; a later id replaces an
 * earlier one. Returns false for a second timestamp, a role in an array or an optional, or a
 * field that no extractor can read. */
static bool compile_roles(struct header_compiler *compiler, const struct ctk_field *field)
{
    if (!ctk_get_scope_roles(field))
        return true;
    if (field->kind == CTK_VARIANT)
        return compile_roles(compiler, &field->children[compiler->option_index]);
    if (field->kind == CTK_STRUCTURE) {
        for (size_t i = 0; i < ctk_get_child_count(field); i++)
            if (!compile_roles(compiler, &field->children[i]))
                return false;
        return true;
    }
    struct ctk_header_variant *variant = &compiler->variant;
    return field->roles &&
           (!(field->roles & CTK_ROLE(EVENT_CLASS_ID)) ||
            compile_extractor(compiler, field, &variant->id)) &&
           (!(field->roles & CTK_ROLE(TIMESTAMP)) ||
            (!variant->timestamp.mask && compile_extractor(compiler, field, &variant->timestamp)));
}

static bool is_final_run(const struct ctk_decode_op *op)
{
    return op->opcode == CTK_OP_RUN && !op->next && op->alignment_mask < MAX_ALIGNMENT;
}

static void add_header_variant(struct header_compiler *compiler, const struct ctk_field *header)
{
    struct ctk_stream_layout *layout = compiler->layout;
    if (layout->header_variant_count == CTK_MAX_HEADER_VARIANTS ||
        compiler->variant.bits > MAX_HEADER_BITS || !compile_roles(compiler, header))
        return;
    const struct ctk_bit_field_extractor *id = &compiler->variant.id, *selector = &layout->selector;
    compiler->variant.is_id_selector = id->mask && id->mask == selector->mask &&
                                       id->byte_offset == selector->byte_offset &&
                                       id->shift == selector->shift;
    layout->header_variants[layout->header_variant_count++] = compiler->variant;
}

static void compile_option(struct header_compiler *compiler, const struct ctk_field *header,
                           const struct ctk_indexed_range *range)
{
    const struct ctk_decode_op *first_op = compiler->layout->event_header.first_op;
    const struct ctk_decode_op *option = first_op->select.options[range->set_index];
    bool has_variable_padding = option->alignment_mask > first_op->alignment_mask;
    if (!is_final_run(option) || (has_variable_padding && first_op->alignment_mask < 7))
        return;
    compiler->option_index = range->set_index;
    compiler->option_offset =
        ctk_align_up(first_op->run_bits, has_variable_padding ? 8 : option->alignment_mask + 1);
    compiler->variant = (struct ctk_header_variant){
        .selector_lower = range->lower,
        .selector_range = range->upper - range->lower,
        .bits = compiler->option_offset + option->run_bits,
        .padding_mask = (uint8_t)(has_variable_padding ? option->alignment_mask : 0),
        .padding_start = (uint8_t)compiler->option_offset};
    add_header_variant(compiler, header);
}

static void find_min_timestamp_bits(const struct ctk_field *field, unsigned *bits)
{
    if (!(ctk_get_scope_roles(field) & CTK_ROLE(TIMESTAMP)))
        return;
    if (field->roles && (!*bits || ctk_field_bits(field) < *bits))
        *bits = ctk_field_bits(field);
    for (size_t i = 0; i < ctk_get_child_count(field); i++)
        find_min_timestamp_bits(&field->children[i], bits);
}

void ctk_compile_header_variants(const struct ctk_field *header, struct ctk_stream_layout *layout)
{
    find_min_timestamp_bits(header, &layout->timestamp_bits);
    const struct ctk_decode_op *first_op = layout->event_header.first_op;
    struct header_compiler compiler = {.layout = layout, .variant.bits = first_op->run_bits};
    layout->header_alignment_mask = first_op->alignment_mask;
    /* A header variant fills no slots, so later scopes could not read a length or selector from
     * the header. */
    if ((header && header->is_referenced_later) || first_op->alignment_mask >= MAX_ALIGNMENT)
        return;
    if (is_final_run(first_op)) {
        add_header_variant(&compiler, header);
        return;
    }
    if (first_op->opcode != CTK_OP_SELECT || first_op->field->kind != CTK_VARIANT ||
        !first_op->has_local_source || first_op->is_signed ||
        first_op->field->selection->has_overlaps || first_op->run_bits > MAX_HEADER_BITS ||
        !compile_extractor(&compiler, first_op->field->targets[0], &layout->selector))
        return;
    const struct ctk_range_index *selection = first_op->field->selection;
    for (size_t i = 0; i < selection->ranges.count; i++)
        compile_option(&compiler, header, &selection->ranges.items[i]);
}
