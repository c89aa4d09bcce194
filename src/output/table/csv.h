/* The parts of CSV output that a single file and a directory of files share. */
#ifndef CTK_OUTPUT_TABLE_CSV_H
#define CTK_OUTPUT_TABLE_CSV_H

#include "output/table/table.h"

/* The `format_rows` of both CSV formats. */
char *ctk_format_csv_rows(struct ctk_format *format, struct ctk_format_job *job);
/* Writes the row of column names. Returns false and sets errno on failure. */
bool ctk_write_csv_header(const struct ctk_tables *tables, const struct ctk_table *table,
                          int descriptor);

/* For rows that are not events. */

struct ctk_row_context;
const struct ctk_cell_writer *ctk_get_csv_cell_writer(void);
/* Writes a quoted cell with the JSON text `json`. Returns its end, or null if memory runs out. */
char *ctk_put_csv_json_cell(const struct ctk_row_context *row, char *out, const char *json);

#endif
