#include "source/file_copies.h"

#include <stdlib.h>

/* Keeps the cost linear if many files have the same size and prefix. */
static constexpr size_t MAX_COMPARED_FILES = 8;

struct candidate {
    const struct ctk_file *file;
    uint64_t key[5]; /* equal for a file and its copies */
};

static int compare_keys(const struct candidate *a, const struct candidate *b)
{
    return memcmp(a->key, b->key, sizeof a->key);
}

/* Sorts an original before its copies, which have longer names, such as "stream - Copy" or
 * "stream.bak". */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = compare_keys(a, b);
    order = order ? order : CTK_COMPARE(strlen(a->file->name), strlen(b->file->name));
    return order ? order : CTK_COMPARE(a->file->index, b->file->index);
}

static struct candidate make_candidate(const struct ctk_packet_range *range)
{
    const struct ctk_file *file = range->file;
    const struct ctk_clock_class *clock = range->stream_class->clock;
    /* Equal bytes with different clock offsets are different events. So are those of two traces,
     * unless a stream id shows that both have the same stream. */
    return (struct candidate){
        file,
        {range->has_stream_id, range->has_stream_id ? file->group : file->trace_index,
         clock ? (uint64_t)ctk_cycles_to_time(clock, 0, 0) : 0, file->size, file->prefix_hash}};
}

/* Returns the file that `candidate` is a copy of, or null. `originals` are sorted by key. */
static const struct ctk_file *find_original(const struct candidate *originals, size_t count,
                                            const struct candidate *candidate)
{
    for (size_t i = count; i-- && count - i <= MAX_COMPARED_FILES;) {
        if (compare_keys(&originals[i], candidate))
            break;
        if (ctk_files_have_same_bytes(originals[i].file, 0, candidate->file, 0,
                                      candidate->file->size))
            return originals[i].file;
    }
    return nullptr;
}

bool ctk_drop_file_copies(struct ctk_source *source, ctk_packet_ranges *file_ranges)
{
    struct candidate *candidates = calloc(source->files.count + 1, sizeof *candidates);
    if (!candidates)
        return false;
    size_t candidate_count = 0, original_count = 0;
    for (size_t i = 0; i < source->files.count; i++)
        if (file_ranges[i].count && file_ranges[i].items->stream_class &&
            !source->files.items[i].may_be_non_stream)
            candidates[candidate_count++] = make_candidate(file_ranges[i].items);
    ctk_sort(candidates, candidate_count, sizeof *candidates, compare_candidates);
    for (size_t i = 0; i < candidate_count; i++) {
        const struct ctk_file *file = candidates[i].file;
        const struct ctk_file *original = find_original(candidates, original_count, &candidates[i]);
        if (!original) {
            candidates[original_count++] = candidates[i];
            continue;
        }
        /* Snapshots of an idle stream are expected to be equal, so they get no warning. */
        if (original->trace_index == file->trace_index)
            ctk_add_diagnostic(
                &source->diagnostics,
                (ctk_notice){CTK_NOTICE_WARNING, .path = file->path, .offset = CTK_NO_OFFSET},
                "a byte-identical copy of %s; skipped", original->path);
        file_ranges[file->index].count = 0;
    }
    free(candidates);
    return true;
}
