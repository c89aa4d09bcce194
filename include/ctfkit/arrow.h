/* Events as Apache Arrow tables, with the types that docs/python.md lists. The caller owns each
 * ArrowSchema and ArrowArray that it receives, and must call its `release`. They may outlive the
 * reader, and any thread may release them. */
#ifndef CTFKIT_ARROW_H
#define CTFKIT_ARROW_H

#include <ctfkit/arrow_abi.h>
#include <ctfkit/reader.h>

/* One pass over the remaining events of a reader. Do not use or close the reader until the pass is
 * closed. */
typedef struct ctk_arrow ctk_arrow;

typedef struct ctk_arrow_options {
    size_t size;       /* sizeof this struct, as the caller compiled it */
    const char *table; /* name of the only table to fill; null: all selected tables */
    /* Names of the columns to fill, in output order and null-terminated; null: all. A table that
     * has none of them is omitted. */
    const char *const *columns;
    /* Maximum number of rows in a record batch; 0: 65,536. A batch also ends at about 32 MiB. */
    size_t batch_rows;
    bool names_files; /* escape table names for use as file names, like the CSV export */
    bool pauses;      /* return from ctk_arrow_next every few milliseconds, even without a batch */
    /* Store variable-length integers as decimal text. By default their columns have 64 bits, and a
     * wider value gives CTK_ERR_UNSUPPORTED. */
    bool variable_integers_as_text;
} ctk_arrow_options;

/* Starts a pass over `reader`. `*listener` is copied, but its `context` must outlive the pass.
 * Returns a handle to release with ctk_arrow_close. Returns null with CTK_ERR_ARGUMENT if `reader`
 * is live, no table is named `table`, or `columns` is empty or has a duplicate or unknown name. */
CTK_API ctk_arrow *ctk_arrow_open(ctk_reader *reader, const ctk_arrow_options *options,
                                  const ctk_listener *listener, ctk_error *error);
/* Frees `arrow`, which may be null. The reader stays open. */
CTK_API void ctk_arrow_close(ctk_arrow *arrow);

/* Returns the name of the table at `table_index`, or null if that is out of range. `arrow` owns the
 * name. */
CTK_API const char *ctk_arrow_table_name(const ctk_arrow *arrow, size_t table_index);
/* Stores the schema of the table at `table_index` in `*schema`. Fails with CTK_ERR_ARGUMENT if the
 * index is out of range, or with the error of an earlier failed ctk_arrow_next. */
CTK_API ctk_status ctk_arrow_schema(ctk_arrow *arrow, size_t table_index,
                                    struct ArrowSchema *schema, ctk_error *error);

/* Stores the next record batch of any table in `*batch`, and its table in `*table_index`. After a
 * pause (see `pauses`), returns true with a null `batch->release`. Returns false at the end, with
 * `error->status` CTK_OK, and on failure: the statuses of ctk_reader_next, or CTK_ERR_UNSUPPORTED
 * if a value does not fit its column. Later calls repeat the failure. */
CTK_API bool ctk_arrow_next(ctk_arrow *arrow, size_t *table_index, struct ArrowArray *batch,
                            ctk_error *error);

/* Stores in `*stream` a pass that reads from `reader` as it is consumed. Release the stream before
 * closing the reader. Fails like ctk_arrow_open, and with CTK_ERR_ARGUMENT unless there is exactly
 * one table; `stream->release` is then null. */
CTK_API ctk_status ctk_arrow_stream(ctk_reader *reader, const ctk_arrow_options *options,
                                    const ctk_listener *listener, struct ArrowArrayStream *stream,
                                    ctk_error *error);

/* Each stores in `*copy` another reference to a `schema` or `batch` from this library, without
 * copying rows. Release the two independently. Returns false if an allocation fails. */
CTK_API bool ctk_arrow_share_schema(const struct ArrowSchema *schema, struct ArrowSchema *copy);
CTK_API bool ctk_arrow_share_batch(const struct ArrowArray *batch, struct ArrowArray *copy);

#endif
