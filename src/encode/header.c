/* Encodes the event headers that no header variant covers. */
#include "encode/header.h"

static const struct ctk_field *find_first_variant(const struct ctk_field *field)
{
    const struct ctk_field *found = field && field->selection ? field : nullptr;
    for (size_t i = 0; field && !found && i < ctk_get_child_count(field); i++)
        found = find_first_variant(&field->children[i]);
    return found;
}

enum ctk_header_result ctk_try_header_options(struct ctk_encoder *encoder,
                                              const struct ctk_stream_class *stream_class,
                                              uint64_t id, uint64_t clock, uint64_t cycles)
{
    const struct ctk_field *header = stream_class->event_header,
                           *variant = find_first_variant(header);
    const struct ctk_roles expected = {
        .values = {[CTK_ROLE_EVENT_CLASS_ID] = id, [CTK_ROLE_TIMESTAMP] = cycles}};
    enum ctk_header_result result = CTK_HEADER_FAILED;
    struct ctk_encoder_state start = ctk_encoder_save_state(encoder);
    size_t count = variant ? variant->selection->ranges.count : 0;
    encoder->roles = &expected;
    /* Attempt 0 gives the selector the value of its role, if any. Attempt i uses the lower bound
     * of selector range i - 1. */
    for (size_t i = 0; i <= count; i++, ctk_encoder_rewind(encoder, start)) {
        encoder->selector = i ? variant->targets[0] : nullptr;
        encoder->selector_value =
            i ? (variant->selection->ranges.items[i - 1].lower ^ variant->selection->bias) &
                    ctk_make_mask(ctk_field_bits(encoder->selector))
              : 0;
        if (!ctk_encode_scope(encoder, CTK_EVENT_HEADER, header,
                              &stream_class->layout->event_header)) {
            if (encoder->error->status != CTK_ERR_MEMORY)
                continue;
            encoder->roles = nullptr;
            return CTK_HEADER_FAILED;
        }
        struct ctk_roles decoded = {};
        uint64_t decoded_clock = clock;
        ctk_read_roles(&encoder->decoder.scopes[CTK_EVENT_HEADER], &decoded, &decoded_clock,
                       UINT64_MAX);
        if (decoded.values[CTK_ROLE_EVENT_CLASS_ID] != id)
            continue;
        result = decoded_clock == cycles ? CTK_HEADER_ENCODED : CTK_HEADER_TIMESTAMP_OVERFLOW;
        if (result == CTK_HEADER_ENCODED)
            break;
    }
    encoder->roles = nullptr;
    if (result == CTK_HEADER_FAILED)
        ctk_fail(encoder->error, CTK_ERR_ARGUMENT, "the event header can't hold the id %" PRIu64,
                 id);
    return result;
}
