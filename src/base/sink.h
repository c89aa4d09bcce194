/* A growable text buffer with a sticky failure state: after an allocation fails, writes have no
 * effect, so the caller checks once, at the end. It is for documents; code that runs for each event
 * writes to a ctk_buffer directly. */
#ifndef CTK_BASE_SINK_H
#define CTK_BASE_SINK_H

#include "base/buffer.h"
#include "base/error.h"

#include <ctfkit/event.h>

struct ctk_sink {
    struct ctk_buffer buffer;
    char *out; /* the end of the content; null after a failure */
};

/* Returns an empty sink, which has already failed if memory ran out. Free it in either case. */
struct ctk_sink ctk_sink_open(void);
void ctk_sink_free(struct ctk_sink *sink);

void ctk_sink_write_bytes(struct ctk_sink *sink, ctk_bytes bytes);
void ctk_sink_format(struct ctk_sink *sink, const char *format, ...) CTK_PRINTF(2);

/* Writes the content to `descriptor`, and empties the sink. Returns CTK_ERR_MEMORY if the sink has
 * failed, or the system error of the write. */
ctk_status ctk_sink_flush(struct ctk_sink *sink, int descriptor, ctk_error *error);

static inline bool ctk_sink_has_failed(const struct ctk_sink *sink)
{
    return !sink->out;
}

/* Reserves `size` bytes at `sink->out`. Returns false if the sink has failed, now or earlier. */
[[nodiscard]] static inline bool ctk_sink_reserve(struct ctk_sink *sink, size_t size)
{
    sink->out = sink->out ? ctk_buffer_reserve(&sink->buffer, sink->out, size) : nullptr;
    return sink->out != nullptr;
}

/* The result is valid until the next write, and is empty after a failure. */
static inline ctk_bytes ctk_sink_get_content(const struct ctk_sink *sink)
{
    return (ctk_bytes){sink->buffer.data, sink->out ? (size_t)(sink->out - sink->buffer.data) : 0};
}

#endif
