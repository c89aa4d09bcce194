/* A CSV file for each table. The files are written in a staging directory, and moved to the output
 * directory when all are complete. */
#include "base/io.h"
#include "base/output.h"
#include "output/table/csv.h"

#include <ctfkit/export.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct csv_directory {
    struct ctk_tables tables;
    const char *path;
    ctk_output *output;
};

/* One byte longer than PATH_MAX, so that the system rejects a truncated path. */
struct path {
    char text[PATH_MAX + 1];
};

static struct path join_path(const char *directory, const char *name, const char *extension)
{
    struct path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s%s", directory, name, extension) < 0)
        *path.text = 0;
    return path;
}

static struct path get_table_path(const char *directory, const struct ctk_table *table)
{
    return join_path(directory, table->name, ".csv");
}

/* Creates the file with its header if `is_new`, and otherwise appends the buffered rows. */
static ctk_status write_file(struct ctk_tables *tables, const struct ctk_table *table, bool is_new,
                             ctk_error *error)
{
    const struct csv_directory *directory = (const struct csv_directory *)tables;
    int descriptor = open(get_table_path(ctk_output_get_staged_path(directory->output), table).text,
                          O_WRONLY | O_CLOEXEC | (is_new ? O_CREAT | O_EXCL : O_APPEND), 0666);
    bool is_written = descriptor >= 0 &&
                      (is_new ? ctk_write_csv_header(tables, table, descriptor)
                              : ctk_write_all(descriptor, table->rows.items, table->rows.count));
    /* Some file systems report a full disk only when the file is closed. */
    if (descriptor >= 0 && close(descriptor) != 0)
        is_written = false;
    return is_written ? CTK_OK
                      : ctk_fail_system(error, get_table_path(directory->path, table).text);
}

static ctk_status create_file(struct ctk_tables *tables, const struct ctk_table *table,
                              ctk_error *error)
{
    return write_file(tables, table, true, error);
}

static ctk_status append_rows(struct ctk_tables *tables, const struct ctk_table *table,
                              ctk_error *error)
{
    return write_file(tables, table, false, error);
}

static ctk_status require_unused_paths(const struct csv_directory *directory, ctk_error *error)
{
    const struct ctk_tables *tables = &directory->tables;
    if (ctk_may_metadata_grow(tables->trace_set) && !directory->output->was_empty)
        return ctk_fail(
            error, CTK_ERR_ARGUMENT,
            "%s: live input may add a table of any name, so the directory must be empty",
            directory->path);
    for (size_t i = 0; i < tables->list.count; i++) {
        struct path path = get_table_path(directory->path, tables->list.items[i]);
        if (tables->list.items[i]->is_selected && lstat(path.text, &(struct stat){}) == 0)
            return ctk_fail(
                error, CTK_ERR_ARGUMENT,
                "%s: this exists, and won't be overwritten; remove it or choose another "
                "directory",
                path.text);
    }
    return CTK_OK;
}

static ctk_status write_files(struct csv_directory *directory, const ctk_listener *listener,
                              ctk_error *error)
{
    const ctk_reader *reader = directory->tables.reader;
    directory->output = ctk_output_open_directory(directory->path, error);
    /* The second ctk_output_add_reader covers the files that live input opened during the export.
     */
    bool is_done = directory->output &&
                   ctk_output_add_reader(directory->output, reader, error) == CTK_OK &&
                   require_unused_paths(directory, error) == CTK_OK &&
                   ctk_tables_store_all(&directory->tables, listener, error) == CTK_OK &&
                   ctk_output_add_reader(directory->output, reader, error) == CTK_OK &&
                   ctk_output_finish(directory->output, error) == CTK_OK;
    ctk_output_close(directory->output);
    return is_done ? CTK_OK : error->status;
}

ctk_status ctk_write_csv_directory(ctk_reader *reader, const char *path,
                                   const ctk_listener *listener, ctk_error *error)
{
    static const struct ctk_table_format format = {
        .format_rows = ctk_format_csv_rows,
        .escape_table_name = ctk_make_file_stem,
        .start_table = create_file,
        .store_rows = append_rows,
        .store_threshold = 64 << 10,
        .max_columns = SIZE_MAX,
    };
    struct csv_directory directory = {.path = path};
    ctk_status status = ctk_tables_open(&directory.tables, &format, reader, error);
    if (status == CTK_OK)
        status = write_files(&directory, listener, error);
    ctk_tables_close(&directory.tables);
    return status;
}
