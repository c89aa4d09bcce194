/* Stubs for a build without the codec libraries. */
#include "base/error.h"
#include "codec/codec.h"

static const char unsupported_message[] = "this build has no packet codecs: see CTFKIT_CODECS";

ctk_status ctk_check_coding(const ctk_coding *coding, ctk_error *error)
{
    return coding->compression || coding->checksum || coding->key
               ? ctk_fail(error, CTK_ERR_UNSUPPORTED, "%s", unsupported_message)
               : CTK_OK;
}

ctk_status ctk_encode_packet(const ctk_coding *coding,
                             [[maybe_unused]] const struct ctk_patched_fields *fields,
                             [[maybe_unused]] const ctk_byte_vector *plain,
                             [[maybe_unused]] size_t prefix_size,
                             [[maybe_unused]] ctk_byte_vector *stored, ctk_error *error)
{

    return ctk_check_coding(coding, error);
}

const char *ctk_decode_packet([[maybe_unused]] const struct ctk_packet_prefix *prefix,
                              [[maybe_unused]] const ctk_key *key,
                              [[maybe_unused]] bool is_truncated,
                              [[maybe_unused]] ctk_byte_vector *packet,
                              [[maybe_unused]] uint64_t *content_bits)
{

    return unsupported_message;
}
