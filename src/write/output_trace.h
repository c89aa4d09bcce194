/* The output trace for one trace group of a reader. */
#ifndef CTK_WRITE_OUTPUT_TRACE_H
#define CTK_WRITE_OUTPUT_TRACE_H

#include "read/input_files.h"
#include "read/reader.h"
#include "write/staged_trace.h"
#include "write/stream_copy.h"

/* The state that all output traces of one conversion share. The caller sets the first group of
 * members, and zeroes the others. */
struct ctk_destination {
    ctk_reader *reader;
    const struct ctk_trace_set *trace_set; /* of `reader` */
    struct ctk_iterator *iterator;         /* of `reader` */
    const char *path;
    ctk_convert_options options;
    const ctk_listener *listener;
    ctk_error *error;

    CTK_VECTOR(struct ctk_class_copy) classes; /* by the index of the input's class; on the heap */
    unsigned variable_bits;                    /* see ctk_translation; for the next trace */
    bool is_prepared;                          /* `path` is cleaned and `access` is initialized */
    struct ctk_read_access access;
    struct ctk_input_position input_position; /* of the inputs that `access` covers */
};

struct ctk_output_trace {
    struct ctk_destination *destination;
    const struct ctk_trace *reference_trace; /* a copy of the input with the most classes */
    CTK_VECTOR(struct ctk_schema *) schemas; /* its translations; the last is current */
    ctk_writer *writer;
    struct ctk_staged_trace staging;
    bool is_staged, is_published;
    struct ctk_arena arena;

    struct ctk_map stream_names, stream_ids; /* sets of those in use */
    uint64_t next_stream_id;
    size_t reference_count; /* maintained by the caller */
};

/* On failure, these functions fill in `destination->error`. */

/* Fails with CTK_ERR_ARGUMENT if `options.single_trace` is set and there are several groups. */
ctk_status ctk_check_destination(const struct ctk_destination *destination);

/* Writes the metadata for the traces of `group` to a staging directory. Returns null on failure. */
struct ctk_output_trace *ctk_open_output_trace(struct ctk_destination *destination, size_t group);
/* Adds a later trace of the group. If that has more classes, the metadata is rewritten, and no
 * packet may be open. */
ctk_status ctk_extend_output_trace(struct ctk_output_trace *output, const struct ctk_trace *trace);
/* Restricts a published trace to the permissions of the inputs that have appeared since the last
 * call. Must be called before their data is written. */
ctk_status ctk_update_output_trace_access(struct ctk_output_trace *output);
/* Moves the trace to its final path before it is complete. It must have no streams yet. */
ctk_status ctk_publish_output_trace(struct ctk_output_trace *output);
/* Finishes and frees `output`. A trace that is still staged is published if `status` is CTK_OK, and
 * removed otherwise. Returns the final status. */
ctk_status ctk_close_output_trace(struct ctk_output_trace *output, ctk_status status);

/* Adds an output stream for the input stream that starts with `first_range`. On failure, the
 * result's `stream` is null. */
struct ctk_stream_copy ctk_start_stream_copy(struct ctk_output_trace *output,
                                             const struct ctk_packet_range *first_range);

/* convert_live.c: ctk_convert for live input. */
ctk_status ctk_convert_live_input(struct ctk_destination *destination);

#endif
