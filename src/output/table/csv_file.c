/* One CSV table, written to a descriptor as its rows are formatted. */
#include "output/table/csv.h"

#include <ctfkit/export.h>
#include <unistd.h>

struct csv_file {
    struct ctk_tables tables;
    int descriptor;
};

static ctk_status write_header(struct ctk_tables *tables, const struct ctk_table *table,
                               ctk_error *error)
{
    return ctk_write_csv_header(tables, table, ((struct csv_file *)tables)->descriptor)
               ? CTK_OK
               : ctk_fail_system(error, "can't write the output");
}

/* Starts the selected table once it exists. Returns CTK_ERR_ARGUMENT if several are selected. */
static ctk_status select_single_table(struct ctk_format *pipeline_format, ctk_error *error)
{
    struct ctk_tables *tables = ctk_get_tables(pipeline_format);
    if (ctk_tables_add_classes(pipeline_format, error) != CTK_OK)
        return error->status;
    struct ctk_table *selected = nullptr;
    size_t table_count = 0;
    for (size_t i = 0; i < tables->list.count; i++) {
        if (tables->list.items[i]->is_selected) {
            selected = tables->list.items[i];
            table_count++;
        }
    }
    if (table_count > 1)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "the selected events form %s, but a CSV file holds one",
                        ctk_format_quantity(table_count, "table").text);
    return selected && !selected->columns.count ? ctk_start_table(tables, selected, error) : CTK_OK;
}

static ctk_status write_table(struct csv_file *file, const ctk_listener *listener, ctk_error *error)
{
    struct ctk_tables *tables = &file->tables;
    tables->is_terminal = isatty(file->descriptor);
    tables->pipeline_format.add_classes = select_single_table;
    if (select_single_table(&tables->pipeline_format, error) != CTK_OK)
        return error->status;
    return ctk_run_pipeline(tables->reader, &tables->pipeline_format, &tables->programs,
                            file->descriptor, listener, error);
}

ctk_status ctk_write_csv(ctk_reader *reader, int descriptor, const ctk_listener *listener,
                         ctk_error *error)
{
    static const struct ctk_table_format format = {
        .format_rows = ctk_format_csv_rows,
        .escape_table_name = ctk_make_utf8_name,
        .start_table = write_header,
        .max_columns = SIZE_MAX,
    };
    struct csv_file file = {.descriptor = descriptor};
    ctk_status status = ctk_tables_open(&file.tables, &format, reader, error);
    if (status == CTK_OK)
        status = write_table(&file, listener, error);
    ctk_tables_close(&file.tables);
    return status;
}
