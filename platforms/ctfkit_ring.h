/* A flight recorder: a ring of packets in RAM, in which the newest overwrites the oldest.
 * Between events the memory is a valid data stream file, so a debugger can dump it without
 * running firmware code. */
#ifndef CTFKIT_RING_H
#define CTFKIT_RING_H

#include "ctfkit_platform.h"

#include <string.h>

struct ctfkit_ring {
    ctfkit_context context;
    uint8_t *memory;
    uint32_t packet_size, packet_count, current;
};

static inline int ctfkit_ring_is_full(void *platform)
{
    (void)platform;
    return 0;
}

static inline void ctfkit_ring_close_packet(void *platform)
{
    struct ctfkit_ring *ring = (struct ctfkit_ring *)platform;
    CTFKIT_STREAM(close_packet)(&ring->context);
    if (++ring->current == ring->packet_count)
        ring->current = 0;
    uint8_t *next = ring->memory + (size_t)ring->current * ring->packet_size;
    CTFKIT_TRACER(packet_set_buf)(&ring->context, next, ring->packet_size);
}

/* Zeroes `memory`, which holds `packet_count` packets of `packet_size` bytes. Returns the
 * context for the tracing functions. */
static inline ctfkit_context *ctfkit_ring_start(struct ctfkit_ring *ring, uint8_t *memory,
                                                uint32_t packet_size, uint32_t packet_count,
                                                ctfkit_callbacks callbacks)
{
    memset(memory, 0, (size_t)packet_size * packet_count);
    ring->memory = memory;
    ring->packet_size = packet_size;
    ring->packet_count = packet_count;
    ring->current = 0;
    callbacks.is_backend_full = ctfkit_ring_is_full;
    callbacks.open_packet = ctfkit_open_packet;
    callbacks.close_packet = ctfkit_ring_close_packet;
    CTFKIT_TRACER(init)(&ring->context, memory, packet_count ? packet_size : 0, callbacks, ring);
    CTFKIT_STREAM(keep_packet_readable)(&ring->context);
    return &ring->context;
}

#endif
