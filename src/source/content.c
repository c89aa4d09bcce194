#include "source/content.h"

#include "codec/codec.h"

#include <errno.h>
#include <stdlib.h>

static constexpr int MAX_PACKETS_TRIED_PER_FILE = 16;

/* Fills in `iterator->content`. Returns null, or a message for the failure. */
static const char *read_and_decode_packet(struct ctk_packet_iterator *iterator)
{
    const struct ctk_packet_prefix *prefix = &iterator->prefix;
    struct ctk_packet_bounds *bounds = &iterator->bounds;
    struct ctk_decoded_content *content = iterator->content;
    uint64_t size =
        CTK_MIN(bounds->size, prefix->content_bits / 8 + (prefix->content_bits % 8 != 0));
    if (size > CTK_MAX_DECODED_SIZE + CTK_MAX_DECODED_SIZE / 32)
        return "the coded packet is larger than the limit";
    ctk_byte_vector packet = {};
    if (!CTK_RESERVE(nullptr, packet, (size_t)size))
        return ctk_out_of_memory_message;
    ssize_t read_size = ctk_file_read(iterator->file, packet.items, (size_t)size, bounds->offset);
    packet.count = (size_t)size;
    const char *failure = read_size < 0
                              ? (errno == ENOMEM ? ctk_out_of_memory_message : strerror(errno))
                          : read_size < (ssize_t)size || size < prefix->bytes.count
                              ? "the file has shrunk"
                              : ctk_decode_packet(prefix, iterator->file->key, bounds->is_truncated,
                                                  &packet, &bounds->content_bits);
    content->memory_buffer =
        (struct ctk_memory_buffer){bounds->offset, {packet.items, packet.count, packet.capacity}};
    content->file = (struct ctk_file){.path = iterator->file->path,
                                      .size = bounds->offset + packet.count,
                                      .memory_buffer = &content->memory_buffer};
    return failure;
}

/* Returns null, or a message for the failure. */
static const char *try_decode_content(struct ctk_packet_iterator *iterator)
{
    if (iterator->file->key && !iterator->prefix.roles.values[CTK_ROLE_ENCRYPTION_SCHEME])
        return "the packet isn't encrypted, so the key can't vouch for it";
    if (iterator->prefix.total_bits == UINT64_MAX)
        return "a coded packet needs a size";
    ctk_free_decoded_content(iterator);
    iterator->content =
        iterator->content ? iterator->content : calloc(1, sizeof *iterator->content);
    const char *failure =
        iterator->content ? read_and_decode_packet(iterator) : ctk_out_of_memory_message;
    iterator->out_of_memory |= failure == ctk_out_of_memory_message;
    iterator->bounds.is_decoded = !failure;
    if (failure)
        ctk_free_decoded_content(iterator);
    return failure;
}

void ctk_free_decoded_content(struct ctk_packet_iterator *iterator)
{
    if (!iterator->content)
        return;
    free(iterator->content->memory_buffer.bytes.items);
    iterator->content->memory_buffer = (struct ctk_memory_buffer){};
}

bool ctk_load_decoded_content(struct ctk_packet_iterator *iterator,
                              struct ctk_diagnostics *diagnostics)
{
    const struct ctk_packet_bounds *bounds = &iterator->bounds;
    const char *failure = try_decode_content(iterator);
    if (failure)
        ctk_add_diagnostic(diagnostics,
                           (ctk_notice){CTK_CORRUPTION, iterator->file->path, bounds->offset,
                                        .count = bounds->size},
                           "%s; skipped its %s", failure,
                           ctk_format_quantity(bounds->size, "byte").text);
    return !failure;
}

/* The result of trying the key on the packets of one trace. */
struct key_trial {
    bool is_encrypted;      /* some packet is */
    unsigned failure_count; /* of authentication */
    bool has_decoded;
};

static void try_key_on_file(struct key_trial *trial, const struct ctk_file *file,
                            struct ctk_packet_iterator *iterator)
{
    ctk_packet_iterator_start(iterator, file, 0, file->size);
    for (int packet_count = 0; packet_count < MAX_PACKETS_TRIED_PER_FILE && !trial->has_decoded &&
                               ctk_packet_iterator_next(iterator, nullptr);
         packet_count++) {
        if (!iterator->prefix.roles.values[CTK_ROLE_ENCRYPTION_SCHEME])
            continue;
        trial->is_encrypted = true;
        const char *failure =
            file->key ? try_decode_content(iterator) : ctk_authentication_failure_message;
        trial->failure_count += failure == ctk_authentication_failure_message;
        trial->has_decoded = !failure;
    }
}

ctk_status ctk_verify_key(struct ctk_source *source, ctk_error *error)
{
    struct ctk_file *files = source->files.items;
    for (size_t first = 0, end = 0; first < source->files.count; first = end) {
        struct key_trial trial = {};
        struct ctk_packet_iterator iterator = {};
        for (; end < source->files.count && files[end].trace_index == files[first].trace_index;
             end++)
            if (files[end].schema && files[end].schema->coding_roles & CTK_ROLE(ENCRYPTION_SCHEME))
                try_key_on_file(&trial, &files[end], &iterator);
        ctk_packet_iterator_free(&iterator);
        if (trial.failure_count && !trial.has_decoded)
            return ctk_fail(
                error, CTK_ERR_KEY, "%s: %s", source->traces.items[files[first].trace_index].path,
                source->key ? "the key is wrong, or each packet that was tried is damaged"
                            : "the trace is encrypted; give --key-file FILE");
        for (size_t i = first; i < end && source->accepts_plaintext && !trial.is_encrypted; i++)
            files[i].key = nullptr;
    }
    return CTK_OK;
}
