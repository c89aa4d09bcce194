#include "write/packet_file.h"

#include "base/error.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* LTTng's index, version 1.1: a header of four 32-bit words, then 64-bit words for each packet. */
#define INDEX_MAGIC 0xc1f1dcc1

static constexpr size_t MAX_BUFFERED_PACKET_SIZE = 32 << 10;
static constexpr size_t FLUSH_THRESHOLD = 256 << 10;

struct ctk_coding_job {
    struct ctk_task task;
    const ctk_coding *coding;
    struct ctk_patched_fields fields;
    size_t prefix_size;
    struct ctk_index_entry entry;
    ctk_byte_vector input, output;
    ctk_error error;
    struct ctk_coding_job *next;
};

ctk_status ctk_packet_file_get_status(const struct ctk_packet_file *file, ctk_error *error)
{
    if (file->first_error.status != CTK_OK)
        *error = file->first_error;
    return file->first_error.status;
}

static void discard_index(struct ctk_packet_file *file, bool removes_file)
{
    if (file->index_path && removes_file)
        unlink(file->index_path);
    free(file->index_path);
    file->index_path = nullptr;
}

/* The index is optional, so a failure is not an error. An incomplete index would mislead readers,
 * so it is removed. */
static void add_to_index(struct ctk_packet_file *file, const void *bytes, size_t size)
{
    if (file->index_path && !ctk_append_to_file(file->index_path, bytes, size))
        discard_index(file, true);
}

static void create_index(struct ctk_packet_file *file, const char *directory, const char *name)
{
    const uint32_t header[] = {htobe32(INDEX_MAGIC), htobe32(1), htobe32(1),
                               htobe32(sizeof(struct ctk_index_entry))};
    if (asprintf(&file->index_path, "%s/index/%s.idx", directory, name) < 0) {
        file->index_path = nullptr;
        return;
    }
    char *slash = strrchr(file->index_path, '/');
    *slash = 0;
    mkdir(file->index_path, ACCESSPERMS & ~file->denied_mode);
    *slash = '/';
    if (!ctk_create_file(file->index_path, DEFFILEMODE & ~file->denied_mode, header, sizeof header))
        discard_index(file, errno != EEXIST);
}

ctk_status ctk_packet_file_create(struct ctk_packet_file *file, const char *directory,
                                  const char *name, ctk_error *error)
{
    if (asprintf(&file->path, "%s/%s", directory, name) < 0) {
        file->path = nullptr;
        return ctk_fail_memory(error);
    }
    if (!ctk_create_file(file->path, DEFFILEMODE & ~file->denied_mode, nullptr, 0))
        return ctk_fail_system(error, file->path);
    if (file->min_last_packet_size)
        create_index(file, directory, name);
    return CTK_OK;
}

ctk_status ctk_packet_file_write_bytes(struct ctk_packet_file *file, const uint8_t *bytes,
                                       size_t size, ctk_error *error)
{
    if (file->first_error.status != CTK_OK || !size)
        return ctk_packet_file_get_status(file, error);
    if (ctk_append_to_file(file->path, bytes, size)) {
        file->size += size;
        return CTK_OK;
    }
    ctk_fail_system(&file->first_error, file->path);
    if (truncate(file->path, (off_t)file->size) != 0)
        ctk_fail_system(&file->first_error, file->path);
    return ctk_packet_file_get_status(file, error);
}

static void append_to_buffer(struct ctk_packet_file *file, ctk_byte_vector *buffer,
                             const void *bytes, size_t size)
{
    if (CTK_RESERVE(nullptr, *buffer, buffer->count + size)) {
        memcpy(buffer->items + buffer->count, bytes, size);
        buffer->count += size;
    } else {
        ctk_fail_memory(&file->first_error);
    }
}

static ctk_status flush_packet_buffer(struct ctk_packet_file *file, ctk_error *error)
{
    size_t size = file->packet_buffer.count;
    file->packet_buffer.count = 0;
    return ctk_packet_file_write_bytes(file, file->packet_buffer.items, size, error);
}

static ctk_status flush_buffers(struct ctk_packet_file *file, ctk_error *error)
{
    ctk_status status = flush_packet_buffer(file, error);
    if (status == CTK_OK && file->index_buffer.count)
        add_to_index(file, file->index_buffer.items, file->index_buffer.count);
    file->index_buffer.count = 0;
    return status;
}

ctk_status ctk_packet_file_write_packet(struct ctk_packet_file *file, const uint8_t *bytes,
                                        struct ctk_index_entry entry, ctk_error *error)
{
    size_t size = (size_t)entry.total_bits / 8;
    entry.offset = file->size + file->packet_buffer.count;
    file->ends_with_short_packet = size < file->min_last_packet_size;
    /* The index has the cumulative count of discarded events, which Trace Compass would misread as
     * the count of each packet. */
    if (entry.discarded || (file->ends_with_short_packet && !file->is_buffered))
        discard_index(file, true);
    if (file->is_buffered && size < MAX_BUFFERED_PACKET_SIZE)
        append_to_buffer(file, &file->packet_buffer, bytes, size);
    else if (flush_packet_buffer(file, error) != CTK_OK ||
             ctk_packet_file_write_bytes(file, bytes, size, error) != CTK_OK)
        return error->status;
    uint64_t words[sizeof entry / sizeof(uint64_t)];
    memcpy(words, &entry, sizeof entry);
    for (size_t i = 0; i < CTK_COUNT(words); i++)
        words[i] = htobe64(words[i]);
    if (file->index_path)
        append_to_buffer(file, &file->index_buffer, words, sizeof words);
    bool can_defer =
        file->is_buffered && file->packet_buffer.count + file->index_buffer.count < FLUSH_THRESHOLD;
    return can_defer ? ctk_packet_file_get_status(file, error) : flush_buffers(file, error);
}

ctk_status ctk_packet_file_overwrite_start(struct ctk_packet_file *file, const uint8_t *bytes,
                                           size_t size, ctk_error *error)
{
    int descriptor = open(file->path, O_WRONLY | O_CLOEXEC);
    bool is_written = descriptor >= 0 && ctk_write_all(descriptor, bytes, size);
    if (descriptor < 0 || close(descriptor) != 0 || !is_written)
        ctk_fail_system(&file->first_error, file->path);
    return ctk_packet_file_get_status(file, error);
}

static void run_job(struct ctk_task *task)
{
    struct ctk_coding_job *job = (struct ctk_coding_job *)task;
    job->error.status = ctk_encode_packet(job->coding, &job->fields, &job->input, job->prefix_size,
                                          &job->output, &job->error);
    job->entry.total_bits = job->entry.content_bits = 8 * (uint64_t)job->output.count;
}

static void free_first_job(struct ctk_packet_file *file)
{
    struct ctk_coding_job *job = file->first_job;
    file->first_job = job->next;
    file->job_count--;
    free(job->input.items);
    free(job->output.items);
    free(job);
}

/* Waits for the oldest jobs and writes their packets, until `max_pending_count` remain. */
static ctk_status write_jobs(struct ctk_packet_file *file, size_t max_pending_count,
                             ctk_error *error)
{
    for (; file->job_count > max_pending_count; free_first_job(file)) {
        struct ctk_coding_job *job = file->first_job;
        ctk_pool_wait(file->pool, &job->task);
        if (job->error.status != CTK_OK && file->first_error.status == CTK_OK)
            file->first_error = job->error;
        ctk_packet_file_write_packet(file, job->output.items, job->entry, error);
    }
    return ctk_packet_file_get_status(file, error);
}

ctk_status ctk_packet_file_submit_packet(struct ctk_packet_file *file, const uint8_t *bytes,
                                         size_t prefix_size,
                                         const struct ctk_patched_fields *fields,
                                         struct ctk_index_entry entry, ctk_error *error)
{
    size_t size = (size_t)(entry.content_bits + 7) / 8;
    struct ctk_coding_job *job = malloc(sizeof *job);
    uint8_t *copy = job ? malloc(size) : nullptr;
    if (!copy) {
        free(job);
        ctk_fail_memory(&file->first_error);
        return ctk_packet_file_get_status(file, error);
    }
    *job = (struct ctk_coding_job){
        .task = {run_job},
        .coding = file->coding,
        .fields = *fields,
        .prefix_size = prefix_size,
        .entry = entry,
        .input = {.items = memcpy(copy, bytes, size), .count = size, .capacity = size},
    };
    *(file->job_count++ ? &file->last_job->next : &file->first_job) = job;
    file->last_job = job;
    ctk_pool_submit(file->pool, &job->task);
    return write_jobs(file, 2 * (size_t)(ctk_pool_get_job_count(file->pool) - 1), error);
}

static void free_buffers(struct ctk_packet_file *file)
{
    free(file->packet_buffer.items);
    free(file->index_buffer.items);
    file->packet_buffer = file->index_buffer = (ctk_byte_vector){};
}

ctk_status ctk_packet_file_flush(struct ctk_packet_file *file, ctk_error *error)
{
    write_jobs(file, 0, error);
    if (file->ends_with_short_packet)
        discard_index(file, true);
    ctk_status status = flush_buffers(file, error);
    free_buffers(file);
    return status;
}

void ctk_packet_file_free(struct ctk_packet_file *file)
{
    for (; file->job_count; free_first_job(file))
        ctk_pool_cancel(file->pool, &file->first_job->task);
    free_buffers(file);
    free(file->path);
    free(file->index_path);
}
