/* A payload is one stream in each library's own file format, so that the library's command-line
 * tool can decompress it. */
#include "codec/codec.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

static constexpr int GZIP_WINDOW_BITS = 15 + 16; /* adding 16 selects the gzip format */
static constexpr size_t MIN_RESERVED_SIZE = 16 << 10;

/* Each compressor returns the compressed size, or 0 on failure. */

static size_t compress_bzip2(int level, ctk_bytes plain, uint8_t *out, size_t capacity)
{
    unsigned size = (unsigned)capacity;
    /* In units of 100 kB. A block larger than the payload only wastes memory. */
    int block_size = (int)CTK_MIN((size_t)(level ? level : 9), plain.size / 100000 + 1);
    return BZ2_bzBuffToBuffCompress((char *)out, &size, (char *)plain.data, (unsigned)plain.size,
                                    block_size, 0, 0) == BZ_OK
               ? size
               : 0;
}

static size_t compress_gzip(int level, ctk_bytes plain, uint8_t *out, size_t capacity)
{
    z_stream state = {(const Bytef *)plain.data, (uInt)plain.size, .next_out = out, (uInt)capacity};
    bool is_done = deflateInit2(&state, level ? level : Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) == Z_OK &&
                   deflate(&state, Z_FINISH) == Z_STREAM_END;
    deflateEnd(&state);
    return is_done ? state.total_out : 0;
}

static size_t compress_xz(int level, ctk_bytes plain, uint8_t *out, size_t capacity)
{
    lzma_options_lzma options;
    lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN}};
    lzma_lzma_preset(&options, level ? (uint32_t)level : LZMA_PRESET_DEFAULT);
    /* A dictionary larger than the payload only wastes memory. */
    options.dict_size =
        (uint32_t)CTK_MIN(options.dict_size, CTK_MAX(plain.size, LZMA_DICT_SIZE_MIN));
    size_t size = 0;
    return lzma_stream_buffer_encode(filters, LZMA_CHECK_CRC32, nullptr,
                                     (const uint8_t *)plain.data, plain.size, out, &size,
                                     capacity) == LZMA_OK
               ? size
               : 0;
}

static size_t compress_zstd(int level, ctk_bytes plain, uint8_t *out, size_t capacity)
{
    ZSTD_CCtx *state = ZSTD_createCCtx();
    if (!state)
        return 0;
    ZSTD_CCtx_setParameter(state, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(state, ZSTD_c_checksumFlag, true);
    size_t size = ZSTD_compress2(state, out, capacity, plain.data, plain.size);
    ZSTD_freeCCtx(state);
    return ZSTD_isError(size) ? 0 : size;
}

bool ctk_compress_payload(ctk_compression scheme, int level, ctk_bytes plain, ctk_byte_vector *out)
{
    static size_t (*const compressors[])(int, ctk_bytes, uint8_t *,
                                         size_t) = {[CTK_BZIP2] = compress_bzip2,
                                                    [CTK_GZIP] = compress_gzip,
                                                    [CTK_XZ] = compress_xz,
                                                    [CTK_ZSTD] = compress_zstd};
    /* This exceeds the documented worst case of every library. */
    size_t capacity = plain.size + plain.size / 64 + 1024;
    size_t size = CTK_RESERVE(nullptr, *out, out->count + capacity)
                      ? compressors[scheme](level, plain, out->items + out->count, capacity)
                      : 0;
    out->count += size;
    return size > 0;
}

struct decompression {
    ctk_byte_vector *out;
    size_t start, expected_size;
    size_t capacity; /* reserved after the end of `out` */
    enum ctk_decompression_result result;
};

/* Commits the reserved bytes except for `unused_size`, and reserves more if all were used. Returns
 * false if decompression has ended, with the reason in `result`. */
static bool advance_output(struct decompression *decompression, size_t unused_size)
{
    ctk_byte_vector *out = decompression->out;
    out->count += decompression->capacity - unused_size;
    size_t size = out->count - decompression->start;
    size_t max_size =
        decompression->expected_size ? decompression->expected_size : CTK_MAX_DECODED_SIZE;
    if (size > max_size)
        decompression->result = CTK_DECOMPRESSION_TOO_LARGE;
    if (unused_size || decompression->result != CTK_DECOMPRESSION_INCOMPLETE)
        return false;
    decompression->capacity = decompression->expected_size
                                  ? max_size + 1
                                  : CTK_MIN(CTK_MAX(size, MIN_RESERVED_SIZE), max_size + 1 - size);
    if (!CTK_RESERVE(nullptr, *out, out->count + decompression->capacity))
        decompression->result = CTK_DECOMPRESSION_OUT_OF_MEMORY;
    return decompression->result == CTK_DECOMPRESSION_INCOMPLETE;
}

static uint8_t *get_output_end(const struct decompression *decompression)
{
    return decompression->out->items + decompression->out->count;
}

/* Bytes after the end of the compressed stream are corruption, because they could be lost
 * events. */
static void set_result(struct decompression *decompression, bool has_ended, size_t unread_size,
                       bool can_continue)
{
    decompression->result = has_ended && !unread_size ? CTK_DECOMPRESSION_COMPLETE
                            : can_continue            ? CTK_DECOMPRESSION_INCOMPLETE
                                                      : CTK_DECOMPRESSION_CORRUPT;
}

static void decompress_bzip2(struct decompression *decompression, ctk_bytes compressed)
{
    bz_stream state = {(char *)compressed.data, (unsigned)compressed.size};
    decompression->result = BZ2_bzDecompressInit(&state, 0, 0) == BZ_OK
                                ? CTK_DECOMPRESSION_INCOMPLETE
                                : CTK_DECOMPRESSION_OUT_OF_MEMORY;
    while (advance_output(decompression, state.avail_out)) {
        state.next_out = (char *)get_output_end(decompression);
        state.avail_out = (unsigned)decompression->capacity;
        int status = BZ2_bzDecompress(&state);
        set_result(decompression, status == BZ_STREAM_END, state.avail_in, status == BZ_OK);
    }
    BZ2_bzDecompressEnd(&state);
}

static void decompress_gzip(struct decompression *decompression, ctk_bytes compressed)
{
    z_stream state = {(const Bytef *)compressed.data, (uInt)compressed.size};
    decompression->result = inflateInit2(&state, GZIP_WINDOW_BITS) == Z_OK
                                ? CTK_DECOMPRESSION_INCOMPLETE
                                : CTK_DECOMPRESSION_OUT_OF_MEMORY;
    while (advance_output(decompression, state.avail_out)) {
        state.next_out = get_output_end(decompression);
        state.avail_out = (uInt)decompression->capacity;
        int status = inflate(&state, Z_NO_FLUSH);
        set_result(decompression, status == Z_STREAM_END, state.avail_in,
                   status == Z_OK || status == Z_BUF_ERROR);
    }
    inflateEnd(&state);
}

static void decompress_xz(struct decompression *decompression, ctk_bytes compressed)
{
    lzma_stream state = {(const uint8_t *)compressed.data, compressed.size};
    decompression->result = lzma_stream_decoder(&state, CTK_MAX_DECODED_SIZE, 0) == LZMA_OK
                                ? CTK_DECOMPRESSION_INCOMPLETE
                                : CTK_DECOMPRESSION_OUT_OF_MEMORY;
    while (advance_output(decompression, state.avail_out)) {
        state.next_out = get_output_end(decompression);
        state.avail_out = decompression->capacity;
        lzma_ret status = lzma_code(&state, LZMA_RUN);
        set_result(decompression, status == LZMA_STREAM_END, state.avail_in, status == LZMA_OK);
    }
    lzma_end(&state);
}

static void decompress_zstd(struct decompression *decompression, ctk_bytes compressed)
{
    ZSTD_DCtx *state = ZSTD_createDCtx();
    ZSTD_inBuffer input = {compressed.data, compressed.size, 0};
    ZSTD_outBuffer output = {};
    decompression->result = state ? CTK_DECOMPRESSION_INCOMPLETE : CTK_DECOMPRESSION_OUT_OF_MEMORY;
    while (advance_output(decompression, output.size - output.pos)) {
        output = (ZSTD_outBuffer){get_output_end(decompression), decompression->capacity, 0};
        size_t status = ZSTD_decompressStream(state, &output, &input);
        set_result(decompression, !status, input.size - input.pos, status && !ZSTD_isError(status));
    }
    ZSTD_freeDCtx(state);
}

enum ctk_decompression_result ctk_decompress_payload(ctk_compression scheme, ctk_bytes compressed,
                                                     size_t expected_size, ctk_byte_vector *out)
{
    static void (*const decompressors[])(struct decompression *,
                                         ctk_bytes) = {[CTK_BZIP2] = decompress_bzip2,
                                                       [CTK_GZIP] = decompress_gzip,
                                                       [CTK_XZ] = decompress_xz,
                                                       [CTK_ZSTD] = decompress_zstd};
    struct decompression decompression = {
        .out = out, .start = out->count, .expected_size = expected_size};
    decompressors[scheme](&decompression, compressed);
    return decompression.result;
}
