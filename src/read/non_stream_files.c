#include "read/non_stream_files.h"

enum { READ_SIZE = 64 << 10 };

/* Returns false if memory ran out. */
static bool find_corruption(const struct ctk_trace_set *trace_set, size_t stream_index,
                            bool *is_corrupt)
{
    struct ctk_cursor cursor = ctk_create_stream_cursor(trace_set, stream_index);
    struct ctk_chunk chunk = {};
    ctk_cursor_start(&cursor, 0, ctk_get_seek_point_count(cursor.stream));
    while (!*is_corrupt && !chunk.is_last && !chunk.out_of_memory) {
        ctk_cursor_fill(&cursor, &chunk, READ_SIZE);
        for (size_t i = 0; i < chunk.diagnostics.list.count; i++)
            *is_corrupt |= chunk.diagnostics.list.items[i].kind == CTK_NOTICE_DAMAGE;
    }
    bool has_memory = !chunk.out_of_memory;
    ctk_chunk_free(&chunk);
    ctk_cursor_free(&cursor);
    return has_memory;
}

bool ctk_drop_non_stream_files(struct ctk_trace_set *trace_set)
{
    struct ctk_source *source = &trace_set->source;
    bool *has_binary_file = CTK_NEW(&source->arena, bool, source->traces.count);
    if (!has_binary_file)
        return false;
    bool has_candidate = false;
    for (size_t i = 0; i < source->files.count; i++) {
        has_binary_file[source->files.items[i].trace_index] |=
            !source->files.items[i].may_be_non_stream;
        has_candidate |= source->files.items[i].may_be_non_stream;
    }
    size_t kept_count = 0;
    for (size_t i = 0; i < source->streams.count; i++) {
        const struct ctk_stream *stream = &source->streams.items[i];
        const struct ctk_file *file = stream->ranges->file;
        bool is_corrupt = false;
        if (file->may_be_non_stream &&
            (has_binary_file[file->trace_index] || !stream->ranges->stream_class) &&
            !find_corruption(trace_set, i, &is_corrupt))
            return false;
        if (is_corrupt)
            ctk_add_diagnostic(&source->diagnostics,
                               (ctk_notice){CTK_WARNED_VIOLATION, file->path, CTK_NO_OFFSET},
                               "not a data stream; skipped");
        else
            source->streams.items[kept_count++] = *stream;
    }
    if (has_candidate && !kept_count)
        ctk_add_diagnostic(&source->diagnostics,
                           (ctk_notice){CTK_CORRUPTION, source->traces.items->path, CTK_NO_OFFSET},
                           "none of the files is a data stream");
    source->streams.count = kept_count;
    return !source->diagnostics.out_of_memory;
}
