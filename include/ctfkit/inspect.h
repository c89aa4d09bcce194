/* Annotated hex dumps of data streams, for debugging a tracer or its metadata. */
#ifndef CTFKIT_INSPECT_H
#define CTFKIT_INSPECT_H

#include <ctfkit/reader.h>
#include <stdio.h>

typedef enum ctk_inspect_target {
    CTK_INSPECT_PACKETS, /* a line for each packet */
    CTK_INSPECT_PACKET,  /* every field of packet `number` */
    CTK_INSPECT_EVENT,   /* every field of event `number` */
    CTK_INSPECT_BYTE,    /* every field of the packet header or event that contains byte `number` */
} ctk_inspect_target;

typedef struct ctk_inspect_options {
    size_t size;               /* sizeof this struct, as the caller compiled it */
    ctk_inspect_target target; /* default: CTK_INSPECT_PACKETS */
    uint64_t number;           /* packet index, event index or byte offset in the file, from 0 */
    const char *file;          /* path of one data stream file; null: all, or the only one */
} ctk_inspect_options;

/* Prints the part of the input of `reader` that `options` specifies to `out`, and sets
 * `*is_damaged` to whether that part is corrupt. The caller checks `out` for write errors. Fails
 * with CTK_ERR_ARGUMENT if `reader` is live, no data stream matches `file`, `number` is out of
 * range, or several files match and `target` is not CTK_INSPECT_PACKETS. */
CTK_API ctk_status ctk_inspect(ctk_reader *reader, const ctk_inspect_options *options, FILE *out,
                               bool *is_damaged, ctk_error *error);

#endif
