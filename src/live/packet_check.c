/* Frames the events of one packet before a cursor reads it, to find out whether it is completely
 * written and whether the metadata declares its event classes. */
#include "decode/framer.h"
#include "live/live.h"
#include "source/content.h"

#include <stdlib.h>

enum {
    CLASS_BUCKET_COUNT = 256,
    MIN_SAMPLE_COUNT = 4, /* events of a class needed to infer how its events end */
};

/* The events so far whose class ids are equal modulo CLASS_BUCKET_COUNT. */
struct class_sample {
    uint32_t event_count;
    bool has_padded_end; /* one of them ends in 0x00 or 0xFF */
};

/* A complete event may end in any number of 0x00 or 0xFF bytes, but its timestamp is not among
 * them. */
static struct ctk_packet_check check_events(struct ctk_framer *framer)
{
    const uint8_t *data = framer->decoder.data;
    size_t size = (size_t)((framer->decoder.limit + 7) / 8);
    size_t padding_size = ctk_count_trailing_padding(data, size);
    struct class_sample samples[CLASS_BUCKET_COUNT] = {};
    struct ctk_packet_check check = {};
    while (framer->position < framer->decoder.limit) {
        ctk_event event;
        framer->slots->count = 0;
        uint64_t end = ctk_frame_one_event(framer, &event);
        bool starts_in_padding = framer->position >= 8 * (uint64_t)(size - padding_size);
        if (end == CTK_DECODE_FAILED) {
            check.has_unknown_id = framer->decoder.error.kind == CTK_DECODE_UNKNOWN_EVENT_CLASS;
            check.is_torn = starts_in_padding || padding_size >= CTK_LONG_PADDING_SIZE;
            return check;
        }
        if (starts_in_padding) {
            check.is_torn = framer->stream_class->layout->timestamp_bits;
            check.has_suspect_end = true;
            return check;
        }
        struct class_sample *sample = &samples[event.event_class->id % CLASS_BUCKET_COUNT];
        bool has_padded_end = ctk_count_trailing_padding(data + (end - 1) / 8, 1);
        check.has_suspect_end = has_padded_end && end == framer->decoder.limit &&
                                !sample->has_padded_end && sample->event_count >= MIN_SAMPLE_COUNT;
        sample->has_padded_end |= has_padded_end;
        sample->event_count++;
        check.event_count++;
        framer->position = end;
    }
    return check;
}

struct ctk_packet_check ctk_check_packet_events(const struct ctk_packet_range *packet)
{
    struct ctk_packet_iterator iterator = {};
    struct ctk_window window = {};
    struct ctk_arena arena = {};
    ctk_slot_vector slots = {};
    struct ctk_framer framer = {.slots = &slots};
    if (packet->content_size <= CTK_MAX_EVENT_SIZE &&
        ctk_packet_iterator_probe(&iterator, packet->file, packet->begin) &&
        !ctk_needs_packet_decoding(&iterator) &&
        ctk_copy_packet_prefix(&iterator.prefix, &arena, framer.decoder.scopes))
        ctk_window_load(&window, packet->file, packet->begin, (size_t)packet->content_size + 1);
    framer.stream_class = iterator.prefix.stream_class;
    framer.position = iterator.prefix.bits;
    framer.decoder.data = window.bytes.items;
    framer.decoder.limit = CTK_MIN(iterator.prefix.content_bits, 8 * (uint64_t)window.bytes.count);
    struct ctk_packet_check check =
        window.bytes.count ? check_events(&framer) : (struct ctk_packet_check){.is_opaque = true};
    free(framer.header_slots.items);
    free(slots.items);
    free(window.bytes.items);
    ctk_arena_free(&arena);
    ctk_packet_iterator_free(&iterator);
    return check;
}
