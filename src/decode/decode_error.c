#include "decode/decode_error.h"

#include <stdio.h>

bool ctk_is_decode_error_at(const struct ctk_decoder *decoder, const ctk_value *value)
{
    const struct ctk_decode_error *error = &decoder->error;
    const struct ctk_field *field = value->field;
    if (error->kind == CTK_DECODE_OK || !error->op || value->private_frame != error->slot_table)
        return false;
    if (field == error->op->field)
        return true;
    if (error->kind != CTK_DECODE_RUN_OVERRUN || field->offset.slot != error->op->run_slot)
        return false;
    /* A run has one bounds check, so test this field's own end. The start of the run is derived
     * from `error->value`, because its 32-bit slot may have overflowed. */
    uint64_t start = error->value - error->op->run_bits + field->offset.bits;
    const struct ctk_field_class *field_class = field->field_class;
    bool is_oversized_array =
        field->kind == CTK_ARRAY && field_class->minimum_bits > UINT32_MAX / 2;
    return is_oversized_array ||
           start + value->private_offset + ctk_get_leaf_bits(field_class) > decoder->limit;
}

/* Returns the field within `value` at which decoding failed, or null. */
static const struct ctk_field *find_failed_field(const struct ctk_decoder *decoder,
                                                 const ctk_value *value)
{
    if (!value->field || ctk_is_decode_error_at(decoder, value))
        return value->field;
    const struct ctk_field *found = nullptr;
    size_t count = ctk_value_count(value);
    for (size_t i = 0; i < count && !found; i++) {
        ctk_value child = ctk_value_child(value, i);
        found = find_failed_field(decoder, &child);
    }
    return found;
}

struct ctk_error_description ctk_describe_decode_error(const struct ctk_decoder *decoder,
                                                       ctk_scope first_scope,
                                                       const char *limit_name)
{
    const struct ctk_decode_error *error = &decoder->error;
    const struct ctk_field *field = nullptr;
    for (ctk_scope scope = first_scope; error->op && !field && scope < CTK_SCOPE_COUNT; scope++)
        field = find_failed_field(decoder, &decoder->scopes[scope]);
    struct ctk_field_path path =
        field ? ctk_get_field_path(field) : (struct ctk_field_path){"padding"};
    char subject[330];
    snprintf(subject, sizeof subject, "%s", path.text);
    if (field && field->scope >= CTK_SPECIFIC_CONTEXT)
        snprintf(subject, sizeof subject, "%s of `%.60s`", path.text,
                 ctk_event_class_name(field->declaring_class));

    struct ctk_error_description description;
    char *text = description.text;
    size_t size = sizeof description.text;
    switch (error->kind) {
    case CTK_DECODE_INVALID_SELECTOR:
        if (field && field->selection->bias)
            snprintf(text, size, "%s has no option for %" PRId64, subject, (int64_t)error->value);
        else
            snprintf(text, size, "%s has no option for %" PRIu64, subject, error->value);
        break;
    case CTK_DECODE_ABSENT_SOURCE:
        snprintf(text, size, "the length or selector of %s is absent", subject);
        break;
    case CTK_DECODE_WIDE_SOURCE:
        snprintf(text, size, "the length or selector of %s needs more than 64 bits", subject);
        break;
    case CTK_DECODE_WIDE_INTEGER:
        snprintf(text, size, "%s needs more than %.20s", subject,
                 ctk_format_quantity(error->value, "bit").text);
        break;
    case CTK_DECODE_PARTIAL_CODE_UNIT:
        snprintf(text, size, "%s has %.30s and ends within a code unit", subject,
                 ctk_format_quantity(error->value, "byte").text);
        break;
    case CTK_DECODE_BYTE_ORDER_CHANGE:
        snprintf(text, size, "the byte order changes within a byte at %s", subject);
        break;
    case CTK_DECODE_TOO_MANY_VALUES:
        snprintf(text, size, "%s passes the limit on values in one event", subject);
        break;
    case CTK_DECODE_UNKNOWN_STREAM_CLASS:
    case CTK_DECODE_UNKNOWN_EVENT_CLASS:
        snprintf(text, size, "no %s class has id %" PRIu64,
                 error->kind == CTK_DECODE_UNKNOWN_EVENT_CLASS ? "event" : "stream", error->value);
        break;
    case CTK_DECODE_EMPTY_EVENT:
        snprintf(text, size, "the event takes no bits, so it would repeat for ever");
        break;
    default:
        snprintf(text, size, "%s runs past %.50s", subject, limit_name);
    }
    return description;
}
