/* Evaluates predicates on events, reading values directly from the packet. A comparison yields one
 * outcome, such as CTK_LESS, which is then tested against the set of its operator. */
#include "decode/labels.h"
#include "decode/number.h"
#include "filter/predicate.h"
#include "text/glob.h"
#include "text/unicode.h"

#include <math.h>
#include <stdlib.h>

/* The result has a null `field` if an index is out of range or an option is not selected. */
CTK_INLINE ctk_value read_operand(const struct ctk_operand *operand,
                                  const struct ctk_field *const *fields, const ctk_event *event)
{
    ctk_value value = fields[0]->declaring_class_index ? ctk_read_event_field(event, fields[0])
                                                       : ctk_event_value(event, fields[0]);
    for (size_t i = 1; value.field && i < operand->path.count; i++) {
        uint64_t index = operand->path.items[i - 1].index;
        if (index >= ctk_read_length(&value))
            return (ctk_value){};
        value = ctk_read_element(&value, (size_t)index);
        value.field = fields[i];
        value.field = ctk_value_is_selected(&value) ? value.field : nullptr;
    }
    while (value.field && value.field->kind >= CTK_OPTIONAL)
        value = ctk_value_child(&value, 0);
    return value;
}

/* Returned instead of an outcome. It is in no operator's set. */
static constexpr unsigned OUT_OF_MEMORY = CTK_UNORDERED << 1;

static unsigned get_outcome(int order)
{
    return order < 0 ? CTK_LESS : order > 0 ? CTK_GREATER : CTK_EQUAL;
}

/* Exact: a value is converted to the other's type only if it is representable there. */
static int compare_integer_with_float(struct ctk_integer integer, double float_value)
{
    if (float_value >= 0x1p64 || float_value < -0x1p63)
        return float_value > 0 ? -1 : 1;
    double integer_part = floor(float_value);
    int order = ctk_integer_compare(
        integer, (struct ctk_integer){integer_part < 0 ? (uint64_t)(int64_t)integer_part
                                                       : (uint64_t)integer_part,
                                      integer_part < 0});
    return order ? order : -(float_value > integer_part);
}

CTK_INLINE unsigned compare_numbers(struct ctk_number a, struct ctk_number b)
{
    if (!a.is_float && !b.is_float)
        return get_outcome(ctk_integer_compare(a.integer, b.integer));
    if ((a.is_float && isnan(a.float_value)) || (b.is_float && isnan(b.float_value)))
        return CTK_UNORDERED;
    return get_outcome(!a.is_float   ? compare_integer_with_float(a.integer, b.float_value)
                       : !b.is_float ? -compare_integer_with_float(b.integer, a.float_value)
                                     : CTK_COMPARE(a.float_value, b.float_value));
}

CTK_INLINE struct ctk_number read_number(const ctk_value *value)
{
    if (value->field->kind == CTK_FLOAT)
        return (struct ctk_number){.is_float = true, .float_value = ctk_read_float(value)};
    uint64_t bits = ctk_read_integer(value);
    return (struct ctk_number){.integer = {value->field->kind == CTK_BOOLEAN ? bits != 0 : bits,
                                           value->field->kind == CTK_SIGNED && bits >> 63}};
}

static void widen_literal(const struct ctk_operand *literal, const struct ctk_field *other,
                          struct ctk_wide *number)
{
    struct ctk_bits bits;
    if (!literal->number.is_float) {
        ctk_bits_load_word(&bits, literal->number.integer.bits,
                           literal->number.integer.is_negative);
        ctk_wide_load_integer(number, literal->big_integer ? literal->big_integer : &bits);
    } else if (literal->binary128 && other->kind == CTK_FLOAT && ctk_field_bits(other) == 128) {
        ctk_wide_load_float(number, literal->binary128, 128);
    } else {
        uint64_t word;
        memcpy(&word, &literal->number.float_value, sizeof word);
        ctk_bits_load_word(&bits, word, false);
        ctk_wide_load_float(number, &bits, 64);
    }
}

/* Compares `left` with `right`, or with `literal` if `right` is null. */
static CTK_NOINLINE unsigned compare_wide(ctk_value left, const ctk_value *right,
                                          const struct ctk_operand *literal)
{
    struct ctk_wide a, b;
    ctk_read_wide(&left, &a);
    if (right)
        ctk_read_wide(right, &b);
    else
        widen_literal(literal, left.field, &b);
    return a.category == CTK_NAN || b.category == CTK_NAN ? CTK_UNORDERED
                                                          : get_outcome(ctk_wide_compare(&a, &b));
}

/* For another encoding than UTF-8, stores a converted heap copy in `*copy`, which the caller frees.
 * The result has null `data` if memory runs out. */
static ctk_bytes get_utf8_text(const ctk_value *value, char **copy)
{
    ctk_bytes bytes = ctk_value_bytes(value);
    ctk_encoding encoding = value->field->field_class->encoding;
    if (encoding == CTK_UTF8)
        return bytes;
    char *end = *copy = malloc(2 * bytes.size + 4);
    if (end)
        end = ctk_convert_to_utf8(end, bytes, encoding);
    return (ctk_bytes){*copy, (size_t)(end - *copy)};
}

/* For a glob, `b` is null-terminated. */
CTK_INLINE unsigned compare_texts(const struct ctk_expression *expression, ctk_bytes a, ctk_bytes b)
{
    if (expression->kind == CTK_EXPRESSION_GLOB)
        return get_outcome(!ctk_match_glob(b.data, a));
    int order = memcmp(a.data, b.data, CTK_MIN(a.size, b.size));
    return get_outcome(order ? order : CTK_COMPARE(a.size, b.size));
}

static unsigned compare_strings(const struct ctk_predicate *predicate, const ctk_value *left,
                                const ctk_value *right)
{
    char *copies[2] = {};
    ctk_bytes a = get_utf8_text(left, &copies[0]),
              b = right ? get_utf8_text(right, &copies[1]) : predicate->text;
    unsigned outcome = OUT_OF_MEMORY;
    if (a.data && b.data)
        outcome = compare_texts(predicate->expression, a, b);
    if (CTK_UNLIKELY(copies[0] || copies[1])) {
        free(copies[0]);
        free(copies[1]);
    }
    return outcome;
}

bool ctk_is_matching_label(const struct ctk_expression *expression, const char *label)
{
    return expression->kind == CTK_EXPRESSION_GLOB
               ? ctk_match_glob(expression->right.text, (ctk_bytes){label, strlen(label)})
               : strcmp(expression->right.text, label) == 0;
}

static unsigned compare_labels(const struct ctk_expression *expression, const ctk_value *value)
{
    struct ctk_label_set labels;
    if (!value->field->field_class->mappings)
        return 0;
    if (!ctk_label_set_find(&labels, value))
        return OUT_OF_MEMORY;
    bool has_match = false;
    for (size_t i = 0; !has_match && i < labels.count; i++)
        has_match =
            ctk_is_matching_label(expression, ctk_field_label(value->field, labels.indices[i]));
    ctk_label_set_free(&labels);
    return has_match ? CTK_EQUAL : CTK_UNORDERED;
}

/* Returns 0 if a value is absent or has the wrong kind, which makes every operator false. */
static unsigned compare_operands(const struct ctk_predicate *predicate, const ctk_event *event)
{
    const struct ctk_expression *expression = predicate->expression;
    ctk_value left = read_operand(&expression->left, predicate->left, event);
    if (!left.field)
        return 0;
    bool is_number = left.field->kind <= CTK_FLOAT, is_string = left.field->kind == CTK_STRING;
    if (expression->right.kind == CTK_OPERAND_NUMBER)
        return !is_number ? 0
               : ctk_needs_wide_read(&left) || expression->right.big_integer
                   ? compare_wide(left, nullptr, &expression->right)
                   : compare_numbers(read_number(&left), expression->right.number);
    if (expression->right.kind == CTK_OPERAND_TEXT)
        return is_string ? compare_strings(predicate, &left, nullptr)
                         : compare_labels(expression, &left);
    ctk_value right = read_operand(&expression->right, predicate->right, event);
    if (right.field && is_number && right.field->kind <= CTK_FLOAT)
        return ctk_needs_wide_read(&left) || ctk_needs_wide_read(&right)
                   ? compare_wide(left, &right, nullptr)
                   : compare_numbers(read_number(&left), read_number(&right));
    return right.field && is_string && right.field->kind == CTK_STRING
               ? compare_strings(predicate, &left, &right)
               : 0;
}

/* An operand of a comparison with a mask or a derived field. It is absent if neither flag is set.
 */
struct scalar {
    bool is_number, is_string;
    struct ctk_number number;
    ctk_bytes text;
};

/* As get_utf8_text, it may store a copy. A number of over 64 bits counts only with a mask. */
static struct scalar read_scalar(const struct ctk_operand *operand,
                                 const struct ctk_field *const *fields, const ctk_event *event,
                                 const struct ctk_derived_value *derived_values, char **copy)
{
    if (operand->kind != CTK_OPERAND_FIELD)
        return (struct scalar){operand->kind == CTK_OPERAND_NUMBER && !operand->big_integer,
                               operand->kind == CTK_OPERAND_TEXT,
                               operand->number,
                               {operand->text, strlen(operand->text)}};
    uint64_t mask = operand->has_mask ? operand->mask : UINT64_MAX;
    if (operand->derived) {
        const struct ctk_derived_value *derived = &derived_values[operand->derived];
        if (derived->is_known && derived->text)
            return (struct scalar){.is_string = true,
                                   .text = {derived->text, strlen(derived->text)}};
        return (struct scalar){.is_number = derived->is_known,
                               .number.integer.bits = derived->number & mask};
    }
    ctk_value value = read_operand(operand, fields, event);
    if (!value.field)
        return (struct scalar){};
    if (operand->has_mask)
        return (struct scalar){.is_number = value.field->kind < CTK_FLOAT,
                               .number.integer.bits = ctk_value_unsigned(&value) & mask};
    if (value.field->kind == CTK_STRING)
        return (struct scalar){.is_string = true, .text = get_utf8_text(&value, copy)};
    return value.field->kind <= CTK_FLOAT && !ctk_needs_wide_read(&value)
               ? (struct scalar){.is_number = true, .number = read_number(&value)}
               : (struct scalar){};
}

static CTK_NOINLINE unsigned compare_scalars(const struct ctk_predicate *predicate,
                                             const ctk_event *event,
                                             const struct ctk_derived_value *derived_values)
{
    const struct ctk_expression *expression = predicate->expression;
    char *copies[2] = {};
    struct scalar a =
        read_scalar(&expression->left, predicate->left, event, derived_values, &copies[0]);
    struct scalar b =
        read_scalar(&expression->right, predicate->right, event, derived_values, &copies[1]);
    unsigned outcome = 0;
    if (a.is_number && b.is_number)
        outcome = compare_numbers(a.number, b.number);
    else if (a.is_string && b.is_string)
        outcome =
            a.text.data && b.text.data ? compare_texts(expression, a.text, b.text) : OUT_OF_MEMORY;
    free(copies[0]);
    free(copies[1]);
    return outcome;
}

static bool evaluate_terms(const struct ctk_predicate *predicate, const ctk_event *event,
                           const struct ctk_derived_value *derived_values, bool *out_of_memory);

CTK_INLINE bool evaluate_predicate(const struct ctk_predicate *predicate, const ctk_event *event,
                                   const struct ctk_derived_value *derived_values,
                                   bool *out_of_memory)
{
    const struct ctk_expression *expression = predicate->expression;
    if (!predicate->integer_field) {
        if (predicate->terms)
            return evaluate_terms(predicate, event, derived_values, out_of_memory);
        bool is_computed =
            expression->left.derived || expression->right.derived || expression->left.has_mask;
        unsigned outcome = is_computed ? compare_scalars(predicate, event, derived_values)
                                       : compare_operands(predicate, event);
        *out_of_memory |= outcome == OUT_OF_MEMORY;
        return outcome & expression->outcomes;
    }
    ctk_value value = ctk_read_event_field(event, predicate->integer_field);
    uint64_t left = ctk_read_integer(&value) ^ predicate->sign_bias,
             right = expression->right.number.integer.bits ^ predicate->sign_bias;
    /* Shifting by 0, 1 or 2 gives CTK_LESS, CTK_EQUAL or CTK_GREATER without a branch. */
    return expression->outcomes & CTK_LESS << ((left >= right) + (left > right));
}

static bool evaluate_terms(const struct ctk_predicate *predicate, const ctk_event *event,
                           const struct ctk_derived_value *derived_values, bool *out_of_memory)
{
    bool short_circuit_value = predicate->expression->kind == CTK_EXPRESSION_OR;
    size_t i = 0;
    while (i < predicate->term_count &&
           evaluate_predicate(predicate->terms[i], event, derived_values, out_of_memory) !=
               short_circuit_value)
        i++;
    /* Stopping early makes OR true and AND false. NOT stops at a false term, which makes it
     * true. */
    return (i < predicate->term_count) == (predicate->expression->kind != CTK_EXPRESSION_AND);
}

bool ctk_test_predicate(const struct ctk_predicate *predicate, const ctk_event *event,
                        const struct ctk_derived_value *derived_values, bool *out_of_memory)
{
    return predicate == &ctk_true_predicate ||
           (predicate != &ctk_false_predicate &&
            evaluate_predicate(predicate, event, derived_values, out_of_memory));
}

size_t ctk_apply_predicates(const struct ctk_predicate *const *predicates, ctk_event *events,
                            size_t event_count, bool *out_of_memory)
{
    /* The order of event classes is unpredictable, so the first pass removes those with a constant
     * false predicate without a branch. */
    size_t candidate_count = 0, selected_count = 0;
    static const struct ctk_derived_value unknown_values[CTK_DERIVED_FIELD_COUNT];
    for (size_t i = 0; i < event_count; i++) {
        bool is_candidate = predicates[events[i].event_class->index] != &ctk_false_predicate;
        events[candidate_count] = events[i];
        candidate_count += is_candidate;
    }
    for (size_t i = 0; i < candidate_count; i++) {
        const struct ctk_predicate *predicate = predicates[events[i].event_class->index];
        bool is_selected = predicate == &ctk_true_predicate ||
                           evaluate_predicate(predicate, &events[i], unknown_values, out_of_memory);
        events[selected_count] = events[i];
        selected_count += is_selected;
    }
    return selected_count;
}
