/* Iterates over the packets of a file, and skips corrupt data between them. packet_iterator.c
 * describes the recovery. Corrupt events within a packet are handled in src/stream. */
#ifndef CTK_SOURCE_PACKET_ITERATOR_H
#define CTK_SOURCE_PACKET_ITERATOR_H

#include "decode/packet_prefix.h"
#include "source/file.h"

/* Starts the message for a file that is skipped entirely. */
#define CTK_NO_VALID_PACKET_MESSAGE "nothing in the file fits the metadata: "

/* The actual bounds of a packet. In a corrupt file they can differ from its declared sizes. */
struct ctk_packet_bounds {
    uint64_t offset, size; /* in bytes */
    uint64_t content_bits;
    bool is_truncated; /* the packet ends before its declared content does */
    bool is_decoded;   /* see content.h; `content_bits` is then the decoded size */
};

/* See content.h. */
struct ctk_decoded_content {
    struct ctk_file file;
    struct ctk_memory_buffer memory_buffer;
};

/* Zero-initialize it. It can be started any number of times, on any file. */
struct ctk_packet_iterator {
    const struct ctk_file *file;
    uint64_t offset;      /* at which the next packet is expected */
    uint64_t stop_offset; /* only packets that start before it are returned */

    struct ctk_packet_prefix prefix;          /* of the packet that was returned or probed last */
    struct ctk_packet_bounds bounds;          /* of the packet that was returned last */
    const struct ctk_window *borrowed_window; /* bytes that the caller has loaded; may be null */
    struct ctk_decoded_content *content;      /* on the heap; null until a packet is decoded */
    bool out_of_memory; /* sticky; once it is set, all results are unreliable */

    /* Private. The prefix that was decoded to confirm a packet's size is reused for the next
     * packet. */
    struct ctk_packet_prefix next_prefix;
    uint64_t next_prefix_offset;               /* 0 if `next_prefix` is not valid */
    struct ctk_packet_prefix candidate_prefix; /* scratch space for searches */
    struct ctk_decoder decoder;
    struct ctk_window window;
    size_t read_ahead_size; /* the minimum size of a load into `window` */
};

void ctk_packet_iterator_start(struct ctk_packet_iterator *iterator, const struct ctk_file *file,
                               uint64_t offset, uint64_t stop_offset);
/* Advances to the next valid packet and sets `prefix` and `bounds`. Returns false at `stop_offset`.
 * Reports the bytes that it skips to `diagnostics`, unless that is null. It does not report a
 * packet whose size is wrong; see ctk_report_packet_size_mismatch. */
bool ctk_packet_iterator_next(struct ctk_packet_iterator *iterator,
                              struct ctk_diagnostics *diagnostics);
/* Reports corruption if the actual size of the current packet differs from its declared size. Its
 * first `read_size` bytes held complete events; the rest of a truncated packet counts as lost. */
void ctk_report_packet_size_mismatch(const struct ctk_packet_iterator *iterator, uint64_t read_size,
                                     struct ctk_diagnostics *diagnostics);
/* Returns whether a valid prefix starts at `offset`, and decodes it into `prefix`. Switches to
 * `file`, but changes neither the iterator's offsets nor `bounds`. */
bool ctk_packet_iterator_probe(struct ctk_packet_iterator *iterator, const struct ctk_file *file,
                               uint64_t offset);
/* Discards the buffered bytes and `next_prefix`. Call it when the file or its schema changes. */
void ctk_packet_iterator_clear_cache(struct ctk_packet_iterator *iterator);
void ctk_packet_iterator_free(struct ctk_packet_iterator *iterator);

#endif
