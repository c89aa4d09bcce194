/* The layout: the offset of every field, and the decode programs that locate fields in a stream.
 * Alignment and offsets are computed only here. The decoder, the encoder and the tracer
 * generator all use the result, which is immutable and lives in the schema's arena.
 *
 * Runs and ops. A run is a series of fixed-size fields whose offsets from the start of the run
 * are constant. A decode op aligns the position, skips one run, and then decodes at most one
 * variable-size field. A decode program is a chain of ops; it branches at a variant or an
 * optional.
 *
 * Slots. Decoding copies no fixed-size field. It fills a slot table for each event: an array of
 * uint32_t with the position of each run, in bits, and the size, count or selected option of
 * each variable-size field. A field then starts at bit
 *
 *     slot_table[field->offset.slot] + field->offset.bits
 *
 * For example, this payload with byte-aligned members compiles to two ops and four slots:
 *
 *     struct { uint16_t cpu; uint32_t pid; string name; uint8_t state; }
 *
 *     op  run_slot  run_bits  opcode         variable_slot  fields at (slot, bits)
 *     0   0         48        CTK_OP_STRING  1              cpu (0, 0), pid (0, 16), name (0, 48)
 *     1   2         8         CTK_OP_RUN                    state (2, 0)
 *
 * The last slot of an event holds its end position. If the payload starts at bit 32 and `name`
 * is "init", the table is {32, 4, 120, 128}: `pid` is at bit 32 + 16, `name` has 4 bytes, and
 * `state` is at bit 120.
 *
 * Two optimizations are derived from the programs. Neither changes a result, and the framer
 * (decode/framer.c) falls back to the program wherever one does not apply.
 *
 * Header variants (header_variants.c) replace the program of the event header. Each describes
 * one form of the header, such as LTTng's "compact" or "extended", in which the event class id
 * and the timestamp are at constant offsets.
 *
 * Fast path descriptors (fast_path.c) replace the program of a byte-aligned event class that has
 * at most one string or sequence. Each gives the event's size as an arithmetic expression. */
#ifndef CTK_LAYOUT_LAYOUT_H
#define CTK_LAYOUT_LAYOUT_H

#include "schema/builder.h"

/* The variable-size field that follows the run of an op, and what its slots hold. */
enum ctk_opcode : uint8_t {
    CTK_OP_RUN,              /* none */
    CTK_OP_STRING,           /* null-terminated UTF-8; slot: size in bytes */
    CTK_OP_SEQUENCE,         /* counted bytes or fixed-size elements; slot: count */
    CTK_OP_SELECT,           /* variant or optional; slot: option index */
    CTK_OP_ELEMENTS,         /* variable-size elements; slots: count, offset of their tables */
    CTK_OP_UTF16_32_STRING,  /* null-terminated UTF-16 or UTF-32; slot: size in bytes */
    CTK_OP_CODE_UNITS,       /* counted UTF-16 or UTF-32, validated; slot: size in bytes */
    CTK_OP_VARIABLE_INTEGER, /* LEB128; four slots, see ctk_set_leb128_slots */
    CTK_OP_BYTE_ORDER,       /* none; the byte order changes, so the run must end a byte */
};

/* Aligns the position, skips a run, and then decodes at most one variable-size field. */
struct ctk_decode_op {
    uint64_t alignment_mask;          /* the alignment of the run in bits, minus 1 */
    uint64_t run_bits;                /* saturates at CTK_SATURATION_LIMIT */
    const struct ctk_decode_op *next; /* null in the last op; unused by CTK_OP_SELECT */
    uint32_t run_slot;                /* receives the start position of the run */
    uint32_t variable_slot;           /* the first slot of `field` */
    enum ctk_opcode opcode;
    /* The source of a field is the integer that gives its length or selects its option. A local
     * source is always present, is in the same slot table, at `source`, and takes one load. */
    bool has_local_source;
    bool is_signed; /* of the local source, or of a LEB128 `field` */
    struct ctk_field_offset source;
    const struct ctk_field *field; /* the field after the run; null for CTK_OP_RUN */
    union {
        struct {
            uint64_t stride;       /* in bits */
            uint64_t last_padding; /* bits of the stride that are absent after the last element */
            uint64_t empty_values; /* zero-size values per element, for CTK_MAX_EMPTY_VALUES */
        } sequence;
        struct {
            /* The first op of each option, or null if the program ends there. An optional has a
             * second entry, for when it is absent. */
            const struct ctk_decode_op **options;
            /* Option indices for selectors below `small_count`. The pointer is cached from
             * `field->selection` to avoid two dependent loads. */
            const uint32_t *small_options;
            uint32_t small_count;
        } select;
        const struct ctk_decode_op *element; /* CTK_OP_ELEMENTS: the program of one element */
    };
};

constexpr size_t CTK_MAX_HEADER_VARIANTS = 4;

/* Reads a field of an event header: load 64 bits at `byte_offset`, shift them right by `shift`,
 * and apply `mask`. */
struct ctk_bit_field_extractor {
    uint64_t mask; /* 0 if the header lacks the field, which then reads as 0 */
    uint8_t byte_offset, shift;
    bool follows_padding; /* the field is in the option, after any variable padding */
};

/* One form of an event header. It applies if the selector's value is from `selector_lower` to
 * `selector_lower + selector_range`, inclusive. */
struct ctk_header_variant {
    uint64_t selector_lower, selector_range;
    uint64_t bits; /* the size of the header, without variable padding */
    struct ctk_bit_field_extractor id, timestamp;
    /* If the option is aligned more strictly than the header, padding of variable size starts at
     * bit `padding_start`, and `padding_mask` is the option's alignment mask. Otherwise the mask
     * is 0. */
    uint8_t padding_mask, padding_start;
    bool is_id_selector; /* the event class id and the selector are the same field */
};

/* The decode program of an event class. The first op is stored inline to avoid a load. */
struct ctk_event_program {
    const struct ctk_event_class *event_class; /* null for an unused id */
    uint32_t slot_count; /* includes the common context's slots, and the end position */
    bool has_fast_path;
    /* covers a fused common context, the specific context and the payload */
    struct ctk_decode_op first_op;
};

/* Describes a byte-aligned event program: a fixed prefix, optionally followed by one string or
 * sequence and a fixed suffix. Its size in bits is
 *
 *     fixed_bits + count * stride + 8 * string_size
 *
 * where `count` is 0 without a sequence, and `string_size` is 0 without a string. The framer
 * reads both from the scan window: CTK_SCAN_WINDOW_SIZE bytes whose offset from the prefix is
 * the same for all classes of the stream class.
 *
 * The slots are the start of the prefix, the string size or count (if any), the start of the
 * suffix (if any), and the end of the event. */
struct ctk_fast_path_descriptor {
    const struct ctk_event_class *event_class; /* null if the class has no fast path */
    uint64_t count_mask;                       /* extracts the count; 0 without a sequence */
    uint32_t fixed_bits;                       /* prefix, string terminator and suffix */
    uint16_t stride, suffix_bits;              /* both in bits */
    uint16_t window_offset; /* of the string or the count in the scan window, in bytes */
    uint8_t count_shift;    /* right shift of a big-endian count */
    uint8_t slot_count;
    bool has_no_string;
};

/* In bytes: one for each bit of a 64-bit mask. */
constexpr size_t CTK_SCAN_WINDOW_SIZE = 64;
static_assert(CTK_SCAN_WINDOW_SIZE <= CTK_BUFFER_PADDING, "a scan window may start at the limit");

/* Three for a separate common context, three for the event program, and the end position. */
constexpr size_t CTK_MAX_FAST_PATH_SLOTS = 7;

struct ctk_stream_layout {
    struct ctk_decode_program packet_context, event_header;
    struct ctk_header_variant header_variants[CTK_MAX_HEADER_VARIANTS];
    struct ctk_bit_field_extractor selector; /* chooses among `header_variants` */
    uint64_t header_alignment_mask;
    bool is_big_endian;          /* the byte order of all extractors */
    size_t header_variant_count; /* if none applies, the framer runs `event_header` */
    unsigned timestamp_bits;     /* of the narrowest timestamp in the event header, or 0 */
    /* The program of the common context. Null if the context is a single run, which is then
     * fused into the first op of each event program. */
    const struct ctk_decode_op *common_context;
    /* Indexed by ids below `small_id_count`. Other classes need ctk_find_event_class. */
    struct ctk_event_program *programs_by_id;
    size_t small_id_count;
    /* Indexed like `programs_by_id`. Null if no class has a fast path. */
    const struct ctk_fast_path_descriptor *fast_paths;
    size_t scan_window_offset;   /* from the start of the fixed prefix, in bytes */
    size_t first_fast_path_slot; /* the number of slots that `common_context` uses */
};

/* Assigns the offset of every field of `builder->schema`, and compiles its decode programs.
 * Jumps to `builder->error_jump` if memory runs out, or if a field with a role exceeds 64 bits. */
void ctk_compile_layout(struct ctk_builder *builder);

/* Stages of ctk_compile_layout. The first requires `layout->event_header`; `header` may be null.
 * The second requires the header variants and the event programs. */
void ctk_compile_header_variants(const struct ctk_field *header, struct ctk_stream_layout *layout);
void ctk_compile_fast_paths(const struct ctk_jump_allocator *allocator,
                            struct ctk_stream_layout *layout);

/* Returns the size of a fixed-size number, string or blob in bits, or 0 for any other class. */
static inline uint64_t ctk_get_leaf_bits(const struct ctk_field_class *field_class)
{
    return field_class->kind <= CTK_BLOB && field_class->is_fixed ? field_class->minimum_bits : 0;
}

#endif
