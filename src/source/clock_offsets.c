#include "source/clock_offsets.h"

#include <stdlib.h>

/* A larger difference means that the earlier offset was wrong, as it is before the system clock is
 * set. */
static constexpr uint64_t MAX_ADJUSTMENT_NS = UINT64_C(60) * CTK_NS_PER_SECOND;

/* The packets of one trace that belong to streams with ids, which other archives may continue. */
struct archive {
    const struct ctk_trace *trace;
    const struct ctk_clock_class *clock; /* null if there are no such packets */
    uint64_t begin_cycles, end_cycles;   /* both 0 if packets have no 64-bit times */
};

static int compare_archives(const void *left, const void *right)
{
    const struct archive *a = left, *b = right;
    int order = CTK_COMPARE(a->trace->group, b->trace->group);
    order = order ? order : CTK_COMPARE(a->begin_cycles, b->begin_cycles);
    return order ? order : CTK_COMPARE(a->trace, b->trace);
}

static void add_range(struct archive *archive, const struct ctk_packet_range *range)
{
    if (!range->has_stream_id || !range->stream_class->clock)
        return;
    if (range->first.begin != CTK_NO_TIME) {
        archive->begin_cycles = archive->clock
                                    ? CTK_MIN(archive->begin_cycles, range->first.begin_cycles)
                                    : range->first.begin_cycles;
        archive->end_cycles = CTK_MAX(archive->end_cycles, range->last.end_cycles);
    }
    archive->clock = range->stream_class->clock;
}

static bool needs_previous_offset(const struct archive *archive, const struct archive *previous)
{
    int64_t origin = ctk_cycles_to_time(archive->clock, 0, 0);
    int64_t previous_origin = ctk_cycles_to_time(previous->clock, 0, 0);
    return archive->trace->group == previous->trace->group && origin < previous_origin &&
           (uint64_t)previous_origin - (uint64_t)origin <= MAX_ADJUSTMENT_NS &&
           ctk_cycles_to_time(archive->clock, archive->begin_cycles, 0) <
               ctk_cycles_to_time(previous->clock, previous->end_cycles, 0);
}

static void copy_offset(struct ctk_source *source, const struct archive *archive,
                        const struct archive *previous)
{
    struct ctk_clock_class *clock =
        ctk_map_find_string(&archive->trace->schema->clocks_by_id, archive->clock->id);
    clock->offset_seconds = previous->clock->offset_seconds;
    clock->offset_cycles = previous->clock->offset_cycles;
    ctk_add_diagnostic(
        &source->diagnostics,
        (ctk_notice){CTK_NOTICE_WARNING, .path = archive->trace->metadata_path,
                     .offset = CTK_NO_OFFSET},
        "clock `%s` has another offset in %s, which is the same recording; using that one, "
        "so that time does not step back",
        clock->id, previous->trace->path);
}

static void update_times(struct ctk_packet_sort_key *key, const struct ctk_packet_range *range)
{
    int64_t offset_ns = range->file->timing.offset_ns;
    if (key->begin != CTK_NO_TIME)
        key->begin = ctk_cycles_to_time(range->stream_class->clock, key->begin_cycles, offset_ns);
    if (key->end != CTK_NO_TIME)
        key->end = ctk_cycles_to_time(range->stream_class->clock, key->end_cycles, offset_ns);
}

bool ctk_reconcile_clock_offsets(struct ctk_source *source, ctk_packet_ranges *ranges)
{
    size_t trace_count = source->traces.count;
    struct archive *archives = calloc(trace_count, sizeof *archives);
    if (!archives)
        return false;
    for (size_t i = 0; i < trace_count; i++)
        archives[i].trace = &source->traces.items[i];
    for (size_t i = 0; i < ranges->count; i++)
        add_range(&archives[ranges->items[i].file->trace_index], &ranges->items[i]);
    ctk_sort(archives, trace_count, sizeof *archives, compare_archives);

    bool has_changed = false;
    const struct archive *previous = nullptr;
    for (const struct archive *archive = archives; archive < archives + trace_count; archive++) {
        if (!archive->clock)
            continue;
        if (previous && needs_previous_offset(archive, previous)) {
            copy_offset(source, archive, previous);
            has_changed = true;
        }
        previous = archive;
    }
    for (size_t i = 0; has_changed && i < ranges->count; i++) {
        update_times(&ranges->items[i].first, &ranges->items[i]);
        update_times(&ranges->items[i].last, &ranges->items[i]);
    }
    free(archives);
    return true;
}
