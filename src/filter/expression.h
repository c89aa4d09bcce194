/* The syntax tree of a --where expression. */
#ifndef CTK_FILTER_EXPRESSION_H
#define CTK_FILTER_EXPRESSION_H

#include "base/error.h"
#include "filter/derived.h"
#include "schema/ranges.h"
#include "text/big_integer.h"

struct ctk_number {
    bool is_float;
    struct ctk_integer integer;
    double float_value;
};

/* Part of a field path: dot-separated names and an optional array index. `a.b[1].c` has two
 * segments. */
struct ctk_path_segment {
    const char *names; /* may be empty after an index */
    bool has_index;
    uint64_t index;
};

struct ctk_operand {
    enum { CTK_OPERAND_FIELD, CTK_OPERAND_NUMBER, CTK_OPERAND_TEXT } kind;
    const char *text; /* the content of a string; otherwise the source text */
    struct ctk_number number;
    const struct ctk_bits *big_integer; /* replaces `number` if it needs more than 64 bits */
    const struct ctk_bits *binary128;   /* a decimal float literal, rounded to binary128 */
    CTK_VECTOR(struct ctk_path_segment) path;
    enum ctk_derived_field derived; /* replaces `path` */
    bool has_mask;
    uint64_t mask; /* the field's value is ANDed with it */
    /* Set by ctk_compile_predicate, for error messages: whether in any event class the field
     * exists, supports this comparison, has labels, and has a label that the comparison matches or
     * needs none. */
    bool is_found, is_comparable, has_labels, has_matching_label;
    const char *type_description; /* such as "a number", in one of those classes */
};

/* The outcomes of comparing two values. An operator is the set of outcomes for which it is true. */
enum : unsigned { CTK_LESS = 1, CTK_EQUAL = 2, CTK_GREATER = 4, CTK_UNORDERED = 8 };

struct ctk_expression {
    enum {
        CTK_EXPRESSION_AND,
        CTK_EXPRESSION_OR,
        CTK_EXPRESSION_NOT,
        CTK_EXPRESSION_COMPARISON,
        CTK_EXPRESSION_GLOB
    } kind;
    CTK_VECTOR(struct ctk_expression *) terms; /* of AND, OR and NOT */
    unsigned outcomes;                         /* of COMPARISON and GLOB, as are the operands */
    struct ctk_operand left, right;            /* `left` is always a field */
};

/* On a syntax error, fills in `error` and jumps to `allocator->target` with CTK_ERR_ARGUMENT. */
struct ctk_expression *ctk_parse_expression(const struct ctk_jump_allocator *allocator,
                                            const char *text, ctk_error *error);

bool ctk_uses_derived_fields(const struct ctk_expression *expression);

#endif
