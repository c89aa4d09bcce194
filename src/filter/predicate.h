/* An expression, compiled for one event class. */
#ifndef CTK_FILTER_PREDICATE_H
#define CTK_FILTER_PREDICATE_H

#include "decode/value.h"
#include "filter/expression.h"

struct ctk_predicate {
    const struct ctk_expression *expression;
    const struct ctk_predicate **terms; /* of AND, OR and NOT, without the constant ones */
    size_t term_count;
    const struct ctk_field **left, **right; /* one field for each path segment; null if derived */
    ctk_bytes text;                         /* of the right operand */
    /* Enables the fast path: a directly readable integer field is compared with a literal in the
     * range of its signedness. Otherwise null. */
    const struct ctk_field *integer_field;
    uint64_t sign_bias; /* XORed with both values, so that they compare as unsigned */
};

/* The predicates whose result depends only on the event class. Compare them by address. */
extern const struct ctk_predicate ctk_true_predicate, ctk_false_predicate;

/* Also updates `is_found` and the following members of the expression's operands. Jumps if memory
 * runs out. */
const struct ctk_predicate *ctk_compile_predicate(const struct ctk_jump_allocator *allocator,
                                                  struct ctk_expression *expression,
                                                  const struct ctk_event_class *event_class);

/* evaluate.c */
/* Whether the right operand of `expression`, a string or a glob, matches `label`. */
bool ctk_is_matching_label(const struct ctk_expression *expression, const char *label);
/* Moves the events that satisfy their predicate to the front, in order, and returns their count.
 * `predicates` is indexed by event class. Sets `*out_of_memory` if an allocation fails. */
size_t ctk_apply_predicates(const struct ctk_predicate *const *predicates, ctk_event *events,
                            size_t event_count, bool *out_of_memory);
/* Evaluates one predicate. `derived_values` is indexed by ctk_derived_field, and may be null if the
 * expression has no derived fields. */
bool ctk_test_predicate(const struct ctk_predicate *predicate, const ctk_event *event,
                        const struct ctk_derived_value *derived_values, bool *out_of_memory);

#endif
