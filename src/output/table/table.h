/* Events as table rows. The tables, their columns and the names of both are the same for all
 * formats; a format defines the encoding of a cell and the destination of the rows. */
#ifndef CTK_OUTPUT_TABLE_TABLE_H
#define CTK_OUTPUT_TABLE_TABLE_H

#include "output/pipeline.h"
#include "output/program.h"
#include "output/table/table_names.h"

/* The type of a column, which is also the opcode that writes its cells. */
enum ctk_column_type : unsigned {
    CTK_COLUMN_END,
    CTK_COLUMN_TIMESTAMP,
    CTK_COLUMN_CYCLES,
    CTK_COLUMN_TRACE,
    CTK_COLUMN_STREAM,
    CTK_COLUMN_UNSIGNED,
    CTK_COLUMN_SIGNED,
    CTK_COLUMN_BOOLEAN,
    CTK_COLUMN_FLOAT,
    CTK_COLUMN_NON_NATIVE, /* a number that is over 64 bits, LEB128 or binary16 */
    CTK_COLUMN_STRING,
    CTK_COLUMN_UTF16_OR_UTF32,
    CTK_COLUMN_BLOB,
    CTK_COLUMN_LABELS,
    CTK_COLUMN_IS_NAN,
    CTK_COLUMN_JSON,
    CTK_COLUMN_DERIVED, /* these are last, and one operation writes all their cells */
    /* Opcodes that are not column types. */
    CTK_COLUMN_OPTIONAL, /* if the field is absent, writes null and skips the next operation */
    CTK_COLUMN_PACKET,   /* the cells that are cached for each packet */
};

struct ctk_column {
    enum ctk_column_type type;
    const struct ctk_field *member; /* a scope's member or root; null for a built-in column */
    const struct ctk_field *field;  /* `member`, or its content if it is a single optional */
    const char *name;
    enum ctk_derived_field derived_field;
};

typedef CTK_VECTOR(struct ctk_column) ctk_columns;

struct ctk_table {
    const char *name;
    const ctk_event_class *event_class;    /* the first of the table's classes */
    struct ctk_table *next_with_same_name; /* for classes with this name but other columns */
    bool is_selected;
    ctk_columns columns;   /* empty until ctk_name_columns */
    CTK_VECTOR(char) rows; /* encoded rows that have not been stored yet */
    size_t row_count;
};

struct ctk_tables;

struct ctk_table_format {
    /* The `format_events` of the pipeline. */
    char *(*format_rows)(struct ctk_format *format, struct ctk_format_job *job);
    /* Returns a valid table name for `event_name`. A numeric suffix may be appended to it. */
    const char *(*escape_table_name)(const struct ctk_jump_allocator *allocator,
                                     const char *event_name);
    /* Called before the first rows of `table` are stored. Its columns have their names. */
    ctk_status (*start_table)(struct ctk_tables *tables, const struct ctk_table *table,
                              ctk_error *error);
    /* Stores `table->rows`. */
    ctk_status (*store_rows)(struct ctk_tables *tables, const struct ctk_table *table,
                             ctk_error *error);
    size_t store_threshold;  /* buffered bytes at which a table's rows are stored */
    size_t max_columns;      /* a scope that would exceed this becomes one JSON column */
    bool stores_nan_as_null; /* adds a CTK_COLUMN_IS_NAN column for each optional float */
};

/* The state of a table export. A format embeds it as the first member of its own state. */
struct ctk_tables {
    struct ctk_format pipeline_format; /* first, for ctk_get_tables */
    struct ctk_program_cache programs;
    const struct ctk_table_format *format;
    ctk_reader *reader;
    const struct ctk_trace_set *trace_set;
    bool has_multiple_traces, is_terminal;
    struct ctk_derived_fields derived_fields; /* the last columns of every table */
    CTK_VECTOR(struct ctk_table *) list;
    CTK_VECTOR(struct ctk_table *) by_class; /* by event class index */
    struct ctk_map by_name;                  /* from an event name to its first table */
    struct ctk_name_set names;
    size_t buffered_size; /* the total capacity of all `rows`, in bytes */
    struct ctk_arena arena;
    /* For the schema compiler, which derives tables and columns from event classes. Each entry
     * point to it sets `error_jump`. */
    struct ctk_jump_allocator allocator;
    jmp_buf error_jump;
};

/* Precedes each row in a job's output if the format has `store_rows`. */
struct ctk_row_header {
    size_t class_index, size;
};

static inline struct ctk_tables *ctk_get_tables(struct ctk_format *pipeline_format)
{
    return (struct ctk_tables *)pipeline_format;
}

/* table.c */

/* Creates the tables of the reader's event classes. Returns CTK_ERR_MEMORY on failure, after which
 * `tables` must still be closed. */
ctk_status ctk_tables_open(struct ctk_tables *tables, const struct ctk_table_format *format,
                           ctk_reader *reader, ctk_error *error);
void ctk_tables_close(struct ctk_tables *tables);
/* Names the columns of `table` and calls `start_table`. Returns its error, or CTK_ERR_MEMORY. */
ctk_status ctk_start_table(struct ctk_tables *tables, struct ctk_table *table, ctk_error *error);
/* Stores the remaining events of the reader, and returns the first error. A table without events is
 * never started. */
ctk_status ctk_tables_store_all(struct ctk_tables *tables, const ctk_listener *listener,
                                ctk_error *error);

/* table_schema.c */

/* Assigns a table to each event class that has none yet. Returns CTK_ERR_MEMORY on failure. This is
 * the `add_classes` of the pipeline. */
ctk_status ctk_tables_add_classes(struct ctk_format *pipeline_format, ctk_error *error);
/* Returns the columns of `event_class`, without names. */
ctk_columns ctk_list_columns(const struct ctk_tables *tables,
                             const struct ctk_jump_allocator *allocator,
                             const ctk_event_class *event_class);
/* Sets `table->columns`, with unique names. The caller has set `tables->error_jump`. */
void ctk_name_columns(struct ctk_tables *tables, struct ctk_table *table);

/* table_row.c */

/* The `compile` function of `tables->programs`. */
void ctk_compile_row(struct ctk_assembler *assembler, const ctk_event *event);
/* Sets `*text` to the labels of `value`, joined by `|` and followed by CTK_BUFFER_PADDING readable
 * bytes. `text->data` is null if there is no label, and may point into `scratch_buffer`. Returns
 * false if memory runs out. */
[[nodiscard]] bool ctk_join_labels(struct ctk_buffer *scratch_buffer, const ctk_value *value,
                                   ctk_bytes *text);

#endif
