/* The traces of live input. A schema is never freed while reading, so schemas are cached by their
 * metadata text. Each text is parsed once, however often it is touched, sent again or archived.
 *
 * The cache key is the text with the byte order and UUID of its metadata packets. A schema must
 * belong to one trace group, so if it has no UUID or identity, the trace's path is appended to its
 * key. */
#include "live/live.h"

#include <stdlib.h>

bool ctk_is_lttng(const struct ctk_schema *schema)
{
    const char *tracer = ctk_schema_getenv(schema, "tracer_name");
    return tracer && strncmp(tracer, "lttng", 5) == 0;
}

/* Without a switch timer, LTTng may not flush metadata until the session stops. */
bool ctk_expects_more_metadata(const struct ctk_schema *schema)
{
    return schema->is_incomplete || ctk_is_lttng(schema);
}

/* Metadata that ends before its first stream class is valid, but would misdecode every packet.
 * LTTng may declare event classes before that stream class. */
static bool describes_data(const struct ctk_schema *schema)
{
    return (schema->stream_classes.count && schema->stream_classes.items[0]->packet_context) ||
           (schema->event_classes.count && !ctk_expects_more_metadata(schema));
}

/* Builds `live->schema_key`. Returns its size without `path`, or 0 if memory runs out. */
static size_t build_schema_key(struct ctk_live *live, const struct ctk_metadata_buffer *text,
                               const char *path)
{
    size_t size = sizeof text->size + text->size + sizeof text->packet_byte_order + CTK_UUID_SIZE;
    live->schema_key.count = size + strlen(path);
    if (!CTK_RESERVE(nullptr, live->schema_key, live->schema_key.count + 1))
        return 0;
    char *out = mempcpy(live->schema_key.items, &text->size, sizeof text->size);
    out = mempcpy(out, text->data, text->size);
    out = mempcpy(out, &text->packet_byte_order, sizeof text->packet_byte_order);
    out = mempcpy(out, text->packet_uuid, CTK_UUID_SIZE);
    memcpy(out, path, strlen(path) + 1);
    return size;
}

static struct ctk_schema *find_schema(const struct ctk_live *live, size_t text_size)
{
    struct ctk_schema *schema = ctk_map_find(&live->schemas, live->schema_key.items, text_size);
    return schema ? schema
                  : ctk_map_find(&live->schemas, live->schema_key.items, live->schema_key.count);
}

static bool cache_schema(struct ctk_live *live, const struct ctk_trace *trace, size_t text_size)
{
    struct ctk_arena *arena = &live->source->arena;
    size_t size = trace->group_identity == trace->path ? live->schema_key.count : text_size;
    const void *key = ctk_arena_copy(arena, live->schema_key.items, size);
    return key && ctk_map_insert(&live->schemas, arena, key, size, trace->schema, nullptr);
}

static struct ctk_schema *parse_schema(struct ctk_live *live, const char *path,
                                       struct ctk_metadata_buffer *text, ctk_error *error)
{
    struct ctk_schema *schema =
        ctk_parse_metadata(path, text, ctk_compile_layout, &live->source->diagnostics, error);
    if (!schema || !live->can_metadata_grow || describes_data(schema))
        return schema;
    ctk_schema_free(schema);
    ctk_fail(error, CTK_ERR_METADATA, "%s: it doesn't describe a stream yet", path);
    return nullptr;
}

static bool copy_trace_paths(struct ctk_arena *arena, struct ctk_trace *trace)
{
    const char **paths[] = {&trace->path, &trace->metadata_path, &trace->relative_path};
    for (size_t i = 0; i < CTK_COUNT(paths); i++) {
        *paths[i] = ctk_arena_copy(arena, *paths[i], strlen(*paths[i]));
        if (!*paths[i])
            return false;
    }
    trace->group_identity = trace->path;
    return true;
}

/* Returns the source's copy of `trace`. If memory runs out, returns null and leaves the schema to
 * the caller. */
static const struct ctk_trace *append_trace(struct ctk_live *live, const struct ctk_trace *trace,
                                            size_t text_size)
{
    struct ctk_source *source = live->source;
    if (!CTK_TRY_PUSH(&source->arena, source->traces, *trace))
        return nullptr;
    struct ctk_trace *added = &source->traces.items[source->traces.count - 1];
    if (ctk_assign_trace_group(source, added) &&
        (added->borrows_schema || cache_schema(live, added, text_size)))
        return added;
    source->traces.count--;
    return nullptr;
}

static ctk_status add_trace(struct ctk_live *live, struct ctk_trace trace,
                            struct ctk_metadata_buffer *text, bool has_index, size_t *index,
                            ctk_error *error)
{
    struct ctk_source *source = live->source;
    size_t text_size = build_schema_key(live, text, trace.path);
    if (!text_size)
        return ctk_fail_memory(error);
    trace.schema = find_schema(live, text_size);
    trace.borrows_schema = trace.schema != nullptr;
    if (has_index && trace.schema == source->traces.items[*index].schema)
        return CTK_OK;
    if (!copy_trace_paths(&source->arena, &trace))
        return ctk_fail_memory(error);
    size_t diagnostic_count = source->diagnostics.list.count;
    if (!trace.schema)
        trace.schema = parse_schema(live, trace.metadata_path, text, error);
    const struct ctk_trace *added = trace.schema ? append_trace(live, &trace, text_size) : nullptr;
    if (!added) {
        source->diagnostics.list.count = diagnostic_count;
        if (!trace.schema)
            return error->status;
        if (!trace.borrows_schema)
            ctk_schema_free(trace.schema);
        return ctk_fail_memory(error);
    }
    *index = source->traces.count - 1;
    /* The parser's warnings were reported for the group's first trace, or will be reported when the
     * metadata is complete. */
    if (added->group != *index || (live->can_metadata_grow && trace.schema->is_incomplete))
        source->diagnostics.list.count = diagnostic_count;
    return CTK_OK;
}

bool ctk_add_live_trace(struct ctk_live *live, struct ctk_trace trace,
                        struct ctk_metadata_buffer *text, bool has_index, size_t *index,
                        ctk_error *error)
{
    ctk_status status = add_trace(live, trace, text, has_index, index, error);
    free(text->data);
    return status == CTK_OK;
}
