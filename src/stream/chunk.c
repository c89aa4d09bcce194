#include "stream/chunk.h"

#include <stdlib.h>

void ctk_chunk_reset(struct ctk_chunk *chunk)
{
    chunk->window.file = nullptr;
    chunk->events.count = chunk->slots.count = chunk->packets.count = 0;
    chunk->discontinuities.count = 0;
    chunk->progress = 0;
    chunk->is_last = chunk->out_of_memory = false;
    ctk_arena_reset(&chunk->arena);
    ctk_diagnostics_clear(&chunk->diagnostics);
}

void ctk_chunk_free(struct ctk_chunk *chunk)
{
    free(chunk->window.bytes.items);
    free(chunk->events.items);
    free(chunk->slots.items);
    free(chunk->packets.items);
    free(chunk->discontinuities.items);
    ctk_arena_free(&chunk->arena);
    ctk_diagnostics_free(&chunk->diagnostics);
}
