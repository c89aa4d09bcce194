/* The interpreter of the text format's programs.
 *
 * Each put_ function returns the end of its output, or null if memory ran out or the drain failed.
 * One that may write more than CTK_OPERATION_RESERVE bytes reserves its own space, and
 * `reserve_size` bytes more for the rest of the calling program. */
#include "output/text/text.h"

#include "decode/labels.h"
#include "decode/number.h"
#include "output/text/time_text.h"
#include "text/unicode.h"

/* For the time and the delta, with their literals. */
constexpr size_t TIMES_RESERVE = 2 * CTK_OPERATION_RESERVE;

typedef int8_t signed_vector __attribute__((vector_size(16)));

/* A cache entry: the bytes and the text of a stream's last common context. */
struct context_text {
    const struct ctk_field *field;
    size_t size;
    uint8_t bytes[CTK_MAX_CONTEXT_BYTES];
    char text[CTK_PACKET_TEXT_SIZE];
};

/* The `format_state` of a job. */
struct job_state {
    struct ctk_second_cache second;
    struct context_text contexts[];
};

struct printer {
    struct ctk_text_format *format;
    struct ctk_buffer *buffer;
    struct job_state *state;
    struct ctk_format_job *job;
    const struct ctk_packet *packet;
    /* A byte needs the slow path if (int8_t)(byte ^ control_flip) < control_limit. For a terminal,
     * which interprets C1 controls too, that includes bytes above 0x7f. For other outputs those
     * bytes are copied unchanged. */
    signed_vector control_flip, control_limit;
    int64_t previous_time;
    uint64_t previous_cycles;
    bool has_default_times;
    unsigned symbol_part; /* the index of the next part of `*job->symbol_infos` */
};

static char *run_program(struct printer *printer, char *out, const struct ctk_program *program,
                         const uint8_t *data, const uint32_t *slots, uint32_t offset);

CTK_INLINE char *run_program_at(struct printer *printer, char *out,
                                const struct ctk_program *program, const ctk_value *base)
{
    return run_program(printer, out, program, base->private_data, base->private_frame,
                       base->private_offset);
}

/* Copies the character at `*next` if it is printable and not ASCII, and otherwise escapes one byte.
 * Advances `*next`. */
static CTK_NOINLINE char *put_special_character(char *out, const char **next, const char *end)
{
    size_t size = **next & 0x80 ? ctk_get_printable_size(*next, (size_t)(end - *next)) : 0;
    out = size ? mempcpy(out, *next, size) : ctk_escape_byte(out, **next);
    *next += size ? size : 1;
    return out;
}

/* The caller has reserved 4 * text.size bytes. */
CTK_INLINE char *escape_text(const struct printer *printer, char *out, ctk_bytes text)
{
    for (const char *next = text.data, *end = next + text.size;;) {
        ctk_vector bytes = ctk_vector_load(next);
        memcpy(out, &bytes, sizeof bytes);
        /* '?' and DEL differ only in bit 6, so one comparison finds both. */
        size_t verbatim_size = ctk_vector_find_first(
            (ctk_vector)((((signed_vector)bytes ^ printer->control_flip) < printer->control_limit) |
                         (bytes == '"') | (bytes == '\'') | (bytes == '\\') |
                         ((bytes | 0x40) == 0x7f)));
        if (verbatim_size >= (size_t)(end - next))
            return out + (end - next);
        next += verbatim_size;
        out += verbatim_size;
        if (verbatim_size == sizeof bytes)
            continue;
        if (!*next)
            return out;
        const char *position = next;
        out = put_special_character(out, &position, end);
        next = position;
    }
}

static CTK_NOINLINE char *put_escaped_chunks(struct printer *printer, char *out, ctk_bytes text,
                                             size_t reserve_size)
{
    text.size = strnlen(text.data, text.size);
    do {
        ctk_bytes chunk = ctk_split_text_chunk(&text, CTK_UTF8);
        out = ctk_buffer_drain(printer->buffer, out, 4 * chunk.size + reserve_size);
        out = out ? escape_text(printer, out, chunk) : nullptr;
    } while (out && text.size);
    return out;
}

/* Writes `text` up to its first null byte. `text` is followed by CTK_BUFFER_PADDING readable bytes.
 */
CTK_INLINE char *put_escaped(struct printer *printer, char *out, ctk_bytes text,
                             size_t reserve_size)
{
    return ctk_buffer_has_capacity(printer->buffer, out, 4 * text.size + reserve_size)
               ? escape_text(printer, out, text)
               : put_escaped_chunks(printer, out, text, reserve_size);
}

CTK_INLINE char *put_utf16_or_utf32_chunk(struct printer *printer, char *out, ctk_bytes units,
                                          ctk_encoding encoding, size_t reserve_size)
{
    /* The UTF-8 is stored at `utf8_offset` in the buffer, beyond the maximum size of its escaped
     * form. */
    size_t max_utf8_size = 2 * units.size + 4,
           utf8_offset = 4 * max_utf8_size + reserve_size + CTK_BUFFER_PADDING;
    out =
        ctk_buffer_reserve_or_drain(printer->buffer, out, (ptrdiff_t)(utf8_offset + max_utf8_size));
    if (!out)
        return nullptr;
    char *end = ctk_convert_to_utf8(out + utf8_offset, units, encoding);
    return escape_text(printer, out,
                       (ctk_bytes){out + utf8_offset, (size_t)(end - out) - utf8_offset});
}

static CTK_NOINLINE char *put_utf16_or_utf32(struct printer *printer, char *out, ctk_value value,
                                             size_t reserve_size)
{
    ctk_encoding encoding = value.field->field_class->encoding;
    ctk_bytes units = ctk_value_bytes(&value);
    while (CTK_UNLIKELY(units.size > CTK_TEXT_CHUNK_SIZE) && out)
        out = put_utf16_or_utf32_chunk(printer, out, ctk_split_text_chunk(&units, encoding),
                                       encoding, reserve_size);
    return out ? put_utf16_or_utf32_chunk(printer, out, units, encoding, reserve_size) : nullptr;
}

CTK_INLINE char *put_blob_chunk(struct printer *printer, char *out, ctk_bytes blob,
                                size_t reserve_size)
{
    out = ctk_buffer_reserve_or_drain(printer->buffer, out,
                                      (ptrdiff_t)(3 * blob.size + reserve_size));
    for (size_t i = 0; out && i < blob.size; i++, out += 3) {
        uint8_t byte = (uint8_t)blob.data[i];
        out[0] = ' ';
        out[1] = "0123456789abcdef"[byte >> 4];
        out[2] = "0123456789abcdef"[byte & 15];
    }
    return out;
}

static CTK_NOINLINE char *put_blob(struct printer *printer, char *out, ctk_value value,
                                   size_t reserve_size)
{
    ctk_bytes blob = ctk_read_raw_bytes(&value);
    while (CTK_UNLIKELY(blob.size > CTK_TEXT_CHUNK_SIZE) && out)
        out = put_blob_chunk(printer, out, ctk_split_text_chunk(&blob, CTK_UTF8), reserve_size);
    return out ? put_blob_chunk(printer, out, blob, reserve_size) : nullptr;
}

/* Returns the bits to display. A signed value is sign-extended to a multiple of `digit_bits`. */
CTK_INLINE uint64_t read_display_bits(const ctk_value *value, unsigned digit_bits)
{
    if (value->field->kind != CTK_SIGNED)
        return ctk_read_unsigned(value);
    unsigned length = 64U - value->field->offset.shift;
    return (uint64_t)ctk_read_signed(value) &
           ctk_make_mask((length + digit_bits - 1) / digit_bits * digit_bits);
}

static CTK_NOINLINE char *put_bit_groups(char *out, ctk_value value)
{
    if (value.field->field_class->display_base == 2)
        return ctk_put_bit_groups(out, ctk_read_unsigned(&value), 1, ctk_field_bits(value.field));
    uint64_t bits = read_display_bits(&value, 3);
    return ctk_put_bit_groups(out, bits, 3, (66U - (unsigned)__builtin_clzll(bits | 1)) / 3);
}

static CTK_NOINLINE char *put_non_native(struct printer *printer, char *out, ctk_value value,
                                         size_t reserve_size)
{
    const struct ctk_field_class *number = value.field->field_class;
    out = ctk_buffer_reserve(printer->buffer, out, CTK_MAX_NUMBER_BITS + reserve_size);
    if (!out)
        return nullptr;
    /* Six significant digits distinguish all binary16 values. */
    if (number->length == 16)
        return ctk_put_general_float(out, ctk_value_double(&value));
    unsigned base = ctk_is_integer(number) || number->kind == CTK_FLOAT ? number->display_base : 16;
    if (base == 10)
        return out + ctk_value_digits(&value, out);
    if (number->length || ctk_read_required_bit_count(&value))
        return ctk_put_number_in_base(out, &value, base);
    return base == 16 ? ctk_put_hexadecimal(out, read_display_bits(&value, 4))
                      : put_bit_groups(out, value);
}

static CTK_NOINLINE char *put_variable_decimal(struct printer *printer, char *out,
                                               const struct ctk_field *field, const uint8_t *data,
                                               const uint32_t *slots, size_t reserve_size)
{
    const ctk_value value = {field, data, slots, 0};
    if (CTK_UNLIKELY(ctk_read_required_bit_count(&value)))
        return put_non_native(printer, out, ctk_read_descendant(&value, field), reserve_size);
    return ctk_put_small_leb128(out, &value);
}

CTK_INLINE char *put_label(struct printer *printer, char *out, const struct ctk_mapping *mapping,
                           size_t reserve_size)
{
    out = ctk_put_literal(out, printer->format->open_label);
    out = put_escaped(printer, out, (ctk_bytes){mapping->name, mapping->name_size},
                      reserve_size + CTK_OPERATION_RESERVE);
    return out ? ctk_put_literal(out, printer->format->close_label) : nullptr;
}

static CTK_NOINLINE char *put_label_set(struct printer *printer, char *out, ctk_value value,
                                        size_t reserve_size)
{
    const struct ctk_mappings *mappings = value.field->field_class->mappings;
    struct ctk_label_set labels;
    if (!ctk_label_set_find(&labels, &value))
        return nullptr;
    size_t count = labels.count;
    bool is_flags = value.field->kind == CTK_BIT_MAP, has_braces = count > !is_flags;
    if (!count && !is_flags)
        out = ctk_put_literal(out, printer->format->unknown_label);
    if (has_braces)
        out = is_flags ? CTK_PUT(out, " { ") : CTK_PUT(out, "{ ");
    for (size_t i = 0; out && i < count; i++)
        out = put_label(printer, i ? CTK_PUT(out, ", ") : out,
                        mappings->list.items[labels.indices[i]], reserve_size);
    ctk_label_set_free(&labels);
    return out && has_braces ? CTK_PUT(out, " }") : out;
}

CTK_INLINE char *put_labels(struct printer *printer, char *out, const ctk_value *value,
                            size_t reserve_size)
{
    const struct ctk_mappings *mappings = value->field->field_class->mappings;
    if (CTK_UNLIKELY(!mappings->is_simple))
        return put_label_set(printer, out, ctk_read_descendant(value, value->field), reserve_size);
    uint32_t label = ctk_find_range_set(&mappings->index, ctk_read_integer(value));
    return label == CTK_NO_RANGE_SET
               ? ctk_put_literal(out, printer->format->unknown_label)
               : put_label(printer, out, mappings->list.items[label], reserve_size);
}

CTK_INLINE char *put_index(char *out, size_t index, bool is_shown)
{
    *out = ',';
    out += index > 0;
    *out++ = ' ';
    if (!is_shown)
        return out;
    *out++ = '[';
    if (index < 10)
        *out++ = (char)('0' + index);
    else
        out = ctk_put_unsigned(out, index);
    return CTK_PUT(out, "] = ");
}

CTK_INLINE char *put_number(char *out, unsigned opcode, const ctk_value *value,
                            const struct ctk_field_offset *field_offset)
{
    if (opcode == CTK_TEXT_ALIGNED_UNSIGNED)
        return ctk_put_unsigned(out, ctk_read_left_aligned_bytes(value, field_offset) >>
                                         field_offset->shift);
    if (opcode == CTK_TEXT_ALIGNED_SIGNED)
        return ctk_put_signed(out, (int64_t)ctk_read_left_aligned_bytes(value, field_offset) >>
                                       field_offset->shift);
    if (opcode == CTK_TEXT_ALIGNED_HEXADECIMAL)
        return ctk_put_hexadecimal(out, ctk_read_left_aligned_bytes(value, field_offset) >>
                                            field_offset->shift);
    if (opcode == CTK_TEXT_UNSIGNED)
        return ctk_put_unsigned(out, ctk_read_left_aligned_at(value, field_offset) >>
                                         field_offset->shift);
    if (opcode == CTK_TEXT_SIGNED)
        return ctk_put_signed(out, (int64_t)ctk_read_left_aligned_at(value, field_offset) >>
                                       field_offset->shift);
    return opcode == CTK_TEXT_HEXADECIMAL ? ctk_put_hexadecimal(out, read_display_bits(value, 4))
                                          : ctk_put_general_float(out, ctk_read_float(value));
}

static CTK_NOINLINE char *put_array(struct printer *printer, char *out,
                                    const struct ctk_operation *operation, ctk_value array,
                                    size_t reserve_size)
{
    const struct ctk_program *program = operation->programs;
    const struct ctk_operation *first_operation = program->operations;
    /* Long arrays usually hold numbers without labels or colors, which bypass the interpreter. */
    bool is_number_array = first_operation->field == array.field->children &&
                           !first_operation->literal.size &&
                           (first_operation->opcode <= CTK_TEXT_HEXADECIMAL ||
                            first_operation->opcode == CTK_TEXT_FLOAT);
    bool is_indexed = operation->opcode == CTK_TEXT_INDEXED_ARRAY;
    for (size_t i = 0, count = ctk_read_length(&array); i < count; i++) {
        out = ctk_buffer_reserve_or_drain(printer->buffer, out, CTK_OPERATION_RESERVE);
        if (!out)
            return nullptr;
        out = put_index(out, i, is_indexed);
        ctk_value element = ctk_read_element(&array, i);
        if (is_number_array) {
            out =
                put_number(out, first_operation->opcode, &element, &first_operation->field_offset);
            continue;
        }
        out = run_program_at(printer, out, program, &element);
        if (!out)
            return nullptr;
    }
    return ctk_buffer_reserve(printer->buffer, out, reserve_size);
}

CTK_INLINE char *put_option(struct printer *printer, char *out,
                            const struct ctk_operation *operation, const ctk_value *value,
                            size_t reserve_size)
{
    size_t option = ctk_read_option(value);
    for (ctk_value inner = *value; inner.field->kind == CTK_OPTIONAL;
         inner.field = inner.field->children)
        if (ctk_read_option(&inner))
            return CTK_PUT(out, "<none>");
    out = run_program_at(printer, out, &operation->programs[option], value);
    return out ? ctk_buffer_reserve(printer->buffer, out, reserve_size) : nullptr;
}

static CTK_NOINLINE char *format_packet_context(struct printer *printer, char *out,
                                                const struct ctk_operation *operation,
                                                struct ctk_packet_text *cached, size_t reserve_size)
{
    struct ctk_buffer *buffer = printer->buffer;
    size_t offset = (size_t)(out - buffer->data);
    out = run_program_at(printer, out, operation->programs,
                         &printer->packet->scopes[CTK_PACKET_CONTEXT]);
    if (!out)
        return nullptr;
    ctk_cache_packet_text(cached, printer->packet, buffer, offset, out);
    return ctk_buffer_reserve(buffer, out, reserve_size);
}

CTK_INLINE char *put_packet(struct printer *printer, char *out,
                            const struct ctk_operation *operation, size_t reserve_size)
{
    struct ctk_packet_text *cached = ctk_get_packet_text(printer->job, printer->packet);
    return CTK_LIKELY(ctk_has_packet_text(cached, printer->packet))
               ? ctk_put_literal(out, (struct ctk_literal){cached->text, cached->size})
               : format_packet_context(printer, out, operation, cached, reserve_size);
}

static CTK_NOINLINE char *put_context(struct printer *printer, char *out,
                                      const struct ctk_operation *operation, const uint8_t *data,
                                      const uint32_t *slots, size_t reserve_size)
{
    const struct ctk_field *field = operation->field;
    const uint8_t *bytes = data + slots[operation->field_offset.slot] / 8;
    struct context_text *cached =
        &printer->state->contexts[printer->packet->stream_index & printer->job->stream_mask];
    if (CTK_LIKELY(cached->field == field && memcmp(cached->bytes, bytes, field->stride) == 0))
        return ctk_put_literal(out, (struct ctk_literal){cached->text, cached->size});
    size_t offset = (size_t)(out - printer->buffer->data);
    out = run_program(printer, out, operation->programs, data, slots, 0);
    if (!out)
        return nullptr;
    struct ctk_literal text = {printer->buffer->data + offset};
    text.size = (size_t)(out - text.text);
    if (text.size <= sizeof cached->text && !printer->buffer->has_drained) {
        cached->field = field;
        cached->size = text.size;
        memcpy(cached->bytes, bytes, sizeof cached->bytes);
        ctk_put_literal(cached->text, text);
    }
    return ctk_buffer_reserve(printer->buffer, out, reserve_size);
}

static CTK_NOINLINE char *put_symbol_part(struct printer *printer, char *out, unsigned opcode,
                                          size_t reserve_size)
{
    const struct ctk_symbol_info *symbol_info = *printer->job->symbol_infos;
    unsigned part = printer->symbol_part;
    bool is_last = part == CTK_SYMBOL_PART_COUNT - 1;
    printer->symbol_part = is_last ? 0 : part + 1;
    printer->job->symbol_infos += is_last;
    return opcode == CTK_TEXT_IP_SYMBOL_PART && symbol_info->is_omitted_by_babeltrace[part]
               ? out
               : put_escaped(printer, out, symbol_info->parts[part], reserve_size);
}

/* The caller has reserved `program->reserve_size` bytes. */
CTK_INLINE char *interpret_program(struct printer *printer, char *out,
                                   const struct ctk_program *program, const uint8_t *data,
                                   const uint32_t *slots, uint32_t offset)
{
    size_t reserve_size = program->reserve_size;
    for (const struct ctk_operation *next = program->operations;;) {
        const struct ctk_operation *operation = next++;
        out = ctk_put_literal(out, operation->literal);
        const ctk_value value = {operation->field, data, slots, offset};
        switch ((enum ctk_text_opcode)operation->opcode) {
        case CTK_TEXT_END:
            return out;
        case CTK_TEXT_ALIGNED_UNSIGNED:
            out = put_number(out, CTK_TEXT_ALIGNED_UNSIGNED, &value, &operation->field_offset);
            continue;
        case CTK_TEXT_ALIGNED_SIGNED:
            out = put_number(out, CTK_TEXT_ALIGNED_SIGNED, &value, &operation->field_offset);
            continue;
        case CTK_TEXT_ALIGNED_HEXADECIMAL:
            out = put_number(out, CTK_TEXT_ALIGNED_HEXADECIMAL, &value, &operation->field_offset);
            continue;
        case CTK_TEXT_UNSIGNED:
            out = put_number(out, CTK_TEXT_UNSIGNED, &value, &operation->field_offset);
            continue;
        case CTK_TEXT_SIGNED:
            out = put_number(out, CTK_TEXT_SIGNED, &value, &operation->field_offset);
            continue;
        case CTK_TEXT_HEXADECIMAL:
            out = put_number(out, CTK_TEXT_HEXADECIMAL, &value, &operation->field_offset);
            continue;
        case CTK_TEXT_FLOAT:
            out = put_number(out, CTK_TEXT_FLOAT, &value, &operation->field_offset);
            continue;
        case CTK_TEXT_BIT_GROUPS:
            out = put_bit_groups(out, ctk_read_descendant(&value, value.field));
            break;
        case CTK_TEXT_VARIABLE_DECIMAL:
            out = put_variable_decimal(printer, out, value.field, data, slots, reserve_size);
            break;
        case CTK_TEXT_NON_NATIVE:
            out = put_non_native(printer, out, ctk_read_descendant(&value, value.field),
                                 reserve_size);
            break;
        case CTK_TEXT_BOOLEAN: {
            bool is_true = ctk_read_unsigned(&value) != 0;
            memcpy(out, is_true ? "true\0" : "false", 6);
            out += 5 - is_true;
            break;
        }
        case CTK_TEXT_STRING:
            out = put_escaped(printer, out, ctk_read_raw_bytes(&value), reserve_size);
            break;
        case CTK_TEXT_UTF16_OR_UTF32:
            out = put_utf16_or_utf32(printer, out, ctk_read_descendant(&value, value.field),
                                     reserve_size);
            break;
        case CTK_TEXT_BLOB:
            out = put_blob(printer, out, ctk_read_descendant(&value, value.field), reserve_size);
            break;
        case CTK_TEXT_LABELS:
            out = put_labels(printer, out, &value, reserve_size);
            break;
        case CTK_TEXT_FLAGS:
            out =
                put_label_set(printer, out, ctk_read_descendant(&value, value.field), reserve_size);
            break;
        case CTK_TEXT_ARRAY:
        case CTK_TEXT_INDEXED_ARRAY:
            out = put_array(printer, out, operation, ctk_read_descendant(&value, value.field),
                            reserve_size);
            break;
        case CTK_TEXT_OPTION:
            out = put_option(printer, out, operation, &value, reserve_size);
            break;
        case CTK_TEXT_PACKET:
            out = put_packet(printer, out, operation, reserve_size);
            break;
        case CTK_TEXT_CONTEXT:
            out = put_context(printer, out, operation, data, slots, reserve_size);
            break;
        case CTK_TEXT_SYMBOL_PART:
        case CTK_TEXT_IP_SYMBOL_PART:
            out = put_symbol_part(printer, out, operation->opcode, reserve_size);
            break;
        default:
            unreachable();
        }
        if (CTK_UNLIKELY(!out))
            return nullptr;
    }
}

static char *run_program(struct printer *printer, char *out, const struct ctk_program *program,
                         const uint8_t *data, const uint32_t *slots, uint32_t offset)
{
    out = ctk_buffer_reserve(printer->buffer, out, program->reserve_size);
    return out ? interpret_program(printer, out, program, data, slots, offset) : nullptr;
}

/* The slow path for a delta that is unknown, negative, in cycles, or at least one second. */
static CTK_NOINLINE char *put_general_delta(char *out, bool in_cycles,
                                            const struct printer *printer, const ctk_event *event)
{
    if (printer->previous_time == CTK_NO_TIME)
        return stpcpy(out, in_cycles ? "+????????????" : "+?.?????????");
    bool is_negative = in_cycles ? event->cycles < printer->previous_cycles
                                 : event->timestamp < printer->previous_time;
    uint64_t delta = in_cycles ? event->cycles - printer->previous_cycles
                               : (uint64_t)event->timestamp - (uint64_t)printer->previous_time;
    delta = is_negative ? -delta : delta;
    *out++ = is_negative ? '-' : '+';
    return in_cycles ? ctk_put_padded_decimal(out, delta, 12) : ctk_put_seconds(out, delta);
}

/* `is_default` is a compile-time constant that specializes this function for the default layout,
 * `[time] (+delta)` in nanoseconds. */
CTK_INLINE char *put_times(struct printer *printer, char *out, const ctk_event *event,
                           bool is_default)
{
    const struct ctk_text_format *format = printer->format;
    const ctk_text_options *options = &format->options;
    const int64_t time = event->timestamp, previous_time = printer->previous_time;
    bool in_cycles = !is_default && options->time_format == CTK_TIME_CYCLES;
    out = is_default ? CTK_PUT(out, CTK_BEFORE_TIME) : ctk_put_literal(out, format->before_time);
    out = in_cycles ? ctk_put_padded_decimal(out, event->cycles, 20)
                    : ctk_put_time(out, &printer->state->second, time, options->time_format,
                                   options->utc);
    if (!is_default && options->no_delta)
        return out;
    out = is_default ? CTK_PUT(out, CTK_BEFORE_DELTA) : ctk_put_literal(out, format->before_delta);
    uint64_t delta = (uint64_t)time - (uint64_t)previous_time;
    if (CTK_LIKELY(delta < CTK_NS_PER_SECOND && !in_cycles && previous_time > 0))
        out = ctk_put_nine_digits(CTK_PUT(out, "+0."), (uint32_t)delta);
    else
        out = put_general_delta(out, in_cycles, printer, event);
    printer->previous_time = time;
    if (!is_default)
        printer->previous_cycles = event->cycles;
    return out;
}

static CTK_NOINLINE char *put_general_times(struct printer *printer, char *out,
                                            const ctk_event *event)
{
    return put_times(printer, out, event, false);
}

CTK_INLINE char *put_line(void *context, struct ctk_format_job *job, char *out,
                          const ctk_event *event)
{
    struct printer *printer = context;
    const struct ctk_program *program = ctk_get_program(&printer->format->programs, event);
    if (CTK_UNLIKELY(!program))
        return nullptr;
    out = ctk_buffer_reserve(&job->buffer, out, program->reserve_size + TIMES_RESERVE);
    if (CTK_UNLIKELY(!out))
        return nullptr;
    if (CTK_LIKELY(event->timestamp != CTK_NO_TIME))
        out = CTK_LIKELY(printer->has_default_times) ? put_times(printer, out, event, true)
                                                     : put_general_times(printer, out, event);
    printer->packet = event->packet;
    return interpret_program(printer, out, program, event->packet->data,
                             event->packet->slots + event->private_frame, 0);
}

/* Inserts a final group into the line that ends at `out`. */
static char *put_derived_values(void *context, struct ctk_format_job *job, char *out,
                                const ctk_derived_value *values)
{
    const struct ctk_derived_fields *fields = &job->store->derived_fields;
    out = ctk_buffer_reserve(&job->buffer, out - 1, 2 * CTK_OPERATION_RESERVE);
    if (!out)
        return nullptr;
    char last_character = out > job->buffer.data ? out[-1] : ' ';
    if (last_character != ' ')
        out = stpcpy(out, last_character == '}' ? ", " : " ");
    *out++ = '{';
    const char *separator = " ";
    for (size_t i = 0; i < fields->count; i++) {
        if (!values[i].is_known)
            continue;
        out =
            CTK_PUT(stpcpy(stpcpy(out, separator), ctk_get_derived_name(fields->items[i])), " = ");
        separator = ", ";
        const char *text = values[i].text;
        out = text ? put_escaped(context, CTK_PUT(out, "\""), (ctk_bytes){text, strlen(text)},
                                 CTK_OPERATION_RESERVE)
                   : ctk_buffer_reserve(&job->buffer, ctk_put_unsigned(out, values[i].number),
                                        CTK_OPERATION_RESERVE);
        if (!out)
            return nullptr;
        if (text)
            *out++ = '"';
    }
    return CTK_PUT(out, " }\n");
}

static CTK_NOINLINE char *format_derived_lines(struct printer *printer, struct ctk_format_job *job)
{
    return ctk_format_derived_events(printer, job, put_line, put_derived_values);
}

static char *format_lines(struct ctk_format *base, struct ctk_format_job *job)
{
    struct ctk_text_format *format =
        (struct ctk_text_format *)((char *)base - offsetof(struct ctk_text_format, format));
    const ctk_text_options *options = &format->options;
    struct printer printer = {.format = format,
                              .buffer = &job->buffer,
                              .state = job->format_state,
                              .job = job,
                              .previous_time = job->previous_time,
                              .previous_cycles = job->previous_cycles};
    printer.control_flip += (int8_t)(format->is_terminal ? 0 : INT8_MIN);
    printer.control_limit = printer.control_flip + ' ';
    printer.has_default_times = !options->color && !(options->names & CTK_NAMES_HEADER) &&
                                !options->no_delta && options->time_format != CTK_TIME_CYCLES;
    char *out = CTK_UNLIKELY(job->store->derived_fields.count)
                    ? format_derived_lines(&printer, job)
                    : ctk_format_events(&printer, job, put_line);
    job->previous_time = printer.previous_time;
    job->previous_cycles = printer.previous_cycles;
    return out;
}

const struct ctk_format ctk_text_interpreter = {
    .format_events = format_lines,
    .state_size = sizeof(struct job_state),
    .stream_state_size = sizeof(struct context_text),
};
