#include "source/file.h"

#include "metadata/metadata.h"

#include <errno.h>

static constexpr size_t BLOCK_SIZE = 16 << 10;
static constexpr uint64_t MAX_MAGIC_SEARCH_SIZE = 1 << 20;

static ssize_t read_memory_buffer(const struct ctk_memory_buffer *memory, void *buffer, size_t size,
                                  uint64_t offset)
{
    uint64_t start = offset - memory->offset;
    if (start >= memory->bytes.count)
        return 0;
    size = CTK_MIN(size, memory->bytes.count - (size_t)start);
    memcpy(buffer, memory->bytes.items + start, size);
    return (ssize_t)size;
}

static int reopen_file(const void *context)
{
    const struct ctk_file *file = context;
    return file->reopen(file);
}

ssize_t ctk_file_read(const struct ctk_file *file, void *buffer, size_t size, uint64_t offset)
{
    if (file->memory_buffer)
        return read_memory_buffer(file->memory_buffer, buffer, size, offset);
    struct ctk_storage_file storage_file = {.path = file->path,
                                            .descriptor = file->descriptor,
                                            .reopen = file->reopen ? reopen_file : nullptr,
                                            .context = file,
                                            .exhaustion_errno = file->exhaustion_errno};
    return ctk_storage_read(&storage_file, buffer, size, offset);
}

void ctk_window_load(struct ctk_window *window, const struct ctk_file *file, uint64_t offset,
                     size_t size)
{
    window->file = file;
    window->offset = offset;
    window->bytes.count = 0;
    window->error = ENOMEM;
    if (!CTK_RESERVE(nullptr, window->bytes, size + CTK_BUFFER_PADDING))
        return;
    ssize_t read_size = ctk_file_read(file, window->bytes.items, size, offset);
    window->error = read_size < 0 ? errno : 0;
    window->bytes.count = (size_t)CTK_MAX(read_size, 0);
    memset(window->bytes.items + window->bytes.count, 0, CTK_BUFFER_PADDING);
}

enum ctk_byte_order ctk_file_find_byte_order(const struct ctk_file *file)
{
    /* Blocks overlap, so that a magic number can cross their boundary. */
    uint8_t block[BLOCK_SIZE + sizeof(uint32_t) - 1];
    enum ctk_byte_order order = 0;
    for (uint64_t offset = 0; !order && offset < CTK_MIN(file->size, MAX_MAGIC_SEARCH_SIZE);
         offset += BLOCK_SIZE) {
        ssize_t size = ctk_file_read(file, block, sizeof block, offset);
        for (ssize_t i = 0; !order && i + (ssize_t)sizeof(uint32_t) <= size; i++)
            order = ctk_get_magic_byte_order(block + i);
    }
    return order;
}

bool ctk_files_have_same_bytes(const struct ctk_file *a, uint64_t a_offset,
                               const struct ctk_file *b, uint64_t b_offset, uint64_t size)
{
    /* The inode number is 0 for a file that is not in storage. */
    if (a_offset == b_offset && a->version.inode[1] && ctk_is_same_inode(&a->version, &b->version))
        return true;
    uint8_t a_block[BLOCK_SIZE], b_block[BLOCK_SIZE];
    for (uint64_t compared_size = 0; compared_size < size; compared_size += BLOCK_SIZE) {
        size_t block_size = (size_t)CTK_MIN(size - compared_size, BLOCK_SIZE);
        if (ctk_file_read(a, a_block, block_size, a_offset + compared_size) !=
                (ssize_t)block_size ||
            ctk_file_read(b, b_block, block_size, b_offset + compared_size) !=
                (ssize_t)block_size ||
            memcmp(a_block, b_block, block_size) != 0)
            return false;
    }
    return true;
}
