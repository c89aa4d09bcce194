/* Recognizes CTF files by their content, without metadata. */
#ifndef CTK_SOURCE_FILE_SIGNATURE_H
#define CTK_SOURCE_FILE_SIGNATURE_H

#include <stdint.h>

/* Evidence that a regular file is part of a trace. All false for an empty file. */
struct ctk_file_signature {
    bool has_packet_magic;
    bool has_metadata_signature; /* it starts as metadata does, packetized or plain */
    bool may_be_metadata;        /* it has that signature or a keyword, or it is UTF-16 */
    bool may_be_stream;          /* it is not known to be another kind of file */
};

/* `size` is that of the regular file `path`. Returns false and sets errno if it cannot be read. */
[[nodiscard]] bool ctk_read_file_signature(const char *path, uint64_t size,
                                           struct ctk_file_signature *signature);

#endif
