/* Conversion of a raw clock value to a time, for the clock of each stream. */
#include "read/reader.h"

#include <ctfkit/clock.h>
#include <stdckdint.h>
#include <stdlib.h>

static int compare_times(const void *a, const void *b)
{
    return CTK_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t convert_value(const struct ctk_packet_range *range, uint64_t value,
                             ctk_clock_unit unit)
{
    bool is_cycles = unit == CTK_CLOCK_CYCLES;
    int64_t time = ctk_cycles_to_time(range->stream_class->clock, is_cycles ? value : 0,
                                      range->file->timing.offset_ns);
    return ckd_add(&time, time, is_cycles ? 0 : value) ? CTK_TIME_MAX : CTK_MIN(time, CTK_TIME_MAX);
}

int64_t *ctk_reader_convert_clock_value(const ctk_reader *reader, uint64_t value,
                                        ctk_clock_unit unit, size_t *count, ctk_error *error)
{
    const struct ctk_source *source = &ctk_get_trace_set(reader)->source;
    *count = 0;
    int64_t *times = calloc(source->streams.count + 1, sizeof *times);
    if (!times) {
        ctk_fail_memory(error);
        return nullptr;
    }
    size_t time_count = 0;
    for (size_t i = 0; i < source->streams.count; i++) {
        const struct ctk_packet_range *range = source->streams.items[i].ranges;
        if (range->stream_class && range->stream_class->clock &&
            ctk_iterator_selects_stream(ctk_get_iterator(reader), i))
            times[time_count++] = convert_value(range, value, unit);
    }
    ctk_sort(times, time_count, sizeof *times, compare_times);
    for (size_t i = 0; i < time_count; i++)
        if (!i || times[i] != times[i - 1])
            times[(*count)++] = times[i];
    return times;
}
