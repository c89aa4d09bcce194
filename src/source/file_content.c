#include "source/file_content.h"

#include "base/scan.h"
#include "metadata/metadata.h"

#include <stdio.h>
#include <strings.h>

/* A small first read decides most files. */
static constexpr size_t FIRST_BLOCK_SIZE = 256;
static constexpr size_t BLOCK_SIZE = 16 << 10;
/* The shortest console text: if all skipped bytes are text, and if other bytes follow it. */
static constexpr int MIN_TEXT_SIZE = 4;
static constexpr int MIN_TEXT_LINE_SIZE = 8;
static constexpr size_t MAX_QUOTED_SIZE = 40;

/* Returns the offset of the trailing padding, or `min_offset` if the padding reaches that far. */
static uint64_t find_padding_start(const struct ctk_file *file, uint64_t min_offset)
{
    uint8_t block[BLOCK_SIZE];
    uint64_t start = file->size;
    min_offset = CTK_MAX(min_offset, file->memory_buffer ? file->memory_buffer->offset : 0);
    int padding_byte = -1;
    for (size_t block_size = FIRST_BLOCK_SIZE; start > min_offset; block_size = BLOCK_SIZE) {
        size_t size = (size_t)CTK_MIN(block_size, start - min_offset);
        if (!size || ctk_file_read(file, block, size, start - size) != (ssize_t)size)
            break;
        padding_byte = padding_byte < 0 ? block[size - 1] : padding_byte;
        size_t padding_size =
            block[size - 1] == padding_byte ? ctk_count_trailing_padding(block, size) : 0;
        start -= padding_size;
        if (padding_size < size)
            break;
    }
    return start;
}

void ctk_file_update_padding(struct ctk_file *file, uint64_t previous_size,
                             uint64_t previous_padding_start)
{
    /* The last byte of the earlier run shows whether the new bytes continue it. */
    uint64_t min_offset = previous_size - (previous_padding_start < previous_size);
    uint64_t start = find_padding_start(file, min_offset);
    file->padding_start = start == min_offset ? previous_padding_start : start;
}

static bool is_text_byte(uint8_t byte)
{
    return byte >= ' ' || (byte && strchr("\t\n\f\r\x1b\x1e", byte));
}

static bool is_all_text(const struct ctk_file *file)
{
    uint8_t block[BLOCK_SIZE];
    uint64_t offset = 0, ascii_count = 0;
    for (size_t block_size = FIRST_BLOCK_SIZE; offset < file->size; block_size = BLOCK_SIZE) {
        ssize_t size = ctk_file_read(file, block, block_size, offset);
        if (size <= 0)
            return false;
        for (ssize_t i = 0; i < size; i++) {
            if (!is_text_byte(block[i]))
                return false;
            ascii_count += block[i] < 0x80;
        }
        offset += (uint64_t)size;
    }
    /* Text in any language has ASCII spaces and line ends. */
    return ascii_count > file->size / 16;
}

/* Whether `prefix` is a byte order mark followed by ASCII text in UTF-16. */
static bool is_utf16_text(const uint8_t *prefix, size_t size)
{
    if (size < 2 * (size_t)MIN_TEXT_LINE_SIZE)
        return false;
    bool is_big_endian = prefix[0] == 0xfe;
    if (ctk_load_bytes(prefix, 2, is_big_endian) != 0xfeff)
        return false;
    for (size_t i = 1; i < MIN_TEXT_LINE_SIZE; i++) {
        uint64_t unit = ctk_load_bytes(prefix + 2 * i, 2, is_big_endian);
        if (unit >= 0x80 || !is_text_byte((uint8_t)unit))
            return false;
    }
    return true;
}

/* Returns a description of the file format, or null if the file may be a data stream. Each
 * signature is long enough that no data stream starts with it by coincidence. */
static const char *identify_format(const char *name, const uint8_t *prefix, size_t size)
{
    static const struct {
        const char *format;
        size_t offset;
        const char *signature;
    } signatures[] = {
        {"an ELF file", 0, "\177ELF"},
        {"a PDF document", 0, "%PDF-"},
        {"a PNG image", 0, "\x89PNG\r\n\x1a\n"},
        {"a GIF image", 0, "GIF87a"},
        {"a GIF image", 0, "GIF89a"},
        {"a JPEG image", 0, "\xff\xd8\xff\xe0"},
        {"a JPEG image", 0, "\xff\xd8\xff\xe1"},
        {"a JPEG image", 0, "\xff\xd8\xff\xe2"},
        {"a JPEG image", 0, "\xff\xd8\xff\xdb"},
        {"a JPEG image", 0, "\xff\xd8\xff\xee"},
        {"a WebP image", 8, "WEBPVP8"},
        {"a HEIF image", 4, "ftyphei"},
        {"an AVIF image", 4, "ftypavif"},
        {"a Windows compound file", 0, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"},
        {"an SQLite database", 0, "SQLite format 3"},
    };
    for (size_t i = 0; i < CTK_COUNT(signatures); i++) {
        size_t length = strlen(signatures[i].signature);
        if (size >= signatures[i].offset + length &&
            memcmp(prefix + signatures[i].offset, signatures[i].signature, length) == 0)
            return signatures[i].format;
    }
    /* These formats have a short signature or none, so the file name must match too. */
    const char *extension = strrchr(name, '.');
    if (extension && size > 2 &&
        ((strcasecmp(extension, ".bmp") == 0 && memcmp(prefix, "BM", 2) == 0) ||
         (strncasecmp(extension, ".tif", 4) == 0 &&
          (memcmp(prefix, "II", 2) == 0 || memcmp(prefix, "MM", 2) == 0))))
        return "an image";
    if (strcasecmp(name, "desktop.ini") == 0 || strcasecmp(name, "Thumbs.db") == 0)
        return "a file of Windows Explorer";
    return is_utf16_text(prefix, size) ? "UTF-16 text" : nullptr;
}

void ctk_file_classify_content(struct ctk_file *file)
{
    uint8_t prefix[FIRST_BLOCK_SIZE + CTK_BUFFER_PADDING] = {};
    ssize_t read_size = ctk_file_read(file, prefix, FIRST_BLOCK_SIZE, 0);
    size_t size = (size_t)CTK_MAX(read_size, 0);
    bool is_metadata = ctk_load_bytes(prefix, 4, false) == CTK_METADATA_MAGIC ||
                       ctk_load_bytes(prefix, 4, true) == CTK_METADATA_MAGIC;
    file->padding_start = find_padding_start(file, 0);
    file->prefix_hash = ctk_compute_fingerprint(prefix, size);
    file->foreign_format = identify_format(file->name, prefix, size);
    file->may_be_non_stream =
        file->foreign_format || is_metadata || (!memchr(prefix, 0, size) && is_all_text(file));
}

struct ctk_text_description ctk_describe_console_text(const struct ctk_file *file, uint64_t begin,
                                                      uint64_t end)
{
    struct ctk_text_description description = {};
    char bytes[FIRST_BLOCK_SIZE + 1] = {};
    ssize_t size =
        ctk_file_read(file, bytes, (size_t)CTK_MIN(end - begin, FIRST_BLOCK_SIZE), begin);
    ssize_t text_size = 0;
    while (text_size < size && (uint8_t)bytes[text_size] < 0x7f &&
           is_text_byte((uint8_t)bytes[text_size]))
        text_size++;
    bytes[text_size] = 0;
    bool has_line = text_size >= MIN_TEXT_LINE_SIZE && strchr(bytes, '\n');
    /* A run of one character is more likely padding. */
    if (!has_line && (text_size < size || text_size < MIN_TEXT_SIZE ||
                      memcmp(bytes, bytes + 1, (size_t)text_size - 1) == 0))
        return description;
    const char *line = bytes + strspn(bytes, "\r\n");
    size_t line_size = strcspn(line, "\r\n");
    snprintf(description.text, sizeof description.text, "text instead of trace data (\"%.*s%s\")",
             (int)CTK_MIN(line_size, MAX_QUOTED_SIZE), line,
             line_size > MAX_QUOTED_SIZE ? "..." : "");
    return description;
}
