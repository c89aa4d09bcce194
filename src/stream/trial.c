#include "stream/trial.h"

#include "source/file_content.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MIN_TRIAL_SIZE = 16 << 10,
    MAX_TRIAL_SIZE = 1 << 20,
    LONG_RUN_SIZE = 1 << 10,
    MAX_LONG_TRIALS_PER_RUN = 64,
    RUN_TAIL_SIZE = 256, /* at the end of a run, where the next event may start */
};

static size_t get_trial_size(const struct ctk_scanner *scanner)
{
    size_t event_size = CTK_MIN(scanner->event_size, MAX_TRIAL_SIZE / CTK_TRIAL_EVENT_COUNT);
    return CTK_MAX(MIN_TRIAL_SIZE, event_size * CTK_TRIAL_EVENT_COUNT);
}

void ctk_scanner_init(struct ctk_scanner *scanner, const struct ctk_framer *template)
{
    scanner->framer = *template;
    scanner->framer.header_slots = (ctk_slot_vector){};
    scanner->framer.slots = &scanner->slots;
}

void ctk_scanner_free(struct ctk_scanner *scanner)
{
    free(scanner->window.bytes.items);
    free(scanner->slots.items);
    free(scanner->framer.header_slots.items);
}

/* Returns the number of bytes that a trial at `offset` may read, or 0 after a failure. */
static size_t load_trial_bytes(struct ctk_scanner *scanner, uint64_t offset)
{
    const struct ctk_file *file = scanner->file;
    size_t size = (size_t)CTK_MIN(get_trial_size(scanner), file->size - offset);
    if (ctk_window_get_available_size(&scanner->window, file, offset) >= size)
        return size;
    ctk_window_load(&scanner->window, file, offset,
                    (size_t)CTK_MIN(4 * (uint64_t)size, file->size - offset));
    scanner->out_of_memory |= scanner->window.error == ENOMEM;
    return scanner->window.bytes.count < size ? 0 : size;
}

bool ctk_run_trial(struct ctk_scanner *scanner, uint64_t offset, struct ctk_trial *trial)
{
    const struct ctk_file *file = scanner->file;
    struct ctk_framer *framer = &scanner->framer;
    size_t size = load_trial_bytes(scanner, offset);
    if (!size)
        return false;
    trial->offset = offset;
    trial->data = framer->decoder.data = ctk_window_get_bytes(&scanner->window, offset);
    framer->decoder.limit = 8 * (uint64_t)size;
    framer->decoder.packet_bit_offset = 8 * (offset - scanner->packet_offset);
    framer->position = scanner->slots.count = 0;
    framer->clock = scanner->clock;
    size_t count = ctk_frame_events(framer, trial->events, CTK_TRIAL_EVENT_COUNT);
    scanner->out_of_memory |= framer->decoder.error.kind == CTK_DECODE_OUT_OF_MEMORY;
    trial->events[count].private_start = (uint32_t)framer->position;
    /* Padding that happens to decode is no evidence. */
    while (count && offset + trial->events[count - 1].private_start / 8 >= file->padding_start)
        count--;
    trial->count = trial->timestamp_count = count;
    /* A short run of padding may be the end of the last true event, unless it fails to decode. */
    const struct ctk_decode_error *decode_error = &framer->decoder.error;
    bool has_padding = ctk_has_long_padding(file) ||
                       (decode_error->kind != CTK_DECODE_OK && !ctk_is_overrun_error(decode_error));
    uint64_t end = offset + (framer->position + 7) / 8;
    trial->is_closed = !file->is_growing && end >= (has_padding ? file->padding_start : file->size);
    if (decode_error->kind != CTK_DECODE_OK && !trial->is_closed &&
        framer->error_clock != framer->clock)
        trial->events[trial->timestamp_count++].cycles = framer->error_clock;
    return true;
}

/* Returns the offset of the first null byte from `offset` on, or the size of the file. */
static uint64_t find_null_byte(struct ctk_scanner *scanner, uint64_t offset)
{
    for (size_t size; offset < scanner->file->size && (size = load_trial_bytes(scanner, offset));
         offset += size) {
        const uint8_t *bytes = ctk_window_get_bytes(&scanner->window, offset);
        const uint8_t *null = memchr(bytes, 0, size);
        if (null)
            return offset + (size_t)(null - bytes);
    }
    return scanner->file->size;
}

uint64_t ctk_get_next_trial_offset(struct ctk_scanner *scanner, const struct ctk_trial *trial)
{
    uint64_t offset = trial->offset;
    bool is_long = trial->count ? trial->events[1].private_start / 8 >= LONG_RUN_SIZE
                                : ctk_is_overrun_error(&scanner->framer.decoder.error);
    if (!is_long)
        return offset + 1;
    if (offset >= scanner->run_end) {
        scanner->run_end = find_null_byte(scanner, offset);
        scanner->long_trial_count = 0;
    }
    bool skips_run = ++scanner->long_trial_count > MAX_LONG_TRIALS_PER_RUN &&
                     scanner->run_end - offset > LONG_RUN_SIZE;
    return skips_run ? scanner->run_end - RUN_TAIL_SIZE : offset + 1;
}
