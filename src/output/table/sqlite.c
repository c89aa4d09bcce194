/* An SQLite database: the event tables, `ctfkit_losses`, and `ctfkit_columns`, which maps each
 * column to its event and field. */
#include "base/error.h"

#include <ctfkit/export.h>
#include <ctfkit/spans.h>

#ifdef CTK_WITH_SQLITE

#include "output/analysis/span_rows.h"
#include "output/record.h"
#include "output/table/sqlite_row.h"
#include "read/input_files.h"

#include <sqlite3.h>
#include <strings.h>
#include <sys/stat.h>

/* Starting a statement costs as much as inserting a row, so one statement inserts many rows. */
constexpr size_t CELLS_PER_STATEMENT = 256;
/* With fewer executions, preparing a multi-row statement costs more than it saves. */
constexpr size_t MIN_MULTI_ROW_EXECUTIONS = 4;
/* The default SQLITE_MAX_COLUMN, which any reader of the database accepts. */
constexpr size_t MAX_COLUMNS = 2000;

/* The database is new, and is unusable after a failure, so it needs no journal. */
static const char prologue[] =
    "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;"
    "CREATE TABLE ctfkit_losses (kind TEXT, count, begin_time INTEGER, end_time INTEGER,"
    " file TEXT, byte INTEGER, message TEXT);"
    "CREATE TABLE ctfkit_columns (table_name TEXT, column_name TEXT, event TEXT, scope TEXT,"
    " field TEXT);";

/* `failure` holds the first error. After it, no statement is executed. */
struct database {
    struct ctk_tables tables;
    sqlite3 *handle;
    sqlite3_stmt *insert_loss, *insert_column, *insert_span;
    const struct ctk_span_table *span_table; /* null for a database of events */
    const ctk_span_options *span_options;
    const ctk_listener *listener;
    ctk_error failure;
};

static void check_result(struct database *database, int result)
{
    if (CTK_LIKELY(result == SQLITE_OK || result == SQLITE_DONE) || database->failure.status)
        return;
    int system_error = result == SQLITE_IOERR ? sqlite3_system_errno(database->handle) : 0;
    if (result == SQLITE_NOMEM)
        ctk_fail_memory(&database->failure);
    else
        ctk_fail(&database->failure, CTK_ERR_SYSTEM, "can't write the database: %s",
                 system_error ? strerror(system_error) : sqlite3_errmsg(database->handle));
    database->failure.system_error = system_error;
}

static ctk_status get_status(const struct database *database, ctk_error *error)
{
    if (database->failure.status)
        *error = database->failure;
    return database->failure.status;
}

static void execute_sql(struct database *database, const char *sql)
{
    if (!database->failure.status)
        check_result(database, sql ? sqlite3_exec(database->handle, sql, nullptr, nullptr, nullptr)
                                   : SQLITE_NOMEM);
}

static sqlite3_stmt *prepare_insert(struct database *database, const char *table,
                                    size_t column_count, size_t row_count)
{
    sqlite3_str *builder = sqlite3_str_new(database->handle);
    /* With OR FAIL, SQLite needs no statement journal to roll back a partial insert. */
    sqlite3_str_appendf(builder, "INSERT OR FAIL INTO \"%w\" VALUES (?", table);
    for (size_t i = 1; i < row_count * column_count; i++)
        sqlite3_str_appendall(builder, i % column_count ? ",?" : "),(?");
    sqlite3_str_appendall(builder, ")");
    char *sql = sqlite3_str_finish(builder);
    sqlite3_stmt *statement = nullptr;
    check_result(database, sql ? sqlite3_prepare_v2(database->handle, sql, -1, &statement, nullptr)
                               : SQLITE_NOMEM);
    sqlite3_free(sql);
    return statement;
}

static void execute_insert(struct database *database, sqlite3_stmt *statement)
{
    if (!database->failure.status)
        check_result(database, sqlite3_step(statement));
    sqlite3_reset(statement);
}

/* Binds a null `name` as NULL, and invalid UTF-8 as a blob. */
static void bind_name(struct database *database, sqlite3_stmt *statement, int index,
                      const char *name)
{
    ctk_bytes text = {name, name ? strlen(name) : 0};
    check_result(database,
                 ctk_is_valid_text(text, CTK_UTF8)
                     ? sqlite3_bind_text(statement, index, name, -1, SQLITE_STATIC)
                     : sqlite3_bind_blob64(statement, index, name, text.size, SQLITE_STATIC));
}

/* Returns the next cell. */
static const char *bind_cell(struct database *database, sqlite3_stmt *statement, int index,
                             const char *cell)
{
    uint64_t word = ctk_load_le64(cell + 1);
    const char *next = cell + CTK_SQL_CELL_SIZE;
    double real;
    switch ((enum ctk_sql_type)cell[0]) {
    case CTK_SQL_NULL:
        check_result(database, sqlite3_bind_null(statement, index));
        return next;
    case CTK_SQL_INTEGER:
        check_result(database, sqlite3_bind_int64(statement, index, (int64_t)word));
        return next;
    case CTK_SQL_REAL:
        memcpy(&real, &word, sizeof real);
        check_result(database, sqlite3_bind_double(statement, index, real));
        return next;
    case CTK_SQL_TEXT:
        check_result(database,
                     sqlite3_bind_text64(statement, index, next, word, SQLITE_STATIC, SQLITE_UTF8));
        break;
    case CTK_SQL_BLOB:
        check_result(database, sqlite3_bind_blob64(statement, index, next, word, SQLITE_STATIC));
        break;
    }
    return next + word;
}

/* Executes an INSERT of `rows_per_statement` rows `execution_count` times, starting at `cell`.
 * Returns the next cell. */
static const char *insert_rows(struct database *database, const struct ctk_table *table,
                               const char *cell, size_t rows_per_statement, size_t execution_count)
{
    if (!execution_count || database->failure.status)
        return cell;
    sqlite3_stmt *statement =
        prepare_insert(database, table->name, table->columns.count, rows_per_statement);
    for (; execution_count && !database->failure.status; execution_count--) {
        for (size_t i = 1; i <= rows_per_statement * table->columns.count; i++)
            cell = bind_cell(database, statement, (int)i, cell);
        execute_insert(database, statement);
    }
    sqlite3_finalize(statement);
    return cell;
}

static ctk_status store_rows(struct ctk_tables *tables, const struct ctk_table *table,
                             ctk_error *error)
{
    struct database *database = (struct database *)tables;
    size_t rows_per_statement = CTK_MAX(CELLS_PER_STATEMENT / table->columns.count, 1);
    size_t execution_count = table->row_count / rows_per_statement;
    if (execution_count < MIN_MULTI_ROW_EXECUTIONS)
        execution_count = 0;
    const char *remaining_cells =
        insert_rows(database, table, table->rows.items, rows_per_statement, execution_count);
    insert_rows(database, table, remaining_cells, 1,
                table->row_count - rows_per_statement * execution_count);
    return get_status(database, error);
}

/* Returns the declared type with a leading space, or an empty string for an untyped column. */
static const char *get_sql_type(const struct ctk_column *column)
{
    switch (column->type) {
    case CTK_COLUMN_CYCLES:
    case CTK_COLUMN_UNSIGNED:
        /* With a numeric affinity, SQLite would round the text of a value above INT64_MAX to a
         * float. */
        return column->field && ctk_field_bits(column->field) < 64 ? " INTEGER" : "";
    case CTK_COLUMN_TIMESTAMP:
    case CTK_COLUMN_SIGNED:
    case CTK_COLUMN_BOOLEAN:
    case CTK_COLUMN_IS_NAN:
        return " INTEGER";
    case CTK_COLUMN_NON_NATIVE:
        return ctk_field_may_be_wide(column->field) ? "" : " REAL";
    case CTK_COLUMN_FLOAT:
        return " REAL";
    case CTK_COLUMN_DERIVED:
        return ctk_is_derived_string(column->derived_field) ? " TEXT" : " INTEGER";
    case CTK_COLUMN_BLOB:
        return " BLOB";
    default:
        return " TEXT";
    }
}

static void record_column_origin(struct database *database, const struct ctk_table *table,
                                 const struct ctk_column *column)
{
    const struct ctk_field *member = column->member;
    const char *names[] = {table->name, column->name, ctk_event_class_name(table->event_class),
                           member ? ctk_get_record_scope_name(member->scope) : nullptr,
                           member && member->parent ? ctk_field_name(member) : nullptr};
    for (size_t i = 0; i < CTK_COUNT(names); i++)
        bind_name(database, database->insert_column, (int)i + 1, names[i]);
    execute_insert(database, database->insert_column);
}

static bool is_real_column(const struct ctk_column *column)
{
    return strcmp(get_sql_type(column), " REAL") == 0;
}

/* Returns null if memory ran out. Release the result with sqlite3_free. */
static char *format_create_table(const struct database *database, const struct ctk_table *table,
                                 bool declares_reals)
{
    sqlite3_str *builder = sqlite3_str_new(database->handle);
    sqlite3_str_appendf(builder, "CREATE TABLE \"%w\" (", table->name);
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct ctk_column *column = &table->columns.items[i];
        sqlite3_str_appendf(builder, "\"%w\"%s%s", column->name,
                            declares_reals || !is_real_column(column) ? get_sql_type(column) : "",
                            i + 1 < table->columns.count ? ", " : ")");
    }
    return sqlite3_str_finish(builder);
}

static ctk_status create_table(struct ctk_tables *tables, const struct ctk_table *table,
                               ctk_error *error)
{
    struct database *database = (struct database *)tables;
    for (size_t i = 0; i < table->columns.count; i++)
        record_column_origin(database, table, &table->columns.items[i]);
    char *sql = format_create_table(database, table, false);
    execute_sql(database, sql);
    sqlite3_free(sql);
    return get_status(database, error);
}

/* An INSERT into a REAL column stores -0.0 as the integer 0. The columns are therefore filled
 * without a type, which is declared here. They hold only floats and nulls, which are valid in a
 * REAL column. */
static void declare_real_columns(struct database *database, const struct ctk_table *table)
{
    bool has_reals = false;
    for (size_t i = 0; i < table->columns.count; i++)
        has_reals |= is_real_column(&table->columns.items[i]);
    if (!has_reals)
        return;
    char *definition = format_create_table(database, table, true);
    char *sql = definition ? sqlite3_mprintf("PRAGMA writable_schema = ON;"
                                             "UPDATE sqlite_master SET sql = %Q WHERE name = %Q",
                                             definition, table->name)
                           : nullptr;
    execute_sql(database, sql);
    sqlite3_free(sql);
    sqlite3_free(definition);
}

static const char *escape_table_name(const struct ctk_jump_allocator *allocator, const char *name)
{
    bool is_reserved = strncasecmp(name, "sqlite_", strlen("sqlite_")) == 0 ||
                       strcasecmp(name, "ctfkit_losses") == 0 ||
                       strcasecmp(name, "ctfkit_columns") == 0;
    return ctk_must_format(allocator, "%s%s", is_reserved ? "_" : "",
                           ctk_make_utf8_name(allocator, name));
}

static void record_diagnostic(void *context, const ctk_notice *notice)
{
    static const char *const kinds[] = {[CTK_NOTICE_DAMAGE] = "damage",
                                        [CTK_NOTICE_DISCARDED_EVENTS] = "discarded_events",
                                        [CTK_NOTICE_LOST_PACKETS] = "lost_packets"};
    struct database *database = context;
    ctk_report_diagnostics(database->listener, notice, 1);
    if (notice->kind >= CTK_COUNT(kinds))
        return;
    sqlite3_stmt *statement = database->insert_loss;
    char count[CTK_SQL_MAX_NUMBER_SIZE];
    sqlite3_clear_bindings(statement);
    bind_name(database, statement, 1, kinds[notice->kind]);
    ctk_put_sql_unsigned(count, notice->count);
    if (notice->count)
        bind_cell(database, statement, 2, count);
    if (notice->begin != CTK_NO_TIME)
        sqlite3_bind_int64(statement, 3, notice->begin);
    if (notice->end != CTK_NO_TIME)
        sqlite3_bind_int64(statement, 4, notice->end);
    bind_name(database, statement, 5, notice->path);
    if (notice->offset != CTK_NO_OFFSET)
        sqlite3_bind_int64(statement, 6, (int64_t)notice->offset);
    bind_name(database, statement, 7, notice->message);
    execute_insert(database, statement);
}

static void forward_progress(void *context, uint64_t done, uint64_t total)
{
    ctk_report_progress(((struct database *)context)->listener, done, total);
}

static bool insert_span_row(void *context, const struct ctk_span_cell *cells)
{
    struct database *database = context;
    sqlite3_stmt *statement = database->insert_span;
    char numbers[CTK_MAX_SPAN_COLUMNS][CTK_SQL_MAX_NUMBER_SIZE];
    for (size_t i = 0; i < database->span_table->column_count; i++) {
        int index = (int)i + 1;
        if (cells[i].is_null || cells[i].text) {
            bind_name(database, statement, index, cells[i].is_null ? nullptr : cells[i].text);
        } else if (database->span_table->columns[i].type == CTK_SPAN_CELL_TIME) {
            check_result(database, sqlite3_bind_int64(statement, index, (int64_t)cells[i].number));
        } else {
            ctk_put_sql_unsigned(numbers[i], cells[i].number);
            bind_cell(database, statement, index, numbers[i]);
        }
    }
    execute_insert(database, statement);
    return database->failure.status == CTK_OK;
}

static ctk_status store_spans(struct database *database, const ctk_listener *listener,
                              ctk_error *error)
{
    /* An unsigned column has no type, as in get_sql_type. */
    static const char *const types[] = {[CTK_SPAN_CELL_TIME] = " INTEGER",
                                        [CTK_SPAN_CELL_UNSIGNED] = "",
                                        [CTK_SPAN_CELL_BOOLEAN] = " INTEGER",
                                        [CTK_SPAN_CELL_TEXT] = " TEXT",
                                        [CTK_SPAN_CELL_JSON] = " TEXT"};
    const struct ctk_span_table *table = database->span_table;
    sqlite3_str *builder = sqlite3_str_new(database->handle);
    sqlite3_str_appendf(builder, "CREATE TABLE \"%w\" (", table->name);
    for (size_t i = 0; i < table->column_count; i++)
        sqlite3_str_appendf(builder, "\"%w\"%s%s", table->columns[i].name,
                            types[table->columns[i].type],
                            i + 1 < table->column_count ? ", " : ")");
    char *sql = sqlite3_str_finish(builder);
    execute_sql(database, sql);
    sqlite3_free(sql);
    database->insert_span = prepare_insert(database, table->name, table->column_count, 1);
    if (get_status(database, error) != CTK_OK)
        return error->status;
    return ctk_read_span_rows(database->tables.reader, database->span_options, insert_span_row,
                              database, listener, error);
}

static ctk_status populate_database(struct database *database, const char *path, ctk_error *error)
{
    /* With a directory prefix, SQLite cannot parse the path as a URI or as ":memory:". */
    char *literal_path = sqlite3_mprintf("%s%s", *path == '/' ? "" : "./", path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    check_result(database, literal_path
                               ? sqlite3_open_v2(literal_path, &database->handle, flags, nullptr)
                               : SQLITE_NOMEM);
    sqlite3_free(literal_path);
    execute_sql(database, prologue);
    if (get_status(database, error) != CTK_OK)
        return error->status;
    database->insert_loss = prepare_insert(database, "ctfkit_losses", 7, 1);
    database->insert_column = prepare_insert(database, "ctfkit_columns", 5, 1);
    ctk_listener listener = {record_diagnostic, forward_progress, database};
    if (get_status(database, error) != CTK_OK ||
        (database->span_table
             ? store_spans(database, &listener, error)
             : ctk_tables_store_all(&database->tables, &listener, error)) != CTK_OK)
        return error->status;
    for (size_t i = 0; i < database->tables.list.count; i++)
        declare_real_columns(database, database->tables.list.items[i]);
    execute_sql(database, "COMMIT");
    return get_status(database, error);
}

static ctk_status write_database(struct database *database, ctk_reader *reader, const char *path,
                                 ctk_error *error)
{
    static const struct ctk_table_format format = {
        .format_rows = ctk_format_sql_rows,
        .escape_table_name = escape_table_name,
        .start_table = create_table,
        .store_rows = store_rows,
        .store_threshold = 512 << 10,
        .max_columns = MAX_COLUMNS,
        .stores_nan_as_null = true,
    };
    ctk_status status = ctk_tables_open(&database->tables, &format, reader, error);
    if (status == CTK_OK)
        status = populate_database(database, path, error);
    sqlite3_finalize(database->insert_loss);
    sqlite3_finalize(database->insert_column);
    sqlite3_finalize(database->insert_span);
    sqlite3_close(database->handle);
    ctk_tables_close(&database->tables);
    return status;
}

static ctk_status write_database_file(struct database *database, ctk_reader *reader,
                                      const char *path, ctk_error *error)
{
    struct stat existing;
    if (stat(path, &existing) == 0) {
        if (!S_ISREG(existing.st_mode) || existing.st_size)
            return ctk_fail(error, CTK_ERR_ARGUMENT, "%s: a database needs a new or empty file",
                            path);
        /* The caller may have the file open, so it is not replaced. */
        struct ctk_read_access access;
        ctk_init_access(&access, path);
        ctk_add_reader_access(&access, reader, &(struct ctk_input_position){});
        ctk_restrict_file(&access, path);
        return write_database(database, reader, path, error);
    }
    ctk_output *output = ctk_output_open_file(path, error);
    bool is_done =
        output &&
        write_database(database, reader, ctk_output_get_staged_path(output), error) == CTK_OK &&
        ctk_output_add_reader(output, reader, error) == CTK_OK &&
        ctk_output_finish(output, error) == CTK_OK;
    ctk_output_close(output);
    return is_done ? CTK_OK : error->status;
}

ctk_status ctk_write_sqlite(ctk_reader *reader, const char *path, const ctk_listener *listener,
                            ctk_error *error)
{
    return write_database_file(&(struct database){.listener = listener}, reader, path, error);
}

ctk_status ctk_write_span_sqlite(ctk_reader *reader, const char *path,
                                 const ctk_span_options *options, const ctk_listener *listener,
                                 ctk_error *error)
{
    struct database database = {
        .span_table = ctk_get_span_table(options), .span_options = options, .listener = listener};
    return write_database_file(&database, reader, path, error);
}

#else

ctk_status ctk_write_sqlite([[maybe_unused]] ctk_reader *reader, [[maybe_unused]] const char *path,
                            [[maybe_unused]] const ctk_listener *listener, ctk_error *error)
{
    return ctk_fail(error, CTK_ERR_UNSUPPORTED, "this build lacks SQLite: see CTFKIT_SQLITE");
}

ctk_status ctk_write_span_sqlite(ctk_reader *reader, const char *path,
                                 [[maybe_unused]] const ctk_span_options *options,
                                 const ctk_listener *listener, ctk_error *error)
{
    return ctk_write_sqlite(reader, path, listener, error);
}

#endif
