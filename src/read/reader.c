#include "read/reader.h"

#include "metadata/metadata.h"
#include "read/live_reader.h"
#include "read/lookup.h"

#include <stdlib.h>

/* The processor's own prefetcher follows this many streams. */
enum { MAX_PREFETCHED_STREAMS = 16 };

struct ctk_reader {
    struct ctk_trace_set *trace_set;
    struct ctk_iterator *iterator;
    struct ctk_lookup_list lookups;
    struct ctk_batch_store store; /* for ctk_reader_next */
};

static bool extend_lookups(void *context)
{
    ctk_reader *reader = context;
    return ctk_extend_lookups(&reader->lookups, reader->trace_set);
}

static ctk_status open_reader(ctk_reader *reader, const char *const *paths, size_t count,
                              const ctk_reader_options *options, ctk_error *error)
{
    struct ctk_trace_set *trace_set = reader->trace_set =
        ctk_open_trace_set(paths, count, options, error);
    if (!trace_set)
        return error->status;
    reader->iterator = trace_set->live ? ctk_create_live_iterator(trace_set, extend_lookups, reader)
                                       : ctk_create_iterator(trace_set);
    return reader->iterator ? CTK_OK : ctk_fail_memory(error);
}

ctk_reader *ctk_reader_open_all(const char *const *paths, size_t count,
                                const ctk_reader_options *options, ctk_error *error)
{
    ctk_reader *reader = calloc(1, sizeof *reader);
    error->status =
        reader ? open_reader(reader, paths, count, options, error) : ctk_fail_memory(error);
    if (error->status == CTK_OK)
        return reader;
    ctk_reader_close(reader);
    return nullptr;
}

ctk_reader *ctk_reader_open(const char *path, const ctk_reader_options *options, ctk_error *error)
{
    return ctk_reader_open_all(&path, 1, options, error);
}

void ctk_reader_close(ctk_reader *reader)
{
    if (!reader)
        return;
    ctk_merge_release(nullptr, &reader->store);
    ctk_free_batch_store(&reader->store);
    ctk_destroy_iterator(reader->iterator);
    ctk_arena_free(&reader->lookups.arena);
    ctk_close_trace_set(reader->trace_set);
    free(reader);
}

const struct ctk_trace_set *ctk_get_trace_set(const ctk_reader *reader)
{
    return reader->trace_set;
}

struct ctk_iterator *ctk_get_iterator(const ctk_reader *reader)
{
    return reader->iterator;
}

const struct ctk_batch_store *ctk_get_reader_batch(const ctk_reader *reader)
{
    return &reader->store;
}

void ctk_reader_release_batch(ctk_reader *reader)
{
    ctk_iterator_release(reader->iterator, &reader->store);
}

bool ctk_reader_next(ctk_reader *reader, ctk_batch *batch, ctk_error *error)
{
    struct ctk_batch_store *store = &reader->store;
    *batch = (ctk_batch){};
    if (!ctk_iterator_fill(reader->iterator, store, error))
        return false;
    if (reader->trace_set->source.streams.count > MAX_PREFETCHED_STREAMS)
        for (size_t i = 0; i < store->count; i++)
            ctk_prefetch_event(store->events[i]);
    *batch = (ctk_batch){store->events, store->count, store->diagnostics.list.items,
                         store->diagnostics.list.count};
    return true;
}

bool ctk_reader_is_live(const ctk_reader *reader)
{
    return reader->trace_set->live != nullptr;
}

void ctk_reader_stop(ctk_reader *reader)
{
    if (ctk_reader_is_live(reader))
        ctk_request_live_stop(reader->iterator);
}

ctk_status ctk_reader_seek(ctk_reader *reader, int64_t begin, int64_t end, ctk_error *error)
{
    return ctk_iterator_set_range(reader->iterator, (struct ctk_time_range){begin, end}, error);
}

bool ctk_reader_selects(const ctk_reader *reader, const ctk_event_class *event_class)
{
    return ctk_iterator_selects_class(reader->iterator, event_class);
}

const ctk_lookup *ctk_reader_lookup(ctk_reader *reader, const char *event_name,
                                    const char *field_path, ctk_error *error)
{
    return ctk_find_or_add_lookup(&reader->lookups, reader->trace_set, event_name, field_path,
                                  error);
}

const ctk_schema *ctk_reader_schema(const ctk_reader *reader, size_t index)
{
    return index < reader->trace_set->schemas.count ? reader->trace_set->schemas.items[index]
                                                    : nullptr;
}

size_t ctk_reader_event_class_count(const ctk_reader *reader)
{
    return reader->trace_set->event_classes.count;
}

char *ctk_metadata_text(const char *path, size_t *size, ctk_error *error)
{
    struct ctk_source source = {};
    struct ctk_metadata_buffer text = {};
    if (ctk_discover_traces(&source, &path, 1, error) == CTK_OK) {
        if (source.traces.count > 1)
            ctk_fail(error, CTK_ERR_ARGUMENT, "%s: there are %zu traces here; name one, such as %s",
                     path, source.traces.count, source.traces.items->path);
        else
            ctk_read_metadata(source.traces.items->metadata_path, &text, &source.diagnostics,
                              error);
    }
    ctk_source_free(&source);
    *size = text.size;
    return text.data;
}
