#include "stream/packet_scan.h"

#include "stream/cursor.h"

#include <stdlib.h>

enum { READ_SIZE = 64 << 10 };

struct packet_scan {
    CTK_VECTOR(uint64_t) backward_steps; /* the candidates */
    uint64_t last_cycles, max_value;
    bool has_event;
};

static bool collect_steps(struct packet_scan *scan, const struct ctk_cursor *cursor,
                          const struct ctk_chunk *chunk)
{
    const struct ctk_stream_state *state = &cursor->state;
    for (size_t i = 0; i < chunk->events.count; i++) {
        if (!scan->has_event) {
            scan->has_event = true;
            scan->last_cycles = state->begin;
            scan->max_value =
                ctk_get_max_timestamp(state, state->stream_class->layout->timestamp_bits);
        }
        uint64_t step = chunk->events.items[i].cycles - scan->last_cycles;
        scan->last_cycles += step;
        if (scan->max_value - step <= scan->max_value / CTK_REORDER_FRACTION &&
            !CTK_TRY_PUSH(nullptr, scan->backward_steps, scan->max_value - step + 1))
            return false;
    }
    return true;
}

static int compare_steps(const void *left, const void *right)
{
    return CTK_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t ctk_find_max_backward_step(const struct ctk_packet_iterator *packets, bool *out_of_memory)
{
    struct ctk_packet_cursor packet_cursor = {};
    ctk_start_packet_cursor(&packet_cursor, packets);
    struct ctk_cursor *cursor = &packet_cursor.cursor;
    cursor->state.timing.step = CTK_CLOCK_STEP_FORWARD;
    struct ctk_chunk chunk = {};
    struct packet_scan scan = {};
    while (!chunk.is_last && !*out_of_memory) {
        ctk_cursor_fill(cursor, &chunk, READ_SIZE);
        *out_of_memory = chunk.out_of_memory || !collect_steps(&scan, cursor, &chunk);
    }

    uint64_t max_step = 0, end = cursor->state.end;
    if (scan.backward_steps.count && scan.last_cycles > end) {
        uint64_t *steps = scan.backward_steps.items;
        ctk_sort(steps, scan.backward_steps.count, sizeof *steps, compare_steps);
        /* A last event that is only slightly past the end does not account for a step back. */
        uint64_t tolerance = scan.max_value / CTK_REORDER_FRACTION;
        uint64_t excess = scan.last_cycles - end;
        uint64_t step_count =
            excess > tolerance ? (excess - tolerance) / (scan.max_value + 1) + 1 : 0;
        if (step_count)
            max_step = steps[CTK_MIN(step_count, scan.backward_steps.count) - 1];
    }
    free(scan.backward_steps.items);
    ctk_chunk_free(&chunk);
    ctk_cursor_free(cursor);
    return max_step;
}
