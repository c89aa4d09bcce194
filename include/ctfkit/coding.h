/* Compressed, encrypted and checksummed packets. docs/coding.md specifies them. */
#ifndef CTFKIT_CODING_H
#define CTFKIT_CODING_H

#include <ctfkit/common.h>

/* The values of both enumerations are those stored in packets. */
typedef enum ctk_compression {
    CTK_UNCOMPRESSED,
    CTK_BZIP2,
    CTK_GZIP,
    CTK_XZ,
    CTK_ZSTD
} ctk_compression;
typedef enum ctk_checksum { CTK_NO_CHECKSUM, CTK_MD5, CTK_SHA1, CTK_CRC32 } ctk_checksum;

/* An AES-256-GCM key. A reader or writer copies it, and erases the copy when it is closed. */
typedef struct ctk_key {
    uint8_t bytes[32];
} ctk_key;

/* How packets are encoded. All zero: no compression, checksum or encryption. */
typedef struct ctk_coding {
    ctk_compression compression; /* default: CTK_UNCOMPRESSED */
    int level;                   /* 1 to 9, or 1 to 19 for zstd; 0: the compressor's default */
    ctk_checksum checksum;       /* default: CTK_NO_CHECKSUM */
    const ctk_key *key;          /* null: no encryption */
} ctk_coding;

/* Reads `*key` from the file at `path`: 32 raw bytes, or 64 hexadecimal digits. Fails with
 * CTK_ERR_SYSTEM if the file cannot be read, or CTK_ERR_ARGUMENT for any other content, including
 * 32 printable characters, which are a password or half a key. */
CTK_API ctk_status ctk_read_key(const char *path, ctk_key *key, ctk_error *error);

#endif
