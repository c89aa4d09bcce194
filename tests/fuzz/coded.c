/* Packet codecs. The first byte selects the codecs, which encode the events that follow. The last
 * bytes then corrupt the encoded packet, so that the fuzzer need not guess a checksum. */
#include "codec/codec.h"
#include "read_trace.h"

#include <stdlib.h>

enum { PACKET_PREFIX_SIZE = 15, CORRUPTION_COUNT = 2 };

static const char metadata[] =
    "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };"
    "stream { packet.context := struct { uint32_t packet_size, decoded_size, checksum;"
    "  uint8_t compression_scheme, encryption_scheme, checksum_scheme; };"
    "  event.header := struct { uint8_t timestamp; }; };"
    "event { name = e; fields := struct { uint8_t n; uint16_t items[n]; string s; }; };";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const ctk_key key = {{7}};
    if (size < 1 + 2 * CORRUPTION_COUNT)
        return 0;
    ctk_coding coding = {(data[0] & 7) % (CTK_ZSTD + 1), 1, data[0] >> 3 & 3,
                         data[0] & 32 ? &key : nullptr};
    size_t count = size - 1 - 2 * CORRUPTION_COUNT;
    ctk_byte_vector plaintext = {calloc(PACKET_PREFIX_SIZE + count + 8, 1),
                                 PACKET_PREFIX_SIZE + count},
                    encoded = {};
    if (!plaintext.items)
        abort();
    ctk_store_le64(plaintext.items + 4, 8 * plaintext.count);
    memcpy(
        plaintext.items + 12,
        (uint8_t[]){(uint8_t)coding.compression, coding.key != nullptr, (uint8_t)coding.checksum},
        3);
    memcpy(plaintext.items + PACKET_PREFIX_SIZE, data + 1, count);
    /* Bit 6 stores the input bytes unencoded, while the context still declares the schemes. */
    ctk_coding applied = data[0] & 64 ? (ctk_coding){} : coding;
    struct ctk_patched_fields patched_fields = {.packet_size = {0, 4}, .checksum = {8, 4}};
    if (ctk_encode_packet(&applied, &patched_fields, &plaintext, PACKET_PREFIX_SIZE, &encoded,
                          &(ctk_error){}) != CTK_OK)
        abort();
    for (const uint8_t *change = data + 1 + count; change < data + size; change += 2)
        encoded.items[change[0] % encoded.count] ^= change[1];
    read_trace((ctk_bytes){metadata, sizeof metadata - 1},
               (ctk_bytes){(char *)encoded.items, encoded.count}, coding.key);
    free(plaintext.items);
    free(encoded.items);
    return 0;
}
