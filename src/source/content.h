/* Packets that are compressed, encrypted or checksummed.
 *
 * The decoded content of such a packet is exposed as a ctk_file in memory that starts at the
 * packet's offset, so that events are read from it as from any other file. Only that first offset
 * corresponds to a position in the stored file. */
#ifndef CTK_SOURCE_CONTENT_H
#define CTK_SOURCE_CONTENT_H

#include "source/source.h"

/* Whether the current packet needs ctk_load_decoded_content before its events can be read. With a
 * key, a plaintext packet does too, so that it is rejected. */
static inline bool ctk_needs_packet_decoding(const struct ctk_packet_iterator *iterator)
{
    const uint64_t *values = iterator->prefix.roles.values;
    return values[CTK_ROLE_COMPRESSION_SCHEME] || values[CTK_ROLE_ENCRYPTION_SCHEME] ||
           values[CTK_ROLE_CHECKSUM_SCHEME] || iterator->file->key;
}

/* Verifies and decodes the current packet, and stores the decoded size in `iterator->bounds`. On
 * failure, reports the packet as corrupt and returns false. */
bool ctk_load_decoded_content(struct ctk_packet_iterator *iterator,
                              struct ctk_diagnostics *diagnostics);
/* Frees the decoded bytes. ctk_load_decoded_content can load them again. */
void ctk_free_decoded_content(struct ctk_packet_iterator *iterator);

/* Returns the file from which the events of the current packet are read. */
static inline const struct ctk_file *
ctk_get_content_file(const struct ctk_packet_iterator *iterator)
{
    return iterator->bounds.is_decoded ? &iterator->content->file : iterator->file;
}

/* Returns CTK_ERR_KEY if a trace is encrypted and `source->key` is missing or authenticates none of
 * the first packets of its files. With `source->accepts_plaintext`, removes the key from the files
 * of each trace that is not encrypted. */
ctk_status ctk_verify_key(struct ctk_source *source, ctk_error *error);

#endif
