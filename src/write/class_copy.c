#include "write/class_copy.h"

#include "write/flatten.h"

struct padding_scan {
    struct ctk_arena *arena;
    struct ctk_class_copy *class_copy;
    unsigned bit_phase; /* the position within a byte */
    bool out_of_memory;
};

/* Collects the sized strings of `field`. Returns false if it has other padding, which only
 * re-encoding removes. `is_direct` says that all its ancestors are structures. */
static bool scan_padding(struct padding_scan *scan, const struct ctk_field *field, bool is_direct)
{
    if (!field)
        return true;
    if (scan->bit_phase && field->field_class->alignment > 1)
        return false;
    if (field->kind <= CTK_FLOAT)
        scan->bit_phase = (scan->bit_phase + ctk_field_bits(field)) % 8;
    if (field->terminator_size) {
        scan->out_of_memory |= !CTK_TRY_PUSH(scan->arena, scan->class_copy->sized_strings, field);
        return is_direct && field->terminator_size == 1;
    }
    bool is_structure = field->kind == CTK_STRUCTURE;
    for (size_t i = 0; i < ctk_get_child_count(field); i++) {
        unsigned bit_phase = scan->bit_phase;
        if (!scan_padding(scan, &field->children[i], is_direct && is_structure) ||
            (!is_structure && scan->bit_phase != bit_phase))
            return false;
    }
    return true;
}

bool ctk_compile_class_copy(struct ctk_class_copy *class_copy, struct ctk_arena *arena,
                            const struct ctk_event_class *source,
                            const struct ctk_event_class *target)
{
    *class_copy = (struct ctk_class_copy){.target = target, .has_same_layout = true};
    struct padding_scan scan = {.arena = arena, .class_copy = class_copy};
    for (ctk_scope scope = CTK_COMMON_CONTEXT; scope <= CTK_PAYLOAD; scope++) {
        const struct ctk_field *root = ctk_event_class_scope(source, scope);
        class_copy->has_same_layout =
            class_copy->has_same_layout &&
            ctk_is_byte_copyable(root, ctk_event_class_scope(target, scope)) &&
            scan_padding(&scan, root, true);
    }
    return !scan.out_of_memory;
}
