#include "source/file_signature.h"

#include "base/bits.h"
#include "metadata/metadata.h"
#include "source/file_content.h"

/* Large enough for a licence comment and the first declarations of metadata. */
static constexpr size_t PREFIX_SIZE = 8192;

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* `prefix` is padded with null bytes to at least 4 bytes, and ends in one. */
static struct ctk_file_signature classify_prefix(const char *prefix)
{
    const char *text = prefix + (has_prefix(prefix, "\xef\xbb\xbf") ? 3 : 0);
    bool has_preamble = strstr(text, "\"preamble\"");
    bool has_signature = ctk_load_bytes(prefix, 4, false) == CTK_METADATA_MAGIC ||
                         ctk_load_bytes(prefix, 4, true) == CTK_METADATA_MAGIC ||
                         has_prefix(text, "/* CTF 1") || (*text == '\x1e' && has_preamble);
    bool has_packet_magic = ctk_get_magic_byte_order(prefix);
    /* Legacy TSDL, from before CTF 1.7, stores its metadata in event packets. */
    return (struct ctk_file_signature){
        .has_packet_magic = has_packet_magic,
        .has_metadata_signature = has_signature,
        .may_be_metadata = has_signature || has_packet_magic || has_preamble ||
                           strstr(text, "typealias") || strstr(text, "byte_order") ||
                           has_prefix(text, "\xff\xfe") || has_prefix(text, "\xfe\xff")};
}

bool ctk_read_file_signature(const char *path, uint64_t size, struct ctk_file_signature *signature)
{
    *signature = (struct ctk_file_signature){};
    if (!size)
        return true;
    const char *slash = strrchr(path, '/');
    struct ctk_file file = {.path = path,
                            .name = slash ? slash + 1 : path,
                            .size = CTK_MIN(size, PREFIX_SIZE),
                            .descriptor = ctk_storage_open(path)};
    if (file.descriptor < 0)
        return false;
    char prefix[PREFIX_SIZE + 1] = "";
    bool is_read = ctk_file_read(&file, prefix, (size_t)file.size, 0) >= 0;
    if (is_read) {
        ctk_file_classify_content(&file);
        *signature = classify_prefix(prefix);
        signature->may_be_stream = !file.may_be_non_stream;
    }
    ctk_storage_close(&file.descriptor);
    return is_read;
}
