/* The intermediate encoding of rows for SQLite. Any thread can encode rows, so the thread that owns
 * the database only binds them. */
#ifndef CTK_OUTPUT_TABLE_SQLITE_ROW_H
#define CTK_OUTPUT_TABLE_SQLITE_ROW_H

#include "output/table/table.h"

/* A cell is one type byte, followed by a little-endian 64-bit word: the bits of a number, or the
 * size of the text or blob that follows. */
enum ctk_sql_type : uint8_t {
    CTK_SQL_NULL,
    CTK_SQL_INTEGER,
    CTK_SQL_REAL,
    CTK_SQL_TEXT,
    CTK_SQL_BLOB,
};

/* The size of the type and the word. */
constexpr size_t CTK_SQL_CELL_SIZE = 9;
/* The number of bytes to reserve for ctk_put_sql_unsigned. */
constexpr size_t CTK_SQL_MAX_NUMBER_SIZE = 48;

/* Writes a cell and returns its end. SQLite's integers are signed, so a `number` above INT64_MAX
 * becomes decimal text, which sorts after every integer. The text is padded with zeros, so that it
 * sorts in numeric order. */
char *ctk_put_sql_unsigned(char *out, uint64_t number);
/* The `format_rows` of the SQLite format. */
char *ctk_format_sql_rows(struct ctk_format *format, struct ctk_format_job *job);

#endif
