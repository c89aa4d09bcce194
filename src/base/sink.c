#include "base/sink.h"

#include "base/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct ctk_sink ctk_sink_open(void)
{
    struct ctk_sink sink = {};
    sink.out = ctk_buffer_grow(&sink.buffer, nullptr, 0);
    return sink;
}

void ctk_sink_free(struct ctk_sink *sink)
{
    free(sink->buffer.data);
}

void ctk_sink_write_bytes(struct ctk_sink *sink, ctk_bytes bytes)
{
    if (ctk_sink_reserve(sink, bytes.size))
        sink->out = mempcpy(sink->out, bytes.data, bytes.size);
}

void ctk_sink_format(struct ctk_sink *sink, const char *format, ...)
{
    for (size_t size = 0; ctk_sink_reserve(sink, size);) {
        size_t free_size = (size_t)(sink->buffer.limit - sink->out);
        va_list arguments;
        va_start(arguments, format);
        size = (size_t)vsnprintf(sink->out, free_size, format, arguments);
        va_end(arguments);
        if (size < free_size) {
            sink->out += size;
            return;
        }
    }
}

ctk_status ctk_sink_flush(struct ctk_sink *sink, int descriptor, ctk_error *error)
{
    if (!sink->out)
        return ctk_fail_memory(error);
    ctk_bytes content = ctk_sink_get_content(sink);
    sink->out = sink->buffer.data;
    return ctk_write_all(descriptor, content.data, content.size)
               ? CTK_OK
               : ctk_fail_system(error, "can't write the output");
}
