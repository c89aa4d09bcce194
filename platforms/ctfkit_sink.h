/* A byte sink, such as a UART or RTT: each closed packet is passed to the `write` callback. */
#ifndef CTFKIT_SINK_H
#define CTFKIT_SINK_H

#include "ctfkit_platform.h"

struct ctfkit_sink {
    ctfkit_context context;
    void (*write)(struct ctfkit_sink *sink, const uint8_t *bytes, uint32_t size);
    /* May be null. While it returns 0 for a packet of `size` bytes, events are discarded and
     * counted. */
    int (*has_room)(struct ctfkit_sink *sink, uint32_t size);
};

static inline int ctfkit_sink_is_full(void *platform)
{
    struct ctfkit_sink *sink = (struct ctfkit_sink *)platform;
    return sink->has_room && !sink->has_room(sink, CTFKIT_TRACER(packet_buf_size)(&sink->context));
}

static inline void ctfkit_sink_close_packet(void *platform)
{
    struct ctfkit_sink *sink = (struct ctfkit_sink *)platform;
    CTFKIT_STREAM(close_packet)(&sink->context);
    sink->write(sink, CTFKIT_TRACER(packet_buf_addr)(&sink->context),
                CTFKIT_TRACER(packet_buf_size)(&sink->context));
}

/* Set `sink->write` and `sink->has_room` first. `packet` is a buffer of `size` bytes. Returns
 * the context for the tracing functions. */
static inline ctfkit_context *ctfkit_sink_start(struct ctfkit_sink *sink, uint8_t *packet,
                                                uint32_t size, ctfkit_callbacks callbacks)
{
    callbacks.is_backend_full = ctfkit_sink_is_full;
    callbacks.open_packet = ctfkit_open_packet;
    callbacks.close_packet = ctfkit_sink_close_packet;
    CTFKIT_TRACER(init)(&sink->context, packet, size, callbacks, sink);
    return &sink->context;
}

#endif
