/* The framer. Events carry no size, so each must be decoded to find the next. For each event,
 * the framer:
 *
 *   1. decodes the header, for the event class id and the timestamp, which updates the clock;
 *   2. looks up the decode program of that class;
 *   3. runs it, which validates the event and appends its slot table to `framer->slots`;
 *   4. fills a ctk_event: `private_start` is the position of the header, and `private_frame` is
 *      the index of the slot table.
 *
 * A slot table holds the position of each run of fixed-size fields, the size of each
 * variable-size field, and last the end of the event (see layout/layout.h). Field values are
 * read later, in place, through decode/value.h. All positions are in bits from `decoder.data`.
 *
 * Header variants. In step 1, decode_header_variant reads the id and the timestamp with a load,
 * a shift and a mask each, at offsets that the layout computed for each form of the header. If
 * no variant applies, decode_generic_header runs the header's decode program.
 *
 * The fast path. In step 3, the generic path (frame_event) branches on the opcodes of the class.
 * Classes interleave unpredictably, so the processor often mispredicts those branches. For a
 * byte-aligned class with at most one string or sequence, run_fast_path instead evaluates
 *
 *     end = prefix_start + fixed_bits + count * stride + 8 * string_size
 *
 * Here `prefix_start` is the end of the header and of any separate common context, and `stride`
 * is the bits of one sequence element. The constants come from the class's descriptor, and make
 * the unused terms 0, so at most one of `count` and `string_size` is nonzero. The fast path
 * reports no errors. It stops before any event that it cannot frame, and frame_events passes
 * that event to the generic path. Both paths must produce identical events and slots; a unit
 * test compares them on random data.
 *
 * Example. A little-endian header has a 5-bit id and a 27-bit timestamp. Class 3 has the payload
 * { uint16_t cpu; uint32_t pid; string name; uint8_t state; }, and this event is at bit 0:
 *
 *     bit    0            32     48           80              120  128
 *     bytes  03 02 00 00  01 00  2a 00 00 00  69 6e 69 74 00  07
 *     field  header       cpu    pid          name            state
 *
 * The header gives id 3 and timestamp 16, which replaces the low 27 bits of the clock, with a
 * carry if they wrapped. The generic path runs two ops: the first records its start (32), skips
 * 48 bits and records the string size (4); the second records its start (120) and skips 8 bits.
 * The fast path has fixed_bits = 48 + 8 + 8 and computes 32 + 64 + 0 + 8 * 4 = 128. Both append
 * the slots {32, 4, 120, 128}.
 *
 * Specializations. frame_events and run_fast_path are always inlined, and take a
 * `struct specialization` of compile-time constants.
 * Each call therefore compiles to a separate loop, without tests for the
 * byte order and alignment cases that its stream class cannot have.
 *
 * Bounds. Header variants and the scan window are read without a bounds check, which relies on
 * the CTK_BUFFER_PADDING readable bytes after the limit. An event is accepted only if its end is
 * within the limit, so the content of those bytes never affects an accepted event. */
#include "decode/framer.h"

/* ctk_frame_events returns once it has appended this many slots, which bounds the memory of a
 * batch of events with large arrays. */
constexpr size_t SLOT_BATCH_THRESHOLD = 1 << 18;

struct header {
    uint64_t end;   /* the position after the header, or CTK_DECODE_FAILED */
    uint64_t id;    /* of the event class; 0 if the header has no id field */
    uint64_t clock; /* the clock value after the header's timestamps, in cycles */
};

/* Properties of a stream class that are constants within one copy of a loop. All false is
 * correct for any stream class. */
struct specialization {
    bool has_header_variants; /* try header variants before the header's program */
    bool is_big_endian;       /* the byte order of the header, and of a count on the fast path */
    bool is_byte_aligned;     /* every header starts at a byte boundary */
    bool is_whole_bytes;      /* fast path: header alignment adds no padding */
    bool has_context_program; /* fast path: the common context has its own program */
};

/* Runs the header's program, and stores the id and the timestamp in `roles`. Each timestamp
 * updates `*clock`, unless `clock` is null. Returns the end of the header, or CTK_DECODE_FAILED. */
static uint64_t decode_header_roles(struct ctk_framer *framer, uint64_t position,
                                    struct ctk_roles *roles, uint64_t *clock)
{
    struct ctk_decoder *decoder = &framer->decoder;
    const struct ctk_stream_class *stream_class = framer->stream_class;
    roles->present = 0;
    roles->values[CTK_ROLE_EVENT_CLASS_ID] = 0;
    position =
        ctk_decode_scope(decoder, CTK_EVENT_HEADER, stream_class->event_header,
                         &stream_class->layout->event_header, &framer->header_slots, position);
    if (position != CTK_DECODE_FAILED)
        ctk_read_roles(&decoder->scopes[CTK_EVENT_HEADER], roles, clock, framer->clock_mask);
    /* ctk_decode_scope switched the decoder to `header_slots`. */
    decoder->slots = framer->slots;
    return position;
}

/* Decodes a header of any form. On failure, the result's `clock` is the argument. */
static CTK_NOINLINE struct header decode_generic_header(struct ctk_framer *framer,
                                                        uint64_t position, uint64_t clock)
{
    struct ctk_roles roles;
    position = decode_header_roles(framer, position, &roles, &clock);
    return (struct header){
        .end = position, .id = roles.values[CTK_ROLE_EVENT_CLASS_ID], .clock = clock};
}

unsigned ctk_read_event_timestamp(struct ctk_framer *framer, const ctk_event *event,
                                  uint64_t *value)
{
    struct ctk_roles roles;
    framer->decoder.empty_value_count = 0;
    decode_header_roles(framer, event->private_start, &roles, nullptr);
    bool has_timestamp = roles.present & CTK_ROLE(TIMESTAMP);
    *value = has_timestamp ? roles.values[CTK_ROLE_TIMESTAMP] : 0;
    return has_timestamp ? roles.lengths[CTK_ROLE_TIMESTAMP] : 0;
}

/* The header starts `bit_offset` (0 to 7) bits into `bytes`. */
CTK_INLINE uint64_t extract_bit_field(const struct ctk_bit_field_extractor *extractor,
                                      const uint8_t *bytes, unsigned bit_offset, bool is_big_endian)
{
    uint64_t word = is_big_endian ? ctk_load_be64(bytes + extractor->byte_offset) << bit_offset
                                  : ctk_load_le64(bytes + extractor->byte_offset) >> bit_offset;
    return word >> extractor->shift & extractor->mask;
}

/* Decodes the header at `position` with the first variant that matches its selector. If none
 * matches, the result's `end` is CTK_DECODE_FAILED, but no decode error is set. `end` may exceed
 * the limit; the next bounds check detects that. */
CTK_INLINE struct header decode_header_variant(struct ctk_framer *framer,
                                               const struct ctk_stream_layout *layout,
                                               uint64_t position, uint64_t clock,
                                               struct specialization specialization)
{
    const struct ctk_decoder *decoder = &framer->decoder;
    uint64_t start = position;
    if (!specialization.is_whole_bytes)
        start += -(position + decoder->packet_bit_offset) & layout->header_alignment_mask;
    const uint8_t *bytes = decoder->data + start / 8, *id_bytes = bytes, *timestamp_bytes = bytes;
    unsigned bit_offset = specialization.is_byte_aligned ? 0 : start % 8;
    const struct ctk_header_variant *variant = layout->header_variants;
    uint64_t selector =
        extract_bit_field(&layout->selector, bytes, bit_offset, specialization.is_big_endian);
    /* One unsigned comparison tests both bounds. Without a selector, all three operands are 0. */
    while (CTK_UNLIKELY(selector - variant->selector_lower > variant->selector_range))
        if (++variant == layout->header_variants + layout->header_variant_count)
            return (struct header){.end = CTK_DECODE_FAILED};
    /* Padding before a strictly aligned option shifts the option's fields and the header's end. */
    if (!specialization.is_whole_bytes && CTK_UNLIKELY(variant->padding_mask)) {
        uint64_t padding =
            -(start + variant->padding_start + decoder->packet_bit_offset) & variant->padding_mask;
        id_bytes += variant->id.follows_padding * padding / 8;
        timestamp_bytes += variant->timestamp.follows_padding * padding / 8;
        start += padding;
    }
    uint64_t timestamp = extract_bit_field(&variant->timestamp, timestamp_bytes, bit_offset,
                                           specialization.is_big_endian);
    return (struct header){
        .end = start + variant->bits,
        .id = extract_bit_field(&variant->id, id_bytes, bit_offset, specialization.is_big_endian),
        .clock =
            ctk_update_clock_value(clock, timestamp, variant->timestamp.mask & framer->clock_mask),
    };
}

/* Looks up an id that is outside `programs_by_id`. For an unknown id, returns a program whose
 * `event_class` is null. */
static CTK_NOINLINE const struct ctk_event_program *
find_large_id_program(const struct ctk_framer *framer, uint64_t id)
{
    static const struct ctk_event_program unknown_class_program;
    const struct ctk_event_class *event_class = ctk_find_event_class(framer->stream_class, id);
    return event_class ? event_class->program : &unknown_class_program;
}

/* The generic path: frames the event at `start`, given the preceding `clock` value. Returns its
 * end, or CTK_DECODE_FAILED. Sets `event->event_class` as soon as the slot table exists, so that
 * a partly decoded event can be inspected. */
CTK_INLINE uint64_t frame_event(struct ctk_framer *framer, const struct ctk_stream_layout *layout,
                                ctk_event *event, uint64_t start, uint64_t clock,
                                struct specialization specialization)
{
    struct ctk_decoder *decoder = &framer->decoder;
    ctk_slot_vector *slots = framer->slots;
    decoder->empty_value_count = 0;
    struct header header = {.end = CTK_DECODE_FAILED};
    if (specialization.has_header_variants)
        header = decode_header_variant(framer, layout, start, clock, specialization);
    if (CTK_UNLIKELY(header.end == CTK_DECODE_FAILED))
        header = decode_generic_header(framer, start, clock);
    event->cycles = header.clock;
    if (CTK_UNLIKELY(header.end == CTK_DECODE_FAILED))
        return CTK_DECODE_FAILED;
    const struct ctk_event_program *program = CTK_LIKELY(header.id < layout->small_id_count)
                                                  ? &layout->programs_by_id[header.id]
                                                  : find_large_id_program(framer, header.id);
    if (CTK_UNLIKELY(!program->event_class))
        return ctk_set_decode_error(decoder, CTK_DECODE_UNKNOWN_EVENT_CLASS, nullptr, nullptr,
                                    header.id);

    size_t table_index = decoder->table_indices[0] = slots->count;
    size_t table_end = table_index + program->slot_count;
    if (CTK_UNLIKELY(!CTK_RESERVE(nullptr, *slots, table_end)))
        return ctk_set_decode_error(decoder, CTK_DECODE_OUT_OF_MEMORY, nullptr, nullptr, 0);
    slots->count = table_end;
    event->event_class = program->event_class;
    event->packet = framer->packet;
    event->private_frame = (uint32_t)table_index;
    event->private_start = (uint32_t)start;

    uint64_t position = header.end;
    if (CTK_UNLIKELY(layout->common_context)) {
        position = ctk_run_ops(decoder, layout->common_context, table_index, position);
        if (position == CTK_DECODE_FAILED)
            return CTK_DECODE_FAILED;
    }
    position = ctk_run_ops_inline(decoder, &program->first_op, table_index, position);
    slots->items[table_end - 1] = (uint32_t)position;
    /* An event of 0 bits would never advance the position. */
    if (CTK_UNLIKELY(position == start))
        return ctk_set_decode_error(decoder, CTK_DECODE_EMPTY_EVENT, nullptr, nullptr, 0);
    return position;
}

uint64_t ctk_frame_one_event(struct ctk_framer *framer, ctk_event *event)
{
    struct ctk_decoder *decoder = &framer->decoder;
    decoder->error.kind = CTK_DECODE_OK;
    decoder->slots = framer->slots;
    event->event_class = nullptr;
    uint64_t end = frame_event(framer, framer->stream_class->layout, event, framer->position,
                               framer->clock, (struct specialization){});
    for (ctk_scope scope = CTK_COMMON_CONTEXT; scope < CTK_SCOPE_COUNT; scope++)
        decoder->scopes[scope] =
            event->event_class
                ? (ctk_value){ctk_event_class_scope(event->event_class, scope), decoder->data,
                              framer->slots->items + decoder->table_indices[0], 0}
                : (ctk_value){};
    framer->error_clock = event->cycles;
    return end;
}

/* Returns the size of a string that extends past the scan window. If it is unterminated, the
 * result makes the event end past the limit. */
CTK_INLINE size_t measure_long_string(const struct ctk_decoder *decoder, const uint8_t *string)
{
    const uint8_t *end = decoder->data + decoder->limit / 8;
    return string < end ? ctk_find_null(string, (size_t)(end - string)) : 0;
}

/* The fast path: frames events into [`event`, `events_end`) from `framer->position`, and returns
 * the first unused element. Advances the framer's position, clock and slots. Stops before an
 * event that has no header variant or descriptor, exceeds the limit, or might need more slot
 * capacity. */
CTK_INLINE ctk_event *run_fast_path(struct ctk_framer *framer, ctk_event *event,
                                    const ctk_event *events_end,
                                    struct specialization specialization)
{
    const struct ctk_stream_layout *layout = framer->stream_class->layout;
    const uint64_t limit = framer->decoder.limit;
    /* The scan window must start within the limit. This wraps if the data is too short for that. */
    const uint64_t max_prefix_start = limit - 8 * layout->scan_window_offset;
    ctk_slot_vector *slots = framer->slots;
    if (framer->position % 8 || max_prefix_start > limit)
        return event;
    /* Limit the event count, so that the loop needs no capacity check for slots. */
    events_end = event + CTK_MIN((size_t)(events_end - event),
                                 (slots->capacity - slots->count) / CTK_MAX_FAST_PATH_SLOTS);
    const uint8_t *window_base = framer->decoder.data + layout->scan_window_offset;
    uint64_t position = framer->position, clock = framer->clock;
    size_t table_index = slots->count;
    for (; event < events_end; event++) {
        struct header header =
            decode_header_variant(framer, layout, position, clock, specialization);
        uint64_t prefix_start = header.end;
        if (specialization.has_context_program && prefix_start <= limit)
            prefix_start = ctk_run_ops_inline(&framer->decoder, layout->common_context, table_index,
                                              prefix_start);
        /* This also catches CTK_DECODE_FAILED, which exceeds every position. */
        if (CTK_UNLIKELY(prefix_start > max_prefix_start || header.id >= layout->small_id_count))
            break;
        const struct ctk_fast_path_descriptor *descriptor = &layout->fast_paths[header.id];
        if (CTK_UNLIKELY(!descriptor->event_class))
            break;

        const uint8_t *window = window_base + prefix_start / 8;
        /* The string or the count is at `window_offset`. Bit i of `null_mask` is set if byte i
         * from there is null. Without a string, bit 0 is forced, which gives size 0. The scan
         * itself is independent of the class, so it overlaps the load of the descriptor. */
        uint64_t null_mask =
            ctk_get_null_mask(window) >> descriptor->window_offset | descriptor->has_no_string;
        uint64_t count =
            descriptor->count_mask &
            (specialization.is_big_endian
                 ? ctk_load_be64(window + descriptor->window_offset) >> descriptor->count_shift
                 : ctk_load_le64(window + descriptor->window_offset));
        uint64_t string_size =
            CTK_LIKELY(null_mask)
                ? (uint64_t)__builtin_ctzll(null_mask)
                : measure_long_string(&framer->decoder, window + descriptor->window_offset);
        uint64_t end =
            prefix_start + descriptor->fixed_bits + count * descriptor->stride + 8 * string_size;
        /* A count of over 32 bits may have overflowed `end`. */
        if (CTK_UNLIKELY(count >> 32 || end > limit))
            break;

        event->cycles = clock = header.clock;
        event->event_class = descriptor->event_class;
        event->packet = framer->packet;
        event->private_frame = (uint32_t)table_index;
        event->private_start = (uint32_t)position;
        /* Store all three slots unconditionally. If the class has fewer, the surplus is
         * overwritten by the end position or lies beyond the table, within the capacity. */
        uint32_t *program_slots =
            slots->items + table_index +
            (specialization.has_context_program ? layout->first_fast_path_slot : 0);
        program_slots[0] = (uint32_t)prefix_start;
        program_slots[1] = (uint32_t)(string_size + count);
        program_slots[2] = (uint32_t)(end - descriptor->suffix_bits);
        table_index += descriptor->slot_count;
        slots->items[table_index - 1] = (uint32_t)end;
        position = end;
    }
    /* Discard an error from the common context: the generic path decodes that event again. */
    framer->decoder.error.kind = CTK_DECODE_OK;
    framer->position = position;
    framer->clock = clock;
    slots->count = table_index;
    return event;
}

/* Each specialization of the fast path is a separate function, so that its loop does not compete
 * for registers with the generic loop. The one with a context program tests the byte order at
 * run time. */
#define DEFINE_FAST_PATH(name, big_endian, context_program)                                        \
    static CTK_NOINLINE ctk_event *name(struct ctk_framer *framer, ctk_event *event,               \
                                        const ctk_event *events_end)                               \
    {                                                                                              \
        return run_fast_path(framer, event, events_end,                                            \
                             (struct specialization){                                              \
                                 .has_header_variants = true,                                      \
                                 .is_big_endian = (big_endian),                                    \
                                 .is_byte_aligned = true,                                          \
                                 .is_whole_bytes = true,                                           \
                                 .has_context_program = (context_program),                         \
                             });                                                                   \
    }

DEFINE_FAST_PATH(run_fast_path_le, false, false)
DEFINE_FAST_PATH(run_fast_path_be, true, false)
DEFINE_FAST_PATH(run_fast_path_with_context, framer->stream_class->layout->is_big_endian, true)

CTK_INLINE ctk_event *dispatch_fast_path(struct ctk_framer *framer, ctk_event *event,
                                         const ctk_event *events_end)
{
    const struct ctk_stream_layout *layout = framer->stream_class->layout;
    if (layout->common_context)
        return run_fast_path_with_context(framer, event, events_end);
    return (layout->is_big_endian ? run_fast_path_be : run_fast_path_le)(framer, event, events_end);
}

/* Alternates between one event on the generic path and as many as possible on the fast path. */
CTK_INLINE size_t frame_events(struct ctk_framer *framer, ctk_event *events, size_t capacity,
                               struct specialization specialization)
{
    const struct ctk_stream_layout *layout = framer->stream_class->layout;
    size_t slot_threshold = framer->slots->count + SLOT_BATCH_THRESHOLD;
    ctk_event *event = events, *events_end = events + capacity;
    uint64_t position = framer->position, clock = framer->clock;
    bool did_fast_path_advance = false;
    for (; event < events_end && position < framer->decoder.limit &&
           framer->slots->count < slot_threshold;
         event++) {
        uint64_t next = frame_event(framer, layout, event, position, clock, specialization);
        if (CTK_UNLIKELY(next == CTK_DECODE_FAILED))
            break;
        position = next;
        clock = event->cycles;
        /* Entering the fast path has a cost, so try it only if the last attempt framed an event
         * or this event's class has a descriptor. */
        if (layout->fast_paths &&
            (did_fast_path_advance || event->event_class->program->has_fast_path)) {
            framer->position = position;
            framer->clock = clock;
            event = dispatch_fast_path(framer, event + 1, events_end) - 1; /* the loop adds 1 */
            did_fast_path_advance = framer->position != position;
            position = framer->position;
            clock = framer->clock;
        }
    }
    framer->position = position;
    framer->clock = clock;
    return (size_t)(event - events);
}

size_t ctk_frame_events(struct ctk_framer *framer, ctk_event *events, size_t capacity)
{
    const struct ctk_stream_layout *layout = framer->stream_class->layout;
    framer->decoder.error.kind = CTK_DECODE_OK;
    framer->decoder.slots = framer->slots;
    size_t count;
    if (!layout->header_variant_count)
        count = frame_events(framer, events, capacity, (struct specialization){});
    else if (layout->is_big_endian)
        count = frame_events(
            framer, events, capacity,
            (struct specialization){.has_header_variants = true, .is_big_endian = true});
    else if (layout->header_alignment_mask >= 7)
        count = frame_events(
            framer, events, capacity,
            (struct specialization){.has_header_variants = true, .is_byte_aligned = true});
    else
        count = frame_events(framer, events, capacity,
                             (struct specialization){.has_header_variants = true});
    /* A header variant has no bounds check and fills no slots. Decode the failed event again
     * without variants, to attribute the error to the right field and to set `decoder.scopes`. An
     * allocation failure is not retried, since a success would clear the error. */
    if (framer->decoder.error.kind != CTK_DECODE_OK &&
        framer->decoder.error.kind != CTK_DECODE_OUT_OF_MEMORY)
        ctk_frame_one_event(framer, &events[count]);
    return count;
}
