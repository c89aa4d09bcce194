/* The classes of one trace. Classes can be added to a schema, but no class or field changes its
 * address. */
#ifndef CTK_SCHEMA_SCHEMA_H
#define CTK_SCHEMA_SCHEMA_H

#include "schema/clock.h"
#include "schema/field_class.h"
#include "schema/uuid.h"

#include <ctfkit/writer.h>

#define CTK_PACKET_MAGIC 0xc1fc1fc1
#define CTK_MAX_LOG_LEVEL 14

/* How the decoder loads a number. */
enum ctk_access {
    CTK_ACCESS_LITTLE,  /* one little-endian load */
    CTK_ACCESS_BIG,     /* one big-endian load */
    CTK_ACCESS_GENERAL, /* it may cover nine bytes, have reversed bits, or be non-native */
};

/* The position of a field in an event. Decoding an event fills a slot table with the bit position
 * of each run of fixed-size fields, and with the size or selected option of each variable field. */
struct ctk_field_offset {
    uint32_t slot;  /* index of the slot with the start of the field's run */
    uint32_t bits;  /* from the start of the run */
    uint8_t access; /* enum ctk_access */
    uint8_t shift;  /* 64 minus the length of a number, or 0 if the length exceeds 64 */
};

/* A field is direct if it is in the common context, specific context or payload, and all its
 * ancestors are structures. An event has a direct field exactly if
 * event_class->declaring_classes[field->declaring_class_index] == field->declaring_class. */
enum ctk_declaring_class_index {
    CTK_INDIRECT,
    CTK_IN_STREAM_CLASS,
    CTK_IN_EVENT_CLASS,
    CTK_DECLARING_CLASS_COUNT
};

/* One use of a field class in a scope. */
struct ctk_field {
    struct ctk_field_offset offset; /* set by the layout compiler */
    uint8_t kind; /* a copy of `field_class->kind`, in the same cache line as `offset` */
    uint8_t scope;
    uint8_t table_depth; /* number of enclosing arrays whose elements have their own slot tables */
    uint8_t declaring_class_index; /* enum ctk_declaring_class_index */
    uint8_t terminator_size;       /* code unit size of a string that a null may end early, or 0 */
    bool is_non_native;            /* see ctk_is_non_native and decode/number.h */
    const void *declaring_class;   /* the event class, stream class or schema that has its scope */
    const struct ctk_field_class *field_class;
    struct ctk_field *parent, *children; /* one child for each member of its class */
    bool is_referenced_later; /* on a root: a location in a later scope refers into this scope */
    uint16_t roles;
    uint16_t subtree_roles; /* the roles of the field and its descendants */

    /* Set by the layout compiler, for an array or a field of variable size. */
    uint32_t variable_slot; /* slot with its size in bytes, element count or option index; or 0 */
    /* For an array, the distance between elements: in bits if they have a fixed size, and in slots
     * otherwise. For a static-length string or blob, or a byte-aligned common context of fixed
     * size, its size in bytes. */
    uint32_t stride;
    uint32_t last_padding; /* `stride` minus the size of a fixed-size element */
    /* The run that starts at this field, unless a program starts there. */
    const struct ctk_decode_op *starting_op;

    /* For a field with a location. At most one of the targets exists in an event. */
    uint32_t target_count;
    const struct ctk_field **targets;
    const struct ctk_range_index *selection; /* maps the selector's value to a child index */
};

/* The operations that decode one or more scopes, and the number of slots that they fill. */
struct ctk_decode_program {
    const struct ctk_decode_op *first_op;
    uint32_t slot_count;
};

struct ctk_event_class {
    size_t index;
    const void *declaring_classes[CTK_DECLARING_CLASS_COUNT];
    const struct ctk_event_program *program;
    uint64_t id;
    const struct ctk_stream_class *stream_class;
    struct ctk_identity identity;
    int log_level;
    bool is_ambiguous; /* while parsing: a different class has the same id */
    const char *emf_uri;
    const struct ctk_json *attributes;
    struct ctk_field *specific_context, *payload;
};

struct ctk_stream_class {
    uint64_t id;
    const struct ctk_schema *schema;
    struct ctk_identity identity;
    const struct ctk_clock_class *clock; /* or null */
    const struct ctk_json *attributes;
    struct ctk_field *packet_context, *event_header, *common_context;
    /* TSDL's `stream_packet_count` and the number of its significant bits, or null. They substitute
     * for a sequence number, but have no role, because other readers show them as data. */
    const struct ctk_field *packet_count, *packet_count_bits;
    struct ctk_map event_classes; /* by id */
    struct ctk_stream_layout *layout;
    bool is_ambiguous; /* while parsing: a different class has the same id */
};

struct ctk_schema {
    struct ctk_arena arena;
    const char *metadata_path; /* the canonical path, if set by ctk_schema_load; or null */
    unsigned version;
    bool has_uuid;
    uint8_t uuid[CTK_UUID_SIZE];
    struct ctk_identity identity;
    const struct ctk_json *attributes, *preamble_attributes;
    CTK_VECTOR(ctk_environment_entry) environment;
    struct ctk_field *packet_header;
    struct ctk_decode_program packet_header_program;
    CTK_VECTOR(struct ctk_clock_class *) clocks;
    CTK_VECTOR(struct ctk_stream_class *) stream_classes;
    CTK_VECTOR(struct ctk_event_class *) event_classes;
    struct ctk_map clocks_by_id, stream_classes_by_id;
    const struct ctk_schema *first_in_group; /* in a reader: the first schema of its trace group */
    unsigned coding_roles;                   /* the union over all its packet contexts */
    bool may_be_coded;                       /* in CTF 2: the extension is declared */
    uint64_t field_count;
    bool is_from_lttng;         /* according to the environment's `tracer_name` */
    bool has_ambiguous_classes; /* different classes had one id, and none of them is used */
    bool is_incomplete;         /* the metadata ends in the middle of a declaration */
    /* The metadata is legacy TSDL (the pre-1.7 proposal): packet sizes are in bytes, and a packet's
     * discarded event count covers only the time before its first event. */
    bool is_legacy;
};

/* Both return null if no class has `id`. */
struct ctk_stream_class *ctk_find_stream_class(const struct ctk_schema *schema, uint64_t id);
struct ctk_event_class *ctk_find_event_class(const struct ctk_stream_class *stream_class,
                                             uint64_t id);
/* If no header field holds a class id, CTF 2 specifies id 0, whereas the decoder uses the only
 * class regardless of its id. Returns a message if these differ for `stream_class`, or else
 * null. */
const char *ctk_describe_default_id_mismatch(const struct ctk_stream_class *stream_class);
/* Returns the member or option `name` of `field`, or null if there is none or `field` is null. */
struct ctk_field *ctk_find_child(const struct ctk_field *field, const char *name);

/* Returns the declaration of `field` in its parent's class, or null for the root of a scope. */
const struct ctk_member *ctk_get_member(const struct ctk_field *field);

/* Returns the descendant of `field` at the dot-separated `path`, or null. */
const struct ctk_field *ctk_find_descendant(const struct ctk_field *field, const char *path);

/* Returns the mask of all roles in `scope`, or 0 if it is null. */
static inline unsigned ctk_get_scope_roles(const struct ctk_field *scope)
{
    return scope ? scope->subtree_roles : 0;
}

static inline bool ctk_has_timestamps(const struct ctk_stream_class *stream_class)
{
    return (ctk_get_scope_roles(stream_class->packet_context) |
            ctk_get_scope_roles(stream_class->event_header)) &
           (CTK_ROLE(TIMESTAMP) | CTK_ROLE(END_TIMESTAMP));
}

static inline size_t ctk_get_child_count(const struct ctk_field *field)
{
    return field->field_class->members.count;
}

/* Whether `field` is `root` or a descendant of it. */
static inline bool ctk_is_in_subtree(const struct ctk_field *field, const struct ctk_field *root)
{
    while (field && field != root)
        field = field->parent;
    return field != nullptr;
}

/* Whether both trees have the same kinds, lengths, names, roles and labels. Either may be null. */
bool ctk_are_field_types_equal(const struct ctk_field *a, const struct ctk_field *b);

/* A field's path for messages, such as "event-record-payload.items[].size", truncated to fit. */
struct ctk_field_path {
    char text[256];
};
struct ctk_field_path ctk_get_field_path(const struct ctk_field *field);

#endif
