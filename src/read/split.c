/* Divides a reader's time range into parts of about equal size in bytes, by the time indexes. */
#include "read/iterator_state.h"
#include "read/reader.h"

#include <stdlib.h>

/* A block of a time index. */
struct sample {
    int64_t time;
    uint64_t size;
};

typedef CTK_VECTOR(struct sample) sample_vector;

static bool sample_streams(const struct ctk_iterator *iterator, sample_vector *samples)
{
    for (size_t i = 0; i < iterator->trace_set->source.streams.count; i++) {
        const struct ctk_time_index *index = ctk_get_time_index(iterator->trace_set, i);
        for (size_t j = 0; ctk_iterator_selects_stream(iterator, i) && j < index->blocks.count;
             j++) {
            const struct ctk_time_block *block = &index->blocks.items[j];
            if (!CTK_TRY_PUSH(nullptr, *samples, (struct sample){block->begin_time, block->size}))
                return false;
        }
    }
    return true;
}

static int compare_sample_times(const void *a, const void *b)
{
    return CTK_COMPARE(((const struct sample *)a)->time, ((const struct sample *)b)->time);
}

int64_t *ctk_reader_split(ctk_reader *reader, uint64_t part_size, size_t *count, ctk_error *error)
{
    const struct ctk_iterator *iterator = ctk_get_iterator(reader);
    if (ctk_require_files(iterator->trace_set, "splitting", error) != CTK_OK ||
        ctk_build_time_indexes(iterator->trace_set, error) != CTK_OK)
        return nullptr;
    sample_vector samples = {};
    bool has_memory =
        ctk_require_clocks(iterator, error) != CTK_OK || sample_streams(iterator, &samples);
    int64_t *boundaries = has_memory ? calloc(samples.count + 1, sizeof *boundaries) : nullptr;
    error->status = boundaries ? CTK_OK : ctk_fail_memory(error);
    ctk_sort(samples.items, samples.count, sizeof *samples.items, compare_sample_times);
    *count = 0;
    uint64_t size = 0;
    for (size_t i = 0;
         boundaries && i < samples.count && samples.items[i].time <= iterator->range.end; i++) {
        int64_t time = samples.items[i].time;
        if (time < iterator->range.begin)
            continue;
        if (size && size >= part_size && time > samples.items[i - 1].time) {
            boundaries[(*count)++] = time;
            size = 0;
        }
        size += samples.items[i].size;
    }
    free(samples.items);
    return boundaries;
}
