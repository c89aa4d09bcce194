/* A column of an Arrow table: its type, and the rows of the next record batch. */
#ifndef CTK_OUTPUT_ARROW_COLUMN_H
#define CTK_OUTPUT_ARROW_COLUMN_H

#include "output/table/table.h"

#include <ctfkit/arrow.h>

enum ctk_arrow_kind : uint8_t {
    /* `values` holds `width` bytes for each row. Code compares kinds, so the order of these groups
       matters. */
    CTK_ARROW_TIMESTAMP,
    CTK_ARROW_CYCLES,
    CTK_ARROW_NUMBER,
    CTK_ARROW_NON_NATIVE, /* binary16, or a variable-length integer that must fit in 64 bits */
    /* `values` holds a byte for each row, which is exported as a bit. */
    CTK_ARROW_BOOLEAN,
    CTK_ARROW_PRESENCE, /* an empty structure, which Parquet and DuckDB cannot represent */
    /* `values` holds the end offset of each row, in `text` or in the only child. */
    CTK_ARROW_TRACE,
    CTK_ARROW_STREAM,
    CTK_ARROW_LABELS,
    CTK_ARROW_DIGITS, /* the decimal text of a number for which Arrow has no type */
    CTK_ARROW_STRING,
    CTK_ARROW_BLOB,
    CTK_ARROW_LIST,
    /* Only children; `width` is 0. */
    CTK_ARROW_STRUCTURE,
    CTK_ARROW_VARIANT,
    CTK_ARROW_GROUP, /* its children read the same field as the group itself */
};

typedef CTK_VECTOR(char) ctk_arrow_bytes;

struct ctk_arrow_column {
    enum ctk_arrow_kind kind;
    const char *name, *format;
    size_t width;        /* of an entry of `values`, in bytes */
    size_t member_index; /* the child of the parent's field that this column reads */
    bool is_optional;    /* that field is an optional, and `kind` describes its content */
    bool may_expand;     /* contains an array whose elements may have zero bits */
    enum ctk_derived_field derived_field;
    CTK_VECTOR(struct ctk_arrow_column) children;

    size_t length, null_count;
    ctk_arrow_bytes values, text;
    ctk_arrow_bytes validity; /* a byte for each row, up to the last null */
};

/* The state that all appends of an export share. */
struct ctk_arrow_appender {
    /* By stream index. Valid UTF-8, followed by CTK_BUFFER_PADDING readable bytes. */
    const ctk_bytes *trace_names, *stream_names;
    struct ctk_buffer scratch_buffer;
    size_t appended_size;  /* a running total: the bytes appended, plus one for each value */
    size_t allocated_size; /* the capacity of all column buffers, in bytes */
    /* The cause of a failed append. If neither is set, memory ran out. */
    const struct ctk_field *overflowed_field; /* a variable-length integer exceeded 64 bits */
    bool has_offset_overflow;                 /* an offset exceeded INT32_MAX */
};

/* types.c */

/* Returns an empty Arrow column with the type for `column`. */
struct ctk_arrow_column ctk_arrow_describe_column(const struct ctk_jump_allocator *allocator,
                                                  const struct ctk_column *column);
/* Changes each variable-length integer column within `column` to decimal text. */
void ctk_arrow_use_digits(struct ctk_arrow_column *column);
/* Appends `child`, which reads the child `member_index` of the field of `parent`. */
void ctk_arrow_add_child(const struct ctk_jump_allocator *allocator,
                         struct ctk_arrow_column *parent, size_t member_index,
                         struct ctk_arrow_column child);

/* append.c */

/* Appends `count` rows: the value of `field` in the slot table of each of `bases`. Returns false on
 * failure, with the cause in `appender`; the column can then only be cleared. */
[[nodiscard]] bool ctk_arrow_append_field(struct ctk_arrow_appender *appender,
                                          struct ctk_arrow_column *column,
                                          const struct ctk_field *field, const ctk_value *bases,
                                          size_t count);
/* As ctk_arrow_append_field, for a timestamp, cycles, trace or stream column. */
[[nodiscard]] bool ctk_arrow_append_builtin(struct ctk_arrow_appender *appender,
                                            struct ctk_arrow_column *column,
                                            const ctk_event *const *events, size_t count);
/* As ctk_arrow_append_field, for a derived field of the events at `event_indices` in `store`. */
[[nodiscard]] bool ctk_arrow_append_derived(struct ctk_arrow_appender *appender,
                                            struct ctk_arrow_column *column,
                                            const struct ctk_batch_store *store,
                                            const size_t *event_indices, size_t count);
/* Removes all rows. Frees the buffers unless `retains_capacity` is set. */
void ctk_arrow_clear_column(struct ctk_arrow_appender *appender, struct ctk_arrow_column *column,
                            bool retains_capacity);

/* export.c. Both functions copy `column`, and return false if memory runs out. */
bool ctk_arrow_export_schema(const struct ctk_arrow_column *column, struct ArrowSchema *schema);
bool ctk_arrow_export_rows(const struct ctk_arrow_column *column, struct ArrowArray *array);

#endif
