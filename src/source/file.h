/* A data stream file, whose bytes are in storage or in memory, and buffered reads from it. */
#ifndef CTK_SOURCE_FILE_H
#define CTK_SOURCE_FILE_H

#include "schema/schema.h"
#include "storage/storage.h"

#include <ctfkit/reader.h>
#include <stdatomic.h>

/* The caller's options for converting timestamps to times. */
struct ctk_timing {
    int64_t offset_ns;       /* added to each time */
    uint64_t timestamp_mask; /* the significant bits of a timestamp */
    int64_t period_ns;       /* after which timestamps wrap to 0; 0 if they do not */
    bool has_counter;        /* the caller has set `timestamp_mask` or `period_ns` */
    ctk_clock_step step;
};

/* Bytes that cannot be read from storage: pending live input, or a decoded packet. */
struct ctk_memory_buffer {
    uint64_t offset; /* in the file, of the first of `bytes` */
    CTK_VECTOR(uint8_t) bytes;
};

struct ctk_file {
    const char *path, *name;
    struct ctk_file_version version;
    const struct ctk_schema *schema;
    size_t index, trace_index; /* in the `files` and `traces` of the source */
    size_t group;              /* see ctk_trace */
    struct ctk_timing timing;
    const ctk_key *key; /* or null */
    uint64_t size;
    uint64_t padding_start;       /* of the trailing run of 0x00 or 0xFF; `size` without one */
    uint32_t first_segment;       /* see segment_file.h; 0 for an ordinary file */
    int descriptor;               /* -1 if the file is opened for each read */
    bool has_uuid_mismatch;       /* no packet has the metadata's UUID, so any UUID is accepted */
    bool may_be_non_stream;       /* it is all text, packetized metadata or a foreign format */
    const char *foreign_format;   /* such as "an ELF file"; null if it may be a data stream */
    uint32_t prefix_hash;         /* fingerprint of the first bytes */
    atomic_int *exhaustion_errno; /* see ctk_storage_read; may be null */

    /* For live input. */
    bool is_growing;
    /* See ctk_storage_file; may be null. */
    int (*reopen)(const struct ctk_file *file);
    uint64_t stable_size;                          /* received at least a fixed delay ago */
    const struct ctk_memory_buffer *memory_buffer; /* if not null, replaces storage */
};

/* Describes the position `file->size`, for messages. */
static inline const char *ctk_describe_file_end(const struct ctk_file *file)
{
    return file->is_growing ? "end of what has arrived" : "end of the file";
}

/* Reads `size` bytes at `offset`, or fewer at the end of the file. Returns their count, or -1 with
 * errno as ctk_storage_read does. Thread-safe. */
ssize_t ctk_file_read(const struct ctk_file *file, void *buffer, size_t size, uint64_t offset);

/* Returns the byte order of the first packet magic number, which may follow corrupt data. Returns 0
 * if there is none in the first MiB. */
enum ctk_byte_order ctk_file_find_byte_order(const struct ctk_file *file);

/* Compares `size` bytes of two files. Returns false if either cannot be read that far. */
bool ctk_files_have_same_bytes(const struct ctk_file *a, uint64_t a_offset,
                               const struct ctk_file *b, uint64_t b_offset, uint64_t size);

/* A byte range of a file in memory, followed by CTK_BUFFER_PADDING zero bytes. A zeroed window is
 * empty. The owner frees `bytes.items`. */
struct ctk_window {
    const struct ctk_file *file;
    uint64_t offset;
    CTK_VECTOR(uint8_t) bytes;
    int error; /* the errno value of the last load, or 0 */
};

/* Replaces the content of `window` with up to `size` bytes at `offset`. On failure, the window is
 * empty and its `error` is set. */
void ctk_window_load(struct ctk_window *window, const struct ctk_file *file, uint64_t offset,
                     size_t size);

/* Returns how many bytes of `file`, from `offset` on, are in `window`. */
static inline size_t ctk_window_get_available_size(const struct ctk_window *window,
                                                   const struct ctk_file *file, uint64_t offset)
{
    uint64_t start = offset - window->offset;
    return window->file == file && start < window->bytes.count ? window->bytes.count - (size_t)start
                                                               : 0;
}

/* `offset` must be within `window`. */
static inline const uint8_t *ctk_window_get_bytes(const struct ctk_window *window, uint64_t offset)
{
    return window->bytes.items + (offset - window->offset);
}

#endif
