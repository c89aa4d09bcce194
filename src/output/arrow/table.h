/* The tables of an Arrow export: the selected tables and columns, and the fields that they read. */
#ifndef CTK_OUTPUT_ARROW_TABLE_H
#define CTK_OUTPUT_ARROW_TABLE_H

#include "output/arrow/column.h"

/* Maps a table's columns to fields. Event classes with the same field layout share a binding, so
 * that the events of per-process traces can be appended together. */
struct ctk_arrow_binding {
    struct ctk_arrow_table *table;
    const struct ctk_field **members; /* for each column; null for a built-in one */
    struct ctk_arrow_binding *next;   /* the next binding of `table` */
};

struct ctk_arrow_table {
    struct ctk_table *model;
    size_t index;
    CTK_VECTOR(size_t)
    column_indices;               /* into `model->columns`; empty until columns are added */
    struct ctk_arrow_column root; /* its children are the columns */
    struct ctk_arrow_binding *bindings;
    size_t size;                          /* the appended size of the rows in `root` */
    CTK_VECTOR(const ctk_event *) events; /* this table's events in the current batch */
    CTK_VECTOR(size_t) event_indices;     /* of `events` in that batch, if it has derived fields */
    size_t appended_count;                /* the number of `events` that are in `root` */
};

struct ctk_arrow_catalog {
    struct ctk_tables tables;
    CTK_VECTOR(struct ctk_arrow_table *) list;
    struct ctk_map by_name;
    struct ctk_arrow_binding **by_class; /* by class index; null until the first event */
    struct ctk_arrow_binding excluded;   /* has no table; for the classes that are not exported */
    bool variable_integers_as_text;
};

/* Selects the tables and columns that `options` names. `catalog->tables` must be open. Returns
 * CTK_ERR_ARGUMENT for an unknown name, a duplicate column or an empty column list, or
 * CTK_ERR_MEMORY. */
ctk_status ctk_arrow_select_tables(struct ctk_arrow_catalog *catalog,
                                   const ctk_arrow_options *options, ctk_error *error);
/* Adds all columns to `table`, unless it has some. Returns false if memory runs out. */
[[nodiscard]] bool ctk_arrow_add_default_columns(struct ctk_arrow_catalog *catalog,
                                                 struct ctk_arrow_table *table);
/* Sets and returns the entry of `catalog->by_class` for `event_class`. Returns null if memory runs
 * out. */
struct ctk_arrow_binding *ctk_arrow_bind_class(struct ctk_arrow_catalog *catalog,
                                               const ctk_event_class *event_class);

#endif
