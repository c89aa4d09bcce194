/* Checksums, and authenticated encryption with AES-256-GCM. */
#include "base/bits.h"
#include "codec/codec.h"

#include <nettle/gcm.h>
#include <nettle/md5.h>
#include <nettle/memops.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <sys/random.h>
#include <zlib.h>

uint64_t ctk_compute_checksum(ctk_checksum scheme, ctk_bytes bytes, unsigned bits)
{
    const uint8_t *data = (const uint8_t *)bytes.data;
    if (scheme == CTK_CRC32)
        return crc32_z(0, data, bytes.size) & ctk_make_mask(bits);
    const struct nettle_hash *hash = scheme == CTK_MD5 ? &nettle_md5 : &nettle_sha1;
    union {
        struct md5_ctx md5;
        struct sha1_ctx sha1;
    } state;
    uint8_t digest[sizeof(uint64_t)];
    hash->init(&state);
    hash->update(&state, bytes.size, data);
    hash->digest(&state, sizeof digest, digest);
    return ctk_load_bytes(digest, sizeof digest, true) >> (64 - bits);
}

static void run_cipher(const ctk_key *key, const uint8_t *prefix, size_t prefix_size,
                       uint8_t *payload, size_t size, bool encrypts, uint8_t tag[CTK_TAG_SIZE])
{
    struct gcm_aes256_ctx state;
    uint8_t *text = payload + CTK_NONCE_SIZE;
    gcm_aes256_set_key(&state, key->bytes);
    gcm_aes256_set_iv(&state, CTK_NONCE_SIZE, payload);
    gcm_aes256_update(&state, prefix_size, prefix);
    (encrypts ? gcm_aes256_encrypt
              : gcm_aes256_decrypt)(&state, size - CTK_NONCE_SIZE - CTK_TAG_SIZE, text, text);
    gcm_aes256_digest(&state, CTK_TAG_SIZE, tag);
    explicit_bzero(&state, sizeof state);
}

bool ctk_encrypt_payload(const ctk_key *key, const uint8_t *prefix, size_t prefix_size,
                         uint8_t *payload, size_t size)
{
    if (getentropy(payload, CTK_NONCE_SIZE) != 0)
        return false;
    run_cipher(key, prefix, prefix_size, payload, size, true, payload + size - CTK_TAG_SIZE);
    return true;
}

bool ctk_decrypt_payload(const ctk_key *key, const uint8_t *prefix, size_t prefix_size,
                         uint8_t *payload, size_t size)
{
    uint8_t tag[CTK_TAG_SIZE];
    if (size < CTK_NONCE_SIZE + CTK_TAG_SIZE)
        return false;
    run_cipher(key, prefix, prefix_size, payload, size, false, tag);
    return memeql_sec(tag, payload + size - CTK_TAG_SIZE, CTK_TAG_SIZE);
}
