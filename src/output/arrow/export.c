/* Exports columns through Arrow's C data interface. A consumer may move a child out and release it
 * after its parent, so each node is a separate allocation. The buffers of a record batch are in one
 * block, which counts the nodes that reference it. */
#include "output/arrow/column.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

constexpr size_t ALIGNMENT = 64;
constexpr size_t HUGE_PAGE_SIZE = 2 << 20;
constexpr size_t MAX_BUFFERS = 3;

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release)
            schema->children[i]->release(schema->children[i]);
    free(schema->private_data);
    schema->release = nullptr;
}

/* Initializes `schema` with children in the released state. Copies `name`, but not `format`, which
 * must be a constant. Returns false if memory runs out. */
static bool start_schema(struct ArrowSchema *schema, const char *format, const char *name,
                         size_t child_count)
{
    struct ArrowSchema *children =
        calloc(1, child_count * (sizeof *children + sizeof *schema->children) + strlen(name) + 1);
    *schema = (struct ArrowSchema){};
    if (!children)
        return false;
    struct ArrowSchema **pointers = (struct ArrowSchema **)(children + child_count);
    for (size_t i = 0; i < child_count; i++)
        pointers[i] = &children[i];
    *schema = (struct ArrowSchema){.format = format,
                                   .name = memcpy(pointers + child_count, name, strlen(name)),
                                   .flags = ARROW_FLAG_NULLABLE,
                                   .n_children = (int64_t)child_count,
                                   .children = pointers,
                                   .release = release_schema,
                                   .private_data = children};
    return true;
}

/* Releases `schema` unless it is complete. Returns `is_complete`. */
static bool finish_schema(struct ArrowSchema *schema, bool is_complete)
{
    if (!is_complete && schema->release)
        schema->release(schema);
    return is_complete;
}

bool ctk_arrow_export_schema(const struct ctk_arrow_column *column, struct ArrowSchema *schema)
{
    bool is_complete = start_schema(schema, column->format, column->name, column->children.count);
    for (size_t i = 0; is_complete && i < column->children.count; i++)
        is_complete = ctk_arrow_export_schema(&column->children.items[i], schema->children[i]);
    return finish_schema(schema, is_complete);
}

bool ctk_arrow_share_schema(const struct ArrowSchema *schema, struct ArrowSchema *copy)
{
    bool is_complete = start_schema(copy, schema->format, schema->name, (size_t)schema->n_children);
    for (int64_t i = 0; is_complete && i < schema->n_children; i++)
        is_complete = ctk_arrow_share_schema(schema->children[i], copy->children[i]);
    return finish_schema(copy, is_complete);
}

/* The header of a block. The buffers follow it, each aligned to ALIGNMENT. */
struct block {
    atomic_size_t reference_count;
    size_t mapped_size; /* 0 if the block is on the heap */
};

struct node {
    struct block *block;
    const void *buffers[MAX_BUFFERS];
    struct ArrowArray children[]; /* followed by an array of pointers to them */
};

/* Page faults for small pages take longer than decoding the data that fills them, so a large block
 * requests huge pages. Its partial last huge page uses small pages, to waste no memory. */
static struct block *allocate_block(size_t size)
{
    struct block *block = nullptr;
    size_t mapped_size = size < HUGE_PAGE_SIZE ? 0 : (size_t)ctk_align_up(size, HUGE_PAGE_SIZE);
    if (!mapped_size) {
        block = aligned_alloc(ALIGNMENT, size);
    } else {
        char *start = mmap(nullptr, mapped_size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED)
            return nullptr;
        size_t head_size = -(uintptr_t)start % HUGE_PAGE_SIZE;
        if (head_size)
            munmap(start, head_size);
        munmap(start + head_size + mapped_size, HUGE_PAGE_SIZE - head_size);
        block = (struct block *)(start + head_size);
        madvise(block, size - size % HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    }
    if (block)
        *block = (struct block){.reference_count = 1, .mapped_size = mapped_size};
    return block;
}

static void release_block(struct block *block)
{
    if (--block->reference_count)
        return;
    if (block->mapped_size)
        munmap(block, block->mapped_size);
    else
        free(block);
}

static void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release)
            array->children[i]->release(array->children[i]);
    struct node *node = array->private_data;
    release_block(node->block);
    free(node);
    array->release = nullptr;
}

/* Completes `array`, whose lengths and counts are set, with children in the released state. Returns
 * false if memory runs out. */
static bool start_array(struct ArrowArray *array, struct block *block)
{
    size_t child_count = (size_t)array->n_children;
    struct node *node =
        calloc(1, sizeof *node + child_count * (sizeof *node->children + sizeof *array->children));
    array->release = node ? release_array : nullptr;
    if (!node)
        return false;
    node->block = block;
    block->reference_count++;
    array->private_data = node;
    array->buffers = node->buffers;
    array->children = (struct ArrowArray **)(node->children + child_count);
    for (size_t i = 0; i < child_count; i++)
        array->children[i] = &node->children[i];
    return true;
}

/* Releases `array` unless it is complete. Returns `is_complete`. */
static bool finish_array(struct ArrowArray *array, bool is_complete)
{
    if (!is_complete && array->release)
        array->release(array);
    return is_complete;
}

bool ctk_arrow_share_batch(const struct ArrowArray *batch, struct ArrowArray *copy)
{
    const struct node *node = batch->private_data;
    *copy = *batch;
    bool is_complete = start_array(copy, node->block);
    if (is_complete)
        memcpy(copy->buffers, node->buffers, sizeof node->buffers);
    for (int64_t i = 0; is_complete && i < batch->n_children; i++)
        is_complete = ctk_arrow_share_batch(batch->children[i], copy->children[i]);
    return finish_array(copy, is_complete);
}

static bool has_bitmap_values(const struct ctk_arrow_column *column)
{
    return column->kind == CTK_ARROW_BOOLEAN || column->kind == CTK_ARROW_PRESENCE;
}

static bool has_offsets(const struct ctk_arrow_column *column)
{
    return column->kind >= CTK_ARROW_TRACE && column->kind <= CTK_ARROW_LIST;
}

/* Stores the sizes of the validity, value and text buffers. Returns the number of buffers that the
 * column's type has. */
static size_t measure_buffers(const struct ctk_arrow_column *column, size_t sizes[MAX_BUFFERS])
{
    size_t bitmap_size = (column->length + 7) / 8;
    sizes[0] = column->null_count ? bitmap_size : 0;
    sizes[1] = has_bitmap_values(column) ? bitmap_size
                                         : (column->length + has_offsets(column)) * column->width;
    sizes[2] = column->text.count;
    return !column->width ? 1 : has_offsets(column) && column->kind != CTK_ARROW_LIST ? 3 : 2;
}

static size_t measure_column(const struct ctk_arrow_column *column)
{
    size_t sizes[MAX_BUFFERS], total = 0;
    for (size_t i = measure_buffers(column, sizes); i--;)
        total += (size_t)ctk_align_up(sizes[i], ALIGNMENT);
    for (size_t i = 0; i < column->children.count; i++)
        total += measure_column(&column->children.items[i]);
    return total;
}

/* Packs `count` bytes, each 0 or 1, into a bitmap of `size` bytes. The remaining bits are set. */
static void pack_bits(char *out, size_t size, const char *flags, size_t count)
{
    memset(out, 0xff, size);
    /* The product gathers the low bit of each byte in the top byte. */
    for (size_t i = 0; i < count / 8; i++)
        out[i] = (char)(ctk_load_le64(flags + 8 * i) * UINT64_C(0x0102040810204080) >> 56);
    for (size_t i = count - count % 8; i < count; i++)
        out[i / 8] = (char)(out[i / 8] ^ !flags[i] << i % 8);
}

/* Copies the buffers of `column` and its children to `*next` in `block`, and advances `*next`. */
static bool export_column(const struct ctk_arrow_column *column, struct ArrowArray *array,
                          struct block *block, char **next)
{
    size_t sizes[MAX_BUFFERS], count = measure_buffers(column, sizes);
    *array = (struct ArrowArray){.length = (int64_t)column->length,
                                 .null_count = (int64_t)column->null_count,
                                 .n_buffers = (int64_t)count,
                                 .n_children = (int64_t)column->children.count};
    bool is_complete = start_array(array, block);
    for (size_t i = !column->null_count; is_complete && i < count; i++) {
        char *out = *next;
        size_t size = sizes[i], padded_size = (size_t)ctk_align_up(size, ALIGNMENT);
        /* Arrow's offsets start with a zero, which the column does not store. */
        size_t prefix_size = i == 1 && has_offsets(column) ? column->width : 0;
        memset(out, 0, prefix_size);
        if (i == 0)
            pack_bits(out, size, column->validity.items, column->validity.count);
        else if (has_bitmap_values(column))
            pack_bits(out, size, column->values.items, column->length);
        else if (size > prefix_size)
            memcpy(out + prefix_size, i == 1 ? column->values.items : column->text.items,
                   size - prefix_size);
        memset(out + size, 0, padded_size - size);
        array->buffers[i] = out;
        *next += padded_size;
    }
    for (size_t i = 0; is_complete && i < column->children.count; i++)
        is_complete = export_column(&column->children.items[i], array->children[i], block, next);
    return finish_array(array, is_complete);
}

bool ctk_arrow_export_rows(const struct ctk_arrow_column *column, struct ArrowArray *array)
{
    struct block *block = allocate_block(ALIGNMENT + measure_column(column));
    if (!block)
        return false;
    bool is_complete = export_column(column, array, block, &(char *){(char *)block + ALIGNMENT});
    /* The analyzer does not model the reference count, which this function's own reference keeps
     * above zero. */
    release_block(block); // NOLINT(clang-analyzer-unix.Malloc)
    return is_complete;
}
