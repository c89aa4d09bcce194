#include "stream/event_filter.h"

#include "filter/predicate.h"

#include <stdlib.h>

CTK_INLINE bool is_mapping_event(const struct ctk_cursor *cursor, const ctk_event *event)
{
    return cursor->is_mapping_class && cursor->is_mapping_class[event->event_class->index];
}

/* Each filter moves the events that pass to the front, and returns their number. */

static size_t filter_by_time(const struct ctk_cursor *cursor, ctk_event *events, size_t count)
{
    struct ctk_time_range range = cursor->range;
    if (range.begin == INT64_MIN && range.end == INT64_MAX)
        return count;
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        events[kept_count] = events[i];
        kept_count +=
            (events[i].timestamp >= range.begin || is_mapping_event(cursor, &events[i])) &&
            events[i].timestamp <= range.end;
    }
    return kept_count;
}

static size_t filter_by_predicate(const struct ctk_cursor *cursor, ctk_event *events, size_t count,
                                  bool *out_of_memory)
{
    if (!cursor->predicates)
        return count;
    if (!cursor->is_mapping_class)
        return ctk_apply_predicates(cursor->predicates, events, count, out_of_memory);
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        events[kept_count] = events[i];
        kept_count += is_mapping_event(cursor, &events[i]) ||
                      ctk_apply_predicates(cursor->predicates, &events[i], 1, out_of_memory);
    }
    return kept_count;
}

static int compare_event_with_run(const void *key, const void *item)
{
    const ctk_event *event = key;
    const struct ctk_event_run *run = item;
    uint64_t offset = event->packet->data_bit_offset + event->private_start;
    int order = CTK_COMPARE(event->packet->key, run->packet_key);
    return order ? order : offset < run->begin ? -1 : offset >= run->end;
}

static size_t filter_by_position(const ctk_event_runs *runs, ctk_event *events, size_t count)
{
    size_t kept_count = 0;
    for (size_t i = 0; runs->count && i < count; i++) {
        events[kept_count] = events[i];
        kept_count += bsearch(&events[i], runs->items, runs->count, sizeof *runs->items,
                              compare_event_with_run) != nullptr;
    }
    return kept_count;
}

static size_t filter_run(struct ctk_cursor *cursor, uint32_t segment, ctk_event *events,
                         size_t count, bool *out_of_memory)
{
    if (cursor->has_segment && segment != cursor->segment)
        return 0;
    count = filter_by_time(cursor, events, count);
    count = cursor->selected_runs ? filter_by_position(cursor->selected_runs, events, count)
                                  : filter_by_predicate(cursor, events, count, out_of_memory);
    count = (size_t)CTK_MIN(count, cursor->remaining_event_count);
    cursor->remaining_event_count -= count;
    return count;
}

/* Returns a copy of `packet` for the segment that starts at `discontinuity`, or null. */
static struct ctk_packet *add_packet_part(struct ctk_chunk *chunk, const struct ctk_packet *packet,
                                          const struct ctk_discontinuity *discontinuity)
{
    struct ctk_packet *part = ctk_arena_copy(&chunk->arena, packet, sizeof *packet);
    if (!part || !CTK_TRY_PUSH(nullptr, chunk->packets, part))
        return nullptr;
    part->segment = discontinuity->segment;
    part->restart_count = discontinuity->restart_count;
    return part;
}

bool ctk_filter_events(struct ctk_cursor *cursor, struct ctk_chunk *chunk, size_t first_event,
                       size_t first_discontinuity)
{
    const struct ctk_packet *packet = chunk->packets.items[chunk->packets.count - 1];
    ctk_event *events = chunk->events.items;
    size_t kept_end = first_event, run_begin = first_event;
    bool out_of_memory = false;
    for (size_t i = first_discontinuity;; i++) {
        struct ctk_discontinuity *next =
            i < chunk->discontinuities.count ? &chunk->discontinuities.items[i] : nullptr;
        size_t run_end = next ? next->event_index : chunk->events.count;
        for (size_t j = run_begin; i > first_discontinuity && j < run_end; j++) {
            events[j].packet = packet;
            events[kept_end + j - run_begin] = events[j];
        }
        kept_end += filter_run(cursor, packet->segment, events + kept_end, run_end - run_begin,
                               &out_of_memory);
        if (!next)
            break;
        run_begin = run_end;
        next->event_index = kept_end;
        if (next->segment != packet->segment && !(packet = add_packet_part(chunk, packet, next)))
            return false;
    }
    chunk->events.count = kept_end;
    cursor->is_finished |= !cursor->remaining_event_count ||
                           (cursor->has_segment && packet->segment > cursor->segment);
    return !out_of_memory;
}
