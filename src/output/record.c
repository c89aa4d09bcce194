#include "output/record.h"

const struct ctk_record_scope ctk_record_scopes[] = {
    {CTK_PACKET_CONTEXT, "packet"},
    {CTK_COMMON_CONTEXT, "context"},
    {CTK_SPECIFIC_CONTEXT, "specific_context"},
    {CTK_PAYLOAD, "fields"},
};

const char *ctk_get_record_scope_name(ctk_scope scope)
{
    const struct ctk_record_scope *entry = ctk_record_scopes;
    while (entry->scope != scope)
        entry++;
    return entry->name;
}

bool ctk_has_multiple_traces(const struct ctk_trace_set *trace_set)
{
    const struct ctk_source *source = &trace_set->source;
    /* A live trace counts even before it has a stream. */
    for (size_t i = 1; trace_set->live && i < source->traces.count; i++)
        if (source->traces.items[i].group)
            return true;
    for (size_t i = 1; i < source->streams.count; i++)
        if (source->streams.items[i].group != source->streams.items[0].group)
            return true;
    return false;
}

const char *ctk_get_record_trace(const struct ctk_trace_set *trace_set, size_t stream_index)
{
    const struct ctk_source *source = &trace_set->source;
    return source->traces.items[source->streams.items[stream_index].group].path;
}

const char *ctk_get_record_stream(const struct ctk_trace_set *trace_set, size_t stream_index)
{
    return trace_set->source.streams.items[stream_index].ranges->file->name;
}

const char *ctk_trace_name(const ctk_reader *reader, const ctk_event *event)
{
    return ctk_get_record_trace(ctk_get_trace_set(reader), event->packet->stream_index);
}

const char *ctk_stream_name(const ctk_reader *reader, const ctk_event *event)
{
    return ctk_get_record_stream(ctk_get_trace_set(reader), event->packet->stream_index);
}
