/* The part of codec.h that needs no codec library. */
#include "codec/codec.h"

const char ctk_authentication_failure_message[] = "the packet fails authentication";
const char ctk_out_of_memory_message[] = "there is no memory to decode the packet";

struct ctk_byte_field ctk_find_byte_field(const ctk_value *context, enum ctk_role role)
{
    for (size_t i = 0; context->field && i < ctk_get_child_count(context->field); i++) {
        ctk_value value = ctk_read_descendant(context, &context->field->children[i]);
        const struct ctk_field_class *number = value.field->field_class;
        if (!(value.field->roles >> role & 1))
            continue;
        uint32_t position = ctk_get_value_position(&value);
        return (struct ctk_byte_field){position / 8,
                                       (position % 8 + (size_t)number->length + 7) / 8,
                                       number->byte_order == CTK_BIG_ENDIAN};
    }
    return (struct ctk_byte_field){};
}
