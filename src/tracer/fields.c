/* Generates the statements that compute the size of a record and that store its fields. Both
 * passes traverse the fields along the layout's decode ops: a run contributes one constant to
 * the size, and its fields are stored at constant offsets from its start.
 *
 * The generated code has these variables: `size`, a struct record_size; `packet`, the buffer;
 * `offset`, the position in the packet; and `out`, a pointer to the current run. `size` and
 * `offset` count bytes, or bits if the record is bit-packed. */
#include "base/bits.h"
#include "tracer/code.h"

#include <string.h>

struct emitter {
    struct ctk_code *code;
    const struct ctk_tracer_record *record;
    bool is_measuring;  /* generate the size computation instead of the stores */
    unsigned unit_bits; /* the unit of the generated `offset` and `size`: 1 or 8 */
    const struct ctk_decode_op *run, *next_op; /* `run` is null after a variable-size field */
    uint64_t pending_bits;                     /* not yet added to the generated `offset` */
    uint64_t fixed_bits;                       /* for CTK_TRACER_MAX_FIXED_BITS */
    bool is_byte_aligned;       /* of the run's start, or of the position if `run` is null */
    bool is_out_set;            /* the generated `out` points to the start of `run` */
    bool is_overwriting;        /* otherwise the destination is known to be zero */
    bool uses_packet, uses_out; /* the generated code needs those variables */
    bool is_bit_packed;
};

/* A value to store, and the terms that enclosing arrays add to its `offset.bits`. */
struct element {
    const char *value;                      /* the C expression */
    const char *bit_strides, *byte_strides; /* such as " + i0 * 8" */
    bool has_byte_strides;
    unsigned depth; /* the number of enclosing loops */
};

#define FORMAT(...) CTK_CODE_FORMAT(emitter->code, __VA_ARGS__)
#define LINE(...) ctk_code_append_line(emitter->code, __VA_ARGS__)

static void visit_field(struct emitter *emitter, const struct ctk_field *field);

/* Returns the element for a field that is outside any array. */
static struct element make_element(const char *value)
{
    return (struct element){
        .value = value, .bit_strides = "", .byte_strides = "", .has_byte_strides = true};
}

/* Returns the C expression for the value of `field`, or null if it is not to be stored. */
static const char *get_value_expression(const struct emitter *emitter,
                                        const struct ctk_field *field)
{
    if (!field->roles)
        return ctk_get_parameter_name(emitter->record->parameters, field);
    /* The first id of a compact header is also its selector. */
    if (field->scope == CTK_EVENT_HEADER && emitter->code->stream->is_compact &&
        !field->parent->parent)
        return "compact_id";
    return emitter->record->role_values[__builtin_ctz(field->roles)];
}

static const char *format_sum(const struct emitter *emitter, const char *base, uint64_t addend)
{
    return addend ? FORMAT("%s + %" PRIu64, base, addend) : base;
}

static uint64_t convert_to_units(const struct emitter *emitter, uint64_t bits)
{
    return bits / emitter->unit_bits;
}

static const char *format_current_byte(const struct emitter *emitter)
{
    return emitter->unit_bits == 1 ? "packet + offset / 8" : "packet + offset";
}

/* Records that the position advances by a multiple of `bits`. */
static void track_alignment(struct emitter *emitter, uint64_t bits)
{
    emitter->is_byte_aligned &= bits % 8 == 0;
    emitter->is_bit_packed |= bits % 8 != 0;
}

/* Ends the current run without generating code, so that its size can be folded into the next
 * update of `offset`. */
static void leave_run(struct emitter *emitter)
{
    if (!emitter->run)
        return;
    emitter->pending_bits += emitter->run->run_bits;
    track_alignment(emitter, emitter->run->run_bits);
    emitter->next_op = emitter->run->next ? emitter->run->next : emitter->record->first_ops[1];
    emitter->run = nullptr;
}

static void flush_pending_bits(struct emitter *emitter)
{
    if (emitter->pending_bits && !emitter->is_measuring)
        LINE("offset += %" PRIu64 ";", convert_to_units(emitter, emitter->pending_bits));
    emitter->pending_bits = 0;
}

/* Advances the generated `offset` to the end of the current run. */
static void advance_past_run(struct emitter *emitter)
{
    leave_run(emitter);
    flush_pending_bits(emitter);
}

static void add_fixed_bits(struct emitter *emitter, const struct ctk_field *field, uint64_t bits)
{
    emitter->fixed_bits += bits;
    if (emitter->fixed_bits > CTK_TRACER_MAX_FIXED_BITS)
        ctk_fail_unsupported(&emitter->code->configuration->document.builder,
                             field->field_class->position,
                             "the fixed-size fields exceed the limit of %s",
                             ctk_format_quantity(CTK_TRACER_MAX_FIXED_BITS / 8, "byte").text);
}

static void enter_run(struct emitter *emitter, const struct ctk_field *field)
{
    leave_run(emitter);
    const struct ctk_decode_op *run = emitter->run = emitter->next_op;
    uint64_t alignment = run->alignment_mask + 1;
    add_fixed_bits(emitter, field, run->alignment_mask + run->run_bits);
    if (alignment <= 8 && emitter->is_byte_aligned)
        alignment = 1;
    if (emitter->is_measuring && (alignment > 1 || run->run_bits))
        LINE("$add_run(&size, %" PRIu64 ", %" PRIu64 ");",
             CTK_MAX(convert_to_units(emitter, alignment), 1),
             convert_to_units(emitter, run->run_bits));
    else if (!emitter->is_measuring && alignment > 1)
        LINE("offset = $align_up(%s, %" PRIu64 ");",
             format_sum(emitter, "offset", convert_to_units(emitter, emitter->pending_bits)),
             convert_to_units(emitter, alignment));
    else
        flush_pending_bits(emitter);
    emitter->pending_bits = 0;
    emitter->is_byte_aligned |= alignment >= 8;
    emitter->is_out_set = false;
}

static void set_out_pointer(struct emitter *emitter)
{
    if (emitter->is_byte_aligned && !emitter->is_out_set)
        LINE("out = %s;", format_current_byte(emitter));
    emitter->is_out_set = emitter->uses_packet = true;
    emitter->uses_out |= emitter->is_byte_aligned;
}

/* Stores a bit field one byte at a time, with constant shifts and masks. */
static void store_bit_field(struct emitter *emitter, const struct ctk_field *field,
                            const char *bits, const char *strides)
{
    uint64_t start = field->offset.bits, end = start + field->field_class->length;
    bool is_big_endian = field->field_class->byte_order == CTK_BIG_ENDIAN;
    for (uint64_t from = start, to; from < end; from = to) {
        to = CTK_MIN(ctk_align_up(from + 1, 8), end);
        uint64_t right_shift = is_big_endian ? end - to : from - start,
                 left_shift = is_big_endian ? -to % 8 : from % 8;
        uint64_t mask = ctk_make_mask((unsigned)(to - from)) << left_shift;
        const char *byte = FORMAT("out[%" PRIu64 "%s]", from / 8, strides);
        const char *shifted = right_shift ? FORMAT("(%s >> %" PRIu64 ")", bits, right_shift) : bits;
        shifted = left_shift ? FORMAT("(%s << %" PRIu64 ")", shifted, left_shift) : shifted;
        if (mask == 0xff)
            LINE("%s = (uint8_t)%s;", byte, shifted);
        else if (emitter->is_overwriting)
            LINE("%s = (uint8_t)((%s & 0x%02" PRIx64 "U) | (%s & 0x%02" PRIx64 "U));", byte, byte,
                 ~mask & 0xff, shifted, mask);
        else
            LINE("%s |= (uint8_t)(%s & 0x%02" PRIx64 "U);", byte, shifted, mask);
    }
}

static const char *format_field_address(const struct emitter *emitter,
                                        const struct ctk_field *field, struct element element)
{
    return FORMAT("%s%s", format_sum(emitter, "out", field->offset.bits / 8), element.byte_strides);
}

/* Whether `field` is a byte-aligned number with exactly the width of its C type. */
static bool is_native_number(const struct emitter *emitter, const struct ctk_field *field,
                             struct element element)
{
    const struct ctk_field_class *type = field->field_class;
    return field->kind <= CTK_FLOAT && emitter->is_byte_aligned && element.has_byte_strides &&
           field->offset.bits % 8 == 0 && type->length == ctk_get_c_integer_bits(type->length);
}

static void store_number(struct emitter *emitter, const struct ctk_field *field,
                         struct element element)
{
    const struct ctk_field_class *type = field->field_class;
    unsigned length = (unsigned)type->length;
    const char *value = element.value;
    if (type->kind == CTK_FLOAT)
        value = FORMAT("$get_%s_bits(%s)", length == 32 ? "float" : "double", value);
    if (is_native_number(emitter, field, element)) {
        bool has_exact_type = type->kind != CTK_SIGNED && !field->roles;
        LINE("$put%u(%s, %s%s);", length, format_field_address(emitter, field, element),
             has_exact_type ? "" : FORMAT("(uint%u_t)", length), value);
        return;
    }
    bool has_constant_bit_offset = emitter->is_byte_aligned && element.has_byte_strides;
    value = FORMAT("(uint%u_t)%s", has_constant_bit_offset && length <= 32 ? 32 : 64, value);
    if (has_constant_bit_offset)
        store_bit_field(emitter, field, value, element.byte_strides);
    else if (emitter->is_byte_aligned)
        LINE("$put_bits(out, %" PRIu32 "%s, %s, %u);", field->offset.bits, element.bit_strides,
             value, length);
    else
        LINE("$put_bits(packet, %s%s, %s, %u);", format_sum(emitter, "offset", field->offset.bits),
             element.bit_strides, value, length);
}

static const char *format_element_count(const struct emitter *emitter,
                                        const struct ctk_field *array)
{
    return array->target_count ? get_value_expression(emitter, array->targets[0])
                               : FORMAT("%" PRIu64, array->field_class->length);
}

static struct element open_loop(struct emitter *emitter, const struct ctk_field *array,
                                struct element outer)
{
    unsigned i = outer.depth;
    LINE("for (uint32_t i%u = 0; i%u < %s; i%u++) {", i, i, format_element_count(emitter, array),
         i);
    return (struct element){
        .value = FORMAT("%s[i%u]", outer.value, i),
        .bit_strides = FORMAT("%s + i%u * %" PRIu32, outer.bit_strides, i, array->stride),
        .byte_strides = FORMAT("%s + i%u * %" PRIu32, outer.byte_strides, i, array->stride / 8),
        .has_byte_strides = outer.has_byte_strides && array->stride % 8 == 0,
        .depth = i + 1,
    };
}

static void store_fixed_field(struct emitter *emitter, const struct ctk_field *field,
                              struct element element)
{
    const struct ctk_field *child = field->children;
    if (field->roles & CTK_ROLE(METADATA_UUID)) {
        LINE("^MEMCPY(%s, %s, %d);", format_field_address(emitter, field, element), element.value,
             CTK_UUID_SIZE);
    } else if (field->kind != CTK_ARRAY) {
        store_number(emitter, field, element);
    } else if (is_native_number(emitter, child, element) &&
               field->stride == child->field_class->length &&
               !ctk_is_boolean_class(emitter->code->configuration, child->field_class)) {
        LINE("$put_array(%s, %s, %s, %" PRIu32 ");", format_field_address(emitter, child, element),
             element.value, format_element_count(emitter, field), field->stride / 8);
    } else {
        store_fixed_field(emitter, child, open_loop(emitter, field, element));
        LINE("}");
    }
}

/* Whether `field` is a static array of length 0, or an array of such arrays. */
static bool is_always_empty(const struct ctk_field *field)
{
    return field->kind == CTK_ARRAY && ((!field->target_count && !field->field_class->length) ||
                                        is_always_empty(field->children));
}

/* Visits a string or an array of strings. Strings are the only variable-size elements that a
 * configuration allows, and they need no padding. */
static void visit_strings(struct emitter *emitter, const struct ctk_field *field,
                          struct element element)
{
    const char *text = element.value;
    if (field->kind == CTK_ARRAY) {
        visit_strings(emitter, field->children, open_loop(emitter, field, element));
        LINE("}");
        return;
    }
    const char *length =
        element.depth ? FORMAT("strlen($replace_null(%s))", text) : FORMAT("length_%s", text);
    if (emitter->is_measuring)
        LINE("$add_elements(&size, %s + 1, %" PRIu64 ");", length, convert_to_units(emitter, 8));
    else
        LINE("offset += %s$put_string(%s, %s, %s);", emitter->unit_bits == 1 ? "8 * " : "",
             format_current_byte(emitter), element.depth ? FORMAT("$replace_null(%s)", text) : text,
             length);
    emitter->uses_packet = true;
}

static void advance_past_sequence(struct emitter *emitter, const struct ctk_field *array)
{
    uint64_t stride = emitter->run->sequence.stride,
             last_padding = emitter->run->sequence.last_padding;
    const char *count = format_element_count(emitter, array);
    add_fixed_bits(emitter, array, stride);
    leave_run(emitter);
    track_alignment(emitter, stride | last_padding);
    if (!stride)
        return;
    if (emitter->is_measuring)
        LINE("$add_elements(&size, %s, %" PRIu64 ");", count, convert_to_units(emitter, stride));
    else
        LINE("offset += %s%s;", count,
             stride == emitter->unit_bits
                 ? ""
                 : FORMAT(" * %" PRIu64, convert_to_units(emitter, stride)));
    if (last_padding)
        LINE("%s -= %s ? %" PRIu64 "U : 0U; /* no padding follows the last element */",
             emitter->is_measuring ? "size.suffix" : "offset", count,
             convert_to_units(emitter, last_padding));
}

static const char *format_range_condition(const struct emitter *emitter, const char *selector,
                                          const ctk_range_set *ranges)
{
    struct ctk_code text = {emitter->code->configuration};
    for (size_t i = 0; i < ranges->count; i++) {
        struct ctk_range range = ranges->items[i];
        ctk_code_append_verbatim(
            &text, FORMAT("%s$is_in_range((uint64_t)%s, %" PRIu64 "U, %" PRIu64 "U)",
                          i ? " || " : "", selector, range.lower.bits, range.upper.bits));
    }
    return text.text.items;
}

static void visit_options(struct emitter *emitter, const struct ctk_field *variant)
{
    const struct ctk_decode_op *op = emitter->run;
    advance_past_run(emitter);
    bool is_start_aligned = emitter->is_byte_aligned, is_end_aligned = true;
    for (size_t i = 0; i < ctk_get_child_count(variant); i++) {
        LINE("%sif (%s) {", i ? "} else " : "",
             format_range_condition(emitter, get_value_expression(emitter, variant->targets[0]),
                                    &variant->field_class->members.items[i].ranges));
        emitter->next_op = op->select.options[i];
        emitter->is_byte_aligned = is_start_aligned;
        visit_field(emitter, &variant->children[i]);
        advance_past_run(emitter);
        is_end_aligned &= emitter->is_byte_aligned;
    }
    if (emitter->is_measuring) {
        LINE("} else {");
        LINE("size.suffix = ^TOO_LARGE; /* the selector matches no option */");
    }
    LINE("}");
    emitter->is_byte_aligned = is_end_aligned;
}

static void visit_field(struct emitter *emitter, const struct ctk_field *field)
{
    if (!emitter->run || field->offset.slot != emitter->run->run_slot)
        enter_run(emitter, field);
    if (field->kind == CTK_STRUCTURE) {
        for (size_t i = 0; i < ctk_get_child_count(field); i++)
            visit_field(emitter, &field->children[i]);
        return;
    }
    if (field->kind == CTK_VARIANT) {
        visit_options(emitter, field);
        return;
    }
    struct element element = make_element(get_value_expression(emitter, field));
    enum ctk_opcode opcode = emitter->run->field == field ? emitter->run->opcode : CTK_OP_RUN;
    bool has_strings = opcode == CTK_OP_STRING || opcode == CTK_OP_ELEMENTS;
    if (has_strings)
        advance_past_run(emitter);
    if (is_always_empty(field)) {
        if (!emitter->is_measuring)
            LINE("(void)%s;", element.value);
    } else if (has_strings) {
        visit_strings(emitter, field, element);
    } else if (element.value && !emitter->is_measuring) {
        set_out_pointer(emitter);
        store_fixed_field(emitter, field, element);
    }
    if (opcode == CTK_OP_SEQUENCE)
        advance_past_sequence(emitter, field);
}

static struct emitter visit_record(struct ctk_code *code, const struct ctk_tracer_record *record,
                                   bool is_measuring, unsigned unit_bits)
{
    struct emitter emitter = {
        .code = code,
        .record = record,
        .is_measuring = is_measuring,
        .unit_bits = unit_bits,
        .next_op = record->first_ops[0],
        .pending_bits = record->header_bits,
        .is_byte_aligned = true,
    };
    track_alignment(&emitter, record->header_bits);
    for (size_t i = 0; i < CTK_COUNT(record->scopes); i++) {
        const struct ctk_field *scope = record->scopes[i];
        if (!scope)
            continue;
        visit_field(&emitter, scope);
        /* The packet context has its own program, whose slot indices restart at 0. */
        if (scope->scope == CTK_PACKET_HEADER)
            leave_run(&emitter);
    }
    return emitter;
}

bool ctk_is_bit_packed(const struct ctk_code *code, const struct ctk_tracer_record *record)
{
    struct ctk_code discarded_code = {code->configuration, code->stream};
    struct emitter emitter = visit_record(&discarded_code, record, true, 1);
    leave_run(&emitter);
    return emitter.is_bit_packed;
}

static unsigned get_unit_bits(const struct ctk_code *code, const struct ctk_tracer_record *record)
{
    return ctk_is_bit_packed(code, record) ? 1 : 8;
}

void ctk_write_size_computation(struct ctk_code *code, const struct ctk_tracer_record *record,
                                uint64_t alignment)
{
    unsigned unit_bits = get_unit_bits(code, record);
    for (size_t i = 0; record->parameters && i < record->parameters->list.count; i++) {
        const struct ctk_parameter *parameter = &record->parameters->list.items[i];
        if (strcmp(parameter->type, "const char *") == 0)
            ctk_code_append_line(code, "const size_t length_%s = strlen(%s = $replace_null(%s));",
                                 parameter->name, parameter->name, parameter->name);
    }
    ctk_code_append_line(code, "struct $record_size size = {0, %" PRIu64 ", %" PRIu64 "};",
                         alignment / unit_bits, record->header_bits / unit_bits);
    visit_record(code, record, true, unit_bits);
    if (unit_bits == 1)
        ctk_code_append_line(code, "const uint8_t unused_bits = $round_to_bytes(&size);");
}

void ctk_write_stores(struct ctk_code *code, const struct ctk_tracer_record *record,
                      const char *start)
{
    struct ctk_code body = {code->configuration, code->stream, .depth = code->depth};
    struct emitter emitter = visit_record(&body, record, false, get_unit_bits(code, record));
    if (body.text.count)
        ctk_code_append_line(code, "uint32_t offset = %s%s;", emitter.unit_bits == 1 ? "8 * " : "",
                             start);
    if (emitter.uses_packet)
        ctk_code_append_line(code, "uint8_t *const packet = ctx->buffer;");
    else if (body.text.count)
        ctk_code_append_line(code, "(void)offset;");
    if (emitter.uses_out)
        ctk_code_append_line(code, "uint8_t *out;");
    ctk_code_append_verbatim(code, body.text.items);
}

void ctk_write_updates(struct ctk_code *code, const struct ctk_tracer_record *record,
                       const struct ctk_field *scope)
{
    struct emitter emitter = {.code = code,
                              .record = record,
                              .unit_bits = 8,
                              .is_byte_aligned = true,
                              .is_overwriting = true};
    for (size_t i = 0; i < ctk_get_child_count(scope); i++) {
        const struct ctk_field *field = &scope->children[i];
        if (field->roles && get_value_expression(&emitter, field))
            store_number(&emitter, field, make_element(get_value_expression(&emitter, field)));
    }
}
