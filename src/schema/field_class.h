/* Field classes, as the metadata declares them. All uses of an alias share one class. */
#ifndef CTK_SCHEMA_FIELD_CLASS_H
#define CTK_SCHEMA_FIELD_CLASS_H

#include "base/map.h"
#include "schema/ranges.h"
#include "text/unicode.h"
#include "json/json.h"

#include <ctfkit/schema.h>
#include <stdckdint.h>

#define CTK_SCOPE_COUNT (CTK_PAYLOAD + 1)

/* What determines the length of a number, string, blob or array. */
enum ctk_length_kind {
    CTK_STATIC,    /* `length` */
    CTK_DYNAMIC,   /* the field at `location` */
    CTK_DELIMITED, /* its own bytes: a variable-length integer or a null-terminated string */
};

enum ctk_byte_order { CTK_LITTLE_ENDIAN = 1, CTK_BIG_ENDIAN = 2 };

enum ctk_role {
    CTK_ROLE_MAGIC_NUMBER,
    CTK_ROLE_METADATA_UUID,
    CTK_ROLE_STREAM_CLASS_ID,
    CTK_ROLE_STREAM_ID,
    CTK_ROLE_TIMESTAMP,
    CTK_ROLE_END_TIMESTAMP,
    CTK_ROLE_DISCARDED_EVENTS,
    CTK_ROLE_CONTENT_LENGTH,
    CTK_ROLE_TOTAL_LENGTH,
    CTK_ROLE_SEQUENCE_NUMBER,
    CTK_ROLE_EVENT_CLASS_ID,
    /* CTF 2 doesn't define the following roles. They are assigned by field name. */
    CTK_ROLE_COMPRESSION_SCHEME,
    CTK_ROLE_ENCRYPTION_SCHEME,
    CTK_ROLE_CHECKSUM_SCHEME,
    CTK_ROLE_CHECKSUM,
    CTK_ROLE_DECODED_LENGTH,
    CTK_ROLE_COUNT,
};

#define CTK_ROLE(name) (1U << CTK_ROLE_##name)
#define CTK_CODING_ROLES ((CTK_ROLE(DECODED_LENGTH) << 1) - CTK_ROLE(COMPRESSION_SCHEME))

/* The names in the CTF 2 specification, indexed by enumerator and null-terminated. */
extern const char *const ctk_role_names[], *const ctk_scope_names[], *const ctk_encoding_names[];

/* A reference to the field that holds a length or a selector. */
struct ctk_location {
    enum {
        CTK_FROM_SCOPE,   /* the root of `scope` */
        CTK_FROM_PARENT,  /* the enclosing structure */
        CTK_FROM_NEAREST, /* the innermost structure, or latest earlier scope, with `path[0]` */
    } origin;
    ctk_scope scope;
    CTK_VECTOR(const char *) path; /* a null element means the enclosing structure */
    uint32_t declared_depth; /* TSDL scopes between the reference and the member at `declared_at` */
    uint32_t declared_at;    /* position of the member that `path[0]` names, or 0 if unknown */
};

/* A structure member, a variant option, an array's element, or the content of an optional. */
struct ctk_member {
    const char *name;
    const char *source_name; /* the name in the metadata text, before unescaping */
    const struct ctk_field_class *field_class;
    /* The selector values. If there are none, an optional has a boolean selector, and a TSDL option
     * is selected by the label with its name. */
    ctk_range_set ranges;
    const struct ctk_json *attributes;
    uint32_t position;
    uint32_t duplicate_position; /* position of the next member declared with this name, or 0 */
    uint32_t source_index;       /* with `derivation`, identifies the input of a converted value */
    uint8_t derivation;
    bool is_padding; /* an unnamed bit field */
    bool is_escaped; /* TSDL: the identifier is `name` after an underscore */
};

struct ctk_mapping {
    const char *name;
    size_t name_size;
    ctk_range_set ranges; /* values, or bit indices for a flag */
    uint64_t flag_mask;   /* the flag's bits with indices below 64 */
};

struct ctk_mappings {
    CTK_VECTOR(struct ctk_mapping *) list;
    struct ctk_map by_name;
    struct ctk_range_index index;
    bool is_simple; /* each value has at most one label, which ctk_find_range_set returns */
};

struct ctk_field_class {
    ctk_kind kind;
    enum ctk_length_kind length_kind;
    uint64_t length;    /* bits of a number, bytes of a string or blob, elements of an array */
    uint64_t alignment; /* in bits */
    uint32_t position;  /* in the metadata text */
    unsigned roles;

    enum ctk_byte_order byte_order;
    bool has_reversed_bits; /* the bit order is not the default for the byte order */
    bool is_character;      /* TSDL: an array of these is a string */
    unsigned display_base;
    ctk_encoding encoding;
    const char *clock_name; /* TSDL: the clock in its `map` attribute */
    const char *media_type;
    const char *translated_from; /* describes the class before conversion, or is null */
    struct ctk_mappings *mappings;
    const struct ctk_json *attributes;

    const struct ctk_location *location;
    /* Legacy TSDL: the class of a sequence's inline length, until ctk_legacy_add_length_fields
     * makes that a member. */
    const struct ctk_field_class *length_class;
    CTK_VECTOR(struct ctk_member) members;
    struct ctk_map by_source_name; /* to member indices; only for a class with many members */

    /* Computed by ctk_finish_field_class. The sums saturate at CTK_SATURATION_LIMIT. */
    unsigned depth;
    bool is_fixed;              /* every field of this class has the same layout */
    bool has_variable_integers; /* it is or contains a variable-length integer */
    uint64_t field_count;       /* including itself and all descendants */
    uint64_t minimum_bits;      /* without padding */
    uint64_t empty_value_count; /* the most values that it can produce without consuming a bit */
};

/* Larger than any event's size in bits, and small enough that sums cannot overflow. */
#define CTK_SATURATION_LIMIT (UINT64_C(1) << 40)

static inline uint64_t ctk_multiply_saturating(uint64_t a, uint64_t b)
{
    uint64_t product;
    return ckd_mul(&product, a, b) ? CTK_SATURATION_LIMIT : CTK_MIN(product, CTK_SATURATION_LIMIT);
}

static inline bool ctk_is_integer(const struct ctk_field_class *field_class)
{
    return field_class->kind == CTK_UNSIGNED || field_class->kind == CTK_SIGNED;
}

/* An integer of at most 64 bits, which can be an id, an address or a counter. */
static inline bool ctk_is_narrow_integer(const struct ctk_field_class *field_class)
{
    return ctk_is_integer(field_class) && field_class->length <= 64;
}

/* Whether `field_class` is a number without a matching C type: variable-length, longer than 64
 * bits, or binary16. */
static inline bool ctk_is_non_native(const struct ctk_field_class *field_class)
{
    return field_class->kind <= CTK_FLOAT &&
           (field_class->length_kind == CTK_DELIMITED || field_class->length > 64 ||
            (field_class->kind == CTK_FLOAT && field_class->length == 16));
}

/* Whether a UTF-16 or UTF-32 string of this class may have a length that splits a code unit. */
static inline bool ctk_may_split_code_unit(const struct ctk_field_class *field_class)
{
    return field_class->encoding != CTK_UTF8 &&
           (field_class->length_kind == CTK_DYNAMIC ||
            field_class->length % ctk_get_code_unit_size(field_class->encoding));
}

/* Narrows a label's `range` to what `number` can hold if declared with this signedness. Returns
 * false if no value remains. */
static inline bool ctk_clamp_label_range(struct ctk_range *range,
                                         const struct ctk_field_class *number, bool is_signed)
{
    return (is_signed && ctk_is_non_native(number)) || ctk_clamp_range(range, is_signed);
}

/* Returns the alignment in bits of a number of `length` bits, if TSDL or a tracer configuration
 * declares none. */
static inline uint64_t ctk_get_default_alignment(uint64_t length)
{
    return length % 8 ? 1 : 8;
}

/* Returns the member whose source name or unescaped name is `name`, or null. */
const struct ctk_member *ctk_find_member(const struct ctk_field_class *field_class,
                                         const char *name);

#endif
