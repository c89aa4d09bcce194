/* The internal interface of the TSDL parser, a recursive-descent parser with one token of
 * lookahead. Its layers are tokens, expressions, types and blocks. Invalid input makes any function
 * jump, as schema/builder.h describes. */
#ifndef CTK_METADATA_TSDL_H
#define CTK_METADATA_TSDL_H

#include "metadata/duplicates.h"
#include "metadata/metadata.h"

/* Token kinds. The kind of a one-character token is that character. */
constexpr int TSDL_END = 0;
enum {
    TSDL_NAME = 256,
    TSDL_INTEGER,
    TSDL_STRING,
    TSDL_TYPE_ASSIGN, /* := */
    TSDL_ELLIPSIS,
};

/* Keywords that may be part of a type name come last, from TSDL_CONST on. */
enum tsdl_keyword {
    TSDL_NOT_KEYWORD,
    TSDL_ALIGN,
    TSDL_CALLSITE,
    TSDL_CLOCK,
    TSDL_ENUM,
    TSDL_ENV,
    TSDL_EVENT,
    TSDL_FLOATING_POINT,
    TSDL_INTEGER_TYPE,
    TSDL_STREAM,
    TSDL_STRING_TYPE,
    TSDL_STRUCT,
    TSDL_TRACE,
    TSDL_TYPEALIAS,
    TSDL_TYPEDEF,
    TSDL_VARIANT,
    TSDL_CONST,
    TSDL_C_TYPE,
};

struct tsdl_token {
    int kind;
    enum tsdl_keyword keyword;
    size_t position, end;
    const char *text; /* of a name or a string, in the scratch arena */
    uint64_t integer;
};

/* The right side of an attribute, an array's length, or an enumerator's value. */
struct tsdl_expression {
    int kind; /* TSDL_NAME, TSDL_INTEGER or TSDL_STRING */
    size_t position;
    const char *text; /* a string, or names joined by dots */
    struct ctk_integer integer;
};

/* A lexical scope for type names: the file, a block, a structure or a variant. */
struct tsdl_scope {
    struct tsdl_scope *outer;
    struct ctk_aliases types; /* "uint8_t", "unsigned long *", "struct point" */
    const struct ctk_field_class *compound;
};

struct tsdl_violation {
    size_t position;
    const char *message;
};

struct tsdl_parser {
    struct ctk_builder *builder;
    const struct ctk_metadata_buffer *text;
    bool has_signature; /* the first comment or the packet headers indicate CTF 1.8 */
    struct tsdl_token token;
    size_t declaration_start; /* position of the current top-level declaration */
    struct tsdl_scope *scope;
    unsigned depth;
    CTK_VECTOR(struct ctk_field_class *) native_numbers; /* get the trace's byte order at the end */
    CTK_VECTOR(struct ctk_field_class *) mapped_numbers; /* their clocks are checked at the end */
    struct ctk_map environment;
    bool has_default_clock; /* timestamps without `map` use the first clock */

    /* For legacy_tsdl.h. */
    bool has_legacy_syntax;
    /* Reported unless the dialect is legacy. */
    CTK_VECTOR(struct tsdl_violation) deferred_violations;
    /* Their members are not yet in `field_names`. */
    CTK_VECTOR(const struct ctk_field_class *) unindexed_compounds;
    struct ctk_map field_names;
};

constexpr int TSDL_MAX_ATTRIBUTES = 8;

/* The attributes of one block. `present_mask`, `values` and `types` are indexed like `names`. */
struct tsdl_attributes {
    const char *block; /* describes the block in messages, as in "an integer" */
    const char *const *names;
    unsigned present_mask;
    struct tsdl_expression misspelled; /* the last unknown name that resembles one in `names` */
    struct tsdl_expression values[TSDL_MAX_ATTRIBUTES];
    const struct ctk_field_class *types[TSDL_MAX_ATTRIBUTES];
};

/* tsdl_lexer.c */
bool ctk_tsdl_is_name_character(char character);
enum tsdl_keyword ctk_tsdl_find_keyword(const char *word);
void ctk_tsdl_next_token(struct tsdl_parser *parser);
/* Returns the token after the current one. */
struct tsdl_token ctk_tsdl_peek_token(struct tsdl_parser *parser);
/* Both consume the current token and return true if it matches. */
bool ctk_tsdl_accept_token(struct tsdl_parser *parser, int kind);
bool ctk_tsdl_accept_keyword(struct tsdl_parser *parser, enum tsdl_keyword keyword);
/* Consumes the current token, or fails if it is not of `kind`. */
void ctk_tsdl_expect_token(struct tsdl_parser *parser, int kind);
[[noreturn]] void ctk_tsdl_fail_expected(struct tsdl_parser *parser, const char *expected);
/* Records the violation of a `;` where a declaration should start. */
void ctk_tsdl_report_empty_declaration(struct tsdl_parser *parser);
/* Fails if the recursion exceeds CTK_MAX_NESTING. The caller decrements `parser->depth`
 * afterward. */
void ctk_tsdl_increment_depth(struct tsdl_parser *parser);

/* tsdl_values.c */
struct tsdl_expression ctk_tsdl_parse_expression(struct tsdl_parser *parser);
/* Returns the index of the attribute `name`, or -1 after reporting it as unknown. */
int ctk_tsdl_find_attribute(struct tsdl_parser *parser, struct tsdl_attributes *attributes,
                            struct tsdl_expression name);
/* Stores the attribute at `index`, which has either a `value` or a `type`. */
void ctk_tsdl_set_attribute(struct tsdl_parser *parser, struct tsdl_attributes *attributes,
                            int index, size_t position, struct tsdl_expression value,
                            const struct ctk_field_class *type);
bool ctk_tsdl_are_expressions_equal(struct tsdl_expression a, struct tsdl_expression b);
/* Fails if the attribute at `index` is absent. */
void ctk_tsdl_require_attribute(struct tsdl_parser *parser,
                                const struct tsdl_attributes *attributes, int index,
                                size_t position);
/* The following conversions fail if `value` has the wrong kind or is out of range. */
struct ctk_integer ctk_tsdl_parse_integer(struct tsdl_parser *parser, struct tsdl_expression value);
uint64_t ctk_tsdl_parse_unsigned(struct tsdl_parser *parser, struct tsdl_expression value);
int64_t ctk_tsdl_parse_signed(struct tsdl_parser *parser, struct tsdl_expression value);
uint64_t ctk_tsdl_parse_alignment(struct tsdl_parser *parser, struct tsdl_expression value);
bool ctk_tsdl_parse_boolean(struct tsdl_parser *parser, struct tsdl_expression value);
/* Returns a copy in the schema of a string or a name. */
const char *ctk_tsdl_parse_string(struct tsdl_parser *parser, struct tsdl_expression value);
/* Returns 0 for `native`. */
enum ctk_byte_order ctk_tsdl_parse_byte_order(struct tsdl_parser *parser,
                                              struct tsdl_expression value);
unsigned ctk_tsdl_parse_base(struct tsdl_parser *parser, struct tsdl_expression value);
bool ctk_tsdl_is_text_encoding(struct tsdl_parser *parser, struct tsdl_expression value);
void ctk_tsdl_parse_uuid(struct tsdl_parser *parser, struct tsdl_expression value,
                         uint8_t uuid[CTK_UUID_SIZE]);
/* Returns the member `name` of the innermost structure being parsed that has one, or null. */
const struct ctk_member *ctk_tsdl_find_visible_member(const struct tsdl_parser *parser,
                                                      const char *name);
struct ctk_location *ctk_tsdl_parse_location(struct tsdl_parser *parser,
                                             struct tsdl_expression path);

/* tsdl_environment.c */
/* The current token must be `env`. */
void ctk_tsdl_parse_environment(struct tsdl_parser *parser);
/* Returns the value of `path`, which is `env.NAME`. Its block may come later in the text. */
uint64_t ctk_tsdl_get_environment_length(struct tsdl_parser *parser, struct tsdl_expression path);

/* tsdl_basic_types.c. The first three start after the type's keyword. */
struct ctk_field_class *ctk_tsdl_parse_integer_type(struct tsdl_parser *parser, size_t position);
struct ctk_field_class *ctk_tsdl_parse_float_type(struct tsdl_parser *parser, size_t position);
struct ctk_field_class *ctk_tsdl_parse_string_type(struct tsdl_parser *parser, size_t position);
/* Starts at the opening brace. */
struct ctk_field_class *ctk_tsdl_parse_enumerators(struct tsdl_parser *parser,
                                                   const struct ctk_field_class *container,
                                                   size_t position);
/* Returns an integer class with default attributes except for `kind` and `length`. */
struct ctk_field_class *ctk_tsdl_create_integer(struct tsdl_parser *parser, ctk_kind kind,
                                                uint64_t length, size_t position);
/* Returns the integer class that a `name` such as `uint16_t` implies, or null. */
struct ctk_field_class *ctk_tsdl_create_stdint_type(struct tsdl_parser *parser, const char *name,
                                                    size_t position);
/* Returns a shallow copy of `base`, for the caller to modify and finish. */
struct ctk_field_class *ctk_tsdl_copy_type(struct tsdl_parser *parser,
                                           const struct ctk_field_class *base, size_t position);

/* tsdl_types.c */
/* Returns the type `name` of the innermost scope that declares it, or null. */
const struct ctk_field_class *ctk_tsdl_find_type(const struct tsdl_parser *parser, const char *name,
                                                 size_t position);
/* Parses a type specifier without a declarator. */
const struct ctk_field_class *ctk_tsdl_parse_type(struct tsdl_parser *parser);
/* Parses a typedef, typealias or named type up to its semicolon. Returns false if the current token
 * starts none of them. */
bool ctk_tsdl_accept_type_declaration(struct tsdl_parser *parser);

/* tsdl_roles.c. TSDL has no role attribute, so a field's name determines its role. */
extern const struct ctk_role_name {
    const char *name; /* null after the last */
    ctk_scope scope;
    enum ctk_role role;
} ctk_tsdl_role_names[];
/* Like ctk_create_scope, and assigns roles. Sets `*clock_name` if a timestamp maps to a clock. */
struct ctk_field *ctk_tsdl_create_scope(struct ctk_builder *builder, ctk_scope scope,
                                        const struct ctk_field_class *type,
                                        const char **clock_name);
void ctk_tsdl_find_packet_count(struct ctk_stream_class *stream_class);

#endif
