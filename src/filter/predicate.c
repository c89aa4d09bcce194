/* Compiles an expression for one event class. Paths are resolved to fields. A comparison whose
 * field is absent or has an unsuitable type is constant false, and constants are folded, so that
 * most classes need no evaluation for each event. */
#include "filter/predicate.h"

const struct ctk_predicate ctk_true_predicate, ctk_false_predicate;

/* Returns one field for each segment of the path, or null if `event_class` has no such field. */
static const struct ctk_field **resolve_path(const struct ctk_jump_allocator *allocator,
                                             struct ctk_operand *operand,
                                             const struct ctk_event_class *event_class)
{
    const struct ctk_field *fields[2 * CTK_MAX_NESTING], *field = nullptr;
    for (size_t i = 0; i < operand->path.count; i++) {
        const struct ctk_path_segment *segment = &operand->path.items[i];
        field = !i                ? ctk_event_class_find(event_class, segment->names)
                : *segment->names ? ctk_find_descendant(field, segment->names)
                                  : field;
        while (field && segment->has_index && field->kind == CTK_OPTIONAL)
            field = field->children;
        if (!field || i == CTK_COUNT(fields) || (segment->has_index && field->kind != CTK_ARRAY))
            return nullptr;
        fields[i] = field;
        field = segment->has_index ? field->children : field;
    }
    operand->is_found = true;
    return ctk_must_copy(allocator, fields, operand->path.count * sizeof *fields);
}

/* The kinds of operand that a field can be compared with. */
enum : unsigned { KIND_NUMBER = 1, KIND_STRING = 2, KIND_LABEL = 4 };

/* For a variant or an optional, returns the union over its options. */
static unsigned get_operand_kinds(const struct ctk_field *field)
{
    unsigned kinds = (field->kind <= CTK_FLOAT ? KIND_NUMBER : 0U) |
                     (field->kind == CTK_STRING ? KIND_STRING : 0U) |
                     (field->field_class->mappings ? KIND_LABEL : 0U);
    for (size_t i = 0; field->kind >= CTK_OPTIONAL && i < ctk_get_child_count(field); i++)
        kinds |= get_operand_kinds(&field->children[i]);
    return kinds;
}

static bool has_matching_label(const struct ctk_expression *expression,
                               const struct ctk_field *field)
{
    const struct ctk_mappings *mappings = field->field_class->mappings;
    bool has_match = false;
    for (size_t i = 0; !has_match && mappings && i < mappings->list.count; i++)
        has_match = ctk_is_matching_label(expression, mappings->list.items[i]->name);
    for (size_t i = 0; !has_match && field->kind >= CTK_OPTIONAL && i < ctk_get_child_count(field);
         i++)
        has_match = has_matching_label(expression, &field->children[i]);
    return has_match;
}

/* `field` is null for a derived field. */
static unsigned get_field_operand_kinds(const struct ctk_operand *operand,
                                        const struct ctk_field *field)
{
    unsigned kinds = field                                     ? get_operand_kinds(field)
                     : ctk_is_derived_string(operand->derived) ? KIND_STRING
                                                               : KIND_NUMBER;
    if (!operand->has_mask)
        return kinds;
    return field && field->kind == CTK_FLOAT ? 0 : kinds & KIND_NUMBER;
}

static const char *describe_operand(const struct ctk_operand *operand,
                                    const struct ctk_field *field, unsigned kinds)
{
    if (operand->has_mask)
        return kinds ? "a masked integer" : "no integer for `&`";
    if (kinds || !field)
        return kinds & KIND_LABEL    ? "an enumeration"
               : kinds & KIND_NUMBER ? "a number"
                                     : "a string";
    return field->kind == CTK_ARRAY  ? "an array"
           : field->kind == CTK_BLOB ? "a blob"
                                     : "made of other fields";
}

/* Returns whether the operator applies to `field` and the right operand, and records the result in
 * the left operand. A field is null if it is derived, as is `right_field` for a literal. */
static bool check_operand_kinds(struct ctk_expression *expression, const struct ctk_field *field,
                                const struct ctk_field *right_field)
{
    struct ctk_operand *left = &expression->left;
    bool is_text = expression->right.kind == CTK_OPERAND_TEXT;
    bool is_equality = !(expression->outcomes & CTK_LESS) == !(expression->outcomes & CTK_GREATER);
    unsigned kinds = get_field_operand_kinds(left, field);
    unsigned common_kinds =
        kinds & (expression->right.kind == CTK_OPERAND_FIELD
                     ? get_field_operand_kinds(&expression->right, right_field) & ~KIND_LABEL
                 : !is_text    ? KIND_NUMBER
                 : is_equality ? KIND_STRING | KIND_LABEL
                               : KIND_STRING);
    left->type_description = describe_operand(left, field, kinds);
    left->is_comparable |= common_kinds != 0;
    left->has_labels |= (kinds & KIND_LABEL) != 0;
    left->has_matching_label =
        left->has_matching_label ||
        (field && common_kinds == KIND_LABEL ? has_matching_label(expression, field)
                                             : common_kinds != 0);
    return common_kinds != 0;
}

static const struct ctk_predicate *compile_comparison(const struct ctk_jump_allocator *allocator,
                                                      struct ctk_expression *expression,
                                                      const struct ctk_event_class *event_class)
{
    struct ctk_operand *left = &expression->left, *right = &expression->right;
    bool has_right_field = right->kind == CTK_OPERAND_FIELD && !right->derived;
    left->is_found |= left->derived != CTK_NOT_DERIVED;
    right->is_found |= right->derived != CTK_NOT_DERIVED;
    struct ctk_predicate predicate = {
        .expression = expression,
        .left = left->derived ? nullptr : resolve_path(allocator, left, event_class),
        .right = has_right_field ? resolve_path(allocator, right, event_class) : nullptr,
        .text = {right->text, strlen(right->text)}};
    if ((!left->derived && !predicate.left) || (has_right_field && !predicate.right))
        return &ctk_false_predicate;
    const struct ctk_field *field = predicate.left ? predicate.left[left->path.count - 1] : nullptr;
    if (!check_operand_kinds(expression, field,
                             has_right_field ? predicate.right[right->path.count - 1] : nullptr))
        return &ctk_false_predicate;
    bool is_signed = field && field->kind == CTK_SIGNED;
    if (field && !left->has_mask && field->declaring_class_index &&
        (is_signed || field->kind == CTK_UNSIGNED) && right->kind == CTK_OPERAND_NUMBER &&
        !right->number.is_float && !right->big_integer && !field->is_non_native &&
        ctk_is_representable(right->number.integer, is_signed, 64)) {
        predicate.integer_field = field;
        predicate.sign_bias = is_signed ? CTK_SIGN_BIAS : 0;
    }
    return ctk_must_copy(allocator, &predicate, sizeof predicate);
}

const struct ctk_predicate *ctk_compile_predicate(const struct ctk_jump_allocator *allocator,
                                                  struct ctk_expression *expression,
                                                  const struct ctk_event_class *event_class)
{
    if (expression->kind >= CTK_EXPRESSION_COMPARISON)
        return compile_comparison(allocator, expression, event_class);
    struct ctk_predicate predicate = {.expression = expression};
    /* NOT is treated as an AND of one term, with the result inverted. */
    const struct ctk_predicate *absorbing_value =
        expression->kind == CTK_EXPRESSION_OR ? &ctk_true_predicate : &ctk_false_predicate;
    const struct ctk_predicate *identity_value =
        expression->kind == CTK_EXPRESSION_OR ? &ctk_false_predicate : &ctk_true_predicate;
    bool is_constant = false;
    predicate.terms =
        CTK_MUST_NEW(allocator, const struct ctk_predicate *, expression->terms.count);
    for (size_t i = 0; i < expression->terms.count; i++) {
        const struct ctk_predicate *term =
            ctk_compile_predicate(allocator, expression->terms.items[i], event_class);
        is_constant |= term == absorbing_value;
        if (term != identity_value)
            predicate.terms[predicate.term_count++] = term;
    }
    if (is_constant || !predicate.term_count)
        return is_constant != (expression->kind == CTK_EXPRESSION_NOT) ? absorbing_value
                                                                       : identity_value;
    return ctk_must_copy(allocator, &predicate, sizeof predicate);
}
