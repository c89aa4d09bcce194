/* Generates the C99 source of a tracer from its configuration and layout.
 *
 * Each tracing function computes its record's size, reserves that space with one bounds check,
 * and then stores the fields. Fixed text is in templates/; the rest is printed by the functions
 * below. All of them run within ctk_build_schema, allocate from its scratch arena, and jump to
 * its `error_jump` on failure. */
#ifndef CTK_TRACER_CODE_H
#define CTK_TRACER_CODE_H

#include "layout/layout.h"
#include "tracer/configuration.h"

/* The text of one generated file. */
struct ctk_code {
    struct ctk_configuration *configuration;
    const struct ctk_tracer_stream *stream; /* the stream being generated, or null */
    CTK_VECTOR(char) text;
    unsigned depth; /* the indentation level */
};

/* code.c. Appends `text`, expanding `$` to the prefix, `^` to the prefix in upper case, and `@`
 * to the prefix followed by the stream's name. Of the configuration's strings, only identifiers
 * are safe in `text`. */
void ctk_code_append_template(struct ctk_code *code, const char *text);
/* Appends one indented line, expanded like a template. A leading `}` decreases the indentation,
 * and a trailing `{` increases it. */
void ctk_code_append_line(struct ctk_code *code, const char *format, ...) CTK_PRINTF(2);
/* Appends `text`, which may be null, without expansion. */
void ctk_code_append_verbatim(struct ctk_code *code, const char *text);

static inline const struct ctk_jump_allocator *ctk_get_code_allocator(const struct ctk_code *code)
{
    return &code->configuration->document.builder.scratch;
}

#define CTK_CODE_FORMAT(code, ...) ctk_must_format(ctk_get_code_allocator(code), __VA_ARGS__)

/* parameters.c: the C function parameters for the fields of one or more scopes. */
struct ctk_parameter {
    const char *type, *name;
};

struct ctk_parameters {
    CTK_VECTOR(struct ctk_parameter) list;
    struct ctk_map by_field, by_name; /* the values of both are parameter names */
};

/* Adds the parameters of `scope`, which may be null. */
void ctk_add_parameters(const struct ctk_code *code, struct ctk_parameters *parameters,
                        const struct ctk_field *scope);
struct ctk_parameters ctk_get_event_parameters(const struct ctk_code *code,
                                               const struct ctk_event_class *event);
/* Returns null if `field` has no parameter. */
const char *ctk_get_parameter_name(const struct ctk_parameters *parameters,
                                   const struct ctk_field *field);
/* Appends `storage`, "void @_NAME(struct @_ctx *sctx, PARAMETERS)" and `end`, wrapping long
 * lines. */
void ctk_write_signature(struct ctk_code *code, const char *storage, const char *name,
                         const struct ctk_parameters *parameters, const char *end);
/* Returns the width of the smallest uintN_t that has at least `length` bits. */
unsigned ctk_get_c_integer_bits(uint64_t length);

/* fields.c: statements for a record, which is a series of consecutive scopes. */
struct ctk_tracer_record {
    const struct ctk_parameters *parameters;
    const struct ctk_field *scopes[3]; /* any may be null */
    const struct ctk_decode_op
        /* The program of the first scope, and the program that continues after its last op. */
        *first_ops[2];
    uint64_t header_bits; /* from the record's first byte to its first scope */
    /* The C expression for each role, or null to generate no store for its field. */
    const char *role_values[CTK_ROLE_COUNT];
};

/* Whether any part of `record` is not whole bytes. Its statements then count in bits. */
bool ctk_is_bit_packed(const struct ctk_code *code, const struct ctk_tracer_record *record);
/* Declares the record's `size` in bytes, its `unused_bits` if it is bit-packed, and the length
 * of each string parameter. `alignment` is the guaranteed alignment of its start, in bits. */
void ctk_write_size_computation(struct ctk_code *code, const struct ctk_tracer_record *record,
                                uint64_t alignment);
/* Appends the stores of the record's fields. `start` is the C expression for its byte offset in
 * the packet. */
void ctk_write_stores(struct ctk_code *code, const struct ctk_tracer_record *record,
                      const char *start);
/* Appends stores that overwrite the members of `scope` that have `role_values`. The generated
 * variable `out` must point to the start of `scope`. */
void ctk_write_updates(struct ctk_code *code, const struct ctk_tracer_record *record,
                       const struct ctk_field *scope);

/* header.c, support.c and source.c: PREFIX.h, PREFIX-bitfield.h and PREFIX.c. */
void ctk_write_header(struct ctk_code *code);
void ctk_write_support(struct ctk_code *code);
void ctk_write_source(struct ctk_code *code);
/* runtime.c: the part of PREFIX.c that all streams share. */
void ctk_write_runtime(struct ctk_code *code);
/* The generated getters of the context. The last entry has a null `name`. */
extern const struct ctk_accessor {
    const char *type, *name, *value;
} ctk_accessors[];

#define CTK_GENERATED_NOTE "/* Generated by ctfkit. Change the configuration, not this file. */\n"

#endif
