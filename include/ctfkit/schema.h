/* The metadata of a trace, in CTF 2 terms for either version. All objects and strings are immutable
 * and belong to their schema, which is valid until ctk_reader_close or ctk_schema_free. */
#ifndef CTFKIT_SCHEMA_H
#define CTFKIT_SCHEMA_H

#include <ctfkit/common.h>

typedef struct ctk_schema ctk_schema;
typedef struct ctk_stream_class ctk_stream_class;
typedef struct ctk_event_class ctk_event_class;
typedef struct ctk_field ctk_field;

typedef enum ctk_scope {
    CTK_PACKET_HEADER,
    CTK_PACKET_CONTEXT,
    CTK_EVENT_HEADER,
    CTK_COMMON_CONTEXT,
    CTK_SPECIFIC_CONTEXT,
    CTK_PAYLOAD,
} ctk_scope;

typedef enum ctk_kind {
    CTK_UNSIGNED,
    CTK_SIGNED,
    CTK_BOOLEAN,
    CTK_BIT_ARRAY,
    CTK_BIT_MAP,
    CTK_FLOAT,
    CTK_STRING,
    CTK_BLOB,
    CTK_STRUCTURE,
    CTK_ARRAY,
    CTK_OPTIONAL,
    CTK_VARIANT,
} ctk_kind;

typedef enum ctk_encoding {
    CTK_UTF8,
    CTK_UTF16_BE,
    CTK_UTF16_LE,
    CTK_UTF32_BE,
    CTK_UTF32_LE,
} ctk_encoding;

typedef struct ctk_environment_entry {
    const char *name;
    const char *value; /* in decimal, if `is_integer` */
    bool is_integer;
} ctk_environment_entry;

/* Returns the CTF version of `schema`: 1 for CTF 1.8, or 2. */
CTK_API unsigned ctk_schema_version(const ctk_schema *schema);
/* Returns the environment entry at `index`, or null if `index` is out of range. */
CTK_API const ctk_environment_entry *ctk_schema_environment(const ctk_schema *schema, size_t index);
/* Returns the value of the last environment entry called `name`, or null if there is none. */
CTK_API const char *ctk_schema_getenv(const ctk_schema *schema, const char *name);
/* Returns the event class at `index`, or null if `index` is out of range. */
CTK_API const ctk_event_class *ctk_schema_event_class(const ctk_schema *schema, size_t index);

/* Returns the name of `event_class`, or "<unknown>" if it has none. */
CTK_API const char *ctk_event_class_name(const ctk_event_class *event_class);
/* Returns the ID of `event_class`, which is unique within its stream class. */
CTK_API uint64_t ctk_event_class_id(const ctk_event_class *event_class);
/* Returns the ID of the stream class that contains `event_class`. */
CTK_API uint64_t ctk_event_class_stream_class_id(const ctk_event_class *event_class);
/* Returns a dense index from 0, unique among all traces of a reader, for use as an array index. */
CTK_API size_t ctk_event_class_index(const ctk_event_class *event_class);
/* Returns the log level, from 0 (emergency) to 14 (debug), or -1 if `event_class` has none. */
CTK_API int ctk_event_class_log_level(const ctk_event_class *event_class);
/* Returns the root structure of `scope` for events of `event_class`, or null if there is none. */
CTK_API const ctk_field *ctk_event_class_scope(const ctk_event_class *event_class, ctk_scope scope);
/* Returns the field of `event_class` at `path`, or null if there is none. Dots separate the names
 * of nested members and options. The payload is searched first, then the specific, common and
 * packet contexts. A prefix "fields.", "specific_context.", "context." or "packet." selects the
 * scope. */
CTK_API const ctk_field *ctk_event_class_find(const ctk_event_class *event_class, const char *path);

/* Returns the name of `field`; "" for a scope root, an array element or an unnamed option. */
CTK_API const char *ctk_field_name(const ctk_field *field);
/* Returns the kind of `field`, which determines the ctk_value_ functions that apply. */
CTK_API ctk_kind ctk_field_kind(const ctk_field *field);
/* Returns whether `field` is user data: false for padding and for fields that only have a role,
 * such as a packet size. */
CTK_API bool ctk_field_is_shown(const ctk_field *field);
/* Returns the length in bits of a numeric `field`; 64 if it is variable, and 0 for other kinds. */
CTK_API unsigned ctk_field_bits(const ctk_field *field);
/* Returns whether ctk_value_is_wide can be true for a value of `field`. */
CTK_API bool ctk_field_may_be_wide(const ctk_field *field);
/* Returns the encoding of a string `field`. */
CTK_API ctk_encoding ctk_field_encoding(const ctk_field *field);
/* Returns the structure member or variant option at `index`, or at index 0 the element of an array
 * or the content of an optional. Returns null if `index` is out of range. */
CTK_API const ctk_field *ctk_field_child(const ctk_field *field, size_t index);
/* Returns the name of the integer mapping or bit map flag at `index`, or null if `index` is out of
 * range. */
CTK_API const char *ctk_field_label(const ctk_field *field, size_t index);

#endif
