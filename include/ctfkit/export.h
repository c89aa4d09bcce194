/* Exports to JSON Lines, CSV and SQLite (see docs/exports.md), and staged output files. Each
 * ctk_write_ function consumes the remaining events of `reader`, and its output does not depend on
 * the number of jobs. Each fails like ctk_reader_next, and with CTK_ERR_SYSTEM if a write fails. */
#ifndef CTFKIT_EXPORT_H
#define CTFKIT_EXPORT_H

#include <ctfkit/reader.h>

/* Writes one JSON object per event to `descriptor`, which stays open. */
CTK_API ctk_status ctk_write_jsonl(ctk_reader *reader, int descriptor, const ctk_listener *listener,
                                   ctk_error *error);

/* Writes one CSV table to `descriptor`, which stays open. Fails with CTK_ERR_ARGUMENT, before
 * writing, if the selected classes need several tables. With live input, a class that arrives later
 * can cause the same failure. */
CTK_API ctk_status ctk_write_csv(ctk_reader *reader, int descriptor, const ctk_listener *listener,
                                 ctk_error *error);

/* Writes one CSV file per table to the directory `path`, which is created if it is missing. It uses
 * a ctk_output, so it replaces no file and leaves none after a failure. Fails with CTK_ERR_ARGUMENT
 * if a file name exists, `path` is an input, or `reader` is live and `path` is not empty. */
CTK_API ctk_status ctk_write_csv_directory(ctk_reader *reader, const char *path,
                                           const ctk_listener *listener, ctk_error *error);

/* Writes an SQLite database to `path`. Fails with CTK_ERR_ARGUMENT if `path` exists and is not an
 * empty regular file, or CTK_ERR_UNSUPPORTED in a build without SQLite. A new file appears only on
 * success. An existing file is written in place, and the caller removes it after a failure. */
CTK_API ctk_status ctk_write_sqlite(ctk_reader *reader, const char *path,
                                    const ctk_listener *listener, ctk_error *error);

/* An output that is written in a private staging directory and published when it is complete. It is
 * no more readable than its least readable input; see docs/writing.md. Opening one removes staging
 * directories that killed processes left in its directory. The opening thread must close it. */
typedef struct ctk_output ctk_output;

/* Opens an output that creates or replaces the regular file `path`, and is no more readable than
 * the replaced file. A pipe, a device or /dev/fd/N is written directly. Returns a handle to release
 * with ctk_output_close, or null with CTK_ERR_SYSTEM if `path` or its directory is not writable. */
CTK_API ctk_output *ctk_output_open_file(const char *path, ctk_error *error);
/* Opens an output that adds files to the directory `path`, which is created if it is missing.
 * Either all files are published or none, and none replaces another. Returns a handle to release
 * with ctk_output_close, or null with CTK_ERR_SYSTEM if `path` cannot be created or written. */
CTK_API ctk_output *ctk_output_open_directory(const char *path, ctk_error *error);
/* Frees `output`, which may be null, and discards its content unless it has been published. */
CTK_API void ctk_output_close(ctk_output *output);

/* Restricts the permissions of `output` to those of the file at `path`, or to the owner if `path`
 * is null. Fails with CTK_ERR_ARGUMENT if `output` would replace that file. */
CTK_API ctk_status ctk_output_add_input(ctk_output *output, const char *path, ctk_error *error);
/* Like ctk_output_add_input, for each file of `reader`. A live or symbolizing reader opens more
 * files as it reads, so call this both before and after writing. Also fails with CTK_ERR_ARGUMENT
 * if a directory output is an input trace, or CTK_ERR_SYSTEM if its path is too long. */
CTK_API ctk_status ctk_output_add_reader(ctk_output *output, const ctk_reader *reader,
                                         ctk_error *error);

/* Returns the descriptor to write to, which `output` owns; -1 for a directory, and after
 * ctk_output_finish. */
CTK_API int ctk_output_get_descriptor(const ctk_output *output);
/* Returns the path of the staged file or directory to write to, which `output` owns. Returns null
 * if `output` is written directly or has been published. */
CTK_API const char *ctk_output_get_staged_path(const ctk_output *output);

/* Publishes the file of `output` while it is still being written. If a reader may open more files,
 * only the owner can read it until ctk_output_finish. Fails with CTK_ERR_ARGUMENT for a directory,
 * or CTK_ERR_SYSTEM if the rename fails. */
CTK_API ctk_status ctk_output_publish_early(ctk_output *output, ctk_error *error);
/* Sets the permissions, closes the descriptor, and publishes `output`. Call it once, before
 * ctk_output_close. Fails with CTK_ERR_SYSTEM if closing or renaming fails. */
CTK_API ctk_status ctk_output_finish(ctk_output *output, ctk_error *error);

/* Returns the `trace` value that exports write for `event`: the directory of its trace. `reader`
 * owns the string, which is valid until ctk_reader_close. */
CTK_API const char *ctk_trace_name(const ctk_reader *reader, const ctk_event *event);
/* Returns the `stream` value that exports write for `event`: the base name of the first file of its
 * stream. `reader` owns the string, which is valid until ctk_reader_close. */
CTK_API const char *ctk_stream_name(const ctk_reader *reader, const ctk_event *event);

#endif
