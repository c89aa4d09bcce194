/* Compiles scopes to decode programs, in one depth-first pass over their fields. See layout.h
 * for runs, ops and slots.
 *
 * Fixed-size fields are appended to the open run as long as their padding is independent of
 * where the run starts, that is, as long as their alignment does not exceed the alignment
 * guaranteed for the run. A stricter alignment or a variable-size field closes the run.
 *
 * The successor of an op is unknown when its run closes, so the address of its `next` pointer
 * goes on a list of pending links, which the next run resolves (backpatching). After a variant,
 * the list has the last link of every option. */
#include "layout/layout.h"

#include "base/bits.h"

/* One 64-bit load covers a field of this length at any bit offset within its first byte. */
constexpr uint64_t MAX_UNALIGNED_LOAD_BITS = 64 - 7;

struct compiler {
    struct ctk_builder *builder;
    struct ctk_decode_op *run;                               /* the open run, or null */
    CTK_VECTOR(const struct ctk_decode_op **) pending_links; /* to be set to the next op */
    size_t pending_base; /* links below this index belong to earlier options of a variant */
    /* Guaranteed alignment of the start of the open run, or of the position if no run is open. */
    uint64_t alignment;
    uint32_t slot_count;
    unsigned byte_orders; /* bit set of the byte orders that the preceding bits can have */
    bool is_in_fixed_element;
};

static void lay_out_field(struct compiler *compiler, struct ctk_field *field);

static uint64_t get_lowest_bit(uint64_t value)
{
    return value & -value;
}

/* Returns the alignment that the current position has in every event, in bits. */
static uint64_t get_guaranteed_alignment(const struct compiler *compiler)
{
    return get_lowest_bit(compiler->alignment | (compiler->run ? compiler->run->run_bits : 0));
}

static void add_pending_link(struct compiler *compiler, const struct ctk_decode_op **link)
{
    CTK_MUST_PUSH(&compiler->builder->scratch, compiler->pending_links, link);
}

static void open_run(struct compiler *compiler)
{
    compiler->run = CTK_MUST_NEW(&compiler->builder->allocator, struct ctk_decode_op, 1);
    compiler->run->run_slot = compiler->slot_count++;
    while (compiler->pending_links.count > compiler->pending_base)
        *compiler->pending_links.items[--compiler->pending_links.count] = compiler->run;
}

static void close_run(struct compiler *compiler)
{
    if (!compiler->run)
        return;
    compiler->alignment = get_guaranteed_alignment(compiler);
    add_pending_link(compiler, &compiler->run->next);
    compiler->run = nullptr;
}

static void align_position(struct compiler *compiler, uint64_t alignment)
{
    if (alignment > compiler->alignment && compiler->run && compiler->run->run_bits)
        close_run(compiler);
    if (!compiler->run)
        open_run(compiler);
    struct ctk_decode_op *run = compiler->run;
    if (alignment > compiler->alignment) {
        compiler->alignment = alignment;
        run->alignment_mask = alignment - 1;
    }
    run->run_bits = CTK_MIN(ctk_align_up(run->run_bits, alignment), CTK_SATURATION_LIMIT);
}

static void extend_run(struct compiler *compiler, uint64_t bits)
{
    compiler->run->run_bits = CTK_MIN(compiler->run->run_bits + bits, CTK_SATURATION_LIMIT);
}

/* Closes the open run with the variable-size `field`, which gets `slot_count` slots. Returns the
 * run's op. */
static struct ctk_decode_op *close_run_with_field(struct compiler *compiler,
                                                  struct ctk_field *field, enum ctk_opcode opcode,
                                                  uint32_t slot_count)
{
    struct ctk_decode_op *op = compiler->run;
    op->opcode = opcode;
    op->field = field;
    op->variable_slot = field->variable_slot = compiler->slot_count;
    compiler->slot_count += slot_count;
    close_run(compiler);
    return op;
}

/* Sets `op->source` if the length or selector of `op->field` is local: a single field in the
 * same slot table that takes one load and is present whenever `op->field` is. */
static void resolve_local_source(struct ctk_decode_op *op)
{
    const struct ctk_field *field = op->field, *source = field->targets[0];
    if (field->target_count > 1 || source->table_depth != field->table_depth ||
        source->offset.access == CTK_ACCESS_GENERAL ||
        (source->scope != field->scope &&
         (source->scope < CTK_COMMON_CONTEXT || field->table_depth)))
        return;
    for (const struct ctk_field *ancestor = source->parent; ancestor; ancestor = ancestor->parent)
        if (ancestor->kind >= CTK_OPTIONAL && !ctk_is_in_subtree(field, ancestor))
            return;
    op->has_local_source = true;
    op->is_signed = source->kind == CTK_SIGNED;
    op->source = source->offset;
}

static void lay_out_number(struct compiler *compiler, struct ctk_field *field)
{
    const struct ctk_field_class *number = field->field_class;
    field->offset.access = CTK_ACCESS_GENERAL;
    if (number->length_kind == CTK_DELIMITED) {
        close_run_with_field(compiler, field, CTK_OP_VARIABLE_INTEGER, 4)->is_signed =
            field->kind == CTK_SIGNED;
        compiler->alignment = 8;
        return;
    }
    if (field->roles && number->length > 64)
        ctk_fail_unsupported(compiler->builder, number->position,
                             "%s has a role in the format, so it may have at most 64 bits",
                             ctk_get_field_path(field).text);
    bool is_byte_aligned = compiler->is_in_fixed_element ? number->alignment >= 8
                                                         : get_guaranteed_alignment(compiler) >= 8;
    if (!number->has_reversed_bits && !field->is_non_native &&
        (is_byte_aligned || number->length <= MAX_UNALIGNED_LOAD_BITS))
        field->offset.access =
            number->byte_order == CTK_BIG_ENDIAN ? CTK_ACCESS_BIG : CTK_ACCESS_LITTLE;
    field->offset.shift = (uint8_t)(64 - CTK_MIN(number->length, 64));
    compiler->byte_orders = number->byte_order;
    extend_run(compiler, number->length);
}

static void lay_out_bytes(struct compiler *compiler, struct ctk_field *field)
{
    const struct ctk_field_class *bytes = field->field_class;
    if (bytes->is_fixed) {
        field->stride = (uint32_t)bytes->length;
        extend_run(compiler, bytes->minimum_bits);
        return;
    }
    if (bytes->length_kind != CTK_DELIMITED) {
        struct ctk_decode_op *op = close_run_with_field(
            compiler, field, bytes->encoding == CTK_UTF8 ? CTK_OP_SEQUENCE : CTK_OP_CODE_UNITS, 1);
        op->sequence.stride = 8;
        if (field->target_count)
            resolve_local_source(op);
    } else {
        close_run_with_field(compiler, field,
                             bytes->encoding == CTK_UTF8 ? CTK_OP_STRING : CTK_OP_UTF16_32_STRING,
                             1);
    }
    compiler->alignment = 8;
}

/* Lays out the first element in the array's own run. Element i is i * `array->stride` bits after
 * it. */
static void lay_out_fixed_elements(struct compiler *compiler, struct ctk_field *array)
{
    const struct ctk_field_class *element = array->children->field_class;
    uint64_t start = compiler->run->run_bits;
    bool was_in_element = compiler->is_in_fixed_element;
    unsigned byte_orders = compiler->byte_orders;
    compiler->is_in_fixed_element = true;
    lay_out_field(compiler, array->children);
    compiler->is_in_fixed_element = was_in_element;
    uint64_t size = compiler->run->run_bits - start;
    uint64_t stride = CTK_MIN(ctk_align_up(size, element->alignment), CTK_SATURATION_LIMIT);
    compiler->run->run_bits = start;
    array->stride = (uint32_t)stride;

    uint64_t length = array->field_class->length;
    if (!length)
        compiler->byte_orders |= byte_orders;
    if (array->field_class->length_kind == CTK_STATIC) {
        extend_run(compiler, length ? ctk_multiply_saturating(length - 1, stride) + size : 0);
        return;
    }
    struct ctk_decode_op *op = close_run_with_field(compiler, array, CTK_OP_SEQUENCE, 1);
    op->sequence.stride = stride;
    op->sequence.last_padding = array->last_padding = (uint32_t)(stride - size);
    op->sequence.empty_values = size ? 0 : element->empty_value_count;
    resolve_local_source(op);
    compiler->alignment = get_lowest_bit(compiler->alignment | stride | size);
}

/* Compiles a separate program for the element, whose slots are numbered from 0. */
static void lay_out_variable_elements(struct compiler *compiler, struct ctk_field *array)
{
    struct ctk_decode_op *op = close_run_with_field(compiler, array, CTK_OP_ELEMENTS, 2);
    if (array->target_count)
        resolve_local_source(op);
    struct compiler element_compiler = {.builder = compiler->builder, .alignment = 1};
    add_pending_link(&element_compiler, &op->element);
    lay_out_field(&element_compiler, array->children);
    array->stride = element_compiler.slot_count;
    compiler->alignment = CTK_MIN(compiler->alignment, get_guaranteed_alignment(&element_compiler));
    compiler->byte_orders |= element_compiler.byte_orders;
}

/* Only one option is present at a time, so all options use the same slots. The state after the
 * field is what holds for every option. */
static void lay_out_options(struct compiler *compiler, struct ctk_field *field)
{
    struct ctk_decode_op *op = close_run_with_field(compiler, field, CTK_OP_SELECT, 1);
    resolve_local_source(op);
    size_t count = ctk_get_child_count(field);
    op->select.options =
        CTK_MUST_NEW(&compiler->builder->allocator, const struct ctk_decode_op *, count + 1);
    op->select.small_options = field->selection->direct_table;
    op->select.small_count = field->selection->direct_count;
    /* Drop the link to `op->next`: the op continues at one of `select.options`. */
    compiler->pending_links.count--;

    const struct compiler saved = *compiler;
    uint64_t alignment = saved.alignment;
    uint32_t slot_count = saved.slot_count;
    unsigned byte_orders = 0;
    for (size_t i = 0; i < count + (field->kind == CTK_OPTIONAL); i++) {
        compiler->pending_base = compiler->pending_links.count;
        compiler->alignment = saved.alignment;
        compiler->slot_count = saved.slot_count;
        compiler->byte_orders = saved.byte_orders;
        add_pending_link(compiler, &op->select.options[i]);
        if (i < count)
            lay_out_field(compiler, &field->children[i]);
        close_run(compiler);
        alignment = i ? CTK_MIN(alignment, compiler->alignment) : compiler->alignment;
        slot_count = CTK_MAX(slot_count, compiler->slot_count);
        byte_orders |= compiler->byte_orders;
    }
    compiler->pending_base = saved.pending_base;
    compiler->alignment = alignment;
    compiler->slot_count = slot_count;
    compiler->byte_orders = byte_orders;
}

/* The byte order may change only at a byte boundary. Adds an op that checks this when decoding,
 * if `field` is certain to change the order and may start within a byte. */
static void add_byte_order_check(struct compiler *compiler, struct ctk_field *field)
{
    unsigned order = field->field_class->byte_order;
    if (!order || !compiler->byte_orders || compiler->byte_orders & order ||
        compiler->is_in_fixed_element || get_guaranteed_alignment(compiler) >= 8)
        return;
    close_run_with_field(compiler, field, CTK_OP_BYTE_ORDER, 0);
    compiler->alignment = 8;
    open_run(compiler);
}

static void lay_out_field(struct compiler *compiler, struct ctk_field *field)
{
    if (!field)
        return;
    const struct ctk_decode_op *previous_run = compiler->run;
    align_position(compiler, field->field_class->alignment);
    add_byte_order_check(compiler, field);
    field->starting_op = previous_run && previous_run == compiler->run ? nullptr : compiler->run;
    field->offset.slot = compiler->run->run_slot;
    /* A run that saturates the offset exceeds any event, so decoding fails before the field is
     * read. */
    field->offset.bits = (uint32_t)CTK_MIN(compiler->run->run_bits, UINT32_MAX);
    if (field->kind <= CTK_FLOAT)
        lay_out_number(compiler, field);
    else if (field->kind <= CTK_BLOB)
        lay_out_bytes(compiler, field);
    else if (field->kind == CTK_STRUCTURE)
        for (size_t i = 0; i < ctk_get_child_count(field); i++)
            lay_out_field(compiler, &field->children[i]);
    else if (field->kind != CTK_ARRAY)
        lay_out_options(compiler, field);
    else if (field->children->field_class->is_fixed)
        lay_out_fixed_elements(compiler, field);
    else
        lay_out_variable_elements(compiler, field);
}

/* Compiles `scope`, which may be null, and returns the compiler's state at its end. */
static struct compiler compile_scope(struct ctk_builder *builder, struct ctk_field *scope,
                                     struct ctk_decode_program *program)
{
    struct compiler compiler = {.builder = builder, .alignment = 1};
    add_pending_link(&compiler, &program->first_op);
    open_run(&compiler);
    lay_out_field(&compiler, scope);
    program->slot_count = compiler.slot_count;
    return compiler;
}

/* `after_context` is the state after the common context. If its run is still open, the program
 * starts with a copy of that run. */
static void compile_event_class(const struct compiler *after_context,
                                struct ctk_event_class *event_class,
                                struct ctk_event_program *program)
{
    struct compiler compiler = *after_context;
    memset(&compiler.pending_links, 0, sizeof compiler.pending_links);
    program->first_op =
        compiler.run ? *compiler.run : (struct ctk_decode_op){.run_slot = compiler.slot_count++};
    compiler.run = &program->first_op;
    lay_out_field(&compiler, event_class->specific_context);
    lay_out_field(&compiler, event_class->payload);
    program->slot_count = compiler.slot_count + 1;
    program->event_class = event_class;
    event_class->program = program;
}

static int compare_event_class_ids(const void *left, const void *right)
{
    const struct ctk_event_class *const *a = left, *const *b = right;
    return CTK_COMPARE((*a)->id, (*b)->id);
}

static void compile_event_classes(const struct compiler *after_context,
                                  const struct ctk_stream_class *stream_class)
{
    const struct ctk_jump_allocator *allocator = &after_context->builder->allocator;
    struct ctk_stream_layout *layout = stream_class->layout;
    const struct ctk_map *classes = &stream_class->event_classes;
    /* If the header has no id, the only class applies whatever its id, so it is stored at index
     * 0. */
    bool is_id_implicit = classes->count == 1 && !(ctk_get_scope_roles(stream_class->event_header) &
                                                   CTK_ROLE(EVENT_CLASS_ID));
    layout->small_id_count = is_id_implicit;
    for (size_t i = 0; i < classes->capacity; i++) {
        const struct ctk_event_class *event_class = classes->entries[i].value;
        if (event_class && event_class->id < 2 * classes->count + 256)
            layout->small_id_count = CTK_MAX(layout->small_id_count, (size_t)event_class->id + 1);
    }
    layout->programs_by_id =
        CTK_MUST_NEW(allocator, struct ctk_event_program, layout->small_id_count);
    /* Compile in order of id, so that the first error is independent of the hash seed. */
    CTK_VECTOR(struct ctk_event_class *) large_id_classes = {};
    for (size_t i = 0; i < classes->capacity; i++) {
        struct ctk_event_class *event_class = (struct ctk_event_class *)classes->entries[i].value;
        if (!event_class)
            continue;
        uint64_t id = is_id_implicit ? 0 : event_class->id;
        if (id < layout->small_id_count)
            layout->programs_by_id[id].event_class = event_class;
        else
            CTK_MUST_PUSH(&after_context->builder->scratch, large_id_classes, event_class);
    }
    for (size_t id = 0; id < layout->small_id_count; id++) {
        struct ctk_event_program *program = &layout->programs_by_id[id];
        if (program->event_class)
            compile_event_class(after_context, (struct ctk_event_class *)program->event_class,
                                program);
    }
    ctk_sort(large_id_classes.items, large_id_classes.count, sizeof *large_id_classes.items,
             compare_event_class_ids);
    for (size_t i = 0; i < large_id_classes.count; i++)
        compile_event_class(after_context, large_id_classes.items[i],
                            CTK_MUST_NEW(allocator, struct ctk_event_program, 1));
}

static void compile_stream_class(struct ctk_builder *builder, struct ctk_stream_class *stream_class)
{
    struct ctk_stream_layout *layout =
        CTK_MUST_NEW(&builder->allocator, struct ctk_stream_layout, 1);
    stream_class->layout = layout;
    compile_scope(builder, stream_class->packet_context, &layout->packet_context);
    struct compiler after_header =
        compile_scope(builder, stream_class->event_header, &layout->event_header);
    ctk_compile_header_variants(stream_class->event_header, layout);

    struct ctk_decode_program context = {};
    struct compiler compiler = {.builder = builder,
                                .alignment = get_guaranteed_alignment(&after_header),
                                .byte_orders = after_header.byte_orders};
    add_pending_link(&compiler, &context.first_op);
    open_run(&compiler);
    struct ctk_field *common = stream_class->common_context;
    const struct ctk_decode_op *run = compiler.run;
    lay_out_field(&compiler, common);
    /* A common context of several ops keeps its own program. A single run stays open for the
     * event classes to extend. */
    if (compiler.run != run) {
        close_run(&compiler);
        layout->common_context = context.first_op;
    } else if (common && compiler.alignment >= 8) {
        common->stride = (uint32_t)CTK_MIN((run->run_bits + 7) / 8, UINT32_MAX);
    }
    compile_event_classes(&compiler, stream_class);
    ctk_compile_fast_paths(&builder->allocator, layout);
}

void ctk_compile_layout(struct ctk_builder *builder)
{
    struct ctk_schema *schema = builder->schema;
    compile_scope(builder, schema->packet_header, &schema->packet_header_program);
    for (size_t i = 0; i < schema->stream_classes.count; i++)
        compile_stream_class(builder, schema->stream_classes.items[i]);
}
