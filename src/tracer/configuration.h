/* A barectf configuration: the schema that it defines, and the settings that only the code
 * generator needs. These functions run within ctk_build_schema, and jump to its `error_jump` on
 * failure. */
#ifndef CTK_TRACER_CONFIGURATION_H
#define CTK_TRACER_CONFIGURATION_H

#include "tracer/document.h"

/* These limits keep the generated size computations, in bits, within 32 bits. */
constexpr unsigned CTK_TRACER_MAX_ALIGNMENT = 65536;
constexpr unsigned CTK_TRACER_MAX_FIXED_BITS = 1U << 27;

/* A compact event header has 32 bits. Its highest id selects the extended header. */
constexpr int CTK_COMPACT_ID_BITS = 5;
constexpr int CTK_COMPACT_TIME_BITS = 27;
constexpr int CTK_COMPACT_EXTENDED_ID = (1 << CTK_COMPACT_ID_BITS) - 1;

struct ctk_tracer_clock {
    struct ctk_clock_class *clock_class;
    const char *c_type;
    unsigned counter_bits; /* of a counter that the tracer extends to 64 bits, or 0 */
    bool is_used;
};

struct ctk_tracer_stream {
    const char *name;
    struct ctk_stream_class *stream_class;
    const struct ctk_tracer_clock *clock; /* or null */
    bool is_default, is_compact;
    CTK_VECTOR(const struct ctk_event_class *) events; /* sorted by name */
};

struct ctk_configuration {
    struct ctk_document document;
    const char *path;
    const char *prefix, *file_prefix;
    bool defines_prefix, defines_default_stream;
    enum ctk_byte_order byte_order;
    CTK_VECTOR(struct ctk_tracer_clock) clocks;
    CTK_VECTOR(struct ctk_tracer_stream) streams;

    const struct ctk_node *aliases, *log_levels;
    struct ctk_mappings
        /* CTF 1.8 has no booleans, so they are unsigned integers that share these mappings. */
        *boolean_mappings;
    bool has_booleans, has_doubles;
};

/* configuration.c: reads the file at `configuration->path` into the builder's schema. */
void ctk_read_configuration(struct ctk_configuration *configuration);

/* field_types.c. The returned classes are finished, except that of ctk_new_structure.
 * ctk_read_field_type returns null if `node` is null. */
struct ctk_field_class *ctk_read_field_type(struct ctk_configuration *configuration,
                                            const struct ctk_node *node);
void ctk_read_members(struct ctk_configuration *configuration, struct ctk_field_class *structure,
                      const struct ctk_node *members);
struct ctk_field_class *ctk_new_structure(struct ctk_configuration *configuration, size_t position);
struct ctk_field_class *ctk_create_unsigned_class(struct ctk_configuration *configuration,
                                                  uint64_t length, size_t position);
void ctk_append_member(struct ctk_configuration *configuration, struct ctk_field_class *compound,
                       const char *name, const struct ctk_field_class *member);
void ctk_add_label(struct ctk_configuration *configuration, struct ctk_field_class *integer,
                   const char *label, uint64_t lower, uint64_t upper);

static inline bool ctk_is_boolean_class(const struct ctk_configuration *configuration,
                                        const struct ctk_field_class *field_class)
{
    return field_class->kind == CTK_BOOLEAN ||
           (field_class->mappings && field_class->mappings == configuration->boolean_mappings);
}

/* features.c: the scopes whose members `$features` controls. `type` is the YAML mapping of the
 * trace type or data stream type. A packet header without members is null. */
struct ctk_field *ctk_read_packet_header(struct ctk_configuration *configuration,
                                         const struct ctk_node *type, size_t stream_count);
struct ctk_field *ctk_read_packet_context(struct ctk_configuration *configuration,
                                          const struct ctk_tracer_stream *stream,
                                          const struct ctk_node *type);
struct ctk_field *ctk_read_event_header(struct ctk_configuration *configuration,
                                        struct ctk_tracer_stream *stream,
                                        const struct ctk_node *type, uint64_t max_id);

#endif
