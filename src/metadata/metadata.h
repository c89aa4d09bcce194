/* Reads metadata, and parses it into a schema. */
#ifndef CTK_METADATA_METADATA_H
#define CTK_METADATA_METADATA_H

#include "schema/builder.h"

#define CTK_METADATA_MAGIC 0x75d11d57

/* Metadata text without its packet headers. */
struct ctk_metadata_buffer {
    char *data; /* on the heap; a null byte and CTK_BUFFER_PADDING bytes follow the `size` bytes */
    size_t size;
    bool is_packetized;

    /* Legacy TSDL takes its byte order from a magic number. */
    enum ctk_byte_order packet_byte_order; /* 0 unless the text came from legacy packets */
    uint8_t packet_uuid[CTK_UUID_SIZE];
    /* Optional: returns the byte order of the magic number in the data streams `streams`, or 0 if
     * there is none. */
    enum ctk_byte_order (*find_byte_order)(const void *streams);
    const void *streams;
};

/* Reads the file `path` into `text`, and removes packet headers, a byte order mark and trailing
 * padding. The caller frees `text->data`, which is null after a failure. Fails with CTK_ERR_SYSTEM,
 * CTK_ERR_METADATA, CTK_ERR_UNSUPPORTED or CTK_ERR_MEMORY. */
ctk_status ctk_read_metadata(const char *path, struct ctk_metadata_buffer *text,
                             struct ctk_diagnostics *diagnostics, ctk_error *error);
/* Like ctk_read_metadata, for `size` bytes in memory. `path` is only for messages. */
ctk_status ctk_copy_metadata(const char *path, const void *bytes, size_t size,
                             struct ctk_metadata_buffer *text, struct ctk_diagnostics *diagnostics,
                             ctk_error *error);

/* Parses TSDL or CTF 2, and then calls `finish`, which may still fail through the builder. If the
 * last declaration is incomplete, truncates `text` before it. Returns null after setting
 * `error`. */
struct ctk_schema *ctk_parse_metadata(const char *path, struct ctk_metadata_buffer *text,
                                      void (*finish)(struct ctk_builder *),
                                      struct ctk_diagnostics *diagnostics, ctk_error *error);

/* Returns the byte order in which the 4 `bytes` equal CTK_PACKET_MAGIC, or 0. */
enum ctk_byte_order ctk_get_magic_byte_order(const void *bytes);
/* For metadata_packet.c. Replaces the legacy packets in `text` with their content. Returns null, or
 * a warning about the byte at `*offset`. */
const char *ctk_legacy_unpack_metadata(struct ctk_metadata_buffer *text, size_t *offset);

/* For metadata.c. Both parse `builder->text`, and jump on failure. */
void ctk_parse_tsdl(struct ctk_builder *builder, const struct ctk_metadata_buffer *text);
void ctk_parse_ctf2(struct ctk_builder *builder);

/* The names of LTTng's log levels in CTF 2 attributes, indexed by level and null-terminated. */
extern const char *const ctk_log_level_names[];

/* The TSDL name of each scope, indexed by ctk_scope. */
extern const char *const ctk_tsdl_scope_names[];

#endif
