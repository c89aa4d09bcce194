#include "read/trace_set.h"

#include "live/live.h"
#include "read/non_stream_files.h"
#include "storage/storage.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { SEEK_MARGIN_SIZE = 256 << 10 }; /* shared by all streams */

struct ctk_time_index_cache {
    pthread_mutex_t lock;                     /* held while they are built */
    _Atomic(struct ctk_time_index *) indexes; /* by stream; null until then */
};

ctk_status ctk_publish_traces(struct ctk_trace_set *trace_set, ctk_error *error)
{
    struct ctk_source *source = &trace_set->source;
    for (; trace_set->published_trace_count < source->traces.count;
         trace_set->published_trace_count++) {
        const struct ctk_trace *trace = &source->traces.items[trace_set->published_trace_count];
        struct ctk_schema *schema = trace->borrows_schema ? nullptr : trace->schema;
        if (!schema)
            continue;
        if (!CTK_TRY_PUSH(&source->arena, trace_set->schemas, schema))
            return ctk_fail_memory(error);
        for (size_t i = 0; i < schema->event_classes.count; i++) {
            schema->event_classes.items[i]->index = trace_set->event_classes.count;
            if (!CTK_TRY_PUSH(&source->arena, trace_set->event_classes,
                              schema->event_classes.items[i]))
                return ctk_fail_memory(error);
        }
    }
    return CTK_OK;
}

static ctk_status validate_options(const ctk_reader_options *options, ctk_error *error)
{
    if (options->clock_bits > 64)
        return ctk_fail(error, CTK_ERR_ARGUMENT,
                        "clock_bits is %u, but a clock has at most 64 bits", options->clock_bits);
    if (options->clock_period < 0)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "clock_period (%" PRId64 " ns) is negative",
                        options->clock_period);
    if (options->clock_period && options->clock_bits)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "clock_period and clock_bits are both set");
    if (options->trim_fill && options->keep_fill)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "trim_fill and keep_fill are both set");
    return CTK_OK;
}

static void configure_source(struct ctk_trace_set *trace_set)
{
    ctk_reader_options *options = &trace_set->options;
    struct ctk_source *source = &trace_set->source;
    options->force_correlate |= options->input_offsets != nullptr;
    source->input_offsets = options->input_offsets;
    source->timing = (struct ctk_timing){
        .offset_ns = options->clock_offset,
        .timestamp_mask = options->clock_bits ? ctk_make_mask(options->clock_bits) : UINT64_MAX,
        .period_ns = options->clock_period,
        .has_counter = options->clock_bits || options->clock_period,
        .step = options->clock_step};
    if (options->key) {
        trace_set->key = *options->key;
        options->key = source->key = &trace_set->key;
    }
    source->ignores_uuid = options->ignore_uuid;
    source->accepts_plaintext = options->accepts_plain_traces;
}

static ctk_status open_live_inputs(struct ctk_trace_set *trace_set, const char *const *inputs,
                                   size_t input_count, ctk_error *error)
{
    struct ctk_live *live = trace_set->live = malloc(sizeof *live);
    if (!live)
        return ctk_fail_memory(error);
    *live = (struct ctk_live){.source = &trace_set->source,
                              .cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (live->cancel_fd < 0)
        return ctk_fail_system(error, inputs[0]);
    if (trace_set->options.stream_intersection)
        return ctk_fail(error, CTK_ERR_ARGUMENT, "live streams have no intersection yet");
    return ctk_live_open(live, inputs, input_count, &trace_set->options, error);
}

static ctk_status open_files(struct ctk_trace_set *trace_set, const char *const *inputs,
                             size_t input_count, ctk_error *error)
{
    struct ctk_source *source = &trace_set->source;
    source->metadata = trace_set->options.metadata;
    if (ctk_source_open(source, inputs, input_count, trace_set->pool, error) != CTK_OK ||
        ctk_publish_traces(trace_set, error) != CTK_OK)
        return error->status;
    if (!ctk_drop_non_stream_files(trace_set) || source->exhaustion_errno)
        return ctk_fail_reading(source, error);
    for (size_t i = 0; i < source->streams.count; i++)
        trace_set->size += source->streams.items[i].size;
    return CTK_OK;
}

static ctk_status open_inputs(struct ctk_trace_set *trace_set, const char *const *inputs,
                              size_t input_count, ctk_error *error)
{
    if (validate_options(&trace_set->options, error) != CTK_OK)
        return error->status;
    configure_source(trace_set);
    trace_set->pool = ctk_pool_create(trace_set->options.jobs);
    trace_set->time_index_cache = CTK_NEW(&trace_set->source.arena, struct ctk_time_index_cache, 1);
    if (!trace_set->pool || !trace_set->time_index_cache)
        return ctk_fail_memory(error);
    trace_set->time_index_cache->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; i < input_count; i++)
        if (ctk_is_live(inputs[i], &trace_set->options))
            return open_live_inputs(trace_set, inputs, input_count, error);
    return open_files(trace_set, inputs, input_count, error);
}

struct ctk_trace_set *ctk_open_trace_set(const char *const *inputs, size_t input_count,
                                         const ctk_reader_options *options, ctk_error *error)
{
    struct ctk_trace_set *trace_set = calloc(1, sizeof *trace_set);
    if (!trace_set) {
        ctk_fail_memory(error);
        return nullptr;
    }
    ctk_copy_options(&trace_set->options, sizeof trace_set->options, options);
    error->status = open_inputs(trace_set, inputs, input_count, error);
    if (error->status == CTK_OK)
        return trace_set;
    ctk_close_trace_set(trace_set);
    return nullptr;
}

static void free_time_indexes(struct ctk_time_index *indexes, size_t count)
{
    for (size_t i = 0; indexes && i < count; i++)
        free(indexes[i].blocks.items);
    free(indexes);
}

void ctk_close_trace_set(struct ctk_trace_set *trace_set)
{
    if (!trace_set)
        return;
    ctk_pool_destroy(trace_set->pool);
    if (trace_set->time_index_cache)
        free_time_indexes(trace_set->time_index_cache->indexes, trace_set->source.streams.count);
    if (trace_set->live) {
        ctk_live_free(trace_set->live);
        if (trace_set->live->cancel_fd >= 0)
            close(trace_set->live->cancel_fd);
        free(trace_set->live);
    }
    ctk_source_free(&trace_set->source);
    explicit_bzero(&trace_set->key, sizeof trace_set->key);
    free(trace_set);
}

struct ctk_cursor ctk_create_stream_cursor(const struct ctk_trace_set *trace_set,
                                           size_t stream_index)
{
    return (struct ctk_cursor){.stream = &trace_set->source.streams.items[stream_index],
                               .stream_index = stream_index,
                               .time_index = ctk_get_time_index(trace_set, stream_index),
                               .seek_margin_size =
                                   SEEK_MARGIN_SIZE / trace_set->source.streams.count,
                               .trims_padding = trace_set->options.trim_fill,
                               .keeps_padding = trace_set->options.keep_fill};
}

struct indexing {
    const struct ctk_stream *streams;
    struct ctk_time_index *indexes;
    atomic_bool out_of_memory;
};

static void index_stream(void *context, size_t stream_index)
{
    struct indexing *indexing = context;
    if (!ctk_build_time_index(&indexing->indexes[stream_index], &indexing->streams[stream_index]))
        indexing->out_of_memory = true;
}

/* Returns null if memory ran out. */
static struct ctk_time_index *index_streams(const struct ctk_trace_set *trace_set)
{
    size_t count = trace_set->source.streams.count;
    struct indexing indexing = {trace_set->source.streams.items,
                                calloc(count + 1, sizeof *indexing.indexes)};
    if (indexing.indexes)
        ctk_pool_for_each(trace_set->pool, count, index_stream, &indexing);
    if (!indexing.out_of_memory)
        return indexing.indexes;
    free_time_indexes(indexing.indexes, count);
    return nullptr;
}

ctk_status ctk_build_time_indexes(const struct ctk_trace_set *trace_set, ctk_error *error)
{
    struct ctk_time_index_cache *cache = trace_set->time_index_cache;
    if (trace_set->live)
        return CTK_OK;
    pthread_mutex_lock(&cache->lock);
    if (!cache->indexes)
        cache->indexes = index_streams(trace_set);
    pthread_mutex_unlock(&cache->lock);
    return cache->indexes ? CTK_OK : ctk_fail_reading(&trace_set->source, error);
}

const struct ctk_time_index *ctk_get_time_index(const struct ctk_trace_set *trace_set,
                                                size_t stream_index)
{
    const struct ctk_time_index *indexes = trace_set->time_index_cache->indexes;
    return indexes ? &indexes[stream_index] : nullptr;
}

bool ctk_may_metadata_grow(const struct ctk_trace_set *trace_set)
{
    return trace_set->live && trace_set->live->can_metadata_grow;
}

bool ctk_is_path_followed(const struct ctk_trace_set *trace_set, const char *path)
{
    if (!trace_set->live)
        return false;
    /* The path may not exist yet, so its nearest existing ancestor stands for it. */
    char ancestor[PATH_MAX], real_path[PATH_MAX];
    snprintf(ancestor, sizeof ancestor, "%s%s", *path == '/' ? "" : "./", path);
    for (char *slash; !ctk_storage_resolve_path(ancestor, real_path); *slash = 0)
        if (!(slash = strrchr(ancestor, '/')))
            return false;
    for (size_t i = 0; i < trace_set->live->followed_paths.count; i++) {
        const char *followed = trace_set->live->followed_paths.items[i];
        size_t length = strlen(followed);
        if (strncmp(real_path, followed, length) == 0 &&
            (!real_path[length] || real_path[length] == '/'))
            return true;
    }
    return false;
}

ctk_status ctk_require_files(const struct ctk_trace_set *trace_set, const char *operation,
                             ctk_error *error)
{
    return trace_set->live
               ? ctk_fail(error, CTK_ERR_ARGUMENT, "%s needs files, not live input", operation)
               : CTK_OK;
}
