/* A chunk: a window of one stream's bytes, and the events that were framed in it. The events point
 * into the window, so they are valid until the chunk is reset. */
#ifndef CTK_STREAM_CHUNK_H
#define CTK_STREAM_CHUNK_H

#include "stream/stream_state.h"

/* A zeroed chunk is valid and empty. Chunks are reused, with their capacity. */
struct ctk_chunk {
    struct ctk_window window;
    CTK_VECTOR(ctk_event) events;
    ctk_slot_vector slots;
    CTK_VECTOR(struct ctk_packet *) packets;
    struct ctk_arena arena;             /* the packets, with their headers and contexts */
    struct ctk_diagnostics diagnostics; /* their indices count the chunk's events */
    ctk_discontinuities discontinuities;
    uint64_t progress; /* the number of stream bytes that it accounts for */
    bool is_last;
    bool ends_mid_packet;
    bool out_of_memory;
    struct ctk_chunk *next; /* link of the free list or the retired list */
};

void ctk_chunk_reset(struct ctk_chunk *chunk);
/* Frees the buffers of `chunk`, but not `chunk` itself. */
void ctk_chunk_free(struct ctk_chunk *chunk);

#endif
