/* Encodes an event header in the first form that can represent the event class id and the time
 * since the previous event. Header variants (see layout/layout.h) are tried first, and then the
 * generic encoder. */
#ifndef CTK_ENCODE_HEADER_H
#define CTK_ENCODE_HEADER_H

#include "encode/encoder.h"

/* CTK_HEADER_TIMESTAMP_OVERFLOW: no form that holds the id has enough timestamp bits.
 * CTK_HEADER_FAILED: no form holds the id, and `encoder->error` is set. */
enum ctk_header_result { CTK_HEADER_ENCODED, CTK_HEADER_TIMESTAMP_OVERFLOW, CTK_HEADER_FAILED };

/* The inverse of `extractor`: returns the word to store, little-endian, at its `byte_offset`. */
CTK_INLINE uint64_t ctk_pack_bit_field(const struct ctk_bit_field_extractor *extractor,
                                       uint64_t value, bool is_big_endian)
{
    uint64_t word = (value & extractor->mask) << extractor->shift;
    return is_big_endian ? __builtin_bswap64(word) : word;
}

CTK_INLINE void ctk_store_header_variant(uint8_t *bytes, const struct ctk_stream_layout *layout,
                                         const struct ctk_header_variant *variant, uint64_t id,
                                         uint64_t cycles)
{
    const struct ctk_bit_field_extractor *extractors[] = {&variant->id, &variant->timestamp,
                                                          &layout->selector};
    const uint64_t values[] = {id, cycles, variant->selector_lower};
    uint64_t header_word = 0;
#pragma GCC unroll 3
    for (size_t i = 0; i < CTK_COUNT(extractors); i++) {
        if (i == 2 && variant->is_id_selector)
            break;
        uint64_t word = ctk_pack_bit_field(extractors[i], values[i], layout->is_big_endian);
        uint8_t *field_bytes = bytes + extractors[i]->byte_offset;
        /* A load that overlaps recent stores stalls store forwarding, so a header of up to 64
         * bits is assembled in a register. */
        if (variant->bits <= 64)
            header_word |= word << 8 * extractors[i]->byte_offset;
        else
            ctk_store_le64(field_bytes, ctk_load_le64(field_bytes) | word);
    }
    if (variant->bits <= 64)
        ctk_store_le64(bytes, header_word);
}

/* Encodes the header with the first variant that fits. Returns false, with the position
 * unchanged, if none does or the buffer cannot grow; ctk_try_header_options then determines the
 * result. */
CTK_INLINE bool ctk_try_header_variants(struct ctk_encoder *encoder,
                                        const struct ctk_stream_layout *layout, uint64_t id,
                                        uint64_t timestamp_delta, uint64_t cycles)
{
    uint64_t start = encoder->position + (-encoder->position & layout->header_alignment_mask);
    for (size_t i = 0; start % 8 == 0 && i < layout->header_variant_count; i++) {
        const struct ctk_header_variant *variant = &layout->header_variants[i];
        if (variant->padding_mask)
            return false;
        if (timestamp_delta > variant->timestamp.mask || id > variant->id.mask ||
            (variant->is_id_selector && id - variant->selector_lower > variant->selector_range))
            continue;
        if (!ctk_encoder_advance(encoder, start + variant->bits))
            return false;
        ctk_store_header_variant(encoder->bytes + start / 8, layout, variant, id, cycles);
        return true;
    }
    return false;
}

/* Handles any header: encodes each option in turn, until one decodes to `id` and `cycles`. */
enum ctk_header_result ctk_try_header_options(struct ctk_encoder *encoder,
                                              const struct ctk_stream_class *stream_class,
                                              uint64_t id, uint64_t clock, uint64_t cycles);

/* Encodes a header for `event_class` that advances a reader's clock from `clock` to `cycles`.
 * The position advances only for CTK_HEADER_ENCODED. */
CTK_INLINE enum ctk_header_result ctk_encode_header(struct ctk_encoder *encoder,
                                                    const struct ctk_event_class *event_class,
                                                    uint64_t clock, uint64_t cycles)
{
    const struct ctk_stream_class *stream_class = event_class->stream_class;
    const struct ctk_stream_layout *layout = stream_class->layout;
    uint64_t id = event_class->program == layout->programs_by_id ? 0 : event_class->id;
    if (CTK_LIKELY(ctk_try_header_variants(encoder, layout, id, cycles - clock, cycles)))
        return CTK_HEADER_ENCODED;
    return ctk_try_header_options(encoder, stream_class, id, clock, cycles);
}

#endif
