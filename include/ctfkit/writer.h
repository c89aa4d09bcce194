/* Writing traces. A writer has one schema and one directory. Each of its streams is a file, and
 * different threads may write different streams. See common.h for the conventions on errors,
 * options and null pointers. */
#ifndef CTFKIT_WRITER_H
#define CTFKIT_WRITER_H

#include <ctfkit/coding.h>
#include <ctfkit/schema.h>
#include <string.h>

typedef struct ctk_writer ctk_writer;
typedef struct ctk_stream_writer ctk_stream_writer;

typedef enum ctk_order { CTK_ORDER_NATIVE, CTK_ORDER_LITTLE, CTK_ORDER_BIG } ctk_order;

/* Schema definitions for ctk_schema_build. Every list ends with an item whose `name` is null. */

typedef struct ctk_label_spec {
    const char *name;
    int64_t lower, upper; /* inclusive; cast if unsigned; bit indices for a bit map's flag */
} ctk_label_spec;

typedef struct ctk_field_spec {
    const char *name;
    ctk_kind kind;
    /* Bits of a number, bytes of a string or blob, or elements of an array. 0: a variable-length
     * integer, or a null-terminated string. */
    uint64_t length;
    /* Name of an earlier member of this or an enclosing structure that holds the length or the
     * selector; null: none. A variant selects the option whose name is the selector's label. An
     * optional needs a boolean selector. */
    const char *by;
    const struct ctk_field_spec *children; /* members, options, or the one element or content */
    const ctk_label_spec *labels; /* mappings of an integer, or flags of a bit map; null: none */
    unsigned base;                /* display base of an integer: 2, 8, 10 or 16; 0: 10 */
    ctk_encoding encoding;        /* of a string; default: CTK_UTF8 */
} ctk_field_spec;

typedef struct ctk_event_spec {
    const char *name;
    const ctk_field_spec *payload, *context; /* lists of members; null: the scope is absent */
} ctk_event_spec;

/* One stream class with ID 0, and LTTng's packet header, packet context and compact event header.
 * The ID of an event class is its index in `events`. */
typedef struct ctk_schema_spec {
    size_t size;                  /* sizeof this struct, as the caller compiled it */
    const ctk_event_spec *events; /* null: none */
    const ctk_field_spec *packet_context, *common_context; /* user-defined members; null: none */
    const ctk_environment_entry *environment;              /* null: none */
    uint64_t frequency;                                    /* of the clock, in Hz; 0: 1 GHz */
    int64_t offset_seconds; /* from the Unix epoch to cycle 0; default: 0 */
    ctk_order byte_order;   /* default: CTK_ORDER_NATIVE */
    ctk_coding coding;      /* adds the packet context fields that it needs; default: none */
} ctk_schema_spec;

/* Builds a schema from `spec`, which is copied. Release it with ctk_schema_free. Returns null with
 * CTK_ERR_METADATA if `spec` is invalid, or CTK_ERR_UNSUPPORTED if it exceeds a limit. */
CTK_API ctk_schema *ctk_schema_build(const ctk_schema_spec *spec, ctk_error *error);
/* Parses the file at `metadata_path`, in either CTF version. Release the schema with
 * ctk_schema_free. Returns null with CTK_ERR_SYSTEM if the file cannot be read, CTK_ERR_METADATA if
 * it is malformed or truncated, or CTK_ERR_UNSUPPORTED for an extension or an exceeded limit. */
CTK_API ctk_schema *ctk_schema_load(const char *metadata_path, ctk_error *error);
/* Frees a built or loaded `schema`, which may be null. Close the writers that use it first. */
CTK_API void ctk_schema_free(ctk_schema *schema);

/* Returns the first event class called `name`, which `schema` owns, or null if there is none. */
CTK_API const ctk_event_class *ctk_schema_find_event_class(const ctk_schema *schema,
                                                           const char *name);

/* Returns metadata text that describes the data streams of `schema` in `version` 1 (CTF 1.8) or 2.
 * The text is null-terminated, and `*size` is its length in bytes. Release it with free(). Returns
 * null with CTK_ERR_ARGUMENT for another `version`, or CTK_ERR_UNSUPPORTED if that version cannot
 * describe the streams. */
CTK_API char *ctk_schema_metadata(const ctk_schema *schema, unsigned version, size_t *size,
                                  ctk_error *error);

enum ctk_datum_kind {
    CTK_DATUM_UNSIGNED,
    CTK_DATUM_SIGNED,
    CTK_DATUM_FLOAT,
    CTK_DATUM_BYTES,
    CTK_DATUM_ITEMS,
    CTK_DATUM_OPTION,
    CTK_DATUM_BITS,
    CTK_DATUM_DIGITS,
};

/* One value of an event. An event is a flat list of data in field order: common context, specific
 * context, payload. A structure has no datum of its own. The content of an array or an optional
 * follows a ctk_items, and that of a variant follows a ctk_option; these must agree with the length
 * or selector field. A datum borrows `bytes` until the call that consumes it returns. */
typedef struct ctk_datum {
    enum ctk_datum_kind kind;
    uint64_t bits; /* the number, the count, the index, or the size of `bytes` */
    const void *bytes;
} ctk_datum;

/* Returns a datum for the unsigned integer `value`. */
static inline ctk_datum ctk_unsigned(uint64_t value)
{
    ctk_datum datum = {CTK_DATUM_UNSIGNED, value, NULL};
    return datum;
}

/* Returns a datum for the signed integer `value`. */
static inline ctk_datum ctk_signed(int64_t value)
{
    ctk_datum datum = {CTK_DATUM_SIGNED, (uint64_t)value, NULL};
    return datum;
}

/* Returns a datum for the float `value`. A narrower field rounds it to nearest, and rejects an
 * overflow. */
static inline ctk_datum ctk_double(double value)
{
    ctk_datum datum = {CTK_DATUM_FLOAT, 0, NULL};
    memcpy(&datum.bits, &value, sizeof value);
    return datum;
}

/* Returns a datum for a number of any width: `size` `bytes` in the format of ctk_value_bits. */
static inline ctk_datum ctk_number_bits(const void *bytes, size_t size)
{
    ctk_datum datum = {CTK_DATUM_BITS, size, bytes};
    return datum;
}

/* Returns a datum for a number of any width: `text` in the format of ctk_value_digits. A float is
 * rounded as for ctk_double. */
static inline ctk_datum ctk_number_digits(const char *text)
{
    ctk_datum datum = {CTK_DATUM_DIGITS, strlen(text), text};
    return datum;
}

/* Returns a datum for `size` `bytes`: a blob, or a string in its field's encoding and without a
 * terminator. After the ctk_items of a non-empty integer array, it may instead supply all elements,
 * one byte each. */
static inline ctk_datum ctk_sized(const void *bytes, size_t size)
{
    ctk_datum datum = {CTK_DATUM_BYTES, size, bytes};
    return datum;
}

/* Returns a datum for the null-terminated string `text`. */
static inline ctk_datum ctk_string(const char *text)
{
    return ctk_sized(text, strlen(text));
}

/* Returns a datum that starts an array of `count` elements, or an optional with a `count` of 0 or
 * 1. */
static inline ctk_datum ctk_items(size_t count)
{
    ctk_datum datum = {CTK_DATUM_ITEMS, count, NULL};
    return datum;
}

/* Returns a datum that starts the variant option at `index`. */
static inline ctk_datum ctk_option(size_t index)
{
    ctk_datum datum = {CTK_DATUM_OPTION, index, NULL};
    return datum;
}

/* Expands a list of data to the `data` and `count` arguments. C only. */
#define CTK_DATA(...)                                                                              \
    (const ctk_datum[]){__VA_ARGS__}, sizeof((const ctk_datum[]){__VA_ARGS__}) / sizeof(ctk_datum)

typedef struct ctk_writer_options {
    size_t size;      /* sizeof this struct, as the caller compiled it */
    unsigned version; /* 1 for CTF 1.8, or 2; 0: the schema's, which is 2 if it was built in code */
    /* Target packet size in bytes, capped at 128 MiB; 0: 256 KiB. A larger event gets its own
     * packet. */
    size_t packet_size;
    ctk_coding coding; /* the schema must have the fields for it; default: none */
    unsigned jobs;     /* threads that compress and encrypt; 0: one per processor */
} ctk_writer_options;

/* Creates the directory `path` if it is missing, and writes the metadata of `schema`, which must
 * outlive the writer. Overwrites nothing. Returns a writer to release with ctk_writer_close, or
 * null:
 * - CTK_ERR_ARGUMENT: `path` already contains a trace, or `version` or `coding` is invalid.
 * - CTK_ERR_UNSUPPORTED: `version` cannot describe `schema`, or the build lacks `coding`.
 * - CTK_ERR_SYSTEM: the directory or the metadata cannot be written. */
CTK_API ctk_writer *ctk_writer_open(const char *path, const ctk_schema *schema,
                                    const ctk_writer_options *options, ctk_error *error);
/* Flushes every stream, and frees the streams and `writer`, which may be null, even on failure.
 * Returns the first failure of any stream, as for ctk_stream_flush, including a write failure that
 * an earlier call already reported. */
CTK_API ctk_status ctk_writer_close(ctk_writer *writer, ctk_error *error);

/* Creates the data stream file `name` for the stream class `stream_class_id`. `writer` owns the
 * result. Returns null with:
 * - CTK_ERR_ARGUMENT: no stream class has that ID, or its packets lack the fields for `coding`; or
 *   `name` is empty, starts with a dot, contains a slash, or is "metadata" or "index".
 * - CTK_ERR_SYSTEM: the file exists, or cannot be created. */
CTK_API ctk_stream_writer *ctk_writer_add_stream(ctk_writer *writer, const char *name,
                                                 uint64_t stream_class_id, ctk_error *error);

/* Ends the current packet of `stream`, and sets the context of later packets to a copy of the
 * `count` items of `data`, for the fields without a role. Fails like ctk_stream_flush, and with
 * CTK_ERR_ARGUMENT if `data` does not match those fields, or if a packet without a size field is
 * open. The previous context then remains. */
CTK_API ctk_status ctk_stream_set_context(ctk_stream_writer *stream, const ctk_datum *data,
                                          size_t count, ctk_error *error);

/* Appends an event of `event_class` to `stream`, with the clock value `cycles` and the `count`
 * items of `data`. Fails with:
 * - CTK_ERR_ARGUMENT: `event_class` belongs to another stream class, `data` does not fit its
 *   fields, the timestamp fields cannot represent `cycles`, or the event is too large. The event is
 *   not added, and the stream remains usable.
 * - CTK_ERR_SYSTEM: a write failed. The stream accepts nothing more, and its file ends with its
 *   last complete packet. */
CTK_API ctk_status ctk_stream_append(ctk_stream_writer *stream, const ctk_event_class *event_class,
                                     uint64_t cycles, const ctk_datum *data, size_t count,
                                     ctk_error *error);

/* Each ends the current packet of `stream`, and records that `count` events or packets were lost
 * before the next one. A `count` of 0 means unknown, and is recorded as 1. They fail like
 * ctk_stream_flush, and with CTK_ERR_ARGUMENT if the packet context lacks a size or a counter that
 * can represent the loss. */
CTK_API ctk_status ctk_stream_discard_events(ctk_stream_writer *stream, uint64_t count,
                                             ctk_error *error);
CTK_API ctk_status ctk_stream_discard_packets(ctk_stream_writer *stream, uint64_t count,
                                              ctk_error *error);

/* Ends the current packet of `stream` and writes it, so that all events so far survive a crash of
 * the process. Fails with CTK_ERR_SYSTEM if this or an earlier write failed, or CTK_ERR_ARGUMENT if
 * the packet context cannot represent the packet's size or times. */
CTK_API ctk_status ctk_stream_flush(ctk_stream_writer *stream, ctk_error *error);

#endif
