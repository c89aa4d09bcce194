/* Creating trace directories from other traces and from JSON Lines. Unless the input is live, a
 * trace is staged, and appears under its final name only when it is complete. Nothing is replaced:
 * a name that exists gets a numeric suffix. Permissions are restricted as for a ctk_output. */
#ifndef CTFKIT_CONVERT_H
#define CTFKIT_CONVERT_H

#include <ctfkit/reader.h>
#include <ctfkit/writer.h>
#include <stdio.h>

typedef struct ctk_convert_options {
    size_t size;          /* sizeof this struct, as the caller compiled it */
    unsigned version;     /* 1 for CTF 1.8, or 2; 0: that of the input */
    ctk_order byte_order; /* default: CTK_ORDER_NATIVE */
    bool single_trace;    /* `path` is the trace directory itself, not its parent */
    bool ignore_discarded_events, ignore_discarded_packets; /* do not record these losses */
    /* Called for each finished trace, with the listener's `context` (or null) and the trace's
     * directory, which is valid during the call. Null: no callback. */
    void (*created)(void *context, const char *path);
    /* Default: no compression or checksum. If `coding.key` is null, the reader's key, if any,
     * encrypts the output. */
    ctk_coding coding;
    bool decrypts; /* do not encrypt with the reader's key */
} ctk_convert_options;

/* Writes the events that `reader` selects below the directory `path`. Input traces with the same
 * UUID become one trace. Fails like ctk_reader_next, and with:
 * - CTK_ERR_SYSTEM: the output cannot be written.
 * - CTK_ERR_ARGUMENT: an option is invalid, `single_trace` is set for several traces, or `path` is
 *   inside a followed input or (without `single_trace`) is a trace.
 * - CTK_ERR_UNSUPPORTED: `version` cannot represent the input, or the build lacks `coding`. */
CTK_API ctk_status ctk_convert(ctk_reader *reader, const char *path,
                               const ctk_convert_options *options, const ctk_listener *listener,
                               ctk_error *error);

/* Reads JSON Lines records from `input`, and writes them as a trace of `schema` at `path`. `name`
 * identifies `input` in messages. `input` stays open. Of `options`, only `version` and `created`
 * apply. Fails like ctk_writer_open, with CTK_ERR_ARGUMENT if a record is malformed or does not
 * match `schema`, and with CTK_ERR_SYSTEM if reading or writing fails. */
CTK_API ctk_status ctk_import(FILE *input, const char *name, const ctk_schema *schema,
                              const char *path, const ctk_convert_options *options,
                              const ctk_listener *listener, ctk_error *error);

#endif
