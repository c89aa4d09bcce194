/* The internal interface of the CTF 2 parser. Its layers are properties, field classes and
 * fragments. Invalid input makes any function jump, as schema/builder.h describes. */
#ifndef CTK_METADATA_CTF2_H
#define CTK_METADATA_CTF2_H

#include "metadata/duplicates.h"
#include "metadata/metadata.h"

struct ctf2_stream_class {
    struct ctk_stream_class *stream_class;
    size_t position;
};

struct ctf2_parser {
    struct ctk_builder *builder;
    struct ctk_aliases aliases;
    const struct ctk_json *preamble, *trace_class; /* copies of those fragments, or null */
    CTK_VECTOR(struct ctf2_stream_class) stream_classes;
    struct ctk_map forward_clocks; /* by id: placeholders for clocks that are not yet declared */
};

constexpr size_t CTF2_MAX_PROPERTIES = 24;

/* A JSON object and the names of the properties that were looked up in it, so that closing it can
 * report the others as unknown. Look up each property only once. */
struct ctf2_object {
    struct ctk_builder *builder;
    const struct ctk_json *json;
    const char *known_names[CTF2_MAX_PROPERTIES + 1];
    size_t known_count, found_count;
    bool is_preamble; /* only the preamble may declare an extension */
};

/* Fails unless `json` is an object. */
struct ctf2_object ctk_ctf2_open_object(struct ctk_builder *builder, const struct ctk_json *json);
/* Reports unknown and duplicate properties. */
void ctk_ctf2_close_object(struct ctf2_object *object);
/* Like ctk_ctf2_close_object, for an object that may have `attributes` and `extensions`. Returns a
 * copy of the attributes in the schema, or null. */
const struct ctk_json *ctk_ctf2_close_object_with_attributes(struct ctf2_object *object);

/* If the property `name` is absent, the first returns null and the second fails. */
const struct ctk_json *ctk_ctf2_get_optional(struct ctf2_object *object, const char *name);
const struct ctk_json *ctk_ctf2_get_required(struct ctf2_object *object, const char *name);

/* The following functions fail if `value` has the wrong type. A null `value` is an absent property,
 * for which they return `default_value`, null or 0. */
const struct ctk_json *ctk_ctf2_require_type(struct ctk_builder *builder,
                                             const struct ctk_json *value, enum ctk_json_type type);
/* Returns the first item of an array or object, or null if it is empty. */
const struct ctk_json *ctk_ctf2_get_first_item(struct ctk_builder *builder,
                                               const struct ctk_json *value,
                                               enum ctk_json_type type);
/* Returns a copy in the schema. */
const char *ctk_ctf2_to_string(struct ctk_builder *builder, const struct ctk_json *value);
struct ctk_integer ctk_ctf2_to_integer(struct ctk_builder *builder, const struct ctk_json *value);
uint64_t ctk_ctf2_to_unsigned(struct ctk_builder *builder, const struct ctk_json *value,
                              uint64_t default_value);
/* Returns the index of the string `value` in the null-terminated array `names`. */
int ctk_ctf2_to_enum(struct ctk_builder *builder, const struct ctk_json *value,
                     const char *const *names, int default_value);

/* `value` is a field class object or the name of an alias. Returns null if `value` is null. */
const struct ctk_field_class *ctk_ctf2_parse_field_class(struct ctf2_parser *parser,
                                                         const struct ctk_json *value);

/* Parallel arrays: the values of a field class's `type` property, and their meanings. */
extern const char *const ctk_ctf2_type_names[];
extern const struct ctf2_type {
    ctk_kind kind;
    enum ctk_length_kind extent;
} ctk_ctf2_types[];

#endif
