/* A data stream file and its index, written in complete packets. Packets that need compression,
 * encryption or a checksum are encoded on a thread pool and written in order. The files are opened
 * for each write, so the descriptor limit does not limit the number of streams. */
#ifndef CTK_WRITE_PACKET_FILE_H
#define CTK_WRITE_PACKET_FILE_H

#include "base/pool.h"
#include "codec/codec.h"

#include <sys/types.h>

/* An entry of LTTng's packet index, with the members in file order. */
struct ctk_index_entry {
    uint64_t offset, total_bits, content_bits;
    uint64_t begin, end;
    uint64_t discarded, stream_class_id, stream_id, sequence;
};

/* The caller sets the first group of members as needed, and zeroes the others. */
struct ctk_packet_file {
    const ctk_coding *coding;
    struct ctk_pool *pool;
    mode_t denied_mode; /* permission bits that the files are created without */
    bool is_buffered;   /* small packets and index entries are written in batches */
    /* The index is removed if the file ever ends, after a flush or an unbuffered packet, with a
     * packet of fewer bytes than this. If it is 0, there is no index. */
    uint64_t min_last_packet_size;

    ctk_byte_vector packet_buffer, index_buffer;
    char *path, *index_path; /* `index_path` is null if there is no index */
    uint64_t size;
    bool ends_with_short_packet;
    struct ctk_coding_job *first_job, *last_job;
    size_t job_count;
    ctk_error first_error; /* once it is set, nothing more is written */
};

ctk_status ctk_packet_file_create(struct ctk_packet_file *file, const char *directory,
                                  const char *name, ctk_error *error);
/* Discards the packets that have not been written. */
void ctk_packet_file_free(struct ctk_packet_file *file);

/* Returns the first error of any write. The functions below return it too. */
ctk_status ctk_packet_file_get_status(const struct ctk_packet_file *file, ctk_error *error);
/* A failed write is undone by truncation, so that the file still ends with a complete packet. */
ctk_status ctk_packet_file_write_bytes(struct ctk_packet_file *file, const uint8_t *bytes,
                                       size_t size, ctk_error *error);
/* Writes `entry.total_bits` of `bytes`, and adds `entry` to the index with its offset. */
ctk_status ctk_packet_file_write_packet(struct ctk_packet_file *file, const uint8_t *bytes,
                                        struct ctk_index_entry entry, ctk_error *error);
/* Copies a packet and submits it for encoding; a later call may write it. */
ctk_status ctk_packet_file_submit_packet(struct ctk_packet_file *file, const uint8_t *bytes,
                                         size_t prefix_size,
                                         const struct ctk_patched_fields *fields,
                                         struct ctk_index_entry entry, ctk_error *error);
/* Writes all submitted and buffered packets. */
ctk_status ctk_packet_file_flush(struct ctk_packet_file *file, ctk_error *error);
ctk_status ctk_packet_file_overwrite_start(struct ctk_packet_file *file, const uint8_t *bytes,
                                           size_t size, ctk_error *error);

#endif
