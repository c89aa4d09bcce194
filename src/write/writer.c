/* The writer of a trace directory: its metadata file and its streams. */
#include "base/io.h"
#include "schema/coding.h"
#include "write/staged_trace.h"
#include "write/stream_writer.h"
#include "write/trace_path.h"

#include <ctfkit/export.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static constexpr size_t DEFAULT_PACKET_SIZE = 256 << 10;

struct ctk_writer {
    const struct ctk_schema *schema;
    ctk_writer_options options;
    ctk_key key;
    struct ctk_pool *pool; /* null unless packets are coded */
    char *path;
    mode_t denied_mode;
    pthread_mutex_t lock; /* guards `streams` */
    CTK_VECTOR(struct ctk_stream_writer *) streams;
};

ctk_status ctk_writer_set_path(ctk_writer *writer, const char *path, ctk_error *error)
{
    /* Files are reopened for each packet, so the path must not depend on the working directory. */
    char *real_path = realpath(path, nullptr);
    if (!real_path)
        return ctk_fail_system(error, path);
    free(writer->path);
    writer->path = real_path;
    return CTK_OK;
}

void ctk_writer_set_denied_mode(ctk_writer *writer, mode_t denied_mode)
{
    writer->denied_mode = denied_mode;
}

static ctk_status create_metadata_file(const char *directory, const char *path, ctk_bytes text,
                                       ctk_error *error)
{
    if (!ctk_make_directories(directory, nullptr))
        return ctk_fail_system(error, directory);
    if (ctk_create_file(path, DEFFILEMODE, text.data, text.size))
        return CTK_OK;
    if (errno == EEXIST)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "%s: this holds a trace already", directory);
    ctk_fail_system(error, path);
    unlink(path);
    return error->status;
}

/* The new file has the permissions of the old one. */
static ctk_status replace_metadata_file(const char *path, ctk_bytes text, ctk_error *error)
{
    ctk_output *output = ctk_output_open_file(path, error);
    if (!output)
        return error->status;
    ctk_status status = ctk_write_all(ctk_output_get_descriptor(output), text.data, text.size)
                            ? ctk_output_finish(output, error)
                            : ctk_fail_system(error, path);
    ctk_output_close(output);
    return status;
}

static ctk_status write_metadata(const ctk_writer *writer, const char *directory,
                                 bool is_replacement, ctk_error *error)
{
    char path[PATH_MAX];
    if (!ctk_join_path(path, directory, "metadata"))
        return ctk_fail_system(error, directory);
    size_t size;
    unsigned version = writer->options.version ? writer->options.version : writer->schema->version;
    char *text = ctk_schema_metadata(writer->schema, version, &size, error);
    if (!text)
        return error->status;
    ctk_status status = is_replacement
                            ? replace_metadata_file(path, (ctk_bytes){text, size}, error)
                            : create_metadata_file(directory, path, (ctk_bytes){text, size}, error);
    free(text);
    return status;
}

ctk_status ctk_writer_extend_schema(ctk_writer *writer, const ctk_schema *schema, ctk_error *error)
{
    writer->schema = schema;
    for (size_t i = 0; i < writer->streams.count; i++) {
        struct ctk_stream_writer *stream = writer->streams.items[i];
        stream->stream_class = ctk_find_stream_class(schema, stream->stream_class->id);
    }
    return write_metadata(writer, writer->path, true, error);
}

static ctk_status init_codec(ctk_writer *writer, ctk_error *error)
{
    ctk_coding *coding = &writer->options.coding;
    if (!ctk_get_coding_roles(coding))
        return CTK_OK;
    if (ctk_check_coding(coding, error) != CTK_OK)
        return error->status;
    if (coding->key) {
        writer->key = *coding->key;
        coding->key = &writer->key;
    }
    writer->pool = ctk_pool_create(writer->options.jobs);
    return writer->pool ? CTK_OK : ctk_fail_memory(error);
}

ctk_writer *ctk_writer_open(const char *path, const ctk_schema *schema,
                            const ctk_writer_options *options, ctk_error *error)
{
    ctk_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        ctk_fail_memory(error);
        return nullptr;
    }
    pthread_mutex_init(&writer->lock, nullptr);
    ctk_copy_options(&writer->options, sizeof writer->options, options);
    size_t packet_size = writer->options.packet_size;
    writer->options.packet_size =
        packet_size ? CTK_MIN(packet_size, CTK_MAX_EVENT_SIZE / 2) : DEFAULT_PACKET_SIZE;
    writer->schema = schema;
    if (init_codec(writer, error) == CTK_OK &&
        write_metadata(writer, path, false, error) == CTK_OK &&
        ctk_writer_set_path(writer, path, error) == CTK_OK)
        return writer;
    ctk_writer_close(writer, &(ctk_error){});
    return nullptr;
}

struct ctk_stream_writer *ctk_writer_add_stream_with_id(ctk_writer *writer, const char *name,
                                                        uint64_t stream_class_id,
                                                        const uint64_t *id, ctk_error *error)
{
    const struct ctk_stream_class *stream_class =
        ctk_find_stream_class(writer->schema, stream_class_id);
    if (!stream_class || !ctk_is_stream_name(name)) {
        if (stream_class)
            ctk_fail(error, CTK_ERR_ARGUMENT, "`%s` can't be the name of a data stream file", name);
        else
            ctk_fail(error, CTK_ERR_ARGUMENT, "no stream class has id %" PRIu64, stream_class_id);
        return nullptr;
    }
    struct ctk_stream_writer *stream = calloc(1, sizeof *stream);
    pthread_mutex_lock(&writer->lock);
    bool is_added = stream && CTK_TRY_PUSH(nullptr, writer->streams, stream);
    uint64_t index = writer->streams.count - 1;
    pthread_mutex_unlock(&writer->lock);
    if (!is_added) {
        free(stream);
        ctk_fail_memory(error);
        return nullptr;
    }
    stream->stream_class = stream_class;
    stream->file.coding = writer->pool ? &writer->options.coding : nullptr;
    stream->file.pool = writer->pool;
    stream->file.denied_mode = writer->denied_mode;
    stream->id = id ? *id : index;
    stream->has_timestamps = ctk_has_timestamps(stream_class);
    return ctk_stream_create(stream, writer->path, name, writer->options.packet_size, error) ==
                   CTK_OK
               ? stream
               : nullptr;
}

ctk_stream_writer *ctk_writer_add_stream(ctk_writer *writer, const char *name,
                                         uint64_t stream_class_id, ctk_error *error)
{
    return ctk_writer_add_stream_with_id(writer, name, stream_class_id, nullptr, error);
}

ctk_status ctk_writer_close(ctk_writer *writer, ctk_error *error)
{
    if (!writer)
        return CTK_OK;
    ctk_status status = CTK_OK;
    for (size_t i = 0; i < writer->streams.count; i++) {
        struct ctk_stream_writer *stream = writer->streams.items[i];
        ctk_error ignored_error;
        ctk_status stream_status =
            ctk_stream_finish(stream, status == CTK_OK ? error : &ignored_error);
        status = status == CTK_OK ? stream_status : status;
        ctk_packet_file_free(&stream->file);
        free(stream);
    }
    /* rmdir() succeeds only if no stream has an index. */
    char index_directory[PATH_MAX];
    if (writer->streams.count && ctk_join_path(index_directory, writer->path, "index"))
        rmdir(index_directory);
    ctk_pool_destroy(writer->pool);
    explicit_bzero(&writer->key, sizeof writer->key);
    pthread_mutex_destroy(&writer->lock);
    free(writer->streams.items);
    free(writer->path);
    free(writer);
    return status;
}
