/* The definitions that the compiler and the interpreter of the text format share. */
#ifndef CTK_OUTPUT_TEXT_TEXT_H
#define CTK_OUTPUT_TEXT_TEXT_H

#include "output/pipeline.h"
#include "output/program.h"

#include <ctfkit/text.h>

enum ctk_text_opcode : unsigned {
    CTK_TEXT_END,
    /* The most common fields: little-endian and byte-aligned. */
    CTK_TEXT_ALIGNED_UNSIGNED,
    CTK_TEXT_ALIGNED_SIGNED,
    CTK_TEXT_ALIGNED_HEXADECIMAL, /* unsigned only */
    CTK_TEXT_UNSIGNED,
    CTK_TEXT_SIGNED,
    CTK_TEXT_HEXADECIMAL,
    CTK_TEXT_BIT_GROUPS, /* binary or octal */
    CTK_TEXT_BOOLEAN,
    CTK_TEXT_FLOAT,
    CTK_TEXT_VARIABLE_DECIMAL,
    CTK_TEXT_NON_NATIVE, /* any other number that is over 64 bits, LEB128 or binary16 */
    CTK_TEXT_STRING,
    CTK_TEXT_UTF16_OR_UTF32,
    CTK_TEXT_BLOB,
    CTK_TEXT_LABELS,
    CTK_TEXT_FLAGS,
    CTK_TEXT_ARRAY,
    CTK_TEXT_INDEXED_ARRAY,
    CTK_TEXT_OPTION,
    CTK_TEXT_PACKET,         /* the packet context, cached for each packet */
    CTK_TEXT_CONTEXT,        /* a fixed-size common context, cached until its bytes change */
    CTK_TEXT_SYMBOL_PART,    /* the next part of the current symbol_info */
    CTK_TEXT_IP_SYMBOL_PART, /* the same, but empty where Babeltrace omits the part */
};

constexpr size_t CTK_MAX_CONTEXT_BYTES = 64; /* for CTK_TEXT_CONTEXT */

/* The delimiters when colors and header names are off. */
#define CTK_BEFORE_TIME "["
#define CTK_BEFORE_DELTA "] ("

/* Terminal escape sequences, or empty strings without colors. */
struct ctk_palette {
    const char *reset, *value, *field_name, *header_name, *event_name, *time, *unknown;
};

struct ctk_text_format {
    struct ctk_program_cache programs; /* first, so that it can be cast to this struct */
    struct ctk_format format;
    const struct ctk_trace_set *trace_set;
    const struct ctk_iterator *iterator;
    ctk_text_options options;
    struct ctk_palette palette;
    bool is_terminal;
    /* Literals with the colors and names that `options` selects. */
    struct ctk_literal before_time, before_delta;
    struct ctk_literal open_label, close_label, unknown_label;
};

/* The initial value of `ctk_text_format.format`. */
extern const struct ctk_format ctk_text_interpreter;

/* Compiles the part of a line that follows the time and the delta. */
void ctk_compile_text_line(struct ctk_assembler *assembler, const ctk_event *event);

#endif
