/* Classifies the bytes of a file without its metadata: trailing padding, text and other formats. */
#ifndef CTK_SOURCE_FILE_CONTENT_H
#define CTK_SOURCE_FILE_CONTENT_H

#include "source/file.h"

/* A trailing run of 0x00 or 0xFF of this many bytes is unlikely to be part of valid events. */
static constexpr unsigned CTK_MIN_PADDING_SIZE = 64;

static inline bool ctk_has_long_padding(const struct ctk_file *file)
{
    return file->size - file->padding_start >= CTK_MIN_PADDING_SIZE;
}

/* Sets `padding_start`, `may_be_non_stream`, `foreign_format` and `prefix_hash`. Read errors are
 * ignored here; later reads report them. */
void ctk_file_classify_content(struct ctk_file *file);

/* Updates `padding_start` after the file has grown from `previous_size`, at which it was
 * `previous_padding_start`. */
void ctk_file_update_padding(struct ctk_file *file, uint64_t previous_size,
                             uint64_t previous_padding_start);

/* Describes the bytes from `begin` to `end` if they start with console text, such as a boot banner.
 * Otherwise the result is empty. */
struct ctk_text_description {
    char text[128];
};
struct ctk_text_description ctk_describe_console_text(const struct ctk_file *file, uint64_t begin,
                                                      uint64_t end);

#endif
